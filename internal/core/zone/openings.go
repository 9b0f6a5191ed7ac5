package zone

import (
	"slices"
	"sort"
	"time"

	"github.com/berth/berth/internal/base/record"
	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/planner"
	"github.com/berth/berth/internal/core/zone/model"
)

const (
	// mostFreedSubBlocks is how many sub-blocks are told apart. With more, room may be anywhere.
	mostFreedSubBlocks = 16
	// In a zone with more than fewBookings, a re-pack is too dear to try for a sliver of a waiter's host-hours.
	fewBookings, sliversPerNeed = 256, 16
)

// freedRoom is when and where a decision may have made room in a pool.
type freedRoom struct {
	window    timeline.Window
	subBlocks []string
	anywhere  bool
	// hosts is at least as many as were freed.
	hosts int
	// refunded holds the projects that have had quota or budget back, which they may spend at any time and place.
	refunded []string
}

// noteFreed remembers a change that may have made room for someone who waits.
func (tx *Tx) noteFreed(c record.Change) {
	fromNow := timeline.Window{Start: tx.Now, End: timeline.Forever}
	switch old := c.Old.(type) {
	case *model.Booking:
		tx.noteGivenBack(old, c.New)
	case *model.HostWork:
		if end := old.LastEnd(); tx.tolerated(old.Pool) < timedWork {
			if now, _ := c.New.(*model.HostWork); now == nil || now.LastEnd() < end {
				tx.free(old.Pool, timeline.Window{Start: tx.Now, End: end}, MaxCount, []string{old.SubBlock})
			}
		}
	}
	switch r := c.New.(type) {
	case *model.SubBlock:
		if old, _ := c.Old.(*model.SubBlock); old == nil || r.Usable() > old.Usable() || !r.SameLayout(old) {
			tx.free(r.Pool, fromNow, MaxCount, []string{r.Name})
		}
	case *model.PoolSettings:
		tx.free(r.Pool, fromNow, MaxCount, nil)
	}
}

func (tx *Tx) noteGivenBack(old *model.Booking, next record.Record) {
	if b, ok := next.(*model.Booking); ok && b.Count() >= old.Count() && b.Window.End >= old.Window.End || old.Occupied().End <= tx.Now {
		return
	}
	subBlocks := make([]string, len(old.Plan))
	for i, share := range old.Plan {
		subBlocks[i] = share.SubBlock
	}
	tx.free(old.Pool, old.Occupied().From(tx.Now), old.Count(), subBlocks)
	project := old.Holder.Project
	limits := tx.limits(project)
	for pool := range tx.pools {
		concerned := limits.MonthlyGPUHours != nil || len(limits.Hosts) > 0 && pool == old.Pool
		if room := tx.freed[pool]; concerned && !slices.Contains(room.refunded, project) {
			room.refunded = append(room.refunded, project)
			tx.freed[pool] = room
		}
	}
}

// free notes room in some sub-blocks or, with none, anywhere in the pool.
func (tx *Tx) free(pool model.PoolID, w timeline.Window, hosts int, subBlocks []string) {
	if w.Start >= w.End || tx.waitlist.Empty() {
		return
	}
	if tx.freed == nil {
		tx.freed = map[model.PoolID]freedRoom{}
	}
	room := tx.freed[pool]
	room.window, room.hosts = room.window.Cover(w), room.hosts+hosts
	room.subBlocks = slices.Compact(slices.Sorted(slices.Values(slices.Concat(room.subBlocks, subBlocks))))
	if room.anywhere = room.anywhere || subBlocks == nil || len(room.subBlocks) > mostFreedSubBlocks; room.anywhere {
		room.subBlocks = nil
	}
	tx.freed[pool] = room
}

// openings rules out, at almost no cost each, the waiters whom some freed room cannot serve.
type openings struct {
	freedRoom
	tx         *Tx
	pool       model.PoolID
	turnaround time.Duration
	// everywhere stands in for these openings, for the projects that were refunded.
	everywhere *openings
	// reach is all the time that the waiters whom the room concerns could cover.
	reach timeline.Window
	// forSale, inPool by count and inSubBlocks by share are read from the calendar when they are first needed.
	forSale     *planner.Profile
	inPool      map[int][]timeline.Window
	inSubBlocks map[int][][]timeline.Window
	// sliceRoom and forSlices are the same for each size of slice.
	sliceRoom map[model.Slice]sliceRoom
	forSlices map[sliceCount][]timeline.Window
}

type sliceCount struct {
	slice model.Slice
	count int
}

func (tx *Tx) newOpenings(pool model.PoolID, room freedRoom) *openings {
	o := &openings{freedRoom: room, tx: tx, pool: pool, turnaround: tx.Settings(pool).Turnaround}
	o.window.Start = o.window.Start.Add(-o.turnaround)
	longest := tx.waitlist.longestSpan()
	o.reach = timeline.Window{Start: tx.Now, End: o.window.End.Add(longest).Add(o.turnaround)}
	if o.window.Start.Sub(tx.Now) > longest {
		o.reach.Start = o.window.Start.Add(-longest)
	}
	if len(room.refunded) > 0 {
		fromNow := timeline.Window{Start: tx.Now, End: timeline.Forever}
		o.everywhere = tx.newOpenings(pool, freedRoom{window: fromNow, anywhere: true, hosts: MaxCount})
	}
	o.forget()
	return o
}

// forget drops what has been read from the calendar, which has changed.
func (o *openings) forget() {
	o.forSale, o.inPool, o.inSubBlocks = nil, map[int][]timeline.Window{}, map[int][][]timeline.Window{}
	o.sliceRoom, o.forSlices = map[model.Slice]sliceRoom{}, map[sliceCount][]timeline.Window{}
	if o.everywhere != nil {
		o.everywhere.forget()
	}
}

// candidates returns, oldest first, the waiters whom the room may serve. A grant makes room for no other.
func (o *openings) candidates() []*waiter {
	found := slices.DeleteFunc(o.tx.waitlist.within(o.pool, o.longestFor), func(w *waiter) bool {
		return slices.Contains(o.refunded, w.project) || w.count > 0 && o.firstByCount(&w.need) == 0
	})
	if len(o.refunded) > 0 {
		for w := range o.tx.waitlist.bySize.All {
			if w.pool == o.pool && slices.Contains(o.refunded, w.project) {
				found = append(found, w.waiter)
			}
		}
	}
	slices.SortFunc(found, (*waiter).compare)
	return found
}

// longestFor returns the longest need of some size that the room could serve. It rules out none that has no count.
func (o *openings) longestFor(size *need) time.Duration {
	if size.count == 0 {
		return endless
	}
	longest := longestOf(o.spansFor(size))
	if longest == 0 || o.anywhere || size.slice.IsSet() {
		return longest
	}
	// A longer need than this has the room as a sliver, and so must find its share in a freed sub-block.
	worthRepacking := o.longestWorthRepacking(size.count, o.window)
	if worthRepacking >= longest {
		return longest
	}
	return min(longest, max(worthRepacking, longestOf(slices.Concat(o.spansInSubBlocks(o.leastShare(size))...))))
}

func longestOf(spans []timeline.Window) (longest time.Duration) {
	for _, span := range spans {
		if span.End == timeline.Forever {
			return endless
		}
		longest = max(longest, span.End.Sub(span.Start))
	}
	return longest
}

// firstFor returns the first start at which a booking could use the room, or zero, and whether to re-pack for it.
// With no re-pack, one that lacked more than a count needs its share of a freed sub-block.
func (o *openings) firstFor(n *need, mayRepack bool) (start timeline.Time, repack bool) {
	if slices.Contains(o.refunded, n.project) {
		return o.everywhere.firstFor(n, mayRepack)
	}
	start = o.firstByCount(n)
	if start == 0 || o.anywhere || n.slice.IsSet() {
		return start, mayRepack
	}
	isSliver := n.window.End.Sub(n.window.Start) > o.longestWorthRepacking(n.count, o.window.Within(n.span()))
	if (mayRepack || !n.dense) && !isSliver {
		return start, mayRepack
	}
	first := timeline.Time(0)
	for _, spans := range o.spansInSubBlocks(o.leastShare(n)) {
		if at := o.firstIn(spans, n, start); at != 0 && (first == 0 || at < first) {
			first = at
		}
	}
	return first, false
}

func (o *openings) firstByCount(n *need) timeline.Time {
	if !n.span().Overlaps(o.window) {
		return 0
	}
	return o.firstIn(o.spansFor(n), n, n.window.Start)
}

// longestWorthRepacking returns the length beyond which a part of the room is only a sliver of a need for count hosts.
// It is none to a need that lacked that many without it.
func (o *openings) longestWorthRepacking(count int, part timeline.Window) time.Duration {
	longest := float64(part.End.Sub(part.Start)) * float64(o.hosts) * sliversPerNeed / float64(count)
	if o.tx.bookings.Len() <= fewBookings || longest > float64(Horizon) || o.tx.pools[o.pool].ForSale(part)-o.hosts < count {
		return endless
	}
	return time.Duration(longest)
}

// leastShare returns the fewest hosts that a need can have in any of its sub-blocks.
func (o *openings) leastShare(n *need) int {
	if !n.dense {
		return 1
	}
	return o.tx.pools[o.pool].LeastShare(n.count)
}

func (o *openings) firstIn(spans []timeline.Window, n *need, notBefore timeline.Time) timeline.Time {
	turnaround := o.turnaround * time.Duration(btoi(!n.slice.IsSet()))
	for _, span := range spans[sort.Search(len(spans), func(i int) bool { return spans[i].End > notBefore }):] {
		start := max(notBefore, span.Start)
		if start > n.latest {
			break
		}
		if n.window.MoveTo(start).End.Add(turnaround) <= span.End {
			return start
		}
	}
	return 0
}

func (o *openings) spansFor(n *need) []timeline.Window {
	switch {
	case o.hosts == 0:
		return nil
	case n.slice.IsSet():
		return o.spansForSlices(sliceCount{n.slice, n.count})
	}
	return o.spansInPool(n.count)
}

// overlapping keeps the spans that the room is a part of.
func (o *openings) overlapping(spans []timeline.Window) []timeline.Window {
	return slices.DeleteFunc(spans, func(span timeline.Window) bool { return !span.Overlaps(o.window) })
}

func (o *openings) spansInPool(count int) []timeline.Window {
	spans, known := o.inPool[count]
	if !known {
		if o.forSale == nil {
			o.forSale = new(o.tx.pools[o.pool].ForSaleOver(o.reach))
		}
		spans = o.overlapping(o.forSale.Spans(count))
		o.inPool[count] = spans
	}
	return spans
}

func (o *openings) spansForSlices(n sliceCount) []timeline.Window {
	if _, known := o.sliceRoom[n.slice]; !known {
		o.sliceRoom[n.slice] = o.tx.roomFor(n.slice, o.reach)
	}
	if _, known := o.forSlices[n]; !known {
		o.forSlices[n] = o.overlapping(o.sliceRoom[n.slice].spans(n.count))
	}
	return o.forSlices[n]
}

func (o *openings) spansInSubBlocks(share int) [][]timeline.Window {
	if _, known := o.inSubBlocks[share]; !known {
		p := o.tx.pools[o.pool]
		o.inSubBlocks[share] = nil
		for _, name := range o.subBlocks {
			if index, exists := p.index[name]; exists {
				o.inSubBlocks[share] = append(o.inSubBlocks[share], o.overlapping(p.SlackOver(index, o.reach).Spans(share)))
			}
		}
	}
	return o.inSubBlocks[share]
}
