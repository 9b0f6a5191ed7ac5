package model

import (
	"cmp"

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

// Within returns when the receiver would have the hosts, given what is left of the giver's booking.
func (g Gift) Within(left timeline.Window) timeline.Window {
	return timeline.Window{Start: max(g.From, left.Start), End: cmp.Or(g.Until, left.End)}
}
