package zone

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/berth/berth/internal/base/record"
	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/zone/model"
)

// What a lender is refunded, its borrower is charged. This file keeps both budgets in step with what runs on lent hosts.

func (s *State) indexRefund(r *model.Refund, present bool) {
	s.index.Lending.RefundsBy.Keep(r.Borrower+sep+r.Reservation, r, present)
}

// PaysForLoan reports whether a project is charged for what it borrows of a reservation, and the owner refunded.
func (s *State) PaysForLoan(r *model.Reservation, borrower string) bool {
	refund := Refunds.In(s).Get(r.Key() + "/" + borrower)
	return refund != nil && !refund.Unpaid
}

func (s *State) borrowingsOf(project string) iter.Seq[*model.Refund] {
	return s.index.Lending.RefundsBy.Under(project + sep)
}

// tendLoans is the reactor that follows what runs on lent hosts, and the budgets of those who borrow them.
func (tx *Tx) tendLoans() {
	changes := tx.unread("loans")
	if tx.index.Lending.Lenders.Len()+tx.index.Lending.Borrowers.Len()+Refunds.In(tx).Len() == 0 {
		return
	}
	lenders, payers := tx.reservationsInUse(changes), map[string]bool{}
	for _, c := range changes {
		switch r := cmp.Or(c.New, c.Old).(type) {
		case *model.Booking:
			payers[r.Payer()] = true
		case *model.SubBlock:
			noteRunning(lenders, slices.Collect(tx.BookingsOn(r))...)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(lenders)) {
		tx.updateLoan(key)
	}
	for _, project := range slices.Sorted(maps.Keys(payers)) {
		tx.reviewBorrower(project)
	}
}

// updateRefunds keeps count of the GPUs that each other project has of a reservation, which may be gone.
// What its own projects borrow of it they have had.
func (tx *Tx) updateRefunds(key string, r *model.Reservation) {
	lent := map[string]int{}
	for _, borrower := range tx.Borrowers(r) {
		if borrower.Project != "" && !r.UsableBy(borrower.Project) {
			lent[borrower.Project] += borrower.GPUs
		}
	}
	for _, old := range slices.Collect(Refunds.In(tx).Under(key + "/")) {
		if lent[old.Borrower] == old.GPUs {
			delete(lent, old.Borrower)
			continue
		}
		tx.closeRefund(old)
		tx.reviewBorrower(old.Borrower)
		tx.timeBorrowings(old.Lender())
	}
	for _, borrower := range slices.Sorted(maps.Keys(lent)) {
		tx.put(&model.Refund{Reservation: key, Borrower: borrower, GPUs: lent[borrower], Since: tx.Now, Unpaid: true})
		tx.reviewBorrower(borrower)
	}
}

// closeRefund removes a refund, and moves what has been paid under it into both projects' spending.
func (tx *Tx) closeRefund(r *model.Refund) {
	paid := r.GPUMilliseconds(tx.Now.Month(), tx.Now)
	tx.delete(r)
	tx.addSpending(model.Spending{Project: r.Lender(), GPUMilliseconds: -paid})
	tx.addSpending(model.Spending{Project: r.Borrower, GPUMilliseconds: paid})
}

// reviewBorrower decides whether a project pays for what it borrows from now on.
func (tx *Tx) reviewBorrower(project string) {
	gpus := 0
	for r := range tx.borrowingsOf(project) {
		gpus += r.GPUs
	}
	if gpus > 0 {
		exists := tx.env.HasProject == nil || tx.env.HasProject(project)
		tx.setPaying(project, exists && tx.budgetLeft(project) >= int64(gpus))
	}
}

func (tx *Tx) setPaying(project string, pays bool) {
	for _, old := range slices.Collect(tx.borrowingsOf(project)) {
		if paid := !old.Unpaid; paid == pays {
			continue
		}
		tx.closeRefund(old)
		tx.put(&model.Refund{Reservation: old.Reservation, Borrower: project, GPUs: old.GPUs, Since: tx.Now, Unpaid: !pays})
		tx.timeBorrowings(old.Lender())
	}
	tx.timeBorrowings(project)
}

// timeBorrowings sets when a project's borrowings are next reviewed.
func (tx *Tx) timeBorrowings(project string) {
	borrowings := slices.Collect(tx.borrowingsOf(project))
	if len(borrowings) == 0 {
		return
	}
	due := tx.nextReview(project, borrowings)
	for _, old := range borrowings {
		if old.Due != due {
			r := *old
			r.Due = due
			tx.put(&r)
		}
	}
}

// nextReview returns when a borrower's budget runs out, or may have something in it again. With no budget it is zero.
func (tx *Tx) nextReview(project string, borrowings []*model.Refund) timeline.Time {
	if tx.limits(project).MonthlyGPUHours == nil {
		return 0
	}
	spends, earns := 0, 0
	for _, r := range borrowings {
		spends += r.PaidGPUs()
	}
	for r := range Refunds.In(tx).Under(project + "/") {
		earns += r.PaidGPUs()
	}
	monthEnd := tx.Now.Month().End
	switch {
	case spends > earns:
		milliseconds := min(tx.budgetLeft(project)/int64(spends-earns), monthEnd.Sub(tx.Now).Milliseconds())
		return min(monthEnd, tx.Now.Add(time.Duration(milliseconds)*time.Millisecond))
	case spends == 0 && earns > 0:
		// Any sooner, and two teams that lend to each other would pass their last second back and forth.
		return timeline.At(tx.Now.Std().Truncate(time.Hour).Add(time.Hour))
	}
	return monthEnd
}

// Upgrade brings a zone that an earlier format stored under this one's rules. Until format 4 a
// reservation had one refund, under its own key, and no borrower paid for it.
func (tx *Tx) Upgrade() {
	for _, old := range slices.Collect(tx.borrowingsOf("")) {
		tx.addSpending(model.Spending{Project: old.Lender(), GPUMilliseconds: -old.GPUMilliseconds(tx.Now.Month(), tx.Now)})
		tx.change(record.Change{Kind: model.RefundKind, Key: old.Reservation})
	}
	for _, r := range slices.Collect(tx.index.Lending.Lenders.Under("")) {
		tx.updateLoan(r.Key())
	}
}
