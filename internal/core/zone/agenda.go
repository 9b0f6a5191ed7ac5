package zone

import (
	"cmp"

	"github.com/berth/berth/internal/base/timeline"
)

// action is something that happens on the clock. At one instant, actions run in
// this order, so that hosts are given up before they are handed out.
type action byte

const (
	endInstance action = iota
	endBooking
	tendSubBlock
	advanceRequest
	nameBooking
	startBooking
	remind
	forgetRequest
)

// event is the next thing due for one record. The zero value is nothing.
type event struct {
	at     timeline.Time
	action action
	key    string
}

// Before is the order in which events run.
func (e event) Before(o event) bool {
	return e.at < o.at || e.at == o.at && (e.action < o.action || e.action == o.action && e.key < o.key)
}

func (s *State) schedule(e event, present bool) {
	if e.at != 0 && e.at != timeline.Forever {
		s.agenda.Keep(e, present)
	}
}

func (s *State) firstEvent() event {
	for e := range s.agenda.All {
		return e
	}
	return event{at: timeline.Forever}
}

// NextDue returns when the next event is due, or Forever. A Tx begun at that time
// runs the event when it finishes.
func (s *State) NextDue() timeline.Time { return s.firstEvent().at }

func (tx *Tx) runDue() {
	for e := tx.firstEvent(); e.at <= tx.Now; e = tx.firstEvent() {
		switch e.action {
		case endInstance:
			tx.terminate(tx.instances.Get(e.key))
		case endBooking:
			tx.expire(tx.bookings.Get(e.key))
		case tendSubBlock:
			tx.tend(tx.subBlocks.Get(e.key))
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

func bookingEvent(b *Booking) event {
	switch {
	case b.Stage == Planned:
		return event{b.NameAt, nameBooking, b.Key()}
	case b.Stage == Named:
		return event{b.Window.Start, startBooking, b.Key()}
	case b.Holder.Kind == InstanceHolder:
		return event{} // the instance's own run limit ends it
	}
	return event{b.Window.End, endBooking, b.Key()}
}

func subBlockEvent(sb *SubBlock) event {
	at := timeline.Forever
	for _, h := range sb.healths() {
		if h.Doubt != nil {
			at = min(at, h.Doubt.Due)
		}
		if h.Fault != nil && h.Fault.SwapAt != 0 {
			at = min(at, h.Fault.SwapAt)
		}
	}
	for _, w := range sb.Work {
		at = min(at, w.due())
	}
	return event{at, tendSubBlock, sb.key()}
}

func requestEvent(r *Request) event {
	e := event{action: advanceRequest, key: r.Key()}
	switch r.Stage {
	case PendingApproval:
		e.at = r.Window.End
	case Approved:
		e.at = r.LockTime()
	case Locked:
		e.at = r.Window.Start.Add(-cmp.Or(r.Notice, &usualNotice).Provision)
	case Provisioning:
	default:
		e.action, e.at = forgetRequest, max(r.Window.End, r.Kept, r.History[len(r.History)-1].At).Add(keepEnded)
	}
	return e
}

func reminderEvent(w *Watch) event {
	return event{min(cmp.Or(w.End.Due, timeline.Forever), cmp.Or(w.Idle.Due, timeline.Forever)), remind, w.Key}
}

func instanceEvent(in *Instance) event { return event{in.EndsAt, endInstance, in.Key()} }
