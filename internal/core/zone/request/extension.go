package request

import (
	"errors"

	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/base/record"
	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/zone/calendar"
	"github.com/berth/berth/internal/core/zone/limits"
	"github.com/berth/berth/internal/core/zone/model"
	"github.com/berth/berth/internal/core/zone/reservation"
	"github.com/berth/berth/internal/core/zone/state"
)

// ExtendBooking moves the end of a reservation later, with that of its request. For its owner the added time passes the gate as
// a new request would, and if it must wait for an operator, the request that does so is returned too. An operator needs no
// approval and, once the reservation runs, only room. Hosts that are to come back into it are extended with it.
func ExtendBooking(tx *state.Tx, project, name string, end timeline.Time, by Party) (res *model.Reservation, waiting *model.Request, err error) {
	old, err := extendable(tx, project, name, end)
	if err != nil {
		return nil, nil, err
	}
	// If any part needs a review, none is extended until the whole is approved.
	err = tx.Try(func(tx *state.Tx) error {
		returnsWait, err := extendReturns(tx, old, end, by)
		if err != nil {
			return err
		}
		var waits bool
		if res, waits, err = extend(tx, old, end, by); err == nil && (returnsWait || waits) {
			return errNeedsReview
		}
		return err
	})
	if errors.Is(err, errNeedsReview) {
		return old, askToExtend(tx, old, end), nil
	}
	return res, nil, err
}

var errNeedsReview = errors.New("request: the extension needs a review")

// extendReturns extends the hosts that are to come back into a reservation, and reports whether any must wait for an operator.
func extendReturns(tx *state.Tx, res *model.Reservation, end timeline.Time, by Party) (waits bool, err error) {
	for _, back := range returnsTo(tx, res) {
		if back.Window.End >= end {
			continue
		}
		_, backWaits, err := extend(tx, tx.ReservationFor(back), end, by)
		if err != nil {
			return false, err
		}
		waits = waits || backWaits
	}
	return waits, nil
}

// extend moves the end of one reservation later, or reports that there is room for that but it must wait for an operator.
func extend(tx *state.Tx, old *model.Reservation, end timeline.Time, by Party) (res *model.Reservation, waits bool, err error) {
	switch {
	case tx.BookingOf(old).Stage != model.Started:
		return amendEnd(tx, *tx.RequestFor(old), end, by)
	case by == ByOperator:
		res, err = lengthen(tx, old, end, by, limits.Overridden)
		return res, false, err
	}
	if res, err = lengthen(tx, old, end, by, limits.Unapproved); !limits.NeedsReview(err) {
		return res, false, err
	}
	// Nobody is asked to approve what there is no room for.
	_, err = lengthen(tx.Fork(), old, end, by, limits.Approved)
	return nil, err == nil, err
}

// askToExtend returns the request that waits for an operator to approve a later end.
func askToExtend(tx *state.Tx, res *model.Reservation, end timeline.Time) *model.Request {
	dropOwnExtension(tx, res)
	origin := tx.RequestFor(res)
	if origin == nil || origin.Window.End <= tx.Now {
		return requestExtension(tx, res, end)
	}
	return SetStage(tx, endingLater(tx, *origin, end), origin.Stage, askedToExtend)
}

const askedToExtend = "Its owner asks to extend it."

// endingLater returns a request with an amendment in review for a later end. One that is there already is given that end.
func endingLater(tx *state.Tx, r model.Request, end timeline.Time) model.Request {
	r.Amendment, r.AmendmentOutcome, r.Asker = new(r.Latest()), model.AmendmentInReview, tx.Env.Caller
	r.Amendment.Window.End = end
	return r
}

// extendable finds a reservation by its own name or by its request's, and checks a later end for it.
func extendable(tx *state.Tx, project, name string, end timeline.Time) (*model.Reservation, error) {
	res, err := tx.BookedReservation(project, name)
	if err != nil {
		return nil, err
	}
	switch current := tx.EndOf(res); {
	case current == timeline.Forever:
		return nil, problem.New(problem.KindState, "Reservation '%s' has no end, so there is nothing to extend.", res.Name)
	case end <= current:
		return nil, problem.Invalid("endTime", end, "It must be after the present end, %s.", current)
	case end > tx.Horizon():
		return nil, problem.Invalid("endTime", end, "It is beyond the booking horizon of 10 years.")
	}
	return res, nil
}

// endRequestAt moves the end of the window that res was requested for, if that is still running.
func endRequestAt(tx *state.Tx, res *model.Reservation, end timeline.Time, note string) {
	if res.Origin == nil || res.Origin.Window.End <= tx.Now {
		return
	}
	r := *tx.RequestFor(res)
	r.Window.End = end
	if end <= tx.Now {
		r.DeleteAt = 0
	}
	origin := *res.Origin
	origin.Window = r.Window
	res.Origin = &origin
	SetStage(tx, r, r.Stage, note)
}

// lengthen moves the end of a running reservation later, or changes nothing.
func lengthen(tx *state.Tx, old *model.Reservation, end timeline.Time, by Party, approval limits.Approval) (*model.Reservation, error) {
	res := *old
	var longer *model.Request
	if origin := res.Origin; origin != nil {
		// The request itself may have been deleted since its end.
		longer = &model.Request{Meta: record.Meta{Project: res.Project, Name: origin.Request}, Calendar: origin.Calendar, Submitted: true}
		longer.ReservationSpec, longer.Window = res.ReservationSpec, timeline.Window{Start: origin.Window.Start, End: end}
	}
	var err error
	if end > tx.BookingOf(old).Window.End {
		res.DeleteAtText, err = "", reservation.SetEnd(tx, old, end, approval, longer)
	} else if approval != limits.Overridden {
		err = limits.CheckRuleSet(tx, longer, false)
	}
	if err != nil {
		return nil, err
	}
	endRequestAt(tx, &res, end, "Extended by "+string(by)+".")
	tx.Put(&res)
	return &res, nil
}

// amendEnd is extend for a request that has not started.
func amendEnd(tx *state.Tx, old model.Request, end timeline.Time, by Party) (res *model.Reservation, waits bool, err error) {
	r := endingLater(tx, old, end)
	var asked *model.Request
	switch start := old.Latest().Window.Start; {
	case by == ByOperator && old.Amendment != nil:
		err = problem.New(problem.KindState, "Future reservation '%s' has an amendment in review. Decide on that first.", r.Name)
	case by == ByOperator:
		r.Asker = old.Asker
		asked, err = approve(tx, r, limits.Approved, false)
	case end <= start:
		err = problem.Invalid("endTime", end, "It must be after the start that is in review, %s.", start)
	default:
		if _, err := approve(tx.Fork(), r, limits.Approved, false); err != nil {
			return nil, false, offerLatestEnd(tx, err, r)
		}
		asked, err = decideAtOnce(tx, SetStage(tx, r, r.Stage, askedToExtend))
	}
	if err != nil {
		return nil, false, err
	}
	return tx.ReservationFor(asked), asked.Amendment != nil, nil
}

// offerLatestEnd adds, to the refusal of a request's later end, the latest that it could have.
func offerLatestEnd(tx *state.Tx, refusal error, r model.Request) error {
	if r.Amendment.Window.Start != r.Window.Start {
		return refusal
	}
	return calendar.WithLatestEnd(refusal, r.Window.End, r.Amendment.Window.End, func(end timeline.Time) bool {
		_, err := approve(tx.Fork(), endingLater(tx, r, end), limits.Approved, false)
		return err == nil
	})
}

// requestExtension files a request for the added time of a reservation that no request covers.
func requestExtension(tx *state.Tx, res *model.Reservation, end timeline.Time) *model.Request {
	name := freeRequestName(tx, res.Project, res.Name)
	spec := model.RequestSpec{ReservationSpec: res.ReservationSpec, Window: timeline.Window{Start: tx.BookingOf(res).Window.End, End: end}}
	spec.AsWritten = nil
	r := model.Request{
		Meta: tx.NewMeta(res.Project, name, "Extends reservation "+res.Name+"."), RequestSpec: spec,
		Options: model.Options{AutoDelete: true}, Booker: tx.BookingOf(res).Booker, Asker: tx.Env.Caller, Submitted: true,
		Extends: &model.Extended{Name: res.Name, ID: res.ID},
	}
	return SetStage(tx, r, model.PendingApproval, "")
}

// approveExtension grants the added time that a request asks for a running reservation.
func approveExtension(tx *state.Tx, r model.Request) (*model.Request, error) {
	res, end := tx.ReservationOfRequest(&r), r.Latest().Window.End
	if r.Extends != nil {
		r.Delivered = r.Count
		SetStage(tx, r, model.Fulfilled, "The extension was approved.")
	} else {
		r.Amendment, r.AmendedDeletion, r.AmendmentOutcome = nil, nil, model.AmendmentApproved
		tx.Put(&r)
	}
	if end > tx.EndOf(res) {
		if _, err := lengthen(tx, res, end, ByOwner, limits.Approved); err != nil {
			return nil, err
		}
	}
	return state.Requests.In(tx).Get(r.Key()), nil
}

// dropOwnExtension removes the request that waits to extend a reservation, for another to take its place.
func dropOwnExtension(tx *state.Tx, res *model.Reservation) {
	if r := tx.Index.Extensions.Get(res.Key()); r != nil {
		tx.Delete(r)
	}
}

// dropExtension declines what waits to extend a reservation that is ending.
func dropExtension(tx *state.Tx, res *model.Reservation) {
	const why = "The reservation ended before an operator decided on its extension."
	if r := tx.Index.Extensions.Get(res.Key()); r != nil && r.Extends.ID == res.ID {
		DeclineWith(tx, *r, why)
	}
	if r := tx.RequestFor(res); r != nil && r.HasStarted() && r.Amendment != nil {
		DeclineWith(tx, *r, why)
	}
}
