package zone_test

import (
	"testing"
	"time"

	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/core/zone/model"
	"github.com/berth/berth/internal/core/zone/state"
)

func healInBlock(s *model.PoolSettings) { s.HealInBlock = true }

func (z *story) wantLoosened(loosened bool) {
	z.t.Helper()
	want(z, "whether r is loosened", z.BookingOf(z.res("r")).Loosened, loosened)
}

func TestAFullRackBorrowsInItsBlockAndReturnsWhenThatStopsNoWork(t *testing.T) {
	z := newZone(t, racks(4, 2), racks(2))
	z.must(reserve("r", 4, 0, dense, swapping))
	z.must(runInstance(owner, "vm", into("r")))
	z.must(fail("r1-1"))
	z.wantAssured("r", 3, true)
	z.must(configure(healInBlock))
	z.wantPlan("r", "r1:3 r2:1")
	z.wantAssured("r", 4, false)
	z.wantLoosened(true)
	z.wantInstance("team-a/vm", "RUNNING r2-1 team-a/r")

	z.must(repair("r1-1"))
	z.wantLoosened(true)
	z.must(pass(ours("job", "r2-1")))
	z.must(deleteInstanceNamed("vm"))
	z.wantLoosened(true)
	z.must(pass())
	z.wantPlan("r", "r1:4")
	z.wantLoosened(false)
}

func TestHealingNeverLeavesTheBlockOrSwapsWhatIsKept(t *testing.T) {
	z := newZone(t, racks(4), racks(3, 2))
	z.must(configure(healInBlock))
	z.must(reserve("alone", 4, 0, dense, swapping))
	z.must(reserve("keeps", 3, 0, dense))
	z.must(fail("r1-1", "r2-1"))
	z.wantPlan("alone", "r1:4")
	z.wantPlan("keeps", "r2:3")
	z.wantAssured("keeps", 2, true)
}

func TestABlocksSparesAreKeptFromSaleForHealing(t *testing.T) {
	z := newZone(t, racks(4, 2))
	z.must(configure(func(s *model.PoolSettings) { s.HealInBlock, s.Spares.PerBlock = true, 1 }))
	z.must(reserve("r", 4, 0, dense, swapping))
	z.refused(problem.KindCapacity, "1 of the 2", reserve("rest", 2, 0))
	z.must(reserve("rest", 1, 0))
	z.must(fail("r1-1"))
	z.wantAssured("r", 4, false)
}

func TestSparesAreAdvisedFromThePoolsOwnFailures(t *testing.T) {
	z := newZone(t, racks(4), racks(4))
	z.must(fail("r1-1", "r2-1"))
	z.goTo(at(6 * day))
	want(z, "the advice in the first week", z.AdviseSpares(machine, z.Now), nil)
	z.must(fail("r1-2", "r1-3"))
	z.goTo(at(6*day + time.Hour))
	z.must(repair("r1-1", "r1-2", "r1-3", "r2-1"))
	want(z, "the advice", *z.AdviseSpares(machine, at(10*day)), state.SpareAdvice{PerPool: 2, PerBlock: 1, History: 10 * day})
	want(z, "the advice after a quiet year", z.AdviseSpares(machine, at(360*day)).PerPool, 0)
}
