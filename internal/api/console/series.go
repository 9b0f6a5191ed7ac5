package console

import (
	"cmp"
	"net/url"
	"slices"
	"strconv"
	"time"

	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/base/recurrence"
	"github.com/berth/berth/internal/base/shell"
	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/zone/model"
	"github.com/berth/berth/internal/wire/berthv1"
	"github.com/berth/berth/internal/wire/gce"
)

func seriesURL(project, zone, name string) string {
	return "/projects/" + project + "/zones/" + zone + "/series/" + name
}

func listSeries(c *call) error {
	all, err := fetchList[berthv1.Series](c, operator("projects", c.Project.ID, "series"), nil)
	if err != nil {
		return err
	}
	t := newTable("Series", "This project has no series. One books the same hosts on every date of a rule, and is approved once.",
		"Name", "Zone", "Machines", "Rule", "Each lasts", "Next start", "Unbooked", "Status")
	create := c.offer(createsRequests, "Create series", c.projectURL("series/new"))
	return c.showList(browseItems(c, t, all, c.seriesRow), create)
}

func (c *call) seriesRow(s berthv1.Series) []cell {
	return []cell{
		linked(s.Name, seriesURL(s.Project, s.Zone, s.Name)),
		text(s.Zone), text(machines(s.Count, s.MachineType)), text(s.RRule), text(s.Duration),
		text(c.stamp(s.NextStartTime)), text(s.Unbooked), badge(s.Status),
	}
}

func (c *call) seriesPath(parts ...string) string {
	return c.ownPath(c.Zone, append([]string{"series", c.r.PathValue("name")}, parts...)...)
}

const mostUpcomingDates = 400

func showSeries(c *call, stored *model.Series) error {
	s, err := fetch[berthv1.Series](c, c.seriesPath(), berthv1.SeriesQuery{Upcoming: mostUpcomingDates})
	if err != nil {
		return err
	}
	here := seriesURL(s.Project, s.Zone, s.Name)
	t := newTable("Dates", "It has no dates to show.", "Date in "+s.TimeZone, "Start", "Status", "Request", "Reason", "Actions")
	for _, d := range s.Dates {
		changeable := fromAPI(cmp.Or(d.StartTime, d.Date)) > c.Now && stored.Stage != model.Declined
		which := "?date=" + url.QueryEscape(d.Date)
		request := linked(d.Request, either(d.Request == "", "", requestURL(s.Project, s.Zone, d.Request)))
		reason := either(d.Status == string(model.Declined), d.Reason, c.local(d.Reason)) // an operator's words stay
		t.add(text(dateInWords(stored, fromAPI(d.Date), fromAPI(d.StartTime))), text(c.stamp(d.StartTime)), badge(d.Status), request, text(reason), choices(
			c.offerIf(changeable && d.Status != "SKIPPED", updatesRequests, "Skip", here+"/skip"+which),
			c.offerIf(changeable, updatesRequests, "Move", here+"/move"+which)))
	}
	facts := given([]fact{
		textFact("Description", s.Description),
		textFact("Machines", machines(s.Count, s.MachineType)+" in "+s.Zone+either(s.Dense, ", dense", "")),
		textFact("Rule", s.RRule+" in "+s.TimeZone),
		textFact("Each date lasts", s.Duration),
		textFact("GPU-hours of a date", hours(s.GPUHours)),
		textFact("Cost of a date", either(s.Cost == 0, "", amount(s.Cost, 2))),
		textFact("Reason", s.Reason),
	})
	dates := c.pagedTable("Dates", "page", t)
	dates.Text = either(s.EarlierDates, "Dates of over a month ago are left out. ", "") + either(s.LaterDates, "It goes on after the last that is listed.", "")
	return c.show(page{
		Title: s.Name, Badge: badge(s.Status), Trail: []link{{"Series", c.projectURL("series")}},
		Actions: offered(
			c.offerIf(s.Proposal != "", decidesRequests, "Approve", requestURL(s.Project, s.Zone, s.Proposal)+"/approve"),
			c.offerSeriesAgain(stored),
			c.offer("compute.futureReservations.delete", "Delete", here+"/delete")),
		Sections: []section{{Title: "Properties", Facts: facts}, dates},
	})
}

// dateInWords spells a date of a series by the clocks of its time zone, at the start that it now has. That is zero if it has none.
func dateInWords(s *model.Series, date, start timeline.Time) string {
	spell := func(t timeline.Time) string { return s.Rule.Local(t).Format("Mon 2006-01-02 15:04") }
	if start == 0 || start == date {
		return spell(date)
	}
	return spell(start) + " (moved from " + spell(date) + ")"
}

// offerSeriesAgain leads from a series that was declined to the form for a new one, filled in as it was.
func (c *call) offerSeriesAgain(s *model.Series) link {
	start := s.Rule.Start
	for start = range s.Rule.After(c.Now) {
		break
	}
	query := url.Values{
		"zone": {c.Zone}, "type": {s.Machine.MachineType}, "count": {strconv.Itoa(s.Count)}, "description": {s.Description},
		"startTime": {s.Rule.Local(start).Format(inputTime)}, "timeZone": {s.Rule.TimeZone},
		"duration": {timeline.FormatDuration(s.Duration)}, "rrule": {s.Rule.Text},
	}
	if s.Asker == c.Caller.Member {
		query.Set("name", s.Name)
	}
	for name, on := range map[string]bool{"dense": s.Deployment == model.Dense, "specific": s.SpecificOnly, "calendar": s.Calendar, "waitlist": s.Waitlist} {
		query.Set(name, either(on, "on", ""))
	}
	return c.offerIf(s.Stage == model.Declined, createsRequests, "Submit the series again", c.projectURL("series/new?"+query.Encode()))
}

// firstStart reads a new series' start by the clocks of the zone that its form names.
func (f *form) firstStart() (string, error) {
	place, err := recurrence.Location(f.text("timeZone"))
	if err != nil {
		return "", err
	}
	start, err := readInput(f.text("startTime"), place)
	if err != nil {
		return "", problem.Invalid("startTime", f.text("startTime"), "%s.", sentence(err.Error()))
	}
	return start.Std().In(place).Format(time.RFC3339), nil
}

func (c *call) seriesFields() []*field {
	first := c.inDays(2).Std().In(c.place()).Format(time.DateOnly) + "T09:00"
	return []*field{
		countField("--count", 1),
		{
			Name: "startTime", Label: "First start", Kind: "datetime-local", Required: true, Flag: "--start-time", Values: value(first),
			Hint: "In the time zone below. Every date starts at this time of day.",
		},
		c.timeZoneField(),
		{Name: "duration", Label: "Each date lasts", Required: true, Flag: "--duration", Values: value("4h"), Hint: "Such as 90m, 4h or 2d."},
		{
			Name: "rrule", Label: "Rule", Required: true, Flag: "--rrule", Values: value("FREQ=WEEKLY;COUNT=10"),
			Hint: "As RFC 5545 has it: FREQ=WEEKLY;BYDAY=TU,TH;COUNT=20 is twenty Tuesdays and Thursdays.",
			Options: []option{
				{"FREQ=DAILY", "Every day"}, {"FREQ=WEEKLY;BYDAY=MO,TU,WE,TH,FR", "Every weekday"}, {"FREQ=WEEKLY", "Every week"}, {"FREQ=MONTHLY", "Every month"},
			},
		},
		descriptionField(""), denseField(false), specificField(true), calendarModeField(),
		{Name: "waitlist", Label: "Have a date with no room wait for it", Kind: "checkbox", Flag: "--waitlist"},
	}
}

func createSeries(c *call) error {
	f := &form{
		Title: "Create a series", Submit: "Create", Back: c.projectURL("series"),
		Intro: "It is approved once. A date that has no room is shown, and the rest stand.",
		Base:  "berth series create --project=" + c.Project.ID, Fields: slices.Concat(c.identityFields(), c.seriesFields()),
	}
	f.prefill(c.r.URL.Query())
	return c.run(f, func(s *sender) error {
		start, err := f.firstStart()
		if err != nil {
			return err
		}
		s.To = seriesURL(c.Project.ID, f.text("zone"), f.text("name"))
		return s.post(c.ownPath(f.text("zone"), "series"), berthv1.NewSeries{
			Name: f.text("name"), Description: f.text("description"), MachineType: f.text("type"), Count: f.count(),
			Dense: f.on("dense"), SpecificReservationRequired: f.on("specific"), Calendar: f.on("calendar"), Waitlist: f.on("waitlist"),
			StartTime: start, Duration: f.text("duration"), RRule: f.text("rrule"), TimeZone: f.text("timeZone"),
		})
	})
}

func findSeries(c *call) (*model.Series, error) {
	return c.State.Series(c.Project.ID, c.r.PathValue("name"))
}

// seriesForm starts a form about a series or, if the URL has one, one of its dates.
func (c *call) seriesForm(s *model.Series, verb string) (f *form, date string) {
	f = &form{
		Title: sentence(verb) + " " + s.Name, Submit: sentence(verb), Back: seriesURL(s.Project, c.Zone, s.Name),
		Base: c.command("series "+verb, s.Name),
	}
	if date = c.r.URL.Query().Get("date"); verb != "delete" {
		if t := fromAPI(date); t != 0 {
			f.Title += " on " + dateInWords(s, t, s.StartOf(t))
		}
		f.Base += " --date=" + shell.Join(date)
	}
	return f, date
}

func skipDate(c *call, series *model.Series) error {
	f, date := c.seriesForm(series, "skip")
	f.Danger = true
	return c.run(f, func(s *sender) error { return s.post(c.seriesPath("skip"), berthv1.DateSkip{Date: date}) })
}

func moveDate(c *call, series *model.Series) error {
	f, date := c.seriesForm(series, "move")
	place, err := recurrence.Location(series.Rule.TimeZone)
	if err != nil {
		return err
	}
	f.Fields = []*field{timeFieldIn(place, "startTime", "New start", "--start-time", cmp.Or(series.StartOf(fromAPI(date)), fromAPI(date)))}
	f.Fields[0].kinds = noRoom
	return c.run(f, func(s *sender) error {
		start := gce.UTC(f.time("startTime"))
		return s.post(c.seriesPath("move"), berthv1.DateMove{Date: date, StartTime: start})
	})
}

func deleteSeries(c *call, series *model.Series) error {
	f, _ := c.seriesForm(series, "delete")
	f.Intro, f.Danger = "Its dates that have not started go with it.", true
	return c.run(f, func(s *sender) error {
		s.To = c.projectURL("series")
		return s.delete(c.seriesPath())
	})
}
