package zone

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/berth/berth/internal/base/hostlist"
	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/base/record"
)

// kindSubBlock is the kind under which a sub-block is stored.
const kindSubBlock = "subBlock"

// MaxSubBlockHosts bounds the size of one record, and the cost of naming a host in it.
const MaxSubBlockHosts = 1024

// SubBlock is the hosts of one machine type in one rack or NVLink domain, with
// their health and maintenance. A rack of mixed types is one record per type.
type SubBlock struct {
	Name    string `json:"name"`
	Pool    PoolID `json:"pool"`
	Block   string `json:"block"`
	Cluster string `json:"cluster"`
	// Hosts is in natural name order.
	Hosts []Host `json:"hosts"`
	// Interconnect is the health of the links between the hosts.
	Interconnect Health `json:"interconnect,omitzero"`
	Work         []Work `json:"work,omitempty"`
	// Vacated counts hosts that an import took away, for as long as a promise rests on them.
	Vacated int `json:"vacated,omitempty"`
}

// Host is one machine. It runs at most one instance.
type Host struct {
	Name     string   `json:"name"`
	Standing Standing `json:"standing,omitempty"`
	Health
}

// Identity implements record.Record.
func (sb *SubBlock) Identity() (kind, key string) { return kindSubBlock, sb.key() }

func (sb *SubBlock) key() string { return subBlockKey(sb.Pool, sb.Name) }

// subBlockKey with no name is the prefix of a pool's keys.
func subBlockKey(pool PoolID, name string) string { return string(pool) + "/" + name }

func (sb *SubBlock) clone() *SubBlock {
	c := *sb
	c.Hosts, c.Work = slices.Clone(sb.Hosts), slices.Clone(sb.Work)
	return &c
}

// Host returns the named host, or nil.
func (sb *SubBlock) Host(name string) *Host {
	for i := range sb.Hosts {
		if sb.Hosts[i].Name == name {
			return &sb.Hosts[i]
		}
	}
	return nil
}

// canGive reports whether a host can be handed out. With the interconnect down, none can.
func (sb *SubBlock) canGive(h *Host) bool {
	return h.Fault == nil && h.Standing == InService && sb.Interconnect.Fault == nil
}

// size counts the hosts that are not retired.
func (sb *SubBlock) size() (n int) {
	for i := range sb.Hosts {
		n += btoi(sb.Hosts[i].Standing != Retired)
	}
	return n
}

func (sb *SubBlock) usable() int {
	n := 0
	for i := range sb.Hosts {
		if sb.canGive(&sb.Hosts[i]) {
			n++
		}
	}
	return n
}

func (sb *SubBlock) damaged() bool { return sb.usable() < len(sb.Hosts)+sb.Vacated }

func (sb *SubBlock) sameLayout(o *SubBlock) bool {
	return sb.Block == o.Block && sb.size() == o.size() && slices.EqualFunc(sb.Hosts, o.Hosts, func(a, b Host) bool { return a.Name == b.Name })
}

func compareSubBlocks(a, b *SubBlock) int {
	return cmp.Or(hostlist.Compare(a.Block, b.Block), hostlist.Compare(a.Name, b.Name), cmp.Compare(a.Pool, b.Pool))
}

// SubBlocks returns the zone's sub-blocks, block by block.
func (s *State) SubBlocks() []*SubBlock {
	return slices.SortedFunc(s.subBlocks.Under(""), compareSubBlocks)
}

// SubBlockOf returns the sub-block that a host is in, or nil.
func (s *State) SubBlockOf(host string) *SubBlock { return s.subBlocks.Get(s.hostIn.Get(host)) }

// Pools returns the pools that have hosts, in order.
func (s *State) Pools() []PoolID { return slices.Sorted(maps.Keys(s.pools)) }

// PoolSize returns how many hosts a pool has, and how many of them have failed.
func (s *State) PoolSize(pool PoolID) (hosts, failed int) {
	for sb := range s.damaged.Under(subBlockKey(pool, "")) {
		for i := range sb.Hosts {
			failed += btoi(sb.Hosts[i].Fault != nil && sb.Hosts[i].Standing != Retired)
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
func (s *State) subBlocksNamed(name string) ([]*SubBlock, error) {
	var found []*SubBlock
	for pool := range s.pools {
		if sb := s.subBlocks.Get(subBlockKey(pool, name)); sb != nil {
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
func (tx *Tx) usePool(pool PoolID) error {
	if tx.pools[pool] != nil || !tx.env.InventPools {
		return nil
	}
	machineType, hosts := pool.MachineType(), make([]Location, 4*16*18)
	for i := range hosts {
		hosts[i] = Location{
			Host:        fmt.Sprintf("%s-%04d", machineType, i+1),
			SubBlock:    fmt.Sprintf("%s-rack%02d", machineType, i/18+1),
			Block:       fmt.Sprintf("%s-block%d", machineType, i/(16*18)+1),
			Cluster:     tx.Name + "-cluster",
			MachineType: machineType,
		}
	}
	return tx.Add(hosts)
}

// subBlockEdits gathers changes to many hosts, so that each record is copied and stored once.
type subBlockEdits struct {
	tx      *Tx
	changed map[string]*SubBlock
}

func (tx *Tx) editSubBlocks() subBlockEdits { return subBlockEdits{tx, map[string]*SubBlock{}} }

func (e subBlockEdits) of(key string) *SubBlock {
	if e.changed[key] == nil {
		e.changed[key] = e.tx.subBlocks.Get(key).clone()
	}
	return e.changed[key]
}

func (e subBlockEdits) ofHost(host string) (*SubBlock, error) {
	key := e.tx.hostIn.Get(host)
	if key == "" {
		return nil, e.tx.unknownHost(host)
	}
	return e.of(key), nil
}

// save stores the records, and stops spot instances on hosts that have failed.
func (e subBlockEdits) save() {
	var changes []record.Change
	for _, key := range slices.Sorted(maps.Keys(e.changed)) {
		sb, old := e.changed[key], e.tx.subBlocks.Get(key)
		changes = append(changes, record.Put(sb))
		if old == nil || !slices.EqualFunc(old.Hosts, sb.Hosts, func(a, b Host) bool { return a.Fault == b.Fault }) || old.usable() != sb.usable() {
			e.tx.unsettled[sb.Pool] = true
		}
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
