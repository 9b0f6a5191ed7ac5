package model

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/berth/berth/internal/base/timeline"
)

// ClosureKind is why a host cannot be had.
type ClosureKind string

// The kinds of closure.
const (
	// Reserved is the site's own reservation.
	Reserved ClosureKind = "RESERVED"
	// Restricted hosts can be used by only some projects, or by none.
	Restricted ClosureKind = "RESTRICTED"
	// Unfit hosts cannot run what their type promises.
	Unfit ClosureKind = "UNFIT"
	// Unknown is a reservation that the scheduler has from Berth, and that Berth does not know of.
	Unknown ClosureKind = "UNKNOWN"
	// Refused hosts are those that the scheduler will not reserve.
	Refused ClosureKind = "REFUSED"
	// SiteMaintenance is maintenance that was planned in the scheduler.
	SiteMaintenance ClosureKind = "MAINTENANCE"
	// DatedDrain hosts are those that an operator has drained for a time.
	DatedDrain ClosureKind = "DRAINED"
	// Paused hosts start nothing just now, as during a reboot.
	Paused ClosureKind = "PAUSED"
)

// Closure says that some of a sub-block's hosts cannot be had, when, and why.
type Closure struct {
	Kind      ClosureKind `json:"kind"`
	Scheduler string      `json:"scheduler"`
	// Name and Reason are the scheduler's words, and can name other tenants.
	Name   string `json:"name,omitempty"`
	Reason string `json:"reason,omitempty"`
	// Hosts is sorted.
	Hosts []string `json:"hosts"`
	// Windows is in order, and has none that is over. Ongoing means that the first has begun.
	Windows []timeline.Window `json:"windows"`
	Ongoing bool              `json:"ongoing,omitempty"`
	// OpenTo holds, sorted, the projects that can have the hosts all the same.
	OpenTo []string `json:"openTo,omitempty"`
}

// Has reports whether it is about a host.
func (c *Closure) Has(host string) bool {
	_, has := slices.BinarySearch(c.Hosts, host)
	return has
}

// ClosedTo reports whether it shuts out any of the projects.
func (c *Closure) ClosedTo(projects []string) bool {
	return len(c.OpenTo) == 0 || slices.ContainsFunc(projects, func(project string) bool {
		_, open := slices.BinarySearch(c.OpenTo, project)
		return !open
	})
}

// Passes reports whether it is an interruption, which a booking that has the host sits out.
func (c *Closure) Passes() bool { return c.Kind == SiteMaintenance || c.Kind == Paused }

// TakesHosts reports whether it counts on the calendar as a booking would.
func (c *Closure) TakesHosts() bool { return !c.Passes() && len(c.OpenTo) == 0 }

// FirstIn returns the first of its windows that overlaps w.
func (c *Closure) FirstIn(w timeline.Window) (first timeline.Window, found bool) {
	i, _ := slices.BinarySearchFunc(c.Windows, w.Start, func(closed timeline.Window, t timeline.Time) int {
		if closed.End <= t {
			return -1
		}
		return 1
	})
	if i == len(c.Windows) || !c.Windows[i].Overlaps(w) {
		return first, false
	}
	return c.Windows[i], true
}

// Due returns when it next begins or ends.
func (c *Closure) Due() timeline.Time {
	if c.Ongoing {
		return c.Windows[0].End
	}
	return c.Windows[0].Start
}

// SameCause reports whether the two differ at most in their hosts and times.
func (c *Closure) SameCause(o *Closure) bool {
	return c.Kind == o.Kind && c.Scheduler == o.Scheduler && c.Name == o.Name && c.Reason == o.Reason && slices.Equal(c.OpenTo, o.OpenTo)
}

// Equal reports whether the two say the same.
func (c *Closure) Equal(o *Closure) bool {
	return c.SameCause(o) && c.Ongoing == o.Ongoing && slices.Equal(c.Hosts, o.Hosts) && slices.Equal(c.Windows, o.Windows)
}

// ForHolder says why the hosts are closed, in words that name nobody.
func (k ClosureKind) ForHolder() string {
	return map[ClosureKind]string{
		Reserved:        "reserved by the site",
		Restricted:      "in no partition that the project may use",
		Unfit:           "unfit to run on",
		Unknown:         "held by a reservation that Berth does not know",
		Refused:         "refused by the scheduler",
		SiteMaintenance: "under maintenance",
		DatedDrain:      "out of service",
		Paused:          "taking no new work just now",
	}[k]
}

// Describe says why the hosts are closed, for an operator.
func (c *Closure) Describe() string {
	why := cmp.Or(c.Reason, c.Kind.ForHolder())
	if c.Name != "" && !strings.Contains(why, c.Name) {
		return why + " (" + c.Name + ")"
	}
	return why
}

// During puts one of its windows in words that follow others. It leaves out a start that has passed, and an end that is not known.
func (c *Closure) During(w timeline.Window) (words string) {
	if !c.Ongoing || w != c.Windows[0] {
		words = " from " + w.Start.Roughly()
	}
	if w.End != timeline.Forever && c.Kind != Paused {
		words += " until " + w.End.Roughly()
	}
	return words
}

// AdvanceClosures starts the closures whose time has come, and drops what is over or has no hosts.
func (sb *SubBlock) AdvanceClosures(now timeline.Time) {
	var kept []Closure
	for _, c := range sb.Closures {
		for len(c.Windows) > 0 && c.Windows[0].End <= now {
			c.Windows = c.Windows[1:]
		}
		if len(c.Windows) > 0 && len(c.Hosts) > 0 {
			c.Ongoing = c.Windows[0].Start <= now
			kept = append(kept, c)
		}
	}
	sb.Closures = kept
}

// Interrupted reports whether any of its hosts has a closure or maintenance, now or later.
func (sb *SubBlock) Interrupted() bool { return len(sb.Closures)+len(sb.Maintenance) > 0 }

// Bars reports whether a closure or maintenance keeps a stay off one of its hosts.
func (sb *SubBlock) Bars(host string, stay Stay) bool {
	return sb.Interrupted() && sb.Availability(host).Bar(stay) != ""
}

// IsOnSale reports whether the calendar counts a host, which the sub-block may lack, as one that can be handed out throughout w.
func (sb *SubBlock) IsOnSale(host string, w timeline.Window) bool {
	h := sb.Host(host)
	return h != nil && sb.Allocatable(h) && (len(sb.Closures) == 0 || !slices.ContainsFunc(sb.Availability(host).Taken(), w.Overlaps))
}

// ClosedNow returns what keeps any of the projects off a host at present, or nil.
func (sb *SubBlock) ClosedNow(host string, projects []string) *Closure {
	for i := range sb.Closures {
		if c := &sb.Closures[i]; c.Ongoing && c.Has(host) && c.ClosedTo(projects) {
			return c
		}
	}
	return nil
}

// Stay is what a booking asks of a host.
type Stay struct {
	// Projects holds those that must be able to run there.
	Projects []string
	Window   timeline.Window
	// Running means that it has started, and so sits out any interruption rather than go without.
	Running bool
}

// MaintenanceShare is the divisor of the part of a stay that maintenance may take: a tenth.
const MaintenanceShare = 10

// Availability is when a host can be had, and by whom.
type Availability struct {
	// Closures holds all but maintenance, whose windows are in Maintenance, joined and in order.
	Closures    []*Closure
	Maintenance []timeline.Window
}

// Availability gathers what is known of one host.
func (sb *SubBlock) Availability(host string) (a Availability) {
	for i := range sb.Closures {
		switch c := &sb.Closures[i]; {
		case !c.Has(host):
		case c.Kind == SiteMaintenance:
			a.Maintenance = append(a.Maintenance, c.Windows...)
		default:
			a.Closures = append(a.Closures, c)
		}
	}
	for i := range sb.Maintenance {
		if task := &sb.Maintenance[i]; slices.Contains(task.Hosts, host) {
			a.Maintenance = append(a.Maintenance, task.Window)
		}
	}
	a.Maintenance = timeline.Join(a.Maintenance)
	return a
}

// Equal reports whether two hosts of one sub-block are alike.
func (a Availability) Equal(o Availability) bool {
	return slices.Equal(a.Closures, o.Closures) && slices.Equal(a.Maintenance, o.Maintenance)
}

// Closure returns one that the stay could not sit out, or nil.
func (a Availability) Closure(stay Stay) *Closure {
	for _, c := range a.Closures {
		if _, during := c.FirstIn(stay.Window); during && !c.Passes() && c.ClosedTo(stay.Projects) {
			return c
		}
	}
	return nil
}

// Bar returns why the host will not do for a stay, or "" if it will.
func (a Availability) Bar(stay Stay) ClosureKind {
	if c := a.Closure(stay); c != nil {
		return c.Kind
	}
	if stay.Running {
		return ""
	}
	for _, c := range a.Closures {
		if _, during := c.FirstIn(stay.Window); during && c.Kind == Paused {
			return Paused
		}
	}
	if w := stay.Window; w.End != timeline.Forever && a.Maintained(w) > w.End.Sub(w.Start)/MaintenanceShare {
		return SiteMaintenance
	}
	return ""
}

// Maintained returns how much of w is taken by maintenance.
func (a Availability) Maintained(w timeline.Window) (length time.Duration) {
	for _, m := range a.Maintenance {
		if part := m.Within(w); part.Start < part.End {
			length += part.End.Sub(part.Start)
		}
	}
	return length
}

// Taken returns, joined and in order, when the host counts on the calendar as booked.
func (a Availability) Taken() (windows []timeline.Window) {
	for _, c := range a.Closures {
		if c.TakesHosts() {
			windows = append(windows, c.Windows...)
		}
	}
	return timeline.Join(windows)
}

// ClosedForGood reports whether nobody can have the host, now or later.
func (a Availability) ClosedForGood() bool {
	return slices.ContainsFunc(a.Closures, func(c *Closure) bool { return c.TakesHosts() && c.Ongoing && c.Windows[0].End == timeline.Forever })
}

// OpenUntil returns when the host is first of no use to someone, from a time on.
func (a Availability) OpenUntil(t timeline.Time) timeline.Time {
	until, rest := timeline.Forever, timeline.Window{Start: t, End: timeline.Forever}
	for _, c := range a.Closures {
		if w, found := c.FirstIn(rest); found {
			until = min(until, w.From(t).Start)
		}
	}
	if i := slices.IndexFunc(a.Maintenance, rest.Overlaps); i >= 0 {
		until = min(until, a.Maintenance[i].From(t).Start)
	}
	return until
}
