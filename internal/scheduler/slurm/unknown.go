package slurm

import (
	"maps"
	"slices"
	"time"

	"github.com/berth/berth/internal/scheduler"
	"github.com/berth/berth/internal/wire/berthv1"
)

// stray is a booking's reservation that Slurm holds for a time that Berth neither knows of nor has given up, as after a restore.
// To end it would kill its jobs.
type stray struct {
	reservation
	// unknown is that time.
	unknown []scheduler.Window
	// frozen means that nothing of it is changed. Otherwise only its end is kept.
	frozen bool
}

// strays returns them by name.
func (s *snapshot) strays(schedule *scheduler.Schedule, now time.Time) map[string]stray {
	bookings := make(map[string]*scheduler.Reservation, len(schedule.Reservations))
	for i := range schedule.Reservations {
		bookings[schedule.Reservations[i].Key()] = &schedule.Reservations[i]
	}
	all := map[string]stray{}
	for name, old := range s.reservations {
		key, held := bookingKey(name), old.window()
		if key == "" || !old.holds(now) || !old.inZone(schedule) || schedule.Released(key, held) {
			continue
		}
		found, r := stray{reservation: old}, bookings[key]
		if r == nil || !overlap(r.Window, held) && !old.start.After(now) || !r.End.IsZero() && !r.End.After(now) {
			all[name] = stray{reservation: old, unknown: []scheduler.Window{held}, frozen: true}
			continue
		}
		// Slurm cannot put off one that has started.
		if !old.start.After(now) && !r.Started && r.Start.After(now) {
			found.unknown, found.frozen = []scheduler.Window{{Start: old.start, End: r.Start}}, true
		}
		if !r.End.IsZero() && old.end.After(r.End) {
			found.unknown = append(found.unknown, scheduler.Window{Start: later(r.End, old.start), End: held.End})
		}
		if found.unknown != nil {
			all[name] = found
		}
	}
	return all
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

// unknownClosures returns one for each booking. The parts of one have the same times.
func unknownClosures(strays map[string]stray) (all []scheduler.Closure) {
	place := map[string]int{}
	for _, name := range slices.Sorted(maps.Keys(strays)) {
		key := bookingKey(name)
		if i, seen := place[key]; seen {
			all[i].Nodes = sorted(slices.Concat(all[i].Nodes, strays[name].nodes))
			continue
		}
		place[key] = len(all)
		all = append(all, scheduler.Closure{
			Kind: berthv1.ClosedUnknown, Name: key, Nodes: strays[name].nodes, Windows: strays[name].unknown, Sliced: strays[name].coreIDs != nil,
			Reason: "Slurm holds " + name + " for a time that Berth does not know of",
		})
	}
	return all
}

// keptEnds returns, by a booking's key, the end that Slurm has and that is later than Berth's.
func keptEnds(strays map[string]stray) map[string]time.Time {
	ends := map[string]time.Time{}
	for name, s := range strays {
		if key := bookingKey(name); !s.frozen {
			ends[key] = later(ends[key], s.end)
		}
	}
	return ends
}

// frozenSlices returns the frozen reservations of cores, whose nodes still need their carriers.
func frozenSlices(strays map[string]stray) (all []reservation) {
	for _, s := range strays {
		if s.frozen && s.coreIDs != nil {
			s.cores = map[string]int{}
			for node, ids := range s.coreIDs {
				s.cores[node] = len(ids)
			}
			all = append(all, s.reservation)
		}
	}
	return all
}

// spare takes out of the pass the reservations that it must not touch.
func (p *pass) spare() {
	for _, name := range slices.Sorted(maps.Keys(p.strays)) {
		key := bookingKey(name)
		p.report.Warnf("Slurm holds %s for a time that Berth does not know of, so it is kept; to give that up, use 'berth fleet closures drop %s'", name, key)
		if !p.strays[name].frozen {
			continue
		}
		if _, wanted := p.wants[name]; wanted {
			p.report.Unenforced(key, name+" is taken by a reservation that Berth does not know of")
		}
		p.leaveAlone(name)
	}
	// A booking that goes on may have no node to be had just now. What it has stays while it is of any use.
	for i := range p.schedule.Reservations {
		r := &p.schedule.Reservations[i]
		name := reservationName(r)
		old, exists := p.has[name]
		if _, wanted := p.wants[name]; wanted || !exists || r.Sliced() || !old.holds(p.now) || p.schedule.Released(r.Key(), old.window()) {
			continue
		}
		left := func(node string) bool {
			_, has := r.Hosts[node]
			return !has
		}
		if p.seen.runsIn(name) || !slices.ContainsFunc(old.nodes, left) {
			p.leaveAlone(name)
		}
	}
}

func (p *pass) leaveAlone(name string) {
	if old, exists := p.has[name]; exists {
		p.spared[name] = old
	}
	delete(p.has, name)
	delete(p.wants, name)
}
