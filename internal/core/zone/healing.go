package zone

import (
	"cmp"
	"maps"
	"slices"

	"github.com/berth/berth/internal/base/bit"
	"github.com/berth/berth/internal/base/record"
	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/planner"
	"github.com/berth/berth/internal/core/zone/model"
)

// healPools is the reactor that heals the pools in which capacity has failed or come back. It passes over its own changes.
func (tx *Tx) healPools() {
	for _, pool := range tx.shakenPools(tx.unread("healing")) {
		tx.healPool(pool)
	}
	tx.unread("healing")
}

// shakenPools returns the pools in which some changes may have left a booking short, or have made room to mend one.
func (s *State) shakenPools(changes []record.Change) []model.PoolID {
	pools := map[model.PoolID]bool{}
	for _, c := range changes {
		switch r := cmp.Or(c.Old, c.New).(type) {
		case *model.Booking:
			_, b := bookingChange(c)
			if b != nil && b.Stage != model.Planned && b.NamedCount() < b.Count() || givesBack(c) {
				pools[r.Pool] = true
			}
		case *model.SubBlock:
			pools[r.Pool] = true
		case *model.PoolSettings:
			pools[r.Pool] = true
		case *model.HostWork:
			if s.index.NeedHealing.Len() > 0 {
				pools[r.Pool] = true
			}
		}
	}
	if s.index.Loosened.Len() > 0 {
		for key := range s.reservationsInUse(changes) {
			if r := Reservations.In(s).Get(key); r != nil && s.BookingOf(r).Loosened {
				pools[r.Pool()] = true
			}
		}
	}
	return slices.DeleteFunc(slices.Sorted(maps.Keys(pools)), func(pool model.PoolID) bool { return s.pools[pool] == nil })
}

// healPool keeps a pool's promises as far as its hardware allows: running bookings first, then planned ones,
// then the running ones again if that made room.
func (tx *Tx) healPool(pool model.PoolID) {
	tx.healNamed(pool)
	moved := false
	for _, b := range tx.oversold(pool) {
		moved = tx.replan(Bookings.In(tx).Get(b.Key())) || moved
	}
	if tx.tighten(pool) || moved {
		tx.healNamed(pool)
	}
	if tx.index.Sliced.Loads.Len() > 0 {
		tx.tendCarriers()
		tx.rescueSlices(pool)
		tx.tendCarriers()
	}
}

func (tx *Tx) healNamed(pool model.PoolID) {
	bookings := slices.Collect(tx.index.NeedHealing.Under(string(pool) + sep))
	for _, stage := range []model.BookingStage{model.Started, model.Named} {
		for _, b := range bookings {
			if b.Stage == stage {
				tx.heal(b.Key())
			}
		}
	}
}

// slotsToHeal returns the slots of a named booking that want a new host: those that never got one, failed
// ones unless the booking keeps them and, until it starts, those whose interconnect is down.
func (s *State) slotsToHeal(b *model.Booking) []model.Slot {
	if b.Stage == model.Planned {
		return nil
	}
	var lost []model.Slot
	for _, share := range b.Plan {
		if missing := share.Count - len(share.Hosts); missing > 0 {
			lost = append(lost, slices.Repeat([]model.Slot{{SubBlock: share.SubBlock}}, missing)...)
		}
		if s.index.Impaired.Len() == 0 || b.KeepsFailed && b.Stage == model.Started {
			continue
		}
		if sb := s.index.Impaired.Get(model.SubBlockKey(b.Pool, share.SubBlock)); sb != nil {
			for _, host := range share.Hosts {
				if fault := sb.Host(host).Fault; fault != nil && fault.SwapAt == 0 || b.CutOffIn(sb) {
					lost = append(lost, model.Slot{SubBlock: share.SubBlock, Host: host})
				}
			}
		}
	}
	return lost
}

// heal replaces all of a booking's lost hosts at once if it can, since a dense booking may
// leave a sub-block only whole. Failing that, it replaces what it can.
func (tx *Tx) heal(key string) {
	b := Bookings.In(tx).Get(key)
	if b.NamedCount() < b.Count() {
		tx.grant(b, planner.Grant{}, nil) // takes what has come back in the sub-blocks it was promised
	}
	lost := tx.slotsToHeal(Bookings.In(tx).Get(key))
	if len(lost) > 0 && !tx.replace(key, lost, false) && !tx.renameElsewhere(key) {
		for _, group := range bySubBlock(lost) {
			if len(group) < len(lost) && tx.replace(key, group, false) {
				continue
			}
			for len(group) > 0 && tx.replace(key, group[:1], true) {
				group = group[1:]
			}
		}
	}
	if tx.mayLoosen(b) {
		tx.loosen(key)
	}
}

// renameElsewhere moves a dense booking that has names but has not started, whole and in its promised shape.
func (tx *Tx) renameElsewhere(key string) bool {
	old := Bookings.In(tx).Get(key)
	if old.Stage != model.Named || old.Shape == (planner.Shape{}) {
		return false
	}
	return tx.moveWhole(old.Unnamed(), true)
}

// replace swaps the lost slots for free hosts, from the same sub-block if it can.
// It changes nothing if it cannot swap them all.
func (tx *Tx) replace(key string, lost []model.Slot, repack bool) bool {
	old := Bookings.In(tx).Get(key)
	b := old.Without(lost)
	req := tx.plannerRequest(b, len(lost), lost)
	if b.Loosened {
		home, _ := largestShares(b, b.Shape.SubBlocks)
		req = tx.withinBlocks(old, req)
		req.Held = tx.plan(b.Pool, home)
	}
	return tx.swap(b, lost, req, repack)
}

// swap stores a booking that is without its lost slots, with the hosts that a request finds in their place.
func (tx *Tx) swap(b *model.Booking, lost []model.Slot, req planner.Request, repack bool) bool {
	req.Healing = true
	p := tx.pools[b.Pool]
	calendar := p.Clone()
	for _, s := range lost {
		if s.Host == "" {
			calendar.Remove(planner.Plan{{SubBlock: p.index[s.SubBlock], Count: 1}}, b.Occupied())
		}
	}
	grant, ok := tx.healingGrant(calendar, b, req, p.index[lost[0].SubBlock], repack)
	if ok {
		tx.grant(b, grant, nil)
	}
	return ok
}

// healingGrant looks near the given sub-block. Healing is tried again whenever
// capacity returns, so it re-packs on a smaller budget than a new booking.
func (tx *Tx) healingGrant(calendar *planner.Pool, b *model.Booking, req planner.Request, near int, mayRepack bool) (planner.Grant, bool) {
	return tx.placeClear(b, req, func(req planner.Request, repack bool) (planner.Grant, bool) {
		if plan := calendar.FitNear(req, near); plan != nil {
			return planner.Grant{Plan: plan}, true
		}
		if !repack || !mayRepack || tx.effort.placements >= planner.MaxPlacements {
			return planner.Grant{}, false
		}
		grant, ok := calendar.Repack(req, tx.movable(b.Pool))
		// An attempt costs something even if it gives up before placing anything.
		tx.effort.placements += max(grant.Placements, planner.MaxPlacements/32)
		return grant, ok
	})
}

// oversold returns the planned bookings in sub-blocks that failures have left oversold, soonest first.
func (s *State) oversold(pool model.PoolID) []*model.Booking {
	p, seen := s.pools[pool], map[*model.Booking]bool{}
	var found []*model.Booking
	for sb := range s.index.Impaired.Under(model.SubBlockKey(pool, "")) {
		if p.Slack(p.index[sb.Name], timeline.Window{Start: s.Now, End: timeline.Forever}) >= 0 {
			continue
		}
		for b := range s.BookingsOn(sb) {
			if b.Stage == model.Planned && !seen[b] && p.Slack(p.index[sb.Name], b.Occupied()) < 0 {
				seen[b] = true
				found = append(found, b)
			}
		}
	}
	slices.SortStableFunc(found, ByStart)
	return found
}

// replan moves a planned booking out of a shortfall, whole and in its promised shape.
// One that has no shape to keep and cannot move whole moves what it can.
func (tx *Tx) replan(old *model.Booking) bool {
	if tx.Shortfall(old) == 0 {
		return false // an earlier move has made room
	}
	if tx.moveWhole(old, true) {
		return true
	}
	moved := false
	for _, share := range old.Plan {
		for tx.moveOneHost(old.Key(), share.SubBlock) {
			moved = true
		}
	}
	return moved
}

// findHosts moves bookings that have just given up their hosts' names out of any shortfall, and reports whether all got out.
func (tx *Tx) findHosts(keys []string) bool {
	for _, key := range keys {
		if b := Bookings.In(tx).Get(key); b.Stage == model.Planned {
			if tx.replan(b); tx.Shortfall(Bookings.In(tx).Get(key)) > 0 {
				return false
			}
		}
	}
	return true
}

// moveWhole places a planned booking anew, within its shape, or changes nothing. Only healing may use spares.
func (tx *Tx) moveWhole(old *model.Booking, healing bool) bool {
	return tx.succeeds(func(tx *Tx) bool {
		plan := tx.plan(old.Pool, old.Plan)
		tx.delete(old)
		b := old.Clone()
		b.Plan = nil
		req := tx.plannerRequest(b, old.Count(), nil)
		req.Healing = healing
		if b.Shape == (planner.Shape{}) {
			req.Prefer = plan
		}
		grant, ok := tx.healingGrant(tx.pools[b.Pool].Pool, b, req, plan[0].SubBlock, true)
		if ok {
			tx.grant(b, grant, nil)
		}
		return ok
	})
}

// moveOneHost moves one host of a planned booking out of an oversold sub-block.
func (tx *Tx) moveOneHost(key, subBlock string) bool {
	b := Bookings.In(tx).Get(key)
	p := tx.pools[b.Pool]
	if b.Share(subBlock) == nil || p.Slack(p.index[subBlock], b.Occupied()) >= 0 {
		return false
	}
	b = b.Without([]model.Slot{{SubBlock: subBlock}})
	req := tx.plannerRequest(b, 1, nil)
	req.Healing = true
	plan := p.FitNear(req, p.index[subBlock])
	if plan != nil {
		tx.grant(b, planner.Grant{Plan: plan}, nil)
	}
	return plan != nil
}

// Shortfall returns how many hosts or slices a booking lacks, or may lack at its start. Planned
// bookings that share a shortfall each show all of it.
func (s *State) Shortfall(b *model.Booking) int {
	p, n := s.pools[b.Pool], 0
	if b.Slice.IsSet() {
		for _, share := range b.Carriers {
			n += share.Count * s.Shortfall(s.carrier(share.Carrier))
		}
		return n
	}
	for _, share := range b.Plan {
		if b.Stage == model.Planned {
			n += min(share.Count, max(0, -p.Slack(p.index[share.SubBlock], b.Occupied())))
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
	for sb := range s.index.Impaired.Under("") {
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

// bySubBlock groups slots, in order of first appearance.
func bySubBlock(slots []model.Slot) [][]model.Slot {
	var groups [][]model.Slot
	index := map[string]int{}
	for _, s := range slots {
		i, ok := index[s.SubBlock]
		if !ok {
			i = len(groups)
			index[s.SubBlock] = i
			groups = append(groups, nil)
		}
		groups[i] = append(groups[i], s)
	}
	return groups
}
