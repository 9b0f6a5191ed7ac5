package view

import (
	"cmp"

	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/zone/model"
)

// Available counts the hosts that could take new work: those that are assured, and not in use.
func (status *Status) Available() int { return status.Assured - (status.InUse - status.UnassuredInUse) }

// GroupWindow returns when the next maintenance is, if there is one and the reservation's hosts have it together.
func (m *MaintenanceSummary) GroupWindow(r *model.Reservation) (w timeline.Window, shared bool) {
	if m.Next == nil || cmp.Or(r.Maintenance.Scheduling, model.Grouped) != model.Grouped {
		return w, false
	}
	return m.Next.Window, true
}
