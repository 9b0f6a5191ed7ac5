package webhook

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strconv"
	"time"

	"github.com/berth/berth/internal/base/timeline"
)

const (
	longestRetryAfter = timeline.Day
	// longestThrottle keeps one message that a receiver chokes on from holding up the others for hours.
	longestThrottle = 5 * time.Minute
)

var waits = []time.Duration{
	2 * time.Second, 10 * time.Second, time.Minute, 5 * time.Minute, 30 * time.Minute,
	2 * time.Hour, 5 * time.Hour, 10 * time.Hour, timeline.Day, timeline.Day,
}

// refusal is an answer other than a 2xx.
type refusal struct {
	status     int
	retryAfter string
}

func (r *refusal) Error() string {
	return fmt.Sprintf("the receiver answered %d %s", r.status, http.StatusText(r.status))
}

// wait returns how long Retry-After asks for, in seconds or by a date, or zero.
func (r *refusal) wait(now timeline.Time) time.Duration {
	if seconds, err := strconv.ParseUint(r.retryAfter, 10, 32); err == nil || errors.Is(err, strconv.ErrRange) {
		return min(time.Duration(seconds)*time.Second, longestRetryAfter)
	}
	if date, err := http.ParseTime(r.retryAfter); err == nil {
		return min(max(date.Sub(now.Std()), 0), longestRetryAfter)
	}
	return 0
}

// Backoff is what follows an attempt that failed.
type Backoff struct {
	// Retry is when the message is sent again, or Forever.
	Retry timeline.Time
	// ThrottleUntil, if set, holds back all of the webhook's messages, this one included.
	ThrottleUntil timeline.Time
	// Disable means that the receiver wants no more.
	Disable bool
}

// BackOff decides on Send's error, for a message that has now failed so many times.
func BackOff(failure error, attempts int, now timeline.Time) Backoff {
	usual := waits[min(attempts, len(waits))-1]
	usual += rand.N(usual / 10) // so that messages which failed together do not come back together
	b := Backoff{Retry: now.Add(usual)}
	if attempts > len(waits) {
		b.Retry = timeline.Forever
	}
	answer, ok := errors.AsType[*refusal](failure)
	if !ok {
		return b
	}
	overloaded := answer.status == http.StatusTooManyRequests || answer.status == http.StatusBadGateway || answer.status == http.StatusGatewayTimeout
	switch asked := answer.wait(now); {
	case answer.status == http.StatusGone:
		b.Disable = true
	case asked > 0 && (overloaded || answer.status == http.StatusServiceUnavailable):
		b.ThrottleUntil = now.Add(asked)
	case overloaded:
		b.ThrottleUntil = now.Add(min(usual, longestThrottle))
	default:
		b.Retry = max(b.Retry, now.Add(asked))
	}
	return b
}
