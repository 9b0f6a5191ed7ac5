package control

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/berth/berth/internal/core/iam"
)

func TestACallersLongReadsKeepOnlyItselfWaiting(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := new(Control)
		greedy, other := iam.Caller{Member: "user:greedy@example.com"}, iam.Caller{Member: "user:other@example.com"}
		getsTurn := func(ctx context.Context, caller iam.Caller) bool {
			ctx, cancel := context.WithTimeout(ctx, time.Hour)
			defer cancel()
			_, end, err := c.BeginLongRead(ctx, caller)
			if err == nil {
				end()
			}
			return err == nil
		}
		for range LongReadsAtOnce - 1 {
			if _, _, err := c.BeginLongRead(t.Context(), greedy); err != nil {
				t.Fatal(err)
			}
		}
		withinLast, endLast, err := c.BeginLongRead(t.Context(), greedy)
		if err != nil {
			t.Fatal(err)
		}
		if !getsTurn(withinLast, greedy) {
			t.Error("a page waits for its own list")
		}
		if getsTurn(t.Context(), greedy) {
			t.Error("the caller got a turn too many")
		}
		if !getsTurn(t.Context(), other) {
			t.Error("another caller waits")
		}
		if endLast(); !getsTurn(t.Context(), greedy) {
			t.Error("a turn that has ended is not passed on")
		}
	})
}
