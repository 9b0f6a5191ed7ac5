package reservation

import (
	"cmp"
	"slices"

	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/core/zone/instance"
	"github.com/berth/berth/internal/core/zone/limits"
	"github.com/berth/berth/internal/core/zone/model"
	"github.com/berth/berth/internal/core/zone/state"
)

// Edit is a change to a reservation. Nil fields stay as they are.
type Edit struct {
	Expiry *Expiry
	// Shared set to false also removes every consumer.
	Shared          *bool
	ClearConsumers  bool
	AddConsumers    []string
	RemoveConsumers []string
	ServiceSharing  *bool
	Emergent        *bool
	Scheduling      *string
	EarlyAccess     *string
}

// restricted reports whether the edit goes beyond what a request's reservation allows while it runs.
func (e Edit) restricted() bool {
	return e.Expiry != nil || e.Shared != nil || e.ClearConsumers || len(e.AddConsumers)+len(e.RemoveConsumers) > 0 ||
		e.Scheduling != nil || e.EarlyAccess != nil
}

func (e Edit) sharing(s model.Sharing) model.Sharing {
	s.Shared = s.Shared || len(e.AddConsumers) > 0
	set(&s.Shared, e.Shared)
	if e.ClearConsumers || !s.Shared {
		s.Consumers = nil
	}
	removed := func(project string) bool { return slices.Contains(e.RemoveConsumers, project) }
	s.Consumers = slices.DeleteFunc(slices.Concat(s.Consumers, e.AddConsumers), removed)
	return s
}

// Update applies an edit. Instances of a removed project stop consuming
// the reservation, and those of an added one may start to.
func Update(tx *state.Tx, project, name string, edit Edit) (*model.Reservation, error) {
	old, err := tx.Reservation(project, name)
	if err == nil && (edit.restricted() || tx.BookingOf(old).Stage != model.Started) {
		_, err = editableReservation(tx, project, name)
	}
	if err != nil {
		return nil, err
	}
	r := *old
	r.Sharing = edit.sharing(r.Sharing)
	set(&r.ServiceSharing, edit.ServiceSharing)
	set(&r.Maintenance.Scheduling, edit.Scheduling)
	set(&r.Maintenance.EarlyAccess, edit.EarlyAccess)
	r.Maintenance.Emergent = cmp.Or(edit.Emergent, r.Maintenance.Emergent)
	if err := cmp.Or(
		normalizeSharing(&r.Sharing, r.Project), CheckConsumers(tx, r.Project, r.Sharing, old.Sharing),
		limits.CheckSharing(&tx.Env.Rules, r.Sharing), checkRemoval(tx, &r), checkServiceSharing(&r),
	); err != nil {
		return nil, err
	}
	if old.ServiceSharing && !r.ServiceSharing && len(tx.Utilizations(old)) > 0 {
		const why = "Managed services are consuming the reservation. Stop their instances first."
		return nil, problem.Invalid("resource.reservationSharingPolicy.serviceShareType", "DISALLOW_ALL", why)
	}
	if edit.Expiry != nil {
		end, err := edit.Expiry.resolve(tx.Now)
		if err != nil {
			return nil, err
		}
		if err := SetEnd(tx, old, end, limits.Unapproved, nil); err != nil {
			return nil, err
		}
		r.DeleteAtText = edit.Expiry.Text
	}
	tx.Put(&r)
	if !slices.Equal(r.Sharing.Consumers, old.Sharing.Consumers) || r.ServiceSharing != old.ServiceSharing {
		shutOut := slices.DeleteFunc(tx.Consumers(&r), func(in *model.Instance) bool { return r.UsableBy(in.Project) })
		instance.Evict(tx, shutOut, tx.BookingOf(&r), nil)
		instance.Adopt(tx, &r)
	}
	return &r, nil
}

// editableReservation refuses a reservation whose request's window has not ended.
func editableReservation(tx *state.Tx, project, name string) (*model.Reservation, error) {
	r, err := tx.Reservation(project, name)
	switch {
	case err != nil || r.Origin == nil || tx.Now >= r.Origin.Window.End:
		return r, err
	case tx.Now < r.Origin.Window.Start:
		const why = "Reservation '%s' was created for future reservation '%s', " +
			"and cannot be changed or deleted before its start time, %s. " +
			"Amend or cancel the future reservation instead."
		return nil, problem.New(problem.KindState, why, r.Name, r.Origin.Request, r.Origin.Window.Start)
	}
	const why = "Reservation '%s' was created for future reservation '%s'. Until its end time, %s, " +
		"only reservationSharingPolicy and enableEmergentMaintenance can be changed. " +
		"Its owner or an operator can extend, shrink or end it with 'berth bookings'."
	return nil, problem.New(problem.KindState, why, r.Name, r.Origin.Request, r.Origin.Window.End)
}

func set[T any](field, value *T) {
	if value != nil {
		*field = *value
	}
}
