package request

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/base/record"
	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/zone/calendar"
	"github.com/berth/berth/internal/core/zone/limits"
	"github.com/berth/berth/internal/core/zone/model"
	"github.com/berth/berth/internal/core/zone/reservation"
	"github.com/berth/berth/internal/core/zone/state"
)

// Approve books a submitted request, or its amendment. Loosen waives the dense
// shape. If the start has passed, the rest of the window is delivered at once.
// A request that may wait for room, and finds none, joins the waitlist.
func Approve(tx *state.Tx, project, name string, loosen bool) (*model.Request, error) {
	r, err := requestThat(tx, (*model.Request).Undecided, project, name, "approved")
	if err != nil {
		return nil, err
	}
	if series := tx.SeriesProposedBy(r); series != nil {
		return approveSeries(tx, *series, *r, loosen), nil
	}
	res := tx.ReservationOfRequest(r)
	if res == nil || r.Latest().Window.Start != r.Window.Start {
		return approve(tx, *r, limits.Approved, loosen)
	}
	// Hosts that are to come back into it have waited for this extension too.
	end := tx.EndOf(res)
	approved, err := approve(tx, *r, limits.Approved, loosen)
	if res = tx.ReservationByKey(res.Key()); err == nil && res != nil && tx.EndOf(res) > end {
		_, err = extendReturns(tx, res, tx.EndOf(res), ByOperator)
	}
	return approved, err
}

func approve(tx *state.Tx, r model.Request, approval limits.Approval, loosen bool) (*model.Request, error) {
	if r.Extends != nil || r.HasStarted() {
		return approveExtension(tx, r)
	}
	if r.Amendment != nil && r.Amendment.Window.End <= tx.Now {
		return nil, problem.New(problem.KindState, "The amended window of future reservation '%s' ended at %s.", r.Name, r.Amendment.Window.End)
	}
	// The pool may have begun or ceased to sell slices while it waited.
	if !r.HoldsBooking() {
		if err := calendar.ResolveSlice(tx, &r.ReservationSpec); err != nil {
			return nil, err
		}
	}
	r.ShapeWaived = (r.ShapeWaived || loosen) && r.Latest().Deployment == model.Dense
	note := ""
	if r.ShapeWaived {
		note = "Approved without the promise of a dense shape."
	}
	approved, err := Grant(tx, r, approval, tx.Now, note)
	if r.Waitlist && problem.Is(err, problem.KindCapacity) && tx.Calendars[r.Pool()] != nil {
		r.Unreviewed = approval == limits.Unapproved
		return enqueue(tx, r), nil
	}
	return approved, err
}

// decideAtOnce approves a request that needs no operator, and refuses one that is over a limit. Any other waits.
func decideAtOnce(tx *state.Tx, r *model.Request) (*model.Request, error) {
	approved, err := approve(tx, *r, limits.Unapproved, false)
	// Outside calendar mode, one that does not fit waits for an operator, who may find a way.
	if limits.NeedsReview(err) || !r.Calendar && (problem.Is(err, problem.KindCapacity) || problem.Is(err, problem.KindState)) {
		return r, nil
	}
	return approved, err
}

// StandingApproval returns that which a request has had.
func StandingApproval(tx *state.Tx, r *model.Request) limits.Approval {
	if r.Unreviewed || tx.LimitsOf(r.Project).ReviewAbove != nil && isMovedOntoAnotherDate(tx.State, r) {
		return limits.Unapproved
	}
	return limits.Approved
}

// Grant books what a request now asks for, or changes nothing. A flexible one gets the first start that fits, from notBefore on.
func Grant(tx *state.Tx, r model.Request, approval limits.Approval, notBefore timeline.Time, note string) (*model.Request, error) {
	return grantOn(tx, r, approval, notBefore, note, nil)
}

// grantOn is Grant on the preferred hosts, if it can have them.
func grantOn(tx *state.Tx, r model.Request, approval limits.Approval, notBefore timeline.Time, note string, prefer []model.Slot) (*model.Request, error) {
	old := r
	givesBack := r.Calendar && asksForNoMore(&r)
	if r.Amendment != nil {
		r.RequestSpec, r.Options = r.Latest(), r.LatestOptions()
		r.Amendment, r.AmendedDeletion, r.AmendmentOutcome = nil, nil, model.AmendmentApproved
	}
	if r.LatestStart > r.Window.Start {
		start, err := flexibleStart(tx, &r, notBefore, approval)
		if err != nil {
			return nil, err
		}
		r.AskedStart = r.Window.Start
		r.MoveTo(start)
	}
	if givesBack {
		approval = limits.Approved
	} else {
		r.Unreviewed = approval == limits.Unapproved
	}
	if err := tx.Try(func(tx *state.Tx) error { return bookRequest(tx, &r, &old, approval, prefer) }); err != nil {
		return nil, err
	}
	// An amendment does not undo the lock.
	deadlines := limits.RulesFor(&tx.Env.Rules, r.Calendar, &r.ReservationSpec).Deadlines
	if old.Stage == model.Locked {
		deadlines.Grace = 0
	}
	r.Deadlines, r.Flexibility = limits.DeadlinesAt(deadlines, r.Window.Start.Sub(tx.Now)), model.Flexibility{}
	approved := SetStage(tx, r, model.Approved, note)
	if res := tx.ReservationFor(approved); tx.BookingOf(res).Stage == model.Started {
		recordDelivery(tx, res)
	}
	return state.Requests.In(tx).Get(r.Key()), nil
}

// asksForNoMore reports whether an amendment only gives back hosts or time.
func asksForNoMore(r *model.Request) bool {
	next := r.Amendment
	if next == nil || next.Pool() != r.Pool() || next.Machine.GPUs > r.Machine.GPUs || next.Count > r.Count {
		return false
	}
	return next.Window.Start >= r.Window.Start && r.LatestOptions().DeleteTime(next.Window) <= r.DeleteTime(r.Window)
}

// askFor returns what the gate is asked for a request's booking. No reservation's name is empty, so its holder has none yet.
func askFor(tx *state.Tx, r *model.Request, approval limits.Approval) limits.Ask {
	res := &model.Reservation{Meta: record.Meta{Project: r.Project}, ReservationSpec: r.ReservationSpec}
	b := reservation.NewBooking(tx, res, timeline.Window{Start: max(r.Window.Start, tx.Now), End: r.DeleteTime(r.Window)})
	b.Booker = r.Booker
	return limits.Ask{Way: limits.ForRequest, Booking: b, Count: r.Count, Approval: approval, Request: r}
}

// bookRequest creates r's empty reservation and its booking, in place of any that old has. If it fails, the Tx must be dropped.
func bookRequest(tx *state.Tx, r, old *model.Request, approval limits.Approval, prefer []model.Slot) error {
	var was *model.Booking
	res := &model.Reservation{Meta: tx.NewMeta(r.Project, "", ""), Loan: reservation.DefaultLoan(tx, r.Project, &r.ReservationSpec)}
	if old.HoldsBooking() {
		before := tx.ReservationFor(old)
		was = tx.BookingOf(before)
		res.Meta, res.Access, res.Offer, res.ServiceSharing = before.Meta, before.Access, before.Offer, before.ServiceSharing
		if !r.Slice.IsSet() {
			res.Loan = before.Loan
		}
		reservation.End(tx, before)
	}
	name, err := reservationName(tx, r)
	if err != nil {
		return err
	}
	r.Reservation, res.Name = name, name
	res.ReservationSpec, res.Maintenance, res.Protection, res.Asker = r.ReservationSpec, r.Maintenance, r.Protection, r.Asker
	res.Origin = &model.Origin{Request: r.Name, ID: r.ID, Window: r.Window, Calendar: r.Calendar}
	tx.Put(res)
	ask, dense := askFor(tx, r, approval), r.Deployment == model.Dense && !r.ShapeWaived
	b := ask.Booking
	if b.Holder, b.ID = res.Holder(), tx.NewBookingID(res.Holder()); was != nil {
		b.ID = was.ID
	}
	if r.Unreviewed && approval != limits.Unapproved {
		b.Unreviewed.Count = r.Count
	}
	if was == nil || !covers(was, b, r.Count, dense) {
		calendar.TendCarriers(tx)
		_, err := calendar.Book(tx, ask, calendar.Wish{Dense: dense, Prefer: prefer})
		return err
	}
	// What asks for nothing new keeps its place, and so can need a review but not be refused.
	if err := limits.CheckReview(tx, ask); err != nil {
		return err
	}
	kept := calendar.Trim(tx.State, was, r.Count).Remaining
	kept.Holder, kept.Window, kept.KeepsFailed, kept.AttachedGPUs = b.Holder, b.Window, b.KeepsFailed, b.AttachedGPUs
	if kept.Unreviewed = calendar.Allowed(ask).Unreviewed; !dense {
		kept.Shape = b.Shape
	}
	tx.Put(kept)
	return nil
}

// covers reports whether a booking already has all that count hosts in next's pool and window would need.
func covers(b, next *model.Booking, count int, dense bool) bool {
	inWindow := b.Window.Start == next.Window.Start && b.Window.End >= next.Window.End
	sameMachine := b.Pool == next.Pool && b.Slice == next.Slice
	return sameMachine && b.AttachedGPUs >= next.AttachedGPUs && inWindow && b.Count() >= count && (!dense || b.Shape.Blocks > 0)
}

// reservationName returns the name that r's reservation has or would get.
func reservationName(tx *state.Tx, r *model.Request) (string, error) {
	taken := func(name string) bool { return state.Reservations.In(tx).Get(r.Project+"/"+name) != nil }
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
func Decline(tx *state.Tx, project, name, reason string) (*model.Request, error) {
	r, err := requestThat(tx, (*model.Request).Undecided, project, name, "declined")
	if err := cmp.Or(err, problem.CheckDescription("reason", reason)); err != nil {
		return nil, err
	}
	if series := tx.SeriesProposedBy(r); series != nil {
		declineSeries(tx, *series, reason)
	} else if r.Amendment == nil {
		closeDate(tx, r)
	}
	return DeclineWith(tx, *r, reason), nil
}

// DeclineWith refuses a request, or its amendment, with a reason.
func DeclineWith(tx *state.Tx, r model.Request, reason string) *model.Request {
	if r.Amendment == nil {
		return SetStage(tx, r, model.Declined, reason)
	}
	r.Refused = &model.RefusedAmendment{RequestSpec: *r.Amendment, Deletion: r.LatestOptions().Deletion(), Reason: reason}
	r.Amendment, r.AmendedDeletion, r.AmendmentOutcome = nil, nil, model.AmendmentDeclined
	return SetStage(tx, r, r.Stage, reason)
}

// enqueue puts a request that has its approval, and lacks only room, in line.
func enqueue(tx *state.Tx, r model.Request) *model.Request {
	if hosts, _ := tx.PoolSize(r.Pool()); r.Hosts() > hosts {
		tx.Warnf("The pool has only %d hosts, so the request can be granted only if it gets more.", hosts)
	}
	r.Waitlisted = true
	NoteLimits(tx, &r, 0)
	return SetStage(tx, r, model.PendingApproval, "There is no room yet, so it is on the waitlist.")
}

// SendToReview takes a request off the waitlist for an operator to decide. It keeps its ticket.
func SendToReview(tx *state.Tx, r model.Request) {
	r.Waitlisted, r.AllowedFrom, r.RetryAt = false, 0, 0
	SetStage(tx, r, r.Stage, "There may be room, but it now needs an operator's review.")
}

// Rejoin puts a request that was sent to review back in its place if it no longer needs one, and reports whether it did.
func Rejoin(tx *state.Tx, r model.Request) bool {
	if !r.Unreviewed || limits.CheckReview(tx, askFor(tx, &r, limits.Unapproved)) != nil {
		return false
	}
	r.Waitlisted = true
	SetStage(tx, r, r.Stage, "It no longer needs a review, so it is back on the waitlist.")
	return true
}
