package work

import (
	"iter"
	"maps"
	"slices"

	"github.com/berth/berth/internal/core/zone/idle"
	"github.com/berth/berth/internal/core/zone/model"
	"github.com/berth/berth/internal/core/zone/state"
)

// A monitor that is no scheduler's sync says only which hosts are busy. That is stored as work of the reservations that have them, under no scheduler.

// ReportUse takes a monitor's word on which hosts run jobs, and returns how many of the reports said something new.
// It counts only for a host that a reservation has, and of which no sync has reported work.
func ReportUse(tx *state.Tx, busy map[string]bool) (changed int, err error) {
	reported := map[string]int{}
	for _, host := range slices.Sorted(maps.Keys(busy)) {
		sb, old := tx.SubBlockOf(host), tx.WorkOn(host)
		if sb == nil {
			return 0, tx.UnknownHost(host)
		}
		seen := &model.HostWork{Host: host, Pool: sb.Pool, SubBlock: sb.Name}
		for key, gpus := range reservedGPUsOn(tx.State, host) {
			if reported[key]++; busy[host] {
				seen.Work = append(seen.Work, model.ReportedUse(key, gpus))
			}
		}
		if (old == nil || old.Scheduler == "") && replaceUse(tx, old, seen) {
			changed++
		}
	}
	for _, key := range slices.Sorted(maps.Keys(reported)) {
		if reported[key] == len(slices.Compact(tx.BookingOf(tx.ReservationByKey(key)).Slots())) {
			idle.NoteReported(tx, key)
		}
	}
	return changed, nil
}

// reservedGPUsOn yields the key of each running reservation that has a host, with how many of its GPUs.
func reservedGPUsOn(s *state.State, host string) iter.Seq2[string, int] {
	return func(yield func(string, int) bool) {
		holder := s.HolderOf(host)
		for _, b := range s.RunningOn(holder) {
			if r := s.ReservationOf(b); r != nil && !yield(r.Key(), max(1, b.SlicesOn(holder.Holder.Name))*r.Machine.GPUs) {
				return
			}
		}
	}
}

// replaceUse stores what is now known of a host, and reports whether that is new.
func replaceUse(tx *state.Tx, old, seen *model.HostWork) bool {
	switch {
	case old == nil && len(seen.Work) == 0, old != nil && old.Equal(seen):
		return false
	case len(seen.Work) == 0:
		tx.Delete(old)
	default:
		tx.Put(seen.Dated(old, tx.Now))
	}
	return true
}

// React is the reactor that ends a monitor's report once the reservation has given the host up.
func React(tx *state.Tx) {
	for _, c := range tx.Unread("use") {
		old, b := state.BookingChange(c)
		if old == nil || old.Stage != model.Started || !tx.AnyWork() || !state.GivesBack(c) && b.ID == old.ID {
			continue
		}
		for _, slot := range slices.Compact(old.Slots()) {
			if was := tx.WorkOn(slot.Host); was != nil && was.Scheduler == "" {
				replaceUse(tx, was, stillReserved(tx.State, *was, old, b))
			}
		}
	}
}

// stillReserved returns a monitor's report as far as it holds after a change to a booking, which may be gone.
func stillReserved(s *state.State, seen model.HostWork, old, b *model.Booking) *model.HostWork {
	gpus := maps.Collect(reservedGPUsOn(s, seen.Host))
	if b != nil && b.ID != old.ID {
		delete(gpus, b.Holder.Key())
	}
	var kept []model.Work
	for w := range seen.All {
		if n, has := gpus[w.Reservation]; has {
			kept = append(kept, model.ReportedUse(w.Reservation, min(n, w.GPUs)))
		}
	}
	seen.Work = kept
	return &seen
}
