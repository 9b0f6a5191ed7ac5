package console

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/berth/berth/internal/core/iam"
)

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

// personOf returns a member's address, or nothing for what is no person's.
func personOf(member string) string {
	person := iam.NameOf(member)
	return person
}

// asMember takes a bare address for a user's.
func asMember(name string) string {
	return either(strings.Contains(name, "@") && !strings.Contains(name, ":"), "user:"+strings.ToLower(name), name)
}
