package reservation

import (
	"slices"

	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/core/zone/model"
	"github.com/berth/berth/internal/core/zone/state"
)

func normalizeSharing(s *model.Sharing, owner string) error {
	const field = "resource.shareSettings.projectMap"
	s.Consumers = slices.Compact(slices.Sorted(slices.Values(s.Consumers)))
	switch {
	case slices.Contains(s.Consumers, owner):
		return problem.Invalid(field, owner, "The owner project can always consume its reservation, and must not be listed.")
	case len(s.Consumers) > state.MaxConsumers:
		return problem.Invalid(field, len(s.Consumers), "A reservation can be shared with at most %d projects.", state.MaxConsumers)
	case !s.Shared && len(s.Consumers) > 0:
		return problem.Invalid(field, s.Consumers[0], "Projects can be listed only when shareType is SPECIFIC_PROJECTS.")
	}
	return nil
}

// CheckConsumers refuses the projects that are new to a sharing, and may not be in it. The caller looked them
// up before it had the zone's lock, and one may have been deleted since.
func CheckConsumers(tx *state.Tx, owner string, sharing, was model.Sharing) error {
	for _, consumer := range sharing.Consumers {
		if _, old := slices.BinarySearch(was.Consumers, consumer); !old && tx.Env.CheckConsumer != nil {
			if err := tx.Env.CheckConsumer(owner, consumer); err != nil {
				return err
			}
		}
	}
	return nil
}

func checkServiceSharing(r *model.Reservation) error {
	if r.ServiceSharing && r.Machine.GPUs == 0 {
		const why = "Only a reservation with GPUs can be shared with services."
		return problem.Invalid("resource.reservationSharingPolicy.serviceShareType", "ALLOW_ALL", why)
	}
	return nil
}

// checkRemoval refuses new sharing that would put out a project's instances.
func checkRemoval(tx *state.Tx, r *model.Reservation) error {
	if !tx.Env.Rules.KeepConsumers || !r.Sharing.Shared && !r.SpecificOnly {
		return nil
	}
	for in := range tx.Index.Consumers.Under(r.Key() + state.Sep) {
		if !r.UsableBy(in.Project) {
			const why = "The project is consuming the reservation. Stop or delete its instances first."
			return problem.Invalid("resource.shareSettings.projectMap", in.Project, why)
		}
	}
	return nil
}
