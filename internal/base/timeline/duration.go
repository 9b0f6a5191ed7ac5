package timeline

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// Day is 24 hours. Berth's times are in UTC, where every day is.
const Day = 24 * time.Hour

var durationPattern = regexp.MustCompile(`^(?:(\d{1,4})w)?(?:(\d{1,5}(?:\.\d+)?)d)?(\d.*)?$`)

// ParseDuration reads Go's durations, with weeks and days too: 30m, 1d2h3m4s, 2w.
func ParseDuration(text string) (time.Duration, error) {
	const longest = 100 * 365 * Day
	m := durationPattern.FindStringSubmatch(strings.ToLower(text))
	if m != nil && text != "" {
		weeks, _ := strconv.ParseFloat("0"+m[1], 64) // the pattern lets only digits through
		days, _ := strconv.ParseFloat("0"+m[2], 64)
		rest, err := time.ParseDuration("0s" + m[3])
		if m[3] == "0" {
			err = nil
		}
		if days += 7 * weeks; err == nil && days+rest.Hours()/24 <= float64(longest/Day) {
			return time.Duration(days*24*3600*1e3)*time.Millisecond + rest, nil
		}
	}
	return 0, fmt.Errorf("%.40q is not a duration of up to 100 years, such as 30m, 12h, 7d or 1d2h3m4s", text)
}

// FormatDuration writes a duration as ParseDuration reads it, leaving out units that are zero.
func FormatDuration(d time.Duration) string {
	text := ""
	for _, unit := range []struct {
		size time.Duration
		name string
	}{{Day, "d"}, {time.Hour, "h"}, {time.Minute, "m"}} {
		if d >= unit.size {
			text, d = text+strconv.Itoa(int(d/unit.size))+unit.name, d%unit.size
		}
	}
	if d != 0 || text == "" {
		text += d.String()
	}
	return text
}
