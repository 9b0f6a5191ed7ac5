package planner

import (
	"context"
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
	return bisect(ctx, granted, refused, func(count int) bool {
		_, ok := p.Admit(p.reduced(req, count), movable)
		return ok
	})
}

// bisect returns a count that fits, where one more does not. Without a shape to keep, all
// that is for sale nearly always fits, so the highest count is the first guess.
func bisect(ctx context.Context, granted, refused int, fits func(count int) bool) int {
	for guess := refused - 1; guess > granted && ctx.Err() == nil; guess = (granted + refused) / 2 {
		if fits(guess) {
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
	if req.Shape == (Shape{}) {
		return n
	}
	fits := func(count int) bool { return p.fit(p.reduced(req, count), p.all) != nil }
	// A count may fit where a smaller one, with its smaller shape, does not. So the search steps down before it bisects.
	const mostSteps = 32
	for range mostSteps {
		if n == 0 || ctx.Err() != nil || fits(n) {
			return n
		}
		n = min(n-1, within(offers, req.Held, p.GrownShape(req.Held, n).SubBlocks))
	}
	return bisect(ctx, 0, n+1, fits)
}

// within returns what the held sub-blocks and the widest others, a number in all, can give. The offers are widest first.
func within(offers []Share, held Plan, subBlocks int) (total int) {
	isHeld := make(map[int]bool, len(held))
	for _, share := range held {
		isHeld[share.SubBlock] = true
	}
	others := subBlocks - len(held)
	for _, o := range offers {
		if isHeld[o.SubBlock] {
			total += o.Count
		} else if others > 0 {
			total += o.Count
			others--
		}
	}
	return total
}
