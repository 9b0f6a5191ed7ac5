package zone

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/zone/model"
)

// Order tells a sync to warn foreign work of its removal or, once the time is up, to remove it.
type Order struct {
	PlacedWork
	Booking  *model.Booking
	RemoveAt timeline.Time
	Remove   bool
}

// inTheWay returns a scheduler's work that is to be cleared by now, by the key of its clearance: foreign work where the pool's
// settings say so, and preemptible work anywhere. Work that is in the way of several bookings goes for the one that starts first.
func (s *State) inTheWay(scheduler string) map[string]Order {
	found := map[string]Order{}
	for _, b := range slices.SortedStableFunc(s.NamedBookings(), ByStart) {
		order := func(work []PlacedWork, notice time.Duration) {
			for _, w := range work {
				key := model.ClearanceKey(w.Scheduler, w.ID, w.Run)
				if _, taken := found[key]; !taken && w.Scheduler == scheduler {
					found[key] = Order{PlacedWork: w, Booking: b, RemoveAt: max(b.Window.Start, s.Now.Add(notice)).WholeSecond()}
				}
			}
		}
		if notice := s.preemptionNotice(b); s.index.Lending.Preemptible > 0 && b.Window.Start <= s.Now.Add(notice) {
			order(s.foreignWork(b, true), notice)
			order(s.recalled(b, scheduler), notice)
		}
		if notice := s.Settings(b.Pool).ClearAfter; notice != nil && b.Window.Start <= s.Now.Add(*notice) {
			order(s.foreignWork(b, false), *notice)
		}
	}
	return found
}

// foreignWork returns that of one kind which will be on a booking's hosts when it runs.
// A host that has failed is no use to the holder, so its work may as well finish.
func (s *State) foreignWork(b *model.Booking, preemptible bool) []PlacedWork {
	tenants := s.TenantsOf(b)
	return s.WorkIn(s.WorkingSlots(b), func(w *model.Work) bool {
		return w.Preemptible == preemptible && tenants.Foreign(w) && (b.Stage == model.Started || w.RunsAt(b.Window.Start))
	})
}

// orderClearing returns the work that has yet to be warned, and that whose time is up. It is called only with
// a report in hand, so nothing is ever removed on an old one.
func (tx *Tx) orderClearing(scheduler string) (orders []Order) {
	wanted := tx.inTheWay(scheduler)
	for _, c := range slices.Collect(Clearances.In(tx).Under(scheduler + "/")) {
		_, key := c.Identity()
		if order, still := wanted[key]; !still || order.Booking.ID != c.Booking {
			tx.delete(c)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(wanted)) {
		order, warned := wanted[key], Clearances.In(tx).Get(key)
		switch {
		case warned == nil:
			orders = append(orders, order)
		case warned.RemoveAt <= tx.Now && order.Booking.Stage == model.Started:
			order.RemoveAt, order.Remove = warned.RemoveAt, true
			orders = append(orders, order)
			if warned.Ordered == 0 {
				ordered := *warned
				ordered.Ordered = tx.Now
				tx.put(&ordered)
			}
		}
	}
	return orders
}

// EnforcementReport is what came of a sync's pass.
type EnforcementReport struct {
	Scheduler string
	Interval  time.Duration
	// Failure, if set, is why the scheduler could not be read. Nothing else is then reported.
	Failure      string
	Reservations []model.Enforcement
	Orders       []OrderOutcome
}

// OrderOutcome is what a sync made of an Order.
type OrderOutcome struct {
	ID, Run string
	// Failure is empty if the work was warned, or removed.
	Failure string
}

// ReportEnforcement takes a sync's word on which reservations its scheduler holds, and on the orders that it was given.
// The notice to foreign work starts only here, once that has really been warned.
func (tx *Tx) ReportEnforcement(report EnforcementReport) error {
	if err := tx.renewSync(report.Scheduler, report.Interval); err != nil {
		return err
	}
	if report.Failure != "" {
		tx.setSyncFailure(report.Scheduler, report.Failure)
		return nil
	}
	tx.replaceEnforcements(report.Scheduler, report.Reservations)
	if len(report.Orders) == 0 {
		return nil
	}
	wanted := tx.inTheWay(report.Scheduler)
	for _, outcome := range report.Orders {
		key := model.ClearanceKey(report.Scheduler, outcome.ID, outcome.Run)
		order, isWanted := wanted[key]
		switch warned := Clearances.In(tx).Get(key); {
		case warned != nil && warned.Blocked != outcome.Failure:
			blocked := *warned
			blocked.Blocked = outcome.Failure
			tx.put(&blocked)
		case warned == nil && isWanted && outcome.Failure == "":
			tx.put(&model.Clearance{
				Scheduler: report.Scheduler, ID: order.ID, Run: order.Run, User: order.User,
				Reservation: order.Booking.Holder.Key(), Booking: order.Booking.ID, Warned: tx.Now, RemoveAt: order.RemoveAt,
			})
		}
	}
	return nil
}

func (tx *Tx) replaceEnforcements(scheduler string, reported []model.Enforcement) {
	listed := make(map[string]bool, len(reported))
	for _, e := range reported {
		if Reservations.In(tx).Get(e.Reservation) == nil {
			continue
		}
		listed[e.Reservation] = true
		old := cmp.Or(Enforcements.In(tx).Get(e.Reservation), &model.Enforcement{})
		e.Scheduler, e.Since = scheduler, old.Since
		if e == *old {
			continue
		}
		// Where two schedulers each have some of its hosts, both fail, and the first to say so stands.
		if e.Failure != "" && old.Failure != "" && old.Scheduler != scheduler {
			continue
		}
		e.Since = tx.Now
		tx.put(&e)
	}
	for _, old := range slices.Collect(Enforcements.In(tx).Under("")) {
		if old.Scheduler == scheduler && !listed[old.Reservation] {
			tx.delete(old)
		}
	}
}

// EnforcementOf returns what a sync last made of a reservation, or nil.
func (s *State) EnforcementOf(r *model.Reservation) *model.Enforcement {
	return Enforcements.In(s).Get(r.Key())
}

// ClearanceOf returns the warning that some work has had, or nil.
func (s *State) ClearanceOf(w PlacedWork) *model.Clearance {
	return Clearances.In(s).Get(model.ClearanceKey(w.Scheduler, w.ID, w.Run))
}
