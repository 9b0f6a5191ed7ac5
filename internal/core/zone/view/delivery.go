package view

import (
	"github.com/berth/berth/internal/base/record"
	"github.com/berth/berth/internal/core/zone/model"
	"github.com/berth/berth/internal/core/zone/state"
)

// DeliveryAlert is a sync, or one reservation, that needs an operator.
type DeliveryAlert struct {
	// Reservation is a key. It is empty where a whole sync is at fault.
	Reservation string
	state.Delivery
}

// DeliveryAlerts returns each sync that is silent or failing, then each reservation that is not delivered.
func DeliveryAlerts(s *state.State) (alerts []DeliveryAlert) {
	for _, sync := range s.Syncs() {
		if cause, since := state.SyncTrouble(sync); cause != "" {
			alerts = append(alerts, DeliveryAlert{Delivery: state.Delivery{State: state.Unenforced, Cause: cause, Since: since}})
		}
	}
	if len(s.Syncs()) == 0 {
		return nil
	}
	for b := range s.NamedBookings() {
		if d := s.DeliveryOf(b); d.Troubled() {
			alerts = append(alerts, DeliveryAlert{b.Holder.Key(), d})
		}
	}
	return alerts
}

// deliveryEvents tells of the reservations that have stopped being delivered, and of those that are again.
func deliveryEvents(s, before *state.State, changes []record.Change) (events []Event) {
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
		var was state.Delivery
		if old := before.Booking(holder); old != nil {
			was = before.DeliveryOf(old)
		}
		switch now := s.DeliveryOf(s.BookingOf(r)); {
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
