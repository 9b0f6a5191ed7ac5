package zone

import (
	"cmp"
	"time"

	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/zone/model"
)

// Limits on input, all far above real use.
const (
	MaxCount     = 1_000_000
	MaxConsumers = 1000
)

// Expiry is when a reservation deletes itself. The zero value is never.
type Expiry struct {
	At   timeline.Time
	Text string
	// After counts from the request that sets it.
	After time.Duration
}

func (e Expiry) resolve(now timeline.Time) (timeline.Time, error) {
	field, at := "resource.deleteAtTime", e.At
	switch {
	case e.At != 0 && e.After != 0:
		return 0, problem.Invalid("resource.deleteAfterDuration", e.After, "Give deleteAtTime or deleteAfterDuration, not both.")
	case e.After != 0:
		field, at = "resource.deleteAfterDuration", min(now.Add(e.After), timeline.Last+1)
	case e.At == 0:
		return timeline.Forever, nil
	}
	switch {
	case at <= now:
		return 0, problem.Invalid(field, cmp.Or(e.Text, at.String()), "The delete time must be in the future. It is now %s.", now.Roughly())
	case at > timeline.Last:
		return 0, problem.Invalid(field, cmp.Or(e.Text, e.After.String()), "The delete time must be no later than %s.", timeline.Last)
	}
	return at, nil
}

// checkSpec validates a new spec, whose count goes by the given name.
func checkSpec(spec *model.ReservationSpec, owner, countField string) error {
	if spec.Sharing.Shared && len(spec.Sharing.Consumers) == 0 {
		return problem.Invalid("resource.shareSettings.projectMap", "", "SPECIFIC_PROJECTS needs at least one project.")
	}
	return cmp.Or(problem.CheckRange(countField, spec.Count, 1, MaxCount), normalizeSharing(&spec.Sharing, owner))
}

// Reserve creates a reservation that starts now. It fills in r's id and creation time.
func (tx *Tx) Reserve(r model.Reservation, expiry Expiry) (*model.Reservation, error) {
	end, err := expiry.resolve(tx.Now)
	if err := cmp.Or(
		problem.CheckName("resource.name", r.Name),
		problem.CheckDescription("resource.description", r.Description),
		checkSpec(&r.ReservationSpec, r.Project, "resource.specificReservation.count"),
		tx.resolveSlice(&r.ReservationSpec),
		checkServiceSharing(&r),
		err,
		tx.checkConsumers(r.Project, r.Sharing, model.Sharing{}),
	); err != nil {
		return nil, err
	}
	if Reservations.In(tx).Get(r.Key()) != nil {
		return nil, problem.Exists(tx.Path(r.Project, "reservations", r.Name))
	}
	r.Meta = tx.newMeta(r.Project, r.Name, r.Description)
	r.DeleteAtText, r.Asker, r.Loan = expiry.Text, tx.env.Caller, tx.defaultLoan(r.Project, &r.ReservationSpec)
	return &r, tx.grow(&r, tx.reservationBooking(&r, timeline.Window{Start: tx.Now, End: end}), r.Count)
}

func (tx *Tx) reservationBooking(r *model.Reservation, w timeline.Window) *model.Booking {
	b := tx.newBooking(r.Holder(), r.Pool(), w)
	keepsByDefault := r.Mode == "" && r.Deployment == model.Dense && tx.env.Catalog.Type(r.Full.MachineType).KeepsFailedHosts
	b.KeepsFailed = r.Mode == model.AllCapacity || keepsByDefault
	b.AttachedGPUs = tx.env.Catalog.Added(r.Full).GPUs
	return asSlices(b, r.Slice)
}

// DeleteReservation removes a reservation. A specific one must have no instance and no work of its tenants.
func (tx *Tx) DeleteReservation(project, name string) (*model.Reservation, error) {
	r, err := tx.editableReservation(project, name)
	if err != nil {
		return nil, err
	}
	if consumers := tx.Consumers(r); r.SpecificOnly && len(consumers) > 0 {
		// The owner may see which project consumes, but not that project's instances.
		user := "projects/" + consumers[0].Project
		if consumers[0].Project == r.Project {
			user = tx.Path(r.Project, "instances", consumers[0].Name)
		}
		return nil, &problem.Error{Kind: problem.KindInUse, Subject: tx.Path(r.Project, "reservations", r.Name), Value: user}
	}
	if work := tx.knownWork(tx.BookingOf(r)); r.SpecificOnly && len(work) > 0 {
		return nil, &problem.Error{Kind: problem.KindInUse, Subject: tx.Path(r.Project, "reservations", r.Name), Value: NameWork(work)}
	}
	tx.endReservation(r)
	return r, nil
}

// endReservation is the one way that a reservation ends: by its time, or by anyone's word.
func (tx *Tx) endReservation(r *model.Reservation) {
	b, consumers := tx.BookingOf(r), tx.Consumers(r)
	tx.warnOfLoss(b, b.Slots(), consumers)
	tx.delete(r)
	tx.delete(b)
	tx.evict(consumers, b, b.Slots())
}

// expire ends a booking whose time has come.
func (tx *Tx) expire(b *model.Booking) {
	if r := tx.ReservationOf(b); r != nil {
		tx.endReservation(r)
	} else {
		tx.delete(b)
	}
}

// setEnd is the one way that a running reservation gets another end. The request is the one that it would run under, or nil.
func (tx *Tx) setEnd(r *model.Reservation, end timeline.Time, approval Approval, request *model.Request) error {
	b := tx.BookingOf(r)
	return tx.moveEnd(Ask{Way: ForExtension, Booking: b, Count: b.Count(), End: end, Approval: approval, Request: request})
}

// warnOfLoss tells the caller what runs on the hosts that a booking is about to give up.
func (tx *Tx) warnOfLoss(b *model.Booking, slots []model.Slot, instances []*model.Instance) {
	if work := tx.ownWork(b, slots); len(work) > 0 {
		tx.warnf("This work loses its reserved hosts, and the scheduler may stop it: %s.", NameWork(work))
	}
	if len(instances) > 0 {
		tx.warnf("Instances that lose their reserved hosts, and are stopped unless they can run elsewhere: %d.", len(instances))
	}
}
