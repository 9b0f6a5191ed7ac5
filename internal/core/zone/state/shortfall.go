package state

import (
	"slices"

	"github.com/berth/berth/internal/base/bit"
	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/zone/model"
)

// SlotsToHeal returns the slots of a named booking that want a new host: those that never got one, failed or
// closed ones unless the booking keeps them and, until it starts, those whose interconnect is down.
func (s *State) SlotsToHeal(b *model.Booking) []model.Slot {
	if b.Stage == model.Planned {
		return nil
	}
	var lost []model.Slot
	for _, share := range b.Plan {
		if missing := share.Count - len(share.Hosts); missing > 0 {
			lost = append(lost, slices.Repeat([]model.Slot{{SubBlock: share.SubBlock}}, missing)...)
		}
		if s.Index.Impaired.Len() == 0 || b.KeepsFailed && b.Stage == model.Started {
			continue
		}
		if sb := s.Index.Impaired.Get(model.SubBlockKey(b.Pool, share.SubBlock)); sb != nil {
			for _, host := range share.Hosts {
				if fault := sb.Host(host).Fault; fault != nil && fault.SwapAt == 0 || b.CutOffIn(sb) || sb.Bars(host, b.Stay()) {
					lost = append(lost, model.Slot{SubBlock: share.SubBlock, Host: host})
				}
			}
		}
	}
	return lost
}

// Shortfall returns how many hosts or slices a booking lacks, or may lack at its start. Planned
// bookings that share a shortfall each show all of it.
func (s *State) Shortfall(b *model.Booking) int {
	if !b.Slice.IsSet() {
		return s.shortfallFor(b, b)
	}
	n := 0
	for _, share := range b.Carriers {
		n += share.Count * s.shortfallFor(s.Carrier(share.Carrier), b)
	}
	return n
}

// shortfallFor is Shortfall for a booking of hosts, as far as it concerns a guest: itself, or one of its slices.
func (s *State) shortfallFor(b, guest *model.Booking) (n int) {
	for _, share := range b.Plan {
		if b.Stage == model.Planned {
			n += s.ShortIn(b, share.SubBlock)
			continue
		}
		sb := s.SubBlock(b.Pool, share.SubBlock)
		n += share.Count
		for _, host := range share.Hosts {
			barred := sb.Interrupted() && sb.Bars(host, s.StayOf(guest))
			n -= bit.Of(sb.Host(host).Fault == nil && !b.CutOffIn(sb) && !barred)
		}
	}
	return n
}

// ShortIn returns how many hosts a planned booking may lack in one of its sub-blocks.
func (s *State) ShortIn(b *model.Booking, subBlock string) int {
	p, g := s.Calendars[b.Pool], s.Index.Grouped.Get(model.SubBlockKey(b.Pool, subBlock))
	oversold := min(b.Share(subBlock).Count, max(0, -p.Slack(p.IndexOf[subBlock], b.Occupied())))
	switch {
	case g == nil:
		return oversold
	case len(g.sb.Closures) > 0:
		// The calendar counts a closed host twice while a booking has it by name.
		return s.assignments(g)[b.Key()].missing
	}
	return max(oversold, s.assignments(g)[b.Key()].missing)
}

// Oversold returns the planned bookings of a pool that may lack hosts, soonest first.
func (s *State) Oversold(pool model.PoolID) (found []*model.Booking) {
	seen := map[*model.Booking]bool{}
	for sb := range s.Index.Impaired.Under(model.SubBlockKey(pool, "")) {
		if s.Slack(sb, timeline.Window{Start: s.Now, End: timeline.Forever}) >= 0 && !s.anyUnassigned(sb) {
			continue
		}
		for b := range s.BookingsOn(sb) {
			if b.Stage == model.Planned && !seen[b] && s.ShortIn(b, sb.Name) > 0 {
				seen[b] = true
				found = append(found, b)
			}
		}
	}
	slices.SortStableFunc(found, ByStart)
	return found
}

func (s *State) anyUnassigned(sb *model.SubBlock) bool {
	g := s.Index.Grouped.Get(sb.Key())
	return g != nil && !noWorse(nil, s.assignments(g))
}

// Risks returns the bookings that failed, retired or closed hosts have left short, or will unless hosts come back, soonest first.
func (s *State) Risks() []*model.Booking {
	var risks []*model.Booking
	seen := map[*model.Booking]bool{}
	for sb := range s.Index.Impaired.Under("") {
		for b := range s.PromisesOn(sb) {
			if !seen[b] && s.Shortfall(b) > 0 {
				risks = append(risks, b)
			}
			seen[b] = true
		}
	}
	slices.SortStableFunc(risks, ByStart)
	return risks
}

// Shortfalls returns the Shortfall of each booking that has one.
func (s *State) Shortfalls() map[model.BookingID]int {
	shortfalls := map[model.BookingID]int{}
	for _, b := range s.Risks() {
		shortfalls[b.ID] = s.Shortfall(b)
	}
	return shortfalls
}

// ShorterThan returns the bookings that lack more hosts than they did.
func (s *State) ShorterThan(shortfalls map[model.BookingID]int) []*model.Booking {
	return slices.DeleteFunc(s.Risks(), func(b *model.Booking) bool { return s.Shortfall(b) <= shortfalls[b.ID] })
}
