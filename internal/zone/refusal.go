package zone

import (
	"fmt"
	"time"

	"github.com/berth/berth/internal/planner"
	"github.com/berth/berth/internal/problem"
	"github.com/berth/berth/internal/timeline"
)

func (tx *Tx) extensionRefusal(b *Booking, extra timeline.Window) error {
	p := tx.pools[b.Pool]
	fresh := tx.newBooking("", b.Pool, extra)
	fresh.Shape, fresh.Turnaround = b.Shape, 0
	why := planner.Refusal{
		Fragmented: p.ForSale(extra) >= b.Count(),
		Fits:       min(tx.keepable(b, extra, true), p.ForSale(extra), b.Count()-1),
		Earliest:   p.Earliest(tx.ask(fresh, b.Count(), nil)),
	}
	// The latest end that needs nothing moved, by bisection: a longer stay never fits better.
	lo, hi := extra.Start, min(extra.End, timeline.Last)
	for hi.Sub(lo) > 1 {
		w := timeline.Window{Start: extra.Start, End: lo + (hi-lo)/2}
		if _, ok := p.Pin(tx.load(b), w, nil); ok && tx.keepable(b, w, false) == b.Count() {
			lo = w.End
		} else {
			hi = w.End
		}
	}
	lead := fmt.Sprintf("The booking cannot be extended beyond %s, when its hosts are promised to another. ", lo.Add(-b.Turnaround))
	return tx.capacityError(lead, b.Pool, b.Count(), extra, why)
}

func (tx *Tx) refusal(b *Booking, count int, why planner.Refusal) error {
	return tx.capacityError("", b.Pool, count, b.Window.From(tx.Now), why)
}

func (tx *Tx) capacityError(lead, pool string, count int, w timeline.Window, why planner.Refusal) error {
	if tx.pools[pool] == nil {
		lead = "The zone has no hosts of this type. "
	}
	when := fmt.Sprintf("from %s to %s", roughly(w.Start), roughly(w.End))
	if w.End == timeline.Forever {
		when = fmt.Sprintf("from %s with no end", roughly(w.Start))
	}
	return &problem.Error{
		Kind:      problem.KindCapacity,
		Subject:   tx.Name,
		Detail:    fmt.Sprintf("%s%s: %d of the %d %s hosts requested would fit %s. %s", lead, reasonFor(why.Fragmented), why.Fits, count, pool, when, earliestSentence(why.Earliest)),
		Shortfall: &problem.Shortfall{Fragmented: why.Fragmented, Requested: count, Fits: why.Fits, Earliest: why.Earliest},
	}
}

func roughly(t timeline.Time) string { return t.Std().Format(time.RFC3339) }

func reasonFor(fragmented bool) string {
	if fragmented {
		return "Enough hosts are free but they are fragmented"
	}
	return "The pool is sold out"
}

func earliestSentence(at timeline.Time) string {
	if at == 0 {
		return "There is no later start at which all would fit."
	}
	return fmt.Sprintf("The earliest start at which all would fit is %s.", at)
}
