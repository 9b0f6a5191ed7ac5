package zone

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/berth/berth/internal/base/timeline"
)

// BlockName returns the name that a reservation's holder sees for the share's block.
func (s *Share) BlockName(reservation string) string {
	return fmt.Sprintf("%s-block-%04d", reservation, s.Block.Number)
}

// SubBlockName returns the name that a reservation's holder sees for the share.
func (s *Share) SubBlockName(reservation string) string {
	return fmt.Sprintf("%s-block-%04d-subblock-%04d", reservation, s.Block.Number, s.Own.Number)
}

// Tally counts the healthy and degraded children of something.
type Tally struct {
	Healthy, Degraded int
}

func (t *Tally) count(degraded bool) {
	t.Healthy, t.Degraded = t.Healthy+btoi(!degraded), t.Degraded+btoi(degraded)
}

// Progress counts what is waiting for maintenance and what is having it.
type Progress struct {
	Pending, Ongoing int
}

func (p *Progress) add(o Progress) { p.Pending, p.Ongoing = p.Pending+o.Pending, p.Ongoing+o.Ongoing }

func (p *Progress) count(u *Upcoming) {
	if u != nil {
		p.add(Progress{btoi(!u.Ongoing), btoi(u.Ongoing)})
	}
}

// Upcoming sums up the maintenance of one host or many: what is ongoing if anything
// is, and otherwise what comes next.
type Upcoming struct {
	Type    string
	Reasons []string
	Ongoing bool
	// Window ends Forever for a repair, whose end nobody knows.
	Window timeline.Window
}

// sooner returns the sum of two summaries, either of which may be nil. It changes neither.
func sooner(a, b *Upcoming) *Upcoming {
	switch {
	case a == nil || b == nil:
		return cmp.Or(a, b)
	case !a.Ongoing && (b.Ongoing || b.Window.End <= a.Window.Start):
		return b
	case !b.Ongoing && (a.Ongoing || a.Window.End <= b.Window.Start):
		return a
	case a.Window == b.Window && a.Type == b.Type && slices.Equal(a.Reasons, b.Reasons):
		return a
	}
	sum := *a
	sum.Window = timeline.Window{Start: min(a.Window.Start, b.Window.Start), End: max(a.Window.End, b.Window.End)}
	sum.Reasons = slices.Compact(slices.Sorted(slices.Values(slices.Concat(a.Reasons, b.Reasons))))
	if a.Type != b.Type {
		sum.Type = Multiple
	}
	return &sum
}

// upcoming returns the maintenance of one part of the sub-block that starts before the given time.
func (sb *SubBlock) upcoming(h *Health, covers func(*Work) bool, before timeline.Time) (u *Upcoming) {
	if h.Fault != nil && h.Fault.Repair != "" {
		u = &Upcoming{Unscheduled, []string{h.Fault.Repair}, true, timeline.Window{Start: h.Fault.Since, End: timeline.Forever}}
	}
	for i := range sb.Work {
		if w := &sb.Work[i]; w.Window.Start < before && covers(w) {
			u = sooner(u, &Upcoming{w.Type, w.Reasons, w.Ongoing, w.Window})
		}
	}
	return u
}

// UpcomingOn returns a host's maintenance that starts before the given time, or nil.
func (sb *SubBlock) UpcomingOn(h *Host, before timeline.Time) *Upcoming {
	return sb.upcoming(&h.Health, func(w *Work) bool { return slices.Contains(w.Hosts, h.Name) }, before)
}

// Upkeep is the maintenance of a group of hosts.
type Upkeep struct {
	Hosts, Instances, Interconnects Progress
	// Next is nil if nothing is planned.
	Next *Upcoming
}

// Usage is what every level of a reservation shows. It is derived on each read.
type Usage struct {
	// Count is the hosts delivered, and Assured those of them that work.
	Count, Assured, InUse int
	// Stranded counts the hosts in use that have failed.
	Stranded int
	// Health counts the level's children: blocks, sub-blocks or hosts.
	Health Tally
	// Degraded is true if any child is, or the interconnect, or if hosts are still owed.
	Degraded bool
	Upkeep   Upkeep
}

func (u *Usage) add(child *Usage) {
	u.Count, u.Assured, u.InUse = u.Count+child.Count, u.Assured+child.Assured, u.InUse+child.InUse
	u.Stranded += child.Stranded
	u.Health.count(child.Degraded)
	u.Degraded = u.Degraded || child.Degraded
	u.Upkeep.Hosts.add(child.Upkeep.Hosts)
	u.Upkeep.Instances.add(child.Upkeep.Instances)
	u.Upkeep.Interconnects.add(child.Upkeep.Interconnects)
	u.Upkeep.Next = sooner(u.Upkeep.Next, child.Upkeep.Next)
}

// ReservationView is a reservation with what is derived from its hosts.
type ReservationView struct {
	Usage
	Booking *Booking
	// Blocks is empty until the reservation starts.
	Blocks []BlockView
}

// BlockView is a reservation's hosts in one block.
type BlockView struct {
	Usage
	SubBlocks []SubBlockView
}

// SubBlockView is a reservation's hosts in one sub-block.
type SubBlockView struct {
	Usage
	Reservation *Reservation
	Share       *Share
	SubBlock    *SubBlock
}

// Name returns the block's name within its reservation.
func (v *BlockView) Name() string {
	return v.SubBlocks[0].Share.BlockName(v.SubBlocks[0].Reservation.Name)
}

// ID returns the block's numeric id.
func (v *BlockView) ID() uint64 { return v.SubBlocks[0].Reservation.BlockID(v.SubBlocks[0].SubBlock) }

// Name returns the sub-block's name within its reservation.
func (v *SubBlockView) Name() string { return v.Share.SubBlockName(v.Reservation.Name) }

// ID returns the sub-block's numeric id.
func (v *SubBlockView) ID() uint64 { return v.Reservation.SubBlockID(v.SubBlock) }

// View derives a reservation's counts, health and maintenance at every level.
func (s *State) View(r *Reservation) ReservationView {
	v := ReservationView{Booking: s.BookingOf(r)}
	if v.Booking.Stage != Started {
		return v
	}
	subBlocks := make([]SubBlockView, 0, len(v.Booking.Plan))
	for _, share := range v.Booking.NumberedShares() {
		sb := s.SubBlock(v.Booking.Pool, share.SubBlock)
		subBlocks = append(subBlocks, SubBlockView{s.usage(sb, share, r, v.Booking.Window.End), r, share, sb})
	}
	for len(subBlocks) > 0 {
		var block BlockView
		n := 0
		for ; n < len(subBlocks) && subBlocks[n].Share.Block == subBlocks[0].Share.Block; n++ {
			block.add(&subBlocks[n].Usage)
		}
		block.SubBlocks, subBlocks = subBlocks[:n], subBlocks[n:]
		v.add(&block.Usage)
		v.Blocks = append(v.Blocks, block)
	}
	v.Degraded = v.Degraded || v.Count < r.Count
	return v
}

func (s *State) usage(sb *SubBlock, share *Share, r *Reservation, end timeline.Time) Usage {
	u := Usage{Count: len(share.Hosts), InUse: s.InUseIn(r, sb.Name), Health: Tally{Healthy: len(share.Hosts)}}
	for _, host := range share.Busy {
		u.InUse += btoi(s.InstanceOn(host) == nil)
	}
	if len(sb.Work) > 0 || sb.damaged() {
		u.Health = Tally{}
		u.Upkeep.Next = sb.upcoming(&sb.Interconnect, func(w *Work) bool { return w.Interconnect }, end)
		u.Upkeep.Interconnects.count(u.Upkeep.Next)
		for _, name := range share.Hosts {
			h := sb.Host(name)
			u.Health.count(h.Fault != nil)
			u.Stranded += btoi(h.Fault != nil && s.uses(share, name))
			if next := sb.UpcomingOn(h, end); next != nil {
				u.Upkeep.Next = sooner(u.Upkeep.Next, next)
				u.Upkeep.Hosts.count(next)
				if s.InstanceOn(name) != nil {
					u.Upkeep.Instances.count(next)
				}
			}
		}
	}
	u.Assured = u.Health.Healthy
	u.Degraded = u.Health.Degraded > 0 || sb.Interconnect.Fault != nil || len(share.Hosts) < share.Count
	return u
}

// Part is the views of what a Target names. Block and SubBlock are nil if it does not go that deep.
type Part struct {
	Reservation *Reservation
	View        ReservationView
	Block       *BlockView
	SubBlock    *SubBlockView
}

// Find returns the views of a reservation, block or sub-block.
func (s *State) Find(at Target) (Part, error) {
	found, err := s.Locate(at)
	if err != nil {
		return Part{}, err
	}
	part := Part{Reservation: found.Reservation, View: s.View(found.Reservation)}
	if at.Block != "" {
		i := slices.IndexFunc(part.View.Blocks, func(v BlockView) bool { return v.SubBlocks[0].Share.Block == found.Shares[0].Block })
		part.Block = &part.View.Blocks[i]
	}
	if at.SubBlock != "" {
		i := slices.IndexFunc(part.Block.SubBlocks, func(v SubBlockView) bool { return v.Share == found.Shares[0] })
		part.SubBlock = &part.Block.SubBlocks[i]
	}
	return part, nil
}
