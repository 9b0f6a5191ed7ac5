package limits

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/zone/model"
	"github.com/berth/berth/internal/core/zone/state"
)

// usage is what a project has of a pool, in GPUs.
type usage []weighted

// weighted is a line, each unit of which stands for so many GPUs.
type weighted struct {
	timeline.Line
	gpus int
}

func (u usage) peak(w timeline.Window) (peak int) {
	if len(u) == 1 {
		return u[0].gpus * u[0].Peak(w)
	}
	for part, level := range u[0].Levels(w) {
		peak = max(peak, u[0].gpus*level+u[1:].peak(part))
	}
	return peak
}

func (u usage) nextChange(t timeline.Time) timeline.Time {
	next := timeline.Forever
	for _, line := range u {
		next = min(next, line.Next(t))
	}
	return next
}

// unitGPUs returns the GPUs of a booking's host, and of each thing that it counts. A host has at least 1, so that those with none can be counted too.
func unitGPUs(tx *state.Tx, b *model.Booking) (host, unit int) {
	host = max(1, tx.BuiltInGPUs(b.Pool))
	return host, cmp.Or(b.Slice.GPUs, host)
}

// hostQuotaRule bounds what a project has of a pool at once: its hosts, its slices as parts of hosts, and the hosts that rest after either.
func hostQuotaRule(tx *state.Tx, ask Ask) *objection {
	b, project := ask.Booking, ask.project()
	quotas := tx.LimitsOf(project).Hosts
	limit, limited := quotas[b.Pool.MachineType()]
	if !limited {
		limit, limited = quotas[state.EveryPool]
	}
	if !limited {
		return nil
	}
	host, unit := unitGPUs(tx, b)
	held := usage{{tx.Held(state.SliceGPUs, project, b.Pool), 1}}
	for _, hosts := range []state.Holding{state.RestingAfterSlices, state.RestingHosts, state.BookedHosts} {
		held = append(held, weighted{tx.Held(hosts, project, b.Pool), host})
	}
	return objectToQuota(tx, ask, quota{b.Pool.MachineType() + "_HOSTS", limit, host, unit, held})
}

// sliceQuotaRule bounds how many slices of one type a project has at once.
func sliceQuotaRule(tx *state.Tx, ask Ask) *objection {
	b := ask.Booking
	limit, limited := tx.LimitsOf(ask.project()).Hosts[b.Slice.MachineType]
	if !limited {
		return nil
	}
	held := usage{{tx.Held(state.SlicesOf(b.Slice), ask.project(), b.Pool), 1}}
	return objectToQuota(tx, ask, quota{b.Slice.MachineType + "_SLICES", limit, 1, 1, held})
}

// quota is a limit of so many things. Each of those has size GPUs, and each that is asked for has unit.
type quota struct {
	name              string
	limit, size, unit int
	held              usage
}

func objectToQuota(tx *state.Tx, ask Ask, q quota) *objection {
	w := ask.added(tx.Now)
	booked := q.held.peak(w)
	left := max(0, q.limit*q.size-booked) / q.unit
	if ask.Count <= left {
		return nil
	}
	refusal := func() error {
		things := func(gpus int) string { return strconv.FormatFloat(float64(gpus)/float64(q.size), 'f', -1, 64) }
		why := fmt.Sprintf("The project has %s booked in %s at that time, and asks for %s more.", things(booked), tx.Name, things(ask.Count*q.unit))
		if tx.Settings(ask.Booking.Pool).Turnaround > 0 {
			why += " A host counts until its turnaround is over."
		}
		return quotaError(tx, strings.ToUpper(strings.ReplaceAll(q.name, "-", "_")), float64(q.limit), why)
	}
	return &objection{refusal: refusal, most: left, later: q.held.nextChange(w.Start), always: ask.Count*q.unit > q.limit*q.size}
}
