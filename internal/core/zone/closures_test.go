package zone_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/berth/berth/internal/base/hostlist"
	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/zone"
	"github.com/berth/berth/internal/core/zone/calendar"
	"github.com/berth/berth/internal/core/zone/delivery"
	"github.com/berth/berth/internal/core/zone/fleet"
	"github.com/berth/berth/internal/core/zone/model"
	"github.com/berth/berth/internal/core/zone/request"
	"github.com/berth/berth/internal/core/zone/state"
	"github.com/berth/berth/internal/core/zone/view"
	"github.com/berth/berth/internal/core/zone/work"
)

func expand(list string) []string {
	hosts, _ := hostlist.Expand(list)
	return hosts
}

// closed takes the start and the end of each window.
func closed(kind model.ClosureKind, list string, times ...time.Duration) model.Closure {
	c := model.Closure{Kind: kind, Name: "secret", Hosts: expand(list)}
	for pair := range slices.Chunk(times, 2) {
		c.Windows = append(c.Windows, timeline.Window{Start: at(pair[0]), End: at(pair[1])})
	}
	return c
}

func openTo(project, list string) model.Closure {
	c := closed(model.Restricted, list)
	c.OpenTo = []string{project}
	return c
}

// sitePass is a pass whose report has more than work in it.
func sitePass(more func(*work.Report), jobs ...job) func(*state.Tx) error {
	return func(tx *state.Tx) error {
		seen := workReport(tx, jobs)
		more(&seen)
		return only(passWith(tx, seen))
	}
}

func closing(closures ...model.Closure) func(*work.Report) {
	return func(r *work.Report) { r.Closures = closures }
}

func onlyFor(projects ...string) func(*state.Tx) error {
	return configure(func(s *model.PoolSettings) { s.Projects = projects })
}

func (z *story) wantBookable(project string, start, end time.Duration, hosts int) {
	z.t.Helper()
	got := calendar.Bookable(zone.Begin(z.State, z.env), machine, project, timeline.Window{Start: at(start), End: at(end)})
	want(z, "the hosts that the calendar shows", got[0], hosts)
}

func (z *story) wantShort(name string, hosts int) {
	z.t.Helper()
	want(z, name+"'s shortfall", z.Shortfall(z.BookingOf(z.res(name))), hosts)
}

// wantTold checks what a holder reads of its booking a. That must not name the closure, nor a host.
func (z *story) wantTold(words string) {
	z.t.Helper()
	b := z.BookingOf(z.res("a"))
	told := delivery.Of(z.State, b).ForHolder + delivery.Risk(z.State, b)
	if !strings.Contains(told, words) || strings.Contains(told, "secret") || strings.Contains(told, "r1-") || strings.Contains(told, "outsider") {
		z.t.Fatalf("the holder is told %q, want %q and no names", told, words)
	}
}

func (z *story) wantEvent(event string, told bool) {
	z.t.Helper()
	want(z, fmt.Sprintf("whether %v has %s", z.events, event), slices.Contains(z.events, event), told)
}

func TestNothingIsSoldIntoTheSitesReservation(t *testing.T) {
	z := newZone(t, racks(4))
	z.must(sitePass(closing(closed(model.Reserved, "r1-[1-2]", day, 2*day, 8*day, 9*day))))
	facts := z.refused(problem.KindCapacity, "2 would be closed to it: 2 reserved by the site", submit("a", instant(3, day/2, 3*day)))
	want(z, "the shortfall", *facts, problem.Shortfall{Requested: 3, Fits: 2, Earliest: at(2 * day)})
	z.wantBookable("", day, 2*day, 2)
	z.refused(problem.KindCapacity, "no later start", submit("never", instant(5, day, 2*day)))
	z.must(reserve("a", 2, at(10*day)))
	z.wantHosts("a", "r1-[3-4]")
	z.must(reserve("b", 2, at(day/2)))
	z.refused(problem.KindCapacity, "beyond 2027-01-02T00:00:00Z, when some of its hosts are reserved", extendAsOperator("b", at(3*day)))
}

func TestCountsAloneSellNoHostThatIsClosedForAPartOfTheWindow(t *testing.T) {
	z := newZone(t, racks(3))
	z.must(sitePass(closing(closed(model.Reserved, "r1-1", day, 2*day), closed(model.Reserved, "r1-2", 4*day, 5*day))))
	z.must(submit("long", instant(1, day, 5*day)))
	facts := z.refused(problem.KindCapacity, "closed", submit("second", instant(1, day, 5*day)))
	want(z, "the earliest start", facts.Earliest, at(2*day))
	z.must(submit("early", instant(1, day/2, 3*day)))
	z.goTo(at(day))
	z.wantHosts("early", "r1-2")
	z.wantHosts("long", "r1-3")
}

func TestABookingIsPlannedRoundAClosureOrIsAtRisk(t *testing.T) {
	for name, lead := range map[string]time.Duration{"planned": 0, "named": 5 * day} {
		t.Run(name, func(t *testing.T) {
			z := newZone(t, racks(2, 2))
			z.must(configure(func(s *model.PoolSettings) { s.LeadTime = &lead }))
			z.must(submit("a", instant(2, day, 2*day, dense)))
			z.wantPlan("a", "r1:2")
			z.must(sitePass(closing(closed(model.Reserved, "r1-1", day, 3*day))))
			z.wantPlan("a", "r2:2")
			z.wantEvent("reservation.at_risk a", false)

			z.must(sitePass(closing(closed(model.Reserved, "r1-1,r2-1", day, 3*day))))
			z.wantShort("a", 1)
			z.wantEvent("reservation.at_risk a", true)
			z.wantTold("reserved by the site from 2027-01-02T00:00:00Z until 2027-01-04T00:00:00Z")
			z.goTo(at(day))
			z.must(sitePass(closing(closed(model.Reserved, "r1-1,r2-1", day, 3*day))))
			z.wantDelivery("a", delivery.Unenforced, "secret")
			z.wantTold("reserved by the site")
			// It keeps a closed host only if it had that before.
			want(z, "the hosts that the scheduler is to hold", z.AsHeld(z.BookingOf(z.res("a"))).NamedCount(), map[string]int{"planned": 1, "named": 2}[name])

			z.must(pass())
			z.wantShort("a", 0)
			z.wantDelivery("a", delivery.Delivered, "")
		})
	}
}

func TestARunningBookingLeavesAClosedHostOnlyOnceThatIsIdle(t *testing.T) {
	z, unfit := newZone(t, racks(2)), func(r *work.Report) { r.Groups = []work.HostGroup{{Hosts: []string{"r1-1"}, GPUs: new(3)}} }
	z.must(reserve("a", 1, at(day), swapping))
	z.must(sitePass(unfit, inside("mine", "r1-1")))
	z.wantHosts("a", "r1-1")
	z.wantDelivery("a", delivery.Unenforced, "it has 3 GPUs")
	z.wantEvent("alert.raised r1-1", true)
	z.must(extendAsOperator("a", at(2*day)))
	z.must(sitePass(unfit))
	z.wantHosts("a", "r1-2")
	z.wantDelivery("a", delivery.Delivered, "")
}

func TestALabsHostsAreSoldOnlyToIt(t *testing.T) {
	z := slicedZone(t, racks(3))
	z.must(sitePass(closing(openTo("team-b", "r1-1"))))
	facts := z.refused(problem.KindCapacity, "1 in no partition that the project may use", submit("a", instant(3, day, 2*day)))
	want(z, "the shortfall", *facts, problem.Shortfall{Requested: 3, Fits: 2})
	z.wantBookable("", day, 2*day, 2)
	z.wantBookable("team-b", day, 2*day, 3)
	z.must(requestAs("team-b", "theirs", draft(1, day/2, 2*day, slicesOf(1))))
	z.must(submit("a", instant(2, day, 2*day)))
	z.refused(problem.KindCapacity, "closed", submit("slice", instant(1, day, 2*day, slicesOf(1))))
	z.goTo(at(day))
	z.wantHosts("a", "r1-[2-3]")

	z.must(onlyFor("team-b"))
	z.refused(problem.KindQuota, "kept for other projects", submit("later", instant(1, 5*day, 6*day)))
	z.wantBookable(owner, 5*day, 6*day, 0)
}

func TestMaintenanceOfMoreThanATenthIsNotSoldAndLessIsStated(t *testing.T) {
	for name, plan := range map[string]func(*state.Tx) error{
		"Berth's":    schedule(fleet.MaintenancePlan{SubBlock: "r1", Type: model.Scheduled}, day, day+5*time.Hour),
		"the site's": sitePass(closing(closed(model.SiteMaintenance, "r1-[1-2]", day, day+5*time.Hour))),
	} {
		t.Run(name, func(t *testing.T) {
			z := newZone(t, racks(2))
			z.must(plan)
			facts := z.refused(problem.KindCapacity, "2 under maintenance", submit("a", instant(1, day, day+10*time.Hour)))
			want(z, "the earliest start", facts.Earliest, at(day+4*time.Hour))
			z.wantBookable("", day, 2*day, 0)
			z.wantWarning("under maintenance from 2027-01-02T00:00:00Z to 2027-01-02T05:00:00Z", submit("a", instant(1, day, day+50*time.Hour)))
		})
	}
}

func TestAHolderHearsOfMaintenanceAndIsNotBilledForIt(t *testing.T) {
	z := pricedZone(t, 1)
	z.must(reserve("a", 1, at(day)))
	z.must(schedule(fleet.MaintenancePlan{SubBlock: "r1", Type: model.Scheduled}, time.Hour, 5*time.Hour))
	z.wantEvent("reservation.maintenance a", true)
	z.goTo(at(day))
	z.wantCost(owner, 20*4*2)
}

func TestOnlyWhatTheSchedulerHoldsAndIsOpenIsBilled(t *testing.T) {
	const hostHour = 4 * 2
	z := pricedZone(t, 2)
	z.must(report())
	z.must(reserve("a", 2, at(5*time.Hour)))
	z.wantEvent("reservation.held a", false)
	z.goTo(at(time.Hour))
	z.wantCost(owner, 0)
	z.must(sitePass(closing(closed(model.SiteMaintenance, "r1-1", 2*time.Hour, 3*time.Hour))))
	z.wantEvent("reservation.held a", true)
	z.goTo(at(4 * time.Hour))
	z.wantCost(owner, 5*hostHour)

	// No pass comes to tell the scheduler of the extension.
	z.must(extendAsOperator("a", at(9*time.Hour)))
	z.goTo(at(7 * time.Hour))
	z.wantCost(owner, 7*hostHour)
	z.wantTold("It does not hold the hosts")
	z.wantWarning("", extendAsOperator("a", at(10*time.Hour)))
}

func TestAnExtensionSaysIfTheSchedulerWillNotHearOfIt(t *testing.T) {
	z := newZone(t, racks(1))
	z.must(reserve("a", 1, at(day)))
	z.must(pass())
	z.wantWarning("", extendAsOperator("a", at(day+time.Hour)))
	z.goTo(at(7 * time.Hour))
	z.wantWarning("only until 2027-01-02T00:00:00Z", extendAsOperator("a", at(2*day)))
}

func TestAHolderWhoIsBlockedIsToldWhyAndPaysOnlyForUse(t *testing.T) {
	z := pricedZone(t, 2)
	z.must(reserve("a", 2, at(day)))
	z.must(func(tx *state.Tx) error {
		version := z.res("a").EnforcedVersion(z.BookingOf(z.res("a")))
		blocked := model.Enforcement{Reservation: owner + "/a", Version: version, Blocked: "its account may have 1 GPU"}
		_, err := work.Observe(tx, workReport(tx, []job{inside("mine", "r1-1")}))
		want(z, "the report's error", err, nil)
		return work.ReportEnforcement(tx, work.EnforcementReport{Scheduler: "Slurm", Interval: time.Hour, Reservations: []model.Enforcement{blocked}})
	})
	z.wantTold("its account may have 1 GPU")
	z.wantEvent("reservation.undelivered a", true)
	z.wantEvent("reservation.held a", false)
	z.goTo(at(time.Hour))
	z.wantCost(owner, 2)
}

func TestABookingTakesAnotherHostForOneThatIsRefused(t *testing.T) {
	z := newZone(t, racks(3))
	refuse := func(hosts map[string]string) func(*state.Tx) error {
		return func(tx *state.Tx) error {
			return work.ReportEnforcement(tx, work.EnforcementReport{Scheduler: "Slurm", Interval: time.Hour, Refused: hosts})
		}
	}
	z.must(reserve("a", 2, at(day), swapping))
	z.must(refuse(map[string]string{"r1-1": "no"}))
	z.must(report())
	z.wantHosts("a", "r1-[2-3]")
	z.must(submit("waits", patient(instant(1, time.Hour, day))))
	z.must(refuse(nil))
	want(z, "the waiter's stage", z.req("waits").HoldsBooking(), true)
}

func TestAPausedHostIsOffSaleButStaysWithItsHolder(t *testing.T) {
	z, paused := newZone(t, racks(2)), sitePass(func(r *work.Report) { r.Paused = map[string]string{"r1-1": "rebooting"} })
	z.must(paused)
	want(z, "the earliest start", z.refused(problem.KindCapacity, "no new work", reserve("a", 2, at(day))).Earliest, at(time.Hour))
	z.must(pass())
	z.must(reserve("a", 1, at(day), swapping))
	z.must(paused)
	z.wantHosts("a", "r1-1")
	z.wantDelivery("a", delivery.Unenforced, "rebooting")
}

func TestAReportThatSaysNothingNewChangesNothing(t *testing.T) {
	z := newZone(t, racks(4, 4))
	z.must(reserve("a", 2, at(9*day)))
	again := func() func(*state.Tx) error {
		floating := model.Closure{Kind: model.Unknown, Hosts: []string{"r2-4"}, Windows: []timeline.Window{{Start: z.env.Now, End: at(day)}}}
		return sitePass(func(r *work.Report) {
			r.Closures = []model.Closure{closed(model.Reserved, "r1-4,r2-1", -day, day, 2*day, 3*day), openTo("x", "r2-2"), floating}
			r.Paused, r.Groups = map[string]string{"r2-3": "rebooting"}, []work.HostGroup{{Hosts: []string{"r1-3"}, GPUs: new(0), TimeLimit: day}}
		})
	}
	z.must(again())
	z.goTo(at(time.Minute))
	tx := zone.Begin(z.State, z.env)
	want(z, "the pass's error", again()(tx), nil)
	_, changes := tx.Finish()
	want(z, "the records that it changes", len(changes), 0)
	want(z, "the closures", len(view.Closures(z.State)), 5)
}

func (z *story) wantReleases(text string) {
	z.t.Helper()
	var got []string
	for _, r := range work.Releases(z.State, z.Now) {
		got = append(got, r.Reservation+" "+r.Window.End.Sub(epoch).String())
	}
	want(z, "the releases", strings.Join(got, ", "), text)
}

func TestOnlyWhatBerthGivesUpIsReleased(t *testing.T) {
	z := newZone(t, racks(4))
	z.must(reserve("a", 1, at(day)))
	z.must(reserve("b", 1, at(day)))
	z.must(pass())
	z.must(extendAsOperator("a", at(2*day)))
	z.wantReleases("")
	z.must(func(tx *state.Tx) error { return request.EndBooking(tx, owner, "a", request.ByOwner) })
	z.wantReleases("team-a/a 48h0m0s")
	z.goTo(at(7 * time.Hour))
	z.wantReleases("team-a/a 48h0m0s")
	lost := closed(model.Unknown, "r1-4", 0, 3*day)
	lost.Name = "team-b/lost"
	z.must(sitePass(closing(lost)))
	z.wantReleases("team-a/a 48h0m0s")
	z.goTo(at(9 * time.Hour))
	z.must(sitePass(closing(lost)))
	z.wantReleases("")
	z.wantEvent("alert.raised r1-4", true)
	z.refused(problem.KindInvalid, "no UNKNOWN closure", func(tx *state.Tx) error { return work.DropClosure(tx, "team-a/b") })
	z.must(func(tx *state.Tx) error { return work.DropClosure(tx, "team-b/lost") })
	want(z, "the end that is released", work.Releases(z.State, z.Now)[0].Window.End, timeline.Forever)
}

func TestAHolderHearsOfWhatAnotherChanges(t *testing.T) {
	z := newZone(t, racks(4))
	as := func(caller string, decide func(*state.Tx) error) (told []string) {
		z.env.Caller = caller
		before, tx := z.State, zone.Begin(z.State, z.env)
		want(z, "the change's error", decide(tx), nil)
		after, changes := tx.Finish()
		for _, e := range view.ChangeEvents(after, before, changes, caller, "") {
			told = append(told, e.ForHolder)
		}
		z.State = after
		return told
	}
	as("user:a@example.com", reserve("r", 3, at(day)))
	want(z, "the holder's own change", len(as("user:a@example.com", resize("r", 4))), 0)
	want(z, "a colleague's", fmt.Sprint(as("user:b@example.com", resize("r", 2))), "[b@example.com has changed its count from 4 to 2.]")
	want(z, "an operator's", fmt.Sprint(as("operator", remove("r"))), "[An operator has ended it.]")
}

func TestAShortBookingHearsOfItsEndNearItsEnd(t *testing.T) {
	z := newZone(t, racks(1))
	z.must(reserve("a", 1, at(4*time.Hour)))
	z.goTo(at(3*time.Hour - time.Second))
	z.wantEvent("reservation.ending a", false)
	z.goTo(at(3 * time.Hour))
	z.wantEvent("reservation.ending a", true)
}

// Whatever is sold beside closures that do not change gets all of its hosts, and none that is closed to it.
func TestWhatIsSoldBesideClosuresIsDelivered(t *testing.T) {
	granted := 0
	for seed := range uint64(*seeds) {
		z := slicedZone(t, racks(4, 4), racks(6))
		d := dice{rand.New(rand.NewPCG(seed, 7)), z, seed%2 == 1}
		z.must(configure(func(s *model.PoolSettings) { s.LeadTime = oneOf(d, nil, new(d.hours())) }))
		z.must(sitePass(closing(several(5, d.closure)...)))
		for step := range 60 {
			z.t = prefixed{t, fmt.Sprintf("seed %d, step %d: ", seed, step)}
			asked, name := d.draft(), fmt.Sprint("r", step)
			switch asked.AutoDelete = true; d.IntN(6) {
			case 0:
				z.goTo(z.env.Now.Add(d.hours() / 4))
			case 1:
				_ = z.try(extendAsOperator(fmt.Sprint("r", d.IntN(step+1)), d.later()))
			case 2:
				_ = z.try(cancel(fmt.Sprint("r", d.IntN(step+1))))
			default:
				if z.try(requestAs(d.project(), name, asked)) == nil {
					granted++
				}
			}
			for _, b := range z.Risks() {
				z.t.Fatal(b.Key(), " is short by ", z.Shortfall(b))
			}
		}
	}
	if granted < 10**seeds {
		t.Errorf("only %d bookings were granted, so this is hardly tested", granted)
	}
}

func TestTheBatchQueueGetsItsShareOfTheHostsThatAreOpen(t *testing.T) {
	z := newZone(t, racks(12))
	z.must(bookable(50))
	z.must(sitePass(closing(closed(model.Reserved, "r1-[1-6]", day, 2*day))))
	z.wantBookable("", 0, day, 6)
	z.wantBookable("", 0, 3*day, 3)
	facts := z.refused(problem.KindCapacity, "At most 50%", submit("a", instant(4, day, 2*day)))
	want(z, "the shortfall", *facts, problem.Shortfall{Requested: 4, Fits: 3, Earliest: at(2 * day)})
	z.must(submit("a", instant(3, day, 2*day)))
	z.wantBookable("", day, 2*day, 0)

	z.must(sitePass(closing()))
	z.wantBookable("", day, 2*day, 3)
}

func TestASpotSliceJoinsNoOtherOnAClosedHost(t *testing.T) {
	z, slice := slicedZone(t, racks(3)), spotInstance()
	slice.Spec = specOf(1)
	z.must(runInstance(owner, "first", slice))
	z.wantInstance(owner+"/first", "RUNNING r1-3")
	z.must(sitePass(closing(closed(model.Reserved, "r1-3", 0, day))))
	z.must(runInstance(owner, "second", slice))
	z.wantInstance(owner+"/second", "RUNNING r1-2")
}
