package scheduler

import (
	"fmt"
	"maps"
	"slices"
)

// Sliced reports whether the reservation is of slices, and so shares its hosts.
func (r *Reservation) Sliced() bool { return r.SlicesPerHost > 0 }

// SlicesOn returns how many a reservation of slices has on a host.
func (r *Reservation) SlicesOn(host string) int { return r.Hosts[host].Slices[host] }

// HostGPUs returns how many each of its hosts has in all.
func (r *Reservation) HostGPUs() int { return r.GPUs * max(1, r.SlicesPerHost) }

// owns reports whether the work is the holder's or a consumer's.
func (r *Reservation) owns(w *Work) bool {
	isTenant := func(project string) bool { return project == r.Project || slices.Contains(r.Consumers, project) }
	return w.Reservation == r.Key() || slices.ContainsFunc(w.Projects, isTenant)
}

// gpusOf returns how many of a host's GPUs some of its work has. Of work on several hosts only the
// mean is known, so that is taken to keep to the reservation's slices if it can.
func (r *Reservation) gpusOf(w *Work, host string) int {
	room := 0
	for _, node := range w.Nodes {
		room += r.GPUs * r.SlicesOn(node)
	}
	// The mean was rounded up.
	if len(w.Nodes) > 1 && (w.GPUs-1)*len(w.Nodes) < room {
		return min(w.GPUs, r.GPUs*r.SlicesOn(host))
	}
	return w.GPUs
}

// checkShares tells Berth of each reservation whose GPUs a neighbour has taken, which not every scheduler can prevent.
// The cause is shown to the holder, so it names no neighbour.
func (p *pass) checkShares(work []Work) {
	sharers := map[string][]*Reservation{}
	for i, r := range p.schedule.Reservations {
		if r.Sliced() && r.Started {
			for host := range r.Hosts {
				sharers[host] = append(sharers[host], &p.schedule.Reservations[i])
			}
		}
	}
	if len(sharers) == 0 {
		return
	}
	workOn := workByHost(work)
	for _, host := range slices.Sorted(maps.Keys(sharers)) {
		for _, r := range sharers[host] {
			left, share := r.HostGPUs(), r.GPUs*r.SlicesOn(host)
			for _, w := range workOn[host] {
				if i := slices.IndexFunc(sharers[host], func(other *Reservation) bool { return other.owns(w) }); i >= 0 && !r.owns(w) {
					left -= sharers[host][i].gpusOf(w, host)
				}
			}
			if left < share {
				cause := fmt.Sprintf("other work has gone beyond its share of %s, and leaves it %d of its %d GPUs there", host, max(0, left), share)
				p.report.Warnf("%s is short: %s", r.Key(), cause)
				p.report.Unenforced(r.Key(), cause)
			}
		}
	}
}

func workByHost(work []Work) map[string][]*Work {
	byHost := map[string][]*Work{}
	for i := range work {
		for _, host := range work[i].Nodes {
			byHost[host] = append(byHost[host], &work[i])
		}
	}
	return byHost
}
