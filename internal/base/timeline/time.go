// Package timeline owns time as the rules see it: instants, half-open windows,
// and the number of hosts in use over time.
package timeline

import (
	"cmp"
	"math"
	"slices"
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

// FirstAfter returns the first of some sorted times that is later than t, or Forever.
func FirstAfter(times []Time, t Time) Time {
	if i, _ := slices.BinarySearch(times, t+1); i < len(times) {
		return times[i]
	}
	return Forever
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

// Within returns the part of w that lies in o. It ends before it starts if there is none.
func (w Window) Within(o Window) Window { return Window{max(w.Start, o.Start), min(w.End, o.End)} }

// Cover returns the shortest window that holds both. The zero window holds nothing.
func (w Window) Cover(o Window) Window {
	if w == (Window{}) {
		return o
	}
	return Window{min(w.Start, o.Start), max(w.End, o.End)}
}

// Milliseconds returns the window's length, or zero if it is empty. The parts of a window add up to the whole.
func (w Window) Milliseconds() int64 {
	const millisecond = Time(time.Millisecond)
	return int64(max(0, w.End/millisecond-w.Start/millisecond))
}

// Hours converts from milliseconds.
func Hours(milliseconds int64) float64 {
	return float64(milliseconds) / float64(time.Hour.Milliseconds())
}

// Month returns the calendar month, in UTC, that t is in.
func (t Time) Month() Window {
	year, month, _ := t.Std().Date()
	first := time.Date(year, month, 1, 0, 0, 0, 0, time.UTC)
	return Window{Time(first.UnixNano()), Time(first.AddDate(0, 1, 0).UnixNano())}
}

// MonthName returns words such as "March 2027".
func (t Time) MonthName() string { return t.Std().Format("January 2006") }

// Roughly is String without the fraction of a second.
func (t Time) Roughly() string { return t.Std().Format(time.RFC3339) }

// Join returns the time that some windows cover, as windows that do not touch, in order. It reuses their list.
func Join(windows []Window) []Window {
	slices.SortFunc(windows, func(a, b Window) int { return cmp.Compare(a.Start, b.Start) })
	joined := windows[:0]
	for _, w := range windows {
		if last := len(joined) - 1; last >= 0 && w.Start <= joined[last].End {
			joined[last].End = max(joined[last].End, w.End)
		} else {
			joined = append(joined, w)
		}
	}
	return joined
}
