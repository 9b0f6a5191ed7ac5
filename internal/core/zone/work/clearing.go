package work

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/zone/model"
	"github.com/berth/berth/internal/core/zone/state"
)

// Order tells a sync to warn foreign work of its removal or, once the time is up, to remove it.
type Order struct {
	state.PlacedWork
	Booking  *model.Booking
	RemoveAt timeline.Time
	Remove   bool
}

// inTheWay returns a scheduler's work that is to be cleared by now, by the key of its clearance: foreign work where the pool's
// settings say so, and preemptible work anywhere. Work that is in the way of several bookings goes for the one that starts first.
func inTheWay(s *state.State, scheduler string) map[string]Order {
	found := map[string]Order{}
	for _, b := range slices.SortedStableFunc(s.NamedBookings(), state.ByStart) {
		order := func(work []state.PlacedWork, notice time.Duration) {
			for _, w := range work {
				key := model.ClearanceKey(w.Scheduler, w.ID, w.Run)
				if _, taken := found[key]; !taken && w.Scheduler == scheduler {
					found[key] = Order{PlacedWork: w, Booking: b, RemoveAt: removalTime(s, b, notice)}
				}
			}
		}
		if notice := preemptionNotice(s, b); s.Index.Lending.Preemptible > 0 && b.Window.Start <= s.Now.Add(notice) {
			order(foreignWork(s, b, true), notice)
			order(recalled(s, b, scheduler), notice)
		}
		if notice := s.Settings(b.Pool).ClearAfter; notice != nil && b.Window.Start <= s.Now.Add(*notice) {
			order(foreignWork(s, b, false), *notice)
		}
	}
	return found
}

// removalTime returns the whole second at which a notice that is given now runs out. No notice has run out already.
func removalTime(s *state.State, b *model.Booking, notice time.Duration) timeline.Time {
	if notice == 0 && b.Stage == model.Started {
		return timeline.At(s.Now.Std().Truncate(time.Second))
	}
	return max(b.Window.Start, s.Now.Add(notice)).WholeSecond()
}

// foreignWork returns that of one kind which will be on a booking's hosts when it runs.
// A host that has failed is no use to the holder, so its work may as well finish.
func foreignWork(s *state.State, b *model.Booking, preemptible bool) []state.PlacedWork {
	tenants := s.TenantsOf(b)
	return s.WorkIn(s.WorkingSlots(b), func(w *model.Work) bool {
		return w.Preemptible == preemptible && tenants.Foreign(w) && (b.Stage == model.Started || w.RunsAt(b.Window.Start))
	})
}

// orderClearing returns the work that has yet to be warned, and that whose time is up. It is called only with
// a report in hand, so nothing is ever removed on an old one.
func orderClearing(tx *state.Tx, scheduler string) (orders []Order) {
	wanted := inTheWay(tx.State, scheduler)
	for _, c := range slices.Collect(state.Clearances.In(tx).Under(scheduler + "/")) {
		_, key := c.Identity()
		if order, still := wanted[key]; !still || order.Booking.ID != c.Booking {
			tx.Delete(c)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(wanted)) {
		order, warned := wanted[key], state.Clearances.In(tx).Get(key)
		switch {
		case warned == nil:
			orders = append(orders, order)
		case warned.RemoveAt <= tx.Now && order.Booking.Stage == model.Started:
			order.RemoveAt, order.Remove = warned.RemoveAt, true
			orders = append(orders, order)
			if warned.Ordered == 0 {
				ordered := *warned
				ordered.Ordered = tx.Now
				tx.Put(&ordered)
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
func ReportEnforcement(tx *state.Tx, report EnforcementReport) error {
	if err := renewSync(tx, report.Scheduler, report.Interval); err != nil {
		return err
	}
	if report.Failure != "" {
		setSyncFailure(tx, report.Scheduler, report.Failure)
		return nil
	}
	replaceEnforcements(tx, report.Scheduler, report.Reservations)
	if len(report.Orders) == 0 {
		return nil
	}
	wanted := inTheWay(tx.State, report.Scheduler)
	for _, outcome := range report.Orders {
		key := model.ClearanceKey(report.Scheduler, outcome.ID, outcome.Run)
		order, isWanted := wanted[key]
		switch warned := state.Clearances.In(tx).Get(key); {
		case warned != nil && warned.Blocked != outcome.Failure:
			blocked := *warned
			blocked.Blocked = outcome.Failure
			tx.Put(&blocked)
		case warned == nil && isWanted && outcome.Failure == "":
			tx.Put(&model.Clearance{
				Scheduler: report.Scheduler, ID: order.ID, Run: order.Run, User: order.User,
				Reservation: order.Booking.Holder.Key(), Booking: order.Booking.ID, Warned: tx.Now, RemoveAt: order.RemoveAt,
			})
		}
	}
	return nil
}

func replaceEnforcements(tx *state.Tx, scheduler string, reported []model.Enforcement) {
	listed := make(map[string]bool, len(reported))
	for _, e := range reported {
		if state.Reservations.In(tx).Get(e.Reservation) == nil {
			continue
		}
		listed[e.Reservation] = true
		old := cmp.Or(state.Enforcements.In(tx).Get(e.Reservation), &model.Enforcement{})
		e.Scheduler, e.Since = scheduler, old.Since
		if e == *old {
			continue
		}
		// Where two schedulers each have some of its hosts, both fail, and the first to say so stands.
		if e.Failure != "" && old.Failure != "" && old.Scheduler != scheduler {
			continue
		}
		e.Since = tx.Now
		tx.Put(&e)
	}
	for _, old := range slices.Collect(state.Enforcements.In(tx).Under("")) {
		if old.Scheduler == scheduler && !listed[old.Reservation] {
			tx.Delete(old)
		}
	}
}
