package view

import (
	"fmt"
	"slices"

	"github.com/berth/berth/internal/base/hostlist"
	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/base/record"
	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/zone"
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
func DeliveryOf(s *zone.State, b *model.Booking) Delivery {
	r, syncs := s.ReservationOf(b), s.Syncs()
	if r == nil || b.Stage != model.Started || len(syncs) == 0 {
		return Delivery{}
	}
	applied := s.EnforcementOf(r)
	for _, sync := range syncs {
		if applied == nil && len(syncs) == 1 || applied != nil && applied.Scheduler == sync.Scheduler {
			if cause, since := syncTrouble(sync); cause != "" {
				return Delivery{State: Unenforced, Cause: cause, Since: since}
			}
		}
	}
	if applied != nil && applied.Failure != "" {
		cause := fmt.Sprintf("The %s sync could not apply it: %s.", applied.Scheduler, applied.Failure)
		return Delivery{State: Unenforced, Cause: cause, Since: applied.Since}
	}
	working := s.WorkingSlots(b)
	if cause := occupation(s, b, working); cause != "" {
		return Delivery{State: Occupied, Cause: cause, Since: b.Window.Start}
	}
	if cause := closure(s, working); cause != "" {
		return Delivery{State: Unenforced, Cause: cause, Since: b.Window.Start}
	}
	if applied == nil || applied.Version != r.EnforcedVersion(b) {
		return Delivery{State: Unenforced, Cause: "No sync has applied it since it last changed.", Expected: true}
	}
	for _, slot := range working {
		sb := s.SubBlockOf(slot.Host)
		if next := UpcomingOn(sb, sb.Host(slot.Host), timeline.Forever); next != nil && next.Ongoing {
			return Delivery{State: Unenforced, Cause: slot.Host + " is under maintenance.", Expected: true}
		}
	}
	return Delivery{State: Delivered}
}

func syncTrouble(sync *model.Sync) (cause string, since timeline.Time) {
	switch {
	case sync.Silent:
		return fmt.Sprintf("The %s sync has been silent since about %s.", sync.Scheduler, sync.Renewed.WholeSecond()), sync.Expires
	case sync.Failure != "":
		return fmt.Sprintf("The %s sync cannot read its scheduler: %s.", sync.Scheduler, sync.Failure), sync.FailedAt
	}
	return "", 0
}

// occupation says which foreign work is on the hosts, and what will become of it. It is empty if there is none.
func occupation(s *zone.State, b *model.Booking, slots []model.Slot) string {
	tenants := s.TenantsOf(b)
	foreign := s.WorkIn(slots, func(w *model.Work) bool { return !tenants.Own(w) })
	if len(foreign) == 0 {
		return ""
	}
	var hosts []string
	var removeAt timeline.Time
	fate := ""
	for _, w := range foreign {
		hosts = append(hosts, w.Hosts...)
		if warned := s.ClearanceOf(w); warned != nil && warned.Blocked != "" {
			fate = fmt.Sprintf(" %s could not be removed: %s.", w.ID, warned.Blocked)
		} else if warned != nil {
			removeAt = max(removeAt, warned.RemoveAt)
		}
	}
	if fate == "" && removeAt != 0 {
		fate = fmt.Sprintf(" It has been warned, and is removed at %s.", removeAt.WholeSecond())
	}
	slices.Sort(hosts)
	return fmt.Sprintf("Foreign work runs on %s: %s.%s", problem.Clip(hostlist.Compress(slices.Compact(hosts))), zone.NameWork(foreign), fate)
}

// closure says why the scheduler starts nothing on one of the hosts. It is empty if all are open.
func closure(s *zone.State, slots []model.Slot) string {
	if len(slots) == 0 {
		return "None of its hosts works."
	}
	for _, slot := range slots {
		if seen := s.WorkOn(slot.Host); seen != nil && seen.Closed != "" {
			return fmt.Sprintf("%s starts nothing on %s: %s.", seen.Scheduler, slot.Host, seen.Closed)
		}
		if note, reported := s.SubBlockOf(slot.Host).Host(slot.Host).Reported(); reported {
			return fmt.Sprintf("%s is reported as failed, and is not yet replaced: %s.", slot.Host, note)
		}
	}
	return ""
}

// DeliveryAlert is a sync, or one reservation, that needs an operator.
type DeliveryAlert struct {
	// Reservation is a key. It is empty where a whole sync is at fault.
	Reservation string
	Delivery
}

// DeliveryAlerts returns each sync that is silent or failing, then each reservation that is not delivered.
func DeliveryAlerts(s *zone.State) (alerts []DeliveryAlert) {
	for _, sync := range s.Syncs() {
		if cause, since := syncTrouble(sync); cause != "" {
			alerts = append(alerts, DeliveryAlert{Delivery: Delivery{State: Unenforced, Cause: cause, Since: since}})
		}
	}
	if len(s.Syncs()) == 0 {
		return nil
	}
	for b := range s.NamedBookings() {
		if d := DeliveryOf(s, b); d.Troubled() {
			alerts = append(alerts, DeliveryAlert{b.Holder.Key(), d})
		}
	}
	return alerts
}

// deliveryEvents tells of the reservations that have stopped being delivered, and of those that are again.
func deliveryEvents(s, before *zone.State, changes []record.Change) (events []Event) {
	if len(s.Syncs()) == 0 {
		return nil
	}
	concerned := map[model.Holder]bool{}
	for holder := range changedShares(s, changes) {
		concerned[holder] = true
	}
	for _, c := range changes {
		if c.Kind == model.EnforcementKind && s.ReservationByKey(c.Key) != nil {
			concerned[s.ReservationByKey(c.Key).Holder()] = true
		}
		if c.Kind == model.SyncKind && SyncTurned(c) {
			for b := range s.NamedBookings() {
				concerned[b.Holder] = true
			}
		}
	}
	for _, holder := range inOrder(concerned) {
		r := running(s, holder)
		if r == nil {
			continue
		}
		var was Delivery
		if old := before.Booking(holder); old != nil {
			was = DeliveryOf(before, old)
		}
		switch now := DeliveryOf(s, s.BookingOf(r)); {
		case now.Troubled() && (!was.Troubled() || was.State != now.State):
			event := eventAbout(s, ReservationUndelivered, r)
			event.Delivery, event.Reason = now.State, now.Cause
			events = append(events, event)
		case was.Troubled() && !now.Troubled():
			events = append(events, eventAbout(s, ReservationRecovered, r))
		}
	}
	return events
}

// SyncTurned reports whether a change does more than renew a sync's lease.
func SyncTurned(c record.Change) bool {
	old, _ := c.Old.(*model.Sync)
	now, _ := c.New.(*model.Sync)
	return old == nil || now == nil || old.Silent != now.Silent || old.Failure != now.Failure
}
