package model

import (
	"time"

	"github.com/berth/berth/internal/core/planner"
)

// PoolSettingsKind is the kind under which a pool's settings are stored.
const PoolSettingsKind = "poolSettings"

// PoolID names a pool within its zone. Hosts, bookings and settings belong to a pool, and
// a tenant asks for a machine type. Only PoolFor and MachineType lead from one to the other.
type PoolID string

// PoolFor returns the pool that has the hosts for a machine type.
func PoolFor(machineType string) PoolID { return PoolID(machineType) }

// MachineType returns the type of the pool's hosts.
func (p PoolID) MachineType() string { return string(p) }

// PoolSettings is how an operator runs one pool.
type PoolSettings struct {
	Pool PoolID `json:"pool"`
	// Turnaround keeps hosts idle after a booking. A booking keeps the value it was granted with.
	Turnaround time.Duration `json:"turnaround,omitempty"`
	// LeadTime is how long before its start a booking's hosts get names.
	LeadTime time.Duration  `json:"leadTime,omitempty"`
	Spares   planner.Spares `json:"spares,omitzero"`
	// SettleTime is how long a feed's report must stand before Berth acts on it.
	SettleTime time.Duration `json:"settleTime"`
	// FailureCap is the percentage of the pool that feeds and tenants may fail
	// without an operator.
	FailureCap int `json:"failureCap"`
	// EndNotice is how long before a reservation's end webhooks are told, and IdleNotice
	// how long it must have been unused. Zero is a day.
	EndNotice  time.Duration `json:"endNotice,omitempty"`
	IdleNotice time.Duration `json:"idleNotice,omitempty"`
}

// Identity implements record.Record.
func (p *PoolSettings) Identity() (kind, key string) { return PoolSettingsKind, string(p.Pool) }
