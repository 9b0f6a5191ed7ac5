package zone

import (
	"cmp"
	"fmt"

	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/base/timeline"
)

// Replica is a reservation that exists elsewhere, to be recreated on new hosts just as it stands there.
type Replica struct {
	// Reservation keeps its id and creation time, where it has them.
	Reservation
	// End is Forever if it does not delete itself.
	End   timeline.Time
	Racks []ReplicaRack
}

// ReplicaRack is a replica's part of one sub-block.
type ReplicaRack struct {
	Cluster, Block, SubBlock string
	BlockLabel, Label        Label
	Hosts, Failed, InUse     int
	InterconnectFailed       bool
	// Pending and Ongoing count the hosts of each Work, whose own Hosts are ignored.
	Pending, Ongoing         int
	PendingWork, OngoingWork Work
}

// Replicate creates a replica with its hosts, and an instance on each that is in use. Its failed
// hosts stay until they are repaired, since healing would undo the picture.
func (tx *Tx) Replicate(replica Replica) error {
	r := replica.Reservation
	if err := cmp.Or(problem.CheckName("name", r.Name), r.check(r.Project, "specificReservation.count"), tx.usePool(r.Pool())); err != nil {
		return err
	}
	if tx.reservations.Get(r.Key()) != nil {
		return problem.Exists(tx.Path(r.Project, "reservations", r.Name))
	}
	r.ID, r.Created = cmp.Or(r.ID, tx.ids.Next()), cmp.Or(r.Created, tx.Now)
	b := tx.reservationBooking(&r, timeline.Window{Start: tx.Now, End: replica.End})
	b.Stage = Started
	var hosts []Location
	prefix := fmt.Sprintf("%s-%06x", r.Name, tx.ids.Next()&0xffffff)
	for _, rack := range replica.Racks {
		share := Share{SubBlock: rack.SubBlock, Count: rack.Hosts, Block: rack.BlockLabel, Own: rack.Label}
		share.Block.Since, share.Own.Since = cmp.Or(share.Block.Since, r.Created), cmp.Or(share.Own.Since, r.Created)
		for range rack.Hosts {
			name := fmt.Sprintf("%s-%04d", prefix, len(hosts)+1)
			share.Hosts, hosts = append(share.Hosts, name), append(hosts, Location{Host: name, Cluster: rack.Cluster, Block: rack.Block, SubBlock: rack.SubBlock, MachineType: r.Full.MachineType})
		}
		b.Plan = append(b.Plan, share)
	}
	if err := tx.Add(hosts); err != nil {
		return err
	}
	if r.Deployment == Dense {
		b.Shape = tx.pools[b.Pool].ShapeOf(tx.plan(b.Pool, b.Plan))
	}
	tx.put(b)
	tx.put(&r)
	tx.replicateCondition(b, replica.Racks)
	tx.replicateUse(&r, b, replica.Racks)
	return nil
}

// replicateCondition fails the last hosts of each rack, so that instances run on working ones where they can.
func (tx *Tx) replicateCondition(b *Booking, racks []ReplicaRack) {
	edits, id := tx.editSubBlocks(), tx.newWorkID()
	for i, rack := range racks {
		sb, hosts := edits.of(subBlockKey(b.Pool, rack.SubBlock)), b.Plan[i].Hosts
		for _, host := range hosts[len(hosts)-rack.Failed:] {
			sb.Host(host).Fault = &Fault{Since: tx.Now, Source: ByOperator, SwapAt: timeline.Forever}
		}
		if rack.InterconnectFailed {
			sb.Interconnect.Fault = &Fault{Since: tx.Now, Source: ByOperator}
		}
		ongoing, pending := rack.OngoingWork, rack.PendingWork
		ongoing.ID, ongoing.Hosts, pending.ID, pending.Hosts = id, hosts[:rack.Ongoing], id, hosts[rack.Ongoing:rack.Ongoing+rack.Pending]
		sb.Work = append(sb.Work, ongoing, pending)
		sb.advanceWork(tx.Now)
	}
	edits.save()
}

func (tx *Tx) replicateUse(r *Reservation, b *Booking, racks []ReplicaRack) {
	launch := Launch{Spec: r.Full, Affinity: Affinity{Automatic: true, OnDemand: true}}
	if r.SpecificOnly {
		launch.Affinity = Affinity{Targets: []Target{{Project: r.Project, Reservation: r.Name}}}
	}
	n := 0
	for i, rack := range racks {
		for _, host := range b.Plan[i].Hosts[:rack.InUse] {
			name := ""
			for name == "" || tx.instances.Get(r.Project+"/"+name) != nil {
				n++
				name = fmt.Sprintf("%.50s-vm-%04d", r.Name, n)
			}
			tx.put(&Instance{
				Meta: tx.newMeta(r.Project, name, ""), Launch: launch, Status: Running,
				Host: host, SubBlock: rack.SubBlock, Reservation: r.Key(), EndsAt: timeline.Forever, LastStart: tx.Now,
			})
		}
	}
}
