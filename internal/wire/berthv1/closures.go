package berthv1

// The kinds of closure.
const (
	// ClosedReserved is the site's own reservation.
	ClosedReserved = "RESERVED"
	// ClosedMaintenance is the site's own maintenance.
	ClosedMaintenance = "MAINTENANCE"
	// ClosedRestricted is hosts on which only some projects may run, or none.
	ClosedRestricted = "RESTRICTED"
	// ClosedUnfit is hosts that cannot run what their type promises.
	ClosedUnfit = "UNFIT"
	// ClosedUnknown is a reservation of Berth's that Berth does not know of, or does not know to last that long.
	ClosedUnknown = "UNKNOWN"
)

// MaxClosureWindows is the most windows that one closure has. One that recurs beyond them ends in a window with no end.
const MaxClosureWindows = 400

// ReportedClosure is a scheduler's word that some hosts cannot be had.
type ReportedClosure struct {
	Kind string `json:"kind" enum:"RESERVED MAINTENANCE RESTRICTED UNFIT UNKNOWN"`
	// Name is the scheduler's name for the reservation or partition. For UNKNOWN it is PROJECT/NAME. Only operators read it, or Reason.
	Name   string `json:"name,omitempty"`
	Reason string `json:"reason,omitempty"`
	// Hosts is a list with ranges.
	Hosts string `json:"hosts"`
	// Windows is when, in order. With none, it holds for as long as it is reported.
	Windows []ClosedWindow `json:"windows,omitempty"`
	// OpenTo holds the projects that may run on RESTRICTED hosts all the same, or that have slices beside an UNKNOWN one.
	OpenTo []string `json:"openTo,omitempty"`
}

// ClosedWindow is one span of a closure.
type ClosedWindow struct {
	StartTime string `json:"startTime"`
	// EndTime is absent if there is none.
	EndTime string `json:"endTime,omitempty"`
}

// Closure says that some hosts cannot be had for a time, and why.
type Closure struct {
	Zone   string `json:"zone"`
	Kind   string `json:"kind" enum:"RESERVED MAINTENANCE RESTRICTED UNFIT UNKNOWN REFUSED PAUSED DRAINED"`
	Name   string `json:"name,omitempty"`
	Reason string `json:"reason,omitempty"`
	// Source is the scheduler that has reported it, or an operator.
	Source string `json:"source"`
	// Hosts is a list with ranges.
	Hosts string `json:"hosts"`
	// StartTime and EndTime are those of its present or next window, and LaterWindows counts those that follow.
	StartTime    string   `json:"startTime"`
	EndTime      string   `json:"endTime,omitempty"`
	LaterWindows int      `json:"laterWindows,omitempty"`
	OpenTo       []string `json:"openTo,omitempty"`
}

// ClosureDrop names an UNKNOWN closure, whose reservation the scheduler is to end.
type ClosureDrop struct {
	// Name is PROJECT/NAME.
	Name string `json:"name"`
}

// DrainLift names a dated drain by its start, and those of its hosts that are to be open then after all.
type DrainLift struct {
	Hosts     []string `json:"hosts"`
	StartTime string   `json:"startTime"`
}
