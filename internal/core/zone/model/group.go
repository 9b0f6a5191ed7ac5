package model

import (
	"encoding/json"
	"time"

	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/base/record"
	"github.com/berth/berth/internal/base/timeline"
)

// The kinds under which groups and their resize requests are stored.
const (
	GroupKind         = "instanceGroup"
	ResizeRequestKind = "resizeRequest"
)

// Distribution is how a regional group's instances are dealt to its zones.
type Distribution string

// The distributions. All but Even go where there is room.
const (
	Even       Distribution = "EVEN"
	Balanced   Distribution = "BALANCED"
	AnyZones   Distribution = "ANY"
	SingleZone Distribution = "ANY_SINGLE_ZONE"
)

// Group is a managed instance group. A regional one has the same record in each of its zones, so that
// a zone can replace an instance by itself. Its size is the count of its members, whether or not they run.
type Group struct {
	record.Meta
	// Scope is "zones/NAME" or "regions/NAME".
	Scope        string       `json:"scope"`
	Zones        []string     `json:"zones"`
	Distribution Distribution `json:"distribution,omitempty"`
	// Template is the path of the template for new members, and Policy the name of its workload policy.
	Template string `json:"template"`
	Policy   string `json:"policy,omitempty"`
	BaseName string `json:"baseName"`
	// NoRepair leaves a member that is stopped or deleted as it is.
	NoRepair bool `json:"noRepair,omitempty"`
	// Document is the caller's own description.
	Document json.RawMessage `json:"document"`
}

// Identity implements record.Record.
func (g *Group) Identity() (kind, key string) { return GroupKind, g.Key() }

// Key returns the text under which the group is stored.
func (g *Group) Key() string { return g.Project + "/" + g.Scope + "/instanceGroupManagers/" + g.Name }

// Path returns the group's path, as messages and links spell it.
func (g *Group) Path() string { return "projects/" + g.Key() }

// Redacted implements record.Redactor: the document may hold metadata.
func (g Group) Redacted() record.Record {
	g.Document = nil
	return &g
}

// Membership ties an instance to its group.
type Membership struct {
	// Group is a key, Template a path, and ResizeRequest the name of the one that asked for it, if any.
	Group         string `json:"group"`
	Template      string `json:"template"`
	ResizeRequest string `json:"resizeRequest,omitempty"`
}

// ResizeState is how far a resize request has come.
type ResizeState string

// The states of a resize request.
const (
	ResizeAccepted  ResizeState = "ACCEPTED"
	ResizeSucceeded ResizeState = "SUCCEEDED"
	ResizeCancelled ResizeState = "CANCELLED"
)

// ResizeRequest asks for more members of a group, all at once, in the zone that stores it.
type ResizeRequest struct {
	record.Meta
	// Group is a key.
	Group string `json:"group"`
	Count int    `json:"count"`
	// Names is set if the caller chose them.
	Names  []string      `json:"names,omitempty"`
	RunFor time.Duration `json:"runFor,omitempty"`
	State  ResizeState   `json:"state"`
	// Wait is set while it is accepted.
	Wait *Wait `json:"wait,omitempty"`
}

// Identity implements record.Record.
func (r *ResizeRequest) Identity() (kind, key string) { return ResizeRequestKind, r.Key() }

// Key returns the text under which the request is stored.
func (r *ResizeRequest) Key() string { return r.Group + "/resizeRequests/" + r.Name }

// Path returns the request's path, as messages and links spell it.
func (r *ResizeRequest) Path() string { return "projects/" + r.Key() }

// Wait is the place of an instance or a resize request on the waitlist.
type Wait struct {
	Ticket int64         `json:"ticket"`
	Pool   PoolID        `json:"pool"`
	Since  timeline.Time `json:"since"`
	// Refusal is why it has not started. It is nil until it has been tried.
	Refusal *problem.Error `json:"refusal,omitempty"`
	// Need is what it last lacked. It is nil while it is due to be tried.
	Need *Need `json:"need,omitempty"`
	// RetryAt, if set, is when time alone may bring it within its project's budget.
	RetryAt timeline.Time `json:"retryAt,omitempty"`
	// Operation names the one that runs for as long as a pending instance waits.
	Operation string `json:"operation,omitempty"`
}

// Need is the least room in its pool that could let a waiting instance or resize request start. With no count, no room
// could: it waits for its project's limits, or for a reservation.
type Need struct {
	Count int           `json:"count,omitempty"`
	Slice Slice         `json:"slice,omitzero"`
	For   time.Duration `json:"for,omitempty"`
	Spot  bool          `json:"spot,omitempty"`
	Area  Area          `json:"area,omitzero"`
}
