package timeline

import (
	"cmp"
	"slices"
)

// Sum gathers many additions, to make a line faster than Add does one by one. The zero value is empty.
type Sum struct {
	edges []step // each level is a rise or a fall
}

// Add puts n more hosts in use during w.
func (s *Sum) Add(w Window, n int) {
	if w.Start >= w.End {
		return
	}
	s.edges = append(s.edges, step{w.Start, n})
	if w.End != Forever {
		s.edges = append(s.edges, step{w.End, -n})
	}
}

// Line returns the sum as a line. The Sum must not be used again.
func (s *Sum) Line() Line {
	slices.SortFunc(s.edges, func(a, b step) int { return cmp.Compare(a.at, b.at) })
	net := s.edges[:0]
	for _, e := range s.edges {
		if last := len(net) - 1; last >= 0 && net[last].at == e.at {
			net[last].level += e.level
		} else {
			net = append(net, e)
		}
	}
	var parts []part
	for edges := range slices.Chunk(slices.DeleteFunc(net, func(e step) bool { return e.level == 0 }), maxWidth) {
		leaf := Line{steps: slices.Clone(edges)}
		for i := 1; i < len(edges); i++ {
			leaf.steps[i].level += leaf.steps[i-1].level
		}
		parts = append(parts, leaf.summary())
	}
	for len(parts) > 1 {
		var above []part
		for group := range slices.Chunk(parts, maxWidth/2) {
			above = append(above, (&Line{parts: &group}).summary())
		}
		parts = above
	}
	if parts == nil {
		return Line{}
	}
	return parts[0].line
}
