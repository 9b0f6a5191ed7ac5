package slurm

import (
	"slices"
	"testing"
	"time"

	"github.com/berth/berth/internal/berthv1"
	"github.com/berth/berth/internal/reconcile"
)

func TestAHostThatScontrolWouldMisreadIsLeftOut(t *testing.T) {
	c := Cluster{
		Access: Access{"a": {Users: names{"ann"}}},
		nodes:  parseNodes("NodeName=n1 State=IDLE\nNodeName=All State=IDLE\nNodeName=-x State=IDLE\n"),
	}
	roster := &reconcile.Roster{
		Reservations: []reconcile.Reservation{{
			Assignment: berthv1.Assignment{Project: "a", Name: "r"},
			Hosts:      map[string]berthv1.AssignmentPart{"n1": {}, "-x": {}},
		}},
		Maintenance: []reconcile.Outage{{ID: "m-1", Hosts: []string{"All"}}},
	}
	var report reconcile.Report
	wanted := c.wanted(roster, time.Now(), &report)
	if args := wanted["berth_a_r"].settings(reservation{}); len(wanted) != 1 || !slices.Contains(args, "Nodes=n1") || len(report.Warnings) != 2 {
		t.Errorf("wanted %+v, with the warnings %q", wanted, report.Warnings)
	}
}
