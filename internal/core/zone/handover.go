package zone

import (
	"slices"

	"github.com/berth/berth/internal/base/bit"
	"github.com/berth/berth/internal/base/hostlist"
	"github.com/berth/berth/internal/core/zone/model"
)

// named returns b with a name for every host that can be found. The preferred hosts
// come first, then those that will be clear of work, then those with no maintenance ahead and no spot instance on them.
func (tx *Tx) named(b *model.Booking, prefer []model.Slot) *model.Booking {
	return tx.namedFor(tx.TenantsOf(b), b, prefer)
}

// namedFor is named for a booking whose tenants cannot be looked up yet.
func (tx *Tx) namedFor(tenants model.Tenants, b *model.Booking, prefer []model.Slot) *model.Booking {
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
		for _, host := range tx.freeHosts(sb, w) {
			cost := 0
			if !preferred[host] {
				cost = 1 + 2*bit.Of(sb.HasMaintenance(host, w)) + bit.Of(tx.InstanceOn(host) != nil)
				cost += 4 * int(obstacleOn(HostWork.In(tx).Get(host), tenants, w.Start))
			}
			byCost[cost] = append(byCost[cost], host)
		}
		free := slices.Concat(byCost[:]...)
		share.Hosts = slices.Concat(share.Hosts, free[:min(missing, len(free))])
		slices.SortFunc(share.Hosts, hostlist.Compare)
	}
	return b
}

// name gives a planned booking its hosts on the clock. Its plan was made before anyone knew what would be running there.
func (tx *Tx) name(b *model.Booking) {
	if b.Slice.IsSet() {
		b = b.Clone()
		b.Stage = model.Named
		tx.put(tx.onCarriers(b))
		return
	}
	tx.put(tx.named(b, nil))
	tx.moveToClearHosts(b.Key())
}

// started returns b in its holder's hands. A reservation's blocks and sub-blocks have numbers.
func (tx *Tx) started(b *model.Booking) *model.Booking {
	b = b.Clone()
	b.Stage = model.Started
	if b.Slice.IsSet() {
		return tx.onCarriers(b)
	}
	if b.Holder.Kind == model.ReservationHolder {
		tx.numberShares(b)
	}
	return b
}

// numberShares gives labels to the shares that have hosts and no label yet. It changes b in place.
func (s *State) numberShares(b *model.Booking) {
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
