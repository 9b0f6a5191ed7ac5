package bench

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/planner"
)

// size is a fleet and its bookings. Both sizes are about equally full, so the larger has twice as many days booked.
type size struct{ hosts, bookings, days int }

var small, large = size{10_008, 5_000, 100}, size{100_008, 100_000, 200}

func (s size) draw(rng *rand.Rand) (count int, w timeline.Window, dense bool) {
	start := days(rng, s.days)
	return bookingSizes[rng.IntN(len(bookingSizes))], timeline.Window{Start: start, End: start + days(rng, 14)}, rng.IntN(2) == 0
}

func (s size) calendar(rng *rand.Rand) *calendar {
	c := newCalendar(s.hosts)
	for len(c.bookings) < s.bookings {
		c.book(c.request(s.draw(rng)), nil)
	}
	return c
}

// A decision is the ideal shape of a dense request, then the best fit.
func BenchmarkDecisionAtScale(b *testing.B) {
	const decisions = 2000
	rng := rand.New(rand.NewPCG(1, 1))
	calendars, spent := map[size]*calendar{small: small.calendar(rng), large: large.calendar(rng)}, map[size]time.Duration{}
	for b.Loop() {
		for s, c := range calendars {
			start := time.Now()
			for range decisions {
				c.pool.Admit(c.request(s.draw(rng)), nil)
			}
			spent[s] += time.Since(start)
		}
	}
	report(b, "µs", spent, float64(b.N*decisions)*1e3, 20)
}

func report(b *testing.B, unit string, spent map[size]time.Duration, per, most float64) {
	b.Helper()
	ratio := float64(spent[large]) / float64(spent[small])
	b.ReportMetric(float64(spent[small])/per, "small-"+unit)
	b.ReportMetric(float64(spent[large])/per, "large-"+unit)
	if b.ReportMetric(ratio, "ratio"); ratio > most {
		b.Errorf("the large fleet costs %.1f times what the small one does, want at most %v", ratio, most)
	}
}

// The large fleet is offered more until 100 requests have needed a re-pack.
func BenchmarkWorstRepack(b *testing.B) {
	rng := rand.New(rand.NewPCG(2, 2))
	c := large.calendar(rng)
	var worst, worstRefusal time.Duration
	most, granted, repacks := 0, 0, 0
	for b.Loop() {
		for goal := repacks + 100; repacks < goal; {
			req := c.request(large.draw(rng))
			if c.book(req, nil) || c.pool.ForSale(req.Window) < req.Count {
				continue
			}
			start := time.Now()
			grant, ok := c.pool.Admit(req, c.movable)
			worst, most, repacks = max(worst, time.Since(start)), max(most, grant.Placements), repacks+1
			if start = time.Now(); ok {
				granted++
			} else {
				c.pool.Most(b.Context(), req, req.Count, c.movable)
				c.pool.Earliest(b.Context(), req, c.movable, func(t timeline.Time) timeline.Time { return t })
				worstRefusal = max(worstRefusal, time.Since(start))
			}
		}
	}
	b.ReportMetric(worst.Seconds()*1000, "worst-ms")
	b.ReportMetric(worstRefusal.Seconds()*1000, "worst-explanation-ms")
	b.ReportMetric(100*float64(granted)/float64(repacks), "%granted")
	if b.ReportMetric(float64(most), "most-placements"); most > planner.MaxPlacements {
		b.Errorf("a re-pack tried %d placements, past its bound", most)
	}
}
