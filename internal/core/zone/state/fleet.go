package state

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/berth/berth/internal/base/bit"
	"github.com/berth/berth/internal/base/hostlist"
	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/zone/model"
)

// Horizon returns the latest that a request may end.
func (s *State) Horizon() timeline.Time { return min(s.Now.Add(Horizon), timeline.Last) }

// MaxSubBlockHosts bounds the size of one record, and the cost of naming a host in it.
const MaxSubBlockHosts = 1024

// CompareSubBlocks orders them block by block.
func CompareSubBlocks(a, b *model.SubBlock) int {
	return cmp.Or(hostlist.Compare(a.Block, b.Block), hostlist.Compare(a.Name, b.Name), cmp.Compare(a.Pool, b.Pool))
}

// SubBlocks returns the zone's sub-blocks, block by block.
func (s *State) SubBlocks() []*model.SubBlock {
	return slices.SortedFunc(SubBlocks.In(s).Under(""), CompareSubBlocks)
}

// SubBlockOf returns the sub-block that a host is in, or nil.
func (s *State) SubBlockOf(host string) *model.SubBlock {
	return SubBlocks.In(s).Get(s.Index.HostIn.Get(host))
}

// Pools returns the pools that have hosts, in order.
func (s *State) Pools() []model.PoolID { return slices.Sorted(maps.Keys(s.Calendars)) }

// PoolSize returns how many hosts a pool has, and how many of them have failed.
func (s *State) PoolSize(pool model.PoolID) (hosts, failed int) {
	for sb := range s.Index.Impaired.Under(model.SubBlockKey(pool, "")) {
		for i := range sb.Hosts {
			failed += bit.Of(sb.Hosts[i].Fault != nil && sb.Hosts[i].ServiceState != model.Retired)
		}
	}
	if p := s.Calendars[pool]; p != nil {
		hosts = p.Size()
	}
	return hosts, failed
}

// UnknownHost is the refusal of a name that no host has.
func (s *State) UnknownHost(host string) error {
	return problem.Invalid("host", host, "Zone %s has no host of that name.", s.Name)
}

// Horizon is how far ahead a request may end.
const Horizon = 10 * 365 * 24 * time.Hour

// Limits on input, all far above real use.
const (
	MaxCount     = 1_000_000
	MaxConsumers = 1000
)

// Settings returns a pool's settings, or the defaults.
func (s *State) Settings(pool model.PoolID) model.PoolSettings {
	p := model.PoolSettings{Pool: pool, SettleTime: 5 * time.Minute, FailureCap: 10}
	if stored := Settings.In(s).Get(string(pool)); stored != nil {
		p = *stored
	}
	p.EndNotice, p.IdleNotice = cmp.Or(p.EndNotice, timeline.Day), cmp.Or(p.IdleNotice, timeline.Day)
	return p
}
