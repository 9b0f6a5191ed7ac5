// Package scheduler owns Berth's side of keeping a scheduler in step: reading a zone's schedule,
// and feeding back what the scheduler sees of its nodes. It remembers nothing between passes.
package scheduler

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/berth/berth/internal/base/hostlist"
	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/wire/berthv1"
	"github.com/berth/berth/internal/wire/client"
)

// Scheduler is Slurm or Kubernetes.
type Scheduler interface {
	// Name starts the reason of each failure that it reports.
	Name() string
	// Observe reads the scheduler, and returns its nodes by name.
	Observe(ctx context.Context) (map[string]Node, error)
	// Enforce brings what was last observed in line with the schedule, and notes that in the report.
	Enforce(ctx context.Context, schedule *Schedule, report *Report) error
}

// Node is what a scheduler says of a host.
type Node struct {
	// Trouble is empty for a healthy node.
	Trouble string
	// Busy is nil if the scheduler cannot tell.
	Busy *bool
}

// Change is one difference between a scheduler and the schedule.
type Change struct {
	Action string `json:"action"`
	Object string `json:"object"`
	Detail string `json:"detail,omitempty"`
}

// Report is what a pass did or, in a dry run, would do.
type Report struct {
	DryRun   bool
	Changes  []Change
	Warnings []string
	failures []error
}

// Warnf notes something that an operator should see to.
func (r *Report) Warnf(format string, args ...any) {
	if warning := fmt.Sprintf(format, args...); !slices.Contains(r.Warnings, warning) {
		r.Warnings = append(r.Warnings, warning)
	}
}

// Make makes a change, unless this is a dry run. A failure is noted, and keeps no other change from being made.
func (r *Report) Make(c Change, do func() error) {
	if !r.DryRun {
		if err := do(); err != nil {
			r.failures = append(r.failures, fmt.Errorf("%s %s: %w", c.Action, c.Object, err))
			return
		}
	}
	r.Changes = append(r.Changes, c)
}

// Pass makes one comparison, and corrects what differs. It changes nothing in the scheduler unless it has just read the schedule.
func Pass(ctx context.Context, berth *client.Client, query Query, s Scheduler, dryRun bool) (*Report, error) {
	report := &Report{DryRun: dryRun}
	schedule, err := Fetch(ctx, berth, query)
	if err != nil {
		return report, err
	}
	nodes, err := s.Observe(ctx)
	if err != nil {
		return report, err
	}
	var missing []string
	for host := range schedule.Racks {
		if _, ok := nodes[host]; !ok {
			missing = append(missing, host)
		}
	}
	if len(missing) == len(schedule.Racks) {
		const unknown = "none of the %d hosts of zone %s is a node of %s, so nothing was changed; the names must be the same"
		return report, fmt.Errorf(unknown, len(missing), schedule.Zone, s.Name())
	}
	if missing != nil {
		report.Warnf("%s has no nodes named %s, so bookings are not enforced on them", s.Name(), problem.Clip(hostlist.Compress(missing)))
	}
	if feed(ctx, berth, schedule, s.Name()+": ", nodes, report) && !dryRun {
		// With no settle time, healing has already happened.
		if schedule, err = Fetch(ctx, berth, query); err != nil {
			return report, err
		}
	}
	err = s.Enforce(ctx, schedule, report)
	return report, errors.Join(append(report.failures, err)...)
}

// feed reports health and use, and returns whether health changed. It takes back only the failures
// that this scheduler reported, and leaves out a node that is down for maintenance.
func feed(ctx context.Context, berth *client.Client, schedule *Schedule, prefix string, nodes map[string]Node, report *Report) bool {
	var health berthv1.HealthFeed
	var failed, healthy, busy, idle []string
	maintained := schedule.Maintained()
	for _, host := range slices.Sorted(maps.Keys(schedule.Racks)) {
		node, known := nodes[host]
		reason, reported := schedule.Reported[host]
		switch troubled := node.Trouble != ""; {
		case !known:
		case troubled && !reported && !maintained[host] && !schedule.Out[host]:
			failed = append(failed, host)
			why := problem.Clip(prefix + node.Trouble)
			health.Reports = append(health.Reports, berthv1.HealthReport{Host: host, Health: "DEGRADED", Reason: why})
		case !troubled && strings.HasPrefix(reason, prefix):
			healthy = append(healthy, host)
			health.Reports = append(health.Reports, berthv1.HealthReport{Host: host, Health: "HEALTHY"})
		}
		if node.Busy != nil && *node.Busy {
			busy = append(busy, host)
		} else if node.Busy != nil {
			idle = append(idle, host)
		}
	}
	post := func(what string, body any) error {
		return berth.Do(ctx, http.MethodPost, client.Path("/berth/v1/zones", schedule.Zone, what), body, nil)
	}
	send := sync.OnceValue(func() error { return post("health", health) })
	if failed != nil {
		report.Make(Change{"report", hostlist.Compress(failed), "DEGRADED"}, send)
	}
	if healthy != nil {
		report.Make(Change{"report", hostlist.Compress(healthy), "HEALTHY"}, send)
	}
	if !report.DryRun && len(busy)+len(idle) > 0 {
		if err := post("use", berthv1.UseReport{Busy: hostlist.Compress(busy), Idle: hostlist.Compress(idle)}); err != nil {
			report.failures = append(report.failures, fmt.Errorf("report use: %w", err))
		}
	}
	return health.Reports != nil
}
