package zone_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/zone/calendar"
	"github.com/berth/berth/internal/core/zone/delivery"
	"github.com/berth/berth/internal/core/zone/model"
	"github.com/berth/berth/internal/core/zone/state"
	"github.com/berth/berth/internal/core/zone/work"
)

// queuePass is a pass on a cluster whose jobs may run for two days.
func queuePass(jobs ...job) func(*state.Tx) error { return sitePass(timeLimit(2*day), jobs...) }

func TestARacedBookingTakesTheClearHostOfOneThatCanWait(t *testing.T) {
	for name, options := range map[string][]option{"hosts": nil, "slices": {slicesOf(1)}} {
		for _, start := range []time.Duration{0, time.Minute} {
			t.Run(fmt.Sprint(name, " in ", start), func(t *testing.T) {
				z := slicedZone(t, racks(1, 1))
				z.must(queuePass())
				z.must(submit("later", instant(1, day, 2*day)))
				z.must(submit("a", instant(1, start, 2*day, options...)))
				z.wantHosts("later", "r1-1")

				raced := outsider("raced", "r2-1", at(day))
				z.must(queuePass(raced))
				z.wantHosts("later", "r2-1")
				z.goTo(at(time.Minute))
				z.must(queuePass(raced))
				z.wantDelivery("a", delivery.Delivered, "")
			})
		}
	}
}

func TestALaterBookingKeepsItsHostUnlessItGetsOneAsGood(t *testing.T) {
	maintenance := []model.Closure{closed(model.SiteMaintenance, "r1-2", day, day+time.Minute)}
	for name, c := range map[string]struct {
		end      timeline.Time
		closures []model.Closure
	}{
		"the job outlasts its start": {end: at(day + time.Second)},
		"the job has no known end":   {},
		"there is maintenance ahead": {at(time.Hour), maintenance},
	} {
		t.Run(name, func(t *testing.T) {
			z := newZone(t, racks(2))
			site := func(r *work.Report) {
				timeLimit(2 * day)(r)
				r.Closures = c.closures
			}
			z.must(sitePass(site))
			z.must(submit("later", instant(1, day, 2*day)))
			z.must(submit("a", instant(1, time.Minute, 2*day)))
			z.must(sitePass(site, outsider("raced", "r1-2", c.end)))
			z.wantHosts("later", "r1-1")
			z.wantHosts("a", "r1-2")
		})
	}
}

func TestARacedBookingWaitsForTheWorkThatEndsFirst(t *testing.T) {
	others := []job{outsider("long", "r1-2", at(day)), outsider("short", "r1-3", at(time.Hour)), outsider("shortest", "r2-1", at(time.Hour/2))}
	for name, c := range map[string]struct {
		end     timeline.Time
		options []option
		hosts   string
	}{
		"anywhere":                    {at(2 * day), nil, "r2-1"},
		"in its rack, if it is dense": {at(2 * day), []option{dense}, "r1-3"},
		"which may be its own":        {at(time.Hour / 2), nil, "r1-1"},
		"unless its own may go":       {0, nil, "r1-1"},
	} {
		t.Run(name, func(t *testing.T) {
			z := newZone(t, racks(3, 1))
			z.must(queuePass(others...))
			z.must(submit("a", instant(1, time.Minute, 3*day, c.options...)))
			z.must(queuePass(append(others, outsider("raced", "r1-1", c.end))...))
			z.wantHosts("a", c.hosts)
		})
	}
}

func TestARacedBookingLeavesTheClearHostThatAPlannedOneCountsOn(t *testing.T) {
	for end, hosts := range map[time.Duration]string{day: "r1-2", 2 * day: "r1-1"} {
		z := newZone(t, racks(2))
		z.must(configure(func(s *model.PoolSettings) { s.LeadTime = new(time.Hour) }))
		z.must(pass())
		z.must(submit("planned", instant(1, day, 3*day)))
		z.must(submit("a", instant(1, time.Minute, 3*day)))
		z.must(pass(outsider("raced", "r1-1", at(end))))
		z.wantHosts("a", hosts)
	}
}

func TestAnOccupiedBookingMovesOnceAHostComesFree(t *testing.T) {
	z := newZone(t, racks(3))
	z.must(queuePass())
	z.must(reserve("a", 2, at(day)))
	jobs := append(outsiders("r1-[1-3]", at(2*day)), inside("its own", "r1-1"))
	z.must(queuePass(jobs...))
	z.must(queuePass(jobs...))
	z.wantDelivery("a", delivery.Occupied, "r1-[1-2]")
	z.must(queuePass(slices.Delete(jobs, 2, 3)...))
	z.wantHosts("a", "r1-[1,3]")
}

func TestNoOtherWorkIsWarnedForAShorterWait(t *testing.T) {
	z, other := newZone(t, racks(2)), outsider("short", "r1-2", at(2*time.Hour))
	z.must(clearAfter(time.Hour))
	z.must(queuePass(other))
	z.must(submit("a", instant(1, time.Minute, 3*day)))
	z.must(queuePass(other, outsider("raced", "r1-1", at(day))))
	z.wantHosts("a", "r1-1")
}

// The queue takes any host that is idle, as if no scheduler held one. No booking may lose by another's way out of that.
func TestTradesLeaveNoBookingWorseOff(t *testing.T) {
	relieved := 0
	for seed := range uint64(12) {
		z, r := slicedZone(t, racks(3, 3), racks(4)), rand.New(rand.NewPCG(seed, 30))
		z.must(configure(func(s *model.PoolSettings) { s.Turnaround = time.Duration(seed%2) * time.Hour }))
		z.must(queuePass())
		hours := func(most int) time.Duration { return time.Duration(r.IntN(most)) * time.Hour }
		hosts, jobs := expand("r[1-2]-[1-3],r3-[1-4]"), []job(nil)
		for step := range 60 {
			z.t = prefixed{t, fmt.Sprintf("seed %d, step %d: ", seed, step)}
			z.goTo(z.Now.Add(hours(3)))
			start, host := z.Now.Sub(epoch)+hours(30), hosts[r.IntN(len(hosts))]
			options := [][]option{nil, {dense}, {slicesOf(2)}}[r.IntN(3)]
			_ = z.try(submit(fmt.Sprint("r", step), instant(1+r.IntN(3), start, start+time.Hour+hours(20), options...)))
			_ = z.try([]func(*state.Tx) error{fail(host), repair(hosts...), repair(hosts...)}[r.IntN(3)])

			jobs = slices.DeleteFunc(jobs, func(j job) bool { return j.End <= z.Now })
			before := z.State
			for _, host := range hosts {
				if r.IntN(3) == 0 && !slices.ContainsFunc(jobs, func(j job) bool { return j.host == host }) {
					jobs = append(jobs, outsider(fmt.Sprint(host, step), host, z.Now.Add(time.Hour+hours(12))))
				}
			}
			z.must(queuePass(jobs...))
			z.wantNoWorse(before)
			want(z, "the state rebuilt from its records", dump(reload(z)), dump(z.State))
			for _, was := range calendar.NamedOnCalendar(before) {
				gain := calendar.Obstructed(z.State, was) - calendar.Obstructed(z.State, state.Bookings.In(z.State).Get(was.Key()))
				if gain < 0 {
					z.t.Fatalf("%s has more in its way than if it had stayed", was.Key())
				}
				relieved += gain
			}
		}
	}
	if relieved < 20 {
		t.Errorf("bookings left only %d busy hosts, so that is hardly tested", relieved)
	}
}
