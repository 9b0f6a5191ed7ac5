package calendar

import (
	"fmt"
	"slices"

	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/zone/model"
	"github.com/berth/berth/internal/core/zone/state"
)

// HoldForTurnaround holds hosts that b has given up for its turnaround, unless they were taken over.
func HoldForTurnaround(tx *state.Tx, b *model.Booking, slots []model.Slot) {
	restAfter(tx, b.Holder.Project, b, slots)
}

func restAfter(tx *state.Tx, project string, b *model.Booking, slots []model.Slot) {
	if b.Turnaround == 0 || b.Stage != model.Started {
		return
	}
	w := timeline.Window{Start: tx.Now, End: min(tx.Now.Add(b.Turnaround), b.Occupied().End)}
	holder := newHolder(tx.State, model.TurnaroundHolder, fmt.Sprint(b.Key(), int64(tx.Now)))
	turnaround := &model.Booking{
		ID: tx.NewBookingID(holder), Holder: holder, Pool: b.Pool, Window: w,
		Stage: model.Started, KeepsFailed: true,
	}
	if b.PaidTurnaround > 0 {
		turnaround.After = project
	}
	p := tx.Calendars[b.Pool]
	for _, group := range bySubBlock(slots) {
		name := group[0].SubBlock
		hosts := slices.DeleteFunc(tx.FreeHosts(tx.SubBlock(b.Pool, name), w), func(host string) bool {
			return !slices.Contains(group, model.Slot{SubBlock: name, Host: host})
		})
		if n := min(len(hosts), p.Slack(p.IndexOf[name], w)); n > 0 {
			turnaround.Plan = append(turnaround.Plan, model.Share{SubBlock: name, Count: n, Hosts: hosts[:n]})
		}
	}
	if len(turnaround.Plan) > 0 {
		tx.Put(turnaround)
	}
}
