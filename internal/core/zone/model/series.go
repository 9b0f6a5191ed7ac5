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
	Rule recurrence.Rule `json:"rule"`
	// Duration's whole days are those of the calendar in the rule's time zone, unless it is Exact.
	Duration time.Duration `json:"duration"`
	Exact    bool          `json:"exact,omitempty"`
	Calendar bool          `json:"calendar,omitempty"`
	// Waitlist has a date with no room wait for it.
	Waitlist bool   `json:"waitlist,omitempty"`
	Asker    string `json:"asker,omitempty"`
	// Stage is PendingApproval, Approved or Declined, and Reason is why it was declined.
	Stage  Stage  `json:"stage"`
	Reason string `json:"reason,omitempty"`
	// Unreviewed means that it was approved with no operator.
	Unreviewed bool `json:"unreviewed,omitempty"`
	// Proposal names the one request of a series that waits for approval. The decision on it is that on the series.
	Proposal string `json:"proposal,omitempty"`
	// Through is the last date that has been dealt with, and Due when the next must be.
	Through    timeline.Time   `json:"through,omitempty"`
	Due        timeline.Time   `json:"due,omitempty"`
	Exceptions []DateException `json:"exceptions,omitempty"`
}

// DateException is a date of a series that is not as the rule has it.
type DateException struct {
	Date timeline.Time `json:"date"`
	// Start is zero if it is skipped.
	Start timeline.Time `json:"start,omitempty"`
	// Spec is what it was last booked with, if its request is gone and that was not the series' own.
	Spec *RequestSpec `json:"spec,omitempty"`
	// Unreviewed is that request's, and counts only with a Spec.
	Unreviewed bool `json:"unreviewed,omitempty"`
	// Closed means that an operator has ended or declined it.
	Closed bool `json:"closed,omitempty"`
}

// Identity implements record.Record.
func (s *Series) Identity() (kind, key string) { return SeriesKind, s.Key() }

// Exception returns what is particular to a date, which may be nothing.
func (s *Series) Exception(date timeline.Time) DateException {
	if i := slices.IndexFunc(s.Exceptions, func(e DateException) bool { return e.Date == date }); i >= 0 {
		return s.Exceptions[i]
	}
	return DateException{Date: date, Start: date}
}

// With returns the series with an exception in place of any for the same date.
func (s Series) With(e DateException) *Series {
	s.Exceptions = slices.DeleteFunc(slices.Clone(s.Exceptions), func(old DateException) bool { return old.Date == e.Date })
	if e != (DateException{Date: e.Date, Start: e.Date}) {
		s.Exceptions = append(s.Exceptions, e)
	}
	return &s
}

// StartOf returns when a date starts, or zero if it is skipped.
func (s *Series) StartOf(date timeline.Time) timeline.Time { return s.Exception(date).Start }

// WindowFrom returns the window of a date that starts at a time.
func (s *Series) WindowFrom(start timeline.Time) timeline.Window {
	if s.Exact || s.Duration < timeline.Day {
		return timeline.Window{Start: start, End: start.Add(s.Duration)}
	}
	return timeline.Window{Start: start, End: s.Rule.AddDays(start, int(s.Duration/timeline.Day)).Add(s.Duration % timeline.Day)}
}

// Moved returns a date's window at another start. One that has been given a length of its own keeps it.
func (s *Series) Moved(w timeline.Window, start timeline.Time) timeline.Window {
	if w == s.WindowFrom(w.Start) {
		return s.WindowFrom(start)
	}
	return w.MoveTo(start)
}

// Draft returns the request for a date that starts at a time.
func (s *Series) Draft(start timeline.Time) Draft {
	return Draft{
		Description: s.Description,
		RequestSpec: RequestSpec{s.ReservationSpec, s.WindowFrom(start)},
		Options:     Options{AutoDelete: true},
		Submit:      true,
		Flexibility: Flexibility{Waitlist: s.Waitlist},
	}
}

// IsSharedWith reports whether any of its dates is to be shared with a project.
func (s *Series) IsSharedWith(project string) bool {
	inException := func(e DateException) bool { return e.Spec != nil && slices.Contains(e.Spec.Sharing.Consumers, project) }
	return slices.Contains(s.Sharing.Consumers, project) || slices.ContainsFunc(s.Exceptions, inException)
}
