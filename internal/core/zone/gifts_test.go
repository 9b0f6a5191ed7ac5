package zone_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/zone"
	"github.com/berth/berth/internal/core/zone/model"
	"github.com/berth/berth/internal/core/zone/request"
	"github.com/berth/berth/internal/core/zone/state"
	"github.com/berth/berth/internal/core/zone/view"
)

func give(name string, gift model.Gift) func(*state.Tx) error {
	return func(tx *state.Tx) error { return only(request.Give(tx, owner, name, gift, request.ByOperator)) }
}

func TestGivenHostsComeBackIntoTheirReservation(t *testing.T) {
	for name, options := range map[string][]option{"hosts": nil, "dense": {dense}, "slices": {slicesOf(2)}} {
		t.Run(name, func(t *testing.T) {
			z := slicedZone(t, racks(6))
			z.must(submit("train", instant(6, 0, 10*day, options...)))
			before := z.charged(0)
			z.must(give("train", model.Gift{To: "team-b", Count: 2, Until: at(2 * day)}))
			want(z, "what each has", [2]int{z.res("train").Count, z.ReservationByKey("team-b/train").Count}, [2]int{4, 2})
			want(z, "what the owner is charged", z.charged(0), before-before/3/5)
			if name != "slices" {
				z.refused(problem.KindCapacity, "", requestAs("other", "between", instant(1, 2*day, 3*day)))
			}
			z.goTo(at(2 * day))
			want(z, "what the owner has again", [2]int{z.res("train").Count, z.req("train").Count}, [2]int{6, 6})
			want(z, "the reservations", len(slices.Collect(z.Reservations("", ""))), 1)
			z.wantBooksToBalance()
		})
	}
}

func TestAWholeBookingComesBackUnderItsName(t *testing.T) {
	z := newZone(t, racks(2))
	z.must(configure(func(s *model.PoolSettings) { s.Turnaround = time.Hour }))
	z.must(reserve("train", 2, 0))
	z.must(give("train", model.Gift{To: "team-b", Until: at(day)}))
	want(z, "the receiver's time", z.BookingOf(z.ReservationByKey("team-b/train")).Window, timeline.Window{Start: at(time.Hour), End: at(23 * time.Hour)})
	z.must(fail("r1-1"))
	z.must(repair("r1-1"))
	z.goTo(at(5 * day))
	b := z.BookingOf(z.res("train"))
	want(z, "what is back", fmt.Sprint(b.NamedCount(), b.Window.Start, b.Window.End == timeline.Forever), fmt.Sprint(2, at(day), true))
}

func TestGivenHostsRestBeforeTheyComeBack(t *testing.T) {
	z := newZone(t, racks(3))
	z.must(configure(func(s *model.PoolSettings) { s.Turnaround = time.Hour }))
	z.must(reserve("train", 3, at(9*day)))
	z.must(give("train", model.Gift{To: "team-b", Count: 2, Until: at(day)}))
	z.goTo(at(day))
	want(z, "what the owner has again", z.BookingOf(z.res("train")).NamedCount(), 3)
}

func TestAGiftStopsNoWorkAndPassesTheGate(t *testing.T) {
	z := newZone(t, racks(3))
	z.must(reserve("train", 3, at(day)))
	z.must(all(runInstance(owner, "a", into("train")), runInstance(owner, "b", into("train"))))
	z.refused(problem.KindInvalid, "Only 1 of the booking's hosts are idle", give("train", model.Gift{To: "team-b", Count: 2}))
	z.refused(problem.KindInvalid, "no later than the booking's end", give("train", model.Gift{To: "team-b", Count: 1, Until: at(2 * day)}))
	z.limits.MonthlyGPUHours = new(95)
	z.refused(problem.KindQuota, "this needs 96", give("train", model.Gift{To: "team-b", Count: 1}))
	z.must(give("train", model.Gift{To: "team-b", Count: 1, Until: at(time.Hour)}))
	z.goTo(at(time.Hour))
	want(z, "what comes back over the owner's budget", z.res("train").Count, 3)
	z.wantRunning(owner, 2)
}

func TestABookingThatIsShortGivesHostsThatWork(t *testing.T) {
	z := newZone(t, racks(4))
	z.must(submit("train", instant(4, 0, 4*day)))
	z.must(fail("r1-4"))
	z.refused(problem.KindInvalid, "Only 3 of", give("train", model.Gift{To: "team-b"}))
	z.must(give("train", model.Gift{To: "team-b", Count: 2, Until: at(day)}))
	want(z, "what the receiver lacks", z.Shortfall(z.BookingOf(z.ReservationByKey("team-b/train"))), 0)
	z.goTo(at(day))
	b := z.BookingOf(z.res("train"))
	want(z, "what the owner has again, and lacks", [2]int{b.Count(), z.Shortfall(b)}, [2]int{4, 1})
}

func TestAGiftForLaterLeavesTheHostsWithTheGiverMeanwhile(t *testing.T) {
	z := newZone(t, racks(4))
	z.must(submit("train", instant(4, 0, 20*day)))
	before := z.charged(0)
	refusal := requestAs("team-b", "urgent", instant(1, 10*day, 11*day))(zone.Begin(z.State, z.env))
	z.must(give("train", request.MakeRoom(t.Context(), refusal)[0].Gift))
	want(z, "the receiver's time", z.BookingOf(z.ReservationByKey("team-b/train")).Window, timeline.Window{Start: at(10 * day), End: at(11 * day)})
	want(z, "what the giver has meanwhile", z.BookingOf(z.res("train-meanwhile")).NamedCount(), 1)
	want(z, "what the giver is charged", z.charged(0), before-4*24)
	z.goTo(at(11 * day))
	want(z, "what it has again", z.res("train").Count, 4)
}

func TestHostsThatAreAwayAreExtendedAndEndedWithTheirBooking(t *testing.T) {
	z := newZone(t, racks(8))
	for _, name := range []string{"longer", "ended"} {
		z.must(submit(name, instant(4, 0, 4*day)))
		z.must(give(name, model.Gift{To: "team-b", Count: 2, Until: at(day)}))
	}
	z.must(askUntil("longer", 7*day))
	z.must(endIn(owner, "ended"))
	z.goTo(at(5 * day))
	want(z, "what is extended", z.res("longer").Count, 4)
	want(z, "the return to what has ended", z.req("ended-back").Stage, model.Cancelled)
}

func TestAnOfferKeepsItsEndWhenTheBookingIsExtended(t *testing.T) {
	z := newZone(t, racks(2))
	z.must(submit("train", instant(2, 0, 2*day)))
	z.must(func(tx *state.Tx) error {
		return only(request.Offer(tx, owner, "train", model.Gift{To: "team-b", Until: at(2 * day)}))
	})
	z.must(askUntil("train", 9*day))
	z.must(func(tx *state.Tx) error { return only(request.Accept(tx, owner, "train", "team-b")) })
	want(z, "when they come back", z.BookingOf(z.res("train")).Window, timeline.Window{Start: at(2 * day), End: at(9 * day)})
}

func TestAMemberCannotGrowAnOperatorsGiftPastOneShare(t *testing.T) {
	z := newZone(t, racks(12))
	z.must(submit("train", instant(2, day, 4*day)))
	z.must(give("train", model.Gift{To: "team-b", Count: 1}))
	z.limits.HostsPerPerson, z.env.Caller, z.env.Tenant = new(2), "user:one@example.com", "team-b"
	growTo := func(count int) func(*state.Tx) error {
		return func(tx *state.Tx) error {
			return only(request.Update(tx, "team-b", "train", func(d *model.Draft) error { d.Count = count; return nil }))
		}
	}
	z.must(growTo(2))
	z.refused(problem.KindQuota, "One person can have 2", growTo(3))
}

func TestAnOfferIsToldWithItsOwnStart(t *testing.T) {
	gift := model.Gift{From: at(day), Until: at(2 * day)}
	z := newZone(t, racks(2))
	z.must(submit("train", instant(2, 0, 3*day)))
	before, tx := z.State, zone.Begin(z.State, z.env)
	gift.To = "team-b"
	if _, err := request.Offer(tx, owner, "train", gift); err != nil {
		t.Fatal(err)
	}
	after, changes := tx.Finish()
	events := view.Events(after, before, changes)
	want(z, "the time that is offered", events[0].Window, timeline.Window{Start: at(day), End: at(2 * day)})
}

func TestAGiftIsNoWayRoundTheReview(t *testing.T) {
	for name, gift := range map[string]model.Gift{
		"kept meanwhile": {From: at(9 * day)}, "all back": {Until: at(time.Hour)}, "part back": {Count: 3, Until: at(time.Hour)},
	} {
		t.Run(name, func(t *testing.T) {
			z := newZone(t, racks(8))
			z.limits.ReviewAbove = new(4)
			z.must(submit("train", instant(4, 0, 10*day)))
			gift.To = "team-b"
			z.must(give("train", gift))
			z.goTo(at(day))
			z.refused(problem.KindQuota, "would hold 5 at once", reserve("more", 1, at(2*day)))
		})
	}
}

func TestHostsThatAreAwayWaitForTheReviewOfAnExtension(t *testing.T) {
	for name, start := range map[string]time.Duration{"running": 0, "later": day} {
		t.Run(name, func(t *testing.T) {
			z := newZone(t, racks(8))
			z.limits.ReviewAbove = new(6)
			z.book("train", instant(8, start, 4*day))
			z.must(give("train", model.Gift{To: "team-b", Count: 4, Until: at(2 * day)}))
			z.must(askUntil("train", 7*day))
			ends := func() [2]timeline.Time {
				return [2]timeline.Time{z.EndOf(z.res("train")), z.EndOf(z.res("train-back"))}
			}
			want(z, "the ends before the review", ends(), [2]timeline.Time{at(4 * day), at(4 * day)})
			z.must(approve("train"))
			want(z, "the ends after it", ends(), [2]timeline.Time{at(7 * day), at(7 * day)})
			z.goTo(at(5 * day))
			want(z, "what is extended", z.res("train").Count, 8)
		})
	}
}

func TestEveryWayOfEndingABookingEndsTheReturnOfItsGift(t *testing.T) {
	for name, c := range map[string]struct {
		start time.Duration
		end   func(*state.Tx) error
	}{
		"ending the request":       {day, func(tx *state.Tx) error { return request.End(tx, owner, "train", request.ByOperator) }},
		"cancelling it":            {day, func(tx *state.Tx) error { return only(request.Cancel(tx, owner, "train")) }},
		"deleting it":              {day, func(tx *state.Tx) error { return only(request.Delete(tx, owner, "train")) }},
		"deleting the reservation": {0, remove("train")},
	} {
		t.Run(name, func(t *testing.T) {
			z := newZone(t, racks(4))
			if c.start == 0 {
				z.must(reserve("train", 4, at(4*day)))
			} else {
				z.must(submit("train", instant(4, c.start, 4*day)))
			}
			z.must(give("train", model.Gift{To: "team-b", Count: 2, Until: at(2 * day)}))
			if c.start > 0 {
				want(z, "the giver's note", z.req("train").Note(), "Partly given to project team-b by an operator.")
			}
			z.must(c.end)
			want(z, "the return", z.req("train-back").Stage, model.Cancelled)
			z.wantBooksToBalance()
		})
	}
}

func offer(name string, gift model.Gift) func(*state.Tx) error {
	return func(tx *state.Tx) error { return only(request.Offer(tx, owner, name, gift)) }
}

func accept(name string) func(*state.Tx) error {
	return func(tx *state.Tx) error { return only(request.Accept(tx, owner, name, "team-b")) }
}

func TestAnOfferGivesTheTimeThatItShows(t *testing.T) {
	for name, start := range map[string]time.Duration{"running": 0, "later": day} {
		t.Run(name, func(t *testing.T) {
			z := newZone(t, racks(2))
			z.must(configure(func(s *model.PoolSettings) { s.Turnaround = time.Hour }))
			z.must(submit("train", instant(2, start, 3*day)))
			z.must(offer("train", model.Gift{To: "team-b", Until: at(2 * day)}))
			z.must(askUntil("train", 4*day))
			shown := z.OfferWindow(z.res("train"), z.Now)
			z.must(accept("train"))
			want(z, "the time", z.BookingOf(z.ReservationByKey("team-b/train")).Window, shown)
		})
	}
}

func TestAnOfferStaysWithinItsOrganization(t *testing.T) {
	z := newZone(t, racks(2))
	z.must(submit("train", instant(2, 0, 3*day)))
	z.must(offer("train", model.Gift{To: "team-b"}))
	z.must(func(tx *state.Tx) error { zone.MoveProject(tx, "team-b", "science", "arts"); return nil })
	z.refused(problem.KindNotFound, "", accept("train"))
	z.env.CheckConsumer = func(_, _ string) error { return problem.New(problem.KindInvalid, "elsewhere") }
	z.refused(problem.KindInvalid, "no such project in the organization", offer("train", model.Gift{To: "team-b"}))
	z.must(give("train", model.Gift{To: "team-b"}))
}

func TestAWholeBookingComesBackWithItsSettings(t *testing.T) {
	z := newZone(t, racks(2))
	z.must(reserve("train", 2, at(9*day)))
	z.must(func(tx *state.Tx) error {
		r := *z.res("train")
		r.Description, r.ServiceSharing, r.Protection = "The big run", true, "CAPACITY_OPTIMIZED"
		tx.Put(&r)
		return nil
	})
	z.must(give("train", model.Gift{To: "team-b", Until: at(day)}))
	z.goTo(at(day))
	r := z.res("train")
	want(z, "its settings", fmt.Sprintln(r.Description, r.ServiceSharing, r.Protection), "The big run true CAPACITY_OPTIMIZED\n")
}
