// Package recurrence owns RFC 5545's rules for repeating dates, in a named time zone.
package recurrence

import (
	"iter"
	"regexp"
	"slices"
	"strings"
	"time"
	_ "time/tzdata" // a container may have no zone files

	"github.com/teambition/rrule-go"

	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/base/timeline"
)

const (
	// MostPerDay is the highest rate that a rule may have.
	MostPerDay = 4
	maxText    = 200
	// maxInterval and checkedSpan bound the work of reading a rule.
	maxInterval = 1000
	checkedSpan = 10 * 365 * timeline.Day
)

// Rule gives dates from its start on. They keep their local time across a change of clocks.
type Rule struct {
	Text     string        `json:"rrule"`
	TimeZone string        `json:"timeZone"`
	Start    timeline.Time `json:"start"`
}

// New checks a rule. Finding that one has no dates can take a second.
func New(text, timeZone string, start timeline.Time) (Rule, error) {
	text = strings.ToUpper(strings.Join(strings.Fields(text), ""))
	r := Rule{strings.TrimSuffix(strings.TrimPrefix(text, "RRULE:"), ";"), timeZone, start.WholeSecond()}
	place, err := Location(timeZone)
	if err != nil {
		return r, err
	}
	rule, err := r.parse(place)
	if err != nil {
		return r, err
	}
	if rule.OrigOptions.Freq > rrule.MONTHLY && slices.ContainsFunc(rule.OrigOptions.Byweekday, isNumbered) {
		return r, r.invalid("A numbered weekday, such as 1FR, needs FREQ=MONTHLY or FREQ=YEARLY.")
	}
	dates, today, onToday := 0, "", 0
	for date := range r.After(0) {
		if date.Sub(start) > checkedSpan {
			break
		}
		if day := date.Std().In(place).Format(time.DateOnly); day != today {
			today, onToday = day, 0
		}
		if dates, onToday = dates+1, onToday+1; onToday > MostPerDay {
			return r, r.tooOften()
		}
	}
	if dates == 0 {
		return r, r.invalid("It gives no date within 10 years of the start.")
	}
	return r, nil
}

// Location returns a time zone by its IANA name.
func Location(name string) (*time.Location, error) {
	place, err := time.LoadLocation(name)
	if err != nil || name == "" || name == "Local" {
		return nil, problem.Invalid("timeZone", name, "It must be the name of a time zone, such as Europe/Berlin or UTC.")
	}
	return place, nil
}

// Local returns a time as it reads in the rule's zone.
func (r Rule) Local(t timeline.Time) time.Time {
	if place, err := Location(r.TimeZone); err == nil {
		return t.Std().In(place)
	}
	return t.Std()
}

// AddDays returns the same local time so many days later.
func (r Rule) AddDays(t timeline.Time, days int) timeline.Time {
	place := r.Local(t).Location()
	return timeline.At(instantOf(readingOf(t.Std(), place).AddDate(0, 0, days), place))
}

// MostWithin returns the most dates that any span of some length has, in the rule's first ten years.
func (r Rule) MostWithin(length time.Duration) (most int) {
	var span []timeline.Time
	for date := range r.After(0) {
		if date.Sub(r.Start) > checkedSpan {
			break
		}
		span = append(span, date)
		for date.Sub(span[0]) > length {
			span = span[1:]
		}
		most = max(most, len(span))
	}
	return most
}

// After yields the dates later than t, in order. A rule that New would refuse has none.
func (r Rule) After(t timeline.Time) iter.Seq[timeline.Time] {
	return func(yield func(timeline.Time) bool) {
		place, err := Location(r.TimeZone)
		if err != nil {
			return
		}
		rule, err := r.parse(place)
		if err != nil {
			return
		}
		next, last := rule.Iterator(), t
		for reading, ok := next(); ok; reading, ok = next() {
			// Two readings are one instant if the clocks skip the first.
			date := timeline.At(instantOf(reading, place))
			if date > timeline.Last || date > last && !yield(date) {
				return
			}
			last = max(last, date)
		}
	}
}

var untilDay = regexp.MustCompile(`UNTIL=\d{8}(;|$)`)

// parse returns the rule in clock readings, which are written as if they were UTC.
func (r Rule) parse(place *time.Location) (*rrule.RRule, error) {
	if len(r.Text) > maxText {
		return nil, r.invalid("It must be at most %d characters long.", maxText)
	}
	options, err := rrule.StrToROptionInLocation(r.Text, place)
	if err != nil {
		return nil, r.invalid("It must be a rule such as FREQ=WEEKLY;BYDAY=TU,TH;COUNT=20: %s.", err)
	}
	if err := r.check(options); err != nil {
		return nil, err
	}
	options.Byweekday = numberAll(options)
	options.Dtstart = readingOf(r.Start.Std(), place)
	if !options.Until.IsZero() {
		options.Until = readingOf(options.Until, place)
	}
	if untilDay.MatchString(r.Text) {
		options.Until = options.Until.Add(timeline.Day - time.Second)
	}
	rule, err := rrule.NewRRule(*options)
	if err != nil {
		return nil, r.invalid("%s.", err)
	}
	return rule, nil
}

func isNumbered(day rrule.Weekday) bool { return day.N() != 0 }

// numberAll spells MO as 1MO,2MO and so on where it stands beside a weekday such as 1FR.
// The library takes only the days that match both kinds, where RFC 5545 takes those that match either.
func numberAll(o *rrule.ROption) (days []rrule.Weekday) {
	if o.Freq > rrule.MONTHLY || !slices.ContainsFunc(o.Byweekday, isNumbered) {
		return o.Byweekday
	}
	weeks := 53
	if o.Freq == rrule.MONTHLY || len(o.Bymonth) > 0 {
		weeks = 5
	}
	for _, day := range o.Byweekday {
		if isNumbered(day) {
			days = append(days, day)
			continue
		}
		// Counting half from each end keeps the library's arithmetic inside the year.
		for n := 1; n <= (weeks+1)/2; n++ {
			days = append(days, day.Nth(n), day.Nth(-n))
		}
	}
	return days
}

// check refuses what the library would pass over, or never finish.
func (r Rule) check(o *rrule.ROption) error {
	inMonth := o.Freq == rrule.MONTHLY || len(o.Bymonth) > 0
	pastMonth := func(day rrule.Weekday) bool { return day.N() > 5 || day.N() < -5 }
	switch {
	case o.Freq > rrule.HOURLY, max(1, len(o.Byhour))*max(1, len(o.Byminute))*max(1, len(o.Bysecond)) > MostPerDay:
		return r.tooOften()
	case o.Freq == rrule.HOURLY && len(o.Byhour)+len(o.Bysetpos) > 0:
		return r.invalid("Give the hours of a day with FREQ=DAILY and BYHOUR.")
	case !o.Dtstart.IsZero():
		return r.invalid("Give the start apart from the rule, and not as DTSTART.")
	case len(o.Byeaster) > 0:
		return r.invalid("BYEASTER is no part of RFC 5545.")
	case strings.Contains(r.Text, "COUNT=") && o.Count < 1:
		return r.invalid("COUNT must be at least 1.")
	case strings.Contains(r.Text, "INTERVAL=") && (o.Interval < 1 || o.Interval > maxInterval):
		return r.invalid("INTERVAL must be from 1 to %d.", maxInterval)
	case len(o.Bysetpos) > MostPerDay:
		return r.invalid("BYSETPOS may have at most %d values.", MostPerDay)
	case inMonth && slices.ContainsFunc(o.Byweekday, pastMonth):
		return r.invalid("A month has at most five of each weekday.")
	}
	return nil
}

func (r Rule) tooOften() error {
	return r.invalid("It repeats too often: a series may have at most %d dates on one day.", MostPerDay)
}

func (r Rule) invalid(format string, args ...any) error {
	return problem.Invalid("rrule", r.Text, format, args...)
}

func readingOf(t time.Time, place *time.Location) time.Time { return t.UTC().Add(offsetAt(t, place)) }

// instantOf follows RFC 5545: a reading that comes twice means the first, and one that is skipped keeps the offset from before.
func instantOf(reading time.Time, place *time.Location) time.Time {
	before, after := offsetAt(reading.Add(-timeline.Day), place), offsetAt(reading.Add(timeline.Day), place)
	if offsetAt(reading.Add(-before), place) != before && offsetAt(reading.Add(-after), place) == after {
		return reading.Add(-after)
	}
	return reading.Add(-before)
}

func offsetAt(t time.Time, place *time.Location) time.Duration {
	_, seconds := t.In(place).Zone()
	return time.Duration(seconds) * time.Second
}
