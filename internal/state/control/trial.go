package control

import (
	"context"

	"github.com/berth/berth/internal/base/record"
	"github.com/berth/berth/internal/core/zone"
	"github.com/berth/berth/internal/state/store"
)

// Trial is what a dry run would have made of one zone.
type Trial struct {
	Before, After *zone.State
	Changes       []record.Change
}

// Trials is what a dry run, made in this process, leaves for its caller.
type Trials struct {
	Zones []Trial
	// InEarnest means that the change follows if the dry run passes. Only then is a refusal audited.
	InEarnest bool
}

type trialsKey struct{}

// WithTrials returns a context under which a dry run fills in t.
func WithTrials(ctx context.Context, t *Trials) context.Context {
	return context.WithValue(ctx, trialsKey{}, t)
}

func trialsIn(ctx context.Context) *Trials {
	t, _ := ctx.Value(trialsKey{}).(*Trials)
	return t
}

// keepTrials finishes a dry run's decision, if its caller wants to see the result.
func (w *write) keepTrials(ctx context.Context, tx *Tx) {
	t := trialsIn(ctx)
	for i := 0; t != nil && i < len(tx.Zones); i++ {
		after, changes := tx.Zones[i].Finish()
		t.Zones = append(t.Zones, Trial{w.world.zone(after.Name), after, changes})
	}
}

// auditTrial records a refusal that lies in a dry run's operation, since that is not kept and no change will follow.
func (a *Access) auditTrial(ctx context.Context, op *store.Operation) {
	if op != nil && op.Failure != nil && trialsIn(ctx) != nil {
		a.Refused(ctx, op.Failure)
	}
}
