package instance

import (
	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/zone/calendar"
	"github.com/berth/berth/internal/core/zone/limits"
	"github.com/berth/berth/internal/core/zone/model"
	"github.com/berth/berth/internal/core/zone/state"
)

// displacedInstance is a running instance that has left one host, and has yet to be given another.
type displacedInstance struct {
	instance *model.Instance
	from     model.Slot
	booking  *model.Booking
}

// Displaced is several of them.
type Displaced []displacedInstance

// Slots returns the hosts that they have left.
func (all Displaced) Slots() []model.Slot {
	slots := make([]model.Slot, len(all))
	for i, d := range all {
		slots[i] = d.from
	}
	return slots
}

// Displace takes instances off their hosts, and releases any bookings of their own.
// The caller must place or stop each of them.
func Displace(tx *state.Tx, instances []*model.Instance) Displaced {
	displaced := make(Displaced, len(instances))
	for i, old := range instances {
		in := *old
		in.Host, in.SubBlock, in.Reservation, in.Lender = "", "", "", ""
		displaced[i] = displacedInstance{&in, old.Slot(), tx.Booking(in.Holder())}
		tx.Put(&in)
		if displaced[i].booking != nil {
			tx.Delete(displaced[i].booking)
		}
	}
	return displaced
}

// Adopt moves unreserved instances into the idle hosts of an automatic reservation.
func Adopt(tx *state.Tx, r *model.Reservation) {
	if r.SpecificOnly || tx.Index.Unreserved.Len() == 0 {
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
	MoveIn(tx, r, Displace(tx, Adoptable(tx, r, idle)))
}

// Adoptable returns up to most running, unreserved instances that would take r. One that is promised a distance stays where it is.
func Adoptable(tx *state.Tx, r *model.Reservation, most int) []*model.Instance {
	var found []*model.Instance
	if r.SpecificOnly {
		return nil
	}
	for _, project := range r.Projects() {
		for in := range tx.Index.Unreserved.Under(r.Machine.MachineType + state.Sep + project + state.Sep) {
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

// MoveIn places displaced instances in r, which has room for them. One whose host is now the
// reservation's stays on it.
func MoveIn(tx *state.Tx, r *model.Reservation, displaced Displaced) {
	b := tx.BookingOf(r)
	var moving Displaced
	for _, d := range displaced {
		if hasRoomOn(tx.State, r, d.from) {
			in := *d.instance
			consume(tx, &in, r, d.from)
			tx.Put(&in)
		} else {
			moving = append(moving, d)
		}
	}
	for _, d := range moving {
		in := *d.instance
		PlaceIn(tx, &in, r, b.Plan)
		tx.Put(&in)
		calendar.HoldForTurnaround(tx, d.booking, []model.Slot{d.from})
	}
}

// Evict finds other hosts for instances that have lost their reservation, whose booking b has
// given up the released slots. Each stays on its host if the calendar allows, moves if
// there is room elsewhere, and is stopped if there is none.
func Evict(tx *state.Tx, instances []*model.Instance, b *model.Booking, released []model.Slot) {
	var moving Displaced
	for _, d := range Displace(tx, instances) {
		switch in := *d.instance; {
		case in.Model == model.Bound:
			Terminate(tx, &in)
		case in.TakesAny() && NewBatch(tx, 1).placeInAutomatic(&in), in.MayRunUnreserved() && keepHost(tx, &in, d.from):
			tx.Put(&in)
		default:
			moving = append(moving, d)
		}
	}
	calendar.HoldForTurnaround(tx, b, released)
	type run struct {
		machineType string
		end         timeline.Time
	}
	full := map[run]bool{} // no use asking again
	for _, d := range moving {
		in := *d.instance
		if !full[run{in.Spec.MachineType, in.EndsAt}] && in.MayRunUnreserved() {
			err := NewBatch(tx, 1).PlaceOnDemand(&in, nil)
			if err == nil {
				tx.Put(&in)
				continue
			}
			full[run{in.Spec.MachineType, in.EndsAt}] = problem.Is(err, problem.KindCapacity)
		}
		TakeOffHost(tx, &in, model.Stopped)
	}
}

// keepHost books the host that an instance is on, if nothing else needs it. A slice may be given another.
func keepHost(tx *state.Tx, in *model.Instance, s model.Slot) bool {
	if in.Slice.IsSet() {
		return NewBatch(tx, 1).PlaceOnDemand(in, []model.Slot{s}) == nil
	}
	b, err := calendar.BookHost(tx, limits.Ask{Way: limits.ForInstance, Booking: OwnBooking(tx, in), Count: 1}, s)
	if err == nil {
		in.SubBlock, in.Host = b.Plan[0].SubBlock, b.Plan[0].Hosts[0]
	}
	return err == nil
}
