package slurm

import (
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/berth/berth/internal/base/hostlist"
	"github.com/berth/berth/internal/scheduler"
)

// A reservation with a MaxStartDelay lets in the jobs that were submitted with --signal=R, and no others. Slurm does
// not show which those are, so a borrower is known by where it has started. That is sound because of one rule:
// while a reservation is open to borrowers, every other outsider on its nodes is marked as having been there first.
// A borrower is marked too, so that it is still known once the reservation is closed.

// longestLoan is the most warning that a job can ask for.
const longestLoan = math.MaxUint16 * time.Second

var borrowerMark = notice{"loan", "this job borrows booked hosts, and gives them up when they are needed"}

// firstMark names the run, since a job that is requeued may come back as a borrower.
func (j *job) firstMark() notice {
	return notice{"loan", "the run that began at " + j.start + "Z had its hosts before they were lent, and is no borrower"}
}

func (j *job) marked(n notice) bool { return strings.Contains(j.adminComment, n.String()) }

// loans holds, for each node, the times of its reservations that are open to borrowers.
type loans map[string][]scheduler.Window

func loansIn(reservations map[string]reservation) loans {
	all := loans{}
	for name, r := range reservations {
		if r.loan > 0 && bookingKey(name) != "" {
			for _, node := range r.nodes {
				all[node] = append(all[node], scheduler.Window{Start: r.start, End: r.end})
			}
		}
	}
	return all
}

func (j *job) borrows(lent loans) bool {
	if j.marked(borrowerMark) {
		return true
	}
	if len(lent) == 0 || j.reservation != "" || j.marked(j.firstMark()) {
		return false
	}
	start, err := time.Parse(timeLayout, j.start)
	during := func(w scheduler.Window) bool { return !start.Before(w.Start) && start.Before(w.End) }
	return err == nil && slices.ContainsFunc(j.nodes(), func(node string) bool { return slices.ContainsFunc(lent[node], during) })
}

// mark notes something of a job, and of the copy that a later warning will add to.
func (p *pass) mark(ctx context.Context, j *job, n notice) error {
	err := p.report.Make(scheduler.Change{Action: "mark", Object: j.id, Detail: n.text}, func() error { return p.note(ctx, j, n) })
	if seen := p.seen.jobByID[j.id]; seen != nil {
		seen.adminComment = j.adminComment
	}
	return err
}

func (p *pass) markBorrowers(ctx context.Context, jobs []job, lent loans) {
	for i := range jobs {
		if j := &jobs[i]; j.state != "COMPLETING" && !j.marked(borrowerMark) && j.borrows(lent) {
			_ = p.mark(ctx, j, borrowerMark) // the pass reports it
		}
	}
}

// closeLoans admits no more borrowers where the holder waits, where lending has stopped, and while nodes change.
func (p *pass) closeLoans(ctx context.Context) {
	lent := loansIn(p.has)
	if len(lent) == 0 {
		return
	}
	p.markBorrowers(ctx, p.seen.jobs, lent)
	closed := false
	for _, name := range slices.Sorted(maps.Keys(p.has)) {
		old, want := p.has[name], p.wants[name]
		switch ended := !old.end.After(p.now); {
		case old.loan == 0, ended && !p.keeps(name):
		case !ended && old.loan == want.loan && slices.Equal(old.nodes, want.nodes):
		case p.update(ctx, name, "MaxStartDelay=0"):
			old = p.has[name]
			old.loan, closed = 0, true
			p.has[name] = old
		case want.booking != nil:
			// A job on a node that it gained would pass for a borrower.
			want.nodes = old.nodes
			p.wants[name] = want
		}
	}
	if !closed || p.report.DryRun {
		return
	}
	p.report.ClosedLoan()
	// One may have started since the jobs were read.
	jobs, err := p.readJobs(ctx, withNodes)
	if err != nil {
		p.report.Warnf("a borrower that has just started may be taken for foreign work: %v", err)
	}
	p.markBorrowers(ctx, jobs, lent)
}

// openLoans admits borrowers to each reservation that is lent, and as it should be.
func (p *pass) openLoans(ctx context.Context) {
	// Jobs are read once the nodes are held, so that no outsider comes after.
	readJobs := sync.OnceValues(func() ([]job, error) { return p.readJobs(ctx, withNodes) })
	for _, name := range slices.Sorted(maps.Keys(p.has)) {
		want := p.wants[name]
		if want.loan == 0 || p.has[name].loan > 0 || p.report.Cause(want.booking.Key()) != "" {
			continue
		}
		jobs, err := readJobs()
		for i := 0; i < len(jobs) && err == nil; i++ {
			j := &jobs[i]
			if j.reservation == "" && !j.marked(borrowerMark) && !j.marked(j.firstMark()) && slices.ContainsFunc(j.nodes(), want.hasNode) {
				err = p.mark(ctx, j, j.firstMark())
			}
		}
		if err != nil {
			p.report.Warnf("%s is not lent yet, since the jobs on its nodes could not be told from borrowers: %v", name, err)
			continue
		}
		delay := fmt.Sprintf("MaxStartDelay=%d:%02d", int(want.loan.Minutes()), int(want.loan.Seconds())%60)
		// The holder loses nothing if this fails.
		_ = p.report.Make(scheduler.Change{Action: "update", Object: name, Detail: delay}, func() error {
			return p.amend(ctx, name, delay)
		})
	}
}

// adviseOnLending tells the operator of the setting without which a newer Slurm admits no borrower.
func (p *pass) adviseOnLending() {
	if preemption := orNothing(setting(p.seen.config, "PreemptType")); p.schedule.Lent() != nil && (preemption == "" || preemption == "preempt/none") {
		p.report.Warnf("PreemptType is not set, so lent hosts come back only while the sync runs, and Slurm from 24.11 on refuses every borrower")
	}
}

// waitsForNodes tells a job that would start if it had them from one that is held, or waits for a time, another job or a limit.
func (j *job) waitsForNodes() bool {
	return slices.Contains([]string{"None", "Resources", "Priority", "Reservation"}, j.reason) ||
		strings.HasPrefix(j.reason, "ReqNodeNotAvail") || strings.HasPrefix(j.reason, "Nodes required for job")
}

// readNeeds returns what waits for each reservation that is lent, or whose tenants have work on its hosts outside it.
// A job that could use several counts for the first.
func (c *Cluster) readNeeds(ctx context.Context, schedule *scheduler.Schedule) (map[string][]scheduler.Need, error) {
	var contested []*scheduler.Reservation
	for i := range schedule.Reservations {
		if r := &schedule.Reservations[i]; r.Lent() || c.seen.tenancy[r.Key()].outside {
			contested = append(contested, r)
		}
	}
	if contested == nil {
		return nil, nil
	}
	jobs, err := c.readJobs(ctx, pending, "--array")
	if err != nil {
		return nil, err
	}
	waiting, projects := map[string][]scheduler.Need{}, c.seen.access.index(c.seen.directory)
	for i := range jobs {
		j := &jobs[i]
		if !j.waitsForNodes() || j.reservation == "" && !c.Magnetic {
			continue
		}
		named, own := split(j.reservation), projects.of(j)
		for _, r := range contested {
			drawn := len(named) == 0 && slices.ContainsFunc(r.Projects(), func(project string) bool { return slices.Contains(own, project) })
			if !drawn && !slices.Contains(named, reservationName(r)) {
				continue
			}
			if needs := j.needs(r); needs != nil {
				waiting[r.Key()] = append(waiting[r.Key()], needs...)
				break
			}
		}
	}
	return waiting, nil
}

// needs returns nil if the job could not run on the reservation's hosts even if they were all idle.
func (j *job) needs(r *scheduler.Reservation) (needs []scheduler.Need) {
	// Slurm wrote all three.
	least, _, _ := strings.Cut(j.nodeCount, "-")
	count, _ := strconv.Atoi(least)
	required, _ := hostlist.Expand(j.required)
	excluded, _ := hostlist.Expand(j.excluded)
	others := maps.Clone(r.Hosts)
	for _, host := range required {
		if _, has := r.Hosts[host]; !has {
			return nil
		}
		delete(others, host)
	}
	for _, host := range excluded {
		delete(others, host)
	}
	if len(required) > 0 {
		needs = append(needs, scheduler.Need{Hosts: len(required), Among: required})
	}
	switch more := max(1, count) - len(required); {
	case more > len(others):
		return nil
	case more > 0 && len(excluded) > 0:
		needs = append(needs, scheduler.Need{Hosts: more, Among: slices.Collect(maps.Keys(others))})
	case more > 0:
		needs = append(needs, scheduler.Need{Hosts: more})
	}
	return needs
}
