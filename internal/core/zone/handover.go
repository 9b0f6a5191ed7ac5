package zone

import (
	"fmt"
	"slices"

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
				cost = 1 + 2*btoi(sb.HasMaintenance(host, w)) + btoi(tx.InstanceOn(host) != nil)
				cost += 4 * int(obstacleOn(tx.hostWork.Get(host), tenants, w.Start))
			}
			byCost[cost] = append(byCost[cost], host)
		}
		free := slices.Concat(byCost[:]...)
		if len(free) < missing {
			tx.poolsToHeal[b.Pool] = true
		}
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
	if moved := tx.bookings.Get(b.Key()); moved.Stage == model.Started {
		tx.deliver(tx.ReservationOf(moved))
	}
}

// started returns b in its holder's hands: spot instances that it does not lend to have left its hosts, and
// a reservation's blocks and sub-blocks have numbers.
func (tx *Tx) started(b *model.Booking) *model.Booking {
	b = b.Clone()
	b.Stage = model.Started
	if b.Slice.IsSet() {
		return tx.onCarriers(b)
	}
	for _, s := range b.Slots() {
		if in := tx.InstanceOn(s.Host); in != nil && (in.Lender != b.Holder.Key() || tx.ReservationOf(b) == nil) {
			tx.preempt(s.Host)
		}
	}
	if b.Holder.Kind == model.ReservationHolder {
		tx.numberShares(b)
	}
	return b
}

// numberShares gives labels to the shares that have hosts and no label yet. It changes b in place.
func (tx *Tx) numberShares(b *model.Booking) {
	blockOf := func(share *model.Share) string {
		return tx.SubBlock(b.Pool, share.SubBlock).Block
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
			labels[block] = model.Label{Number: last, Since: tx.Now}
		}
		share.BlockLabel = labels[block]
		lastIn[share.BlockLabel.Number]++
		share.SubBlockLabel = model.Label{Number: lastIn[share.BlockLabel.Number], Since: tx.Now}
	}
}

// start hands a booking over on the clock. Only a request's booking, or a carrier, starts later than it was made.
func (tx *Tx) start(b *model.Booking) {
	tx.put(tx.started(b))
	tx.deliver(tx.ReservationOf(b))
}

func (tx *Tx) expire(b *model.Booking) {
	if r := tx.ReservationOf(b); r != nil {
		tx.removeReservation(r)
	} else {
		tx.release(b)
	}
}

// release gives a booking's hosts back. The caller decides which of them are held for a turnaround.
func (tx *Tx) release(b *model.Booking) {
	tx.delete(b)
	tx.poolsToHeal[b.Pool] = true
}

// deliver records what a started reservation has been given, at its start and when
// it is topped up, and lets instances move in. A booking that is no reservation's passes nil.
func (tx *Tx) deliver(res *model.Reservation) {
	if res == nil {
		return
	}
	if old := tx.requestFor(res); old != nil && old.Stage != model.Fulfilled {
		r, stage := *old, model.Fulfilled
		r.Delivered = max(r.Delivered, min(r.Count, tx.BookingOf(res).NamedCount()))
		note := ""
		if r.Delivered < r.Count {
			stage = model.PartlyFulfilled
			note = fmt.Sprintf("Failed hardware leaves %d of %d %ss. The rest follow as hosts come back.", r.Delivered, r.Count, tx.BookingOf(res).Unit())
		}
		if r.Delivered == 0 {
			stage = model.Failed
		}
		if stage != old.Stage || r.Delivered != old.Delivered {
			tx.setStage(r, stage, note)
		}
	}
	tx.adopt(res)
}
