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
		return 0, problem.Invalid(field, cmp.Or(e.Text, at.String()), "The delete time must be in the future. It is now %s.", roughly(now))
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
		tx.env.Rules.checkReservation(&r.ReservationSpec),
		checkServiceSharing(&r),
		err,
		tx.checkConsumers(r.Project, r.Sharing, model.Sharing{}),
	); err != nil {
		return nil, err
	}
	if tx.reservations.Get(r.Key()) != nil {
		return nil, problem.Exists(tx.Path(r.Project, "reservations", r.Name))
	}
	if err := tx.checkReview(r.Project, r.Hosts(), adviseRequest); err != nil {
		return nil, err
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
	b := tx.BookingOf(r)
	if work := tx.ownWork(b, b.Slots()); r.SpecificOnly && len(work) > 0 {
		return nil, &problem.Error{Kind: problem.KindInUse, Subject: tx.Path(r.Project, "reservations", r.Name), Value: NameWork(work)}
	}
	tx.warnOfLosing(b, b.Slots())
	tx.warnOfEvicting(tx.InUse(r))
	tx.removeReservation(r)
	return r, nil
}

func (tx *Tx) removeReservation(r *model.Reservation) {
	b := tx.BookingOf(r)
	tx.dropExtension(r)
	tx.delete(r)
	tx.release(b)
	tx.evict(tx.Consumers(r), b, b.Slots())
}
