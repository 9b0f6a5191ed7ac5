package instance

import (
	"math"

	"github.com/berth/berth/internal/base/bit"
	"github.com/berth/berth/internal/core/zone/model"
	"github.com/berth/berth/internal/core/zone/state"
)

// placeSliceIn is PlaceIn for an instance that needs a part of a host. It fills a host that is in use before it starts
// another, and takes one with others' work, which is only ever a borrower's in a whole-host reservation, last.
func placeSliceIn(tx *state.Tx, in *model.Instance, r *model.Reservation, shares []model.Share) bool {
	var best model.Slot
	least := math.MaxInt
	for i := 0; i < len(shares) && least > 0; i++ {
		share := &shares[i]
		if used := tx.InUseIn(r, share.SubBlock); r.Slice.IsSet() && used == len(share.Hosts) || used == 0 && least < state.MaxCount {
			continue
		}
		sb := tx.SubBlock(r.Pool(), share.SubBlock)
		for host, count := range share.EachHost {
			consumers := tx.ConsumersOn(r, host)
			left := count*r.Machine.GPUs - model.GPUsOf(consumers) - in.Spec.GPUs
			if left < 0 || sb.Host(host).Fault != nil {
				continue
			}
			hasOthers := !r.Slice.IsSet() && (tx.WorkOn(host) != nil || len(tx.InstancesOn(host)) > len(consumers))
			if cost := left + bit.Of(hasOthers)*state.MaxCount; cost < least {
				best, least = model.Slot{SubBlock: share.SubBlock, Host: host}, cost
			}
		}
	}
	if best.Host == "" {
		return false
	}
	consume(tx, in, r, best)
	return true
}

// hasRoomOn reports whether a reservation has a host, or a slice of it, that no instance of its own has.
func hasRoomOn(s *state.State, r *model.Reservation, at model.Slot) bool {
	share, count := s.BookingOf(r).Share(at.SubBlock), 0
	for i := 0; share != nil && i < len(share.Hosts); i++ {
		count += bit.Of(share.Hosts[i] == at.Host)
	}
	return count > len(s.ConsumersOn(r, at.Host)) && s.SubBlockOf(at.Host).Host(at.Host).Fault == nil
}

// joinSpotSlices puts a spot slice beside others, on the host that it fills most.
func joinSpotSlices(tx *state.Tx, in *model.Instance) bool {
	var beside *model.Instance
	least := math.MaxInt
	for host := range tx.Index.Sliced.SpotHosts.Under("") {
		others, sb := tx.InstancesOn(host), tx.SubBlockOf(host)
		left := in.Slice.HostGPUs() - model.GPUsOf(others) - in.Spec.GPUs
		if sb.Pool == in.Pool() && 0 <= left && left < least && sb.Allocatable(sb.Host(host)) && !isClosed(sb, host) {
			beside, least = others[0], left
		}
	}
	if beside != nil {
		in.SubBlock, in.Host, in.Lender = beside.SubBlock, beside.Host, beside.Lender
	}
	return beside != nil
}
