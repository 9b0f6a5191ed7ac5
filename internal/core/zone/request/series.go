package request

import (
	"cmp"
	"slices"

	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/zone/calendar"
	"github.com/berth/berth/internal/core/zone/limits"
	"github.com/berth/berth/internal/core/zone/model"
	"github.com/berth/berth/internal/core/zone/reservation"
	"github.com/berth/berth/internal/core/zone/state"
)

const (
	// SeriesHorizon is how long before its start a date of a series is booked.
	SeriesHorizon = 60 * timeline.Day
	// maxSeries is for each project in a zone. maxSeriesName leaves room for the date in its requests' names.
	maxSeries, maxSeriesName = 100, 40
)

// CreateSeries files a series, whose rule must come from recurrence.New. It fills in the id and creation time.
// It takes the place of the caller's own of that name, if that was declined.
func CreateSeries(tx *state.Tx, s model.Series) (*model.Series, error) {
	if old := state.Series.In(tx).Get(s.Key()); old != nil && old.Stage == model.Declined && old.Asker == tx.Env.Caller {
		_ = DeleteSeries(tx, old.Project, old.Name) // it is there
	}
	if err := checkSeries(tx, &s); err != nil {
		return nil, err
	}
	s.Meta, s.Asker, s.Stage = tx.NewMeta(s.Project, s.Name, s.Description), tx.Env.Caller, model.Approved
	if s.Unreviewed = limits.CheckReview(tx, askForSeries(tx, &s)) == nil; !s.Unreviewed {
		s.Stage = model.PendingApproval
	}
	return advanceSeries(tx, s), nil
}

func checkSeries(tx *state.Tx, s *model.Series) error {
	switch err := cmp.Or(problem.CheckName("name", s.Name), problem.CheckDescription("description", s.Description)); {
	case err != nil:
		return err
	case len(s.Name) > maxSeriesName:
		return problem.Invalid("name", s.Name, "It must be at most %d characters long, since each request adds its date.", maxSeriesName)
	case state.Series.In(tx).Get(s.Key()) != nil:
		return problem.Exists(tx.Path(s.Project, "series", s.Name))
	case len(slices.Collect(tx.AllSeries(s.Project))) >= maxSeries:
		return problem.New(problem.KindState, "The project already has %d series in %s, which is the limit.", maxSeries, tx.Name)
	case s.Rule.Start < tx.Now:
		return problem.Invalid("startTime", s.Rule.Start, "It is in the past. It is now %s.", tx.Now.Roughly())
	case s.Duration <= 0 || s.Duration > SeriesHorizon:
		return problem.Invalid("duration", s.Duration, "It must be above zero, and at most %s.", timeline.FormatDuration(SeriesHorizon))
	}
	s.AsWritten = nil
	if err := cmp.Or(
		calendar.ResolveSlice(tx, &s.ReservationSpec),
		reservation.CheckSpec(&s.ReservationSpec, s.Project, "count"), reservation.CheckConsumers(tx, s.Project, s.Sharing,
			model.Sharing{}), calendar.UsePool(tx, s.Pool()),
	); err != nil {
		return err
	}
	if tx.Calendars[s.Pool()] == nil {
		return problem.Invalid("machineType", s.Machine.MachineType, "Zone %s has no hosts of that type.", tx.Name)
	}
	ask := askForSeries(tx, s)
	if ask.Approval = limits.Approved; s.Slice.IsSet() {
		ask.Repeats = s.Rule.MostWithin(SeriesHorizon) - 1
	}
	if verdict := limits.Decide(tx, ask); verdict.Always {
		return verdict.Refusal
	}
	d := s.Draft(ask.Request.Window.Start)
	d.ReservationName = s.Name // each date's reservation gets a name
	return limits.CheckDemands(limits.RulesFor(&tx.Env.Rules, s.Calendar, &s.ReservationSpec), &d)
}

// askForSeries returns what the gate is asked for a series' first date.
func askForSeries(tx *state.Tx, s *model.Series) limits.Ask {
	first := s.Rule.Start
	for first = range s.Rule.After(0) {
		break
	}
	// What would keep it from ever being booked is the same at an earlier start.
	d := s.Draft(min(first, limits.LastStart(tx, s.Pool())))
	d.Calendar = s.Calendar
	return askFor(tx, requestOf(s.Project, "", &d), limits.Unapproved)
}

// advanceSeries makes the requests that are due, and stores the series. One that is approved gets each date
// within the horizon. One that waits for approval gets only its next date, for the operator to decide on.
func advanceSeries(tx *state.Tx, s model.Series) *model.Series {
	s.Due, s.Proposal = 0, ""
	// A date that is moved before the approval takes the series back over those that were cancelled.
	requested := map[timeline.Time]bool{}
	for _, r := range tx.RequestsOf(&s) {
		requested[r.SeriesDate] = true
	}
	for date := range s.Rule.After(s.Through) {
		if due := dueAt(tx, &s, date); s.Stage == model.Approved && due > tx.Now {
			s.Due = due
			break
		}
		s.Through = date
		if s.StartOf(date) < tx.Now || requested[date] || s.Exception(date).Closed {
			continue
		}
		r := requestDate(tx, &s, date)
		if s.Stage == model.PendingApproval {
			s.Proposal, s.Due = r.Name, state.LastMoment(r.Window.Start)
			break
		}
		bookDate(tx, r, true)
	}
	if s.Stage == model.PendingApproval && s.Proposal == "" {
		s.Stage, s.Reason = model.Declined, "Its last date passed before an operator decided."
	}
	s.Exceptions = slices.DeleteFunc(slices.Clone(s.Exceptions), func(e model.DateException) bool { return e.Date.Add(state.KeepEnded) < tx.Now })
	tx.Put(&s)
	return &s
}

// dueAt returns when a date comes within both the series' horizon and its pool's.
func dueAt(tx *state.Tx, s *model.Series, date timeline.Time) timeline.Time {
	due := date.Add(-SeriesHorizon)
	if horizon := tx.Settings(s.Pool()).Horizon; horizon != 0 {
		due = max(due, s.StartOf(date).Add(-horizon))
	}
	return due
}

// RetimeSeries has a pool's series follow its new horizon.
func RetimeSeries(tx *state.Tx, pool model.PoolID) {
	for _, s := range slices.Collect(state.Series.In(tx).Under("")) {
		if s.Pool() == pool && s.Stage == model.Approved {
			advanceSeries(tx, *s)
		}
	}
}

// SeriesDue runs on the clock: another date has come within the horizon, or the proposal's start has passed.
func SeriesDue(tx *state.Tx, s *model.Series) {
	proposal := state.Requests.In(tx).Get(s.Project + "/" + s.Proposal)
	if advanceSeries(tx, *s); proposal != nil {
		SetStage(tx, *proposal, model.Declined, "Its start passed before an operator decided on the series.")
	}
}

// requestDate files the request for a date, undecided.
func requestDate(tx *state.Tx, s *model.Series, date timeline.Time) *model.Request {
	name := freeRequestName(tx, s.Project, s.Name+s.Rule.Local(date).Format("-20060102-1504"))
	exception := s.Exception(date)
	d, unreviewed := s.Draft(exception.Start), s.Unreviewed
	if spec := exception.Spec; spec != nil {
		unreviewed = exception.Unreviewed
		d.ReservationSpec, d.Window = spec.ReservationSpec, s.Moved(spec.Window, exception.Start)
	}
	r := *requestOf(s.Project, name, &d)
	r.Meta, r.Series, r.SeriesDate = tx.NewMeta(s.Project, name, s.Description), s.Name, date
	r.Booker, r.Asker, r.Calendar, r.Unreviewed = s.Asker, s.Asker, s.Calendar, unreviewed
	if r.Waitlist {
		r.Ticket = tx.NextTicket()
	}
	return SetStage(tx, r, model.PendingApproval, "")
}

// bookDate grants the request for a date of an approved series, or declines it with the reason. If no
// operator has seen the series, and the date is more than the project may have without one, it waits for one.
func bookDate(tx *state.Tx, r *model.Request, newStart bool) {
	err := limits.CheckRuleSet(tx, r, newStart)
	if err == nil {
		_, err = approve(tx, *r, StandingApproval(tx, r), false)
	}
	if err != nil && !limits.NeedsReview(err) {
		SetStage(tx, *r, model.Declined, problem.As(err).Detail)
	}
}

// approveSeries approves a series with its proposal. A date with no room is declined, and the rest stand.
func approveSeries(tx *state.Tx, s model.Series, proposal model.Request, loosen bool) *model.Request {
	s.Stage = model.Approved
	if loosen && s.Deployment == model.Dense {
		s.Deployment, proposal.ShapeWaived = "", true
	}
	if proposal.Window.Start > limits.LastStart(tx, s.Pool()) {
		// Its date is booked like the rest, once it has come within the horizon.
		tx.Delete(&proposal)
		s.Through = proposal.SeriesDate - 1
		advanceSeries(tx, s)
		proposal.Stage = model.Approved
		return &proposal
	}
	bookDate(tx, &proposal, false)
	advanceSeries(tx, s)
	return state.Requests.In(tx).Get(proposal.Key())
}

func declineSeries(tx *state.Tx, s model.Series, reason string) {
	s.Stage, s.Reason, s.Proposal, s.Due = model.Declined, reason, "", 0
	tx.Put(&s)
}

// proposeNext has a series whose proposal has been withdrawn put its next date forward.
func proposeNext(tx *state.Tx, withdrawn *model.Request) {
	if s := tx.SeriesProposedBy(withdrawn); s != nil {
		advanceSeries(tx, *s)
	}
}

// DeleteSeries removes a series with the requests of its dates that have not started. One that runs stays.
func DeleteSeries(tx *state.Tx, project, name string) error {
	s, err := tx.Series(project, name)
	if err != nil {
		return err
	}
	tx.Delete(s)
	for _, old := range tx.RequestsOf(s) {
		if !old.HasStarted() {
			withdraw(tx, old)
			tx.Delete(old)
			continue
		}
		r := *old
		r.Series, r.SeriesDate = "", 0
		tx.Put(&r)
	}
	return nil
}
