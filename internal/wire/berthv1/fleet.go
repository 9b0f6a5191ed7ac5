// Package berthv1 holds the wire types of /berth/v1, the API for what Compute Engine
// has no method for. Times are RFC 3339 in UTC. Durations are written like 1d2h30m.
package berthv1

import (
	"fmt"

	"github.com/berth/berth/internal/core/catalog"
	"github.com/berth/berth/internal/wire/inventory"
)

// Empty is a request or response with nothing in it.
type Empty struct{}

// List is the response of every list.
type List[T any] struct {
	Items         []T    `json:"items"`
	NextPageToken string `json:"nextPageToken,omitempty"`
}

// InZone narrows a list to one zone.
type InZone struct {
	Zone string `json:"zone,omitempty"`
}

// Import makes the fleet what the groups say, whole or not at all.
type Import struct {
	Groups []inventory.Group `json:"groups"`
	// Remove takes out the hosts of the groups' zones that are not listed.
	Remove bool `json:"remove,omitempty"`
	// MachineType, if set, is the only pool that the groups speak for.
	MachineType string `json:"machineType,omitempty"`
	// Within, if set, is a list with ranges of the only hosts that may be removed for not being listed.
	Within string `json:"within,omitempty"`
	// Skipped holds lists of hosts that stay though they are not listed.
	Skipped []string `json:"skipped,omitempty"`
}

// ImportOf returns the import of a file that was read with some options.
func ImportOf(file *inventory.File, o inventory.Options, remove bool) Import {
	return Import{Groups: file.Groups, Remove: remove, MachineType: o.MachineType, Within: file.Within, Skipped: file.Skipped}
}

// FleetChange is what an import changes.
type FleetChange struct {
	Added     int `json:"added"`
	Moved     int `json:"moved"`
	Removed   int `json:"removed"`
	Unchanged int `json:"unchanged"`
	// Unlisted counts the hosts that stay though the import lacks them.
	Unlisted int          `json:"unlisted"`
	Changes  []HostChange `json:"changes"`
	Impact   Impact       `json:"harm"`
	// MachineTypes is those that the import adds to the catalog.
	MachineTypes []catalog.MachineType `json:"machineTypes,omitempty"`
}

// AddedTypes returns a sentence for each machine type that the import adds.
func (c FleetChange) AddedTypes() (sentences []string) {
	for _, m := range c.MachineTypes {
		const text = "Added machine type %s: gpus=%d gpu=%s cpus=%d memoryGb=%.0f."
		sentences = append(sentences, fmt.Sprintf(text, m.Name, m.GPUs, m.GPU, m.CPUs, m.MemoryGB))
	}
	return sentences
}

// HostChange is hosts to which an import does the same. A place is written CLUSTER/BLOCK/SUB_BLOCK/MACHINE_TYPE.
type HostChange struct {
	Change string `json:"change" enum:"ADDED MOVED REMOVED UNLISTED"`
	Zone   string `json:"zone"`
	Hosts  string `json:"hosts"`
	From   string `json:"from,omitempty"`
	To     string `json:"to,omitempty"`
}

// Impact is what a change to the fleet does to tenants.
type Impact struct {
	// Mended lists the bookings that were given other hosts or another plan.
	Mended []Booking `json:"mended,omitempty"`
	// Short lists those that lack more hosts than they did, or may by their start.
	Short []Booking `json:"short,omitempty"`
	// Spread lists the dense ones whose hosts no longer lie within the promised shape.
	Spread []Booking `json:"spread,omitempty"`
	// Stopped lists the instances, as PROJECT/NAME, that lost their host and found no other.
	Stopped []string `json:"stopped,omitempty"`
}

// Hosts names hosts. Each may be a list with ranges.
type Hosts struct {
	Hosts []string `json:"hosts"`
}

// MachineTypes extends the catalog.
type MachineTypes struct {
	MachineTypes []catalog.MachineType `json:"machineTypes"`
}

// Imported counts the machine types that were added, and those that were there already.
type Imported struct {
	Added     int `json:"added"`
	Unchanged int `json:"unchanged"`
}

// Host is one machine, with what it is doing now.
type Host struct {
	Name        string `json:"name"`
	Zone        string `json:"zone"`
	Cluster     string `json:"cluster"`
	Block       string `json:"block"`
	SubBlock    string `json:"subBlock"`
	MachineType string `json:"machineType"`
	Health      string `json:"health" enum:"HEALTHY DEGRADED"`
	// Interconnect is the health of its sub-block's links.
	Interconnect string `json:"interconnect" enum:"HEALTHY DEGRADED"`
	Maintenance  string `json:"maintenance,omitempty" enum:"PENDING ONGOING"`
	// Project owns the reservation or, outside one, the instance.
	Project     string `json:"project,omitempty"`
	Reservation string `json:"reservation,omitempty"`
	Instance    string `json:"instance,omitempty"`
	// ServiceState is absent for a host in service.
	ServiceState string `json:"standing,omitempty" enum:"DRAINED RETIRED"`
	// Busy is true if a scheduler last saw jobs on it.
	Busy bool `json:"busy,omitempty"`
	// Turnaround is true while the host rests between bookings.
	Turnaround bool `json:"turnaround,omitempty"`
	// Slices holds what is booked of a host that is shared out. A tenant sees only its own.
	Slices []HostSlices `json:"slices,omitempty"`
	// Borrowed is true while its holder lends it, and preemptible work runs on it.
	Borrowed bool `json:"borrowed,omitempty"`
}

// HostSlices is one booking's slices of a host.
type HostSlices struct {
	Project     string `json:"project"`
	Name        string `json:"name"`
	MachineType string `json:"machineType"`
	Count       int    `json:"count"`
	// GPUs is how many they have together.
	GPUs int `json:"gpus"`
}

// Pool is one zone's hosts of one machine type.
type Pool struct {
	Zone        string `json:"zone"`
	MachineType string `json:"machineType"`
	Hosts       int    `json:"hosts"`
	Failed      int    `json:"failed"`
	// ForSale is how many hosts are for sale at this instant.
	ForSale  int          `json:"forSale"`
	Settings PoolSettings `json:"settings"`
	// SliceTypes holds the machine types that it sells as slices.
	SliceTypes []string `json:"sliceTypes,omitempty"`
	// Advice is present once the pool has a week of history.
	Advice *SpareAdvice `json:"advice,omitempty"`
	// LeadTimeAuto means that no operator has set the lead time, and it follows the scheduler.
	LeadTimeAuto bool `json:"leadTimeAuto,omitempty"`
}

// SpareAdvice is how many spares would have covered every failed host for 95% of a pool's history.
type SpareAdvice struct {
	// SparesPerPool will do unless bookings are dense. Those need SparesPerBlock instead, with healWithin set to block.
	SparesPerPool  int `json:"sparesPerPool"`
	SparesPerBlock int `json:"sparesPerBlock"`
	HistoryDays    int `json:"historyDays"`
}

// Auto is the LeadTime that follows the scheduler.
const Auto = "auto"

// The values of HealWithin.
const (
	WithinRack  = "rack"
	WithinBlock = "block"
)

// PoolSettings is how a pool is run. An update changes only the fields that it has.
type PoolSettings struct {
	Turnaround string `json:"turnaround,omitempty"`
	// LeadTime reads as the one in force. Setting it to auto has it follow the scheduler, as it does at first.
	LeadTime   string `json:"leadTime,omitempty"`
	SettleTime string `json:"settleTime,omitempty"`
	EndNotice  string `json:"endNotice,omitempty"`
	IdleNotice string `json:"idleNotice,omitempty"`
	// ClearAfter is the notice that foreign work on a booking's hosts gets before a sync removes it, or off.
	ClearAfter        string `json:"clearAfter,omitempty"`
	SparesPerSubBlock *int   `json:"sparesPerSubBlock,omitempty"`
	SparesPerBlock    *int   `json:"sparesPerBlock,omitempty"`
	SparesPerPool     *int   `json:"sparesPerPool,omitempty"`
	FailureCapPercent *int   `json:"failureCapPercent,omitempty"`
	// PricePerGPUHour holds from when it is set. Zero is no price.
	PricePerGPUHour *float64 `json:"pricePerGpuHour,omitempty"`
	// Slices lets tenants book 1, 2 or 4 GPUs of a host, and so share one.
	Slices *bool `json:"slices,omitempty"`
	// ReleaseIdle is how long a reservation with an end may be unused before it is warned and then ended, or off.
	ReleaseIdle string `json:"releaseIdle,omitempty"`
	// Projects holds the only ones that may book. An empty list lets all.
	Projects *[]string `json:"projects,omitempty"`
	// BookablePercent is the most of its working, open hosts that are booked at any time. The rest are left to the batch queue.
	BookablePercent *int `json:"bookablePercent,omitempty"`
	// LateCancel is how far ahead the hours of a booking that has not started stay charged when its owner gives them back, or off.
	LateCancel string `json:"lateCancel,omitempty"`
	// Horizon is how far ahead a booking may start, and LongestBooking how long it may last. Either may be off.
	Horizon        string `json:"horizon,omitempty"`
	LongestBooking string `json:"longestBooking,omitempty"`
	// HealWithin is how far a dense booking goes for a host in place of a failed one.
	HealWithin string `json:"healWithin,omitempty" enum:"rack block"`
}

// HealthChange names hosts, and sub-blocks whose interconnect is meant. A host may be a list with ranges.
type HealthChange struct {
	Hosts     []string `json:"hosts,omitempty"`
	SubBlocks []string `json:"subBlocks,omitempty"`
	Reason    string   `json:"reason,omitempty"`
}

// HealthOutcome is what the zone's bookings are left with after a change of health.
type HealthOutcome struct {
	// Mended lists the bookings that were given other hosts or another plan.
	Mended []Booking `json:"mended"`
	AtRisk []Booking `json:"atRisk"`
}

// HealthFeed is a batch of reports from monitoring.
type HealthFeed struct {
	Reports []HealthReport `json:"reports"`
}

// HealthReport is about a host, or about a sub-block's interconnect.
type HealthReport struct {
	Host     string `json:"host,omitempty"`
	SubBlock string `json:"subBlock,omitempty"`
	Health   string `json:"health" enum:"HEALTHY DEGRADED"`
	Reason   string `json:"reason,omitempty"`
}

// FeedOutcome counts what became of a batch.
type FeedOutcome struct {
	Changed  int `json:"changed"`
	Held     int `json:"held"`
	Flapping int `json:"flapping"`
}

// Alert is a host, an interconnect, a reservation, a sync or a timed event that needs, or may soon need, an operator.
type Alert struct {
	Zone     string `json:"zone"`
	Host     string `json:"host,omitempty"`
	SubBlock string `json:"subBlock"`
	State    string `json:"state" enum:"HELD FLAPPING SETTLING RECOVERING FAILED OCCUPIED UNENFORCED STALLED CLOSED"`
	Since    string `json:"since"`
	Source   string `json:"source" enum:"operator feed tenant sync clock"`
	Reason   string `json:"reason,omitempty"`
	// Reservation is PROJECT/NAME, for one that is not delivered.
	Reservation string `json:"reservation,omitempty"`
	// Subject is the host, the reservation or what a timed event is for, or else the word interconnect or sync.
	Subject string `json:"subject"`
}

// MaintenancePlan schedules maintenance on exactly one of hosts, a sub-block or a block.
type MaintenancePlan struct {
	Hosts     []string `json:"hosts,omitempty"`
	SubBlock  string   `json:"subBlock,omitempty"`
	Block     string   `json:"block,omitempty"`
	Type      string   `json:"type,omitempty" enum:"SCHEDULED UNSCHEDULED"`
	Reasons   []string `json:"reasons,omitempty"`
	StartTime string   `json:"startTime"`
	EndTime   string   `json:"endTime"`
}

// Maintenance is work that is pending or ongoing.
type Maintenance struct {
	ID        string   `json:"id"`
	Zone      string   `json:"zone"`
	Status    string   `json:"status" enum:"PENDING ONGOING"`
	Type      string   `json:"type"`
	Reasons   []string `json:"reasons,omitempty"`
	StartTime string   `json:"startTime"`
	EndTime   string   `json:"endTime"`
	// Hosts is a list with ranges.
	Hosts         string    `json:"hosts"`
	PendingHosts  int       `json:"pendingHosts"`
	OngoingHosts  int       `json:"ongoingHosts"`
	Interconnects []string  `json:"interconnects,omitempty"`
	Touches       []Booking `json:"touches"`
}

// Off takes the place of a duration in a setting that is turned off.
const Off = "off"

// Drain takes hosts off sale. With a start or an end it closes them for that time, and bookings are planned round it.
type Drain struct {
	Hosts     []string `json:"hosts"`
	StartTime string   `json:"startTime,omitempty"`
	EndTime   string   `json:"endTime,omitempty"`
	Reason    string   `json:"reason,omitempty"`
}
