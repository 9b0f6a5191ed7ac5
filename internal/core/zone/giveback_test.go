package zone_test

import (
	"testing"
	"time"

	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/core/zone/model"
	"github.com/berth/berth/internal/core/zone/request"
	"github.com/berth/berth/internal/core/zone/state"
)

func endAs(by request.Party, name string) func(*state.Tx) error {
	return func(tx *state.Tx) error { return request.EndBooking(tx, owner, name, by) }
}

func shrinkAs(by request.Party, name string, count int) func(*state.Tx) error {
	return func(tx *state.Tx) error { return only(request.ShrinkBooking(tx, owner, name, count, by)) }
}

func TestTheOwnerEndsABookingAtEveryStage(t *testing.T) {
	for _, c := range []struct {
		stage, then model.Stage
		at          time.Duration
	}{
		{model.Approved, model.Cancelled, time.Hour},
		{model.Locked, model.Cancelled, day - 2*time.Minute},
		{model.Provisioning, model.Cancelled, day - time.Second},
		{model.Fulfilled, model.Fulfilled, 2 * day},
	} {
		z := newZone(t, racks(4))
		d := instant(4, day, 5*day)
		d.ReservationName = "hosts"
		z.must(submit("r", d))
		z.goTo(at(c.at))
		want(z, "the stage", z.req("r").Stage, c.stage)
		z.must(endAs(request.ByOwner, "r"))
		want(z, "the stage after", z.req("r").Stage, c.then)
		want(z, "the note", z.req("r").Note(), "Ended early by its owner.")
		want(z, "the reservation", z.res("hosts"), nil)
		z.must(reserve("next", 4, 0))
		z.must(discard("r"))
	}
}

func TestEndingWarnsOfTheInstancesThatItStops(t *testing.T) {
	z := newZone(t, racks(2))
	z.must(reserve("r", 2, at(day)))
	z.must(runInstance(owner, "vm", into("r")))
	z.wantWarning("stopped unless they can run elsewhere: 1", endAs(request.ByOwner, "r"))
	z.refused(problem.KindNotFound, "reservations/r", endAs(request.ByOwner, "r"))
}

func TestTheOwnerShrinksARequestBeforeAndAfterItsStart(t *testing.T) {
	z := newZone(t, racks(4, 4))
	z.book("r", draft(6, day, 5*day))
	z.must(amend("r", func(d *model.Draft) { d.Count = 8 }))
	z.must(approve("r"))
	z.events = nil

	z.must(shrinkAs(request.ByOwner, "r", 6))
	z.wantEvents()
	want(z, "the request's count", z.req("r").Count, 6)
	z.goTo(at(day))
	z.wantFreePerRack(0, 2)

	z.must(runInstance(owner, "a", into("r")))
	z.must(runInstance(owner, "b", into("r")))
	z.refused(problem.KindState, "Until its end time", resize("r", 4))
	z.refused(problem.KindInvalid, "in use count, which is 2", shrinkAs(request.ByOwner, "r", 1))
	z.refused(problem.KindInvalid, "end the booking", shrinkAs(request.ByOwner, "r", 0))
	z.refused(problem.KindInvalid, "only 6 hosts", shrinkAs(request.ByOwner, "r", 7))
	z.events = nil
	z.must(shrinkAs(request.ByOwner, "r", 4))
	z.wantEvents()
	z.wantFreePerRack(0, 4)
	want(z, "the status", z.req("r").Status(), model.Fulfilled)
}

func TestShrinkingIsNotUndoneByAnAmendmentInReview(t *testing.T) {
	z := newZone(t, racks(4))
	z.book("r", draft(4, day, 2*day))
	z.must(askUntil("r", 3*day))
	z.must(shrinkAs(request.ByOwner, "r", 2))
	z.must(approve("r"))
	z.wantGranted("r", day, 3*day)
	want(z, "the count", z.res("r").Count, 2)
}

func TestARequestsHistorySaysWhenAnOperatorTookHostsBack(t *testing.T) {
	z := newZone(t, racks(4))
	z.must(submit("r", instant(4, 0, day)))
	z.must(shrinkAs(request.ByOperator, "r", 2))
	want(z, "the note", z.req("r").Note(), "Shrunk by an operator.")
	z.must(endAs(request.ByOperator, "r"))
	want(z, "the note", z.req("r").Note(), "Ended early by an operator.")
}

func endRequest(name string) func(*state.Tx) error {
	return func(tx *state.Tx) error { return request.End(tx, owner, name, request.ByOwner) }
}

func TestACommandOnRequestsLeavesARunningReservationAlone(t *testing.T) {
	withdraw := func(tx *state.Tx) error { return only(request.WithdrawAmendment(tx, owner, "job")) }
	askForLonger := func(tx *state.Tx) error {
		_, _, err := request.ExtendBooking(tx, owner, "job", at(2*day), request.ByOwner)
		return err
	}
	z := newZone(t, racks(2))
	z.must(reserve("job", 2, at(day)))
	z.refused(problem.KindNotFound, "futureReservations/job", endRequest("job"))
	z.limits.ReviewAbove = new(1)
	for _, takeBack := range []func(*state.Tx) error{endRequest("job"), withdraw} {
		z.must(askForLonger)
		want(z, "the requests that wait", len(z.Waiting()), 1)
		z.must(takeBack)
		want(z, "the requests that wait", len(z.Waiting()), 0)
		want(z, "the reservation's end", z.EndOf(z.res("job")), at(day))
	}
	z.refused(problem.KindState, "only asks to extend", func(tx *state.Tx) error { return only(tx.RequestedReservation(owner, "job")) })

	z = newZone(t, racks(2))
	z.book("job", draft(2, 0, day))
	z.must(askForLonger)
	z.refused(problem.KindState, "'berth requests withdraw job' takes back", endRequest("job"))
	z.must(withdraw)
	want(z, "the request", z.req("job").Status(), model.Fulfilled)
}
