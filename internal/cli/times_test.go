package cli

import (
	"strings"
	"testing"
	"time"
)

func TestTimesAsPeopleTypeThem(t *testing.T) {
	now := func() (time.Time, error) { return time.Date(2027, 1, 1, 9, 30, 0, 0, time.UTC), nil }
	for text, want := range map[string]string{
		"2027-02-01":                 "2027-02-01T00:00:00Z",
		"2027/2/1 09:30":             "2027-02-01T09:30:00Z",
		"2027-02-01t09:30:15":        "2027-02-01T09:30:15Z",
		"2027-02-01T09:30:00+02:00":  "2027-02-01T07:30:00Z",
		"2027-02-01 09:30 -0800":     "2027-02-01T17:30:00Z",
		"2027-02-01T09:30:00.25Z":    "2027-02-01T09:30:00.25Z",
		"1 Feb 2027":                 "2027-02-01T00:00:00Z",
		"February 1, 2027 09:30 UTC": "2027-02-01T09:30:00Z",
		"now":                        "2027-01-01T09:30:00Z",
		"+1d2h3m4s":                  "2027-01-02T11:33:04Z",
		"now - 30m":                  "2027-01-01T09:00:00Z",
		"tomorrow+9h":                "2027-01-02T09:00:00Z",
		"+P1WT1H":                    "2027-01-08T10:30:00Z",
		"03/04/2027":                 "ambiguous",
		"3.4.27":                     "ambiguous",
		"2027-02-30":                 "not a time",
		"":                           "not a time",
		"+3 days":                    "not a time",
		"+3x":                        "not a duration",
		"+99999d":                    "not a duration",
	} {
		got, err := parseTime(text, now)
		if err == nil && got.UTC().Format(time.RFC3339Nano) != want || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%q = %v, %v; want %s", text, got, err, want)
		}
	}
}

// The server is sent RFC 3339, which must mean what was typed.
func FuzzTimeReadsBack(f *testing.F) {
	for _, seed := range []string{"2027-02-01", "2027/2/1 09:30 -0800", "February 1, 2027 09:30 UTC", "tomorrow+9h", "now - 3600", "+P1WT1H", "03/04/2027"} {
		f.Add(seed)
	}
	now := func() (time.Time, error) { return time.Date(2027, 1, 1, 9, 30, 0, 0, time.UTC), nil }
	f.Fuzz(func(t *testing.T, text string) {
		got, err := parseTime(text, now)
		if err != nil {
			return
		}
		if back, err := time.Parse(time.RFC3339, got.Format(time.RFC3339Nano)); err != nil || !back.Equal(got) {
			t.Errorf("%q is %v, which reads back as %v, %v", text, got, back, err)
		}
	})
}
