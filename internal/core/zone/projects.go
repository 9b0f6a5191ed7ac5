package zone

import (
	"maps"
	"slices"

	"github.com/berth/berth/internal/base/record"
	"github.com/berth/berth/internal/core/zone/model"
	"github.com/berth/berth/internal/core/zone/request"
	"github.com/berth/berth/internal/core/zone/reservation"
	"github.com/berth/berth/internal/core/zone/state"
	"github.com/berth/berth/internal/core/zone/waitlist"
	"github.com/berth/berth/internal/core/zone/work"
)

// ForgetProject removes what a later project of the same id must not inherit.
func ForgetProject(tx *state.Tx, project, organization string) {
	reservation.SetPaying(tx, project, false)
	tx.LeaveSpending(project, organization, "")
	for _, b := range slices.Collect(state.Bookings.In(tx).Under(string(model.TurnaroundHolder))) {
		if b.After == project {
			b = b.Clone()
			b.After = ""
			tx.Put(b)
		}
	}
	for _, old := range slices.Collect(state.Settings.In(tx).Under("")) {
		if slices.Contains(old.Projects, project) {
			p := *old
			p.Projects = model.WithoutBuyer(p.Projects, project)
			tx.Put(&p)
		}
	}
	dropOffers(tx, project)
	for _, f := range slices.Collect(state.Forfeits.In(tx).Under("")) {
		if f.Project == project {
			tx.Delete(f)
		}
	}
	if spent := state.Spending.In(tx).Get(project); spent != nil {
		tx.Delete(spent)
	}
}

// MoveProject takes a project from one organization to another. Offers do not cross them.
func MoveProject(tx *state.Tx, project, left, joined string) {
	if tx.LeaveSpending(project, left, joined); left != joined {
		dropOffers(tx, project)
	}
}

// dropOffers withdraws those that a project has made or been made.
func dropOffers(tx *state.Tx, project string) {
	for _, r := range slices.Collect(tx.Reservations("", "")) {
		if r.Offer != nil && (r.Project == project || r.Offer.To == project) {
			_, _ = request.DropOffer(tx, r.Project, r.Name, "") // it is there
		}
	}
}

// LimitsChanged has the decision look again at some projects' waiters, and at what they borrow.
func LimitsChanged(tx *state.Tx, projects ...string) {
	for _, project := range projects {
		reservation.ReviewBorrower(tx, project)
	}
	waitlist.Reconsider(tx, projects...)
}

// Upgrade brings a zone that an earlier format stored under this one's rules. Until format 4 a
// reservation had one refund, under its own key, and no borrower paid for it.
func Upgrade(tx *state.Tx) {
	for _, old := range slices.Collect(tx.BorrowingsOf("")) {
		tx.AddSpending(model.Spending{Project: old.Lender(), GPUMilliseconds: -old.GPUMilliseconds(tx.Now.Month(), tx.Now)})
		tx.Change(record.Change{Kind: model.RefundKind, Key: old.Reservation})
	}
	// An enforcement did not say what the scheduler holds, and stayed when its reservation had gone.
	for _, old := range slices.Collect(state.Enforcements.In(tx).Under("")) {
		if tx.ReservationByKey(old.Reservation) == nil {
			tx.Delete(old)
			continue
		}
		e := *old
		work.NoteHeld(tx.State, &e)
		tx.Put(&e)
	}
	for _, r := range slices.Collect(tx.Index.Lending.Lenders.Under("")) {
		reservation.UpdateLoan(tx, r.Key())
	}
	nameBookers(tx)
	// Nor did a waiter say what it needs, or when to try it again.
	waiting := map[string]bool{}
	for w := range tx.Index.Waitlist.All {
		waiting[w.Project] = true
	}
	waitlist.Reconsider(tx, slices.Collect(maps.Keys(waiting))...)
}

// nameBookers takes whoever last asked for a booking for its maker, whom format 3 did not keep apart.
func nameBookers(tx *state.Tx) {
	for _, old := range slices.Collect(tx.Requests("", "")) {
		r := *old
		r.Booker = r.Asker
		tx.Put(&r)
	}
	for _, r := range slices.Collect(tx.Reservations("", "")) {
		b := tx.BookingOf(r).Clone()
		b.Booker = r.Asker
		tx.Put(b)
	}
}
