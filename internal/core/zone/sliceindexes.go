package zone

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
	ByUse      record.Set[carrierUse]
	ByEnd      record.Set[carrierSpan]
	HostsAhead record.Table[int] // project: the carriers, after the first, of each of its bookings that have not started

	InstancesIn record.Table[int]    // a group of tallyHost
	InstancesOn record.Table[int]    // the same, host
	SpotHosts   record.Table[string] // host, if it runs spot slices and has room for more
}

// carrierLoad is the GPUs that a carrier's slices take: over time, and in those that have started.
type carrierLoad struct {
	gpus     timeline.Line
	running  int
	bookings int
}

// carrierUse is a carrier that has both running slices and free GPUs. The fullest sorts first.
type carrierUse struct {
	pool    model.PoolID
	running int
	name    string
}

// Before implements the order of a record.Set.
func (u carrierUse) Before(o carrierUse) bool {
	return cmp.Or(cmp.Compare(u.pool, o.pool), o.running-u.running, cmp.Compare(u.name, o.name)) < 0
}

// carrierSpan is the time that a carrier occupies. The first to end sorts first.
type carrierSpan struct {
	pool     model.PoolID
	occupied timeline.Window
	name     string
}

// Before implements the order of a record.Set.
func (c carrierSpan) Before(o carrierSpan) bool {
	return cmp.Or(cmp.Compare(c.pool, o.pool), cmp.Compare(c.occupied.End, o.occupied.End), cmp.Compare(c.name, o.name)) < 0
}

func (s *State) indexSlices(b *model.Booking, present bool) {
	x, sign := &s.index.Sliced, bit.Sign(present)
	for _, share := range b.Carriers {
		gpus, load := sign*share.Count*b.Slice.GPUs, x.Loads.Get(share.Carrier)
		load.gpus, load.bookings = load.gpus.Add(s.owner, b.Window, gpus), load.bookings+sign
		if b.Stage == model.Started {
			x.ByUse.Keep(carrierUse{b.Pool, load.running, share.Carrier}, false)
			load.running += gpus
			x.ByUse.Keep(carrierUse{b.Pool, load.running, share.Carrier}, 0 < load.running && load.running < b.Slice.HostGPUs())
		}
		x.Loads.Keep(share.Carrier, load, load.bookings > 0)
		x.OnCarrier.Keep(share.Carrier+sep+b.Key(), b, present)
	}
	if b.Stage != model.Started {
		hosts := x.HostsAhead.Get(b.Holder.Project) + sign*max(0, len(b.Carriers)-1)
		x.HostsAhead.Keep(b.Holder.Project, hosts, hosts > 0)
	}
}

func (s *State) carrier(name string) *model.Booking { return s.Booking(model.Carrier(name)) }

// carriersDuring yields the carriers that occupy a host at some time in w, the first to end first.
func (s *State) carriersDuring(pool model.PoolID, w timeline.Window) iter.Seq[carrierSpan] {
	return func(yield func(carrierSpan) bool) {
		for c := range s.index.Sliced.ByEnd.From(carrierSpan{pool: pool, occupied: timeline.Window{End: w.Start + 1}}) {
			if c.pool != pool || c.occupied.Start < w.End && !yield(c) {
				return
			}
		}
	}
}

// SlicesOn returns the bookings that have slices on a carrier, at any time.
func (s *State) SlicesOn(carrier *model.Booking) []*model.Booking {
	return slices.Collect(s.index.Sliced.OnCarrier.Under(carrier.Holder.Name + sep))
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
		for _, other := range s.RunningOn(s.carrier(share.Carrier)) {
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
func (s *State) AnySliceInstances() bool { return s.index.Sliced.InstancesIn.Len() > 0 }
