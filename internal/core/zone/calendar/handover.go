package calendar

import (
	"cmp"
	"slices"

	"github.com/berth/berth/internal/base/bit"
	"github.com/berth/berth/internal/base/hostlist"
	"github.com/berth/berth/internal/core/zone/model"
	"github.com/berth/berth/internal/core/zone/state"
)

// withNames returns b with a name for every host that can be found. The preferred hosts
// come first, then those that will be clear of work, then those with no maintenance ahead and no spot instance on them.
func withNames(tx *state.Tx, b *model.Booking, prefer []model.Slot) *model.Booking {
	return namedFor(tx, tx.TenantsOf(b), b, prefer)
}

// namedFor is withNames for a booking whose tenants cannot be looked up yet.
func namedFor(tx *state.Tx, tenants model.Tenants, b *model.Booking, prefer []model.Slot) *model.Booking {
	b = b.Clone()
	if b.Stage == model.Planned {
		b.Stage = model.Named
	}
	w := b.Occupied().From(tx.Now)
	preferred := map[string]bool{}
	for _, s := range prefer {
		preferred[s.Host] = true
	}
	for i := range b.Plan {
		share := &b.Plan[i]
		missing := share.Count - len(share.Hosts)
		if missing == 0 {
			continue
		}
		sb := tx.SubBlock(b.Pool, share.SubBlock)
		var byCost [1 + 4*(timedWork+1)][]string
		for _, host := range tx.FreeHosts(sb, w) {
			cost := 0
			if !preferred[host] {
				cost = 1 + 2*bit.Of(sb.HasMaintenance(host, w)) + bit.Of(tx.InstanceOn(host) != nil)
				cost += 4 * int(obstacleOn(state.HostWork.In(tx).Get(host), tenants, w.Start))
			}
			byCost[cost] = append(byCost[cost], host)
		}
		free := slices.Concat(byCost[:]...)
		share.Hosts = slices.Concat(share.Hosts, free[:min(missing, len(free))])
		slices.SortFunc(share.Hosts, hostlist.Compare)
	}
	return b
}

// NameHosts gives a planned booking its hosts on the clock. Its plan was made before anyone knew what would be running there.
func NameHosts(tx *state.Tx, b *model.Booking) {
	if b.Slice.IsSet() {
		b = b.Clone()
		b.Stage = model.Named
		tx.Put(onCarriers(tx.State, b))
		return
	}
	tx.Put(withNames(tx, b, nil))
	MoveToClearHosts(tx, b.Key())
}

// Started returns b in its holder's hands. A reservation's blocks and sub-blocks have numbers.
func Started(tx *state.Tx, b *model.Booking) *model.Booking {
	b = b.Clone()
	b.Stage = model.Started
	if b.Slice.IsSet() {
		return onCarriers(tx.State, b)
	}
	if b.Holder.Kind == model.ReservationHolder {
		numberShares(tx.State, b)
	}
	return b
}

// numberShares gives labels to the shares that have hosts and no label yet. It changes b in place.
func numberShares(s *state.State, b *model.Booking) {
	blockOf := func(share *model.Share) string {
		return s.SubBlock(b.Pool, share.SubBlock).Block
	}
	labels, lastIn, last := map[string]model.Label{}, map[int]int{}, 0
	for i := range b.Plan {
		if share := &b.Plan[i]; share.SubBlockLabel.Number > 0 {
			labels[blockOf(share)] = share.BlockLabel
			lastIn[share.BlockLabel.Number] = max(lastIn[share.BlockLabel.Number], share.SubBlockLabel.Number)
			last = max(last, share.BlockLabel.Number)
		}
	}
	for i := range b.Plan {
		share := &b.Plan[i]
		if share.SubBlockLabel.Number > 0 || len(share.Hosts) == 0 {
			continue
		}
		block := blockOf(share)
		if _, ok := labels[block]; !ok {
			last++
			labels[block] = model.Label{Number: last, Since: s.Now}
		}
		share.BlockLabel = labels[block]
		lastIn[share.BlockLabel.Number]++
		share.SubBlockLabel = model.Label{Number: lastIn[share.BlockLabel.Number], Since: s.Now}
	}
}

// WithoutStaleLabels keeps each block's label for the first block that has it, and one label for each block.
func WithoutStaleLabels(s *state.State, b *model.Booking) *model.Booking {
	b = b.Clone()
	blockOf, labelOf := map[int]string{}, map[string]int{}
	for i := range b.Plan {
		share := &b.Plan[i]
		block, n := s.SubBlock(b.Pool, share.SubBlock).Block, share.BlockLabel.Number
		if n > 0 && cmp.Or(blockOf[n], block) == block && cmp.Or(labelOf[block], n) == n {
			blockOf[n], labelOf[block] = block, n
		} else {
			share.BlockLabel, share.SubBlockLabel = model.Label{}, model.Label{}
		}
	}
	return b
}
