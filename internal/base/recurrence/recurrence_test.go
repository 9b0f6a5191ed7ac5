package recurrence

import (
	"strings"
	"testing"
	"time"

	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/base/timeline"
)

const (
	berlin  = "Europe/Berlin"
	newYear = "2027-01-01T09:00:00+01:00"
)

func instant(t testing.TB, text string) timeline.Time {
	t.Helper()
	at, err := time.Parse(time.RFC3339, text)
	if err != nil {
		t.Fatal(err)
	}
	return timeline.At(at)
}

func TestDates(t *testing.T) {
	for name, c := range map[string]struct{ rule, zone, start, want string }{
		"local time is kept as the clocks go forward": {
			"FREQ=WEEKLY;COUNT=2", berlin, "2027-03-23T09:00:00+01:00", "03-23 09:00+01, 03-30 09:00+02",
		},
		"and as they go back": {
			"FREQ=DAILY;COUNT=2", "America/New_York", "2027-11-06T09:00:00-04:00", "11-06 09:00-04, 11-07 09:00-05",
		},
		"a time that is skipped comes an hour later": {
			"FREQ=DAILY;COUNT=3", berlin, "2027-03-27T02:30:00+01:00", "03-27 02:30+01, 03-28 03:30+02, 03-29 02:30+02",
		},
		"a time that comes twice is the first": {
			"FREQ=DAILY;COUNT=3", berlin, "2027-10-30T02:30:00+02:00", "10-30 02:30+02, 10-31 02:30+02, 11-01 02:30+01",
		},
		"two times that fall together are one date": {
			"FREQ=DAILY;BYHOUR=2,3;COUNT=3", berlin, "2027-03-28T00:30:00+01:00", "03-28 03:30+02, 03-29 02:30+02",
		},
		"a weekday is the zone's own": {
			"FREQ=WEEKLY;BYDAY=MO;COUNT=1", "Pacific/Auckland", "2027-01-01T08:00:00+13:00", "01-04 08:00+13",
		},
		"a month without the day has no date": {
			"FREQ=MONTHLY;COUNT=2", "UTC", "2027-01-31T09:00:00Z", "01-31 09:00+00, 03-31 09:00+00",
		},
		"every Monday, and each first Friday": {
			"FREQ=MONTHLY;BYDAY=MO,1FR;COUNT=7", "UTC", "2027-03-01T09:00:00Z",
			"03-01 09:00+00, 03-05 09:00+00, 03-08 09:00+00, 03-15 09:00+00, 03-22 09:00+00, 03-29 09:00+00, 04-02 09:00+00",
		},
		"every Friday, and the year's first Monday": {
			"FREQ=YEARLY;BYDAY=FR,1MO;COUNT=4", "UTC", "2027-12-20T09:00:00Z", "12-24 09:00+00, 12-31 09:00+00, 01-03 09:00+00, 01-07 09:00+00",
		},
		"the last Friday":          {"FREQ=MONTHLY;BYDAY=-1FR;COUNT=2", berlin, newYear, "01-29 09:00+01, 02-26 09:00+01"},
		"until a day includes it":  {"FREQ=DAILY;UNTIL=20270102", berlin, newYear, "01-01 09:00+01, 01-02 09:00+01"},
		"until an instant, in UTC": {"FREQ=DAILY;UNTIL=20270102T080000Z", berlin, newYear, "01-01 09:00+01, 01-02 09:00+01"},
		"until just before one":    {"FREQ=DAILY;UNTIL=20270102T075959Z", berlin, newYear, "01-01 09:00+01"},
		"as it is pasted":          {" rrule:freq=daily; count=1;\r\n", berlin, newYear, "01-01 09:00+01"},
		"the highest rate":         {"FREQ=HOURLY;INTERVAL=6;COUNT=3", berlin, newYear, "01-01 09:00+01, 01-01 15:00+01, 01-01 21:00+01"},
	} {
		t.Run(name, func(t *testing.T) {
			r, err := New(c.rule, c.zone, instant(t, c.start))
			if err != nil {
				t.Fatal(err)
			}
			var dates []string
			for date := range r.After(0) {
				dates = append(dates, r.Local(date).Format("01-02 15:04-07"))
			}
			if got := strings.Join(dates, ", "); got != c.want {
				t.Errorf("the dates are %s, want %s", got, c.want)
			}
		})
	}
}

var refusals = map[string]string{
	"FREQ=WEEKLY;BYDAY=1FR":               "needs FREQ=MONTHLY",
	"FREQ=SECONDLY":                       "too often",
	"FREQ=MINUTELY;INTERVAL=30":           "too often",
	"FREQ=HOURLY;INTERVAL=5":              "at most 4 dates on one day",
	"FREQ=DAILY;BYHOUR=1,2,3,4,5":         "too often",
	"FREQ=HOURLY;INTERVAL=2;BYHOUR=10":    "FREQ=DAILY and BYHOUR",
	"FREQ=YEARLY;BYMONTH=2;BYMONTHDAY=30": "no date within 10 years",
	"FREQ=DAILY;UNTIL=20261231":           "no date within 10 years",
	"FREQ=DAILY;COUNT=0":                  "COUNT must be at least 1",
	"FREQ=DAILY;INTERVAL=0":               "INTERVAL must be from 1",
	"FREQ=MONTHLY;BYDAY=9MO":              "at most five",
	"FREQ=YEARLY;BYEASTER=0":              "no part of RFC 5545",
	"FREQ=DAILY;DTSTART=20270101T000000Z": "apart from the rule",
	"FREQ=DAILY;BYHOUR=24":                "byhour",
	"COUNT=2":                             "a rule such as",
	"every Tuesday":                       "a rule such as",
	"":                                    "a rule such as",

	"FREQ=DAILY" + strings.Repeat(";WKST=MO", 30): "at most 200 characters",
}

func TestRefusals(t *testing.T) {
	for rule, words := range refusals {
		if _, err := New(rule, berlin, instant(t, newYear)); !problem.Is(err, problem.KindInvalid) || !strings.Contains(err.Error(), words) {
			t.Errorf("%q: got %v, want a refusal that says %q", rule, err, words)
		}
	}
	for _, zone := range []string{"", "Local", "Berlin", "../zone.tab"} {
		if _, err := New("FREQ=DAILY", zone, instant(t, newYear)); err == nil || problem.As(err).Field != "timeZone" {
			t.Errorf("time zone %q: got %v, want a refusal", zone, err)
		}
	}
}

// A rule is refused by name, or gives whole seconds in order, from its start on and within the rate.
func FuzzRule(f *testing.F) {
	for rule := range refusals {
		f.Add(rule, uint8(0), uint32(0))
	}
	f.Add("FREQ=DAILY;BYHOUR=1,2,3,23;BYMINUTE=30", uint8(1), uint32(7_000_000))
	f.Add("FREQ=MONTHLY;BYDAY=MO,TU;BYSETPOS=-1,2", uint8(2), uint32(86_399))
	f.Add("FREQ=YEARLY;BYWEEKNO=53;BYDAY=SU;WKST=SU;UNTIL=20400101", uint8(3), uint32(1))
	zones := []string{"UTC", berlin, "Australia/Lord_Howe", "America/Santiago", "Africa/Casablanca"}
	f.Fuzz(func(t *testing.T, text string, zone uint8, seconds uint32) {
		start := instant(t, newYear).Add(time.Duration(seconds) * time.Second)
		r, err := New(text, zones[int(zone)%len(zones)], start)
		if err != nil {
			if !problem.Is(err, problem.KindInvalid) {
				t.Fatal(err)
			}
			return
		}
		last, onDay := start-1, map[string]int{}
		for date := range r.After(0) {
			day := r.Local(date).Format(time.DateOnly)
			if onDay[day]++; date <= last || date != date.WholeSecond() || onDay[day] > MostPerDay {
				t.Fatalf("%s follows %s, as number %d of its day", date, last, onDay[day])
			}
			if last = date; len(onDay) > 400 || date.Sub(start) > checkedSpan {
				break
			}
		}
	})
}
