package calendar

import (
	"context"
	"slices"
	"sort"
	"time"

	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/planner"
	"github.com/berth/berth/internal/core/zone/limits"
	"github.com/berth/berth/internal/core/zone/model"
	"github.com/berth/berth/internal/core/zone/state"
)

// StartQuery asks for the first start at which a project would be granted a new booking.
type StartQuery struct {
	tx *state.Tx
	// project is empty for a booking that no quota limits.
	project, booker string
	Pool            model.PoolID
	slice           model.Slice
	Count           int
	attachedGPUs    int
	Dense           bool
	// Window is the booking at the first start to consider, and Latest the last one.
	Window timeline.Window
	Latest timeline.Time
	// Tenants is whose work is not in its way.
	Tenants model.Tenants
	// asked is set if it is for a request.
	asked *model.Request
	// Effort, if set, counts the work of searches that share a budget.
	Effort *int
	// drafts holds those of a search that came before.
	drafts planner.Drafts
}

// NewStartQuery returns the query for whole hosts, from the start of w to the horizon.
func NewStartQuery(tx *state.Tx, project string, pool model.PoolID, count int, w timeline.Window) *StartQuery {
	q := &StartQuery{tx: tx, project: project, booker: tx.Env.Caller, Pool: pool, Count: count, Window: w, Latest: tx.Horizon()}
	q.Tenants.Projects, q.Tenants.Holders = []string{project}, []string{project}
	if w.End != timeline.Forever {
		q.Latest = q.Latest.Add(-w.End.Sub(w.Start))
	}
	return q
}

// In returns the same query of another zone, or of another step of the decision.
func (q *StartQuery) In(tx *state.Tx) *StartQuery {
	other := *q
	other.tx, other.Effort = tx, nil
	return &other
}

// Of makes q count slices, if slice is set.
func (q *StartQuery) Of(slice model.Slice) *StartQuery {
	q.slice = slice
	return q
}

// ask returns what the gate would be asked for the booking during w. A search finds what an operator could approve.
func (q *StartQuery) ask(w timeline.Window) limits.Ask {
	// No reservation's name is empty, so this holder has no booking.
	b := AsSlices(NewBooking(q.tx, model.Holder{Kind: model.ReservationHolder, Project: q.project}, q.Pool, w), q.slice)
	b.AttachedGPUs, b.Booker = q.attachedGPUs, q.booker
	return limits.Ask{Way: limits.ForRequest, Booking: b, Count: q.Count, Approval: limits.Approved, Request: q.asked, NewStart: true}
}

// AsRequest makes q the booking of a request that keeps its length.
func (q *StartQuery) AsRequest(r *model.Request) {
	q.asked, q.booker, q.attachedGPUs = r, r.Booker, q.tx.Env.Catalog.Added(r.Machine).GPUs
	q.Window = timeline.Window{Start: r.Window.Start, End: r.DeleteTime(r.Window)}.MoveTo(max(r.Window.Start, q.tx.Now))
	q.Latest = q.tx.Horizon().Add(-r.Window.End.Sub(r.Window.Start))
}

// hosts returns the booking during w, as one of whole hosts that has none yet.
func (q *StartQuery) hosts(w timeline.Window) *model.Booking {
	return NewBooking(q.tx, model.Holder{Kind: model.ReservationHolder, Project: buyer(q.tx.State, q.Pool, q.project)}, q.Pool, w)
}

// request returns what the planner would be asked for the booking during w.
func (q *StartQuery) request(w timeline.Window) planner.Request {
	req := PlannerRequest(q.tx, q.hosts(w), q.Count, nil)
	if q.Dense {
		req.Shape = q.tx.Calendars[q.Pool].IdealShape(q.Count)
	}
	return req
}

// Earliest returns that start, which is a whole second, or zero if there is none.
func (q *StartQuery) Earliest(ctx context.Context) timeline.Time {
	p := q.tx.Calendars[q.Pool]
	if p == nil {
		return 0
	}
	if q.slice.IsSet() {
		return q.earliestSlices(ctx)
	}
	movable, reopens := q.movable(), openings(q.tx.State, q.Pool, q.Window)
	for w, steps := q.Window, 0; ctx.Err() == nil; steps++ {
		req := q.request(w)
		req.Openings, req.Drafts = reopens, q.drafts
		start := p.Earliest(ctx, req, movable, q.allowedStarts())
		w = w.MoveTo(start)
		if start == 0 || q.clearAsOf(w, start, movable) {
			return start
		}
		// Work only ever leaves, so bisection finds when enough has. A booking's end may free clear hosts before that.
		ends := q.tx.WorkEndsAfter(start)
		i := sort.Search(len(ends)-1, func(i int) bool { return ctx.Err() != nil || q.clearAsOf(w, ends[i], movable) })
		next := ends[i]
		if steps < mostBookingEnds {
			next = min(next, p.NextChange(start), timeline.FirstAfter(reopens, start))
		}
		w = w.MoveTo(next)
	}
	return 0
}

// mostBookingEnds bounds the ends of bookings that one search tries while work is in the way.
const mostBookingEnds = 32

// clearAsOf reports whether the booking, which the calendar has room for during w, would have it with the work as it will be at a time.
func (q *StartQuery) clearAsOf(w timeline.Window, at timeline.Time, movable planner.Movable) bool {
	if q.tx.LastWorkEnd() <= at {
		return true
	}
	avoid := avoidance{state: q.tx.State, booking: q.hosts(w), tenants: q.Tenants, most: tolerated(q.tx.State, q.Pool), asOf: at}
	_, ok := q.tx.Calendars[q.Pool].Admit(avoid.limit(q.request(w)), movable)
	return ok
}

// FirstAllowed returns the first whole second, from t on, at which the gate would allow the booking to start, or Forever.
func (q *StartQuery) FirstAllowed(t timeline.Time) timeline.Time { return q.allowedStarts()(t) }

// allowedStarts is FirstAllowed for a search that asks many times.
func (q *StartQuery) allowedStarts() planner.Starts {
	nextAllowed, last := limits.NextAllowed(q.tx, q.ask(q.Window)), min(q.Latest, limits.LastStart(q.tx, q.Pool))
	return func(t timeline.Time) timeline.Time {
		for t = t.WholeSecond(); t <= last && q.Spend(effortPerStart); t = t.WholeSecond() {
			next := nextAllowed(t)
			if next == t {
				return t
			}
			t = next
		}
		return timeline.Forever
	}
}

// EarliestSpot returns the next time at which count more spot instances would find hosts, or zero.
func EarliestSpot(ctx context.Context, tx *state.Tx, pool model.PoolID, count int) timeline.Time {
	for running := range tx.Index.Spots.Under(model.SubBlockKey(pool, "")) {
		count += running
	}
	req := planner.Request{Count: count, Window: timeline.Window{Start: tx.Now + 1, End: tx.Now + 2}}
	return tx.Calendars[pool].Earliest(ctx, req, nil, timeline.Time.WholeSecond)
}

// cachedMovable is movable for a search that asks many times of a state that does not change.
func cachedMovable(s *state.State, pool model.PoolID) planner.Movable {
	type reading struct {
		after    timeline.Time
		bookings []planner.Booking
	}
	inBlock := map[int]reading{}
	return func(block int, after timeline.Time) []planner.Booking {
		read, known := inBlock[block]
		if !known || after < read.after {
			read = reading{after, plannedIn(s, pool, block, after)}
			inBlock[block] = read
		}
		return slices.DeleteFunc(slices.Clone(read.bookings), func(b planner.Booking) bool { return b.Window.End <= after })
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

// A decision holds the zone's lock, so its searches for a start share one small budget, counted in placements.
const (
	MaxSearchEffort = 8 * planner.MaxPlacements
	// What a search costs to begin, to try one start, and to lift one booking for a re-pack.
	EffortPerSearch, effortPerStart, effortPerLift = 1024, 64, 4
)

// FitsAt reports whether the calendar has room at a start. With nil, it re-packs nothing.
func (q *StartQuery) FitsAt(start timeline.Time, movable planner.Movable) bool {
	return q.fits(q.Window.MoveTo(start), movable)
}

func (q *StartQuery) fits(w timeline.Window, movable planner.Movable) bool {
	if q.slice.IsSet() {
		return addSlices(q.tx.Fork(), q.ask(w).Booking, q.Count, Wish{Dense: q.Dense})
	}
	_, ok := q.tx.Calendars[q.Pool].Admit(q.request(w), movable)
	return ok && q.clearAsOf(w, w.Start, movable)
}

// Spend counts work against the search's budget, and reports whether that allows it.
func (q *StartQuery) Spend(effort int) bool {
	if q.Effort == nil {
		return true
	}
	*q.Effort += effort
	return *q.Effort <= MaxSearchEffort
}

// movable lists the bookings that the search may move, for as long as its budget lasts.
func (q *StartQuery) movable() planner.Movable {
	all := cachedMovable(q.tx.State, q.Pool)
	return func(block int, after timeline.Time) []planner.Booking {
		if bookings := all(block, after); q.Spend(effortPerLift * len(bookings)) {
			return bookings
		}
		return nil
	}
}
