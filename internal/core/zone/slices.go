package zone

import (
	"fmt"

	"github.com/berth/berth/internal/base/bit"
	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/planner"
	"github.com/berth/berth/internal/core/zone/model"
)

// SliceFor returns what part of one of the zone's hosts a machine type is. It is zero if the zone has a pool of
// that very type, or none that sells such slices.
func (tx *Tx) SliceFor(machineType string) model.Slice {
	return tx.sliceAmong(machineType, func(pool model.PoolID) bool { return tx.Settings(pool).Slices })
}

// sliceAmong is SliceFor in the chosen pools. Of several, that with the largest hosts has it.
func (tx *Tx) sliceAmong(machineType string, chosen func(model.PoolID) bool) (found model.Slice) {
	if tx.pools[model.PoolFor(machineType)] != nil {
		return found
	}
	part := tx.env.Catalog.Type(machineType)
	for _, pool := range tx.Pools() {
		host := tx.env.Catalog.Type(pool.MachineType())
		if part != nil && part.IsSliceOf(host) && host.GPUs > found.HostGPUs() && chosen(pool) {
			found = model.Slice{MachineType: machineType, Pool: pool, GPUs: part.GPUs, PerHost: host.GPUs / part.GPUs}
		}
	}
	return found
}

// SlicesOf returns the slices that a pool sells, smallest first.
func (tx *Tx) SlicesOf(pool model.PoolID) (sold []model.Slice) {
	for _, part := range tx.env.Catalog.Slices(tx.env.Catalog.Type(pool.MachineType())) {
		if slice := tx.SliceFor(part.Name); slice.Pool == pool {
			sold = append(sold, slice)
		}
	}
	return sold
}

// sliceHint tells whoever asks for a slice of a pool that sells none what it would take.
func (tx *Tx) sliceHint(machineType string) string {
	slice := tx.sliceAmong(machineType, func(model.PoolID) bool { return true })
	if !slice.IsSet() {
		return ""
	}
	return fmt.Sprintf(" It is a slice of %[1]s, which an operator can offer with 'berth pools update %[1]s --slices=true'.", slice.Pool)
}

// resolveSlice fills in a new spec's Slice, and refuses what slices cannot promise.
func (tx *Tx) resolveSlice(spec *model.ReservationSpec) error {
	spec.Slice = tx.SliceFor(spec.Full.MachineType)
	return checkSliceSpec(spec)
}

func checkSliceSpec(spec *model.ReservationSpec) error {
	switch {
	case !spec.Slice.IsSet():
	case spec.Mode == model.AllCapacity:
		return problem.Invalid("resource.operationalMode", spec.Mode, "Slices share their host, which is replaced when it fails.")
	case spec.Deployment == model.Dense && spec.Count > spec.Slice.PerHost:
		const why = "DENSE slices lie on one host, which has room for %d. For more, book whole %s hosts, which instances of %s can consume."
		return problem.Invalid("resource.deploymentType", spec.Deployment, why, spec.Slice.PerHost, spec.Slice.Pool, spec.Slice.MachineType)
	}
	return nil
}

// asSlices makes a new booking one of slices, if slice is set. Its carriers have the turnaround.
func asSlices(b *model.Booking, slice model.Slice) *model.Booking {
	if slice.IsSet() {
		b.Slice, b.Turnaround, b.KeepsFailed = slice, 0, false
	}
	return b
}

// addSlices is addHosts for slices. Dense ones lie on one host.
func (tx *Tx) addSlices(b *model.Booking, count int, wish Wish) bool {
	if wish.Dense {
		b.Shape = planner.Shape{SubBlocks: 1, Blocks: 1}
	}
	load := func(tx *Tx) bool { return tx.loadSlices(loading{booking: b, need: count, prefer: wish.Prefer}) }
	// Slices that go on one carrier get there in one step, or change nothing.
	if count == 1 || wish.Dense {
		return count <= b.Slice.PerHost && load(tx)
	}
	return tx.succeeds(load)
}

// extendSlices keeps running slices on their hosts until a later end, and moves those that have not started out of their way.
// If it fails, the Tx must be dropped.
func (tx *Tx) extendSlices(b *model.Booking, end timeline.Time) bool {
	extra := timeline.Window{Start: b.Window.End, End: end}
	tx.put(endingAt(b, end))
	for _, share := range b.Carriers {
		if !tx.extendCarrier(share.Carrier, extra) {
			return false
		}
	}
	for _, share := range b.Carriers {
		overfull := func() bool { return tx.index.Sliced.Loads.Get(share.Carrier).gpus.Peak(extra) > b.Slice.HostGPUs() }
		for _, other := range tx.SlicesOn(tx.carrier(share.Carrier)) {
			if other.Stage != model.Started && other.Window.Overlaps(extra) && overfull() {
				tx.moveSlices(other.Key(), share.Carrier)
			}
		}
		if overfull() {
			return false
		}
	}
	return true
}

func (tx *Tx) extendCarrier(name string, w timeline.Window) bool {
	switch c := tx.carrier(name); {
	case c.Window.End >= w.End:
		return true
	case tx.succeeds(func(tx *Tx) bool { return tx.extendHosts(c, w.End) }):
		return true
	case !tx.isInService(c):
		return false // others' slices must not be put on it
	}
	return tx.succeeds(func(tx *Tx) bool { return tx.joinCarriers(name, w, func(string) bool { return true }) })
}

// moveSlices puts a booking's slices that are on one carrier on others. If it fails, it has changed nothing.
func (tx *Tx) moveSlices(key, from string) bool {
	old := Bookings.In(tx).Get(key)
	count := old.SlicesOn(from)
	rest := old.WithSlices(model.CarrierShare{Carrier: from, Count: -count})
	return tx.succeeds(func(tx *Tx) bool {
		return tx.loadSlices(loading{booking: rest, need: count, tried: map[string]bool{from: true}})
	})
}

// rescueSlices moves slices off the carriers that healing has found no host for, to where others have room.
func (tx *Tx) rescueSlices(pool model.PoolID) {
	// On a full pool every try is in vain, and is made again whenever anything is given back.
	misses := 16
	for _, b := range tx.Risks() {
		for _, share := range Bookings.In(tx).Get(b.Key()).Carriers {
			// An earlier move may have joined the carrier to another.
			if c := tx.carrier(share.Carrier); c != nil && b.Pool == pool && misses > 0 && tx.Shortfall(c) > 0 {
				misses -= bit.Of(!tx.moveSlices(b.Key(), share.Carrier))
			}
		}
	}
}
