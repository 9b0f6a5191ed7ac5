package model

import (
	"time"

	"github.com/berth/berth/internal/base/timeline"
)

// IdleTimerKind is the kind under which an idle timer is stored.
const IdleTimerKind = "idleTimer"

// IdleTimer counts how long a running reservation has been unused, in a pool that releases no-shows.
type IdleTimer struct {
	// Reservation is a key.
	Reservation string `json:"reservation"`
	ID          uint64 `json:"id,string"`
	// Limit is the pool's ReleaseIdle when the count began.
	Limit time.Duration `json:"limit"`
	// Counted is the time that counted before Since, which is zero while none does. Both begin again at the warning.
	Counted time.Duration `json:"counted,omitempty"`
	Since   timeline.Time `json:"since,omitempty"`
	Warned  bool          `json:"warned,omitempty"`
	// KeptUntil puts the count off, on the owner's word.
	KeptUntil timeline.Time `json:"keptUntil,omitempty"`
	// With no sync, use is known until ReportedUntil, or for good once the reservation has had an instance.
	ReportedUntil timeline.Time `json:"reportedUntil,omitempty"`
	HadInstance   bool          `json:"hadInstance,omitempty"`
	// Due is when it must next be looked at, or zero.
	Due timeline.Time `json:"due,omitempty"`
}

// Identity implements record.Record.
func (t *IdleTimer) Identity() (kind, key string) { return IdleTimerKind, t.Reservation }

// Grace returns the time from the warning to the release.
func (t *IdleTimer) Grace() time.Duration { return min(t.Limit/2, timeline.Day) }

// RunsOut returns when the owner is warned or, if it has been, when the reservation is released. It is Forever while no time counts.
func (t *IdleTimer) RunsOut() timeline.Time {
	switch {
	case t.Since == 0:
		return timeline.Forever
	case t.Warned:
		return t.Since.Add(t.Grace() - t.Counted)
	}
	return t.Since.Add(t.Limit - t.Counted)
}

// Reset forgets the time counted, and any warning.
func (t *IdleTimer) Reset() { t.Counted, t.Since, t.Warned = 0, 0, false }
