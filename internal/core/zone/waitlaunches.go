package zone

import (
	"reflect"
	"slices"

	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/base/record"
	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/zone/model"
)

// serveLaunch starts a resize request's members, all or none, or as many as it can of some instances that are alike.
func (s *serving) serveLaunch(waiters []*waiter) (started bool) {
	tx, first := s.tx, waiters[0]
	if first.kind == resizeWaiter {
		return tx.fulfil(ResizeRequests.In(tx).Get(first.key))
	}
	batch := tx.together(len(waiters))
	for _, w := range waiters {
		old := Instances.In(tx).Get(w.key)
		if s.refused[w.like] == nil {
			err := batch.start(old)
			if started = started || err == nil; err == nil {
				continue
			}
			s.refused[w.like] = tx.assess(old, 1, err)
		}
		if wait := renewed(old.Wait, s.refused[w.like]); wait != old.Wait {
			in := *old
			in.Wait = wait
			tx.put(&in)
		}
	}
	return started
}

// start runs an instance that has waited. A group's member is a new instance each time.
func (batch *Batch) start(old *model.Instance) error {
	in, now := *old, batch.tx.Now
	if in.Member != nil {
		in.ID, in.Created, in.LastStop, in.LastSuspend = record.DerivedID(old.ID, now.String()), now, 0, 0
	}
	_, err := batch.run(in, "")
	return err
}

// fulfil creates all the members that a request asks for, or none, and reports which.
func (tx *Tx) fulfil(old *model.ResizeRequest) bool {
	r := *old
	var like *model.Instance
	for like = range tx.requested(old) {
		break
	}
	// A trial is dear, so one is made only if it may succeed, or may be refused for a new reason.
	if lack := tx.assess(like, r.Count, old.Wait.Refusal); renewed(old.Wait, lack) == old.Wait {
		if tx.mostThatCouldRun(like, r.Count) < r.Count || lack.Need.Count == 0 && tx.reservedRoom(tx.startingNow(like)) < r.Count {
			return false
		}
	}
	err := tx.try(func(tx *Tx) (err error) {
		batch := tx.together(r.Count)
		for _, member := range slices.Collect(tx.requested(old)) {
			if err := batch.start(member); err != nil {
				return err
			}
		}
		return nil
	})
	if r.State, r.Wait = model.ResizeSucceeded, nil; err != nil {
		r.State, r.Wait = old.State, renewed(old.Wait, tx.assess(like, r.Count, err))
	}
	if r.Wait != old.Wait {
		tx.put(&r)
	}
	return err == nil
}

// assess returns what so many instances like one wait for, now that they have been refused.
func (tx *Tx) assess(like *model.Instance, count int, refusal error) *model.Wait {
	in := tx.startingNow(like)
	wait := &model.Wait{Pool: in.Pool(), Refusal: problem.As(refusal), Need: &model.Need{}}
	if in.Model == model.Spot {
		wait.Need = &model.Need{Count: count, Slice: in.Slice, Spot: true}
		return wait
	}
	if !in.Affinity.OnDemand || in.EndsAt <= tx.Now {
		return wait
	}
	count = max(1, count-tx.reservedRoom(in))
	switch verdict := tx.decide(Ask{Way: ForInstance, Booking: tx.instanceBooking(in), Count: count}); {
	case verdict.Refusal == nil:
		wait.Need = &model.Need{Count: count, Slice: in.Slice, For: in.RunFor}
		if in.EndsAt == timeline.Forever {
			wait.Need.For = endless
		}
	case !verdict.Always && tx.limits(in.Project).MonthlyGPUHours != nil:
		wait.RetryAt = min(max(verdict.Later, tx.Now+1).WholeSecond(), tx.Now.Month().End)
	}
	return wait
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

// retry has an instance or a resize request that waits for its project's budget tried again.
func (tx *Tx) retry(t timer) {
	due := func(wait model.Wait) *model.Wait {
		wait.Need, wait.RetryAt = nil, 0
		return &wait
	}
	if t.action == retryResize {
		r := *ResizeRequests.In(tx).Get(t.key)
		r.Wait = due(*r.Wait)
		tx.put(&r)
		return
	}
	in := *Instances.In(tx).Get(t.key)
	in.Wait = due(*in.Wait)
	tx.put(&in)
}
