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
	s.lending.refundsBy.Keep(r.Borrower+sep+r.Reservation, r, present)
	s.schedule(refundTimer(r), present)
}

// PaysForLoan reports whether a project is charged for what it borrows of a reservation, and the owner refunded.
func (s *State) PaysForLoan(r *model.Reservation, borrower string) bool {
	refund := s.refunds.Get(r.Key() + "/" + borrower)
	return refund != nil && !refund.Unpaid
}

func (s *State) borrowingsOf(project string) iter.Seq[*model.Refund] {
	return s.lending.refundsBy.Under(project + sep)
}

// noteBudgets remembers the loans that a change may make dearer or cheaper: those of a borrower whose bookings
// change, and those of hosts that fail or come back.
func (tx *Tx) noteBudgets(c record.Change) {
	switch r := cmp.Or(c.New, c.Old).(type) {
	case *model.Booking:
		if r.Holder.IsTenant() && tx.refunds.Len() > 0 {
			mark(&tx.staleBorrowers, r.Holder.Project)
		}
	case *model.SubBlock:
		if tx.lending.lenders.Len() == 0 {
			return
		}
		for b := range tx.BookingsOn(r) {
			if lender := tx.ReservationOf(b); lender != nil && lender.Lends() {
				tx.staleReservations = append(tx.staleReservations, lender.Key())
			}
		}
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
	for _, old := range slices.Collect(tx.refunds.Under(key + "/")) {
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
	tx.addSpending(r.Lender(), -paid)
	tx.addSpending(r.Borrower, paid)
	if paid > 0 && tx.limits(r.Lender()).MonthlyGPUHours != nil {
		tx.reconsiderWaitlist()
	}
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
	for r := range tx.refunds.Under(project + "/") {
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

func (tx *Tx) reviewStaleBorrowers() {
	projects := tx.staleBorrowers
	tx.staleBorrowers = nil
	for _, project := range slices.Sorted(maps.Keys(projects)) {
		tx.reviewBorrower(project)
	}
}

// Upgrade brings a zone that an earlier format stored under this one's rules. Until format 4 a
// reservation had one refund, under its own key, and no borrower paid for it.
func (tx *Tx) Upgrade() {
	for _, old := range slices.Collect(tx.borrowingsOf("")) {
		tx.addSpending(old.Lender(), -old.GPUMilliseconds(tx.Now.Month(), tx.Now))
		tx.change(record.Change{Kind: model.RefundKind, Key: old.Reservation})
	}
	for r := range tx.lending.lenders.Under("") {
		tx.staleReservations = append(tx.staleReservations, r.Key())
	}
}
