package zone_test

import (
	"testing"
	"time"
)

func TestWorkIsRemovedOnAWholeSecondAndNeverBeforeItsNoticeIsUp(t *testing.T) {
	z := newZone(t, racks(1))
	stray := outsider("stray", "r1-1", 0)
	z.must(clearAfter(time.Minute))
	z.goTo(at(300 * time.Millisecond))
	z.must(reserve("r", 1, 0))
	z.wantOrders("warn stray", stray)
	z.goTo(at(time.Minute + 999*time.Millisecond))
	z.wantOrders("", stray)
	z.goTo(at(time.Minute + time.Second))
	z.wantOrders("remove stray", stray)
}
