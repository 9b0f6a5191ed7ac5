// Package slurm owns keeping a Slurm cluster in step with a zone's bookings. Slurm can lose a
// reservation that it has acknowledged, so each pass compares, and trusts nothing that an earlier one did.
package slurm

import (
	"context"
	"time"

	"github.com/berth/berth/internal/scheduler"
)

const schedulerName = "Slurm"

// Cluster is a Slurm cluster, as its commands reach it.
type Cluster struct {
	// Scontrol is the program. squeue and scancel are looked for beside it, and then on PATH.
	Scontrol string
	Access   Access
	// Magnetic lets a job into its project's reservation without naming it.
	Magnetic bool
	// HoldAhead is how long before its start a reservation is made. With nil, the partitions' time limits decide.
	HoldAhead *time.Duration

	// standIn answers in place of the programs, in tests.
	standIn func(program string, args []string) (string, error)
	seen    snapshot
	// refused holds when Slurm refused each thing that is not worth asking for at every pass.
	refused map[refusal]time.Time
}

// snapshot is what was last observed.
type snapshot struct {
	nodes        map[string]node
	partitions   map[string]partition
	reservations map[string]reservation
	jobs         []job
	jobByID      map[string]*job
	// overRun is how long Slurm lets a job outlive its reservation.
	overRun time.Duration
	// config is the output of 'scontrol show config'.
	config string
	// waiting holds the needs of each lent reservation.
	waiting map[string][]scheduler.Need
}

// Name implements scheduler.Scheduler.
func (*Cluster) Name() string { return schedulerName }

// Observe implements scheduler.Scheduler.
func (c *Cluster) Observe(ctx context.Context, schedule *scheduler.Schedule) (_ *scheduler.Observation, err error) {
	if c.seen, err = c.readSnapshot(ctx); err != nil {
		return nil, err
	}
	work, err := c.seen.work(schedule, c.Access)
	if err != nil {
		return nil, err
	}
	if c.seen.waiting, err = c.readNeeds(ctx, schedule); err != nil {
		return nil, err
	}
	return &scheduler.Observation{Nodes: c.seen.conditions(schedule), Work: work, Waiting: c.seen.waiting}, nil
}

func (c *Cluster) readSnapshot(ctx context.Context) (s snapshot, err error) {
	if s.nodes, err = c.readNodes(ctx); err != nil {
		return snapshot{}, err
	}
	config, err := c.scontrol(ctx, "show", "config")
	if err != nil {
		return snapshot{}, err
	}
	partitions, err := c.scontrol(ctx, "--oneliner", "--all", "show", "partitions")
	if err != nil {
		return snapshot{}, err
	}
	s.partitions = parsePartitions(partitions, minutesSetting(config, "OverTimeLimit"))
	s.config, s.overRun = config, minutesSetting(config, "ResvOverRun")
	if s.reservations, err = c.readReservations(ctx); err != nil {
		return snapshot{}, err
	}
	if s.jobs, err = c.readJobs(ctx, withNodes); err != nil {
		return snapshot{}, err
	}
	s.jobByID = make(map[string]*job, len(s.jobs))
	for i := range s.jobs {
		s.jobs[i].reservation = s.reservationOf(&s.jobs[i])
		s.jobByID[s.jobs[i].id] = &s.jobs[i]
	}
	return s, nil
}

// pass is one call of Enforce.
type pass struct {
	*Cluster
	schedule   *scheduler.Schedule
	report     *scheduler.Report
	now        time.Time
	has, wants map[string]reservation
	// asides holds, by a booking's key, the reservation in which its jobs wait while its own is made anew.
	asides map[string]string
}

// Enforce implements scheduler.Scheduler.
func (c *Cluster) Enforce(ctx context.Context, schedule *scheduler.Schedule, report *scheduler.Report) error {
	has, err := c.readReservations(ctx)
	if err != nil {
		return err
	}
	p := &pass{Cluster: c, schedule: schedule, report: report, now: time.Now().UTC(), has: has}
	p.wants = c.wanted(schedule, p.now, report)
	c.adviseOnLimits(schedule, report)
	c.forgetRefusals(p.now)
	// A failed host is drained before its reservation lets go of it, so that no job slips in between.
	if err := p.drainClosed(ctx); err != nil {
		return err
	}
	if err := p.keepReservations(ctx); err != nil {
		return err
	}
	p.checkCores()
	p.openLoans(ctx)
	p.adviseOnLending()
	p.warnOfEnds(ctx)
	return nil
}

// unenforced tells Berth why a reservation in Slurm is not as its booking needs.
func (p *pass) unenforced(name string, cause error) {
	want := p.wants[name]
	if want.booking != nil {
		p.report.Unenforced(want.booking.Key(), cause.Error())
	}
	if !want.carrier {
		return
	}
	for _, rider := range p.wants {
		if rider.booking != nil && rider.cores[want.nodes[0]] > 0 {
			p.report.Unenforced(rider.booking.Key(), cause.Error())
		}
	}
}
