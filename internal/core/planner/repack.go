package planner

import (
	"cmp"
	"slices"

	"github.com/berth/berth/internal/base/timeline"
)

// A re-pack is bounded by counts, never by time, so that its result repeats.
const (
	// MaxPlacements is the most placements that one re-pack tries.
	MaxPlacements = 8192
	// maxLifted is the most bookings lifted at once: those nearest in time.
	maxLifted = 1024
	// maxBlocks is how many blocks are tried one by one.
	maxBlocks = 4
	// blockPasses and poolPasses bound the passes over one block and over the whole pool. Twice as many sell a third of a point more.
	blockPasses, poolPasses = 8, 32
	// smallPool is the most sub-blocks in a pool that is also re-packed whole.
	smallPool = 256
)

// Booking is a booking whose hosts have no names yet, so that it may move.
type Booking struct {
	ID     string
	Window timeline.Window
	Shape  Shape
	Plan   Plan
}

// Movable lists the bookings that may move, have hosts in a block and end after a
// time, in a repeatable order. A nil Movable turns re-packing off.
type Movable func(block int, after timeline.Time) []Booking

// Grant is a plan for the new booking, with the new plans of the bookings that make way.
type Grant struct {
	Plan  Plan
	Moves []Booking
	// Placements is how many placements re-packing tried, whatever the outcome.
	Placements int
	// lifted is how many bookings it took out on the way.
	lifted int
}

// Admit finds a plan for the request, re-packing if the count fits and no plan
// does. It leaves the pool unchanged.
func (p *Pool) Admit(req Request, movable Movable) (Grant, bool) {
	if plan := p.Fit(req); plan != nil {
		return Grant{Plan: plan}, true
	}
	return p.Repack(req, movable)
}

// Repack is the second half of Admit, for a request that does not fit as things stand.
func (p *Pool) Repack(req Request, movable Movable) (Grant, bool) {
	return p.repackWhere(req, movable, func(int) bool { return true })
}

// repackWhere is Repack that passes over the blocks that are not worth a try by themselves.
func (p *Pool) repackWhere(req Request, movable Movable, worthTrying func(block int) bool) (Grant, bool) {
	if movable == nil || !p.countFits(req) {
		return Grant{}, false
	}
	r := repack{pool: p, movable: movable, req: req}
	for _, b := range p.promising(req) {
		if worthTrying(b) && r.try([]int{b}, blockPasses, MaxPlacements/(2*maxBlocks)) {
			return r.grant, true
		}
	}
	ok := r.tryWholePool()
	return r.grant, ok
}

// Pin makes room for exactly the given plan during w, moving other bookings if it
// must. It serves a booking whose hosts have names and so cannot go elsewhere.
func (p *Pool) Pin(plan Plan, w timeline.Window, movable Movable) (Grant, bool) {
	r := repack{pool: p, movable: movable, pinned: plan, req: Request{Count: plan.Count(), Window: w}}
	if p.ForSale(w) < plan.Count() {
		return Grant{}, false
	}
	crowded := r.crowded(p)
	if len(crowded) == 0 {
		return Grant{Plan: plan}, true
	}
	ok := movable != nil && (r.try(p.blocksOf(crowded), poolPasses, MaxPlacements/2) || r.tryWholePool())
	return r.grant, ok
}

func (p *Pool) countFits(req Request) bool {
	if req.Healing {
		return p.usable-p.load.Peak(req.Window) >= req.Count
	}
	return p.ForSale(req.Window) >= req.Count
}

// promising returns the blocks most likely to yield to re-packing: those that a
// growing booking is in, then those with most room.
func (p *Pool) promising(req Request) []int {
	s := search{pool: p, req: req}
	room := make([]int, len(p.blocks))
	for b := range room {
		room[b] = s.room(b)
	}
	for _, b := range p.blocksOf(req.Held) {
		room[b] += p.sellable
	}
	blocks := slices.Clone(p.all)
	slices.SortStableFunc(blocks, func(a, b int) int { return room[b] - room[a] })
	return blocks[:min(maxBlocks, len(blocks))]
}

type repack struct {
	pool    *Pool
	movable Movable
	req     Request
	pinned  Plan
	grant   Grant
}

func (r *repack) tryWholePool() bool {
	return len(r.pool.blockOf) <= smallPool && r.try(r.pool.all, poolPasses, MaxPlacements-r.grant.Placements)
}

// try lifts the blocks' bookings and places them and the new booking again, within a
// number of passes and a budget of placements.
//
// A pass goes in start order and leaves each booking where it was if it can.
// Without shape promises that order cannot fail while the peak count allows.
// With them, a booking that finds no place goes to the front of the next pass,
// where it keeps its old place and the others must go round it.
func (r *repack) try(blocks []int, passes, budget int) bool {
	lifted := r.lift(blocks)
	r.grant.lifted += len(lifted)
	if len(lifted) == 0 {
		return false
	}
	base := r.pool.Clone()
	order := make([]*Booking, 0, len(lifted)+1)
	for i := range lifted {
		base.occupy(lifted[i].Plan, lifted[i].Window, -1)
		order = append(order, &lifted[i])
	}
	switch {
	case r.pinned == nil && base.fit(r.req, base.all) == nil, len(r.crowded(base)) > 0:
		return false // what cannot move is in the way
	case r.pinned == nil:
		order = append(order, nil)
	default:
		base.occupy(r.pinned, r.req.Window, 1)
	}
	slices.SortStableFunc(order, func(a, b *Booking) int {
		x, y := r.requestFor(a), r.requestFor(b)
		return cmp.Or(cmp.Compare(x.Window.Start, y.Window.Start), y.Count-x.Count)
	})
	for limit := r.grant.Placements + budget; passes > 0 && r.grant.Placements+len(order) <= limit; passes-- {
		stuck := r.pass(base.Clone(), order, blocks)
		if stuck <= 0 {
			return stuck < 0
		}
		b := order[stuck]
		order = slices.Insert(slices.Delete(order, stuck, stuck+1), 0, b)
	}
	return false
}

// requestFor returns the request that places a lifted booking again, or for nil the new booking's.
func (r *repack) requestFor(b *Booking) Request {
	if b == nil {
		return r.req
	}
	return Request{Count: b.Plan.Count(), Window: b.Window, Shape: b.Shape, Healing: r.req.Healing}
}

// pass places the bookings in order, and returns the index of the first that finds no place, or -1.
func (r *repack) pass(p *Pool, order []*Booking, blocks []int) int {
	plan, moves := r.pinned, []Booking(nil)
	for i, b := range order {
		r.grant.Placements++
		req := r.requestFor(b)
		var placed Plan
		if b != nil && p.holds(b.Plan, req) {
			placed = b.Plan
		} else if placed = p.fit(req, blocks); placed == nil && len(blocks) < len(p.all) {
			placed = p.FitNear(req, p.first[blocks[0]])
		}
		if placed == nil {
			return i
		}
		p.occupy(placed, req.Window, 1)
		if b == nil {
			plan = placed
		} else if !slices.Equal(placed, b.Plan) {
			moved := *b
			moved.Plan = placed
			moves = append(moves, moved)
		}
	}
	r.grant.Plan, r.grant.Moves = plan, moves
	return -1
}

func (p *Pool) holds(plan Plan, req Request) bool {
	s := search{pool: p, req: req}
	return !slices.ContainsFunc(plan, func(share Share) bool { return s.free(share.SubBlock) < share.Count })
}

// crowded returns the pinned shares that p has no room for. A booking that has
// already drawn on a sub-block's spares may keep them.
func (r *repack) crowded(p *Pool) Plan {
	s := search{pool: p, req: r.req}
	return slices.DeleteFunc(slices.Clone(r.pinned), func(share Share) bool {
		return p.Slack(share.SubBlock, r.req.Window) >= max(share.Count, min(share.Count+s.spares(), int(p.sub(share.SubBlock).usable)))
	})
}

// lift returns the bookings to take out. One that ends before the new booking starts is not
// in its way. One that failures have left short stays too: it could not be put back whole.
func (r *repack) lift(blocks []int) []Booking {
	var lifted []Booking
	seen := map[string]bool{}
	for _, block := range blocks {
		for _, b := range r.movable(block, r.req.Window.Start) {
			short := slices.ContainsFunc(b.Plan, func(s Share) bool { return r.pool.Slack(s.SubBlock, b.Window) < 0 })
			if !seen[b.ID] && !short {
				seen[b.ID] = true
				b.Plan = merge(b.Plan)
				lifted = append(lifted, b)
			}
		}
	}
	if len(lifted) >= maxLifted {
		distance := func(b Booking) timeline.Time {
			return max(0, b.Window.Start-r.req.Window.End)
		}
		slices.SortStableFunc(lifted, func(a, b Booking) int { return cmp.Compare(distance(a), distance(b)) })
		lifted = lifted[:maxLifted-1]
	}
	return lifted
}
