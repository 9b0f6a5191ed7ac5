package zone

import (
	"cmp"
	"reflect"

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
	Pool   string
	Count  int
	Window timeline.Window
	// Short is how many hosts it lacks, or may by its start.
	Short     int
	IdleSince timeline.Time
	Reason    string
}

// NewsSince returns what the changes mean to tenants, on the way from before to s.
func (s *State) NewsSince(before *State, changes []record.Change) (all []News) {
	tell := func(kind string, in *State, r *Reservation) *News {
		b := in.BookingOf(r)
		all = append(all, News{Type: kind, Zone: s.Name, At: s.Now, Meta: r.Meta, Pool: b.Pool, Count: r.Count, Window: b.Window, Short: in.Shortfall(b)})
		return &all[len(all)-1]
	}
	hardware := false
	for _, c := range changes {
		hardware = hardware || c.Kind == kindSubBlock
		if r, ok := c.New.(*Request); ok {
			if old, _ := c.Old.(*Request); r.decision(old) != "" {
				all = append(all, News{Type: r.decision(old), Zone: s.Name, At: s.Now, Meta: r.Meta, Pool: r.Full.MachineType, Count: r.Count, Window: r.Window, Reason: r.Note()})
			}
		}
	}
	for _, key := range s.touched(changes) {
		old, r := before.running(key), s.running(key)
		if old != nil && (r == nil || r.ID != old.ID) {
			tell(ReservationEnded, before, old).Window.End, old = s.Now, nil
		}
		if r == nil {
			continue
		}
		var was ReservationView
		if old == nil {
			tell(ReservationStarted, s, r)
		} else {
			was = before.View(old)
		}
		if v := s.View(r); v.Degraded && (!was.Degraded || r.Count-v.Assured > old.Count-was.Assured) {
			tell(ReservationDegraded, s, r)
		}
	}
	for _, c := range changes {
		if w, ok := c.New.(*Watch); ok {
			old := cmp.Or(before.watches.Get(w.Key), &Watch{})
			if w.End != old.End && w.End.Due == 0 && w.End.About != 0 {
				tell(ReservationEnding, s, s.reservations.Get(w.Key))
			}
			if w.Idle != old.Idle && w.Idle.Due == 0 && w.Idle.About != 0 {
				tell(ReservationIdle, s, s.reservations.Get(w.Key)).IdleSince = w.Idle.About
			}
		}
	}
	if hardware {
		for _, b := range s.shorterThan(before.shortfalls()) {
			if b.Stage != Started {
				tell(ReservationAtRisk, s, s.reservationOf(b))
			}
		}
	}
	return all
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
