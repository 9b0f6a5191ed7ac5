package state

import (
	"cmp"
	"iter"
	"slices"

	"github.com/berth/berth/internal/base/bit"
	"github.com/berth/berth/internal/base/record"
	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/zone/model"
)

// sliceIndexes is what is derived from the bookings and instances of slices.
type sliceIndexes struct {
	OnCarrier  record.Table[*model.Booking] // carrier, booking's key
	Loads      record.Table[carrierLoad]    // carrier
	ByUse      record.Set[CarrierUse]
	ByEnd      record.Set[CarrierSpan]
	HostsAhead record.Table[int] // project: the carriers, after the first, of each of its bookings that have not started

	InstancesIn record.Table[int]    // a group of tallyHost
	InstancesOn record.Table[int]    // the same, host
	SpotHosts   record.Table[string] // host, if it runs spot slices and has room for more
}

// carrierLoad is the GPUs that a carrier's slices take: over time, and in those that have started.
type carrierLoad struct {
	Gpus     timeline.Line
	Running  int
	Bookings int
}

// CarrierUse is a carrier that has both running slices and free GPUs. The fullest sorts first.
type CarrierUse struct {
	Pool    model.PoolID
	Running int
	Name    string
}

// Before implements the order of a record.Set.
func (u CarrierUse) Before(o CarrierUse) bool {
	return cmp.Or(cmp.Compare(u.Pool, o.Pool), o.Running-u.Running, cmp.Compare(u.Name, o.Name)) < 0
}

// CarrierSpan is the time that a carrier occupies. The first to end sorts first.
type CarrierSpan struct {
	Pool     model.PoolID
	Occupied timeline.Window
	Name     string
}

// Before implements the order of a record.Set.
func (c CarrierSpan) Before(o CarrierSpan) bool {
	return cmp.Or(cmp.Compare(c.Pool, o.Pool), cmp.Compare(c.Occupied.End, o.Occupied.End), cmp.Compare(c.Name, o.Name)) < 0
}

func (s *State) indexSlices(b *model.Booking, present bool) {
	x, sign := &s.Index.Sliced, bit.Sign(present)
	for _, share := range b.Carriers {
		gpus, load := sign*share.Count*b.Slice.GPUs, x.Loads.Get(share.Carrier)
		load.Gpus, load.Bookings = load.Gpus.Add(s.Owner, b.Window, gpus), load.Bookings+sign
		if b.Stage == model.Started {
			x.ByUse.Keep(CarrierUse{b.Pool, load.Running, share.Carrier}, false)
			load.Running += gpus
			x.ByUse.Keep(CarrierUse{b.Pool, load.Running, share.Carrier}, 0 < load.Running && load.Running < b.Slice.HostGPUs())
		}
		x.Loads.Keep(share.Carrier, load, load.Bookings > 0)
		x.OnCarrier.Keep(share.Carrier+Sep+b.Key(), b, present)
	}
	if b.Stage != model.Started {
		hosts := x.HostsAhead.Get(b.Holder.Project) + sign*max(0, len(b.Carriers)-1)
		x.HostsAhead.Keep(b.Holder.Project, hosts, hosts > 0)
	}
}

// Carrier returns one by name, or nil.
func (s *State) Carrier(name string) *model.Booking { return s.Booking(model.Carrier(name)) }

// CarriersDuring yields the carriers that occupy a host at some time in w, the first to end first.
func (s *State) CarriersDuring(pool model.PoolID, w timeline.Window) iter.Seq[CarrierSpan] {
	return func(yield func(CarrierSpan) bool) {
		for c := range s.Index.Sliced.ByEnd.From(CarrierSpan{Pool: pool, Occupied: timeline.Window{End: w.Start + 1}}) {
			if c.Pool != pool || c.Occupied.Start < w.End && !yield(c) {
				return
			}
		}
	}
}

// SlicesOn returns the bookings that have slices on a carrier, at any time.
func (s *State) SlicesOn(carrier *model.Booking) []*model.Booking {
	return slices.Collect(s.Index.Sliced.OnCarrier.Under(carrier.Holder.Name + Sep))
}

// RunningOn returns the bookings that have a host now, given the one that HolderOf or Holders returns for it:
// that one, or if it is a carrier the slices on it that have started.
func (s *State) RunningOn(holder *model.Booking) []*model.Booking {
	switch {
	case holder == nil:
		return nil
	case holder.IsCarrier():
		return slices.DeleteFunc(s.SlicesOn(holder), func(b *model.Booking) bool { return b.Stage != model.Started })
	}
	return []*model.Booking{holder}
}

// Neighbours returns the running bookings on the carriers of a booking's slices, to which its work is foreign or not.
// With no work anywhere, it returns none.
func (s *State) Neighbours(b *model.Booking) (found []*model.Booking) {
	if !s.AnyWork() || !b.Slice.IsSet() {
		return nil
	}
	seen := map[*model.Booking]bool{}
	for _, share := range b.Carriers {
		for _, other := range s.RunningOn(s.Carrier(share.Carrier)) {
			if !seen[other] {
				seen[other], found = true, append(found, other)
			}
		}
	}
	return found
}

// PromisesOn yields the tenants' bookings that have a share of a sub-block, at any time. Slices stand in place of their carriers.
func (s *State) PromisesOn(sb *model.SubBlock) iter.Seq[*model.Booking] {
	return func(yield func(*model.Booking) bool) {
		seen := map[*model.Booking]bool{}
		for b := range s.BookingsOn(sb) {
			if b.Holder.IsTenant() && !yield(b) {
				return
			}
			if !b.IsCarrier() {
				continue
			}
			for _, sliced := range s.SlicesOn(b) {
				if !seen[sliced] && !yield(sliced) {
					return
				}
				seen[sliced] = true
			}
		}
	}
}

// AnySliceInstances reports whether an instance runs on a part of a host that is not its own booking's.
func (s *State) AnySliceInstances() bool { return s.Index.Sliced.InstancesIn.Len() > 0 }

// SlotOf returns where a carrier is.
func SlotOf(c *model.Booking) model.Slot {
	slot := model.Slot{SubBlock: c.Plan[0].SubBlock}
	if len(c.Plan[0].Hosts) > 0 {
		slot.Host = c.Plan[0].Hosts[0]
	}
	return slot
}
