package audit

import (
	"maps"

	"github.com/berth/berth/internal/core/zone/model"
)

// refunds checks that budgets are refunded, and charged, for exactly the GPUs that other projects borrow.
func (c *checker) refunds() {
	type loan struct{ reservation, borrower string }
	lent, refunded := map[loan]int{}, map[loan]int{}
	for r := range recordsOf[*model.Reservation](c.s) {
		if c.s.BookingOf(r) == nil {
			continue
		}
		for _, b := range c.s.Borrowers(r) {
			if b.Project != "" && !r.UsableBy(b.Project) {
				lent[loan{r.Key(), b.Project}] += b.GPUs
			}
		}
	}
	for r := range recordsOf[*model.Refund](c.s) {
		refunded[loan{r.Reservation, r.Borrower}] = r.GPUs
	}
	c.want(maps.Equal(lent, refunded), "the GPUs that are lent are %v, but budgets count %v", lent, refunded)
}
