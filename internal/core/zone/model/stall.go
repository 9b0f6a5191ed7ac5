package model

import "github.com/berth/berth/internal/base/timeline"

// StallKind is the kind under which a stall is stored.
const StallKind = "stall"

// Stall sets aside a timed event that has failed through a fault in Berth, so that the zone's others can run.
type Stall struct {
	// Action is what was due, Key the record that it was due for, and Due when.
	Action string        `json:"action"`
	Key    string        `json:"key"`
	Due    timeline.Time `json:"due"`
	// RetryAt is when it is tried again.
	RetryAt timeline.Time `json:"retryAt"`
	Cause   string        `json:"cause"`
}

// Identity implements record.Record.
func (s *Stall) Identity() (kind, key string) { return StallKind, s.Action + "/" + s.Key }
