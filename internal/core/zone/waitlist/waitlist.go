package waitlist

import (
	"slices"

	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/zone/calendar"
	"github.com/berth/berth/internal/core/zone/limits"
	"github.com/berth/berth/internal/core/zone/model"
	"github.com/berth/berth/internal/core/zone/request"
	"github.com/berth/berth/internal/core/zone/state"
)

const (
	// shortLine is how many requests can want room while each still gets every re-pack that a newcomer would.
	shortLine = 32
	// In a longer line, one change re-packs in vain for mostMisses of the dense, and as many of the rest.
	// Those behind them are still granted what fits as things stand.
	mostMisses = 4
)

func isShort(tx *state.Tx) bool { return tx.Index.Waitlist.RequestsForRoom() <= shortLine }

// React is the reactor that grants, oldest first, whatever the changes have let in.
func React(tx *state.Tx) {
	if changes := tx.Unread("waitlist"); len(changes) > 0 && tx.Index.Waitlist.Len() > 0 {
		serve(tx, newsOf(tx, changes))
	}
}

// Reconsider serves the waiters of projects whose limits have changed.
func Reconsider(tx *state.Tx, projects ...string) {
	n := &news{tx: tx, projects: map[string]bool{}}
	for _, project := range projects {
		n.projects[project] = true
	}
	serve(tx, n)
}

// Retry has a waiter tried again that time alone may have brought within its project's limits.
func Retry(tx *state.Tx, t state.Timer) {
	due := func(wait model.Wait) *model.Wait {
		wait.Need, wait.RetryAt = nil, 0
		return &wait
	}
	switch t.Action {
	case state.RetryRequest:
		r := *state.Requests.In(tx).Get(t.Key)
		r.RetryAt = 0
		tx.Put(&r)
		Reconsider(tx, r.Project)
	case state.RetryResize:
		r := *state.ResizeRequests.In(tx).Get(t.Key)
		r.Wait = due(*r.Wait)
		tx.Put(&r)
	default:
		in := *state.Instances.In(tx).Get(t.Key)
		in.Wait = due(*in.Wait)
		tx.Put(&in)
	}
}

// serving is one pass over the waiters whom some news concerns.
type serving struct {
	*news
	// freed holds the room that has been made in each pool, and everywhere all of a pool's, for those whose own limits have eased.
	freed, everywhere map[model.PoolID]*openings
	// missed holds the needs of requests that have not fitted, and misses counts the re-packs in vain, for the dense and for the rest.
	missed map[state.Need]bool
	misses map[bool]int
	// refused holds what is known of the instances and resize requests that are like one that could not start.
	refused map[string]*model.Wait
}

func serve(tx *state.Tx, n *news) {
	s := serving{n, map[model.PoolID]*openings{}, map[model.PoolID]*openings{}, map[state.Need]bool{}, map[bool]int{}, map[string]*model.Wait{}}
	line, woken := s.concerned()
	tx.Quietly(func() {
		for len(line) > 0 {
			w, alike, granted := line[0], 1, false
			// Instances that stand together in line are placed together.
			for w.Kind == state.InstanceWaiter && alike < len(line) && line[alike].Like == w.Like {
				alike++
			}
			if w.Kind == state.RequestWaiter {
				granted = s.serveRequest(w)
			} else if woken[w.Ticket] || s.freed[w.Pool].fitsAtOnce(w.Size, w.Length()) {
				granted = s.serveLaunch(line[:alike])
			}
			if line = line[alike:]; granted {
				s.forget()
			}
		}
	})
}

// concerned returns, oldest first, those whom the news may serve, and the tickets of those that are tried whatever room there is.
func (s *serving) concerned() (line []*state.Waiter, woken map[int64]bool) {
	tx := s.tx
	line = s.due
	for project, refunded := range s.projects {
		line = append(line, tx.Index.Waitlist.Of(project, refunded)...)
	}
	if s.newPools {
		for w := range tx.Index.Waitlist.All {
			if w.AtOnce {
				line = append(line, &w)
			}
		}
	}
	woken = make(map[int64]bool, len(line))
	for _, w := range line {
		woken[w.Ticket] = true
	}
	for pool, room := range s.room {
		if tx.Calendars[pool] != nil {
			s.freed[pool] = newOpenings(tx, pool, *room)
			line = append(line, s.freed[pool].candidates()...)
		}
	}
	slices.SortFunc(line, (*state.Waiter).Compare)
	return slices.CompactFunc(line, func(a, b *state.Waiter) bool { return a.Ticket == b.Ticket && a.Key == b.Key }), woken
}

// forget drops what has been read from the calendars.
func (s *serving) forget() {
	for _, byPool := range []map[model.PoolID]*openings{s.freed, s.everywhere} {
		for _, room := range byPool {
			room.forget()
		}
	}
}

// roomFor returns the room that a request is offered.
func (s *serving) roomFor(w *state.Waiter) *openings {
	if !s.projects[w.Project] {
		return s.freed[w.Pool]
	}
	if s.everywhere[w.Pool] == nil {
		s.everywhere[w.Pool] = newOpenings(s.tx, w.Pool, freedRoom{window: fromNow(s.tx.State), anywhere: true, hosts: state.MaxCount})
	}
	return s.everywhere[w.Pool]
}

func (s *serving) serveRequest(w *state.Waiter) (granted bool) {
	tx := s.tx
	if tx.Calendars[w.Pool] == nil || !w.Numbered && !request.Rejoin(tx, *state.Requests.In(tx).Get(w.Key)) {
		return false
	}
	if w = s.withLimits(w); !w.WantsRoom {
		return false
	}
	start, repack := s.roomFor(w).firstFor(&w.Need, s.misses[w.Dense] < mostMisses || isShort(tx))
	if start == 0 || s.missed[w.Need] {
		return false
	}
	r := *state.Requests.In(tx).Get(w.Key)
	switch err := offer(tx, r, start, repack); {
	case err == nil:
		return true
	case limits.NeedsReview(err):
		request.SendToReview(tx, r)
	case problem.As(err).InOperation():
		s.missed[w.Need] = true
		if repack && problem.Is(err, problem.KindCapacity) {
			s.misses[w.Dense]++
		}
	default:
		request.DeclineWith(tx, r, problem.As(err).Detail)
	}
	return false
}

// withLimits returns a request as a waiter for only the starts that its project can have. Only that project's own changes give it earlier ones.
func (s *serving) withLimits(w *state.Waiter) *state.Waiter {
	if s.tx.LimitsOf(w.Project).IsZero() && !s.projects[w.Project] {
		return w
	}
	old := state.Requests.In(s.tx).Get(w.Key)
	r, notBefore := *old, old.AllowedFrom
	if s.projects[w.Project] {
		notBefore = 0
	}
	if request.NoteLimits(s.tx, &r, notBefore); r.AllowedFrom != old.AllowedFrom || r.RetryAt != old.RetryAt {
		s.tx.Put(&r)
	}
	return new(state.WaiterFor(&r))
}

// offer grants a waiting request if it fits at or after a start. If it fails, it has changed nothing.
func offer(tx *state.Tx, r model.Request, start timeline.Time, repack bool) error {
	if spent := tx.Effort; !repack || isShort(tx) {
		defer func() { tx.Effort = spent }()
		if tx.Effort = (state.Effort{}); !repack {
			tx.Effort = state.Effort{Placements: calendar.MaxPlacements, Search: calendar.MaxSearchEffort}
		}
	}
	_, err := request.Grant(tx, r, request.StandingApproval(tx, &r), start, "Granted from the waitlist.")
	return err
}
