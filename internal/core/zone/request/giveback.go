package request

import (
	"strings"

	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/base/record"
	"github.com/berth/berth/internal/core/iam"
	"github.com/berth/berth/internal/core/zone/model"
	"github.com/berth/berth/internal/core/zone/reservation"
	"github.com/berth/berth/internal/core/zone/state"
)

// Party is who changes a booking, in the words that its request's history uses.
type Party string

// The parties to a booking.
const (
	ByOwner    Party = "its owner"
	ByOperator Party = "an operator"
)

// EndBooking gives up all that is left of a reservation, named by itself or by its request. One that
// runs is deleted as if its time had come, and a request that has not started is cancelled, locked or not.
// What it has given for a time no longer comes back.
func EndBooking(tx *state.Tx, project, name string, by Party) error {
	old, err := tx.BookedReservation(project, name)
	if r := record.Find(state.Requests.In(tx), project+"/", name); err != nil && r != nil && r.Stage == model.PendingApproval {
		return End(tx, project, name, by)
	}
	if err != nil {
		return err
	}
	cancelReturns(tx, old, by)
	return endReservation(tx, old, by)
}

func cancelReturns(tx *state.Tx, res *model.Reservation, by Party) {
	for _, back := range returnsTo(tx, res) {
		cancel(tx, back, by.note(tx, endedEarly, back.Booker))
	}
}

// cancelReturnsOf is cancelReturns for a request that is about to be withdrawn.
func cancelReturnsOf(tx *state.Tx, r *model.Request, by Party) {
	if r.HoldsBooking() && !r.HasStarted() {
		cancelReturns(tx, tx.ReservationFor(r), by)
	}
}

// DeleteReservation is reservation.Delete, after which nothing that it has given for a time comes back.
func DeleteReservation(tx *state.Tx, project, name string) (*model.Reservation, error) {
	res, err := reservation.Delete(tx, project, name)
	if err == nil {
		cancelReturns(tx, res, ByOwner)
	}
	return res, err
}

func endReservation(tx *state.Tx, old *model.Reservation, by Party) error {
	if tx.BookingOf(old).Stage != model.Started {
		return endRequest(tx, tx.RequestFor(old), by)
	}
	EndNow(tx, old, by.note(tx, endedEarly, tx.BookingOf(old).Booker))
	return nil
}

// note says in a request's history what a party has done to it. It names a colleague, and gives the reason if there is one.
func (by Party) note(tx *state.Tx, done, booker string) string {
	who := string(by)
	if name := iam.NameOf(tx.Env.Caller); by == ByOwner && name != "" && booker != "" && booker != tx.Env.Caller {
		who = name
	}
	return strings.TrimSpace(done + " by " + who + ". " + tx.Env.Reason)
}

// ChangedByOther reports whether the last that happened to a request was done by an operator or a colleague.
func ChangedByOther(r *model.Request) bool {
	deed, _, _ := strings.Cut(r.Note(), ". ") // a reason follows
	_, who, _ := strings.Cut(deed, " by ")
	return who != "" && !strings.HasPrefix(who, string(ByOwner))
}

const endedEarly = "Ended early"

// EndedByOwner reports whether the last that happened to a request was that its owner ended it.
func EndedByOwner(r *model.Request) bool {
	return strings.HasPrefix(r.Note(), endedEarly+" by "+string(ByOwner))
}

// End cancels a request that has not started, locked or not. It never touches a reservation that runs.
func End(tx *state.Tx, project, name string, by Party) error {
	r, err := tx.Request(project, name)
	if err != nil {
		return err
	}
	cancelReturnsOf(tx, r, by)
	return endRequest(tx, r, by)
}

func endRequest(tx *state.Tx, r *model.Request, by Party) error {
	switch {
	case r.Extends == nil && r.HasStarted() && tx.ReservationFor(r) != nil:
		const why = "Future reservation '%s' has started. 'berth bookings end %s' deletes its reservation, and may stop work. " +
			"'berth requests withdraw %[1]s' takes back an extension that waits."
		return problem.New(problem.KindState, why, r.Name, r.Reservation)
	case r.Stage != model.PendingApproval && !r.HoldsBooking():
		return stageError(r, "ended")
	}
	if cancel(tx, r, by.note(tx, endedEarly, r.Booker)); by == ByOperator {
		closeDate(tx, r)
	}
	return nil
}

// EndNow deletes a running reservation, and ends its request with a note.
func EndNow(tx *state.Tx, old *model.Reservation, note string) {
	dropExtension(tx, old)
	res := *old
	endRequestAt(tx, &res, tx.Now, note)
	reservation.End(tx, old)
}

// ShrinkBooking gives back all but count of a reservation's hosts, at any time, and lowers its request's count to match.
func ShrinkBooking(tx *state.Tx, project, name string, count int, by Party) (*model.Reservation, error) {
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
	res, err := reservation.SetCount(tx, old, field, count)
	if err == nil {
		recount(tx, res, by.note(tx, "Shrunk", tx.BookingOf(res).Booker))
	}
	return res, err
}

// recount gives a reservation's count to the request that it runs under, and to one for extending it.
func recount(tx *state.Tx, res *model.Reservation, note string) {
	if old := tx.Index.Extensions.Get(res.Key()); old != nil {
		r := *old
		r.Count = res.Count
		SetStage(tx, r, r.Stage, note)
	}
	old := tx.RequestFor(res)
	if old == nil || old.Window.End <= tx.Now {
		return
	}
	r := *old
	r.Count, r.Delivered = res.Count, min(r.Delivered+max(0, res.Count-r.Count), res.Count)
	if old.Amendment == nil {
		r.AmendmentOutcome = "" // or the new count would read as that of an approved amendment
	} else if old.Amendment.Count == old.Count {
		r.Amendment = new(*old.Amendment)
		r.Amendment.Count = res.Count
	}
	if SetStage(tx, r, r.Stage, note); r.HasStarted() {
		recordDelivery(tx, res)
	}
}
