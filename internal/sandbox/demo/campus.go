package demo

import (
	"fmt"
	"net/http"
	"time"

	"github.com/berth/berth/internal/base/hostlist"
	"github.com/berth/berth/internal/wire/berthv1"
	"github.com/berth/berth/internal/wire/gce"
)

// Campus is the zone of a site that has been connected, as 'berth connect slurm' does it. CampusProject is one of its accounts.
const (
	Campus        = "campus"
	CampusProject = "nlp"
)

const (
	h100 = "h100-8g"
	// queueHosts run the batch queue's jobs, unless they are booked.
	queueHosts = "h[11-16]"
)

var campusPartitions = []struct {
	name, pool, hosts string
	hardware          berthv1.Hardware
	// account is the only one that may use it, if there is one.
	account string
}{
	{"h100", h100, "h[01-16]", berthv1.Hardware{GPU: "h100", GPUs: 8, CPUs: 96, MemoryMB: 1 << 20}, ""},
	{"a100", "a100-4g", "a[01-04]", berthv1.Hardware{GPU: "a100", GPUs: 4, CPUs: 64, MemoryMB: 1 << 19}, ""},
	{"genomics", "a100-genomics-4g", "a[05-06]", berthv1.Hardware{GPU: "a100", GPUs: 4, CPUs: 64, MemoryMB: 1 << 19}, "genomics"},
}

func (s *seeder) campus() {
	census := berthv1.Census{Scheduler: scheduler, ClusterID: Campus, Slices: true, Partitions: map[string][]string{}, Accounts: []berthv1.Account{
		{Name: CampusProject, Users: []string{"user9", "user10"}},
		{Name: "genomics", Users: []string{"user11"}},
	}}
	for _, p := range campusPartitions {
		nodes := berthv1.CensusNodes{Hosts: p.hosts, Hardware: p.hardware}
		if p.account != "" {
			nodes.Partition, census.Partitions[p.name] = p.name, []string{p.account}
		}
		census.Nodes = append(census.Nodes, nodes)
	}
	s.call(http.MethodPost, "connections", berthv1.NewConnection{Cluster: Campus, Census: census}, nil)
	s.pass(Campus, 0)
	s.operate("genomics/zones/"+Campus+"/futureReservations", gce.FutureReservation{
		Name: "folding", ReservationName: "folding", PlanningStatus: "SUBMITTED", ReservationMode: "CALENDAR",
		SpecificReservationRequired: new(true), AutoDeleteAutoCreatedReservations: new(true),
		TimeWindow: &gce.FutureReservationTimeWindow{StartTime: s.now.Format(time.RFC3339Nano), EndTime: s.day(2)},
		SpecificSkuProperties: &gce.FutureReservationSpecificSKUProperties{
			TotalCount: new(gce.Int64(4)), InstanceProperties: &gce.ReservedProperties{MachineType: h100},
		},
	})
	s.pass(Campus, 0)
}

// describeCampus adds the site's partitions and its batch queue to a report.
func describeCampus(report *berthv1.WorkReport, schedule *berthv1.Schedule) {
	report.Accounts = schedule.Connected[scheduler].Accounts
	for _, p := range campusPartitions {
		report.Queues = append(report.Queues, berthv1.Queue{
			Pool: p.pool, Partition: p.name, MaxTime: maxTime, Cores: p.hardware.CPUs, Threads: 1, MemoryMB: p.hardware.MemoryMB,
		})
	}
	report.Work = append(report.Work, batchJobs(schedule)...)
}

// batchJobs run until midnight. As under Slurm, none runs into a reservation.
func batchJobs(schedule *berthv1.Schedule) (jobs []berthv1.Work) {
	const leaving = 2 * time.Minute
	now, bookedFrom := readTime(schedule.Time), map[string]time.Time{}
	for _, r := range schedule.Reservations {
		for _, host := range hostsOf(r) {
			if from, booked := bookedFrom[host]; !booked || readTime(r.StartTime).Before(from) {
				bookedFrom[host] = readTime(r.StartTime)
			}
		}
	}
	hosts, _ := hostlist.Expand(queueHosts)
	for i, host := range hosts {
		end := now.Truncate(24*time.Hour).AddDate(0, 0, 1)
		if from, booked := bookedFrom[host]; booked && from.Before(end) {
			end = from
		}
		if end = end.Add(-leaving); end.After(now) {
			id := fmt.Sprint(100*now.YearDay() + i)
			jobs = append(jobs, berthv1.Work{ID: id, Hosts: host, GPUs: 8, User: "user12", EndTime: end.Format(time.RFC3339)})
		}
	}
	return jobs
}

// readTime reads one that the server wrote.
func readTime(text string) time.Time {
	t, _ := time.Parse(time.RFC3339Nano, text)
	return t
}
