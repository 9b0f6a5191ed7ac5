package timeline

import "iter"

// Levels yields the parts of w, in order, each with the level that holds throughout it.
func (l Line) Levels(w Window) iter.Seq2[Window, int] {
	return func(yield func(Window, int) bool) {
		from, level := w.Start, 0
		for at, next := range l.Steps(w) {
			if at > from && !yield(Window{from, at}, level) {
				return
			}
			from, level = at, next
		}
		if from < w.End {
			yield(Window{from, w.End}, level)
		}
	}
}

// Spans returns, in order, the longest parts of w throughout which the level is at least so much.
func (l Line) Spans(w Window, least int) (spans []Window) {
	for part, level := range l.Levels(w) {
		switch last := len(spans) - 1; {
		case level < least:
		case last >= 0 && spans[last].End == part.Start:
			spans[last].End = part.End
		default:
			spans = append(spans, part)
		}
	}
	return spans
}
