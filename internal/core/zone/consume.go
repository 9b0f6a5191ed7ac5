package zone

import (
	"cmp"
	"slices"

	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/planner"
	"github.com/berth/berth/internal/core/zone/model"
)

// place finds a host for an instance that is about to run, and writes it into in.
// If it fails, it has changed nothing.
func (tx *Tx) place(in *model.Instance) error {
	if in.Model == model.Spot {
		return tx.placeSpot(in)
	}
	refusal := error(&problem.Error{Kind: problem.KindTargetFull, Detail: "No matching reservation has available resources for the request."})
	for i, target := range in.Affinity.Targets {
		err := tx.placeInTarget(in, target)
		if err == nil {
			return nil
		}
		if i == 0 || problem.Is(refusal, problem.KindInvalid) {
			refusal = err
		}
	}
	switch {
	case in.TakesAny() && tx.placeInAutomatic(in):
		return nil
	case in.Affinity.OnDemand:
		return tx.placeOnDemand(in)
	}
	return refusal
}

// placeInTarget's messages are matched by the Kubernetes autoscaler, word for word.
func (tx *Tx) placeInTarget(in *model.Instance, t model.Target) error {
	const field = "resource.reservationAffinity"
	r := tx.reservations.Get(t.Project + "/" + t.Reservation)
	switch {
	case r == nil || !r.UsableBy(in.Project):
		return problem.Invalid(field, t.Reservation, "Specified reservations [%s] do not exist.", t.Reservation)
	case !r.SpecificOnly:
		return problem.Invalid(field, r.Name, "Specified reservation %s can not be targeted as specificReservationRequired is not set.", r.Name)
	case !r.Full.Accepts(in.Spec):
		return problem.Invalid(field, r.Name, "No available resources in specified reservations [%s]. The instance's machine type, CPU platform, accelerators, local SSDs and placement must match the reservation's.", r.Name)
	case !r.AdmitsService(in):
		return problem.Invalid(field, r.Name, "Reservation %s is not shared with managed services. Its owner must set serviceShareType to ALLOW_ALL.", r.Name)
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
	if !tx.placeIn(in, r, shares) {
		return problem.New(problem.KindTargetFull, "Specified reservation '%s' does not have available resources for the request.", r.Name)
	}
	return nil
}

// placeInAutomatic tries the reservations that one project has to itself before shared ones.
func (tx *Tx) placeInAutomatic(in *model.Instance) bool {
	for _, shared := range []bool{false, true} {
		for r := range tx.automatic.Under(in.Spec.MachineType + sep + in.Project + sep) {
			if r.Sharing.Shared == shared && r.Admits(in) && tx.placeIn(in, r, tx.BookingOf(r).Plan) {
				return true
			}
		}
	}
	return false
}

// placeIn takes an idle, working host from the shares. It fills a sub-block that is in
// use before it starts another, which keeps a job together and other sub-blocks whole,
// and puts off those whose interconnect is down.
func (tx *Tx) placeIn(in *model.Instance, r *model.Reservation, shares []model.Share) bool {
	if tx.BookingOf(r).Stage != model.Started {
		return false
	}
	const inUse, connected = 1, 2
	var best model.Slot
	bestScore, prefix := -1, r.Key()+sep
	for i := 0; i < len(shares) && bestScore < inUse+connected; i++ {
		share := &shares[i]
		busy := tx.inUse.Get(prefix + share.SubBlock)
		score := min(busy, inUse)
		if busy == len(share.Hosts) || score+connected <= bestScore {
			continue
		}
		sb := tx.subBlocks.Get(model.SubBlockKey(r.Pool(), share.SubBlock))
		score += connected * btoi(sb.Interconnect.Fault == nil)
		if host := tx.idleHost(sb, share.Hosts); host != "" && score > bestScore {
			best, bestScore = model.Slot{SubBlock: share.SubBlock, Host: host}, score
		}
	}
	if best.Host != "" {
		in.Reservation, in.SubBlock, in.Host = r.Key(), best.SubBlock, best.Host
	}
	return best.Host != ""
}

// idleHost returns one of the hosts that works and runs nothing, if it can one that is not being maintained.
func (tx *Tx) idleHost(sb *model.SubBlock, hosts []string) (found string) {
	for _, host := range hosts {
		if tx.onHost.Get(host) == nil && sb.Host(host).Fault == nil {
			if !sb.HasMaintenance(host, timeline.Window{Start: tx.Now, End: tx.Now + 1}) {
				return host
			}
			found = cmp.Or(found, host)
		}
	}
	return found
}

func (tx *Tx) instanceBooking(in *model.Instance) *model.Booking {
	return tx.newBooking(in.Holder(), in.Pool(), timeline.Window{Start: tx.Now, End: in.EndsAt})
}

func (tx *Tx) placeOnDemand(in *model.Instance) error {
	b, err := tx.book(tx.instanceBooking(in), 1, false, nil)
	if err == nil {
		in.Reservation, in.SubBlock, in.Host = "", b.Plan[0].SubBlock, b.Plan[0].Hosts[0]
	}
	return err
}

// placeSpot searches from the far end of the pool, which bookings reach last.
func (tx *Tx) placeSpot(in *model.Instance) error {
	pool, w := in.Pool(), timeline.Window{Start: tx.Now, End: tx.Now + 1}
	if err := tx.usePool(pool); err != nil {
		return err
	}
	if p := tx.pools[pool]; p != nil {
		// No host comes free for a spot instance while one decision places several.
		for i, name := range slices.Backward(p.names[:len(p.names)-tx.fullOfSpots[pool]]) {
			if p.Slack(i, w) <= tx.spots.Get(model.SubBlockKey(pool, name)) {
				continue
			}
			sb := tx.subBlocks.Get(model.SubBlockKey(pool, name))
			free := tx.freeHosts(sb, w)
			slices.Reverse(free)
			if host := tx.idleHost(sb, free); host != "" {
				tx.fullOfSpots[pool] = len(p.names) - 1 - i
				in.SubBlock, in.Host = name, host
				return nil
			}
		}
	}
	return tx.refuseSpot(tx.instanceBooking(in))
}

// displacedInstance is a running instance between two homes, with the one it has left.
type displacedInstance struct {
	instance *model.Instance
	from     model.Slot
	booking  *model.Booking
}

type displacedInstances []displacedInstance

func (displaced displacedInstances) slots() []model.Slot {
	slots := make([]model.Slot, len(displaced))
	for i, g := range displaced {
		slots[i] = g.from
	}
	return slots
}

// displace takes instances off their hosts, and releases any bookings of their own.
// The caller must house or stop each of them.
func (tx *Tx) displace(instances []*model.Instance) displacedInstances {
	displaced := make(displacedInstances, len(instances))
	for i, old := range instances {
		in := *old
		in.Host, in.SubBlock, in.Reservation = "", "", ""
		displaced[i] = displacedInstance{&in, old.Slot(), tx.Booking(in.Holder())}
		tx.put(&in)
		if displaced[i].booking != nil {
			tx.release(displaced[i].booking)
		}
	}
	return displaced
}

// adoptable returns up to most running, unreserved instances that would take r.
func (tx *Tx) adoptable(r *model.Reservation, most int) []*model.Instance {
	var found []*model.Instance
	if r.SpecificOnly {
		return nil
	}
	for _, project := range r.Projects() {
		for in := range tx.unreserved.Under(r.Full.MachineType + sep + project + sep) {
			if len(found) >= most {
				return found
			}
			if r.Admits(in) {
				found = append(found, in)
			}
		}
	}
	return found
}

// adopt moves unreserved instances into the idle hosts of an automatic reservation.
func (tx *Tx) adopt(r *model.Reservation) {
	if r.SpecificOnly || tx.unreserved.Len() == 0 {
		return
	}
	idle := 0
	for _, s := range tx.BookingOf(r).Slots() {
		idle += btoi(tx.onHost.Get(s.Host) == nil && tx.SubBlockOf(s.Host).Host(s.Host).Fault == nil)
	}
	tx.moveIn(r, tx.displace(tx.adoptable(r, idle)))
}

// moveIn houses the guests in r, which has room for them. One whose host is now the
// reservation's stays on it.
func (tx *Tx) moveIn(r *model.Reservation, displaced displacedInstances) {
	b := tx.BookingOf(r)
	var moving displacedInstances
	for _, g := range displaced {
		if share := b.Share(g.from.SubBlock); share != nil && slices.Contains(share.Hosts, g.from.Host) {
			in := *g.instance
			in.Reservation, in.SubBlock, in.Host = r.Key(), g.from.SubBlock, g.from.Host
			tx.put(&in)
		} else {
			moving = append(moving, g)
		}
	}
	for _, g := range moving {
		in := *g.instance
		tx.placeIn(&in, r, b.Plan)
		tx.put(&in)
		tx.holdForTurnaround(g.booking, []model.Slot{g.from})
	}
}

// evict rehouses instances that have lost their reservation, whose booking b has
// given up the lost slots. Each stays on its host if the calendar allows, moves if
// there is room elsewhere, and is stopped if there is none.
func (tx *Tx) evict(instances []*model.Instance, b *model.Booking, lost []model.Slot) {
	var moving displacedInstances
	for _, g := range tx.displace(instances) {
		switch in := *g.instance; {
		case in.Model == model.Bound:
			tx.terminate(&in)
		case in.TakesAny() && tx.placeInAutomatic(&in), in.MayRunUnreserved() && tx.keepHost(&in, g.from):
			tx.put(&in)
		default:
			moving = append(moving, g)
		}
	}
	tx.holdForTurnaround(b, lost)
	full := map[timeline.Time]bool{} // by the end of the run: no use asking again
	for _, g := range moving {
		in := *g.instance
		if !full[in.EndsAt] && in.MayRunUnreserved() {
			err := tx.placeOnDemand(&in)
			if err == nil {
				tx.put(&in)
				continue
			}
			full[in.EndsAt] = problem.Is(err, problem.KindCapacity)
		}
		tx.stop(&in, model.Stopped)
	}
}

// keepHost books the host that an instance is on, if nothing else needs it.
func (tx *Tx) keepHost(in *model.Instance, s model.Slot) bool {
	b, p := tx.instanceBooking(in), tx.pools[in.Pool()]
	if tx.checkQuota(b, 1, b.Window) != nil || !slices.Contains(tx.freeHosts(tx.SubBlockOf(s.Host), b.Occupied()), s.Host) {
		return false
	}
	grant, ok := p.Pin(planner.Plan{{SubBlock: p.index[s.SubBlock], Count: 1}}, b.Occupied(), nil)
	if ok {
		tx.grant(b, grant, []model.Slot{s})
		in.SubBlock, in.Host = s.SubBlock, s.Host
	}
	return ok
}

// Consumed returns the reservation that an instance runs in, with the share that
// holds its host. Both are nil if it runs in none.
func (s *State) Consumed(in *model.Instance) (*model.Reservation, *model.Share) {
	r := s.reservations.Get(in.Reservation)
	if r == nil {
		return nil, nil
	}
	return r, s.BookingOf(r).Share(in.SubBlock)
}

// TenureEnd returns when a running instance's right to its host ends.
func (s *State) TenureEnd(in *model.Instance) timeline.Time {
	if r := s.reservations.Get(in.Reservation); r != nil {
		return s.BookingOf(r).Window.End
	}
	return in.EndsAt
}

// ReservationOf returns the reservation that holds a booking, or nil if something else does.
func (s *State) ReservationOf(b *model.Booking) *model.Reservation {
	if b.Holder.Kind != model.ReservationHolder {
		return nil
	}
	return s.reservations.Get(b.Holder.Key())
}
