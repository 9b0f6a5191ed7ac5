package zone

import (
	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/zone/model"
)

// displacedInstance is a running instance that has left one host, and has yet to be given another.
type displacedInstance struct {
	instance *model.Instance
	from     model.Slot
	booking  *model.Booking
}

type displacedInstances []displacedInstance

func (all displacedInstances) slots() []model.Slot {
	slots := make([]model.Slot, len(all))
	for i, d := range all {
		slots[i] = d.from
	}
	return slots
}

// displace takes instances off their hosts, and releases any bookings of their own.
// The caller must place or stop each of them.
func (tx *Tx) displace(instances []*model.Instance) displacedInstances {
	displaced := make(displacedInstances, len(instances))
	for i, old := range instances {
		in := *old
		in.Host, in.SubBlock, in.Reservation, in.Lender = "", "", "", ""
		displaced[i] = displacedInstance{&in, old.Slot(), tx.Booking(in.Holder())}
		tx.put(&in)
		if displaced[i].booking != nil {
			tx.delete(displaced[i].booking)
		}
	}
	return displaced
}

// adopt moves unreserved instances into the idle hosts of an automatic reservation.
func (tx *Tx) adopt(r *model.Reservation) {
	if r.SpecificOnly || tx.index.Unreserved.Len() == 0 {
		return
	}
	idle := 0
	for _, share := range tx.BookingOf(r).NumberedShares() {
		for host, count := range share.EachHost {
			if tx.SubBlockOf(host).Host(host).Fault == nil {
				idle += max(0, count-len(tx.ConsumersOn(r, host)))
			}
		}
	}
	tx.moveIn(r, tx.displace(tx.adoptable(r, idle)))
}

// adoptable returns up to most running, unreserved instances that would take r. One that is promised a distance stays where it is.
func (tx *Tx) adoptable(r *model.Reservation, most int) []*model.Instance {
	var found []*model.Instance
	if r.SpecificOnly {
		return nil
	}
	for _, project := range r.Projects() {
		for in := range tx.index.Unreserved.Under(r.Full.MachineType + sep + project + sep) {
			if len(found) >= most {
				return found
			}
			if r.Admits(in) && !in.Placement.IsStrict() {
				found = append(found, in)
			}
		}
	}
	return found
}

// moveIn places displaced instances in r, which has room for them. One whose host is now the
// reservation's stays on it.
func (tx *Tx) moveIn(r *model.Reservation, displaced displacedInstances) {
	b := tx.BookingOf(r)
	var moving displacedInstances
	for _, d := range displaced {
		if tx.hasRoomOn(r, d.from) {
			in := *d.instance
			tx.consume(&in, r, d.from)
			tx.put(&in)
		} else {
			moving = append(moving, d)
		}
	}
	for _, d := range moving {
		in := *d.instance
		tx.placeIn(&in, r, b.Plan)
		tx.put(&in)
		tx.holdForTurnaround(d.booking, []model.Slot{d.from})
	}
}

// evict finds other hosts for instances that have lost their reservation, whose booking b has
// given up the released slots. Each stays on its host if the calendar allows, moves if
// there is room elsewhere, and is stopped if there is none.
func (tx *Tx) evict(instances []*model.Instance, b *model.Booking, released []model.Slot) {
	var moving displacedInstances
	for _, d := range tx.displace(instances) {
		switch in := *d.instance; {
		case in.Model == model.Bound:
			tx.terminate(&in)
		case in.TakesAny() && tx.together(1).placeInAutomatic(&in), in.MayRunUnreserved() && tx.keepHost(&in, d.from):
			tx.put(&in)
		default:
			moving = append(moving, d)
		}
	}
	tx.holdForTurnaround(b, released)
	type run struct {
		machineType string
		end         timeline.Time
	}
	full := map[run]bool{} // no use asking again
	for _, d := range moving {
		in := *d.instance
		if !full[run{in.Spec.MachineType, in.EndsAt}] && in.MayRunUnreserved() {
			err := tx.together(1).placeOnDemand(&in, nil)
			if err == nil {
				tx.put(&in)
				continue
			}
			full[run{in.Spec.MachineType, in.EndsAt}] = problem.Is(err, problem.KindCapacity)
		}
		tx.stop(&in, model.Stopped)
	}
}

// keepHost books the host that an instance is on, if nothing else needs it. A slice may be given another.
func (tx *Tx) keepHost(in *model.Instance, s model.Slot) bool {
	if in.Slice.IsSet() {
		return tx.together(1).placeOnDemand(in, []model.Slot{s}) == nil
	}
	b, err := tx.bookHost(Ask{Way: ForInstance, Booking: tx.instanceBooking(in), Count: 1}, s)
	if err == nil {
		in.SubBlock, in.Host = b.Plan[0].SubBlock, b.Plan[0].Hosts[0]
	}
	return err == nil
}
