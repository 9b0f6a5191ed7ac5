package zone_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/zone/limits"
	"github.com/berth/berth/internal/core/zone/model"
	"github.com/berth/berth/internal/core/zone/request"
	"github.com/berth/berth/internal/core/zone/reservation"
	"github.com/berth/berth/internal/core/zone/state"
)

// hostDay is in GPU-hours.
const hostDay = 4 * 24

// charged returns the GPU-hours charged to the owner in the month of a time.
func (z *story) charged(in time.Duration) float64 {
	return timeline.Hours(z.BudgetIn(owner, at(in), 0, z.env.Catalog).Charged)
}

func TestAGrantIsChargedToTheMonthsThatItCovers(t *testing.T) {
	z := newZone(t, racks(4))
	z.limits.MonthlyGPUHours = new(6 * hostDay)
	z.must(submit("across", instant(2, 29*day, 34*day)))
	want(z, "January", z.charged(0), 4*hostDay)
	want(z, "February", z.charged(31*day), 6*hostDay)

	z.refused(problem.KindQuota, "0 GPU-hours left for February 2027", submit("r", instant(1, 40*day, 40*day+time.Second)))
	offer := z.refused(problem.KindQuota, "192 GPU-hours left for January 2027 in z, and this needs 288", submit("r", instant(3, day, 2*day)))
	want(z, "the hosts that would fit", offer.Fits, 2)
	want(z, "the earliest start", offer.Earliest, at(59*day))
	z.must(submit("r", instant(2, day, 2*day)))
	z.must(submitAs("team-b", "theirs", instant(2, day, 2*day)))
}

func TestEveryWayToHostsIsHeldToTheBudget(t *testing.T) {
	timed := anywhere()
	timed.RunUntil = at(2 * day)
	for name, ask := range map[string]func(*state.Tx) error{
		"a reservation":       reserve("new", 1, at(2*day)),
		"a request":           submit("new", draft(2, day, 2*day)),
		"growing":             resize("direct", 3),
		"a later end":         edit("direct", reservation.Edit{Expiry: &reservation.Expiry{At: at(3 * day)}}),
		"an extension":        askUntil("direct", 3*day),
		"an amendment":        amend("asked", func(d *model.Draft) { d.Count = 3 }),
		"a later delete time": amend("asked", func(d *model.Draft) { d.DeleteAt = at(4 * day) }),
		"an instance":         runInstance(owner, "vm", timed),
		"no end":              reserve("new", 1, 0),
		"dropping the end":    edit("direct", reservation.Edit{Expiry: &reservation.Expiry{}}),
		"an endless instance": runInstance(owner, "vm", anywhere()),
	} {
		t.Run(name, func(t *testing.T) {
			z := newZone(t, racks(18))
			z.must(reserve("direct", 1, at(day)))
			z.must(submit("asked", instant(1, day, 2*day)))
			z.limits.MonthlyGPUHours = new(3 * hostDay)
			z.refused(problem.KindQuota, "MONTHLY_GPU_HOURS", ask)
			z.limits.MonthlyGPUHours = nil
			z.must(ask)
		})
	}
}

func TestOnlyTimeToComeIsRefunded(t *testing.T) {
	z := newZone(t, racks(4))
	z.limits.MonthlyGPUHours = new(100 * hostDay)
	z.must(reserve("r", 2, at(10*day)))
	z.goTo(at(2 * day))
	z.must(resize("r", 4))
	want(z, "after growing", z.charged(0), (2*2+4*8)*hostDay)
	z.goTo(at(3 * day))
	z.must(shrinkAs(request.ByOwner, "r", 1))
	want(z, "after shrinking", z.charged(0), (2*2+4+7)*hostDay)
	z.goTo(at(5 * day))
	z.must(endAs(request.ByOwner, "r"))
	want(z, "after ending", z.charged(0), (2*2+4+2)*hostDay)

	z.must(reserve("r", 1, at(33*day)))
	z.goTo(at(40 * day))
	want(z, "February, after its expiry", z.charged(40*day), 2*hostDay)
}

func TestALoweredBudgetWorsensNoPromise(t *testing.T) {
	z := newZone(t, racks(4))
	z.must(submit("r", instant(3, day, 9*day, swapping)))
	z.limits.MonthlyGPUHours = new(0)
	z.must(amend("r", func(d *model.Draft) { d.Count, d.ReservationName = 2, "r" }))
	z.goTo(at(2 * day))
	z.must(fail("r1-1"))
	z.wantAssured("r", 2, false)
	want(z, "the charge", z.charged(0), 16*hostDay)
}

func TestABudgetIsToldOfOnceAsItRunsLow(t *testing.T) {
	z := newZone(t, racks(4))
	z.limits.MonthlyGPUHours = new(10 * hostDay)
	for i, c := range []struct {
		length  time.Duration
		warning string
		runLow  int
	}{
		{8*day - time.Hour, "", 0},
		{time.Hour, "192 of 960 GPU-hours are left", 1},
		{time.Hour, "188 of 960 GPU-hours are left", 0},
	} {
		z.wantWarning(c.warning, func(tx *state.Tx) error {
			err := reserve(fmt.Sprint("r", i), 1, at(c.length))(tx)
			want(z, "the budgets run low", len(limits.BudgetsRunLow(tx)), c.runLow)
			return err
		})
	}
	z.wantWarning("", remove("r2"))
}

func TestAQuoteIsWhatADecisionAddsToTheBill(t *testing.T) {
	z := newZone(t, racks(18))
	z.must(configure(func(s *model.PoolSettings) { s.Prices = s.Prices.With(0.5, epoch) }))
	for _, c := range []struct {
		decide func(*state.Tx) error
		quote  string
	}{
		{reserve("timed", 2, at(day)), "The cost is 96.00."},
		{askUntil("timed", 3*day), "The cost is 192.00."},
		{shrinkAs(request.ByOwner, "timed", 1), "It saves 144.00."},
		{reserve("endless", 3, 0), "The cost is 6.00 for each hour."},
		{submit("asked", draft(1, day, 2*day)), "The cost is 48.00."},
		{approve("asked"), "The cost is 48.00."},
		{amend("asked", func(d *model.Draft) { d.Count = 3 }), "The cost is 96.00."},
		{submitAs("team-b", "theirs", instant(1, day, 2*day)), ""},
	} {
		z.must(func(tx *state.Tx) error {
			err := c.decide(tx)
			want(z, "the quote", limits.QuoteFor(tx, owner).String(), c.quote)
			return err
		})
	}
}

func TestAPoolsHistoryOfPricesIsBounded(t *testing.T) {
	z := newZone(t, racks(1))
	z.must(configure(func(s *model.PoolSettings) { s.Prices = make(model.Prices, 10_000) }))
	z.refused(problem.KindState, "10000 prices", configure(func(s *model.PoolSettings) { s.Prices = s.Prices.With(1, epoch) }))
}
