package zone

import (
	"fmt"

	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/base/record"
	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/zone/model"
)

// Extend moves the end of a reservation later, with that of its request. For its owner the added time passes the gate as
// a new request would, and if it must wait for an operator, the request that does so is returned too. An operator needs no
// approval and, once the reservation runs, only room.
func (tx *Tx) Extend(project, name string, end timeline.Time, by Party) (res *model.Reservation, waiting *model.Request, err error) {
	old, err := tx.extendable(project, name, end)
	switch {
	case err != nil:
		return nil, nil, err
	case tx.BookingOf(old).Stage != model.Started:
		return tx.amendEnd(*tx.requestFor(old), end, by)
	case by == ByOperator:
		res, err = tx.lengthen(old, end, by, Overridden)
		return res, nil, err
	}
	if res, err = tx.lengthen(old, end, by, Unapproved); !NeedsReview(err) {
		return res, nil, err
	}
	// Nobody is asked to approve what there is no room for.
	if _, err := tx.fork().lengthen(old, end, by, Approved); err != nil {
		return nil, nil, err
	}
	tx.dropOwnExtension(old)
	origin := tx.requestFor(old)
	if origin == nil || origin.Window.End <= tx.Now {
		return old, tx.requestExtension(old, end), nil
	}
	return old, tx.setStage(tx.endingLater(*origin, end), origin.Stage, askedToExtend), nil
}

const askedToExtend = "Its owner asks to extend it."

// endingLater returns a request with an amendment in review for a later end. One that is there already is given that end.
func (tx *Tx) endingLater(r model.Request, end timeline.Time) model.Request {
	r.Amendment, r.AmendmentOutcome, r.Asker = new(r.Latest()), model.AmendmentInReview, tx.env.Caller
	r.Amendment.Window.End = end
	return r
}

// extendable finds a reservation by its own name or by its request's, and checks a later end for it.
func (tx *Tx) extendable(project, name string, end timeline.Time) (*model.Reservation, error) {
	res, err := tx.BookedReservation(project, name)
	if err != nil {
		return nil, err
	}
	switch current := tx.EndOf(res); {
	case current == timeline.Forever:
		return nil, problem.New(problem.KindState, "Reservation '%s' has no end, so there is nothing to extend.", res.Name)
	case end <= current:
		return nil, problem.Invalid("endTime", end, "It must be after the present end, %s.", current)
	case end > tx.horizon():
		return nil, problem.Invalid("endTime", end, "It is beyond the booking horizon of 10 years.")
	}
	return res, nil
}

// EndOf returns the end of a reservation's request while that runs, and otherwise its own.
func (s *State) EndOf(res *model.Reservation) timeline.Time {
	if res.Origin != nil && res.Origin.Window.End > s.Now {
		return res.Origin.Window.End
	}
	return s.BookingOf(res).Window.End
}

// endRequestAt moves the end of the window that res was requested for, if that is still running.
func (tx *Tx) endRequestAt(res *model.Reservation, end timeline.Time, note string) {
	if res.Origin == nil || res.Origin.Window.End <= tx.Now {
		return
	}
	r := *tx.requestFor(res)
	r.Window.End = end
	if end <= tx.Now {
		r.DeleteAt = 0
	}
	origin := *res.Origin
	origin.Window = r.Window
	res.Origin = &origin
	tx.setStage(r, r.Stage, note)
}

// lengthen moves the end of a running reservation later, or changes nothing.
func (tx *Tx) lengthen(old *model.Reservation, end timeline.Time, by Party, approval Approval) (*model.Reservation, error) {
	res := *old
	var longer *model.Request
	if origin := res.Origin; origin != nil {
		// The request itself may have been deleted since its end.
		longer = &model.Request{Meta: record.Meta{Project: res.Project, Name: origin.Request}, Calendar: origin.Calendar, Submitted: true}
		longer.ReservationSpec, longer.Window = res.ReservationSpec, timeline.Window{Start: origin.Window.Start, End: end}
	}
	var err error
	if end > tx.BookingOf(old).Window.End {
		res.DeleteAtText, err = "", tx.setEnd(old, end, approval, longer)
	} else if approval != Overridden {
		err = tx.checkRuleSet(longer, false)
	}
	if err != nil {
		return nil, err
	}
	tx.endRequestAt(&res, end, "Extended by "+string(by)+".")
	tx.put(&res)
	return &res, nil
}

// amendEnd is Extend for a request that has not started.
func (tx *Tx) amendEnd(old model.Request, end timeline.Time, by Party) (res *model.Reservation, waiting *model.Request, err error) {
	r := tx.endingLater(old, end)
	var asked *model.Request
	switch start := old.Latest().Window.Start; {
	case by == ByOperator && old.Amendment != nil:
		err = problem.New(problem.KindState, "Future reservation '%s' has an amendment in review. Decide on that first.", r.Name)
	case by == ByOperator:
		r.Asker = old.Asker
		asked, err = tx.approve(r, Approved, false)
	case end <= start:
		err = problem.Invalid("endTime", end, "It must be after the start that is in review, %s.", start)
	default:
		if _, err := tx.fork().approve(r, Approved, false); err != nil {
			return nil, nil, tx.offerLatestEnd(err, r)
		}
		asked, err = tx.decideAtOnce(tx.setStage(r, r.Stage, askedToExtend))
	}
	switch {
	case err != nil:
		return nil, nil, err
	case asked.Amendment == nil:
		return tx.ReservationFor(asked), nil, nil
	}
	return tx.ReservationFor(asked), asked, nil
}

// offerLatestEnd adds, to the refusal of a request's later end, the latest that it could have.
func (tx *Tx) offerLatestEnd(refusal error, r model.Request) error {
	if r.Amendment.Window.Start != r.Window.Start {
		return refusal
	}
	return withLatestEnd(refusal, r.Window.End, r.Amendment.Window.End, func(end timeline.Time) bool {
		_, err := tx.fork().approve(tx.endingLater(r, end), Approved, false)
		return err == nil
	})
}

// requestExtension files a request for the added time of a reservation that no request covers.
func (tx *Tx) requestExtension(res *model.Reservation, end timeline.Time) *model.Request {
	name := res.Name
	for n := 2; Requests.In(tx).Get(res.Project+"/"+name) != nil; n++ {
		name = fmt.Sprintf("%.54s-%d", res.Name, n)
	}
	spec := model.RequestSpec{ReservationSpec: res.ReservationSpec, Window: timeline.Window{Start: tx.BookingOf(res).Window.End, End: end}}
	spec.Sent = nil
	r := model.Request{
		Meta: tx.newMeta(res.Project, name, "Extends reservation "+res.Name+"."), RequestSpec: spec,
		Options: model.Options{AutoDelete: true}, Asker: tx.env.Caller, Submitted: true,
		Extends: &model.Extended{Name: res.Name, ID: res.ID},
	}
	return tx.setStage(r, model.PendingApproval, "")
}

// approveExtension grants the added time that a request asks for a running reservation.
func (tx *Tx) approveExtension(r model.Request) (*model.Request, error) {
	res, end := tx.ReservationOfRequest(&r), r.Latest().Window.End
	if r.Extends != nil {
		r.Delivered = r.Count
		tx.setStage(r, model.Fulfilled, "The extension was approved.")
	} else {
		r.Amendment, r.AmendedDeletion, r.AmendmentOutcome = nil, nil, model.AmendmentApproved
		tx.put(&r)
	}
	if end > tx.EndOf(res) {
		if _, err := tx.lengthen(res, end, ByOwner, Approved); err != nil {
			return nil, err
		}
	}
	return Requests.In(tx).Get(r.Key()), nil
}

// ReservationOfRequest returns the reservation that a request has created or asks to extend, if it still exists.
func (s *State) ReservationOfRequest(r *model.Request) *model.Reservation {
	if r.Extends == nil {
		return s.ReservationFor(r)
	}
	if res := Reservations.In(s).Get(r.Project + "/" + r.Extends.Name); res != nil && res.ID == r.Extends.ID {
		return res
	}
	return nil
}

// dropOwnExtension removes the request that waits to extend a reservation, for another to take its place.
func (tx *Tx) dropOwnExtension(res *model.Reservation) {
	if r := tx.index.Extensions.Get(res.Key()); r != nil {
		tx.delete(r)
	}
}

// dropExtension declines what waits to extend a reservation that is ending.
func (tx *Tx) dropExtension(res *model.Reservation) {
	const why = "The reservation ended before an operator decided on its extension."
	if r := tx.index.Extensions.Get(res.Key()); r != nil && r.Extends.ID == res.ID {
		tx.decline(*r, why)
	}
	if r := tx.requestFor(res); r != nil && r.HasStarted() && r.Amendment != nil {
		tx.decline(*r, why)
	}
}
