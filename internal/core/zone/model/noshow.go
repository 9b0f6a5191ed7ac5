package model

import (
	"cmp"
	"time"

	"github.com/berth/berth/internal/base/timeline"
)

// NoShow says how much of a reservation's idle time counts towards its release.
type NoShow struct {
	// Limit is the pool's ReleaseIdle when the count began.
	Limit time.Duration `json:"limit"`
	// Excused is the idle time that does not count, and Paused is set while none does. All before a warning is excused once that is given.
	Excused time.Duration `json:"excused,omitempty"`
	Paused  timeline.Time `json:"paused,omitempty"`
	Warned  bool          `json:"warned,omitempty"`
	// KeptUntil puts the count off, on the owner's word.
	KeptUntil timeline.Time `json:"keptUntil,omitempty"`
	// With no sync, use is known until ReportedUntil, or for good once the reservation has had an instance.
	ReportedUntil timeline.Time `json:"reportedUntil,omitempty"`
	HadInstance   bool          `json:"hadInstance,omitempty"`
	// Due is when it must next be looked at, or zero.
	Due timeline.Time `json:"due,omitempty"`
}

// Grace returns the time from the warning to the release.
func (n *NoShow) Grace() time.Duration { return min(n.Limit/2, timeline.Day) }

// RunsOut returns when the owner is warned or, if it has been, when the reservation is released. It is Forever while no time counts.
func (r *Reminders) RunsOut() timeline.Time {
	if r.NoShow.Limit == 0 || r.Idle.About == 0 || r.NoShow.Paused != 0 {
		return timeline.Forever
	}
	return r.RunsOutIfResumed(0)
}

// RunsOutIfResumed is RunsOut for an idle reservation whose count, if it is paused, goes on at a time.
func (r *Reminders) RunsOutIfResumed(at timeline.Time) timeline.Time {
	n, allowed := &r.NoShow, r.NoShow.Limit
	if n.Warned {
		allowed = n.Grace()
	}
	if n.Paused != 0 {
		allowed += at.Sub(n.Paused)
	}
	return r.Idle.About.Add(n.Excused + allowed)
}

// Excuse has none of the idle time so far count, and takes back any warning.
func (r *Reminders) Excuse(now timeline.Time) {
	r.NoShow.Excused, r.NoShow.Paused, r.NoShow.Warned = now.Sub(cmp.Or(r.Idle.About, now)), 0, false
}
