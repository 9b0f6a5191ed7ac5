package waitlist

import (
	"reflect"
	"slices"
	"sort"
	"time"

	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/zone/instance"
	"github.com/berth/berth/internal/core/zone/launch"
	"github.com/berth/berth/internal/core/zone/limits"
	"github.com/berth/berth/internal/core/zone/model"
	"github.com/berth/berth/internal/core/zone/state"
)

// serveLaunch starts a resize request's members, all or none, or as many as it can of some instances that are alike.
func (s *serving) serveLaunch(waiters []*state.Waiter) (started bool) {
	tx, first := s.tx, waiters[0]
	if first.Kind == state.ResizeWaiter {
		return fulfil(tx, state.ResizeRequests.In(tx).Get(first.Key))
	}
	batch := instance.NewBatch(tx, len(waiters))
	for _, w := range waiters {
		old := state.Instances.In(tx).Get(w.Key)
		if s.refused[w.Like] == nil {
			err := batch.Start(old)
			if started = started || err == nil; err == nil {
				continue
			}
			s.refused[w.Like] = assess(tx, old, 1, err)
		}
		if wait := renewed(old.Wait, s.refused[w.Like]); wait != old.Wait {
			in := *old
			in.Wait = wait
			tx.Put(&in)
		}
	}
	return started
}

// fulfil creates all the members that a request asks for, or none, and reports which.
func fulfil(tx *state.Tx, old *model.ResizeRequest) bool {
	r := *old
	var like *model.Instance
	for like = range launch.Requested(tx.State, old) {
		break
	}
	// A trial is dear, so one is made only if it may succeed, or may be refused for a new reason.
	if lack := assess(tx, like, r.Count, old.Wait.Refusal); renewed(old.Wait, lack) == old.Wait {
		heldBack := lack.Need.Count == 0 && instance.ReservedRoom(tx.State, instance.StartingNow(tx, like)) < r.Count
		if heldBack || instance.MostThatCouldRun(tx, like, r.Count) < r.Count {
			return false
		}
	}
	err := tx.Try(func(tx *state.Tx) (err error) {
		batch := instance.NewBatch(tx, r.Count)
		for _, member := range slices.Collect(launch.Requested(tx.State, old)) {
			if err := batch.Start(member); err != nil {
				return err
			}
		}
		return nil
	})
	if r.State, r.Wait = model.ResizeSucceeded, nil; err != nil {
		r.State, r.Wait = old.State, renewed(old.Wait, assess(tx, like, r.Count, err))
	}
	if r.Wait != old.Wait {
		tx.Put(&r)
	}
	return err == nil
}

// assess returns what so many instances like one wait for, now that they have been refused.
func assess(tx *state.Tx, like *model.Instance, count int, refusal error) *model.Wait {
	in := instance.StartingNow(tx, like)
	wait := &model.Wait{Pool: in.Pool(), Refusal: problem.As(refusal), Need: &model.Need{}}
	if in.Model == model.Spot {
		wait.Need = &model.Need{Count: count, Slice: in.Slice, Spot: true}
		return wait
	}
	if !in.Affinity.OnDemand || in.EndsAt <= tx.Now {
		return wait
	}
	count = max(1, count-instance.ReservedRoom(tx.State, in))
	ask := limits.Ask{Way: limits.ForInstance, Booking: instance.OwnBooking(tx, in), Count: count}
	switch verdict := limits.Decide(tx, ask); {
	case verdict.Refusal == nil:
		wait.Need = &model.Need{Count: count, Slice: in.Slice, For: in.RunFor}
		if in.EndsAt == timeline.Forever {
			wait.Need.For = state.Endless
		}
	case in.RunUntil != 0:
		wait.RetryAt = firstAllowedStart(tx, ask)
	case !verdict.Always && tx.LimitsOf(in.Project).MonthlyGPUHours != nil:
		wait.RetryAt = min(max(verdict.Later, tx.Now+1).WholeSecond(), tx.Now.Month().End)
	}
	return wait
}

// firstAllowedStart returns the first whole second from which an ask with a fixed end would be allowed, or zero.
// A later start only takes time out of it, so it is allowed from then on.
func firstAllowedStart(tx *state.Tx, ask limits.Ask) timeline.Time {
	b, first := *ask.Booking, (tx.Now + 1).WholeSecond()
	ask.Booking = &b
	after := func(seconds int) timeline.Time { return first.Add(time.Duration(seconds) * time.Second) }
	allowedAfter := func(seconds int) bool {
		b.Window.Start = after(seconds)
		return limits.Allows(tx, ask)
	}
	last := int((b.Window.End - 1).Sub(first) / time.Second)
	if b.Window.End <= first || !allowedAfter(last) {
		return 0
	}
	return after(sort.Search(last, allowedAfter))
}

// renewed returns a wait with what has been found of it, or the very same if that is nothing new. Most tries then write nothing.
func renewed(old, found *model.Wait) *model.Wait {
	wait := *old
	wait.Pool, wait.Need, wait.RetryAt = found.Pool, found.Need, found.RetryAt
	if old.Refusal == nil || found.Refusal != nil && found.Refusal.Kind != old.Refusal.Kind {
		wait.Refusal = found.Refusal
	}
	if reflect.DeepEqual(&wait, old) {
		return old
	}
	return &wait
}

// Retry has an instance or a resize request that waits for its project's budget tried again.
func Retry(tx *state.Tx, t state.Timer) {
	due := func(wait model.Wait) *model.Wait {
		wait.Need, wait.RetryAt = nil, 0
		return &wait
	}
	if t.Action == state.RetryResize {
		r := *state.ResizeRequests.In(tx).Get(t.Key)
		r.Wait = due(*r.Wait)
		tx.Put(&r)
		return
	}
	in := *state.Instances.In(tx).Get(t.Key)
	in.Wait = due(*in.Wait)
	tx.Put(&in)
}
