package zone

import (
	"cmp"
	"slices"
	"time"

	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/zone/model"
)

const (
	// farthestMove keeps a date that is moved earlier within the horizon of the day that it is booked on.
	farthestMove  = SeriesHorizon / 2
	maxExceptions = 500
)

// DateOf finds the one date of a series that text names: a day in the series' time zone, or an instant.
func DateOf(s *model.Series, text string) (timeline.Time, error) {
	instant, errInstant := time.Parse(time.RFC3339, text)
	day, errDay := time.Parse(time.DateOnly, text)
	if errInstant != nil && errDay != nil {
		return 0, problem.Invalid("date", text, "It must be a day such as 2027-03-02, or a time such as 2027-03-02T09:00:00Z.")
	}
	var found []timeline.Time
	near := timeline.At(cmp.Or(instant, day))
	for date := range s.Rule.After(near.Add(-timeline.Day)) {
		if date > near.Add(2*timeline.Day) {
			break
		}
		if date.Std().Equal(instant) || s.Rule.Local(date).Format(time.DateOnly) == text {
			found = append(found, date)
		}
	}
	switch len(found) {
	case 0:
		return 0, problem.Invalid("date", text, "Series '%s' has no such date.", s.Name)
	case 1:
		return found[0], nil
	}
	return 0, problem.Invalid("date", text, "Series '%s' has %d dates on that day. Give the time of one, such as %s.", s.Name, len(found), found[0])
}

// SkipDate leaves one date of a series out, and gives back its hosts if it has been booked.
func (tx *Tx) SkipDate(project, name, date string) (*model.Series, error) {
	return tx.changeDate(project, name, date, 0)
}

// MoveDate gives one date of a series another start, with no new approval. If there is no room then, it stays as it was.
func (tx *Tx) MoveDate(project, name, date string, start timeline.Time) (*model.Series, error) {
	if start < tx.Now {
		return nil, problem.Invalid("startTime", start, "It is in the past. It is now %s.", roughly(tx.Now))
	}
	return tx.changeDate(project, name, date, start)
}

func (tx *Tx) changeDate(project, name, text string, start timeline.Time) (*model.Series, error) {
	old, err := tx.Series(project, name)
	if err != nil {
		return nil, err
	}
	date, err := DateOf(old, text)
	if err != nil {
		return nil, err
	}
	requests := slices.DeleteFunc(tx.RequestsOf(old), func(r *model.Request) bool { return r.SeriesDate != date })
	if err := tx.checkDateChange(old, date, start, requests); err != nil {
		return nil, err
	}
	s := *old
	s.Exceptions = slices.DeleteFunc(slices.Clone(s.Exceptions), func(e model.DateException) bool { return e.Date == date })
	if start != date {
		s.Exceptions = append(s.Exceptions, model.DateException{Date: date, Start: start})
	}
	for _, r := range requests {
		tx.withdraw(r)
		tx.delete(r)
	}
	switch {
	case date > s.Through:
	case s.Stage == model.PendingApproval:
		if proposal := tx.requests.Get(project + "/" + s.Proposal); proposal != nil {
			tx.delete(proposal)
		}
		s.Through = date - 1
		return tx.advanceSeries(s), nil
	case start != 0:
		r := *tx.requestDate(&s, date)
		r.Flexibility = model.Flexibility{}
		if _, err := tx.approve(r, false); err != nil {
			return nil, err
		}
	}
	tx.put(&s)
	return &s, nil
}

func (tx *Tx) checkDateChange(s *model.Series, date, start timeline.Time, requests []*model.Request) error {
	switch {
	case s.Stage == model.Declined:
		return problem.New(problem.KindState, "Series '%s' was declined, so it has no dates to change.", s.Name)
	case cmp.Or(s.StartOf(date), date) <= tx.Now || slices.ContainsFunc(requests, (*model.Request).HasStarted):
		return problem.New(problem.KindState, "That date of series '%s' has started. End its booking instead.", s.Name)
	case start != 0 && start.Sub(date).Abs() > farthestMove:
		return problem.Invalid("startTime", start, "A date can move by at most %s.", timeline.FormatDuration(farthestMove))
	case len(s.Exceptions) >= maxExceptions && s.StartOf(date) == date:
		return problem.New(problem.KindState, "Series '%s' already has %d dates skipped or moved, which is the limit.", s.Name, maxExceptions)
	}
	return nil
}
