package model

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/berth/berth/internal/base/record"
	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/planner"
)

// ExtensionWindow returns the time that a later end would add to what b occupies.
func (b *Booking) ExtensionWindow(end timeline.Time) timeline.Window {
	return timeline.Window{Start: b.Occupied().End, End: end.Add(b.Turnaround)}
}

// BookingKind is the kind under which a booking is stored.
const BookingKind = "booking"

// BookingID names a booking for its whole life, whatever becomes of its holder's name.
type BookingID uint64

// HolderKind is what a booking can be for.
type HolderKind string

// The kinds of holder. A turnaround holds hosts that another booking has just given up.
const (
	ReservationHolder HolderKind = "reservation"
	InstanceHolder    HolderKind = "instance"
	TurnaroundHolder  HolderKind = "turnaround"
)

// Holder is what a booking is for. It has one booking at a time, which is stored under its text.
type Holder struct {
	Kind HolderKind
	// Project is empty unless a tenant is the holder.
	Project, Name string
}

// IsTenant reports whether the booking is a promise to a project.
func (h Holder) IsTenant() bool { return h.Project != "" }

// Key returns the key of the holder's own record.
func (h Holder) Key() string { return h.Project + "/" + h.Name }

// String returns a path such as reservations/team-a/train.
func (h Holder) String() string {
	if !h.IsTenant() {
		return string(h.Kind) + "s/" + h.Name
	}
	return string(h.Kind) + "s/" + h.Project + "/" + h.Name
}

// MarshalText implements encoding.TextMarshaler.
func (h Holder) MarshalText() ([]byte, error) { return []byte(h.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (h *Holder) UnmarshalText(text []byte) error {
	kind, rest, ok := strings.Cut(string(text), "s/")
	if !ok {
		return fmt.Errorf("%q names no holder", text)
	}
	*h = Holder{Kind: HolderKind(kind), Name: rest}
	if project, name, ok := strings.Cut(rest, "/"); ok {
		h.Project, h.Name = project, name
	}
	return nil
}

// BookingStage is how firm a booking's hosts are.
type BookingStage string

// A planned booking has counts, and may be moved. A named one has hosts, and
// moves only to heal. A started one is in its holder's hands.
const (
	Planned BookingStage = "planned"
	Named   BookingStage = "named"
	Started BookingStage = "started"
)

// Booking is a count of hosts over a window. Whatever holds capacity is one.
type Booking struct {
	ID     BookingID       `json:"id,string"`
	Holder Holder          `json:"key"`
	Pool   PoolID          `json:"pool"`
	Window timeline.Window `json:"window"`
	// Turnaround keeps the hosts from the next booking for a while after the window.
	Turnaround time.Duration `json:"turnaround,omitempty"`
	// Shape is the promise made to a dense booking.
	Shape planner.Shape `json:"shape,omitzero"`
	// KeepsFailed means that a failed host stays, rather than being swapped.
	KeepsFailed bool          `json:"keepsFailed,omitempty"`
	Stage       BookingStage  `json:"stage"`
	NameAt      timeline.Time `json:"nameAt,omitempty"`
	Plan        []Share       `json:"plan"`
}

// Share is a booking's part of one sub-block.
type Share struct {
	SubBlock string `json:"subBlock"`
	Count    int    `json:"count"`
	// Hosts is empty until the booking is named. After that it is shorter than
	// Count only while failures leave no host to give.
	Hosts []string `json:"hosts,omitempty"`
	// Busy holds those of the hosts on which a scheduler last saw jobs.
	Busy []string `json:"busy,omitempty"`
	// BlockLabel and Own number the share as its holder sees it. They do not change while it has hosts.
	BlockLabel    Label `json:"block,omitzero"`
	SubBlockLabel Label `json:"own,omitzero"`
}

// Label numbers a block or sub-block within a reservation.
type Label struct {
	Number int           `json:"number"`
	Since  timeline.Time `json:"since"`
}

// Identity implements record.Record.
func (b *Booking) Identity() (kind, key string) { return BookingKind, b.Key() }

// Key returns the text under which the booking is stored.
func (b *Booking) Key() string { return b.Holder.String() }

// Upgrade implements record.Upgrader. Until format 3 a booking had no id.
func (b *Booking) Upgrade() {
	if b.ID == 0 {
		b.ID = BookingID(record.DerivedID(uint64(b.Window.Start), b.Key()))
	}
}

// Count returns how many hosts were promised.
func (b *Booking) Count() int {
	n := 0
	for i := range b.Plan {
		n += b.Plan[i].Count
	}
	return n
}

func (b *Booking) Clone() *Booking {
	c := *b
	c.Plan = slices.Clone(b.Plan)
	return &c
}

// Unnamed returns the booking as only planned, with its counts where they are.
func (b *Booking) Unnamed() *Booking {
	b = b.Clone()
	b.Stage = Planned
	for i, share := range b.Plan {
		b.Plan[i] = Share{SubBlock: share.SubBlock, Count: share.Count}
	}
	return b
}

// Occupied is the window with its turnaround.
func (b *Booking) Occupied() timeline.Window {
	return timeline.Window{Start: b.Window.Start, End: b.Window.End.Add(b.Turnaround)}
}

func (b *Booking) Share(subBlock string) *Share {
	for i := range b.Plan {
		if b.Plan[i].SubBlock == subBlock {
			return &b.Plan[i]
		}
	}
	return nil
}

func (b *Booking) NamedCount() int {
	n := 0
	for i := range b.Plan {
		n += len(b.Plan[i].Hosts)
	}
	return n
}

// Slot is one host of a booking. Host is empty if failures left it without one.
type Slot struct{ SubBlock, Host string }

func (b *Booking) Slots() []Slot {
	var slots []Slot
	for _, share := range b.Plan {
		for _, host := range share.Hosts {
			slots = append(slots, Slot{share.SubBlock, host})
		}
	}
	return slots
}

// Without returns the booking less the slots. Shares that it empties stay, with their labels, until prune.
func (b *Booking) Without(slots []Slot) *Booking {
	lost := map[string][]string{}
	for _, s := range slots {
		lost[s.SubBlock] = append(lost[s.SubBlock], s.Host)
	}
	b = b.Clone()
	for i := range b.Plan {
		if share, hosts := &b.Plan[i], lost[b.Plan[i].SubBlock]; hosts != nil {
			share.Count -= len(hosts)
			kept := func(h string) bool { return !slices.Contains(hosts, h) }
			share.Hosts, share.Busy = FilterHosts(share.Hosts, kept), FilterHosts(share.Busy, kept)
		}
	}
	return b
}

// FilterHosts returns the chosen hosts in a new slice, or nil if there are none.
func FilterHosts(hosts []string, chosen func(string) bool) (found []string) {
	for _, host := range hosts {
		if chosen(host) {
			found = append(found, host)
		}
	}
	return found
}

func (b *Booking) Prune() *Booking {
	b = b.Clone()
	b.Plan = slices.DeleteFunc(b.Plan, func(s Share) bool { return s.Count == 0 })
	return b
}

// Load returns how many of the sub-block's working hosts the share needs.
func (s *Share) Load(sb *SubBlock) int {
	n := s.Count
	for _, host := range s.Hosts {
		if !sb.Allocatable(sb.Host(host)) {
			n--
		}
	}
	return n
}

// NumberedShares returns the shares that a started booking's holder sees, by their numbers.
func (b *Booking) NumberedShares() []*Share {
	shares := make([]*Share, 0, len(b.Plan))
	for i := range b.Plan {
		if b.Stage == Started && len(b.Plan[i].Hosts) > 0 {
			shares = append(shares, &b.Plan[i])
		}
	}
	slices.SortFunc(shares, func(a, b *Share) int {
		return cmp.Or(a.BlockLabel.Number-b.BlockLabel.Number, a.SubBlockLabel.Number-b.SubBlockLabel.Number)
	})
	return shares
}

// CutOffIn reports whether the booking has yet to start, and would start without the sub-block's interconnect.
func (b *Booking) CutOffIn(sb *SubBlock) bool {
	return b.Stage == Named && sb.Interconnect.Fault != nil
}

// HasJobs reports whether a scheduler last saw jobs on a host of the sub-block. The booking may be nil.
func (b *Booking) HasJobs(sb *SubBlock, host string) bool {
	return b != nil && slices.Contains(b.Share(sb.Name).Busy, host)
}

// BlockName returns the name that a reservation's holder sees for the share's block.
func (s *Share) BlockName(reservation string) string {
	return fmt.Sprintf("%s-block-%04d", reservation, s.BlockLabel.Number)
}

// SubBlockName returns the name that a reservation's holder sees for the share.
func (s *Share) SubBlockName(reservation string) string {
	return fmt.Sprintf("%s-block-%04d-subblock-%04d", reservation, s.BlockLabel.Number, s.SubBlockLabel.Number)
}
