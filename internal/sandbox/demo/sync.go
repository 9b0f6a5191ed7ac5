package demo

import (
	"context"
	"fmt"
	"net/http"
	"strings"

	"github.com/berth/berth/internal/base/hostlist"
	"github.com/berth/berth/internal/wire/berthv1"
	"github.com/berth/berth/internal/wire/client"
)

const (
	scheduler = "Slurm"
	// maxTime is longer than a step of the clock, so each booking is held before it starts.
	maxTime = "2d"
)

// Sync stands in for one pass of 'berth sync slurm', in each zone of the sample that has a scheduler. It holds whatever is booked.
func Sync(ctx context.Context, c *client.Client) error {
	s := &seeder{ctx: ctx, client: c}
	s.pass(Campus, 0)
	s.pass(europe, 0)
	return s.err
}

// pass reports the jobs of a day, counted from today, and that every reservation is held.
func (s *seeder) pass(zone string, day int) {
	const interval = "1d" // the longest, since passes come only when the demo is used
	var schedule berthv1.Schedule
	s.call(http.MethodGet, "zones/"+zone+"/roster", nil, &schedule)
	var hosts []string
	for _, rack := range schedule.SubBlocks {
		hosts = append(hosts, rack.Hosts)
	}
	work := berthv1.WorkReport{Scheduler: scheduler, Interval: interval, Hosts: strings.Join(hosts, ","), Work: holdersJobs(&schedule, day)}
	if day == 0 {
		work.Nodes = []berthv1.NodeGroup{{Hosts: work.Hosts, TimeLimit: maxTime}}
	}
	if zone == Campus {
		describeCampus(&work, &schedule)
	}
	applied := berthv1.EnforcementReport{Scheduler: scheduler, Interval: interval}
	for _, r := range schedule.Reservations {
		applied.Reservations = append(applied.Reservations, berthv1.Enforcement{Reservation: r.Project + "/" + r.Name, Version: r.Version})
	}
	s.call(http.MethodPost, "zones/"+zone+"/work", work, nil)
	s.call(http.MethodPost, "zones/"+zone+"/enforcement", applied, nil)
}

// holdersJobs gives each user a job on a part of each reservation that varies by the day.
// A borrower has most of what is left of one that is lent.
func holdersJobs(schedule *berthv1.Schedule, day int) (jobs []berthv1.Work) {
	nextID := func() string { return fmt.Sprint(4200 + 30*day + len(jobs)) }
	for i, r := range schedule.Reservations {
		hosts, users := hostsOf(r), usersOf(r)
		if users == nil || !r.Started {
			continue
		}
		busy := hosts[:len(hosts)*(10-(i-day*5/daysPerReport)%4)/10]
		for n, user := range users {
			if own := busy[len(busy)*n/len(users) : len(busy)*(n+1)/len(users)]; len(own) > 0 {
				jobs = append(jobs, berthv1.Work{ID: nextID(), Hosts: hostlist.Compress(own), GPUs: r.GPUs, User: user, Reservation: r.Project + "/" + r.Name})
			}
		}
		if idle := hosts[len(busy):]; r.LendNotice != "" && len(idle) > 1 {
			jobs = append(jobs, berthv1.Work{
				ID: nextID(), Hosts: hostlist.Compress(idle[1:]), GPUs: r.GPUs, User: "user8", Projects: []string{"inference"}, Preemptible: true,
			})
		}
	}
	return jobs
}

func hostsOf(r berthv1.Assignment) (hosts []string) {
	for _, part := range r.Parts {
		names, _ := hostlist.Expand(part.Hosts) // the server wrote it
		hosts = append(hosts, names...)
	}
	return hosts
}

// usersOf returns nobody for a reservation that a visitor has made.
func usersOf(r berthv1.Assignment) []string {
	for _, run := range pastRuns {
		if run.project == r.Project && run.name == r.Name {
			return strings.Fields(run.users)
		}
	}
	return map[string][]string{"vision/detector": {"user5", "user6"}, "genomics/folding": {"user11"}}[r.Project+"/"+r.Name]
}
