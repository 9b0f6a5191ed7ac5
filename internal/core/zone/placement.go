package zone

import (
	"cmp"
	"math"
	"slices"

	"github.com/berth/berth/internal/base/bit"
	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/zone/model"
)

// place finds a host for an instance that is about to run, and writes it into in.
// If it fails, it has changed nothing.
func (batch *Batch) place(in *model.Instance) error {
	tx := batch.tx
	in.Slice = tx.SliceFor(in.Spec.MachineType)
	if err := tx.checkPolicySize(in); err != nil {
		return err
	}
	if in.Model == model.Spot {
		return batch.placeSpot(in)
	}
	const noneFree = "No matching reservation has available resources for the request."
	refusal := error(&problem.Error{Kind: problem.KindTargetFull, Detail: noneFree})
	for i, target := range in.Affinity.Targets {
		err := batch.placeInTarget(in, target)
		if err == nil {
			return nil
		}
		if i == 0 || problem.Is(refusal, problem.KindInvalid) {
			refusal = err
		}
	}
	switch {
	case in.TakesAny() && batch.placeInAutomatic(in):
		return nil
	case in.Affinity.OnDemand:
		return batch.placeOnDemand(in, nil)
	}
	return refusal
}

// placeInTarget's messages are matched by the Kubernetes autoscaler, word for word.
func (batch *Batch) placeInTarget(in *model.Instance, t model.Target) error {
	tx := batch.tx
	const field = "resource.reservationAffinity"
	r := Reservations.In(tx).Get(t.Project + "/" + t.Reservation)
	switch {
	case r == nil || !r.UsableBy(in.Project):
		return problem.Invalid(field, t.Reservation, "Specified reservations [%s] do not exist.", t.Reservation)
	case !r.SpecificOnly:
		const why = "Specified reservation %s can not be targeted as specificReservationRequired is not set."
		return problem.Invalid(field, r.Name, why, r.Name)
	case !r.Matches(in):
		const why = "No available resources in specified reservations [%s]. " +
			"The instance's machine type, CPU platform, accelerators, local SSDs and placement must match the reservation's."
		return problem.Invalid(field, r.Name, why, r.Name)
	case !r.AdmitsService(in):
		const why = "Reservation %s is not shared with managed services. Its owner must set serviceShareType to ALLOW_ALL."
		return problem.Invalid(field, r.Name, why, r.Name)
	}
	if err := tx.env.Rules.checkConsumer(r, in); err != nil {
		return err
	}
	shares := tx.BookingOf(r).Plan
	if t.Block != "" {
		shares = slices.DeleteFunc(slices.Clone(shares), func(s model.Share) bool {
			return len(s.Hosts) == 0 || s.BlockName(r.Name) != t.Block || t.SubBlock != "" && s.SubBlockName(r.Name) != t.SubBlock
		})
		if len(shares) == 0 {
			return problem.Invalid(field, cmp.Or(t.SubBlock, t.Block), "Reservation %s has no such block or sub-block.", r.Name)
		}
	}
	if !batch.placeTogetherIn(in, r, shares) {
		return problem.New(problem.KindTargetFull, "Specified reservation '%s' does not have available resources for the request.", r.Name)
	}
	return nil
}

// placeInAutomatic tries the reservations that one project has to itself before shared ones. A slice tries
// those of its own type before those of whole hosts.
func (batch *Batch) placeInAutomatic(in *model.Instance) bool {
	return batch.placeInAutomaticOf(in.Spec.MachineType, in) || in.Slice.IsSet() && batch.placeInAutomaticOf(in.Slice.Pool.MachineType(), in)
}

func (batch *Batch) placeInAutomaticOf(machineType string, in *model.Instance) bool {
	tx := batch.tx
	for _, shared := range []bool{false, true} {
		for r := range tx.index.Automatic.Under(machineType + sep + in.Project + sep) {
			if r.Sharing.Shared == shared && r.Admits(in) && batch.placeTogetherIn(in, r, tx.BookingOf(r).Plan) {
				return true
			}
		}
	}
	return false
}

// placeIn takes an idle, working host from the shares. It fills a sub-block that is in
// use before it starts another, which keeps a job together and other sub-blocks whole,
// and puts off those whose interconnect is down. A host with a scheduler's work comes last.
func (tx *Tx) placeIn(in *model.Instance, r *model.Reservation, shares []model.Share) bool {
	if tx.BookingOf(r).Stage != model.Started {
		return false
	}
	if r.Slice.IsSet() || r.Full.MachineType != in.Spec.MachineType {
		return tx.placeSliceIn(in, r, shares)
	}
	const inUse, connected, noWork = 1, 2, 4
	var best model.Slot
	bestScore, prefix := -1, r.Key()+sep
	for i := 0; i < len(shares) && bestScore < inUse+connected+noWork; i++ {
		share := &shares[i]
		busy := tx.index.InUse.Get(prefix + share.SubBlock)
		score := min(busy, inUse)
		if busy == len(share.Hosts) || score+connected+noWork <= bestScore {
			continue
		}
		sb := tx.SubBlock(r.Pool(), share.SubBlock)
		score += connected * bit.Of(sb.Interconnect.Fault == nil)
		host := tx.idleHost(sb, share.Hosts)
		score += noWork * bit.Of(HostWork.In(tx).Get(host) == nil)
		if host != "" && score > bestScore {
			best, bestScore = model.Slot{SubBlock: share.SubBlock, Host: host}, score
		}
	}
	if best.Host != "" {
		tx.consume(in, r, best)
	}
	return best.Host != ""
}

// consume gives an instance its place in a reservation, and takes the host back from any spot instances that borrow it.
func (tx *Tx) consume(in *model.Instance, r *model.Reservation, at model.Slot) {
	if r.Full.MachineType == in.Spec.MachineType {
		in.Slice = r.Slice
	}
	in.Reservation, in.SubBlock, in.Host = r.Key(), at.SubBlock, at.Host
	tx.preempt(at.Host)
}

// idleHost returns one of the hosts that works and has no instance but a spot one. It takes one that is clear of
// a scheduler's work if it can, then one that is not being maintained, and then one that nobody borrows.
func (tx *Tx) idleHost(sb *model.SubBlock, hosts []string) (found string) {
	least := math.MaxInt
	for _, host := range hosts {
		if tx.isConsumed(host) || sb.Host(host).Fault != nil {
			continue
		}
		maintained := sb.HasMaintenance(host, timeline.Window{Start: tx.Now, End: tx.Now + 1})
		cost := 4*bit.Of(HostWork.In(tx).Get(host) != nil) + 2*bit.Of(maintained) + bit.Of(tx.InstanceOn(host) != nil)
		if cost == 0 {
			return host
		}
		if cost < least {
			found, least = host, cost
		}
	}
	return found
}

func (tx *Tx) instanceBooking(in *model.Instance) *model.Booking {
	b := tx.newBooking(in.Holder(), in.Pool(), timeline.Window{Start: tx.Now, End: in.EndsAt})
	b.AttachedGPUs = tx.env.Catalog.Added(in.Spec).GPUs
	return asSlices(b, in.Slice)
}

func (batch *Batch) placeOnDemand(in *model.Instance, prefer []model.Slot) error {
	tx := batch.tx
	if err := tx.usePoolFor(in); err != nil {
		return err
	}
	b := tx.instanceBooking(in)
	if p := tx.pools[b.Pool]; p != nil {
		if aim := batch.aim(in, "", func(count int) []string { return tx.routeOnDemand(in, b, count) }); aim != "" {
			prefer = []model.Slot{{SubBlock: aim}}
		}
	}
	b, err := tx.book(Ask{Way: ForInstance, Booking: b, Count: 1}, Wish{Prefer: prefer, Within: tx.areaOf(in)})
	switch {
	case err == nil:
		in.Reservation, in.SubBlock, in.Host = "", b.Plan[0].SubBlock, b.Plan[0].Hosts[0]
		tx.preempt(in.Host)
	case problem.Is(err, problem.KindCapacity) && tx.areaOf(in) != nil:
		return tx.refuseDistance(in.Placement, 1)
	}
	return err
}

// usePoolFor is usePool for an instance that runs outside any reservation.
func (tx *Tx) usePoolFor(in *model.Instance) error {
	if in.Slice.IsSet() && in.Placement.IsStrict() {
		return refuseSliceDistance(in.Placement)
	}
	return tx.usePool(in.Pool())
}

// placeSpot searches from the far end of the pool, which bookings reach last. It borrows a host only if none is unbooked.
func (batch *Batch) placeSpot(in *model.Instance) error {
	tx := batch.tx
	pool, w := in.Pool(), timeline.Window{Start: tx.Now, End: tx.Now + 1}
	if err := tx.usePoolFor(in); err != nil {
		return err
	}
	p := tx.pools[pool]
	if p == nil {
		return tx.refuseSpot(tx.instanceBooking(in))
	}
	if in.Slice.IsSet() && tx.joinSpotSlices(in) {
		return nil
	}
	if aim := batch.aim(in, "", func(count int) []string { return tx.routeSpot(in, count) }); aim != "" {
		if host := tx.spotHost(tx.SubBlock(pool, aim)); host != "" {
			in.SubBlock, in.Host = aim, host
			return nil
		}
	}
	if tx.areaOf(in) != nil {
		return tx.refuseDistance(in.Placement, 1)
	}
	var best model.Slot
	// No host comes free for a spot instance while a batch is placed.
	for i, name := range slices.Backward(p.names[:len(p.names)-batch.fullOfSpots[pool]]) {
		if p.Slack(i, w) <= tx.index.Spots.Get(model.SubBlockKey(pool, name)) {
			continue
		}
		host := tx.spotHost(tx.SubBlock(pool, name))
		if host != "" && best.Host == "" {
			batch.fullOfSpots[pool] = len(p.names) - 1 - i
			best = model.Slot{SubBlock: name, Host: host}
		}
		if host != "" && HostWork.In(tx).Get(host) == nil {
			best = model.Slot{SubBlock: name, Host: host}
			break
		}
	}
	if best.Host != "" {
		in.SubBlock, in.Host = best.SubBlock, best.Host
	} else if !tx.borrowHost(in) {
		return tx.refuseSpot(tx.instanceBooking(in))
	}
	return nil
}

// spotHost returns a host of the sub-block that nobody has, from its far end, or "".
func (tx *Tx) spotHost(sb *model.SubBlock) string {
	free := tx.freeHosts(sb, timeline.Window{Start: tx.Now, End: tx.Now + 1})
	free = slices.DeleteFunc(free, func(host string) bool { return tx.InstanceOn(host) != nil })
	slices.Reverse(free)
	return tx.idleHost(sb, free)
}
