package zone

import (
	"cmp"
	"fmt"
	"iter"
	"slices"

	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/zone/model"
)

const (
	// SeriesHorizon is how long before its start a date of a series is booked.
	SeriesHorizon = 60 * timeline.Day
	// maxSeries is for each project in a zone. maxSeriesName leaves room for the date in its requests' names.
	maxSeries, maxSeriesName = 100, 40
)

// Series finds a series by name or id.
func (s *State) Series(project, name string) (*model.Series, error) {
	return find(s, Series.In(s), project, "series", name)
}

// AllSeries yields a project's series in name order. With no project, it yields every project's.
func (s *State) AllSeries(project string) iter.Seq[*model.Series] {
	return Series.In(s).Under(projectPrefix(project))
}

// RequestsOf returns the requests that a series has made and that still exist, in the order of their dates.
func (s *State) RequestsOf(series *model.Series) []*model.Request {
	requests := slices.DeleteFunc(slices.Collect(Requests.In(s).Under(series.Key()+"-")), func(r *model.Request) bool { return r.Series != series.Name })
	slices.SortStableFunc(requests, func(a, b *model.Request) int { return cmp.Compare(a.SeriesDate, b.SeriesDate) })
	return requests
}

// SeriesProposedBy returns the series that is decided together with a request, or nil.
func (s *State) SeriesProposedBy(r *model.Request) *model.Series {
	if series := Series.In(s).Get(r.Project + "/" + r.Series); series != nil && series.Proposal == r.Name {
		return series
	}
	return nil
}

// CreateSeries files a series, whose rule must come from recurrence.New. It fills in the id and creation time.
func (tx *Tx) CreateSeries(s model.Series) (*model.Series, error) {
	if err := tx.checkSeries(&s); err != nil {
		return nil, err
	}
	s.Meta, s.Asker, s.Stage = tx.newMeta(s.Project, s.Name, s.Description), tx.env.Caller, model.Approved
	if s.Unreviewed = tx.checkReview(tx.askForSeries(&s)) == nil; !s.Unreviewed {
		s.Stage = model.PendingApproval
	}
	return tx.advanceSeries(s), nil
}

func (tx *Tx) checkSeries(s *model.Series) error {
	switch err := cmp.Or(problem.CheckName("name", s.Name), problem.CheckDescription("description", s.Description)); {
	case err != nil:
		return err
	case len(s.Name) > maxSeriesName:
		return problem.Invalid("name", s.Name, "It must be at most %d characters long, since each request adds its date.", maxSeriesName)
	case Series.In(tx).Get(s.Key()) != nil:
		return problem.Exists(tx.Path(s.Project, "series", s.Name))
	case len(slices.Collect(tx.AllSeries(s.Project))) >= maxSeries:
		return problem.New(problem.KindState, "The project already has %d series in %s, which is the limit.", maxSeries, tx.Name)
	case s.Rule.Start < tx.Now:
		return problem.Invalid("startTime", s.Rule.Start, "It is in the past. It is now %s.", tx.Now.Roughly())
	case s.Duration <= 0 || s.Duration > SeriesHorizon:
		return problem.Invalid("duration", s.Duration, "It must be above zero, and at most %s.", timeline.FormatDuration(SeriesHorizon))
	}
	s.Sent = nil
	if err := cmp.Or(
		tx.resolveSlice(&s.ReservationSpec),
		checkSpec(&s.ReservationSpec, s.Project, "count"), tx.checkConsumers(s.Project, s.Sharing, model.Sharing{}), tx.usePool(s.Pool()),
	); err != nil {
		return err
	}
	if tx.pools[s.Pool()] == nil {
		return problem.Invalid("machineType", s.Full.MachineType, "Zone %s has no hosts of that type.", tx.Name)
	}
	ask := tx.askForSeries(s)
	if ask.Approval = Approved; s.Slice.IsSet() {
		ask.Repeats = s.Rule.MostWithin(SeriesHorizon) - 1
	}
	if verdict := tx.decide(ask); verdict.Always {
		return verdict.Refusal
	}
	d := s.Draft(ask.Request.Window.Start)
	d.ReservationName = s.Name // each date's reservation gets a name
	return tx.env.Rules.forRequest(s.Calendar, &s.ReservationSpec).checkDemands(&d)
}

// askForSeries returns what the gate is asked for a series' first date.
func (tx *Tx) askForSeries(s *model.Series) Ask {
	first := s.Rule.Start
	for first = range s.Rule.After(0) {
		break
	}
	d := s.Draft(first)
	d.Calendar = s.Calendar
	return tx.askFor(requestOf(s.Project, "", &d), Unapproved)
}

// advanceSeries makes the requests that are due, and stores the series. One that is approved gets each date
// within the horizon. One that waits for approval gets only its next date, for the operator to decide on.
func (tx *Tx) advanceSeries(s model.Series) *model.Series {
	s.Due, s.Proposal = 0, ""
	// A date that is moved before the approval takes the series back over those that were cancelled.
	requested := map[timeline.Time]bool{}
	for _, r := range tx.RequestsOf(&s) {
		requested[r.SeriesDate] = true
	}
	for date := range s.Rule.After(s.Through) {
		if s.Stage == model.Approved && date > tx.Now.Add(SeriesHorizon) {
			s.Due = date.Add(-SeriesHorizon)
			break
		}
		s.Through = date
		if s.StartOf(date) < tx.Now || requested[date] || s.Exception(date).Closed {
			continue
		}
		r := tx.requestDate(&s, date)
		if s.Stage == model.PendingApproval {
			s.Proposal, s.Due = r.Name, lastMoment(r.Window.Start)
			break
		}
		tx.bookDate(r, true)
	}
	if s.Stage == model.PendingApproval && s.Proposal == "" {
		s.Stage, s.Reason = model.Declined, "Its last date passed before an operator decided."
	}
	s.Exceptions = slices.DeleteFunc(slices.Clone(s.Exceptions), func(e model.DateException) bool { return e.Date.Add(keepEnded) < tx.Now })
	tx.put(&s)
	return &s
}

// seriesDue runs on the clock: another date has come within the horizon, or the proposal's start has passed.
func (tx *Tx) seriesDue(s *model.Series) {
	proposal := Requests.In(tx).Get(s.Project + "/" + s.Proposal)
	if tx.advanceSeries(*s); proposal != nil {
		tx.setStage(*proposal, model.Declined, "Its start passed before an operator decided on the series.")
	}
}

// requestDate files the request for a date, undecided.
func (tx *Tx) requestDate(s *model.Series, date timeline.Time) *model.Request {
	stem := s.Name + s.Rule.Local(date).Format("-20060102-1504")
	name := stem
	for n := 2; Requests.In(tx).Get(s.Project+"/"+name) != nil; n++ {
		name = fmt.Sprint(stem, "-", n)
	}
	exception := s.Exception(date)
	d := s.Draft(exception.Start)
	if spec := exception.Spec; spec != nil {
		d.ReservationSpec, d.Window = spec.ReservationSpec, s.Moved(spec.Window, exception.Start)
	}
	r := *requestOf(s.Project, name, &d)
	r.Meta, r.Series, r.SeriesDate = tx.newMeta(s.Project, name, s.Description), s.Name, date
	r.Asker, r.Calendar, r.Unreviewed = s.Asker, s.Calendar, s.Unreviewed
	if r.Waitlist {
		r.Ticket = tx.nextTicket()
	}
	return tx.setStage(r, model.PendingApproval, "")
}

// bookDate grants the request for a date of an approved series, or declines it with the reason. If no
// operator has seen the series, and the date is more than the project may have without one, it waits for one.
func (tx *Tx) bookDate(r *model.Request, newStart bool) {
	err := tx.checkRuleSet(r, newStart)
	if err == nil {
		_, err = tx.approve(*r, standingApproval(r), false)
	}
	if err != nil && !NeedsReview(err) {
		tx.setStage(*r, model.Declined, problem.As(err).Detail)
	}
}

// approveSeries approves a series with its proposal. A date with no room is declined, and the rest stand.
func (tx *Tx) approveSeries(s model.Series, proposal model.Request, loosen bool) *model.Request {
	s.Stage = model.Approved
	if loosen && s.Deployment == model.Dense {
		s.Deployment, proposal.Loosened = "", true
	}
	tx.bookDate(&proposal, false)
	tx.advanceSeries(s)
	return Requests.In(tx).Get(proposal.Key())
}

func (tx *Tx) declineSeries(s model.Series, reason string) {
	s.Stage, s.Reason, s.Proposal, s.Due = model.Declined, reason, "", 0
	tx.put(&s)
}

// proposeNext has a series whose proposal has been withdrawn put its next date forward.
func (tx *Tx) proposeNext(withdrawn *model.Request) {
	if s := tx.SeriesProposedBy(withdrawn); s != nil {
		tx.advanceSeries(*s)
	}
}

// DeleteSeries removes a series with the requests of its dates that have not started. One that runs stays.
func (tx *Tx) DeleteSeries(project, name string) error {
	s, err := tx.Series(project, name)
	if err != nil {
		return err
	}
	tx.delete(s)
	for _, old := range tx.RequestsOf(s) {
		if !old.HasStarted() {
			tx.withdraw(old)
			tx.delete(old)
			continue
		}
		r := *old
		r.Series, r.SeriesDate = "", 0
		tx.put(&r)
	}
	return nil
}
