package zone

import (
	"slices"
	"time"

	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/zone/model"
)

const (
	// AdviceCovers is the percentage of the time for which the advised spares would have covered every failed host.
	AdviceCovers = 95
	leastHistory = 7 * timeline.Day
)

// SpareAdvice is how many spares a pool's own failures call for: in the whole pool or, for dense bookings, in each block instead.
type SpareAdvice struct {
	PerPool, PerBlock int
	History           time.Duration
}

// AdviseSpares returns nil until the pool has a week of history.
func (s *State) AdviseSpares(pool model.PoolID, now timeline.Time) *SpareAdvice {
	h := FailureHistories.In(s).Get(string(pool))
	if h == nil {
		return nil
	}
	if h = h.Extended(max(now, s.Now), s.downByBlock(pool)); h.Length() < leastHistory {
		return nil
	}
	return &SpareAdvice{h.InPool.Percentile(AdviceCovers), h.InBlock.Percentile(AdviceCovers), h.Length()}
}

// downByBlock returns how many hosts have failed in each of a pool's blocks.
func (s *State) downByBlock(pool model.PoolID) []int {
	down := make([]int, s.BlockCount(pool))
	for sb := range s.index.Impaired.Under(model.SubBlockKey(pool, "")) {
		p := s.pools[pool]
		for i := range sb.Hosts {
			if h := &sb.Hosts[i]; h.Fault != nil && h.ServiceState != model.Retired {
				down[p.BlockOf(p.index[sb.Name])]++
			}
		}
	}
	return down
}

// recordFailures brings the history of each pool in which the decision has failed or repaired hosts up to now.
func (tx *Tx) recordFailures() {
	for _, pool := range tx.Pools() {
		switch h, was := FailureHistories.In(tx).Get(string(pool)), tx.before.downByBlock(pool); {
		case h == nil:
			tx.put(&model.FailureHistory{Pool: pool, Until: tx.Now})
		case h.Until < tx.Now && !slices.Equal(was, tx.downByBlock(pool)):
			tx.put(h.Extended(tx.Now, was))
		}
	}
}
