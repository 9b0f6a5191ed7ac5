package state

import (
	"slices"

	"github.com/berth/berth/internal/base/record"
	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/zone/model"
)

// Consumed returns the reservation that an instance runs in, with the share that
// holds its host. Both are nil if it runs in none.
func (s *State) Consumed(in *model.Instance) (*model.Reservation, *model.Share) {
	r := Reservations.In(s).Get(in.Reservation)
	if r == nil {
		return nil, nil
	}
	return r, s.BookingOf(r).Share(in.SubBlock)
}

// TenureEnd returns when a running instance's right to its host ends.
func (s *State) TenureEnd(in *model.Instance) timeline.Time {
	if r := Reservations.In(s).Get(in.Reservation); r != nil {
		return s.BookingOf(r).Window.End
	}
	return in.EndsAt
}

// Consumers returns the instances that run in a reservation.
func (s *State) Consumers(r *model.Reservation) []*model.Instance {
	return slices.Collect(s.Index.Consumers.Under(r.Key() + Sep))
}

// Utilizations returns how many instances each managed service runs in a reservation.
func (s *State) Utilizations(r *model.Reservation) (byService map[string]int) {
	if !r.ServiceSharing && r.Machine.GPUs > 0 {
		return nil
	}
	for in := range s.Index.Consumers.Under(r.Key() + Sep) {
		if in.Service != "" {
			if byService == nil {
				byService = map[string]int{}
			}
			byService[in.Service]++
		}
	}
	return byService
}

// InUse returns how many of a reservation's hosts or slices run an instance.
func (s *State) InUse(r *model.Reservation) int {
	total := 0
	for n := range s.countsOfUse(r).Under(r.Key() + Sep) {
		total += n
	}
	return total
}

// InUseIn is InUse for the reservation's part of a sub-block.
func (s *State) InUseIn(r *model.Reservation, subBlock string) int {
	return s.countsOfUse(r).Get(r.Key() + Sep + subBlock)
}

func (s *State) countsOfUse(r *model.Reservation) record.Table[int] {
	if r.Slice.IsSet() {
		return s.Index.Sliced.InstancesIn
	}
	return s.Index.InUse
}

// IsUsed reports whether a running reservation's tenants have anything on it, or wait for hosts that it has lent.
func (s *State) IsUsed(r *model.Reservation) bool {
	b := s.BookingOf(r)
	waits := func(sync *model.Sync) bool { return Demands.In(s).Get(sync.Scheduler+"/"+r.Key()) != nil }
	return s.InUse(r) > 0 || s.hasOwnWork(b) || r.Lends() && slices.ContainsFunc(s.Syncs(), waits)
}
