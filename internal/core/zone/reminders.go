package zone

import (
	"cmp"
	"maps"
	"slices"

	"github.com/berth/berth/internal/base/record"
	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/zone/model"
)

// tendIdle is the reactor that keeps running reservations' reminders up to date.
func (tx *Tx) tendIdle() {
	changes := tx.unread("idle")
	keys := tx.reservationsInUse(changes)
	for _, c := range changes {
		if c.Kind == model.PoolSettingsKind {
			noteRunning(keys, slices.Collect(tx.NamedBookings())...)
		} else if tx.index.NoShows.Len() > 0 {
			tx.noteDelivery(keys, c)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(keys)) {
		tx.updateReminders(key)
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

func (tx *Tx) updateReminders(key string) { tx.storeReminders(key, tx.remindersFor(key)) }

// remind marks what is due as given. view.Events reads that from the change.
func (tx *Tx) remind(key string) {
	next := tx.remindersFor(key)
	if next != nil {
		for _, r := range []*model.Reminder{&next.End, &next.Idle} {
			if r.Due <= tx.Now {
				r.Due = 0
			}
		}
	}
	tx.storeReminders(key, next)
}

func (tx *Tx) storeReminders(key string, next *model.Reminders) {
	switch old := Reminders.In(tx).Get(key); {
	case next == nil && old != nil:
		tx.delete(old)
	case next != nil && (old == nil || *old != *next):
		tx.put(next)
	}
	// Where use is reported, only a report in hand can show that there is still none.
	if next != nil && Syncs.In(tx).Len() == 0 && next.NoShow.ReportedUntil <= tx.Now {
		tx.releaseIfDue(key)
	}
}

// remindersFor returns the reminders that a reservation should have now, or nil.
func (s *State) remindersFor(key string) *model.Reminders {
	r, old := s.ReservationByKey(key), Reminders.In(s).Get(key)
	if r == nil || s.BookingOf(r).Stage != model.Started {
		return nil
	}
	if old == nil || old.ID != r.ID {
		old = &model.Reminders{}
	}
	b, next := s.BookingOf(r), &model.Reminders{Key: key, ID: r.ID, NoShow: old.NoShow}
	settings := s.Settings(b.Pool)
	if end := b.Window.End; end != timeline.Forever {
		next.End = old.End.Renewed(end, end.Add(-settings.EndNotice))
	}
	if !s.isUsed(r) {
		since := cmp.Or(old.Idle.About, s.Now)
		next.Idle = old.Idle.Renewed(since, since.Add(settings.IdleNotice))
	}
	s.countIdleTime(r, next)
	return next
}
