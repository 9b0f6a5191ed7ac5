package zone_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/core/zone/instance"
	"github.com/berth/berth/internal/core/zone/launch"
	"github.com/berth/berth/internal/core/zone/model"
	"github.com/berth/berth/internal/core/zone/reservation"
	"github.com/berth/berth/internal/core/zone/state"
)

// underReview has a reservation and a request of three hosts each, from before a review above two.
func underReview(t *testing.T) *story {
	z := newZone(t, racks(18))
	z.must(reserve("direct", 3, at(2*day)))
	z.must(submit("asked", instant(3, day, 2*day)))
	z.limits = state.Limits{ReviewAbove: new(2), AutoApprove: 18}
	return z
}

func TestWhatIsLargerThanTheReviewSizeWaits(t *testing.T) {
	for name, c := range map[string]struct {
		ask     func(*state.Tx) error
		request string
	}{
		"calendar mode":        {submit("new", instant(3, day, 2*day)), "new"},
		"automatic approval":   {submit("new", draft(3, day, 2*day)), "new"},
		"a flexible start":     {submit("new", startingBy(5*day, instant(3, day, 2*day))), "new"},
		"a series":             {createSeries("s", 3, "FREQ=DAILY", inCalendarMode), "s-20270102-0900"},
		"more hosts":           {amend("asked", func(d *model.Draft) { d.Count = 4 }), "asked"},
		"another time":         {amend("asked", func(d *model.Draft) { d.Window = d.Window.MoveTo(at(5 * day)) }), "asked"},
		"a later delete time":  {amend("asked", func(d *model.Draft) { d.DeleteAt = at(5 * day) }), "asked"},
		"extending a request":  {askUntil("asked", 5*day), "asked"},
		"extending what it is": {askUntil("direct", 5*day), "direct"},
	} {
		t.Run(name, func(t *testing.T) {
			z := underReview(t)
			before := z.charged(0)
			z.must(c.ask)
			want(z, "it waits", z.req(c.request).Waiting(), true)
			want(z, "the hours booked", z.charged(0), before)
			z.must(approve(c.request))
			want(z, "it still waits", z.req(c.request).Waiting(), false)
		})
	}
}

func TestDroppingAutoDeleteIsReviewed(t *testing.T) {
	z := newZone(t, racks(4))
	z.limits.AutoApprove = 4
	z.must(submit("r", draft(3, day, 2*day)))
	z.limits.ReviewAbove = new(2)
	z.must(amend("r", func(d *model.Draft) { d.AutoDelete = false }))
	want(z, "the status", z.req("r").Status(), model.InReview)
	z.wantBookedUntil("r", 2*day)
}

func TestWhatCannotWaitForAReviewIsRefusedWithAdvice(t *testing.T) {
	z := underReview(t)
	bulk := func(count int) func(*state.Tx) error {
		b := launch.Bulk{Project: owner, Least: count}
		for i := range count {
			b.Instances = append(b.Instances, instance.Spec{Name: fmt.Sprint("vm", i), Launch: anywhere()})
		}
		return func(tx *state.Tx) error { return only(launch.CreateInstances([]*state.Tx{tx}, b)) }
	}
	z.refused(problem.KindQuota, "HOSTS_WITHOUT_REVIEW", reserve("large", 3, at(day)))
	z.refused(problem.KindQuota, "berth bookings extend", edit("direct", reservation.Edit{Expiry: &reservation.Expiry{At: at(3 * day)}}))
	z.refused(problem.KindQuota, "berth bookings extend", edit("direct", reservation.Edit{Expiry: &reservation.Expiry{}}))

	z.goTo(at(2 * day))
	z.must(reserve("small", 2, 0))
	z.refused(problem.KindQuota, "Ask with a future reservation", resize("small", 3))
	z.must(remove("small"))
	z.refused(problem.KindQuota, "Ask with a future reservation", bulk(3))
	z.must(bulk(2))
}

func TestGivingBackNeedsNoReview(t *testing.T) {
	z := underReview(t)
	z.limits.ReviewAbove = new(0)
	z.must(edit("direct", reservation.Edit{Expiry: &reservation.Expiry{At: at(day)}}))
	z.must(resize("direct", 2))
	z.must(amend("asked", func(d *model.Draft) { d.Count = 2 }))
	want(z, "the count", z.res("asked").Count, 2)
}

func TestSmallBookingsAddUpToAReview(t *testing.T) {
	z := slicedZone(t, racks(18))
	z.limits.ReviewAbove = new(2)
	z.book("approved", draft(8, 0, 9*day))
	z.must(reserve("a", 1, at(day)))
	z.must(reserve("b", 4, at(2*day), slicesOf(1)))
	z.refused(problem.KindQuota, "would hold 3 at once", reserve("c", 1, at(day), slicesOf(1)))
	z.refused(problem.KindQuota, "would hold 3 at once", runInstance(owner, "vm", anywhere()))

	z.must(submit("later", instant(1, day, 3*day)))
	z.must(submit("too-many", instant(1, day, 3*day)))
	want(z, "whether the next waits", z.req("too-many").Waiting(), true)
	z.must(approve("too-many"))
	z.must(submit("after-b", instant(1, 2*day, 3*day)))
	z.wantGranted("after-b", 2*day, 3*day)

	// What is added to an approved booking has had no review either.
	z.goTo(at(2 * day))
	z.must(askUntil("too-many", 4*day))
	z.must(submit("d", instant(1, 3*day, 4*day)))
	z.must(submit("e", instant(1, 3*day, 4*day)))
	want(z, "whether the third waits", z.req("e").Waiting(), true)
}

func TestInstancesDoNotOutlastAnApprovedHour(t *testing.T) {
	z := newZone(t, racks(4))
	z.limits.ReviewAbove = new(0)
	z.book("hour", draft(2, 0, time.Hour, automatic))
	z.must(runInstance(owner, "vm", anywhere()))
	z.goTo(at(time.Hour))
	z.wantInstance("team-a/vm", "TERMINATED")
	z.wantFreePerRack(4)
}
