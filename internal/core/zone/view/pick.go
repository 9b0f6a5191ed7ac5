package view

import (
	"cmp"
	"slices"

	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/planner"
	"github.com/berth/berth/internal/core/zone"
	"github.com/berth/berth/internal/core/zone/model"
)

// Picked is a sub-block in which to run Count instances of a job.
type Picked struct {
	View        SubBlock
	Count, Free int
}

// Pick chooses a reservation's sub-blocks for a job, by the planner's best fit. It
// takes those with no fault and no maintenance ahead if they are enough, and never one
// whose interconnect is down.
func Pick(s *zone.State, at model.Target, count int) ([]Picked, error) {
	found, err := Find(s, at)
	if err := cmp.Or(err, problem.CheckRange("count", count, 1, zone.MaxCount)); err != nil {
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
	total := 0
	for _, flawless := range []bool{true, false} {
		var sizes [][]int
		var free []int
		total = 0
		for _, block := range found.View.Blocks {
			for _, v := range block.SubBlocks {
				n := ready(s, v) * btoi(!flawless || !v.Degraded && v.Maintenance.Next == nil)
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

// ready counts the hosts that work, run nothing and are not being maintained.
func ready(s *zone.State, v SubBlock) (n int) {
	for _, name := range v.Share.Hosts {
		h := v.SubBlock.Host(name)
		next := UpcomingOn(v.SubBlock, h, timeline.Forever)
		idle := s.InstanceOn(name) == nil && !slices.Contains(v.Share.Busy, name) && s.WorkOn(name) == nil
		n += btoi(v.SubBlock.Allocatable(h) && idle && (next == nil || !next.Ongoing))
	}
	return n
}
