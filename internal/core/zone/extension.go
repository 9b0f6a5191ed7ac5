package zone

import (
	"slices"

	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/planner"
	"github.com/berth/berth/internal/core/zone/model"
)

// Extend moves the end of a reservation later, with that of its request. It is an operator's
// decision: it needs no approval and, once the reservation runs, only room.
func (tx *Tx) Extend(project, name string, end timeline.Time) (*model.Reservation, error) {
	res, err := tx.extendable(project, name, end)
	if err != nil {
		return nil, err
	}
	if tx.BookingOf(res).Stage == model.Started {
		return tx.lengthen(res, end, ByOperator)
	}
	r := *tx.requestFor(res)
	if r.Amendment != nil {
		return nil, problem.New(problem.KindState, "Future reservation '%s' has an amendment in review. Decide on that first.", r.Name)
	}
	r.Amendment = new(r.RequestSpec)
	r.Amendment.Window.End = end
	approved, err := tx.approve(r, false)
	if err != nil {
		return nil, err
	}
	return tx.ReservationFor(approved), nil
}

// extendable finds a reservation by its own name or by its request's, and checks a later end for it.
func (tx *Tx) extendable(project, name string, end timeline.Time) (*model.Reservation, error) {
	res, err := tx.BookedReservation(project, name)
	if err != nil {
		return nil, err
	}
	switch current := tx.EndOf(res); {
	case current == timeline.Forever:
		return nil, problem.New(problem.KindState, "Reservation '%s' has no end, so there is nothing to extend.", res.Name)
	case end <= current:
		return nil, problem.Invalid("endTime", end, "It must be after the present end, %s.", current)
	case end > tx.horizon():
		return nil, problem.Invalid("endTime", end, "It is beyond the booking horizon of 10 years.")
	}
	return res, nil
}

// EndOf returns the end of a reservation's request while that runs, and otherwise its own.
func (s *State) EndOf(res *model.Reservation) timeline.Time {
	if res.Origin != nil && res.Origin.Window.End > s.Now {
		return res.Origin.Window.End
	}
	return s.BookingOf(res).Window.End
}

// lengthen moves the end of a running reservation later. Only an operator may go beyond the project's limits.
func (tx *Tx) lengthen(old *model.Reservation, end timeline.Time, by Party) (*model.Reservation, error) {
	res, b, keep := *old, tx.BookingOf(old), tx.keepUntil
	if by == ByOperator {
		keep = tx.setEnd
	}
	if end > b.Window.End {
		if err := keep(b, end); err != nil {
			return nil, err
		}
		res.DeleteAtText = ""
	}
	tx.endRequestAt(&res, end, "Extended by "+string(by)+".")
	tx.put(&res)
	return &res, nil
}

// endRequestAt moves the end of the window that res was requested for, if that is still running.
func (tx *Tx) endRequestAt(res *model.Reservation, end timeline.Time, note string) {
	if res.Origin == nil || res.Origin.Window.End <= tx.Now {
		return
	}
	r := *tx.requestFor(res)
	r.Window.End = end
	if end <= tx.Now {
		r.DeleteAt = 0
	}
	origin := *res.Origin
	origin.Window = r.Window
	res.Origin = &origin
	tx.setStage(r, r.Stage, note)
}

// keepUntil is setEnd within the project's limits.
func (tx *Tx) keepUntil(b *model.Booking, end timeline.Time) error {
	if end > b.Window.End {
		longer := *b
		longer.Window.End = end
		if err := tx.checkQuota(&longer, b.Count(), timeline.Window{Start: b.Window.End, End: end}); err != nil {
			return err
		}
	}
	return tx.setEnd(b, end)
}

// setEnd moves the end of a started booking. A later end must pass admission on the
// very hosts it has, though bookings that have not started may be moved out of its way.
func (tx *Tx) setEnd(old *model.Booking, end timeline.Time) error {
	if end > old.Window.End && old.Slice.IsSet() {
		if !tx.ifPossible(func(tx *Tx) bool { return tx.extendSlices(old, end) }) {
			return tx.refuseSliceExtension(old, end)
		}
		return nil
	}
	if end > old.Window.End {
		if !tx.canExtend(old, end, tx.movable(old.Pool)) {
			return tx.refuseExtension(old, end)
		}
		tx.extend(old, end, tx.movable(old.Pool))
		return nil
	}
	if end < old.Window.End {
		tx.poolsToHeal[old.Pool] = true
		overrun := slices.DeleteFunc(tx.ownWork(old, old.Slots()), func(w PlacedWork) bool { return !w.RunsAt(end) })
		if len(overrun) > 0 {
			tx.warnf("This work may still be running at the new end, when the scheduler may stop it: %s.", NameWork(overrun))
		}
	}
	tx.put(endingAt(old, end))
	return nil
}

func endingAt(b *model.Booking, end timeline.Time) *model.Booking {
	b = b.Clone()
	b.Window.End = end
	return b
}

func (tx *Tx) canExtend(b *model.Booking, end timeline.Time, movable planner.Movable) bool {
	if _, ok := tx.extension(b, end, movable); ok {
		return true
	}
	trial := tx.snapshot()
	return trial.extendPastNames(b, end)
}

// extend does what canExtend has found that it can.
func (tx *Tx) extend(b *model.Booking, end timeline.Time, movable planner.Movable) {
	grant, ok := tx.extension(b, end, movable)
	if !ok {
		tx.extendPastNames(b, end)
		return
	}
	tx.move(grant.Moves)
	tx.put(endingAt(b, end))
}

// extendPastNames extends b though later bookings have its hosts by name. They all give their names up, and take
// them again in start order, keeping what they can. If one would be worse off it fails, and the Tx must be dropped.
func (tx *Tx) extendPastNames(b *model.Booking, end timeline.Time) bool {
	named := slices.DeleteFunc(tx.namedOnCalendar(), func(o *model.Booking) bool {
		whole := tx.load(o).Count() == o.Count() && o.NamedCount() == o.Count()
		return o.Stage != model.Named || o.Pool != b.Pool || o.Occupied().End <= b.Occupied().End || !whole
	})
	if len(named) == 0 {
		return false
	}
	for _, o := range named {
		tx.put(o.Unnamed())
	}
	grant, ok := tx.extension(b, end, tx.movable(b.Pool))
	if !ok {
		return false
	}
	tx.move(grant.Moves)
	tx.put(endingAt(b, end))
	for _, was := range named {
		tx.put(tx.named(tx.bookings.Get(was.Key()), was.Slots()))
	}
	for _, was := range named {
		if tx.obstructed(tx.bookings.Get(was.Key())) > tx.obstructed(was) {
			tx.moveToClearHosts(was.Key())
		}
		if now := tx.bookings.Get(was.Key()); now.NamedCount() < was.Count() || tx.obstructed(now) > tx.obstructed(was) {
			return false
		}
	}
	return true
}

// extension returns the moves that let b keep its hosts until a later end.
func (s *State) extension(b *model.Booking, end timeline.Time, movable planner.Movable) (planner.Grant, bool) {
	extra := b.ExtensionWindow(end)
	if s.keepableHosts(b, extra, false) < b.Count() {
		return planner.Grant{}, false
	}
	return s.pools[b.Pool].Pin(s.load(b), extra, movable)
}

// keepableHosts returns how many of b's hosts no other booking has by name during w and,
// if counting, that no planned booking needs either.
func (s *State) keepableHosts(b *model.Booking, w timeline.Window, counting bool) int {
	p, total := s.pools[b.Pool], 0
	for _, share := range b.Plan {
		named := s.namedDuring(s.SubBlock(b.Pool, share.SubBlock), w)
		n := share.Count
		for _, host := range share.Hosts {
			n -= btoi(named[host])
		}
		if counting {
			n = max(0, min(n, p.Slack(p.index[share.SubBlock], w)))
		}
		total += n
	}
	return total
}
