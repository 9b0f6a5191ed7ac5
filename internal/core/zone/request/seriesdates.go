package request

import (
	"cmp"
	"reflect"
	"slices"
	"time"

	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/zone/limits"
	"github.com/berth/berth/internal/core/zone/model"
	"github.com/berth/berth/internal/core/zone/state"
)

const (
	// farthestMove keeps a date that is moved earlier within the horizon of the day that it is booked on.
	farthestMove  = SeriesHorizon / 2
	maxExceptions = 500
)

// dateOf finds the one date of a series that text names: a day in the series' time zone, or an instant.
func dateOf(s *state.State, series *model.Series, text string) (timeline.Time, error) {
	instant, errInstant := time.Parse(time.RFC3339, text)
	day, errDay := time.Parse(time.DateOnly, text)
	if errInstant != nil && errDay != nil {
		return 0, problem.Invalid("date", text, "It must be a day such as 2027-03-02, or a time such as 2027-03-02T09:00:00Z.")
	}
	// A rule's dates can be found only by counting from its start.
	switch asked := cmp.Or(instant, day); {
	case asked.After(s.Horizon().Std()):
		return 0, problem.Invalid("date", text, "It is beyond the booking horizon of 10 years, %s.", s.Horizon().Roughly())
	case asked.Before(series.Rule.Start.Std().Add(-2 * timeline.Day)):
		return 0, problem.Invalid("date", text, "Series '%s' has no such date.", series.Name)
	}
	var found []timeline.Time
	near := timeline.At(cmp.Or(instant, day))
	for date := range series.Rule.After(near.Add(-timeline.Day)) {
		if date > near.Add(2*timeline.Day) {
			break
		}
		if date.Std().Equal(instant) || series.Rule.Local(date).Format(time.DateOnly) == text {
			found = append(found, date)
		}
	}
	switch len(found) {
	case 0:
		return 0, problem.Invalid("date", text, "Series '%s' has no such date.", series.Name)
	case 1:
		return found[0], nil
	}
	return 0, problem.Invalid("date", text, "Series '%s' has %d dates on that day. Give the time of one, such as %s.", series.Name, len(found), found[0])
}

// SkipDate leaves one date of a series out, and gives back its hosts if it has been booked.
func SkipDate(tx *state.Tx, project, name, date string) (*model.Series, error) {
	return changeDate(tx, project, name, date, 0)
}

// MoveDate gives one date of a series another start, with no new approval. If there is no room then, it stays as it was.
func MoveDate(tx *state.Tx, project, name, date string, start timeline.Time) (*model.Series, error) {
	if start < tx.Now {
		return nil, problem.Invalid("startTime", start, "It is in the past. It is now %s.", tx.Now.Roughly())
	}
	return changeDate(tx, project, name, date, start)
}

func changeDate(tx *state.Tx, project, name, text string, start timeline.Time) (*model.Series, error) {
	old, err := tx.Series(project, name)
	if err != nil {
		return nil, err
	}
	date, err := dateOf(tx.State, old, text)
	if err != nil {
		return nil, err
	}
	requests := slices.DeleteFunc(tx.RequestsOf(old), func(r *model.Request) bool { return r.SeriesDate != date })
	if err := checkDateChange(tx, old, date, start, requests); err != nil {
		return nil, err
	}
	var booked *model.Request
	for _, r := range requests {
		if start != 0 && r.HoldsBooking() {
			booked = r
			continue
		}
		withdraw(tx, r)
		tx.Delete(r)
	}
	exception := state.Series.In(tx).Get(old.Key()).Exception(date)
	exception.Start = start
	s := state.Series.In(tx).Get(old.Key()).With(exception)
	switch {
	case booked != nil:
		err = moveBooked(tx, *booked, s.Moved(booked.Window, start))
	case date > s.Through:
	case s.Stage == model.PendingApproval:
		if proposal := state.Requests.In(tx).Get(project + "/" + s.Proposal); proposal != nil {
			tx.Delete(proposal)
		}
		s.Through = date - 1
		return advanceSeries(tx, *s), nil
	case start != 0:
		r := *requestDate(tx, s, date)
		r.Flexibility = model.Flexibility{}
		if err = limits.CheckRuleSet(tx, &r, true); err == nil {
			_, err = approve(tx, r, StandingApproval(tx, &r), false)
		}
	}
	if err != nil {
		return nil, err
	}
	tx.Put(s)
	return s, nil
}

// moveBooked gives a date's request another window, and keeps all else that has been decided or asked about it.
func moveBooked(tx *state.Tx, r model.Request, w timeline.Window) error {
	amendment, deletion, shift := r.Amendment, r.AmendedDeletion, w.Start.Sub(r.Window.Start)
	r.MoveTo(w.Start)
	r.Window, r.Amendment, r.AmendedDeletion = w, nil, nil
	if err := limits.CheckRuleSet(tx, &r, true); err != nil {
		return err
	}
	granted, err := Grant(tx, r, StandingApproval(tx, &r), tx.Now, "Its date was moved.")
	if err != nil || amendment == nil {
		return err
	}
	r = *granted
	r.Amendment, r.AmendedDeletion = new(*amendment), deletion
	r.Amendment.Window = amendment.Window.MoveTo(amendment.Window.Start.Add(shift))
	tx.Put(&r)
	return nil
}

// isMovedOntoAnotherDate reports whether a series would hold more at once than the operator who approved it saw.
func isMovedOntoAnotherDate(s *state.State, r *model.Request) bool {
	series := state.Series.In(s).Get(r.Project + "/" + r.Series)
	if series == nil || r.Window.Start == r.SeriesDate {
		return false
	}
	return slices.ContainsFunc(s.RequestsOf(series), func(other *model.Request) bool {
		holds := other.HoldsBooking() || other.HasStarted()
		return holds && other.SeriesDate != r.SeriesDate && other.Window.Overlaps(r.Window)
	})
}

// rememberDate has a series keep what a date's request has become, since that is about to give up its booking.
// Skipping the date and moving it back would otherwise undo an operator's decisions.
func rememberDate(tx *state.Tx, r *model.Request) {
	s := state.Series.In(tx).Get(r.Project + "/" + r.Series)
	if s == nil {
		return
	}
	exception := s.Exception(r.SeriesDate)
	if exception.Spec = new(r.RequestSpec); reflect.DeepEqual(r.RequestSpec, s.Draft(r.Window.Start).RequestSpec) {
		exception.Spec = nil
	}
	exception.Unreviewed = exception.Spec != nil && r.Unreviewed
	tx.Put(s.With(exception))
}

// closeDate keeps a series' owner from booking again the date of a request that an operator has ended or declined.
func closeDate(tx *state.Tx, r *model.Request) {
	if s := state.Series.In(tx).Get(r.Project + "/" + r.Series); s != nil {
		exception := s.Exception(r.SeriesDate)
		exception.Closed = true
		tx.Put(s.With(exception))
	}
}

func checkDateChange(tx *state.Tx, s *model.Series, date, start timeline.Time, requests []*model.Request) error {
	switch {
	case s.Stage == model.Declined:
		return problem.New(problem.KindState, "Series '%s' was declined, so it has no dates to change.", s.Name)
	case cmp.Or(s.StartOf(date), date) <= tx.Now || slices.ContainsFunc(requests, (*model.Request).HasStarted):
		return problem.New(problem.KindState, "That date of series '%s' has started. End its booking instead.", s.Name)
	case start != 0 && s.Exception(date).Closed:
		return problem.New(problem.KindState, "An operator has ended or declined that date of series '%s'. Ask for its hosts with a new request.", s.Name)
	case start != 0 && start.Sub(date).Abs() > farthestMove:
		return problem.Invalid("startTime", start, "A date can move by at most %s.", timeline.FormatDuration(farthestMove))
	case len(s.Exceptions) >= maxExceptions && s.StartOf(date) == date:
		return problem.New(problem.KindState, "Series '%s' already has %d dates skipped or moved, which is the limit.", s.Name, maxExceptions)
	}
	return nil
}
