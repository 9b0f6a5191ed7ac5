package zone

import (
	"cmp"
	"path"
	"slices"
	"time"

	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/zone/model"
)

// Rules is a set of limits on what tenants may ask for. In every field, the zero value limits nothing.
type Rules struct {
	// MostHosts bounds a reservation that is created or resized directly.
	MostHosts     int
	MostConsumers int
	// KeepConsumers refuses to remove the last consumer project, or one that is consuming.
	KeepConsumers bool
	// NotOnDemand holds patterns of the machine types that only a request can reserve.
	NotOnDemand []string
	// Reportable holds patterns of the machine types whose tenants may report a host, and then only from a reservation-bound instance.
	Reportable []string
	// Exclusive refuses automatically consumed requests of one project and shape that overlap.
	Exclusive bool
	// BoundInCalendar refuses an instance in a calendar-mode reservation unless it is reservation-bound.
	BoundInCalendar bool
	// Standard, Block and Calendar are for the three kinds of request. Block is a DENSE one outside calendar mode.
	Standard, Block, Calendar RequestRules
}

// RuleSets holds the sets that a server can run under. Google's limits make no sense on one's own fleet.
var RuleSets = map[string]Rules{
	"default": {},
	"google": {
		MostHosts: 1000, MostConsumers: 100, KeepConsumers: true, Exclusive: true,
		BoundInCalendar: true,
		NotOnDemand:     []string{"a4x-*", "a4-*", "a3-ultragpu-*", "a3-highgpu-[124]g"},
		Reportable:      []string{"a4x-*", "a4-*", "a3-*-8g"},
		Standard: RequestRules{
			MostLead: 365 * timeline.Day, Shortest: timeline.Day,
			Deadlines: model.Deadlines{Lock: 56 * timeline.Day, Grace: 5 * time.Minute, Provision: timeline.Day},
		},
		Block: RequestRules{Step: 2},
		Calendar: RequestRules{
			LeastLead: 87 * time.Hour, MostLead: 60 * timeline.Day, Shortest: timeline.Day, Longest: 90 * timeline.Day,
			MostHosts: 80, Types: []string{"a4-*", "a3-*-8g"}, Strict: true,
			Deadlines:   model.Deadlines{Lock: Horizon, Grace: time.Minute, Provision: timeline.Day},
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

func (r *Rules) checkCount(field string, count int) error {
	return problem.CheckRange(field, count, 1, cmp.Or(r.MostHosts, MaxCount))
}

func (r *Rules) checkReservation(spec *model.ReservationSpec, isNew bool) error {
	if !isNew {
		return r.checkCount("specificSkuCount", spec.Count)
	}
	if matches(r.NotOnDemand, spec.Full.MachineType) {
		const why = "This machine type cannot be reserved on demand. Request a future reservation."
		const field = "resource.specificReservation.instanceProperties.machineType"
		return problem.Invalid(field, spec.Full.MachineType, why)
	}
	return cmp.Or(r.checkCount("resource.specificReservation.count", spec.Count), r.checkSharing(spec.Sharing))
}

func (r *Rules) checkSharing(s model.Sharing) error {
	const field = "resource.shareSettings.projectMap"
	switch {
	case r.MostConsumers > 0 && len(s.Consumers) > r.MostConsumers:
		return problem.Invalid(field, len(s.Consumers), "A reservation can be shared with at most %d projects.", r.MostConsumers)
	case r.KeepConsumers && s.Shared && len(s.Consumers) == 0:
		return problem.Invalid(field, "", "A shared reservation must keep at least one consumer project.")
	}
	return nil
}

func (r *Rules) checkReport(in *model.Instance) error {
	if r.Reportable != nil && (in.Model != model.Bound || !matches(r.Reportable, in.Spec.MachineType)) {
		const why = "The host of instance '%s' cannot be reported: " +
			"it must be reservation-bound, on an A3 machine with 8 GPUs or a newer one."
		return problem.New(problem.KindState, why, in.Name)
	}
	return nil
}

func (r *Rules) checkConsumer(res *model.Reservation, in *model.Instance) error {
	if r.BoundInCalendar && res.Origin != nil && res.Origin.Calendar && in.Model != model.Bound {
		const why = "Reservation %s is in calendar mode, so its instances must be RESERVATION_BOUND."
		return problem.Invalid("resource.scheduling.provisioningModel", cmp.Or(in.Model, "STANDARD"), why, res.Name)
	}
	return nil
}
