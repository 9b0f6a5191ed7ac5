package cli

import (
	"context"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"testing"
	"testing/synctest"
	"time"
)

func TestALargeHeapGetsLessRoomForGarbage(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(100))
	synctest.Test(t, func(t *testing.T) {
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		go paceCollector(ctx)
		for _, c := range []struct{ megabytes, percent uint64 }{{1, 100}, {200, 50}, {1, 100}} {
			state, percent := make([]byte, c.megabytes<<20), []metrics.Sample{{Name: "/gc/gogc:percent"}}
			runtime.GC()
			time.Sleep(2 * time.Second)
			if metrics.Read(percent); percent[0].Value.Uint64() != c.percent {
				t.Errorf("with %d MB live, the heap may grow by %d%%, want %d%%", c.megabytes, percent[0].Value.Uint64(), c.percent)
			}
			runtime.KeepAlive(state)
		}
	})
}
