package zone

import (
	"cmp"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/zone/model"
)

// hostQuota is how much of a pool one project may have at once, and how much it has. It answers in hosts or, if slice is set, in those.
type hostQuota struct {
	project string
	slice   model.Slice
	// hostLimit bounds the hosts together with the slices' GPUs, and sliceLimit the slices of one type.
	hostLimit, sliceLimit int
	hosts, gpus, slices   timeline.Line
	// hostGPUs is at least 1, so that hosts with none can be counted too.
	hostGPUs int
}

// unlimited is the limit of a project that has none. A count of its GPUs still fits an int.
const unlimited = math.MaxInt32

func (tx *Tx) quotaFor(project string, pool model.PoolID, slice model.Slice) hostQuota {
	q, limits := hostQuota{project: project, slice: slice, hostLimit: unlimited, sliceLimit: unlimited, hostGPUs: 1}, tx.limits(project).Hosts
	for _, key := range []string{EveryPool, pool.MachineType()} {
		if limit, ok := limits[key]; ok {
			q.hostLimit, q.hostGPUs = limit, max(1, tx.builtInGPUs(pool))
			q.hosts, q.gpus = tx.booked.Get(project+sep+string(pool)), tx.sliced.gpus.Get(project+sep+string(pool))
		}
	}
	if limit, ok := limits[slice.MachineType]; ok {
		q.sliceLimit, q.slices = limit, tx.sliced.counts.Get(sliceCountKey(project, slice))
	}
	return q
}

func (q hostQuota) peakGPUs(w timeline.Window) (peak int) {
	for part, gpus := range q.gpus.Levels(w) {
		peak = max(peak, gpus+q.hostGPUs*q.hosts.Peak(part))
	}
	return peak
}

func (q hostQuota) leftInPool(bookedGPUs int) int {
	return max(0, q.hostLimit*q.hostGPUs-bookedGPUs) / cmp.Or(q.slice.GPUs, q.hostGPUs)
}

func (q hostQuota) left(w timeline.Window) int {
	return min(q.leftInPool(q.peakGPUs(w)), max(0, q.sliceLimit-q.slices.Peak(w)))
}

// most returns what is left at a time when the project has nothing.
func (q hostQuota) most() int { return min(q.leftInPool(0), q.sliceLimit) }

func (q hostQuota) nextChange(t timeline.Time) timeline.Time {
	return min(q.hosts.Next(t), q.gpus.Next(t), q.slices.Next(t))
}

func (tx *Tx) checkHostQuota(b *model.Booking, count int, w timeline.Window) error {
	q := tx.quotaFor(b.Holder.Project, b.Pool, b.Slice)
	exceeded := func(machineType, unit string, limit int, booked, asked float64) error {
		name := strings.ToUpper(strings.ReplaceAll(machineType, "-", "_")) + "_" + unit
		why := fmt.Sprintf("The project has %s booked in %s at that time, and asks for %s more.", decimal(booked), tx.Name, decimal(asked))
		return tx.quotaError(name, float64(limit), why)
	}
	if gpus := q.peakGPUs(w); count > q.leftInPool(gpus) {
		return exceeded(b.Pool.MachineType(), "HOSTS", q.hostLimit, float64(gpus)/float64(q.hostGPUs), float64(count)/float64(max(1, b.Slice.PerHost)))
	}
	if booked := q.slices.Peak(w); count > q.sliceLimit-booked {
		return exceeded(b.MachineType(), "SLICES", q.sliceLimit, float64(booked), float64(count))
	}
	return nil
}

func decimal(x float64) string { return strconv.FormatFloat(x, 'f', -1, 64) }
