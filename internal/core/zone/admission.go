package zone

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/berth/berth/internal/base/hostlist"
	"github.com/berth/berth/internal/base/record"
	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/planner"
	"github.com/berth/berth/internal/core/zone/model"
)

// maxPlacements bounds the re-packing that one decision may start, however many
// bookings it makes.
const maxPlacements = 4 * planner.MaxPlacements

// newBooking returns a booking with no hosts yet, under the pool's settings.
func (tx *Tx) newBooking(holder model.Holder, pool model.PoolID, w timeline.Window) *model.Booking {
	settings := tx.Settings(pool)
	return &model.Booking{
		ID: tx.newBookingID(holder), Holder: holder, Pool: pool, Window: w,
		Turnaround: settings.Turnaround, Stage: model.Planned, NameAt: w.Start.Add(-settings.LeadTime),
	}
}

// newBookingID draws nothing from the stream of ids, so a sandbox's resources get the same ones however many bookings are tried.
func (tx *Tx) newBookingID(holder model.Holder) model.BookingID {
	return model.BookingID(record.DerivedID(uint64(tx.ids), holder.String()))
}

// book adds count hosts to b, which may be new, and stores it. It takes the
// preferred hosts if it can.
func (tx *Tx) book(b *model.Booking, count int, dense bool, prefer []model.Slot) (*model.Booking, error) {
	if err := cmp.Or(tx.checkLength(b), tx.usePool(b.Pool)); err != nil {
		return nil, err
	}
	overQuota := tx.checkHostQuota(b, count, b.Window.From(tx.Now))
	p := tx.pools[b.Pool]
	if p == nil {
		return nil, cmp.Or(overQuota, tx.noSuchPool(b, count))
	}
	req := tx.plannerRequest(b, count, prefer)
	if dense {
		req.Shape, req.Prefer = p.GrownShape(req.Held, count), nil
	}
	if overQuota != nil {
		return nil, tx.refuse(b, req, overQuota)
	}
	grant, ok := p.Admit(req, tx.movable(b.Pool))
	tx.placements += grant.Placements
	if !ok {
		return nil, tx.refuse(b, req, nil)
	}
	b = b.Clone()
	b.Shape = req.Shape
	return tx.grant(b, grant, prefer), nil
}

// plannerRequest returns the planner's request for count more hosts for b.
func (tx *Tx) plannerRequest(b *model.Booking, count int, prefer []model.Slot) planner.Request {
	p := tx.pools[b.Pool]
	req := planner.Request{Count: count, Window: b.Occupied().From(tx.Now), Shape: b.Shape, Held: tx.plan(b.Pool, b.Prune().Plan)}
	for _, s := range prefer {
		req.Prefer = append(req.Prefer, planner.Share{SubBlock: p.index[s.SubBlock], Count: 1})
	}
	// With a lead time, hosts have names in the future, and counts alone could
	// promise a booking one host for its first half and another for its second.
	if lead := tx.Settings(b.Pool).LeadTime; lead > 0 {
		req.Limit = func(index int, w timeline.Window) int {
			if w.Start > tx.Now.Add(lead) {
				return MaxSubBlockHosts
			}
			return len(tx.freeHosts(tx.subBlocks.Get(model.SubBlockKey(b.Pool, p.names[index])), w))
		}
	}
	return req
}

// movable lists the planned bookings of a block, or is nil once this decision has re-packed enough.
func (tx *Tx) movable(pool model.PoolID) planner.Movable {
	if tx.placements >= maxPlacements {
		return nil
	}
	return func(block int, after timeline.Time) []planner.Booking { return tx.plannedIn(pool, block, after) }
}

// plannedIn returns a block's planned bookings that end after a time.
func (s *State) plannedIn(pool model.PoolID, block int, after timeline.Time) (bookings []planner.Booking) {
	p, seen := s.pools[pool], map[*model.Booking]bool{}
	first, end := p.SubBlocksOf(block)
	for _, name := range p.names[first:end] {
		for b := range s.bookingsOn.Under(model.SubBlockKey(pool, name) + sep) {
			if b.Stage == model.Planned && b.Occupied().End > after && !seen[b] {
				seen[b] = true
				bookings = append(bookings, planner.Booking{ID: b.Key(), Window: b.Occupied(), Shape: b.Shape, Plan: s.plan(pool, b.Plan)})
			}
		}
	}
	return bookings
}

// grant makes the moves, adds the plan to b, and takes b as far as the clock has come.
func (tx *Tx) grant(b *model.Booking, grant planner.Grant, prefer []model.Slot) *model.Booking {
	tx.move(grant.Moves)
	b = tx.withPlan(b, grant.Plan).Prune()
	if b.NameAt <= tx.Now {
		b = tx.named(b, prefer)
	}
	if b.Window.Start <= tx.Now {
		b = tx.started(b)
	}
	tx.put(b)
	return b
}

func (tx *Tx) move(moves []planner.Booking) {
	for _, m := range moves {
		b := tx.bookings.Get(m.ID).Clone()
		b.Plan = nil
		tx.put(tx.withPlan(b, m.Plan))
		tx.poolsToHeal[b.Pool] = true
	}
}

func (tx *Tx) withPlan(b *model.Booking, plan planner.Plan) *model.Booking {
	b = b.Clone()
	p, held := tx.pools[b.Pool], make(map[string]int, len(b.Plan))
	for i, share := range b.Plan {
		held[share.SubBlock] = i
	}
	for _, add := range plan {
		if i, ok := held[p.names[add.SubBlock]]; ok {
			b.Plan[i].Count += add.Count
		} else {
			b.Plan = append(b.Plan, model.Share{SubBlock: p.names[add.SubBlock], Count: add.Count})
		}
	}
	return b
}

// named returns b with a name for every host that can be found. The preferred hosts
// come first, then those with no maintenance ahead and no spot instance on them.
func (tx *Tx) named(b *model.Booking, prefer []model.Slot) *model.Booking {
	b = b.Clone()
	if b.Stage == model.Planned {
		b.Stage = model.Named
	}
	preferred, w := map[string]bool{}, b.Occupied().From(tx.Now)
	for _, s := range prefer {
		preferred[s.Host] = true
	}
	for i := range b.Plan {
		share := &b.Plan[i]
		missing := share.Count - len(share.Hosts)
		if missing == 0 {
			continue
		}
		sb := tx.subBlocks.Get(model.SubBlockKey(b.Pool, share.SubBlock))
		var byCost [5][]string
		for _, host := range tx.freeHosts(sb, w) {
			cost := 0
			if !preferred[host] {
				cost = 1 + 2*btoi(sb.HasMaintenance(host, w)) + btoi(tx.onHost.Get(host) != nil)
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

// btoi counts a condition.
func btoi(b bool) int {
	if b {
		return 1
	}
	return 0
}

// started returns b in its holder's hands: spot instances have left its hosts, and
// a reservation's blocks and sub-blocks have numbers.
func (tx *Tx) started(b *model.Booking) *model.Booking {
	b = b.Clone()
	b.Stage = model.Started
	for _, s := range b.Slots() {
		tx.preempt(s.Host)
	}
	if b.Holder.Kind != model.ReservationHolder {
		return b
	}
	blockOf := func(share *model.Share) string {
		return tx.subBlocks.Get(model.SubBlockKey(b.Pool, share.SubBlock)).Block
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
	return b
}

// start hands a booking over on the clock. Only a request's booking starts later than it was made.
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

// release gives a booking's hosts back. The caller decides which of them rest first.
func (tx *Tx) release(b *model.Booking) {
	tx.delete(b)
	tx.poolsToHeal[b.Pool] = true
}

// holdForTurnaround holds hosts that b has given up for its turnaround, unless they were taken over.
func (tx *Tx) holdForTurnaround(b *model.Booking, slots []model.Slot) {
	if b.Turnaround == 0 || b.Stage != model.Started {
		return
	}
	w := timeline.Window{Start: tx.Now, End: min(tx.Now.Add(b.Turnaround), b.Occupied().End)}
	holder := model.Holder{Kind: model.TurnaroundHolder, Name: strconv.FormatUint(tx.ids.Next(), 10)}
	rest := &model.Booking{ID: tx.newBookingID(holder), Holder: holder, Pool: b.Pool, Window: w, Stage: model.Started, KeepsFailed: true}
	p := tx.pools[b.Pool]
	for _, group := range bySubBlock(slots) {
		name := group[0].SubBlock
		hosts := slices.DeleteFunc(tx.freeHosts(tx.subBlocks.Get(model.SubBlockKey(b.Pool, name)), w), func(host string) bool {
			return !slices.Contains(group, model.Slot{SubBlock: name, Host: host})
		})
		if n := min(len(hosts), p.Slack(p.index[name], w)); n > 0 {
			rest.Plan = append(rest.Plan, model.Share{SubBlock: name, Count: n, Hosts: hosts[:n]})
		}
	}
	if len(rest.Plan) > 0 {
		tx.put(rest)
	}
}

// bySubBlock groups slots, in order of first appearance.
func bySubBlock(slots []model.Slot) [][]model.Slot {
	var groups [][]model.Slot
	index := map[string]int{}
	for _, s := range slots {
		i, ok := index[s.SubBlock]
		if !ok {
			i, index[s.SubBlock], groups = len(groups), len(groups), append(groups, nil)
		}
		groups[i] = append(groups[i], s)
	}
	return groups
}

// setEnd moves the end of a started booking. A later end must pass admission on the
// very hosts it has, though planned bookings may be moved out of its way.
func (tx *Tx) setEnd(old *model.Booking, end timeline.Time) error {
	b := old.Clone()
	b.Window.End = end
	if end < old.Window.End {
		tx.poolsToHeal[b.Pool] = true
	}
	if end > old.Window.End {
		grant, ok := tx.extension(old, end, tx.movable(b.Pool))
		if !ok {
			return tx.refuseExtension(old, end)
		}
		tx.move(grant.Moves)
	}
	tx.put(b)
	return nil
}

// extension returns the moves that let b keep its hosts until a later end.
func (s *State) extension(b *model.Booking, end timeline.Time, movable planner.Movable) (planner.Grant, bool) {
	extra := b.ExtensionWindow(end)
	if s.keepableHosts(b, extra, false) < b.Count() {
		return planner.Grant{}, false
	}
	return s.pools[b.Pool].Pin(s.load(b), extra, movable)
}

// keepableHosts returns how many of b's hosts no other booking has by name during w and,
// if counting, that no planned booking needs either.
func (s *State) keepableHosts(b *model.Booking, w timeline.Window, counting bool) int {
	p, total := s.pools[b.Pool], 0
	for _, share := range b.Plan {
		named, n := s.namedDuring(s.subBlocks.Get(model.SubBlockKey(b.Pool, share.SubBlock)), w), share.Count
		for _, host := range share.Hosts {
			n -= btoi(named[host])
		}
		if counting {
			n = max(0, min(n, p.Slack(p.index[share.SubBlock], w)))
		}
		total += n
	}
	return total
}
