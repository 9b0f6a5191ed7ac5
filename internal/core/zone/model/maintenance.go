package model

import "github.com/berth/berth/internal/base/timeline"

// The types of maintenance, spelled as the API spells them.
const (
	Scheduled   = "SCHEDULED"
	Unscheduled = "UNSCHEDULED"
	// Multiple sums up tasks of both types.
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

// Due returns when the task next changes: its start, or its end once it is ongoing.
func (task *MaintenanceTask) Due() timeline.Time {
	if task.Ongoing {
		return task.Window.End
	}
	return task.Window.Start
}

// Split takes the chosen hosts out of the task, and returns them as a task of their own.
func (task *MaintenanceTask) Split(chosen func(host string) bool) MaintenanceTask {
	part := *task
	part.Hosts, part.Interconnect = nil, false
	all := task.Hosts
	task.Hosts = nil
	for _, host := range all {
		if chosen(host) {
			part.Hosts = append(part.Hosts, host)
		} else {
			task.Hosts = append(task.Hosts, host)
		}
	}
	return part
}
