package state

import (
	"fmt"
	"slices"

	"github.com/berth/berth/internal/base/record"
	"github.com/berth/berth/internal/core/zone/model"
)

// Stalled is the state of the alert for a timed event that has been set aside.
const Stalled = "STALLED"

func stallTimer(s *model.Stall) Timer { return Timer{s.RetryAt, RetryStall, record.Put(s).Key} }

func (s *State) isStalled(t Timer) bool {
	if Stalls.In(s).Len() == 0 {
		return false
	}
	stall := Stalls.In(s).Get(ActionNames[t.Action] + "/" + t.Key)
	return stall != nil && stall.Due == t.At
}

// Stalls returns the timed events that have been set aside, and are still wanted.
func (s *State) Stalls() []*model.Stall {
	return slices.DeleteFunc(slices.Collect(Stalls.In(s).Under("")), func(stall *model.Stall) bool {
		return !s.Index.Timers.Has(Timer{stall.Due, Action(slices.Index(ActionNames[:], stall.Action)), stall.Key})
	})
}

// StallReason says what has been set aside, and why.
func StallReason(s *model.Stall) string {
	const reason = "The timed event %s failed through a fault in Berth, and is tried again at %s or at a restart: %s"
	return fmt.Sprintf(reason, s.Action, s.RetryAt.Roughly(), s.Cause)
}
