package zone

import (
	"cmp"
	"math"
	"time"

	"github.com/berth/berth/internal/base/bit"
	"github.com/berth/berth/internal/base/record"
	"github.com/berth/berth/internal/core/zone/model"
)

const endless = time.Duration(math.MaxInt64)

// line holds the waiters in the order of their tickets. It also finds those whom a change could serve, without reading the rest.
type line struct {
	record.Set[waiter]
	// bySize and bySpan hold those that want room, and the second only requests.
	bySize    record.Set[sizedWaiter]
	bySpan    record.Set[waiterSpan]
	byProject record.Set[projectWaiter]
}

// sizedWaiter orders waiters by what they ask for, and among those of one size the shortest first.
type sizedWaiter struct {
	*waiter
	length time.Duration
}

// Before implements the order of a record.Set.
func (w sizedWaiter) Before(o sizedWaiter) bool {
	return cmp.Or(w.compareSize(&o.size), cmp.Compare(w.length, o.length), w.compare(o.waiter)) < 0
}

func (s *size) compareSize(o *size) int {
	sort := func(s *size) int { return 4*bit.Of(s.spot) + 2*bit.Of(s.atOnce) + bit.Of(s.dense) }
	return cmp.Or(cmp.Compare(s.pool, o.pool), s.slice.GPUs-o.slice.GPUs, s.count-o.count, sort(s)-sort(o))
}

// waiterSpan is the length of a waiter's span.
type waiterSpan struct {
	length time.Duration
	*waiter
}

// Before implements the order of a record.Set.
func (s waiterSpan) Before(o waiterSpan) bool {
	return cmp.Or(cmp.Compare(s.length, o.length), s.compare(o.waiter)) < 0
}

// projectWaiter orders waiters by project, with its requests last.
type projectWaiter struct{ *waiter }

// Before implements the order of a record.Set.
func (w projectWaiter) Before(o projectWaiter) bool {
	return cmp.Or(cmp.Compare(w.project, o.project), bit.Of(o.atOnce)-bit.Of(w.atOnce), w.compare(o.waiter)) < 0
}

// Detach is record.Set's.
func (l *line) Detach() {
	l.Set.Detach()
	l.bySize.Detach()
	l.bySpan.Detach()
	l.byProject.Detach()
}

// Keep is record.Set's.
func (l *line) Keep(w waiter, present bool) {
	l.Set.Keep(w, present)
	if l.byProject.Keep(projectWaiter{&w}, present); w.wantsRoom {
		l.bySize.Keep(sizedWaiter{&w, w.length()}, present)
	}
	if span := w.span(); w.wantsRoom && !w.atOnce {
		l.bySpan.Keep(waiterSpan{span.End.Sub(span.Start), &w}, present)
	}
}

// longestSpan returns the most time that one request which wants room could cover.
func (l *line) longestSpan() time.Duration { return l.bySpan.Last().length }

// of returns a project's instances and resize requests, and its requests too if they are wanted.
func (l *line) of(project string, requests bool) (found []*waiter) {
	first := &waiter{need: need{project: project, size: size{atOnce: true}}}
	for w := range l.byProject.From(projectWaiter{first}) {
		if w.project != project || !w.atOnce && !requests {
			break
		}
		found = append(found, w.waiter)
	}
	return found
}

// within returns the waiters that want room in a pool, and whose length fits by the test for their size. If a length fits, so must a shorter one.
func (l *line) within(pool model.PoolID, testFor func(*size) (fits func(time.Duration) bool)) (found []*waiter) {
	dealtWith := size{pool: pool, count: -1}
	for {
		first := l.firstFrom(sizedWaiter{&waiter{need: need{size: dealtWith}, ticket: math.MaxInt64}, endless})
		if first.waiter == nil || first.pool != pool {
			return found
		}
		dealtWith = first.size
		fits := testFor(&dealtWith)
		for w := range l.bySize.From(first) {
			if dealtWith.compareSize(&w.size) != 0 || !fits(w.length) {
				break
			}
			found = append(found, w.waiter)
		}
	}
}

func (l *line) firstFrom(from sizedWaiter) sizedWaiter {
	for w := range l.bySize.From(from) {
		return w
	}
	return sizedWaiter{}
}
