package zone

import (
	"cmp"
	"context"
	"errors"

	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/planner"
	"github.com/berth/berth/internal/core/zone/model"
)

// A decision holds the zone's lock, so its searches for a start share one small budget, counted in placements.
const (
	maxSearchEffort = 8 * planner.MaxPlacements
	// What a search costs to begin, to try one start, and to lift one booking for a re-pack.
	effortPerSearch, effortPerStart, effortPerLift = 1024, 64, 4
)

// Starts holds, by a request's key, the start that a whole search has found for it, or zero.
type Starts map[string]timeline.Time

// unsearched stops a decision that needs a whole search, so that it can be made with the zone's lock free.
type unsearched struct {
	key   string
	query *startQuery
}

func (*unsearched) Error() string { return "zone: the decision needs a search of the calendar" }

// NeedsSearch reports whether a decision should be made again, after SearchStart.
func NeedsSearch(err error) bool {
	_, ok := errors.AsType[*unsearched](err)
	return ok
}

// SearchStart makes the search that a decision has stopped for, and adds what it finds to the starts.
func SearchStart(ctx context.Context, found Starts, stopped error) error {
	if u, ok := errors.AsType[*unsearched](stopped); ok {
		found[u.key] = u.query.earliest(ctx)
	}
	return ctx.Err()
}

func (tx *Tx) checkFlexibility(d *model.Draft) error {
	const field = "latestStartTime"
	lead := tx.env.Rules.forRequest(d.Calendar, &d.ReservationSpec).MostLead
	switch {
	case d.LatestStart == 0:
	case d.LatestStart < d.Window.Start:
		return problem.Invalid(field, d.LatestStart, "It cannot be before the start time, %s.", d.Window.Start)
	case d.Window.MoveTo(d.LatestStart).End > tx.horizon():
		return problem.Invalid(field, d.LatestStart, "The window would end beyond the booking horizon of 10 years, %s.", tx.horizon().Roughly())
	case lead > 0 && d.LatestStart > tx.Now.Add(lead):
		return problem.Invalid(field, d.LatestStart, "It must be at most %s ahead.", timeline.FormatDuration(lead))
	}
	return nil
}

// startsOf returns the query for a request's first start, however late.
func (tx *Tx) startsOf(r *model.Request) *startQuery {
	q := tx.newStartQuery(r.Project, r.Pool(), r.Count, r.Window).of(r.Slice)
	q.asRequest(r)
	q.dense = r.Deployment == model.Dense && !r.Loosened
	q.tenants.Projects = append(q.tenants.Projects, r.Sharing.Consumers...)
	return q
}

// flexibleStart returns the earliest start that fits, from notBefore to the request's latest.
// If none does, it returns the start whose refusal says best why.
func (tx *Tx) flexibleStart(r *model.Request, notBefore timeline.Time, approval Approval) (timeline.Time, error) {
	q := tx.startsOf(r)
	q.window = q.window.MoveTo(max(q.window.Start, notBefore))
	q.latest = min(q.latest, r.LatestStart)
	first := q.firstAllowed(q.window.Start)
	if first == timeline.Forever || tx.pools[q.pool] == nil {
		return max(r.Window.Start, tx.Now), nil
	}
	// The start of one that needs a review is for the operator's approval to find.
	if tx.decide(tx.askFor(r, approval).startingAt(first)).Refusal != nil || q.fitsAt(first, nil) {
		return first, nil
	}
	found, searched := tx.env.Starts[r.Key()]
	switch {
	case tx.env.Starts != nil && !searched:
		return 0, &unsearched{r.Key(), q}
	case found >= first && q.firstAllowed(found) == found && q.fitsAt(found, tx.movable(q.pool)):
		return found, nil
	}
	// The calendar has changed since the search, or the decision is the clock's or the waitlist's, and cannot stop.
	q.effort = &tx.effort.search
	if !q.spend(effortPerSearch) {
		return first, nil
	}
	return cmp.Or(q.earliest(context.Background()), first), nil
}

func (q *startQuery) fitsAt(start timeline.Time, movable planner.Movable) bool {
	return q.fits(q.window.MoveTo(start), movable)
}

func (q *startQuery) fits(w timeline.Window, movable planner.Movable) bool {
	if q.slice.IsSet() {
		return q.tx.fork().addSlices(q.ask(w).Booking, q.count, Wish{Dense: q.dense})
	}
	_, ok := q.tx.pools[q.pool].Admit(q.request(w), movable)
	return ok && q.clearAsOf(w, w.Start, movable)
}

// spend counts work against the search's budget, and reports whether that allows it.
func (q *startQuery) spend(effort int) bool {
	if q.effort == nil {
		return true
	}
	*q.effort += effort
	return *q.effort <= maxSearchEffort
}

// movable lists the bookings that the search may move, for as long as its budget lasts.
func (q *startQuery) movable() planner.Movable {
	all := q.tx.cachedMovable(q.pool)
	return func(block int, after timeline.Time) []planner.Booking {
		if bookings := all(block, after); q.spend(effortPerLift * len(bookings)) {
			return bookings
		}
		return nil
	}
}

// LikelyStart returns the earliest start that the calendar now has for a request that waits, or zero.
// It is later than the request's latest, which it can be given only if others give time back. The Tx is only scratch space.
func (tx *Tx) LikelyStart(ctx context.Context, r *model.Request) timeline.Time {
	return tx.startsOf(r).earliest(ctx)
}

// isOverLimit reports whether the project's quota and budget allow a waiting request none of the starts that it would take.
func (tx *Tx) isOverLimit(r *model.Request) bool {
	if tx.limits(r.Project).IsZero() {
		return false
	}
	ask := tx.askFor(r, Approved)
	ask.Request = nil // what the rule set has against it is for the offer to say
	start := ask.Booking.Window.Start
	for last := max(start, r.LatestStart); start <= last; {
		next := tx.nextAllowed(ask, start)
		if next == start {
			return false
		}
		start = next.WholeSecond()
	}
	return true
}
