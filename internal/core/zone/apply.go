package zone

import (
	"fmt"
	"slices"

	"github.com/berth/berth/internal/base/record"
	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/planner"
	"github.com/berth/berth/internal/core/zone/model"
)

// apply stores the changes and keeps every index in step. Decisions, start-up and
// catch-up all come through here. It fills in each change's Old.
func (s *State) apply(changes []record.Change) {
	stale := map[model.PoolID]bool{}
	s.store(changes, stale)
	for name := range stale {
		s.buildPool(name)
	}
}

// store is apply but for the pools whose layout changes. It drops their calendars, and names them in stale.
func (s *State) store(changes []record.Change, stale map[model.PoolID]bool) {
	// Sub-blocks go first, so that no booking is counted against a layout that lacks its hosts.
	for i := range changes {
		if c := &changes[i]; c.Kind == model.SubBlockKind {
			before, after := record.Store(&s.subBlocks, c)
			s.indexSubBlock(before, after, stale)
		}
	}
	for i := range changes {
		switch c := &changes[i]; c.Kind {
		case model.RemindersKind:
			record.Reindex(&s.reminders, c, func(w *model.Reminders, present bool) { s.schedule(reminderTimer(w), present) })
		case model.PoolSettingsKind:
			record.Store(&s.settings, c)
			stale[model.PoolID(c.Key)] = true
			delete(s.pools, model.PoolID(c.Key))
		case model.BookingKind:
			record.Reindex(&s.bookings, c, s.indexBooking)
		case model.ReservationKind:
			record.Reindex(&s.reservations, c, s.indexReservation)
		case model.RequestKind:
			record.Reindex(&s.requests, c, s.indexRequest)
		case model.InstanceKind:
			record.Reindex(&s.instances, c, s.indexInstance)
		case model.GroupKind:
			record.Store(&s.launches.groups, c)
		case model.ResizeRequestKind:
			record.Reindex(&s.launches.resizeRequests, c, s.indexResizeRequest)
		case model.GuestConfigKind:
			record.Reindex(&s.guestConfigs, c, s.indexGuestConfig)
		case model.HostWorkKind:
			record.Reindex(&s.hostWork, c, s.indexHostWork)
		case model.SyncKind:
			record.Reindex(&s.syncs, c, func(sync *model.Sync, present bool) { s.schedule(syncTimer(sync), present) })
		case model.EnforcementKind:
			record.Store(&s.enforcements, c)
		case model.ClearanceKind:
			record.Store(&s.clearances, c)
		case model.SeriesKind:
			record.Reindex(&s.series, c, func(series *model.Series, present bool) { s.schedule(seriesTimer(series), present) })
		case model.DemandKind:
			record.Store(&s.demands, c)
		case model.RefundKind:
			record.Reindex(&s.refunds, c, s.indexRefund)
		case model.IdleTimerKind:
			record.Reindex(&s.idleTimers, c, func(t *model.IdleTimer, present bool) { s.schedule(idleTimer(t), present) })
		case model.FailureHistoryKind:
			record.Store(&s.failures, c)
		case model.StallKind:
			record.Reindex(&s.stalls, c, func(stall *model.Stall, present bool) { s.schedule(stallTimer(stall), present) })
		case model.SpendingKind:
			record.Store(&s.spending, c)
		}
	}
}

func (s *State) indexSubBlock(before, after *model.SubBlock, stale map[model.PoolID]bool) {
	relaid := before == nil || after == nil || !before.SameLayout(after)
	for i, sb := range []*model.SubBlock{before, after} {
		if sb == nil {
			continue
		}
		present, key := i == 1, sb.Key()
		s.schedule(subBlockTimer(sb), present)
		s.impaired.Keep(key, sb, present && sb.Impaired())
		s.unhealthy.Keep(key, sb, present && slices.ContainsFunc(sb.Parts(), func(h *model.Health) bool { return *h != model.Health{} }))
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
	p.SetCondition(index, after.Usable(), plannedMaintenance(after))
	for b := range s.BookingsOn(after) {
		share := b.Share(after.Name)
		if diff := share.Load(after) - share.Load(before); diff != 0 {
			p.Add(planner.Plan{{SubBlock: index, Count: diff}}, b.Occupied())
		}
		if len(share.Hosts) > 0 {
			s.indexHealing(b, true)
		}
	}
}

func (s *State) indexBooking(b *model.Booking, present bool) {
	s.schedule(bookingTimer(b), present)
	if b.Stage != model.Planned && (b.Holder.Kind == model.ReservationHolder || b.IsCarrier()) {
		s.withNames.Keep(b.Key(), b, present)
	}
	if b.Slice.IsSet() {
		s.indexSlices(b, present)
		return
	}
	for _, share := range b.Plan {
		s.bookingsOn.Keep(model.SubBlockKey(b.Pool, share.SubBlock)+sep+b.Key(), b, present)
	}
	s.indexHealing(b, present)
	if b.IsCarrier() {
		s.sliced.byEnd.Keep(carrierSpan{b.Pool, b.Occupied(), b.Holder.Name}, present)
	}
	if b.Loosened {
		s.loosened.Keep(string(b.Pool)+sep+b.Key(), b, present)
	}
	if b.Holder.IsTenant() {
		project, hosts := b.Holder.Project, (2*btoi(present)-1)*b.Count()
		key := project + sep + string(b.Pool)
		s.booked.Set(key, s.booked.Get(key).Add(s.owner, b.Window, hosts))
		if b.AttachedGPUs > 0 {
			s.attachedGPUs.Set(project, s.attachedGPUs.Get(project).Add(s.owner, b.Window, hosts*b.AttachedGPUs))
		}
	}
	switch {
	case s.pools[b.Pool] == nil:
	case present:
		s.editPool(b.Pool).Add(s.load(b), b.Occupied())
	default:
		s.editPool(b.Pool).Remove(s.load(b), b.Occupied())
	}
}

func (s *State) indexHealing(b *model.Booking, present bool) {
	s.needHealing.Keep(string(b.Pool)+sep+b.Key(), b, present && s.pools[b.Pool] != nil && len(s.slotsToHeal(b)) > 0)
}

func (s *State) indexReservation(r *model.Reservation, present bool) {
	if r.Lends() {
		s.lending.lenders.Keep(string(r.Pool())+sep+r.Key(), r, present)
	}
	if r.SpecificOnly {
		return
	}
	for _, project := range r.Projects() {
		s.automatic.Keep(r.Full.MachineType+sep+project+sep+r.Key(), r, present)
	}
}

func (s *State) indexRequest(r *model.Request, present bool) {
	s.indexDormantRequest(r, present)
	s.schedule(requestTimer(r), present)
	if r.Waiting() {
		s.waiting.Keep(fmt.Sprintf("%020d", int64(r.Created))+sep+r.Key(), r, present)
	}
	if r.Ticket != 0 {
		s.waitlist.Keep(waiterFor(r), present)
	}
	if r.AsksForExtension() {
		// Another request may already be indexed for the reservation.
		if key := r.Project + "/" + r.Extends.Name; present || s.extensions.Get(key) == r {
			s.extensions.Keep(key, r, present)
		}
	}
}

func (s *State) indexInstance(in *model.Instance, present bool) {
	s.indexDormantInstance(in, present)
	s.schedule(instanceTimer(in), present)
	s.indexLaunch(in, present)
	if in.GuestDigest != "" {
		tally(&s.guestUses, in.GuestKey(), present)
	}
	if in.Host == "" {
		return
	}
	s.indexOnHost(in, present)
	switch {
	case in.Reservation != "":
		share := in.Reservation + sep + in.SubBlock
		s.consumers.Keep(share+sep+in.Key(), in, present)
		s.tallyHost(&s.inUse, share, in, present)
	case in.Lender != "":
		s.lending.borrowers.Keep(in.Lender+sep+in.Key(), in, present)
		s.tallyHost(&s.lending.borrowed, lentShare(in.Lender, in.SubBlock), in, present)
	case in.Model == model.Spot:
		s.tallyHost(&s.spots, model.SubBlockKey(in.Pool(), in.SubBlock), in, present)
	case in.TakesAny():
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

func (s *State) editPool(name model.PoolID) *pool {
	p := s.pools[name]
	if p.owner != s.owner {
		p = &pool{Pool: p.Clone(), names: p.names, index: p.index, owner: s.owner}
		s.pools[name] = p
	}
	return p
}

func (s *State) buildPool(name model.PoolID) {
	subBlocks := slices.SortedFunc(s.subBlocks.Under(model.SubBlockKey(name, "")), compareSubBlocks)
	if len(subBlocks) == 0 {
		return
	}
	p := &pool{index: make(map[string]int, len(subBlocks))}
	var sizes [][]int
	for i, sb := range subBlocks {
		if i == 0 || sb.Block != subBlocks[i-1].Block {
			sizes = append(sizes, nil)
		}
		sizes[len(sizes)-1] = append(sizes[len(sizes)-1], sb.Size())
		p.names = append(p.names, sb.Name)
		p.index[sb.Name] = i
	}
	p.Pool = planner.NewPool(sizes, s.Settings(name).Spares)
	for i, sb := range subBlocks {
		p.SetCondition(i, sb.Usable(), plannedMaintenance(sb))
	}
	s.pools[name] = p
	p.Fill(func(yield func(planner.Plan, timeline.Window) bool) {
		for b := range s.bookings.Under("") {
			if b.Pool == name && !b.Slice.IsSet() {
				if s.indexHealing(b, true); !yield(s.load(b), b.Occupied()) {
					return
				}
			}
		}
	})
}

// load returns the working hosts that a booking needs. A failed host that it holds
// is already left out of its sub-block's capacity.
func (s *State) load(b *model.Booking) planner.Plan {
	plan := s.plan(b.Pool, b.Plan)
	if s.impaired.Len() > 0 {
		for i := range b.Plan {
			if sb := s.impaired.Get(model.SubBlockKey(b.Pool, b.Plan[i].SubBlock)); sb != nil {
				plan[i].Count = b.Plan[i].Load(sb)
			}
		}
	}
	return plan
}

// plan puts shares in the planner's terms.
func (s *State) plan(pool model.PoolID, shares []model.Share) planner.Plan {
	index := s.pools[pool].index
	plan := make(planner.Plan, len(shares))
	for i, share := range shares {
		plan[i] = planner.Share{SubBlock: index[share.SubBlock], Count: share.Count}
	}
	return plan
}

// Loader builds a zone from all of its stored records, while they are still being read.
type Loader struct {
	state *State
	pools map[model.PoolID]bool
}

// NewLoader returns a loader with no records yet.
func NewLoader(name string, now timeline.Time) *Loader {
	return &Loader{New(name).Apply(now, nil), map[model.PoolID]bool{}}
}

// Add takes some of the records, in any order.
func (l *Loader) Add(changes []record.Change) { l.state.store(changes, l.pools) }

// Finish returns the zone.
func (l *Loader) Finish() *State {
	for pool := range l.pools {
		l.state.buildPool(pool)
	}
	return l.state
}
