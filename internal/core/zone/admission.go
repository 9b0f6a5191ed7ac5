package zone

import (
	"cmp"

	"github.com/berth/berth/internal/base/record"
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
		Turnaround: settings.Turnaround, Stage: model.Planned, NameAt: w.Start.Add(-settings.NameAhead()),
	}
}

// newBookingID draws nothing from the stream of ids, so a sandbox's resources get the same ones however many bookings are tried.
func (tx *Tx) newBookingID(holder model.Holder) model.BookingID {
	return model.BookingID(record.DerivedID(uint64(tx.ids), holder.String()))
}

// book adds count hosts, or slices, to b, which may be new, and stores it. It takes the
// preferred hosts if it can.
func (tx *Tx) book(b *model.Booking, count int, dense bool, prefer []model.Slot) (*model.Booking, error) {
	if b.Slice.IsSet() {
		return tx.bookSlices(b, count, dense, prefer)
	}
	if err := cmp.Or(tx.checkLength(b), tx.usePool(b.Pool)); err != nil {
		return nil, err
	}
	overQuota := tx.checkQuota(b, count, b.Window.From(tx.Now))
	p := tx.pools[b.Pool]
	if p == nil {
		return nil, cmp.Or(overQuota, tx.noSuchPool(b, count))
	}
	req := tx.plannerRequest(b, count, prefer)
	if dense {
		req.Shape, req.Prefer = p.GrownShape(req.Held, count), nil
	}
	if overQuota != nil {
		return nil, tx.refuse(b, req, overQuota)
	}
	grant, ok := tx.admit(b, req)
	if !ok {
		return nil, tx.refuse(b, req, nil)
	}
	b = b.Clone()
	b.Shape = req.Shape
	b = tx.grant(b, grant, prefer)
	tx.warnIfObstructed(b)
	return b, nil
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
	tx.placements += grant.Placements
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
	return tx.confine(b, req)
}

// movable lists the planned bookings of a block, or is nil once this decision has re-packed enough.
func (tx *Tx) movable(pool model.PoolID) planner.Movable {
	if tx.placements >= maxPlacements {
		return nil
	}
	return func(block int, after timeline.Time) []planner.Booking { return tx.plannedIn(pool, block, after) }
}

// plannedIn returns a block's planned bookings that end after a time.
func (s *State) plannedIn(pool model.PoolID, block int, after timeline.Time) (bookings []planner.Booking) {
	p, seen := s.pools[pool], map[*model.Booking]bool{}
	first, end := p.SubBlocksOf(block)
	for _, name := range p.names[first:end] {
		for b := range s.bookingsOn.Under(model.SubBlockKey(pool, name) + sep) {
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
		b := tx.bookings.Get(m.ID).Clone()
		b.Plan = nil
		tx.put(tx.withPlan(b, m.Plan))
		tx.poolsToHeal[b.Pool] = true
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
