package zone

import (
	"cmp"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/berth/berth/internal/base/bit"
	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/base/record"
	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/zone/model"
)

// WorkReport is all that a scheduler sees on the zone's hosts.
type WorkReport struct {
	Scheduler string
	// Interval is the pause between the sync's passes.
	Interval time.Duration
	// Hosts holds each host that the scheduler knows, by name. Only Closed and Work need be set.
	Hosts map[string]*model.HostWork
	// Waiting holds, by a lending reservation's key, what its tenants' waiting work needs. Only Hosts and Named need be set.
	Waiting map[string]model.Demand
}

const (
	// A sync is silent once it has missed passesPerLease passes, or after shortestLease if that is longer.
	passesPerLease = 6
	shortestLease  = 30 * time.Second
	// maxSyncs bounds the schedulers of one zone.
	maxSyncs = 16
)

// ReportWork replaces what is known of a scheduler's hosts. It passes over hosts that the zone lacks, which
// an import may just have removed. It returns the work that is to be warned or removed.
func (tx *Tx) ReportWork(report WorkReport) ([]Order, error) {
	if err := tx.renewSync(report.Scheduler, report.Interval); err != nil {
		return nil, err
	}
	tx.replaceWork(report)
	tx.releaseNoShows(report.Scheduler)
	return tx.orderClearing(report.Scheduler), nil
}

func (tx *Tx) replaceWork(report WorkReport) {
	tx.setSyncFailure(report.Scheduler, "")
	var changes []record.Change
	for old := range HostWork.In(tx).Under("") {
		now := report.Hosts[old.Host]
		// What a sync knows of a host takes the place of a monitor's word.
		ours := old.Scheduler == report.Scheduler || old.Scheduler == "" && now != nil
		if ours && (now == nil || now.Closed == "" && len(now.Work) == 0 || tx.SubBlockOf(old.Host) == nil) {
			changes = append(changes, record.Delete(old))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(report.Hosts)) {
		seen, sb := *report.Hosts[name], tx.SubBlockOf(name)
		if sb == nil || seen.Closed == "" && len(seen.Work) == 0 {
			continue
		}
		seen.Host, seen.Pool, seen.SubBlock, seen.Scheduler = name, sb.Pool, sb.Name, report.Scheduler
		if old := HostWork.In(tx).Get(name); old == nil || !old.Equal(&seen) {
			changes = append(changes, record.Put(seen.Dated(old, tx.Now)))
		}
	}
	tx.change(changes...)
	tx.replaceDemands(report.Scheduler, report.Waiting)
	if len(changes) > 0 {
		tx.followWork()
	}
}

// followWork moves what has not started out of the way of new work.
func (tx *Tx) followWork() {
	// On a cluster with no clear host, every try is in vain and is made again at each pass. So only the soonest try.
	const mostMoves = 16
	obstructed := slices.DeleteFunc(tx.namedOnCalendar(), func(b *model.Booking) bool {
		return b.Stage != model.Named || tx.obstructed(b) == 0
	})
	for _, b := range obstructed[:min(mostMoves, len(obstructed))] {
		tx.moveToClearHosts(b.Key())
	}
	tx.settle()
}

func (tx *Tx) renewSync(scheduler string, interval time.Duration) error {
	if scheduler == "" || problem.CheckName("", strings.ToLower(scheduler)) != nil {
		return problem.Invalid("scheduler", scheduler, "It must be a name of up to 63 letters, digits and hyphens.")
	}
	if interval < 0 || interval > timeline.Day {
		return problem.Invalid("interval", interval, "It must be at most a day.")
	}
	old, lease := Syncs.In(tx).Get(scheduler), max(shortestLease, passesPerLease*interval)
	switch {
	case old == nil && Syncs.In(tx).Len() == maxSyncs:
		return problem.New(problem.KindState, "Zone %s already has %d syncs, which is the limit.", tx.Name, maxSyncs)
	case old == nil:
		old = &model.Sync{Scheduler: scheduler}
	case old.Expires.Sub(old.Renewed) == lease && old.Expires.Sub(tx.Now) > lease/2:
		return nil
	}
	renewed := *old
	renewed.Renewed, renewed.Expires, renewed.Silent = tx.Now, tx.Now.Add(lease), false
	tx.put(&renewed)
	return nil
}

func (tx *Tx) setSyncFailure(scheduler, failure string) {
	sync := *Syncs.In(tx).Get(scheduler)
	if sync.Failure == failure {
		return
	}
	sync.Failure, sync.FailedAt = failure, cmp.Or(sync.FailedAt, tx.Now)
	if failure == "" {
		sync.FailedAt = 0
	}
	tx.put(&sync)
}

func (tx *Tx) silence(old *model.Sync) {
	silent := *old
	silent.Silent = true
	tx.put(&silent)
}

// ForgetSync drops a sync that has been taken away for good, with all that it reported.
func (tx *Tx) ForgetSync(name string) error {
	i := slices.IndexFunc(tx.Syncs(), func(s *model.Sync) bool { return strings.EqualFold(s.Scheduler, name) })
	if i < 0 {
		return problem.NotFound("zones/" + tx.Name + "/syncs/" + name)
	}
	scheduler := tx.Syncs()[i].Scheduler
	// With no work left, no clearance is either.
	tx.replaceWork(WorkReport{Scheduler: scheduler})
	tx.orderClearing(scheduler)
	if err := tx.ReportEnforcement(EnforcementReport{Scheduler: scheduler}); err != nil {
		return err
	}
	tx.delete(Syncs.In(tx).Get(scheduler))
	return nil
}

// Syncs returns the zone's, in name order.
func (s *State) Syncs() []*model.Sync { return slices.Collect(Syncs.In(s).Under("")) }

// NamedBookings yields the reservations' bookings that have hosts by name, started or not.
func (s *State) NamedBookings() iter.Seq[*model.Booking] {
	return s.index.WithNames.Under(string(model.ReservationHolder))
}

// namedOnCalendar returns the same in start order, with carriers in place of their slices.
func (s *State) namedOnCalendar() []*model.Booking {
	return slices.DeleteFunc(slices.SortedStableFunc(s.index.WithNames.Under(""), ByStart), func(b *model.Booking) bool { return b.Slice.IsSet() })
}

// AnyWork reports whether a scheduler has work, or a closed host, anywhere in the zone.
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

// ownWork returns the work of a booking's tenants on some of its hosts, but for what must have ended.
func (s *State) ownWork(b *model.Booking, slots []model.Slot) []PlacedWork {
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
	s.index.WorkIn.Keep(model.SubBlockKey(h.Pool, h.SubBlock)+sep+h.Host, h, present)
	if slices.ContainsFunc(h.Work, func(w model.Work) bool { return w.Preemptible }) {
		s.index.Lending.Preemptible += bit.Sign(present)
	}
	if end := h.LastEnd(); end != 0 {
		s.index.WorkEnds.Keep(workEnd{end, h.Host}, present)
	}
}

// lastWorkEnd returns when the last work of known length ends, or zero.
func (s *State) lastWorkEnd() timeline.Time {
	for end := range s.index.WorkEnds.All {
		return end.at
	}
	return 0
}

// workEndsAfter returns the times after t at which work of known length ends, in order.
func (s *State) workEndsAfter(t timeline.Time) (ends []timeline.Time) {
	for end := range s.index.WorkEnds.All {
		if end.at <= t {
			break
		}
		ends = append(ends, end.at)
	}
	slices.Reverse(ends)
	return slices.Compact(ends)
}
