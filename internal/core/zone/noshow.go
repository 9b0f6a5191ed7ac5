package zone

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/base/record"
	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/zone/model"
)

// ReleasedNote says why a no-show has ended.
const ReleasedNote = "Released, since it stayed idle after a warning."

// Keep is an owner's word that a reservation is still wanted. Its idle time counts from nothing again, once the pause has passed.
func (tx *Tx) Keep(project, name string, pause time.Duration) (*model.Reservation, error) {
	r, err := tx.BookedReservation(project, name)
	switch {
	case err != nil:
		return nil, err
	case pause < 0 || pause > maxSetting:
		return nil, problem.Invalid("for", pause, "Must be between zero and 90 days.")
	case IdleTimers.In(tx).Get(r.Key()) == nil:
		tx.warnf("It needs no keeping: only a reservation that runs and has an end is released, and only in a pool with releaseIdle.")
		return r, nil
	}
	t := *IdleTimers.In(tx).Get(r.Key())
	t.Reset()
	t.KeptUntil = tx.Now.Add(pause)
	tx.put(&t)
	tx.updateIdleTimer(r.Key())
	return r, nil
}

// ReleaseTime returns when a reservation whose owner has been warned is released if it stays idle, or zero.
func (s *State) ReleaseTime(r *model.Reservation) timeline.Time {
	t := IdleTimers.In(s).Get(r.Key())
	switch {
	case t == nil || !t.Warned:
		return 0
	case t.Since == 0:
		return s.Now.Add(t.Grace() - t.Counted)
	}
	return t.RunsOut()
}

// tendIdle is the reactor that keeps running reservations' reminders and idle timers up to date.
func (tx *Tx) tendIdle() {
	changes := tx.unread("idle")
	keys := tx.reservationsInUse(changes)
	for _, c := range changes {
		if c.Kind == model.PoolSettingsKind {
			noteRunning(keys, slices.Collect(tx.NamedBookings())...)
		} else if IdleTimers.In(tx).Len() > 0 {
			tx.noteDelivery(keys, c)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(keys)) {
		tx.updateReminders(key)
		tx.updateIdleTimer(key)
	}
}

// noteDelivery adds the reservations whose delivery a change concerns. Idle time counts only while that is whole.
func (s *State) noteDelivery(keys map[string]bool, c record.Change) {
	switch r := cmp.Or(c.New, c.Old).(type) {
	case *model.Enforcement:
		keys[r.Reservation] = true
	case *model.Booking:
		noteRunning(keys, s.Neighbours(r)...)
	case *model.Sync:
		noteRunning(keys, slices.Collect(s.NamedBookings())...)
	case *model.SubBlock:
		noteRunning(keys, slices.Collect(s.PromisesOn(r))...)
	}
}

func (tx *Tx) updateIdleTimer(key string) {
	old, r := IdleTimers.In(tx).Get(key), Reservations.In(tx).Get(key)
	next := tx.idleTimerFor(r, old)
	switch {
	case next == nil && old != nil:
		tx.delete(old)
	case next != nil && (old == nil || *old != *next):
		tx.put(next)
	}
	// Where use is reported, only a report in hand can show that there is still none.
	if next != nil && !tx.awaitsReport(next) {
		tx.releaseIfDue(next)
	}
}

// idleTimerFor returns the timer that a reservation, which may be nil, should have now, or nil.
func (s *State) idleTimerFor(r *model.Reservation, old *model.IdleTimer) *model.IdleTimer {
	if r == nil {
		return nil
	}
	b := s.BookingOf(r)
	limit := s.Settings(b.Pool).ReleaseIdle
	if limit == 0 || b.Stage != model.Started || b.Window.End == timeline.Forever {
		return nil
	}
	t := model.IdleTimer{Reservation: r.Key(), ID: r.ID}
	if old != nil && old.ID == r.ID {
		t = *old
	}
	if t.HadInstance = t.HadInstance || s.InUse(r) > 0; t.Limit != limit {
		t.Limit = limit
		t.Reset()
	}
	switch {
	case s.isUsed(r):
		t.Reset()
	case s.countsAsIdle(b, &t):
		t.Since = cmp.Or(t.Since, s.Now)
	case t.Since != 0:
		t.Counted, t.Since = t.Counted+s.Now.Sub(t.Since), 0
	}
	// One that would end by itself before it was released is left alone.
	if !t.Warned && t.RunsOut() <= s.Now && s.Now.Add(t.Grace()) < b.Window.End {
		t.Counted, t.Since, t.Warned = 0, s.Now, true
	}
	t.Due = 0
	for _, at := range []timeline.Time{t.RunsOut(), t.KeptUntil, t.ReportedUntil} {
		if s.Now < at && at < cmp.Or(t.Due, timeline.Forever) {
			t.Due = at
		}
	}
	return &t
}

// countsAsIdle reports whether time in which a reservation is unused is held against it: it is whole, delivered, and its use is known.
func (s *State) countsAsIdle(b *model.Booking, t *model.IdleTimer) bool {
	switch {
	case s.Now < t.KeptUntil || s.Shortfall(b) > 0:
		return false
	case Syncs.In(s).Len() > 0:
		return s.DeliveryOf(b).State == Delivered
	}
	return (t.HadInstance || s.Now < t.ReportedUntil) && s.underMaintenance(b.Slots()) == ""
}

func (s *State) awaitsReport(t *model.IdleTimer) bool {
	return Syncs.In(s).Len() > 0 || s.Now < t.ReportedUntil
}

// noteReported takes a report of busy and idle hosts that covers all of a reservation's. It holds for half the pool's limit.
func (tx *Tx) noteReported(key string) {
	old := IdleTimers.In(tx).Get(key)
	if old == nil {
		return
	}
	if t := *old; t.ReportedUntil.Sub(tx.Now) <= t.Limit/4 {
		t.ReportedUntil = tx.Now.Add(t.Limit / 2)
		tx.put(&t)
	}
	tx.updateIdleTimer(key)
	if t := IdleTimers.In(tx).Get(key); t != nil && Syncs.In(tx).Len() == 0 {
		tx.releaseIfDue(t)
	}
}

// releaseNoShows ends the reservations whose time is up, and that a scheduler has just reported on.
func (tx *Tx) releaseNoShows(scheduler string) {
	if IdleTimers.In(tx).Len() == 0 {
		return
	}
	tx.settle()
	for _, t := range slices.Collect(IdleTimers.In(tx).Under("")) {
		if applied := Enforcements.In(tx).Get(t.Reservation); applied != nil && applied.Scheduler == scheduler {
			tx.releaseIfDue(t)
		}
	}
}

func (tx *Tx) releaseIfDue(t *model.IdleTimer) {
	if t.Warned && t.RunsOut() <= tx.Now {
		tx.quietly(func() { tx.endNow(Reservations.In(tx).Get(t.Reservation), ReleasedNote) })
	}
}

// WasReleased reports whether a reservation that has ended since this state did so as a no-show.
func (s *State) WasReleased(r *model.Reservation, now timeline.Time) bool {
	t := IdleTimers.In(s).Get(r.Key())
	return t != nil && t.Warned && t.RunsOut() <= now
}
