package zone

import (
	"cmp"
	"reflect"
	"slices"

	"github.com/berth/berth/internal/base/record"
	"github.com/berth/berth/internal/base/timeline"
)

// The types of news.
const (
	RequestApproved     = "request.approved"
	RequestDeclined     = "request.declined"
	ReservationStarted  = "reservation.started"
	ReservationEnding   = "reservation.ending"
	ReservationEnded    = "reservation.ended"
	ReservationDegraded = "reservation.degraded"
	ReservationAtRisk   = "reservation.at_risk"
	ReservationIdle     = "reservation.idle"
)

// NewsTypes lists them all.
var NewsTypes = []string{RequestApproved, RequestDeclined, ReservationStarted, ReservationEnding, ReservationEnded, ReservationDegraded, ReservationAtRisk, ReservationIdle}

// News is something that happened to a request or a reservation, of which webhooks tell.
type News struct {
	Type, Zone string
	At         timeline.Time
	record.Meta
	Pool   PoolID
	Count  int
	Window timeline.Window
	// Short is how many hosts it lacks, or may by its start.
	Short     int
	IdleSince timeline.Time
	Reason    string
}

// NewsSince returns what the changes mean to tenants, on the way from before to s.
func (s *State) NewsSince(before *State, changes []record.Change) []News {
	return slices.Concat(s.decisionEvents(changes), s.runningEvents(before, changes), s.reminderEvents(changes), s.riskEvents(before, changes))
}

func (s *State) eventAbout(eventType string, r *Reservation) News {
	b := s.BookingOf(r)
	return News{Type: eventType, Zone: s.Name, At: s.Now, Meta: r.Meta, Pool: b.Pool, Count: r.Count, Window: b.Window, Short: s.Shortfall(b)}
}

func (s *State) decisionEvents(changes []record.Change) (events []News) {
	for _, c := range changes {
		old, _ := c.Old.(*Request)
		if r, ok := c.New.(*Request); ok && r.decision(old) != "" {
			events = append(events, News{
				Type: r.decision(old), Zone: s.Name, At: s.Now, Meta: r.Meta, Pool: r.Pool(), Count: r.Count, Window: r.Window, Reason: r.Note(),
			})
		}
	}
	return events
}

// running returns the reservation that a holder is if it has started, or nil.
func (s *State) running(holder Holder) *Reservation {
	if b := s.Booking(holder); b != nil && b.Stage == Started {
		return s.reservationOf(b)
	}
	return nil
}

// runningEvents tells of the reservations that have started, ended or been degraded.
func (s *State) runningEvents(before *State, changes []record.Change) (events []News) {
	for _, holder := range inOrder(s.changedShares(changes)) {
		old, r := before.running(holder), s.running(holder)
		if old != nil && (r == nil || r.ID != old.ID) {
			ended := before.eventAbout(ReservationEnded, old)
			ended.At, ended.Window.End = s.Now, s.Now
			events, old = append(events, ended), nil
		}
		if r == nil {
			continue
		}
		var was ReservationView
		if old == nil {
			events = append(events, s.eventAbout(ReservationStarted, r))
		} else {
			was = before.View(old)
		}
		if v := s.View(r); v.Degraded && (!was.Degraded || r.Count-v.Assured > old.Count-was.Assured) {
			events = append(events, s.eventAbout(ReservationDegraded, r))
		}
	}
	return events
}

func (s *State) reminderEvents(changes []record.Change) (events []News) {
	given := func(now, was Reminder) bool { return now != was && now.Due == 0 && now.About != 0 }
	for _, c := range changes {
		w, ok := c.New.(*Watch)
		if !ok {
			continue
		}
		old, _ := c.Old.(*Watch)
		old = cmp.Or(old, &Watch{})
		if given(w.End, old.End) {
			events = append(events, s.eventAbout(ReservationEnding, s.ReservationByKey(w.Key)))
		}
		if given(w.Idle, old.Idle) {
			idle := s.eventAbout(ReservationIdle, s.ReservationByKey(w.Key))
			idle.IdleSince = w.Idle.About
			events = append(events, idle)
		}
	}
	return events
}

// riskEvents tells of the bookings that have yet to start, and that a change to the hardware has endangered.
func (s *State) riskEvents(before *State, changes []record.Change) (events []News) {
	if !slices.ContainsFunc(changes, func(c record.Change) bool { return c.Kind == kindSubBlock }) {
		return nil
	}
	for _, b := range s.shorterThan(before.shortfalls()) {
		if b.Stage != Started {
			events = append(events, s.eventAbout(ReservationAtRisk, s.reservationOf(b)))
		}
	}
	return events
}

// decision returns the type of what has been decided about r since it was old, which may be nil, or "".
func (r *Request) decision(old *Request) string {
	if old == nil {
		old = &Request{}
	}
	reviewedChange := !reflect.DeepEqual(old.Ask, r.Ask) || r.DeleteTime(r.Window) > old.DeleteTime(old.Window)
	amended := old.promised() && r.AmendmentOutcome == AmendmentApproved && (old.Amendment != nil || r.promised() && reviewedChange)
	switch {
	case old.Reservation == "" && r.Reservation != "", amended:
		return RequestApproved
	case old.Stage != Declined && r.Stage == Declined, old.Amendment != nil && r.AmendmentOutcome == AmendmentDeclined:
		return RequestDeclined
	}
	return ""
}
