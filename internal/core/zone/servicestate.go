package zone

import (
	"slices"

	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/core/zone/model"
)

// SetServiceState drains or retires hosts, or returns them to service. Only retiring may leave a booking short.
// None of these changes a host's health.
func (tx *Tx) SetServiceState(hosts []string, state model.ServiceState) (Impact, error) {
	if len(hosts) == 0 {
		return Impact{}, problem.Invalid("hosts", "", "Name at least one host.")
	}
	before, l := tx.fork(), tx.relayout()
	for _, name := range hosts {
		sb, err := l.edits.ofHost(name)
		if err != nil {
			return Impact{}, err
		}
		sb.Host(name).ServiceState = state
		l.lost[name] = state == model.Retired
	}
	impact := l.apply()
	if state != model.Drained {
		return impact, nil
	}
	if len(impact.Short) > 0 {
		return impact, tx.drainRefusal(impact.Short[0], "")
	}
	return impact, tx.checkDrainOnceRepaired(before, hosts)
}

// checkDrainOnceRepaired refuses a drain that costs nothing only because the hosts, or their interconnects, have failed.
func (tx *Tx) checkDrainOnceRepaired(undrained *Tx, hosts []string) error {
	var failed Parts
	for _, name := range hosts {
		sb := tx.SubBlockOf(name)
		if sb.Host(name).Fault != nil {
			failed.Hosts = append(failed.Hosts, name)
		}
		if sb.Interconnect.Fault != nil && !slices.Contains(failed.SubBlocks, sb.Name) {
			failed.SubBlocks = append(failed.SubBlocks, sb.Name)
		}
	}
	if len(failed.Hosts)+len(failed.SubBlocks) == 0 {
		return nil
	}
	drained := tx.fork()
	for _, future := range []*Tx{undrained, drained} {
		if err := future.Repair(failed); err != nil {
			return err
		}
		future.settle()
	}
	if short := drained.ShorterThan(undrained.Shortfalls()); len(short) > 0 {
		return drained.drainRefusal(short[0], ", even once they are repaired")
	}
	return nil
}

func (s *State) drainRefusal(b *model.Booking, when string) error {
	return problem.New(problem.KindState, "Draining would leave %s, which starts at %s, short by %d%s. If the hosts must go anyway, retire them.",
		b.Holder.Key(), b.Window.Start, s.Shortfall(b), when)
}
