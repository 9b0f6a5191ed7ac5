package scheduler

import (
	"maps"
	"slices"
	"time"

	"github.com/berth/berth/internal/base/hostlist"
	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/wire/berthv1"
)

// Closure is a berthv1.ReportedClosure. Its nodes need not be in the zone.
type Closure struct {
	Kind, Name, Reason string
	Nodes              []string
	Windows            []Window
	OpenTo             []string
	// Sliced means that its cause has only slices of the nodes.
	Sliced bool
}

// sparingNeighbours returns a sliced closure in parts, so that the projects whose slices share its nodes keep them.
func (c Closure) sparingNeighbours(schedule *Schedule) (parts []Closure) {
	if !c.Sliced {
		return []Closure{c}
	}
	alone := c
	alone.Nodes = nil
	for _, node := range c.Nodes {
		projects, until := schedule.slicesOn(node)
		if projects == nil {
			alone.Nodes = append(alone.Nodes, node)
			continue
		}
		shared := Closure{Kind: c.Kind, Name: c.Name, Reason: c.Reason, Nodes: []string{node}}
		after := shared
		shared.OpenTo = projects
		shared.Windows, after.Windows = splitAt(c.Windows, until)
		parts = append(parts, shared, after)
	}
	return slices.DeleteFunc(append(parts, alone), func(part Closure) bool { return part.Windows == nil })
}

// slicesOn returns the projects that have slices of a host, and when the last of those ends, or zero if one never does.
func (s *Schedule) slicesOn(host string) (projects []string, until time.Time) {
	for i := range s.Reservations {
		r := &s.Reservations[i]
		if _, has := r.Hosts[host]; !has || !r.Sliced() {
			continue
		}
		if projects == nil || r.End.IsZero() || !until.IsZero() && r.End.After(until) {
			until = r.End
		}
		projects = append(projects, r.Projects()...)
	}
	return slices.Compact(slices.Sorted(slices.Values(projects))), until
}

// splitAt cuts windows in two at a time. Zero is later than any.
func splitAt(windows []Window, t time.Time) (before, after []Window) {
	for _, w := range windows {
		switch {
		case t.IsZero() || !w.End.IsZero() && !w.End.After(t):
			before = append(before, w)
		case !w.Start.Before(t):
			after = append(after, w)
		default:
			before, after = append(before, Window{w.Start, t}), append(after, Window{t, w.End})
		}
	}
	return before, after
}

// closures returns them as far as they lie in the zone.
func (p *pass) closures(seen *Observation) (all []berthv1.ReportedClosure) {
	parts := p.unknownHosts(seen.Nodes)
	for _, c := range seen.Closures {
		parts = append(parts, c.sparingNeighbours(p.schedule)...)
	}
	for _, c := range parts {
		hosts := slices.DeleteFunc(slices.Clone(c.Nodes), func(node string) bool { return p.schedule.Racks[node] == nil })
		if len(hosts) == 0 {
			continue
		}
		closure := berthv1.ReportedClosure{Kind: c.Kind, Name: c.Name, Reason: c.Reason, Hosts: hostlist.Compress(hosts), OpenTo: c.OpenTo}
		for _, w := range c.Windows {
			closure.Windows = append(closure.Windows, berthv1.ClosedWindow{StartTime: formatTime(w.Start), EndTime: formatTime(w.End)})
		}
		all = append(all, closure)
	}
	return all
}

// unknownHosts closes the hosts that are no nodes of the zone's only scheduler, though others of their pool are. Nobody could run there.
func (p *pass) unknownHosts(nodes map[string]Node) []Closure {
	if slices.ContainsFunc(p.schedule.Syncs, func(name string) bool { return name != p.scheduler.Name() }) {
		return nil
	}
	var unknown []string
	scheduled := map[string]bool{}
	for host, rack := range p.schedule.Racks {
		if _, known := nodes[host]; known {
			scheduled[rack.MachineType] = true
		} else if !p.schedule.Out[host] {
			unknown = append(unknown, host)
		}
	}
	unknown = slices.DeleteFunc(unknown, func(host string) bool { return !scheduled[p.schedule.Racks[host].MachineType] })
	return []Closure{{Kind: berthv1.ClosedUnfit, Reason: "it has no node of that name", Nodes: unknown}}
}

func formatTime(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format(time.RFC3339)
}

// nodeGroups gathers the hosts that have the same GPUs and time limit.
func nodeGroups(nodes map[string]Node, hosts []string) (groups []berthv1.NodeGroup) {
	alike := map[Node][]string{}
	for _, host := range hosts {
		n := nodes[host]
		if setup := (Node{GPUs: n.GPUs, CountsGPUs: n.CountsGPUs, TimeLimit: n.TimeLimit}); setup != (Node{}) {
			alike[setup] = append(alike[setup], host)
		}
	}
	for setup, members := range alike {
		group := berthv1.NodeGroup{Hosts: hostlist.Compress(members)}
		if setup.CountsGPUs {
			group.GPUs = &setup.GPUs
		}
		switch {
		case setup.TimeLimit == NoLimit:
			group.TimeLimit = berthv1.NoTimeLimit
		case setup.TimeLimit > 0:
			group.TimeLimit = timeline.FormatDuration(setup.TimeLimit)
		}
		groups = append(groups, group)
	}
	return groups
}

// refusals returns the hosts that the scheduler will not reserve. A pass that has failed has learnt nothing new of them.
func (p *pass) refusals(nodes map[string]Node, errEnforce error) map[string]string {
	refused := maps.Clone(p.schedule.Refused)
	maps.DeleteFunc(refused, func(host, _ string) bool {
		_, ours := nodes[host]
		return !ours
	})
	if errEnforce != nil {
		return refused
	}
	// A booking takes another host as soon as Berth hears of it.
	if !maps.Equal(refused, p.report.refused) {
		p.report.Revisits = append(p.report.Revisits, 0)
	}
	return p.report.refused
}
