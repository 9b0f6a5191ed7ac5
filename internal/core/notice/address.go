package notice

import (
	"regexp"
	"strings"
	"time"

	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/base/timeline"
)

const longestAddress = 254

// plainAddress leaves out quoting, and the % and ! by which a relay can be made to pass mail on.
var plainAddress = regexp.MustCompile(`^[-\w+'=&#]+(\.[-\w+'=&#]+)*@[a-zA-Z0-9][-a-zA-Z0-9]*(\.[a-zA-Z0-9][-a-zA-Z0-9]*)+$`)

// ParseAddress returns an email address in lower case.
func ParseAddress(field, text string) (string, error) {
	if len(text) > longestAddress || !plainAddress.MatchString(text) {
		return "", problem.Invalid(field, text, "Write a plain ASCII email address, such as dev@example.com.")
	}
	return strings.ToLower(text), nil
}

// AddressOf returns where a member is written to, or "" for one that is no person with an address.
func AddressOf(member string) string {
	email, isUser := strings.CutPrefix(member, "user:")
	if address, err := ParseAddress("member", email); isUser && err == nil {
		return address
	}
	return ""
}

// An address gets so many messages at once, and earns another in each interval.
const (
	burst    = 10
	interval = 15 * time.Minute
)

// Pace is how soon an address may be written to.
type Pace struct {
	// HeldUntil is the earliest time for the next message, and RestedAt when a whole burst is allowed again.
	HeldUntil, RestedAt timeline.Time
}

// Sent returns the pace after one more message.
func (p Pace) Sent(wall timeline.Time) Pace {
	rested := max(p.RestedAt, wall).Add(interval)
	return Pace{HeldUntil: rested.Add(-(burst - 1) * interval), RestedAt: rested}
}

// Failed returns the pace after a message has been put off for the nth time.
func (p Pace) Failed(attempts int, wall timeline.Time) Pace {
	p.HeldUntil = wall.Add(min(time.Second<<min(attempts, 10), interval))
	return p
}
