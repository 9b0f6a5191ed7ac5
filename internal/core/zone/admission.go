package zone

import (
	"cmp"
	"slices"

	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/planner"
	"github.com/berth/berth/internal/core/zone/model"
)

// maxPlacements bounds the re-packing that one decision may start, however many
// bookings it makes.
const maxPlacements = 4 * planner.MaxPlacements

// newBooking returns a booking with no hosts yet, under the pool's settings.
func (tx *Tx) newBooking(holder model.Holder, pool model.PoolID, w timeline.Window) *model.Booking {
	settings := tx.Settings(pool)
	return &model.Booking{
		ID: tx.newBookingID(holder), Holder: holder, Pool: pool, Window: w,
		Turnaround: settings.Turnaround, PaysTurnaround: settings.Turnaround > 0,
		Stage: model.Planned, NameAt: w.Start.Add(-settings.NameAhead()),
	}
}

// Wish is where a booking's added hosts should lie.
type Wish struct {
	Dense bool
	// Prefer holds hosts, or only sub-blocks, to take if it can.
	Prefer []model.Slot
	// Within, if set, chooses the only sub-blocks that will do.
	Within func(*model.SubBlock) bool
}

// book adds hosts, or slices, to a booking, which may be new, and stores it. If it fails, it has booked nothing.
func (tx *Tx) book(ask Ask, wish Wish) (*model.Booking, error) {
	b := ask.Booking
	if b.Slice.IsSet() && (tx.pools[b.Pool] == nil || !tx.Settings(b.Pool).Slices) {
		return nil, problem.New(problem.KindState, "Zone %s no longer sells slices of %s.", tx.Name, b.Pool)
	}
	if err := tx.usePool(b.Pool); err != nil {
		return nil, err
	}
	switch verdict := tx.decide(ask); {
	case verdict.Negotiable && tx.pools[b.Pool] != nil:
		return nil, tx.refuse(ask, wish, verdict.Refusal)
	case verdict.Refusal != nil:
		return nil, verdict.Refusal
	case tx.pools[b.Pool] == nil:
		return nil, tx.noSuchPool(b, ask.Count)
	}
	add := (*Tx).addHosts
	if b.Slice.IsSet() {
		add = (*Tx).addSlices
	}
	if !add(tx, allowed(ask), ask.Count, wish) {
		return nil, tx.refuse(ask, wish, nil)
	}
	b = Bookings.In(tx).Get(b.Key())
	tx.warnIfObstructed(b)
	return b, nil
}

// allowed returns the booking of an ask that has passed the gate, with a note of what no operator has seen.
func allowed(ask Ask) *model.Booking {
	b := ask.Booking.Clone()
	switch {
	case ask.Approval != Unapproved:
	case ask.Way == ForExtension:
		b.Unreviewed.From = cmp.Or(b.Unreviewed.From, b.Window.End)
	default:
		b.Unreviewed.Count += ask.Count
	}
	return b
}

func (tx *Tx) addHosts(b *model.Booking, count int, wish Wish) bool {
	req := tx.requestWith(b, count, wish)
	grant, ok := tx.admit(b, req)
	if ok {
		b.Shape = req.Shape
		tx.grant(b, grant, wish.Prefer)
	}
	return ok
}

// requestWith is plannerRequest with a wish.
func (tx *Tx) requestWith(b *model.Booking, count int, wish Wish) planner.Request {
	req := tx.confine(b.Pool, tx.plannerRequest(b, count, wish.Prefer), wish.Within)
	if wish.Dense {
		req.Shape, req.Prefer = tx.pools[b.Pool].GrownShape(req.Held, count), nil
	}
	return req
}

// bookHost is book for one very host, which nothing else may need.
func (tx *Tx) bookHost(ask Ask, at model.Slot) (*model.Booking, error) {
	b, p := ask.Booking, tx.pools[ask.Booking.Pool]
	if err := tx.decide(ask).Refusal; err != nil {
		return nil, err
	}
	grant, ok := p.Pin(planner.Plan{{SubBlock: p.index[at.SubBlock], Count: 1}}, b.Occupied(), nil)
	if !ok || !slices.Contains(tx.freeHosts(tx.SubBlockOf(at.Host), b.Occupied()), at.Host) {
		return nil, tx.noRoom("The host is promised to another.")
	}
	return tx.grant(allowed(ask), grant, []model.Slot{at}), nil
}

// admit finds room for a request on b's behalf, and changes nothing but the count of placements.
func (tx *Tx) admit(b *model.Booking, req planner.Request) (planner.Grant, bool) {
	p := tx.pools[b.Pool]
	grant, ok := tx.placeClear(b, req, func(req planner.Request, repack bool) (planner.Grant, bool) {
		if !repack {
			return p.Admit(req, nil)
		}
		return p.Admit(req, tx.movable(b.Pool))
	})
	tx.effort.placements += grant.Placements
	return grant, ok
}

// plannerRequest returns the planner's request for count more hosts for b.
func (tx *Tx) plannerRequest(b *model.Booking, count int, prefer []model.Slot) planner.Request {
	p := tx.pools[b.Pool]
	req := planner.Request{Count: count, Window: b.Occupied().From(tx.Now), Shape: b.Shape, Held: tx.plan(b.Pool, b.Prune().Plan)}
	for _, s := range prefer {
		req.Prefer = append(req.Prefer, planner.Share{SubBlock: p.index[s.SubBlock], Count: 1})
	}
	// With a lead time, hosts have names in the future, and counts alone could
	// promise a booking one host for its first half and another for its second.
	if lead := tx.Settings(b.Pool).NameAhead(); lead > 0 {
		req.Limit = func(index int, w timeline.Window) int {
			if w.Start > tx.Now.Add(lead) {
				return MaxSubBlockHosts
			}
			return len(tx.freeHosts(tx.SubBlock(b.Pool, p.names[index]), w))
		}
	}
	if in := Instances.In(tx).Get(b.Holder.Key()); in != nil && b.Holder.Kind == model.InstanceHolder {
		return tx.confine(b.Pool, req, tx.areaOf(in))
	}
	return req
}

// confine keeps a request to the chosen sub-blocks. Nil chooses all.
func (s *State) confine(pool model.PoolID, req planner.Request, chosen func(*model.SubBlock) bool) planner.Request {
	if chosen == nil {
		return req
	}
	limit, names := req.Limit, s.pools[pool].names
	req.Limit = func(index int, w timeline.Window) int {
		switch {
		case !chosen(s.SubBlock(pool, names[index])):
			return 0
		case limit != nil:
			return limit(index, w)
		}
		return MaxSubBlockHosts
	}
	return req
}

// movable lists the planned bookings of a block, or is nil once this decision has re-packed enough.
func (tx *Tx) movable(pool model.PoolID) planner.Movable {
	if tx.effort.placements >= maxPlacements {
		return nil
	}
	return func(block int, after timeline.Time) []planner.Booking { return tx.plannedIn(pool, block, after) }
}

// plannedIn returns a block's planned bookings that end after a time.
func (s *State) plannedIn(pool model.PoolID, block int, after timeline.Time) (bookings []planner.Booking) {
	p, seen := s.pools[pool], map[*model.Booking]bool{}
	first, end := p.SubBlocksOf(block)
	for _, name := range p.names[first:end] {
		for b := range s.index.BookingsOn.Under(model.SubBlockKey(pool, name) + sep) {
			if b.Stage == model.Planned && b.Occupied().End > after && !seen[b] {
				seen[b] = true
				bookings = append(bookings, planner.Booking{ID: b.Key(), Window: b.Occupied(), Shape: b.Shape, Plan: s.plan(pool, b.Plan)})
			}
		}
	}
	return bookings
}

// grant makes the moves, adds the plan to b, and takes b as far as the clock has come.
func (tx *Tx) grant(b *model.Booking, grant planner.Grant, prefer []model.Slot) *model.Booking {
	tx.move(grant.Moves)
	b = tx.withPlan(b, grant.Plan).Prune()
	if b.NameAt <= tx.Now {
		b = tx.named(b, prefer)
	}
	if b.Window.Start <= tx.Now {
		b = tx.started(b)
	}
	tx.put(b)
	return b
}

func (tx *Tx) move(moves []planner.Booking) {
	for _, m := range moves {
		b := Bookings.In(tx).Get(m.ID).Clone()
		b.Plan = nil
		tx.put(tx.withPlan(b, m.Plan))
	}
}

func (tx *Tx) withPlan(b *model.Booking, plan planner.Plan) *model.Booking {
	b = b.Clone()
	p, held := tx.pools[b.Pool], make(map[string]int, len(b.Plan))
	for i, share := range b.Plan {
		held[share.SubBlock] = i
	}
	for _, add := range plan {
		if i, ok := held[p.names[add.SubBlock]]; ok {
			b.Plan[i].Count += add.Count
		} else {
			b.Plan = append(b.Plan, model.Share{SubBlock: p.names[add.SubBlock], Count: add.Count})
		}
	}
	return b
}
