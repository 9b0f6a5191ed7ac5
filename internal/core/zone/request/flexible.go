package request

import (
	"cmp"
	"context"
	"errors"

	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/zone/calendar"
	"github.com/berth/berth/internal/core/zone/limits"
	"github.com/berth/berth/internal/core/zone/model"
	"github.com/berth/berth/internal/core/zone/state"
)

// unsearched stops a decision that needs a whole search, so that it can be made with the zone's lock free.
type unsearched struct {
	key   string
	query *calendar.StartQuery
}

func (*unsearched) Error() string { return "zone: the decision needs a search of the calendar" }

// NeedsSearch reports whether a decision should be made again, after SearchStart.
func NeedsSearch(err error) bool {
	_, ok := errors.AsType[*unsearched](err)
	return ok
}

// SearchStart makes the search that a decision has stopped for, and adds what it finds to the starts.
func SearchStart(ctx context.Context, found state.Starts, stopped error) error {
	if u, ok := errors.AsType[*unsearched](stopped); ok {
		found[u.key] = u.query.Earliest(ctx)
	}
	return ctx.Err()
}

func checkFlexibility(tx *state.Tx, d *model.Draft) error {
	const field = "latestStartTime"
	lead := limits.RulesFor(&tx.Env.Rules, d.Calendar, &d.ReservationSpec).MostLead
	switch {
	case d.LatestStart == 0:
	case d.LatestStart < d.Window.Start:
		return problem.Invalid(field, d.LatestStart, "It cannot be before the start time, %s.", d.Window.Start)
	case d.Window.MoveTo(d.LatestStart).End > tx.Horizon():
		return problem.Invalid(field, d.LatestStart, "The window would end beyond the booking horizon of 10 years, %s.", tx.Horizon().Roughly())
	case lead > 0 && d.LatestStart > tx.Now.Add(lead):
		return problem.Invalid(field, d.LatestStart, "It must be at most %s ahead.", timeline.FormatDuration(lead))
	}
	return limits.CheckHorizon(tx, d.Pool(), field, d.LatestStart)
}

// startsOf returns the query for a request's first start, however late.
func startsOf(tx *state.Tx, r *model.Request) *calendar.StartQuery {
	q := calendar.NewStartQuery(tx, r.Project, r.Pool(), r.Count, r.Window).Of(r.Slice)
	q.AsRequest(r)
	q.Dense = r.Deployment == model.Dense && !r.ShapeWaived
	q.Tenants.Projects = append(q.Tenants.Projects, r.Sharing.Consumers...)
	return q
}

// flexibleStart returns the earliest start that fits, from notBefore to the request's latest.
// If none does, it returns the start whose refusal says best why.
func flexibleStart(tx *state.Tx, r *model.Request, notBefore timeline.Time, approval limits.Approval) (timeline.Time, error) {
	q := startsOf(tx, r)
	q.Window = q.Window.MoveTo(max(q.Window.Start, notBefore))
	q.Latest = min(q.Latest, r.LatestStart)
	first := q.FirstAllowed(q.Window.Start)
	if first == timeline.Forever || tx.Calendars[q.Pool] == nil {
		return max(r.Window.Start, tx.Now), nil
	}
	// The start of one that needs a review is for the operator's approval to find.
	if !limits.Allows(tx, askFor(tx, r, approval).StartingAt(first)) || q.FitsAt(first, nil) {
		return first, nil
	}
	found, searched := tx.Env.Starts[r.Key()]
	switch {
	case tx.Env.Starts != nil && !searched:
		return 0, &unsearched{r.Key(), q}
	case found >= first && q.FirstAllowed(found) == found && q.FitsAt(found, calendar.Movable(tx, q.Pool)):
		return found, nil
	}
	// The calendar has changed since the search, or the decision is the clock's or the waitlist's, and cannot stop.
	q.Effort = &tx.Effort.Search
	if !q.Spend(calendar.EffortPerSearch) {
		return first, nil
	}
	return cmp.Or(q.Earliest(context.Background()), first), nil
}

// LikelyStart returns the earliest start that the calendar now has for a request that waits, or zero.
// It is later than the request's latest, which it can be given only if others give time back. The Tx is only scratch space.
func LikelyStart(ctx context.Context, tx *state.Tx, r *model.Request) timeline.Time {
	return startsOf(tx, r).Earliest(ctx)
}

// NoteLimits sets the first start that its project's limits allow a request on the waitlist. They allow none before notBefore.
func NoteLimits(tx *state.Tx, r *model.Request, notBefore timeline.Time) {
	if r.AllowedFrom, r.RetryAt = 0, 0; tx.LimitsOf(r.Project).IsZero() {
		return
	}
	ask := askFor(tx, r, limits.Approved)
	ask.Request = nil // what the rule set has against it is for the offer to say
	first := ask.Booking.Window.Start
	start, last := max(first, notBefore), max(first, r.LatestStart)
	nextAllowed := limits.NextAllowed(tx, ask)
	for start <= last {
		next := nextAllowed(start)
		if next == start {
			break
		}
		start = next.WholeSecond()
	}
	if start > last {
		start = timeline.Forever
	}
	if start > first {
		r.AllowedFrom, r.RetryAt = start, limits.NextRefund(tx, r.Project)
	}
}
