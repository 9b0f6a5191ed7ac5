package zone

import (
	"context"
	"errors"
	"fmt"

	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/zone/model"
)

// AskExtension is Extend for a booking's owner: the added time needs room, quota, budget and approval,
// as a new request would. If it must wait for an operator, the request that does so is returned too.
func (tx *Tx) AskExtension(project, name string, end timeline.Time) (res *model.Reservation, waiting *model.Request, err error) {
	if res, err = tx.extendable(project, name, end); err != nil {
		return nil, nil, err
	}
	b, origin := tx.BookingOf(res), tx.requestFor(res)
	if b.Stage != model.Started {
		return tx.askLaterEnd(origin, end)
	}
	// What was reserved directly needed no approval, like a request in calendar mode.
	calendar := res.Origin == nil || res.Origin.Calendar
	if end <= b.Window.End || !tx.needsOperator(project, res.Hosts(), calendar) {
		res, err = tx.lengthen(res, end, ByOwner)
		return res, nil, err
	}
	// Nobody is asked to approve what cannot be had.
	if _, err := tx.snapshot().lengthen(res, end, ByOwner); err != nil {
		return nil, nil, err
	}
	tx.dropOwnExtension(res)
	if origin == nil || origin.Window.End <= tx.Now {
		return res, tx.requestExtension(res, end), nil
	}
	r := *origin
	r.Amendment, r.AmendmentOutcome, r.Asker = new(r.RequestSpec), model.AmendmentInReview, tx.env.Caller
	r.Amendment.Window.End = end
	return res, tx.setStage(r, r.Stage, "Its owner asks to extend it."), nil
}

// askLaterEnd amends a request that has not started. An amendment that is in review is given the new end.
func (tx *Tx) askLaterEnd(old *model.Request, end timeline.Time) (*model.Reservation, *model.Request, error) {
	r, spec := *old, old.Latest()
	if spec.Window.End = end; end <= spec.Window.Start {
		return nil, nil, problem.Invalid("endTime", end, "It must be after the start that is in review, %s.", spec.Window.Start)
	}
	r.Amendment, r.AmendmentOutcome, r.Asker = &spec, model.AmendmentInReview, tx.env.Caller
	if _, err := tx.snapshot().approve(r, false); err != nil {
		return nil, nil, tx.offerLatestEnd(err, r)
	}
	asked, err := tx.decideAtOnce(tx.setStage(r, r.Stage, "Its owner asks to extend it."))
	if err != nil {
		return nil, nil, err
	}
	if asked.Amendment == nil {
		return tx.ReservationFor(asked), nil, nil
	}
	return tx.ReservationFor(asked), asked, nil
}

// offerLatestEnd adds, to the refusal of a request's later end, the latest that it could have.
func (tx *Tx) offerLatestEnd(refusal error, r model.Request) error {
	u, ok := errors.AsType[*unexplained](refusal)
	if !ok || r.Amendment.Window.Start != r.Window.Start {
		return refusal
	}
	explain, asked := u.explain, *r.Amendment
	u.explain = func(ctx context.Context) (string, problem.Shortfall) {
		detail, facts := explain(ctx)
		facts.LatestEnd = latestEnd(ctx, r.Window.End, asked.Window.End-1, func(end timeline.Time) bool {
			r.Amendment = new(asked)
			r.Amendment.Window.End = end
			_, err := tx.snapshot().approve(r, false)
			return err == nil
		})
		return fmt.Sprintf("The booking cannot be extended beyond %s. %s", facts.LatestEnd, detail), facts
	}
	return u
}

// requestExtension files a request for the added time of a reservation that no request covers.
func (tx *Tx) requestExtension(res *model.Reservation, end timeline.Time) *model.Request {
	name := res.Name
	for n := 2; tx.requests.Get(res.Project+"/"+name) != nil; n++ {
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
		if _, err := tx.lengthen(res, end, ByOwner); err != nil {
			return nil, err
		}
	}
	return tx.requests.Get(r.Key()), nil
}

// ReservationOfRequest returns the reservation that a request has created or asks to extend, if it still exists.
func (s *State) ReservationOfRequest(r *model.Request) *model.Reservation {
	if r.Extends == nil {
		return s.ReservationFor(r)
	}
	if res := s.reservations.Get(r.Project + "/" + r.Extends.Name); res != nil && res.ID == r.Extends.ID {
		return res
	}
	return nil
}

// dropOwnExtension removes the request that waits to extend a reservation, for another to take its place.
func (tx *Tx) dropOwnExtension(res *model.Reservation) {
	if r := tx.extensions.Get(res.Key()); r != nil {
		tx.delete(r)
	}
}

// dropExtension declines what waits to extend a reservation that is ending.
func (tx *Tx) dropExtension(res *model.Reservation) {
	const why = "The reservation ended before an operator decided on its extension."
	if r := tx.extensions.Get(res.Key()); r != nil {
		tx.decline(*r, why)
	}
	if r := tx.requestFor(res); r != nil && r.HasStarted() && r.Amendment != nil {
		tx.decline(*r, why)
	}
}
