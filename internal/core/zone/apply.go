package zone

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
	delete(s.pools, name)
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
		s.index.Impaired.Keep(key, sb, present && sb.Impaired())
		s.index.Unhealthy.Keep(key, sb, present && slices.ContainsFunc(sb.Parts(), func(h *model.Health) bool { return *h != model.Health{} }))
		if !relaid {
			continue
		}
		s.dropPool(sb.Pool)
		for _, h := range sb.Hosts {
			// A host that moved may already be indexed under its new sub-block.
			if present || s.index.HostIn.Get(h.Name) == key {
				s.index.HostIn.Keep(h.Name, key, present)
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
	if b.Stage != model.Planned && (b.Holder.Kind == model.ReservationHolder || b.IsCarrier()) {
		s.index.WithNames.Keep(b.Key(), b, present)
	}
	s.indexHoldings(b, present)
	if b.Slice.IsSet() {
		s.indexSlices(b, present)
		return
	}
	for _, share := range b.Plan {
		s.index.BookingsOn.Keep(model.SubBlockKey(b.Pool, share.SubBlock)+sep+b.Key(), b, present)
	}
	s.indexHealing(b, present)
	if b.IsCarrier() {
		s.index.Sliced.ByEnd.Keep(carrierSpan{b.Pool, b.Occupied(), b.Holder.Name}, present)
	}
	if b.Loosened {
		s.index.Loosened.Keep(string(b.Pool)+sep+b.Key(), b, present)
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
	s.index.NeedHealing.Keep(string(b.Pool)+sep+b.Key(), b, present && s.pools[b.Pool] != nil && len(s.slotsToHeal(b)) > 0)
}

func (s *State) indexReminders(r *model.Reminders, present bool) {
	s.index.NoShows.Keep(r.Key, r, present && r.NoShow.Limit > 0)
}

func (s *State) indexReservation(r *model.Reservation, present bool) {
	if r.Lends() {
		s.index.Lending.Lenders.Keep(string(r.Pool())+sep+r.Key(), r, present)
	}
	if r.SpecificOnly {
		return
	}
	for _, project := range r.Projects() {
		s.index.Automatic.Keep(r.Full.MachineType+sep+project+sep+r.Key(), r, present)
	}
}

func (s *State) indexRequest(r *model.Request, present bool) {
	s.indexDormantRequest(r, present)
	if r.Waiting() {
		s.index.Waiting.Keep(fmt.Sprintf("%020d", int64(r.Created))+sep+r.Key(), r, present)
	}
	if r.Ticket != 0 {
		s.index.Waitlist.Keep(waiterFor(r), present)
	}
	if r.AsksForExtension() {
		// Another request may already be indexed for the reservation.
		if key := r.Project + "/" + r.Extends.Name; present || s.index.Extensions.Get(key) == r {
			s.index.Extensions.Keep(key, r, present)
		}
	}
}

func (s *State) indexInstance(in *model.Instance, present bool) {
	s.indexDormantInstance(in, present)
	s.indexLaunch(in, present)
	if in.GuestDigest != "" {
		tally(&s.index.GuestUses, in.GuestKey(), present)
	}
	if in.Host == "" {
		return
	}
	s.indexOnHost(in, present)
	switch {
	case in.Reservation != "":
		share := in.Reservation + sep + in.SubBlock
		s.index.Consumers.Keep(share+sep+in.Key(), in, present)
		s.tallyHost(&s.index.InUse, share, in, present)
	case in.Lender != "":
		s.index.Lending.Borrowers.Keep(in.Lender+sep+in.Key(), in, present)
		s.tallyHost(&s.index.Lending.Borrowed, lentShare(in.Lender, in.SubBlock), in, present)
	case in.Model == model.Spot:
		s.tallyHost(&s.index.Spots, model.SubBlockKey(in.Pool(), in.SubBlock), in, present)
	case in.TakesAny():
		s.index.Unreserved.Keep(in.Spec.MachineType+sep+in.Project+sep+in.Name, in, present)
	}
}

func tally(counts *record.Table[int], key string, present bool) {
	n := counts.Get(key) + bit.Sign(present)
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
	subBlocks := slices.SortedFunc(SubBlocks.In(s).Under(model.SubBlockKey(name, "")), compareSubBlocks)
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
		for b := range Bookings.In(s).Under("") {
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
	if s.index.Impaired.Len() > 0 {
		for i := range b.Plan {
			if sb := s.index.Impaired.Get(model.SubBlockKey(b.Pool, b.Plan[i].SubBlock)); sb != nil {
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
