package instance

import (
	"slices"

	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/zone/model"
	"github.com/berth/berth/internal/core/zone/state"
)

// StartingNow returns an instance as it would be if it started now, but for its host.
func StartingNow(tx *state.Tx, like *model.Instance) *model.Instance {
	in := *like
	in.Slice, in.EndsAt = tx.SliceFor(in.Spec.MachineType), in.Window(tx.Now).End
	return &in
}

// MostThatCouldRun returns a cheap bound on how many instances like this one could start now, up to enough.
func MostThatCouldRun(tx *state.Tx, like *model.Instance, enough int) (hosts int) {
	in := StartingNow(tx, like)
	p := tx.Calendars[in.Pool()]
	switch {
	case p == nil && tx.Env.InventPools:
		return enough
	case p == nil:
		return 0
	case in.Slice.IsSet():
		return enough // only a trial tells what the carriers have left
	case in.Model == model.Spot:
		return min(enough, HostsForSpots(tx.State, in.Pool()))
	case in.Affinity.OnDemand && in.EndsAt > tx.Now:
		hosts = p.ForSale(OwnBooking(tx, in).Occupied())
	}
	return min(enough, hosts+ReservedRoom(tx.State, in))
}

// HostsForSpots returns at least as many as spot instances could have now, unbooked or lent.
func HostsForSpots(s *state.State, pool model.PoolID) (hosts int) {
	for _, r := range spotRooms(s, pool) {
		hosts += max(0, r.hosts)
	}
	for r := range s.Index.Lending.Lenders.Under(string(pool) + state.Sep) {
		for _, share := range s.BookingOf(r).NumberedShares() {
			hosts += len(share.Hosts) - s.InUseIn(r, share.SubBlock) - s.Index.Lending.Borrowed.Get(state.LentShare(r.Key(), share.SubBlock))
		}
	}
	return hosts
}

// ReservedRoom returns at least as many instances like this one as reservations have room for.
func ReservedRoom(s *state.State, in *model.Instance) (count int) {
	var found []*model.Reservation
	for _, t := range in.Affinity.Targets {
		if r := state.Reservations.In(s).Get(t.Project + "/" + t.Reservation); r != nil && r.UsableBy(in.Project) {
			found = append(found, r)
		}
	}
	for _, machineType := range slices.Compact([]string{in.Spec.MachineType, in.Pool().MachineType()}) {
		if in.TakesAny() {
			found = slices.AppendSeq(found, s.Index.Automatic.Under(machineType+state.Sep+in.Project+state.Sep))
		}
	}
	for _, r := range found {
		if r.Admits(in) && s.BookingOf(r).Stage == model.Started {
			count += max(0, r.Count*max(1, r.Machine.GPUs/max(1, in.Spec.GPUs))-s.InUse(r)-idleAndFailed(s, r))
		}
	}
	return count
}

// idleAndFailed returns how many of a running reservation's hosts or slices are not in use, and cannot be.
func idleAndFailed(s *state.State, r *model.Reservation) int {
	b := s.BookingOf(r)
	count := b.Count() - b.NamedCount()
	for _, share := range b.NumberedShares() {
		sb := s.SubBlock(b.Pool, share.SubBlock)
		if sb.Usable() == len(sb.Hosts) {
			continue
		}
		for host, held := range share.EachHost {
			if sb.Host(host).Fault != nil {
				count += max(0, held-len(s.ConsumersOn(r, host)))
			}
		}
	}
	return count
}

// AreaFor returns where an instance's policy has it run.
func AreaFor(s *state.State, in *model.Instance) model.Area {
	if !in.Placement.IsStrict() {
		return model.Area{}
	}
	area := model.Area{Within: in.Placement.Within}
	if beside := s.BesidePeers(in); beside != nil {
		area.Name = area.Within.Of(beside)
	}
	return area
}

// MostUnbookedIn returns how many of a pool's hosts in one area have no booking now.
func MostUnbookedIn(s *state.State, pool model.PoolID, area model.Area) (most int) {
	p, totals := s.Calendars[pool], map[string]int{}
	for i, subBlock := range p.Names {
		if hosts := p.Slack(i, timeline.Window{Start: s.Now, End: s.Now + 1}); hosts > 0 {
			name := area.Within.Of(s.SubBlock(pool, subBlock))
			totals[name] += hosts
			most = max(most, totals[name])
		}
	}
	if area.Name != "" {
		return totals[area.Name]
	}
	return most
}
