package cli

import (
	"cmp"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"time"

	"github.com/berth/berth/internal/base/recurrence"
	"github.com/berth/berth/internal/wire/berthv1"
)

const (
	seriesTable = "table(project, name, zone, machineType, count, duration, rrule, timeZone, status, nextStartTime, unbooked)"
	seriesFlags = " --project=research --zone=us-central1-a"
	// exampleSeries also comes first in the other examples, to give them something to act on.
	exampleSeries = "series create class" + seriesFlags + " --machine-type=a4x-highgpu-4g --count=2 --start-time='2035-03-06 09:00' " +
		"--duration=3h --rrule='FREQ=WEEKLY;BYDAY=TU,TH;COUNT=20' --time-zone=Europe/Berlin"
	dateHelp = "the day, in the series' time zone, or the time if that day has several dates"
)

func (a *app) seriesCommand() *command {
	return group("series", "Book the same hosts on every date of a rule",
		a.seriesCreate(),
		a.seriesList(),
		a.seriesDescribe(),
		a.seriesSkip(),
		a.seriesMove(),
		a.seriesApprove(),
		a.seriesDecline(),
		a.seriesDelete(),
	)
}

func (a *app) seriesCreate() *command {
	var in berthv1.NewSeries
	var mode, deployment string
	about := help{
		Use:     "create NAME",
		Short:   "Ask for a series, which is approved once",
		Example: exampleSeries,
	}
	run := func(args []string) error {
		in.Name, in.Calendar, in.Dense = args[0], enum(mode) == "CALENDAR", enum(deployment) == "DENSE"
		if in.TimeZone == "" {
			var err error
			if in.TimeZone, err = machineTimeZone(); err != nil {
				return err
			}
		}
		place, errPlace := recurrence.Location(in.TimeZone)
		_, errProject := a.project()
		_, errZone := a.zone()
		switch {
		case !slices.Contains([]string{"", "DEFAULT", "CALENDAR"}, enum(mode)):
			return usagef("--reservation-mode: write CALENDAR or DEFAULT, not %q", mode)
		case !slices.Contains([]string{"", "FLEXIBLE", "DENSE"}, enum(deployment)):
			return usagef("--deployment-type: write DENSE or FLEXIBLE, not %q", deployment)
		case errPlace != nil:
			return usagef("--time-zone: write a name such as Europe/Berlin or UTC, not %q", in.TimeZone)
		}
		if err := cmp.Or(errProject, errZone, a.readTimesBy(a.timesIn(place), "start-time"), a.readDurations("duration")); err != nil {
			return err
		}
		return a.changeSeries(a.inProjectZone("series"), in, "Created series %s.")
	}
	cmd := a.command(about, run).zonal().changes()
	f := cmd.Flags()
	f.StringVar(&in.MachineType, "machine-type", "", "the machine type")
	f.IntVar(&in.Count, "count", 0, "how many hosts on each date")
	f.StringVar(&in.StartTime, "start-time", "", "when the rule begins, and the time of day: in --time-zone unless it has an offset")
	f.StringVar(&in.Duration, "duration", "", "how long each date lasts, such as 3h; 1d is a day of the calendar, and 24h is exact")
	f.StringVar(&in.RRule, "rrule", "", "a rule of RFC 5545, such as 'FREQ=WEEKLY;BYDAY=TU,TH;COUNT=20'")
	f.StringVar(&in.TimeZone, "time-zone", "", "the time zone whose clocks the dates follow (default this machine's)")
	f.StringVar(&in.Description, "description", "", "a description")
	f.StringVar(&deployment, "deployment-type", "", deploymentHelp)
	f.StringVar(&mode, "reservation-mode", "", "CALENDAR has it decided at once, with no operator")
	f.BoolVar(&in.SpecificReservationRequired, "require-specific-reservation", false, "let in only instances that name a date's reservation")
	f.BoolVar(&in.Waitlist, "waitlist", false, "have a date with no room wait for it")
	return cmd.requires("machine-type", "count", "start-time", "duration", "rrule")
}

// changeSeries makes a change, and says where the series then stands.
func (a *app) changeSeries(path string, in any, done string) error {
	return post(a, path, in, func(s berthv1.Series) {
		a.notef(done, s.Name)
		if s.Proposal != "" {
			a.notef("It waits for an operator's approval, as request %s.", s.Proposal)
		}
		if s.NextStartTime != "" {
			a.notef("The next booked date starts at %s.", s.NextStartTime)
		}
		if s.Unbooked > 0 {
			a.notef("Dates with no hosts: %d. 'berth series describe %s' says why.", s.Unbooked, s.Name)
		}
		if s.Cost > 0 {
			a.notef("The cost is %.2f for each date.", s.Cost)
		}
		a.warn(s.Warnings...)
	})
}

func (a *app) seriesList() *command {
	about := help{Use: "list", Short: "List series: everyone's for an operator, and otherwise your project's", Example: "series list"}
	run := func([]string) error {
		query := berthv1.InZone{Zone: a.zoneFlag}
		if a.projectFlag != "" {
			return a.listFrom(operator("projects", a.projectFlag, "series"), query)
		}
		all, err := fetchOwnOrAll[berthv1.Series](a, "series", query, query)
		if err != nil {
			return err
		}
		return a.printList(all)
	}
	return a.command(about, run).narrows().lists(seriesTable)
}

// namedSeries returns a command whose argument is a series.
func (a *app) namedSeries(about help, run func(s berthv1.Series, path string) error) *command {
	about.Example = exampleSeries + "\n" + about.Example
	cmd := a.command(about, func(args []string) error {
		var s berthv1.Series
		path := a.inProjectZone("series", args[0])
		if err := a.do(http.MethodGet, path, nil, &s); err != nil {
			return err
		}
		return run(s, path)
	})
	return cmd.needsProjectZone().completes("name", func() (string, error) {
		project, err := a.project()
		return operator("projects", project, "series"), err
	})
}

func (a *app) seriesDescribe() *command {
	about := help{Use: "describe NAME", Short: "Show a series, with what has become of each date", Example: "series describe class" + seriesFlags}
	return a.namedSeries(about, func(s berthv1.Series, _ string) error { return a.printOne(s) })
}

// readDate rewrites --date as the API takes it: a day if it has no time, and otherwise an instant.
func (a *app) readDate(s berthv1.Series, date *string) (*time.Location, error) {
	place, err := recurrence.Location(s.TimeZone)
	if err != nil {
		return nil, err
	}
	t, err := a.timesIn(place).parse(*date)
	switch {
	case err != nil:
		return nil, fmt.Errorf("--date: %w", err)
	case timeOfDay.MatchString(*date):
		*date = t.UTC().Format(time.RFC3339Nano)
	default:
		*date = t.In(place).Format(time.DateOnly)
	}
	return place, nil
}

var timeOfDay = regexp.MustCompile(`(?i):|\d ?[ap]m`)

func (a *app) seriesSkip() *command {
	var in berthv1.DateSkip
	about := help{Use: "skip NAME", Short: "Leave one date out", Example: "series skip class" + seriesFlags + " --date=2035-03-08"}
	cmd := a.namedSeries(about, func(s berthv1.Series, path string) error {
		if _, err := a.readDate(s, &in.Date); err != nil {
			return err
		}
		return a.changeSeries(path+"/skip", in, "Skipped that date of %s.")
	}).changes()
	cmd.Flags().StringVar(&in.Date, "date", "", dateHelp)
	return cmd.requires("date")
}

func (a *app) seriesMove() *command {
	var in berthv1.DateMove
	about := help{
		Use:     "move NAME",
		Short:   "Give one date another start",
		Example: "series move class" + seriesFlags + " --date=2035-03-13 --start-time='2035-03-14 14:00'",
	}
	cmd := a.namedSeries(about, func(s berthv1.Series, path string) error {
		place, err := a.readDate(s, &in.Date)
		if err != nil {
			return err
		}
		if err := a.readTimesBy(a.timesIn(place), "start-time"); err != nil {
			return err
		}
		return a.changeSeries(path+"/move", in, "Moved that date of %s.")
	}).changes()
	cmd.Flags().StringVar(&in.Date, "date", "", dateHelp)
	cmd.Flags().StringVar(&in.StartTime, "start-time", "", "its new start: in the series' time zone unless it has an offset")
	return cmd.requires("date", "start-time")
}

func (a *app) seriesApprove() *command {
	about := help{
		Use:     "approve NAME",
		Short:   "Approve a series, as approving its first request does",
		Example: "series approve class" + seriesFlags + " --dry-run",
	}
	return a.namedSeries(about, func(s berthv1.Series, _ string) error {
		return a.decideOnSeries(s, "approve", berthv1.Approval{}, "Approved series %s/%s.")
	}).changes()
}

func (a *app) seriesDecline() *command {
	var declination berthv1.Declination
	about := help{
		Use:     "decline NAME",
		Short:   "Decline a series, as declining its first request does",
		Example: "series decline class" + seriesFlags + " --reason='Try the afternoon.'",
	}
	cmd := a.namedSeries(about, func(s berthv1.Series, _ string) error {
		return a.decideOnSeries(s, "decline", declination, "Declined series %s/%s.")
	}).changes()
	cmd.Flags().StringVar(&declination.Reason, "reason", "", "why, for the team to read")
	return cmd
}

func (a *app) decideOnSeries(s berthv1.Series, verb string, in any, done string) error {
	if s.Proposal == "" {
		return fmt.Errorf("series %s is %s, and needs no decision", s.Name, s.Status)
	}
	path := operator("projects", s.Project, "zones", s.Zone, "requests", s.Proposal, verb)
	return a.tell(http.MethodPost, path, in, done, s.Project, s.Name)
}

func (a *app) seriesDelete() *command {
	about := help{Use: "delete NAME", Short: "Delete a series, with its dates that have not started", Example: "series delete class" + seriesFlags}
	return a.namedSeries(about, func(s berthv1.Series, path string) error {
		if err := a.confirmf("Series %s will be deleted, and its dates that have not started given back.", s.Name); err != nil {
			return err
		}
		return a.tell(http.MethodDelete, path, nil, "Deleted series %s.", s.Name)
	}).changes()
}
