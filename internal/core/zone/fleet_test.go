package zone_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/core/zone/fleet"
	"github.com/berth/berth/internal/core/zone/model"
	"github.com/berth/berth/internal/core/zone/state"
	"github.com/berth/berth/internal/core/zone/view"
	"github.com/berth/berth/internal/core/zone/work"
)

func setServiceState(s model.ServiceState, hosts ...string) func(*state.Tx) error {
	return func(tx *state.Tx) error { return only(fleet.SetServiceState(tx, hosts, s)) }
}

// reimport lists the fleet as it is, but for the edit, which drops a host by returning false.
func (z *story) reimport(remove bool, edit func(*model.Location) bool) (diff fleet.Difference) {
	z.t.Helper()
	listing := fleet.Listing{Remove: remove}
	for _, sb := range z.SubBlocks() {
		for _, h := range sb.Hosts {
			if at := sb.Location(h.Name); edit(&at) {
				listing.Hosts = append(listing.Hosts, at)
			}
		}
	}
	z.must(func(tx *state.Tx) (err error) {
		diff, err = fleet.Import(tx, listing)
		return err
	})
	return diff
}

func (z *story) wantEvents(events ...string) {
	z.t.Helper()
	want(z, "the events", strings.Join(z.events, ", "), strings.Join(events, ", "))
	z.events = nil
}

func TestRenamingARackDisturbsNobody(t *testing.T) {
	z := newZone(t, racks(2, 2))
	z.must(reserve("r", 2, at(day), dense))
	z.must(reserve("other", 2, 0))
	z.book("later", draft(2, 2*day, 3*day, dense))
	z.must(runInstance(owner, "vm", into("r")))
	z.must(fail("r1-2"))
	diff := z.reimport(false, func(h *model.Location) bool {
		h.SubBlock, h.Block = strings.Replace(h.SubBlock, "r1", "new", 1), "pod"
		return true
	})
	want(z, "moved, short and spread", fmt.Sprint(len(diff.Moved), len(diff.Short), len(diff.Spread)), "4 0 0")
	z.wantPlan("r", "new:2")
	z.wantPlan("later", "new:2")
	z.wantInstance("team-a/vm", "RUNNING r1-1 team-a/r")
	shown := view.Of(z.State, z.res("r"))
	want(z, "its name and health", fmt.Sprint(shown.Blocks[0].SubBlocks[0].Name(), shown.Assured), "r-block-0001-subblock-00011")
	want(z, "sub-blocks", len(z.SubBlocks()), 2)
}

func TestAHostThatMovesTakesItsBookingAndMaintenanceAlong(t *testing.T) {
	z := newZone(t, racks(2, 2))
	z.must(reserve("r", 2, 0, dense))
	z.must(schedule(fleet.MaintenancePlan{Hosts: []string{"r1-1", "r1-2"}, Type: model.Scheduled}, day, 2*day))
	diff := z.reimport(false, func(h *model.Location) bool {
		if h.Host == "r1-2" {
			h.SubBlock = "r2"
		}
		return true
	})
	z.wantPlan("r", "r1:1 r2:1")
	want(z, "spread", diff.Spread[0].Key(), "reservations/team-a/r")
	want(z, "pending maintenance", view.Of(z.State, z.res("r")).Maintenance.Hosts.Pending, 2)
}

func TestRemovingHostsNeedsAskingAndShowsWhoPays(t *testing.T) {
	z := newZone(t, racks(2, 2, 1))
	z.must(reserve("r", 2, 0))
	z.book("later", draft(2, day, 2*day))
	z.must(runInstance(owner, "a", into("r")))
	z.must(runInstance(owner, "b", into("r")))
	without := func(racks ...string) func(*model.Location) bool {
		return func(h *model.Location) bool { return !slices.Contains(racks, h.SubBlock) }
	}
	want(z, "unlisted", fmt.Sprint(z.reimport(false, without("r1")).Unlisted), "[r1-1 r1-2]")
	diff := z.reimport(true, without("r1"))
	want(z, "removed, short and stopped", fmt.Sprint(diff.Removed, " ", diff.Short[0].Key(), diff.Stopped), "[r1-1 r1-2] reservations/team-a/r[team-a/b]")
	z.wantInstance("team-a/a", "RUNNING r3-1 team-a/r")

	z.must(func(tx *state.Tx) error { return fleet.Add(tx, []model.Location{place("new", "b1", "r4")}) })
	want(z, "assured", view.Of(z.State, z.res("r")).Assured, 2)
	want(z, "the emptied rack", z.SubBlock(machine, "r1"), nil)
	z.refused(problem.KindInvalid, "needs --remove", func(tx *state.Tx) error {
		return only(fleet.Import(tx, fleet.Listing{Hosts: []model.Location{{Host: "new", SubBlock: "r4", MachineType: "a4-highgpu-8g"}}}))
	})
}

func TestAListingThatNamesNoBlocksKeepsTheirNames(t *testing.T) {
	z := newZone(t, racks(1, 1), racks(1, 1))
	for _, blockFor := range []func(string) string{strings.NewReplacer("b1", "x", "b2", "y").Replace, func(string) string { return "" }} {
		diff := z.reimport(true, func(h *model.Location) bool {
			h.Cluster, h.Block, h.BlockUnnamed = "", blockFor(h.Block), true
			return true
		})
		want(z, "moved", len(diff.Moved), 0)
	}
}

func TestADrainedHostStaysWithItsHolderAndARetiredOneDoesNot(t *testing.T) {
	z := newZone(t, racks(4))
	z.must(reserve("r", 2, at(day), dense))
	z.book("later", draft(3, day, 2*day))
	z.must(runInstance(owner, "vm", into("r")))
	z.must(setServiceState(model.Drained, "r1-1"))
	z.wantInstance("team-a/vm", "RUNNING r1-1 team-a/r")
	z.refused(problem.KindState, "team-a/later, which starts at 2027-01-02T00:00:00Z, short by 1", setServiceState(model.Drained, "r1-4"))
	z.must(setServiceState(model.Retired, "r1-1"))
	z.wantInstance("team-a/vm", "RUNNING r1-2 team-a/r")
	want(z, "assured", view.Of(z.State, z.res("r")).Assured, 2)
	z.reimport(true, func(*model.Location) bool { return true })
	z.goTo(at(day))
	z.wantFreePerRack(0)
	z.must(setServiceState(model.InService, "r1-1"))
	z.wantFreePerRack(1)
}

func TestBusyHostsCountAsUseAndAreGivenUpLast(t *testing.T) {
	z := newZone(t, racks(4))
	z.must(reserve("r", 3, 0))
	z.must(runInstance(owner, "vm", into("r")))
	z.must(func(tx *state.Tx) error {
		return only(work.ReportUse(tx, map[string]bool{"r1-1": true, "r1-3": true, "r1-4": true}))
	})
	want(z, "in use", view.Of(z.State, z.res("r")).InUse, 2)
	z.must(resize("r", 2))
	want(z, "its hosts", fmt.Sprint(z.BookingOf(z.res("r")).Plan[0].Hosts), "[r1-1 r1-3]")
	z.must(resize("r", 1))
	z.must(resize("r", 4))
	want(z, "in use", view.Of(z.State, z.res("r")).InUse, 1)
}

func TestEachEventIsToldOnce(t *testing.T) {
	z := newZone(t, racks(2))
	z.book("r", draft(1, day, 5*day, dense))
	z.must(amend("r", func(d *model.Draft) { d.Count = 2 }))
	z.must(approve("r"))
	z.must(submit("no", draft(1, day, 2*day)))
	z.must(decline("no"))
	z.wantEvents("request.waiting r", "request.approved r", "request.waiting r", "request.approved r", "request.waiting no", "request.declined no")
	z.must(fail("r1-1"))
	z.must(fail("r1-1"))
	z.must(repair("r1-1"))
	z.goTo(at(2*day) - 1)
	z.wantEvents("reservation.at_risk r", "alert.raised r1-1", "reservation.started r")
	z.goTo(at(3 * day))
	z.must(fail("r1-2"))
	z.wantEvents("reservation.idle r", "reservation.degraded r", "alert.raised r1-2")
	z.must(runInstance(owner, "vm", into("r")))
	z.goTo(at(4 * day))
	z.wantEvents("reservation.ending r")
	z.must(extendAsOperator("r", at(7*day)))
	z.goTo(at(7 * day))
	z.wantEvents("reservation.ending r", "reservation.ended r")
}
