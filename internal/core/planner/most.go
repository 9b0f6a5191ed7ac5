package planner

import "context"

// Most returns how many hosts of a refused request, up to limit, would be granted in the same window.
// If ctx ends first, the answer means nothing.
func (p *Pool) Most(ctx context.Context, req Request, limit int, movable Movable) int {
	if limit < req.Count {
		req = p.reduced(req, limit+1)
	}
	most := min(req.Count-1, p.ForSale(req.Window))
	granted := p.mostInPlace(ctx, req, most)
	req.Drafts = req.Drafts.orNew()
	return MostThatFit(ctx, granted, most, func(count int) bool {
		_, ok := p.Admit(p.reduced(req, count), movable)
		return ok
	})
}

// MostThatFit bisects for a count, from one that is granted up to most, that fits where one more does not.
// Without a shape to keep, all that is for sale nearly always fits, so the highest count is the first guess.
func MostThatFit(ctx context.Context, granted, most int, fits func(count int) bool) int {
	for guess, refused := most, most+1; guess > granted && ctx.Err() == nil; guess = (granted + refused) / 2 {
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

// mostInPlace returns the largest count, up to most, that fits without moving anything. It returns
// zero if finding that would take long, as it does for a dense request of many blocks.
func (p *Pool) mostInPlace(ctx context.Context, req Request, most int) int {
	s := search{pool: p, req: req}
	offers := s.offersIn(nil, 0, p.all...)
	n := min(most, Plan(offers).Count())
	if req.Shape == (Shape{}) {
		return n
	}
	// A count may fit where a smaller one, with its smaller shape, does not. So this steps down, where bisection would jump.
	const mostSubBlocks = 32
	for n > 0 && ctx.Err() == nil {
		smaller := p.reduced(req, n)
		if p.fit(smaller, p.all) != nil {
			return n
		}
		if smaller.Shape.SubBlocks-len(req.Held) > mostSubBlocks {
			break
		}
		n = min(n-1, within(offers, req.Held, smaller.Shape.SubBlocks))
	}
	return 0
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
