package reservation

import (
	"cmp"
	"slices"

	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/core/zone/calendar"
	"github.com/berth/berth/internal/core/zone/instance"
	"github.com/berth/berth/internal/core/zone/limits"
	"github.com/berth/berth/internal/core/zone/model"
	"github.com/berth/berth/internal/core/zone/state"
)

// Resize changes how many hosts a reservation holds, by Google's rules.
func Resize(tx *state.Tx, project, name string, count int) (*model.Reservation, error) {
	const field = "specificSkuCount"
	old, err := editableReservation(tx, project, name)
	if err := cmp.Or(err, problem.CheckRange(field, count, 1, state.MaxCount)); err != nil {
		return nil, err
	}
	return SetCount(tx, old, field, count)
}

// SetCount is the one way that a reservation, started or not, gets more hosts or fewer. The count goes by the given name.
func SetCount(tx *state.Tx, old *model.Reservation, field string, count int) (*model.Reservation, error) {
	r, b := *old, tx.BookingOf(old)
	r.Count = count
	if err := cmp.Or(checkUse(tx.State, old, field, count), calendar.CheckSliceSpec(&r.ReservationSpec)); err != nil {
		return nil, err
	}
	if count > old.Count {
		return &r, grow(tx, &r, b, count-old.Count)
	}
	t := calendar.Trim(tx.State, b, count)
	warnOfLoss(tx, b, t.WithWork, t.Evicted)
	tx.Put(&r)
	tx.Put(t.Remaining)
	instance.Evict(tx, t.Evicted, b, t.Released)
	return &r, nil
}

// checkUse refuses a count for a specific reservation that would take hosts from its instances or its tenants' work.
func checkUse(s *state.State, r *model.Reservation, field string, count int) error {
	const why = "The count of a specific reservation cannot be lower than the in use count, which is %d. "
	switch b := s.BookingOf(r); {
	case !r.SpecificOnly:
	case count < s.InUse(r):
		return problem.Invalid(field, count, why+"Stop, suspend or delete instances first.", s.InUse(r))
	case count < r.Count && count < countInUse(s, r):
		return problem.Invalid(field, count, why+"Stop this work first: %s.", countInUse(s, r), state.NameWork(knownWork(s, b)))
	}
	return nil
}

// knownWork returns the work of a booking's tenants that a sync has seen. A monitor's word may be old, so nothing is refused for it.
func knownWork(s *state.State, b *model.Booking) []state.PlacedWork {
	return slices.DeleteFunc(s.OwnWork(b, b.Slots()), func(w state.PlacedWork) bool { return w.Scheduler == "" })
}

// countInUse counts a reservation's hosts or slices that run an instance, or work of its tenants that a sync has seen.
func countInUse(s *state.State, r *model.Reservation) (used int) {
	b := s.BookingOf(r)
	tenants := s.TenantsOf(b)
	for _, share := range b.NumberedShares() {
		for host, count := range share.EachHost {
			var use state.HostUse
			seen := s.WorkOn(host)
			for w := range seen.All {
				if tenants.Own(w) && w.RunsAt(s.Now) && seen.Scheduler != "" {
					use.Own, use.GPUs = true, use.GPUs+w.GPUs
				}
			}
			used += min(count, len(s.ConsumersOn(r, host))+use.SlicesUsed(b.Slice))
		}
	}
	return used
}

// grow stores r with count more hosts. Instances that it would take in give up
// their own bookings first, so that their hosts can become the reservation's.
func grow(tx *state.Tx, r *model.Reservation, b *model.Booking, count int) error {
	b, err := underPolicy(tx, r, b)
	if err != nil {
		return err
	}
	adopted := instance.Adoptable(tx, r, count)
	before := tx
	if len(adopted) > 0 {
		before = tx.Fork()
	}
	displaced := instance.Displace(tx, adopted)
	tx.Put(r)
	ask := limits.Ask{Way: limits.ForReservation, Booking: b, Count: count, Spec: &r.ReservationSpec}
	dense := r.Deployment == model.Dense && (b.Stage == model.Planned || b.Shape.Blocks > 0)
	if _, err := calendar.Book(tx, ask, calendar.Wish{Dense: dense, Prefer: displaced.Slots()}); err != nil {
		// A booking that starts later takes in no instance until then, so their hosts are no use to it.
		calendar.OfferAsOf(err, before)
		return err
	}
	instance.MoveIn(tx, r, displaced)
	instance.Adopt(tx, r)
	return checkDistance(tx.State, r)
}

// Cede takes from a reservation some of what calendar.Givable counts, but not all that it has.
func Cede(tx *state.Tx, old *model.Reservation, count int) *model.Reservation {
	r := *old
	r.Count -= count
	tx.Put(&r)
	tx.Put(calendar.TrimToGive(tx.State, tx.BookingOf(old), r.Count).Remaining)
	return &r
}

// Regain adds the hosts or slices that its project has just held in another booking, and so meets no limit.
func Regain(tx *state.Tx, old *model.Reservation, from *model.Booking) (*model.Reservation, error) {
	calendar.TendCarriers(tx)
	r, b := *old, tx.BookingOf(old).Clone()
	r.Count += from.Count()
	b.Unreviewed.Count += from.Unreviewed.Count
	tx.Put(&r)
	ask := limits.Ask{Way: limits.ForReservation, Booking: b, Count: from.Count(), Spec: &r.ReservationSpec, Approval: limits.Overridden}
	_, err := calendar.Book(tx, ask, calendar.Wish{Dense: b.Shape.Blocks > 0, Prefer: from.Slots()})
	return &r, err
}
