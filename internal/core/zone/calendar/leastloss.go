package calendar

import (
	"cmp"
	"maps"
	"slices"
	"sort"

	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/planner"
	"github.com/berth/berth/internal/core/zone/model"
	"github.com/berth/berth/internal/core/zone/state"
)

// mostChoices bounds the hosts that are chosen one by one. Any more go by their own loss.
const mostChoices = 128

// job is some work, as far as it is in a booking's way.
type job struct {
	loss float64
	// alone counts the hosts that nothing else is in the way on.
	alone   int
	removed bool
}

// busyHost is a host with the jobs that must leave it.
type busyHost struct {
	name string
	jobs []*job
}

// loss returns what it would cost to clear the host, beyond the jobs that are removed anyway.
func (h busyHost) loss() (loss float64) {
	for _, j := range h.jobs {
		if !j.removed {
			loss += j.loss
		}
	}
	return loss
}

// busyHosts returns those of the hosts that work is in the way on. A job is the same on each of its hosts.
func busyHosts(s *state.State, tenants model.Tenants, start timeline.Time, hosts []string) (busy []busyHost) {
	jobs := map[string]*job{}
	for _, name := range hosts {
		h, seen := busyHost{name: name}, s.WorkOn(name)
		for _, w := range inTheWay(seen, tenants, start) {
			key := model.ClearanceKey(seen.Scheduler, w.ID, w.Run)
			if jobs[key] == nil {
				jobs[key] = &job{loss: w.Loss()}
			}
			// The tenants' own work is not removed, so its hosts come last.
			if h.jobs = append(h.jobs, jobs[key]); tenants.Own(w) {
				jobs[key].loss = ownLoss
			}
		}
		if len(h.jobs) == 1 {
			h.jobs[0].alone++
		}
		if len(h.jobs) > 0 {
			busy = append(busy, h)
		}
	}
	return busy
}

// ownLoss outweighs the loss of any work that can be removed.
const ownLoss = 1e20

// byLeastLoss orders busy hosts so that clearing the first need of them costs least, as far as a greedy choice finds.
// Each job counts whole, and once.
func byLeastLoss(busy []busyHost, need int) (hosts []string) {
	cleared := func() (n int) {
		for _, h := range busy {
			if h.loss() == 0 {
				n++
			}
		}
		return n
	}
	need = min(need, len(busy))
	var removed []*job
	for choices, left := 0, need; left > 0 && choices < mostChoices; choices, left = choices+1, need-cleared() {
		for _, j := range cheapest(busy, left).jobs {
			if !j.removed {
				j.removed, removed = true, append(removed, j)
			}
		}
	}
	// A large job that came last may clear enough hosts without the small ones before it.
	for _, j := range removed {
		if j.removed = false; cleared() < need {
			j.removed = true
		}
	}
	slices.SortStableFunc(busy, func(a, b busyHost) int { return cmp.Compare(a.loss(), b.loss()) })
	for _, h := range busy {
		hosts = append(hosts, h.name)
	}
	return hosts
}

// cheapest returns the host, of those that are not yet clear, whose clearing costs least for each host that it gains.
func cheapest(busy []busyHost, left int) (best busyHost) {
	least := 0.0
	for _, h := range busy {
		gain := 1
		for _, j := range h.jobs {
			if !j.removed {
				gain = max(gain, j.alone)
			}
		}
		if cost := h.loss() / float64(min(gain, left)); cost > 0 && (least == 0 || cost < least) {
			best, least = h, cost
		}
	}
	return best
}

// placeAtLeastLoss finds a plan that moves nothing, on the clear hosts and as few of the cheapest busy ones as will do.
func placeAtLeastLoss(avoid avoidance, req planner.Request, place placer) (planner.Grant, bool) {
	s, p, w := avoid.state, avoid.state.Calendars[avoid.booking.Pool], req.Window
	var candidates []string
	need := req.Count
	for index, name := range p.Names {
		sb := s.SubBlock(avoid.booking.Pool, name)
		if p.Slack(index, w) <= 0 || req.Limit != nil && req.Limit(index, w) == 0 {
			continue
		}
		need -= min(p.Slack(index, w), avoid.hostsLeft(index, w))
		candidates = append(candidates, model.FilterHosts(s.FreeHosts(sb, w), func(host string) bool {
			return avoid.avoids(s.WorkOn(host), w.Start) && !sb.Bars(host, avoid.stay(w))
		})...)
	}
	order := byLeastLoss(busyHosts(s, avoid.tenants, w.Start, candidates), max(1, need))
	with := func(n int) (planner.Grant, bool) {
		avoid.accepted = make(map[string]bool, n)
		for _, host := range order[:n] {
			avoid.accepted[host] = true
		}
		return place(avoid.limit(req), false)
	}
	return with(sort.Search(len(order), func(n int) bool {
		_, ok := with(n)
		return ok
	}))
}

// lossOf returns what it would cost to clear a booking's named hosts for its start.
func lossOf(s *state.State, b *model.Booking) (loss float64) {
	var hosts []string
	for _, slot := range b.Slots() {
		hosts = append(hosts, slot.Host)
	}
	jobs := map[*job]bool{}
	for _, h := range busyHosts(s, s.TenantsOf(b), max(b.Window.Start, s.Now), hosts) {
		for _, j := range h.jobs {
			jobs[j] = true
		}
	}
	// A sum of floats depends on their order.
	for _, j := range slices.SortedFunc(maps.Keys(jobs), func(a, b *job) int { return cmp.Compare(a.loss, b.loss) }) {
		loss += j.loss
	}
	return loss
}
