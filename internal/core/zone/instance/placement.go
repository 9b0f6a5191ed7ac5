package instance

import (
	"cmp"
	"math"
	"slices"

	"github.com/berth/berth/internal/base/bit"
	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/zone/calendar"
	"github.com/berth/berth/internal/core/zone/limits"
	"github.com/berth/berth/internal/core/zone/model"
	"github.com/berth/berth/internal/core/zone/state"
)

// place finds a host for an instance that is about to run, and writes it into in.
// If it fails, it has changed nothing.
func (batch *Batch) place(in *model.Instance) error {
	tx := batch.tx
	in.Slice = tx.SliceFor(in.Spec.MachineType)
	if err := checkPolicySize(tx.State, in); err != nil {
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
		return batch.PlaceOnDemand(in, nil)
	}
	return refusal
}

// placeInTarget's messages are matched by the Kubernetes autoscaler, word for word.
func (batch *Batch) placeInTarget(in *model.Instance, t model.Target) error {
	tx := batch.tx
	const field = "resource.reservationAffinity"
	r := state.Reservations.In(tx).Get(t.Project + "/" + t.Reservation)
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
	if err := limits.CheckConsumer(&tx.Env.Rules, r, in); err != nil {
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
		for r := range tx.Index.Automatic.Under(machineType + state.Sep + in.Project + state.Sep) {
			if r.Sharing.Shared == shared && r.Admits(in) && batch.placeTogetherIn(in, r, tx.BookingOf(r).Plan) {
				return true
			}
		}
	}
	return false
}

// PlaceIn takes an idle, working host from the shares. It fills a sub-block that is in
// use before it starts another, which keeps a job together and other sub-blocks whole,
// and puts off those whose interconnect is down. A host with a scheduler's work comes last.
func PlaceIn(tx *state.Tx, in *model.Instance, r *model.Reservation, shares []model.Share) bool {
	if tx.BookingOf(r).Stage != model.Started {
		return false
	}
	if r.Slice.IsSet() || r.Machine.MachineType != in.Spec.MachineType {
		return placeSliceIn(tx, in, r, shares)
	}
	const inUse, connected, noWork = 1, 2, 4
	var best model.Slot
	bestScore, prefix := -1, r.Key()+state.Sep
	for i := 0; i < len(shares) && bestScore < inUse+connected+noWork; i++ {
		share := &shares[i]
		busy := tx.Index.InUse.Get(prefix + share.SubBlock)
		score := min(busy, inUse)
		if busy == len(share.Hosts) || score+connected+noWork <= bestScore {
			continue
		}
		sb := tx.SubBlock(r.Pool(), share.SubBlock)
		score += connected * bit.Of(sb.Interconnect.Fault == nil)
		host := idleHost(tx, sb, share.Hosts)
		score += noWork * bit.Of(state.HostWork.In(tx).Get(host) == nil)
		if host != "" && score > bestScore {
			best, bestScore = model.Slot{SubBlock: share.SubBlock, Host: host}, score
		}
	}
	if best.Host != "" {
		consume(tx, in, r, best)
	}
	return best.Host != ""
}

// consume gives an instance its place in a reservation, and takes the host back from any spot instances that borrow it.
func consume(tx *state.Tx, in *model.Instance, r *model.Reservation, at model.Slot) {
	if r.Machine.MachineType == in.Spec.MachineType {
		in.Slice = r.Slice
	}
	in.Reservation, in.SubBlock, in.Host = r.Key(), at.SubBlock, at.Host
	Preempt(tx, at.Host)
}

// idleHost returns one of the hosts that works and has no instance but a spot one. It takes one that is clear of
// a scheduler's work if it can, then one that is not being maintained, and then one that nobody borrows.
func idleHost(tx *state.Tx, sb *model.SubBlock, hosts []string) (found string) {
	least := math.MaxInt
	for _, host := range hosts {
		if tx.IsConsumed(host) || sb.Host(host).Fault != nil {
			continue
		}
		maintained := sb.HasMaintenance(host, timeline.Window{Start: tx.Now, End: tx.Now + 1})
		hasWork, hasSpot := tx.WorkOn(host) != nil || sb.ClosedNow(host, nil) != nil, tx.InstanceOn(host) != nil
		cost := 4*bit.Of(hasWork) + 2*bit.Of(maintained) + bit.Of(hasSpot)
		if cost == 0 {
			return host
		}
		if cost < least {
			found, least = host, cost
		}
	}
	return found
}

// OwnBooking returns the booking that an instance would have outside any reservation.
func OwnBooking(tx *state.Tx, in *model.Instance) *model.Booking {
	b := calendar.NewBooking(tx, in.Holder(), in.Pool(), timeline.Window{Start: tx.Now, End: in.EndsAt})
	b.AttachedGPUs, b.Booker = tx.Env.Catalog.Added(in.Spec).GPUs, in.Booker
	return calendar.AsSlices(b, in.Slice)
}

// PlaceOnDemand books a host or a slice for an instance alone, and writes it into in.
func (batch *Batch) PlaceOnDemand(in *model.Instance, prefer []model.Slot) error {
	tx := batch.tx
	if err := usePoolFor(tx, in); err != nil {
		return err
	}
	b := OwnBooking(tx, in)
	if p := tx.Calendars[b.Pool]; p != nil {
		if aim := batch.nextSubBlock(in, "", func(count int) []string { return routeOnDemand(tx, in, b, count) }); aim != "" {
			prefer = []model.Slot{{SubBlock: aim}}
		}
	}
	b, err := calendar.Book(tx, limits.Ask{Way: limits.ForInstance, Booking: b, Count: 1}, calendar.Wish{Prefer: prefer, Within: tx.AreaOf(in)})
	switch {
	case err == nil:
		in.Reservation, in.SubBlock, in.Host = "", b.Plan[0].SubBlock, b.Plan[0].Hosts[0]
		Preempt(tx, in.Host)
	case problem.Is(err, problem.KindCapacity) && tx.AreaOf(in) != nil:
		return RefuseDistance(tx.State, in.Placement, 1)
	}
	return err
}

// usePoolFor is UsePool for an instance that runs outside any reservation.
func usePoolFor(tx *state.Tx, in *model.Instance) error {
	if in.Slice.IsSet() && in.Placement.IsStrict() {
		return RefuseSliceDistance(in.Placement)
	}
	return calendar.UsePool(tx, in.Pool())
}

// placeSpot searches from the far end of the pool, which bookings reach last. It borrows a host only if none is unbooked.
func (batch *Batch) placeSpot(in *model.Instance) error {
	if err := limits.CheckBuyer(batch.tx, in.Pool(), in.Project); err != nil {
		return err
	}
	tx := batch.tx
	pool, w := in.Pool(), timeline.Window{Start: tx.Now, End: tx.Now + 1}
	if err := usePoolFor(tx, in); err != nil {
		return err
	}
	p := tx.Calendars[pool]
	if p == nil {
		return calendar.RefuseSpot(tx, OwnBooking(tx, in))
	}
	if in.Slice.IsSet() && joinSpotSlices(tx, in) {
		return nil
	}
	if aim := batch.nextSubBlock(in, "", func(count int) []string { return routeSpot(tx, in, count) }); aim != "" {
		if host := spotHost(tx, tx.SubBlock(pool, aim)); host != "" {
			in.SubBlock, in.Host = aim, host
			return nil
		}
	}
	if tx.AreaOf(in) != nil {
		return RefuseDistance(tx.State, in.Placement, 1)
	}
	var best model.Slot
	// No host comes free for a spot instance while a batch is placed.
	for i, name := range slices.Backward(p.Names[:len(p.Names)-batch.fullOfSpots[pool]]) {
		if p.Slack(i, w) <= tx.Index.Spots.Get(model.SubBlockKey(pool, name)) {
			continue
		}
		host := spotHost(tx, tx.SubBlock(pool, name))
		if host != "" && best.Host == "" {
			batch.fullOfSpots[pool] = len(p.Names) - 1 - i
			best = model.Slot{SubBlock: name, Host: host}
		}
		if host != "" && state.HostWork.In(tx).Get(host) == nil {
			best = model.Slot{SubBlock: name, Host: host}
			break
		}
	}
	if best.Host != "" {
		in.SubBlock, in.Host = best.SubBlock, best.Host
	} else if !borrowHost(tx, in) {
		return calendar.RefuseSpot(tx, OwnBooking(tx, in))
	}
	return nil
}

// spotHost returns a host of the sub-block that nobody has, from its far end, or "".
func spotHost(tx *state.Tx, sb *model.SubBlock) string {
	free := tx.FreeHosts(sb, timeline.Window{Start: tx.Now, End: tx.Now + 1})
	free = slices.DeleteFunc(free, func(host string) bool { return tx.InstanceOn(host) != nil || isClosed(sb, host) })
	slices.Reverse(free)
	return idleHost(tx, sb, free)
}

func isClosed(sb *model.SubBlock, host string) bool {
	return slices.ContainsFunc(sb.Availability(host).Closures, func(c *model.Closure) bool { return c.Ongoing })
}

// borrowHost finds a lent host that nothing runs on for a spot instance.
func borrowHost(tx *state.Tx, in *model.Instance) bool {
	for r := range tx.Index.Lending.Lenders.Under(string(in.Pool()) + state.Sep) {
		for _, share := range tx.BookingOf(r).NumberedShares() {
			if tx.InUseIn(r, share.SubBlock)+tx.Index.Lending.Borrowed.Get(state.LentShare(r.Key(), share.SubBlock)) == len(share.Hosts) {
				continue
			}
			sb := tx.SubBlock(in.Pool(), share.SubBlock)
			// The owner's instances fill a sub-block from its first host.
			for _, host := range slices.Backward(share.Hosts) {
				if sb.Allocatable(sb.Host(host)) && tx.IsIdle(host) {
					in.SubBlock, in.Host, in.Lender = share.SubBlock, host, r.Key()
					return true
				}
			}
		}
	}
	return false
}
