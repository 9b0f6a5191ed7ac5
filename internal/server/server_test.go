package server

import (
	"context"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
)

func TestBackgroundWorkStartsAgainAfterAPanic(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log strings.Builder
		starts := 0
		keepRunning(t.Context(), slog.New(slog.NewTextHandler(&log, nil)), func(context.Context) {
			if starts++; starts < 3 {
				panic("a bug")
			}
		})
		if stacks := strings.Count(log.String(), `panic: a bug\ngoroutine`); starts != 3 || stacks != 2 {
			t.Errorf("it started %d times, and logged %d stacks", starts, stacks)
		}
	})
}
