package zone

import (
	"cmp"
	"slices"

	"github.com/berth/berth/internal/base/record"
	"github.com/berth/berth/internal/base/timeline"
)

// WatchKind is the kind under which a watch is stored.
const WatchKind = "watch"

// Watch holds the reminders of one running reservation, so that each is given once.
type Watch struct {
	Key  string   `json:"key"`
	ID   uint64   `json:"id,string"`
	End  Reminder `json:"end,omitzero"`
	Idle Reminder `json:"idle,omitzero"`
}

// Reminder is about a time: when the reservation ends, or since when it has been unused.
type Reminder struct {
	About timeline.Time `json:"about"`
	// Due is zero once it has been given.
	Due timeline.Time `json:"due,omitempty"`
}

// Identity implements record.Record.
func (w *Watch) Identity() (kind, key string) { return WatchKind, w.Key }

// renewed returns the reminder about a time, which is still given if this one was about the same.
func (r Reminder) renewed(about, due timeline.Time) Reminder {
	if r == (Reminder{About: about}) {
		return r
	}
	return Reminder{about, due}
}

// concerned appends the key of the running reservation that a record is part of, if it is part of one.
func concerned(keys []string, r record.Record) []string {
	switch r := r.(type) {
	case *Booking:
		if r.Holder.Kind == ReservationHolder && r.Stage == Started {
			return append(keys, r.Holder.Key())
		}
	case *Instance:
		if r.Reservation != "" {
			return append(keys, r.Reservation)
		}
	}
	return keys
}

func (tx *Tx) updateWatches() {
	keys := tx.unwatched
	tx.unwatched = nil
	slices.Sort(keys)
	for _, key := range slices.Compact(keys) {
		switch old, w := tx.watches.Get(key), tx.watchFor(key); {
		case w != nil && (old == nil || *old != *w):
			tx.put(w)
		case w == nil && old != nil:
			tx.delete(old)
		}
	}
}

// watchFor returns the watch that a reservation should have now, or nil.
func (s *State) watchFor(key string) *Watch {
	r, old := s.reservations.Get(key), s.watches.Get(key)
	if r == nil || s.BookingOf(r).Stage != Started {
		return nil
	}
	if old == nil || old.ID != r.ID {
		old = &Watch{}
	}
	b, w := s.BookingOf(r), &Watch{Key: key, ID: r.ID}
	settings := s.Settings(b.Pool)
	if end := b.Window.End; end != timeline.Forever {
		w.End = old.End.renewed(end, end.Add(-settings.EndNotice))
	}
	if s.InUse(r) == 0 && !slices.ContainsFunc(b.Plan, func(share Share) bool { return len(share.Busy) > 0 }) {
		since := cmp.Or(old.Idle.About, s.Now)
		w.Idle = old.Idle.renewed(since, since.Add(settings.IdleNotice))
	}
	return w
}

// remind marks what is due as given. NewsSince reads that from the change.
func (tx *Tx) remind(key string) {
	old, w := tx.watches.Get(key), tx.watchFor(key)
	if w == nil {
		tx.delete(old)
		return
	}
	for _, r := range []*Reminder{&w.End, &w.Idle} {
		if r.Due <= tx.Now {
			r.Due = 0
		}
	}
	tx.put(w)
}
