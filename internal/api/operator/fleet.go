package operator

import (
	"cmp"
	"strconv"
	"time"

	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/global"
	"github.com/berth/berth/internal/core/zone"
	"github.com/berth/berth/internal/core/zone/model"
	"github.com/berth/berth/internal/core/zone/view"
	"github.com/berth/berth/internal/wire/berthv1"
)

func addMachineTypes(c *call, in *berthv1.MachineTypes) (out berthv1.Imported, err error) {
	err = c.ChangeGlobal(c.r.Context(), func(tx *global.Tx) (err error) {
		out.Added, err = tx.AddMachineTypes(in.MachineTypes)
		return err
	})
	out.Unchanged = len(in.MachineTypes) - out.Added
	return out, err
}

func listHosts(c *call, in *berthv1.InZone) (berthv1.List[berthv1.Host], error) {
	return listByZone(c, in.Zone, func(z *zone.State) (hosts []berthv1.Host) {
		for _, sb := range z.SubBlocks() {
			holders := z.Holders(sb)
			for i := range sb.Hosts {
				hosts = append(hosts, host(z, sb, &sb.Hosts[i], holders[sb.Hosts[i].Name]))
			}
		}
		return hosts
	})
}

// listReservedHosts shows nothing that the reservation's blocks and sub-blocks would not.
func listReservedHosts(c *call, _ *berthv1.Empty) (berthv1.List[berthv1.Host], error) {
	found, err := view.Find(c.State, c.Target)
	hosts := []berthv1.Host{}
	for _, block := range found.View.Blocks {
		for _, v := range block.SubBlocks {
			for _, name := range v.Share.Hosts {
				h := host(c.State, v.SubBlock, v.SubBlock.Host(name), found.View.Booking)
				h.Name, h.Block, h.SubBlock = c.World.Global.TopologyID(c.Project.Organization, c.Zone, "host", name), block.Name(), v.Name()
				if in := c.State.InstanceOn(name); in != nil {
					h.Instance = strconv.FormatUint(in.ID, 10)
				}
				if view.UpcomingOn(v.SubBlock, v.SubBlock.Host(name), found.View.Booking.Window.End) == nil {
					h.Maintenance = ""
				}
				hosts = append(hosts, h)
			}
		}
	}
	return berthv1.List[berthv1.Host]{Items: hosts}, err
}

func pickSubBlocks(c *call, in *berthv1.Job) (berthv1.List[berthv1.Pick], error) {
	picks, err := view.Pick(c.State, c.Target, in.Count)
	return listOf(picks, func(p view.Picked) berthv1.Pick {
		r := p.View.Reservation
		return berthv1.Pick{
			SubBlock: p.View.Name(), Count: p.Count, Free: p.Free,
			Reservation: affinityTarget(r, p.View.Share),
		}
	}), err
}

func host(z *zone.State, sb *model.SubBlock, h *model.Host, holder *model.Booking) berthv1.Host {
	out := berthv1.Host{
		Name: h.Name, Zone: z.Name, Cluster: sb.Cluster, Block: sb.Block, SubBlock: sb.Name, MachineType: sb.Pool.MachineType(),
		Health: healthOf(h.Health), Interconnect: healthOf(sb.Interconnect), ServiceState: string(h.ServiceState),
		Busy: view.HasJobs(z, holder, sb, h.Name),
	}
	if next := view.UpcomingOn(sb, h, timeline.Forever); next != nil {
		out.Maintenance = progressOf(next.Ongoing)
	}
	if in := z.InstanceOn(h.Name); in != nil {
		out.Project, out.Instance = in.Project, in.Name
	}
	if holder != nil {
		out.Turnaround = holder.Holder.Kind == model.TurnaroundHolder
		if holder.Holder.Kind == model.ReservationHolder {
			out.Project, out.Reservation = holder.Holder.Project, holder.Holder.Name
		}
	}
	return out
}

func healthOf(h model.Health) string {
	if h.Fault != nil {
		return "DEGRADED"
	}
	return "HEALTHY"
}

func listPools(c *call, in *berthv1.InZone) (berthv1.List[berthv1.Pool], error) {
	return listByZone(c, in.Zone, func(z *zone.State) []berthv1.Pool {
		return convert(z.Pools(), func(name model.PoolID) berthv1.Pool { return pool(z, name, c.Now) })
	})
}

func pool(z *zone.State, name model.PoolID, now timeline.Time) berthv1.Pool {
	s := z.Settings(name)
	hosts, failed := z.PoolSize(name)
	return berthv1.Pool{
		Zone: z.Name, MachineType: name.MachineType(), Hosts: hosts, Failed: failed, ForSale: z.ForSale(name, timeline.Window{Start: now, End: now + 1}),
		Settings: berthv1.PoolSettings{
			Turnaround: timeline.FormatDuration(s.Turnaround), LeadTime: timeline.FormatDuration(s.LeadTime),
			SettleTime: timeline.FormatDuration(s.SettleTime),
			EndNotice:  timeline.FormatDuration(s.EndNotice), IdleNotice: timeline.FormatDuration(s.IdleNotice),
			ClearAfter: clearAfter(s), PricePerGPUHour: price(s),
			SparesPerSubBlock: &s.Spares.PerSubBlock, SparesPerPool: &s.Spares.PerPool, FailureCapPercent: &s.FailureCap,
		},
	}
}

func clearAfter(s model.PoolSettings) string {
	if s.ClearAfter == nil {
		return berthv1.Off
	}
	return timeline.FormatDuration(*s.ClearAfter)
}

func price(s model.PoolSettings) *float64 {
	if s.Prices.Current() == 0 {
		return nil
	}
	return new(s.Prices.Current())
}

func readClearAfter(s *model.PoolSettings, text string) error {
	switch text {
	case "":
		return nil
	case berthv1.Off:
		s.ClearAfter = nil
		return nil
	}
	s.ClearAfter = new(time.Duration)
	return readDuration(s.ClearAfter, "clearAfter", text)
}

func updatePool(c *call, in *berthv1.PoolSettings) (out berthv1.Pool, err error) {
	err = c.Change(c.r.Context(), func(tx *zone.Tx) error {
		s := tx.Settings(model.PoolID(c.r.PathValue("name")))
		readInt(&s.Spares.PerSubBlock, in.SparesPerSubBlock)
		readInt(&s.Spares.PerPool, in.SparesPerPool)
		readInt(&s.FailureCap, in.FailureCapPercent)
		if in.PricePerGPUHour != nil {
			s.Prices = s.Prices.With(*in.PricePerGPUHour, tx.Now)
		}
		if err := cmp.Or(
			readDuration(&s.Turnaround, "turnaround", in.Turnaround), readDuration(&s.LeadTime, "leadTime", in.LeadTime),
			readDuration(&s.SettleTime, "settleTime", in.SettleTime),
			readDuration(&s.EndNotice, "endNotice", in.EndNotice), readDuration(&s.IdleNotice, "idleNotice", in.IdleNotice),
			readClearAfter(&s, in.ClearAfter),
		); err != nil {
			return err
		}
		err := tx.Configure(s)
		out = pool(tx.State, s.Pool, tx.Now)
		return err
	})
	return out, err
}

// affinityTarget returns what an instance's reservation affinity names to land in one sub-block.
func affinityTarget(r *model.Reservation, share *model.Share) string {
	reservation := "projects/" + r.Project + "/reservations/" + r.Name
	return reservation + "/reservationBlocks/" + share.BlockName(r.Name) + "/reservationSubBlocks/" + share.SubBlockName(r.Name)
}
