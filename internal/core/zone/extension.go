package zone

import (
	"slices"

	"github.com/berth/berth/internal/base/bit"
	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/zone/model"
)

// moveEnd gives a started booking the end that is asked for. A later one must pass the gate, and fit on
// the very hosts that it has, though bookings that have not started may be moved out of its way.
func (tx *Tx) moveEnd(ask Ask) error {
	old, end := ask.Booking, ask.End
	if end > old.Window.End {
		if err := tx.decide(ask).Refusal; err != nil {
			return err
		}
		if !tx.succeeds(func(tx *Tx) bool { return tx.extend(allowed(ask), end) }) {
			return tx.refuseExtension(old, end)
		}
		return nil
	}
	overrun := slices.DeleteFunc(tx.ownWork(old, old.Slots()), func(w PlacedWork) bool { return !w.RunsAt(end) })
	if end < old.Window.End && len(overrun) > 0 {
		tx.warnf("This work may still be running at the new end, when the scheduler may stop it: %s.", NameWork(overrun))
	}
	tx.put(endingAt(old, end))
	return nil
}

func endingAt(b *model.Booking, end timeline.Time) *model.Booking {
	b = b.Clone()
	if b.Window.End = end; end <= b.Unreviewed.From {
		b.Unreviewed.From = 0
	}
	return b
}

// extend keeps a booking's hosts or slices until a later end. If it fails, the Tx must be dropped.
func (tx *Tx) extend(b *model.Booking, end timeline.Time) bool {
	if b.Slice.IsSet() {
		return tx.extendSlices(b, end)
	}
	return tx.extendHosts(b, end)
}

func (tx *Tx) extendHosts(b *model.Booking, end timeline.Time) bool {
	return tx.extendInPlace(b, end) || tx.extendPastNames(b, end)
}

// extendInPlace moves only planned bookings. If it fails, it has changed nothing.
func (tx *Tx) extendInPlace(b *model.Booking, end timeline.Time) bool {
	extra := b.ExtensionWindow(end)
	if tx.keepableHosts(b, extra, false) < b.Count() {
		return false
	}
	grant, ok := tx.pools[b.Pool].Pin(tx.load(b), extra, tx.movable(b.Pool))
	if ok {
		tx.move(grant.Moves)
		tx.put(endingAt(b, end))
	}
	return ok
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
	if !tx.extendInPlace(b, end) {
		return false
	}
	for _, was := range named {
		tx.put(tx.named(Bookings.In(tx).Get(was.Key()), was.Slots()))
	}
	for _, was := range named {
		if tx.obstructed(Bookings.In(tx).Get(was.Key())) > tx.obstructed(was) {
			tx.moveToClearHosts(was.Key())
		}
		if now := Bookings.In(tx).Get(was.Key()); now.NamedCount() < was.Count() || tx.obstructed(now) > tx.obstructed(was) {
			return false
		}
	}
	return true
}

// keepableHosts returns how many of b's hosts no other booking has by name during w and,
// if counting, that no planned booking needs either.
func (s *State) keepableHosts(b *model.Booking, w timeline.Window, counting bool) int {
	p, total := s.pools[b.Pool], 0
	for _, share := range b.Plan {
		named := s.namedDuring(s.SubBlock(b.Pool, share.SubBlock), w)
		n := share.Count
		for _, host := range share.Hosts {
			n -= bit.Of(named[host])
		}
		if counting {
			n = max(0, min(n, p.Slack(p.index[share.SubBlock], w)))
		}
		total += n
	}
	return total
}
