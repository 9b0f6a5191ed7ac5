package zone_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/berth/berth/internal/base/hostlist"
	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/zone/delivery"
	"github.com/berth/berth/internal/core/zone/fleet"
	"github.com/berth/berth/internal/core/zone/limits"
	"github.com/berth/berth/internal/core/zone/model"
	"github.com/berth/berth/internal/core/zone/request"
	"github.com/berth/berth/internal/core/zone/reservation"
	"github.com/berth/berth/internal/core/zone/state"
	"github.com/berth/berth/internal/core/zone/view"
	"github.com/berth/berth/internal/core/zone/work"
)

// job is work on one host.
type job struct {
	model.Work
	host string
}

func outsider(id, host string, end timeline.Time) job {
	return job{model.Work{ID: id, User: "outsider", GPUs: 4, End: end}, host}
}

func ours(id, host string) job {
	return job{model.Work{ID: id, User: "member", Projects: []string{owner}, GPUs: 1}, host}
}

// outsiders fills a list of hosts with a job each, named as its host.
func outsiders(list string, end timeline.Time) (jobs []job) {
	hosts, _ := hostlist.Expand(list)
	for _, host := range hosts {
		jobs = append(jobs, outsider(host, host, end))
	}
	return jobs
}

func workReport(tx *state.Tx, jobs []job) work.Report {
	r := work.Report{Scheduler: "Slurm", Interval: time.Hour, Hosts: map[string]*model.HostWork{}}
	for _, sb := range tx.SubBlocks() {
		for _, h := range sb.Hosts {
			r.Hosts[h.Name] = new(model.HostWork)
		}
	}
	for _, j := range jobs {
		r.Hosts[j.host].Work = append(r.Hosts[j.host].Work, j.Work)
	}
	return r
}

func report(jobs ...job) func(*state.Tx) error {
	return func(tx *state.Tx) error { return only(work.Observe(tx, workReport(tx, jobs))) }
}

// makePass acts as a sync with which nothing goes wrong.
func makePass(tx *state.Tx, jobs []job) ([]work.Order, error) {
	return passWith(tx, workReport(tx, jobs))
}

func passWith(tx *state.Tx, seen work.Report) ([]work.Order, error) {
	orders, err := work.Observe(tx, seen)
	if err != nil {
		return nil, err
	}
	done := work.EnforcementReport{Scheduler: "Slurm", Interval: time.Hour}
	for r := range tx.Reservations("", "") {
		done.Reservations = append(done.Reservations, model.Enforcement{Reservation: r.Key(), Version: r.EnforcedVersion(tx.AsHeld(tx.BookingOf(r)))})
	}
	for _, o := range orders {
		done.Orders = append(done.Orders, work.OrderOutcome{ID: o.ID, Run: o.Run})
	}
	return orders, work.ReportEnforcement(tx, done)
}

func pass(jobs ...job) func(*state.Tx) error {
	return func(tx *state.Tx) error { return only(makePass(tx, jobs)) }
}

// wantOrders makes a pass, and takes orders such as "warn a, remove b".
func (z *story) wantOrders(orders string, jobs ...job) {
	z.t.Helper()
	var got []string
	z.must(func(tx *state.Tx) error {
		given, err := makePass(tx, jobs)
		for _, o := range given {
			got = append(got, map[bool]string{false: "warn ", true: "remove "}[o.Remove]+o.ID)
		}
		return err
	})
	want(z, "the orders", strings.Join(got, ", "), orders)
}

func (z *story) wantHosts(name, list string) {
	z.t.Helper()
	var hosts []string
	for _, slot := range z.BookingOf(z.res(name)).Slots() {
		hosts = append(hosts, slot.Host)
	}
	want(z, name+"'s hosts", hostlist.Compress(hosts), list)
}

func (z *story) wantDelivery(name, state, words string) {
	z.t.Helper()
	if d := delivery.Of(z.State, z.BookingOf(z.res(name))); d.State != state || !strings.Contains(d.Cause, words) {
		z.t.Fatalf("%s is %s (%s), want %s with %q", name, d.State, d.Cause, state, words)
	}
}

func (z *story) wantWarning(words string, decide func(*state.Tx) error) {
	z.t.Helper()
	var warnings []string
	z.must(func(tx *state.Tx) error {
		err := decide(tx)
		warnings = limits.Warnings(tx, owner)
		return err
	})
	if all := strings.Join(warnings, " "); !strings.Contains(all, words) || words == "" && all != "" {
		z.t.Fatalf("warned %q, want %q", all, words)
	}
}

func clearAfter(d time.Duration) func(*state.Tx) error {
	return configure(func(s *model.PoolSettings) { s.ClearAfter = &d })
}

func TestPlacementGrowthAndHealingTakeClearHosts(t *testing.T) {
	for name, end := range map[string]timeline.Time{"with an end": at(day), "with none": 0} {
		t.Run(name, func(t *testing.T) {
			z, busy := newZone(t, racks(4, 4, 4)), outsiders("r1-[1-4],r2-[1-2]", end)
			z.must(pass(busy...))
			z.wantWarning("", reserve("a", 4, 0, swapping))
			z.wantHosts("a", "r3-[1-4]")
			z.must(resize("a", 5))
			z.wantHosts("a", "r2-3,r3-[1-4]")
			z.must(fail("r3-1"))
			z.wantHosts("a", "r2-[3-4],r3-[2-4]")
			z.wantDelivery("a", delivery.Unenforced, "since it last changed")
			z.must(pass(busy...))
			z.wantDelivery("a", delivery.Delivered, "")
		})
	}
}

func TestInstancesTakeClearHosts(t *testing.T) {
	z := newZone(t, racks(2, 2, 2, 2))
	z.must(reserve("a", 4, 0))
	z.wantHosts("a", "r1-[1-2],r2-[1-2]")
	z.must(pass())
	z.must(pass(outsiders("r[1,3-4]-[1-2],r2-1", 0)...))
	z.must(runInstance(owner, "vm", into("a")))
	z.wantInstance(owner+"/vm", "RUNNING r2-2 team-a/a")
	z.must(resize("a", 1))
	z.must(pass(outsiders("r[1,4]-[1-2],r2-1", 0)...))
	spot := anywhere()
	spot.Model = model.Spot
	z.must(runInstance(owner, "spot", spot))
	z.wantInstance(owner+"/spot", "RUNNING r3-2")
}

func TestWorkWithAKnownEndRefusesABookingUntilThen(t *testing.T) {
	z := newZone(t, racks(4))
	z.must(pass(outsider("long", "r1-1", at(day)), outsider("short", "r1-2", at(time.Hour))))
	facts := z.refused(problem.KindCapacity, "occupied", reserve("a", 4, at(3*day)))
	want(z, "the shortfall", *facts, problem.Shortfall{Occupied: true, Requested: 4, Fits: 2, Earliest: at(day)})
	z.book("b", draft(4, day, 2*day))
}

func TestWorkWithNoEndOccupiesABookingUntilItGoes(t *testing.T) {
	z, endless := newZone(t, racks(4)), outsider("endless", "r1-1", 0)
	z.must(pass(endless))
	z.wantWarning("1 of the 4 hosts are occupied", reserve("a", 4, 0))
	z.goTo(at(time.Hour))
	z.wantOrders("", endless, ours("mine", "r1-1"), ours("more", "r1-2"))
	z.wantDelivery("a", delivery.Occupied, "r1-1: endless (outsider)")
	v := view.Of(z.State, z.res("a"))
	want(z, "assured, in use and degraded", fmt.Sprint(v.Assured, v.InUse, v.Degraded), "3 1 true")
	z.must(pass())
	z.wantDelivery("a", delivery.Delivered, "")
	about := slices.DeleteFunc(z.events, func(e string) bool { return !strings.Contains(e, "undelivered") && !strings.Contains(e, "recovered") })
	want(z, "the events", strings.Join(about, ", "), "reservation.undelivered a, reservation.recovered a")
}

func TestForeignWorkGetsItsWholeNotice(t *testing.T) {
	z := newZone(t, racks(2))
	jobs := []job{outsider("late", "r1-1", at(day)), outsider("early", "r1-2", at(4*time.Hour))}
	z.must(clearAfter(2 * time.Hour))
	z.must(pass(jobs...))
	z.book("a", draft(2, 5*time.Hour, day))
	z.goTo(at(3*time.Hour - time.Second))
	z.wantOrders("", jobs...)
	// The sync is away when the notice should start, so the notice ends late.
	z.goTo(at(4 * time.Hour))
	z.must(report(jobs[0]))
	z.goTo(at(5 * time.Hour))
	z.wantOrders("warn late", jobs[0])
	z.wantDelivery("a", delivery.Occupied, "is removed at 2027-01-01T07:00:00Z")
	z.goTo(at(7*time.Hour - time.Second))
	z.wantOrders("", jobs[0])
	z.goTo(at(7 * time.Hour))
	z.wantOrders("remove late", jobs[0])
	jobs[0].Run = "again"
	z.wantOrders("warn late", jobs[0])
}

func TestWithNoNoticeTheSecondPassRemovesWorkHoweverSoonItComes(t *testing.T) {
	z, j := newZone(t, racks(1)), outsider("j", "r1-1", 0)
	z.must(clearAfter(0))
	z.goTo(at(100 * time.Millisecond))
	z.must(reserve("a", 1, 0))
	z.wantOrders("warn j", j)
	z.goTo(at(200 * time.Millisecond))
	z.wantOrders("remove j", j)
}

func TestNothingIsRemovedOnceItsReasonHasGone(t *testing.T) {
	for name, change := range map[string]func(*state.Tx) error{
		"the booking is deleted": remove("a"),
		"clearing is turned off": configure(func(s *model.PoolSettings) { s.ClearAfter = nil }),
		"the host fails":         fail("r1-1"),
		"it becomes a consumer":  edit("a", reservation.Edit{Shared: new(true), AddConsumers: []string{"team-b"}}),
	} {
		t.Run(name, func(t *testing.T) {
			z, j := newZone(t, racks(1)), outsider("j", "r1-1", 0)
			j.Projects = []string{"team-b"}
			z.must(clearAfter(time.Hour))
			z.must(reserve("a", 1, 0))
			z.wantOrders("warn j", j)
			z.goTo(at(time.Hour))
			z.must(change)
			z.wantOrders("", j)
		})
	}
}

func TestTheLastHoldersWorkIsForeignFromItsEnd(t *testing.T) {
	z, last := newZone(t, racks(1)), outsider("last", "r1-1", 0)
	last.Reservation = owner + "/first"
	z.must(reserve("first", 1, at(time.Hour)))
	z.book("second", draft(1, time.Hour, day))
	z.must(pass(last))
	z.wantDelivery("first", delivery.Delivered, "")
	z.goTo(at(time.Hour))
	z.must(pass(last))
	z.wantDelivery("second", delivery.Occupied, "last (outsider)")
}

func TestASilentSyncIsNoticed(t *testing.T) {
	z := newZone(t, racks(2))
	z.must(reserve("a", 1, 0))
	z.wantDelivery("a", "", "")
	z.must(pass())
	z.goTo(at(6 * time.Hour))
	z.wantDelivery("a", delivery.Unenforced, "silent since")
	want(z, "the alerts", len(view.DeliveryAlerts(z.State)), 2)
	want(z, "the last events", fmt.Sprint(z.events[len(z.events)-2:]), "[reservation.undelivered a alert.raised Slurm sync]")
	z.must(pass())
	z.wantDelivery("a", delivery.Delivered, "")
	z.must(func(tx *state.Tx) error { return work.ForgetSync(tx, "slurm") })
	z.wantDelivery("a", "", "")
}

func TestGivingUpHostsSparesWork(t *testing.T) {
	z := newZone(t, racks(4))
	z.must(reserve("a", 4, 0))
	z.must(pass(ours("x", "r1-3"), ours("y", "r1-4")))
	z.wantWarning("", resize("a", 2))
	z.wantHosts("a", "r1-[3-4]")
	z.refused(problem.KindInvalid, "x (member), y (member)", resize("a", 1))
	z.refused(problem.KindInUse, "", remove("a"))
	z.wantWarning("x (member), y (member)", func(tx *state.Tx) error { return request.EndBooking(tx, owner, "a", request.ByOperator) })
}

func TestANamedBookingMovesOutOfTheWay(t *testing.T) {
	z := newZone(t, racks(2, 2))
	z.must(configure(func(s *model.PoolSettings) { s.LeadTime = new(2 * day) }))
	z.must(reserve("now", 2, at(day)))
	z.must(reserve("other", 2, at(day)))
	z.book("next", draft(2, day, 3*day))
	z.wantHosts("next", "r1-[1-2]")
	z.must(extendAsOperator("now", at(day+time.Hour)))
	z.wantHosts("next", "r2-[1-2]")

	z.must(remove("now"))
	z.must(pass(outsider("j", "r2-1", at(2*day))))
	want(z, "next's hosts with work on them", len(z.WorkIn(z.BookingOf(z.res("next")).Slots(), func(*model.Work) bool { return true })), 0)
}

func TestMaintenanceSuspendsDeliveryWithoutAnAlert(t *testing.T) {
	z := newZone(t, racks(2))
	z.must(reserve("a", 1, 0))
	z.must(schedule(fleet.MaintenancePlan{SubBlock: "r1", Type: model.Scheduled}, time.Hour, 2*time.Hour))
	z.must(pass())
	z.wantDelivery("a", delivery.Delivered, "")
	z.goTo(at(time.Hour - 30*time.Second))
	z.wantDelivery("a", delivery.Unenforced, "r1-1 will go under maintenance within a minute")
	z.goTo(at(time.Hour))
	z.wantDelivery("a", delivery.Unenforced, "r1-1 is under maintenance")
	want(z, "the alerts", len(view.DeliveryAlerts(z.State)), 0)
	z.goTo(at(2 * time.Hour))
	z.wantDelivery("a", delivery.Delivered, "")
}
