package calendar

import (
	"cmp"
	"slices"
	"time"

	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/planner"
	"github.com/berth/berth/internal/core/zone/model"
	"github.com/berth/berth/internal/core/zone/state"
)

// mostStuck bounds the later bookings that are asked in vain for a host, since each searches the whole pool for another.
const mostStuck = 4

// candidate is a host, as one booking sees it.
type candidate struct {
	model.Slot
	// clear is when the work in the booking's way has left it, or the booking's start if that is later.
	clear timeline.Time
	// holders have it by name during the booking's time, and needed is when the first of them starts, or Forever.
	holders []*model.Booking
	needed  timeline.Time
}

// TradeBusyHosts is for bookings that have work in their way and find no free host that is clear, as when the queue has taken the
// last one. Each takes a clear host from a later booking that can do with another, or else the host whose work ends first.
func TradeBusyHosts(tx *state.Tx, bookings []*model.Booking) {
	looks := mostLooks
	for _, listed := range bookings {
		if looks > 0 {
			looks -= tradeBusyHosts(tx, state.Bookings.In(tx).Get(listed.Key()), looks)
		}
	}
}

// tradeBusyHosts returns how many hosts it has looked at.
func tradeBusyHosts(tx *state.Tx, b *model.Booking, most int) (looks int) {
	busy := busySlots(tx.State, b)
	if len(busy) == 0 {
		return 0
	}
	candidates, stuck := candidatesFor(tx.State, b, busy[0].clear), map[string]bool{}
	isStuck := func(other *model.Booking) bool { return stuck[other.Key()] || len(stuck) >= mostStuck }
	for _, to := range candidates {
		i := slices.IndexFunc(busy, func(from candidate) bool { return b.Shape == (planner.Shape{}) || from.SubBlock == to.SubBlock })
		if i < 0 || !improves(tx.State, b, busy[i], to) || slices.ContainsFunc(to.holders, isStuck) {
			continue
		}
		if trade(tx, b.Key(), busy[i].Slot, to) {
			busy = slices.Delete(busy, i, i+1)
		} else if to.holders != nil {
			stuck[to.holders[0].Key()] = true
		}
		if looks += looksPerSwap; len(busy) == 0 || looks > most {
			break
		}
	}
	hosts, _ := tx.PoolSize(b.Pool)
	return looks + hosts*(1+len(stuck))
}

// clearAt returns when the work that is in a booking's way has left a host, or Forever if that is not known.
func clearAt(s *state.State, host string, tenants model.Tenants, start timeline.Time) timeline.Time {
	at := start
	for _, w := range inTheWay(s.WorkOn(host), tenants, start) {
		at = max(at, cmp.Or(w.End, timeline.Forever))
	}
	return at
}

// busySlots returns the hosts that a booking would have to wait for, the longest wait first. A shorter wait is no gain where work is
// removed on time anyway, nor over work with no known end, which may go at any moment. So there the wait counts as an instant,
// which only a clear host beats.
func busySlots(s *state.State, b *model.Booking) (busy []candidate) {
	tenants, start := s.TenantsOf(b), max(b.Window.Start, s.Now)
	for _, slot := range b.Slots() {
		at := clearAt(s, slot.Host, tenants, start)
		if at == start || !works(s, slot) || s.Uses(b, slot) {
			continue
		}
		if at == timeline.Forever || tolerated(s, b.Pool) == timedWork {
			at = start + 1
		}
		busy = append(busy, candidate{Slot: slot, clear: min(at, b.Window.End)})
	}
	slices.SortStableFunc(busy, func(x, y candidate) int { return cmp.Compare(y.clear, x.clear) })
	return busy
}

// candidatesFor returns the hosts that are open to a booking, are clear before a time, and that only later bookings have, if any.
// Those that are clear soonest come first, and among them those that others need last.
func candidatesFor(s *state.State, b *model.Booking, before timeline.Time) (all []candidate) {
	tenants, start := s.TenantsOf(b), max(b.Window.Start, s.Now)
	w, stay := b.Occupied().From(s.Now), s.StayOf(b)
	stay.Window = b.Window.From(s.Now)
	for _, name := range s.Calendars[b.Pool].Names {
		if b.Shape != (planner.Shape{}) && b.Share(name) == nil {
			continue
		}
		sb := s.SubBlock(b.Pool, name)
		holders, hasRoom := map[string][]*model.Booking{}, b.Share(name) != nil || s.Slack(sb, w) > 0
		for host, holder := range s.HoldersDuring(sb, w) {
			holders[host] = append(holders[host], holder)
		}
		for i := range sb.Hosts {
			h := &sb.Hosts[i]
			c := candidate{Slot: model.Slot{SubBlock: name, Host: h.Name}, clear: clearAt(s, h.Name, tenants, start), needed: timeline.Forever}
			for _, other := range holders[h.Name] {
				c.holders, c.needed = append(c.holders, other), min(c.needed, other.Window.Start)
			}
			if c.clear < before && c.needed > start && (hasRoom || c.holders != nil) && sb.Allocatable(h) && !sb.Bars(h.Name, stay) {
				all = append(all, c)
			}
		}
	}
	slices.SortStableFunc(all, func(x, y candidate) int {
		return cmp.Or(cmp.Compare(x.clear, y.clear), cmp.Compare(y.needed, x.needed))
	})
	return all
}

// improves reports whether a booking would rather have one host than another. A shorter wait is not worth more maintenance.
func improves(s *state.State, b *model.Booking, from, to candidate) bool {
	if to.clear <= max(b.Window.Start, s.Now) {
		return true
	}
	return to.clear < from.clear && s.MaintenanceOn(to.Host, b.Window) <= s.MaintenanceOn(from.Host, b.Window)
}

// trade gives a booking one host for another, and finds new ones for those that had it. If it cannot, it changes nothing.
func trade(tx *state.Tx, key string, from model.Slot, to candidate) bool {
	return tx.Succeeds(func(tx *state.Tx) bool {
		for _, holder := range to.holders {
			tx.Put(state.Bookings.In(tx).Get(holder.Key()).Without([]model.Slot{to.Slot}))
		}
		if !swapHost(tx, key, from, to.Slot) {
			return false
		}
		for _, holder := range to.holders {
			if !addClearHost(tx, holder.Key(), to.SubBlock) || isWorseOff(tx.State, holder) {
				return false
			}
		}
		return true
	})
}

// addClearHost gives a named booking one more host, which will be clear at its start, from near a sub-block.
func addClearHost(tx *state.Tx, key, near string) bool {
	b := state.Bookings.In(tx).Get(key)
	p := tx.Calendars[b.Pool]
	plan := p.FitNear(avoiding(tx.State, b, harmlessWork).limit(PlannerRequest(tx, b, 1, nil)), p.IndexOf[near])
	if plan != nil {
		applyGrant(tx, b, planner.Grant{Plan: plan}, nil)
	}
	return plan != nil
}

// isWorseOff reports whether a booking has come to lack hosts, or to have more work or maintenance in its way.
func isWorseOff(s *state.State, was *model.Booking) bool {
	now := state.Bookings.In(s).Get(was.Key())
	return s.Shortfall(now) > 0 || Obstructed(s, now) > Obstructed(s, was) || maintained(s, now) > maintained(s, was)
}

// maintained returns how much time a booking's named hosts spend under maintenance, all together.
func maintained(s *state.State, b *model.Booking) (total time.Duration) {
	for _, slot := range b.Slots() {
		total += s.MaintenanceOn(slot.Host, b.Window)
	}
	return total
}
