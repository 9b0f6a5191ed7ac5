package control

import (
	"context"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/berth/berth/internal/base/problem"
)

// longestWrite ends a transaction on a database that has stopped answering.
const longestWrite = 5 * time.Minute

// queues holds a lock for each name. Waiters get it in turn, and can give up. The zero value is ready.
type queues struct{ byName sync.Map }

// join waits for the named lock, unless ctx ends first.
func (q *queues) join(ctx context.Context, name string) (leave func(), err error) {
	return q.joinAmong(ctx, name, 1)
}

// joinAmong is join for a lock that several hold at once.
func (q *queues) joinAmong(ctx context.Context, name string, holders int64) (leave func(), err error) {
	entry, known := q.byName.Load(name)
	if !known {
		entry, _ = q.byName.LoadOrStore(name, semaphore.NewWeighted(holders))
	}
	lock, _ := entry.(*semaphore.Weighted)
	if err := lock.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	return func() { lock.Release(1) }, nil
}

// wholeDatabase names the queue for SQLite's one writer. No scope has an empty name.
const wholeDatabase = ""

// locked runs do in a transaction that holds w's scopes, against this server's writers and other replicas'.
// The wait for them ends with ctx. What follows does not: a caller that hangs up must not
// interrupt a commit, whose outcome would then be unknown.
func (c *Control) locked(ctx context.Context, w *write, do func(context.Context) error) (err error) {
	names := slices.Clone(w.scopes)
	if w.holdsGlobal {
		names = slices.Insert(names, 0, globalScope)
	}
	if !c.store.Shared() {
		names = append(names, wholeDatabase)
	}
	for _, name := range names {
		leave, err := c.writers.join(ctx, name)
		if err != nil {
			return err
		}
		defer leave()
	}
	steady, stopWaiting := context.WithoutCancel(ctx), func() bool { return true }
	if c.store.Shared() {
		var cancel context.CancelFunc
		steady, cancel = context.WithTimeout(steady, longestWrite)
		defer cancel()
		stopWaiting = context.AfterFunc(ctx, cancel)
	}
	if w.db, err = c.store.Begin(steady); err == nil {
		defer w.db.Rollback()
		err = c.lock(steady, w)
	}
	if !stopWaiting() {
		return ctx.Err()
	}
	if err != nil {
		return err
	}
	return do(steady)
}

// lock raises each scope's revision, and catches up with what another server wrote.
func (c *Control) lock(ctx context.Context, w *write) (err error) {
	if w.holdsGlobal {
		if err := w.db.Hold(ctx, globalScope); err != nil {
			return err
		}
	}
	raised := make([]int64, len(w.scopes))
	for i, name := range w.scopes {
		if raised[i], err = w.db.Raise(ctx, name, c.world.Load().revisions[name]); err != nil {
			return err
		}
	}
	current := func() bool {
		w.base = c.world.Load()
		return slices.EqualFunc(w.scopes, raised, func(name string, revision int64) bool { return w.base.revisions[name] == revision-1 })
	}
	// A zone's decision also reads the global scope, which it does not lock.
	if current() {
		err = c.Refresh(ctx)
	} else {
		err = c.catchUp(ctx)
	}
	if err != nil {
		return err
	}
	if !current() {
		return problem.New(problem.KindUnavailable, "The database changed under a lock, as it may when it fails over. Try again.")
	}
	w.world = w.base.clone()
	for i, name := range w.scopes {
		w.world.revisions[name] = raised[i]
	}
	return nil
}
