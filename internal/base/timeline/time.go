// Package timeline owns time as the rules see it: instants, half-open windows,
// and the number of hosts in use over time.
package timeline

import (
	"math"
	"time"
)

// Time is an instant, in nanoseconds since the Unix epoch. The zero value means "not set".
type Time int64

const (
	// Forever is the end of an open-ended window.
	Forever Time = math.MaxInt64
	// Last is the latest instant that input may name: the start of 2200. It leaves
	// room for adding any accepted duration without overflow.
	Last Time = 7258118400 * Time(time.Second)
)

// At converts t. Times up to the epoch become the first instant and times after
// Last become the one after it, so that range checks refuse them.
func At(t time.Time) Time {
	switch {
	case !t.After(time.Unix(0, 0)):
		return 1
	case t.After(Last.Std()):
		return Last + 1
	}
	return Time(t.UnixNano())
}

// Std returns t as a time in UTC.
func (t Time) Std() time.Time { return time.Unix(0, int64(t)).UTC() }

// Add returns t+d. Forever stays Forever, and sums that would overflow become it.
func (t Time) Add(d time.Duration) Time {
	if t == Forever || d > 0 && t > Forever-Time(d) {
		return Forever
	}
	return t + Time(d)
}

// WholeSecond returns the first whole second at or after t. People and forms write no fractions.
func (t Time) WholeSecond() Time {
	if rest := time.Duration(t) % time.Second; rest != 0 {
		return t.Add(time.Second - rest)
	}
	return t
}

// Sub returns t-u.
func (t Time) Sub(u Time) time.Duration { return time.Duration(t - u) }

// String returns RFC 3339 in UTC, with no fraction when it is zero.
func (t Time) String() string {
	if t == Forever {
		return "forever"
	}
	return t.Std().Format(time.RFC3339Nano)
}

// Window is the half-open span [Start, End).
type Window struct {
	Start Time `json:"start"`
	End   Time `json:"end"`
}

// Overlaps reports whether the windows share an instant.
func (w Window) Overlaps(o Window) bool { return w.Start < o.End && o.Start < w.End }

// From returns the part of w at or after t.
func (w Window) From(t Time) Window { return Window{max(w.Start, t), w.End} }

// MoveTo returns a window as long as w that starts at t.
func (w Window) MoveTo(t Time) Window {
	if w.End == Forever {
		return Window{t, Forever}
	}
	return Window{t, t.Add(w.End.Sub(w.Start))}
}
