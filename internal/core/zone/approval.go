package zone

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/base/record"
	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/iam"
	"github.com/berth/berth/internal/core/zone/model"
)

// Approve books a submitted request, or its amendment. Loosen waives the dense
// shape. If the start has passed, the rest of the window is delivered at once.
// A request that may wait for room, and finds none, joins the waitlist.
func (tx *Tx) Approve(project, name string, loosen bool) (*model.Request, error) {
	r, err := tx.requestThat((*model.Request).Undecided, project, name, "approved")
	if err != nil {
		return nil, err
	}
	if series := tx.SeriesProposedBy(r); series != nil {
		return tx.approveSeries(*series, *r, loosen), nil
	}
	return tx.approve(*r, Approved, loosen)
}

func (tx *Tx) approve(r model.Request, approval Approval, loosen bool) (*model.Request, error) {
	if r.Extends != nil || r.HasStarted() {
		return tx.approveExtension(r)
	}
	if r.Amendment != nil && r.Amendment.Window.End <= tx.Now {
		return nil, problem.New(problem.KindState, "The amended window of future reservation '%s' ended at %s.", r.Name, r.Amendment.Window.End)
	}
	// The pool may have begun or ceased to sell slices while it waited.
	if !r.HoldsBooking() {
		if err := tx.resolveSlice(&r.ReservationSpec); err != nil {
			return nil, err
		}
	}
	r.Loosened = (r.Loosened || loosen) && r.Latest().Deployment == model.Dense
	note := ""
	if r.Loosened {
		note = "Approved without the promise of a dense shape."
	}
	approved, err := tx.grantRequest(r, approval, tx.Now, note)
	if r.Waitlist && problem.Is(err, problem.KindCapacity) && tx.pools[r.Pool()] != nil {
		r.Unreviewed = approval == Unapproved
		return tx.enqueue(r), nil
	}
	return approved, err
}

// decideAtOnce approves a request that needs no operator, and refuses one that is over a limit. Any other waits.
func (tx *Tx) decideAtOnce(r *model.Request) (*model.Request, error) {
	approved, err := tx.approve(*r, Unapproved, false)
	// Outside calendar mode, one that does not fit waits for an operator, who may find a way.
	if NeedsReview(err) || !r.Calendar && (problem.Is(err, problem.KindCapacity) || problem.Is(err, problem.KindState)) {
		return r, nil
	}
	return approved, err
}

// standingApproval returns that which a request has had.
func standingApproval(r *model.Request) Approval {
	if r.Unreviewed {
		return Unapproved
	}
	return Approved
}

// grantRequest books what a request now asks for, or changes nothing. A flexible one gets the first start that fits, from notBefore on.
func (tx *Tx) grantRequest(r model.Request, approval Approval, notBefore timeline.Time, note string) (*model.Request, error) {
	old := r
	givesBack := r.Calendar && asksForNoMore(&r)
	if r.Amendment != nil {
		r.RequestSpec, r.Options = r.Latest(), r.LatestOptions()
		r.Amendment, r.AmendedDeletion, r.AmendmentOutcome = nil, nil, model.AmendmentApproved
	}
	if r.LatestStart > r.Window.Start {
		start, err := tx.flexibleStart(&r, notBefore, approval)
		if err != nil {
			return nil, err
		}
		r.MoveTo(start)
	}
	if givesBack {
		approval = Approved
	} else {
		r.Unreviewed = approval == Unapproved
	}
	if err := tx.try(func(tx *Tx) error { return tx.bookRequest(&r, &old, approval) }); err != nil {
		return nil, err
	}
	// An amendment does not undo the lock.
	deadlines := tx.env.Rules.forRequest(r.Calendar, &r.ReservationSpec).Deadlines
	if old.Stage == model.Locked {
		deadlines.Grace = 0
	}
	r.Deadlines, r.Flexibility = deadlinesAt(deadlines, r.Window.Start.Sub(tx.Now)), model.Flexibility{}
	approved := tx.setStage(r, model.Approved, note)
	if res := tx.ReservationFor(approved); tx.BookingOf(res).Stage == model.Started {
		tx.recordDelivery(res)
	}
	return Requests.In(tx).Get(r.Key()), nil
}

// asksForNoMore reports whether an amendment only gives back hosts or time.
func asksForNoMore(r *model.Request) bool {
	next := r.Amendment
	if next == nil || next.Pool() != r.Pool() || next.Full.GPUs > r.Full.GPUs || next.Count > r.Count {
		return false
	}
	return next.Window.Start >= r.Window.Start && r.LatestOptions().DeleteTime(next.Window) <= r.DeleteTime(r.Window)
}

// askFor returns what the gate is asked for a request's booking. No reservation's name is empty, so its holder has none yet.
func (tx *Tx) askFor(r *model.Request, approval Approval) Ask {
	res := &model.Reservation{Meta: record.Meta{Project: r.Project}, ReservationSpec: r.ReservationSpec}
	b := tx.reservationBooking(res, timeline.Window{Start: max(r.Window.Start, tx.Now), End: r.DeleteTime(r.Window)})
	return Ask{Way: ForRequest, Booking: b, Count: r.Count, Approval: approval, Request: r}
}

// bookRequest creates r's empty reservation and its booking, in place of any that old has. If it fails, the Tx must be dropped.
func (tx *Tx) bookRequest(r, old *model.Request, approval Approval) error {
	var was *model.Booking
	var access map[string]iam.Policy
	meta, loan := tx.newMeta(r.Project, "", ""), tx.defaultLoan(r.Project, &r.ReservationSpec)
	if old.HoldsBooking() {
		res := tx.ReservationFor(old)
		meta, access, was = res.Meta, res.Access, tx.BookingOf(res)
		if !r.Slice.IsSet() {
			loan = res.Loan
		}
		tx.endReservation(res)
	}
	name, err := tx.reservationName(r)
	if err != nil {
		return err
	}
	r.Reservation, meta.Name = name, name
	res := &model.Reservation{
		Meta: meta, ReservationSpec: r.ReservationSpec, Maintenance: r.Maintenance, Protection: r.Protection, Access: access, Asker: r.Asker,
		Origin: &model.Origin{Request: r.Name, ID: r.ID, Window: r.Window, Calendar: r.Calendar}, Loan: loan,
	}
	tx.put(res)
	ask, dense := tx.askFor(r, approval), r.Deployment == model.Dense && !r.Loosened
	b := ask.Booking
	if b.Holder, b.ID = res.Holder(), tx.newBookingID(res.Holder()); was != nil {
		b.ID = was.ID
	}
	if r.Unreviewed && approval != Unapproved {
		b.Unreviewed.Count = r.Count
	}
	if was == nil || !covers(was, b, r.Count, dense) {
		tx.tendCarriers()
		_, err := tx.book(ask, Wish{Dense: dense})
		return err
	}
	// What asks for nothing new keeps its place, and so can need a review but not be refused.
	if err := tx.checkReview(ask); err != nil {
		return err
	}
	kept := tx.trim(was, r.Count).Kept
	kept.Holder, kept.Window, kept.KeepsFailed, kept.AttachedGPUs = b.Holder, b.Window, b.KeepsFailed, b.AttachedGPUs
	if kept.Unreviewed = allowed(ask).Unreviewed; !dense {
		kept.Shape = b.Shape
	}
	tx.put(kept)
	return nil
}

// covers reports whether a booking already has all that count hosts in next's pool and window would need.
func covers(b, next *model.Booking, count int, dense bool) bool {
	inWindow := b.Window.Start == next.Window.Start && b.Window.End >= next.Window.End
	sameMachine := b.Pool == next.Pool && b.Slice == next.Slice
	return sameMachine && b.AttachedGPUs >= next.AttachedGPUs && inWindow && b.Count() >= count && (!dense || b.Shape.Blocks > 0)
}

// reservationName returns the name that r's reservation has or would get.
func (tx *Tx) reservationName(r *model.Request) (string, error) {
	taken := func(name string) bool { return Reservations.In(tx).Get(r.Project+"/"+name) != nil }
	switch {
	case r.Reservation != "":
		return r.Reservation, nil
	case r.ReservationName != "" && taken(r.ReservationName):
		return "", problem.Invalid("resource.reservationName", r.ReservationName, "A reservation of that name already exists. A request cannot add to one.")
	case r.ReservationName != "":
		return r.ReservationName, nil
	case r.NamePrefix == "" && !taken(r.Name):
		return r.Name, nil
	}
	prefix := strings.TrimRight(cmp.Or(r.NamePrefix, r.Name[:min(len(r.Name), 40)]), "-")
	for n := 1; ; n++ {
		if name := fmt.Sprintf("%s-%s-%04d", prefix, r.Window.Start.Std().Format("20060102"), n); !taken(name) {
			return name, nil
		}
	}
}

// Decline refuses a submitted request. A declined amendment leaves the old promise in force.
func (tx *Tx) Decline(project, name, reason string) (*model.Request, error) {
	r, err := tx.requestThat((*model.Request).Undecided, project, name, "declined")
	if err := cmp.Or(err, problem.CheckDescription("reason", reason)); err != nil {
		return nil, err
	}
	if series := tx.SeriesProposedBy(r); series != nil {
		tx.declineSeries(*series, reason)
	} else if r.Amendment == nil {
		tx.closeDate(r)
	}
	return tx.decline(*r, reason), nil
}

func (tx *Tx) decline(r model.Request, reason string) *model.Request {
	if r.Amendment == nil {
		return tx.setStage(r, model.Declined, reason)
	}
	r.Refused = &model.RefusedAmendment{RequestSpec: *r.Amendment, Deletion: r.LatestOptions().Deletion(), Reason: reason}
	r.Amendment, r.AmendedDeletion, r.AmendmentOutcome = nil, nil, model.AmendmentDeclined
	return tx.setStage(r, r.Stage, reason)
}

// enqueue puts a request that has its approval, and lacks only room, in line.
func (tx *Tx) enqueue(r model.Request) *model.Request {
	if hosts, _ := tx.PoolSize(r.Pool()); r.Hosts() > hosts {
		tx.warnf("The pool has only %d hosts, so the request can be granted only if it gets more.", hosts)
	}
	r.Waitlisted = true
	return tx.setStage(r, model.PendingApproval, "There is no room yet, so it is on the waitlist.")
}
