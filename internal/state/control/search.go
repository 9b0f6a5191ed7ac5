package control

import (
	"context"
	"runtime"

	"github.com/berth/berth/internal/core/zone"
)

// searchers holds a token for each search of a calendar that is under way. Like the cores that it
// keeps half of free for other work, it belongs to the process.
var searchers = make(chan struct{}, max(1, runtime.GOMAXPROCS(0)/2))

// Search runs a search of a calendar when its turn comes, unless ctx ends first. It must hold no writer's lock.
// A caller has one place in the queue however many searches it starts, so it cannot crowd others out.
func (a *Access) Search(ctx context.Context, search func() error) error {
	entry, _ := a.control.writers.LoadOrStore("search by "+a.Caller.Member, make(chan struct{}, 1))
	own, _ := entry.(chan struct{})
	for _, queue := range []chan struct{}{own, searchers} {
		select {
		case queue <- struct{}{}:
			defer func() { <-queue }()
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return search()
}

// Explain completes a refusal for capacity or quota with what would be granted instead.
// If the caller hangs up first, the refusal stays as it is.
func (a *Access) Explain(ctx context.Context, refusal error) error {
	if zone.NeedsExplaining(refusal) {
		_ = a.Search(ctx, func() error {
			refusal = zone.Explain(ctx, refusal)
			return nil
		})
	}
	return refusal
}
