package demand

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/catalog"
	"github.com/berth/berth/internal/core/zone/model"
)

// History is the asks for one pool that have a bearing on a period.
type History struct {
	Pool   model.PoolID
	Period timeline.Window
	// hostGPUs is how many each of the pool's hosts has.
	hostGPUs int
	asks     []*ask
}

// ask is one wish for hosts, however often it was made.
type ask struct {
	// first is when it was first made, and wanted the start that it was first made for.
	first, wanted timeline.Time
	// entries holds all of a booking's. For any other ask it holds only the last that says what it was for.
	entries []Entry
	// left is when it stopped waiting, if it has. dropped means that it is no demand, or is counted as another.
	left    timeline.Time
	dropped bool
}

func (a *ask) last() *Entry { return &a.entries[len(a.entries)-1] }

// retryWithin is how soon an ask must follow a refusal to be the same one again.
const retryWithin = timeline.Day

// NewHistory takes a zone's entries in order.
func NewHistory(pool model.PoolID, period timeline.Window, entries []Entry, types catalog.Catalog) *History {
	h := &History{Pool: pool, Period: period, hostGPUs: hostGPUs(types, pool)}
	byID, refused := map[uint64]*ask{}, map[string]*ask{}
	for turn, e := range entries {
		e.turn = turn
		a := byID[e.ID]
		switch {
		case e.Pool != pool:
		case a != nil && e.Kind == Held:
			a.entries = append(a.entries, e)
		case a != nil && (e.Kind == Served || e.Kind == GaveUp):
			a.left, a.dropped = e.At, e.Kind == Served
		case a != nil:
			a.entries[0], a.left, a.dropped = e, 0, false
		case e.Count > 0 && e.Kind != Served && e.Kind != GaveUp:
			a = &ask{first: e.At, wanted: cmp.Or(e.Wanted, e.Window.Start), entries: []Entry{e}}
			if earlier := refused[e.Name]; earlier != nil && e.repeats(earlier.last()) {
				a.first, a.wanted, earlier.dropped = earlier.first, min(a.wanted, earlier.wanted), true
			}
			if h.asks, refused[e.Name] = append(h.asks, a), nil; e.ID == 0 {
				refused[e.Name] = a
			} else {
				byID[e.ID] = a
			}
		}
	}
	h.asks = slices.DeleteFunc(h.asks, func(a *ask) bool { return a.dropped })
	return h
}

// repeats reports whether an entry asks again, under the same name, for what was refused.
func (e *Entry) repeats(refused *Entry) bool {
	length := func(e *Entry) time.Duration {
		return min(e.Window.End, e.Window.Start.Add(openEnded)).Sub(e.Window.Start)
	}
	sameLength := (length(e)-length(refused)).Abs() < time.Minute || e.Window.End == refused.Window.End
	return e.At.Sub(refused.At) <= retryWithin && sameLength && e.Count == refused.Count && e.Slice == refused.Slice
}

// gpuHours returns what an entry asks for from a time on. One with no end is counted to the end of the period.
func (h *History) gpuHours(e *Entry, from timeline.Time) float64 {
	w := e.Window.From(from)
	if w.End > e.At.Add(openEnded) {
		w.End = h.Period.End
	}
	return timeline.Hours(w.Milliseconds()) * float64(e.Count*cmp.Or(e.Slice.GPUs, h.hostGPUs))
}

// openEnded is a length that stands for no end.
const openEnded = 5 * 365 * timeline.Day

// kept returns the GPU-hours that a booking had, less what it gave back.
func (h *History) kept(entries []Entry) (hours float64) {
	for i := range entries {
		hours += h.gpuHours(&entries[i], entries[i].At)
		if i > 0 {
			hours -= h.gpuHours(&entries[i-1], entries[i].At)
		}
	}
	return hours
}

// Totals is what came of the asks that were first made in a period, in GPU-hours.
type Totals struct {
	Asks int
	// Refused lacked room, Barred met a limit or was declined, and Waiting has had no answer yet.
	Granted, Refused, Barred, Waiting float64
	// Waits holds, sorted, how much later than it was wanted each grant began.
	Waits []time.Duration
}

// Asked returns the GPU-hours of them all.
func (t *Totals) Asked() float64 { return t.Granted + t.Refused + t.Barred + t.Waiting }

// Wait returns the wait that a share of the grants, from 0 to 1, did not exceed.
func (t *Totals) Wait(share float64) time.Duration {
	if len(t.Waits) == 0 {
		return 0
	}
	return t.Waits[max(0, int(math.Ceil(share*float64(len(t.Waits))))-1)]
}

// Totals adds up what happened.
func (h *History) Totals() (t Totals) {
	for _, a := range h.asks {
		if a.first < h.Period.Start {
			continue
		}
		t.Asks++
		switch e := a.last(); {
		case e.Kind == Held:
			t.Granted += h.kept(a.entries)
			t.Waits = append(t.Waits, max(0, a.entries[0].Window.Start.Sub(a.wanted)))
		case e.ID != 0 && a.left == 0:
			t.Waiting += h.gpuHours(e, 0)
		case e.Kind == NoRoom || e.Kind == InLine:
			t.Refused += h.gpuHours(e, 0)
		default:
			t.Barred += h.gpuHours(e, 0)
		}
	}
	slices.Sort(t.Waits)
	return t
}

// Gain counts further hours as granted: first those that were refused for lack of room, then those that wait. It returns how many there were.
func (t *Totals) Gain(hours float64) float64 {
	hours = min(max(0, hours), t.Refused+t.Waiting)
	refused := min(hours, t.Refused)
	t.Granted, t.Refused, t.Waiting = t.Granted+hours, t.Refused-refused, t.Waiting-(hours-refused)
	return hours
}
