package zone

import (
	"cmp"
	"slices"
	"time"

	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/planner"
)

// kindSettings is the kind under which a pool's settings are stored.
const kindSettings = "poolSettings"

const maxSetting = 90 * 24 * time.Hour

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
func (p *PoolSettings) Identity() (kind, key string) { return kindSettings, string(p.Pool) }

// Settings returns a pool's settings, or the defaults.
func (s *State) Settings(pool PoolID) PoolSettings {
	p := PoolSettings{Pool: pool, SettleTime: 5 * time.Minute, FailureCap: 10}
	set(&p, s.settings.Get(string(pool)))
	p.EndNotice, p.IdleNotice = cmp.Or(p.EndNotice, timeline.Day), cmp.Or(p.IdleNotice, timeline.Day)
	return p
}

// Configure replaces a pool's settings. Spares come out of what is still for sale,
// so no booking loses by them.
func (tx *Tx) Configure(p PoolSettings) error {
	if tx.env.Catalog.Type(p.Pool.MachineType()) != nil {
		if err := tx.usePool(p.Pool); err != nil {
			return err
		}
	}
	if tx.pools[p.Pool] == nil {
		return problem.Invalid("machineType", p.Pool, "Zone %s has no hosts of that type.", tx.Name)
	}
	span := func(field string, d time.Duration) error {
		if d < 0 || d > maxSetting {
			return problem.Invalid(field, d, "Must be between zero and 90 days.")
		}
		return nil
	}
	if err := cmp.Or(
		span("turnaround", p.Turnaround), span("leadTime", p.LeadTime), span("settleTime", p.SettleTime),
		span("endNotice", p.EndNotice), span("idleNotice", p.IdleNotice),
		problem.CheckRange("sparesPerSubBlock", p.Spares.PerSubBlock, 0, MaxSubBlockHosts),
		problem.CheckRange("sparesPerPool", p.Spares.PerPool, 0, MaxCount),
		problem.CheckRange("failureCapPercent", p.FailureCap, 0, 100),
	); err != nil {
		return err
	}
	old := tx.Settings(p.Pool)
	tx.put(&p)
	if p.LeadTime != old.LeadTime {
		tx.retime(p)
	}
	if p.EndNotice != old.EndNotice || p.IdleNotice != old.IdleNotice {
		for w := range tx.watches.Under("") {
			tx.unwatched = append(tx.unwatched, w.Key)
		}
	}
	return nil
}

// retime applies a new lead time. Bookings must be named in start order, or counts
// would no longer prove that hosts can be found, so those now too far off lose their names.
func (tx *Tx) retime(p PoolSettings) {
	for _, old := range slices.Collect(tx.bookings.Under("")) {
		if old.Pool != p.Pool || old.Stage == Started {
			continue
		}
		b := old.clone()
		b.NameAt = b.Window.Start.Add(-p.LeadTime)
		if b.NameAt > tx.Now {
			b = b.unnamed()
		}
		tx.put(b)
	}
}
