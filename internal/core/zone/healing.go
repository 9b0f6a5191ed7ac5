package zone

import (
	"slices"

	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/planner"
)

// mend keeps a pool's promises as far as its hardware allows. It runs whenever
// capacity has failed or come back: running bookings first, then planned ones,
// then the running ones again if that made room.
func (tx *Tx) mend(pool PoolID) {
	tx.capReturned(pool)
	tx.healAll(pool)
	moved := false
	for _, b := range tx.endangered(pool) {
		moved = tx.replan(tx.bookings.Get(b.Key())) || moved
	}
	if moved {
		tx.healAll(pool)
	}
	tx.closeVacancies(pool)
}

func (tx *Tx) healAll(pool PoolID) {
	wounded := slices.Collect(tx.wounded.Under(string(pool) + sep))
	for _, stage := range []BookingStage{Started, Named} {
		for _, b := range wounded {
			if b.Stage == stage {
				tx.heal(b.Key())
			}
		}
	}
}

// wounds returns the slots of a named booking that want a new host: those that never got one, failed
// ones unless the booking keeps them and, until it starts, those whose interconnect is down.
func (s *State) wounds(b *Booking) []slot {
	if b.Stage == Planned {
		return nil
	}
	var wounds []slot
	for _, share := range b.Plan {
		if missing := share.Count - len(share.Hosts); missing > 0 {
			wounds = append(wounds, slices.Repeat([]slot{{subBlock: share.SubBlock}}, missing)...)
		}
		if s.damaged.Len() == 0 || b.KeepsFailed && b.Stage == Started {
			continue
		}
		if sb := s.damaged.Get(subBlockKey(b.Pool, share.SubBlock)); sb != nil {
			for _, host := range share.Hosts {
				if fault := sb.Host(host).Fault; fault != nil && fault.SwapAt == 0 || b.cutOffIn(sb) {
					wounds = append(wounds, slot{share.SubBlock, host})
				}
			}
		}
	}
	return wounds
}

// cutOffIn reports whether the booking has yet to start, and would start without the sub-block's interconnect.
func (b *Booking) cutOffIn(sb *SubBlock) bool {
	return b.Stage == Named && sb.Interconnect.Fault != nil
}

// heal replaces all of a booking's wounds at once if it can, since a dense booking may
// leave a sub-block only whole. Failing that, it replaces what it can.
func (tx *Tx) heal(key string) {
	b := tx.bookings.Get(key)
	had := b.named()
	if had < b.Count() {
		tx.grant(b, planner.Grant{}, nil) // takes what has come back in the sub-blocks it was promised
	}
	wounds := tx.wounds(tx.bookings.Get(key))
	if len(wounds) > 0 && !tx.replace(key, wounds, false) && !tx.renameElsewhere(key) {
		for _, group := range bySubBlock(wounds) {
			if len(group) < len(wounds) && tx.replace(key, group, false) {
				continue
			}
			for len(group) > 0 && tx.replace(key, group[:1], true) {
				group = group[1:]
			}
		}
	}
	if b = tx.bookings.Get(key); b.Stage == Started && b.named() > had {
		tx.deliver(tx.reservationOf(b))
	}
}

// renameElsewhere moves a dense booking that has names but has not started, whole and in its promised shape.
func (tx *Tx) renameElsewhere(key string) bool {
	old := tx.bookings.Get(key)
	if old.Stage != Named || old.Shape == (planner.Shape{}) {
		return false
	}
	planned := old.unnamed()
	tx.put(planned)
	moved := tx.moveWhole(planned, old.Shape)
	if !moved {
		tx.put(old)
	}
	return moved
}

// replace swaps the lost slots for free hosts, from the same sub-block if it can,
// and moves their instances. It changes nothing if it cannot swap them all.
func (tx *Tx) replace(key string, lost []slot, repack bool) bool {
	old := tx.bookings.Get(key)
	b := old.without(lost)
	req := tx.ask(b, len(lost), lost)
	req.Mending = true
	p := tx.pools[b.Pool]
	calendar := p.Clone()
	for _, s := range lost {
		if s.host == "" {
			calendar.Remove(planner.Plan{{SubBlock: p.index[s.subBlock], Count: 1}}, b.occupied())
		}
	}
	grant, ok := tx.mendingGrant(calendar, b.Pool, req, p.index[lost[0].subBlock], repack)
	if !ok {
		return false
	}
	b = tx.grant(b, grant, nil)
	if b.Stage != Started {
		return true
	}
	fresh := b.without(slices.DeleteFunc(old.slots(), func(s slot) bool { return slices.Contains(lost, s) })).slots()
	for _, s := range lost {
		if moved := tx.onHost.Get(s.host); moved != nil {
			i := max(0, slices.IndexFunc(fresh, func(f slot) bool { return f.subBlock == s.subBlock }))
			in := *moved
			in.SubBlock, in.Host = fresh[i].subBlock, fresh[i].host
			fresh = slices.Delete(fresh, i, i+1)
			tx.put(&in)
		}
	}
	return true
}

// mendingGrant looks near the given sub-block. Mending is tried again whenever
// capacity returns, so it re-packs on a smaller budget than a new booking.
func (tx *Tx) mendingGrant(calendar *planner.Pool, pool PoolID, req planner.Request, near int, repack bool) (planner.Grant, bool) {
	if plan := calendar.FitNear(req, near); plan != nil {
		return planner.Grant{Plan: plan}, true
	}
	if !repack || tx.placements >= planner.MaxPlacements {
		return planner.Grant{}, false
	}
	grant, ok := calendar.Repack(req, tx.movable(pool))
	// An attempt costs something even if it gives up before placing anything.
	tx.placements += max(grant.Placements, planner.MaxPlacements/32)
	return grant, ok
}

// endangered returns the planned bookings in sub-blocks that failures have left oversold, soonest first.
func (s *State) endangered(pool PoolID) []*Booking {
	p, seen := s.pools[pool], map[*Booking]bool{}
	var found []*Booking
	for sb := range s.damaged.Under(subBlockKey(pool, "")) {
		if p.Slack(p.index[sb.Name], timeline.Window{Start: s.Now, End: timeline.Forever}) >= 0 {
			continue
		}
		for b := range s.BookingsOn(sb) {
			if b.Stage == Planned && !seen[b] && p.Slack(p.index[sb.Name], b.occupied()) < 0 {
				seen[b] = true
				found = append(found, b)
			}
		}
	}
	slices.SortStableFunc(found, byStart)
	return found
}

// replan moves a planned booking out of a shortfall, whole and in its promised shape.
// One that has no shape to keep and cannot move whole moves what it can.
func (tx *Tx) replan(old *Booking) bool {
	if tx.Shortfall(old) == 0 {
		return false // an earlier move has made room
	}
	if tx.moveWhole(old, old.Shape) {
		return true
	}
	moved := false
	for _, share := range old.Plan {
		for tx.relieve(old.Key(), share.SubBlock) {
			moved = true
		}
	}
	return moved
}

// moveWhole places a planned booking anew, within a shape.
func (tx *Tx) moveWhole(old *Booking, shape planner.Shape) bool {
	plan, calendar := tx.plan(old.Pool, old.Plan), tx.pools[old.Pool].Clone()
	calendar.Remove(plan, old.occupied())
	b := old.clone()
	b.Plan, b.Shape = nil, shape
	req := tx.ask(b, old.Count(), nil)
	req.Mending, req.Except = true, old.Key()
	if shape == (planner.Shape{}) {
		req.Prefer = plan
	}
	grant, ok := tx.mendingGrant(calendar, b.Pool, req, plan[0].SubBlock, true)
	if ok {
		tx.grant(b, grant, nil)
	}
	return ok
}

// relieve moves one host of a planned booking out of an oversold sub-block.
func (tx *Tx) relieve(key, subBlock string) bool {
	b := tx.bookings.Get(key)
	p := tx.pools[b.Pool]
	if b.share(subBlock) == nil || p.Slack(p.index[subBlock], b.occupied()) >= 0 {
		return false
	}
	b = b.without([]slot{{subBlock: subBlock}})
	req := tx.ask(b, 1, nil)
	req.Mending = true
	plan := p.FitNear(req, p.index[subBlock])
	if plan != nil {
		tx.grant(b, planner.Grant{Plan: plan}, nil)
	}
	return plan != nil
}

// Shortfall returns how many hosts a booking lacks, or may lack at its start. Planned
// bookings that share a shortfall each show all of it.
func (s *State) Shortfall(b *Booking) int {
	p, n := s.pools[b.Pool], 0
	for _, share := range b.Plan {
		if b.Stage == Planned {
			n += min(share.Count, max(0, -p.Slack(p.index[share.SubBlock], b.occupied())))
			continue
		}
		sb := s.subBlocks.Get(subBlockKey(b.Pool, share.SubBlock))
		n += share.Count
		for _, host := range share.Hosts {
			n -= btoi(sb.Host(host).Fault == nil && !b.cutOffIn(sb))
		}
	}
	return n
}

// Risks returns the bookings that failed or retired hardware has left short, or will unless hosts come back, soonest first.
func (s *State) Risks() []*Booking {
	var risks []*Booking
	seen := map[*Booking]bool{}
	for sb := range s.damaged.Under("") {
		for b := range s.BookingsOn(sb) {
			if !seen[b] && b.Holder.IsTenant() && s.Shortfall(b) > 0 {
				risks = append(risks, b)
			}
			seen[b] = true
		}
	}
	slices.SortStableFunc(risks, byStart)
	return risks
}
