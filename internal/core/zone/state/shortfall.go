package state

import (
	"slices"

	"github.com/berth/berth/internal/base/bit"
	"github.com/berth/berth/internal/core/zone/model"
)

// SlotsToHeal returns the slots of a named booking that want a new host: those that never got one, failed
// ones unless the booking keeps them and, until it starts, those whose interconnect is down.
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
				if fault := sb.Host(host).Fault; fault != nil && fault.SwapAt == 0 || b.CutOffIn(sb) {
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
	p, n := s.Calendars[b.Pool], 0
	if b.Slice.IsSet() {
		for _, share := range b.Carriers {
			n += share.Count * s.Shortfall(s.Carrier(share.Carrier))
		}
		return n
	}
	for _, share := range b.Plan {
		if b.Stage == model.Planned {
			n += min(share.Count, max(0, -p.Slack(p.IndexOf[share.SubBlock], b.Occupied())))
			continue
		}
		sb := s.SubBlock(b.Pool, share.SubBlock)
		n += share.Count
		for _, host := range share.Hosts {
			n -= bit.Of(sb.Host(host).Fault == nil && !b.CutOffIn(sb))
		}
	}
	return n
}

// Risks returns the bookings that failed or retired hardware has left short, or will unless hosts come back, soonest first.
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
