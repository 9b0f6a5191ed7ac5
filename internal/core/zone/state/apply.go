package state

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/berth/berth/internal/base/bit"
	"github.com/berth/berth/internal/base/record"
	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/planner"
	"github.com/berth/berth/internal/core/zone/model"
)

// apply stores the changes and keeps every index in step. Decisions, start-up and
// catch-up all come through here. It fills in each change's Old.
func (s *State) apply(changes []record.Change) {
	s.store(changes)
	s.buildPools()
}

// store is apply but for the pools whose layout changes. It drops their calendars, for buildPools to make anew.
func (s *State) store(changes []record.Change) {
	// Sub-blocks go first, so that no booking is counted against a layout that lacks its hosts.
	for _, subBlocks := range []bool{true, false} {
		for i := range changes {
			if c := &changes[i]; (c.Kind == model.SubBlockKind) == subBlocks {
				kindNamed[c.Kind].store(s, c)
			}
		}
	}
}

func (s *State) dropPool(name model.PoolID) {
	delete(s.Calendars, name)
	if !slices.Contains(s.unbuilt, name) {
		s.unbuilt = append(s.unbuilt, name)
	}
}

func (s *State) buildPools() {
	for _, name := range s.unbuilt {
		s.buildPool(name)
	}
	s.unbuilt = nil
}

func (s *State) indexSettings(before, after *model.PoolSettings) {
	s.dropPool(cmp.Or(before, after).Pool)
}

func (s *State) indexSubBlock(before, after *model.SubBlock) {
	relaid := before == nil || after == nil || !before.SameLayout(after)
	for i, sb := range []*model.SubBlock{before, after} {
		if sb == nil {
			continue
		}
		present, key := i == 1, sb.Key()
		s.Index.Impaired.Keep(key, sb, present && sb.Impaired())
		if s.Index.Grouped.Keep(key, nil, false); present && sb.Interrupted() {
			s.Index.Grouped.Set(key, groupHosts(sb))
		}
		s.Index.Unhealthy.Keep(key, sb, present && slices.ContainsFunc(sb.Parts(), func(h *model.Health) bool { return *h != model.Health{} }))
		if !relaid {
			continue
		}
		s.dropPool(sb.Pool)
		for _, h := range sb.Hosts {
			// A host that moved may already be indexed under its new sub-block.
			if present || s.Index.HostIn.Get(h.Name) == key {
				s.Index.HostIn.Keep(h.Name, key, present)
			}
		}
	}
	if relaid || s.Calendars[after.Pool] == nil {
		return
	}
	p := s.editPool(after.Pool)
	index := p.IndexOf[after.Name]
	p.SetCondition(index, after.Usable(), plannedMaintenance(after))
	closedLoad(before, index, func(plan planner.Plan, w timeline.Window) bool { p.Close(plan, w, -1); return true })
	closedLoad(after, index, func(plan planner.Plan, w timeline.Window) bool { p.Close(plan, w, 1); return true })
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

func (s *State) reindexBooking(before, after *model.Booking) {
	s.reindexHoldings(holdingsOf(before), holdingsOf(after))
	each((*State).indexBooking)(s, before, after)
}

func (s *State) indexBooking(b *model.Booking, present bool) {
	if b.Stage != model.Planned && (b.Holder.Kind == model.ReservationHolder || b.IsCarrier()) {
		s.Index.WithNames.Keep(b.Key(), b, present)
	}
	s.forgetAssignments(b)
	if b.Slice.IsSet() {
		s.indexSlices(b, present)
		return
	}
	for _, share := range b.Plan {
		s.Index.BookingsOn.Keep(model.SubBlockKey(b.Pool, share.SubBlock)+Sep+b.Key(), b, present)
	}
	s.indexHealing(b, present)
	if b.IsCarrier() {
		s.Index.Sliced.ByEnd.Keep(CarrierSpan{b.Pool, b.Occupied(), b.Holder.Name}, present)
	}
	if b.Loosened {
		s.Index.Loosened.Keep(string(b.Pool)+Sep+b.Key(), b, present)
	}
	switch {
	case s.Calendars[b.Pool] == nil:
	case present:
		s.editPool(b.Pool).Add(s.LoadOf(b), b.Occupied())
	default:
		s.editPool(b.Pool).Remove(s.LoadOf(b), b.Occupied())
	}
}

func (s *State) indexHealing(b *model.Booking, present bool) {
	s.Index.NeedHealing.Keep(string(b.Pool)+Sep+b.Key(), b, present && s.Calendars[b.Pool] != nil && len(s.SlotsToHeal(b)) > 0)
}

func (s *State) indexReminders(r *model.Reminders, present bool) {
	s.Index.NoShows.Keep(r.Key, r, present && r.NoShow.Limit > 0)
}

func (s *State) indexReservation(r *model.Reservation, present bool) {
	if r.Lends() {
		s.Index.Lending.Lenders.Keep(string(r.Pool())+Sep+r.Key(), r, present)
	}
	if r.SpecificOnly {
		return
	}
	for _, project := range r.Projects() {
		s.Index.Automatic.Keep(r.Machine.MachineType+Sep+project+Sep+r.Key(), r, present)
	}
}

func (s *State) indexRequest(r *model.Request, present bool) {
	s.indexDormantRequest(r, present)
	if r.Waiting() {
		s.Index.Waiting.Keep(fmt.Sprintf("%020d", int64(r.Created))+Sep+r.Key(), r, present)
	}
	if r.Ticket != 0 {
		s.Index.Waitlist.Keep(WaiterFor(r), present)
	}
	if r.AsksForExtension() {
		// Another request may already be indexed for the reservation.
		if key := r.Project + "/" + r.Extends.Name; present || s.Index.Extensions.Get(key) == r {
			s.Index.Extensions.Keep(key, r, present)
		}
	}
}

func (s *State) indexInstance(in *model.Instance, present bool) {
	s.indexDormantInstance(in, present)
	s.indexLaunch(in, present)
	if in.GuestDigest != "" {
		tally(&s.Index.GuestUses, in.GuestKey(), present)
	}
	if in.Host == "" {
		return
	}
	s.indexOnHost(in, present)
	switch {
	case in.Reservation != "":
		share := in.Reservation + Sep + in.SubBlock
		s.Index.Consumers.Keep(share+Sep+in.Key(), in, present)
		s.tallyHost(&s.Index.InUse, share, in, present)
	case in.Lender != "":
		s.Index.Lending.Borrowers.Keep(in.Lender+Sep+in.Key(), in, present)
		s.tallyHost(&s.Index.Lending.Borrowed, LentShare(in.Lender, in.SubBlock), in, present)
	case in.Model == model.Spot:
		s.tallyHost(&s.Index.Spots, model.SubBlockKey(in.Pool(), in.SubBlock), in, present)
	case in.TakesAny():
		s.Index.Unreserved.Keep(in.Spec.MachineType+Sep+in.Project+Sep+in.Name, in, present)
	}
}

func tally(counts *record.Table[int], key string, present bool) {
	n := counts.Get(key) + bit.Sign(present)
	counts.Keep(key, n, n > 0)
}

// calendar is a planner's calendar, with the names that its numbers stand for.
type calendar struct {
	*planner.Pool
	Names   []string
	IndexOf map[string]int
	owner   *timeline.Owner // the state that may change it in place
}

func (s *State) editPool(name model.PoolID) *calendar {
	p := s.Calendars[name]
	if p.owner != s.Owner {
		p = &calendar{Pool: p.Clone(), Names: p.Names, IndexOf: p.IndexOf, owner: s.Owner}
		s.Calendars[name] = p
	}
	return p
}

func (s *State) buildPool(name model.PoolID) {
	subBlocks := slices.SortedFunc(SubBlocks.In(s).Under(model.SubBlockKey(name, "")), CompareSubBlocks)
	if len(subBlocks) == 0 {
		return
	}
	p := &calendar{IndexOf: make(map[string]int, len(subBlocks))}
	var sizes [][]int
	for i, sb := range subBlocks {
		if i == 0 || sb.Block != subBlocks[i-1].Block {
			sizes = append(sizes, nil)
		}
		sizes[len(sizes)-1] = append(sizes[len(sizes)-1], sb.Size())
		p.Names = append(p.Names, sb.Name)
		p.IndexOf[sb.Name] = i
	}
	p.Pool = planner.NewPool(sizes, s.Settings(name).Spares)
	for i, sb := range subBlocks {
		p.SetCondition(i, sb.Usable(), plannedMaintenance(sb))
	}
	s.Calendars[name] = p
	closures := func(yield func(planner.Plan, timeline.Window) bool) {
		for i, sb := range subBlocks {
			if !closedLoad(sb, i, yield) {
				return
			}
		}
	}
	bookings := func(yield func(planner.Plan, timeline.Window) bool) {
		for b := range Bookings.In(s).Under("") {
			if b.Pool == name && !b.Slice.IsSet() {
				if s.indexHealing(b, true); !yield(s.LoadOf(b), b.Occupied()) {
					return
				}
			}
		}
	}
	p.Fill(bookings, closures)
}

// LoadOf returns the working hosts that a booking needs. A failed host that it holds
// is already left out of its sub-block's capacity.
func (s *State) LoadOf(b *model.Booking) planner.Plan {
	plan := s.PlanOf(b.Pool, b.Plan)
	if s.Index.Impaired.Len() > 0 {
		for i := range b.Plan {
			if sb := s.Index.Impaired.Get(model.SubBlockKey(b.Pool, b.Plan[i].SubBlock)); sb != nil {
				plan[i].Count = b.Plan[i].Load(sb)
			}
		}
	}
	return plan
}

// PlanOf puts shares in the planner's terms.
func (s *State) PlanOf(pool model.PoolID, shares []model.Share) planner.Plan {
	index := s.Calendars[pool].IndexOf
	plan := make(planner.Plan, len(shares))
	for i, share := range shares {
		plan[i] = planner.Share{SubBlock: index[share.SubBlock], Count: share.Count}
	}
	return plan
}

// Loader builds a zone from all of its stored records, while they are still being read.
type Loader struct{ state *State }

// NewLoader returns a loader with no records yet.
func NewLoader(name string, now timeline.Time) *Loader { return &Loader{New(name).Apply(now, nil)} }

// Add takes some of the records, in any order.
func (l *Loader) Add(changes []record.Change) { l.state.store(changes) }

// Finish returns the zone.
func (l *Loader) Finish() *State {
	l.state.buildPools()
	return l.state
}

func plannedMaintenance(sb *model.SubBlock) []planner.Maintenance {
	var maintenance []planner.Maintenance
	for _, w := range sb.Maintenance {
		u := planner.Maintenance{Window: w.Window, Hosts: len(w.Hosts)}
		if w.Interconnect {
			u.Hosts = len(sb.Hosts)
		}
		maintenance = append(maintenance, u)
	}
	for _, c := range sb.Closures {
		for i := 0; c.Kind == model.SiteMaintenance && i < len(c.Windows); i++ {
			maintenance = append(maintenance, planner.Maintenance{Window: c.Windows[i], Hosts: len(c.Hosts)})
		}
	}
	return maintenance
}
