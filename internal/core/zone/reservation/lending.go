package reservation

import (
	"cmp"
	"slices"
	"time"

	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/zone/instance"
	"github.com/berth/berth/internal/core/zone/model"
	"github.com/berth/berth/internal/core/zone/state"
)

// Lend opens a reservation's idle hosts to preemptible work, from its start on, or changes the notice.
func Lend(tx *state.Tx, project, name string, notice time.Duration) (*model.Reservation, error) {
	old, err := tx.BookedReservation(project, name)
	if err := cmp.Or(err, state.CheckLoanNotice(notice)); err != nil {
		return nil, err
	}
	if old.Slice.IsSet() {
		const why = "Reservation '%s' is of slices, and only whole hosts can be lent. Shrink it to give back what it does not need."
		return nil, problem.New(problem.KindState, why, old.Name)
	}
	r := *old
	r.Loan = &model.Loan{Notice: notice}
	tx.Put(&r)
	return &r, nil
}

// StopLending takes a reservation's hosts back from all who borrow them.
func StopLending(tx *state.Tx, project, name string) (*model.Reservation, error) {
	old, err := tx.BookedReservation(project, name)
	if err != nil || !old.Lends() {
		return old, err
	}
	// The borrowers are other tenants, so they are counted and not named.
	if spots := len(slices.Collect(tx.Index.Lending.Borrowers.Under(old.Key() + state.Sep))); spots > 0 {
		tx.Warnf("Spot instances that borrow its hosts, and are preempted now: %d.", spots)
	}
	if b := tx.BookingOf(old); b.Stage == model.Started {
		if jobs := len(tx.WorkIn(b.Slots(), tx.TenantsOf(b).Borrowed)); jobs > 0 {
			tx.Warnf("Jobs and pods that borrow its hosts, and are removed after a notice of %s: %d.", timeline.FormatDuration(old.Loan.Notice), jobs)
		}
	}
	r := *old
	r.Loan = &model.Loan{Notice: old.Loan.Notice, Stopped: true}
	tx.Put(&r)
	return &r, nil
}

// DefaultLoan returns the loan that a project's new reservations begin with, or nil.
func DefaultLoan(tx *state.Tx, project string, spec *model.ReservationSpec) *model.Loan {
	if notice := tx.LimitsOf(project).LendNotice; notice != nil && !spec.Slice.IsSet() {
		return &model.Loan{Notice: *notice}
	}
	return nil
}

// UpdateLoan follows a change to a reservation, which may be gone, or to what runs on it.
func UpdateLoan(tx *state.Tx, key string) {
	r := state.Reservations.In(tx).Get(key)
	for _, in := range slices.Collect(tx.Index.Lending.Borrowers.Under(key + state.Sep)) {
		switch holder := tx.HolderOf(in.Host); {
		case holder == nil:
			unbooked := *in
			unbooked.Lender = ""
			tx.Put(&unbooked)
		case r == nil || holder.Holder != r.Holder() || !r.Lends():
			instance.Terminate(tx, in)
		case tx.UseOf(in.Host, tx.TenantsOf(holder)).Own:
			instance.Terminate(tx, in)
		}
	}
	updateRefunds(tx, key, r)
}
