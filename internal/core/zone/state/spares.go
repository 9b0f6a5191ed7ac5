package state

import (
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
	if h = h.Extended(max(now, s.Now), s.DownByBlock(pool)); h.Length() < leastHistory {
		return nil
	}
	return &SpareAdvice{h.InPool.Percentile(AdviceCovers), h.InBlock.Percentile(AdviceCovers), h.Length()}
}

// DownByBlock returns how many hosts have failed in each of a pool's blocks.
func (s *State) DownByBlock(pool model.PoolID) []int {
	down := make([]int, s.BlockCount(pool))
	for sb := range s.Index.Impaired.Under(model.SubBlockKey(pool, "")) {
		p := s.Calendars[pool]
		for i := range sb.Hosts {
			if h := &sb.Hosts[i]; h.Fault != nil && h.ServiceState != model.Retired {
				down[p.BlockOf(p.IndexOf[sb.Name])]++
			}
		}
	}
	return down
}
