package planner

import "github.com/berth/berth/internal/base/timeline"

// Profile is how many hosts are free over a window, for judging many requests against one reading of the calendar.
type Profile struct {
	steps []profileStep
	end   timeline.Time
}

type profileStep struct {
	from timeline.Time
	free int
}

func newProfile(hosts int, load timeline.Line, w timeline.Window) Profile {
	profile := Profile{end: w.End}
	for from, booked := range load.Steps(w) {
		profile.steps = append(profile.steps, profileStep{from, hosts - booked})
	}
	return profile
}

// ForSaleOver is ForSale at each instant of w.
func (p *Pool) ForSaleOver(w timeline.Window) Profile {
	profile := Profile{end: w.End}
	for w.Start < w.End {
		part, most := p.mostLoad(w)
		profile.steps = append(profile.steps, newProfile(most, p.load, part).steps...)
		w.Start = part.End
	}
	return profile
}

// SlackOver is Slack at each instant of w.
func (p *Pool) SlackOver(index int, w timeline.Window) Profile {
	sub := p.sub(index)
	return newProfile(int(sub.usable), sub.load, w)
}

// All yields the parts of the profile's window, each with the hosts that are free throughout it.
func (p Profile) All(yield func(timeline.Window, int) bool) {
	for i, step := range p.steps {
		end := p.end
		if i+1 < len(p.steps) {
			end = p.steps[i+1].from
		}
		if !yield(timeline.Window{Start: step.from, End: end}, max(0, step.free)) {
			return
		}
	}
}

// LeastShare returns the fewest hosts that a dense booking of count hosts can have in any of its sub-blocks.
func (p *Pool) LeastShare(count int) int {
	return max(1, count-(p.IdealShape(count).SubBlocks-1)*p.widest)
}

// Spans returns, in order, the longest spans throughout which count hosts are free.
func (p Profile) Spans(count int) (spans []timeline.Window) {
	open := false
	for _, step := range p.steps {
		switch enough := step.free >= count; {
		case enough && !open:
			spans = append(spans, timeline.Window{Start: step.from, End: p.end})
		case !enough && open:
			spans[len(spans)-1].End = step.from
		}
		open = step.free >= count
	}
	return spans
}
