package control

import (
	"context"
	"runtime"

	"golang.org/x/sync/semaphore"

	"github.com/berth/berth/internal/core/zone/calendar"
)

// searchCores bounds the searches of a calendar that are under way, so that half the cores stay free
// for other work. Like the cores, it belongs to the process.
var searchCores = semaphore.NewWeighted(int64(max(1, runtime.GOMAXPROCS(0)/2)))

// Search runs a search of a calendar when its turn comes, unless ctx ends first. It must hold no writer's lock.
// A caller has one place in the queue however many searches it starts, so it cannot crowd others out.
func (a *Access) Search(ctx context.Context, search func() error) error {
	leave, err := a.control.searches.join(ctx, a.Caller.Member)
	if err != nil {
		return err
	}
	defer leave()
	if err := searchCores.Acquire(ctx, 1); err != nil {
		return err
	}
	defer searchCores.Release(1)
	return search()
}

// Explain completes a refusal for capacity or quota with what would be granted instead.
// If the caller hangs up first, the refusal stays as it is.
func (a *Access) Explain(ctx context.Context, refusal error) error {
	if calendar.NeedsExplaining(refusal) {
		_ = a.Search(ctx, func() error {
			refusal = calendar.Explain(ctx, refusal)
			return nil
		})
	}
	return refusal
}
