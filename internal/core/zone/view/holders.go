package view

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/berth/berth/internal/base/record"
	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/iam"
	"github.com/berth/berth/internal/core/zone/delivery"
	"github.com/berth/berth/internal/core/zone/model"
	"github.com/berth/berth/internal/core/zone/state"
)

// What befalls a booking, and its holder has not asked for.

func anyOf(changes []record.Change, kinds ...string) bool {
	return slices.ContainsFunc(changes, func(c record.Change) bool { return slices.Contains(kinds, c.Kind) })
}

// riskEvents tells of the bookings that have come to be in danger: at their start or, if they run, by a closure that is yet to come.
func riskEvents(s, before *state.State, changes []record.Change) (events []Event) {
	var endangered []*model.Booking
	if anyOf(changes, model.SubBlockKind) {
		endangered = slices.DeleteFunc(s.ShorterThan(before.Shortfalls()), func(b *model.Booking) bool {
			return b.Stage == model.Started && !slices.ContainsFunc(b.Slots(), func(slot model.Slot) bool {
				closure := s.ClosureOn(b, slot)
				return closure != nil && !closure.Ongoing
			})
		})
	}
	if anyOf(changes, model.HostWorkKind, model.EnforcementKind, model.BookingKind) && len(s.Syncs()) > 0 {
		for b := range s.NamedBookings() {
			old := before.Booking(b.Holder)
			if b.Stage == model.Named && old != nil && s.Shortfall(b) == 0 && delivery.Risk(s, b) != "" && delivery.Risk(before, old) == "" {
				endangered = append(endangered, b)
			}
		}
	}
	for _, b := range endangered {
		if r := s.ReservationOf(b); r != nil {
			event := eventAbout(s, ReservationAtRisk, r)
			event.ForHolder = delivery.Risk(s, b)
			events = append(events, event)
		}
	}
	return events
}

// maintenanceEvents tells of the bookings that are to meet maintenance which they were not.
func maintenanceEvents(s, before *state.State, changes []record.Change) (events []Event) {
	concerned := map[model.Holder]bool{}
	for _, c := range changes {
		switch r := c.New.(type) {
		case *model.SubBlock:
			for b := range s.PromisesOn(r) {
				concerned[b.Holder] = true
			}
		case *model.Booking:
			concerned[r.Holder] = true
		}
	}
	for _, holder := range inOrder(concerned) {
		old, b := before.Booking(holder), s.Booking(holder)
		if old == nil || holder.Kind != model.ReservationHolder || old.Window != b.Window {
			continue
		}
		known := before.MaintenanceFor(old)
		isNew := func(w timeline.Window) bool {
			return !slices.ContainsFunc(known, func(was timeline.Window) bool { return w.Within(was) == w })
		}
		if slices.ContainsFunc(s.MaintenanceFor(b), isNew) {
			events = append(events, eventAbout(s, ReservationMaintenance, s.ReservationOf(b)))
		}
	}
	return events
}

// ChangeEvents tells of the reservations that a caller has changed or ended, though somebody else asked for them.
// What an operator decides on a request is told as that.
func ChangeEvents(s, before *state.State, changes []record.Change, caller, reason string) (events []Event) {
	if caller == "" {
		return nil
	}
	for _, c := range changes {
		old, b := state.BookingChange(c)
		if old == nil || old.Holder.Kind != model.ReservationHolder || old.Window.End <= s.Now {
			continue
		}
		r := before.ReservationOf(old)
		what := whatChanged(old, b)
		if what == "" || r.Asker == caller || before.WasReleased(r, s.Now) || isDecided(changes, r) {
			continue
		}
		who := iam.NameOf(caller)
		event := eventAbout(before, ReservationChanged, r)
		event.At, event.ForHolder = s.Now, strings.TrimSpace(fmt.Sprintf("%s has %s. %s", cmp.Or(who, "An operator"), what, reason))
		event.Reason = event.ForHolder
		events = append(events, event)
	}
	return events
}

// isDecided reports whether the changes decide on the request behind a reservation, or on its extension.
func isDecided(changes []record.Change, res *model.Reservation) bool {
	return slices.ContainsFunc(changes, func(c record.Change) bool {
		old, _ := c.Old.(*model.Request)
		r, _ := c.New.(*model.Request)
		if old == nil || r == nil || r.Project != res.Project || decision(r, old) == "" {
			return false
		}
		return old.Reservation == res.Name || r.Extends != nil && r.Extends.Name == res.Name
	})
}

// whatChanged says what has become of a booking's promise, or is empty. After the change it may be nil.
func whatChanged(old, b *model.Booking) string {
	if b == nil || b.ID != old.ID && b.Stage == model.Started {
		return "ended it"
	}
	var parts []string
	if b.Count() != old.Count() {
		parts = append(parts, fmt.Sprintf("changed its count from %d to %d", old.Count(), b.Count()))
	}
	if b.Window.Start != old.Window.Start {
		parts = append(parts, "moved its start to "+b.Window.Start.Roughly())
	}
	switch end := b.Window.End; end {
	case old.Window.End:
	case timeline.Forever:
		parts = append(parts, "taken its end away")
	default:
		parts = append(parts, "moved its end to "+end.Roughly())
	}
	return strings.Join(parts, " and ")
}

// offerEvents tells a project of the hosts that another has come to offer it.
func offerEvents(s *state.State, changes []record.Change) (events []Event) {
	for _, c := range changes {
		old, _ := c.Old.(*model.Reservation)
		r, _ := c.New.(*model.Reservation)
		if old == nil || r == nil || r.Offer == nil || old.Offer != nil && *old.Offer == *r.Offer {
			continue
		}
		b := s.BookingOf(r)
		w := s.OfferWindow(r, s.Now)
		events = append(events, Event{
			Type: ReservationOffered, Zone: s.Name, At: s.Now, Meta: record.Meta{Project: r.Offer.To, Name: r.Key()},
			Pool: b.Pool, Slice: b.Slice, Count: r.Offer.Count, Window: w, Reason: r.Offer.Reason,
		})
	}
	return events
}
