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

// mostFreedSubBlocks is how many sub-blocks are told apart. With more, room may be anywhere.
const mostFreedSubBlocks = 16

// freedRoom is when and where a decision may have made room in a pool.
type freedRoom struct {
	window    timeline.Window
	subBlocks []string
	anywhere  bool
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
				tx.free(old.Pool, timeline.Window{Start: tx.Now, End: end}, []string{old.SubBlock})
			}
		}
	}
	switch r := c.New.(type) {
	case *model.SubBlock:
		if old, _ := c.Old.(*model.SubBlock); old == nil || r.Usable() > old.Usable() || !r.SameLayout(old) {
			tx.free(r.Pool, fromNow, []string{r.Name})
		}
	case *model.PoolSettings:
		tx.free(r.Pool, fromNow, nil)
	}
}

func (tx *Tx) noteGivenBack(old *model.Booking, next record.Record) {
	if b, ok := next.(*model.Booking); ok && b.Count() >= old.Count() && b.Window.End >= old.Window.End || old.Occupied().End <= tx.Now {
		return
	}
	// A refund can pay for any time of its months, in any pool.
	if tx.limits(old.Holder.Project).MonthlyGPUHours != nil {
		tx.ReconsiderWaitlist()
	}
	subBlocks := make([]string, len(old.Plan))
	for i, share := range old.Plan {
		subBlocks[i] = share.SubBlock
	}
	tx.free(old.Pool, old.Occupied().From(tx.Now), subBlocks)
}

// free notes room in some sub-blocks or, with none, anywhere in the pool.
func (tx *Tx) free(pool model.PoolID, w timeline.Window, subBlocks []string) {
	if w.Start >= w.End || tx.waitlist.Empty() {
		return
	}
	if tx.freed == nil {
		tx.freed = map[model.PoolID]freedRoom{}
	}
	room := tx.freed[pool]
	room.window = room.window.Cover(w)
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
	// reach is all the time that the waiters whom the room concerns could cover.
	reach timeline.Window
	// forSale, and by count inPool and inSubBlocks, are read from the calendar when they are first needed.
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
	for w := range tx.waitlist.All {
		if span := w.span(); span.Overlaps(o.window) {
			o.reach = o.reach.Cover(span)
		}
	}
	o.reach = timeline.Window{Start: max(o.reach.Start, tx.Now), End: o.reach.End.Add(o.turnaround)}
	o.forget()
	return o
}

// forget drops what has been read from the calendar, which has changed.
func (o *openings) forget() {
	o.forSale, o.inPool, o.inSubBlocks = nil, map[int][]timeline.Window{}, map[int][][]timeline.Window{}
	o.sliceRoom, o.forSlices = map[model.Slice]sliceRoom{}, map[sliceCount][]timeline.Window{}
}

// firstFor returns the first start at which a booking could use the room, or zero. With no re-pack, a dense
// one also needs its share of a freed sub-block.
func (o *openings) firstFor(n *need, repack bool) timeline.Time {
	if !n.span().Overlaps(o.window) {
		return 0
	}
	if n.slice.IsSet() {
		return o.firstIn(o.spansForSlices(sliceCount{n.slice, n.count}), n, n.window.Start)
	}
	start := o.firstIn(o.spansInPool(n.count), n, n.window.Start)
	if start == 0 || repack || !n.dense || o.anywhere {
		return start
	}
	first := timeline.Time(0)
	for _, spans := range o.spansInSubBlocks(n.count) {
		if at := o.firstIn(spans, n, start); at != 0 && (first == 0 || at < first) {
			first = at
		}
	}
	return first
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

func (o *openings) spansInPool(count int) []timeline.Window {
	spans, known := o.inPool[count]
	if !known {
		if o.forSale == nil {
			o.forSale = new(o.tx.pools[o.pool].ForSaleOver(o.reach))
		}
		spans = slices.DeleteFunc(o.forSale.Spans(count), func(span timeline.Window) bool { return !span.Overlaps(o.window) })
		o.inPool[count] = spans
	}
	return spans
}

func (o *openings) spansForSlices(n sliceCount) []timeline.Window {
	if _, known := o.sliceRoom[n.slice]; !known {
		o.sliceRoom[n.slice] = o.tx.roomFor(n.slice, o.reach)
	}
	if _, known := o.forSlices[n]; !known {
		o.forSlices[n] = slices.DeleteFunc(o.sliceRoom[n.slice].spans(n.count), func(span timeline.Window) bool { return !span.Overlaps(o.window) })
	}
	return o.forSlices[n]
}

func (o *openings) spansInSubBlocks(count int) [][]timeline.Window {
	if _, known := o.inSubBlocks[count]; !known {
		p := o.tx.pools[o.pool]
		o.inSubBlocks[count] = nil
		for _, name := range o.subBlocks {
			if index, exists := p.index[name]; exists {
				o.inSubBlocks[count] = append(o.inSubBlocks[count], p.SlackOver(index, o.reach).Spans(p.LeastShare(count)))
			}
		}
	}
	return o.inSubBlocks[count]
}
