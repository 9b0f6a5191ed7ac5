package slurm

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/berth/berth/internal/base/hostlist"
	"github.com/berth/berth/internal/wire/gres"
)

// details is what a job was given, as far as squeue does not say. It is read only where it is needed, and once for each run.
type details struct {
	detailsRead bool
	// granted is its JOB_GRES.
	granted gres.Count
	// cpuIDs holds its CPUs' numbers, by node.
	cpuIDs map[string][]int
}

var (
	grantPattern  = regexp.MustCompile(`JOB_GRES=(\S*)((?: +Nodes=\S+ CPU_IDs=\S+ Mem=\d+ GRES=\S*)*)`)
	cpuIDsPattern = regexp.MustCompile(` Nodes=(\S+) CPU_IDs=([-,\d]+)`)
)

// parseDetails reads each record in scontrol's details, by the job's number. A job's name or comment can pass for a part of one.
func parseDetails(text string) map[string][]details {
	all := map[string][]details{}
	for record := range strings.SplitSeq(strings.TrimPrefix(text, "JobId="), "\nJobId=") {
		number, _, _ := strings.Cut(record, " ")
		var d details
		// The largest grant counts, so that no text of a job's own makes it seem smaller.
		grants := grantPattern.FindAllStringSubmatch(record, -1)
		for _, m := range grants {
			d.granted = d.granted.AtLeast(gres.Parse(m[1]))
		}
		if len(grants) == 1 {
			d.cpuIDs = parseCPUIDs(grants[0][2])
		}
		all[number] = append(all[number], d)
	}
	return all
}

func parseCPUIDs(text string) map[string][]int {
	all := map[string][]int{}
	for _, m := range cpuIDsPattern.FindAllStringSubmatch(text, -1) {
		nodes, _ := hostlist.Expand(m[1]) // Slurm wrote it
		ids := parseIDs(m[2])
		for _, node := range nodes {
			all[node] = ids
		}
	}
	return all
}

// mostLookups bounds how many jobs a pass asks about one by one. With more, it asks about all at once.
const mostLookups = 8

// needsDetails reports whether a job's allocation leaves open which GPUs it has, or it shares a node with slices.
func (s *snapshot) needsDetails(j *job, sliced map[string]bool, tracksGPUs bool) bool {
	nodes := j.nodes()
	if slices.ContainsFunc(nodes, func(node string) bool { return sliced[node] }) {
		return true
	}
	if len(nodes) == 0 || gres.Parse(j.allocated) != (gres.Count{}) {
		return false
	}
	n := s.nodes[nodes[0]]
	return n.gpus > 0 && (!tracksGPUs || n.shards+n.mps > 0)
}

// readDetails gets them for the jobs that need them. Until it has an answer, a job's request counts.
func (c *Cluster) readDetails(ctx context.Context, s *snapshot, sliced map[string]bool) {
	tracksGPUs := s.tracks("gres/gpu")
	var unknown []*job
	for i := range s.jobs {
		j := &s.jobs[i]
		if before := c.seen.jobByID[j.id]; before != nil && before.detailsRead && before.start == j.start {
			j.details = before.details
		} else if s.needsDetails(j, sliced, tracksGPUs) {
			unknown = append(unknown, j)
		}
	}
	show := func(number ...string) map[string][]details {
		text, _ := c.scontrol(ctx, append([]string{"--oneliner", "--all", "--details", "show", "job"}, number...)...) // it may have ended
		return parseDetails(text)
	}
	var all map[string][]details
	if len(unknown) > mostLookups {
		all = show()
	}
	lookups := 0
	for _, j := range unknown {
		found := all[j.number]
		// A job's name or comment can pass for another job's record, which then seems to have two.
		if len(found) != 1 {
			if lookups++; lookups > mostLookups {
				continue
			}
			found = show(j.number)[j.number]
		}
		for _, d := range found {
			j.details = details{detailsRead: true, granted: j.granted.AtLeast(d.granted)}
		}
		if len(found) == 1 {
			j.cpuIDs = found[0].cpuIDs
		}
	}
}
