package zone

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/catalog"
	"github.com/berth/berth/internal/core/zone/model"
)

// EveryPool is the key of the quota for pools that have none of their own.
const EveryPool = "*"

// Limits is a project's quota and policy. The zero value limits nothing, and approves nothing by itself.
type Limits struct {
	// Hosts is the most that the project may have booked in one pool at any one time, by machine type.
	// Slices count as parts of their pool's hosts, and one by one against a limit for their own type.
	Hosts map[string]int `json:"hosts,omitempty"`
	// Longest bounds each booking. An open-ended one is longer than any bound.
	Longest time.Duration `json:"longest,omitempty"`
	// AutoApprove is the most hosts in a request that is approved with no operator, if it fits.
	AutoApprove int `json:"autoApprove,omitempty"`
	// MonthlyGPUHours, if set, is the budget for each calendar month in each zone.
	MonthlyGPUHours *int `json:"monthlyGpuHours,omitempty"`
	// ReviewAbove, if set, is the most hosts that can be had with no operator, by any way.
	ReviewAbove *int `json:"reviewAbove,omitempty"`
	// LendNotice, if set, has the project's new reservations lend their idle hosts with that notice.
	LendNotice *time.Duration `json:"lendNotice,omitempty"`
}

const maxMonthlyGPUHours = 1_000_000_000

// IsZero reports whether the limits are those of a project that has been given none.
func (l Limits) IsZero() bool {
	return len(l.Hosts) == 0 && l.Longest == 0 && l.AutoApprove == 0 && l.MonthlyGPUHours == nil && l.ReviewAbove == nil && l.LendNotice == nil
}

// Check refuses limits that make no sense.
func (l Limits) Check(c catalog.Catalog) error {
	for _, pool := range slices.Sorted(maps.Keys(l.Hosts)) {
		if pool != EveryPool && c.Type(pool) == nil {
			return problem.Invalid("hosts", pool, "The catalog has no such machine type.")
		}
		if err := problem.CheckRange("hosts."+pool, l.Hosts[pool], 0, MaxCount); err != nil {
			return err
		}
	}
	if l.Longest < 0 {
		return problem.Invalid("longestBooking", l.Longest, "It cannot be negative.")
	}
	return cmp.Or(
		problem.CheckRange("autoApproveHosts", l.AutoApprove, 0, MaxCount),
		problem.CheckRange("monthlyGpuHours", *cmp.Or(l.MonthlyGPUHours, new(0)), 0, maxMonthlyGPUHours),
		problem.CheckRange("reviewAboveHosts", *cmp.Or(l.ReviewAbove, new(0)), 0, MaxCount),
		CheckLoanNotice(*cmp.Or(l.LendNotice, new(time.Duration))),
	)
}

func (tx *Tx) limits(project string) Limits {
	if tx.env.Limits == nil {
		return Limits{}
	}
	return tx.env.Limits(project)
}

// lengthRule bounds each booking.
func lengthRule(tx *Tx, ask Ask) *objection {
	w := ask.whole()
	longest, length := tx.limits(ask.project()).Longest, w.End.Sub(w.Start)
	if longest == 0 || length <= longest {
		return nil
	}
	asked := "has no end"
	if w.End != timeline.Forever {
		asked = "would last " + length.String()
	}
	return flatly(tx.quotaError("BOOKING_HOURS", longest.Hours(), "This booking "+asked+"; give it an earlier end."))
}

// mostSlicedHosts bounds the hosts, after each booking's first, under a project's slices that have not started.
// Each is a record of its own, where a booking of whole hosts is one however large.
const mostSlicedHosts = 2500

func slicesAheadRule(tx *Tx, ask Ask) *objection {
	b := ask.Booking
	if !b.Slice.IsSet() || b.Window.Start <= tx.Now && ask.Repeats == 0 {
		return nil
	}
	booked, hosts := tx.index.Sliced.HostsAhead.Get(ask.project()), (b.Slice.Hosts(ask.Count)-1)*(1+ask.Repeats)
	if hosts == 0 || booked+hosts <= mostSlicedHosts {
		return nil
	}
	const why = "A project's future bookings of slices can lie on at most %d hosts in a zone, beside the first of each booking or date. " +
		"Project %s has %d, and this needs %d. Book whole hosts, which instances of slices can consume."
	return flatly(problem.New(problem.KindQuota, why, mostSlicedHosts, ask.project(), booked, hosts))
}

func (tx *Tx) quotaError(name string, limit float64, why string) error {
	return problem.New(problem.KindQuota, "Quota '%s' exceeded. Limit: %.1f in region %s. %s", name, limit, catalog.RegionOf(tx.Name), why)
}

// ReferenceTo returns the path of something in the zone that a project owns or may consume, or "".
func (s *State) ReferenceTo(project string) string {
	for in := range s.Instances(project, "") {
		return s.Path(project, "instances", in.Name)
	}
	if g := s.GroupUsing(project, ""); g != nil {
		return g.Path()
	}
	for r := range Requests.In(s).Under("") {
		if r.Project == project || slices.Contains(slices.Concat(r.Sharing.Consumers, cmp.Or(r.Amendment, &model.RequestSpec{}).Sharing.Consumers), project) {
			return s.Path(r.Project, "futureReservations", r.Name)
		}
	}
	for series := range Series.In(s).Under("") {
		if series.Project == project || slices.Contains(series.Sharing.Consumers, project) {
			return s.Path(series.Project, "series", series.Name)
		}
	}
	for r := range Reservations.In(s).Under("") {
		if r.UsableBy(project) {
			return s.Path(r.Project, "reservations", r.Name)
		}
	}
	return ""
}
