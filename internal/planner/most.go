package planner

import (
	"context"
	"slices"
)

// Most returns how many hosts of a refused request, up to limit, would be granted in the same window.
// If ctx ends first, the answer means nothing.
func (p *Pool) Most(ctx context.Context, req Request, limit int, movable Movable) int {
	if limit < req.Count {
		req = p.reduced(req, limit+1)
	}
	granted := p.mostInPlace(ctx, req)
	refused := min(req.Count, p.ForSale(req.Window)+1)
	if movable == nil {
		return granted
	}
	// Without a shape to keep, re-packing nearly always finds all that is for sale, so that is the first guess.
	for guess := refused - 1; guess > granted && ctx.Err() == nil; guess = (granted + refused) / 2 {
		if _, ok := p.Admit(p.reduced(req, guess), movable); ok {
			granted = guess
		} else {
			refused = guess
		}
	}
	return granted
}

// reduced returns the request for fewer hosts. A smaller dense request is promised a smaller shape.
func (p *Pool) reduced(req Request, count int) Request {
	req.Count = count
	if req.Shape != (Shape{}) {
		req.Shape = p.GrownShape(req.Held, count)
	}
	return req
}

// mostInPlace is Most without moving anything.
func (p *Pool) mostInPlace(ctx context.Context, req Request) int {
	s := search{pool: p, req: req}
	offers := s.survey(nil, p.all...)
	n := min(req.Count-1, p.ForSale(req.Window), Plan(offers).Count())
	for tries := 0; req.Shape != (Shape{}) && n > 0 && ctx.Err() == nil; tries++ {
		req = p.reduced(req, n)
		if p.fit(req, p.all) != nil {
			break
		}
		// With uneven sub-blocks a smaller count may be promised more blocks, so skipping
		// by the bound on blocks can miss it. That waits until the search has run long.
		if tries < 64 {
			req.Shape.Blocks = len(p.blocks)
		}
		n = min(n-1, p.within(offers, req))
	}
	return n
}

// within returns what the roomiest blocks can give the request within its shape.
func (p *Pool) within(offers []Share, req Request) int {
	total, subBlocks := 0, req.Shape.SubBlocks-len(req.Held)
	offers = slices.DeleteFunc(slices.Clone(offers), func(o Share) bool {
		held := slices.ContainsFunc(req.Held, func(h Share) bool { return h.SubBlock == o.SubBlock })
		if held {
			total += o.Count
		}
		return held
	})
	worth, used := make([]int, len(p.blocks)), make([]int, len(p.blocks))
	for _, o := range offers {
		if b := p.blockOf[o.SubBlock]; used[b] < subBlocks {
			worth[b] += o.Count
			used[b]++
		}
	}
	for _, b := range p.blocksOf(req.Held) {
		worth[b] += p.sellable
	}
	rank := ranks(worth)
	for _, o := range offers {
		if subBlocks > 0 && rank[p.blockOf[o.SubBlock]] < req.Shape.Blocks {
			total += o.Count
			subBlocks--
		}
	}
	return total
}
