package cli

import (
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/wire/berthv1"
)

const timeHelp = "2027-02-01, '2027-02-01 09:30', 2027-02-01T09:30:00+02:00, now or +3d; UTC unless it has an offset"

var (
	dayOrMonthFirst = regexp.MustCompile(`^\d{1,2}[-/.]\d{1,2}[-/.]\d{2,4}\b`)
	relativeTime    = regexp.MustCompile(`^(now|today|tomorrow)?\s*(?:([-+])\s*(\S+))?$`)
	isoDuration     = regexp.MustCompile(`(?i)^P((?:\d+W)?(?:\d+D)?)(?:T(.+))?$`)
	onlyDigits      = regexp.MustCompile(`^\d+$`)
)

// parseTime reads a time as people type it. now is asked only for a relative one.
func parseTime(text string, now func() (time.Time, error)) (time.Time, error) {
	return parseTimeIn(text, time.UTC, now)
}

// parseTimeIn is parseTime where a time with no offset is local to a place.
func parseTimeIn(text string, place *time.Location, now func() (time.Time, error)) (time.Time, error) {
	text = strings.TrimSpace(text)
	if m := relativeTime.FindStringSubmatch(strings.ToLower(text)); m != nil && text != "" {
		return relativeTo(now, place, m[1], m[2], m[3])
	}
	if dayOrMonthFirst.MatchString(text) {
		return time.Time{}, fmt.Errorf("%q is ambiguous: the day or the month could come first; write it as YYYY-MM-DD", text)
	}
	spelled, inUTC := strings.CutSuffix(strings.ToUpper(text), " UTC")
	if inUTC {
		place = time.UTC
	}
	for _, date := range []string{"2006-1-2", "2006/1/2", "2 Jan 2006", "2 January 2006", "Jan 2 2006", "Jan 2, 2006", "January 2, 2006"} {
		for _, clock := range []string{"", "T15:04:05", " 15:04:05", "T15:04", " 15:04"} {
			for _, offset := range []string{"", "Z07:00", "Z0700", "Z07", " Z07:00", " Z0700"} {
				if t, err := time.ParseInLocation(date+clock+offset, spelled, place); err == nil {
					return t, nil
				}
			}
		}
	}
	return time.Time{}, fmt.Errorf("%q is not a time; write %s", text, timeHelp)
}

func relativeTo(now func() (time.Time, error), place *time.Location, base, sign, span string) (t time.Time, err error) {
	var d time.Duration
	if span != "" {
		if d, err = parseDuration(span); err != nil {
			return t, err
		}
	}
	if t, err = now(); err != nil {
		return t, err
	}
	switch year, month, day := t.In(place).Date(); base {
	case "today":
		t = time.Date(year, month, day, 0, 0, 0, 0, place)
	case "tomorrow":
		t = time.Date(year, month, day+1, 0, 0, 0, 0, place)
	}
	if sign == "-" {
		d = -d
	}
	return t.Add(d), nil
}

// parseDuration also takes what gcloud does: a bare number of seconds, and ISO 8601's P1DT2H.
func parseDuration(text string) (time.Duration, error) {
	return timeline.ParseDuration(respelled(text))
}

// respelled returns a duration as the server reads it, in the units that it was given in. To a series, 24h is not 1d.
func respelled(duration string) string {
	if onlyDigits.MatchString(duration) {
		return duration + "s"
	}
	if m := isoDuration.FindStringSubmatch(duration); m != nil {
		return m[1] + m[2]
	}
	return duration
}

// serverNow returns the time on the server's clock, which in a sandbox is not this machine's.
func (a *app) serverNow() (time.Time, error) {
	var clock berthv1.Clock
	if err := a.do(http.MethodGet, operator("clock"), nil, &clock); err != nil {
		return time.Time{}, err
	}
	now, err := time.Parse(time.RFC3339, clock.Time)
	if !clock.Stopped {
		// So that a start of "now" has not passed when it reaches the server.
		now = now.Truncate(time.Second).Add(2 * time.Second)
	}
	return now, err
}

// readTimes rewrites the values of string flags, where given, in RFC 3339.
func (a *app) readTimes(flags ...string) error { return a.readTimesIn(time.UTC, flags...) }

func (a *app) readTimesIn(place *time.Location, flags ...string) error {
	now := sync.OnceValues(a.serverNow)
	return a.rewrite(flags, func(text string) (string, error) {
		t, err := parseTimeIn(text, place, now)
		return t.UTC().Format(time.RFC3339Nano), err
	})
}

// readDurations rewrites the values of string flags, where given, as the API spells durations.
func (a *app) readDurations(flags ...string) error {
	return a.rewrite(flags, func(text string) (string, error) {
		_, err := parseDuration(text)
		return respelled(text), err
	})
}

func (a *app) rewrite(flags []string, read func(string) (string, error)) error {
	for _, name := range flags {
		if flag := a.cmd.Flags().Lookup(name); flag != nil && flag.Changed {
			text, err := read(flag.Value.String())
			if err != nil {
				return fmt.Errorf("--%s: %w", name, err)
			}
			if err := flag.Value.Set(text); err != nil {
				return err
			}
		}
	}
	return nil
}
