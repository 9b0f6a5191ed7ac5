package timeline

import (
	"math"
	"slices"
)

// maxWidth bounds what one Add copies at each level of a Line.
const maxWidth = 64

// Line is an immutable step function: hosts in use over time. The zero value is
// zero at all times.
//
// A sub-block's line is one sorted slice. A long line splits into parts, so that
// Add shares most of its memory with the line that readers still hold.
type Line struct {
	steps []step
	parts *[]part
}

// step holds from its time until the next. Its level is relative to the level
// just before its part begins.
type step struct {
	at    Time
	level int
}

type part struct {
	line      Line
	first     Time
	sum, peak int
}

// Add returns the line with n more hosts in use during w. A negative n takes them away.
func (l Line) Add(w Window, n int) Line {
	if n == 0 || w.Start >= w.End {
		return l
	}
	if l.parts == nil && len(l.steps) < maxWidth-1 {
		steps := append(make([]step, 0, len(l.steps)+2), l.steps...)
		return Line{steps: shiftSteps(shiftSteps(steps, w.Start, n), w.End, -n)}
	}
	return join(join(l.shift(w.Start, n)).shift(w.End, -n))
}

// Peak returns the most hosts in use at any instant of w.
func (l Line) Peak(w Window) int {
	if l.parts == nil {
		i, peak := after(l.steps, w.Start), 0
		if i > 0 {
			peak = l.steps[i-1].level
		}
		for ; i < len(l.steps) && l.steps[i].at < w.End; i++ {
			peak = max(peak, l.steps[i].level)
		}
		return peak
	}
	parts, base, peak := *l.parts, 0, math.MinInt
	for i := range parts {
		p, next := &parts[i], Forever
		if i+1 < len(parts) {
			next = parts[i+1].first
		}
		switch {
		case i > 0 && p.first >= w.End:
			return peak
		case i > 0 && w.Start <= p.first && next <= w.End:
			peak = max(peak, base+p.peak)
		case next > w.Start:
			peak = max(peak, base+p.line.Peak(w))
		}
		base += p.sum
	}
	return peak
}

// Next returns the first time after t at which the level changes, or Forever.
func (l Line) Next(t Time) Time {
	if l.parts == nil {
		if i := after(l.steps, t); i < len(l.steps) {
			return l.steps[i].at
		}
		return Forever
	}
	parts := *l.parts
	i := partAt(parts, t)
	next := parts[i].line.Next(t)
	if next == Forever && i+1 < len(parts) {
		return parts[i+1].first
	}
	return next
}

// shift raises the level by n from t on, and returns the result as zero, one or two parts.
func (l Line) shift(t Time, n int) []part {
	if l.parts == nil {
		steps := append(make([]step, 0, len(l.steps)+1), l.steps...)
		return splitSteps(shiftSteps(steps, t, n))
	}
	old := *l.parts
	i := partAt(old, t)
	parts := slices.Concat(old[:i], old[i].line.shift(t, n), old[i+1:])
	switch {
	case len(parts) <= 1:
		return parts
	case len(parts) > maxWidth/2:
		return []part{group(parts[:len(parts)/2]), group(parts[len(parts)/2:])}
	}
	return []part{group(parts)}
}

// shiftSteps edits steps in place.
func shiftSteps(steps []step, t Time, n int) []step {
	if t == Forever {
		return steps
	}
	i, before := after(steps, t-1), 0
	if i > 0 {
		before = steps[i-1].level
	}
	if i == len(steps) || steps[i].at != t {
		steps = slices.Insert(steps, i, step{t, before})
	}
	for j := i; j < len(steps); j++ {
		steps[j].level += n
	}
	if steps[i].level == before {
		return slices.Delete(steps, i, i+1)
	}
	return steps
}

func splitSteps(steps []step) []part {
	switch {
	case len(steps) == 0:
		return nil
	case len(steps) <= maxWidth:
		return []part{leaf(steps)}
	}
	left, right := steps[:len(steps)/2], steps[len(steps)/2:]
	for i := range right {
		right[i].level -= left[len(left)-1].level
	}
	return []part{leaf(left), leaf(right)}
}

func leaf(steps []step) part {
	p := part{line: Line{steps: steps}, first: steps[0].at, sum: steps[len(steps)-1].level, peak: math.MinInt}
	for _, s := range steps {
		p.peak = max(p.peak, s.level)
	}
	return p
}

func group(parts []part) part {
	g := part{line: Line{parts: &parts}, first: parts[0].first, peak: math.MinInt}
	for _, p := range parts {
		g.peak = max(g.peak, g.sum+p.peak)
		g.sum += p.sum
	}
	return g
}

func join(parts []part) Line {
	switch len(parts) {
	case 0:
		return Line{}
	case 1:
		return parts[0].line
	}
	return Line{parts: &parts}
}

// after returns the index of the first step later than t.
func after(steps []step, t Time) int {
	lo, hi := 0, len(steps)
	for lo < hi {
		if mid := (lo + hi) / 2; steps[mid].at <= t {
			lo = mid + 1
		} else {
			hi = mid
		}
	}
	return lo
}

func partAt(parts []part, t Time) int {
	i := 0
	for i+1 < len(parts) && parts[i+1].first <= t {
		i++
	}
	return i
}
