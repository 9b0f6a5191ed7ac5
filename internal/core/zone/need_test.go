package zone_test

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/zone"
	"github.com/berth/berth/internal/core/zone/model"
	"github.com/berth/berth/internal/core/zone/request"
	"github.com/berth/berth/internal/core/zone/state"
)

func bookNeed(n request.Need) func(*state.Tx) error {
	return func(tx *state.Tx) error {
		tx.Env.Caller = "user:dev@example.com"
		return only(request.Book(tx, owner, n))
	}
}

func bookable(percent int) func(*state.Tx) error {
	return configure(func(s *model.PoolSettings) { s.Spares.QueuePercent = 100 - percent })
}

func horizon(ahead time.Duration) func(*state.Tx) error {
	return configure(func(s *model.PoolSettings) { s.Horizon = ahead })
}

func TestANeedGetsTheSmallestSizeThatMeetsIt(t *testing.T) {
	for gpus, size := range map[int]string{1: "1 x 1", 2: "1 x 2", 3: "1 x 4", 4: "1 x 4", 5: "2 x 4", 9: "3 x 4"} {
		z := slicedZone(t, racks(4))
		z.must(bookNeed(request.Need{GPUs: gpus, Length: time.Hour}))
		r := z.res("dev-1")
		want(z, fmt.Sprint("the size for ", gpus), fmt.Sprint(r.Count, " x ", r.Machine.GPUs), size)
		z.goTo(at(time.Hour))
		want(z, "whether it has ended", z.res("dev-1") == nil, true)
	}
}

func TestANeedsNameIsFreeOnceItsBookingIsOver(t *testing.T) {
	z, try := newZone(t, racks(4)), bookNeed(request.Need{Name: "try", Hosts: 1, Length: time.Hour})
	z.must(try)
	z.refused(problem.KindExists, "already has a booking named try", try)
	z.goTo(at(time.Hour))
	z.must(try)
	want(z, "its start", z.req("try").Window.Start, at(time.Hour))

	z.must(requestAs(owner, "theirs", instant(1, time.Hour, 2*time.Hour)))
	z.goTo(at(2 * time.Hour))
	z.refused(problem.KindExists, "theirs", bookNeed(request.Need{Name: "theirs", Hosts: 1, Length: time.Hour}))
	z.refused(problem.KindInvalid, "Try my-run.", bookNeed(request.Need{Name: "My Run", Hosts: 1, Length: time.Hour}))
}

func TestANeedsTimeBeginsWithItsApproval(t *testing.T) {
	z := newZone(t, racks(4))
	z.limits.ReviewAbove = new(0)
	z.must(bookNeed(request.Need{Name: "big", Hosts: 1, Length: time.Hour}))
	z.goTo(at(day))
	z.must(approve("big"))
	want(z, "its window", z.req("big").Window, timeline.Window{Start: at(day), End: at(day + time.Hour)})
}

func (z *story) alternatives(n request.Need) (all map[string]request.Need) {
	all = map[string]request.Need{}
	tx := zone.Begin(z.State, z.env)
	for _, alt := range request.Alternatives(z.t.Context(), tx, owner, n, z.Now) {
		all[alt.Change] = alt.Need
	}
	return all
}

func TestARefusedNeedHasTheNearestThatWork(t *testing.T) {
	z := slicedZone(t, racks(3))
	z.must(requestAs("team-b", "half", instant(1, 0, day, slicesOf(2))))
	z.must(requestAs("team-b", "soon", instant(2, 2*time.Hour, 5*time.Hour+time.Second)))
	need := request.Need{GPUs: 8, Length: 4 * time.Hour}
	z.refused(problem.KindCapacity, "no room for 2 nodes with 8 gb200 GPUs", bookNeed(need))

	near := z.alternatives(need)
	want(z, "how many there are", len(near), 3)
	want(z, "the later start", near["LATER"].Start, at(5*time.Hour+time.Minute))
	want(z, "the most GPUs", near["FEWER"].GPUs, 2)
	want(z, "the longest time", near["SHORTER"].Length, 2*time.Hour)
	want(z, "a wait that would only book the later start", near["WAITLIST"], request.Need{})
	need.Start = at(time.Hour)
	want(z, "whether one with a start may wait", z.alternatives(need)["WAITLIST"].Waitlist, true)
	want(z, "what more than the pool may wait for", z.alternatives(request.Need{Hosts: 4, Length: day})["WAITLIST"], request.Need{})
}

func TestEveryAlternativeIsGranted(t *testing.T) {
	rng, offered := rand.New(rand.NewPCG(27, 1)), 0
	for range 12 {
		z := slicedZone(t, racks(4, 4))
		z.limits = state.Limits{Hosts: map[string]int{state.EveryPool: 3 + rng.IntN(4)}, MonthlyGPUHours: new(100 + rng.IntN(600))}
		z.must(all(bookable(75), horizon(2*day), fail("r2-1")))
		for range 12 {
			need := request.Need{GPUs: 1 + rng.IntN(20), Length: time.Duration(1+rng.IntN(12)) * time.Hour, Dense: rng.IntN(3) == 0}
			if z.try(bookNeed(need)) == nil {
				continue
			}
			for change, near := range z.alternatives(need) {
				r, err := request.Book(zone.Begin(z.State, z.env), owner, near)
				if offered++; err != nil || r.Reservation == "" && change != "WAITLIST" {
					t.Errorf("%s %+v, for %+v, is not granted: %v", change, near, need, err)
				}
			}
		}
	}
	if offered < 50 {
		t.Errorf("only %d were offered", offered)
	}
}

func TestANeedWaitsForAWeekOrToTheHorizon(t *testing.T) {
	z := newZone(t, racks(1))
	z.must(requestAs("team-b", "hog", instant(1, 0, 30*day)))
	z.must(bookNeed(request.Need{Name: "week", Hosts: 1, Length: time.Hour, Flexibility: model.Flexibility{Waitlist: true}}))
	z.must(horizon(2 * day))
	z.must(bookNeed(request.Need{Name: "near", Hosts: 1, Length: time.Hour, Flexibility: model.Flexibility{Waitlist: true}}))
	want(z, "the latest starts", [2]timeline.Time{z.req("week").LatestStart, z.req("near").LatestStart}, [2]timeline.Time{at(7 * day), at(2 * day)})
	z.goTo(at(day))
	z.must(func(tx *state.Tx) error { return request.EndBooking(tx, "team-b", "hog", request.ByOwner) })
	want(z, "the starts", [2]timeline.Time{z.req("week").Window.Start, z.req("near").Window.Start}, [2]timeline.Time{at(day), at(day + time.Hour)})
}

func TestOnlyAPoolsBookableShareIsSold(t *testing.T) {
	z := slicedZone(t, racks(4, 4))
	z.must(bookable(50))
	z.must(reserve("whole", 3, at(day)))
	z.must(reserve("part", 1, at(day), slicesOf(1)))
	z.refused(problem.KindCapacity, "At most 50% of the pool", reserve("more", 1, at(day)))
	z.must(reserve("rest", 3, at(day), slicesOf(1)))
	z.refused(problem.KindCapacity, "", reserve("over", 1, at(day), slicesOf(1)))

	// What is left to the queue heals a booking.
	z.must(fail(z.BookingOf(z.res("whole")).Slots()[0].Host))
	want(z, "what it lacks", z.Shortfall(z.BookingOf(z.res("whole"))), 0)

	z.must(submit("waits", patient(instant(1, 0, time.Hour))))
	want(z, "whether it waits", z.req("waits").Waitlisted, true)
	z.must(bookable(100))
	want(z, "whether it still waits", z.req("waits").Waitlisted, false)
	z.must(bookable(10))
	want(z, "what a smaller share takes", z.Shortfall(z.BookingOf(z.res("whole"))), 0)
}

func TestNothingStartsBeyondAPoolsHorizon(t *testing.T) {
	z := newZone(t, racks(2))
	z.must(horizon(10 * day))
	z.must(submit("last", instant(1, 10*day, 20*day)))
	z.refused(problem.KindInvalid, "at most 10d ahead", submit("far", instant(1, 10*day+time.Second, 11*day)))
	z.refused(problem.KindInvalid, "at most 10d ahead", submit("flexible", startingBy(11*day, instant(1, day, 2*day))))
	z.must(askUntil("last", 30*day))

	z.must(createSeries("s", 1, "FREQ=WEEKLY;COUNT=4", inCalendarMode))
	booked := func() int { return len(z.RequestsOf(state.Series.In(z.State).Get(owner + "/s"))) }
	want(z, "the dates within it", booked(), 2)
	z.goTo(at(6 * day))
	want(z, "the dates six days on", booked(), 3)
}
