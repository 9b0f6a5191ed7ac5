package zone

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/berth/berth/internal/base/bit"
	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/base/record"
	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/zone/model"
)

const (
	// UsualLoanNotice is a loan's notice unless its owner gives one. Preemptible work gets the same on hosts that were never lent.
	UsualLoanNotice = 5 * time.Minute
	maxLoanNotice   = timeline.Day
)

// lendingIndexes is what is derived from loans and their borrowers.
type lendingIndexes struct {
	Lenders   record.Table[*model.Reservation] // pool, reservation's key
	Borrowers record.Table[*model.Instance]    // lender's key, instance's key
	Borrowed  record.Table[int]                // lentShare: hosts with spot instances
	RefundsBy record.Table[*model.Refund]      // borrower, reservation's key
	// Preemptible counts the hosts that have such work.
	Preemptible int
}

func lentShare(lender, subBlock string) string { return "lent" + sep + lender + sep + subBlock }

// CheckLoanNotice refuses a notice that no loan can have.
func CheckLoanNotice(notice time.Duration) error {
	if notice < 0 || notice > maxLoanNotice {
		return problem.Invalid("notice", notice, "It must be between zero and a day.")
	}
	return nil
}

// Lend opens a reservation's idle hosts to preemptible work, from its start on, or changes the notice.
func (tx *Tx) Lend(project, name string, notice time.Duration) (*model.Reservation, error) {
	old, err := tx.BookedReservation(project, name)
	if err := cmp.Or(err, CheckLoanNotice(notice)); err != nil {
		return nil, err
	}
	if old.Slice.IsSet() {
		const why = "Reservation '%s' is of slices, and only whole hosts can be lent. Shrink it to give back what it does not need."
		return nil, problem.New(problem.KindState, why, old.Name)
	}
	r := *old
	r.Loan = &model.Loan{Notice: notice}
	tx.put(&r)
	return &r, nil
}

// StopLending takes a reservation's hosts back from all who borrow them.
func (tx *Tx) StopLending(project, name string) (*model.Reservation, error) {
	old, err := tx.BookedReservation(project, name)
	if err != nil || !old.Lends() {
		return old, err
	}
	// The borrowers are other tenants, so they are counted and not named.
	if spots := len(slices.Collect(tx.index.Lending.Borrowers.Under(old.Key() + sep))); spots > 0 {
		tx.warnf("Spot instances that borrow its hosts, and are preempted now: %d.", spots)
	}
	if b := tx.BookingOf(old); b.Stage == model.Started {
		if jobs := len(tx.WorkIn(b.Slots(), tx.TenantsOf(b).Borrowed)); jobs > 0 {
			tx.warnf("Jobs and pods that borrow its hosts, and are removed after a notice of %s: %d.", timeline.FormatDuration(old.Loan.Notice), jobs)
		}
	}
	r := *old
	r.Loan = &model.Loan{Notice: old.Loan.Notice, Stopped: true}
	tx.put(&r)
	return &r, nil
}

// defaultLoan returns the loan that a project's new reservations begin with, or nil.
func (tx *Tx) defaultLoan(project string, spec *model.ReservationSpec) *model.Loan {
	if notice := tx.limits(project).LendNotice; notice != nil && !spec.Slice.IsSet() {
		return &model.Loan{Notice: *notice}
	}
	return nil
}

// borrowHost finds a lent host that nothing runs on for a spot instance.
func (tx *Tx) borrowHost(in *model.Instance) bool {
	for r := range tx.index.Lending.Lenders.Under(string(in.Pool()) + sep) {
		for _, share := range tx.BookingOf(r).NumberedShares() {
			if tx.InUseIn(r, share.SubBlock)+tx.index.Lending.Borrowed.Get(lentShare(r.Key(), share.SubBlock)) == len(share.Hosts) {
				continue
			}
			sb := tx.SubBlock(in.Pool(), share.SubBlock)
			// The owner's instances fill a sub-block from its first host.
			for _, host := range slices.Backward(share.Hosts) {
				if sb.Allocatable(sb.Host(host)) && tx.isIdle(host) {
					in.SubBlock, in.Host, in.Lender = share.SubBlock, host, r.Key()
					return true
				}
			}
		}
	}
	return false
}

// isIdle reports whether nothing at all is known to run on a host, or to keep work from it.
func (s *State) isIdle(host string) bool {
	return s.InstanceOn(host) == nil && s.WorkOn(host) == nil
}

// updateLoan follows a change to a reservation, which may be gone, or to what runs on it.
func (tx *Tx) updateLoan(key string) {
	r := Reservations.In(tx).Get(key)
	for _, in := range slices.Collect(tx.index.Lending.Borrowers.Under(key + sep)) {
		switch holder := tx.HolderOf(in.Host); {
		case holder == nil:
			unbooked := *in
			unbooked.Lender = ""
			tx.put(&unbooked)
		case r == nil || holder.Holder != r.Holder() || !r.Lends():
			tx.terminate(in)
		case tx.UseOf(in.Host, tx.TenantsOf(holder)).Own:
			tx.terminate(in)
		}
	}
	tx.updateRefunds(key, r)
}

// Borrower is a spot instance, a job or a pod, as far as it lies on one lent host.
type Borrower struct {
	Host string
	// Project is empty for a user who stands for none, and User for a spot instance.
	Project, User string
	GPUs          int
}

// Borrowers returns what runs on the assured hosts that a reservation lends. It may be nil.
func (s *State) Borrowers(r *model.Reservation) (all []Borrower) {
	if r == nil || !r.Lends() || s.BookingOf(r).Stage != model.Started {
		return nil
	}
	b := s.BookingOf(r)
	tenants := s.TenantsOf(b)
	for _, slot := range s.WorkingSlots(b) {
		use := s.UseOf(slot.Host, tenants)
		if use.Withheld() {
			continue
		}
		left := r.Full.GPUs - use.GPUs - model.GPUsOf(s.ConsumersOn(r, slot.Host))
		add := func(project, user string, gpus int) {
			if gpus = min(gpus, left); gpus > 0 {
				all, left = append(all, Borrower{slot.Host, project, user, gpus}), left-gpus
			}
		}
		for _, in := range s.InstancesOn(slot.Host) {
			if in.Lender != "" {
				add(in.Project, "", in.Spec.GPUs)
			}
		}
		for w := range s.WorkOn(slot.Host).All {
			if tenants.Borrowed(w) {
				add(cmp.Or(w.Projects...), w.User, w.GPUs)
			}
		}
	}
	return all
}

// IsBorrowed reports whether a borrower runs on one of a running booking's hosts.
func (s *State) IsBorrowed(b *model.Booking, host string) bool {
	in, tenants := s.InstanceOn(host), s.ownTenants(b)
	return tenants.Lends && (in != nil && in.Lender != "" || s.UseOf(host, tenants).Borrowed)
}

// replaceDemands stores what a scheduler says waits for lent hosts, by the reservation's key.
func (tx *Tx) replaceDemands(scheduler string, waiting map[string]model.Demand) {
	wanted := func(key string) bool {
		r := Reservations.In(tx).Get(key)
		return waiting[key].Hosts+len(waiting[key].Named) > 0 && r != nil && r.Lends()
	}
	for _, old := range slices.Collect(Demands.In(tx).Under(scheduler + "/")) {
		if !wanted(old.Reservation) {
			tx.delete(old)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(waiting)) {
		demand := waiting[key]
		demand.Reservation, demand.Scheduler = key, scheduler
		demand.Named = model.FilterHosts(demand.Named, func(host string) bool { return tx.SubBlockOf(host) != nil })
		if old := Demands.In(tx).Get(scheduler + "/" + key); wanted(key) && (old == nil || !old.Equal(&demand)) {
			tx.put(&demand)
		}
	}
}

// recalled returns the borrowed work that must leave for a lender's instances and waiting work to have its hosts.
// It keeps to the work that has been warned, and otherwise takes the hosts with least on them.
func (s *State) recalled(b *model.Booking, scheduler string) []PlacedWork {
	tenants := s.TenantsOf(b)
	if !tenants.Lends || b.Stage != model.Started {
		return nil
	}
	demand := cmp.Or(Demands.In(s).Get(scheduler+"/"+b.Holder.Key()), &model.Demand{})
	short, named, cost := demand.Hosts, map[string]bool{}, map[string]int{}
	for _, host := range demand.Named {
		named[host] = true
	}
	var needed, lent, mixed []model.Slot
	for _, slot := range s.WorkingSlots(b) {
		switch use := s.UseOf(slot.Host, tenants); {
		case s.isConsumed(slot.Host) || named[slot.Host]:
			needed = append(needed, slot)
		case use.Withheld():
		case use.Own:
			mixed = append(mixed, slot)
		case use.Borrowed:
			work := s.WorkIn([]model.Slot{slot}, tenants.Borrowed)
			unwarned := slices.ContainsFunc(work, func(w PlacedWork) bool { return s.ClearanceOf(w) == nil })
			lent, cost[slot.Host] = append(lent, slot), bit.Of(unwarned)*MaxCount+len(work)
		default:
			short--
		}
	}
	if short > len(lent) {
		return s.WorkIn(slices.Concat(needed, lent, mixed), tenants.Borrowed)
	}
	slices.SortStableFunc(lent, func(x, y model.Slot) int { return cost[x.Host] - cost[y.Host] })
	return s.WorkIn(append(needed, lent[:max(0, short)]...), tenants.Borrowed)
}

// preemptionNotice returns the notice that preemptible work on a booking's hosts gets.
func (s *State) preemptionNotice(b *model.Booking) time.Duration {
	if r := s.ReservationOf(b); r != nil && r.Loan != nil {
		return r.Loan.Notice
	}
	return min(UsualLoanNotice, *cmp.Or(s.Settings(b.Pool).ClearAfter, new(UsualLoanNotice)))
}
