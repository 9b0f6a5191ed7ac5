package view

import (
	"cmp"

	"github.com/berth/berth/internal/base/bit"
	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/planner"
	"github.com/berth/berth/internal/core/zone/model"
	"github.com/berth/berth/internal/core/zone/state"
)

// Picked is a sub-block in which to run Count instances of a job.
type Picked struct {
	View        SubBlock
	Count, Free int
}

// Pick chooses a reservation's sub-blocks for a job, by the planner's best fit. It
// takes those with no fault and no maintenance ahead if they are enough, and never one
// whose interconnect is down.
func Pick(s *state.State, at model.Target, count int) ([]Picked, error) {
	found, err := Find(s, at)
	if err := cmp.Or(err, problem.CheckRange("count", count, 1, state.MaxCount)); err != nil {
		return nil, err
	}
	if !found.Reservation.SpecificOnly {
		const why = "Reservation '%s' is consumed automatically, so an instance cannot name its sub-blocks."
		return nil, problem.New(problem.KindState, why, found.Reservation.Name)
	}
	var views []SubBlock
	for _, block := range found.View.Blocks {
		views = append(views, block.SubBlocks...)
	}
	total, h := 0, holdingOf(s, found.View.Booking)
	for _, flawless := range []bool{true, false} {
		var sizes [][]int
		var free []int
		total = 0
		for _, block := range found.View.Blocks {
			for _, v := range block.SubBlocks {
				n := h.ready(v) * bit.Of(!flawless || !v.Degraded && v.Maintenance.Next == nil)
				free = append(free, n)
				total += n
			}
			sizes = append(sizes, free[len(free)-len(block.SubBlocks):])
		}
		var picks []Picked
		job := planner.Request{Count: count, Window: timeline.Window{End: 1}}
		for _, share := range planner.NewPool(sizes, planner.Spares{}).Fit(job) {
			picks = append(picks, Picked{views[share.SubBlock], share.Count, free[share.SubBlock]})
		}
		if picks != nil {
			return picks, nil
		}
	}
	const tooFew = "Reservation '%s' has %d healthy, free hosts, and the job needs %d."
	return nil, problem.New(problem.KindState, tooFew, found.Reservation.Name, total, count)
}

// ready counts the hosts or slices that work, run nothing but spot instances, and are not being maintained.
func (h holding) ready(v SubBlock) (n int) {
	for name, count := range v.Share.EachHost {
		host, status := v.SubBlock.Host(name), h.hostStatus(v.SubBlock, name, count)
		next := UpcomingOn(v.SubBlock, host, timeline.Forever)
		if v.SubBlock.Allocatable(host) && (next == nil || !next.Ongoing) && !h.s.UseOf(name, h.tenants).Borrowed {
			n += max(0, status.assured-status.used)
		}
	}
	return n
}
