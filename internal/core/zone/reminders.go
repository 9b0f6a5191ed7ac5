package zone

import (
	"cmp"

	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/zone/model"
)

func (tx *Tx) updateReminders(key string) {
	switch old, next := Reminders.In(tx).Get(key), tx.remindersFor(key); {
	case next != nil && (old == nil || *old != *next):
		tx.put(next)
	case next == nil && old != nil:
		tx.delete(old)
	}
}

// remindersFor returns the reminders that a reservation should have now, or nil.
func (s *State) remindersFor(key string) *model.Reminders {
	r, old := Reservations.In(s).Get(key), Reminders.In(s).Get(key)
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
	old, next := Reminders.In(tx).Get(key), tx.remindersFor(key)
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
