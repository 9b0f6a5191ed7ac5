package delivery

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/berth/berth/internal/base/bit"
	"github.com/berth/berth/internal/base/hostlist"
	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/zone/model"
	"github.com/berth/berth/internal/core/zone/state"
)

// occupation says which foreign work is on the hosts, and what will become of it. It is zero if there is none.
func occupation(s *state.State, b *model.Booking, slots []model.Slot) Status {
	tenants := s.TenantsOf(b)
	foreign := s.WorkIn(slots, tenants.Foreign)
	if len(foreign) == 0 {
		return Status{}
	}
	var hosts []string
	var since, removeAt timeline.Time
	fate := ""
	for _, w := range foreign {
		hosts, since = append(hosts, w.Hosts...), min(cmp.Or(since, w.Seen), w.Seen)
		switch warned := s.ClearanceOf(w); {
		case warned == nil:
		case warned.Blocked != "":
			fate = fmt.Sprintf(" %s could not be removed: %s.", w.ID, warned.Blocked)
		default:
			removeAt = max(removeAt, warned.RemoveAt)
		}
	}
	if fate == "" && removeAt != 0 {
		fate = fmt.Sprintf(" It has been warned, and is removed at %s.", removeAt.WholeSecond())
	}
	hosts = slices.Compact(slices.Sorted(slices.Values(hosts)))
	d := Status{State: Occupied, Since: since}
	d.Cause = fmt.Sprintf("Foreign work runs on %s: %s.%s", problem.Clip(hostlist.Compress(hosts)), state.NameWork(foreign), fate)
	d.ForHolder = fmt.Sprintf("Others' work is still on %d of its hosts%s. %s", len(hosts), goesBy(foreign, removeAt), operatorIsAlerted)
	if removeAt == 0 && slices.ContainsFunc(foreign, func(w state.PlacedWork) bool { return w.End >= b.Window.End }) {
		d.ForHolder += " That work may outlast the booking, which moves if other hosts come free. Ending it gives the time back to the budget."
	}
	return d
}

// goesBy says when some work will have gone, if that is known.
func goesBy(work []state.PlacedWork, removeAt timeline.Time) string {
	var last timeline.Time
	for _, w := range work {
		last = max(last, cmp.Or(w.End, timeline.Forever))
	}
	if last = min(last, cmp.Or(removeAt, last)); last == timeline.Forever {
		return ""
	}
	return fmt.Sprintf(", until %s at the latest", last.WholeSecond())
}

// OwnWorkOutside tells a holder of its work that has a running booking's hosts, but was not started in it. It is empty if there is none.
// That counts as use, so the booking is delivered until other work waits for it.
func OwnWorkOutside(s *state.State, b *model.Booking) string {
	tenants := s.TenantsOf(b)
	outside := s.WorkIn(s.WorkingSlots(b), func(w *model.Work) bool { return tenants.Outside(w) && slices.Contains(w.Projects, b.Holder.Project) })
	if len(outside) == 0 {
		return ""
	}
	return fmt.Sprintf("The project's own work outside it has some of its hosts%s: %s.", goesBy(outside, 0), state.NameWork(outside))
}

// ownOccupation says which of the tenants' work outside the reservation keeps their work in it waiting. It is zero if none does.
func ownOccupation(s *state.State, b *model.Booking, slots []model.Slot) Status {
	needed := 0
	for _, sync := range s.Syncs() {
		if demand := state.Demands.In(s).Get(sync.Scheduler + "/" + b.Holder.Key()); demand != nil {
			needed += demand.Hosts + len(demand.Named)
		}
	}
	if needed == 0 {
		return Status{}
	}
	tenants := s.TenantsOf(b)
	outside := s.WorkIn(slots, tenants.Outside)
	for _, slot := range slots {
		needed -= bit.Of(!s.UseOf(slot.Host, tenants).Own)
	}
	if needed <= 0 || len(outside) == 0 {
		return Status{}
	}
	const cause = "Work in the reservation waits for hosts that the project's own work outside it has%s: %s. Cancel that, or wait for it."
	d := Status{State: Occupied, Cause: fmt.Sprintf(cause, goesBy(outside, 0), state.NameWork(outside)), Since: outside[0].Seen}
	holders := slices.DeleteFunc(slices.Clone(outside), func(w state.PlacedWork) bool { return !slices.Contains(w.Projects, b.Holder.Project) })
	d.ForHolder = fmt.Sprintf(cause, goesBy(outside, 0), cmp.Or(state.NameWork(holders), "that of a project which it is shared with"))
	return d
}
