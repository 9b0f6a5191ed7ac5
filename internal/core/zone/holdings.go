package zone

import (
	"cmp"
	"iter"

	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/zone/model"
)

// holding is one of the things that a project has of a pool, and that a limit counts over time.
type holding string

// The holdings. A host rests for its pool's turnaround after a booking.
const (
	bookedHosts        holding = "hosts"
	sliceGPUs          holding = "slice GPUs"
	attachedGPUs       holding = "attached GPUs"
	restingHosts       holding = "resting"
	restingAfterSlices holding = "resting after slices"
	unreviewedHosts    holding = "unreviewed hosts"
	unreviewedGPUs     holding = "unreviewed slice GPUs"
)

// slicesOf is the holding that counts the slices of one size.
func slicesOf(slice model.Slice) holding { return holding(slice.MachineType) }

func holdingKey(what holding, project string, pool model.PoolID) string {
	return string(what) + sep + project + sep + string(pool)
}

// held returns how much of something a project has in a pool at each time.
func (s *State) held(what holding, project string, pool model.PoolID) timeline.Line {
	return s.index.Holdings.Get(holdingKey(what, project, pool))
}

func (s *State) indexHoldings(b *model.Booking, present bool) {
	for what, part := range holdingsOf(b) {
		if !present {
			part.amount = -part.amount
		}
		key := holdingKey(what, b.Payer(), b.Pool)
		s.index.Holdings.Set(key, s.index.Holdings.Get(key).Add(s.owner, part.window, part.amount))
	}
}

type heldPart struct {
	window timeline.Window
	amount int
}

// holdingsOf yields all that a booking adds to its project's.
func holdingsOf(b *model.Booking) iter.Seq2[holding, heldPart] {
	return func(yield func(holding, heldPart) bool) {
		more := true
		add := func(what holding, w timeline.Window, amount int) {
			if more && amount > 0 && w.Start < w.End {
				more = yield(what, heldPart{w, amount})
			}
		}
		count, unreviewed, each := b.Count(), unreviewedHosts, 1
		switch {
		case b.Payer() == "":
			return
		case b.After.Slices:
			add(restingAfterSlices, b.Window, count)
		case !b.Holder.IsTenant():
			add(restingHosts, b.Window, count)
		case b.Slice.IsSet():
			unreviewed, each = unreviewedGPUs, b.Slice.GPUs
			add(sliceGPUs, b.Window, count*each)
			add(slicesOf(b.Slice), b.Window, count)
		default:
			add(bookedHosts, b.Window, count)
			add(attachedGPUs, b.Window, count*b.AttachedGPUs)
			if b.PaysTurnaround {
				add(restingHosts, timeline.Window{Start: b.Window.End, End: b.Occupied().End}, count)
			}
		}
		extended := min(cmp.Or(b.Unreviewed.From, timeline.Forever), b.Window.End)
		add(unreviewed, timeline.Window{Start: b.Window.Start, End: extended}, min(count, b.Unreviewed.Count)*each)
		add(unreviewed, b.Window.From(extended), count*each)
	}
}
