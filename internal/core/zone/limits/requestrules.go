package limits

import (
	"cmp"
	"strings"
	"time"

	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/zone/model"
	"github.com/berth/berth/internal/core/zone/state"
)

// CheckLength refuses a window that is too short or too long for its kind of request.
func CheckLength(k *state.RequestRules, field string, value any, length time.Duration) error {
	switch {
	case length < k.Shortest:
		return problem.Invalid(field, value, "The window must last at least %s.", timeline.FormatDuration(k.Shortest))
	case k.Longest > 0 && length > k.Longest:
		return problem.Invalid(field, value, "The window must last at most %s.", timeline.FormatDuration(k.Longest))
	}
	return nil
}

// CheckMachines refuses a count or a machine type that a kind of request cannot ask for.
func CheckMachines(k *state.RequestRules, countField string, count int, typeField, machineType string) error {
	switch {
	case k.Types != nil && !matches(k.Types, machineType):
		return problem.Invalid(typeField, machineType, "Calendar mode covers only %s.", strings.Join(k.Types, " and "))
	case k.Step > 0 && count%k.Step != 0:
		return problem.Invalid(countField, count, "Must be a multiple of %d.", k.Step)
	}
	return problem.CheckRange(countField, count, 1, cmp.Or(k.MostHosts, state.MaxCount))
}

// CheckDemands refuses a draft without the fields that Google's calendar mode demands.
func CheckDemands(k *state.RequestRules, d *model.Draft) error {
	for _, demand := range []struct {
		met         bool
		field, want string
	}{
		{d.Submit, "planningStatus", "SUBMITTED"},
		{d.SpecificOnly, "specificReservationRequired", "true"},
		{d.AutoDelete, "autoDeleteAutoCreatedReservations", "true"},
		{d.Deployment == model.Dense, "deploymentType", model.Dense},
		{d.ReservationName != "", "reservationName", "set"},
		{d.Template == nil, "specificSkuProperties.sourceInstanceTemplate", "absent"},
	} {
		if k.Strict && !demand.met {
			return problem.Invalid("resource."+demand.field, "", "In calendar mode it must be %s.", demand.want)
		}
	}
	return nil
}

// AllowsLateCancel reports whether a locked request may still be cancelled.
func AllowsLateCancel(k *state.RequestRules, r *model.Request, now timeline.Time) bool {
	lead := r.Window.Start.Sub(now)
	regretted := now.Sub(r.Created) <= k.Regret && lead >= k.RegretAhead
	return r.Stage == model.Locked && k.CancelAhead > 0 && (lead > k.CancelAhead || regretted)
}

// RulesFor returns those for one kind of request.
func RulesFor(r *state.Rules, calendar bool, spec *model.ReservationSpec) *state.RequestRules {
	switch {
	case calendar:
		return &r.Calendar
	case spec.Deployment == model.Dense:
		return &r.Block
	}
	return &r.Standard
}

// ruleSetRule applies the limits of the set that the server runs under.
func ruleSetRule(tx *state.Tx, ask Ask) *objection {
	const start, end, sku = "resource.timeWindow.startTime", "resource.timeWindow.endTime", "resource.specificSkuProperties."
	set, r := &tx.Env.Rules, ask.Request
	if ask.Way == ForReservation && ask.Spec != nil {
		return flatly(checkReservation(set, ask.Spec, ask.Booking.Count() == 0))
	}
	if r == nil {
		return nil
	}
	kind := RulesFor(set, r.Calendar, &r.ReservationSpec)
	switch lead := r.Window.Start.Sub(tx.Now); {
	case ask.NewStart && lead < kind.LeastLead:
		const why = "The start time is in the past or too early. It must be at least %s ahead."
		return notBefore(tx.Now.Add(kind.LeastLead), problem.Invalid(start, r.Window.Start, why, timeline.FormatDuration(kind.LeastLead)))
	case ask.NewStart && kind.MostLead > 0 && lead > kind.MostLead:
		return notBefore(timeline.Forever, problem.Invalid(start, r.Window.Start, "It must be at most %s ahead.", timeline.FormatDuration(kind.MostLead)))
	}
	if err := cmp.Or(
		CheckLength(kind, end, r.Window.End, r.Window.End.Sub(r.Window.Start)),
		CheckMachines(kind, sku+"totalCount", r.Count, sku+"instanceProperties.machineType", r.Machine.MachineType),
		CheckSharing(set, r.Sharing),
	); err != nil {
		return flatly(err)
	}
	return objectToOverlap(tx, r)
}

func notBefore(later timeline.Time, refusal error) *objection {
	o := flatly(refusal)
	o.later, o.always = later, false
	return o
}

// CheckRuleSet holds a request against the server's rule set alone, as for a draft, which books nothing.
func CheckRuleSet(tx *state.Tx, r *model.Request, newStart bool) error {
	if o := ruleSetRule(tx, Ask{Way: ForRequest, Request: r, NewStart: newStart}); o != nil {
		return o.refusal()
	}
	return nil
}

// DeadlinesAt returns the deadlines of a request that is approved this long before its start.
func DeadlinesAt(limits model.Deadlines, lead time.Duration) *model.Deadlines {
	if limits == (model.Deadlines{}) {
		return nil
	}
	lock := max(min(limits.Lock, lead-limits.Grace), model.UsualDeadlines.Lock)
	return &model.Deadlines{Lock: lock, Provision: min(limits.Provision, lock)}
}

// objectToOverlap keeps apart a project's requests that the same instances would consume.
// A cancelled one counts, as it does for Google until it is deleted.
func objectToOverlap(tx *state.Tx, asked *model.Request) *objection {
	if !tx.Env.Rules.Exclusive || asked.SpecificOnly || !asked.Submitted {
		return nil
	}
	for r := range tx.Requests(asked.Project, "") {
		alike := r.Name != asked.Name && r.Submitted && r.Stage != model.Declined && !r.SpecificOnly && r.Machine == asked.Machine
		if alike && r.Extends == nil && r.Window.Overlaps(asked.Window) {
			const why = "It overlaps future reservation '%s', which is consumed automatically by the same machines."
			return notBefore(r.Window.End, problem.Invalid("resource.timeWindow", asked.Window.Start, why, r.Name))
		}
	}
	return nil
}
