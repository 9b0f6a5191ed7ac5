package server

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/berth/berth/internal/core/global"
	"github.com/berth/berth/internal/core/zone/state"
	"github.com/berth/berth/internal/sandbox/demo"
	"github.com/berth/berth/internal/state/control"
	"github.com/berth/berth/internal/wire/client"
)

// seedDemo builds the sample, unless the server already has hosts. It begins in the past, so that there is usage to show.
func seedDemo(ctx context.Context, c *control.Control, self *client.Client) error {
	system := c.System("berth.install")
	if slices.ContainsFunc(system.World.StoredZones(), (*state.State).HasHosts) {
		return nil
	}
	setClock := func(clock global.Clock) error {
		return system.ChangeGlobal(ctx, func(tx *global.Tx) error {
			tx.ReplaceClock(clock)
			return nil
		})
	}
	present := c.Global().Installation().Clock
	err := setClock(global.Clock{StoppedAt: system.Now.Add(-demo.History)})
	if err == nil {
		err = demo.Seed(ctx, self, system.Now.Std())
	}
	return cmp.Or(err, setClock(present))
}

// demoSync returns a function that makes a pass of the demo's scheduler, unless the last one still holds.
// It runs before each request rather than in the background, so the same calls always get the same answers.
func demoSync(c *control.Control, cfg Config) func(context.Context) {
	var mu sync.Mutex
	var last *control.Access
	self := selfClient(c, cfg)
	return func(ctx context.Context) {
		mu.Lock()
		defer mu.Unlock()
		now := c.System("")
		if last != nil && last.World == now.World && now.Now.Sub(last.Now) < time.Minute {
			return
		}
		last = now
		// It may lack those zones, as when it is opened on other data.
		if err := demo.Sync(context.WithoutCancel(ctx), self); err != nil {
			cfg.Log.Debug("the demo's scheduler could not make its pass", "error", err)
		}
	}
}
