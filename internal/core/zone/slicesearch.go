package zone

import (
	"context"
	"slices"
	"time"

	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/zone/model"
)

// sliceRoom is how many more slices of one size a pool has room for at each instant. No window has room for more than its least.
type sliceRoom struct {
	reach timeline.Window
	room  timeline.Line
	// changes holds, in order, the times at which a carrier or the calendar changes.
	changes []timeline.Time
}

func (s *State) roomFor(slice model.Slice, reach timeline.Window) sliceRoom {
	var sum timeline.Sum
	var changes []timeline.Time
	for part, hosts := range s.pools[slice.Pool].ForSaleOver(reach).All {
		sum.Add(part, hosts*slice.PerHost)
		changes = append(changes, part.Start)
	}
	for c := range s.carriersDuring(slice.Pool, reach) {
		for part, gpus := range s.index.Sliced.Loads.Get(c.name).gpus.Levels(c.occupied.Within(reach)) {
			sum.Add(part, (slice.HostGPUs()-gpus)/slice.GPUs)
			changes = append(changes, part.Start, part.End)
		}
	}
	slices.Sort(changes)
	return sliceRoom{reach, sum.Line(), slices.Compact(changes)}
}

func (r sliceRoom) spans(count int) []timeline.Window { return r.room.Spans(r.reach, count) }

// least returns the fewest slices that there is room for at any instant of w.
func (r sliceRoom) least(w timeline.Window) int {
	fewest := r.room.Peak(w)
	for _, count := range r.room.Levels(w) {
		fewest = min(fewest, count)
	}
	return fewest
}

func firstAfter(times []timeline.Time, t timeline.Time) timeline.Time {
	if i, _ := slices.BinarySearch(times, t+1); i < len(times) {
		return times[i]
	}
	return timeline.Forever
}

// SlicesForSale returns the fewest slices of one size that carriers and unbooked hosts have room for at any instant of each window.
// The windows must be in order.
func (s *State) SlicesForSale(slice model.Slice, windows ...timeline.Window) []int {
	room := s.roomFor(slice, windows[0].Cover(windows[len(windows)-1]))
	fewest := make([]int, len(windows))
	for i, w := range windows {
		fewest[i] = room.least(w)
	}
	return fewest
}

// earliestSlices is earliest for slices. It tries the starts at which something changes, and room is not ruled out.
func (q *startQuery) earliestSlices(ctx context.Context) timeline.Time {
	room := q.tx.roomFor(q.slice, timeline.Window{Start: q.window.Start, End: timeline.Forever})
	if !q.spend(len(room.changes)) {
		return 0
	}
	spans, workEnds := room.spans(q.count), q.tx.workEndsAfter(q.window.Start)
	for start, misses := q.firstAllowed(q.window.Start), 0; len(spans) > 0 && start != timeline.Forever && ctx.Err() == nil; {
		switch w := q.window.MoveTo(start); {
		case w.End > spans[0].End:
			spans = spans[1:]
		case start < spans[0].Start:
			start = q.firstAllowed(spans[0].Start)
		case !q.spend(effortPerSearch):
			return 0
		case q.fits(w, nil):
			return start
		default:
			misses++
			next := min(firstAfter(room.changes, start), firstAfter(workEnds, start))
			start = q.firstAllowed(max(next, start.Add(strideAfter(misses))))
		}
	}
	return 0
}

// strideAfter returns the least step to the next start. It doubles after many misses, so that a calendar of them is still crossed.
func strideAfter(misses int) time.Duration {
	const patience, missesPerDoubling, mostDoublings = 256, 8, 24
	if misses < patience {
		return 0
	}
	return time.Minute << min((misses-patience)/missesPerDoubling, mostDoublings)
}

// mostThatFit bisects for a count, up to most, that fits where one more does not.
func mostThatFit(ctx context.Context, most int, fits func(count int) bool) (granted int) {
	for guess, refused := most, most+1; guess > granted && ctx.Err() == nil; guess = (granted + refused) / 2 {
		if fits(guess) {
			granted = guess
		} else {
			refused = guess
		}
	}
	return granted
}
