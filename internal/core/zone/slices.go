package zone

import (
	"cmp"
	"fmt"
	"slices"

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

// mostSlicedHosts bounds the hosts, after each booking's first, under a project's slices that have not started.
// Each is a record of its own, where a booking of whole hosts is one however large.
const mostSlicedHosts = 2500

func (s *State) checkSlicesAhead(project string, hosts int) error {
	booked := s.sliced.hostsAhead.Get(project)
	if hosts == 0 || booked+hosts <= mostSlicedHosts {
		return nil
	}
	const why = "A project's future bookings of slices can lie on at most %d hosts in a zone, beside the first of each booking or date. " +
		"Project %s has %d, and this needs %d. Book whole hosts, which instances of slices can consume."
	return problem.New(problem.KindQuota, why, mostSlicedHosts, project, booked, hosts)
}

// bookSlices is book for slices. Dense ones lie on one host.
func (tx *Tx) bookSlices(b *model.Booking, count int, dense bool, prefer []model.Slot) (*model.Booking, error) {
	if tx.pools[b.Pool] == nil || !tx.Settings(b.Pool).Slices {
		return nil, problem.New(problem.KindState, "Zone %s no longer sells slices of %s.", tx.Name, b.Pool)
	}
	if dense {
		b = b.Clone()
		b.Shape = planner.Shape{SubBlocks: 1, Blocks: 1}
	}
	if b.Window.Start > tx.Now {
		if err := tx.checkSlicesAhead(b.Holder.Project, b.Slice.Hosts(count)-1); err != nil {
			return nil, err
		}
	}
	if err := tx.checkQuota(b, count, b.Window.From(tx.Now)); err != nil {
		return nil, tx.refuseSlices(b, count, err)
	}
	load := func(tx *Tx) bool { return tx.loadSlices(loading{booking: b, need: count, prefer: prefer}) }
	// Slices that go on one carrier get there in one step, or change nothing.
	if oneStep := count == 1 || dense; oneStep && !load(tx) || !oneStep && !tx.ifPossible(load) {
		return nil, tx.refuseSlices(b, count, nil)
	}
	b = tx.bookings.Get(b.Key())
	tx.warnIfObstructed(b)
	return b, nil
}

// shrinkSlices is shrink for slices. It gives up first those that have no working host, then idle ones, and of these
// first those that leave a carrier emptiest.
func (tx *Tx) shrinkSlices(r *model.Reservation, b *model.Booking, count int) {
	type slice struct {
		carrier    string
		slot       model.Slot
		cost, load int
		instance   *model.Instance
	}
	const broken, idle, scheduled, busy = 0, 1, 2, 3
	var all []slice
	tenants := tx.TenantsOf(b)
	for _, share := range b.Carriers {
		c := tx.carrier(share.Carrier)
		slot := slotOf(c)
		use, instances := tx.UseOf(slot.Host, tenants), tx.ConsumersOn(r, slot.Host)
		for i := range share.Count {
			s := slice{carrier: share.Carrier, slot: slot, cost: idle, load: tx.sliced.loads.Get(share.Carrier).running}
			switch {
			case i < len(instances):
				s.cost, s.instance = busy, instances[i]
			case i < len(instances)+use.SlicesUsed(b.Slice):
				s.cost = scheduled
			case tx.Shortfall(c) > 0 || use.Withheld():
				s.cost = broken
			}
			all = append(all, s)
		}
	}
	slices.SortStableFunc(all, func(x, y slice) int { return cmp.Or(x.cost-y.cost, x.load-y.load) })
	var fewer []model.CarrierShare
	var evicted []*model.Instance
	var withWork []model.Slot
	for _, s := range all[:count] {
		fewer = append(fewer, model.CarrierShare{Carrier: s.carrier, Count: -1})
		if s.cost == scheduled {
			withWork = append(withWork, s.slot)
		}
		if s.instance != nil {
			evicted = append(evicted, s.instance)
		}
	}
	tx.warnOfLosing(b, withWork)
	tx.warnOfEvicting(len(evicted))
	tx.put(r)
	tx.put(tx.onCarriers(b.WithSlices(fewer...)))
	tx.evict(evicted, b, nil)
}

// trimmedSlices is trimmed for slices.
func (tx *Tx) trimmedSlices(b *model.Booking, count int) *model.Booking {
	var fewer []model.CarrierShare
	for _, share := range b.Carriers {
		kept := min(share.Count, count)
		fewer, count = append(fewer, model.CarrierShare{Carrier: share.Carrier, Count: kept - share.Count}), count-kept
	}
	return tx.onCarriers(b.WithSlices(fewer...))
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
		overfull := func() bool { return tx.sliced.loads.Get(share.Carrier).gpus.Peak(extra) > b.Slice.HostGPUs() }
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
	case tx.canExtend(c, w.End, tx.movable(c.Pool)):
		tx.extend(c, w.End, tx.movable(c.Pool))
		return true
	case !tx.isInService(c):
		return false // others' slices must not be put on it
	}
	return tx.ifPossible(func(tx *Tx) bool { return tx.joinCarriers(name, w, func(string) bool { return true }) })
}

// moveSlices puts a booking's slices that are on one carrier on others, with their instances. If it fails, it has changed nothing.
func (tx *Tx) moveSlices(key, from string) bool {
	old, host := tx.bookings.Get(key), slotOf(tx.carrier(from)).Host
	count := old.SlicesOn(from)
	rest := old.WithSlices(model.CarrierShare{Carrier: from, Count: -count})
	if !tx.ifPossible(func(tx *Tx) bool {
		return tx.loadSlices(loading{booking: rest, need: count, tried: map[string]bool{from: true}})
	}) {
		return false
	}
	b, r := tx.bookings.Get(key), tx.ReservationOf(old)
	for _, was := range tx.InstancesOn(host) {
		switch in := *was; {
		case r != nil && in.Reservation == r.Key():
			in = *tx.displace([]*model.Instance{was})[0].instance
			tx.placeIn(&in, r, b.Plan)
			tx.put(&in)
		case in.Reservation == "" && in.Holder() == b.Holder:
			in.SubBlock, in.Host = b.Plan[0].SubBlock, b.Plan[0].Hosts[0]
			tx.put(&in)
		}
	}
	if b.Stage == model.Started {
		tx.deliver(r)
	}
	return true
}

// rescueSlices moves slices off the carriers that healing has found no host for, to where others have room.
func (tx *Tx) rescueSlices(pool model.PoolID) {
	// On a full pool every try is in vain, and is made again whenever anything is given back.
	misses := 16
	for _, b := range tx.Risks() {
		for _, share := range tx.bookings.Get(b.Key()).Carriers {
			// An earlier move may have joined the carrier to another.
			if c := tx.carrier(share.Carrier); c != nil && b.Pool == pool && misses > 0 && tx.Shortfall(c) > 0 {
				misses -= btoi(!tx.moveSlices(b.Key(), share.Carrier))
			}
		}
	}
}
