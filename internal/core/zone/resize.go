package zone

import (
	"cmp"
	"slices"

	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/core/zone/model"
)

// Resize changes how many hosts a reservation holds.
func (tx *Tx) Resize(project, name string, count int) (*model.Reservation, error) {
	const field = "specificSkuCount"
	old, err := tx.editableReservation(project, name)
	if err := cmp.Or(err, tx.env.Rules.checkCount(field, count)); err != nil {
		return nil, err
	}
	r, b := *old, tx.BookingOf(old)
	r.Count = count
	if err := tx.checkUse(old, field, count); err != nil {
		return nil, err
	}
	switch {
	case count > old.Count:
		if err := cmp.Or(checkSliceSpec(&r.ReservationSpec), tx.checkReview(project, r.Hosts(), adviseRequest)); err != nil {
			return nil, err
		}
		return &r, tx.grow(&r, b, count-old.Count)
	case count < old.Count:
		tx.shrink(&r, b, old.Count-count)
	}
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
		return problem.Invalid(field, count, why+"Stop this work first: %s.", s.countInUse(r), NameWork(s.ownWork(b, b.Slots())))
	}
	return nil
}

// countInUse counts a reservation's hosts or slices that run an instance, or work of its tenants.
func (s *State) countInUse(r *model.Reservation) (used int) {
	b := s.BookingOf(r)
	tenants := s.TenantsOf(b)
	for _, share := range b.NumberedShares() {
		for host, count := range share.EachHost {
			var use HostUse
			for w := range s.WorkOn(host).All {
				if tenants.Own(w) && w.RunsAt(s.Now) {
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
		before = tx.snapshot()
	}
	displaced := tx.displace(adopted)
	tx.put(r)
	dense := r.Deployment == model.Dense && (b.Stage == model.Planned || b.Shape.Blocks > 0)
	if _, err := tx.book(b, count, dense, displaced.slots()); err != nil {
		// A booking that starts later takes in no instance until then, so their hosts are no use to it.
		if later := laterBooking(err); later != nil {
			later.tx = before
		}
		return err
	}
	tx.moveIn(r, displaced)
	tx.adopt(r)
	return tx.checkDistance(r)
}

// shrink gives up what is missing, failed, drained or occupied first, then idle hosts from the emptiest
// sub-block, so that whole racks return to the pool. Busy hosts go last.
func (tx *Tx) shrink(r *model.Reservation, b *model.Booking, count int) {
	if b.Slice.IsSet() {
		tx.shrinkSlices(r, b, count)
		return
	}
	var broken, idle, scheduled, busy []model.Slot
	shares := slices.Clone(b.Plan)
	slices.Reverse(shares)
	weight, tenants := map[string]int{}, tx.TenantsOf(b)
	hasOwnWork := func(host string) bool { return len(tx.ownWork(b, []model.Slot{{Host: host}})) > 0 }
	for _, share := range shares {
		used := tx.InUseIn(r, share.SubBlock) + len(share.Busy) + len(model.FilterHosts(share.Hosts, hasOwnWork))
		working := min(share.Load(tx.SubBlock(b.Pool, share.SubBlock)), len(share.Hosts))
		weight[share.SubBlock] = used*(MaxSubBlockHosts+1) + working
	}
	slices.SortStableFunc(shares, func(x, y model.Share) int { return weight[x.SubBlock] - weight[y.SubBlock] })
	for _, share := range shares {
		sb := tx.SubBlock(b.Pool, share.SubBlock)
		broken = append(broken, slices.Repeat([]model.Slot{{SubBlock: share.SubBlock}}, share.Count-len(share.Hosts))...)
		for _, host := range slices.Backward(share.Hosts) {
			switch s := (model.Slot{SubBlock: share.SubBlock, Host: host}); {
			case tx.isConsumed(host):
				busy = append(busy, s)
			case slices.Contains(share.Busy, host) || hasOwnWork(host):
				scheduled = append(scheduled, s)
			case sb.Host(host).Fault != nil || sb.Host(host).ServiceState == model.Drained || tx.UseOf(host, tenants).Withheld():
				broken = append(broken, s)
			default:
				idle = append(idle, s)
			}
		}
	}
	released := slices.Concat(broken, idle, scheduled, busy)[:count]
	var evicted []*model.Instance
	for _, s := range released {
		evicted = append(evicted, tx.ConsumersOn(r, s.Host)...)
	}
	tx.warnOfLosing(b, released)
	tx.warnOfEvicting(len(evicted))
	tx.put(r)
	tx.put(b.Without(released).Prune())
	tx.poolsToHeal[b.Pool] = true
	tx.evict(evicted, b, released)
}
