package usage

import (
	"slices"

	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/zone/view"
)

// Loan is what one borrower has of a lender's host from one moment on.
type Loan struct {
	Lender view.Account
	view.LoanLevel
	// ForLender and ForBorrower say whose side of it the report may show.
	ForLender, ForBorrower bool
}

// AddLoan takes the next loan. Those of one account and borrowing must come together, oldest first.
func (r *Report) AddLoan(l Loan) error {
	until := timeline.Forever
	if l.Account == r.lastLoan.Account && l.Borrowing == r.lastLoan.Borrowing {
		until = l.At
	}
	r.chargeLoan(r.lastLoan, until)
	r.lastLoan = l
	return r.checkSize()
}

func (r *Report) chargeLoan(l Loan, until timeline.Time) {
	if l.GPUs == 0 {
		return
	}
	held := timeline.Window{Start: l.At, End: until}
	// No user of the lender's has any part in it.
	if l.ForLender && !slices.Contains(r.by, "user") {
		for row, w := range r.rowsOver(r.key(l.Lender, l.Host, ""), held) {
			row.LentGPUs += int64(l.GPUs) * w.Milliseconds()
			if l.Refunded {
				row.Cost -= float64(l.GPUs) * r.prices(l.Lender.Zone, l.Lender.Pool).Cost(w)
			}
		}
	}
	if l.ForBorrower {
		borrower := view.Account{Project: l.Project, Zone: l.Lender.Zone, Pool: l.Lender.Pool}
		for row, w := range r.rowsOver(r.key(borrower, l.Host, l.User), held) {
			row.BorrowedGPUs += int64(l.GPUs) * w.Milliseconds()
		}
	}
}
