package instance

import (
	"slices"

	"github.com/berth/berth/internal/base/record"
	"github.com/berth/berth/internal/core/zone/model"
	"github.com/berth/berth/internal/core/zone/state"
)

// React is the reactor that keeps instances in step with the calendar.
func React(tx *state.Tx) {
	changes := tx.Unread("instances")
	stopped := stoppedByAnEnd(tx, changes)
	if tx.Index.OnHost.Len() == 0 && len(stopped) == 0 {
		return
	}
	for _, c := range changes {
		if old, b := state.BookingChange(c); b != nil && b.Stage == model.Started {
			preemptFor(tx, b)
			if old != nil && old.ID == b.ID && b.Holder.IsTenant() && state.GivesBack(c) {
				follow(tx, old, b)
			}
		}
	}
	for _, c := range changes {
		if r := tx.Delivered(c); r != nil {
			stopped = slices.DeleteFunc(stopped, func(in *model.Instance) bool { return carryOver(tx, in, r) })
			Adopt(tx, r)
		}
	}
}

// stoppedByAnEnd returns, as they were, the instances that would take any reservation and that have been stopped because theirs has ended.
func stoppedByAnEnd(tx *state.Tx, changes []record.Change) (stopped []*model.Instance) {
	for _, c := range changes {
		old, _ := c.Old.(*model.Instance)
		in, _ := c.New.(*model.Instance)
		if old == nil || in == nil || in.Status != model.Stopped || old.Reservation == "" {
			continue
		}
		if old.TakesAny() && old.EndsAt > tx.Now && state.Reservations.In(tx).Get(old.Reservation) == nil {
			stopped = append(stopped, old)
		}
	}
	return stopped
}

// carryOver has such an instance run on in a reservation that has started in the same instant, on the same host if it can.
func carryOver(tx *state.Tx, old *model.Instance, r *model.Reservation) bool {
	if r.SpecificOnly || !r.UsableBy(old.Project) || !r.Admits(old) {
		return false
	}
	in := *old
	in.Host, in.SubBlock, in.Reservation = "", "", ""
	if r.Machine.MachineType == in.Spec.MachineType && !in.Placement.IsStrict() && hasRoomOn(tx.State, r, old.Slot()) {
		consume(tx, &in, r, old.Slot())
	} else if !NewBatch(tx, 1).placeInAutomatic(&in) {
		return false
	}
	tx.Put(&in)
	return true
}

// preemptFor takes a running booking's hosts from the spot instances that it does not lend them to.
func preemptFor(tx *state.Tx, b *model.Booking) {
	if tx.Index.Spots.Len()+tx.Index.Lending.Borrowers.Len() == 0 {
		return
	}
	for _, s := range b.Slots() {
		if in := tx.InstanceOn(s.Host); in != nil && (in.Lender != b.Holder.Key() || tx.ReservationOf(b) == nil) {
			Preempt(tx, s.Host)
		}
	}
}

// follow moves the instances on the hosts that a booking has lost to those that it has got in their place, in the same sub-block if it can.
func follow(tx *state.Tx, old, b *model.Booking) {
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
		if to.Host != "" && (r == nil || !r.Slice.IsSet() && !tx.IsConsumed(to.Host)) {
			for _, was := range stranded {
				in := *was
				in.SubBlock, in.Host = to.SubBlock, to.Host
				tx.Put(&in)
			}
			continue
		}
		for _, d := range Displace(tx, stranded) {
			switch in := *d.instance; {
			case r != nil && to.Host != "" && r.Slice.IsSet() && hasRoomOn(tx.State, r, to):
				consume(tx, &in, r, to)
				tx.Put(&in)
			case r != nil && PlaceIn(tx, &in, r, b.Plan):
				tx.Put(&in)
			default:
				TakeOffHost(tx, &in, model.Stopped)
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
