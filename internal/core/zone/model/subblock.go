package model

import (
	"slices"
	"strings"

	"github.com/berth/berth/internal/base/timeline"
)

// SubBlockKind is the kind under which a sub-block is stored.
const SubBlockKind = "subBlock"

// SubBlockKey returns the key of a pool's sub-block. With no name it is the prefix of a pool's keys.
func SubBlockKey(pool PoolID, name string) string { return string(pool) + "/" + name }

// SubBlock is the hosts of one pool in one rack or NVLink domain, with
// their health, maintenance and closures. A rack with hosts of several pools is one record per pool.
type SubBlock struct {
	Name    string `json:"name"`
	Pool    PoolID `json:"pool"`
	Block   string `json:"block"`
	Cluster string `json:"cluster"`
	// Hosts is in natural name order.
	Hosts []Host `json:"hosts"`
	// Interconnect is the health of the links between the hosts.
	Interconnect Health            `json:"interconnect,omitzero"`
	Maintenance  []MaintenanceTask `json:"work,omitempty"`
	Closures     []Closure         `json:"closures,omitempty"`
	// Vacated counts hosts that an import took away, for as long as a promise rests on them.
	Vacated int `json:"vacated,omitempty"`
}

// Identity implements record.Record.
func (sb *SubBlock) Identity() (kind, key string) { return SubBlockKind, sb.Key() }

// Key returns the text under which the sub-block is stored.
func (sb *SubBlock) Key() string { return SubBlockKey(sb.Pool, sb.Name) }

// Clone returns a copy whose hosts, maintenance tasks and closures may be changed. What they point to is still the original's.
func (sb *SubBlock) Clone() *SubBlock {
	c := *sb
	c.Hosts, c.Maintenance, c.Closures = slices.Clone(sb.Hosts), slices.Clone(sb.Maintenance), slices.Clone(sb.Closures)
	return &c
}

// Host returns the named host, or nil.
func (sb *SubBlock) Host(name string) *Host {
	for i := range sb.Hosts {
		if sb.Hosts[i].Name == name {
			return &sb.Hosts[i]
		}
	}
	return nil
}

// Allocatable reports whether a host can be handed out. With the interconnect down, none can.
func (sb *SubBlock) Allocatable(h *Host) bool {
	return h.Fault == nil && h.ServiceState == InService && sb.Interconnect.Fault == nil
}

// Size counts the hosts that are not retired.
func (sb *SubBlock) Size() (n int) {
	for i := range sb.Hosts {
		if sb.Hosts[i].ServiceState != Retired {
			n++
		}
	}
	return n
}

// Usable counts the hosts that can be handed out.
func (sb *SubBlock) Usable() int {
	n := 0
	for i := range sb.Hosts {
		if sb.Allocatable(&sb.Hosts[i]) {
			n++
		}
	}
	return n
}

// Impaired reports whether any host cannot be handed out, now or at some later time, or was taken away from under a promise.
func (sb *SubBlock) Impaired() bool {
	return sb.Interrupted() || sb.Usable() < len(sb.Hosts)+sb.Vacated
}

// SameLayout reports whether two sub-blocks are in one block, with the same hosts and as many of them retired.
func (sb *SubBlock) SameLayout(o *SubBlock) bool {
	sameName := func(a, b Host) bool { return a.Name == b.Name }
	return sb.Block == o.Block && sb.Size() == o.Size() && slices.EqualFunc(sb.Hosts, o.Hosts, sameName)
}

// Parts returns the health of the interconnect and of each host.
func (sb *SubBlock) Parts() []*Health {
	all := append(make([]*Health, 0, 1+len(sb.Hosts)), &sb.Interconnect)
	for i := range sb.Hosts {
		all = append(all, &sb.Hosts[i].Health)
	}
	return all
}

// Location returns where a host of the sub-block stands.
func (sb *SubBlock) Location(host string) Location {
	return Location{Host: host, Cluster: sb.Cluster, Block: sb.Block, SubBlock: sb.Name, MachineType: sb.Pool.MachineType()}
}

// AdvanceMaintenance starts the tasks whose time has come, and drops those that are over.
func (sb *SubBlock) AdvanceMaintenance(now timeline.Time) {
	for i := range sb.Maintenance {
		sb.Maintenance[i].Ongoing = sb.Maintenance[i].Window.Start <= now
	}
	sb.DropMaintenance(func(task MaintenanceTask) bool { return task.Window.End <= now })
}

// DropMaintenance removes the chosen tasks, and any that have nothing left in them.
func (sb *SubBlock) DropMaintenance(chosen func(MaintenanceTask) bool) {
	kept := slices.DeleteFunc(sb.Maintenance, func(task MaintenanceTask) bool {
		empty := len(task.Hosts) == 0 && !task.Interconnect
		return empty || chosen(task)
	})
	// With no tasks left the list is nil, as it is when read back from the store.
	sb.Maintenance = append([]MaintenanceTask(nil), kept...)
}

// HasMaintenance reports whether the host has any in the window.
func (sb *SubBlock) HasMaintenance(host string, during timeline.Window) bool {
	return sb.Interrupted() && sb.Availability(host).Maintained(during) > 0
}

// Host is one machine. It runs at most one instance, or as many slices as it has room for.
type Host struct {
	Name         string       `json:"name"`
	ServiceState ServiceState `json:"standing,omitempty"`
	Health
}

// ServiceState is whether an operator lets a host be used.
type ServiceState string

// A drained host is not handed out, but stays with whoever has it by name. A retired
// one is taken from them too. It stays listed, so that an import does not bring it back.
const (
	InService ServiceState = ""
	Drained   ServiceState = "DRAINED"
	Retired   ServiceState = "RETIRED"
)

// Location is where a host stands, as a fleet file gives it. What it leaves empty stays as it
// is in the fleet, or gets a name after the zone.
type Location struct {
	Host, Cluster, Block, SubBlock, MachineType string
	// BlockUnnamed means that Block only tells which sub-blocks belong together. A block that they are in already keeps its name.
	BlockUnnamed bool
}

// StandInSubBlock names the sub-block of a host that has no rack. A sub-block lies in one block, so each block has its own.
func (l Location) StandInSubBlock() string { return strings.TrimPrefix(l.Block+"-"+l.MachineType, "-") }
