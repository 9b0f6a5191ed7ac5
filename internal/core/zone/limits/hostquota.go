package limits

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"

	"github.com/berth/berth/internal/base/bit"
	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/iam"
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

// levels yields the parts of w, in order, each with the GPUs that are held throughout it.
func (u usage) levels(w timeline.Window) iter.Seq2[timeline.Window, int] {
	return func(yield func(timeline.Window, int) bool) {
		for part, level := range u[0].Levels(w) {
			if len(u) == 1 {
				if !yield(part, u[0].gpus*level) {
					return
				}
				continue
			}
			for inner, rest := range u[1:].levels(part) {
				if !yield(inner, u[0].gpus*level+rest) {
					return
				}
			}
		}
	}
}

// firstRoom returns the first start, from that of w on, of a window as long in which at most so many GPUs are held. It may be Forever.
func (u usage) firstRoom(w timeline.Window, most int) timeline.Time {
	for part, held := range u.levels(timeline.Window{Start: w.Start, End: timeline.Forever}) {
		switch {
		case part.Start >= w.End:
			return w.Start
		case held > most && part.End == timeline.Forever:
			return timeline.Forever
		case held > most:
			w = w.MoveTo(part.End)
		}
	}
	return w.Start
}

// unitGPUs returns the GPUs of a booking's host, and of each thing that it counts. A host has at least 1, so that those with none can be counted too.
func unitGPUs(tx *state.Tx, b *model.Booking) (host, unit int) {
	host = max(1, tx.BuiltInGPUs(b.Pool))
	return host, cmp.Or(b.Slice.GPUs, host)
}

// hostQuotaRule bounds what a project has of a pool at once: its hosts, its slices as parts of hosts, and the hosts that rest after either.
func hostQuotaRule(tx *state.Tx, ask Ask) *objection {
	return objectToHosts(tx, ask, "The project", tx.LimitsOf(ask.project()).Hosts, slices.Values([]string{ask.project()}))
}

// organizationQuotaRule is hostQuotaRule for all of an organization's projects together.
func organizationQuotaRule(tx *state.Tx, ask Ask) *objection {
	shared := tx.LimitsOf(ask.project()).Organization
	if shared == nil {
		return nil
	}
	return objectToHosts(tx, ask, "Organization "+shared.Name, shared.Hosts, shared.Projects)
}

func objectToHosts(tx *state.Tx, ask Ask, whose string, quotas map[string]int, projects iter.Seq[string]) *objection {
	b := ask.Booking
	limit, limited := quotas[b.Pool.MachineType()]
	if !limited {
		limit, limited = quotas[state.EveryPool]
	}
	if !limited {
		return nil
	}
	host, unit := unitGPUs(tx, b)
	held, toCome := usage{{gpus: 1}}, timeline.Window{Start: tx.Now, End: timeline.Forever}
	for project := range projects {
		for _, part := range (usage{
			{tx.Held(state.SliceGPUs, project, b.Pool), 1},
			{tx.Held(state.RestingHosts, project, b.Pool), host},
			{tx.Held(state.BookedHosts, project, b.Pool), host},
		}) {
			if part.Peak(toCome) > 0 {
				held = append(held, part)
			}
		}
	}
	return objectToQuota(tx, ask, quota{whose, b.Pool.MachineType() + "_HOSTS", limit, host, unit, held})
}

// personQuotaRule bounds what one member has booked of a pool at once.
func personQuotaRule(tx *state.Tx, ask Ask) *objection {
	b, project := ask.Booking, ask.project()
	limit := tx.LimitsOf(project).HostsPerPerson
	if limit == nil {
		return nil
	}
	host, unit := unitGPUs(tx, b)
	if b.Booker == "" {
		// It is in nobody's share, so a member can add to it only while it is no more than one share.
		whole := ask.Count + b.Count()*bit.Of(ask.Way != ForExtension)
		if tx.Env.Tenant != project || tx.Env.Caller == "" || whole*unit <= *limit*host {
			return nil
		}
		const why = "One person can have %d hosts, and this booking of the whole project's would have more. Ask an operator."
		return flatly(quotaError(tx, "PER_PERSON_HOSTS", float64(*limit), fmt.Sprintf(why, *limit)))
	}
	held := usage{{tx.Held(state.SliceGPUs.Of(b.Booker), project, b.Pool), 1}, {tx.Held(state.BookedHosts.Of(b.Booker), project, b.Pool), host}}
	person := iam.NameOf(b.Booker)
	return objectToQuota(tx, ask, quota{"One person, " + cmp.Or(person, b.Booker) + ",", "PER_PERSON_HOSTS", *limit, host, unit, held})
}

// sliceQuotaRule bounds how many slices of one type a project has at once.
func sliceQuotaRule(tx *state.Tx, ask Ask) *objection {
	b := ask.Booking
	limit, limited := tx.LimitsOf(ask.project()).Hosts[b.Slice.MachineType]
	if !limited {
		return nil
	}
	held := usage{{tx.Held(state.SlicesOf(b.Slice), ask.project(), b.Pool), 1}}
	return objectToQuota(tx, ask, quota{"The project", b.Slice.MachineType + "_SLICES", limit, 1, 1, held})
}

// quota is a limit of so many things. Each of those has size GPUs, and each that is asked for has unit.
type quota struct {
	whose, name       string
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
		why := fmt.Sprintf("%s has %s booked in %s at that time, and asks for %s more.", q.whose, things(booked), tx.Name, things(ask.Count*q.unit))
		unit := strings.ToLower(q.name[strings.LastIndex(q.name, "_")+1:])
		if q.limit == 1 {
			unit = strings.TrimSuffix(unit, "s")
		}
		why += fmt.Sprintf(" Its quota is %d %s.", q.limit, unit)
		if tx.Settings(ask.Booking.Pool).Turnaround > 0 {
			why += " A host counts until its turnaround is over."
		}
		return quotaError(tx, strings.ToUpper(strings.ReplaceAll(q.name, "-", "_")), float64(q.limit), why)
	}
	beside := q.limit*q.size - ask.Count*q.unit
	return &objection{refusal: refusal, most: left, later: q.held.firstRoom(w, beside), always: beside < 0}
}
