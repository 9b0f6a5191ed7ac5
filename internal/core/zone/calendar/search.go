package calendar

import (
	"cmp"
	"context"
	"time"

	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/zone/limits"
	"github.com/berth/berth/internal/core/zone/model"
	"github.com/berth/berth/internal/core/zone/state"
)

// Search asks when a booking would fit.
type Search struct {
	// Project, if set, keeps the windows within its quota.
	Project     string
	MachineType string
	Count       int
	Dense       bool
	Duration    time.Duration
	// OpenEnded looks for hosts that stay free for ever after each window's start.
	OpenEnded bool
	// Longest, if set, lets a window run beyond Duration for as long as the hosts stay free.
	Longest time.Duration
	// Starts bounds the start, at both ends inclusively. An End of zero is the horizon.
	Starts timeline.Window
	// Limit is the most windows to return.
	Limit int
}

// FindWindows returns the earliest windows, none overlapping the next, in which the
// search could be booked now. Booking one may move other planned bookings. The Tx
// is only scratch space.
func FindWindows(ctx context.Context, tx *state.Tx, q Search) ([]timeline.Window, error) {
	if tx.Env.Catalog.Type(q.MachineType) == nil {
		return nil, problem.Invalid("machineType", q.MachineType, "Machine type with name '%s' does not exist.", problem.Clip(q.MachineType))
	}
	slice := tx.SliceFor(q.MachineType)
	pool := cmp.Or(slice.Pool, model.PoolFor(q.MachineType))
	if q.Duration <= 0 || q.Duration > state.Horizon {
		return nil, problem.Invalid("duration", q.Duration, "It must be above zero and within the booking horizon of 10 years.")
	}
	if err := cmp.Or(problem.CheckRange("count", q.Count, 1, state.MaxCount), problem.CheckRange("limit", q.Limit, 1, 100), UsePool(tx, pool)); err != nil {
		return nil, err
	}
	first := max(q.Starts.Start, tx.Now)
	w := timeline.Window{Start: first, End: first.Add(q.Duration)}
	query := NewStartQuery(tx, q.Project, pool, q.Count, w).Of(slice)
	query.Dense, query.Latest = q.Dense, min(query.Latest, cmp.Or(q.Starts.End, timeline.Forever))
	if q.OpenEnded {
		query.Window.End = timeline.Forever
	}
	if verdict := limits.Decide(tx, query.ask(query.Window)); verdict.Always {
		return nil, verdict.Refusal
	}
	var windows []timeline.Window
	for len(windows) < q.Limit {
		start := query.Earliest(ctx)
		if start == 0 {
			break
		}
		w = w.MoveTo(start)
		found := timeline.Window{Start: start, End: query.longest(ctx, w, q.Longest)}
		windows, query.Window = append(windows, found), query.Window.MoveTo(found.End)
	}
	return windows, ctx.Err()
}

// longest returns the latest end, up to a length, with which a window that would be granted still would.
func (q *StartQuery) longest(ctx context.Context, w timeline.Window, length time.Duration) timeline.Time {
	tx, movable := q.tx, cachedMovable(q.tx.State, q.Pool)
	return latestEnd(ctx, w.End, min(w.Start.Add(length), tx.Horizon()), func(end timeline.Time) bool {
		w.End = end
		return limits.MostAllowed(tx, q.ask(w)) == q.Count && q.fits(w, movable)
	})
}

// Advise is FindWindows within the limits of calendar mode.
func Advise(ctx context.Context, tx *state.Tx, q Search) ([]timeline.Window, error) {
	const sku = "targetResources.specificSkuResources."
	k := &tx.Env.Rules.Calendar
	if err := cmp.Or(
		limits.CheckMachines(k, sku+"instanceCount", q.Count, sku+"machineType", q.MachineType),
		limits.CheckLength(k, "timeRangeSpec.minDuration", q.Duration, q.Duration),
		limits.CheckLength(k, "timeRangeSpec.maxDuration", q.Longest, q.Longest),
	); err != nil {
		return nil, err
	}
	if k.LeastLead > 0 {
		// A later whole hour leaves time to make the request in.
		q.Starts.Start = max(q.Starts.Start, timeline.At(tx.Now.Add(k.LeastLead+time.Hour).Std().Truncate(time.Hour)))
	}
	if k.MostLead > 0 {
		q.Starts.End = min(cmp.Or(q.Starts.End, timeline.Forever), tx.Now.Add(k.MostLead))
	}
	return FindWindows(ctx, tx, q)
}
