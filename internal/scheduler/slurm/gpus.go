package slurm

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/berth/berth/internal/wire/gres"
)

// gpusFor returns how many GPUs a job's resources stand for on each of its nodes, which are like n. It rounds up.
func (n node) gpusFor(g gres.Count, nodes int) int {
	gpus := divideUp(g.GPUs, nodes)
	if n.shards > 0 {
		gpus = max(gpus, divideUp(g.Shards*n.gpus, nodes*n.shards))
	}
	if n.mps > 0 {
		gpus = max(gpus, divideUp(g.MPS*n.gpus, nodes*n.mps))
	}
	return gpus
}

func divideUp(total, among int) int { return (total + among - 1) / among }

// gpusPerNode rounds up where a job's nodes have different numbers. hostGPUs is how many Berth says that the node has.
func (j *job) gpusPerNode(nodes int, first node, hostGPUs int) int {
	// The allocation names only what AccountingStorageTRES has.
	if gpus := first.gpusFor(gres.Parse(j.allocated), nodes); gpus > 0 {
		return gpus
	}
	cpus, _ := strconv.Atoi(j.cpus)
	whole := cpus >= nodes*first.cpus
	switch {
	case first.gpus == 0 && (whole || first.cpus <= 0):
		return hostGPUs
	case first.gpus == 0:
		return divideUp(hostGPUs*cpus, nodes*first.cpus)
	}
	tasks, _ := strconv.Atoi(j.tasks)
	gpus := cmp.Or(
		first.gpusFor(j.granted, nodes), first.gpusFor(gres.Parse(j.perJob), nodes), first.gpusFor(gres.Parse(j.perNode), 1),
		divideUp(gres.GPUs(j.perTask)*max(tasks, nodes), nodes), gres.GPUs(j.perSocket)*first.sockets,
	)
	if gpus == 0 && whole {
		return first.gpus
	}
	return min(gpus, first.gpus)
}

// share returns how many of a host's GPUs the job's cores or memory stand for.
func (j *job) share(nodes int, first node, hostGPUs int, countsMemory bool) (share int) {
	if first.owned {
		return hostGPUs
	}
	if cpus, _ := strconv.Atoi(j.cpus); first.cpus > 0 {
		share = divideUp(hostGPUs*cpus, nodes*first.cpus)
	}
	if countsMemory && first.memoryMB > 0 {
		share = max(share, divideUp(hostGPUs*allocatedMB(j.allocated), nodes*first.memoryMB))
	}
	return min(share, hostGPUs)
}

// allocatedMB reads the memory in an allocation, such as cpu=2,mem=62.50G.
func allocatedMB(list string) int {
	_, amount, _ := strings.Cut(list, ",mem=")
	amount, _, _ = strings.Cut(amount, ",")
	digits := strings.TrimRight(amount, "MGTP")
	size, _ := strconv.ParseFloat(digits, 64)
	for range strings.Index("MGTP", amount[len(digits):]) {
		size *= 1024
	}
	return int(size)
}
