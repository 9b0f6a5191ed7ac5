package bench

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/planner"
)

const day = timeline.Time(24 * time.Hour)

var bookingSizes = []int{1, 2, 4, 8, 18, 36, 72}

// days returns a random span of whole hours between one day and most days.
func days(rng *rand.Rand, most int) timeline.Time {
	return timeline.Time(24+rng.IntN(24*(most-1)+1)) * timeline.Time(time.Hour)
}

// calendar is a pool with the bookings that the planner has granted in it.
type calendar struct {
	pool     *planner.Pool
	bookings []planner.Booking
	inBlock  []map[int]bool
	now      timeline.Time
}

// newCalendar lays hosts out in blocks of 16 racks of 18.
func newCalendar(hosts int) *calendar {
	sizes := slices.Collect(slices.Chunk(slices.Repeat([]int{18}, hosts/18), 16))
	c := &calendar{pool: planner.NewPool(sizes, planner.Spares{})}
	for range sizes {
		c.inBlock = append(c.inBlock, map[int]bool{})
	}
	return c
}

func (c *calendar) movable(block int, after timeline.Time) []planner.Booking {
	var indexes []int
	for i := range c.inBlock[block] {
		if w := c.bookings[i].Window; w.Start > c.now && w.End > after {
			indexes = append(indexes, i)
		}
	}
	slices.Sort(indexes)
	bookings := make([]planner.Booking, len(indexes))
	for n, i := range indexes {
		bookings[n] = c.bookings[i]
	}
	return bookings
}

func (c *calendar) request(count int, w timeline.Window, dense bool) planner.Request {
	req := planner.Request{Count: count, Window: w}
	if dense {
		req.Shape = c.pool.IdealShape(count)
	}
	return req
}

func (c *calendar) book(req planner.Request, movable planner.Movable) bool {
	grant, ok := c.pool.Admit(req, movable)
	if !ok {
		return false
	}
	c.bookings = append(c.bookings, planner.Booking{Window: req.Window})
	newcomer := planner.Booking{ID: strconv.Itoa(len(c.bookings) - 1), Window: req.Window, Shape: req.Shape, Plan: grant.Plan}
	for _, b := range append(grant.Moves, newcomer) {
		i, _ := strconv.Atoi(b.ID)
		c.pool.Remove(c.bookings[i].Plan, b.Window)
		for _, s := range c.bookings[i].Plan {
			delete(c.inBlock[s.SubBlock/16], i)
		}
		c.pool.Add(b.Plan, b.Window)
		for _, s := range b.Plan {
			c.inBlock[s.SubBlock/16][i] = true
		}
		c.bookings[i] = b
	}
	return true
}

// bookWithin books the earliest start that fits, up to slack after the request's own, and returns its window.
func (c *calendar) bookWithin(ctx context.Context, req planner.Request, slack timeline.Time, movable planner.Movable) (timeline.Window, bool) {
	if ok := c.book(req, movable); ok || slack == 0 {
		return req.Window, ok
	}
	start := c.pool.Earliest(ctx, req, movable, func(t timeline.Time) timeline.Time {
		if t > req.Window.Start+slack {
			return timeline.Forever
		}
		return t
	})
	req.Window = req.Window.MoveTo(start)
	return req.Window, start != 0 && c.book(req, movable)
}

// shareSold replays nine requests a day for 180 days on 1,152 hosts, and returns the
// percentage of host-time sold in days 60 to 180, averaged over five seeds.
func shareSold(ctx context.Context, denseShare float64, repack bool, slack timeline.Time) float64 {
	const hosts, seeds = 1152, 5
	counted := timeline.Window{Start: 60 * day, End: 180 * day}
	sold := 0.0
	for seed := range uint64(seeds) {
		rng, c := rand.New(rand.NewPCG(seed, 0)), newCalendar(hosts)
		var movable planner.Movable
		if repack {
			movable = c.movable
		}
		for i := range 180 * 9 {
			c.now = timeline.Time(i) * day / 9
			start := c.now + days(rng, 60)
			w := timeline.Window{Start: start, End: start + days(rng, 14)}
			count := bookingSizes[rng.IntN(len(bookingSizes))]
			w, granted := c.bookWithin(ctx, c.request(count, w, rng.Float64() < denseShare), slack, movable)
			if granted && w.Overlaps(counted) {
				sold += float64(count) * float64(min(w.End, counted.End)-max(w.Start, counted.Start))
			}
		}
	}
	return 100 * sold / (seeds * hosts * float64(counted.End-counted.Start))
}

func BenchmarkShareSold(b *testing.B) {
	for _, denseShare := range []float64{0, 0.5, 1} {
		b.Run(fmt.Sprintf("dense=%v", denseShare), func(b *testing.B) {
			var pinned, repacked float64
			for b.Loop() {
				pinned, repacked = shareSold(b.Context(), denseShare, false, 0), shareSold(b.Context(), denseShare, true, 0)
			}
			b.ReportMetric(pinned, "%pinned")
			b.ReportMetric(repacked, "%repacked")
			b.ReportMetric(repacked-pinned, "points")
			if repacked-pinned < 6 {
				b.Errorf("re-packing sells %.1f points more, want at least 6", repacked-pinned)
			}
		})
	}
}

func BenchmarkShareSoldWithAWeeksSlack(b *testing.B) {
	var sold float64
	for b.Loop() {
		sold = shareSold(b.Context(), 0.5, true, 7*day)
	}
	if b.ReportMetric(sold, "%sold"); sold < 90 {
		b.Errorf("a week's slack sells %.1f%%, want at least 90%%", sold)
	}
}
