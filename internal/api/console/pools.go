package console

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/base/shell"
	"github.com/berth/berth/internal/wire/berthv1"
)

func findPool(c *call) (berthv1.Pool, error) {
	pools, err := fetchList[berthv1.Pool](c, operator("pools"), berthv1.InZone{Zone: c.Zone})
	if i := slices.IndexFunc(pools, func(p berthv1.Pool) bool { return p.MachineType == c.pool().MachineType() }); i >= 0 {
		return pools[i], nil
	}
	return berthv1.Pool{}, cmp.Or(err, problem.NotFound(c.Path))
}

func spareAdvice(a *berthv1.SpareAdvice) string {
	if a == nil || a.SparesPerPool == 0 {
		return ""
	}
	const advice = "%d days of failures call for %s in the pool or, with dense bookings, healing within a block and %d in each."
	return fmt.Sprintf(advice, a.HistoryDays, plural(a.SparesPerPool, "spare"), a.SparesPerBlock)
}

func poolFields(pool berthv1.Pool) []*field {
	s := pool.Settings
	if pool.LeadTimeAuto {
		s.LeadTime = berthv1.Auto
	}
	duration := func(name, label, flag, v, hint string) *field {
		return &field{Name: name, Label: label, Required: true, Flag: flag, Values: value(v), Hint: hint}
	}
	count := func(name, label, flag string, n *int, hint string) *field {
		return &field{Name: name, Label: label, Kind: "number", Required: true, Flag: flag, Values: numberValue(n), Hint: hint}
	}
	return []*field{
		duration("turnaround", "Turnaround", "--turnaround", s.Turnaround, "How long hosts rest after each booking granted from now on, such as 30m."),
		duration("leadTime", "Lead time", "--lead-time", s.LeadTime,
			"How long before its start a booking's hosts are held. With auto, as long as the scheduler lets work run."),
		{
			Name: "projects", Label: "Only for the projects", Flag: "--projects", Values: value(strings.Join(*cmp.Or(s.Projects, new([]string)), ",")),
			Hint: "Their ids, with commas. With none, every project may book.", ifEmpty: "All",
		},
		count("bookablePercent", "Bookable, in percent", "--bookable", s.BookablePercent,
			"How much of the pool may be booked at any time. The rest is left to the batch queue."),
		duration("horizon", "Horizon", "--horizon", s.Horizon, "How far ahead a booking may start, such as 30d. With off, there is no limit."),
		duration("longestBooking", "Longest booking", "--longest-booking", s.LongestBooking, "How long a booking may last. With off, there is no limit."),
		duration("lateCancel", "Late cancelling", "--late-cancel", s.LateCancel,
			"Hours that are given back before the start, and within this long, stay charged to the budget. With off, none do."),
		count("sparesPerSubBlock", "Spares in each sub-block", "--spares-per-sub-block", s.SparesPerSubBlock, "Hosts kept from sale, for healing."),
		count("sparesPerBlock", "Spares in each block", "--spares-per-block", s.SparesPerBlock, "Further ones, anywhere in the block."),
		count("sparesPerPool", "Spares in the pool", "--spares-per-pool", s.SparesPerPool, "Further ones, anywhere in the pool."),
		{
			Name: "healWithin", Label: "Heal within", Kind: "select", Required: true, Flag: "--heal-within", Values: value(s.HealWithin),
			Options: options(berthv1.WithinRack, berthv1.WithinBlock), Hint: "How far a dense booking goes for a host in place of a failed one.",
		},
		duration("settleTime", "Settle time", "--settle-time", s.SettleTime, "How long a report from monitoring must stand before it counts."),
		count("failureCapPercent", "Failure cap, in percent", "--failure-cap", s.FailureCapPercent,
			"How much of the pool monitoring and tenants may fail without an operator."),
		duration("endNotice", "Notice of the end", "--end-notice", s.EndNotice, "How long before a reservation's end its holder is told."),
		duration("idleNotice", "Notice of idleness", "--idle-notice", s.IdleNotice, "How long a reservation must be unused before its holder is told."),
		duration("clearAfter", "Clear foreign work after", "--clear-after", s.ClearAfter,
			"The warning that others' work on booked hosts gets before it is requeued or evicted. With off, none ever is."),
		duration("releaseIdle", "Release idle bookings after", "--release-idle", s.ReleaseIdle,
			"How long a reservation with an end may be unused before it is warned and then ended. With off, none ever is."),
		{
			Name: "slices", Label: "Sell slices", Kind: "checkbox", Flag: "--slices=true", Off: "--slices=false", Values: checked(*cmp.Or(s.Slices, new(false))),
			Hint: "Tenants may book 1, 2 or 4 GPUs of a host, and so share one.",
		},
		{
			Name: "pricePerGpuHour", Label: "Price of a GPU-hour", Kind: "decimal", Required: true, Flag: "--price-per-gpu-hour",
			Values: value(strconv.FormatFloat(*cmp.Or(s.PricePerGPUHour, new(0.0)), 'f', -1, 64)), Hint: "In your own currency, from now on. 0 is no price.",
		},
	}
}

// factsOf shows what a form would edit.
func factsOf(fields []*field) (facts []fact) {
	for _, f := range fields {
		shown := f.Value()
		if f.Kind == "checkbox" {
			shown = either(shown == "", "No", "Yes")
		}
		facts = append(facts, textFact(f.Label, cmp.Or(shown, f.ifEmpty, "No limit")))
	}
	return facts
}

// turnsOn reports whether the form gives a duration to a setting that was off.
func (f *form) turnsOn(name, was string) bool {
	return was == berthv1.Off && f.text(name) != berthv1.Off
}

func editPool(c *call, pool berthv1.Pool) error {
	name, old := pool.MachineType, pool.Settings
	f := &form{
		Title: "Settings of " + name + " in " + c.Zone, Submit: "Save", Back: poolURL(c.Zone, c.pool()),
		Base: "berth pools update " + shell.Join(name) + " --zone=" + c.Zone, Fields: poolFields(pool),
	}
	f.guard()
	return c.run(f, func(s *sender) error {
		if f.turnsOn("clearAfter", old.ClearAfter) {
			s.details = append(s.details, section{Text: "From now on, others' jobs and pods on booked hosts are warned, and then requeued or evicted."})
		}
		if f.turnsOn("releaseIdle", old.ReleaseIdle) {
			s.details = append(s.details, section{Text: "From now on, a reservation with an end that stays unused for that long is warned, and then ended."})
		}
		return s.patch(operator("zones", c.Zone, "pools", name), berthv1.PoolSettings{
			Turnaround: f.text("turnaround"), LeadTime: f.text("leadTime"), SettleTime: f.text("settleTime"),
			EndNotice: f.text("endNotice"), IdleNotice: f.text("idleNotice"), ClearAfter: f.text("clearAfter"),
			SparesPerSubBlock: new(f.number("sparesPerSubBlock", 0)), SparesPerPool: new(f.number("sparesPerPool", 0)),
			SparesPerBlock: new(f.number("sparesPerBlock", 0)), HealWithin: f.text("healWithin"),
			BookablePercent: new(f.number("bookablePercent", 100)), Horizon: f.text("horizon"), LongestBooking: f.text("longestBooking"),
			LateCancel:  f.text("lateCancel"),
			ReleaseIdle: f.text("releaseIdle"), Slices: new(f.on("slices")),
			Projects:          new(strings.Fields(strings.ReplaceAll(f.text("projects"), ",", " "))),
			FailureCapPercent: new(f.number("failureCapPercent", 0)), PricePerGPUHour: new(f.decimal("pricePerGpuHour")),
		})
	})
}
