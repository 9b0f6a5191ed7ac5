package planner

import (
	"cmp"
	"slices"

	"github.com/berth/berth/internal/base/timeline"
)

// draft is a private copy of a pool, with some bookings lifted out, on which passes are tried and undone.
// A search makes thousands of passes, so they share one copy and what has been learnt about it.
type draft struct {
	pool *Pool
	// of is the pool that it is a copy of.
	of *Pool
	// bare is the pool as it was once the bookings were lifted. The draft only ever has more load than that.
	bare *Pool
	// pieces holds the bookings that ended after since, in the order of a first pass.
	pieces []*piece
	since  timeline.Time
	// lifted holds those that end later than after. The others have been put back.
	lifted []*piece
	after  timeline.Time
	// unsettled holds, by block, the load that its own line does not show yet. Most is undone before anyone asks.
	unsettled [][]addition
	// edits counts, by block, the changes since the pool was bare.
	edits []int
	// scratch is reused by open.
	scratch Plan
}

type addition struct {
	window timeline.Window
	hosts  int
}

// piece is a booking that a pass must place.
type piece struct {
	req Request
	// booking is nil for the newcomer.
	booking *Booking
	// openings is by block, and is filled in as blocks are looked at.
	openings []*opening
	// shut counts the blocks that are known to have nothing for it.
	shut int
	// mustStay is nil until it is asked for.
	mustStay *int
}

// opening is what a block has free for a piece.
type opening struct {
	// bare is what it has in the bare pool. No pass finds more, so no other sub-block needs a look.
	bare Plan
	// now is what it had after a number of edits.
	now   Plan
	edits int
}

func newDraft(p *Pool, lifted []Booking, newcomer Request) *draft {
	d := &draft{of: p, bare: p.Clone(), since: newcomer.Window.Start, after: newcomer.Window.Start}
	d.unsettled, d.edits = make([][]addition, len(p.blocks)), make([]int, len(p.blocks))
	pieces := make([]piece, len(lifted))
	for i := range lifted {
		b := &lifted[i]
		d.bare.occupy(b.Plan, b.Window, -1)
		req := Request{Count: b.Plan.Count(), Window: b.Window, Shape: b.Shape, Healing: newcomer.Healing, Limit: b.Limit}
		req.onBlockSpares = p.restsOnBlockSpares(b)
		pieces[i] = piece{req: req, booking: b}
		d.pieces = append(d.pieces, &pieces[i])
	}
	slices.SortStableFunc(d.pieces, inStartOrder)
	d.pool, d.lifted = d.bare.Clone(), slices.Clone(d.pieces)
	return d
}

func inStartOrder(a, b *piece) int {
	return cmp.Or(cmp.Compare(a.req.Window.Start, b.req.Window.Start), b.req.Count-a.req.Count)
}

// moveTo leaves lifted exactly the bookings that end after a time, which must not be before since.
func (d *draft) moveTo(after timeline.Time) {
	d.lifted = d.lifted[:0]
	for _, pc := range d.pieces {
		wasLifted, isLifted := pc.req.Window.End > d.after, pc.req.Window.End > after
		switch {
		case wasLifted && !isLifted:
			d.occupy(pc.booking.Plan, pc.req.Window, 1)
		case isLifted && !wasLifted:
			d.occupy(pc.booking.Plan, pc.req.Window, -1)
		}
		if isLifted {
			d.lifted = append(d.lifted, pc)
		}
	}
	d.after = after
}

// occupy is Pool.occupy that leaves the blocks' lines for settle.
func (d *draft) occupy(plan Plan, w timeline.Window, sign int) {
	d.pool.occupySubBlocks(plan, w, sign, func(block, hosts int) {
		d.edits[block]++
		waiting := d.unsettled[block]
		if last := len(waiting) - 1; last >= 0 && waiting[last] == (addition{w, -hosts}) {
			d.unsettled[block] = waiting[:last]
		} else {
			d.unsettled[block] = append(waiting, addition{w, hosts})
		}
	})
}

// settle brings a block's line up to date.
func (d *draft) settle(block int) {
	for _, a := range d.unsettled[block] {
		d.pool.occupyBlock(block, a.window, a.hosts)
	}
	d.unsettled[block] = d.unsettled[block][:0]
}

// searchFor returns a search of the draft as it stands.
func (d *draft) searchFor(pc *piece) search {
	return search{pool: d.pool, req: pc.req, draft: d, piece: pc}
}

// noOpening is that of each block which has nothing for a piece, as most have.
var noOpening = new(opening)

// offers returns what a block has free for a piece, in the order of its sub-blocks. The caller must not change it.
func (d *draft) offers(pc *piece, block int) Plan {
	o := d.opening(pc, block)
	if o == noOpening || d.edits[block] == 0 {
		return o.bare
	}
	if o.edits != d.edits[block] {
		s := search{pool: d.pool, req: pc.req}
		o.now, o.edits = s.stillFree(o.now[:0], o.bare), d.edits[block]
	}
	return o.now
}

// opening is open that remembers.
func (d *draft) opening(pc *piece, block int) *opening {
	if pc.openings == nil {
		pc.openings = make([]*opening, len(d.bare.blocks))
	}
	if pc.openings[block] == nil {
		if pc.openings[block] = d.open(&pc.req, block); pc.openings[block] == noOpening {
			pc.shut++
		}
	}
	return pc.openings[block]
}

// isConfined reports whether no other block has anything for a piece.
func (pc *piece) isConfined(block int) bool {
	return pc.shut == len(pc.openings)-1 && pc.openings[block] != nil && pc.openings[block] != noOpening
}

// withHosts returns those of the blocks that have at least need hosts free for a piece.
func (d *draft) withHosts(pc *piece, blocks []int, need int) (able []int) {
	for _, b := range blocks {
		if d.offers(pc, b).Count() >= need {
			able = append(able, b)
		}
	}
	return able
}

// open returns what a block of the bare pool has free for a request, if that is of any use to it.
func (d *draft) open(req *Request, block int) *opening {
	least, mustBeWhole := 1, req.Shape.Blocks == 1 && len(req.Held)+len(req.Prefer) == 0
	if mustBeWhole {
		least = req.Count
	}
	if blk := d.bare.blocks[block]; blk.load.Room(req.Window, blk.size-least+1) == 0 {
		return noOpening
	}
	s := search{pool: d.bare, req: *req}
	d.scratch = s.freeIn(d.scratch[:0], block)
	if d.scratch.Count() < least || mustBeWhole && inWidest(d.scratch, req.Shape.SubBlocks) < least {
		return noOpening
	}
	return &opening{bare: slices.Clone(d.scratch)}
}

// inWidest returns what the widest offers, a number in all, can give.
func inWidest(offers Plan, n int) int {
	if len(offers) <= n {
		return offers.Count()
	}
	sorted := append(make(Plan, 0, usualOffers), offers...)
	slices.SortFunc(sorted, func(a, b Share) int { return b.Count - a.Count })
	return sorted[:n].Count()
}
