package timeline

import (
	"math"
	"slices"
)

// maxWidth bounds what one Add copies at each level of a Line.
const maxWidth = 64

// Line is a step function: hosts in use over time. The zero value is zero at all times.
//
// A sub-block's line is one sorted slice. A long line splits into parts, so that
// Add shares most of its memory with the line that readers still hold.
type Line struct {
	steps []step
	parts *[]part
	owner *Owner
}

// Owner stands, by its address, for one holder of lines that nobody else has seen yet.
type Owner byte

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
// What the same owner has added to before is changed in place. All else is copied, and stays as it was.
func (l Line) Add(by *Owner, w Window, n int) Line {
	switch {
	case n == 0 || w.Start >= w.End:
	case l.parts == nil && len(l.steps)+2 <= maxWidth:
		l.own(by)
		l.steps = raiseSteps(l.steps, w, n)
	default:
		l.shiftRoot(by, w.Start, n)
		l.shiftRoot(by, w.End, -n)
	}
	return l
}

// Peak returns the most hosts in use at any instant of w.
func (l Line) Peak(w Window) int { return l.peakUpTo(w, math.MaxInt/2) }

// Room returns how far the line stays below a ceiling throughout w, or zero. On a full calendar it is much quicker than Peak.
func (l *Line) Room(w Window, ceiling int) int { return max(0, ceiling-l.peakUpTo(w, ceiling)) }

// peakUpTo is Peak, but may stop at any level that is enough.
func (l *Line) peakUpTo(w Window, enough int) int {
	if l.parts == nil {
		i, peak := after(l.steps, w.Start), 0
		if i > 0 {
			peak = l.steps[i-1].level
		}
		for ; peak < enough && i < len(l.steps) && l.steps[i].at < w.End; i++ {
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
		case peak >= enough || i > 0 && p.first >= w.End:
			return peak
		case i > 0 && w.Start <= p.first && next <= w.End:
			peak = max(peak, base+p.peak)
		case next > w.Start:
			peak = max(peak, base+p.line.peakUpTo(w, enough-base))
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

// NextFall returns the first time after t at which the level drops, or Forever.
func (l Line) NextFall(t Time) Time {
	before := math.MinInt
	for at, level := range l.Steps(Window{t, Forever}) {
		if level < before {
			return at
		}
		before = level
	}
	return Forever
}

// shiftRoot is shift for a whole line, which may grow or lose a level.
func (l *Line) shiftRoot(by *Owner, t Time, n int) {
	if t == Forever {
		return
	}
	switch l.shift(by, t, n); {
	case l.tooWide():
		*l = Line{parts: new(l.halves()), owner: by}
	case l.width() == 0:
		*l = Line{}
	case l.parts != nil && l.width() == 1:
		*l = (*l.parts)[0].line
	}
}

// shift raises the level by n from t on. It may leave the line empty, or too wide.
func (l *Line) shift(by *Owner, t Time, n int) {
	if l.own(by); l.parts == nil {
		l.steps = raiseSteps(l.steps, Window{t, Forever}, n)
		return
	}
	parts := *l.parts
	i := partAt(parts, t)
	line := &parts[i].line
	switch line.shift(by, t, n); {
	case line.tooWide():
		*l.parts = slices.Replace(parts, i, i+1, line.halves()...)
	case line.width() == 0:
		*l.parts = slices.Delete(parts, i, i+1)
	default:
		parts[i] = line.summary()
	}
}

func (l *Line) own(by *Owner) {
	switch {
	case l.owner == by:
	case l.parts == nil:
		l.steps = append(make([]step, 0, len(l.steps)+2), l.steps...)
	default:
		l.parts = new(slices.Clone(*l.parts))
	}
	l.owner = by
}

func (l *Line) width() int {
	if l.parts == nil {
		return len(l.steps)
	}
	return len(*l.parts)
}

func (l *Line) tooWide() bool {
	return len(l.steps) > maxWidth || l.parts != nil && l.width() > maxWidth/2
}

// halves splits a line that has just been shifted.
func (l *Line) halves() []part {
	left, right, mid := Line{owner: l.owner}, Line{owner: l.owner}, l.width()/2
	if l.parts != nil {
		left.parts, right.parts = new(slices.Clip((*l.parts)[:mid])), new((*l.parts)[mid:])
	} else {
		left.steps, right.steps = slices.Clip(l.steps[:mid]), l.steps[mid:]
		for i := range right.steps {
			right.steps[i].level -= left.steps[mid-1].level
		}
	}
	return []part{left.summary(), right.summary()}
}

func (l *Line) summary() part {
	p := part{line: *l, peak: math.MinInt}
	if l.parts == nil {
		p.first, p.sum = l.steps[0].at, l.steps[len(l.steps)-1].level
		for _, s := range l.steps {
			p.peak = max(p.peak, s.level)
		}
		return p
	}
	parts := *l.parts
	p.first = parts[0].first
	for i := range parts {
		p.peak = max(p.peak, p.sum+parts[i].peak)
		p.sum += parts[i].sum
	}
	return p
}

// raiseSteps raises the level by n during w, in place. It leaves no step that changes nothing.
func raiseSteps(steps []step, w Window, n int) []step {
	first := after(steps, w.Start-1)
	steps = withStepAt(steps, first, w.Start)
	end := first
	for ; end < len(steps) && steps[end].at < w.End; end++ {
		steps[end].level += n
	}
	switch {
	case w.End == Forever:
	case end == len(steps) || steps[end].at != w.End:
		steps = slices.Insert(steps, end, step{w.End, steps[end-1].level - n})
	case steps[end].level == steps[end-1].level:
		steps = slices.Delete(steps, end, end+1)
	}
	if steps[first].level == levelBefore(steps, first) {
		return slices.Delete(steps, first, first+1)
	}
	return steps
}

// withStepAt makes sure that the step at index i is at t.
func withStepAt(steps []step, i int, t Time) []step {
	if i < len(steps) && steps[i].at == t {
		return steps
	}
	return slices.Insert(steps, i, step{t, levelBefore(steps, i)})
}

func levelBefore(steps []step, i int) int {
	if i == 0 {
		return 0
	}
	return steps[i-1].level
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
