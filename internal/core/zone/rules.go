package zone

import (
	"cmp"
	"context"
	"path"
	"slices"
	"strings"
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
	// Standard, Block and Calendar are for the three kinds of request. Block is a DENSE one outside calendar mode.
	Standard, Block, Calendar RequestRules
}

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

// RuleSets holds the sets that a server can run under. Google's limits make no sense on one's own fleet.
var RuleSets = map[string]Rules{
	"default": {},
	"google": {
		MostHosts: 1000, MostConsumers: 100, KeepConsumers: true, Exclusive: true,
		NotOnDemand: []string{"a4x-*", "a4-*", "a3-ultragpu-*", "a3-highgpu-[124]g"},
		Reportable:  []string{"a4x-*", "a4-*", "a3-*-8g"},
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

// deadlinesAt returns the notice of a request that is approved this long before its start.
func deadlinesAt(n model.Deadlines, lead time.Duration) *model.Deadlines {
	if n == (model.Deadlines{}) {
		return nil
	}
	lock := max(min(n.Lock, lead-n.Grace), model.UsualDeadlines.Lock)
	return &model.Deadlines{Lock: lock, Provision: min(n.Provision, lock)}
}

func matches(patterns []string, machineType string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		ok, _ := path.Match(pattern, machineType) // the patterns are our own
		return ok
	})
}

func (r *Rules) forRequest(calendar bool, t *model.ReservationSpec) *RequestRules {
	switch {
	case calendar:
		return &r.Calendar
	case t.Deployment == model.Dense:
		return &r.Block
	}
	return &r.Standard
}

func (r *Rules) checkCount(field string, count int) error {
	return problem.CheckRange(field, count, 1, cmp.Or(r.MostHosts, MaxCount))
}

func (r *Rules) checkReservation(t *model.ReservationSpec) error {
	if matches(r.NotOnDemand, t.Full.MachineType) {
		return problem.Invalid("resource.specificReservation.instanceProperties.machineType", t.Full.MachineType, "This machine type cannot be reserved on demand. Request a future reservation.")
	}
	return cmp.Or(r.checkCount("resource.specificReservation.count", t.Count), r.checkSharing(t.Sharing))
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

// checkRemoval refuses new sharing that would put out a project's instances.
func (tx *Tx) checkRemoval(r *model.Reservation) error {
	if !tx.env.Rules.KeepConsumers || !r.Sharing.Shared && !r.SpecificOnly {
		return nil
	}
	for in := range tx.consumers.Under(r.Key() + sep) {
		if !r.UsableBy(in.Project) {
			return problem.Invalid("resource.shareSettings.projectMap", in.Project, "The project is consuming the reservation. Stop or delete its instances first.")
		}
	}
	return nil
}

func (r *Rules) checkReport(in *model.Instance) error {
	if r.Reportable != nil && (in.Model != model.Bound || !matches(r.Reportable, in.Spec.MachineType)) {
		return problem.New(problem.KindState, "The host of instance '%s' cannot be reported: it must be reservation-bound, on an A3 machine with 8 GPUs or a newer one.", in.Name)
	}
	return nil
}

// checkDraft applies the limits of the draft's kind. The lead is checked only for a start that is new.
func (r *Rules) checkDraft(d *model.Draft, now timeline.Time, newStart bool) error {
	const start, end, sku = "resource.timeWindow.startTime", "resource.timeWindow.endTime", "resource.specificSkuProperties."
	kind := r.forRequest(d.Calendar, &d.ReservationSpec)
	switch lead := d.Window.Start.Sub(now); {
	case newStart && lead < kind.LeastLead:
		return problem.Invalid(start, d.Window.Start, "The start time is in the past or too early. It must be at least %s ahead.", timeline.FormatDuration(kind.LeastLead))
	case newStart && kind.MostLead > 0 && lead > kind.MostLead:
		return problem.Invalid(start, d.Window.Start, "It must be at most %s ahead.", timeline.FormatDuration(kind.MostLead))
	}
	return cmp.Or(
		kind.checkDemands(d), kind.checkLength(end, d.Window.End, d.Window.End.Sub(d.Window.Start)),
		kind.checkMachines(sku+"totalCount", d.Count, sku+"instanceProperties.machineType", d.Full.MachineType), r.checkSharing(d.Sharing),
	)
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
	return r.Stage == model.Locked && k.CancelAhead > 0 && (lead > k.CancelAhead || now.Sub(r.Created) <= k.Regret && lead >= k.RegretAhead)
}

func (tx *Tx) checkExclusive(project string, d *model.Draft, old *model.Request) error {
	if !d.Submit {
		return nil
	}
	for _, r := range tx.exclusiveWith(project, &d.ReservationSpec, cmp.Or(old, &model.Request{}).Name) {
		if r.Window.Overlaps(d.Window) {
			return problem.Invalid("resource.timeWindow", d.Window.Start, "It overlaps future reservation '%s', which is consumed automatically by the same machines.", r.Name)
		}
	}
	return nil
}

// exclusiveWith returns the project's other requests that one for these terms may not overlap.
// A cancelled one counts, as it does for Google until it is deleted.
func (tx *Tx) exclusiveWith(project string, t *model.ReservationSpec, name string) (others []*model.Request) {
	if !tx.env.Rules.Exclusive || t.SpecificOnly {
		return nil
	}
	for r := range tx.Requests(project, "") {
		if r.Name != name && r.Submitted && r.Stage != model.Declined && !r.SpecificOnly && r.Full == t.Full {
			others = append(others, r)
		}
	}
	return others
}

// Advise is FindWindows within the limits of calendar mode.
func (tx *Tx) Advise(ctx context.Context, q Search) ([]timeline.Window, error) {
	const sku = "targetResources.specificSkuResources."
	k := &tx.env.Rules.Calendar
	if err := cmp.Or(
		k.checkMachines(sku+"instanceCount", q.Count, sku+"machineType", q.MachineType),
		k.checkLength("timeRangeSpec.minDuration", q.Duration, q.Duration), k.checkLength("timeRangeSpec.maxDuration", q.Longest, q.Longest),
	); err != nil {
		return nil, err
	}
	if k.LeastLead > 0 {
		// A later whole hour leaves time to make the request in.
		q.Starts.Start = max(q.Starts.Start, timeline.At(tx.Now.Add(k.LeastLead+time.Hour).Std().Truncate(time.Hour)))
	}
	if k.MostLead > 0 {
		q.Starts.End = min(cmp.Or(q.Starts.End, timeline.Forever), tx.Now.Add(k.MostLead))
	}
	return tx.FindWindows(ctx, q)
}
