package zone_test

import (
	"math"
	"testing"
	"time"

	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/base/record"
	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/zone/instance"
	"github.com/berth/berth/internal/core/zone/model"
	"github.com/berth/berth/internal/core/zone/reservation"
	"github.com/berth/berth/internal/core/zone/state"
)

func pricedZone(t *testing.T, hosts int) *story {
	z := newZone(t, racks(hosts))
	z.must(configure(func(s *model.PoolSettings) { s.Prices, s.Slices = s.Prices.With(2, z.Now), true }))
	return z
}

func (z *story) wantCost(project string, cost float64) {
	z.t.Helper()
	want(z, project+"'s cost", math.Round(z.bill(project).Cost*100)/100, cost)
}

func reserveAs(project string, end timeline.Time) func(*state.Tx) error {
	return func(tx *state.Tx) error {
		r := model.Reservation{Meta: record.Meta{Project: project, Name: "r"}, ReservationSpec: reservationSpec(1)}
		return only(reservation.Reserve(tx, r, reservation.Expiry{At: end}))
	}
}

func TestANewMachineTypeLeavesAnInstancesPastCostAlone(t *testing.T) {
	z := pricedZone(t, 2)
	z.must(runInstance(owner, "vm", anywhere()))
	z.goTo(at(500 * time.Hour))
	z.must(func(tx *state.Tx) error { return only(instance.Stop(tx, owner, "vm")) })
	z.must(func(tx *state.Tx) error {
		return only(instance.Update(tx, z.InstanceByKey("team-a/vm"), instance.Change{Launch: sized(1, anywhere())}))
	})
	z.must(func(tx *state.Tx) error { return only(instance.Start(tx, owner, "vm", "")) })
	z.wantCost(owner, 4000)
	z.goTo(at(510 * time.Hour))
	z.wantCost(owner, 4020)
}

func TestTeamsThatLendToEachOtherStillPay(t *testing.T) {
	z := pricedZone(t, 2)
	z.limits = state.Limits{MonthlyGPUHours: new(400), LendNotice: new(time.Minute)}
	z.must(reserveAs(owner, at(50*time.Hour)))
	z.must(reserveAs("team-b", at(50*time.Hour)))
	// The first to ask borrows the first lender's host.
	z.must(runInstance("team-b", "vm", spotInstance()))
	z.must(runInstance(owner, "vm", spotInstance()))
	want(z, "the lender to team-a", z.InstanceByKey("team-a/vm").Lender, "team-b/r")
	z.goTo(at(40 * time.Hour))
	z.wantCost(owner, 40*4*2)
	z.wantCost("team-b", 40*4*2)
	extend := func(hours time.Duration) func(*state.Tx) error {
		return edit("r", reservation.Edit{Expiry: &reservation.Expiry{At: at(hours * time.Hour)}})
	}
	z.refused(problem.KindQuota, "MONTHLY_GPU_HOURS", extend(101))
	z.must(extend(100))
}

func TestALenderIsRefundedOnlyWhatItsBorrowerPays(t *testing.T) {
	z := pricedZone(t, 1)
	z.env.Limits = func(project string) state.Limits {
		if project == "team-b" {
			return state.Limits{MonthlyGPUHours: new(40)}
		}
		return state.Limits{}
	}
	z.must(reserve("r", 1, at(40*day)))
	z.must(lend("r", time.Minute))
	z.must(runInstance("team-b", "vm", spotInstance()))
	z.goTo(at(day))
	z.wantCost("team-b", 40*2)
	z.wantCost(owner, (24*4-40)*2)

	z.goTo(at(32 * day))
	z.wantCost("team-b", 2*40*2)
	z.wantCost(owner, (32*24*4-2*40)*2)
}

func TestABorrowerWithNoProjectEarnsNoRefund(t *testing.T) {
	z := pricedZone(t, 1)
	z.must(reserve("r", 1, at(day)))
	z.must(lend("r", time.Minute))
	stranger := borrower("j", "r1-1")
	stranger.Projects = nil
	z.must(pass(stranger))
	z.goTo(at(time.Hour))
	want(z, "the GPU-hours lent", timeline.Hours(z.bill(owner).LentGPUs), 4)
	z.wantCost(owner, 4*2)
}

func TestAHoldersGPUsAreBilledBesideForeignWork(t *testing.T) {
	z := pricedZone(t, 2)
	z.must(reserve("r", 2, at(day)))
	var jobs []job
	for _, host := range []string{"r1-1", "r1-2"} {
		own, foreign := ours("own-"+host, host), outsider("foreign-"+host, host, 0)
		own.GPUs, foreign.GPUs = 3, 1
		jobs = append(jobs, own, foreign)
	}
	z.must(pass(jobs...))
	z.goTo(at(10 * time.Hour))
	z.wantCost(owner, 10*6*2)
}

func TestALentHostThatHasFailedIsNotRefunded(t *testing.T) {
	z := pricedZone(t, 1)
	z.limits.MonthlyGPUHours = new(1000)
	z.must(reserve("r", 1, at(day)))
	z.must(lend("r", time.Minute))
	z.must(pass(borrower("j", "r1-1")))
	z.goTo(at(time.Hour))
	z.must(fail("r1-1"))
	z.goTo(at(2 * day))
	want(z, "the budget's charge", z.charged(0), hostDay-4)
	z.wantCost("team-c", 4*2)
	z.wantCost(owner, 0)
}
