package view

import (
	"cmp"
	"reflect"
	"slices"

	"github.com/berth/berth/internal/base/record"
	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/zone"
	"github.com/berth/berth/internal/core/zone/model"
)

// The types of event.
const (
	RequestApproved        = "request.approved"
	RequestDeclined        = "request.declined"
	ReservationStarted     = "reservation.started"
	ReservationEnding      = "reservation.ending"
	ReservationEnded       = "reservation.ended"
	ReservationDegraded    = "reservation.degraded"
	ReservationAtRisk      = "reservation.at_risk"
	ReservationIdle        = "reservation.idle"
	ReservationUndelivered = "reservation.undelivered"
	ReservationRecovered   = "reservation.recovered"
)

// EventTypes lists them all.
var EventTypes = []string{
	RequestApproved, RequestDeclined,
	ReservationStarted, ReservationEnding, ReservationEnded,
	ReservationDegraded, ReservationAtRisk, ReservationIdle,
	ReservationUndelivered, ReservationRecovered,
}

// Event is something that happened to a request or a reservation, of which webhooks tell.
type Event struct {
	Type, Zone string
	At         timeline.Time
	record.Meta
	Pool   model.PoolID
	Count  int
	Window timeline.Window
	// Short is how many hosts it lacks, or may by its start.
	Short     int
	IdleSince timeline.Time
	Reason    string
	// Delivery is the state that an undelivered reservation is in.
	Delivery string
}

// Events returns what the changes mean to tenants, on the way from before to s.
func Events(s, before *zone.State, changes []record.Change) []Event {
	return slices.Concat(
		decisionEvents(s, changes),
		runningEvents(s, before, changes),
		reminderEvents(s, changes),
		riskEvents(s, before, changes),
		deliveryEvents(s, before, changes),
	)
}

func decisionEvents(s *zone.State, changes []record.Change) (events []Event) {
	for _, c := range changes {
		old, _ := c.Old.(*model.Request)
		if r, ok := c.New.(*model.Request); ok && decision(r, old) != "" {
			events = append(events, Event{
				Type: decision(r, old), Zone: s.Name, At: s.Now, Meta: r.Meta,
				Pool: r.Pool(), Count: r.Count, Window: r.Window, Reason: r.Note(),
			})
		}
	}
	return events
}

// decision returns the type of what has been decided about r since it was old, which may be nil, or "".
func decision(r, old *model.Request) string {
	if old == nil {
		old = &model.Request{}
	}
	firstApproval := old.Reservation == "" && r.Reservation != ""
	reviewedChange := !reflect.DeepEqual(old.RequestSpec, r.RequestSpec) || r.DeleteTime(r.Window) > old.DeleteTime(old.Window)
	hadAmendment := old.Amendment != nil || r.HoldsBooking() && reviewedChange
	amended := old.HoldsBooking() && hadAmendment && r.AmendmentOutcome == model.AmendmentApproved
	declined := old.Stage != model.Declined && r.Stage == model.Declined
	amendmentDeclined := old.Amendment != nil && r.AmendmentOutcome == model.AmendmentDeclined
	switch {
	case firstApproval, amended:
		return RequestApproved
	case declined, amendmentDeclined:
		return RequestDeclined
	}
	return ""
}

// runningEvents tells of the reservations that have started, ended or been degraded.
func runningEvents(s, before *zone.State, changes []record.Change) (events []Event) {
	for _, holder := range inOrder(changedShares(s, changes)) {
		old, r := running(before, holder), running(s, holder)
		if old != nil && (r == nil || r.ID != old.ID) {
			ended := eventAbout(before, ReservationEnded, old)
			ended.At, ended.Window.End = s.Now, s.Now
			events = append(events, ended)
			old = nil
		}
		if r == nil {
			continue
		}
		var was Reservation
		if old == nil {
			events = append(events, eventAbout(s, ReservationStarted, r))
		} else {
			was = Of(before, old)
		}
		if v := Of(s, r); v.Failed && (!was.Failed || r.Count-v.Assured-v.Withheld > old.Count-was.Assured-was.Withheld) {
			events = append(events, eventAbout(s, ReservationDegraded, r))
		}
	}
	return events
}

// running returns the reservation that a holder is if it has started, or nil.
func running(s *zone.State, holder model.Holder) *model.Reservation {
	if b := s.Booking(holder); b != nil && b.Stage == model.Started {
		return s.ReservationOf(b)
	}
	return nil
}

func reminderEvents(s *zone.State, changes []record.Change) (events []Event) {
	given := func(now, was model.Reminder) bool { return now != was && now.Due == 0 && now.About != 0 }
	for _, c := range changes {
		reminders, ok := c.New.(*model.Reminders)
		if !ok {
			continue
		}
		old, _ := c.Old.(*model.Reminders)
		old = cmp.Or(old, &model.Reminders{})
		if given(reminders.End, old.End) {
			events = append(events, eventAbout(s, ReservationEnding, s.ReservationByKey(reminders.Key)))
		}
		if given(reminders.Idle, old.Idle) {
			idle := eventAbout(s, ReservationIdle, s.ReservationByKey(reminders.Key))
			idle.IdleSince = reminders.Idle.About
			events = append(events, idle)
		}
	}
	return events
}

// riskEvents tells of the bookings that have yet to start, and that a change to the hardware has endangered.
func riskEvents(s, before *zone.State, changes []record.Change) (events []Event) {
	if !slices.ContainsFunc(changes, func(c record.Change) bool { return c.Kind == model.SubBlockKind }) {
		return nil
	}
	for _, b := range s.ShorterThan(before.Shortfalls()) {
		if b.Stage != model.Started {
			events = append(events, eventAbout(s, ReservationAtRisk, s.ReservationOf(b)))
		}
	}
	return events
}

func eventAbout(s *zone.State, eventType string, r *model.Reservation) Event {
	b := s.BookingOf(r)
	return Event{
		Type: eventType, Zone: s.Name, At: s.Now, Meta: r.Meta,
		Pool: b.Pool, Count: r.Count, Window: b.Window, Short: s.Shortfall(b),
	}
}
