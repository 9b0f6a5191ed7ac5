package zone

import (
	"fmt"
	"slices"
	"sort"
	"strings"
	"time"

	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/base/record"
	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/zone/model"
)

// Stalled is the state of the alert for a timed event that has been set aside.
const Stalled = "STALLED"

// Tick runs the timers that are due at env.Now. Finish must finish the Tx that it is given, and return any panic as an
// error. If it fails, Tick finds the timer that is at fault, sets that aside, and runs the rest.
func Tick[T any](s *State, env Env, finish func(*Tx) (T, error)) (T, error) {
	var stalls []*model.Stall
	attempt := func(c *clock) (T, error) {
		tx := s.newTx(env, c.settle)
		for _, stall := range stalls {
			tx.put(stall)
		}
		return finish(tx)
	}
	for {
		whole := new(clock)
		outcome, failure := attempt(whole)
		if failure == nil || whole.ran == 0 {
			return outcome, failure
		}
		// The failure may come long after its cause, so the timer at fault is the last of the fewest that fail.
		culprit := whole.last
		sort.Search(whole.ran-1, func(n int) bool {
			part := &clock{most: n + 1}
			_, err := attempt(part)
			if err != nil {
				culprit, failure = part.last, err
			}
			return err != nil
		})
		if culprit.action == retryStall {
			return outcome, failure
		}
		stalls = append(stalls, newStall(culprit, max(s.Now, env.Now), failure))
	}
}

// newStall waits as long again as the timer is overdue, and at least a minute.
func newStall(t timer, now timeline.Time, failure error) *model.Stall {
	cause, _, _ := strings.Cut(failure.Error(), "\n")
	wait := max(time.Minute, now.Sub(t.at))
	return &model.Stall{Action: actionNames[t.action], Key: t.key, Due: t.at, RetryAt: now.Add(wait), Cause: problem.Clip(cause)}
}

func stallTimer(s *model.Stall) timer { return timer{s.RetryAt, retryStall, record.Put(s).Key} }

func (s *State) isStalled(t timer) bool {
	if Stalls.In(s).Len() == 0 {
		return false
	}
	stall := Stalls.In(s).Get(actionNames[t.action] + "/" + t.key)
	return stall != nil && stall.Due == t.at
}

// Stalls returns the timed events that have been set aside, and are still wanted.
func (s *State) Stalls() []*model.Stall {
	return slices.DeleteFunc(slices.Collect(Stalls.In(s).Under("")), func(stall *model.Stall) bool {
		return !s.index.Timers.Has(timer{stall.Due, action(slices.Index(actionNames[:], stall.Action)), stall.Key})
	})
}

// StallReason says what has been set aside, and why.
func StallReason(s *model.Stall) string {
	const reason = "The timed event %s failed through a fault in Berth, and is tried again at %s or at a restart: %s"
	return fmt.Sprintf(reason, s.Action, s.RetryAt.Roughly(), s.Cause)
}

// RetryStalls has the clock try again, with its next tick, all that has been set aside.
func (tx *Tx) RetryStalls() {
	for _, old := range slices.Collect(Stalls.In(tx).Under("")) {
		stall := *old
		stall.RetryAt = lastMoment(tx.Now)
		tx.put(&stall)
	}
}
