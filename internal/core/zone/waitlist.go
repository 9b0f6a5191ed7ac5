package zone

import (
	"slices"

	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/zone/model"
)

// mostMisses is how many of those who wait one change re-packs for in vain, among the dense and again
// among the rest. Those behind them are still granted what fits as things stand.
const mostMisses = 4

// serveWaitlist is the reactor that grants, oldest first, whatever the changes have let in.
func (tx *Tx) serveWaitlist() {
	if changes := tx.unread("waitlist"); len(changes) > 0 && !tx.index.Waitlist.Empty() {
		tx.serve(tx.newsOf(changes))
	}
}

// reconsider serves the waiters of a project whose limits have changed.
func (tx *Tx) reconsider(project string) {
	tx.serve(&news{tx: tx, projects: map[string]bool{project: true}})
}

// serving is one pass over the waiters whom some news concerns.
type serving struct {
	*news
	// freed holds the room that has been made in each pool, and everywhere all of a pool's, for those whose own limits have eased.
	freed, everywhere map[model.PoolID]*openings
	// missed holds the needs of requests that have not fitted, and misses counts the re-packs in vain, for the dense and for the rest.
	missed map[need]bool
	misses map[bool]int
	// refused holds what is known of the instances that are like one that could not start.
	refused map[string]*model.Wait
}

func (tx *Tx) serve(n *news) {
	s := serving{n, map[model.PoolID]*openings{}, map[model.PoolID]*openings{}, map[need]bool{}, map[bool]int{}, map[string]*model.Wait{}}
	line, woken := s.concerned()
	tx.quietly(func() {
		for len(line) > 0 {
			w, alike, granted := line[0], 1, false
			// Instances that stand together in line are placed together.
			for w.kind == instanceWaiter && alike < len(line) && line[alike].like == w.like {
				alike++
			}
			if w.kind == requestWaiter {
				granted = s.serveRequest(w)
			} else if woken[w.ticket] || s.freed[w.pool].fitsAtOnce(w.size, w.length()) {
				granted = s.serveLaunch(line[:alike])
			}
			if line = line[alike:]; granted {
				s.forget()
			}
		}
	})
}

// concerned returns, oldest first, those whom the news may serve, and the tickets of those that are tried whatever room there is.
func (s *serving) concerned() (line []*waiter, woken map[int64]bool) {
	tx := s.tx
	line = s.due
	for project, refunded := range s.projects {
		line = append(line, tx.index.Waitlist.of(project, refunded)...)
	}
	if s.newPools {
		for w := range tx.index.Waitlist.All {
			if w.atOnce {
				line = append(line, &w)
			}
		}
	}
	woken = make(map[int64]bool, len(line))
	for _, w := range line {
		woken[w.ticket] = true
	}
	for pool, room := range s.room {
		if tx.pools[pool] != nil {
			s.freed[pool] = tx.newOpenings(pool, *room)
			line = append(line, s.freed[pool].candidates()...)
		}
	}
	slices.SortFunc(line, (*waiter).compare)
	return slices.CompactFunc(line, func(a, b *waiter) bool { return a.ticket == b.ticket && a.key == b.key }), woken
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
func (s *serving) roomFor(w *waiter) *openings {
	if !s.projects[w.project] {
		return s.freed[w.pool]
	}
	if s.everywhere[w.pool] == nil {
		s.everywhere[w.pool] = s.tx.newOpenings(w.pool, freedRoom{window: s.tx.fromNow(), anywhere: true, hosts: MaxCount})
	}
	return s.everywhere[w.pool]
}

func (s *serving) serveRequest(w *waiter) (granted bool) {
	tx := s.tx
	if !w.numbered || tx.pools[w.pool] == nil || !w.wantsRoom && s.holdForLimits(w) {
		return false
	}
	start, repack := s.roomFor(w).firstFor(&w.need, s.misses[w.dense] < mostMisses)
	if start == 0 || s.holdForLimits(w) || s.missed[w.need] {
		return false
	}
	r := *Requests.In(tx).Get(w.key)
	switch err := tx.offer(r, start, repack); {
	case err == nil:
		return true
	case NeedsReview(err):
		r.Waitlisted = false
		tx.setStage(r, r.Stage, "There may be room, but it now needs an operator's review.")
	case problem.As(err).InOperation():
		s.missed[w.need] = true
		if repack && problem.Is(err, problem.KindCapacity) {
			s.misses[w.dense]++
		}
	default:
		tx.decline(r, problem.As(err).Detail)
	}
	return false
}

// holdForLimits reports whether a request's project can have it at none of its starts. If so, only that project's own changes wake it.
func (s *serving) holdForLimits(w *waiter) bool {
	r := *Requests.In(s.tx).Get(w.key)
	if overLimit := s.tx.isOverLimit(&r); overLimit != r.OverLimit {
		r.OverLimit = overLimit
		s.tx.put(&r)
	}
	return r.OverLimit
}

// offer grants a waiting request if it fits at or after a start. If it fails, it has changed nothing.
func (tx *Tx) offer(r model.Request, start timeline.Time, repack bool) error {
	if spent := tx.effort; !repack {
		tx.effort = effort{maxPlacements, maxSearchEffort}
		defer func() { tx.effort = spent }()
	}
	_, err := tx.grantRequest(r, standingApproval(&r), start, "Granted from the waitlist.")
	return err
}
