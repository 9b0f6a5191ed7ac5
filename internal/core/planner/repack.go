package planner

import (
	"cmp"
	"slices"
	"sort"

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
	// maxDrafts bounds the memory that one search keeps.
	maxDrafts = 64
)

// Booking is a booking whose hosts have no names yet, so that it may move.
type Booking struct {
	ID     string
	Window timeline.Window
	Shape  Shape
	Plan   Plan
	// Limit is that of the request with which it would be placed again.
	Limit func(subBlock int, w timeline.Window) int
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
	if movable == nil || !p.countFits(req) {
		return Grant{}, false
	}
	s := search{pool: p, req: req}
	return p.repackAmong(req, movable, p.promising(req.Held, s.room))
}

// Drafts holds, by block, what the re-packs of a search share. They must differ only in count, shape and window.
type Drafts map[int]*draft

// orNew returns an empty set in place of none.
func (d Drafts) orNew() Drafts {
	if d == nil {
		return Drafts{}
	}
	return d
}

// repackAmong re-packs each of some blocks by itself, and then the whole pool if that is small, until the request fits.
func (p *Pool) repackAmong(req Request, movable Movable, blocks []int) (Grant, bool) {
	// Each try has a budget of its own, so that its outcome does not depend on what the others spent.
	forBlocks := MaxPlacements / 2
	if p.isSmall() {
		forBlocks = MaxPlacements / 4
	}
	r := repack{pool: p, movable: movable, req: req}
	for _, b := range blocks {
		if r.try([]int{b}, blockPasses, forBlocks/maxBlocks) {
			return r.grant, true
		}
	}
	ok := r.tryWholePool(MaxPlacements - forBlocks)
	return r.grant, ok
}

// isSmall reports whether the pool is also re-packed whole.
func (p *Pool) isSmall() bool { return len(p.blockOf) <= smallPool }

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
	ok := movable != nil && (r.try(p.blocksOf(crowded), poolPasses, MaxPlacements/2) || r.tryWholePool(MaxPlacements-r.grant.Placements))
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
func (p *Pool) promising(held Plan, roomIn func(block int) int) []int {
	home := p.blocksOf(held)
	best, rooms := make([]int, 0, maxBlocks+1), make([]int, 0, maxBlocks+1)
	for b := range p.blocks {
		room := roomIn(b)
		if slices.Contains(home, b) {
			room += p.sellable
		}
		if len(best) == maxBlocks && room <= rooms[maxBlocks-1] {
			continue
		}
		at := sort.Search(len(rooms), func(i int) bool { return rooms[i] < room })
		best, rooms = slices.Insert(best, at, b), slices.Insert(rooms, at, room)
		best, rooms = best[:min(maxBlocks, len(best))], rooms[:min(maxBlocks, len(rooms))]
	}
	return best
}

type repack struct {
	pool    *Pool
	movable Movable
	req     Request
	pinned  Plan
	grant   Grant
}

func (r *repack) tryWholePool(budget int) bool {
	return r.pool.isSmall() && r.try(r.pool.all, poolPasses, budget)
}

// try lifts the blocks' bookings and places them and the new booking again, within a
// number of passes and a budget of placements.
//
// A pass goes in start order and leaves each booking where it was if it can.
// Without shape promises that order cannot fail while the peak count allows.
// With them, a booking that finds no place goes to the front of the next pass,
// where it keeps its old place and the others must go round it.
func (r *repack) try(blocks []int, passes, budget int) bool {
	d := r.draftOf(blocks)
	r.grant.lifted += len(d.lifted)
	if len(d.lifted) == 0 {
		return false
	}
	newcomer := &piece{req: r.req}
	var order []*piece
	switch s := d.searchFor(newcomer); {
	case r.pinned == nil && s.fit(blocks) == nil && s.fit(r.pool.all) == nil, len(r.crowded(d.pool)) > 0:
		return false // what cannot move is in the way
	case r.pinned == nil && len(blocks) == 1 && d.isOverfull(blocks[0], newcomer):
		return false
	case r.pinned == nil:
		at := sort.Search(len(d.lifted), func(i int) bool { return inStartOrder(d.lifted[i], newcomer) > 0 })
		order = slices.Concat(d.lifted[:at], []*piece{newcomer}, d.lifted[at:])
	default:
		order = slices.Clone(d.lifted)
		d.occupy(r.pinned, r.req.Window, 1)
		defer d.occupy(r.pinned, r.req.Window, -1)
	}
	plans := make([]Plan, 0, len(order))
	for limit := r.grant.Placements + budget; passes > 0 && r.grant.Placements+len(order) <= limit; passes-- {
		plans = r.pass(d, order, blocks, plans[:0])
		stuck := len(plans)
		if stuck == len(order) {
			r.accept(order, plans)
			return true
		}
		if stuck == 0 {
			break
		}
		pc := order[stuck]
		order = slices.Insert(slices.Delete(order, stuck, stuck+1), 0, pc)
	}
	return false
}

// draftOf returns the pool with the blocks' bookings lifted. That of a single block is kept for the next request.
func (r *repack) draftOf(blocks []int) *draft {
	single, start, kept := len(blocks) == 1, r.req.Window.Start, r.req.Drafts
	if d := kept[blocks[0]]; single && d != nil && d.of == r.pool && d.since <= start {
		d.moveTo(start)
		return d
	}
	lifted, all := r.lift(blocks)
	d := newDraft(r.pool, lifted, r.req)
	if single && all && kept != nil {
		if len(kept) == maxDrafts {
			clear(kept)
		}
		kept[blocks[0]] = d
	}
	return d
}

// pass places the pieces in order, and appends their plans, up to the first that finds no place.
// It leaves the draft as it was.
func (r *repack) pass(d *draft, order []*piece, blocks []int, plans []Plan) []Plan {
	for _, pc := range order {
		r.grant.Placements++
		s := d.searchFor(pc)
		var plan Plan
		if pc.booking != nil && s.holds(pc.booking.Plan) {
			plan = pc.booking.Plan
		} else if plan = s.fit(blocks); plan == nil && len(blocks) < len(r.pool.all) && !pc.isConfined(blocks[0]) {
			plan = s.fitNear(blocks[0])
		}
		if plan == nil {
			break
		}
		d.occupy(plan, pc.req.Window, 1)
		plans = append(plans, plan)
	}
	for i, plan := range slices.Backward(plans) {
		d.occupy(plan, order[i].req.Window, -1)
	}
	return plans
}

// accept makes the grant of a pass that placed everything.
func (r *repack) accept(order []*piece, plans []Plan) {
	r.grant.Plan = r.pinned
	for i, pc := range order {
		if pc.booking == nil {
			r.grant.Plan = plans[i]
		} else if !slices.Equal(plans[i], pc.booking.Plan) {
			moved := *pc.booking
			moved.Plan = plans[i]
			r.grant.Moves = append(r.grant.Moves, moved)
		}
	}
}

func (s *search) holds(plan Plan) bool {
	return !slices.ContainsFunc(plan, func(share Share) bool {
		return s.free(share.SubBlock) < share.Count || s.takesSpares(plan, s.pool.blockOf[share.SubBlock])
	})
}

// crowded returns the pinned shares that p has no room for. A booking that has
// already drawn on a sub-block's spares may keep them.
func (r *repack) crowded(p *Pool) Plan {
	s := search{pool: p, req: r.req}
	return slices.DeleteFunc(slices.Clone(r.pinned), func(share Share) bool {
		needed := max(share.Count, min(share.Count+s.spares(), int(p.sub(share.SubBlock).usable)))
		return p.Slack(share.SubBlock, r.req.Window) >= needed && !s.takesSpares(r.pinned, p.blockOf[share.SubBlock])
	})
}

// lift returns the bookings to take out. One that ends before the new booking starts is not
// in its way. One that failures have left short stays too: it could not be put back whole.
// all is false if there were too many, so that the choice depends on the window.
func (r *repack) lift(blocks []int) (lifted []Booking, all bool) {
	for i, block := range blocks {
		inBlock := r.movable(block, r.req.Window.Start)
		lifted = slices.Grow(lifted, len(inBlock))
		for _, b := range inBlock {
			inEarlierBlock := func(s Share) bool { return slices.Contains(blocks[:i], r.pool.blockOf[s.SubBlock]) }
			isShort := func(s Share) bool { return r.pool.Slack(s.SubBlock, b.Window) < 0 }
			if !slices.ContainsFunc(b.Plan, inEarlierBlock) && !slices.ContainsFunc(b.Plan, isShort) {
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
		return lifted[:maxLifted-1], false
	}
	return lifted, true
}
