package zone_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/zone"
	"github.com/berth/berth/internal/core/zone/calendar"
	"github.com/berth/berth/internal/core/zone/delivery"
	"github.com/berth/berth/internal/core/zone/model"
	"github.com/berth/berth/internal/core/zone/work"
)

// inside returns the holder's job in its reservation a.
func inside(id, host string) job {
	j := ours(id, host)
	j.Reservation = owner + "/a"
	return j
}

// wide returns one outsider's job on a list of hosts.
func wide(id, list string, gpus int) (jobs []job) {
	for _, host := range expand(list) {
		j := outsider(id, host, at(9*day))
		j.GPUs, j.OtherNodes = gpus, len(expand(list))-1
		jobs = append(jobs, j)
	}
	return jobs
}

func timeLimit(limit time.Duration) func(*work.Report) {
	return func(r *work.Report) { r.Groups = []work.HostGroup{{Hosts: []string{"r1-1"}, TimeLimit: limit}} }
}

func (z *story) wantLead(lead time.Duration) {
	z.t.Helper()
	want(z, "the lead time", z.Settings(machine).Lead(), lead)
}

func TestTheLeadTimeFollowsTheSchedulerUnlessItIsSet(t *testing.T) {
	z := newZone(t, racks(2))
	z.must(submit("a", instant(1, day, 2*day)))
	z.must(sitePass(timeLimit(2 * day)))
	z.wantLead(2*day + 2*time.Minute)
	z.wantHosts("a", "r1-1")
	z.must(sitePass(timeLimit(time.Hour)))
	z.wantHosts("a", "")
	z.wantReleases("team-a/a 48h0m0s")

	z.must(sitePass(timeLimit(work.NoTimeLimit), outsider("j", "r1-2", 0)))
	z.goTo(at(5 * time.Hour))
	z.must(sitePass(timeLimit(work.NoTimeLimit), outsider("j", "r1-2", 0)))
	z.wantLead(8*time.Hour + 2*time.Minute)
	z.must(sitePass(timeLimit(work.NoTimeLimit)))
	z.wantLead(8*time.Hour + 2*time.Minute)

	t.Log("it falls only once work has long been short")
	for hour := 6; hour <= 38; hour++ {
		z.wantLead(8*time.Hour + 2*time.Minute)
		z.goTo(at(time.Duration(hour) * time.Hour))
		z.must(sitePass(timeLimit(work.NoTimeLimit), outsider(fmt.Sprint("short", hour), "r1-2", 0)))
	}
	z.wantLead(time.Hour + 2*time.Minute)

	z.must(configure(func(s *model.PoolSettings) { s.LeadTime = new(time.Duration) }))
	z.must(sitePass(timeLimit(day)))
	z.wantLead(0)
}

func TestAnIdleHeldHostIsSwappedForOneThatIsBusyUntilTheStart(t *testing.T) {
	jobs := []job{
		outsider("early", "r1-3", at(time.Hour)), outsider("just in time", "r2-1", at(day-time.Minute)),
		outsider("too close", "r2-2", at(day-time.Second)), outsider("endless", "r2-3", 0),
	}
	for hosts, options := range map[string][]option{"r1-3,r2-1": nil, "r1-[2-3]": {dense}} {
		z := newZone(t, racks(3, 3))
		z.must(sitePass(timeLimit(2 * day)))
		z.must(submit("a", instant(2, day, 2*day, options...)))
		z.wantHosts("a", "r1-[1-2]")
		z.must(sitePass(timeLimit(2*day), jobs...))
		z.wantHosts("a", hosts)
	}
}

func TestNoHostIsSwappedForOneThatIsClosedOrAnothers(t *testing.T) {
	z := newZone(t, racks(1, 1, 1, 1))
	site := func(r *work.Report) {
		timeLimit(2 * day)(r)
		r.Closures = []model.Closure{closed(model.Reserved, "r2-1", 3*day, 4*day), closed(model.SiteMaintenance, "r3-1", 2*day, 2*day+time.Minute)}
	}
	z.must(sitePass(site))
	z.must(submit("a", instant(1, day, 9*day)))
	z.must(submit("planned", instant(1, 5*day/2, 9*day, dense)))
	z.must(submit("planned-too", instant(1, 5*day/2, 9*day, dense)))
	z.must(sitePass(site, outsiders("r[2-4]-1", at(time.Hour))...))
	want(z, "the bookings at risk", len(z.Risks()), 0)
	z.wantHosts("a", "r1-1")
}

func TestABookingLeavesAHostThatWorkReachedBeforeTheSchedulerHeldIt(t *testing.T) {
	z := newZone(t, racks(2))
	z.must(pass())
	z.must(reserve("a", 1, at(day)))
	z.must(pass(outsider("raced", "r1-1", at(day))))
	z.wantHosts("a", "r1-2")
	z.wantDelivery("a", delivery.Delivered, "")
}

func TestAProjectsOwnWorkIsInItsWayAndIsNeverRemoved(t *testing.T) {
	for _, notice := range []*time.Duration{nil, new(time.Minute)} {
		z, long := newZone(t, racks(2)), ours("long", "r1-1")
		long.End = at(2 * day)
		z.must(configure(func(s *model.PoolSettings) { s.ClearAfter = notice }))
		z.must(pass(long))
		facts := z.refused(problem.KindCapacity, "occupied", reserve("a", 2, at(time.Hour)))
		want(z, "the earliest start", facts.Earliest, at(2*day))
		z.wantBookable(owner, 0, time.Hour, 1)
		z.must(reserve("a", 1, at(time.Hour)))
		z.wantHosts("a", "r1-2")
	}
}

func TestOwnWorkOutsideTheReservationOccupiesItOnceWorkInsideWaits(t *testing.T) {
	z, stray := newZone(t, racks(2)), ours("stray", "r1-1")
	z.must(clearAfter(0))
	z.must(reserve("a", 2, at(day)))
	z.wantOrders("", stray)
	z.must(waitingPass("a", 1, stray))
	z.wantDelivery("a", delivery.Delivered, "")
	outside := func() string { return delivery.OwnWorkOutside(z.State, z.BookingOf(z.res("a"))) }
	want(z, "what its holder is told meanwhile", outside(), "The project's own work outside it has some of its hosts: stray (member).")
	z.must(waitingPass("a", 2, stray))
	z.wantDelivery("a", delivery.Occupied, "stray (member)")
	z.wantEvent("reservation.undelivered a", true)
	z.must(waitingPass("a", 2, inside("running", "r1-1")))
	z.wantDelivery("a", delivery.Delivered, "")
	want(z, "what its holder is told of work inside", outside(), "")
}

func TestClearingTakesTheHostsAtWhichLeastIsLost(t *testing.T) {
	lasting := wide("lasting", "r2-3", 1)
	lasting[0].NoRequeue = true
	var jobs []job
	for _, some := range [][]job{wide("big", "r1-[1-4],r2-1", 4), wide("small", "r2-2", 1), lasting, wide("medium", "r2-4", 4)} {
		jobs = append(jobs, some...)
	}
	for _, c := range []struct {
		count   int
		options []option
		orders  string
	}{
		{1, nil, "warn small"},
		{2, nil, "warn medium, warn small"},
		{3, nil, "warn big"},
		{6, nil, "warn big, warn small"},
		{4, []option{dense}, "warn big"},
		{4, []option{slicesOf(1)}, ""},
		{4, []option{slicesOf(1), dense}, "warn small"},
	} {
		for _, start := range []time.Duration{0, day} {
			t.Run(fmt.Sprint(c.count, " ", len(c.options), " ", start), func(t *testing.T) {
				z := slicedZone(t, racks(4, 4))
				z.must(clearAfter(time.Hour))
				z.must(pass(jobs...))
				z.must(submit("a", instant(c.count, start, 2*day, c.options...)))
				z.goTo(at(start))
				z.wantOrders(c.orders, jobs...)
			})
		}
	}
}

func TestClearingForASliceRemovesOnlyWhatItMust(t *testing.T) {
	z, jobs := slicedZone(t, racks(1)), append(wide("large", "r1-1", 3), wide("small", "r1-1", 1)...)
	z.must(clearAfter(time.Hour))
	z.must(pass(jobs...))
	z.must(reserve("a", 1, at(day), slicesOf(1)))
	z.wantOrders("warn small", jobs...)
}

func TestSlicesGoBesideOthersWork(t *testing.T) {
	z := slicedZone(t, racks(3))
	jobs := append(wide("one", "r1-[1-2]", 1), wide("all of the cores", "r1-3", 1)...)
	jobs[2].Share, jobs[2].End = 4, at(day)
	wantFree := func(count int) {
		t.Helper()
		tx := zone.Begin(z.State, z.env)
		free := calendar.BookableSlices(tx, tx.SliceFor(specOf(1).MachineType), "", timeline.Window{Start: z.Now, End: at(time.Hour)})
		want(z, "the slices that the calendar shows", free[0], count)
	}
	z.must(pass(jobs...))
	wantFree(6)
	z.wantBookable("", 0, time.Hour, 0)
	z.wantWarning("", reserve("a", 1, at(time.Hour), slicesOf(2)))
	wantFree(4)
	facts := z.refused(problem.KindCapacity, "occupied", reserve("b", 7, at(time.Hour), slicesOf(1)))
	want(z, "how many fit, and when all do", fmt.Sprint(facts.Fits, facts.Earliest), fmt.Sprint(4, at(day)))
	z.wantWarning("", reserve("b", 4, at(time.Hour), slicesOf(1)))
	wantFree(0)
	z.must(pass(jobs...))
	z.wantDelivery("a", delivery.Delivered, "")
	z.wantDelivery("b", delivery.Delivered, "")
}
