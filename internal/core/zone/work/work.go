package work

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/berth/berth/internal/base/bit"
	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/base/record"
	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/zone/calendar"
	"github.com/berth/berth/internal/core/zone/idle"
	"github.com/berth/berth/internal/core/zone/model"
	"github.com/berth/berth/internal/core/zone/state"
)

// Report is all that a scheduler sees on the zone's hosts.
type Report struct {
	Scheduler string
	// Interval is the pause between the sync's passes.
	Interval time.Duration
	// Hosts holds each host that the scheduler knows, by name. Only Work need be set.
	Hosts map[string]*model.HostWork
	// Paused holds why it starts nothing on a host just now.
	Paused map[string]string
	Groups []HostGroup
	// Closures need have neither Scheduler nor Ongoing. One with no windows holds for as long as it is reported.
	Closures []model.Closure
	// Waiting holds, by a reservation's key, what its tenants' waiting work needs. Only Hosts and Named need be set.
	Waiting map[string]model.Demand
	// Queues need have no Scheduler.
	Queues model.Queues
}

// HostGroup is hosts that a scheduler has set up alike.
type HostGroup struct {
	Hosts []string
	// GPUs is nil unless it counts them.
	GPUs *int
	// TimeLimit is the longest that work may run, or NoTimeLimit. It is zero if the scheduler has no such thing.
	TimeLimit time.Duration
}

// NoTimeLimit lets work run for as long as it likes.
const NoTimeLimit time.Duration = -1

const (
	// A sync is silent once it has missed passesPerLease passes, or after shortestLease if that is longer.
	passesPerLease = 6
	shortestLease  = 30 * time.Second
	// maxSyncs bounds the schedulers of one zone.
	maxSyncs = 16
)

// Observe replaces what is known of a scheduler's hosts. It passes over hosts that the zone lacks, which
// an import may just have removed. It returns the work that is to be warned or removed.
func Observe(tx *state.Tx, report Report) ([]Order, error) {
	if err := renewSync(tx, report.Scheduler, report.Interval); err != nil {
		return nil, err
	}
	takeReport(tx, report)
	idle.ReleaseNoShows(tx, report.Scheduler)
	return orderClearing(tx, report.Scheduler), nil
}

func takeReport(tx *state.Tx, report Report) {
	setSyncFailure(tx, report.Scheduler, "")
	replaceQueues(tx, report.Scheduler, report.Queues)
	steps := tx.Steps()
	replaceWork(tx, report)
	replaceDemands(tx, report.Scheduler, report.Waiting)
	replaceClosures(tx, report.Scheduler, closuresIn(tx, report), func(kind model.ClosureKind) bool { return kind != model.Refused })
	followTimeLimits(tx, report)
	if tx.Steps() > steps {
		tx.Settle()
		followWork(tx)
	}
	calendar.HoldBusyHosts(tx)
	tx.Settle()
}

func replaceQueues(tx *state.Tx, scheduler string, queues model.Queues) {
	queues.Scheduler = scheduler
	switch old := state.Queues.In(tx).Get(scheduler); {
	case len(queues.All) == 0 && old != nil:
		tx.Delete(old)
	case len(queues.All) > 0 && !reflect.DeepEqual(old, &queues):
		tx.Put(&queues)
	}
}

func replaceWork(tx *state.Tx, report Report) {
	var changes []record.Change
	for old := range state.HostWork.In(tx).Under("") {
		now := report.Hosts[old.Host]
		// What a sync knows of a host takes the place of a monitor's word.
		ours := old.Scheduler == report.Scheduler || old.Scheduler == "" && now != nil
		if ours && (now == nil || len(now.Work) == 0 || tx.SubBlockOf(old.Host) == nil) {
			changes = append(changes, record.Delete(old))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(report.Hosts)) {
		seen, sb := *report.Hosts[name], tx.SubBlockOf(name)
		if sb == nil || len(seen.Work) == 0 {
			continue
		}
		seen.Host, seen.Pool, seen.SubBlock, seen.Scheduler = name, sb.Pool, sb.Name, report.Scheduler
		if old := state.HostWork.In(tx).Get(name); old == nil || !old.Equal(&seen) {
			changes = append(changes, record.Put(seen.Dated(old, tx.Now)))
		}
	}
	tx.Change(changes...)
}

// followWork moves bookings out of the way of work. One that runs gives up only hosts that it does not use.
func followWork(tx *state.Tx) {
	// On a cluster with no clear host, every try is in vain and is made again at each pass. So only the soonest try.
	const mostMoves = 16
	obstructed := slices.DeleteFunc(calendar.NamedOnCalendar(tx.State), func(b *model.Booking) bool { return calendar.Obstructed(tx.State, b) == 0 })
	// One that has been occupied for a while has had its tries, and must not keep the others from theirs.
	slices.SortStableFunc(obstructed, func(x, y *model.Booking) int {
		return bit.First(!isRunningHeld(tx.State, x), !isRunningHeld(tx.State, y))
	})
	obstructed = obstructed[:min(mostMoves, len(obstructed))]
	for _, listed := range obstructed {
		if b := state.Bookings.In(tx).Get(listed.Key()); b.Stage == model.Started {
			calendar.LeaveOccupiedHosts(tx, b)
		} else {
			calendar.MoveToClearHosts(tx, b.Key())
		}
	}
	calendar.TradeBusyHosts(tx, obstructed)
}

// isRunningHeld reports whether a booking runs, and a sync has had its turn at it or, if it is a carrier, at any of its slices.
func isRunningHeld(s *state.State, b *model.Booking) bool {
	return b.Stage == model.Started && slices.ContainsFunc(s.RunningOn(b), func(b *model.Booking) bool {
		return b.Holder.Kind != model.ReservationHolder || state.Enforcements.In(s).Get(b.Holder.Key()) != nil
	})
}

func renewSync(tx *state.Tx, scheduler string, interval time.Duration) error {
	if scheduler == "" || problem.CheckName("", strings.ToLower(scheduler)) != nil {
		return problem.Invalid("scheduler", scheduler, "It must be a name of up to 63 letters, digits and hyphens.")
	}
	if interval < 0 || interval > timeline.Day {
		return problem.Invalid("interval", interval, "It must be at most a day.")
	}
	old, lease := state.Syncs.In(tx).Get(scheduler), max(shortestLease, passesPerLease*interval)
	switch {
	case old == nil && state.Syncs.In(tx).Len() == maxSyncs:
		return problem.New(problem.KindState, "Zone %s already has %d syncs, which is the limit.", tx.Name, maxSyncs)
	case old == nil:
		old = &model.Sync{Scheduler: scheduler}
	case old.Expires.Sub(old.Renewed) == lease && old.Expires.Sub(tx.Now) > lease/2:
		return nil
	}
	if old.Silent {
		renewReleases(tx)
	}
	renewed := *old
	renewed.Renewed, renewed.Expires, renewed.Silent = tx.Now, tx.Now.Add(lease), false
	tx.Put(&renewed)
	return nil
}

// Interval returns the most that a sync which is well pauses between passes.
func Interval(sync *model.Sync) time.Duration { return sync.Expires.Sub(sync.Renewed) / passesPerLease }

func setSyncFailure(tx *state.Tx, scheduler, failure string) {
	sync := *state.Syncs.In(tx).Get(scheduler)
	if sync.Failure == failure {
		return
	}
	sync.Failure, sync.FailedAt = failure, cmp.Or(sync.FailedAt, tx.Now)
	if failure == "" {
		sync.FailedAt = 0
		renewReleases(tx)
	}
	tx.Put(&sync)
}

// Silence marks a sync whose lease has run out.
func Silence(tx *state.Tx, old *model.Sync) {
	silent := *old
	silent.Silent = true
	tx.Put(&silent)
}

// ForgetSync drops a sync that has been taken away for good, with all that it reported.
func ForgetSync(tx *state.Tx, name string) error {
	i := slices.IndexFunc(tx.Syncs(), func(s *model.Sync) bool { return strings.EqualFold(s.Scheduler, name) })
	if i < 0 {
		return problem.NotFound("zones/" + tx.Name + "/syncs/" + name)
	}
	scheduler := tx.Syncs()[i].Scheduler
	// With no work left, no clearance is either.
	takeReport(tx, Report{Scheduler: scheduler})
	orderClearing(tx, scheduler)
	if err := ReportEnforcement(tx, EnforcementReport{Scheduler: scheduler}); err != nil {
		return err
	}
	tx.Delete(state.Syncs.In(tx).Get(scheduler))
	forgetReleases(tx)
	return nil
}
