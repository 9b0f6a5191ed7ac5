package model

import (
	"maps"
	"slices"
	"time"

	"github.com/berth/berth/internal/base/timeline"
)

// FailureHistoryKind is the kind under which a pool's history of failures is stored.
const FailureHistoryKind = "failureHistory"

// historySpan is how much history has its full weight. What is older fades.
const historySpan = 365 * timeline.Day

// FailureHistory is for how long each number of a pool's hosts has been down at once, up to a time.
type FailureHistory struct {
	Pool  PoolID        `json:"pool"`
	Until timeline.Time `json:"until"`
	// InPool counts the whole pool's time, and InBlock that of each block by itself.
	InPool  Downtime `json:"inPool,omitempty"`
	InBlock Downtime `json:"inBlock,omitempty"`
}

// Identity implements record.Record.
func (h *FailureHistory) Identity() (kind, key string) { return FailureHistoryKind, string(h.Pool) }

// Extended returns the history up to now, given how many hosts each block has had down meanwhile.
func (h *FailureHistory) Extended(now timeline.Time, downByBlock []int) *FailureHistory {
	next := &FailureHistory{Pool: h.Pool, Until: now, InPool: Downtime{}, InBlock: Downtime{}}
	maps.Copy(next.InPool, h.InPool)
	maps.Copy(next.InBlock, h.InBlock)
	seconds, total := int64(now.Sub(h.Until)/time.Second), 0
	for _, down := range downByBlock {
		next.InBlock[down] += seconds
		total += down
	}
	next.InPool[total] += seconds
	if next.Length() > historySpan {
		next.InPool.halve()
		next.InBlock.halve()
	}
	return next
}

// Length returns how much time the history stands for.
func (h *FailureHistory) Length() time.Duration { return time.Duration(h.InPool.total()) * time.Second }

// Downtime holds seconds, by how many hosts were down.
type Downtime map[int]int64

func (d Downtime) total() (seconds int64) {
	for _, s := range d {
		seconds += s
	}
	return seconds
}

func (d Downtime) halve() {
	for down := range d {
		if d[down] /= 2; d[down] == 0 {
			delete(d, down)
		}
	}
}

// Percentile returns the most hosts that were down for so many percent of the time.
func (d Downtime) Percentile(percent int64) int {
	left := d.total() * percent
	for _, down := range slices.Sorted(maps.Keys(d)) {
		if left -= d[down] * 100; left <= 0 {
			return down
		}
	}
	return 0
}
