package scheduler

import (
	"slices"
	"time"
)

// Pace times a sync's passes. One comes early when a notice runs out, so that the holder does not wait for the interval too.
type Pace struct {
	Interval time.Duration
	// due holds when passes are called for, in order.
	due []time.Time
}

// Pause returns how long to wait after a pass that has just ended.
func (p *Pace) Pause(report *Report, now time.Time) time.Duration {
	for _, wait := range report.Revisits {
		// Berth counts a notice from the end of the pass that gave it, and in whole seconds.
		p.due = append(p.due, now.Add(wait+time.Second))
	}
	slices.SortFunc(p.due, time.Time.Compare)
	p.due = slices.Compact(p.due)
	if len(p.due) == 0 {
		return p.Interval
	}
	pause := min(max(0, p.due[0].Sub(now)), p.Interval)
	p.due = slices.DeleteFunc(p.due, func(at time.Time) bool { return !at.After(now.Add(pause)) })
	return pause
}
