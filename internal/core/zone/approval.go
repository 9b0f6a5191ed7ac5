package zone

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/berth/berth/internal/base/problem"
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
	return tx.approve(*r, loosen)
}

func (tx *Tx) approve(r model.Request, loosen bool) (*model.Request, error) {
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
	approved, err := tx.grantRequest(r, tx.Now, note)
	if r.Waitlist && problem.Is(err, problem.KindCapacity) && tx.pools[r.Pool()] != nil {
		tx.undoBookRequest(&r)
		return tx.enqueue(r), nil
	}
	return approved, err
}

// grantRequest books what a request now asks for. A flexible one gets the first start that fits, from notBefore on.
func (tx *Tx) grantRequest(r model.Request, notBefore timeline.Time, note string) (*model.Request, error) {
	old := r
	if r.Amendment != nil {
		r.RequestSpec, r.Options = r.Latest(), r.LatestOptions()
		r.Amendment, r.AmendedDeletion, r.AmendmentOutcome = nil, nil, model.AmendmentApproved
	}
	if r.LatestStart > r.Window.Start {
		start, err := tx.flexibleStart(&r, notBefore)
		if err != nil {
			return nil, err
		}
		r.MoveTo(start)
	}
	if err := tx.bookRequest(&r, &old); err != nil {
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
		tx.deliver(res)
	}
	return tx.requests.Get(r.Key()), nil
}

// undoBookRequest removes the empty reservation that a refused bookRequest leaves, for a decision that goes on.
func (tx *Tx) undoBookRequest(r *model.Request) {
	if res := tx.unbooked; res != nil && res.Origin.ID == r.ID {
		tx.delete(res)
	}
	tx.unbooked = nil
}

// bookRequest creates r's empty reservation and its booking, in place of any that old has.
func (tx *Tx) bookRequest(r, old *model.Request) error {
	var was *model.Booking
	var access map[string]iam.Policy
	meta, loan := tx.newMeta(r.Project, "", ""), tx.defaultLoan(r.Project, &r.ReservationSpec)
	if old.HoldsBooking() {
		res := tx.ReservationFor(old)
		meta, access, was = res.Meta, res.Access, tx.BookingOf(res)
		if !r.Slice.IsSet() {
			loan = res.Loan
		}
		tx.removeReservation(res)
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
	b := tx.reservationBooking(res, timeline.Window{Start: max(r.Window.Start, tx.Now), End: r.DeleteTime(r.Window)})
	if was != nil {
		b.ID = was.ID
	}
	dense := r.Deployment == model.Dense && !r.Loosened
	tx.put(res)
	// What asks for nothing new keeps its place, and so cannot be refused.
	if was != nil && covers(was, b, r.Count, dense) {
		kept := tx.trimmed(was, r.Count)
		kept.Holder, kept.Window, kept.KeepsFailed, kept.AttachedGPUs = b.Holder, b.Window, b.KeepsFailed, b.AttachedGPUs
		if !dense {
			kept.Shape = b.Shape
		}
		tx.put(kept)
		return nil
	}
	tx.tendCarriers()
	if _, err := tx.book(b, r.Count, dense, nil); err != nil {
		if later := laterBooking(err); later != nil {
			later.asRequest(r)
		}
		tx.unbooked = res
		return err
	}
	return nil
}

// covers reports whether a booking already has all that count hosts in next's pool and window would need.
func covers(b, next *model.Booking, count int, dense bool) bool {
	inWindow := b.Window.Start == next.Window.Start && b.Window.End >= next.Window.End
	sameMachine := b.Pool == next.Pool && b.Slice == next.Slice
	return sameMachine && b.AttachedGPUs >= next.AttachedGPUs && inWindow && b.Count() >= count && (!dense || b.Shape.Blocks > 0)
}

// trimmed returns an unstarted booking cut down to count hosts, from its smallest shares.
func (tx *Tx) trimmed(b *model.Booking, count int) *model.Booking {
	if b.Slice.IsSet() {
		return tx.trimmedSlices(b, count)
	}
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
