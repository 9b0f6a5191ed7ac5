// Package demo fills a sandbox with a lived-in fleet like Google's and a site's cluster, through the public API alone.
package demo

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/wire/berthv1"
	"github.com/berth/berth/internal/wire/client"
	"github.com/berth/berth/internal/wire/gce"
	"github.com/berth/berth/internal/wire/inventory"
)

// Project and Zone are where the sample's main reservations are.
const (
	Project = "example-project"
	Zone    = "us-central1-a"
)

const (
	europe = "europe-west1-b"
	a4x    = "a4x-highgpu-4g"
	a3     = "a3-ultragpu-8g"
)

// seeder makes calls until one fails.
type seeder struct {
	ctx    context.Context //nolint:containedctx // it lasts for one call of Seed or Sync
	client *client.Client
	now    time.Time
	err    error
}

func (s *seeder) call(method, path string, in, out any) {
	if s.err == nil {
		s.err = s.client.Do(s.ctx, method, "/berth/v1/"+path, in, out)
	}
}

func (s *seeder) operate(path string, in any) {
	if s.err == nil {
		_, s.err = s.client.Operate(s.ctx, http.MethodPost, "/compute/v1/projects/"+path, in)
	}
}

// History is how much of a past the sample has.
const History = 30 * timeline.Day

// Seed builds the sample in an empty sandbox, whose clock must stand still at History before now. It leaves the clock at now.
func Seed(ctx context.Context, c *client.Client, now time.Time) error {
	s := &seeder{ctx: ctx, client: c, now: now}
	s.fleet()
	s.history()
	s.reservations()
	s.requests()
	s.vision()
	s.campus()
	return s.err
}

// day returns midnight UTC, n days from today.
func (s *seeder) day(n int) string {
	return s.now.Truncate(24*time.Hour).AddDate(0, 0, n).Format(time.RFC3339)
}

func (s *seeder) fleet() {
	var groups []inventory.Group
	for i := range 16 {
		groups = append(groups, inventory.Group{
			Hosts: fmt.Sprintf("gb[%03d-%03d]", 18*i+1, 18*i+18), Zone: Zone, Cluster: "us-central1-hall-1",
			Block: fmt.Sprint("pod", i/4+1), SubBlock: fmt.Sprint("rack", i+1), MachineType: a4x,
		}, inventory.Group{
			Hosts: fmt.Sprintf("h200-[%03d-%03d]", 8*i+1, 8*i+8), Zone: europe, Cluster: "europe-west1-hall-1",
			Block: fmt.Sprint("row", i/8+1), SubBlock: fmt.Sprint("rail", i+1), MachineType: a3,
		})
	}
	s.call(http.MethodPost, "hosts", berthv1.Import{Groups: groups}, nil)
}

func (s *seeder) reservations() {
	s.reserve(Project, Zone, "example-res1", "One healthy rack.", a4x, 18, 120, nil)
	s.launch(Project, Zone, "dev-#", a4x, 2, "example-res1")

	// Three hosts of two racks have failed, and two are in maintenance ahead of the rest.
	s.reserve(Project, Zone, "example-res2", "Two racks with failed hosts and maintenance under way.", a4x, 36, 60, nil)
	s.launch(Project, Zone, "train-##", a4x, 35, "example-res2")
	s.call(http.MethodPost, "zones/"+Zone+"/fail", berthv1.HealthChange{Hosts: []string{"gb[019-020,037]"}, Reason: "Xid 79"}, nil)
	s.call(http.MethodPost, "zones/"+Zone+"/maintenance", berthv1.MaintenancePlan{Hosts: []string{"gb[019-054]"}, StartTime: s.day(5), EndTime: s.day(7)}, nil)
	s.operate(Project+"/zones/"+Zone+"/instances/train-01/performMaintenance", nil)
	s.operate(Project+"/zones/"+Zone+"/instances/train-02/performMaintenance", nil)

	s.reserve("research", europe, "shared-h200", "Shared with the other teams.", a3, 24, 45, []string{Project, "inference"})
	s.launch("research", europe, "sweep-##", a3, 12, "shared-h200")
	s.launch("inference", europe, "serve-#", a3, 6, "projects/research/reservations/shared-h200")
	s.call(http.MethodPost, "zones/"+europe+"/fail", berthv1.HealthChange{Hosts: []string{"h200-003"}, Reason: "ECC errors"}, nil)
	s.call(http.MethodPost, "zones/"+europe+"/maintenance", berthv1.MaintenancePlan{
		SubBlock: "rail16", Reasons: []string{"PLANNED_NETWORK_UPDATE"}, StartTime: s.day(12), EndTime: s.day(13),
	}, nil)
}

func (s *seeder) requests() {
	for _, r := range []struct {
		project, zone, name, machineType string
		count, start, end                int
		outcome                          string
	}{
		{"research", Zone, "pretrain", a4x, 72, 0, 21, "approve"},
		{"research", Zone, "scaling-run", a4x, 144, 14, 35, "approve"},
		{"inference", Zone, "launch-week", a4x, 36, 7, 14, "approve"},
		{Project, Zone, "fine-tune", a4x, 54, 24, 38, "approve"},
		{Project, Zone, "evals", a4x, 8, 3, 6, ""},
		{"inference", Zone, "load-test", a4x, 108, 15, 20, ""},
		{"inference", europe, "whole-hall", a3, 128, 10, 40, "decline"},
		{Project, europe, "example-draft-request", a3, 2, 30, 44, "draft"},
	} {
		body := gce.FutureReservation{
			Name:                              r.name,
			PlanningStatus:                    "SUBMITTED",
			DeploymentType:                    "DENSE",
			SpecificReservationRequired:       new(true),
			AutoDeleteAutoCreatedReservations: new(true),
			SpecificSkuProperties: &gce.FutureReservationSpecificSKUProperties{
				TotalCount:         new(gce.Int64(r.count)),
				InstanceProperties: &gce.ReservedProperties{MachineType: r.machineType},
			},
			TimeWindow: &gce.FutureReservationTimeWindow{StartTime: s.day(r.start), EndTime: s.day(r.end)},
		}
		path := r.project + "/zones/" + r.zone
		switch {
		case r.outcome == "draft":
			body.PlanningStatus, body.ReservationName, body.SchedulingType = "DRAFT", "example-reservation", "INDEPENDENT"
		case r.start == 0:
			body.TimeWindow.StartTime = s.now.Format(time.RFC3339Nano)
		}
		s.operate(path+"/futureReservations", body)
		switch decision := "projects/" + path + "/requests/" + r.name + "/" + r.outcome; r.outcome {
		case "approve":
			s.call(http.MethodPost, decision, nil, nil)
		case "decline":
			s.call(http.MethodPost, decision, berthv1.Declination{Reason: "Part of the hall is reserved until then. Ask for 96 hosts or fewer."}, nil)
		}
	}
}

func (s *seeder) reserve(project, zone, name, description, machineType string, count, days int, consumers []string) {
	body := gce.Reservation{
		Name:                        name,
		Description:                 description,
		SpecificReservationRequired: new(true),
		DeploymentType:              "DENSE",
		DeleteAtTime:                s.day(days),
		SpecificReservation: &gce.AllocationSpecificSKUReservation{
			Count:              new(gce.Int64(count)),
			InstanceProperties: &gce.ReservedProperties{MachineType: machineType},
		},
	}
	if machineType == a4x { // spelled out, as in Google's guide
		p := body.SpecificReservation.InstanceProperties
		p.GuestAccelerators = []gce.AcceleratorConfig{{AcceleratorType: "nvidia-gb200", AcceleratorCount: new(4)}}
		p.LocalSsds = slices.Repeat([]gce.ReservedDisk{{DiskSizeGb: new(gce.Int64(3000)), Interface: "NVME"}}, 4)
	}
	if consumers != nil {
		body.ShareSettings = gce.SharedWith(consumers)
	}
	if consumers != nil || machineType == a3Slice {
		body.DeploymentType = ""
	}
	s.operate(project+"/zones/"+zone+"/reservations", body)
}

func (s *seeder) launch(project, zone, pattern, machineType string, count int, reservation string) {
	s.operate(project+"/zones/"+zone+"/instances/bulkInsert", gce.BulkInsertInstanceResource{
		Count: new(gce.Int64(count)), NamePattern: pattern,
		InstanceProperties: &gce.InstanceProperties{
			MachineType:         machineType,
			ReservationAffinity: &gce.ReservationAffinity{ConsumeReservationType: "SPECIFIC_RESERVATION", Key: gce.ReservationNameKey, Values: []string{reservation}},
		},
	})
}
