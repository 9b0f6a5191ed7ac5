package zone

import (
	"slices"
	"sort"
	"strings"
	"time"

	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/zone/model"
	"github.com/berth/berth/internal/core/zone/state"
)

// Tick runs the timers that are due at env.Now. Finish must finish the Tx that it is given, and return any panic as an
// error. If it fails, Tick finds the timer that is at fault, sets that aside, and runs the rest.
func Tick[T any](s *state.State, env state.Env, finish func(*state.Tx) (T, error)) (T, error) {
	var stalls []*model.Stall
	attempt := func(c *clock) (T, error) {
		tx := s.NewTx(env, c.settle)
		for _, stall := range stalls {
			tx.Put(stall)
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
		if culprit.Action == state.RetryStall {
			return outcome, failure
		}
		stalls = append(stalls, newStall(culprit, max(s.Now, env.Now), failure))
	}
}

// newStall waits as long again as the timer is overdue, and at least a minute.
func newStall(t state.Timer, now timeline.Time, failure error) *model.Stall {
	cause, _, _ := strings.Cut(failure.Error(), "\n")
	wait := max(time.Minute, now.Sub(t.At))
	return &model.Stall{Action: state.ActionNames[t.Action], Key: t.Key, Due: t.At, RetryAt: now.Add(wait), Cause: problem.Clip(cause)}
}

// RetryStalls has the clock try again, with its next tick, all that has been set aside.
func RetryStalls(tx *state.Tx) {
	for _, old := range slices.Collect(state.Stalls.In(tx).Under("")) {
		stall := *old
		stall.RetryAt = state.LastMoment(tx.Now)
		tx.Put(&stall)
	}
}
