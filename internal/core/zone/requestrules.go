package zone

import (
	"cmp"
	"strings"
	"time"

	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/zone/model"
)

// RequestRules limits one kind of request.
type RequestRules struct {
	// LeastLead and MostLead bound how far ahead it starts.
	LeastLead, MostLead time.Duration
	Shortest, Longest   time.Duration
	MostHosts           int
	// Step is what the count must be a multiple of.
	Step int
	// Types holds patterns of the machine types that it may ask for.
	Types []string
	// Deadlines is when it locks and is provisioned.
	Deadlines model.Deadlines
	// Strict demands the fields that Google's calendar mode does, and allows no update.
	Strict bool
	// It may be cancelled, though locked, while its start is more than CancelAhead off, and
	// for Regret after its approval if the start is at least RegretAhead off.
	CancelAhead, Regret, RegretAhead time.Duration
}

func (k *RequestRules) checkLength(field string, value any, length time.Duration) error {
	switch {
	case length < k.Shortest:
		return problem.Invalid(field, value, "The window must last at least %s.", timeline.FormatDuration(k.Shortest))
	case k.Longest > 0 && length > k.Longest:
		return problem.Invalid(field, value, "The window must last at most %s.", timeline.FormatDuration(k.Longest))
	}
	return nil
}

func (k *RequestRules) checkMachines(countField string, count int, typeField, machineType string) error {
	switch {
	case k.Types != nil && !matches(k.Types, machineType):
		return problem.Invalid(typeField, machineType, "Calendar mode covers only %s.", strings.Join(k.Types, " and "))
	case k.Step > 0 && count%k.Step != 0:
		return problem.Invalid(countField, count, "Must be a multiple of %d.", k.Step)
	}
	return problem.CheckRange(countField, count, 1, cmp.Or(k.MostHosts, MaxCount))
}

func (k *RequestRules) checkDemands(d *model.Draft) error {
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

// allowsLateCancel reports whether a locked request may still be cancelled.
func (k *RequestRules) allowsLateCancel(r *model.Request, now timeline.Time) bool {
	lead := r.Window.Start.Sub(now)
	regretted := now.Sub(r.Created) <= k.Regret && lead >= k.RegretAhead
	return r.Stage == model.Locked && k.CancelAhead > 0 && (lead > k.CancelAhead || regretted)
}

func (r *Rules) forRequest(calendar bool, spec *model.ReservationSpec) *RequestRules {
	switch {
	case calendar:
		return &r.Calendar
	case spec.Deployment == model.Dense:
		return &r.Block
	}
	return &r.Standard
}

// checkDraft applies the limits of the draft's kind. The lead is checked only for a start that is new.
func (r *Rules) checkDraft(d *model.Draft, now timeline.Time, newStart bool) error {
	const start, end, sku = "resource.timeWindow.startTime", "resource.timeWindow.endTime", "resource.specificSkuProperties."
	kind := r.forRequest(d.Calendar, &d.ReservationSpec)
	switch lead := d.Window.Start.Sub(now); {
	case newStart && lead < kind.LeastLead:
		const why = "The start time is in the past or too early. It must be at least %s ahead."
		return problem.Invalid(start, d.Window.Start, why, timeline.FormatDuration(kind.LeastLead))
	case newStart && kind.MostLead > 0 && lead > kind.MostLead:
		return problem.Invalid(start, d.Window.Start, "It must be at most %s ahead.", timeline.FormatDuration(kind.MostLead))
	}
	return cmp.Or(
		kind.checkDemands(d),
		kind.checkLength(end, d.Window.End, d.Window.End.Sub(d.Window.Start)),
		kind.checkMachines(sku+"totalCount", d.Count, sku+"instanceProperties.machineType", d.Full.MachineType),
		r.checkSharing(d.Sharing),
	)
}

// deadlinesAt returns the deadlines of a request that is approved this long before its start.
func deadlinesAt(limits model.Deadlines, lead time.Duration) *model.Deadlines {
	if limits == (model.Deadlines{}) {
		return nil
	}
	lock := max(min(limits.Lock, lead-limits.Grace), model.UsualDeadlines.Lock)
	return &model.Deadlines{Lock: lock, Provision: min(limits.Provision, lock)}
}

func (tx *Tx) checkExclusive(project string, d *model.Draft, old *model.Request) error {
	if !d.Submit {
		return nil
	}
	for _, r := range tx.exclusiveWith(project, &d.ReservationSpec, cmp.Or(old, &model.Request{}).Name) {
		if r.Window.Overlaps(d.Window) {
			const why = "It overlaps future reservation '%s', which is consumed automatically by the same machines."
			return problem.Invalid("resource.timeWindow", d.Window.Start, why, r.Name)
		}
	}
	return nil
}

// exclusiveWith returns the project's other requests that one for this spec may not overlap.
// A cancelled one counts, as it does for Google until it is deleted.
func (tx *Tx) exclusiveWith(project string, spec *model.ReservationSpec, name string) (others []*model.Request) {
	if !tx.env.Rules.Exclusive || spec.SpecificOnly {
		return nil
	}
	for r := range tx.Requests(project, "") {
		if r.Name != name && r.Submitted && r.Stage != model.Declined && !r.SpecificOnly && r.Full == spec.Full {
			others = append(others, r)
		}
	}
	return others
}
