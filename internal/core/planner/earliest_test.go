package planner

import (
	"context"
	"flag"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/berth/berth/internal/base/timeline"
)

// busyCalendar offers a pool of racks of 18 more than it can hold, in hours, and gives refused each request that it refuses.
func busyCalendar(t *testing.T, seed uint64, hosts int, refused func(*model, Request)) {
	const day = 24
	rng := rand.New(rand.NewPCG(seed, 11))
	racks, requests := slices.Repeat([]int{18}, hosts/18), 100+hosts*4/15
	m := newModel(t, slices.Collect(slices.Chunk(racks, min(16, len(racks)/2)))...)
	for i := range requests {
		m.now = timeline.Time(1 + 10*day*i/requests)
		start := m.now + timeline.Time(1+rng.IntN(30*day))
		count := []int{1, 2, 4, 8, 18, 36, 72}[rng.IntN(7)]
		req := m.request(count, start, start+timeline.Time(day+rng.IntN(9*day)), rng.IntN(2) == 0)
		grant, ok := m.pool.Admit(req, m.movable)
		if !ok {
			refused(m, req)
			continue
		}
		for _, moved := range grant.Moves {
			id, _ := strconv.Atoi(moved.ID)
			m.pool.Remove(m.bookings[id].Plan, moved.Window)
			m.pool.Add(moved.Plan, moved.Window)
			m.bookings[id] = moved
		}
		m.pool.Add(grant.Plan, req.Window)
		m.bookings = append(m.bookings, Booking{ID: strconv.Itoa(len(m.bookings)), Window: req.Window, Shape: req.Shape, Plan: grant.Plan})
	}
}

func (m *model) admitsAt(req Request, start timeline.Time) bool {
	req.Window = req.Window.MoveTo(start)
	_, ok := m.pool.Admit(req, m.movable)
	return ok
}

var (
	seeds = flag.Int("seeds", 4, "how many calendars the test of offered starts fills")
	hosts = flag.Int("hosts", 216, "how many hosts each has")
)

func TestNoEarlierStartWouldBeGranted(t *testing.T) {
	refusals, missed, repacked := 0, 0, 0
	for seed := range uint64(*seeds) {
		busyCalendar(t, seed, *hosts, func(m *model, req Request) {
			refusals++
			earliest := m.pool.Earliest(t.Context(), req, m.movable, anyStart)
			if earliest == 0 || !m.admitsAt(req, earliest) {
				t.Fatalf("seed %d: %+v is offered %d, and refused there", seed, req, earliest)
			}
			if earliest < m.pool.Earliest(t.Context(), req, nil, anyStart) {
				repacked++
			}
			if most := m.pool.Most(t.Context(), req, req.Count, m.movable); most > 0 && !m.admitsAt(m.pool.reduced(req, most), req.Window.Start) {
				t.Fatalf("seed %d: %+v is offered %d hosts, and refused them", seed, req, most)
			}
			for start := req.Window.Start; start < earliest; start++ {
				if m.admitsAt(req, start) {
					missed++
					break
				}
			}
		})
	}
	t.Logf("of %d refusals, %d were offered a start that needs a re-pack, and %d missed an earlier one", refusals, repacked, missed)
	if repacked*10 < refusals || refusals < 200 || missed*50 > refusals {
		t.Error("want at most 2% missed, of at least 200 of which a tenth need a re-pack")
	}
}

func TestEarliestKeepsToTheAllowedStarts(t *testing.T) {
	m := newModel(t, []int{4})
	m.book(4, 1, 5, false)
	m.book(4, 10, 13, false)
	tens := func(t timeline.Time) timeline.Time { return (t + 9) / 10 * 10 }
	if got := m.pool.Earliest(t.Context(), m.request(4, 1, 3, true), m.movable, tens); got != 20 {
		t.Errorf("earliest = %d, want 20", got)
	}
}

func TestEarliestStopsWithItsContext(t *testing.T) {
	m := newModel(t, []int{4})
	m.book(4, 1, 5, false)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if got := m.pool.Earliest(ctx, m.request(4, 1, 3, true), m.movable, anyStart); got != 0 {
		t.Errorf("earliest = %d after the caller has gone", got)
	}
}

func anyStart(t timeline.Time) timeline.Time { return t }

func TestASlidingWindowKnowsEachBlocksRoom(t *testing.T) {
	rng, changes := rand.New(rand.NewPCG(1, 2)), 0
	busyCalendar(t, 1, 648, func(m *model, req Request) {
		window, was := m.pool.slideFrom(req, req.Window.Start), map[int]int{}
		for range 50 {
			fresh := search{pool: m.pool, req: req}
			fresh.req.Window = window.Window
			for block := range m.pool.blocks {
				want := fresh.room(block)
				if got := window.room(block); got != want {
					t.Fatalf("block %d has room for %d during %d, want %d", block, got, window.Window, want)
				}
				if was[block] != want {
					was[block], changes = want, changes+1
				}
			}
			window.moveTo(window.Start + timeline.Time(1+rng.IntN(8)))
		}
	})
	if changes < 200 {
		t.Errorf("%d changes are too few to tell", changes)
	}
}
