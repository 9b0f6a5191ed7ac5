package state

import (
	"cmp"
	"slices"

	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/zone/model"
)

// Holding is one of the things that a project has of a pool, and that a limit counts over time.
type Holding string

// The holdings. A host rests for its pool's turnaround after a booking.
const (
	BookedHosts     Holding = "hosts"
	SliceGPUs       Holding = "slice GPUs"
	attachedGPUs    Holding = "attached GPUs"
	RestingHosts    Holding = "resting"
	sliceDeposit    Holding = "slice GPUs set aside for a turnaround"
	ForfeitedGPUs   Holding = "GPUs given back late"
	UnreviewedHosts Holding = "unreviewed hosts"
	UnreviewedGPUs  Holding = "unreviewed slice GPUs"
)

// SlicesOf is the holding that counts the slices of one size.
func SlicesOf(slice model.Slice) Holding { return Holding(slice.MachineType) }

// Of returns the part of BookedHosts or SliceGPUs that one member has booked.
func (h Holding) Of(booker string) Holding { return h + " of " + Holding(booker) }

func holdingKey(what Holding, project string, pool model.PoolID) string {
	return string(what) + Sep + project + Sep + string(pool)
}

// Held returns how much of something a project has in a pool at each time.
func (s *State) Held(what Holding, project string, pool model.PoolID) timeline.Line {
	return s.Index.Holdings.Get(holdingKey(what, project, pool))
}

// reindexHoldings replaces what a booking holds. A move changes none of it.
func (s *State) reindexHoldings(was, is []heldPart) {
	if slices.Equal(was, is) {
		return
	}
	for _, part := range was {
		s.hold(part, false)
	}
	for _, part := range is {
		s.hold(part, true)
	}
}

func (s *State) indexForfeit(f *model.Forfeit, present bool) {
	for _, span := range f.Spans {
		s.hold(heldPart{ForfeitedGPUs, f.Project, f.Pool, span.Window, span.GPUs}, present)
	}
}

func (s *State) hold(part heldPart, present bool) {
	if !present {
		part.amount = -part.amount
	}
	key := holdingKey(part.what, part.project, part.pool)
	s.Index.Holdings.Set(key, s.Index.Holdings.Get(key).Add(s.Owner, part.window, part.amount))
}

type heldPart struct {
	what    Holding
	project string
	pool    model.PoolID
	window  timeline.Window
	amount  int
}

// holdingsOf returns all that a booking, which may be nil, adds to its project's.
func holdingsOf(b *model.Booking) (parts []heldPart) {
	if b == nil || b.Payer() == "" {
		return nil
	}
	add := func(what Holding, w timeline.Window, amount int) {
		if amount > 0 && w.Start < w.End {
			parts = append(parts, heldPart{what, b.Payer(), b.Pool, w, amount})
		}
	}
	addBooked := func(what Holding, amount int) {
		add(what, b.Window, amount)
		if b.Booker != "" {
			add(what.Of(b.Booker), b.Window, amount)
		}
	}
	count, unreviewed, each := b.Count(), UnreviewedHosts, 1
	rest := timeline.Window{Start: b.Window.End, End: b.Window.End.Add(b.PaidTurnaround)}
	switch {
	case !b.Holder.IsTenant():
		add(RestingHosts, b.Window, count)
	case b.Slice.IsSet():
		unreviewed, each = UnreviewedGPUs, b.Slice.GPUs
		addBooked(SliceGPUs, count*each)
		add(SlicesOf(b.Slice), b.Window, count)
		add(sliceDeposit, rest, count*each)
	default:
		addBooked(BookedHosts, count)
		add(attachedGPUs, b.Window, count*b.AttachedGPUs)
		add(RestingHosts, rest, count)
	}
	extended := min(cmp.Or(b.Unreviewed.From, timeline.Forever), b.Window.End)
	add(unreviewed, timeline.Window{Start: b.Window.Start, End: extended}, min(count, b.Unreviewed.Count)*each)
	add(unreviewed, b.Window.From(extended), count*each)
	return parts
}
