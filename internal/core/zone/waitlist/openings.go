package waitlist

import (
	"slices"
	"sort"
	"time"

	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/planner"
	"github.com/berth/berth/internal/core/zone/instance"
	"github.com/berth/berth/internal/core/zone/model"
	"github.com/berth/berth/internal/core/zone/state"
)

// With a long line, in a zone with more than fewBookings, a re-pack is too dear to try for a sliver of a waiter's host-hours.
const fewBookings, sliversPerNeed = 256, 16

// openings rules out, at almost no cost each, the waiters whom some freed room cannot serve.
type openings struct {
	freedRoom
	tx         *state.Tx
	pool       model.PoolID
	turnaround time.Duration
	// reach is all the time that the waiters whom the room concerns could cover.
	reach timeline.Window
	// forSale, inPool by count and inSubBlocks by share are read from the calendar when they are first needed.
	forSale     *planner.Profile
	inPool      map[int][]timeline.Window
	inSubBlocks map[int][][]timeline.Window
	// sliceRoom and forSlices are the same for each size of slice.
	sliceRoom map[model.Slice]state.SliceRoom
	forSlices map[sliceCount][]timeline.Window
	// tooLong holds, for a size that starts at once, the shortest length that is known not to fit.
	tooLong   map[state.Size]time.Duration
	spotHosts *int
	roomNow   map[model.Slice]state.SliceRoom
}

type sliceCount struct {
	slice model.Slice
	count int
}

func newOpenings(tx *state.Tx, pool model.PoolID, room freedRoom) *openings {
	o := &openings{freedRoom: room, tx: tx, pool: pool, turnaround: tx.Settings(pool).Turnaround}
	o.window.Start = o.window.Start.Add(-o.turnaround)
	longest := tx.Index.Waitlist.LongestSpan()
	if room.anywhere && room.window.End == timeline.Forever {
		longest = state.Endless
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
	o.sliceRoom, o.forSlices = map[model.Slice]state.SliceRoom{}, map[sliceCount][]timeline.Window{}
	o.tooLong, o.spotHosts, o.roomNow = map[state.Size]time.Duration{}, nil, map[model.Slice]state.SliceRoom{}
}

// candidates returns the waiters whom the room may serve.
func (o *openings) candidates() []*state.Waiter {
	found := o.tx.Index.Waitlist.Within(o.pool, func(s *state.Size) func(time.Duration) bool {
		if s.AtOnce {
			return func(length time.Duration) bool { return o.fitsAtOnce(*s, length) }
		}
		longest := o.longestFor(s)
		return func(length time.Duration) bool { return length <= longest }
	})
	return slices.DeleteFunc(found, func(w *state.Waiter) bool { return !w.AtOnce && o.firstByCount(&w.Need) == 0 })
}

// fitsAtOnce reports whether the pool may have room now for instances of some size.
func (o *openings) fitsAtOnce(s state.Size, length time.Duration) bool {
	tx := o.tx
	if shortest, known := o.tooLong[s]; known && length >= shortest {
		return false
	}
	var fits bool
	switch w := (timeline.Window{Start: tx.Now, End: tx.Now.Add(max(1, length))}); {
	case s.Count == 0:
		fits = true
	case s.Spot:
		if o.spotHosts == nil {
			o.spotHosts = new(instance.HostsForSpots(tx.State, o.pool))
		}
		hosts := *o.spotHosts
		if s.Slice.IsSet() {
			hosts += tx.Index.Sliced.SpotHosts.Len()
		}
		fits = s.Slice.Hosts(s.Count) <= hosts
	case s.Slice.IsSet():
		if _, known := o.roomNow[s.Slice]; !known {
			o.roomNow[s.Slice] = tx.RoomFor(s.Slice, fromNow(tx.State))
		}
		fits = o.roomNow[s.Slice].Least(w) >= s.Count
	default:
		fits = tx.ForSale(o.pool, timeline.Window{Start: w.Start, End: w.End.Add(o.turnaround)}) >= s.Count
		fits = fits && (s.Within == model.Anywhere || instance.MostUnbookedIn(tx.State, o.pool, s.Area) >= s.Count)
	}
	if !fits {
		o.tooLong[s] = length
	}
	return fits
}

// longestFor returns the longest need of some size that the room could serve.
func (o *openings) longestFor(size *state.Size) time.Duration {
	longest := longestOf(o.spansFor(size))
	if longest == 0 || o.anywhere || size.Slice.IsSet() {
		return longest
	}
	// A longer need than this has the room as a sliver, and so must find its share in a freed sub-block.
	worthRepacking := o.longestWorthRepacking(size.Count, o.window)
	if worthRepacking >= longest {
		return longest
	}
	return min(longest, max(worthRepacking, longestOf(slices.Concat(o.spansInSubBlocks(o.leastShare(size))...))))
}

func longestOf(spans []timeline.Window) (longest time.Duration) {
	for _, span := range spans {
		if span.End == timeline.Forever {
			return state.Endless
		}
		longest = max(longest, span.End.Sub(span.Start))
	}
	return longest
}

// firstFor returns the first start at which a booking could use the room, or zero, and whether to re-pack for it.
// With no re-pack, one that lacked more than a count needs its share of a freed sub-block.
func (o *openings) firstFor(n *state.Need, mayRepack bool) (start timeline.Time, repack bool) {
	start = o.firstByCount(n)
	if start == 0 || o.anywhere || n.Slice.IsSet() {
		return start, mayRepack
	}
	isSliver := n.Length() > o.longestWorthRepacking(n.Count, o.window.Within(n.Span()))
	if (mayRepack || !n.Dense) && !isSliver {
		return start, mayRepack
	}
	first := timeline.Time(0)
	for _, spans := range o.spansInSubBlocks(o.leastShare(&n.Size)) {
		if at := o.firstIn(spans, n, start); at != 0 && (first == 0 || at < first) {
			first = at
		}
	}
	return first, false
}

func (o *openings) firstByCount(n *state.Need) timeline.Time {
	if !n.Span().Overlaps(o.window) {
		return 0
	}
	return o.firstIn(o.spansFor(&n.Size), n, n.Window.Start)
}

// longestWorthRepacking returns the length of a need for count hosts beyond which a part of the room is only a sliver of its host-hours.
// If the pool had fewer than count hosts for sale without the room, every length is worth a re-pack.
func (o *openings) longestWorthRepacking(count int, part timeline.Window) time.Duration {
	longest := float64(part.End.Sub(part.Start)) * float64(o.hosts) * sliversPerNeed / float64(count)
	affordable := isShort(o.tx) || state.Bookings.In(o.tx).Len() <= fewBookings
	if affordable || longest > float64(state.Horizon) || o.tx.Calendars[o.pool].ForSale(part)-o.hosts < count {
		return state.Endless
	}
	return time.Duration(longest)
}

// leastShare returns the fewest hosts that a need can have in any of its sub-blocks.
func (o *openings) leastShare(n *state.Size) int {
	if !n.Dense {
		return 1
	}
	return o.tx.Calendars[o.pool].LeastShare(n.Count)
}

func (o *openings) firstIn(spans []timeline.Window, n *state.Need, notBefore timeline.Time) timeline.Time {
	turnaround := o.turnaround
	if n.Slice.IsSet() {
		turnaround = 0
	}
	for _, span := range spans[sort.Search(len(spans), func(i int) bool { return spans[i].End > notBefore }):] {
		start := max(notBefore, span.Start)
		if start > n.Latest {
			break
		}
		if n.Window.MoveTo(start).End.Add(turnaround) <= span.End {
			return start
		}
	}
	return 0
}

func (o *openings) spansFor(n *state.Size) []timeline.Window {
	switch {
	case n.Slice.IsSet() && (o.hosts > 0 || o.carriers):
		return o.spansForSlices(sliceCount{n.Slice, n.Count})
	case o.hosts > 0:
		return o.spansInPool(n.Count)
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
			o.forSale = new(o.tx.Calendars[o.pool].ForSaleOver(o.reach))
		}
		spans = o.overlapping(o.forSale.Spans(count))
		o.inPool[count] = spans
	}
	return spans
}

func (o *openings) spansForSlices(n sliceCount) []timeline.Window {
	if _, known := o.sliceRoom[n.slice]; !known {
		o.sliceRoom[n.slice] = o.tx.RoomFor(n.slice, o.reach)
	}
	if _, known := o.forSlices[n]; !known {
		o.forSlices[n] = o.overlapping(o.sliceRoom[n.slice].Spans(n.count))
	}
	return o.forSlices[n]
}

func (o *openings) spansInSubBlocks(share int) [][]timeline.Window {
	if _, known := o.inSubBlocks[share]; !known {
		p := o.tx.Calendars[o.pool]
		o.inSubBlocks[share] = nil
		for _, name := range o.subBlocks {
			if index, exists := p.IndexOf[name]; exists {
				o.inSubBlocks[share] = append(o.inSubBlocks[share], o.overlapping(p.SlackOver(index, o.reach).Spans(share)))
			}
		}
	}
	return o.inSubBlocks[share]
}
