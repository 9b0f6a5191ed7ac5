package zone

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/berth/berth/internal/base/hostlist"
	"github.com/berth/berth/internal/base/record"
	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/planner"
)

// maxPlacements bounds the re-packing that one decision may start, however many
// bookings it makes.
const maxPlacements = 4 * planner.MaxPlacements

// newBooking returns a booking with no hosts yet, under the pool's settings.
func (tx *Tx) newBooking(holder Holder, pool PoolID, w timeline.Window) *Booking {
	settings := tx.Settings(pool)
	return &Booking{
		ID: tx.newBookingID(holder), Holder: holder, Pool: pool, Window: w,
		Turnaround: settings.Turnaround, Stage: Planned, NameAt: w.Start.Add(-settings.LeadTime),
	}
}

// newBookingID draws nothing from the stream of ids, so a sandbox's resources get the same ones however many bookings are tried.
func (tx *Tx) newBookingID(holder Holder) BookingID {
	return BookingID(record.DerivedID(uint64(tx.ids), holder.String()))
}

// book adds count hosts to b, which may be new, and stores it. It takes the
// preferred hosts if it can.
func (tx *Tx) book(b *Booking, count int, dense bool, prefer []slot) (*Booking, error) {
	if err := cmp.Or(tx.checkLength(b), tx.usePool(b.Pool)); err != nil {
		return nil, err
	}
	overQuota := tx.checkHostQuota(b, count, b.Window.From(tx.Now))
	p := tx.pools[b.Pool]
	if p == nil {
		return nil, cmp.Or(overQuota, tx.noSuchPool(b, count))
	}
	req := tx.ask(b, count, prefer)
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
	b = b.clone()
	b.Shape = req.Shape
	return tx.grant(b, grant, prefer), nil
}

// ask returns the planner's request for count more hosts for b.
func (tx *Tx) ask(b *Booking, count int, prefer []slot) planner.Request {
	p := tx.pools[b.Pool]
	req := planner.Request{Count: count, Window: b.occupied().From(tx.Now), Shape: b.Shape, Held: tx.plan(b.Pool, b.prune().Plan)}
	for _, s := range prefer {
		req.Prefer = append(req.Prefer, planner.Share{SubBlock: p.index[s.subBlock], Count: 1})
	}
	// With a lead time, hosts have names in the future, and counts alone could
	// promise a booking one host for its first half and another for its second.
	if lead := tx.Settings(b.Pool).LeadTime; lead > 0 {
		req.Limit = func(index int, w timeline.Window) int {
			if w.Start > tx.Now.Add(lead) {
				return MaxSubBlockHosts
			}
			return len(tx.freeHosts(tx.subBlocks.Get(subBlockKey(b.Pool, p.names[index])), w))
		}
	}
	return req
}

// movable lists the planned bookings of a block, or is nil once this decision has re-packed enough.
func (tx *Tx) movable(pool PoolID) planner.Movable {
	if tx.placements >= maxPlacements {
		return nil
	}
	return func(block int, after timeline.Time) []planner.Booking { return tx.plannedIn(pool, block, after) }
}

// plannedIn returns a block's planned bookings that end after a time.
func (s *State) plannedIn(pool PoolID, block int, after timeline.Time) (bookings []planner.Booking) {
	p, seen := s.pools[pool], map[*Booking]bool{}
	first, end := p.SubBlocksOf(block)
	for _, name := range p.names[first:end] {
		for b := range s.claims.Under(subBlockKey(pool, name) + sep) {
			if b.Stage == Planned && b.occupied().End > after && !seen[b] {
				seen[b] = true
				bookings = append(bookings, planner.Booking{ID: b.Key(), Window: b.occupied(), Shape: b.Shape, Plan: s.plan(pool, b.Plan)})
			}
		}
	}
	return bookings
}

// grant makes the moves, adds the plan to b, and takes b as far as the clock has come.
func (tx *Tx) grant(b *Booking, grant planner.Grant, prefer []slot) *Booking {
	tx.move(grant.Moves)
	b = tx.plus(b, grant.Plan).prune()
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
		b := tx.bookings.Get(m.ID).clone()
		b.Plan = nil
		tx.put(tx.plus(b, m.Plan))
		tx.unsettled[b.Pool] = true
	}
}

func (tx *Tx) plus(b *Booking, plan planner.Plan) *Booking {
	b = b.clone()
	p, held := tx.pools[b.Pool], make(map[string]int, len(b.Plan))
	for i, share := range b.Plan {
		held[share.SubBlock] = i
	}
	for _, add := range plan {
		if i, ok := held[p.names[add.SubBlock]]; ok {
			b.Plan[i].Count += add.Count
		} else {
			b.Plan = append(b.Plan, Share{SubBlock: p.names[add.SubBlock], Count: add.Count})
		}
	}
	return b
}

// named returns b with a name for every host that can be found. The preferred hosts
// come first, then those with no maintenance ahead and no spot instance on them.
func (tx *Tx) named(b *Booking, prefer []slot) *Booking {
	b = b.clone()
	if b.Stage == Planned {
		b.Stage = Named
	}
	preferred, w := map[string]bool{}, b.occupied().From(tx.Now)
	for _, s := range prefer {
		preferred[s.host] = true
	}
	for i := range b.Plan {
		share := &b.Plan[i]
		missing := share.Count - len(share.Hosts)
		if missing == 0 {
			continue
		}
		sb := tx.subBlocks.Get(subBlockKey(b.Pool, share.SubBlock))
		var byCost [5][]string
		for _, host := range tx.freeHosts(sb, w) {
			cost := 0
			if !preferred[host] {
				cost = 1 + 2*btoi(sb.hasWork(host, w)) + btoi(tx.onHost.Get(host) != nil)
			}
			byCost[cost] = append(byCost[cost], host)
		}
		free := slices.Concat(byCost[:]...)
		if len(free) < missing {
			tx.unsettled[b.Pool] = true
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
func (tx *Tx) started(b *Booking) *Booking {
	b = b.clone()
	b.Stage = Started
	for _, s := range b.slots() {
		tx.preempt(s.host)
	}
	if b.Holder.Kind != ReservationHolder {
		return b
	}
	blockOf := func(share *Share) string { return tx.subBlocks.Get(subBlockKey(b.Pool, share.SubBlock)).Block }
	labels, lastIn, last := map[string]Label{}, map[int]int{}, 0
	for i := range b.Plan {
		if share := &b.Plan[i]; share.Own.Number > 0 {
			labels[blockOf(share)] = share.Block
			lastIn[share.Block.Number] = max(lastIn[share.Block.Number], share.Own.Number)
			last = max(last, share.Block.Number)
		}
	}
	for i := range b.Plan {
		share := &b.Plan[i]
		if share.Own.Number > 0 || len(share.Hosts) == 0 {
			continue
		}
		block := blockOf(share)
		if _, ok := labels[block]; !ok {
			last++
			labels[block] = Label{last, tx.Now}
		}
		share.Block = labels[block]
		lastIn[share.Block.Number]++
		share.Own = Label{lastIn[share.Block.Number], tx.Now}
	}
	return b
}

// start hands a booking over on the clock. Only a request's booking starts later than it was made.
func (tx *Tx) start(b *Booking) {
	tx.put(tx.started(b))
	tx.deliver(tx.reservationOf(b))
}

func (tx *Tx) expire(b *Booking) {
	if r := tx.reservationOf(b); r != nil {
		tx.removeReservation(r)
	} else {
		tx.release(b)
	}
}

// release gives a booking's hosts back. The caller decides which of them rest first.
func (tx *Tx) release(b *Booking) {
	tx.delete(b)
	tx.unsettled[b.Pool] = true
}

// rest holds hosts that b has given up for its turnaround, unless they were taken over.
func (tx *Tx) rest(b *Booking, slots []slot) {
	if b.Turnaround == 0 || b.Stage != Started {
		return
	}
	w := timeline.Window{Start: tx.Now, End: min(tx.Now.Add(b.Turnaround), b.occupied().End)}
	holder := Holder{Kind: TurnaroundHolder, Name: strconv.FormatUint(tx.ids.Next(), 10)}
	rest := &Booking{ID: tx.newBookingID(holder), Holder: holder, Pool: b.Pool, Window: w, Stage: Started, KeepsFailed: true}
	p := tx.pools[b.Pool]
	for _, group := range bySubBlock(slots) {
		name := group[0].subBlock
		hosts := slices.DeleteFunc(tx.freeHosts(tx.subBlocks.Get(subBlockKey(b.Pool, name)), w), func(host string) bool {
			return !slices.Contains(group, slot{name, host})
		})
		if n := min(len(hosts), p.Slack(p.index[name], w)); n > 0 {
			rest.Plan = append(rest.Plan, Share{SubBlock: name, Count: n, Hosts: hosts[:n]})
		}
	}
	if len(rest.Plan) > 0 {
		tx.put(rest)
	}
}

// bySubBlock groups slots, in order of first appearance.
func bySubBlock(slots []slot) [][]slot {
	var groups [][]slot
	index := map[string]int{}
	for _, s := range slots {
		i, ok := index[s.subBlock]
		if !ok {
			i, index[s.subBlock], groups = len(groups), len(groups), append(groups, nil)
		}
		groups[i] = append(groups[i], s)
	}
	return groups
}

// setEnd moves the end of a started booking. A later end must pass admission on the
// very hosts it has, though planned bookings may be moved out of its way.
func (tx *Tx) setEnd(old *Booking, end timeline.Time) error {
	b := old.clone()
	b.Window.End = end
	if end < old.Window.End {
		tx.unsettled[b.Pool] = true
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
func (s *State) extension(b *Booking, end timeline.Time, movable planner.Movable) (planner.Grant, bool) {
	extra := b.extra(end)
	if s.keepable(b, extra, false) < b.Count() {
		return planner.Grant{}, false
	}
	return s.pools[b.Pool].Pin(s.load(b), extra, movable)
}

// extra returns the time that a later end would add to what b occupies.
func (b *Booking) extra(end timeline.Time) timeline.Window {
	return timeline.Window{Start: b.occupied().End, End: end.Add(b.Turnaround)}
}

// keepable returns how many of b's hosts no other booking has by name during w and,
// if counting, that no planned booking needs either.
func (s *State) keepable(b *Booking, w timeline.Window, counting bool) int {
	p, total := s.pools[b.Pool], 0
	for _, share := range b.Plan {
		named, n := s.namedDuring(s.subBlocks.Get(subBlockKey(b.Pool, share.SubBlock)), w), share.Count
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
