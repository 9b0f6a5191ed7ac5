package zone_test

import (
	"testing"
	"time"

	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/zone"
	"github.com/berth/berth/internal/core/zone/model"
	"github.com/berth/berth/internal/core/zone/request"
	"github.com/berth/berth/internal/core/zone/state"
)

// instant returns a draft that needs no operator.
func instant(count int, start, end time.Duration, options ...option) model.Draft {
	return calendarMode(draft(count, start, end, options...))
}

func startingBy(latest time.Duration, d model.Draft) model.Draft {
	d.LatestStart = at(latest)
	return d
}

func submitAs(project, name string, d model.Draft) func(*state.Tx) error {
	return func(tx *state.Tx) error { return only(request.Create(tx, project, name, d)) }
}

// wantGranted wants a request and its booking to have a window.
func (z *story) wantGranted(name string, start, end time.Duration) {
	z.t.Helper()
	r, w := z.req(name), timeline.Window{Start: at(start), End: at(end)}
	if z.ReservationFor(r) == nil {
		z.t.Fatalf("%s is %s, with no reservation: %s", name, r.Status(), r.Note())
	}
	want(z, name+"'s window", r.Window, w)
	want(z, name+"'s booking", z.BookingOf(z.ReservationFor(r)).Window, w)
}

func TestAFlexibleRequestGetsTheEarliestStartThatFits(t *testing.T) {
	z := newZone(t, racks(4))
	z.must(submit("first", instant(4, day, 3*day)))
	z.must(submit("second", instant(2, 4*day, 6*day)))

	z.must(submit("short", startingBy(9*day, instant(4, day, 2*day))))
	z.wantGranted("short", 3*day, 4*day)
	z.must(submit("long", startingBy(9*day, instant(3, day, 3*day))))
	z.wantGranted("long", 6*day, 8*day)
	z.must(submit("at-once", startingBy(9*day, instant(2, 4*day, 5*day))))
	z.wantGranted("at-once", 4*day, 5*day)

	// The start is now a promise, and does not creep forward.
	z.must(cancel("first"))
	z.wantGranted("short", 3*day, 4*day)
}

func TestTheLatestStartIsInclusiveAndARefusalLooksBeyondIt(t *testing.T) {
	z := newZone(t, racks(4))
	z.must(submit("first", instant(4, day, 3*day)))
	offer := z.refused(problem.KindCapacity, "sold out", submit("r", startingBy(3*day-time.Second, instant(1, day, 2*day))))
	want(z, "the offer", offer.Earliest, at(3*day))
	z.must(submit("r", startingBy(3*day, instant(1, day, 2*day))))
	z.wantGranted("r", 3*day, 4*day)

	z.refused(problem.KindInvalid, "before the start time", submit("bad", startingBy(day, instant(1, 2*day, 3*day))))
	z.refused(problem.KindInvalid, "horizon", submit("bad", startingBy(state.Horizon, instant(1, 2*day, 3*day))))
	z.refused(problem.KindState, "cannot be flexible", amend("r", func(d *model.Draft) { d.LatestStart = at(9 * day) }))
}

func TestAFlexibleStartKeepsToTheQuotaTheBudgetAndTheShape(t *testing.T) {
	z := newZone(t, racks(4, 4))
	z.limits.Hosts = map[string]int{state.EveryPool: 2}
	z.must(submit("first", instant(2, day, 3*day)))
	z.must(submit("quota", startingBy(9*day, instant(1, day, 2*day))))
	z.wantGranted("quota", 3*day, 4*day)

	// 480 GPU-hours are charged to January, which leaves half a day of one host.
	z.limits = state.Limits{MonthlyGPUHours: new(528)}
	z.must(submit("budget", startingBy(40*day, instant(1, 5*day, 7*day))))
	z.wantGranted("budget", 30*day+12*time.Hour, 32*day+12*time.Hour)

	z = newZone(t, racks(4, 4))
	z.must(reserve("left", 3, at(5*day)))
	z.must(reserve("right", 3, at(2*day)))
	z.must(submit("pair", startingBy(9*day, instant(2, day, 2*day, dense))))
	z.wantGranted("pair", 2*day, 3*day)
}

func TestAFlexibleRequestFindsItsStartWhenItIsApproved(t *testing.T) {
	z := newZone(t, racks(4))
	late := startingBy(5*day, draft(4, day, 2*day))
	late.DeleteAt = at(3 * day)
	z.must(submit("late", late))
	z.must(submit("never", startingBy(5*day, draft(4, day, 2*day))))

	z.goTo(at(4 * day))
	z.must(approve("late"))
	want(z, "the window", z.req("late").Window, timeline.Window{Start: at(4 * day), End: at(5 * day)})
	want(z, "the booking's end", z.BookingOf(z.res("late")).Window.End, at(6*day))

	z.goTo(at(5*day + time.Second))
	want(z, "the reason", z.req("never").Note(), "Its latest start passed before an operator decided.")
}

func TestASearchThatTheCalendarHasOvertakenIsMadeAgain(t *testing.T) {
	z := newZone(t, racks(4))
	z.must(submit("first", instant(4, day, 3*day)))
	z.env.Starts = state.Starts{}
	flexible := submit("r", startingBy(9*day, instant(4, day, 2*day)))
	stopped := flexible(zone.Begin(z.State, z.env))
	want(z, "it stops for a search", request.NeedsSearch(stopped), true)
	want(z, "the search", request.SearchStart(t.Context(), z.env.Starts, stopped), nil)
	want(z, "the start found", z.env.Starts[owner+"/r"], at(3*day))

	z.must(submit("quicker", instant(4, 3*day, 5*day)))
	z.must(flexible)
	z.wantGranted("r", 5*day, 6*day)
}
