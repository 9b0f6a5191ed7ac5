package zone

import (
	"cmp"
	"slices"

	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/core/zone/model"
)

// Resize changes how many hosts a reservation holds, by Google's rules.
func (tx *Tx) Resize(project, name string, count int) (*model.Reservation, error) {
	const field = "specificSkuCount"
	old, err := tx.editableReservation(project, name)
	if err := cmp.Or(err, problem.CheckRange(field, count, 1, MaxCount)); err != nil {
		return nil, err
	}
	return tx.setCount(old, field, count)
}

// setCount is the one way that a reservation, started or not, gets more hosts or fewer. The count goes by the given name.
func (tx *Tx) setCount(old *model.Reservation, field string, count int) (*model.Reservation, error) {
	r, b := *old, tx.BookingOf(old)
	r.Count = count
	if err := cmp.Or(tx.checkUse(old, field, count), checkSliceSpec(&r.ReservationSpec)); err != nil {
		return nil, err
	}
	if count > old.Count {
		return &r, tx.grow(&r, b, count-old.Count)
	}
	t := tx.trim(b, count)
	tx.warnOfLoss(b, t.WithWork, t.Evicted)
	tx.put(&r)
	tx.put(t.Kept)
	tx.evict(t.Evicted, b, t.Released)
	return &r, nil
}

// checkUse refuses a count for a specific reservation that would take hosts from its instances or its tenants' work.
func (s *State) checkUse(r *model.Reservation, field string, count int) error {
	const why = "The count of a specific reservation cannot be lower than the in use count, which is %d. "
	switch b := s.BookingOf(r); {
	case !r.SpecificOnly:
	case count < s.InUse(r):
		return problem.Invalid(field, count, why+"Stop, suspend or delete instances first.", s.InUse(r))
	case count < r.Count && count < s.countInUse(r):
		return problem.Invalid(field, count, why+"Stop this work first: %s.", s.countInUse(r), NameWork(s.knownWork(b)))
	}
	return nil
}

// knownWork returns the work of a booking's tenants that a sync has seen. A monitor's word may be old, so nothing is refused for it.
func (s *State) knownWork(b *model.Booking) []PlacedWork {
	return slices.DeleteFunc(s.ownWork(b, b.Slots()), func(w PlacedWork) bool { return w.Scheduler == "" })
}

// countInUse counts a reservation's hosts or slices that run an instance, or work of its tenants that a sync has seen.
func (s *State) countInUse(r *model.Reservation) (used int) {
	b := s.BookingOf(r)
	tenants := s.TenantsOf(b)
	for _, share := range b.NumberedShares() {
		for host, count := range share.EachHost {
			var use HostUse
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
func (tx *Tx) grow(r *model.Reservation, b *model.Booking, count int) error {
	b, err := tx.underPolicy(r, b)
	if err != nil {
		return err
	}
	adopted := tx.adoptable(r, count)
	before := tx
	if len(adopted) > 0 {
		before = tx.fork()
	}
	displaced := tx.displace(adopted)
	tx.put(r)
	ask := Ask{Way: ForReservation, Booking: b, Count: count, Spec: &r.ReservationSpec}
	dense := r.Deployment == model.Dense && (b.Stage == model.Planned || b.Shape.Blocks > 0)
	if _, err := tx.book(ask, Wish{Dense: dense, Prefer: displaced.slots()}); err != nil {
		// A booking that starts later takes in no instance until then, so their hosts are no use to it.
		offerAsOf(err, before)
		return err
	}
	tx.moveIn(r, displaced)
	tx.adopt(r)
	return tx.checkDistance(r)
}
