package zone

import (
	"slices"

	"github.com/berth/berth/internal/core/planner"
	"github.com/berth/berth/internal/core/zone/model"
)

// mayLoosen reports whether healing may take a booking beyond the sub-blocks of its shape.
func (s *State) mayLoosen(b *model.Booking) bool {
	return b.Stage == model.Started && b.Shape != planner.Shape{} && s.Settings(b.Pool).HealInBlock
}

// loosen replaces the lost hosts of a dense booking, one by one, from anywhere in its blocks.
func (tx *Tx) loosen(key string) {
	for _, slot := range tx.slotsToHeal(Bookings.In(tx).Get(key)) {
		old, lost := Bookings.In(tx).Get(key), []model.Slot{slot}
		b := old.Without(lost)
		b.Loosened = true
		req := tx.withinBlocks(old, tx.plannerRequest(b, 1, lost))
		req.Shape = planner.Shape{}
		if !tx.swap(b, lost, req, true) {
			return
		}
	}
}

// withinBlocks keeps a request to the blocks that a booking is in.
func (s *State) withinBlocks(b *model.Booking, req planner.Request) planner.Request {
	blocks := map[string]bool{}
	for _, share := range b.Plan {
		blocks[s.SubBlock(b.Pool, share.SubBlock).Block] = true
	}
	return s.confine(b.Pool, req, func(sb *model.SubBlock) bool { return blocks[sb.Block] })
}

// largestShares splits a booking's plan into so many of its largest shares, and the rest.
func largestShares(b *model.Booking, count int) (largest, rest []model.Share) {
	shares := b.Prune().Plan
	slices.SortStableFunc(shares, func(x, y model.Share) int { return y.Count - x.Count })
	return shares[:min(count, len(shares))], shares[min(count, len(shares)):]
}

// tighten takes loosened bookings back towards their shapes, as far as that stops no work. It reports whether any moved.
func (tx *Tx) tighten(pool model.PoolID) (moved bool) {
	for _, b := range slices.Collect(tx.index.Loosened.Under(string(pool) + sep)) {
		if len(b.Plan) > b.Shape.SubBlocks && tx.knowsWork() {
			tx.regroup(b.Key())
			moved = moved || Bookings.In(tx).Get(b.Key()) != b
		}
		if b = Bookings.In(tx).Get(b.Key()).Clone(); len(b.Plan) <= b.Shape.SubBlocks {
			b.Loosened = false
			tx.put(b)
		}
	}
	return moved
}

// knowsWork is false while a sync cannot say what runs.
func (s *State) knowsWork() bool {
	return !slices.ContainsFunc(s.Syncs(), func(sync *model.Sync) bool { return sync.Silent || sync.Failure != "" })
}

// regroup moves the idle hosts outside a booking's largest sub-blocks into those. If that is not enough,
// as after a whole rack has failed, it tries a new sub-block in place of the smallest.
func (tx *Tx) regroup(key string) {
	b := Bookings.In(tx).Get(key)
	home, away := largestShares(b, b.Shape.SubBlocks)
	idle, _ := tx.idleSlots(away)
	for len(idle) > 0 && tx.moveHome(key, home, idle[len(idle)-1:]) {
		idle = idle[:len(idle)-1]
	}
	b = Bookings.In(tx).Get(key)
	home, away = largestShares(b, b.Shape.SubBlocks-1)
	if idle, all := tx.idleSlots(away); all && len(b.Plan) > b.Shape.SubBlocks {
		tx.moveHome(key, home, idle)
	}
}

func (s *State) idleSlots(shares []model.Share) (idle []model.Slot, all bool) {
	count := 0
	for _, share := range shares {
		count += share.Count
		for _, host := range share.Hosts {
			if s.isIdle(host) && s.SubBlockOf(host).Host(host).Fault == nil {
				idle = append(idle, model.Slot{SubBlock: share.SubBlock, Host: host})
			}
		}
	}
	return idle, len(idle) == count
}

// moveHome swaps idle hosts for clear ones that lie within the booking's shape, together with the home shares.
func (tx *Tx) moveHome(key string, home []model.Share, idle []model.Slot) bool {
	old := Bookings.In(tx).Get(key)
	b := old.Without(idle)
	req := tx.avoid(old, noObstacle).limit(tx.withinBlocks(old, tx.plannerRequest(b, len(idle), nil)))
	req.Held = tx.plan(b.Pool, home)
	if !tx.swap(b, idle, req, false) {
		return false
	}
	tx.holdForTurnaround(old, idle)
	return true
}
