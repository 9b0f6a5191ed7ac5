package state

import (
	"cmp"
	"math"
	"time"

	"github.com/berth/berth/internal/base/bit"
	"github.com/berth/berth/internal/base/record"
	"github.com/berth/berth/internal/core/zone/model"
)

// Endless is the length of what has no end.
const Endless = time.Duration(math.MaxInt64)

// line holds the waiters in the order of their tickets. It also finds those whom a change could serve, without reading the rest.
type line struct {
	record.Set[Waiter]
	// bySize and bySpan hold those that want room, and the second only requests.
	bySize    record.Set[sizedWaiter]
	bySpan    record.Set[waiterSpan]
	byProject record.Set[projectWaiter]
}

// sizedWaiter orders waiters by what they ask for, and among those of one size the shortest first.
type sizedWaiter struct {
	*Waiter
	length time.Duration
}

// Before implements the order of a record.Set.
func (w sizedWaiter) Before(o sizedWaiter) bool {
	return cmp.Or(w.compareSize(&o.Size), cmp.Compare(w.length, o.length), w.Compare(o.Waiter)) < 0
}

func (s *Size) compareSize(o *Size) int {
	sort := func(s *Size) int { return 4*bit.Of(s.Spot) + 2*bit.Of(s.AtOnce) + bit.Of(s.Dense) }
	return cmp.Or(cmp.Compare(s.Pool, o.Pool), s.Slice.GPUs-o.Slice.GPUs, s.Count-o.Count, sort(s)-sort(o),
		cmp.Compare(s.Within, o.Within), cmp.Compare(s.Name, o.Name))
}

// waiterSpan is the length of a waiter's span.
type waiterSpan struct {
	length time.Duration
	*Waiter
}

// Before implements the order of a record.Set.
func (s waiterSpan) Before(o waiterSpan) bool {
	return cmp.Or(cmp.Compare(s.length, o.length), s.Compare(o.Waiter)) < 0
}

// projectWaiter orders waiters by project, with its requests last.
type projectWaiter struct{ *Waiter }

// Before implements the order of a record.Set.
func (w projectWaiter) Before(o projectWaiter) bool {
	return cmp.Or(cmp.Compare(w.Project, o.Project), bit.First(w.AtOnce, o.AtOnce), w.Compare(o.Waiter)) < 0
}

// Detach is record.Set's.
func (l *line) Detach() {
	l.Set.Detach()
	l.bySize.Detach()
	l.bySpan.Detach()
	l.byProject.Detach()
}

// Keep is record.Set's.
func (l *line) Keep(w Waiter, present bool) {
	l.Set.Keep(w, present)
	if l.byProject.Keep(projectWaiter{&w}, present); w.WantsRoom {
		l.bySize.Keep(sizedWaiter{&w, w.Length()}, present)
	}
	if span := w.Span(); w.WantsRoom && !w.AtOnce {
		l.bySpan.Keep(waiterSpan{span.End.Sub(span.Start), &w}, present)
	}
}

// RequestsForRoom returns how many requests wait only for room.
func (l *line) RequestsForRoom() int { return l.bySpan.Len() }

// LongestSpan returns the most time that one request which wants room could cover.
func (l *line) LongestSpan() time.Duration { return l.bySpan.Last().length }

// Of returns a project's instances and resize requests, and its requests too if they are wanted.
func (l *line) Of(project string, requests bool) (found []*Waiter) {
	first := &Waiter{Need: Need{Project: project, Size: Size{AtOnce: true}}}
	for w := range l.byProject.From(projectWaiter{first}) {
		if w.Project != project || !w.AtOnce && !requests {
			break
		}
		found = append(found, w.Waiter)
	}
	return found
}

// Within returns the waiters that want room in a pool, and whose length fits by the test for their size. If a length fits, so must a shorter one.
func (l *line) Within(pool model.PoolID, testFor func(*Size) (fits func(time.Duration) bool)) (found []*Waiter) {
	dealtWith := Size{Pool: pool, Count: -1}
	for {
		first := l.firstFrom(sizedWaiter{&Waiter{Need: Need{Size: dealtWith}, Ticket: math.MaxInt64}, Endless})
		if first.Waiter == nil || first.Pool != pool {
			return found
		}
		dealtWith = first.Size
		fits := testFor(&dealtWith)
		for w := range l.bySize.From(first) {
			if dealtWith.compareSize(&w.Size) != 0 || !fits(w.length) {
				break
			}
			found = append(found, w.Waiter)
		}
	}
}

func (l *line) firstFrom(from sizedWaiter) sizedWaiter {
	for w := range l.bySize.From(from) {
		return w
	}
	return sizedWaiter{}
}
