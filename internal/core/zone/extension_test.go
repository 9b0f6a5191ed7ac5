package zone_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/zone/fleet"
	"github.com/berth/berth/internal/core/zone/model"
	"github.com/berth/berth/internal/core/zone/request"
	"github.com/berth/berth/internal/core/zone/state"
	"github.com/berth/berth/internal/core/zone/work"
)

// askUntil is the owner's extension.
func askUntil(name string, end time.Duration) func(*state.Tx) error {
	return func(tx *state.Tx) error {
		_, _, err := request.ExtendBooking(tx, owner, name, at(end), request.ByOwner)
		return err
	}
}

func (z *story) wantBookedUntil(name string, end time.Duration) {
	z.t.Helper()
	want(z, name+"'s end", z.BookingOf(z.res(name)).Window.End, at(end))
}

func TestAnExtensionNeedsRoomQuotaAndBudgetButAnOperatorsOnlyRoom(t *testing.T) {
	z := newZone(t, racks(4))
	z.must(reserve("r", 2, at(day)))
	z.must(submit("own", instant(1, 3*day, 4*day)))
	z.must(submitAs("team-b", "theirs", instant(4, 9*day, 10*day)))
	z.must(askUntil("r", 2*day))
	z.wantBookedUntil("r", 2*day)

	z.refused(problem.KindInvalid, "after the present end", askUntil("r", 2*day))
	offer := z.refused(problem.KindCapacity, "cannot be extended beyond", askUntil("r", 10*day))
	want(z, "the latest end", offer.LatestEnd, at(9*day))
	for name, limits := range map[string]state.Limits{
		"A4X_HIGHGPU_4G_HOSTS": {Hosts: map[string]int{machine: 2}},
		"BOOKING_HOURS":        {Longest: 3 * day},
		"MONTHLY_GPU_HOURS":    {MonthlyGPUHours: new(800)},
	} {
		z.limits = limits
		z.refused(problem.KindQuota, name, askUntil("r", 4*day))
	}
	z.limits = state.Limits{Hosts: map[string]int{machine: 0}, Longest: day, MonthlyGPUHours: new(0), ReviewAbove: new(0)}
	z.must(extendAsOperator("r", at(9*day)))
	z.wantBookedUntil("r", 9*day)
}

func TestWhatNeededApprovalNeedsItToBeExtended(t *testing.T) {
	for name, now := range map[string]time.Duration{"before its start": 0, "while it runs": day} {
		t.Run(name, func(t *testing.T) {
			z := newZone(t, racks(4))
			z.book("r", draft(4, day, 3*day))
			z.must(submit("next", instant(1, 9*day, 10*day)))
			z.goTo(at(now))
			offer := z.refused(problem.KindCapacity, "cannot be extended beyond", askUntil("r", 10*day))
			want(z, "the latest end", offer.LatestEnd, at(9*day))
			z.events = nil

			z.must(askUntil("r", 4*day))
			z.wantGranted("r", day, 3*day)
			z.must(decline("r"))
			z.wantGranted("r", day, 3*day)

			z.must(askUntil("r", 4*day))
			z.must(askUntil("r", 5*day))
			z.must(approve("r"))
			z.wantGranted("r", day, 5*day)
			z.wantEvents("request.waiting r", "request.declined r", "request.waiting r", "request.approved r")

			z.limits.AutoApprove = 4
			z.must(askUntil("r", 6*day))
			z.wantGranted("r", day, 6*day)
		})
	}
}

func TestALargeReservationIsExtendedThroughARequest(t *testing.T) {
	z := newZone(t, racks(4))
	z.must(reserve("r", 4, at(2*day)))
	z.limits.ReviewAbove = new(2)
	z.must(askUntil("r", 3*day))
	z.must(askUntil("r", 4*day))
	z.wantBookedUntil("r", 2*day)
	z.must(shrinkAs(request.ByOwner, "r", 3))
	want(z, "the hosts asked for", z.req("r").Count, 3)
	z.must(approve("r"))
	z.wantBookedUntil("r", 4*day)

	// The added time is not held meanwhile.
	z.must(askUntil("r", 6*day))
	z.must(submit("quicker", instant(2, 5*day, 6*day)))
	z.refused(problem.KindCapacity, "cannot be extended", approve("r-2"))
	z.goTo(at(4 * day))
	want(z, "the status", z.req("r-2").Status(), model.Declined)
	want(z, "the reason", z.req("r-2").Note(), "The reservation ended before an operator decided on its extension.")
}

func TestAnExtensionInReviewGoesWithItsReservation(t *testing.T) {
	z := newZone(t, racks(4))
	z.must(reserve("direct", 2, at(2*day)))
	z.book("asked", draft(2, 0, 2*day))
	z.limits.ReviewAbove = new(1)
	z.must(askUntil("direct", 3*day))
	z.must(askUntil("asked", 3*day))

	z.wantBookedUntil("asked", 2*day)
	z.must(remove("direct"))
	z.refused(problem.KindState, "DECLINED", approve("direct"))
	z.must(endAs(request.ByOwner, "asked"))
	z.refused(problem.KindState, "FULFILLED", approve("asked"))
}

func extendAsOperator(name string, end timeline.Time) func(*state.Tx) error {
	return func(tx *state.Tx) error {
		_, _, err := request.ExtendBooking(tx, owner, name, end, request.ByOperator)
		return err
	}
}

func busyHosts(hosts ...string) func(*state.Tx) error {
	busy := map[string]bool{}
	for _, host := range hosts {
		busy[host] = true
	}
	return func(tx *state.Tx) error { return only(work.ReportUse(tx, busy)) }
}

func TestAMonitorsReportRefusesNoExtension(t *testing.T) {
	for _, reported := range []bool{false, true} {
		t.Run(fmt.Sprint(reported), func(t *testing.T) {
			z := newZone(t, racks(2))
			z.must(configure(func(s *model.PoolSettings) { s.LeadTime = new(2 * time.Hour) }))
			z.must(all(reserve("a", 1, at(time.Hour)), reserveAs("team-c", at(time.Hour))))
			if reported {
				z.must(busyHosts("r1-2"))
			}
			z.must(requestAs("team-b", "next", draft(1, time.Hour, 3*time.Hour)))
			z.must(askUntil("a", 2*time.Hour))
		})
	}
}

func TestAMonitorsReportIsNoObstacleToTheNextBooking(t *testing.T) {
	z := newZone(t, racks(2))
	z.must(configure(func(s *model.PoolSettings) { s.LeadTime = new(2 * time.Hour) }))
	z.must(reserve("r", 2, at(time.Hour)))
	z.must(busyHosts("r1-1", "r1-2"))
	z.wantWarning("", requestAs("team-b", "next", draft(2, time.Hour, 3*time.Hour)))
}

func TestAnExtensionSendsNoLaterBookingIntoMaintenance(t *testing.T) {
	bookedInTurn := func() *story {
		z := newZone(t, racks(2))
		z.must(queuePass())
		z.must(submit("running", instant(1, 0, day)))
		z.must(submit("next", instant(1, day, 2*day)))
		z.wantHosts("running", "r1-1")
		z.wantHosts("next", "r1-1")
		return z
	}
	z := bookedInTurn()
	z.must(extendAsOperator("running", at(day+time.Hour)))
	z.wantHosts("next", "r1-2")

	z = bookedInTurn()
	z.must(schedule(fleet.MaintenancePlan{Hosts: []string{"r1-2"}, Type: model.Scheduled}, day+2*time.Hour, day+3*time.Hour))
	z.refused(problem.KindCapacity, "cannot be extended", extendAsOperator("running", at(day+time.Hour)))
	z.wantHosts("next", "r1-1")
}
