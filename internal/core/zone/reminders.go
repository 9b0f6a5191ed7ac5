package zone

import (
	"cmp"

	"github.com/berth/berth/internal/base/record"
	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/zone/model"
)

// appendReservationKey appends the key of the running reservation that a record is part of, if it is part of one.
func appendReservationKey(keys []string, r record.Record) []string {
	switch r := r.(type) {
	case *model.Booking:
		if r.Holder.Kind == model.ReservationHolder && r.Stage == model.Started {
			return append(keys, r.Holder.Key())
		}
	case *model.Instance:
		if key := cmp.Or(r.Reservation, r.Lender); key != "" {
			return append(keys, key)
		}
	case *model.Reservation:
		if r.Loan != nil {
			return append(keys, r.Key())
		}
	case *model.Demand:
		return append(keys, r.Reservation)
	}
	return keys
}

func (tx *Tx) updateReminders(key string) {
	switch old, next := tx.reminders.Get(key), tx.remindersFor(key); {
	case next != nil && (old == nil || *old != *next):
		tx.put(next)
	case next == nil && old != nil:
		tx.delete(old)
	}
}

// remindersFor returns the reminders that a reservation should have now, or nil.
func (s *State) remindersFor(key string) *model.Reminders {
	r, old := s.reservations.Get(key), s.reminders.Get(key)
	if r == nil || s.BookingOf(r).Stage != model.Started {
		return nil
	}
	if old == nil || old.ID != r.ID {
		old = &model.Reminders{}
	}
	b, next := s.BookingOf(r), &model.Reminders{Key: key, ID: r.ID}
	settings := s.Settings(b.Pool)
	if end := b.Window.End; end != timeline.Forever {
		next.End = old.End.Renewed(end, end.Add(-settings.EndNotice))
	}
	if !s.isUsed(r) {
		since := cmp.Or(old.Idle.About, s.Now)
		next.Idle = old.Idle.Renewed(since, since.Add(settings.IdleNotice))
	}
	return next
}

// remind marks what is due as given. view.Events reads that from the change.
func (tx *Tx) remind(key string) {
	old, next := tx.reminders.Get(key), tx.remindersFor(key)
	if next == nil {
		tx.delete(old)
		return
	}
	for _, r := range []*model.Reminder{&next.End, &next.Idle} {
		if r.Due <= tx.Now {
			r.Due = 0
		}
	}
	tx.put(next)
}
