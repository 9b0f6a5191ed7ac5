// Package slurm owns keeping a Slurm cluster's reservations in step with a zone's bookings. Slurm
// can lose a reservation that it has acknowledged, so each pass compares, and none remembers.
package slurm

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/berth/berth/internal/base/hostlist"
	"github.com/berth/berth/internal/scheduler"
	"github.com/berth/berth/internal/wire/berthv1"
)

// Cluster is a Slurm cluster, as scontrol reaches it.
type Cluster struct {
	// Scontrol is the program.
	Scontrol string
	Access   Access

	// standIn answers in place of the program, in tests.
	standIn func(args []string) (string, error)
	nodes   map[string]scheduler.Node
}

// Name implements scheduler.Scheduler.
func (*Cluster) Name() string { return "Slurm" }

// Observe implements scheduler.Scheduler.
func (c *Cluster) Observe(ctx context.Context, _ *scheduler.Schedule) (*scheduler.Observation, error) {
	text, err := c.scontrol(ctx, "--oneliner", "--all", "show", "nodes")
	c.nodes = parseNodes(text)
	return &scheduler.Observation{Nodes: c.nodes}, err
}

func (c *Cluster) reservations(ctx context.Context) (map[string]reservation, error) {
	text, err := c.scontrol(ctx, "--oneliner", "show", "reservations")
	if err != nil {
		return nil, err
	}
	return parseReservations(text)
}

// Enforce implements scheduler.Scheduler.
func (c *Cluster) Enforce(ctx context.Context, schedule *scheduler.Schedule, report *scheduler.Report) error {
	for _, pool := range schedule.NoLeadTime {
		const advice = "the lead time of pool %s is zero, so a long job can run into a booking; " +
			"set it to the longest that a job may run, with 'berth pools update %[1]s --lead-time'"
		report.Warnf(advice, pool)
	}
	has, err := c.reservations(ctx)
	if err != nil {
		return err
	}
	now, before := time.Now().UTC(), len(report.Changes)
	p := pass{c, report, has, c.wanted(schedule, now, report)}
	for name, old := range has {
		if len(old.nodes) > 0 && !slices.ContainsFunc(old.nodes, func(node string) bool { return schedule.Racks[node] != nil }) {
			if _, wanted := p.wants[name]; wanted {
				report.Warnf("%s is taken by a reservation on nodes outside zone %s, which is left alone", name, schedule.Zone)
			}
			delete(p.has, name)
			delete(p.wants, name)
		}
	}
	p.remove(ctx, now)
	p.update(ctx)
	p.create(ctx)
	if report.DryRun || len(report.Changes) == before {
		return nil
	}
	return p.readBack(ctx, report.Changes[before:])
}

type pass struct {
	*Cluster
	report     *scheduler.Report
	has, wants map[string]reservation
}

func (p pass) run(ctx context.Context, name string, args []string, verb ...string) error {
	_, err := p.scontrol(ctx, slices.Concat(verb, []string{"ReservationName=" + name}, args)...)
	return err
}

// remove deletes what is not wanted, and what cannot be changed into what is.
func (p pass) remove(ctx context.Context, now time.Time) {
	for _, name := range slices.Sorted(maps.Keys(p.has)) {
		old := p.has[name]
		want, wanted := p.wants[name]
		over := !old.end.After(now)
		if wanted && !over && (want.active || !old.active) {
			continue
		}
		delete(p.has, name)
		if over && !wanted {
			continue // it holds nothing, and Slurm drops it once no job names it
		}
		p.report.Make(scheduler.Change{Action: "delete", Object: name, Detail: "Nodes=" + hostlist.Compress(old.nodes)}, func() error {
			err := p.run(ctx, name, nil, "delete")
			// Slurm deletes none that a job names, but ending it frees the nodes.
			if err != nil && old.active {
				return p.run(ctx, name, []string{"EndTime=now"}, "update")
			}
			return err
		})
	}
}

// update changes what differs. Reservations that trade nodes or time are in each other's way, so each that is refused first gives up what it can.
func (p pass) update(ctx context.Context) {
	var refused []string
	change := func(name string) scheduler.Change {
		return scheduler.Change{Action: "update", Object: name, Detail: strings.Join(p.wants[name].settings(p.has[name]), " ")}
	}
	for _, name := range slices.Sorted(maps.Keys(p.has)) {
		switch args := p.wants[name].settings(p.has[name]); {
		case args == nil:
		case p.report.DryRun || p.run(ctx, name, args, "update") == nil:
			p.report.Changes = append(p.report.Changes, change(name))
		default:
			refused = append(refused, name)
		}
	}
	for _, name := range refused {
		old := p.has[name]
		if part := old.within(p.wants[name]); len(part.nodes) == 0 || !part.end.After(part.start) {
			if p.run(ctx, name, nil, "delete") == nil {
				delete(p.has, name)
			}
		} else if args := part.settings(old); args != nil {
			_ = p.run(ctx, name, args, "update") // the next step reports what is still wrong
		}
	}
	for _, name := range refused {
		if old, ok := p.has[name]; ok {
			p.report.Make(change(name), func() error { return p.run(ctx, name, p.wants[name].settings(old), "update") })
		}
	}
}

func (p pass) create(ctx context.Context) {
	for _, name := range slices.Sorted(maps.Keys(p.wants)) {
		if _, exists := p.has[name]; !exists {
			args := append(p.wants[name].settings(reservation{}), "Flags="+p.wants[name].flags)
			change := scheduler.Change{Action: "create", Object: name, Detail: strings.Join(args, " ")}
			p.report.Make(change, func() error { return p.run(ctx, name, args, "create", "reservation") })
		}
	}
}

// readBack makes sure of the nodes, since scontrol can succeed with fewer than it was asked for.
func (p pass) readBack(ctx context.Context, made []scheduler.Change) error {
	has, err := p.reservations(ctx)
	if err != nil {
		return err
	}
	var errs []error
	for _, c := range made {
		if got, want := has[c.Object].nodes, p.wants[c.Object].nodes; c.Action != "delete" && !slices.Equal(got, want) {
			errs = append(errs, fmt.Errorf("%s has the nodes %q in Slurm, not %q", c.Object, hostlist.Compress(got), hostlist.Compress(want)))
		}
	}
	return errors.Join(errs...)
}

// Warn implements scheduler.Scheduler.
func (*Cluster) Warn(context.Context, berthv1.Order) error { return errors.ErrUnsupported }

// Remove implements scheduler.Scheduler.
func (*Cluster) Remove(context.Context, berthv1.Order) error { return errors.ErrUnsupported }
