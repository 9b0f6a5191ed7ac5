package request

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sort"
	"time"

	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/zone/model"
	"github.com/berth/berth/internal/core/zone/state"
)

// Alternative is a need that differs from a refused one in one way.
type Alternative struct {
	Change string
	Need
}

// Alternatives returns the nearest needs that would now be granted, and then the waitlist if that would take it.
// A later start is no sooner than notBefore. It changes nothing.
func Alternatives(ctx context.Context, tx *state.Tx, project string, n Need, notBefore timeline.Time) (all []Alternative) {
	s := nearSearch{ctx: ctx, tx: tx, project: project}
	add := func(change string, near Need) {
		if near != n && s.works(near) {
			all = append(all, Alternative{change, near})
		}
	}
	add("LATER", s.later(n, notBefore))
	add("FEWER", s.fewer(n))
	for _, name := range slices.Sorted(maps.Keys(gpuPools(tx, project))) {
		other := n
		other.Type = name
		add("OTHER_TYPE", other)
	}
	add("SHORTER", s.shorter(n))
	waiting := n
	waiting.Waitlist = true
	// One that is granted a later start at once does not wait for room, and has been offered as that.
	if r, err := Book(tx.Fork(), project, waiting); err == nil && r.Reservation == "" && !n.Waitlist {
		all = append(all, Alternative{"WAITLIST", waiting})
	}
	return all
}

// nearSearch looks for needs that work. Each of its searches returns the need as it was if it finds none.
type nearSearch struct {
	ctx     context.Context
	tx      *state.Tx
	project string
}

// works reports whether a need has room, and is within every limit but that for a review.
func (s nearSearch) works(n Need) bool {
	if s.ctx.Err() != nil {
		return false
	}
	tx := s.tx.Fork()
	r, err := Book(tx, s.project, n)
	if err == nil && r.Waiting() {
		r, err = Approve(tx, s.project, r.Name, false)
	}
	return err == nil && !r.Waitlisted
}

func (s nearSearch) later(n Need, notBefore timeline.Time) Need {
	fixed, earliest := n, timeline.Forever
	fixed.Start, fixed.Flexibility = max(n.Start, notBefore), model.Flexibility{}
	drafts, _ := fixed.drafts(s.tx, s.project) // with none, no start would help
	for _, d := range drafts {
		if tx, r, err := asIfAsked(s.tx, s.project, nil, d); err == nil {
			earliest = min(earliest, cmp.Or(LikelyStart(s.ctx, tx, r), timeline.Forever))
		}
	}
	if earliest == timeline.Forever {
		return n
	}
	// A whole minute is easier to read, and to type.
	if fixed.Start = timeline.At(earliest.Std().Add(time.Minute - 1).Truncate(time.Minute)); !s.works(fixed) {
		fixed.Start = earliest
	}
	return fixed
}

// fewer finds the most GPUs or hosts. It bisects, since more seldom fit better.
func (s nearSearch) fewer(n Need) Need {
	with := func(count int) Need {
		less := n
		less.GPUs, less.Hosts = min(n.GPUs, count), min(n.Hosts, count)
		return less
	}
	most := sort.Search(n.GPUs+n.Hosts-1, func(i int) bool { return !s.works(with(i + 1)) })
	if most == 0 {
		return n
	}
	return with(most)
}

// shorter finds the longest in quarters of an hour.
func (s nearSearch) shorter(n Need) Need {
	const step = 15 * time.Minute
	with := func(steps int) Need {
		less := n
		less.Length = time.Duration(steps) * step
		return less
	}
	most := sort.Search(int((n.Length-1)/step), func(i int) bool { return !s.works(with(i + 1)) })
	if most == 0 {
		return n
	}
	return with(most)
}
