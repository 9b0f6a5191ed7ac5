package control

import (
	"context"
	"slices"
	"time"

	"github.com/berth/berth/internal/base/record"
	"github.com/berth/berth/internal/core/global"
	"github.com/berth/berth/internal/core/zone/state"
	"github.com/berth/berth/internal/state/store"
)

// refreshTimeout is how long a request waits to hear from a database that may be away.
const refreshTimeout = 5 * time.Second

// Refresh makes sure that memory has all that any replica had committed when it was called.
func (c *Control) Refresh(ctx context.Context) error {
	if !c.store.Shared() {
		return nil
	}
	quick, cancel := context.WithTimeout(ctx, refreshTimeout)
	defer cancel()
	w := c.world.Load()
	scopes, err := c.store.Scopes(quick)
	if err != nil {
		return err
	}
	moved := func(s store.Scope) bool { return s.Revision != w.revisions[s.Name] }
	if len(scopes) == len(w.revisions) && !slices.ContainsFunc(scopes, moved) {
		return nil
	}
	return c.catchUp(ctx)
}

// catchUp brings memory to the database's latest moment.
func (c *Control) catchUp(ctx context.Context) error {
	c.catchingUp.Lock()
	defer c.catchingUp.Unlock()
	// Others wait for this work, so it goes on if its own caller hangs up.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), longestWrite)
	defer cancel()
	base := c.world.Load()
	w, changed, err := c.read(ctx, base)
	if len(changed) > 0 {
		c.publish(w, base, changed)
	}
	return err
}

// read returns the world as the database has it, and the scopes in which that differs from base.
func (c *Control) read(ctx context.Context, base *World) (w *World, changed []string, err error) {
	tx, err := c.store.BeginRead(ctx)
	if err != nil {
		return nil, nil, err
	}
	defer tx.Rollback()
	return readWorld(ctx, tx, base)
}

func readWorld(ctx context.Context, tx *store.Tx, base *World) (w *World, changed []string, err error) {
	scopes, err := tx.Scopes(ctx)
	if err != nil {
		return nil, nil, err
	}
	w = base.clone()
	clear(w.revisions)
	for _, scope := range scopes {
		have := base.revisions[scope.Name]
		if w.revisions[scope.Name] = scope.Revision; have == scope.Revision {
			continue
		}
		// Memory is ahead only if the database has been put back to an earlier time.
		if have < scope.Horizon || have > scope.Revision {
			w.forget(scope.Name)
			have = 0
		}
		if err := w.apply(ctx, tx, scope, have); err != nil {
			return nil, nil, err
		}
		changed = append(changed, scope.Name)
	}
	for name := range base.revisions {
		if w.revisions[name] == 0 && name != globalScope {
			w.forget(name)
			changed = append(changed, name)
		}
	}
	return w, changed, nil
}

// apply adds a scope's changes since a revision to an unpublished world.
func (w *World) apply(ctx context.Context, tx *store.Tx, scope store.Scope, since int64) (err error) {
	var changes []record.Change
	gather := func(batch []record.Change) { changes = append(changes, batch...) }
	switch {
	case scope.Name == globalScope:
		err = tx.ChangesSince(ctx, scope.Name, since, global.Kinds, gather)
		w.Global = w.Global.Apply(changes)
	case since == 0:
		loader := state.NewLoader(scope.Name, scope.Now)
		if err = tx.ChangesSince(ctx, scope.Name, since, state.Kinds(), loader.Add); err == nil {
			w.zones[scope.Name] = loader.Finish()
		}
	default:
		if err = tx.ChangesSince(ctx, scope.Name, since, state.Kinds(), gather); err == nil {
			w.zones[scope.Name] = w.zone(scope.Name).Apply(scope.Now, changes)
		}
	}
	return err
}

// publish makes the given scopes of w, which grew from base, visible to readers all at once. A scope
// that has been published further meanwhile stays.
func (c *Control) publish(w, base *World, scopes []string) {
	c.publishing.Lock()
	defer c.publishing.Unlock()
	next := c.world.Load().clone()
	for _, name := range scopes {
		switch at := next.revisions[name]; {
		case at >= w.revisions[name] && at != base.revisions[name]:
		case name == globalScope:
			next.Global, next.revisions[name] = w.Global, w.revisions[name]
		case w.revisions[name] == 0:
			next.forget(name)
			delete(next.revisions, name)
		default:
			next.zones[name], next.revisions[name] = w.zone(name), w.revisions[name]
		}
	}
	if c.world.Store(next); slices.ContainsFunc(scopes, next.dueSoon) {
		nudge(c.changed)
	}
}

func nudge(wake chan struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}
