package zone

import (
	"cmp"
	"slices"

	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/planner"
)

// house finds a host for an instance that is about to run, and writes it into in.
// If it fails, it has changed nothing.
func (tx *Tx) house(in *Instance) error {
	if in.Model == Spot {
		return tx.houseSpot(in)
	}
	refusal := error(&problem.Error{Kind: problem.KindTargetFull, Detail: "No matching reservation has available resources for the request."})
	for i, target := range in.Affinity.Targets {
		err := tx.houseInTarget(in, target)
		if err == nil {
			return nil
		}
		if i == 0 || problem.Is(refusal, problem.KindInvalid) {
			refusal = err
		}
	}
	switch {
	case in.takesAny() && tx.houseInAutomatic(in):
		return nil
	case in.Affinity.OnDemand:
		return tx.houseOnDemand(in)
	}
	return refusal
}

// houseInTarget's messages are matched by the Kubernetes autoscaler, word for word.
func (tx *Tx) houseInTarget(in *Instance, t Target) error {
	const field = "resource.reservationAffinity"
	r := tx.reservations.Get(t.Project + "/" + t.Reservation)
	switch {
	case r == nil || !r.usableBy(in.Project):
		return problem.Invalid(field, t.Reservation, "Specified reservations [%s] do not exist.", t.Reservation)
	case !r.SpecificOnly:
		return problem.Invalid(field, r.Name, "Specified reservation %s can not be targeted as specificReservationRequired is not set.", r.Name)
	case !r.Full.Accepts(in.Spec):
		return problem.Invalid(field, r.Name, "No available resources in specified reservations [%s]. The instance's machine type, CPU platform, accelerators, local SSDs and placement must match the reservation's.", r.Name)
	case !r.admitsService(in):
		return problem.Invalid(field, r.Name, "Reservation %s is not shared with managed services. Its owner must set serviceShareType to ALLOW_ALL.", r.Name)
	}
	shares := tx.BookingOf(r).Plan
	if t.Block != "" {
		shares = slices.DeleteFunc(slices.Clone(shares), func(s Share) bool {
			return len(s.Hosts) == 0 || s.BlockName(r.Name) != t.Block || t.SubBlock != "" && s.SubBlockName(r.Name) != t.SubBlock
		})
		if len(shares) == 0 {
			return problem.Invalid(field, cmp.Or(t.SubBlock, t.Block), "Reservation %s has no such block or sub-block.", r.Name)
		}
	}
	if !tx.houseIn(in, r, shares) {
		return problem.New(problem.KindTargetFull, "Specified reservation '%s' does not have available resources for the request.", r.Name)
	}
	return nil
}

// houseInAutomatic tries the reservations that one project has to itself before shared ones.
func (tx *Tx) houseInAutomatic(in *Instance) bool {
	for _, shared := range []bool{false, true} {
		for r := range tx.automatic.Under(in.Spec.MachineType + sep + in.Project + sep) {
			if r.Sharing.Shared == shared && r.admits(in) && tx.houseIn(in, r, tx.BookingOf(r).Plan) {
				return true
			}
		}
	}
	return false
}

// houseIn takes an idle, working host from the shares. It fills a sub-block that is in
// use before it starts another, which keeps a job together and other sub-blocks whole,
// and puts off those whose interconnect is down.
func (tx *Tx) houseIn(in *Instance, r *Reservation, shares []Share) bool {
	if tx.BookingOf(r).Stage != Started {
		return false
	}
	const inUse, connected = 1, 2
	var best slot
	bestScore, prefix := -1, r.Key()+sep
	for i := 0; i < len(shares) && bestScore < inUse+connected; i++ {
		share := &shares[i]
		busy := tx.inUse.Get(prefix + share.SubBlock)
		score := min(busy, inUse)
		if busy == len(share.Hosts) || score+connected <= bestScore {
			continue
		}
		sb := tx.subBlocks.Get(subBlockKey(r.Pool(), share.SubBlock))
		score += connected * btoi(sb.Interconnect.Fault == nil)
		if host := tx.idleHost(sb, share.Hosts); host != "" && score > bestScore {
			best, bestScore = slot{share.SubBlock, host}, score
		}
	}
	if best.host != "" {
		in.Reservation, in.SubBlock, in.Host = r.Key(), best.subBlock, best.host
	}
	return best.host != ""
}

// idleHost returns one of the hosts that works and runs nothing, if it can one that is not being maintained.
func (tx *Tx) idleHost(sb *SubBlock, hosts []string) (found string) {
	for _, host := range hosts {
		if tx.onHost.Get(host) == nil && sb.Host(host).Fault == nil {
			if !sb.hasWork(host, timeline.Window{Start: tx.Now, End: tx.Now + 1}) {
				return host
			}
			found = cmp.Or(found, host)
		}
	}
	return found
}

func (tx *Tx) instanceBooking(in *Instance) *Booking {
	return tx.newBooking(in.Holder(), in.Pool(), timeline.Window{Start: tx.Now, End: in.EndsAt})
}

func (tx *Tx) houseOnDemand(in *Instance) error {
	b, err := tx.book(tx.instanceBooking(in), 1, false, nil)
	if err == nil {
		in.Reservation, in.SubBlock, in.Host = "", b.Plan[0].SubBlock, b.Plan[0].Hosts[0]
	}
	return err
}

// houseSpot searches from the far end of the pool, which bookings reach last.
func (tx *Tx) houseSpot(in *Instance) error {
	pool, w := in.Pool(), timeline.Window{Start: tx.Now, End: tx.Now + 1}
	if err := tx.usePool(pool); err != nil {
		return err
	}
	if p := tx.pools[pool]; p != nil {
		// No host comes free for a spot instance while one decision places several.
		for i, name := range slices.Backward(p.names[:len(p.names)-tx.fullOfSpots[pool]]) {
			if p.Slack(i, w) <= tx.spots.Get(subBlockKey(pool, name)) {
				continue
			}
			sb := tx.subBlocks.Get(subBlockKey(pool, name))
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

// guest is a running instance between two homes, with the one it has left.
type guest struct {
	instance *Instance
	from     slot
	booking  *Booking
}

type guests []guest

func (gs guests) slots() []slot {
	slots := make([]slot, len(gs))
	for i, g := range gs {
		slots[i] = g.from
	}
	return slots
}

// unbook takes instances off their hosts, and releases any bookings of their own.
// The caller must house or stop each of them.
func (tx *Tx) unbook(instances []*Instance) guests {
	gs := make(guests, len(instances))
	for i, old := range instances {
		in := *old
		in.Host, in.SubBlock, in.Reservation = "", "", ""
		gs[i] = guest{&in, old.slot(), tx.Booking(in.Holder())}
		tx.put(&in)
		if gs[i].booking != nil {
			tx.release(gs[i].booking)
		}
	}
	return gs
}

// adoptable returns up to most running, unreserved instances that would take r.
func (tx *Tx) adoptable(r *Reservation, most int) []*Instance {
	var found []*Instance
	if r.SpecificOnly {
		return nil
	}
	for _, project := range r.users() {
		for in := range tx.unreserved.Under(r.Full.MachineType + sep + project + sep) {
			if len(found) >= most {
				return found
			}
			if r.admits(in) {
				found = append(found, in)
			}
		}
	}
	return found
}

// adopt moves unreserved instances into the idle hosts of an automatic reservation.
func (tx *Tx) adopt(r *Reservation) {
	if r.SpecificOnly || tx.unreserved.Len() == 0 {
		return
	}
	idle := 0
	for _, s := range tx.BookingOf(r).slots() {
		idle += btoi(tx.onHost.Get(s.host) == nil && tx.SubBlockOf(s.host).Host(s.host).Fault == nil)
	}
	tx.moveIn(r, tx.unbook(tx.adoptable(r, idle)))
}

// moveIn houses the guests in r, which has room for them. One whose host is now the
// reservation's stays on it.
func (tx *Tx) moveIn(r *Reservation, gs guests) {
	b := tx.BookingOf(r)
	var moving guests
	for _, g := range gs {
		if share := b.share(g.from.subBlock); share != nil && slices.Contains(share.Hosts, g.from.host) {
			in := *g.instance
			in.Reservation, in.SubBlock, in.Host = r.Key(), g.from.subBlock, g.from.host
			tx.put(&in)
		} else {
			moving = append(moving, g)
		}
	}
	for _, g := range moving {
		in := *g.instance
		tx.houseIn(&in, r, b.Plan)
		tx.put(&in)
		tx.rest(g.booking, []slot{g.from})
	}
}

// evict rehouses instances that have lost their reservation, whose booking b has
// given up the lost slots. Each stays on its host if the calendar allows, moves if
// there is room elsewhere, and is stopped if there is none.
func (tx *Tx) evict(instances []*Instance, b *Booking, lost []slot) {
	var moving guests
	for _, g := range tx.unbook(instances) {
		switch in := *g.instance; {
		case in.Model == Bound:
			tx.terminate(&in)
		case in.takesAny() && tx.houseInAutomatic(&in), in.mayRunUnreserved() && tx.stay(&in, g.from):
			tx.put(&in)
		default:
			moving = append(moving, g)
		}
	}
	tx.rest(b, lost)
	full := map[timeline.Time]bool{} // by the end of the run: no use asking again
	for _, g := range moving {
		in := *g.instance
		if !full[in.EndsAt] && in.mayRunUnreserved() {
			err := tx.houseOnDemand(&in)
			if err == nil {
				tx.put(&in)
				continue
			}
			full[in.EndsAt] = problem.Is(err, problem.KindCapacity)
		}
		tx.halt(&in, Stopped)
	}
}

// mayRunUnreserved is false only for an instance that asked for any reservation or nothing.
func (in *Instance) mayRunUnreserved() bool {
	return in.Affinity.OnDemand || len(in.Affinity.Targets) > 0
}

// stay books the host that an instance is on, if nothing else needs it.
func (tx *Tx) stay(in *Instance, s slot) bool {
	b, p := tx.instanceBooking(in), tx.pools[in.Pool()]
	if tx.checkQuota(b, 1, b.Window) != nil || !slices.Contains(tx.freeHosts(tx.SubBlockOf(s.host), b.occupied()), s.host) {
		return false
	}
	grant, ok := p.Pin(planner.Plan{{SubBlock: p.index[s.subBlock], Count: 1}}, b.occupied(), nil)
	if ok {
		tx.grant(b, grant, []slot{s})
		in.SubBlock, in.Host = s.subBlock, s.host
	}
	return ok
}

// Consumed returns the reservation that an instance runs in, with the share that
// holds its host. Both are nil if it runs in none.
func (s *State) Consumed(in *Instance) (*Reservation, *Share) {
	r := s.reservations.Get(in.Reservation)
	if r == nil {
		return nil, nil
	}
	return r, s.BookingOf(r).share(in.SubBlock)
}

// TenureEnd returns when a running instance's right to its host ends.
func (s *State) TenureEnd(in *Instance) timeline.Time {
	if r := s.reservations.Get(in.Reservation); r != nil {
		return s.BookingOf(r).Window.End
	}
	return in.EndsAt
}

// reservationOf returns the reservation that holds a booking, or nil if something else does.
func (s *State) reservationOf(b *Booking) *Reservation {
	if b.Holder.Kind != ReservationHolder {
		return nil
	}
	return s.reservations.Get(b.Holder.Key())
}
