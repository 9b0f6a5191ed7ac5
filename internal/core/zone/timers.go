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
	endInstance action = iota
	endBooking
	advanceSubBlock
	advanceRequest
	nameBooking
	startBooking
	remind
	forgetRequest
)

// timer is the next thing due for one record. The zero value is nothing.
type timer struct {
	at     timeline.Time
	action action
	key    string
}

// Before is the order in which events run.
func (e timer) Before(o timer) bool {
	return e.at < o.at || e.at == o.at && (e.action < o.action || e.action == o.action && e.key < o.key)
}

func (s *State) schedule(e timer, present bool) {
	if e.at != 0 && e.at != timeline.Forever {
		s.timers.Keep(e, present)
	}
}

func (s *State) firstTimer() timer {
	for e := range s.timers.All {
		return e
	}
	return timer{at: timeline.Forever}
}

// NextDue returns when the next event is due, or Forever. A Tx begun at that time
// runs the event when it finishes.
func (s *State) NextDue() timeline.Time { return s.firstTimer().at }

func (tx *Tx) runDue() {
	for e := tx.firstTimer(); e.at <= tx.Now; e = tx.firstTimer() {
		switch e.action {
		case endInstance:
			tx.terminate(tx.instances.Get(e.key))
		case endBooking:
			tx.expire(tx.bookings.Get(e.key))
		case advanceSubBlock:
			tx.advanceSubBlock(tx.subBlocks.Get(e.key))
		case advanceRequest:
			tx.advance(tx.requests.Get(e.key))
		case nameBooking:
			tx.put(tx.named(tx.bookings.Get(e.key), nil))
		case startBooking:
			tx.start(tx.bookings.Get(e.key))
		case remind:
			tx.remind(e.key)
		case forgetRequest:
			tx.forget(*tx.requests.Get(e.key))
		}
	}
}

func bookingTimer(b *model.Booking) timer {
	switch {
	case b.Stage == model.Planned:
		return timer{b.NameAt, nameBooking, b.Key()}
	case b.Stage == model.Named:
		return timer{b.Window.Start, startBooking, b.Key()}
	case b.Holder.Kind == model.InstanceHolder:
		return timer{} // the instance's own run limit ends it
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
	for _, w := range sb.Maintenance {
		at = min(at, w.Due())
	}
	return timer{at, advanceSubBlock, sb.Key()}
}

func requestTimer(r *model.Request) timer {
	e := timer{action: advanceRequest, key: r.Key()}
	switch r.Stage {
	case model.PendingApproval:
		e.at = r.Window.End
	case model.Approved:
		e.at = r.LockTime()
	case model.Locked:
		e.at = r.Window.Start.Add(-cmp.Or(r.Deadlines, &model.UsualDeadlines).Provision)
	case model.Provisioning:
	default:
		e.action, e.at = forgetRequest, max(r.Window.End, r.Kept, r.History[len(r.History)-1].At).Add(keepEnded)
	}
	return e
}

func reminderTimer(w *model.Reminders) timer {
	return timer{min(cmp.Or(w.End.Due, timeline.Forever), cmp.Or(w.Idle.Due, timeline.Forever)), remind, w.Key}
}

func instanceTimer(in *model.Instance) timer { return timer{in.EndsAt, endInstance, in.Key()} }
