package zone

import (
	"cmp"
	"context"
	"time"

	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/zone/model"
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
func (tx *Tx) FindWindows(ctx context.Context, q Search) ([]timeline.Window, error) {
	if tx.env.Catalog.Type(q.MachineType) == nil {
		return nil, problem.Invalid("machineType", q.MachineType, "Machine type with name '%s' does not exist.", problem.Clip(q.MachineType))
	}
	slice := tx.SliceFor(q.MachineType)
	pool := cmp.Or(slice.Pool, model.PoolFor(q.MachineType))
	if q.Duration <= 0 || q.Duration > Horizon {
		return nil, problem.Invalid("duration", q.Duration, "It must be above zero and within the booking horizon of 10 years.")
	}
	if err := cmp.Or(problem.CheckRange("count", q.Count, 1, MaxCount), problem.CheckRange("limit", q.Limit, 1, 100), tx.usePool(pool)); err != nil {
		return nil, err
	}
	first := max(q.Starts.Start, tx.Now)
	w := timeline.Window{Start: first, End: first.Add(q.Duration)}
	query := tx.newStartQuery(q.Project, pool, q.Count, w).of(slice)
	query.dense, query.latest = q.Dense, min(query.latest, cmp.Or(q.Starts.End, timeline.Forever))
	if q.OpenEnded {
		query.window.End = timeline.Forever
	}
	if verdict := tx.decide(query.ask(query.window)); verdict.Always {
		return nil, verdict.Refusal
	}
	var windows []timeline.Window
	for len(windows) < q.Limit {
		start := query.earliest(ctx)
		if start == 0 {
			break
		}
		w = w.MoveTo(start)
		found := timeline.Window{Start: start, End: query.longest(ctx, w, q.Longest)}
		windows, query.window = append(windows, found), query.window.MoveTo(found.End)
	}
	return windows, ctx.Err()
}

// longest returns the latest end, up to a length, with which a window that would be granted still would.
func (q *startQuery) longest(ctx context.Context, w timeline.Window, length time.Duration) timeline.Time {
	tx, movable := q.tx, q.tx.cachedMovable(q.pool)
	return latestEnd(ctx, w.End, min(w.Start.Add(length), tx.horizon()), func(end timeline.Time) bool {
		w.End = end
		return tx.mostAllowed(q.ask(w)) == q.count && q.fits(w, movable)
	})
}

// WouldFit returns the refusal that approving a draft would meet, or nil. If old is
// given, the draft is in its place, and the Tx is left without its booking. The Tx is
// only scratch space.
func (tx *Tx) WouldFit(project string, old *model.Request, d model.Draft) error {
	if err := tx.checkDraft(project, &d, old); err != nil {
		return err
	}
	if old != nil && old.HoldsBooking() {
		tx.delete(tx.BookingOf(tx.ReservationFor(old)))
		tx.tendCarriers()
	}
	r := requestOf(project, cmp.Or(old, &model.Request{}).Name, &d)
	_, err := tx.book(tx.askFor(r, Approved), Wish{Dense: d.Deployment == model.Dense})
	return err
}

// ForSale returns the fewest hosts of a pool that are for sale at any instant of w.
func (s *State) ForSale(pool model.PoolID, w timeline.Window) int {
	if p := s.pools[pool]; p != nil {
		return p.ForSale(w)
	}
	return 0
}

// Advise is FindWindows within the limits of calendar mode.
func (tx *Tx) Advise(ctx context.Context, q Search) ([]timeline.Window, error) {
	const sku = "targetResources.specificSkuResources."
	k := &tx.env.Rules.Calendar
	if err := cmp.Or(
		k.checkMachines(sku+"instanceCount", q.Count, sku+"machineType", q.MachineType),
		k.checkLength("timeRangeSpec.minDuration", q.Duration, q.Duration),
		k.checkLength("timeRangeSpec.maxDuration", q.Longest, q.Longest),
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
	return tx.FindWindows(ctx, q)
}
