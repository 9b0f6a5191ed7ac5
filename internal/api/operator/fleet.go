package operator

import (
	"iter"
	"slices"
	"strconv"

	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/zone/model"
	"github.com/berth/berth/internal/core/zone/state"
	"github.com/berth/berth/internal/core/zone/view"
	"github.com/berth/berth/internal/state/control"
	"github.com/berth/berth/internal/wire/berthv1"
)

func addMachineTypes(c *call, in *berthv1.MachineTypes) (out berthv1.Imported, err error) {
	_, err = c.Write(c.r.Context(), control.Command{Global: true, EveryZone: true, Decide: func(tx *control.Tx) (err error) {
		out.Added, err = tx.Global.AddMachineTypes(in.MachineTypes, c.World.StoredZones())
		return err
	}})
	out.Unchanged = len(in.MachineTypes) - out.Added
	return out, err
}

func listHosts(c *call, in *berthv1.InZone) (iter.Seq[berthv1.Host], error) {
	return listByZone(c, in.Zone, func(z *state.State) iter.Seq[berthv1.Host] {
		return flatten(slices.Values(z.SubBlocks()), func(sb *model.SubBlock) iter.Seq[berthv1.Host] {
			holders := z.Holders(sb)
			return listOf(sb.Hosts, func(h model.Host) berthv1.Host { return host(z, sb, &h, holders[h.Name]) })
		})
	})
}

// listReservedHosts shows nothing that the reservation's blocks and sub-blocks would not.
func listReservedHosts(c *call, _ *berthv1.Empty) (iter.Seq[berthv1.Host], error) {
	found, err := view.Find(c.State, c.Target)
	if err != nil {
		return nil, err
	}
	tenants := c.State.TenantsOf(found.View.Booking)
	return func(yield func(berthv1.Host) bool) {
		for _, block := range found.View.Blocks {
			for _, v := range block.SubBlocks {
				for name, count := range v.Share.EachHost {
					h := host(c.State, v.SubBlock, v.SubBlock.Host(name), found.View.Booking)
					h.Name, h.Block, h.SubBlock = c.World.Global.TopologyID(c.Project.Organization, c.Zone, "host", name), block.Name(), v.Name()
					h.Instance = ""
					if instances := c.State.ConsumersOn(found.Reservation, name); len(instances) > 0 {
						h.Instance = strconv.FormatUint(instances[0].ID, 10)
					}
					if b := found.View.Booking; b.Slice.IsSet() {
						h.Busy, h.Slices = c.State.UseOf(name, tenants).Own, []berthv1.HostSlices{hostSlices(b, count)}
					}
					if view.UpcomingOn(v.SubBlock, v.SubBlock.Host(name), found.View.Booking.Window.End) == nil {
						h.Maintenance = ""
					}
					if !yield(h) {
						return
					}
				}
			}
		}
	}, nil
}

func pickSubBlocks(c *call, in *berthv1.Job) (iter.Seq[berthv1.Pick], error) {
	picks, err := view.Pick(c.State, c.Target, in.Count)
	return listOf(picks, func(p view.Picked) berthv1.Pick {
		r := p.View.Reservation
		return berthv1.Pick{
			SubBlock: p.View.Name(), Count: p.Count, Free: p.Free,
			Reservation: affinityTarget(r, p.View.Share),
		}
	}), err
}

func host(z *state.State, sb *model.SubBlock, h *model.Host, holder *model.Booking) berthv1.Host {
	out := berthv1.Host{
		Name: h.Name, Zone: z.Name, Cluster: sb.Cluster, Block: sb.Block, SubBlock: sb.Name, MachineType: sb.Pool.MachineType(),
		Health: healthOf(h.Health), Interconnect: healthOf(sb.Interconnect), ServiceState: string(h.ServiceState),
		Busy: view.HasJobs(z, h.Name),
	}
	if next := view.UpcomingOn(sb, h, timeline.Forever); next != nil {
		out.Maintenance = progressOf(next.Ongoing)
	}
	if in := z.InstanceOn(h.Name); in != nil && in.Lender == "" {
		out.Project, out.Instance = in.Project, in.Name
	}
	if holder != nil {
		out.Turnaround = holder.Holder.Kind == model.TurnaroundHolder
		if holder.Holder.Kind == model.ReservationHolder {
			out.Project, out.Reservation, out.Borrowed = holder.Holder.Project, holder.Holder.Name, z.IsBorrowed(holder, h.Name)
		}
		for _, b := range z.RunningOn(holder) {
			if holder.IsCarrier() {
				out.Slices = append(out.Slices, hostSlices(b, b.SlicesOn(holder.Holder.Name)))
			}
		}
	}
	return out
}

func hostSlices(b *model.Booking, count int) berthv1.HostSlices {
	return berthv1.HostSlices{Project: b.Holder.Project, Name: b.Holder.Name, MachineType: b.MachineType(), Count: count, GPUs: count * b.Slice.GPUs}
}

func healthOf(h model.Health) string {
	if h.Fault != nil {
		return "DEGRADED"
	}
	return "HEALTHY"
}

// affinityTarget returns what an instance's reservation affinity names to land in one sub-block.
func affinityTarget(r *model.Reservation, share *model.Share) string {
	reservation := "projects/" + r.Project + "/reservations/" + r.Name
	return reservation + "/reservationBlocks/" + share.BlockName(r.Name) + "/reservationSubBlocks/" + share.SubBlockName(r.Name)
}
