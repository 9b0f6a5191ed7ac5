package view

import (
	"slices"

	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/zone"
	"github.com/berth/berth/internal/core/zone/model"
)

// Reservation is a reservation with what is derived from its hosts.
type Reservation struct {
	Status
	Booking *model.Booking
	// Blocks is empty until the reservation starts.
	Blocks []Block
}

// Of derives a reservation's counts, health and maintenance at every level.
func Of(s *zone.State, r *model.Reservation) Reservation {
	v := Reservation{Booking: s.BookingOf(r)}
	if v.Booking.Stage != model.Started {
		return v
	}
	subBlocks := make([]SubBlock, 0, len(v.Booking.Plan))
	for _, share := range v.Booking.NumberedShares() {
		sb := s.SubBlock(v.Booking.Pool, share.SubBlock)
		subBlocks = append(subBlocks, SubBlock{subBlockStatus(s, sb, share, r, v.Booking.Window.End), r, share, sb})
	}
	for len(subBlocks) > 0 {
		var block Block
		n := 0
		for ; n < len(subBlocks) && subBlocks[n].Share.BlockLabel == subBlocks[0].Share.BlockLabel; n++ {
			block.add(&subBlocks[n].Status)
		}
		block.SubBlocks, subBlocks = subBlocks[:n], subBlocks[n:]
		v.add(&block.Status)
		v.Blocks = append(v.Blocks, block)
	}
	v.Failed = v.Failed || v.Count < r.Count
	v.Degraded = v.Degraded || v.Failed
	return v
}

// Block is a reservation's hosts in one block.
type Block struct {
	Status
	SubBlocks []SubBlock
}

// Name returns the block's name within its reservation.
func (v *Block) Name() string {
	return v.SubBlocks[0].Share.BlockName(v.SubBlocks[0].Reservation.Name)
}

// ID returns the block's numeric id.
func (v *Block) ID() uint64 { return v.SubBlocks[0].Reservation.BlockID(v.SubBlocks[0].SubBlock) }

// SubBlock is a reservation's hosts in one sub-block.
type SubBlock struct {
	Status
	Reservation *model.Reservation
	Share       *model.Share
	SubBlock    *model.SubBlock
}

// Name returns the sub-block's name within its reservation.
func (v *SubBlock) Name() string { return v.Share.SubBlockName(v.Reservation.Name) }

// ID returns the sub-block's numeric id.
func (v *SubBlock) ID() uint64 { return v.Reservation.SubBlockID(v.SubBlock) }

// Status is what every level of a reservation shows. It is derived on each read.
type Status struct {
	// Count is the hosts that it has, and Assured those of them that work and that nothing keeps its holder from.
	Count, Assured, InUse int
	// UnassuredInUse counts the hosts in use that are not assured.
	UnassuredInUse int
	// Withheld counts the working hosts that foreign work is on, or that the scheduler has closed.
	Withheld int
	// SpareGPUs counts those that work leaves idle on the assured hosts in use.
	SpareGPUs int
	// Health counts the level's children: blocks, sub-blocks or hosts.
	Health HealthCounts
	// Degraded is true if any child is, or the interconnect, or if hosts are still owed.
	Degraded bool
	// Failed is Degraded for the sake of hardware alone.
	Failed      bool
	Maintenance MaintenanceSummary
}

func (status *Status) add(child *Status) {
	status.Count += child.Count
	status.Assured += child.Assured
	status.InUse += child.InUse
	status.UnassuredInUse += child.UnassuredInUse
	status.Withheld += child.Withheld
	status.SpareGPUs += child.SpareGPUs
	status.Failed = status.Failed || child.Failed
	status.Health.count(child.Degraded)
	status.Degraded = status.Degraded || child.Degraded
	status.Maintenance.Hosts.add(child.Maintenance.Hosts)
	status.Maintenance.Instances.add(child.Maintenance.Instances)
	status.Maintenance.Interconnects.add(child.Maintenance.Interconnects)
	status.Maintenance.Next = sooner(status.Maintenance.Next, child.Maintenance.Next)
}

func subBlockStatus(s *zone.State, sb *model.SubBlock, share *model.Share, r *model.Reservation, end timeline.Time) Status {
	status := Status{Count: len(share.Hosts), Assured: len(share.Hosts), InUse: s.InUseIn(r, sb.Name)}
	if len(share.Busy) > 0 || sb.Impaired() || s.AnyWork() {
		status.countHosts(s, sb, share, r)
	}
	if len(sb.Maintenance) > 0 || sb.Impaired() {
		status.Maintenance = maintenanceOf(s, sb, share, end)
	}
	status.Health = HealthCounts{Healthy: status.Assured, Degraded: status.Count - status.Assured}
	status.Failed = status.Health.Degraded > status.Withheld || sb.Interconnect.Fault != nil || len(share.Hosts) < share.Count
	status.Degraded = status.Failed || status.Withheld > 0
	return status
}

// countHosts looks at each host, where the indexes alone do not tell.
func (status *Status) countHosts(s *zone.State, sb *model.SubBlock, share *model.Share, r *model.Reservation) {
	status.Assured, status.InUse = 0, 0
	tenants := model.Tenants{Reservation: r.Key(), Projects: r.Projects()}
	for _, name := range share.Hosts {
		h := hostStatusOf(s, sb, share, name, tenants, r.Full.GPUs)
		status.Assured += btoi(h.assured)
		status.InUse += btoi(h.used)
		status.UnassuredInUse += btoi(h.used && !h.assured)
		status.Withheld += btoi(h.withheld)
		status.SpareGPUs += h.spareGPUs
	}
}

// hostStatus is what one host is to the running booking that has it.
type hostStatus struct {
	assured, used, withheld bool
	spareGPUs               int
}

func hostStatusOf(s *zone.State, sb *model.SubBlock, share *model.Share, host string, tenants model.Tenants, gpus int) (h hostStatus) {
	work, works := s.UseOf(host, tenants), sb.Host(host).Fault == nil
	h.withheld, h.assured = works && work.Withheld(), works && !work.Withheld()
	whole := s.InstanceOn(host) != nil || slices.Contains(share.Busy, host)
	h.used = whole || work.Own && !work.Foreign
	if h.assured && h.used && !whole {
		h.spareGPUs = max(0, gpus-work.GPUs)
	}
	return h
}

// HasJobs reports whether a scheduler runs anyone's work on a host. The booking that has the host may be nil.
func HasJobs(s *zone.State, holder *model.Booking, sb *model.SubBlock, host string) bool {
	seen := s.WorkOn(host)
	return holder.HasJobs(sb, host) || seen != nil && len(seen.Work) > 0
}

func maintenanceOf(s *zone.State, sb *model.SubBlock, share *model.Share, end timeline.Time) (m MaintenanceSummary) {
	m.Next = upcoming(sb, &sb.Interconnect, func(w *model.MaintenanceTask) bool { return w.Interconnect }, end)
	m.Interconnects.count(m.Next)
	for _, name := range share.Hosts {
		if next := UpcomingOn(sb, sb.Host(name), end); next != nil {
			m.Next = sooner(m.Next, next)
			m.Hosts.count(next)
			if s.InstanceOn(name) != nil {
				m.Instances.count(next)
			}
		}
	}
	return m
}

// HealthCounts counts the healthy and degraded children of something.
type HealthCounts struct {
	Healthy, Degraded int
}

func (c *HealthCounts) count(degraded bool) {
	c.Healthy += btoi(!degraded)
	c.Degraded += btoi(degraded)
}

// Part is the views of what a Target names. Block and SubBlock are nil if it does not go that deep.
type Part struct {
	Reservation *model.Reservation
	View        Reservation
	Block       *Block
	SubBlock    *SubBlock
}

// Find returns the views of a reservation, block or sub-block.
func Find(s *zone.State, at model.Target) (Part, error) {
	found, err := s.Locate(at)
	if err != nil {
		return Part{}, err
	}
	part := Part{Reservation: found.Reservation, View: Of(s, found.Reservation)}
	if at.Block != "" {
		i := slices.IndexFunc(part.View.Blocks, func(v Block) bool { return v.SubBlocks[0].Share.BlockLabel == found.Shares[0].BlockLabel })
		part.Block = &part.View.Blocks[i]
	}
	if at.SubBlock != "" {
		i := slices.IndexFunc(part.Block.SubBlocks, func(v SubBlock) bool { return v.Share == found.Shares[0] })
		part.SubBlock = &part.Block.SubBlocks[i]
	}
	return part, nil
}

// btoi counts a condition.
func btoi(b bool) int {
	if b {
		return 1
	}
	return 0
}
