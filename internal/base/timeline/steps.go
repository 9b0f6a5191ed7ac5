package timeline

import "iter"

// Steps yields the level at the start of w, and then each later one within w, with the time from which it holds.
func (l Line) Steps(w Window) iter.Seq2[Time, int] {
	return func(yield func(Time, int) bool) {
		if w.Start < w.End && yield(w.Start, l.Peak(Window{w.Start, w.Start + 1})) {
			l.stepsWithin(w, 0, yield)
		}
	}
}

// stepsWithin yields the steps after w's start, raised by base, and reports whether more are wanted.
func (l Line) stepsWithin(w Window, base int, yield func(Time, int) bool) bool {
	if l.parts == nil {
		for _, s := range l.steps[after(l.steps, w.Start):] {
			if s.at >= w.End || !yield(s.at, base+s.level) {
				return false
			}
		}
		return true
	}
	parts := *l.parts
	first := partAt(parts, w.Start)
	for i := range parts {
		if i >= first && !parts[i].line.stepsWithin(w, base, yield) {
			return false
		}
		base += parts[i].sum
	}
	return true
}

// Area returns the level times the milliseconds that it holds, added up over w, which must have an end.
func (l Line) Area(w Window) (area int64) {
	since, held := w.Start, 0
	for at, level := range l.Steps(w) {
		area += int64(held) * Window{since, at}.Milliseconds()
		since, held = at, level
	}
	return area + int64(held)*Window{since, w.End}.Milliseconds()
}
