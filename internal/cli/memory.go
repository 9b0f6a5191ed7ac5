package cli

import (
	"context"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"github.com/berth/berth/internal/server"
)

// start collects garbage seldom while the state is loaded, most of which stays, and then hands the rest back.
func start(ctx context.Context, cfg server.Config) (*server.Server, error) {
	// The ballast is never touched, so it takes no memory. It counts as live, which puts the first collection off until 640 MB.
	usual, ballast := debug.SetGCPercent(400), make([]byte, 128<<20)
	defer func() {
		runtime.KeepAlive(ballast)
		debug.SetGCPercent(usual)
		go debug.FreeOSMemory()
	}()
	return server.Start(ctx, cfg)
}

// paceCollector keeps the room for garbage in step with the state's size, until ctx ends.
func paceCollector(ctx context.Context) {
	live, set := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}, 100
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(time.Second):
		}
		// Setting it stops the world, so that is done only for a change.
		if metrics.Read(live); garbagePercent(live[0].Value.Uint64()) != set {
			set = garbagePercent(live[0].Value.Uint64())
			debug.SetGCPercent(set)
		}
	}
}

// garbagePercent is how far the heap may grow between collections. A small one may double,
// since every collection delays reads. In a large one they are rare anyway.
func garbagePercent(live uint64) int {
	if live < 128<<20 {
		return 100
	}
	return 50
}
