package model

import "github.com/berth/berth/internal/base/timeline"

// RemindersKind is the kind under which a reservation's reminders are stored.
const RemindersKind = "watch"

// Reminders holds the reminders of one running reservation, so that each is given once.
type Reminders struct {
	Key string   `json:"key"`
	ID  uint64   `json:"id,string"`
	End Reminder `json:"end,omitzero"`
	// Idle is about the time since which it has been unused. That is the one clock of its idleness.
	Idle Reminder `json:"idle,omitzero"`
	// NoShow is set in a pool that releases idle reservations.
	NoShow NoShow `json:"noShow,omitzero"`
}

// Identity implements record.Record.
func (r *Reminders) Identity() (kind, key string) { return RemindersKind, r.Key }

// Reminder is about a time: when the reservation ends, or since when it has been unused.
type Reminder struct {
	About timeline.Time `json:"about"`
	// Due is zero once it has been given.
	Due timeline.Time `json:"due,omitempty"`
}

// Renewed returns the reminder about a time, which is still given if this one was about the same.
func (r Reminder) Renewed(about, due timeline.Time) Reminder {
	if r == (Reminder{About: about}) {
		return r
	}
	return Reminder{about, due}
}
