package zone

import (
	"slices"
	"sort"
	"time"

	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/planner"
	"github.com/berth/berth/internal/core/zone/model"
)

// In a zone with more than fewBookings, a re-pack is too dear to try for a sliver of a waiter's host-hours.
const fewBookings, sliversPerNeed = 256, 16

// openings rules out, at almost no cost each, the waiters whom some freed room cannot serve.
type openings struct {
	freedRoom
	tx         *Tx
	pool       model.PoolID
	turnaround time.Duration
	// reach is all the time that the waiters whom the room concerns could cover.
	reach timeline.Window
	// forSale, inPool by count and inSubBlocks by share are read from the calendar when they are first needed.
	forSale     *planner.Profile
	inPool      map[int][]timeline.Window
	inSubBlocks map[int][][]timeline.Window
	// sliceRoom and forSlices are the same for each size of slice.
	sliceRoom map[model.Slice]sliceRoom
	forSlices map[sliceCount][]timeline.Window
	// tooLong holds, for a size that starts at once, the shortest length that is known not to fit.
	tooLong   map[size]time.Duration
	spotHosts *int
	roomNow   map[model.Slice]sliceRoom
}

type sliceCount struct {
	slice model.Slice
	count int
}

func (tx *Tx) newOpenings(pool model.PoolID, room freedRoom) *openings {
	o := &openings{freedRoom: room, tx: tx, pool: pool, turnaround: tx.Settings(pool).Turnaround}
	o.window.Start = o.window.Start.Add(-o.turnaround)
	longest := tx.index.Waitlist.longestSpan()
	if room.anywhere && room.window.End == timeline.Forever {
		longest = endless
	}
	o.reach = timeline.Window{Start: tx.Now, End: o.window.End.Add(longest).Add(o.turnaround)}
	if o.window.Start.Sub(tx.Now) > longest {
		o.reach.Start = o.window.Start.Add(-longest)
	}
	o.forget()
	return o
}

// forget drops what has been read from the calendar, which has changed.
func (o *openings) forget() {
	o.forSale, o.inPool, o.inSubBlocks = nil, map[int][]timeline.Window{}, map[int][][]timeline.Window{}
	o.sliceRoom, o.forSlices = map[model.Slice]sliceRoom{}, map[sliceCount][]timeline.Window{}
	o.tooLong, o.spotHosts, o.roomNow = map[size]time.Duration{}, nil, map[model.Slice]sliceRoom{}
}

// candidates returns the waiters whom the room may serve.
func (o *openings) candidates() []*waiter {
	found := o.tx.index.Waitlist.within(o.pool, func(s *size) func(time.Duration) bool {
		if s.atOnce {
			return func(length time.Duration) bool { return o.fitsAtOnce(*s, length) }
		}
		longest := o.longestFor(s)
		return func(length time.Duration) bool { return length <= longest }
	})
	return slices.DeleteFunc(found, func(w *waiter) bool { return !w.atOnce && o.firstByCount(&w.need) == 0 })
}

// fitsAtOnce reports whether the pool may have room now for instances of some size.
func (o *openings) fitsAtOnce(s size, length time.Duration) bool {
	tx := o.tx
	if shortest, known := o.tooLong[s]; known && length >= shortest {
		return false
	}
	var fits bool
	switch w := (timeline.Window{Start: tx.Now, End: tx.Now.Add(max(1, length))}); {
	case s.count == 0:
		fits = true
	case s.spot:
		if o.spotHosts == nil {
			o.spotHosts = new(tx.hostsForSpots(o.pool))
		}
		hosts := *o.spotHosts
		if s.slice.IsSet() {
			hosts += tx.index.Sliced.SpotHosts.Len()
		}
		fits = s.slice.Hosts(s.count) <= hosts
	case s.slice.IsSet():
		if _, known := o.roomNow[s.slice]; !known {
			o.roomNow[s.slice] = tx.roomFor(s.slice, tx.fromNow())
		}
		fits = o.roomNow[s.slice].least(w) >= s.count
	default:
		fits = tx.ForSale(o.pool, timeline.Window{Start: w.Start, End: w.End.Add(o.turnaround)}) >= s.count
	}
	if !fits {
		o.tooLong[s] = length
	}
	return fits
}

// longestFor returns the longest need of some size that the room could serve.
func (o *openings) longestFor(size *size) time.Duration {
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
	start = o.firstByCount(n)
	if start == 0 || o.anywhere || n.slice.IsSet() {
		return start, mayRepack
	}
	isSliver := n.length() > o.longestWorthRepacking(n.count, o.window.Within(n.span()))
	if (mayRepack || !n.dense) && !isSliver {
		return start, mayRepack
	}
	first := timeline.Time(0)
	for _, spans := range o.spansInSubBlocks(o.leastShare(&n.size)) {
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
	return o.firstIn(o.spansFor(&n.size), n, n.window.Start)
}

// longestWorthRepacking returns the length of a need for count hosts beyond which a part of the room is only a sliver of its host-hours.
// If the pool had fewer than count hosts for sale without the room, every length is worth a re-pack.
func (o *openings) longestWorthRepacking(count int, part timeline.Window) time.Duration {
	longest := float64(part.End.Sub(part.Start)) * float64(o.hosts) * sliversPerNeed / float64(count)
	if Bookings.In(o.tx).Len() <= fewBookings || longest > float64(Horizon) || o.tx.pools[o.pool].ForSale(part)-o.hosts < count {
		return endless
	}
	return time.Duration(longest)
}

// leastShare returns the fewest hosts that a need can have in any of its sub-blocks.
func (o *openings) leastShare(n *size) int {
	if !n.dense {
		return 1
	}
	return o.tx.pools[o.pool].LeastShare(n.count)
}

func (o *openings) firstIn(spans []timeline.Window, n *need, notBefore timeline.Time) timeline.Time {
	turnaround := o.turnaround
	if n.slice.IsSet() {
		turnaround = 0
	}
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

func (o *openings) spansFor(n *size) []timeline.Window {
	switch {
	case n.slice.IsSet() && (o.hosts > 0 || o.carriers):
		return o.spansForSlices(sliceCount{n.slice, n.count})
	case o.hosts > 0:
		return o.spansInPool(n.count)
	}
	return nil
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
