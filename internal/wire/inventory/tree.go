package inventory

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/berth/berth/internal/base/hostlist"
	"github.com/berth/berth/internal/base/problem"
)

// links is one level of Slurm's tree, where a node or a switch may lie under several switches.
type links struct {
	// above holds the switches over each name, in the file's order.
	above map[string][]*element
	// below holds the names under each switch, each once.
	below map[*element][]string
	// listed counts the names as they were written.
	listed int
}

func newLinks() *links {
	return &links{above: map[string][]*element{}, below: map[*element][]string{}}
}

// add puts the names of a list under a switch.
func (l *links) add(s *element, list string) error {
	names, err := hostlist.ExpandAtMost(list, hostlist.MaxNames-l.listed)
	l.listed += len(names)
	for _, name := range names {
		if above := l.above[name]; len(above) == 0 || above[len(above)-1] != s {
			l.above[name], l.below[s] = append(above, s), append(l.below[s], name)
		}
	}
	return err
}

// nearest chooses one switch for each name: that with the least under it, which says the most
// of where the name stands, and the first among equals.
func (l *links) nearest() map[string]*element {
	chosen := make(map[string]*element, len(l.above))
	for name, above := range l.above {
		chosen[name] = slices.MinFunc(above, func(a, b *element) int { return cmp.Compare(len(l.below[a]), len(l.below[b])) })
	}
	return chosen
}

// addTree takes a leaf switch for a sub-block, its parent for the block, and the switch above that for the cluster.
func (f *File) addTree(switches []element) error {
	nodes, children, err := linkTree(switches)
	if err != nil {
		return err
	}
	leafOf, parentOf := nodes.nearest(), children.nearest()
	var empty []string
	sharedNodes, sharedLeaves := map[string][]string{}, map[string][]string{}
	for i := range switches {
		s := &switches[i]
		hosts := slices.DeleteFunc(slices.Clone(nodes.below[s]), func(host string) bool { return leafOf[host] != s })
		if len(hosts) == 0 {
			if children.below[s] == nil {
				empty = append(empty, s.name)
			}
			continue
		}
		for _, host := range hosts {
			if len(nodes.above[host]) > 1 {
				sharedNodes[s.name] = append(sharedNodes[s.name], host)
			}
		}
		g := Group{Hosts: s.nodes, SubBlock: s.name, Block: s.name + "-block", BlockUnnamed: true, Line: s.line}
		if len(hosts) < len(nodes.below[s]) {
			g.Hosts = hostlist.Compress(hosts)
		}
		if parent := parentOf[s.name]; parent != nil {
			g.Block, g.BlockUnnamed = parent.name, false
			// Under several spines, none of them names the cluster.
			if spines := children.above[parent.name]; len(spines) == 1 {
				g.Cluster = spines[0].name
			}
		}
		if len(children.above[s.name]) > 1 {
			sharedLeaves[g.Block] = append(sharedLeaves[g.Block], s.name)
		}
		f.Groups = append(f.Groups, g)
	}
	f.chose(sharedNodes, "sub-block")
	f.chose(sharedLeaves, "block")
	f.skipped(empty, "since a switch with no nodes of its own makes no sub-block")
	return nil
}

// chose tells where the names that lie under several switches were put.
func (f *File) chose(namesIn map[string][]string, level string) {
	for _, chosen := range slices.SortedFunc(maps.Keys(namesIn), hostlist.Compare) {
		names := problem.Clip(hostlist.Compress(namesIn[chosen]))
		f.Notices = append(f.Notices, fmt.Sprintf("put %s in %s %.80s, the smallest or first of several switches above", names, level, chosen))
	}
}

// linkTree returns what lies under each switch, and refuses what Slurm would.
func linkTree(switches []element) (nodes, children *links, err error) {
	declared := map[string]*element{}
	for i := range switches {
		if err := declare(declared, &switches[i], "switch"); err != nil {
			return nil, nil, err
		}
	}
	nodes, children = newLinks(), newLinks()
	for i := range switches {
		s := &switches[i]
		if err := nodes.add(s, s.nodes); err != nil {
			return nil, nil, fmt.Errorf("line %d: host %q: %w", s.line, problem.Clip(s.nodes), err)
		}
		if err := children.add(s, s.children); err != nil {
			return nil, nil, fmt.Errorf("line %d: the switches under %.80s: %w", s.line, s.name, err)
		}
		if nodes.below[s] != nil && children.below[s] != nil {
			return nil, nil, fmt.Errorf("line %d: switch %.80s must have either nodes or switches under it, not both", s.line, s.name)
		}
		for _, child := range children.below[s] {
			if declared[child] == nil {
				return nil, nil, fmt.Errorf("line %d: switch %s, under %.80s, is declared nowhere", s.line, child, s.name)
			}
		}
	}
	return nodes, children, refuseLoops(switches, children.above)
}

// refuseLoops peels switches off from the leaves up. One that is never reached has a loop below it.
func refuseLoops(switches []element, parents map[string][]*element) error {
	below := map[string]int{}
	for _, above := range parents {
		for _, p := range above {
			below[p.name]++
		}
	}
	var ready []string
	for _, s := range switches {
		if below[s.name] == 0 {
			ready = append(ready, s.name)
		}
	}
	for ; len(ready) > 0; ready = ready[1:] {
		for _, p := range parents[ready[0]] {
			if below[p.name]--; below[p.name] == 0 {
				ready = append(ready, p.name)
			}
		}
	}
	for _, s := range switches {
		if below[s.name] > 0 {
			return fmt.Errorf("line %d: the switches under %.80s form a loop", s.line, s.name)
		}
	}
	return nil
}
