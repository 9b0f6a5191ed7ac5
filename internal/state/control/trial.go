package control

import (
	"context"

	"github.com/berth/berth/internal/base/record"
	"github.com/berth/berth/internal/core/zone"
)

// Trial is what a dry run would have made of one zone.
type Trial struct {
	Before, After *zone.State
	Changes       []record.Change
}

type trialsKey struct{}

// WithTrials returns a context under which a dry run, made in this process, leaves its trials in *into.
func WithTrials(ctx context.Context, into *[]Trial) context.Context {
	return context.WithValue(ctx, trialsKey{}, into)
}

// keepTrials finishes a dry run's decision, if its caller wants to see the result.
func (w *write) keepTrials(ctx context.Context, tx *Tx) {
	into, wanted := ctx.Value(trialsKey{}).(*[]Trial)
	if !wanted {
		return
	}
	for _, z := range tx.Zones {
		after, changes := z.Finish()
		*into = append(*into, Trial{w.world.zone(z.Name), after, changes})
	}
}
