package zone

import (
	"cmp"
	"slices"
	"time"

	"github.com/berth/berth/internal/base/problem"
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
	case tx.index.NoShows.Get(r.Key()) == nil:
		tx.warnf("It needs no keeping: only a reservation that runs and has an end is released, and only in a pool with releaseIdle.")
		return r, nil
	}
	kept := *tx.index.NoShows.Get(r.Key())
	kept.Excuse(tx.Now)
	kept.NoShow.KeptUntil = tx.Now.Add(pause)
	tx.put(&kept)
	tx.updateReminders(r.Key())
	return r, nil
}

// ReleaseTime returns when a reservation whose owner has been warned is released if it stays idle, or zero.
func (s *State) ReleaseTime(r *model.Reservation) timeline.Time {
	if w := s.index.NoShows.Get(r.Key()); w != nil && w.NoShow.Warned {
		return w.RunsOutIfResumed(s.Now)
	}
	return 0
}

// WasReleased reports whether a reservation that has ended since this state did so as a no-show.
func (s *State) WasReleased(r *model.Reservation, now timeline.Time) bool {
	w := s.index.NoShows.Get(r.Key())
	return w != nil && w.NoShow.Warned && w.RunsOut() <= now
}

// countIdleTime brings the NoShow of a running reservation's reminders up to date.
func (s *State) countIdleTime(r *model.Reservation, w *model.Reminders) {
	b, n := s.BookingOf(r), &w.NoShow
	limit := s.Settings(b.Pool).ReleaseIdle
	if limit == 0 || b.Window.End == timeline.Forever {
		*n = model.NoShow{}
		return
	}
	if n.HadInstance = n.HadInstance || s.InUse(r) > 0; n.Limit != limit || w.Idle.About == 0 {
		n.Limit = limit
		w.Excuse(s.Now)
	}
	switch {
	case w.Idle.About == 0:
	case !s.countsAsIdle(b, n):
		n.Paused = cmp.Or(n.Paused, s.Now)
	case n.Paused != 0:
		n.Excused, n.Paused = n.Excused+s.Now.Sub(n.Paused), 0
	}
	// One that would end by itself before it was released is left alone.
	if !n.Warned && w.RunsOut() <= s.Now && s.Now.Add(n.Grace()) < b.Window.End {
		w.Excuse(s.Now)
		n.Warned = true
	}
	n.Due = 0
	for _, at := range []timeline.Time{w.RunsOut(), n.KeptUntil, n.ReportedUntil} {
		if s.Now < at && at < cmp.Or(n.Due, timeline.Forever) {
			n.Due = at
		}
	}
}

// countsAsIdle reports whether time in which a reservation is unused is held against it: it is whole, delivered, and its use is known.
func (s *State) countsAsIdle(b *model.Booking, n *model.NoShow) bool {
	switch {
	case s.Now < n.KeptUntil || s.Shortfall(b) > 0:
		return false
	case Syncs.In(s).Len() > 0:
		return s.DeliveryOf(b).State == Delivered
	}
	return (n.HadInstance || s.Now < n.ReportedUntil) && s.underMaintenance(b.Slots()) == ""
}

// noteReported takes a report of busy and idle hosts that covers all of a reservation's. It holds for half the pool's limit.
func (tx *Tx) noteReported(key string) {
	old := tx.index.NoShows.Get(key)
	if old == nil {
		return
	}
	if w := *old; w.NoShow.ReportedUntil.Sub(tx.Now) <= w.NoShow.Limit/4 {
		w.NoShow.ReportedUntil = tx.Now.Add(w.NoShow.Limit / 2)
		tx.put(&w)
	}
	if tx.updateReminders(key); Syncs.In(tx).Len() == 0 {
		tx.releaseIfDue(key)
	}
}

// releaseNoShows ends the reservations whose time is up, and that a scheduler has just reported on.
func (tx *Tx) releaseNoShows(scheduler string) {
	if tx.index.NoShows.Len() == 0 {
		return
	}
	tx.settle()
	for _, w := range slices.Collect(tx.index.NoShows.Under("")) {
		if applied := Enforcements.In(tx).Get(w.Key); applied != nil && applied.Scheduler == scheduler {
			tx.releaseIfDue(w.Key)
		}
	}
}

func (tx *Tx) releaseIfDue(key string) {
	if r := tx.ReservationByKey(key); r != nil && tx.WasReleased(r, tx.Now) {
		tx.quietly(func() { tx.endNow(r, ReleasedNote) })
	}
}
