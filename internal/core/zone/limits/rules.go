package limits

import (
	"cmp"
	"path"
	"slices"
	"time"

	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/zone/model"
	"github.com/berth/berth/internal/core/zone/state"
)

// RuleSets holds the sets that a server can run under. Google's limits make no sense on one's own fleet.
var RuleSets = map[string]state.Rules{
	"default": {},
	"google": {
		MostHosts: 1000, MostConsumers: 100, KeepConsumers: true, Exclusive: true,
		BoundInCalendar: true,
		NotOnDemand:     []string{"a4x-*", "a4-*", "a3-ultragpu-*", "a3-highgpu-[124]g"},
		Reportable:      []string{"a4x-*", "a4-*", "a3-*-8g"},
		Standard: state.RequestRules{
			MostLead: 365 * timeline.Day, Shortest: timeline.Day,
			Deadlines: model.Deadlines{Lock: 56 * timeline.Day, Grace: 5 * time.Minute, Provision: timeline.Day},
		},
		Block: state.RequestRules{Step: 2},
		Calendar: state.RequestRules{
			LeastLead: 87 * time.Hour, MostLead: 60 * timeline.Day, Shortest: timeline.Day, Longest: 90 * timeline.Day,
			MostHosts: 80, Types: []string{"a4-*", "a3-*-8g"}, Strict: true,
			Deadlines:   model.Deadlines{Lock: state.Horizon, Grace: time.Minute, Provision: timeline.Day},
			CancelAhead: 30 * timeline.Day, Regret: timeline.Day, RegretAhead: 4 * timeline.Day,
		},
	},
}

func matches(patterns []string, machineType string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		ok, _ := path.Match(pattern, machineType) // the patterns are our own
		return ok
	})
}

func checkCount(r *state.Rules, field string, count int) error {
	return problem.CheckRange(field, count, 1, cmp.Or(r.MostHosts, state.MaxCount))
}

func checkReservation(r *state.Rules, spec *model.ReservationSpec, isNew bool) error {
	if !isNew {
		return checkCount(r, "specificSkuCount", spec.Count)
	}
	if matches(r.NotOnDemand, spec.Machine.MachineType) {
		const why = "This machine type cannot be reserved on demand. Request a future reservation."
		const field = "resource.specificReservation.instanceProperties.machineType"
		return problem.Invalid(field, spec.Machine.MachineType, why)
	}
	return cmp.Or(checkCount(r, "resource.specificReservation.count", spec.Count), CheckSharing(r, spec.Sharing))
}

// CheckSharing refuses a list of consumers that the rules do not allow.
func CheckSharing(r *state.Rules, s model.Sharing) error {
	const field = "resource.shareSettings.projectMap"
	switch {
	case r.MostConsumers > 0 && len(s.Consumers) > r.MostConsumers:
		return problem.Invalid(field, len(s.Consumers), "A reservation can be shared with at most %d projects.", r.MostConsumers)
	case r.KeepConsumers && s.Shared && len(s.Consumers) == 0:
		return problem.Invalid(field, "", "A shared reservation must keep at least one consumer project.")
	}
	return nil
}

// CheckReport refuses a tenant's report of a host, where the rules take none from such an instance.
func CheckReport(r *state.Rules, in *model.Instance) error {
	if r.Reportable != nil && (in.Model != model.Bound || !matches(r.Reportable, in.Spec.MachineType)) {
		const why = "The host of instance '%s' cannot be reported: " +
			"it must be reservation-bound, on an A3 machine with 8 GPUs or a newer one."
		return problem.New(problem.KindState, why, in.Name)
	}
	return nil
}

// CheckConsumer refuses an instance that the rules keep out of a reservation.
func CheckConsumer(r *state.Rules, res *model.Reservation, in *model.Instance) error {
	if r.BoundInCalendar && res.Origin != nil && res.Origin.Calendar && in.Model != model.Bound {
		const why = "Reservation %s is in calendar mode, so its instances must be RESERVATION_BOUND."
		return problem.Invalid("resource.scheduling.provisioningModel", cmp.Or(in.Model, "STANDARD"), why, res.Name)
	}
	return nil
}
