package webhook

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/global"
)

var now = timeline.At(time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC))

func TestBackOff(t *testing.T) {
	const usual = 2 * time.Second
	for _, c := range []struct {
		answer          refusal
		attempts        int
		retry, throttle time.Duration
	}{
		{refusal{500, ""}, 1, usual, 0},
		{refusal{503, ""}, 1, usual, 0},
		{refusal{410, "60"}, 1, usual, 0},
		{refusal{429, ""}, 1, usual, usual},
		{refusal{502, ""}, 3, time.Minute, time.Minute},
		{refusal{504, ""}, 7, 5 * time.Hour, 5 * time.Minute},
		{refusal{429, "120"}, 1, usual, 2 * time.Minute},
		{refusal{503, "Fri, 01 Jan 2027 01:00:00 GMT"}, 1, usual, time.Hour},
		{refusal{429, "99999999999999999999999"}, 1, usual, timeline.Day},
		{refusal{429, "Fri, 31 Dec 9999 00:00:00 GMT"}, 1, usual, timeline.Day},
		{refusal{429, "Thu, 31 Dec 2026 00:00:00 GMT"}, 1, usual, usual},
		{refusal{429, "-5"}, 1, usual, usual},
		{refusal{429, "soon"}, 1, usual, usual},
		{refusal{500, "120"}, 1, 2 * time.Minute, 0},
		{refusal{500, "1"}, 3, time.Minute, 0},
	} {
		about := func(got timeline.Time, wait time.Duration) bool {
			return wait == 0 && got == 0 || wait > 0 && got >= now.Add(wait) && got < now.Add(wait+wait/10)
		}
		got := BackOff(&c.answer, c.attempts, now)
		if !about(got.Retry, c.retry) || !about(got.ThrottleUntil, c.throttle) || got.Disable != (c.answer.status == 410) {
			t.Errorf("%+v: got %+v", c, got)
		}
	}
	if got := BackOff(&refusal{500, "60"}, 11, now); got.Retry != timeline.Forever {
		t.Errorf("the last attempt is followed by one at %s", got.Retry)
	}
}

func TestRetriesAreSpreadOut(t *testing.T) {
	times := map[timeline.Time]bool{}
	for range 20 {
		times[BackOff(errors.New("no route"), 5, now).Retry] = true
	}
	if len(times) == 1 {
		t.Error("every message comes back at the same instant")
	}
}

func TestAnOldSecretSignsUntilItExpires(t *testing.T) {
	end := now.Add(time.Hour)
	hook := &global.Webhook{Secret: NewSecret(), OldSecrets: []global.OldSecret{{Secret: NewSecret(), Expires: end}}}
	for at, want := range map[timeline.Time]int{end - 1: 2, end: 1} {
		if header, err := sign(hook, "msg_1", "{}", at.Std()); err != nil || len(strings.Fields(header)) != want {
			t.Errorf("at %s: %q, %v; want %d signatures", at, header, err, want)
		}
	}
}
