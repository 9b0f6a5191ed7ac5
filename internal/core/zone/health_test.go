package zone_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/zone/fleet"
	"github.com/berth/berth/internal/core/zone/model"
	"github.com/berth/berth/internal/core/zone/reservation"
	"github.com/berth/berth/internal/core/zone/state"
	"github.com/berth/berth/internal/core/zone/view"
)

func (z *story) wantAssured(name string, assured int, degraded bool) {
	z.t.Helper()
	v := view.Of(z.State, z.res(name))
	want(z, name+"'s assured count and whether it is degraded", fmt.Sprint(v.Assured, v.Degraded), fmt.Sprint(assured, degraded))
}

func feed(healthy bool, hosts ...string) func(*state.Tx) error {
	return func(tx *state.Tx) error {
		var reports []fleet.Report
		for _, host := range hosts {
			reports = append(reports, fleet.Report{Host: host, Healthy: healthy})
		}
		return only(fleet.Feed(tx, reports))
	}
}

func TestAllCapacityKeepsAFailedHost(t *testing.T) {
	z := newZone(t, racks(4))
	z.must(reserve("r", 2, 0, dense))
	z.must(runInstance(owner, "vm", into("r")))
	z.must(fail("r1-1", "r1-2"))
	z.wantInstance("team-a/vm", "RUNNING r1-1 team-a/r")
	z.wantAssured("r", 0, true)
	z.refused(problem.KindTargetFull, "", runInstance(owner, "more", into("r")))
	z.must(repair("r1-1", "r1-2"))
	z.wantAssured("r", 2, false)
}

func TestReplacementComesFromTheSameRackAndDenseNeverSpreads(t *testing.T) {
	z := newZone(t, racks(18, 18))
	z.must(reserve("r", 16, 0, dense, swapping))
	z.must(runInstance(owner, "vm", into("r")))
	z.must(fail("r1-1"))
	z.wantInstance("team-a/vm", "RUNNING r1-17 team-a/r")
	z.must(fail("r1-2", "r1-3"))
	z.wantPlan("r", "r1:16")
	z.wantAssured("r", 15, true)
	z.must(repair("r1-1"))
	z.wantAssured("r", 16, false)
}

func TestHealingTakesNoHostThatAnotherPromiseNeeds(t *testing.T) {
	z := newZone(t, racks(2, 2))
	z.must(reserve("r", 2, 0))
	z.book("other", draft(2, day, 2*day))
	z.must(fail("r1-1"))
	z.wantAssured("r", 1, true)
	z.must(cancel("other"))
	z.wantPlan("r", "r1:1 r2:1")
	z.wantAssured("r", 2, false)
}

func TestHealingMovesAPlannedBookingOutOfItsRack(t *testing.T) {
	z := newZone(t, racks(4, 4))
	z.must(reserve("r", 3, 0, dense, swapping))
	z.book("small", draft(1, day, 2*day))
	z.wantPlan("small", "r1:1")
	z.must(fail("r1-1"))
	z.wantAssured("r", 3, false)
	z.wantPlan("small", "r2:1")
}

func TestDenseBookingLeavesADeadRackWhole(t *testing.T) {
	z := newZone(t, racks(2, 2))
	z.must(reserve("r", 2, 0, dense, swapping))
	z.must(fail("r1-1", "r1-2"))
	z.wantPlan("r", "r2:2")
}

func TestSparesAreForHealingAndFailedHostsAreNotSold(t *testing.T) {
	z := newZone(t, racks(4, 4))
	z.must(configure(func(s *model.PoolSettings) { s.Spares.PerSubBlock, s.Spares.PerPool = 1, 1 }))
	want(z, "fits", z.refused(problem.KindCapacity, "", reserve("r", 6, 0)).Fits, 5)
	z.must(reserve("r", 5, 0))
	z.must(fail("r1-1", "r1-2", "r2-1"))
	z.wantAssured("r", 5, false)
	z.must(configure(func(s *model.PoolSettings) { s.Spares.PerSubBlock, s.Spares.PerPool = 0, 0 }))
	z.refused(problem.KindCapacity, "sold out", reserve("more", 1, 0))
}

func TestEndangeredBookingIsReplannedOrDeliveredInPartThenToppedUp(t *testing.T) {
	z := newZone(t, racks(4, 4))
	z.book("fr", draft(4, day, 9*day, dense))
	z.must(fail("r1-1"))
	z.wantPlan("fr", "r2:4")
	want(z, "at risk", len(z.Risks()), 0)
	z.must(fail("r2-1", "r2-2"))
	want(z, "short", z.Shortfall(z.Risks()[0]), 2)
	z.goTo(at(day))
	want(z, "stage", z.req("fr").Stage, model.PartlyFulfilled)
	z.wantAssured("fr", 2, true)
	z.must(repair("r2-1"))
	want(z, "delivered", z.req("fr").Delivered, 3)
	z.must(repair("r2-2"))
	want(z, "stage", z.req("fr").Stage, model.Fulfilled)
	z.wantAssured("fr", 4, false)
}

func TestRequestFailsWhenNothingCanBeDelivered(t *testing.T) {
	z := newZone(t, racks(2))
	z.book("fr", draft(2, day, 2*day))
	z.must(fail("r1-1", "r1-2"))
	z.goTo(at(day))
	want(z, "stage", z.req("fr").Stage, model.Failed)
}

func TestFailedInterconnectDegradesItsRackAndStopsItsSale(t *testing.T) {
	z := newZone(t, racks(4))
	z.must(reserve("r", 2, 0))
	z.must(func(tx *state.Tx) error { return fleet.Fail(tx, fleet.Parts{SubBlocks: []string{"r1"}}, "") })
	z.wantAssured("r", 2, true)
	z.refused(problem.KindCapacity, "", reserve("more", 1, 0))
}

func TestFeedSettlesAndAFlappingHostMovesNothing(t *testing.T) {
	z := newZone(t, racks(4))
	z.must(reserve("r", 1, 0))
	z.must(runInstance(owner, "vm", into("r")))
	for minute := range 30 {
		z.goTo(at(time.Duration(minute) * time.Minute))
		z.must(feed(minute%2 == 1, "r1-1"))
	}
	z.wantInstance("team-a/vm", "RUNNING r1-1 team-a/r")
	want(z, "alert", z.Alerts(z.Now)[0].State, "FLAPPING")
	z.must(feed(false, "r1-1"))
	z.goTo(z.Now.Add(5 * time.Minute))
	z.wantInstance("team-a/vm", "RUNNING r1-2 team-a/r")

	z.must(fail("r1-4"))
	z.must(feed(true, "r1-1", "r1-4"))
	z.goTo(z.Now.Add(5 * time.Minute))
	z.wantFreePerRack(2) // a feed does not overrule the operator
}

func TestMassFailureIsHeldForTheOperator(t *testing.T) {
	z := newZone(t, racks(18, 18))
	z.must(reserve("r", 18, 0))
	var half []string
	for _, h := range z.SubBlocks()[0].Hosts {
		half = append(half, h.Name)
	}
	z.must(feed(false, half...))
	z.goTo(at(day))
	z.wantPlan("r", "r1:18")
	want(z, "held", len(z.Alerts(z.Now)), 18)
	want(z, "alert", z.Alerts(z.Now)[0].State, "HELD")
	z.must(fail(half...))
	z.wantPlan("r", "r2:18")
}

func TestOneTenantCannotFailThePoolByReporting(t *testing.T) {
	z := newZone(t, racks(18))
	z.must(runInstance(owner, "vm", anywhere()))
	report := func(tx *state.Tx) error { return only(fleet.ReportHost(tx, owner, "vm", "")) }
	for range fleet.LeastCap {
		z.must(report)
	}
	z.refused(problem.KindRateLimited, "operator", report)
}

func schedule(plan fleet.MaintenancePlan, start, end time.Duration) func(*state.Tx) error {
	plan.Window = timeline.Window{Start: at(start), End: at(end)}
	return func(tx *state.Tx) error { return only(fleet.Schedule(tx, plan)) }
}

func (z *story) wantMaintenance(name, counts string) {
	z.t.Helper()
	u := view.Of(z.State, z.res(name)).Maintenance
	want(z, "{pending ongoing} of hosts, instances and interconnects", fmt.Sprint(u.Hosts, u.Instances, u.Interconnects), counts)
}

func TestMaintenanceMovesOnTheClockAndCanBeBroughtForward(t *testing.T) {
	z := newZone(t, racks(4, 4))
	perform := func(scope fleet.Scope) func(*state.Tx) error {
		return func(tx *state.Tx) error {
			return only(fleet.PerformMaintenance(tx, model.Target{Project: owner, Reservation: "r"}, scope))
		}
	}
	z.must(reserve("r", 4, 0))
	z.must(runInstance(owner, "vm", into("r")))
	z.refused(problem.KindState, "no pending maintenance", perform(fleet.AllHosts))
	z.must(schedule(fleet.MaintenancePlan{SubBlock: "r1", Type: model.Scheduled}, day, day+time.Hour))
	z.wantMaintenance("r", "{4 0} {1 0} {1 0}")
	want(z, "touched", view.Maintenances(z.State)[0].Affected[0].Hosts, 4)
	z.must(perform(fleet.UnusedHosts))
	z.wantMaintenance("r", "{1 3} {1 0} {1 0}")
	z.refused(problem.KindState, "no pending maintenance", perform(fleet.UnusedHosts))
	z.goTo(at(time.Hour))
	z.wantMaintenance("r", "{1 0} {1 0} {1 0}")
	z.goTo(at(day))
	z.wantMaintenance("r", "{0 1} {0 1} {0 1}")
	z.goTo(at(day + time.Hour))
	want(z, "maintenance left", len(view.Maintenances(z.State)), 0)
}

func TestMaintenanceOfUnusedHostsLeavesOutThoseWithJobs(t *testing.T) {
	z := newZone(t, racks(2))
	z.must(reserve("a", 2, 0))
	z.must(schedule(fleet.MaintenancePlan{SubBlock: "r1", Type: model.Scheduled}, day, day+time.Hour))
	z.must(pass(inside("job", "r1-1")))
	z.must(func(tx *state.Tx) error {
		return only(fleet.PerformMaintenance(tx, model.Target{Project: owner, Reservation: "a"}, fleet.UnusedHosts))
	})
	want(z, "the host under maintenance", z.UnderMaintenance(z.BookingOf(z.res("a")).Slots()), "r1-2")
}

func TestTenantCannotBringForwardAnInterconnectThatOthersUse(t *testing.T) {
	z := newZone(t, racks(4))
	z.must(reserve("r", 2, 0))
	z.must(reserve("other", 2, 0))
	z.must(schedule(fleet.MaintenancePlan{Block: "b1", Type: model.Scheduled}, day, 2*day))
	z.must(func(tx *state.Tx) error {
		return only(fleet.PerformMaintenance(tx, model.Target{Project: owner, Reservation: "r"}, fleet.AllHosts))
	})
	z.wantMaintenance("r", "{0 2} {0 0} {1 0}")
	z.wantMaintenance("other", "{2 0} {0 0} {1 0}")
}

func TestEmergentMaintenanceGivesAWeeksNotice(t *testing.T) {
	z := newZone(t, racks(4))
	z.must(reserve("warned", 2, 0))
	z.must(reserve("other", 2, 0))
	z.must(edit("warned", reservation.Edit{Emergent: new(true)}))
	z.must(schedule(fleet.MaintenancePlan{Hosts: []string{"r1-1", "r1-3"}, Type: model.Unscheduled}, time.Hour, 2*time.Hour))
	want(z, "warned's window", view.Of(z.State, z.res("warned")).Maintenance.Next.Window, timeline.Window{Start: at(7 * day), End: at(7*day + time.Hour)})
	want(z, "other's start", view.Of(z.State, z.res("other")).Maintenance.Next.Window.Start, at(time.Hour))
}

func TestBadHealthAndMaintenanceInput(t *testing.T) {
	z := newZone(t, racks(4))
	z.refused(problem.KindInvalid, "r9-9", fail("r1-1", "r9-9"))
	z.refused(problem.KindInvalid, "r9-9", feed(false, "r1-1", "r9-9"))
	z.refused(problem.KindInvalid, "endTime", schedule(fleet.MaintenancePlan{Block: "b1", Type: model.Scheduled}, 2*day, day))
	z.refused(problem.KindInvalid, "no block", schedule(fleet.MaintenancePlan{Block: "b9", Type: model.Scheduled}, day, 2*day))
	z.wantFreePerRack(4)
}

func TestAPreviewNamesOnlyTheBookingsThatItLeavesShorter(t *testing.T) {
	z := newZone(t, racks(2, 2))
	z.must(reserve("a", 2, 0))
	z.must(reserve("b", 2, 0))
	leftShortBy := func(host string) (found []string) {
		before := z.State
		z.must(fail(host))
		for _, hit := range view.Hits(before, z.State, nil) {
			found = append(found, fmt.Sprint(hit.Booking.Holder.Name, hit.Effects))
		}
		return found
	}
	want(z, "hit by the first failure", fmt.Sprint(leftShortBy("r1-1")), "[a[It is left short by 1 of 2.]]")
	want(z, "hit by one in the other rack", fmt.Sprint(leftShortBy("r2-1")), "[b[It is left short by 1 of 2.]]")
	want(z, "hit by a second in the first", fmt.Sprint(leftShortBy("r1-2")), "[a[It is left short by 2 of 2.]]")
}
