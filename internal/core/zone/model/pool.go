package model

import (
	"slices"
	"time"

	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/planner"
)

// PoolSettingsKind is the kind under which a pool's settings are stored.
const PoolSettingsKind = "poolSettings"

// PoolID names a pool within its zone. Hosts, bookings and settings belong to a pool, and
// a tenant asks for a machine type. Only PoolFor and MachineType lead from one to the other.
type PoolID string

// PoolFor returns the pool whose hosts are of a machine type. A slice's is in its Slice.
func PoolFor(machineType string) PoolID { return PoolID(machineType) }

// MachineType returns the type of the pool's hosts.
func (p PoolID) MachineType() string { return string(p) }

// PoolSettings is how an operator runs one pool.
type PoolSettings struct {
	Pool PoolID `json:"pool"`
	// Turnaround keeps hosts idle after a booking. A booking keeps the value it was granted with.
	Turnaround time.Duration `json:"turnaround,omitempty"`
	// LeadTime is how long before its start a booking's hosts get names. With nil, it follows WorkLength.
	LeadTime *time.Duration `json:"leadTime,omitempty"`
	// WorkLength holds, by scheduler, the longest that work there may run, or else is seen to.
	WorkLength map[string]time.Duration `json:"workLength,omitempty"`
	// WorkShorterSince is when work was first seen to be shorter than that, if it has been ever since.
	WorkShorterSince timeline.Time `json:"workShorterSince,omitempty"`
	// Projects holds, sorted, the only ones that may book. With none, all may.
	Projects []string       `json:"projects,omitempty"`
	Spares   planner.Spares `json:"spares,omitzero"`
	// Horizon is how far ahead a booking may start, and Longest how long it may last. Zero is no limit.
	Horizon time.Duration `json:"horizon,omitempty"`
	Longest time.Duration `json:"longest,omitempty"`
	// LateCancel is how far ahead the hours of a booking that has not started stay charged when its owner gives them back.
	LateCancel time.Duration `json:"lateCancel,omitempty"`
	// SettleTime is how long a feed's report must stand before Berth acts on it.
	SettleTime time.Duration `json:"settleTime"`
	// FailureCap is the percentage of the pool that feeds and tenants may fail
	// without an operator.
	FailureCap int `json:"failureCap"`
	// EndNotice is how long before a reservation's end webhooks are told, and IdleNotice
	// how long it must have been unused. Zero is a day.
	EndNotice  time.Duration `json:"endNotice,omitempty"`
	IdleNotice time.Duration `json:"idleNotice,omitempty"`
	// ClearAfter is the notice that foreign work on a booking's hosts gets before it is removed. With nil, none ever is.
	ClearAfter *time.Duration `json:"clearAfter,omitempty"`
	Prices     Prices         `json:"prices,omitempty"`
	// Slices lets tenants book parts of a host, and so share one.
	Slices bool `json:"slices,omitempty"`
	// ReleaseIdle is how long a reservation with an end may be unused before it is warned, and then ended. Zero is for ever.
	ReleaseIdle time.Duration `json:"releaseIdle,omitempty"`
	// HealInBlock lets a dense booking that finds no host in its sub-blocks take one elsewhere in its blocks.
	HealInBlock bool `json:"healInBlock,omitempty"`
}

// IsOpenTo reports whether a project may book. A search for nobody in particular may.
func (p PoolSettings) IsOpenTo(project string) bool {
	return p.Projects == nil || project == "" || slices.Contains(p.Projects, project)
}

// Lead returns the lead time that is in force. No work that starts before it can run into a booking.
func (p PoolSettings) Lead() (lead time.Duration) {
	// This gives a sync time to hear of the hosts, and a scheduler time to stop work that has run out.
	const margin = 2 * time.Minute
	if p.LeadTime != nil {
		return *p.LeadTime
	}
	for _, length := range p.WorkLength {
		lead = max(lead, length+margin)
	}
	return lead
}

// NameAhead returns how long before its start a booking's hosts get names. Work can be warned only once they have.
func (p PoolSettings) NameAhead() time.Duration {
	if p.ClearAfter == nil {
		return p.Lead()
	}
	return max(p.Lead(), *p.ClearAfter)
}

// NoticeOfEnd returns how long before its end the holder of a booking is told. A short one would otherwise hear at its start.
func (p PoolSettings) NoticeOfEnd(w timeline.Window) time.Duration {
	if length := w.End.Sub(w.Start); w.End != timeline.Forever && p.EndNotice > length/4*3 {
		return (length / 4).Truncate(time.Second)
	}
	return p.EndNotice
}

// Identity implements record.Record.
func (p *PoolSettings) Identity() (kind, key string) { return PoolSettingsKind, string(p.Pool) }

// WithoutBuyer returns a pool's projects once one of them has been deleted.
// With no buyer left the pool would be open to all, so a name that no project can have takes the place.
func WithoutBuyer(projects []string, deleted string) []string {
	projects = slices.Clone(projects)
	if i := slices.Index(projects, deleted); i >= 0 {
		projects[i] += " (deleted)"
	}
	return projects
}
