package fleet

import (
	"cmp"
	"maps"
	"slices"

	"github.com/berth/berth/internal/base/hostlist"
	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/core/zone/model"
	"github.com/berth/berth/internal/core/zone/state"
)

// Listing is what a fleet file says of a zone.
type Listing struct {
	Hosts []model.Location
	// Pool, if set, is the only one that the listing speaks for.
	Pool model.PoolID
	// Remove lets hosts leave a pool: those that are not listed, and those listed as another type.
	Remove bool
}

// Difference is what an import changes.
type Difference struct {
	Added, Removed []string
	// Unlisted holds the hosts that stay though the listing lacks them.
	Unlisted []string
	Moved    []Relocation
	Impact
}

// Relocation is a host that stands elsewhere than it did.
type Relocation struct{ From, To model.Location }

// Import makes the fleet what the listing says. A host that moves keeps its health, its maintenance, its bookings and its instance.
func Import(tx *state.Tx, listing Listing) (Difference, error) {
	l, diff, err := compare(tx, listing)
	switch {
	case err != nil:
	case len(diff.Moved)+len(diff.Removed) == 0:
		l.edits.save()
	default:
		diff.Impact = l.apply()
	}
	return diff, err
}

// Add is Import for hosts that are all new, and move nothing.
func Add(tx *state.Tx, hosts []model.Location) error {
	l, diff, err := compare(tx, Listing{Hosts: hosts})
	if err != nil {
		return err
	}
	for _, m := range diff.Moved {
		const why = "It is in block %s of cluster %s, and cannot also be in %s of %s."
		return problem.Invalid("subBlock", m.From.SubBlock, why, m.From.Block, m.From.Cluster, m.To.Block, m.To.Cluster)
	}
	l.edits.save()
	return nil
}

// compare works out the new layout, and changes nothing.
func compare(tx *state.Tx, listing Listing) (l *relayout, diff Difference, err error) {
	blockOf, clusterOf := parents(tx.State, listing.Hosts)
	l, listed := newRelayout(tx), make(map[string]bool, len(listing.Hosts))
	for _, h := range listing.Hosts {
		pool := model.PoolFor(h.MachineType)
		key, old := model.SubBlockKey(pool, h.SubBlock), tx.SubBlockOf(h.Host)
		switch {
		case tx.Env.Catalog.Type(h.MachineType) == nil:
			const why = "The catalog has no such machine type, for host %s. Add it with 'berth fleet add-types'."
			return nil, diff, problem.Invalid("machineType", h.MachineType, why, h.Host)
		case listed[h.Host]:
			return nil, diff, problem.Invalid("host", h.Host, "It is listed twice.")
		case old != nil && old.Pool != pool && !listing.Remove:
			const why = "It is in the fleet as a %s. " +
				"Making it a %s removes it from its pool and its bookings, which needs --remove."
			return nil, diff, problem.Invalid("host", h.Host, why, old.Pool, h.MachineType)
		}
		listed[h.Host] = true
		if old != nil && old.Key() == key {
			continue
		}
		if l.edits.changed[key] == nil && state.SubBlocks.In(tx).Get(key) == nil {
			block := blockOf[h.SubBlock]
			l.edits.changed[key] = &model.SubBlock{Name: h.SubBlock, Pool: pool, Block: block, Cluster: clusterOf[block]}
		}
		if sb := l.edits.of(key); old == nil {
			sb.Hosts, diff.Added = append(sb.Hosts, model.Host{Name: h.Host}), append(diff.Added, h.Host)
		} else {
			l.move(old, h.Host, sb)
		}
	}
	for old := range state.SubBlocks.In(tx).Under("") {
		if block := blockOf[old.Name]; block != old.Block || clusterOf[block] != old.Cluster {
			sb := l.edits.of(old.Key())
			sb.Block, sb.Cluster = block, clusterOf[block]
		}
		for _, h := range old.Hosts {
			switch now := cmp.Or(l.moved[h.Name], l.edits.changed[old.Key()], old); {
			case !listed[h.Name] && cmp.Or(listing.Pool, old.Pool) == old.Pool && listing.Remove:
				l.move(old, h.Name, nil)
				diff.Removed = append(diff.Removed, h.Name)
			case now.Location(h.Name) != old.Location(h.Name):
				diff.Moved = append(diff.Moved, Relocation{From: old.Location(h.Name)})
			case !listed[h.Name] && cmp.Or(listing.Pool, old.Pool) == old.Pool:
				diff.Unlisted = append(diff.Unlisted, h.Name)
			}
		}
	}
	for i, m := range diff.Moved {
		diff.Moved[i].To = cmp.Or(l.moved[m.From.Host], l.edits.changed[tx.Index.HostIn.Get(m.From.Host)]).Location(m.From.Host)
	}
	for _, key := range slices.Sorted(maps.Keys(l.edits.changed)) {
		sb := l.edits.changed[key]
		if len(sb.Hosts) > state.MaxSubBlockHosts {
			return nil, diff, problem.Invalid("subBlock", sb.Name, "A sub-block holds at most %d hosts.", state.MaxSubBlockHosts)
		}
		slices.SortFunc(sb.Hosts, func(a, b model.Host) int { return hostlist.Compare(a.Name, b.Name) })
	}
	return l, diff, nil
}

// parents returns the block of every sub-block and the cluster of every block, once the hosts are imported.
func parents(s *state.State, hosts []model.Location) (blockOf, clusterOf map[string]string) {
	blockOf, clusterOf = map[string]string{}, map[string]string{}
	for sb := range state.SubBlocks.In(s).Under("") {
		blockOf[sb.Name], clusterOf[sb.Block] = sb.Block, sb.Cluster
	}
	// Each unnamed block takes the name of the first old one that its hosts were in, and that no other has taken.
	nameFor, taken := map[string]string{}, map[string]bool{}
	for _, h := range hosts {
		if h.BlockUnnamed && h.Block != "" && nameFor[h.Block] == "" {
			if old := s.SubBlockOf(h.Host); old != nil && !taken[old.Block] {
				nameFor[h.Block], taken[old.Block] = old.Block, true
			}
		}
	}
	for _, h := range hosts {
		old, block := cmp.Or(s.SubBlockOf(h.Host), &model.SubBlock{}), h.Block
		if h.BlockUnnamed && nameFor[block] != "" {
			block = nameFor[block]
		} else if h.BlockUnnamed && taken[block] {
			block = h.Block + "-2"
		}
		block = cmp.Or(block, blockOf[h.SubBlock], old.Block, s.Name+"-block")
		blockOf[h.SubBlock], clusterOf[block] = block, cmp.Or(h.Cluster, clusterOf[block], old.Cluster, s.Name+"-cluster")
	}
	return blockOf, clusterOf
}
