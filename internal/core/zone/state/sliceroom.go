package state

import (
	"slices"

	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/zone/model"
)

// SliceRoom is how many more slices of one size a pool has room for at each instant. No window has room for more than its least.
type SliceRoom struct {
	reach timeline.Window
	room  timeline.Line
	// Changes holds, in order, the times at which a carrier or the calendar changes.
	Changes []timeline.Time
}

// RoomFor counts the slices that a pool's carriers and unbooked hosts have room for, over a span of time.
func (s *State) RoomFor(slice model.Slice, reach timeline.Window) SliceRoom {
	var sum timeline.Sum
	var changes []timeline.Time
	for part, hosts := range s.Calendars[slice.Pool].ForSaleOver(reach).All {
		sum.Add(part, hosts*slice.PerHost)
		changes = append(changes, part.Start)
	}
	for c := range s.CarriersDuring(slice.Pool, reach) {
		for part, gpus := range s.Index.Sliced.Loads.Get(c.Name).Gpus.Levels(c.Occupied.Within(reach)) {
			sum.Add(part, (slice.HostGPUs()-gpus)/slice.GPUs)
			changes = append(changes, part.Start, part.End)
		}
	}
	slices.Sort(changes)
	return SliceRoom{reach, sum.Line(), slices.Compact(changes)}
}

// Spans returns when there is room for at least so many.
func (r SliceRoom) Spans(count int) []timeline.Window { return r.room.Spans(r.reach, count) }

// Least returns the fewest slices that there is room for at any instant of w.
func (r SliceRoom) Least(w timeline.Window) int {
	fewest := r.room.Peak(w)
	for _, count := range r.room.Levels(w) {
		fewest = min(fewest, count)
	}
	return fewest
}

// SlicesForSale returns the fewest slices of one size that carriers and unbooked hosts have room for at any instant of each window.
// The windows must be in order.
func (s *State) SlicesForSale(slice model.Slice, windows ...timeline.Window) []int {
	room := s.RoomFor(slice, windows[0].Cover(windows[len(windows)-1]))
	fewest := make([]int, len(windows))
	for i, w := range windows {
		fewest[i] = room.Least(w)
	}
	return fewest
}
