package demo

import (
	"net/http"
	"time"

	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/wire/berthv1"
	"github.com/berth/berth/internal/wire/gce"
)

const (
	a3Slice = "a3-ultragpu-2g"
	// vision is the project that has a budget, a series, a place on the waitlist, slices, and jobs that run.
	vision = "vision"
	// daysPerReport is how often the past's scheduler reports. Each report adds to the time that a demo takes to start.
	daysPerReport = 3
)

// pastRun is a reservation that has come and gone. Its days count back from today, and it starts on that of a report.
type pastRun struct {
	project, zone, name string
	count, from, to     int
	users               string
}

var pastRuns = []pastRun{
	{"research", Zone, "warm-up", 36, -30, -19, "user1 user2"},
	{Project, europe, "data-prep", 8, -30, -13, "user3 user4"},
	{vision, europe, "labelling", 16, -27, -8, "user5 user6"},
	{Project, Zone, "baseline", 18, -24, -5, "user3 user4"},
	{"research", Zone, "small-scale", 54, -15, -2, "user1 user2 user7"},
	{"inference", europe, "canary", 4, -12, 0, "user8"},
	{Project, europe, "distill", 12, -9, 0, "user4"},
}

// history lives through the last month, and leaves nothing of it but its usage and audit events.
func (s *seeder) history() {
	s.setPrice(europe, a3, 2.5)
	s.setPrice(Zone, a4x, 4)
	// It borrows before it has a reservation, and must exist to be billed for that.
	s.call(http.MethodPost, "projects", berthv1.NewProject{ProjectID: "inference"}, nil)
	outage := berthv1.HealthChange{Hosts: []string{"gb[001-006]"}, Reason: "A power shelf failed"}
	for day := -int(History / timeline.Day); day < 0; day += daysPerReport {
		s.setClock(s.now.AddDate(0, 0, day))
		for _, r := range pastRuns {
			if r.from == day {
				s.begin(r)
			}
		}
		if verb, ok := map[int]string{-27: "fail", -24: "repair"}[day]; ok {
			s.call(http.MethodPost, "zones/"+Zone+"/"+verb, outage, nil)
		}
		for _, zone := range []string{Zone, europe} {
			s.pass(zone, day)
		}
	}
	s.setClock(s.now)
	s.setPrice(Zone, a4x, 0)
	s.call(http.MethodDelete, "zones/"+Zone+"/syncs/"+scheduler, nil, nil)
	s.call(http.MethodDelete, "zones/"+europe+"/syncs/"+scheduler, nil, nil)
}

func (s *seeder) begin(r pastRun) {
	s.reserve(r.project, r.zone, r.name, "", map[string]string{Zone: a4x, europe: a3}[r.zone], r.count, r.to, nil)
	if r.project == vision || r.name == "small-scale" {
		s.lend(r.project, r.zone, r.name)
	}
}

func (s *seeder) lend(project, zone, name string) {
	s.call(http.MethodPost, "projects/"+project+"/zones/"+zone+"/bookings/"+name+"/lend", berthv1.Lending{}, nil)
}

func (s *seeder) setClock(to time.Time) {
	s.call(http.MethodPost, "clock", berthv1.ClockMove{Time: to.Format(time.RFC3339Nano)}, nil)
}

func (s *seeder) setPrice(zone, machineType string, price float64) {
	s.call(http.MethodPatch, "zones/"+zone+"/pools/"+machineType, berthv1.PoolSettings{PricePerGPUHour: &price}, nil)
}

// vision shows what a team can do with no operator, in a zone whose bookings Slurm enforces.
func (s *seeder) vision() {
	const here = vision + "/zones/" + europe
	s.call(http.MethodPatch, "projects/"+vision+"/limits", berthv1.Limits{MonthlyGPUHours: new(120_000), AutoApproveHosts: new(16)}, nil)
	s.reserve(vision, europe, "detector", "Its jobs run under Slurm.", a3, 16, 9, nil)
	s.lend(vision, europe, "detector")
	s.call(http.MethodPatch, "zones/"+europe+"/pools/"+a3, berthv1.PoolSettings{Slices: new(true)}, nil)
	s.reserve(vision, europe, "notebooks", "Three slices of one host.", a3Slice, 3, 9, nil)
	s.call(http.MethodPost, "projects/"+here+"/series", berthv1.NewSeries{
		Name: "weekly-evals", MachineType: a3, Count: 2, StartTime: s.day(4), Duration: "6h", RRule: "FREQ=WEEKLY;COUNT=3",
	}, nil)
	s.operate(here+"/futureReservations?waitlist=true&latestStartTime="+s.day(6), gce.FutureReservation{
		Name: "video", PlanningStatus: "SUBMITTED", ReservationMode: "CALENDAR", SpecificReservationRequired: new(true),
		TimeWindow: &gce.FutureReservationTimeWindow{StartTime: s.day(2), EndTime: s.day(4)},
		SpecificSkuProperties: &gce.FutureReservationSpecificSKUProperties{
			TotalCount: new(gce.Int64(96)), InstanceProperties: &gce.ReservedProperties{MachineType: a3},
		},
	})
	s.pass(europe, 0)
}
