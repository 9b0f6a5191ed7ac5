package zone

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/zone/model"
)

// mostMisses is how many of those who wait one change re-packs for in vain, among the dense and again
// among the rest. Those behind them are still granted what fits as things stand.
const mostMisses = 4

// waiter is a request, an instance or a resize request that holds a ticket. A long line is read on every change that frees a host, so what that needs is here.
type waiter struct {
	need
	kind   waiterKind
	ticket int64
	key    string
	// approved is false while it waits for an operator, and for a group's member, which takes no numbered place.
	approved bool
}

// need is what a waiter asks for. Of those with the same, none fits if one does not.
type need struct {
	project string
	pool    model.PoolID
	slice   model.Slice
	count   int
	dense   bool
	// window is the booking at its first start, and latest the last start.
	window timeline.Window
	latest timeline.Time
}

// Before is the order of the line.
func (w waiter) Before(o waiter) bool { return w.compare(&o) < 0 }

func (w *waiter) compare(o *waiter) int {
	return cmp.Or(cmp.Compare(w.ticket, o.ticket), cmp.Compare(w.key, o.key))
}

// span returns all the time that the booking could cover.
func (n *need) span() timeline.Window {
	return timeline.Window{Start: n.window.Start, End: n.window.MoveTo(n.latest).End}
}

func waiterFor(r *model.Request) waiter {
	return waiter{
		need: need{
			project: r.Project, pool: r.Pool(), slice: r.Slice, count: r.Count, dense: r.Deployment == model.Dense && !r.Loosened,
			window: timeline.Window{Start: r.Window.Start, End: r.DeleteTime(r.Window)}, latest: r.LastStart(),
		},
		ticket: r.Ticket, key: r.Key(), approved: r.Waitlisted,
	}
}

func (s *State) nextTicket() int64 { return s.waitlist.Last().ticket + 1 }

// WaitlistPlaces returns, by key, where each request that lacks only room stands in the line for its pool, from 1.
func (s *State) WaitlistPlaces() map[string]int {
	places, lengths := map[string]int{}, map[model.PoolID]int{}
	for w := range s.waitlist.All {
		if w.approved {
			lengths[w.pool]++
		}
		if w.approved && w.kind == requestWaiter {
			places[w.key] = lengths[w.pool]
		}
	}
	return places
}

// WaitlistPlace is WaitlistPlaces for one request. It is zero for one that is not in line.
func (s *State) WaitlistPlace(r *model.Request) (place int) {
	for w := range s.waitlist.All {
		if !r.Waitlisted || w.ticket > r.Ticket {
			break
		}
		place += btoi(w.approved && w.pool == r.Pool())
	}
	return place
}

// enqueue puts a request that has its approval, and lacks only room, in line.
func (tx *Tx) enqueue(r model.Request) *model.Request {
	if hosts, _ := tx.PoolSize(r.Pool()); r.Hosts() > hosts {
		tx.warnf("The pool has only %d hosts, so the request can be granted only if it gets more.", hosts)
	}
	r.Waitlisted = true
	return tx.setStage(r, model.PendingApproval, "There is no room yet, so it is on the waitlist.")
}

// serveWaitlist grants, oldest first, the requests that the decision has made room for.
func (tx *Tx) serveWaitlist() {
	freed := tx.freed
	tx.freed = nil
	// The caller is not told what the grants mean to others, and cannot be kept waiting for their searches.
	warnings, starts := tx.warnings, tx.env.Starts
	tx.warnings, tx.env.Starts = nil, nil
	for _, pool := range slices.Sorted(maps.Keys(freed)) {
		if tx.pools[pool] != nil {
			tx.serveLine(tx.newOpenings(pool, freed[pool]))
		}
	}
	tx.warnings, tx.env.Starts = warnings, starts
}

func (tx *Tx) serveLine(room *openings) {
	missed, misses, tried := map[need]bool{}, map[bool]int{}, map[string]bool{}
	for _, w := range room.candidates() {
		if w.kind != requestWaiter && w.pool == room.pool && tx.serveLaunch(*w, tried) {
			room.forget()
		}
		if w.kind != requestWaiter || !w.approved || w.pool != room.pool {
			continue
		}
		start, repack := room.firstFor(&w.need, misses[w.dense] < mostMisses)
		if start == 0 || missed[w.need] {
			continue
		}
		r := *tx.requests.Get(w.key)
		switch err := tx.offer(r, start, repack); {
		case err == nil:
			room.forget()
		case problem.As(err).InOperation():
			missed[w.need] = true
			misses[w.dense] += btoi(repack && problem.Is(err, problem.KindCapacity))
		default:
			tx.decline(r, problem.As(err).Detail)
		}
	}
}

// offer grants a waiting request if it fits at or after a start. If it fails, it has changed nothing.
func (tx *Tx) offer(r model.Request, start timeline.Time, repack bool) error {
	if !repack {
		placements, effort := tx.placements, tx.searchEffort
		tx.placements, tx.searchEffort = maxPlacements, maxSearchEffort
		defer func() { tx.placements, tx.searchEffort = placements, effort }()
	}
	_, err := tx.grantRequest(r, start, "Granted from the waitlist.")
	if err != nil {
		tx.undoBookRequest(&r)
	}
	return err
}

// LimitsChanged has the decision look again at all who wait, and at what the project borrows.
func (tx *Tx) LimitsChanged(project string) {
	tx.reconsiderWaitlist()
	tx.reviewBorrower(project)
}

func (tx *Tx) reconsiderWaitlist() {
	for pool := range tx.pools {
		tx.free(pool, timeline.Window{Start: tx.Now, End: timeline.Forever}, MaxCount, nil)
	}
}

// lastMoment returns when a request that needs a start by t is too late for it. The clock counts milliseconds.
func lastMoment(t timeline.Time) timeline.Time { return t.Add(time.Millisecond) }
