package zone

import (
	"fmt"
	"slices"

	"github.com/berth/berth/internal/base/record"
	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/planner"
)

// apply stores the changes and keeps every index in step. Decisions, start-up and
// catch-up all come through here. It fills in each change's Old.
func (s *State) apply(changes []record.Change) {
	stale := map[PoolID]bool{}
	s.store(changes, stale)
	for name := range stale {
		s.buildPool(name)
	}
}

// store is apply but for the pools whose layout changes. It drops their calendars, and names them in stale.
func (s *State) store(changes []record.Change, stale map[PoolID]bool) {
	// Sub-blocks go first, so that no booking is counted against a layout that lacks its hosts.
	for i := range changes {
		if c := &changes[i]; c.Kind == kindSubBlock {
			before, after := record.Store(&s.subBlocks, c)
			s.indexSubBlock(before, after, stale)
		}
	}
	for i := range changes {
		switch c := &changes[i]; c.Kind {
		case WatchKind:
			record.Reindex(&s.watches, c, func(w *Watch, present bool) { s.schedule(reminderEvent(w), present) })
		case kindSettings:
			record.Store(&s.settings, c)
			stale[PoolID(c.Key)] = true
			delete(s.pools, PoolID(c.Key))
		case BookingKind:
			record.Reindex(&s.bookings, c, s.indexBooking)
		case kindReservation:
			record.Reindex(&s.reservations, c, s.indexReservation)
		case kindRequest:
			record.Reindex(&s.requests, c, s.indexRequest)
		case kindInstance:
			record.Reindex(&s.instances, c, s.indexInstance)
		case GuestConfigKind:
			record.Reindex(&s.guestConfigs, c, s.indexGuestConfig)
		}
	}
}

func (s *State) indexSubBlock(before, after *SubBlock, stale map[PoolID]bool) {
	relaid := before == nil || after == nil || !before.sameLayout(after)
	for i, sb := range []*SubBlock{before, after} {
		if sb == nil {
			continue
		}
		present, key := i == 1, sb.key()
		s.schedule(subBlockEvent(sb), present)
		s.damaged.Keep(key, sb, present && sb.damaged())
		s.watched.Keep(key, sb, present && slices.ContainsFunc(sb.healths(), func(h *Health) bool { return *h != Health{} }))
		if !relaid {
			continue
		}
		stale[sb.Pool] = true
		delete(s.pools, sb.Pool)
		for _, h := range sb.Hosts {
			// A host that moved may already be indexed under its new sub-block.
			if present || s.hostIn.Get(h.Name) == key {
				s.hostIn.Keep(h.Name, key, present)
			}
		}
	}
	if relaid || s.pools[after.Pool] == nil {
		return
	}
	p := s.editPool(after.Pool)
	index := p.index[after.Name]
	p.SetCondition(index, after.usable(), after.upkeep())
	for b := range s.BookingsOn(after) {
		share := b.share(after.Name)
		if diff := share.load(after) - share.load(before); diff != 0 {
			p.Add(planner.Plan{{SubBlock: index, Count: diff}}, b.occupied())
		}
		if len(share.Hosts) > 0 {
			s.indexWound(b, true)
		}
	}
}

func (s *State) indexBooking(b *Booking, present bool) {
	s.schedule(bookingEvent(b), present)
	for _, share := range b.Plan {
		s.claims.Keep(subBlockKey(b.Pool, share.SubBlock)+sep+b.Key(), b, present)
	}
	s.indexWound(b, present)
	if b.Holder.IsTenant() {
		key := b.Holder.Project + sep + string(b.Pool)
		s.booked.Set(key, s.booked.Get(key).Add(s.token, b.Window, (2*btoi(present)-1)*b.Count()))
	}
	switch {
	case s.pools[b.Pool] == nil:
	case present:
		s.editPool(b.Pool).Add(s.load(b), b.occupied())
	default:
		s.editPool(b.Pool).Remove(s.load(b), b.occupied())
	}
}

func (s *State) indexWound(b *Booking, present bool) {
	s.wounded.Keep(string(b.Pool)+sep+b.Key(), b, present && s.pools[b.Pool] != nil && len(s.wounds(b)) > 0)
}

func (s *State) indexReservation(r *Reservation, present bool) {
	if r.SpecificOnly {
		return
	}
	for _, project := range r.users() {
		s.automatic.Keep(r.Full.MachineType+sep+project+sep+r.Key(), r, present)
	}
}

func (s *State) indexRequest(r *Request, present bool) {
	s.schedule(requestEvent(r), present)
	if r.Waiting() {
		s.waiting.Keep(fmt.Sprintf("%020d", int64(r.Created))+sep+r.Key(), r, present)
	}
}

func (s *State) indexInstance(in *Instance, present bool) {
	s.schedule(instanceEvent(in), present)
	if in.GuestDigest != "" {
		tally(&s.guestUses, in.guestKey(), present)
	}
	if in.Host == "" {
		return
	}
	// Another instance may already be indexed on the host that this one leaves.
	if present || s.onHost.Get(in.Host) == in {
		s.onHost.Keep(in.Host, in, present)
	}
	switch {
	case in.Reservation != "":
		share := in.Reservation + sep + in.SubBlock
		s.consumers.Keep(share+sep+in.Key(), in, present)
		tally(&s.inUse, share, present)
	case in.Model == Spot:
		tally(&s.spots, subBlockKey(in.Pool(), in.SubBlock), present)
	case in.takesAny():
		s.unreserved.Keep(in.Spec.MachineType+sep+in.Project+sep+in.Name, in, present)
	}
}

func tally(counts *record.Table[int], key string, present bool) {
	n := counts.Get(key) + 2*btoi(present) - 1
	counts.Keep(key, n, n > 0)
}

// pool is a planner's calendar, with the names that its numbers stand for.
type pool struct {
	*planner.Pool
	names []string
	index map[string]int
	owner *timeline.Owner // the state that may change it in place
}

func (s *State) editPool(name PoolID) *pool {
	p := s.pools[name]
	if p.owner != s.token {
		p = &pool{Pool: p.Clone(), names: p.names, index: p.index, owner: s.token}
		s.pools[name] = p
	}
	return p
}

func (s *State) buildPool(name PoolID) {
	subBlocks := slices.SortedFunc(s.subBlocks.Under(subBlockKey(name, "")), compareSubBlocks)
	if len(subBlocks) == 0 {
		return
	}
	p := &pool{index: make(map[string]int, len(subBlocks))}
	var sizes [][]int
	for i, sb := range subBlocks {
		if i == 0 || sb.Block != subBlocks[i-1].Block {
			sizes = append(sizes, nil)
		}
		sizes[len(sizes)-1] = append(sizes[len(sizes)-1], sb.size())
		p.names = append(p.names, sb.Name)
		p.index[sb.Name] = i
	}
	p.Pool = planner.NewPool(sizes, s.Settings(name).Spares)
	for i, sb := range subBlocks {
		p.SetCondition(i, sb.usable(), sb.upkeep())
	}
	s.pools[name] = p
	p.Fill(func(yield func(planner.Plan, timeline.Window) bool) {
		for b := range s.bookings.Under("") {
			if b.Pool == name {
				if s.indexWound(b, true); !yield(s.load(b), b.occupied()) {
					return
				}
			}
		}
	})
}

// load returns the working hosts that a booking needs. A failed host that it holds
// is already left out of its sub-block's capacity.
func (s *State) load(b *Booking) planner.Plan {
	plan := s.plan(b.Pool, b.Plan)
	if s.damaged.Len() > 0 {
		for i := range b.Plan {
			if sb := s.damaged.Get(subBlockKey(b.Pool, b.Plan[i].SubBlock)); sb != nil {
				plan[i].Count = b.Plan[i].load(sb)
			}
		}
	}
	return plan
}

// plan puts shares in the planner's terms.
func (s *State) plan(pool PoolID, shares []Share) planner.Plan {
	index := s.pools[pool].index
	plan := make(planner.Plan, len(shares))
	for i, share := range shares {
		plan[i] = planner.Share{SubBlock: index[share.SubBlock], Count: share.Count}
	}
	return plan
}
