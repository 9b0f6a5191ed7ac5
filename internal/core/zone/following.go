package zone

import (
	"slices"

	"github.com/berth/berth/internal/core/zone/model"
)

// tendInstances is the reactor that keeps instances in step with the calendar.
func (tx *Tx) tendInstances() {
	changes := tx.unread("instances")
	if tx.index.OnHost.Len() == 0 {
		return
	}
	for _, c := range changes {
		if old, b := bookingChange(c); b != nil && b.Stage == model.Started {
			tx.preemptFor(b)
			if old != nil && old.ID == b.ID && b.Holder.IsTenant() && givesBack(c) {
				tx.follow(old, b)
			}
		}
	}
	for _, c := range changes {
		if r := tx.delivered(c); r != nil {
			tx.adopt(r)
		}
	}
}

// preemptFor takes a running booking's hosts from the spot instances that it does not lend them to.
func (tx *Tx) preemptFor(b *model.Booking) {
	if tx.index.Spots.Len()+tx.index.Lending.Borrowers.Len() == 0 {
		return
	}
	for _, s := range b.Slots() {
		if in := tx.InstanceOn(s.Host); in != nil && (in.Lender != b.Holder.Key() || tx.ReservationOf(b) == nil) {
			tx.preempt(s.Host)
		}
	}
}

// follow moves the instances on the hosts that a booking has lost to those that it has got in their place, in the same sub-block if it can.
func (tx *Tx) follow(old, b *model.Booking) {
	r, fresh := tx.ReservationOf(b), slotsNotIn(b, old)
	for _, lost := range slotsNotIn(old, b) {
		stranded := slices.DeleteFunc(slices.Clone(tx.InstancesOn(lost.Host)), func(in *model.Instance) bool {
			return r != nil && in.Reservation != r.Key() || r == nil && in.Holder() != b.Holder
		})
		if len(stranded) == 0 {
			continue
		}
		var to model.Slot
		if len(fresh) > 0 {
			i := max(0, slices.IndexFunc(fresh, func(f model.Slot) bool { return f.SubBlock == lost.SubBlock }))
			to = fresh[i]
			fresh = slices.Delete(fresh, i, i+1)
		}
		if to.Host != "" && (r == nil || !r.Slice.IsSet() && !tx.isConsumed(to.Host)) {
			for _, was := range stranded {
				in := *was
				in.SubBlock, in.Host = to.SubBlock, to.Host
				tx.put(&in)
			}
			continue
		}
		for _, d := range tx.displace(stranded) {
			switch in := *d.instance; {
			case r != nil && to.Host != "" && r.Slice.IsSet() && tx.hasRoomOn(r, to):
				tx.consume(&in, r, to)
				tx.put(&in)
			case r != nil && tx.placeIn(&in, r, b.Plan):
				tx.put(&in)
			default:
				tx.stop(&in, model.Stopped)
			}
		}
	}
}

// slotsNotIn returns each of a booking's hosts that another lacks, once.
func slotsNotIn(b, other *model.Booking) []model.Slot {
	has := map[string]bool{}
	for _, s := range other.Slots() {
		has[s.Host] = true
	}
	return slices.Compact(slices.DeleteFunc(b.Slots(), func(s model.Slot) bool { return has[s.Host] }))
}
