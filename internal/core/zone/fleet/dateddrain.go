package fleet

import (
	"cmp"
	"slices"

	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/zone/model"
	"github.com/berth/berth/internal/core/zone/state"
)

const (
	// drainSource stands where a closure names its scheduler. No sync's name has a space.
	drainSource = "an operator"
	// maxDrains bounds those of one sub-block.
	maxDrains = 100
)

// DrainDuring closes hosts for a window. Bookings are planned round it, and the impact lists those that cannot be.
func DrainDuring(tx *state.Tx, hosts []string, w timeline.Window, reason string) (Impact, error) {
	switch w = w.From(tx.Now); {
	case len(hosts) == 0:
		return Impact{}, problem.Invalid("hosts", "", "Name at least one host.")
	case w.End <= w.Start:
		return Impact{}, problem.Invalid("until", w.End, "It must be after %s.", w.Start.Roughly())
	case w.Start > tx.Horizon():
		return Impact{}, problem.Invalid("from", w.Start, "It is beyond the booking horizon of 10 years.")
	}
	l, within := newRelayout(tx), map[*model.SubBlock][]string{}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(hosts))) {
		sb, err := l.edits.ofHost(name)
		if err := cmp.Or(err, problem.CheckDescription("reason", reason)); err != nil {
			return Impact{}, err
		}
		within[sb] = append(within[sb], name)
	}
	for sb, names := range within {
		c := model.Closure{Kind: model.DatedDrain, Scheduler: drainSource, Reason: reason, Hosts: names, Windows: []timeline.Window{w}, Ongoing: w.Start <= tx.Now}
		if len(sb.Closures) >= maxDrains {
			return Impact{}, problem.New(problem.KindState, "Sub-block %s already has %d closures, which is the limit for a drain.", sb.Name, maxDrains)
		}
		if !slices.ContainsFunc(sb.Closures, func(o model.Closure) bool { return o.Equal(&c) }) {
			sb.Closures = append(sb.Closures, c)
		}
	}
	return l.apply(), nil
}

// LiftDrain opens hosts again for the dates of the drain that starts at a time, and leaves their others.
func LiftDrain(tx *state.Tx, hosts []string, start timeline.Time) (Impact, error) {
	l := newRelayout(tx)
	for _, name := range slices.Compact(slices.Sorted(slices.Values(hosts))) {
		sb, err := l.edits.ofHost(name)
		if err != nil {
			return Impact{}, err
		}
		if !liftDrains(sb, name, func(w timeline.Window) bool { return w.Start == start }) {
			return Impact{}, problem.Invalid("startTime", start, "Host %s has no drain that starts then.", name)
		}
	}
	return l.apply(), nil
}

// liftDrains takes a host out of some of its dated drains, and reports whether it was in any.
func liftDrains(sb *model.SubBlock, host string, chosen func(timeline.Window) bool) (lifted bool) {
	for i, c := range sb.Closures {
		if c.Kind == model.DatedDrain && slices.Contains(c.Hosts, host) && chosen(c.Windows[0]) {
			sb.Closures[i].Hosts, lifted = model.FilterHosts(c.Hosts, func(name string) bool { return name != host }), true
		}
	}
	return lifted
}
