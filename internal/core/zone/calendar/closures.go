package calendar

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/planner"
	"github.com/berth/berth/internal/core/zone/delivery"
	"github.com/berth/berth/internal/core/zone/model"
	"github.com/berth/berth/internal/core/zone/state"
)

// stayDuring returns what b would ask of hosts that it occupied during w, its turnaround included.
func stayDuring(s *state.State, b *model.Booking, w timeline.Window) model.Stay {
	stay := s.StayOf(b)
	stay.Window, stay.Running = timeline.Window{Start: w.Start, End: w.End.Add(-b.Turnaround)}, false
	return stay
}

// keepOpen keeps a request for b off the hosts that are closed to it. Unless it is running, it keeps off long maintenance too.
func keepOpen(s *state.State, b *model.Booking, running bool, req planner.Request) planner.Request {
	if !s.IsInterrupted(b.Pool) {
		return req
	}
	names := s.Calendars[b.Pool].Names
	return limited(req, func(index int, w timeline.Window) int {
		stay := stayDuring(s, b, w)
		stay.Running = running
		return s.OpenHosts(names[index], state.Addition{Booking: b, Stay: stay})
	})
}

// limitWhenMoved lets a planned booking that a re-pack moves gain hosts only where counts prove that it can have them.
func limitWhenMoved(s *state.State, b *model.Booking) func(int, timeline.Window) int {
	names, stay, known := s.Calendars[b.Pool].Names, s.StayOf(b), map[int]int{}
	return func(index int, _ timeline.Window) int {
		if _, asked := known[index]; !asked {
			known[index] = cmp.Or(b.Share(names[index]), &model.Share{}).Count
			if s.IsOpenThroughout(b.Pool, names[index], stay) && isClearBy(s, b.Pool, names[index], b.Window.Start) {
				known[index] = state.MaxSubBlockHosts
			}
		}
		return known[index]
	}
}

// isClearBy reports whether all the work of known length in a sub-block has ended by a time.
func isClearBy(s *state.State, pool model.PoolID, subBlock string, t timeline.Time) bool {
	for h := range s.Index.WorkIn.Under(model.SubBlockKey(pool, subBlock) + state.Sep) {
		if h.LastEnd() > t {
			return false
		}
	}
	return true
}

// sparing takes a step for b that counts have allowed, unless it costs a planned booking a host all the same.
func sparing(tx *state.Tx, b *model.Booking, step func(*state.Tx) bool) bool {
	if !tx.IsInterrupted(b.Pool) {
		return step(tx)
	}
	before := tx.State
	return tx.Succeeds(func(tx *state.Tx) bool { return step(tx) && tx.NoWorseThan(before, tx.Booking(b.Holder)) })
}

// isFreeFor reports whether a booking could have one very host.
func isFreeFor(tx *state.Tx, b *model.Booking, at model.Slot) bool {
	add := state.Addition{Booking: b, Stay: tx.StayOf(b), Usable: func(host string) bool { return host == at.Host }}
	add.Stay.Window = b.Window.From(tx.Now)
	return slices.Contains(tx.FreeHosts(tx.SubBlockOf(at.Host), b.Occupied().From(tx.Now)), at.Host) && tx.OpenHosts(at.SubBlock, add) > 0
}

// openings returns, in order, the starts from which a closure or maintenance no longer bars a stay of some length.
func openings(s *state.State, pool model.PoolID, length timeline.Window) []timeline.Time {
	found := map[timeline.Time]bool{}
	maintained := func(w timeline.Window) {
		if length.End != timeline.Forever {
			found[w.End.Add(-length.End.Sub(length.Start)/model.MaintenanceShare)], found[w.End] = true, true
		}
	}
	for sb := range s.Interrupted(pool) {
		for _, task := range sb.Maintenance {
			maintained(task.Window)
		}
		for _, c := range sb.Closures {
			for _, w := range c.Windows {
				if found[w.End] = true; c.Kind == model.SiteMaintenance {
					maintained(w)
				}
			}
		}
	}
	return slices.Sorted(maps.Keys(found))
}

// closedSentence says how many of a pool's hosts are closed to a stay, and why. It is empty if none is.
func closedSentence(s *state.State, pool model.PoolID, stay model.Stay) string {
	closed, total := map[model.ClosureKind]int{}, 0
	for sb := range s.Interrupted(pool) {
		for i := range sb.Hosts {
			if kind := sb.Availability(sb.Hosts[i].Name).Bar(stay); kind != "" && sb.Allocatable(&sb.Hosts[i]) {
				closed[kind]++
				total++
			}
		}
	}
	var causes []string
	for _, kind := range slices.Sorted(maps.Keys(closed)) {
		causes = append(causes, fmt.Sprintf("%d %s", closed[kind], kind.ForHolder()))
	}
	if total == 0 {
		return ""
	}
	return fmt.Sprintf(" Of the pool's hosts, %d would be closed to it: %s.", total, strings.Join(causes, ", "))
}

// warnOfMaintenance tells the caller of the maintenance that a booking it has just been granted may meet.
func warnOfMaintenance(tx *state.Tx, b *model.Booking) {
	if warning := delivery.MaintenanceAhead(tx.State, b); warning != "" {
		tx.Warnf("%s", warning)
	}
}
