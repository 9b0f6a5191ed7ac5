package inventory

import (
	"fmt"
	"slices"
	"strings"

	"github.com/berth/berth/internal/base/hostlist"
	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/core/catalog"
	"github.com/berth/berth/internal/core/zone/model"
	"github.com/berth/berth/internal/core/zone/state"
)

// maxNewTypes is how many machine types one import may add. None can be taken out again.
const maxNewTypes = 1000

// Described returns the hardware of the hosts whose groups give it, by zone and name. Expand must have passed the groups.
func Described(groups []Group) map[string]map[string]catalog.Hardware {
	zones := map[string]map[string]catalog.Hardware{}
	for _, g := range groups {
		if g.Hardware == nil {
			continue
		}
		if zones[g.Zone] == nil {
			zones[g.Zone] = map[string]catalog.Hardware{}
		}
		hosts, _ := hostlist.Expand(g.Hosts)
		for _, host := range hosts {
			zones[g.Zone][host] = *g.Hardware
		}
	}
	return zones
}

// Placer works out what a file leaves open: the machine types of described hosts, and the sub-blocks of those in no rack.
type Placer struct {
	// Catalog grows by the types in Added.
	Catalog catalog.Catalog
	Added   []catalog.MachineType
}

// Place returns one zone's hosts, each with a machine type and a sub-block.
func (p *Placer) Place(z *state.State, listed []model.Location, described map[string]catalog.Hardware) ([]model.Location, error) {
	hosts := slices.Clone(listed)
	for i := range hosts {
		if hardware, ok := described[hosts[i].Host]; ok {
			hosts[i].MachineType = p.typeOf(z, hosts[i], hardware)
		}
		if len(p.Added) > maxNewTypes {
			return nil, problem.New(problem.KindInvalid, "the file describes more than the limit of %d new machine types", maxNewTypes)
		}
	}
	fillSubBlocks(z, hosts)
	return hosts, nil
}

// typeOf lets a host keep the type that it has while the number of its GPUs fits. Another would take it from its bookings.
func (p *Placer) typeOf(z *state.State, at model.Location, h catalog.Hardware) string {
	if at.MachineType != "" && p.Catalog.Type(at.MachineType) != nil {
		return at.MachineType
	}
	if at.MachineType != "" {
		m, _ := catalog.Catalog{}.TypeFor(h, "")
		m.Name = at.MachineType
		p.add(m)
		return m.Name
	}
	if old := z.SubBlockOf(at.Host); old != nil {
		if m := p.Catalog.Type(old.Pool.MachineType()); m != nil && m.GPUs == h.GPUs {
			return m.Name
		}
	}
	m, isNew := p.Catalog.TypeFor(h, "")
	if isNew {
		p.add(m)
	}
	return m.Name
}

func (p *Placer) add(m *catalog.MachineType) {
	p.Catalog, p.Added = p.Catalog.With(m), append(p.Added, *m)
}

// fillSubBlocks leaves a host for which the file has no rack where it stands. A new one goes into a sub-block that is named after its type.
func fillSubBlocks(z *state.State, hosts []model.Location) {
	if !slices.ContainsFunc(hosts, func(h model.Location) bool { return h.SubBlock == "" }) {
		return
	}
	room := subBlockRoom{zone: z, arrived: map[string]int{}, full: map[string]int{}}
	for i, h := range hosts {
		old, pool := z.SubBlockOf(h.Host), model.PoolFor(h.MachineType)
		// A host that changes its type keeps a real rack, but not one that is named after the old type.
		if h.SubBlock == "" && old != nil && (old.Pool == pool || !strings.Contains(old.Name, old.Pool.MachineType())) {
			hosts[i] = model.Location{Host: h.Host, SubBlock: old.Name, MachineType: h.MachineType}
		}
		if key := model.SubBlockKey(pool, hosts[i].SubBlock); hosts[i].SubBlock != "" && (old == nil || old.Key() != key) {
			room.arrived[key]++
		}
	}
	for i, h := range hosts {
		if h.SubBlock == "" {
			hosts[i].SubBlock = room.take(model.PoolFor(h.MachineType), h.StandInSubBlock())
		}
	}
}

type subBlockRoom struct {
	zone *state.State
	// arrived counts the hosts that join each sub-block, and full the full sub-blocks of each stem.
	arrived, full map[string]int
}

// take returns the first of STEM, STEM-2 and so on that has room for another host.
func (r subBlockRoom) take(pool model.PoolID, stem string) string {
	for ; ; r.full[stem]++ {
		name := stem
		if n := r.full[stem]; n > 0 {
			name = fmt.Sprint(stem, "-", n+1)
		}
		key := model.SubBlockKey(pool, name)
		size := r.arrived[key]
		if sb := state.SubBlocks.In(r.zone).Get(key); sb != nil {
			size += len(sb.Hosts)
		}
		if size < state.MaxSubBlockHosts {
			r.arrived[key]++
			return name
		}
	}
}
