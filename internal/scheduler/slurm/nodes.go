package slurm

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/berth/berth/internal/base/hostlist"
	"github.com/berth/berth/internal/scheduler"
	"github.com/berth/berth/internal/wire/gres"
)

// node is one of Slurm's.
type node struct {
	// states holds the base state and its flags, as in IDLE and DRAIN.
	states, partitions      []string
	reason                  string
	gpus, shards, mps       int
	gpuType                 string
	cpus, sockets, memoryMB int
	// owned means that a job keeps it for its own user or label, as with --exclusive=user.
	owned bool
	// cores is how many jobs may have.
	cores   int
	threads int
	// rank is its place in Slurm's own order.
	rank int
}

// reasonPattern ends at the note of who gave the reason, and when.
var reasonPattern = regexp.MustCompile(`^(.*?)(?: \[[^ \]]+@[^\]]+\].*)?\s*$`)

func (c *Cluster) readNodes(ctx context.Context) (map[string]node, error) {
	text, err := c.scontrol(ctx, "--oneliner", "--all", "show", "nodes")
	return parseNodes(text), err
}

func parseNodes(text string) map[string]node {
	nodes := map[string]node{}
	for line := range strings.Lines(text) {
		if !strings.HasPrefix(line, "NodeName=") {
			continue
		}
		// All from the reason on is free text.
		line, reason, _ := strings.Cut(line, " Reason=")
		list := field(line, "Gres")
		has := gres.Parse(list)
		n := node{partitions: split(field(line, "Partitions")), gpus: has.GPUs, shards: has.Shards, mps: has.MPS, gpuType: gres.GPUType(list)}
		n.memoryMB, _ = strconv.Atoi(field(line, "RealMemory"))
		n.owned = cmp.Or(field(line, "Owner"), "N/A") != "N/A" || cmp.Or(field(line, "MCS_label"), "N/A") != "N/A"
		n.cpus, _ = strconv.Atoi(cmp.Or(field(line, "CPUEfctv"), field(line, "CPUTot")))
		n.sockets, _ = strconv.Atoi(field(line, "Sockets"))
		n.threads, _ = strconv.Atoi(field(line, "ThreadsPerCore"))
		perSocket, _ := strconv.Atoi(field(line, "CoresPerSocket"))
		total, _ := strconv.Atoi(field(line, "CPUTot"))
		n.cores, n.rank = n.sockets*perSocket*n.cpus/max(1, total), len(nodes)
		for state := range strings.SplitSeq(field(line, "State"), "+") {
			n.states = append(n.states, strings.TrimRight(state, "*~#!%$@^-"))
		}
		if reason != "" {
			n.reason = reasonPattern.ReplaceAllString(reason, "$1")
		}
		nodes[field(line, "NodeName")] = n
	}
	return nodes
}

func (n node) is(states ...string) bool {
	return slices.ContainsFunc(n.states, func(state string) bool { return slices.Contains(states, state) })
}

func (n node) rebooting() bool { return n.is("REBOOT_REQUESTED", "REBOOT_ISSUED") }

// drainReason marks a drain as that of one zone's sync.
func drainReason(zone string) string { return "Berth: failed or retired (" + zone + ")" }

// drainedFor reports whether the zone's sync drained the node. Slurm adds to a reason when it reboots one.
func (n node) drainedFor(zone string) bool {
	return n.is("DRAIN") && strings.HasPrefix(n.reason, drainReason(zone))
}

// trouble is why the node is out of service, but for the zone's own drain.
func (n node) trouble(zone string) string {
	own := n.drainedFor(zone)
	for _, state := range []string{"DOWN", "DRAIN", "FAIL"} {
		switch {
		case !n.is(state) || own && state == "DRAIN":
		case own || n.reason == "":
			return state
		default:
			return state + ", " + n.reason
		}
	}
	return ""
}

// conditions says of each node what it can give, and whether it has failed or takes no work for another reason.
func (s *snapshot) conditions(schedule *scheduler.Schedule) map[string]scheduler.Node {
	countsGPUs := false
	for _, n := range s.nodes {
		countsGPUs = countsGPUs || n.gpus > 0
	}
	all := make(map[string]scheduler.Node, len(s.nodes))
	for name, n := range s.nodes {
		condition := scheduler.Node{GPUs: n.gpus, CountsGPUs: countsGPUs, TimeLimit: s.timeLimit(n)}
		// A reboot is no failure, but neither does it mend one until it is over.
		failedBefore := strings.HasPrefix(schedule.Reported[name], schedulerName+": ")
		switch trouble := n.trouble(schedule.Zone); {
		case n.rebooting() && (trouble == "" || !failedBefore):
			condition.Closed = "it is being rebooted"
		case trouble != "":
			condition.Trouble = trouble
		// One that is off to save power takes jobs, and is started for them.
		case n.is("NOT_RESPONDING") && !n.is("POWERED_DOWN", "POWERING_UP"):
			condition.Closed = "it is not responding"
		case !slices.ContainsFunc(n.partitions, func(name string) bool { return s.partitions[name].up }):
			condition.Closed = "it is in no partition that is up"
		}
		all[name] = condition
	}
	return all
}

// drainsDue returns the nodes to drain, and those whose drain is to be lifted. One that is already out of service, or
// is being rebooted, keeps its state and its reason.
func drainsDue(nodes map[string]node, schedule *scheduler.Schedule) (drain, undrain []string) {
	for name, n := range nodes {
		switch {
		case n.rebooting() || hostlist.Reserved(name) != "":
		case schedule.Closed[name] && !n.is("DOWN", "DRAIN", "FAIL", "FUTURE"):
			drain = append(drain, name)
		case !schedule.Closed[name] && n.drainedFor(schedule.Zone):
			undrain = append(undrain, name)
		}
	}
	return drain, undrain
}

// drainClosed keeps new work off the hosts that Berth has closed. A drain stops no job.
func (p *pass) drainClosed(ctx context.Context) error {
	if drain, undrain := drainsDue(p.seen.nodes, p.schedule); drain == nil && undrain == nil {
		return nil
	}
	// Slurm has no conditional update, so look again: an operator may just have drained one.
	nodes, err := p.readNodes(ctx)
	if err != nil {
		return err
	}
	set := func(action string, hosts []string, settings ...string) error {
		if hosts == nil {
			return nil
		}
		list := hostlist.Compress(sorted(hosts))
		return p.report.Make(scheduler.Change{Action: action, Object: list, Detail: strings.Join(settings, " ")}, func() error {
			_, err := p.scontrol(ctx, append([]string{"update", "NodeName=" + list}, settings...)...)
			return err
		})
	}
	drain, undrain := drainsDue(nodes, p.schedule)
	_ = set("drain", drain, "State=DRAIN", "Reason="+drainReason(p.schedule.Zone)) // no holder suffers by it
	// RESUME would also bring back a node that has gone down since.
	if err := set("undrain", undrain, "State=UNDRAIN"); err != nil {
		for name, want := range p.wants {
			if slices.ContainsFunc(undrain, want.hasNode) {
				p.unenforced(name, err)
			}
		}
	}
	return nil
}
