package planner

import (
	"context"
	"slices"
	"time"

	"github.com/berth/berth/internal/base/timeline"
)

// A search for the earliest start is bounded by counts, as a re-pack is, so that its answer repeats.
const (
	// repackBudget is the work, in placements, that one search spends on re-packs. After that it
	// looks only for starts that move nothing.
	repackBudget = 128 * MaxPlacements
	// surveyBudget is how often a search looks over the whole pool before it begins to skip starts.
	surveyBudget = 4096
	// blocksPerPlacement is how many blocks can be ranked for the cost of one placement.
	blocksPerPlacement = 8
)

// Starts returns the first start, at or after t, that the caller may ask for, or Forever if there is none.
type Starts func(t timeline.Time) timeline.Time

// Earliest returns the first allowed start, at or after the request's own, at which Admit would grant
// a new booking of the same length. It returns zero if there is none, or if ctx ends first.
//
// A window that fits still fits when it slides back, until it meets the end of another booking. So those
// ends are tried, but for the ones that a cheap bound rules out.
func (p *Pool) Earliest(ctx context.Context, req Request, movable Movable, allowed Starts) timeline.Time {
	s := startSearch{pool: p, req: req, movable: movable, allowed: allowed, budget: repackBudget, gain: p.usable}
	s.retryAt, s.req.Drafts = make([]timeline.Time, len(p.blocks)), req.Drafts.orNew()
	if !p.isSmall() {
		s.gain = p.largestBlock
	}
	start := s.firstForSale(req.Window.Start)
	if start == timeline.Forever {
		return 0
	}
	s.window = p.slideFrom(req, start)
	for ctx.Err() == nil {
		granted, repacked := s.try()
		if granted {
			return s.stepBack(start)
		}
		if repacked && !p.isSmall() {
			s.skimmed = append(s.skimmed, start)
		}
		if start = s.firstForSale(s.next(repacked)); start == timeline.Forever {
			break
		}
		s.window.moveTo(start)
	}
	return 0
}

type startSearch struct {
	pool    *Pool
	req     Request
	movable Movable
	allowed Starts
	window  *slidingWindow
	// gain is about the most hosts that a re-pack can find: all of a small pool, or one block of a large one.
	gain int
	// budget is the placements that are left for re-packs.
	budget int
	// retryAt holds, by block, the first start at which it is worth another re-pack.
	retryAt []timeline.Time
	// skimmed holds the starts at which some blocks may have been passed over for that reason.
	skimmed []timeline.Time
	// tightBound is the window's bound when it was last tightened.
	tightBound int
	surveys    int
}

// firstForSale returns the first allowed start from t on at which the pool's count suffices, or Forever.
func (s *startSearch) firstForSale(t timeline.Time) timeline.Time {
	p := s.pool
	if s.req.Count > p.Bookable() {
		return timeline.Forever
	}
	for t != timeline.Forever {
		if p.ForSale(s.req.Window.MoveTo(t)) < s.req.Count {
			t = p.NextChange(t)
		} else if allowed := s.allowed(t); allowed > t {
			t = allowed
		} else {
			break
		}
	}
	return t
}

// try reports whether the request would be granted where the window now stands, and whether a re-pack was tried.
func (s *startSearch) try() (granted, repacked bool) {
	p, req := s.pool, s.req
	req.Window = s.window.Window
	mayRepack := s.movable != nil && s.budget > 0
	need := req.Count
	if mayRepack {
		need -= s.gain
	}
	// The bound loosens as the window moves, so it is tightened before it lets a search or a run of re-packs begin.
	if s.window.bound >= req.Count || s.window.bound >= need && s.tightBound < need {
		s.surveys++
		s.window.tighten()
		s.tightBound = s.window.bound
	}
	if s.window.bound >= req.Count && p.Fit(req) != nil {
		return true, false
	}
	if !mayRepack || s.window.bound < need {
		return false, false
	}
	grant, ok := p.repackAmong(req, s.movable, s.takeDueBlocks())
	s.budget -= grant.Placements + grant.lifted + len(p.blocks)/blocksPerPlacement
	return ok, true
}

// takeDueBlocks returns the promising blocks that are worth a re-pack where the window stands, and notes when each next will be.
func (s *startSearch) takeDueBlocks() []int {
	start := s.window.Start
	blocks := s.pool.promising(s.req.Held, s.window.room)
	blocks = slices.DeleteFunc(blocks, func(block int) bool { return start < s.retryAt[block] })
	for _, block := range blocks {
		s.retryAt[block] = s.nextRetry(s.pool.blocks[block].load, start)
	}
	return blocks
}

// nextRetry returns when a block's re-pack could turn out otherwise than it did at a start. A large pool has
// too many such times, so there it waits until a booking has ended, and stepBack makes up for most of that.
func (s *startSearch) nextRetry(load timeline.Line, start timeline.Time) timeline.Time {
	if !s.pool.isSmall() {
		return load.NextFall(start)
	}
	return nextOrder(load, start)
}

// stepBack returns the first of the starts just before a granted one that are granted too. Room
// elsewhere in the pool can let a block's re-pack succeed a little before anything changes in the block.
func (s *startSearch) stepBack(granted timeline.Time) timeline.Time {
	for _, start := range slices.Backward(s.skimmed) {
		req := s.req
		req.Window = req.Window.MoveTo(start)
		if _, ok := s.pool.Repack(req, s.movable); !ok {
			break
		}
		granted = start
	}
	return granted
}

// nextOrder returns the next start that has another place among a line's steps. A re-pack goes in
// start order, so one that has failed may succeed once the window's start reaches or passes another booking's.
func nextOrder(load timeline.Line, start timeline.Time) timeline.Time {
	if load.Next(start-1) == start && load.NextFall(start-1) != start {
		return start + 1
	}
	return load.Next(start)
}

// next returns the start to try after a refusal.
func (s *startSearch) next(repacked bool) timeline.Time {
	start := s.window.Start
	next := min(s.window.nextRelease(), timeline.FirstAfter(s.req.Openings, start))
	if repacked {
		next = min(next, nextOrder(s.pool.load, start))
	}
	return max(next, start.Add(s.stride()))
}

// stride is the least step to the next start. Past the budget it doubles every few surveys,
// so that a calendar of near misses is still crossed.
func (s *startSearch) stride() time.Duration {
	if s.surveys < surveyBudget {
		return 0
	}
	const surveysPerDoubling, mostDoublings = 16, 24
	return time.Minute << min((s.surveys-surveyBudget)/surveysPerDoubling, mostDoublings)
}
