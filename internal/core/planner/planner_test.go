package planner

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/berth/berth/internal/base/timeline"
)

const slots = 24

// model is a small fleet kept as plain arrays, beside the pool under test.
type model struct {
	t        *testing.T
	pool     *Pool
	size     []int
	block    []int
	bookings []Booking
	now      timeline.Time
}

func newModel(t *testing.T, sizes ...[]int) *model {
	m := &model{t: t, pool: NewPool(sizes, Spares{})}
	for b, racks := range sizes {
		m.size, m.block = append(m.size, racks...), append(m.block, slices.Repeat([]int{b}, len(racks))...)
	}
	return m
}

func (m *model) movable(block int, after timeline.Time) (found []Booking) {
	for _, b := range m.bookings {
		if b.Window.Start > m.now && b.Window.End > after && slices.ContainsFunc(b.Plan, func(s Share) bool { return m.block[s.SubBlock] == block }) {
			found = append(found, b)
		}
	}
	return found
}

// free returns what each rack has free throughout w, and the fewest free in the pool at once.
func (m *model) free(w timeline.Window) (racks []int, pool int) {
	racks, pool = slices.Clone(m.size), 1<<30
	for t := w.Start; t < min(w.End, 4*slots); t++ {
		now, sum := slices.Clone(m.size), 0
		for _, b := range m.bookings {
			for _, s := range b.Plan {
				if b.Window.Start <= t && t < b.Window.End {
					now[s.SubBlock] -= s.Count
				}
			}
		}
		for i, n := range now {
			racks[i], sum = min(racks[i], n), sum+n
		}
		pool = min(pool, sum)
	}
	return racks, pool
}

// best tries every set of racks, and returns the best shape that holds the request, if any does.
func (m *model) best(req Request) (best Shape, ok bool) {
	free, _ := m.free(req.Window)
	for set := 1; set < 1<<len(free); set++ {
		sum, racks, blocks := 0, 0, map[int]bool{}
		for i, n := range free {
			if set>>i&1 == 1 {
				sum, racks, blocks[m.block[i]] = sum+n, racks+1, true
			}
		}
		s := Shape{racks, len(blocks)}
		if sum >= req.Count && req.Shape.Allows(s) && (!ok || s.SubBlocks < best.SubBlocks || s.SubBlocks == best.SubBlocks && s.Blocks < best.Blocks) {
			best, ok = s, true
		}
	}
	return best, ok
}

func (m *model) commit(req Request, g Grant) {
	m.t.Helper()
	for _, moved := range g.Moves {
		i, _ := strconv.Atoi(moved.ID)
		old := m.bookings[i]
		if old.Window.Start <= m.now || moved.Window != old.Window || moved.Plan.Count() != old.Plan.Count() || !old.Shape.Allows(m.pool.ShapeOf(moved.Plan)) {
			m.t.Fatalf("a promise was broken: %+v became %+v", old, moved)
		}
		m.pool.Remove(old.Plan, old.Window)
		m.pool.Add(moved.Plan, moved.Window)
		m.bookings[i] = moved
	}
	if g.Plan.Count() != req.Count || !req.Shape.Allows(m.pool.ShapeOf(g.Plan)) {
		m.t.Fatalf("%+v was granted as %v", req, g.Plan)
	}
	m.pool.Add(g.Plan, req.Window)
	m.bookings = append(m.bookings, Booking{ID: strconv.Itoa(len(m.bookings)), Window: req.Window, Shape: req.Shape, Plan: g.Plan})
	if free, _ := m.free(timeline.Window{End: timeline.Forever}); slices.Min(free) < 0 {
		m.t.Fatalf("oversold: racks have %v free", free)
	}
}

func (m *model) book(count int, start, end timeline.Time, dense bool) Grant {
	m.t.Helper()
	req := m.request(count, start, end, dense)
	g, ok := m.pool.Admit(req, m.movable)
	if !ok {
		m.t.Fatalf("%+v was refused", req)
	}
	m.commit(req, g)
	return g
}

func (m *model) request(count int, start, end timeline.Time, dense bool) Request {
	req := Request{Count: count, Window: timeline.Window{Start: start, End: end}}
	if dense {
		req.Shape = m.pool.IdealShape(count)
	}
	return req
}

func TestAgainstBruteForce(t *testing.T) {
	repacked, refused := 0, 0
	for seed := range uint64(400) {
		rng, denseShare := rand.New(rand.NewPCG(seed, 7)), float64(seed%3)/2
		sizes := make([][]int, 1+rng.IntN(3))
		for b := range sizes {
			for range 1 + rng.IntN(3) {
				sizes[b] = append(sizes[b], 3+rng.IntN(3))
			}
		}
		m := newModel(t, sizes...)
		for i := range 40 {
			m.now = timeline.Time(1 + i/4)
			start := m.now + timeline.Time(rng.IntN(slots))
			req := m.request(1+rng.IntN(1+rng.IntN(3*len(m.size))), start, start+1+timeline.Time(rng.IntN(8)), rng.Float64() < denseShare)
			if rng.IntN(30) == 0 {
				req.Window.End = timeline.Forever
			}
			want, fits := m.best(req)
			if plan := m.pool.Fit(req); (plan != nil) != fits || fits && len(plan) != want.SubBlocks || fits && want.Blocks == 1 && m.pool.ShapeOf(plan).Blocks != 1 {
				t.Fatalf("seed %d: Fit(%+v) = %v, but the best shape is %+v (exists: %t)", seed, req, plan, want, fits)
			}
			g, ok := m.pool.Admit(req, m.movable)
			if _, peakFree := m.free(req.Window); denseShare == 0 && ok != (peakFree >= req.Count) {
				t.Fatalf("seed %d: %+v admitted = %t, with %d free at the peak", seed, req, ok, peakFree)
			}
			if g.Placements > MaxPlacements {
				t.Fatalf("seed %d: a re-pack tried %d placements", seed, g.Placements)
			}
			if ok {
				repacked += min(1, len(g.Moves))
				m.commit(req, g)
			} else {
				refused++
				m.checkRefusal(seed, req)
			}
		}
	}
	if repacked < 100 || refused < 100 {
		t.Errorf("only %d re-packs and %d refusals were tried", repacked, refused)
	}
}

func (m *model) checkRefusal(seed uint64, req Request) {
	m.t.Helper()
	type refusal struct {
		Fits     int
		Earliest timeline.Time
	}
	var want refusal
	for n := 1; n < req.Count; n++ {
		if _, ok := m.best(m.request(n, req.Window.Start, req.Window.End, req.Shape != Shape{})); ok {
			want.Fits = n
		}
	}
	for later := req; want.Earliest == 0 && later.Window.Start < 3*slots; later.Window = later.Window.MoveTo(later.Window.Start + 1) {
		if _, ok := m.best(later); ok {
			want.Earliest = later.Window.Start
		}
	}
	ctx := m.t.Context()
	if got := (refusal{m.pool.Most(ctx, req, req.Count, nil), m.pool.Earliest(ctx, req, nil, anyStart)}); got != want {
		m.t.Fatalf("seed %d: without moves, %+v is told %+v, want %+v", seed, req, got, want)
	}
}

func TestBestFitLeavesWholeRacksAndBlocksWhole(t *testing.T) {
	m := newModel(t, []int{18, 18, 18}, []int{18, 18, 18})
	m.book(8, 1, 9, false)
	m.book(12, 1, 9, false)
	m.book(16, 1, 9, false) // a whole rack has to be broken for this
	m.book(6, 1, 9, false)
	if free, _ := m.free(timeline.Window{Start: 1, End: 9}); !slices.Equal(free, []int{10, 0, 2, 18, 18, 18}) {
		t.Errorf("free per rack = %v", free)
	}
}

func TestTwoHalfRacksAreUsedBeforeAWholeOne(t *testing.T) {
	m := newModel(t, []int{18, 10, 10})
	if g := m.book(20, 1, 9, false); !slices.Equal(g.Plan, Plan{{1, 10}, {2, 10}}) {
		t.Errorf("plan = %v", g.Plan)
	}
}

func TestPlacementAvoidsMaintenanceWhereItCan(t *testing.T) {
	m := newModel(t, []int{4, 4})
	m.pool.SetCondition(0, 4, []Maintenance{{timeline.Window{Start: 5, End: 6}, 4}})
	for _, want := range []struct {
		start timeline.Time
		rack  int
	}{{1, 1}, {1, 0}, {10, 0}} {
		if g := m.book(4, want.start, want.start+8, true); g.Plan[0].SubBlock != want.rack {
			t.Errorf("a booking from %d went to rack %d, want %d", want.start, g.Plan[0].SubBlock, want.rack)
		}
	}
}

func TestRepackMovesOnlyWhatIsInTheWay(t *testing.T) {
	m := newModel(t, []int{4, 4})
	m.book(1, 1, 5, true)
	m.book(2, 3, 6, true)
	m.book(2, 4, 8, true)
	m.commit(m.request(1, 20, 30, true), Grant{Plan: Plan{{1, 1}}}) // best fit would put it in the first rack
	// In start order each rack is half taken by now, so this needs a second pass.
	if g := m.book(4, 5, 8, true); len(g.Moves) != 1 || g.Moves[0].ID != "1" {
		t.Errorf("moves = %v, want only that of the second booking", g.Moves)
	}
}

func TestRepackStopsAtItsBound(t *testing.T) {
	m := newModel(t, slices.Repeat([][]int{{18, 18, 18, 18}}, 4)...)
	// Ten hosts to a rack, in every rack, in 300 successive windows: no move frees a whole rack.
	for i := range timeline.Time(300) {
		for range 16 {
			req := m.request(10, 1+i, 2+i, true)
			plan := m.pool.Fit(req)
			m.pool.Add(plan, req.Window)
			m.bookings = append(m.bookings, Booking{ID: strconv.Itoa(len(m.bookings)), Window: req.Window, Shape: req.Shape, Plan: plan})
		}
	}
	g, ok := m.pool.Admit(m.request(18, 150, 151, true), m.movable)
	if ok || g.Placements == 0 || g.Placements > MaxPlacements {
		t.Errorf("admitted = %t after %d placements; want a refusal within %d", ok, g.Placements, MaxPlacements)
	}
}
