package slurm

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/berth/berth/internal/base/hostlist"
	"github.com/berth/berth/internal/scheduler"
	"github.com/berth/berth/internal/scheduler/slurm/accounting"
)

// checkHolders tells Berth of each booking that is held, and in which no job of its holder's could start.
func (p *pass) checkHolders(ctx context.Context) {
	nodes := map[*scheduler.Reservation][]string{}
	for _, want := range p.wants {
		if want.booking != nil {
			nodes[want.booking] = append(nodes[want.booking], want.nodes...)
		}
	}
	for r, held := range nodes {
		if cause := cmp.Or(p.lackOfMembers(r.Project), p.obstacle(ctx, r, sorted(held))); cause != "" {
			p.report.Blocked(r.Key(), cause)
		}
	}
	if p.database.err != nil {
		p.report.Warnf("slurmdbd does not answer, so each user's QOSs are taken to be as they were last read, or else to allow anything")
	}
}

func (p *pass) lackOfMembers(project string) string {
	const advice = "; ask an operator to map the project to its users or accounts in Slurm"
	holder := p.seen.access[project]
	_, usable := p.known(holder)
	switch unknown := p.unknownIn(holder); {
	case holder.empty():
		return fmt.Sprintf("project %s has no Slurm users or accounts%s", project, advice)
	case !usable && unknown != "":
		return fmt.Sprintf("%s, so nobody in project %s can use it%s", unknown, project, advice)
	case p.memberships(project) == nil:
		return fmt.Sprintf("no user of project %s is in any of its Slurm accounts; ask Slurm's administrators to add one", project)
	}
	return ""
}

// obstacle says what stops a job that would fill the booking. It returns "" if some member has a way round.
func (p *pass) obstacle(ctx context.Context, r *scheduler.Reservation, nodes []string) string {
	fill := accounting.Job{Nodes: len(nodes), GPUsByType: map[string]int{}, Alone: r.Started && !p.seen.tenancy[r.Key()].works}
	byWays := map[string][]string{}
	for _, name := range nodes {
		if n := p.seen.nodes[name]; n.gpus > 0 {
			gpus := r.GPUs * max(1, r.SlicesOn(name))
			fill.GPUs += gpus
			fill.GPUsByType[strings.ToLower(n.gpuType)] += gpus
		}
		// A node that is in no partition is closed to all.
		if ways := names(p.seen.waysTo(name)).String(); ways != "" {
			byWays[ways] = append(byWays[ways], name)
		}
	}
	members, shared := p.memberships(r.Project), slices.Sorted(maps.Keys(p.seen.partitions))
	for _, ways := range slices.Sorted(maps.Keys(byWays)) {
		shared = slices.DeleteFunc(shared, func(name string) bool { return !slices.Contains(split(ways), name) })
		if cause, stopped := p.obstacleIn(ctx, split(ways), members, fill); stopped {
			const shutOut = "no Slurm partition of %s admits project %s; ask Slurm's administrators to let it in"
			return cmp.Or(cause, fmt.Sprintf(shutOut, hostlist.Compress(byWays[ways]), r.Project))
		}
	}
	if len(byWays) < 2 {
		return ""
	}
	// A job runs in one partition.
	if cause, stopped := p.obstacleIn(ctx, shared, members, fill); stopped {
		const apart = "no Slurm partition that admits project %s has all of %s, so no one job can use them; " +
			"ask Slurm's administrators for one, or book each partition's nodes apart"
		return cmp.Or(cause, fmt.Sprintf(apart, r.Project, hostlist.Compress(nodes)))
	}
	return ""
}

// obstacleIn tries each member under each QOS in each partition. It gives no cause if none of them admits any member.
func (p *pass) obstacleIn(ctx context.Context, partitions []string, members []*accounting.Association, fill accounting.Job) (cause string, stopped bool) {
	for _, name := range partitions {
		in := p.seen.partitions[name]
		for _, member := range members {
			for _, qos := range p.entry(ctx, member, in) {
				why := in.obstacle(fill.Nodes)
				if why == "" && p.seen.limited {
					why = p.seen.directory.Obstacle(member, in.qos, qos, fill)
				}
				if why == "" {
					return "", false
				}
				cause = cmp.Or(cause, why)
			}
		}
	}
	return cause, true
}

// obstacle says why the partition starts no job of so many nodes, or returns "".
func (p partition) obstacle(nodes int) string {
	const form = "partition %s has %s=%d, and the booking has %d; ask Slurm's administrators to change that, or resize the booking"
	switch {
	case nodes > p.maxNodes:
		return fmt.Sprintf(form, p.name, "MaxNodes", p.maxNodes, nodes)
	case nodes < p.minNodes:
		return fmt.Sprintf(form, p.name, "MinNodes", p.minNodes, nodes)
	}
	return ""
}
