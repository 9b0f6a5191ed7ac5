package model

import (
	"slices"
	"time"

	"github.com/berth/berth/internal/base/record"
	"github.com/berth/berth/internal/base/recurrence"
	"github.com/berth/berth/internal/base/timeline"
)

// SeriesKind is the kind under which a series is stored.
const SeriesKind = "series"

// Series makes a request for each date of a rule.
type Series struct {
	record.Meta
	ReservationSpec
	Rule     recurrence.Rule `json:"rule"`
	Duration time.Duration   `json:"duration"`
	Calendar bool            `json:"calendar,omitempty"`
	// Waitlist has a date with no room wait for it.
	Waitlist bool   `json:"waitlist,omitempty"`
	Asker    string `json:"asker,omitempty"`
	// Stage is PendingApproval, Approved or Declined, and Reason is why it was declined.
	Stage  Stage  `json:"stage"`
	Reason string `json:"reason,omitempty"`
	// Proposal names the one request of a series that waits for approval. The decision on it is that on the series.
	Proposal string `json:"proposal,omitempty"`
	// Through is the last date that has been dealt with, and Due when the next must be.
	Through    timeline.Time   `json:"through,omitempty"`
	Due        timeline.Time   `json:"due,omitempty"`
	Exceptions []DateException `json:"exceptions,omitempty"`
}

// DateException is a date of a series that its owner has skipped or moved.
type DateException struct {
	Date timeline.Time `json:"date"`
	// Start is zero if it is skipped.
	Start timeline.Time `json:"start,omitempty"`
}

// Identity implements record.Record.
func (s *Series) Identity() (kind, key string) { return SeriesKind, s.Key() }

// StartOf returns when a date starts, or zero if it is skipped.
func (s *Series) StartOf(date timeline.Time) timeline.Time {
	if i := slices.IndexFunc(s.Exceptions, func(e DateException) bool { return e.Date == date }); i >= 0 {
		return s.Exceptions[i].Start
	}
	return date
}

// Draft returns the request for a date that starts at a time.
func (s *Series) Draft(start timeline.Time) Draft {
	return Draft{
		Description: s.Description,
		RequestSpec: RequestSpec{s.ReservationSpec, timeline.Window{Start: start, End: start.Add(s.Duration)}},
		Options:     Options{AutoDelete: true},
		Submit:      true,
		Flexibility: Flexibility{Waitlist: s.Waitlist},
	}
}
