package calendar

import (
	"slices"

	"github.com/berth/berth/internal/base/bit"
	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/zone/delivery"
	"github.com/berth/berth/internal/core/zone/limits"
	"github.com/berth/berth/internal/core/zone/model"
	"github.com/berth/berth/internal/core/zone/state"
)

// MoveEnd gives a started booking the end that is asked for. A later one must pass the gate, and fit on
// the very hosts that it has, though bookings that have not started may be moved out of its way.
func MoveEnd(tx *state.Tx, ask limits.Ask) error {
	old, end := ask.Booking, ask.End
	if end > old.Window.End {
		if err := limits.Decide(tx, ask).Refusal; err != nil {
			return err
		}
		if !tx.Succeeds(func(tx *state.Tx) bool { return extend(tx, Allowed(ask), end) }) {
			return refuseExtension(tx, old, end)
		}
		warnOfMaintenance(tx, endingAt(old, end))
		warnIfOutOfTouch(tx, old)
		return nil
	}
	overrun := slices.DeleteFunc(tx.OwnWork(old, old.Slots()), func(w state.PlacedWork) bool { return !w.RunsAt(end) })
	if end < old.Window.End && len(overrun) > 0 {
		tx.Warnf("This work may still be running at the new end, when the scheduler may stop it: %s.", state.NameWork(overrun))
	}
	tx.Put(endingAt(old, end))
	return nil
}

// warnIfOutOfTouch tells whoever extends a booking if its scheduler will not hear of that as things stand.
func warnIfOutOfTouch(tx *state.Tx, b *model.Booking) {
	applied := state.Enforcements.In(tx).Get(b.Holder.Key())
	if applied == nil || applied.Until == 0 {
		return
	}
	if trouble, _ := delivery.SyncTrouble(state.Syncs.In(tx).Get(applied.Scheduler)); trouble != "" || applied.Failure != "" {
		const warning = "%s is not taking changes from Berth. Unless that is mended in time, it holds the hosts only until %s, and may then stop their jobs."
		tx.Warnf(warning, applied.Scheduler, applied.Until.WholeSecond())
	}
}

func endingAt(b *model.Booking, end timeline.Time) *model.Booking {
	b = b.Clone()
	if b.Window.End = end; end <= b.Unreviewed.From {
		b.Unreviewed.From = 0
	}
	return b
}

// extend keeps a booking's hosts or slices until a later end. If it fails, the Tx must be dropped.
func extend(tx *state.Tx, b *model.Booking, end timeline.Time) bool {
	reclaim(tx, b, end.Add(b.Turnaround))
	if b.Slice.IsSet() {
		return extendSlices(tx, b, end)
	}
	return extendHosts(tx, b, end)
}

// reclaim opens to a booking, until a time, the hosts that its scheduler still holds for an extension which a restore has lost.
func reclaim(tx *state.Tx, b *model.Booking, until timeline.Time) {
	isLost := func(c model.Closure) bool { return c.Kind == model.Unknown && c.Name == b.Holder.Key() }
	for _, share := range b.Plan {
		old := tx.SubBlock(b.Pool, share.SubBlock)
		if !slices.ContainsFunc(old.Closures, isLost) {
			continue
		}
		sb := old.Clone()
		for i, c := range sb.Closures {
			if isLost(c) && !slices.ContainsFunc(c.Hosts, func(host string) bool { return !slices.Contains(share.Hosts, host) }) {
				sb.Closures[i].Windows = nil
				if last := c.Windows[len(c.Windows)-1]; last.End > until {
					sb.Closures[i].Windows = []timeline.Window{last.From(until)}
				}
			}
		}
		sb.AdvanceClosures(tx.Now)
		tx.Put(sb)
	}
}

func extendHosts(tx *state.Tx, b *model.Booking, end timeline.Time) bool {
	return extendInPlace(tx, b, end) || extendPastNames(tx, b, end)
}

// extendInPlace moves only planned bookings. If it fails, it has changed nothing.
func extendInPlace(tx *state.Tx, b *model.Booking, end timeline.Time) bool {
	extra := b.ExtensionWindow(end)
	if keepableHosts(tx.State, b, extra, false) < b.Count() || closesDuring(tx.State, b, timeline.Window{Start: b.Window.End, End: end}) != nil {
		return false
	}
	return sparing(tx, b, func(tx *state.Tx) bool {
		grant, ok := tx.Calendars[b.Pool].Pin(tx.LoadOf(withoutTaken(tx.State, b, extra)), extra, Movable(tx, b.Pool))
		if ok {
			applyMoves(tx, grant.Moves)
			tx.Put(endingAt(b, end))
		}
		return ok
	})
}

// closesDuring returns what would close one of b's hosts to it during w, or nil. A host that it has lost to a closure already,
// like one that has failed, keeps no other from being kept longer.
func closesDuring(s *state.State, b *model.Booking, w timeline.Window) *model.Closure {
	if !s.IsInterrupted(b.Pool) {
		return nil
	}
	stay := model.Stay{Projects: s.StayOf(b).Projects, Window: w}
	for _, slot := range b.Slots() {
		if c := s.SubBlockOf(slot.Host).Availability(slot.Host).Closure(stay); c != nil && s.ClosureOn(b, slot) == nil {
			return c
		}
	}
	return nil
}

// withoutTaken returns b less the hosts that closures take from the calendar anyway, throughout w.
func withoutTaken(s *state.State, b *model.Booking, w timeline.Window) *model.Booking {
	if !s.IsInterrupted(b.Pool) {
		return b
	}
	covers := func(taken timeline.Window) bool { return taken.Within(w) == w }
	return b.Without(slices.DeleteFunc(b.Slots(), func(slot model.Slot) bool {
		return !slices.ContainsFunc(s.SubBlockOf(slot.Host).Availability(slot.Host).Taken(), covers)
	})).Prune()
}

// extendPastNames extends b though later bookings have its hosts by name. They all give their names up, and take
// them again in start order, keeping what they can. If one would be worse off it fails, and the Tx must be dropped.
func extendPastNames(tx *state.Tx, b *model.Booking, end timeline.Time) bool {
	named := slices.DeleteFunc(NamedOnCalendar(tx.State), func(o *model.Booking) bool {
		whole := tx.LoadOf(o).Count() == o.Count() && tx.Shortfall(o) == 0
		return o.Stage != model.Named || o.Pool != b.Pool || o.Occupied().End <= b.Occupied().End || !whole
	})
	if len(named) == 0 {
		return false
	}
	for _, o := range named {
		tx.Put(o.Unnamed())
	}
	if !extendInPlace(tx, b, end) {
		return false
	}
	for _, was := range named {
		tx.Put(withNames(tx, state.Bookings.In(tx).Get(was.Key()), was.Slots()))
	}
	for _, was := range named {
		if Obstructed(tx.State, state.Bookings.In(tx).Get(was.Key())) > Obstructed(tx.State, was) {
			MoveToClearHosts(tx, was.Key())
		}
		if isWorseOff(tx.State, was) {
			return false
		}
	}
	return true
}

// keepableHosts returns how many of b's hosts no other booking has by name during w and,
// if counting, that no planned booking needs either.
func keepableHosts(s *state.State, b *model.Booking, w timeline.Window, counting bool) int {
	p, total := s.Calendars[b.Pool], 0
	for _, share := range b.Plan {
		named := s.NamedDuring(s.SubBlock(b.Pool, share.SubBlock), w)
		n := share.Count
		for _, host := range share.Hosts {
			n -= bit.Of(named[host])
		}
		if counting {
			n = max(0, min(n, p.Slack(p.IndexOf[share.SubBlock], w)))
		}
		total += n
	}
	return total
}
