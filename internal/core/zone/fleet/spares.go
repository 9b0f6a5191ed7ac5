package fleet

import (
	"slices"

	"github.com/berth/berth/internal/core/zone/model"
	"github.com/berth/berth/internal/core/zone/state"
)

// recordFailures brings the history of each pool in which the decision has failed or repaired hosts up to now.
func recordFailures(tx *state.Tx) {
	for _, pool := range tx.Pools() {
		switch h, was := state.FailureHistories.In(tx).Get(string(pool)), tx.Before.DownByBlock(pool); {
		case h == nil:
			tx.Put(&model.FailureHistory{Pool: pool, Until: tx.Now})
		case h.Until < tx.Now && !slices.Equal(was, tx.DownByBlock(pool)):
			tx.Put(h.Extended(tx.Now, was))
		}
	}
}
