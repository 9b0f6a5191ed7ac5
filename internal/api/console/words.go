package console

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/berth/berth/internal/base/timeline"
)

// when spells a time with its zone, so that it also sorts as text.
func when(t timeline.Time) string {
	if t == timeline.Forever {
		return "Never"
	}
	// A start that is offered must work as it is printed.
	if t.Std().Second() != 0 {
		return t.Std().Format("2006-01-02 15:04:05 UTC")
	}
	return t.Std().Format("2006-01-02 15:04 UTC")
}

// span spells a window, which may have no end.
func span(w timeline.Window) string {
	return "from " + when(w.Start) + either(w.End == timeline.Forever, "", " to "+when(w.End))
}

// fromAPI reads a time that the API has written. It is zero if there is none.
func fromAPI(text string) timeline.Time {
	t, err := time.Parse(time.RFC3339, text)
	return either(err == nil, timeline.At(t), 0)
}

// stamp is when for a time that the API has written, or left out.
func stamp(text string) string { return either(text == "", "", when(fromAPI(text))) }

// ahead spells a time to come, with roughly how far off it is.
func ahead(t, now timeline.Time) string {
	left := t.Sub(now)
	switch {
	case t == timeline.Forever || left < time.Minute:
		return when(t)
	case left < 2*time.Hour:
		return when(t) + ", in " + plural(int(left/time.Minute), "minute")
	case left < 2*timeline.Day:
		return when(t) + ", in " + plural(int(left/time.Hour), "hour")
	}
	return when(t) + ", in " + plural(int(left/timeline.Day), "day")
}

func plural(n int, noun string) string { return strconv.Itoa(n) + " " + noun + either(n == 1, "", "s") }

func machines(count int, machineType string) string { return fmt.Sprint(count, " × ", machineType) }

// sentence gives text a capital.
func sentence(text string) string {
	first := min(1, len(text))
	return strings.ToUpper(text[:first]) + text[first:]
}

// inWords joins a list as in "a, b and c".
func inWords(parts []string) string {
	if last := len(parts) - 1; last > 0 {
		return strings.Join(parts[:last], ", ") + " and " + parts[last]
	}
	return strings.Join(parts, "")
}

func few(names []string) string {
	const most = 4
	if len(names) <= most {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
}

// amount writes a figure with commas between its thousands.
func amount(v float64, places int) string {
	digits := strconv.FormatFloat(v, 'f', places, 64)
	whole, _, _ := strings.Cut(digits, ".")
	for i := len(whole) - 3; i > either(v < 0, 1, 0); i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits
}

// hours keeps a decimal place only where it matters.
func hours(v float64) string { return strings.TrimSuffix(amount(v, either(v < 100, 1, 0)), ".0") }
