package zone

import (
	"cmp"

	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/zone/model"
)

// action is something that happens on the clock. At one instant, actions run in
// this order, so that hosts are given up before they are handed out.
type action byte

const (
	retryStall action = iota
	endInstance
	endBooking
	advanceSubBlock
	advanceSeries
	advanceRequest
	nameBooking
	startBooking
	retryInstance
	retryResize
	remind
	reviewBorrower
	forgetRequest
	silenceSync
)

// actionNames are stored in stalls.
var actionNames = [...]string{
	retryStall: "retry", endInstance: "endInstance", endBooking: "endBooking", advanceSubBlock: "advanceSubBlock",
	advanceSeries: "advanceSeries", advanceRequest: "advanceRequest", nameBooking: "nameBooking", startBooking: "startBooking",
	retryInstance: "retryInstance", retryResize: "retryResize",
	remind: "remind", reviewBorrower: "reviewBorrower", forgetRequest: "forgetRequest", silenceSync: "silenceSync",
}

// timer is the next thing due for one record. The zero value is nothing.
type timer struct {
	at     timeline.Time
	action action
	key    string
}

// Before is the order in which timers run.
func (t timer) Before(o timer) bool {
	return t.at < o.at || t.at == o.at && (t.action < o.action || t.action == o.action && t.key < o.key)
}

func (t timer) isDue(now timeline.Time) bool { return t.at != 0 && t.at <= now }

func (s *State) schedule(t timer, present bool) {
	if t.at != 0 && t.at != timeline.Forever {
		s.index.Timers.Keep(t, present)
	}
}

func (s *State) firstTimer() timer {
	for t := range s.index.Timers.All {
		if !s.isStalled(t) {
			return t
		}
	}
	return timer{at: timeline.Forever}
}

// NextDue returns when the next timer is due, or Forever. A Tx begun at that time
// runs the timer when it finishes.
func (s *State) NextDue() timeline.Time { return s.firstTimer().at }

func bookingTimer(b *model.Booking) timer {
	switch {
	case b.Stage == model.Planned:
		return timer{b.NameAt, nameBooking, b.Key()}
	case b.Stage == model.Named:
		return timer{b.Window.Start, startBooking, b.Key()}
	case b.Holder.Kind == model.InstanceHolder:
		return timer{} // the instance's own run limit ends it
	case b.IsCarrier():
		return timer{} // it ends with its last slice
	}
	return timer{b.Window.End, endBooking, b.Key()}
}

func subBlockTimer(sb *model.SubBlock) timer {
	at := timeline.Forever
	for _, h := range sb.Parts() {
		if h.Pending != nil {
			at = min(at, h.Pending.Due)
		}
		if h.Fault != nil && h.Fault.SwapAt != 0 {
			at = min(at, h.Fault.SwapAt)
		}
	}
	for _, task := range sb.Maintenance {
		at = min(at, task.Due())
	}
	return timer{at, advanceSubBlock, sb.Key()}
}

func requestTimer(r *model.Request) timer {
	t := timer{action: advanceRequest, key: r.Key()}
	switch r.Stage {
	case model.PendingApproval:
		t.at = r.Window.End
		if r.Flexibility != (model.Flexibility{}) {
			t.at = lastMoment(r.LastStart())
		}
	case model.Approved:
		t.at = r.LockTime()
	case model.Locked:
		t.at = r.Window.Start.Add(-cmp.Or(r.Deadlines, &model.UsualDeadlines).Provision)
	case model.Provisioning:
	default:
		t.action, t.at = forgetRequest, max(r.Window.End, r.Kept, r.History[len(r.History)-1].At).Add(keepEnded)
	}
	return t
}

func seriesTimer(s *model.Series) timer { return timer{s.Due, advanceSeries, s.Key()} }

func reminderTimer(r *model.Reminders) timer {
	at := timeline.Forever
	for _, due := range []timeline.Time{r.End.Due, r.Idle.Due, r.NoShow.Due} {
		at = min(at, cmp.Or(due, timeline.Forever))
	}
	return timer{at, remind, r.Key}
}

func instanceTimer(in *model.Instance) timer {
	if in.Wait != nil && in.Wait.RetryAt != 0 && in.Wait.RetryAt < cmp.Or(in.EndsAt, timeline.Forever) {
		return timer{in.Wait.RetryAt, retryInstance, in.Key()}
	}
	return timer{in.EndsAt, endInstance, in.Key()}
}

func resizeTimer(r *model.ResizeRequest) timer {
	return timer{cmp.Or(r.Wait, &model.Wait{}).RetryAt, retryResize, r.Key()}
}

func syncTimer(s *model.Sync) timer {
	if s.Silent {
		return timer{}
	}
	return timer{s.Expires, silenceSync, s.Scheduler}
}

func refundTimer(r *model.Refund) timer {
	_, key := r.Identity()
	return timer{r.Due, reviewBorrower, key}
}
