package zone

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/base/record"
	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/iam"
	"github.com/berth/berth/internal/core/zone/model"
)

// Approve books a submitted request, or its amendment. Loosen waives the dense
// shape. If the start has passed, the rest of the window is delivered at once.
func (tx *Tx) Approve(project, name string, loosen bool) (*model.Request, error) {
	r, err := tx.requestThat((*model.Request).Waiting, project, name, "approved")
	if err != nil {
		return nil, err
	}
	return tx.approve(*r, loosen)
}

func (tx *Tx) approve(r model.Request, loosen bool) (*model.Request, error) {
	old := r
	if r.Amendment != nil {
		if r.Amendment.Window.End <= tx.Now {
			return nil, problem.New(problem.KindState, "The amended window of future reservation '%s' ended at %s.", r.Name, r.Amendment.Window.End)
		}
		r.RequestSpec, r.Options = r.Latest(), r.LatestOptions()
		r.Amendment, r.AmendedDeletion, r.AmendmentOutcome = nil, nil, model.AmendmentApproved
	}
	r.Loosened = (r.Loosened || loosen) && r.Deployment == model.Dense
	if err := tx.bookRequest(&r, &old); err != nil {
		return nil, err
	}
	note := ""
	if r.Loosened {
		note = "Approved without the promise of a dense shape."
	}
	// An amendment does not undo the lock.
	notice := tx.env.Rules.forRequest(r.Calendar, &r.ReservationSpec).Deadlines
	if old.Stage == model.Locked {
		notice.Grace = 0
	}
	r.Deadlines = deadlinesAt(notice, r.Window.Start.Sub(tx.Now))
	approved := tx.setStage(r, model.Approved, note)
	if res := tx.ReservationFor(approved); tx.BookingOf(res).Stage == model.Started {
		tx.deliver(res)
	}
	return tx.requests.Get(r.Key()), nil
}

// bookRequest creates r's empty reservation and its booking, in place of any that old has.
func (tx *Tx) bookRequest(r, old *model.Request) error {
	var was *model.Booking
	var access map[string]iam.Policy
	meta := tx.newMeta(r.Project, "", "")
	if old.HoldsBooking() {
		res := tx.ReservationFor(old)
		meta, access, was = res.Meta, res.Access, tx.BookingOf(res)
		tx.removeReservation(res)
	}
	name, err := tx.reservationName(r)
	if err != nil {
		return err
	}
	r.Reservation, meta.Name = name, name
	res := &model.Reservation{
		Meta: meta, ReservationSpec: r.ReservationSpec, Maintenance: r.Maintenance, Protection: r.Protection, Access: access,
		Origin: &model.Origin{Request: r.Name, ID: r.ID, Window: r.Window, Calendar: r.Calendar},
	}
	b := tx.reservationBooking(res, timeline.Window{Start: max(r.Window.Start, tx.Now), End: r.DeleteTime(r.Window)})
	if was != nil {
		b.ID = was.ID
	}
	dense := r.Deployment == model.Dense && !r.Loosened
	// What asks for nothing new keeps its place, and so cannot be refused.
	if was != nil && was.Pool == b.Pool && was.Window.Start == b.Window.Start && was.Window.End >= b.Window.End &&
		was.Count() >= r.Count && (!dense || was.Shape.Blocks > 0) {
		kept := trimmed(was, r.Count)
		kept.Holder, kept.Window, kept.KeepsFailed = b.Holder, b.Window, b.KeepsFailed
		if !dense {
			kept.Shape = b.Shape
		}
		tx.put(kept)
	} else if _, err := tx.book(b, r.Count, dense, nil); err != nil {
		if later := laterBooking(err); later != nil {
			later.asRequest(r)
		}
		return err
	}
	tx.put(res)
	return nil
}

// trimmed returns an unstarted booking cut down to count hosts, from its smallest shares.
func trimmed(b *model.Booking, count int) *model.Booking {
	b = b.Clone()
	slices.SortStableFunc(b.Plan, func(x, y model.Share) int { return y.Count - x.Count })
	for i := range b.Plan {
		share := &b.Plan[i]
		share.Count = min(share.Count, count)
		share.Hosts = share.Hosts[:min(share.Count, len(share.Hosts))]
		count -= share.Count
	}
	return b.Prune()
}

// reservationName returns the name that r's reservation has or would get.
func (tx *Tx) reservationName(r *model.Request) (string, error) {
	taken := func(name string) bool { return tx.reservations.Get(r.Project+"/"+name) != nil }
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

// Decline refuses a submitted request. A declined amendment leaves the old promise standing.
func (tx *Tx) Decline(project, name, reason string) (*model.Request, error) {
	r, err := tx.requestThat((*model.Request).Waiting, project, name, "declined")
	if err := cmp.Or(err, problem.CheckDescription("reason", reason)); err != nil {
		return nil, err
	}
	return tx.decline(*r, reason), nil
}

func (tx *Tx) decline(r model.Request, reason string) *model.Request {
	if r.Amendment == nil {
		return tx.setStage(r, model.Declined, reason)
	}
	r.Amendment, r.AmendedDeletion, r.AmendmentOutcome = nil, nil, model.AmendmentDeclined
	return tx.setStage(r, r.Stage, reason)
}

// advance takes a request to the stage that the clock has reached.
func (tx *Tx) advance(r *model.Request) {
	switch {
	case r.Stage == model.PendingApproval:
		tx.decline(*r, "The window ended before an operator decided.")
	case r.Stage == model.Approved:
		tx.setStage(*r, model.Locked, "")
	case r.Amendment != nil:
		tx.decline(*r, "Provisioning began before an operator decided on the amendment.")
	default:
		tx.setStage(*r, model.Provisioning, "")
	}
}

// deliver records what a started reservation has been given, at its start and when
// it is topped up, and lets instances move in.
func (tx *Tx) deliver(res *model.Reservation) {
	if old := tx.requestFor(res); old != nil && old.Stage != model.Fulfilled {
		r, stage := *old, model.Fulfilled
		r.Delivered = max(r.Delivered, min(r.Count, tx.BookingOf(res).NamedCount()))
		note := ""
		if r.Delivered < r.Count {
			stage, note = model.PartlyFulfilled, fmt.Sprintf("Failed hardware leaves %d of %d hosts. The rest follow as hosts come back.", r.Delivered, r.Count)
		}
		if r.Delivered == 0 {
			stage = model.Failed
		}
		if stage != old.Stage || r.Delivered != old.Delivered {
			tx.setStage(r, stage, note)
		}
	}
	tx.adopt(res)
}

// Extend moves the end of a running reservation later, with that of its request.
func (tx *Tx) Extend(project, name string, end timeline.Time) (*model.Reservation, error) {
	old, err := tx.runningReservation(project, name)
	if err != nil {
		return nil, err
	}
	res, b := *old, tx.BookingOf(old)
	current := b.Window.End
	if res.Origin != nil && res.Origin.Window.End > tx.Now {
		current = res.Origin.Window.End
	}
	switch {
	case current == timeline.Forever:
		return nil, problem.New(problem.KindState, "Reservation '%s' has no end, so there is nothing to extend.", res.Name)
	case end <= current:
		return nil, problem.Invalid("endTime", end, "It must be after the present end, %s.", current)
	case end > tx.horizon():
		return nil, problem.Invalid("endTime", end, "It is beyond the booking horizon of 10 years.")
	}
	if end > b.Window.End {
		if err := tx.setEnd(b, end); err != nil {
			return nil, err
		}
		res.DeleteAtText = ""
	}
	tx.endRequestAt(&res, end, "Extended by an operator.")
	tx.put(&res)
	return &res, nil
}

// End deletes a running reservation now, as if its time had come.
func (tx *Tx) End(project, name string) (*model.Reservation, error) {
	old, err := tx.runningReservation(project, name)
	if err != nil {
		return nil, err
	}
	res := *old
	tx.endRequestAt(&res, tx.Now, "Ended early by an operator.")
	tx.removeReservation(old)
	return old, nil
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
	origin.Window, res.Origin = r.Window, &origin
	tx.setStage(r, r.Stage, note)
}

// runningReservation finds a started reservation by its own name or by its request's.
func (tx *Tx) runningReservation(project, name string) (*model.Reservation, error) {
	res, err := tx.Reservation(project, name)
	if r := record.Find(tx.requests, project+"/", name); err != nil && r != nil && tx.ReservationFor(r) != nil {
		res, err = tx.ReservationFor(r), nil
	}
	if err == nil && tx.BookingOf(res).Stage != model.Started {
		return nil, problem.New(problem.KindState, "Reservation '%s' does not start until %s. Amend or cancel its future reservation instead.", res.Name, tx.BookingOf(res).Window.Start)
	}
	return res, err
}

// Move is a booking that a decision has given another plan, or other hosts.
type Move struct {
	From, To *model.Booking
}

// Moves runs what the decision has set off, and returns the bookings that it has
// moved, other than that of res, which may be nil.
func (tx *Tx) Moves(res *model.Reservation) []Move {
	tx.settle()
	var moves []Move
	for _, c := range tx.log.Changes() {
		from, _ := c.Old.(*model.Booking)
		to, _ := c.New.(*model.Booking)
		if from != nil && to != nil && from.Stage == to.Stage && !reflect.DeepEqual(from.Plan, to.Plan) && (res == nil || to.Holder != res.Holder()) {
			moves = append(moves, Move{from, to})
		}
	}
	return moves
}
