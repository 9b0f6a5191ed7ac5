package model

import (
	"time"

	"github.com/berth/berth/internal/base/timeline"
)

// Gift is some of a booking's hosts or slices, for another project.
type Gift struct {
	To    string `json:"to"`
	Count int    `json:"count"`
	// From is when they go. With zero, that is now, or at the booking's start.
	From timeline.Time `json:"from,omitempty"`
	// Until is when they come back. With zero, they do not.
	Until  timeline.Time `json:"until,omitempty"`
	Reason string        `json:"reason,omitempty"`
}

// ComesBack reports whether the giver has the hosts again before its booking ends.
func (g Gift) ComesBack(from *Booking) bool { return g.Until != 0 && g.Until < from.Window.End }

// Window returns when the receiver would have the hosts. They rest for the pool's turnaround before they come back.
func (g Gift) Window(from *Booking, now timeline.Time, turnaround time.Duration) timeline.Window {
	w := from.Window.From(from.FirstFree(now)).From(g.From)
	if g.ComesBack(from) {
		w.End = g.Until.Add(-turnaround)
	}
	return w
}

// FirstFree returns when another could have the hosts that the booking gives up now. Those that it has run on must rest first.
func (b *Booking) FirstFree(now timeline.Time) timeline.Time {
	if b.Stage == Started {
		return now.Add(b.Turnaround)
	}
	return b.Window.Start
}
