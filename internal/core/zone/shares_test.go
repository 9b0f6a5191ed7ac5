package zone_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/zone"
	"github.com/berth/berth/internal/core/zone/fleet"
	"github.com/berth/berth/internal/core/zone/model"
	"github.com/berth/berth/internal/core/zone/request"
	"github.com/berth/berth/internal/core/zone/state"
)

func department(hosts map[string]int, hours *int) *state.SharedLimits {
	return &state.SharedLimits{Name: "science", Hosts: hosts, MonthlyGPUHours: hours, Projects: slices.Values([]string{owner, "team-b"})}
}

func lateCancel(within time.Duration) func(*state.Tx) error {
	return configure(func(s *model.PoolSettings) { s.LateCancel = within })
}

func endIn(project, name string) func(*state.Tx) error {
	return func(tx *state.Tx) error { return request.EndBooking(tx, project, name, request.ByOwner) }
}

func TestHoursGivenBackLateStayChargedUntilTheyAreBookedAgain(t *testing.T) {
	const hour = time.Hour
	z := slicedZone(t, racks(4))
	z.limits.MonthlyGPUHours, z.env.Tenant = new(1000), owner
	z.must(lateCancel(10 * hour))
	z.must(submit("early", instant(1, 10*hour, 12*hour)))
	z.must(endIn(owner, "early"))
	want(z, "the charge for what was given back in time", z.charged(0), 0)

	z.must(submit("all", instant(4, hour, 21*hour)))
	z.must(func(tx *state.Tx) error { return only(request.ShrinkBooking(tx, owner, "all", 3, request.ByOwner)) })
	want(z, "the charge with one host given back", z.charged(0), 3*4*20+4*9)
	z.must(endIn(owner, "all"))
	want(z, "the charge with all given back", z.charged(0), 4*4*9)

	z.env.Tenant = "team-b"
	z.must(requestAs("team-b", "some", instant(1, 5*hour, day, slicesOf(2))))
	want(z, "the charge once another has some", z.charged(0), 4*4*9-2*5)
	z.env.Tenant, z.limits.MonthlyGPUHours = owner, new(4*4*9-2*5)
	z.must(submit("again", instant(2, hour, 10*hour)))
	want(z, "the charge once it has some again itself", z.charged(0), 4*4*9-2*5)
	z.refused(problem.KindQuota, "has 0 GPU-hours left", amend("again", func(d *model.Draft) { d.Window = d.Window.MoveTo(at(2 * day)) }))

	z.env.Tenant = ""
	z.must(endIn(owner, "again"))
	want(z, "the charge after an operator's change", z.charged(0), 2*4*9-2*5)
	z.goTo(at(20 * day))
	want(z, "the charge later in the month", z.charged(0), 2*4*9-2*5)
	z.wantBooksToBalance()
	z.goTo(at(31 * day))
	want(z, "the forfeits that are left in the next", state.Forfeits.In(z.State).Len(), 0)
}

func TestAWaiterThatTakesLateHoursRefundsThem(t *testing.T) {
	z := newZone(t, racks(2))
	z.must(lateCancel(day))
	z.must(submit("mine", instant(2, time.Hour, 3*time.Hour)))
	z.must(requestAs("team-b", "waits", patient(instant(1, time.Hour, 3*time.Hour))))
	z.env.Tenant = owner
	z.must(endIn(owner, "mine"))
	want(z, "the charge", z.charged(0), 4*2)
}

func TestOneProjectsRefundLetsInAnothersWaiter(t *testing.T) {
	z := newZone(t, racks(4))
	z.must(requestAs("other", "hog", instant(4, day, 2*day)))
	z.must(requestAs("team-b", "waits", patient(instant(2, day, 2*day))))
	z.must(submit("mine", instant(2, 3*day, 4*day)))
	z.env.Limits = func(project string) state.Limits {
		if project == "other" {
			return state.Limits{}
		}
		return state.Limits{Organization: department(nil, new(200))}
	}
	z.must(endIn("other", "hog"))
	want(z, "whether it waits for the budget", z.RequestByKey("team-b/waits").Waitlisted, true)
	z.must(endIn(owner, "mine"))
	want(z, "whether it still waits", z.RequestByKey("team-b/waits").Waitlisted, false)
}

func TestEachPersonHasTheirOwnShare(t *testing.T) {
	z := slicedZone(t, racks(8))
	z.limits.HostsPerPerson, z.env.Caller = new(2), "user:one@example.com"
	z.must(reserve("a", 1, at(day)))
	z.must(reserve("b", 4, at(day), slicesOf(1)))
	facts := z.refused(problem.KindQuota, "one@example.com, has 2 booked", reserve("c", 1, at(time.Hour), slicesOf(1)))
	want(z, "the earliest start", facts.Earliest, at(day))
	z.env.Caller = "user:two@example.com"
	z.must(reserve("c", 2, at(day)))
	z.refused(problem.KindQuota, "one@example.com", resize("a", 2))
}

func TestMakeRoomNamesTheFewestBookings(t *testing.T) {
	z := newZone(t, racks(10))
	z.must(requestAs("long", "a", instant(3, 0, 9*day)))
	z.must(requestAs("long", "b", instant(2, 0, 9*day)))
	z.must(requestAs("short", "c", instant(5, 0, time.Hour)))
	z.must(requestAs("short", "after", instant(5, 3*day, 4*day)))
	ways := func(count int) (words string) {
		refusal := submit("urgent", instant(count, 0, day))(zone.Begin(z.State, z.env))
		for _, take := range request.MakeRoom(t.Context(), refusal) {
			words += fmt.Sprintf("%d of %s (back: %t), ", take.Count, take.Booking.Holder.Name, take.Until == at(day))
		}
		return words
	}
	want(z, "the ways to 4 hosts", ways(4), "4 of c (back: false), ")
	want(z, "the ways to 7", ways(7), "3 of a (back: true), 4 of c (back: false), ")
	want(z, "the ways to more than there are", ways(11), "")
}

func TestBookingsArePlannedRoundADatedDrain(t *testing.T) {
	z := newZone(t, racks(2, 2))
	z.must(submit("moves", instant(2, 8*day, 9*day)))
	z.must(submit("stays", instant(4, 12*day, 13*day)))
	rack := z.BookingOf(z.res("moves")).Plan[0].SubBlock
	hosts := []string{rack + "-1", rack + "-2"}
	z.must(func(tx *state.Tx) error {
		impact, err := fleet.DrainDuring(tx, hosts, timeline.Window{Start: at(7 * day), End: at(14 * day)}, "cooling")
		if err == nil && (len(impact.Short) != 1 || impact.Short[0].Holder.Name != "stays") {
			t.Errorf("it endangers %v, want only stays", impact.Short)
		}
		return err
	})
	want(z, "whether it is still in the rack", z.BookingOf(z.res("moves")).Plan[0].SubBlock == rack, false)
	z.must(submit("before", instant(4, day, 7*day)))
	z.refused(problem.KindCapacity, "2 out of service", submit("during", instant(3, 10*day, 11*day)))
	z.must(submit("after", instant(4, 14*day, 15*day)))
	z.must(func(tx *state.Tx) error { return only(fleet.SetServiceState(tx, hosts, model.InService)) })
	want(z, "what the other lacks once it is lifted", z.Shortfall(z.BookingOf(z.res("stays"))), 0)
}

func TestBookingLateHoursAgainAndEndingAtOnceRefundsNothing(t *testing.T) {
	z := newZone(t, racks(2))
	z.env.Tenant = owner
	z.must(lateCancel(day))
	z.must(submit("first", instant(2, time.Hour, 5*time.Hour)))
	z.must(endIn(owner, "first"))
	z.must(submit("again", instant(2, 0, 9*time.Hour)))
	z.goTo(at(2 * time.Hour))
	z.must(endIn(owner, "again"))
	want(z, "the charge for two hours used and three forfeited", z.charged(0), 2*4*(2+3))
}
