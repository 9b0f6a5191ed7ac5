package fleet

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/berth/berth/internal/base/bit"
	"github.com/berth/berth/internal/base/hostlist"
	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/zone/instance"
	"github.com/berth/berth/internal/core/zone/model"
	"github.com/berth/berth/internal/core/zone/state"
)

// emergentNotice is the least warning of unscheduled maintenance that a reservation with
// emergent maintenance gets.
const emergentNotice = 7 * 24 * time.Hour

// MaintenancePlan is maintenance that an operator wants. It names hosts, a sub-block or a block.
type MaintenancePlan struct {
	Hosts           []string
	SubBlock, Block string
	Type            string
	Reasons         []string
	Window          timeline.Window
}

// maxMaintenanceTasks bounds the maintenance that one sub-block can have ahead of it.
const maxMaintenanceTasks = 256

// Schedule plans maintenance, and returns its id. Bookings that have yet to start are then planned round it, if it would take much of their time.
func Schedule(tx *state.Tx, plan MaintenancePlan) (string, error) {
	switch w := plan.Window; {
	case bit.Of(len(plan.Hosts) > 0)+bit.Of(plan.SubBlock != "")+bit.Of(plan.Block != "") != 1:
		return "", problem.Invalid("hosts", "", "Name exactly one of hosts, subBlock and block.")
	case plan.Type != model.Scheduled && plan.Type != model.Unscheduled:
		return "", problem.Invalid("type", plan.Type, "It must be %s or %s.", model.Scheduled, model.Unscheduled)
	case w.End <= w.Start:
		return "", problem.Invalid("endTime", w.End, "The window must end after its start, %s.", w.Start)
	case w.End <= tx.Now:
		return "", problem.Invalid("endTime", w.End, "The window is in the past. It is now %s.", tx.Now.Roughly())
	case w.End > tx.Horizon():
		return "", problem.Invalid("endTime", w.End, "It is beyond the booking horizon of 10 years.")
	}
	hosts, err := hostsToMaintain(tx, plan)
	if err != nil {
		return "", err
	}
	id, edits := newMaintenanceID(tx), editSubBlocks(tx)
	for key, names := range hosts {
		sb := edits.of(key)
		if len(sb.Maintenance) >= maxMaintenanceTasks {
			return "", problem.Invalid("subBlock", sb.Name, "It already has %d maintenance windows ahead, which is the limit.", maxMaintenanceTasks)
		}
		slices.SortFunc(names, hostlist.Compare)
		task := model.MaintenanceTask{
			ID: id, Type: plan.Type, Reasons: plan.Reasons, Window: plan.Window,
			Hosts: slices.Compact(names), Interconnect: len(plan.Hosts) == 0,
		}
		deferred := deferForNotice(tx, sb, &task)
		sb.Maintenance = append(sb.Maintenance, task, deferred)
		sb.AdvanceMaintenance(tx.Now)
	}
	edits.save()
	return id, nil
}

func newMaintenanceID(tx *state.Tx) string { return fmt.Sprintf("m-%08x", uint32(tx.NewID())) }

func hostsToMaintain(tx *state.Tx, plan MaintenancePlan) (map[string][]string, error) {
	hosts := map[string][]string{}
	for _, host := range plan.Hosts {
		key := tx.Index.HostIn.Get(host)
		if key == "" {
			return nil, tx.UnknownHost(host)
		}
		hosts[key] = append(hosts[key], host)
	}
	if len(hosts) > 0 {
		return hosts, nil
	}
	for sb := range state.SubBlocks.In(tx).Under("") {
		if sb.Name == plan.SubBlock || sb.Block == plan.Block {
			for _, h := range sb.Hosts {
				hosts[sb.Key()] = append(hosts[sb.Key()], h.Name)
			}
		}
	}
	switch {
	case len(hosts) > 0:
		return hosts, nil
	case plan.Block != "":
		return nil, problem.Invalid("block", plan.Block, "Zone %s has no block of that name.", tx.Name)
	}
	_, err := subBlocksNamed(tx.State, plan.SubBlock)
	return nil, err
}

// deferForNotice splits off the hosts whose holders are owed more notice, and puts
// their task off. The interconnect waits with them.
func deferForNotice(tx *state.Tx, sb *model.SubBlock, task *model.MaintenanceTask) model.MaintenanceTask {
	earliest := tx.Now.Add(emergentNotice)
	if task.Type != model.Unscheduled || task.Window.Start >= earliest {
		return model.MaintenanceTask{}
	}
	holders := tx.Holders(sb)
	later := task.Split(func(host string) bool {
		return holders[host] != nil && tx.ReservationOf(holders[host]) != nil && tx.ReservationOf(holders[host]).Maintenance.IsEmergent()
	})
	if len(later.Hosts) > 0 {
		later.Window, later.Interconnect, task.Interconnect = task.Window.MoveTo(earliest), task.Interconnect, false
	}
	return later
}

// CancelMaintenance drops what is pending of a maintenance, and ends what is ongoing.
func CancelMaintenance(tx *state.Tx, id string) error {
	edits, chosen := editSubBlocks(tx), func(w model.MaintenanceTask) bool { return w.ID == id }
	for sb := range state.SubBlocks.In(tx).Under("") {
		if slices.ContainsFunc(sb.Maintenance, chosen) {
			edits.of(sb.Key()).DropMaintenance(chosen)
		}
	}
	if len(edits.changed) == 0 {
		return problem.NotFound("zones/" + tx.Name + "/maintenance/" + id)
	}
	edits.save()
	return nil
}

// Scope chooses among a reservation's hosts.
type Scope string

// The scopes of early maintenance. A stopped instance uses no host.
const (
	AllHosts    Scope = "ALL"
	BusyHosts   Scope = "RUNNING_VMS"
	UnusedHosts Scope = "UNUSED_CAPACITY"
)

// covers reports whether a host is in the scope. One with only a scheduler's work on it has no running instance, and is not unused either.
func (scope Scope) covers(s *state.State, host string) bool {
	switch scope {
	case BusyHosts:
		return s.IsConsumed(host)
	case UnusedHosts:
		return !s.IsConsumed(host) && s.WorkOn(host) == nil
	}
	return true
}

// PerformMaintenance starts pending maintenance now, in a reservation or in one of
// its blocks or sub-blocks.
func PerformMaintenance(tx *state.Tx, at model.Target, scope Scope) (state.Located, error) {
	located, err := tx.Locate(at)
	if err != nil {
		return located, err
	}
	if located.Booking.Slice.IsSet() {
		return located, state.ErrSharedHost(located.Reservation.Name)
	}
	edits, started := editSubBlocks(tx), false
	for _, share := range located.Shares {
		sb := edits.of(model.SubBlockKey(located.Booking.Pool, share.SubBlock))
		// The interconnect serves the whole rack, so only the holder of all of it may bring that forward.
		whole := scope == AllHosts && len(share.Hosts) == len(sb.Hosts)
		started = startEarly(sb, timeline.Window{Start: tx.Now, End: located.Booking.Window.End}, whole, func(host string) bool {
			return slices.Contains(share.Hosts, host) && scope.covers(tx.State, host)
		}) || started
	}
	if !started {
		return located, problem.New(problem.KindState, "There is no pending maintenance on '%s' in scope %s.", cmp.Or(at.SubBlock, at.Block, at.Reservation), scope)
	}
	edits.save()
	return located, nil
}

// MaintainInstance starts the pending maintenance of a running instance's host now.
func MaintainInstance(tx *state.Tx, project, name string) (*model.Instance, error) {
	in, err := instance.FindIn(tx, project, name, "maintained", model.Running)
	if err != nil {
		return nil, err
	}
	if tx.SharesHost(in) {
		return nil, state.ErrSharedHost(in.Name)
	}
	edits := editSubBlocks(tx)
	tenure := timeline.Window{Start: tx.Now, End: tx.TenureEnd(in)}
	ownHost := func(host string) bool { return host == in.Host }
	if !startEarly(edits.of(tx.Index.HostIn.Get(in.Host)), tenure, false, ownHost) {
		return nil, problem.New(problem.KindState, "There is no pending maintenance on instance '%s'.", in.Name)
	}
	edits.save()
	return in, nil
}

// startEarly starts the next pending task of each chosen host, for as long as it
// was planned to take. It leaves alone a host that is being maintained already, and
// a task that falls after the tenure of whoever asks.
func startEarly(sb *model.SubBlock, tenure timeline.Window, interconnect bool, chosen func(host string) bool) (started bool) {
	slices.SortStableFunc(sb.Maintenance, func(a, b model.MaintenanceTask) int { return cmp.Compare(a.Window.Start, b.Window.Start) })
	busy := map[string]bool{}
	for i := range len(sb.Maintenance) {
		w := &sb.Maintenance[i]
		var early model.MaintenanceTask
		if !w.Ongoing && w.Window.Start < tenure.End {
			early = w.Split(func(host string) bool { return !busy[host] && chosen(host) })
			early.Window = w.Window.MoveTo(tenure.Start)
			early.Interconnect = interconnect && w.Interconnect
			w.Interconnect = w.Interconnect && !early.Interconnect
			started = started || len(early.Hosts) > 0 || early.Interconnect
		}
		for _, host := range slices.Concat(w.Hosts, early.Hosts) {
			busy[host] = true
		}
		interconnect = interconnect && !w.Interconnect && !early.Interconnect
		sb.Maintenance = append(sb.Maintenance, early)
	}
	sb.AdvanceMaintenance(tenure.Start)
	return started
}
