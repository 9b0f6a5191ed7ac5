package control

import (
	"cmp"
	"context"
	"time"

	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/zone"
	"github.com/berth/berth/internal/core/zone/state"
	"github.com/berth/berth/internal/state/panics"
	"github.com/berth/berth/internal/state/store"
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
			next, err := w.world.tick(z, w.seed(name+z.NextDue().String()))
			if err != nil {
				return false, err
			}
			var diff auditDiff
			if err := w.saveZone(ctx, next, &diff); err != nil {
				return false, err
			}
			if ran = true; len(diff.Changes) == 0 {
				continue
			}
			event := store.AuditEvent{At: next.zone.Now, Actor: "clock", Method: "berth.clock.tick", Target: "zones/" + name, Diff: diff.Diff}
			if err := w.db.PutAudit(ctx, event); err != nil {
				return false, err
			}
		}
	}
	return ran, nil
}

// tick runs the events of a zone's next instant. One that panics is logged, and set aside.
func (w *World) tick(z *state.State, seed uint64) (outcome, error) {
	var first error
	next, err := zone.Tick(z, w.env(z.NextDue(), seed), func(tx *state.Tx) (o outcome, err error) {
		err = panics.In(func() { o = w.conclude(z, tx) })
		first = cmp.Or(first, err)
		return o, err
	})
	if first != nil {
		w.cfg.Log.Error("a timed event has failed, and is set aside; see 'berth fleet alerts'", "zone", z.Name, "error", first)
	}
	return next, err
}

// RunDue returns once every event that is due has run. A zone that fails does not hold up the others.
func (c *Control) RunDue(ctx context.Context) (failure error) {
	a := c.System("berth.clock.tick")
	for name, z := range a.World.zones {
		if z.NextDue() > a.Now {
			continue
		}
		// Any write runs what is overdue first, so one that decides nothing will do.
		failure = cmp.Or(failure, panics.Catch(func() error {
			_, err := a.Write(ctx, Command{Zones: []string{name}, Decide: func(*Tx) error { return nil }})
			return err
		}))
	}
	return failure
}

// retryStalls gives the events that were set aside another try, since this may be a release that mends them.
func (c *Control) retryStalls(ctx context.Context) error {
	a := c.System("berth.clock.retry")
	retry := func(tx *Tx) error {
		zone.RetryStalls(tx.Zones[0])
		return nil
	}
	for name, z := range a.World.zones {
		if len(z.Stalls()) == 0 {
			continue
		}
		if _, err := a.Write(ctx, Command{Zones: []string{name}, Decide: retry}); err != nil {
			return err
		}
	}
	return nil
}

// longestSleep is short, since the system's clock may be stepped, and another replica may add an event.
const longestSleep = 500 * time.Millisecond

// dueSoon reports whether the timers could oversleep an event of the scope.
func (w *World) dueSoon(scope string) bool {
	return scope == globalScope || w.zone(scope).NextDue() <= w.Global.Now(Wall()).Add(2*longestSleep)
}

// RunTimers runs events as they fall due, until ctx ends.
func (c *Control) RunTimers(ctx context.Context) {
	for failing := false; ctx.Err() == nil; {
		sleep, changed := longestSleep, c.changed
		err := panics.Catch(func() error { return c.Refresh(ctx) })
		if err == nil {
			err = c.RunDue(ctx)
		}
		if err != nil && !failing && ctx.Err() == nil {
			c.cfg.Log.Error("timed events are held up, and will be tried again", "error", err)
		} else if err == nil && failing {
			c.cfg.Log.Info("timed events are running again")
		}
		if failing = err != nil; failing {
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

// RunSweeps removes history that is past its retention, every hour until ctx ends.
func (c *Control) RunSweeps(ctx context.Context) {
	// The first comes soon, or a server that is often restarted would make none.
	for wait := time.Minute; ; wait = time.Hour {
		select {
		case <-ctx.Done():
			return
		case <-time.After(wait):
		}
		c.sweep(ctx)
	}
}

// sweep only logs a failure, since the next one makes up for it.
func (c *Control) sweep(ctx context.Context) {
	if err := c.store.Sweep(ctx, c.Global().Now(Wall()), Wall()); err != nil && ctx.Err() == nil {
		c.cfg.Log.Error("old history could not be removed", "error", err)
	}
}
