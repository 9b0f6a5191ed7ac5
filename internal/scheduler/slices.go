package scheduler

// Sliced reports whether the reservation is of slices, and so shares its hosts.
func (r *Reservation) Sliced() bool { return r.SlicesPerHost > 0 }

// SlicesOn returns how many a reservation of slices has on a host.
func (r *Reservation) SlicesOn(host string) int { return r.Hosts[host].Slices[host] }

// HostGPUs returns how many each of its hosts has in all.
func (r *Reservation) HostGPUs() int { return r.GPUs * max(1, r.SlicesPerHost) }

// spread returns how many GPUs some of the reservation's work has on each of its hosts, as a list of hosts for each number.
// Only the mean is known, and on uneven slices that would seem to take a neighbour's. So the work is taken to keep to them if it can.
func (r *Reservation) spread(meanGPUs int, hosts []string) map[int][]string {
	byGPUs, room := map[int][]string{}, 0
	for _, host := range hosts {
		share := r.GPUs * r.SlicesOn(host)
		if share == 0 {
			return map[int][]string{meanGPUs: hosts}
		}
		room += share
		byGPUs[min(meanGPUs, share)] = append(byGPUs[min(meanGPUs, share)], host)
	}
	// The mean was rounded up.
	if leastTotal := (meanGPUs-1)*len(hosts) + 1; leastTotal > room {
		return map[int][]string{meanGPUs: hosts}
	}
	return byGPUs
}
