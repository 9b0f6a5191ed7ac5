package zone

import (
	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/base/record"
	"github.com/berth/berth/internal/core/zone/model"
)

// Party is who changes a booking, in the words that its request's history uses.
type Party string

// The parties to a booking.
const (
	ByOwner    Party = "its owner"
	ByOperator Party = "an operator"
)

// BookedReservation finds a reservation by its own name or by its request's.
func (s *State) BookedReservation(project, name string) (*model.Reservation, error) {
	res, err := s.Reservation(project, name)
	r := record.Find(Requests.In(s), project+"/", name)
	switch {
	case err == nil || r == nil:
		return res, err
	case s.ReservationFor(r) != nil:
		return s.ReservationFor(r), nil
	case r.InStage(model.Drafting, model.PendingApproval):
		return nil, problem.New(problem.KindState, "Future reservation '%s' is in state %s, and has no hosts yet.", r.Name, r.Stage)
	}
	return nil, err
}

// End gives up all that is left of a reservation, named by itself or by its request. One that
// runs is deleted as if its time had come, and a request that has not started is cancelled, locked or not.
func (tx *Tx) End(project, name string, by Party) error {
	old, err := tx.BookedReservation(project, name)
	if r := record.Find(Requests.In(tx), project+"/", name); err != nil && r != nil && r.Stage == model.PendingApproval {
		return tx.EndRequest(project, name, by)
	}
	if err != nil {
		return err
	}
	if tx.BookingOf(old).Stage != model.Started {
		return tx.EndRequest(project, old.Origin.Request, by)
	}
	tx.endNow(old, endedBy(by))
	return nil
}

func endedBy(by Party) string { return "Ended early by " + string(by) + "." }

// EndRequest cancels a request that has not started, locked or not. It never touches a reservation that runs.
func (tx *Tx) EndRequest(project, name string, by Party) error {
	r, err := tx.Request(project, name)
	switch {
	case err != nil:
		return err
	case r.Extends == nil && r.HasStarted() && tx.ReservationFor(r) != nil:
		const why = "Future reservation '%s' has started. 'berth bookings end %s' deletes its reservation, and may stop work. " +
			"'berth requests withdraw %[1]s' takes back an extension that waits."
		return problem.New(problem.KindState, why, r.Name, r.Reservation)
	case r.Stage != model.PendingApproval && !r.HoldsBooking():
		return stageError(r, "ended")
	}
	if tx.cancel(r, endedBy(by)); by == ByOperator {
		tx.closeDate(r)
	}
	return nil
}

// RequestedReservation returns the reservation that a request has created, and never another of the same name.
func (s *State) RequestedReservation(project, name string) (*model.Reservation, error) {
	r, err := s.Request(project, name)
	switch {
	case err != nil:
		return nil, err
	case r.Extends != nil:
		const why = "Request '%s' only asks to extend a reservation. To ask for another end, use 'berth bookings extend %s'."
		return nil, problem.New(problem.KindState, why, r.Name, r.Extends.Name)
	case s.ReservationFor(r) == nil:
		return nil, problem.New(problem.KindState, "Future reservation '%s' is in state %s, and has no hosts.", r.Name, r.Stage)
	}
	return s.ReservationFor(r), nil
}

// endNow deletes a running reservation, and ends its request with a note.
func (tx *Tx) endNow(old *model.Reservation, note string) {
	tx.dropExtension(old)
	res := *old
	tx.endRequestAt(&res, tx.Now, note)
	tx.endReservation(old)
}

// Shrink gives back all but count of a reservation's hosts, at any time, and lowers its request's count to match.
func (tx *Tx) Shrink(project, name string, count int, by Party) (*model.Reservation, error) {
	const field = "count"
	old, err := tx.BookedReservation(project, name)
	switch {
	case err != nil:
		return nil, err
	case count < 1:
		return nil, problem.Invalid(field, count, "It must be at least 1. To give all the hosts back, end the booking.")
	case count > old.Count:
		return nil, problem.Invalid(field, count, "The booking has only %d %ss.", old.Count, tx.BookingOf(old).Unit())
	case count == old.Count:
		return old, nil
	}
	res, err := tx.setCount(old, field, count)
	if err == nil {
		tx.shrinkRequests(res, by)
	}
	return res, err
}

// shrinkRequests gives a reservation's count to the request that it runs under, and to one for extending it.
func (tx *Tx) shrinkRequests(res *model.Reservation, by Party) {
	note := "Shrunk by " + string(by) + "."
	if old := tx.index.Extensions.Get(res.Key()); old != nil {
		r := *old
		r.Count = res.Count
		tx.setStage(r, r.Stage, note)
	}
	old := tx.requestFor(res)
	if old == nil || old.Window.End <= tx.Now {
		return
	}
	r := *old
	r.Count, r.Delivered = res.Count, min(r.Delivered, res.Count)
	if old.Amendment == nil {
		r.AmendmentOutcome = "" // or the new count would read as that of an approved amendment
	} else if old.Amendment.Count == old.Count {
		r.Amendment = new(*old.Amendment)
		r.Amendment.Count = res.Count
	}
	if tx.setStage(r, r.Stage, note); r.HasStarted() {
		tx.recordDelivery(res)
	}
}
