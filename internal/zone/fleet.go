package zone

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/berth/berth/internal/hostlist"
	"github.com/berth/berth/internal/problem"
	"github.com/berth/berth/internal/record"
)

const (
	kindSubBlock = "subBlock"
	// MaxSubBlockHosts bounds the size of one record, and the cost of naming a host in it.
	MaxSubBlockHosts = 1024
)

// SubBlock is the hosts of one machine type in one rack or NVLink domain, with
// their health and maintenance. A rack of mixed types is one record per type.
type SubBlock struct {
	Name    string `json:"name"`
	Pool    string `json:"pool"`
	Block   string `json:"block"`
	Cluster string `json:"cluster"`
	// Hosts is in natural name order.
	Hosts []Host `json:"hosts"`
	// Interconnect is the health of the links between the hosts.
	Interconnect Health `json:"interconnect,omitzero"`
	Work         []Work `json:"work,omitempty"`
}

// Host is one machine. It runs at most one instance.
type Host struct {
	Name string `json:"name"`
	Health
}

// Identity implements record.Record.
func (sb *SubBlock) Identity() (kind, key string) { return kindSubBlock, sb.key() }

func (sb *SubBlock) key() string { return subBlockKey(sb.Pool, sb.Name) }

func subBlockKey(pool, name string) string { return pool + "/" + name }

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
func (sb *SubBlock) canGive(h *Host) bool { return h.Fault == nil && sb.Interconnect.Fault == nil }

func (sb *SubBlock) usable() int {
	n := 0
	for i := range sb.Hosts {
		if sb.canGive(&sb.Hosts[i]) {
			n++
		}
	}
	return n
}

func (sb *SubBlock) damaged() bool { return sb.usable() < len(sb.Hosts) }

func (sb *SubBlock) sameLayout(o *SubBlock) bool {
	return sb.Block == o.Block && slices.EqualFunc(sb.Hosts, o.Hosts, func(a, b Host) bool { return a.Name == b.Name })
}

func compareSubBlocks(a, b *SubBlock) int {
	return cmp.Or(hostlist.Compare(a.Block, b.Block), hostlist.Compare(a.Name, b.Name), strings.Compare(a.Pool, b.Pool))
}

// SubBlocks returns the zone's sub-blocks, block by block.
func (s *State) SubBlocks() []*SubBlock {
	return slices.SortedFunc(s.subBlocks.Under(""), compareSubBlocks)
}

// SubBlockOf returns the sub-block that a host is in, or nil.
func (s *State) SubBlockOf(host string) *SubBlock { return s.subBlocks.Get(s.hostIn.Get(host)) }

// Pools returns the machine types that the zone has hosts of.
func (s *State) Pools() []string { return slices.Sorted(maps.Keys(s.pools)) }

// PoolSize returns how many hosts a pool has, and how many of them have failed.
func (s *State) PoolSize(pool string) (hosts, failed int) {
	for sb := range s.damaged.Under(pool + "/") {
		for i := range sb.Hosts {
			failed += btoi(sb.Hosts[i].Fault != nil)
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

// Location is where a host stands, as a fleet file gives it.
type Location struct {
	Host, Cluster, Block, SubBlock, MachineType string
}

// Import adds hosts, and returns how many were new. Hosts that the zone already
// has must be where they were; hosts that are not listed stay.
func (tx *Tx) Import(hosts []Location) (int, error) {
	blockOf, clusterOf := map[string]string{}, map[string]string{}
	for sb := range tx.subBlocks.Under("") {
		blockOf[sb.Name], clusterOf[sb.Block] = sb.Block, sb.Cluster
	}
	edits, seen := tx.editSubBlocks(), make(map[string]bool, len(hosts))
	added := 0
	for _, h := range hosts {
		if err := tx.checkLocation(h, blockOf, clusterOf); err != nil {
			return 0, err
		}
		if seen[h.Host] {
			return 0, problem.Invalid("host", h.Host, "It is listed twice.")
		}
		seen[h.Host], blockOf[h.SubBlock], clusterOf[h.Block] = true, h.Block, h.Cluster
		if tx.hostIn.Get(h.Host) != "" {
			continue
		}
		key := subBlockKey(h.MachineType, h.SubBlock)
		if edits.changed[key] == nil && tx.subBlocks.Get(key) == nil {
			edits.changed[key] = &SubBlock{Name: h.SubBlock, Pool: h.MachineType, Block: h.Block, Cluster: h.Cluster}
		}
		sb := edits.of(key)
		if len(sb.Hosts) == MaxSubBlockHosts {
			return 0, problem.Invalid("subBlock", h.SubBlock, "A sub-block holds at most %d hosts.", MaxSubBlockHosts)
		}
		sb.Hosts = append(sb.Hosts, Host{Name: h.Host})
		added++
	}
	for _, sb := range edits.changed {
		slices.SortFunc(sb.Hosts, func(a, b Host) int { return hostlist.Compare(a.Name, b.Name) })
	}
	edits.save()
	return added, nil
}

func (tx *Tx) checkLocation(h Location, blockOf, clusterOf map[string]string) error {
	if tx.env.Catalog.Type(h.MachineType) == nil {
		return problem.Invalid("machineType", h.MachineType, "The catalog has no such machine type, for host %s. Add it with 'berth fleet add-types'.", h.Host)
	}
	if sb := tx.SubBlockOf(h.Host); sb != nil && (sb.Name != h.SubBlock || sb.Pool != h.MachineType) {
		return problem.Invalid("host", h.Host, "It is already in the fleet, as a %s in sub-block %s. An import cannot move a host.", sb.Pool, sb.Name)
	}
	if block, ok := blockOf[h.SubBlock]; ok && block != h.Block {
		return problem.Invalid("subBlock", h.SubBlock, "It is in block %s, and cannot also be in %s.", block, h.Block)
	}
	if cluster, ok := clusterOf[h.Block]; ok && cluster != h.Cluster {
		return problem.Invalid("block", h.Block, "It is in cluster %s, and cannot also be in %s.", cluster, h.Cluster)
	}
	return nil
}

// usePool invents a sandbox's pool on first use: 4 blocks of 16 sub-blocks of 18 hosts.
func (tx *Tx) usePool(machineType string) error {
	if tx.pools[machineType] != nil || !tx.env.InventPools {
		return nil
	}
	hosts := make([]Location, 4*16*18)
	for i := range hosts {
		hosts[i] = Location{
			Host:        fmt.Sprintf("%s-%04d", machineType, i+1),
			SubBlock:    fmt.Sprintf("%s-rack%02d", machineType, i/18+1),
			Block:       fmt.Sprintf("%s-block%d", machineType, i/(16*18)+1),
			Cluster:     tx.Name + "-cluster",
			MachineType: machineType,
		}
	}
	_, err := tx.Import(hosts)
	return err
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
