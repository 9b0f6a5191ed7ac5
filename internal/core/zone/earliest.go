package zone

import (
	"context"
	"slices"
	"sort"
	"time"

	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/planner"
	"github.com/berth/berth/internal/core/zone/model"
)

// startQuery asks for the first start at which a project would be granted a new booking.
type startQuery struct {
	tx *Tx
	// project is empty for a booking that no quota limits.
	project      string
	pool         model.PoolID
	slice        model.Slice
	count        int
	attachedGPUs int
	dense        bool
	// window is the booking at the first start to consider, and latest the last one.
	window timeline.Window
	latest timeline.Time
	// tenants is whose work is not in its way.
	tenants model.Tenants
	// asked is set if it is for a request.
	asked *model.Request
	// effort, if set, counts the work of searches that share a budget.
	effort *int
}

func (tx *Tx) newStartQuery(project string, pool model.PoolID, count int, w timeline.Window) *startQuery {
	q := &startQuery{tx: tx, project: project, pool: pool, count: count, window: w, latest: tx.horizon()}
	q.tenants.Projects = []string{project}
	if w.End != timeline.Forever {
		q.latest = q.latest.Add(-w.End.Sub(w.Start))
	}
	return q
}

// of makes q count slices, if slice is set.
func (q *startQuery) of(slice model.Slice) *startQuery {
	q.slice = slice
	return q
}

// ask returns what the gate would be asked for the booking during w. A search finds what an operator could approve.
func (q *startQuery) ask(w timeline.Window) Ask {
	// No reservation's name is empty, so this holder has no booking.
	b := asSlices(q.tx.newBooking(model.Holder{Kind: model.ReservationHolder, Project: q.project}, q.pool, w), q.slice)
	b.AttachedGPUs = q.attachedGPUs
	return Ask{Way: ForRequest, Booking: b, Count: q.count, Approval: Approved, Request: q.asked, NewStart: true}
}

// horizon returns the latest that a request may end.
func (s *State) horizon() timeline.Time { return min(s.Now.Add(Horizon), timeline.Last) }

// asRequest makes q the booking of a request that keeps its length.
func (q *startQuery) asRequest(r *model.Request) {
	q.asked, q.attachedGPUs = r, q.tx.env.Catalog.Added(r.Full).GPUs
	q.window = timeline.Window{Start: r.Window.Start, End: r.DeleteTime(r.Window)}.MoveTo(max(r.Window.Start, q.tx.Now))
	q.latest = q.tx.horizon().Add(-r.Window.End.Sub(r.Window.Start))
}

// request returns what the planner would be asked for the booking during w.
func (q *startQuery) request(w timeline.Window) planner.Request {
	req := q.tx.plannerRequest(q.tx.newBooking(model.Holder{}, q.pool, w), q.count, nil)
	if q.dense {
		req.Shape = q.tx.pools[q.pool].IdealShape(q.count)
	}
	return req
}

// earliest returns that start, which is a whole second, or zero if there is none.
func (q *startQuery) earliest(ctx context.Context) timeline.Time {
	p := q.tx.pools[q.pool]
	if p == nil {
		return 0
	}
	if q.slice.IsSet() {
		return q.earliestSlices(ctx)
	}
	movable := q.movable()
	for w, steps := q.window, 0; ctx.Err() == nil; steps++ {
		start := p.Earliest(ctx, q.request(w), movable, q.firstAllowed)
		w = w.MoveTo(start)
		if start == 0 || q.clearAsOf(w, start, movable) {
			return start
		}
		// Work only ever leaves, so bisection finds when enough has. A booking's end may free clear hosts before that.
		ends := q.tx.workEndsAfter(start)
		i := sort.Search(len(ends)-1, func(i int) bool { return ctx.Err() != nil || q.clearAsOf(w, ends[i], movable) })
		next := ends[i]
		if steps < mostBookingEnds {
			next = min(next, p.NextChange(start))
		}
		w = w.MoveTo(next)
	}
	return 0
}

// mostBookingEnds bounds the ends of bookings that one search tries while work is in the way.
const mostBookingEnds = 32

// clearAsOf reports whether the booking, which the calendar has room for during w, would have it with the work as it will be at a time.
func (q *startQuery) clearAsOf(w timeline.Window, at timeline.Time, movable planner.Movable) bool {
	most := q.tx.tolerated(q.pool)
	if most == timedWork || q.tx.lastWorkEnd() <= at {
		return true
	}
	avoid := avoidance{state: q.tx.State, pool: q.pool, tenants: q.tenants, most: most, asOf: at}
	_, ok := q.tx.pools[q.pool].Admit(avoid.limit(q.request(w)), movable)
	return ok
}

// firstAllowed returns the first whole second, from t on, at which the gate would allow the booking to start, or Forever.
func (q *startQuery) firstAllowed(t timeline.Time) timeline.Time {
	ask := q.ask(q.window)
	for t = t.WholeSecond(); t <= q.latest && q.spend(effortPerStart); t = t.WholeSecond() {
		next := q.tx.nextAllowed(ask, t)
		if next == t {
			return t
		}
		t = next
	}
	return timeline.Forever
}

// earliestSpot returns the next time at which count more spot instances would find hosts, or zero.
func (tx *Tx) earliestSpot(ctx context.Context, pool model.PoolID, count int) timeline.Time {
	for running := range tx.index.Spots.Under(model.SubBlockKey(pool, "")) {
		count += running
	}
	req := planner.Request{Count: count, Window: timeline.Window{Start: tx.Now + 1, End: tx.Now + 2}}
	return tx.pools[pool].Earliest(ctx, req, nil, timeline.Time.WholeSecond)
}

// cachedMovable is movable for a search that asks many times of a state that does not change.
func (s *State) cachedMovable(pool model.PoolID) planner.Movable {
	inBlock := map[int][]planner.Booking{}
	return func(block int, after timeline.Time) []planner.Booking {
		all, known := inBlock[block]
		if !known {
			all = s.plannedIn(pool, block, 0)
			inBlock[block] = all
		}
		return slices.DeleteFunc(slices.Clone(all), func(b planner.Booking) bool { return b.Window.End <= after })
	}
}

// latestEnd returns the last whole second, after granted and up to most, that fits. With none it returns granted.
// It bisects, since a longer stay seldom fits better.
func latestEnd(ctx context.Context, granted, most timeline.Time, fits func(end timeline.Time) bool) timeline.Time {
	const second = timeline.Time(time.Second)
	for low, high := granted/second+1, most/second; low <= high && ctx.Err() == nil; {
		if mid := (low + high) / 2; fits(mid * second) {
			granted, low = mid*second, mid+1
		} else {
			high = mid - 1
		}
	}
	return granted
}
