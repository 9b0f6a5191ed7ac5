package model

import "github.com/berth/berth/internal/base/timeline"

// The types of maintenance, spelled as the API spells them.
const (
	Scheduled   = "SCHEDULED"
	Unscheduled = "UNSCHEDULED"
	// Multiple sums up work of both types.
	Multiple = "MULTIPLE"
)

// MaintenanceTask is one sub-block's part of a maintenance. When a tenant starts some of it
// early, it splits in two with the same ID.
type MaintenanceTask struct {
	ID      string          `json:"id"`
	Type    string          `json:"type"`
	Reasons []string        `json:"reasons,omitempty"`
	Window  timeline.Window `json:"window"`
	Ongoing bool            `json:"ongoing,omitempty"`
	Hosts   []string        `json:"hosts,omitempty"`
	// Interconnect means that the links between the hosts are maintained too.
	Interconnect bool `json:"interconnect,omitempty"`
}

func (w *MaintenanceTask) Due() timeline.Time {
	if w.Ongoing {
		return w.Window.End
	}
	return w.Window.Start
}

// Split takes the chosen hosts out of w, and returns them as work of their own.
func (w *MaintenanceTask) Split(chosen func(host string) bool) MaintenanceTask {
	part, all := *w, w.Hosts
	part.Hosts, part.Interconnect, w.Hosts = nil, false, nil
	for _, host := range all {
		if chosen(host) {
			part.Hosts = append(part.Hosts, host)
		} else {
			w.Hosts = append(w.Hosts, host)
		}
	}
	return part
}
