package zone

import (
	"cmp"
	"math"
	"time"

	"github.com/berth/berth/internal/base/record"
	"github.com/berth/berth/internal/core/zone/model"
)

const endless = time.Duration(math.MaxInt64)

// line holds the waiters in the order of their tickets. It also finds those whom some room could serve, without reading the rest.
type line struct {
	record.Set[waiter]
	bySize record.Set[sizedWaiter]
	bySpan record.Set[waiterSpan]
}

// sizedWaiter orders waiters by what they ask for, and among those of one size the shortest first.
type sizedWaiter struct {
	*waiter
	length time.Duration
}

func (w sizedWaiter) Before(o sizedWaiter) bool {
	return cmp.Or(w.compareSize(&o.need), cmp.Compare(w.length, o.length), w.compare(o.waiter)) < 0
}

func (n *need) compareSize(o *need) int {
	return cmp.Or(cmp.Compare(n.pool, o.pool), n.slice.GPUs-o.slice.GPUs, n.count-o.count, btoi(n.dense)-btoi(o.dense))
}

// waiterSpan is the length of a waiter's span.
type waiterSpan struct {
	length time.Duration
	ticket int64
	key    string
}

func (s waiterSpan) Before(o waiterSpan) bool {
	return cmp.Or(cmp.Compare(s.length, o.length), cmp.Compare(s.ticket, o.ticket), cmp.Compare(s.key, o.key)) < 0
}

func (l *line) Clone() line { return line{l.Set.Clone(), l.bySize.Clone(), l.bySpan.Clone()} }

func (l *line) Keep(w waiter, present bool) {
	span := w.span()
	l.Set.Keep(w, present)
	l.bySize.Keep(sizedWaiter{&w, w.window.End.Sub(w.window.Start)}, present)
	l.bySpan.Keep(waiterSpan{span.End.Sub(span.Start), w.ticket, w.key}, present)
}

func (l *line) longestSpan() time.Duration { return l.bySpan.Last().length }

// within returns the waiters of a pool that are no longer than longest says for their size.
func (l *line) within(pool model.PoolID, longest func(size *need) time.Duration) (found []*waiter) {
	size := &need{pool: pool, count: -1}
	for {
		// This sorts after all of the size that has been dealt with.
		last := sizedWaiter{&waiter{need: *size, ticket: math.MaxInt64}, endless}
		first := l.firstFrom(last)
		if first.waiter == nil || first.pool != pool {
			return found
		}
		size = &first.need
		most := longest(size)
		for w := range l.bySize.From(first) {
			if w.length > most || size.compareSize(&w.need) != 0 {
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
