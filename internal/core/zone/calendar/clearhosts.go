package calendar

import (
	"slices"

	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/planner"
	"github.com/berth/berth/internal/core/zone/model"
	"github.com/berth/berth/internal/core/zone/state"
)

// obstacle is how far the work on a host stands in the way of a booking. More is worse.
type obstacle int

const (
	noObstacle obstacle = iota
	// ownWork is that of the booking's own tenants, which delays only them, or preemptible, which leaves when it must.
	ownWork
	// openEndedWork is foreign and has no known end. A closed host counts as the same.
	openEndedWork
	// timedWork is foreign, and has until after the booking's start.
	timedWork
)

// obstacleOn returns the worst that is still on a host, which may be nil, at a booking's start.
// What a monitor reports is its holder's use, which ends with the holder's booking.
func obstacleOn(h *model.HostWork, tenants model.Tenants, start timeline.Time) (worst obstacle) {
	if h == nil || h.Scheduler == "" {
		return noObstacle
	}
	if h.Closed != "" {
		worst = openEndedWork
	}
	for w := range h.All {
		switch claim := tenants.ClaimOf(w); {
		case !w.RunsAt(start) || claim == model.NeighboursWork:
		case claim == model.OwnWork || w.Preemptible:
			worst = max(worst, ownWork)
		case w.End == 0:
			worst = max(worst, openEndedWork)
		default:
			return timedWork
		}
	}
	return worst
}

// WaitsForWork reports whether work of a known length keeps a pool's hosts from being sold.
func WaitsForWork(s *state.State, pool model.PoolID) bool { return tolerated(s, pool) < timedWork }

// tolerated returns the worst that a pool's bookings may be granted on. Work that is cleared away is no reason to refuse.
func tolerated(s *state.State, pool model.PoolID) obstacle {
	if s.Settings(pool).ClearAfter != nil {
		return timedWork
	}
	return openEndedWork
}

// avoidance is the hosts that a booking keeps off: those with worse than most on them.
type avoidance struct {
	state   *state.State
	pool    model.PoolID
	tenants model.Tenants
	most    obstacle
	// but is how many such hosts it takes in each sub-block all the same.
	but int
	// asOf, if it is later than the start, has the work judged as it will be then.
	asOf timeline.Time
}

// limit returns the request kept off those hosts. Its window must not be moved to an earlier start afterwards,
// nor the zone change.
func (a avoidance) limit(req planner.Request) planner.Request {
	if a.most == timedWork || state.HostWork.In(a.state).Len() == 0 || a.nothingLeftAt(req.Window.Start) {
		return req
	}
	// A re-pack asks about each sub-block many times.
	byName, window, known := req.Limit, req.Window, map[int]int{}
	req.Limit = func(index int, w timeline.Window) int {
		if w != window {
			window = w
			clear(known)
		}
		most, asked := known[index]
		if !asked {
			if most = a.hostsLeft(index, w); byName != nil && most > 0 {
				most = min(most, byName(index, w))
			}
			known[index] = most
		}
		return most
	}
	return req
}

// nothingLeftAt reports whether all the work that is to be avoided has ended by a start.
func (a avoidance) nothingLeftAt(start timeline.Time) bool {
	return a.most == openEndedWork && a.state.LastWorkEnd() <= max(start, a.asOf)
}

// hostsLeft returns how many hosts a sub-block has for the booking, beside those that it keeps
// off and those that other bookings need while that work lasts.
func (a avoidance) hostsLeft(index int, w timeline.Window) int {
	if a.nothingLeftAt(w.Start) {
		return state.MaxSubBlockHosts
	}
	s, start := a.state, max(w.Start, a.asOf)
	p := s.Calendars[a.pool]
	key := model.SubBlockKey(a.pool, p.Names[index])
	var avoided []*model.HostWork
	for h := range s.Index.WorkIn.Under(key + state.Sep) {
		if obstacleOn(h, a.tenants, start) > a.most {
			avoided = append(avoided, h)
		}
	}
	if len(avoided) <= a.but {
		return state.MaxSubBlockHosts
	}
	sb := state.SubBlocks.In(s).Get(key)
	// The count is tightest at the start, or when another booking starts.
	moments := []timeline.Time{w.Start}
	for b := range s.BookingsOn(sb) {
		if w.Start < b.Window.Start && b.Window.Start < min(w.End, s.LastWorkEnd()) {
			moments = append(moments, b.Window.Start)
		}
	}
	left := state.MaxSubBlockHosts
	for i := 0; i < len(moments) && left > 0; i++ {
		at := moments[i]
		instant := timeline.Window{Start: at, End: at + 1}
		free, named := p.Slack(index, instant), s.NamedDuring(sb, instant)
		for _, h := range avoided {
			host := sb.Host(h.Host)
			countedAsFree := host != nil && sb.Allocatable(host) && !named[h.Host]
			if countedAsFree && obstacleOn(h, a.tenants, max(at, start)) > a.most {
				free--
			}
		}
		left = min(left, free+a.but)
	}
	return max(0, left)
}

// KeepOffWork returns a request kept off the hosts whose work a booking could not be granted beside.
func KeepOffWork(s *state.State, b *model.Booking, req planner.Request) planner.Request {
	return avoiding(s, b, tolerated(s, b.Pool)).limit(req)
}

func avoiding(s *state.State, b *model.Booking, most obstacle) avoidance {
	return avoidance{state: s, pool: b.Pool, tenants: s.TenantsOf(b), most: most}
}

// placer finds a plan for a request, and re-packs only if it is asked to.
type placer func(req planner.Request, repack bool) (planner.Grant, bool)

// PlaceClear finds a plan for more hosts for b: on idle hosts if it can, then on those with only its tenants' work,
// and then on as few busy ones as it finds, of the kind that the pool tolerates.
func PlaceClear(tx *state.Tx, b *model.Booking, req planner.Request, place placer) (planner.Grant, bool) {
	tolerable := KeepOffWork(tx.State, b, req)
	if state.HostWork.In(tx).Len() == 0 || b.NameAt > tx.Now && tx.LastWorkEnd() <= req.Window.Start {
		return place(tolerable, true)
	}
	// Of work with no known end, nothing can be said until the hosts get their names.
	preferred := []obstacle{openEndedWork}
	if b.NameAt <= tx.Now {
		preferred = []obstacle{noObstacle, ownWork}
	}
	for _, most := range preferred {
		if grant, ok := place(avoiding(tx.State, b, most).limit(req), false); ok {
			return grant, true
		}
	}
	return place(preferClear(tx, b, tolerable, preferred[len(preferred)-1], place), true)
}

// preferClear steers a request that cannot keep off busy hosts altogether to where most are clear.
func preferClear(tx *state.Tx, b *model.Booking, req planner.Request, most obstacle, place placer) planner.Request {
	avoid := avoiding(tx.State, b, most)
	if req.Shape == (planner.Shape{}) {
		req.Prefer = nil
		for index := range tx.Calendars[b.Pool].Names {
			req.Prefer = append(req.Prefer, planner.Share{SubBlock: index, Count: avoid.hostsLeft(index, req.Window)})
		}
		return req
	}
	for avoid.but = 1; avoid.but < min(req.Count, state.MaxSubBlockHosts); avoid.but *= 2 {
		if _, ok := place(avoid.limit(req), false); ok {
			return avoid.limit(req)
		}
	}
	return req
}

// Obstructed returns how many of a booking's named hosts will not be clear at its start.
func Obstructed(s *state.State, b *model.Booking) (hosts int) {
	if state.HostWork.In(s).Len() == 0 {
		return 0
	}
	tenants := s.TenantsOf(b)
	for _, slot := range b.Slots() {
		if obstacleOn(s.WorkOn(slot.Host), tenants, max(b.Window.Start, s.Now)) > ownWork {
			hosts++
		}
	}
	return hosts
}

// MoveToClearHosts moves a booking that has names but has not started, if it finds hosts of which fewer are busy.
func MoveToClearHosts(tx *state.Tx, key string) {
	old := state.Bookings.In(tx).Get(key)
	busy := Obstructed(tx.State, old)
	if busy == 0 {
		return
	}
	// Once its notice is running, work on other hosts would be warned too late.
	most := busy - 1
	if notice := tx.Settings(old.Pool).ClearAfter; notice != nil && old.Window.Start < tx.Now.Add(*notice) {
		most = 0
	}
	tx.Succeeds(func(tx *state.Tx) bool {
		return MoveWhole(tx, old.Unnamed(), false) && Obstructed(tx.State, state.Bookings.In(tx).Get(key)) <= most
	})
}

// warnIfObstructed tells the caller that a booking it has just been granted cannot be used whole at its start.
// It names nobody, since the work is another tenant's.
func warnIfObstructed(tx *state.Tx, b *model.Booking) {
	hosts := Obstructed(tx.State, b)
	switch notice := tx.Settings(b.Pool).ClearAfter; {
	case hosts == 0:
	case notice == nil:
		tx.Warnf("%d of the %d %ss are occupied by other work that has no known end. They cannot be used until it goes.", hosts, b.Count(), b.Unit())
	default:
		tx.Warnf("%d of the %d %ss are occupied by other work. It is warned, and removed after a notice of %s.",
			hosts, b.Count(), b.Unit(), timeline.FormatDuration(*notice))
	}
}

// NamedOnCalendar returns the same in start order, with carriers in place of their slices.
func NamedOnCalendar(s *state.State) []*model.Booking {
	return slices.DeleteFunc(slices.SortedStableFunc(s.Index.WithNames.Under(""), state.ByStart), func(b *model.Booking) bool { return b.Slice.IsSet() })
}
