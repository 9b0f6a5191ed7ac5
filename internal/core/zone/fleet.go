package zone

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/berth/berth/internal/base/bit"
	"github.com/berth/berth/internal/base/hostlist"
	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/base/record"
	"github.com/berth/berth/internal/core/zone/model"
)

// MaxSubBlockHosts bounds the size of one record, and the cost of naming a host in it.
const MaxSubBlockHosts = 1024

func compareSubBlocks(a, b *model.SubBlock) int {
	return cmp.Or(hostlist.Compare(a.Block, b.Block), hostlist.Compare(a.Name, b.Name), cmp.Compare(a.Pool, b.Pool))
}

// SubBlocks returns the zone's sub-blocks, block by block.
func (s *State) SubBlocks() []*model.SubBlock {
	return slices.SortedFunc(SubBlocks.In(s).Under(""), compareSubBlocks)
}

// SubBlockOf returns the sub-block that a host is in, or nil.
func (s *State) SubBlockOf(host string) *model.SubBlock {
	return SubBlocks.In(s).Get(s.index.HostIn.Get(host))
}

// Pools returns the pools that have hosts, in order.
func (s *State) Pools() []model.PoolID { return slices.Sorted(maps.Keys(s.pools)) }

// PoolSize returns how many hosts a pool has, and how many of them have failed.
func (s *State) PoolSize(pool model.PoolID) (hosts, failed int) {
	for sb := range s.index.Impaired.Under(model.SubBlockKey(pool, "")) {
		for i := range sb.Hosts {
			failed += bit.Of(sb.Hosts[i].Fault != nil && sb.Hosts[i].ServiceState != model.Retired)
		}
	}
	if p := s.pools[pool]; p != nil {
		hosts = p.Size()
	}
	return hosts, failed
}

func (s *State) unknownHost(host string) error {
	return problem.Invalid("host", host, "Zone %s has no host of that name.", s.Name)
}

// subBlocksNamed returns the records of one rack.
func (s *State) subBlocksNamed(name string) ([]*model.SubBlock, error) {
	var found []*model.SubBlock
	for pool := range s.pools {
		if sb := s.SubBlock(pool, name); sb != nil {
			found = append(found, sb)
		}
	}
	if found == nil {
		return nil, problem.Invalid("subBlock", name, "Zone %s has no sub-block of that name.", s.Name)
	}
	slices.SortFunc(found, compareSubBlocks)
	return found, nil
}

// usePool invents a sandbox's pool on first use: 4 blocks of 16 sub-blocks of 18 hosts.
func (tx *Tx) usePool(pool model.PoolID) error {
	const blocks, racksPerBlock, hostsPerRack = 4, 16, 18
	if tx.pools[pool] != nil || !tx.env.InventPools || tx.env.Catalog.IsDerivedSlice(pool.MachineType()) {
		return nil
	}
	var racks []record.Change
	for rack := range blocks * racksPerBlock {
		sb := &model.SubBlock{Pool: pool, Cluster: tx.Name + "-cluster"}
		sb.Name, sb.Block = fmt.Sprintf("%s-rack%02d", pool, rack+1), fmt.Sprintf("%s-block%d", pool, rack/racksPerBlock+1)
		for i := range hostsPerRack {
			host := fmt.Sprintf("%s-%04d", pool, rack*hostsPerRack+i+1)
			if other := tx.SubBlockOf(host); other != nil {
				return problem.Invalid("host", host, "It is in the fleet as a %s, so a pool of %s cannot be invented.", other.Pool, pool)
			}
			sb.Hosts = append(sb.Hosts, model.Host{Name: host})
		}
		racks = append(racks, record.Put(sb))
	}
	tx.change(racks...)
	return nil
}

// subBlockEdits gathers changes to many hosts, so that each record is copied and stored once.
type subBlockEdits struct {
	tx      *Tx
	changed map[string]*model.SubBlock
}

func (tx *Tx) editSubBlocks() subBlockEdits { return subBlockEdits{tx, map[string]*model.SubBlock{}} }

func (e subBlockEdits) of(key string) *model.SubBlock {
	if e.changed[key] == nil {
		e.changed[key] = SubBlocks.In(e.tx).Get(key).Clone()
	}
	return e.changed[key]
}

func (e subBlockEdits) ofHost(host string) (*model.SubBlock, error) {
	key := e.tx.index.HostIn.Get(host)
	if key == "" {
		return nil, e.tx.unknownHost(host)
	}
	return e.of(key), nil
}

// save stores the records, and stops spot instances on hosts that have failed.
func (e subBlockEdits) save() {
	var changes []record.Change
	for _, key := range slices.Sorted(maps.Keys(e.changed)) {
		changes = append(changes, record.Put(e.changed[key]))
	}
	e.tx.change(changes...)
	for _, c := range changes {
		for _, h := range e.changed[c.Key].Hosts {
			if h.Fault != nil {
				e.tx.preempt(h.Name)
			}
		}
	}
}

// tendFleet is the reactor that follows hardware which has changed, or which bookings have given up.
func (tx *Tx) tendFleet() {
	changes := tx.unread("fleet")
	if tx.index.Impaired.Len() > 0 {
		for _, pool := range tx.shakenPools(changes) {
			tx.capReturned(pool)
			tx.closeVacancies(pool)
		}
	}
	if slices.ContainsFunc(changes, func(c record.Change) bool { return c.Kind == model.SubBlockKind }) {
		tx.recordFailures()
	}
}
