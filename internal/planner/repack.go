package planner

import (
	"cmp"
	"slices"

	"github.com/berth/berth/internal/timeline"
)

// A re-pack is bounded by counts, never by time, so that its result repeats.
const (
	// MaxPlacements is the most placements that one re-pack tries.
	MaxPlacements = 8192
	// maxLifted is the most bookings lifted at once: those nearest in time.
	maxLifted = 1024
	// maxBlocks is how many blocks are tried one by one.
	maxBlocks = 4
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

// Movable lists the bookings that may move and have hosts in a block, in a
// repeatable order. A nil Movable turns re-packing off.
type Movable func(block int) []Booking

// Grant is a plan for the newcomer, with the new plans of the bookings that make way.
type Grant struct {
	Plan  Plan
	Moves []Booking
	// Placements is how many placements re-packing tried, whatever the outcome.
	Placements int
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
	if movable == nil || !p.countFits(req) {
		return Grant{}, false
	}
	r := repack{pool: p, movable: movable, req: req}
	for _, b := range p.promising(req) {
		if r.try([]int{b}, MaxPlacements/(2*maxBlocks)) {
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
	ok := movable != nil && (r.try(p.blocksOf(crowded), MaxPlacements/2) || r.tryWholePool())
	return r.grant, ok
}

func (p *Pool) countFits(req Request) bool {
	if req.Mending {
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

// item is a booking to place. The newcomer has none.
type item struct {
	booking *Booking
	req     Request
}

func (r *repack) tryWholePool() bool {
	return len(r.pool.blockOf) <= smallPool && r.try(r.pool.all, MaxPlacements-r.grant.Placements)
}

// try lifts the blocks' bookings and places them and the newcomer again, within a
// budget of placements.
//
// The first pass goes in start order and leaves each booking where it was if it
// can. Without shape promises that order cannot fail while the peak count allows.
// With them, a booking that finds no place goes to the front of the next pass.
func (r *repack) try(blocks []int, budget int) bool {
	lifted := r.lift(blocks)
	if len(lifted) == 0 {
		return false
	}
	base := r.pool.Clone()
	items := make([]item, 0, len(lifted)+1)
	for i := range lifted {
		b := &lifted[i]
		base.occupy(b.Plan, b.Window, -1)
		items = append(items, item{b, Request{Count: b.Plan.Count(), Window: b.Window, Shape: b.Shape, Mending: r.req.Mending}})
	}
	switch {
	case r.pinned == nil && base.fit(r.req, base.all) == nil, len(r.crowded(base)) > 0:
		return false // what cannot move is in the way
	case r.pinned == nil:
		items = append(items, item{req: r.req})
	default:
		base.occupy(r.pinned, r.req.Window, 1)
	}
	slices.SortStableFunc(items, func(a, b item) int {
		return cmp.Or(cmp.Compare(a.req.Window.Start, b.req.Window.Start), b.req.Count-a.req.Count)
	})
	limit := r.grant.Placements + budget
	for pass := 0; r.grant.Placements+len(items) <= limit; pass++ {
		stuck := r.pass(base.Clone(), items, blocks, pass == 0)
		if stuck < 0 {
			return true
		}
		if pass > 0 {
			if stuck == 0 {
				break
			}
			it := items[stuck]
			items = slices.Insert(slices.Delete(items, stuck, stuck+1), 0, it)
		}
	}
	return false
}

// pass places the items in order, and returns the index of the first that finds no place, or -1.
func (r *repack) pass(p *Pool, items []item, blocks []int, stay bool) int {
	plan, moves := r.pinned, []Booking(nil)
	for i, it := range items {
		r.grant.Placements++
		var placed Plan
		if stay && it.booking != nil && p.holds(it.booking.Plan, it.req) {
			placed = it.booking.Plan
		} else if placed = p.fit(it.req, blocks); placed == nil && len(blocks) < len(p.all) {
			placed = p.FitNear(it.req, p.first[blocks[0]])
		}
		if placed == nil {
			return i
		}
		p.occupy(placed, it.req.Window, 1)
		if it.booking == nil {
			plan = placed
		} else if !slices.Equal(placed, it.booking.Plan) {
			moved := *it.booking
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

// lift returns the bookings to take out. One that failures have left short stays:
// it could not be put back whole.
func (r *repack) lift(blocks []int) []Booking {
	var lifted []Booking
	seen := map[string]bool{r.req.Except: true}
	for _, block := range blocks {
		for _, b := range r.movable(block) {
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
			return max(0, b.Window.Start-r.req.Window.End, r.req.Window.Start-b.Window.End)
		}
		slices.SortStableFunc(lifted, func(a, b Booking) int { return cmp.Compare(distance(a), distance(b)) })
		lifted = lifted[:maxLifted-1]
	}
	return lifted
}
