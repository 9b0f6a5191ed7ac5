package state

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/berth/berth/internal/base/bit"
	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/zone/model"
)

// EnforcementOf returns what a sync last made of a reservation, or nil.
func (s *State) EnforcementOf(r *model.Reservation) *model.Enforcement {
	return Enforcements.In(s).Get(r.Key())
}

// ClearanceOf returns the warning that some work has had, or nil.
func (s *State) ClearanceOf(w PlacedWork) *model.Clearance {
	return Clearances.In(s).Get(model.ClearanceKey(w.Scheduler, w.ID, w.Run))
}

// Syncs returns the zone's, in name order.
func (s *State) Syncs() []*model.Sync { return slices.Collect(Syncs.In(s).Under("")) }

// NamedBookings yields the reservations' bookings that have hosts by name, started or not.
func (s *State) NamedBookings() iter.Seq[*model.Booking] {
	return s.Index.WithNames.Under(string(model.ReservationHolder))
}

// AnyWork reports whether a scheduler has work anywhere in the zone.
func (s *State) AnyWork() bool { return HostWork.In(s).Len() > 0 }

// WorkOn returns what a scheduler last saw on a host, or nil.
func (s *State) WorkOn(host string) *model.HostWork { return HostWork.In(s).Get(host) }

// HolderOf returns the booking that has a host now, or nil.
func (s *State) HolderOf(host string) *model.Booking {
	if sb := s.SubBlockOf(host); sb != nil {
		for b := range s.BookingsOn(sb) {
			if b.Stage == model.Started && slices.Contains(b.Share(sb.Name).Hosts, host) {
				return b
			}
		}
	}
	return nil
}

// WorkingSlots returns those of a booking's named hosts that have not failed.
func (s *State) WorkingSlots(b *model.Booking) []model.Slot {
	return slices.DeleteFunc(b.Slots(), func(slot model.Slot) bool { return s.SubBlockOf(slot.Host).Host(slot.Host).Fault != nil })
}

// WorkIn returns the chosen work on some hosts, each job once, with the hosts that it has among them.
func (s *State) WorkIn(slots []model.Slot, chosen func(*model.Work) bool) (found []PlacedWork) {
	index := map[string]int{}
	for _, slot := range slots {
		seen := HostWork.In(s).Get(slot.Host)
		for w := range seen.All {
			if !chosen(w) {
				continue
			}
			key := model.ClearanceKey(seen.Scheduler, w.ID, w.Run)
			if _, known := index[key]; !known {
				index[key], found = len(found), append(found, PlacedWork{Work: w, Scheduler: seen.Scheduler})
			}
			placed := &found[index[key]]
			placed.Hosts = append(placed.Hosts, slot.Host)
		}
	}
	return found
}

// PlacedWork is a job or a pod with some of its hosts.
type PlacedWork struct {
	*model.Work
	Scheduler string
	Hosts     []string
}

// NameWork puts some work in a phrase, for its own tenants or an operator.
func NameWork(work []PlacedWork) string {
	const most = 10
	var names []string
	for _, w := range work[:min(most, len(work))] {
		names = append(names, fmt.Sprintf("%s (%s)", w.ID, cmp.Or(w.User, w.Scheduler, "a monitor")))
	}
	if len(work) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names, ", "), len(work)-most)
	}
	return strings.Join(names, ", ")
}

// OwnWork returns the work of a booking's tenants on some of its hosts, but for what must have ended.
func (s *State) OwnWork(b *model.Booking, slots []model.Slot) []PlacedWork {
	if b.Stage != model.Started {
		return nil
	}
	tenants := s.TenantsOf(b)
	return s.WorkIn(slots, func(w *model.Work) bool { return tenants.Own(w) && w.RunsAt(s.Now) })
}

func (s *State) hasOwnWork(b *model.Booking) bool {
	if !s.AnyWork() {
		return false
	}
	tenants := s.TenantsOf(b)
	return slices.ContainsFunc(b.Slots(), func(slot model.Slot) bool { return s.UseOf(slot.Host, tenants).Own })
}

// workEnd is when the last work of known length leaves a host. The latest sorts first.
type workEnd struct {
	at   timeline.Time
	host string
}

// Before implements the order of a record.Set.
func (e workEnd) Before(o workEnd) bool { return e.at > o.at || e.at == o.at && e.host < o.host }

func (s *State) indexHostWork(h *model.HostWork, present bool) {
	s.Index.WorkIn.Keep(model.SubBlockKey(h.Pool, h.SubBlock)+Sep+h.Host, h, present)
	if slices.ContainsFunc(h.Work, func(w model.Work) bool { return w.Preemptible }) {
		s.Index.Lending.Preemptible += bit.Sign(present)
	}
	if end := h.LastEnd(); end != 0 {
		s.Index.WorkEnds.Keep(workEnd{end, h.Host}, present)
	}
}

// LastWorkEnd returns when the last work of known length ends, or zero.
func (s *State) LastWorkEnd() timeline.Time {
	for end := range s.Index.WorkEnds.All {
		return end.at
	}
	return 0
}

// WorkEndingBy yields what is on each host whose work of known length runs now and ends by a time, the last to end first.
func (s *State) WorkEndingBy(t timeline.Time) iter.Seq[*model.HostWork] {
	return func(yield func(*model.HostWork) bool) {
		for end := range s.Index.WorkEnds.From(workEnd{at: t}) {
			if end.at <= s.Now || !yield(s.WorkOn(end.host)) {
				return
			}
		}
	}
}

// WorkEndsAfter returns the times after t at which work of known length ends, in order.
func (s *State) WorkEndsAfter(t timeline.Time) (ends []timeline.Time) {
	for end := range s.Index.WorkEnds.All {
		if end.at <= t {
			break
		}
		ends = append(ends, end.at)
	}
	slices.Reverse(ends)
	return slices.Compact(ends)
}

// HasWorkFrom reports whether any work was started in a reservation. After a restore that may be on hosts which its booking lacks.
func (s *State) HasWorkFrom(reservation string) bool {
	for h := range HostWork.In(s).Under("") {
		if slices.ContainsFunc(h.Work, func(w model.Work) bool { return w.Reservation == reservation }) {
			return true
		}
	}
	return false
}
