package model

import (
	"time"

	"github.com/berth/berth/internal/base/timeline"
)

// Source is who said that hardware failed.
type Source string

// The sources of a fault. A feed can clear only the faults that a feed reported.
const (
	ByOperator Source = "operator"
	ByFeed     Source = "feed"
	ByTenant   Source = "tenant"
)

const (
	// flapLimit is how many reports a feed must have taken back for a part to be flapping.
	flapLimit = 3
	// FlapMemory is how long after the last of them those reports still count.
	FlapMemory = time.Hour
)

// Health is the condition of a host or an interconnect. The zero value is healthy.
type Health struct {
	Fault *Fault `json:"fault,omitempty"`
	// Pending is a report to the contrary that has not been acted on.
	Pending *PendingReport `json:"doubt,omitempty"`
	Flaps   *Flaps         `json:"flaps,omitempty"`
}

// Held reports whether a reported failure waits for an operator.
func (h *Health) Held() bool { return h.Pending != nil && h.Pending.Due == timeline.Forever }

// Flapping reports whether the feed keeps changing its mind.
func (h *Health) Flapping(now timeline.Time) bool {
	return h.Flaps != nil && h.Flaps.Count >= flapLimit && now.Sub(h.Flaps.Last) < FlapMemory
}

// Reported returns the reason, if a feed's last word was that the part has failed.
func (h *Health) Reported() (note string, ok bool) {
	switch {
	case h.Fault == nil && h.Pending != nil:
		return h.Pending.Note, true
	case h.Fault != nil && h.Pending == nil && h.Fault.Source == ByFeed:
		return h.Fault.Note, true
	}
	return "", false
}

// Fault is a failure that Berth has accepted.
type Fault struct {
	Since  timeline.Time `json:"since"`
	Source Source        `json:"source"`
	Note   string        `json:"note,omitempty"`
	// Repair is the reason that tenants see for the unscheduled maintenance that a report starts.
	Repair string `json:"repair,omitempty"`
	// WithReporter means that the tenant who reported it still has the hardware, so the failure cap does not count it yet.
	WithReporter bool `json:"kept,omitempty"`
	// SwapAt, while set, puts healing off until that time.
	SwapAt timeline.Time `json:"swapAt,omitempty"`
}

// PendingReport is a feed's report that is waiting out the settle time.
type PendingReport struct {
	Since timeline.Time `json:"since"`
	// Due is Forever for a failure that the cap holds for an operator.
	Due  timeline.Time `json:"due"`
	Note string        `json:"note,omitempty"`
}

// Flaps counts reports that were taken back before they settled.
type Flaps struct {
	Count int           `json:"count"`
	Last  timeline.Time `json:"last"`
}
