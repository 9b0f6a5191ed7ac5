package control

import (
	"context"
	"time"

	"github.com/berth/berth/internal/store"
	"github.com/berth/berth/internal/timeline"
	"github.com/berth/berth/internal/zone"
)

// instantsPerCommit bounds one transaction while a zone catches up after downtime.
const instantsPerCommit = 256

// runOverdue runs the locked zones' events that are due by now, each at its own time.
func (w *write) runOverdue(ctx context.Context, now timeline.Time) (ran bool, err error) {
	for _, name := range w.scopes {
		for range instantsPerCommit {
			z := w.world.zones[name]
			if z == nil || z.NextDue() > max(now, z.Now) {
				break
			}
			tx := &Tx{Zones: []*zone.Tx{z.Begin(w.world.env(z.NextDue(), w.seed(name+z.NextDue().String())))}}
			var diff differ
			if err := w.finish(ctx, tx, &diff, false); err != nil {
				return false, err
			}
			event := store.AuditEvent{At: tx.Zones[0].Now, Actor: "clock", Method: "berth.clock.tick", Target: "zones/" + name, Diff: diff.Diff}
			if err := w.db.PutAudit(ctx, event); err != nil {
				return false, err
			}
			ran = true
		}
	}
	return ran, nil
}

// RunDue returns once every event that is due has run.
func (c *Control) RunDue(ctx context.Context) error {
	a := c.System("berth.clock.tick")
	for name, z := range a.World.zones {
		if z.NextDue() > a.Now {
			continue
		}
		// Any write runs what is overdue first, so one that decides nothing will do.
		if _, err := a.Write(ctx, Command{Zones: []string{name}, Decide: func(*Tx) error { return nil }}); err != nil {
			return err
		}
	}
	return nil
}

// RunTimers runs events as they fall due, until ctx ends.
func (c *Control) RunTimers(ctx context.Context) {
	// The system's clock may be stepped, so no sleep is long.
	const longest = 500 * time.Millisecond
	for ctx.Err() == nil {
		sleep, changed := longest, c.changed
		if err := c.RunDue(ctx); err != nil && ctx.Err() == nil {
			c.cfg.Log.Error("timed events failed, and will be tried again", "error", err)
			changed = nil
		} else if w := c.world.Load(); w.Global.Installation().Clock.StoppedAt == 0 {
			for _, z := range w.zones {
				sleep = min(sleep, z.NextDue().Sub(w.Global.Now(Wall())))
			}
		}
		select {
		case <-ctx.Done():
		case <-changed:
		case <-time.After(sleep):
		}
	}
}
