package fleet

import (
	"cmp"
	"fmt"

	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/zone/calendar"
	"github.com/berth/berth/internal/core/zone/model"
	"github.com/berth/berth/internal/core/zone/reservation"
	"github.com/berth/berth/internal/core/zone/state"
)

// SavedReservation is a reservation that exists elsewhere, to be recreated on new hosts just as it stands there.
type SavedReservation struct {
	// Reservation keeps its id and creation time, where it has them.
	model.Reservation
	// End is Forever if it does not delete itself.
	End   timeline.Time
	Racks []SavedSubBlock
}

// SavedSubBlock is a saved reservation's part of one sub-block.
type SavedSubBlock struct {
	Cluster, Block, SubBlock string
	BlockLabel, Label        model.Label
	Hosts, Failed, InUse     int
	InterconnectFailed       bool
	// Pending and Ongoing count the hosts of each task, whose own Hosts are ignored.
	Pending, Ongoing         int
	PendingTask, OngoingTask model.MaintenanceTask
}

// Recreate creates a saved reservation with its hosts, and an instance on each that is in use. Its failed
// hosts stay until they are repaired, since healing would undo the picture.
func Recreate(tx *state.Tx, saved SavedReservation) error {
	r := saved.Reservation
	if err := cmp.Or(
		problem.CheckName("name", r.Name),
		reservation.CheckSpec(&r.ReservationSpec, r.Project, "specificReservation.count"),
		calendar.UsePool(tx, r.Pool()),
	); err != nil {
		return err
	}
	if state.Reservations.In(tx).Get(r.Key()) != nil {
		return problem.Exists(tx.Path(r.Project, "reservations", r.Name))
	}
	r.ID, r.Created = cmp.Or(r.ID, tx.NewID()), cmp.Or(r.Created, tx.Now)
	b := reservation.NewBooking(tx, &r, timeline.Window{Start: tx.Now, End: saved.End})
	b.Stage = model.Started
	var hosts []model.Location
	prefix := fmt.Sprintf("%s-%06x", r.Name, tx.NewID()&0xffffff)
	for _, rack := range saved.Racks {
		share := model.Share{SubBlock: rack.SubBlock, Count: rack.Hosts, BlockLabel: rack.BlockLabel, SubBlockLabel: rack.Label}
		share.BlockLabel.Since = cmp.Or(share.BlockLabel.Since, r.Created)
		share.SubBlockLabel.Since = cmp.Or(share.SubBlockLabel.Since, r.Created)
		for range rack.Hosts {
			name := fmt.Sprintf("%s-%04d", prefix, len(hosts)+1)
			share.Hosts = append(share.Hosts, name)
			hosts = append(hosts, model.Location{
				Host: name, Cluster: rack.Cluster, Block: rack.Block, SubBlock: rack.SubBlock, MachineType: r.Machine.MachineType,
			})
		}
		b.Plan = append(b.Plan, share)
	}
	if err := Add(tx, hosts); err != nil {
		return err
	}
	if r.Deployment == model.Dense {
		b.Shape = tx.Calendars[b.Pool].ShapeOf(tx.PlanOf(b.Pool, b.Plan))
	}
	tx.Put(b)
	tx.Put(&r)
	recreateCondition(tx, b, saved.Racks)
	recreateInstances(tx, &r, b, saved.Racks)
	return nil
}

// recreateCondition fails the last hosts of each rack, so that instances run on working ones where they can.
func recreateCondition(tx *state.Tx, b *model.Booking, racks []SavedSubBlock) {
	edits, id := editSubBlocks(tx), newMaintenanceID(tx)
	for i, rack := range racks {
		sb, hosts := edits.of(model.SubBlockKey(b.Pool, rack.SubBlock)), b.Plan[i].Hosts
		for _, host := range hosts[len(hosts)-rack.Failed:] {
			sb.Host(host).Fault = &model.Fault{Since: tx.Now, Source: model.ByOperator, SwapAt: timeline.Forever}
		}
		if rack.InterconnectFailed {
			sb.Interconnect.Fault = &model.Fault{Since: tx.Now, Source: model.ByOperator}
		}
		ongoing, pending := rack.OngoingTask, rack.PendingTask
		ongoing.ID, ongoing.Hosts = id, hosts[:rack.Ongoing]
		pending.ID, pending.Hosts = id, hosts[rack.Ongoing:rack.Ongoing+rack.Pending]
		sb.Maintenance = append(sb.Maintenance, ongoing, pending)
		sb.AdvanceMaintenance(tx.Now)
	}
	edits.save()
}

func recreateInstances(tx *state.Tx, r *model.Reservation, b *model.Booking, racks []SavedSubBlock) {
	launch := model.Launch{Spec: r.Machine, Affinity: model.Affinity{Automatic: true, OnDemand: true}}
	if r.SpecificOnly {
		launch.Affinity = model.Affinity{Targets: []model.Target{{Project: r.Project, Reservation: r.Name}}}
	}
	n := 0
	for i, rack := range racks {
		for _, host := range b.Plan[i].Hosts[:rack.InUse] {
			name := ""
			for name == "" || state.Instances.In(tx).Get(r.Project+"/"+name) != nil {
				n++
				name = fmt.Sprintf("%.50s-vm-%04d", r.Name, n)
			}
			tx.Put(&model.Instance{
				Meta: tx.NewMeta(r.Project, name, ""), Launch: launch, Status: model.Running,
				Host: host, SubBlock: rack.SubBlock, Reservation: r.Key(), EndsAt: timeline.Forever, LastStart: tx.Now,
			})
		}
	}
}
