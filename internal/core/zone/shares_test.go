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
	"github.com/berth/berth/internal/core/zone/view"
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

func give(name string, gift model.Gift) func(*state.Tx) error {
	return func(tx *state.Tx) error { return only(request.Give(tx, owner, name, gift, request.ByOperator)) }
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
