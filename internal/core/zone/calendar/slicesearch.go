package calendar

import (
	"context"
	"slices"
	"time"

	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/zone/model"
	"github.com/berth/berth/internal/core/zone/state"
)

// earliestSlices is earliest for slices. It tries the starts at which something changes, and room is not ruled out.
func (q *StartQuery) earliestSlices(ctx context.Context) timeline.Time {
	room := q.tx.RoomFor(q.slice, timeline.Window{Start: q.Window.Start, End: timeline.Forever})
	if !q.Spend(len(room.Changes)) {
		return 0
	}
	spans, others := room.Spans(q.Count), slices.Concat(everyWorkEnd(q.tx.State, q.Pool), openings(q.tx.State, q.Pool, q.Window))
	slices.Sort(others)
	for start, misses := q.FirstAllowed(q.Window.Start), 0; len(spans) > 0 && start != timeline.Forever && ctx.Err() == nil; {
		switch w := q.Window.MoveTo(start); {
		case w.End > spans[0].End:
			spans = spans[1:]
		case start < spans[0].Start:
			start = q.FirstAllowed(spans[0].Start)
		case !q.Spend(EffortPerSearch):
			return 0
		case q.fits(w, nil):
			return start
		default:
			misses++
			next := min(timeline.FirstAfter(room.Changes, start), timeline.FirstAfter(others, start))
			start = q.FirstAllowed(max(next, start.Add(strideAfter(misses))))
		}
	}
	return 0
}

// everyWorkEnd returns when each job or pod on a pool's hosts ends, any of which may make room for a slice.
func everyWorkEnd(s *state.State, pool model.PoolID) (ends []timeline.Time) {
	for h := range s.Index.WorkIn.Under(model.SubBlockKey(pool, "")) {
		for w := range h.All {
			ends = append(ends, w.End)
		}
	}
	return ends
}

// strideAfter returns the least step to the next start. It doubles after many misses, so that a calendar of them is still crossed.
func strideAfter(misses int) time.Duration {
	const patience, missesPerDoubling, mostDoublings = 256, 8, 24
	if misses < patience {
		return 0
	}
	return time.Minute << min((misses-patience)/missesPerDoubling, mostDoublings)
}
