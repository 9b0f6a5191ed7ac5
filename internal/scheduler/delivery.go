package scheduler

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/berth/berth/internal/base/hostlist"
	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/wire/berthv1"
)

// reportWork tells Berth what runs on the zone's hosts.
func (p *pass) reportWork(ctx context.Context, seen *Observation) (outcome berthv1.WorkOutcome, err error) {
	report := berthv1.WorkReport{Scheduler: p.scheduler.Name(), Interval: timeline.FormatDuration(p.Interval), Closed: map[string]string{}}
	outside := func(node string) bool {
		_, known := seen.Nodes[node]
		return !known || p.schedule.Racks[node] == nil
	}
	hosts := slices.DeleteFunc(slices.Collect(maps.Keys(seen.Nodes)), outside)
	report.Hosts = hostlist.Compress(hosts)
	for _, host := range hosts {
		// One in trouble starts nothing either, and must not be sold while its report settles.
		if closed := cmp.Or(seen.Nodes[host].Closed, seen.Nodes[host].Trouble); closed != "" {
			report.Closed[host] = closed
		}
	}
	reservations := p.schedule.byKey()
	for _, w := range seen.Work {
		add := func(gpus int, hosts []string) {
			w.GPUs, w.Hosts = gpus, hostlist.Compress(hosts)
			if len(w.Nodes) > len(hosts) {
				w.Work.Nodes = len(w.Nodes)
			}
			report.Work = append(report.Work, w.Work)
		}
		switch r, inZone := reservations[w.Reservation], slices.DeleteFunc(slices.Clone(w.Nodes), outside); {
		case len(inZone) > 1 && r != nil && r.Sliced():
			byGPUs := r.spread(w.GPUs, inZone)
			for _, gpus := range slices.Sorted(maps.Keys(byGPUs)) {
				add(gpus, byGPUs[gpus])
			}
		case len(inZone) > 0:
			add(w.GPUs, inZone)
		}
	}
	report.Waiting, report.Nodes, report.Closures = p.demands(seen), nodeGroups(seen.Nodes, hosts), p.closures(seen)
	report.Queues, report.Accounts = seen.Queues, seen.Accounts
	err = p.post(ctx, "work", report, &outcome)
	return outcome, err
}

// enforcements says what became of each reservation that has a node in this scheduler. With an error, all have failed.
func (p *pass) enforcements(nodes map[string]Node, errEnforce error) (all []berthv1.Enforcement) {
	for _, r := range p.schedule.Reservations {
		var missing []string
		for host := range r.Hosts {
			if _, known := nodes[host]; !known {
				missing = append(missing, host)
			}
		}
		switch {
		case len(missing) == len(r.Hosts):
			continue
		case errEnforce != nil:
			p.report.Unenforced(r.Key(), errEnforce.Error())
		case missing != nil:
			p.report.Unenforced(r.Key(), p.scheduler.Name()+" has no nodes named "+hostlist.Compress(missing))
		}
		all = append(all, berthv1.Enforcement{
			Reservation: r.Key(), Version: r.Version,
			Failure: p.report.unenforced[r.Key()], Blocked: p.report.blocked[r.Key()],
		})
	}
	return all
}

// carryOut warns and removes foreign work and borrowers. It removes none for a reservation that its holder could not use
// anyway, or that has left those hosts since the order was given.
func (p *pass) carryOut(ctx context.Context, orders []berthv1.Order, work []Work) (outcomes []berthv1.OrderOutcome) {
	leaving := map[string]bool{}
	for i := range work {
		if work[i].Leaving {
			leaving[work[i].ID] = true
		}
	}
	byKey := p.schedule.byKey()
	for _, order := range orders {
		if !byKey[order.Reservation].hasAny(order.Hosts) || order.Action == berthv1.Remove && p.report.Cause(order.Reservation) != "" {
			continue
		}
		outcome := berthv1.OrderOutcome{ID: order.ID, Run: order.Run}
		// Berth repeats the order for as long as the work is there.
		if order.Action == berthv1.Remove && leaving[order.ID] {
			outcomes = append(outcomes, outcome)
			continue
		}
		change := Change{Action: "warn", Object: order.ID, Detail: fmt.Sprintf("%s needs %s at %s", order.Reservation, order.Hosts, order.RemoveTime)}
		// The work's owner reads the warning, and is not to learn who shares the host.
		if byKey[order.Reservation].Sliced() {
			order.Reservation = "another tenant"
		}
		do := func() error { return p.scheduler.Warn(ctx, order) }
		if order.Action == berthv1.Remove {
			change.Action, do = "remove", func() error { return p.scheduler.Remove(ctx, order) }
		}
		if err := p.report.Make(change, do); err != nil {
			outcome.Failure = errors.Unwrap(err).Error()
		} else if at, err := time.Parse(time.RFC3339, order.RemoveTime); err == nil && order.Action == berthv1.Warn {
			p.report.Revisits = append(p.report.Revisits, at.Sub(p.began))
		}
		outcomes = append(outcomes, outcome)
	}
	return outcomes
}

// hasAny reports whether the reservation, which may be nil, has one of the listed hosts.
func (r *Reservation) hasAny(list string) bool {
	hosts, _ := hostlist.Expand(list) // Berth wrote it
	return r != nil && slices.ContainsFunc(hosts, func(host string) bool {
		_, has := r.Hosts[host]
		return has
	})
}

func (p *pass) reportEnforcement(ctx context.Context, report berthv1.EnforcementReport) error {
	// A sync that is being stopped has not failed.
	if p.DryRun || ctx.Err() != nil {
		return ctx.Err()
	}
	report.Scheduler, report.Interval = p.scheduler.Name(), timeline.FormatDuration(p.Interval)
	if err := p.post(ctx, "enforcement", report, nil); err != nil {
		return fmt.Errorf("report what is enforced: %w", err)
	}
	return nil
}
