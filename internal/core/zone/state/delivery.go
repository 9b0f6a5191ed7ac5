package state

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/berth/berth/internal/base/hostlist"
	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/zone/model"
)

// The states of a delivery.
const (
	Delivered  = "DELIVERED"
	Occupied   = "OCCUPIED"
	Unenforced = "UNENFORCED"
)

// DeliveryStates lists them all.
var DeliveryStates = []string{Delivered, Occupied, Unenforced}

// Delivery says whether a running reservation's holder can run on its working hosts.
type Delivery struct {
	// State is empty for a booking that has not started or is no reservation's, and in a zone that has no sync.
	State string
	// Cause is a sentence, unless it is delivered. It is for operators: it can name hosts, and others' work.
	Cause string
	Since timeline.Time
	// Expected means that nothing is wrong: the sync has not made a pass since the booking changed, or a host is being maintained.
	Expected bool
}

// Troubled reports whether someone should look at it.
func (d Delivery) Troubled() bool { return d.Cause != "" && !d.Expected }

// DeliveryOf derives a booking's delivery.
func (s *State) DeliveryOf(b *model.Booking) Delivery {
	r, syncs := s.ReservationOf(b), s.Syncs()
	if r == nil || b.Stage != model.Started || len(syncs) == 0 {
		return Delivery{}
	}
	applied := s.EnforcementOf(r)
	for _, sync := range syncs {
		if applied == nil && len(syncs) == 1 || applied != nil && applied.Scheduler == sync.Scheduler {
			if cause, since := SyncTrouble(sync); cause != "" {
				return Delivery{State: Unenforced, Cause: cause, Since: since}
			}
		}
	}
	if applied != nil && applied.Failure != "" {
		cause := fmt.Sprintf("The %s sync could not apply it: %s.", applied.Scheduler, applied.Failure)
		return Delivery{State: Unenforced, Cause: cause, Since: applied.Since}
	}
	working := s.WorkingSlots(b)
	if cause, since := s.occupation(b, working); cause != "" {
		return Delivery{State: Occupied, Cause: cause, Since: max(since, b.Window.Start)}
	}
	if cause, since := s.closure(b, working); cause != "" {
		return Delivery{State: Unenforced, Cause: cause, Since: max(since, b.Window.Start)}
	}
	if applied == nil || applied.Version != r.EnforcedVersion(b) {
		return Delivery{State: Unenforced, Cause: "No sync has applied it since it last changed.", Expected: true}
	}
	if host := s.UnderMaintenance(working); host != "" {
		return Delivery{State: Unenforced, Cause: host + " is under maintenance.", Expected: true}
	}
	return Delivery{State: Delivered}
}

// SyncTrouble says why a sync enforces nothing. The cause is empty if it is well.
func SyncTrouble(sync *model.Sync) (cause string, since timeline.Time) {
	switch {
	case sync.Silent:
		return fmt.Sprintf("The %s sync has been silent since about %s.", sync.Scheduler, sync.Renewed.WholeSecond()), sync.Expires
	case sync.Failure != "":
		return fmt.Sprintf("The %s sync cannot read its scheduler: %s.", sync.Scheduler, sync.Failure), sync.FailedAt
	}
	return "", 0
}

// occupation says which foreign work is on the hosts, and what will become of it. It is empty if there is none.
func (s *State) occupation(b *model.Booking, slots []model.Slot) (cause string, since timeline.Time) {
	tenants := s.TenantsOf(b)
	foreign := s.WorkIn(slots, tenants.Foreign)
	if len(foreign) == 0 {
		return "", 0
	}
	var hosts []string
	var removeAt timeline.Time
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
	slices.Sort(hosts)
	where := problem.Clip(hostlist.Compress(slices.Compact(hosts)))
	return fmt.Sprintf("Foreign work runs on %s: %s.%s", where, NameWork(foreign), fate), since
}

// closure says why the scheduler starts nothing on one of a booking's working hosts. It is empty if all are open.
func (s *State) closure(b *model.Booking, working []model.Slot) (cause string, since timeline.Time) {
	if len(working) == 0 {
		for _, slot := range b.Slots() {
			since = max(since, s.SubBlockOf(slot.Host).Host(slot.Host).Fault.Since)
		}
		return "None of its hosts works.", since
	}
	for _, slot := range working {
		if seen := s.WorkOn(slot.Host); seen != nil && seen.Closed != "" {
			return fmt.Sprintf("%s starts nothing on %s: %s.", seen.Scheduler, slot.Host, seen.Closed), seen.ClosedAt
		}
		host := s.SubBlockOf(slot.Host).Host(slot.Host)
		if note, reported := host.Reported(); reported {
			return fmt.Sprintf("%s is reported as failed, and is not yet replaced: %s.", slot.Host, note), host.Pending.Since
		}
	}
	return "", 0
}

// UnderMaintenance returns one of the hosts that is being maintained, or "".
func (s *State) UnderMaintenance(slots []model.Slot) string {
	for _, slot := range slots {
		for _, task := range s.SubBlockOf(slot.Host).Maintenance {
			if task.Ongoing && slices.Contains(task.Hosts, slot.Host) {
				return slot.Host
			}
		}
	}
	return ""
}
