package view

import (
	"cmp"
	"maps"
	"slices"

	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/zone"
	"github.com/berth/berth/internal/core/zone/model"
)

// Maintenance is all the work with one id.
type Maintenance struct {
	ID      string
	Type    string
	Reasons []string
	// Window spans every part, those started early or put off included.
	Window           timeline.Window
	Pending, Ongoing []string
	// Interconnects names the sub-blocks whose links are maintained.
	Interconnects []string
	Affected      []AffectedBooking
}

// AffectedBooking is a booking that has hosts under maintenance, or may be given some.
type AffectedBooking struct {
	Booking *model.Booking
	Hosts   int
}

// Maintenances returns the maintenance that is pending or ongoing, soonest first.
func Maintenances(s *zone.State) []*Maintenance {
	byID, touched := map[string]*Maintenance{}, map[string]map[*model.Booking]int{}
	for _, sb := range s.SubBlocks() {
		for _, w := range sb.Maintenance {
			m := byID[w.ID]
			if m == nil {
				m = &Maintenance{ID: w.ID, Type: w.Type, Reasons: w.Reasons, Window: w.Window}
				byID[w.ID], touched[w.ID] = m, map[*model.Booking]int{}
			}
			m.Window = timeline.Window{Start: min(m.Window.Start, w.Window.Start), End: max(m.Window.End, w.Window.End)}
			if w.Ongoing {
				m.Ongoing = append(m.Ongoing, w.Hosts...)
			} else {
				m.Pending = append(m.Pending, w.Hosts...)
			}
			if w.Interconnect {
				m.Interconnects = append(m.Interconnects, sb.Name)
			}
			countAffected(s, sb, w, touched[w.ID])
		}
	}
	for id, m := range byID {
		for b, hosts := range touched[id] {
			m.Affected = append(m.Affected, AffectedBooking{b, min(hosts, b.Count())})
		}
		slices.SortFunc(m.Affected, func(a, b AffectedBooking) int { return cmp.Compare(a.Booking.Key(), b.Booking.Key()) })
	}
	return slices.SortedFunc(maps.Values(byID), func(a, b *Maintenance) int {
		return cmp.Or(cmp.Compare(a.Window.Start, b.Window.Start), cmp.Compare(a.ID, b.ID))
	})
}

func countAffected(s *zone.State, sb *model.SubBlock, w model.MaintenanceTask, touched map[*model.Booking]int) {
	for b := range s.BookingsOn(sb) {
		if !b.Holder.IsTenant() || !b.Window.Overlaps(w.Window) {
			continue
		}
		share := b.Share(sb.Name)
		n := min(share.Count-len(share.Hosts), len(w.Hosts))
		for _, host := range share.Hosts {
			n += btoi(slices.Contains(w.Hosts, host))
		}
		if n > 0 || w.Interconnect {
			touched[b] += n
		}
	}
}

// MaintenanceCounts counts what is waiting for maintenance and what is having it.
type MaintenanceCounts struct {
	Pending, Ongoing int
}

func (p *MaintenanceCounts) add(o MaintenanceCounts) {
	p.Pending, p.Ongoing = p.Pending+o.Pending, p.Ongoing+o.Ongoing
}

func (p *MaintenanceCounts) count(u *Upcoming) {
	if u != nil {
		p.add(MaintenanceCounts{btoi(!u.Ongoing), btoi(u.Ongoing)})
	}
}

// Upcoming sums up the maintenance of one host or many: what is ongoing if anything
// is, and otherwise what comes next.
type Upcoming struct {
	Type    string
	Reasons []string
	Ongoing bool
	// Window ends Forever for a repair, whose end nobody knows.
	Window timeline.Window
}

// sooner returns the sum of two summaries, either of which may be nil. It changes neither.
func sooner(a, b *Upcoming) *Upcoming {
	switch {
	case a == nil || b == nil:
		return cmp.Or(a, b)
	case !a.Ongoing && (b.Ongoing || b.Window.End <= a.Window.Start):
		return b
	case !b.Ongoing && (a.Ongoing || a.Window.End <= b.Window.Start):
		return a
	case a.Window == b.Window && a.Type == b.Type && slices.Equal(a.Reasons, b.Reasons):
		return a
	}
	sum := *a
	sum.Window = timeline.Window{Start: min(a.Window.Start, b.Window.Start), End: max(a.Window.End, b.Window.End)}
	sum.Reasons = slices.Compact(slices.Sorted(slices.Values(slices.Concat(a.Reasons, b.Reasons))))
	if a.Type != b.Type {
		sum.Type = model.Multiple
	}
	return &sum
}

// upcoming returns the maintenance of one part of the sub-block that starts before the given time.
func upcoming(sb *model.SubBlock, h *model.Health, covers func(*model.MaintenanceTask) bool, before timeline.Time) (u *Upcoming) {
	if h.Fault != nil && h.Fault.Repair != "" {
		u = &Upcoming{model.Unscheduled, []string{h.Fault.Repair}, true, timeline.Window{Start: h.Fault.Since, End: timeline.Forever}}
	}
	for i := range sb.Maintenance {
		if w := &sb.Maintenance[i]; w.Window.Start < before && covers(w) {
			u = sooner(u, &Upcoming{w.Type, w.Reasons, w.Ongoing, w.Window})
		}
	}
	return u
}

// UpcomingOn returns a host's maintenance that starts before the given time, or nil.
func UpcomingOn(sb *model.SubBlock, h *model.Host, before timeline.Time) *Upcoming {
	return upcoming(sb, &h.Health, func(w *model.MaintenanceTask) bool { return slices.Contains(w.Hosts, h.Name) }, before)
}

// MaintenanceSummary is the maintenance of a group of hosts.
type MaintenanceSummary struct {
	Hosts, Instances, Interconnects MaintenanceCounts
	// Next is nil if nothing is planned.
	Next *Upcoming
}
