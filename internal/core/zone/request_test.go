package zone_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/zone"
	"github.com/berth/berth/internal/core/zone/calendar"
	"github.com/berth/berth/internal/core/zone/model"
	"github.com/berth/berth/internal/core/zone/request"
	"github.com/berth/berth/internal/core/zone/reservation"
	"github.com/berth/berth/internal/core/zone/state"
	"github.com/berth/berth/internal/core/zone/view"
)

func cancel(name string) func(*state.Tx) error {
	return func(tx *state.Tx) error { return only(request.Cancel(tx, owner, name)) }
}

func decline(name string) func(*state.Tx) error {
	return func(tx *state.Tx) error { return only(request.Decline(tx, owner, name, "No.")) }
}

func discard(name string) func(*state.Tx) error {
	return func(tx *state.Tx) error { return only(request.Delete(tx, owner, name)) }
}

func TestRequestLivesFromDraftToItsEnd(t *testing.T) {
	z := newZone(t, racks(4))
	d := draft(4, day, 2*day)
	d.Submit = false
	z.must(submit("fr", d))
	z.refused(problem.KindState, "DRAFTING", approve("fr"))
	z.must(amend("fr", func(d *model.Draft) { d.Submit = true }))
	z.refused(problem.KindState, "PENDING_APPROVAL", amend("fr", func(d *model.Draft) { d.Count = 1 }))
	want(z, "for sale while pending", z.ForSale(machine, d.Window), 4)
	z.must(decline("fr"))
	want(z, "reason", z.req("fr").Note(), "No.")
	z.must(amend("fr", func(d *model.Draft) { d.Count = 3 }))
	z.must(approve("fr"))
	want(z, "hosts before the start", view.Of(z.State, z.res("fr")).Count, 0)
	z.refused(problem.KindTargetFull, "", runInstance(owner, "vm", into("fr")))
	z.refused(problem.KindState, "before its start", edit("fr", reservation.Edit{ServiceSharing: new(true)}))

	z.goTo(at(day - 5*time.Minute))
	z.refused(problem.KindState, "locked", cancel("fr"))
	z.refused(problem.KindState, "locked", discard("fr"))
	z.goTo(at(day))
	z.must(runInstance(owner, "vm", into("fr")))
	z.must(edit("fr", reservation.Edit{ServiceSharing: new(true), Emergent: new(true)}))
	z.refused(problem.KindState, "Until its end", resize("fr", 4))
	z.refused(problem.KindState, "Until its end", remove("fr"))
	z.refused(problem.KindState, "Until its end", edit("fr", reservation.Edit{AddConsumers: []string{"team-b"}}))

	z.goTo(at(2 * day))
	want(z, "reservation exists after the end", z.res("fr") != nil, false)
	var stages []model.Stage
	for _, step := range z.req("fr").History {
		stages = append(stages, step.Stage)
	}
	want(z, "history", fmt.Sprint(stages), "[DRAFTING PENDING_APPROVAL DECLINED PENDING_APPROVAL APPROVED PROCURING PROVISIONING FULFILLED]")
	z.must(discard("fr"))
}

func TestWithoutAutoDeleteTheBookingIsOpenEnded(t *testing.T) {
	z := newZone(t, racks(4))
	d := draft(4, day, 2*day)
	d.AutoDelete, d.NamePrefix = false, "team"
	z.book("fr", d)
	z.must(submit("after", draft(1, 100*day, 101*day)))
	z.refused(problem.KindCapacity, "no later start", approve("after"))
	z.goTo(at(2 * day))
	z.must(discard("fr"))
	z.must(resize("team-20270102-0001", 3))
	z.must(approve("after"))
}

func TestOldPromiseStandsUntilTheAmendmentIsApproved(t *testing.T) {
	z := newZone(t, racks(4))
	z.book("fr", draft(2, day, 2*day))
	id := z.res("fr").ID
	z.must(amend("fr", func(d *model.Draft) { d.Count = 5 }))
	want(z, "status", z.req("fr").Status(), model.InReview)
	z.refused(problem.KindState, "one amendment", amend("fr", func(d *model.Draft) { d.Count = 3 }))
	z.refused(problem.KindCapacity, "", approve("fr"))
	z.wantPlan("fr", "r1:2")
	z.must(decline("fr"))
	want(z, "count after a decline", z.req("fr").Latest().Count, 2)
	want(z, "status", z.req("fr").Status(), model.Approved)

	z.must(amend("fr", func(d *model.Draft) { d.Count = 4 })) // it fits only in place of the old one
	z.must(approve("fr"))
	z.wantPlan("fr", "r1:4")
	want(z, "reservation's id", z.res("fr").ID, id)

	z.must(amend("fr", func(d *model.Draft) { d.Count = 1 }))
	z.goTo(at(day))
	want(z, "an undecided amendment", z.req("fr").AmendmentOutcome, model.AmendmentDeclined)
	want(z, "delivered", z.req("fr").Delivered, 4)
}

func TestNameChangesAtOnceAndALaterDeletionMustStillFit(t *testing.T) {
	z := newZone(t, racks(4))
	z.book("fr", draft(4, day, 2*day))
	z.book("next", draft(4, 3*day, 4*day))
	z.must(amend("fr", func(d *model.Draft) { d.AutoDelete = false }))
	z.refused(problem.KindCapacity, "", approve("fr"))
	z.must(decline("fr"))
	z.must(amend("fr", func(d *model.Draft) { d.ReservationName = "renamed" }))
	want(z, "status", z.req("fr").Status(), model.Approved)
	z.must(amend("fr", func(d *model.Draft) { d.DeleteAt = at(3 * day) }))
	z.must(approve("fr"))
	want(z, "end", z.BookingOf(z.res("renamed")).Window.End, at(3*day))
	z.must(cancel("fr"))
	want(z, "reservation exists after cancelling", z.res("renamed") != nil, false)
	z.refused(problem.KindState, "CANCELLED", amend("fr", func(d *model.Draft) { d.Description = "x" }))
}

func TestCalendarModeAndSmallRequestsAreDecidedAtOnce(t *testing.T) {
	z := newZone(t, racks(4))
	d := draft(3, day, 2*day)
	d.Calendar, d.AutoDelete = true, false
	z.must(submit("calendar", d))
	want(z, "end", z.BookingOf(z.res("calendar")).Window.End, at(2*day))
	z.refused(problem.KindCapacity, "", submit("no-room", d))

	z.limits.AutoApprove = 2
	for name, c := range map[string]struct {
		draft model.Draft
		stage model.Stage
	}{
		"small":   {draft(2, 5*day, 6*day), model.Approved},
		"large":   {draft(3, 7*day, 8*day), model.PendingApproval},
		"crowded": {draft(2, day, 2*day), model.PendingApproval},
	} {
		z.must(submit(name, c.draft))
		want(z, name, z.req(name).Stage, c.stage)
	}
}

func TestABookingKeepsItsIDThroughARenameAndAnAmendment(t *testing.T) {
	z := newZone(t, racks(4, 4))
	z.book("fr", draft(2, day, 2*day))
	id := z.BookingOf(z.res("fr")).ID

	z.must(amend("fr", func(d *model.Draft) { d.ReservationName = "train" }))
	want(z, "the old name is free", z.res("fr") == nil, true)
	want(z, "id after the rename", z.BookingOf(z.res("train")).ID, id)

	// Fewer hosts keep their place. More, at another time, are booked anew.
	for _, amended := range []model.Draft{draft(1, day, 2*day), draft(6, 3*day, 4*day)} {
		z.must(amend("fr", func(d *model.Draft) { d.RequestSpec = amended.RequestSpec }))
		z.must(approve("fr"))
		b := z.BookingOf(z.res("train"))
		want(z, "count", b.Count(), amended.Count)
		want(z, "id after the amendment", b.ID, id)
	}

	z.must(cancel("fr"))
	z.book("train", draft(6, 3*day, 4*day))
	want(z, "another booking of that name has the same id", z.BookingOf(z.res("train")).ID == id, false)
}

func TestApprovalRepacksAndSaysWhatMoved(t *testing.T) {
	z := newZone(t, racks(4, 4))
	z.book("a", draft(4, day, 3*day, dense))
	z.book("b", draft(4, 2*day, 4*day, dense))
	z.must(cancel("a"))
	z.book("c", draft(4, 5*day, 6*day, dense))
	z.wantPlan("b", "r2:4")
	z.wantPlan("c", "r1:4")
	z.must(submit("long", draft(4, 3*day, 6*day, dense)))
	z.must(func(tx *state.Tx) error {
		r, err := request.Approve(tx, owner, "long", false)
		want(z, "moves", len(calendar.Moves(tx, tx.ReservationFor(r))), 1)
		return err
	})
}

func TestApproverCanLoosenDense(t *testing.T) {
	z := newZone(t, racks(4, 4))
	z.must(reserve("a", 4, 0))
	z.must(reserve("b", 2, 0))
	z.must(resize("a", 2))
	z.must(submit("fr", draft(4, day, 2*day, dense)))
	z.refused(problem.KindCapacity, "fragmented", approve("fr"))
	z.must(func(tx *state.Tx) error { return only(request.Approve(tx, owner, "fr", true)) })
	z.wantPlan("fr", "r1:2 r2:2")
}

func TestExtendingMovesLaterBookingsButBreaksNone(t *testing.T) {
	z := newZone(t, racks(4, 4))
	extend := func(end time.Duration) func(*state.Tx) error {
		return extendAsOperator("running", at(end))
	}
	z.book("running", draft(4, 0, 2*day, dense))
	z.book("next", draft(4, 2*day, 3*day, dense))
	z.book("all", draft(8, 4*day, 5*day))
	z.wantPlan("next", "r1:4")
	z.must(extend(3 * day))
	z.wantPlan("next", "r2:4")
	z.refused(problem.KindCapacity, "beyond 2027-01-05", extend(4*day+time.Second))
	want(z, "request's end", z.req("running").Window.End, at(3*day))
	z.goTo(at(day))
	z.must(func(tx *state.Tx) error { return request.EndBooking(tx, owner, "running", request.ByOperator) })
	z.wantFreePerRack(4, 4)
	z.must(discard("running"))
}

func TestBadWindowsNameTheirField(t *testing.T) {
	z := newZone(t, racks(4))
	z.refused(problem.KindInvalid, "resource.timeWindow.startTime", submit("fr", draft(1, -day, day)))
	z.refused(problem.KindInvalid, "resource.timeWindow.endTime", submit("fr", draft(1, 2*day, day)))
	z.refused(problem.KindInvalid, "resource.timeWindow.endTime", submit("fr", draft(1, day, day)))
	z.refused(problem.KindInvalid, "horizon", submit("fr", draft(1, day, state.Horizon+1)))
}

func TestPendingRequestLapsesAtItsEnd(t *testing.T) {
	z := newZone(t, racks(4))
	z.must(submit("late", draft(1, day, 3*day)))
	z.must(submit("never", draft(1, day, 3*day)))
	z.goTo(at(2 * day))
	z.must(approve("late"))
	want(z, "approved late", z.req("late").Stage, model.Fulfilled)
	z.goTo(at(3 * day))
	want(z, "left waiting", z.req("never").Stage, model.Declined)
}

func TestFoundWindowsCanBeBooked(t *testing.T) {
	z := newZone(t, racks(4, 4))
	z.book("a", draft(8, day, 2*day))
	z.book("b", draft(6, 3*day, 6*day))
	windows, err := calendar.FindWindows(t.Context(), zone.Begin(z.State, z.env), calendar.Search{MachineType: machine, Count: 4,
		Dense: true, Duration: day, Longest: 3 * day, Limit: 3})
	want(z, "error", err, nil)
	gaps := []timeline.Window{{Start: at(0), End: at(day)}, {Start: at(2 * day), End: at(3 * day)}, {Start: at(6 * day), End: at(9 * day)}}
	want(z, "windows", fmt.Sprint(windows), fmt.Sprint(gaps))
	for i, w := range windows {
		z.book(fmt.Sprint("found", i), draft(4, w.Start.Sub(epoch), w.End.Sub(epoch), dense))
	}
}

func TestWhateverKeepsTheHostsLongerIsAnAmendment(t *testing.T) {
	for name, lengthen := range map[string]func(*model.Draft){
		"no auto-delete":      func(d *model.Draft) { d.AutoDelete = false },
		"a later delete time": func(d *model.Draft) { d.DeleteAt = at(300 * day) },
	} {
		t.Run(name, func(t *testing.T) {
			z := newZone(t, racks(4))
			end := func() timeline.Time { return z.BookingOf(z.res("fr")).Window.End }
			z.book("fr", draft(4, day, 8*day))
			z.must(amend("fr", lengthen))
			want(z, "status", z.req("fr").Status(), model.InReview)
			z.must(amend("fr", func(d *model.Draft) { d.Description = "It still waits." }))
			z.refused(problem.KindState, "one amendment", amend("fr", func(d *model.Draft) { d.AutoDelete, d.DeleteAt = true, at(9*day) }))
			want(z, "end while in review", end(), at(8*day))
			z.must(decline("fr"))
			want(z, "options after a decline", z.req("fr").Draft().Options, model.Options{AutoDelete: true})

			z.must(amend("fr", lengthen))
			z.must(amend("fr", func(d *model.Draft) { d.AutoDelete, d.DeleteAt = true, 0 }))
			want(z, "status once it is taken back", z.req("fr").Status(), model.Approved)

			z.must(amend("fr", func(d *model.Draft) { d.Count = 3 }))
			z.refused(problem.KindState, "one amendment", amend("fr", lengthen))
			z.must(approve("fr"))
			z.must(amend("fr", lengthen))
			z.must(approve("fr"))
			want(z, "longer once approved", end() > at(8*day), true)

			z.must(amend("fr", func(d *model.Draft) { d.AutoDelete, d.DeleteAt = true, at(9*day) }))
			want(z, "end after shortening, which needs no review", end(), at(9*day))
		})
	}
}
