package zone_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/core/zone"
	"github.com/berth/berth/internal/core/zone/fleet"
	"github.com/berth/berth/internal/core/zone/model"
	"github.com/berth/berth/internal/core/zone/request"
	"github.com/berth/berth/internal/core/zone/reservation"
	"github.com/berth/berth/internal/core/zone/state"
)

func patient(d model.Draft) model.Draft {
	d.Waitlist = true
	return d
}

// wantLine takes the names of those who lack only room, first in line first.
func (z *story) wantLine(names ...string) {
	z.t.Helper()
	places := z.WaitlistPlaces()
	line := make([]string, len(places))
	for key, place := range places {
		line[place-1] = strings.TrimPrefix(key, owner+"/")
		want(z, key+"'s place", z.WaitlistPlace(z.RequestByKey(key)), place)
	}
	want(z, "the line", strings.Join(line, " "), strings.Join(names, " "))
}

func TestTheOldestThatFitsIsGrantedByTheChangeThatMakesRoom(t *testing.T) {
	z := newZone(t, racks(4))
	z.must(reserve("hog", 4, 0))
	z.must(submit("large", patient(instant(3, day, 2*day))))
	z.must(submit("older", patient(instant(2, day, 2*day))))
	z.must(submit("newer", patient(instant(2, day, 2*day))))
	z.wantLine("large", "older", "newer")
	want(z, "the status", z.req("large").Status(), model.PendingApproval)
	want(z, "its reservation", z.res("large"), nil)
	z.wantEvents("reservation.started hog")

	z.must(resize("hog", 2))
	z.wantEvents("request.approved older")
	z.wantGranted("older", day, 2*day)
	z.wantLine("large", "newer")
	z.refused(problem.KindCapacity, "sold out", submit("newcomer", instant(1, day, 2*day)))

	z.must(cancel("newer"))
	z.must(remove("hog"))
	z.wantLine("large")
	z.must(cancel("older"))
	z.wantGranted("large", day, 2*day)
}

func TestEveryWayOfMakingRoomServesTheLine(t *testing.T) {
	held := submit("held", instant(4, day, 5*day))
	running := reserve("held", 4, at(5*day))
	for name, c := range map[string]struct{ block, free func(*state.Tx) error }{
		"cancelling":     {held, cancel("held")},
		"deleting":       {held, discard("held")},
		"ending":         {running, endAs(request.ByOwner, "held")},
		"shrinking":      {held, shrinkAs(request.ByOwner, "held", 2)},
		"an earlier end": {running, edit("held", reservation.Edit{Expiry: &reservation.Expiry{At: at(day)}})},
		"a later start":  {held, amend("held", func(d *model.Draft) { d.Window.Start = at(4 * day) })},
		"a repair":       {fail("r1-1", "r1-2", "r1-3"), repair("r1-1")},
		"undraining":     {setServiceState(model.Drained, "r1-1", "r1-2", "r1-3"), setServiceState(model.InService, "r1-1")},
		"fewer spares": {
			configure(func(s *model.PoolSettings) { s.Spares.PerPool = 3 }),
			configure(func(s *model.PoolSettings) { s.Spares.PerPool = 2 }),
		},
		"new hosts": {held, func(tx *state.Tx) error {
			return fleet.Add(tx, []model.Location{place("r2-1", "b1", "r2"), place("r2-2", "b1", "r2")})
		}},
		"work that ends early": {report(outsiders("r1-[1-3]", at(5*day))...), report(outsiders("r1-[1-2]", at(5*day))...)},
	} {
		t.Run(name, func(t *testing.T) {
			z := newZone(t, racks(4))
			z.must(c.block)
			z.must(submit("r", patient(instant(2, 2*day, 3*day))))
			z.wantLine("r")
			z.must(c.free)
			z.wantGranted("r", 2*day, 3*day)
		})
	}
}

func TestAWaitingRequestStartsAtOnceOrIsDeclinedAfterItsLatestStart(t *testing.T) {
	z := newZone(t, racks(4))
	z.must(reserve("hog", 4, at(9*day)))
	z.must(submit("fixed", patient(instant(4, day, 3*day))))
	z.must(submit("flexible", patient(startingBy(5*day, instant(4, day, 3*day)))))
	want(z, "the likely start", request.LikelyStart(t.Context(), zone.Begin(z.State, z.env), z.req("flexible")), at(9*day))

	z.goTo(at(day))
	z.wantLine("fixed", "flexible")
	z.events = nil
	z.goTo(at(day + time.Second))
	z.wantEvents("request.declined fixed")
	want(z, "the reason", z.req("fixed").Note(), "Its latest start passed before there was room.")

	z.goTo(at(4 * day))
	z.must(remove("hog"))
	z.wantGranted("flexible", 4*day, 6*day)
	want(z, "the status", z.req("flexible").Status(), model.Fulfilled)
}

func TestTheWaitlistSkipsNoApproval(t *testing.T) {
	z := newZone(t, racks(4))
	z.limits.ReviewAbove = new(2)
	z.book("a", draft(2, day, 2*day))
	z.book("b", draft(2, day, 2*day))
	z.must(submit("ordinary", patient(draft(2, day, 2*day))))
	z.must(submit("large", patient(instant(3, day, 2*day))))
	z.must(submit("small", patient(instant(2, day, 2*day))))
	z.wantLine("small")

	// Its place is that of its submission, and not of its approval.
	z.must(approve("ordinary"))
	z.wantLine("ordinary", "small")
	z.must(cancel("a"))
	z.wantGranted("ordinary", day, 2*day)

	for _, name := range []string{"small", "ordinary", "b"} {
		z.must(cancel(name))
	}
	want(z, "the large one waits for an operator", z.req("large").Waiting(), true)
	z.must(approve("large"))
	z.wantGranted("large", day, 2*day)
}

func TestOnlyALackOfRoomPutsARequestInLine(t *testing.T) {
	z := newZone(t, racks(4))
	z.must(submitAs("team-b", "hog", instant(4, day, 2*day)))
	z.limits.MonthlyGPUHours = new(200)
	z.refused(problem.KindQuota, "MONTHLY_GPU_HOURS", submit("dear", patient(instant(3, day, 2*day))))
	z.must(submit("r", patient(instant(2, day, 2*day))))

	// The budget is spent meanwhile, so the room is no use until that is refunded.
	z.must(submit("later", instant(1, 20*day, 21*day)))
	z.must(func(tx *state.Tx) error { return only(request.Cancel(tx, "team-b", "hog")) })
	z.wantLine("r")
	z.must(cancel("later"))
	z.wantGranted("r", day, 2*day)
}

func TestOneWhoseNameIsTakenMeanwhileIsDeclinedAndHoldsNobodyUp(t *testing.T) {
	z := newZone(t, racks(4))
	z.must(reserve("hog", 3, 0))
	named := patient(instant(2, day, 2*day))
	named.ReservationName = "taken"
	z.must(submit("first", named))
	z.must(submit("second", patient(instant(2, day, 2*day))))
	z.must(reserve("taken", 1, 0))
	z.must(remove("hog"))
	want(z, "the status", z.req("first").Status(), model.Declined)
	z.wantGranted("second", day, 2*day)
}

func TestThoseWhoseShapeDoesNotFitHoldNobodyUp(t *testing.T) {
	z := newZone(t, racks(4, 4))
	z.must(reserve("left", 4, 0))
	z.must(reserve("right", 4, 0))
	var line []string
	for i := range 12 {
		line = append(line, fmt.Sprint("dense-", i))
		z.must(submit(line[i], patient(instant(4, day, 2*day+time.Duration(i)*time.Hour, dense))))
	}
	z.must(submit("loose", patient(instant(4, day, 2*day))))
	z.must(resize("left", 2))
	z.wantLine(append(slices.Clone(line), "loose")...)
	z.must(resize("right", 2))
	z.wantGranted("loose", day, 2*day)
	z.wantLine(line...)
}

func TestOneChangeServesAllWhoFit(t *testing.T) {
	z := newZone(t, racks(18, 18))
	z.must(reserve("hog", 36, 0))
	for i := range 110 {
		z.must(submit(fmt.Sprint("r", i), patient(startingBy(3*day, instant(1, day, 2*day)))))
	}
	z.must(remove("hog"))
	z.wantGranted("r35", day, 2*day)
	z.wantGranted("r36", 2*day, 3*day)
	z.wantGranted("r107", 3*day, 4*day)
	z.wantLine("r108", "r109")
}

// crowded has more bookings than a calendar in which any freed room earns a re-pack.
func crowded(t *testing.T) *story {
	z := newZone(t, racks(4, 4))
	z.must(func(tx *state.Tx) (err error) {
		for i := range time.Duration(300) {
			err = cmp.Or(err, submit(fmt.Sprint("far-", int(i)), instant(1, 50*day+i*time.Hour, 50*day+(i+1)*time.Hour))(tx))
		}
		return err
	})
	return z
}

func TestAnHourThatIsAllThatAWaiterLacksServesItInALargeCalendar(t *testing.T) {
	for name, c := range map[string]struct {
		held    int
		options []option
	}{"its count": {4, nil}, "its shape": {2, []option{dense}}} {
		t.Run(name, func(t *testing.T) {
			z := crowded(t)
			z.must(reserve("left", 4, at(9*day)))
			z.must(reserve("hour", 1, at(day+time.Hour)))
			z.must(resize("left", c.held))
			z.must(submit("r", patient(instant(4, day, 5*day, c.options...))))
			z.wantLine("r")
			z.must(remove("hour"))
			z.wantGranted("r", day, 5*day)
		})
	}
}

// After each change, a newcomer who asks for what a waiter does must be refused.
func TestNobodyIsLeftWaitingForWhatANewcomerWouldGet(t *testing.T) {
	served := 0
	for seed := range uint64(6) {
		z, rng := newZone(t, racks(4, 4), racks(4)), rand.New(rand.NewPCG(seed, 7))
		z.limits = []state.Limits{{}, {MonthlyGPUHours: new(3000)}, {Hosts: map[string]int{machine: 7}}}[seed%3]
		z.must(configure(func(s *model.PoolSettings) { s.Turnaround = time.Duration(seed%2) * time.Hour }))
		hours := func(most int) time.Duration { return time.Duration(rng.IntN(most)) * time.Hour }
		for step := range 150 {
			start := z.Now.Sub(epoch) + hours(48)
			d := patient(startingBy(start+hours(24), instant(1+rng.IntN(6), start, start+time.Hour+hours(30))))
			_ = z.try(submitAs([]string{owner, "team-b", "team-c"}[rng.IntN(3)], fmt.Sprint("r", step), d))
			if held, before := slices.Collect(z.Reservations("", "")), len(z.WaitlistPlaces()); rng.IntN(3) == 0 {
				r := held[rng.IntN(len(held))]
				z.must(func(tx *state.Tx) error { return request.EndBooking(tx, r.Project, r.Name, request.ByOwner) })
				served += before - len(z.WaitlistPlaces())
			}
			z.goTo(z.Now.Add(hours(2)))
			for key := range z.WaitlistPlaces() {
				r := z.RequestByKey(key)
				same := r.Draft()
				same.Waitlist, same.Window = false, r.Window.MoveTo(max(r.Window.Start, z.Now))
				if submitAs(r.Project, "newcomer", same)(zone.Begin(z.State, z.env)) == nil {
					t.Fatalf("seed %d, step %d: %s waits for what a newcomer is granted", seed, step, key)
				}
			}
		}
	}
	if served < 50 {
		t.Errorf("only %d were served, which is too few to tell", served)
	}
}
