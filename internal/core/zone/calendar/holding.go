package calendar

import (
	"slices"
	"time"

	"github.com/berth/berth/internal/core/planner"
	"github.com/berth/berth/internal/core/zone/model"
	"github.com/berth/berth/internal/core/zone/state"
)

const (
	// clearMargin is how long before a booking's start work must end for its host to be taken. A scheduler stops work a little late.
	clearMargin = time.Minute
	// One report looks at so many hosts at the most, and to try a swap counts as looking at looksPerSwap.
	mostLooks, looksPerSwap = 1 << 17, 1 << 7
)

// HoldBusyHosts gives the idle hosts of bookings that have yet to start back to the batch queue, for busy ones that
// will be clear in time. The soonest booking has the first choice.
func HoldBusyHosts(tx *state.Tx) {
	looks := mostLooks
	for _, listed := range NamedOnCalendar(tx.State) {
		if b := state.Bookings.In(tx).Get(listed.Key()); b.Stage == model.Named && looks > 0 {
			looks -= swapIdleHosts(tx, b, looks)
		}
	}
}

// swapIdleHosts returns how many hosts it has looked at.
func swapIdleHosts(tx *state.Tx, b *model.Booking, most int) (looks int) {
	idle := slices.DeleteFunc(b.Slots(), func(slot model.Slot) bool { return tx.WorkOn(slot.Host) != nil || !works(tx.State, slot) })
	// A swap that succeeds makes a new state, and leaves this one as it is.
	s, named := tx.State, map[string]map[string]bool{}
	for h := range s.WorkEndingBy(b.Window.Start.Add(-clearMargin)) {
		if looks++; len(idle) == 0 || looks > most {
			break
		}
		// One of the same sub-block changes no count.
		i := slices.IndexFunc(idle, func(slot model.Slot) bool { return slot.SubBlock == h.SubBlock })
		if h.Pool != b.Pool || i < 0 && b.Shape != (planner.Shape{}) || slices.ContainsFunc(h.Work, func(w model.Work) bool { return w.End == 0 }) {
			continue
		}
		sb := s.SubBlockOf(h.Host)
		if sb == nil || sb.Pool != b.Pool || i < 0 && s.Slack(sb, b.Occupied()) <= 0 {
			continue
		}
		if named[sb.Name] == nil {
			named[sb.Name] = s.NamedDuring(sb, b.Occupied())
		}
		i = max(0, i)
		if named[sb.Name][h.Host] || s.MaintenanceOn(h.Host, b.Window) > s.MaintenanceOn(idle[i].Host, b.Window) {
			continue
		}
		if looks += looksPerSwap; swapHost(tx, b.Key(), idle[i], model.Slot{SubBlock: sb.Name, Host: h.Host}) {
			idle = slices.Delete(idle, i, i+1)
		}
	}
	return looks
}

// swapHost gives a named booking one very host for another, if its shape, the calendar and other bookings allow that.
func swapHost(tx *state.Tx, key string, from, to model.Slot) bool {
	return tx.Succeeds(func(tx *state.Tx) bool {
		b := state.Bookings.In(tx).Get(key).Without([]model.Slot{from})
		tx.Put(b)
		// A booking that has no names yet may count on the clear hosts.
		avoid := avoiding(tx.State, b, harmlessWork)
		avoid.asOf = clearAt(tx.State, to.Host, avoid.tenants, max(b.Window.Start, tx.Now))
		req := Confine(tx.State, b.Pool, avoid.limit(PlannerRequest(tx, b, 1, nil)), func(sb *model.SubBlock) bool { return sb.Name == to.SubBlock })
		// It may keep a spare that it has drawn on, but takes no other.
		req.Healing = from.SubBlock == to.SubBlock
		plan := tx.Calendars[b.Pool].FitNear(req, tx.Calendars[b.Pool].IndexOf[to.SubBlock])
		if plan == nil || !isFreeFor(tx, b, to) {
			return false
		}
		return slices.Contains(applyGrant(tx, b, planner.Grant{Plan: plan}, []model.Slot{to}).Slots(), to)
	})
}

// LeaveOccupiedHosts swaps the hosts of a running booking that have only others' work on them for clear ones.
func LeaveOccupiedHosts(tx *state.Tx, b *model.Booking) {
	tenants := tx.TenantsOf(b)
	for _, slot := range tx.WorkingSlots(b) {
		if tx.Uses(b, slot) || obstacleOn(tx.WorkOn(slot.Host), tenants, tx.Now) <= harmlessWork {
			continue
		}
		lost := []model.Slot{slot}
		rest := state.Bookings.In(tx).Get(b.Key()).Without(lost)
		if !swap(tx, rest, lost, avoiding(tx.State, b, harmlessWork).limit(requestFor(tx, rest, 1, lost)), false, false) {
			return
		}
	}
}
