package operator

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/berth/berth/internal/api/auth"
	"github.com/berth/berth/internal/base/hostlist"
	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/core/catalog"
	"github.com/berth/berth/internal/core/global"
	"github.com/berth/berth/internal/core/iam"
	"github.com/berth/berth/internal/core/zone/model"
	"github.com/berth/berth/internal/core/zone/state"
	"github.com/berth/berth/internal/state/control"
	"github.com/berth/berth/internal/wire/berthv1"
)

const (
	// These bound a census.
	maxAccounts    = 20_000
	maxMemberships = 1_000_000

	agentRole = "roles/berth.agent"
)

func connectionRoutes() []Route {
	return []Route{
		{
			post, "connections", "connections.create", "berth.fleet.update",
			"Take over a cluster's nodes, accounts and members, and follow them from now on. It also needs the right to change tenants and access.",
			serveUpTo(maxSavedBody, connect),
		},
		{get, "connections", "connections.list", "berth.fleet.get", "List the clusters that zones follow.", serveList(listConnections)},
		{
			post, inZone + "/census", "census.report", "berth.usage.report",
			"Take what a connected cluster now has, from its own sync. It removes no host, and writes only on change.", serveUpTo(maxSavedBody, takeCensus),
		},
	}
}

func listConnections(c *call, _ *berthv1.Empty) (iter.Seq[berthv1.Connection], error) {
	return listOf(c.World.Global.Connections(), connection), nil
}

func connection(to *global.Connection) berthv1.Connection {
	out := berthv1.Connection{Zone: to.Zone, Scheduler: to.Scheduler, ClusterID: to.ClusterID, Accounts: map[string]string{}}
	for account, project := range to.Projects {
		if project != "" {
			out.Accounts[project] = account
		}
	}
	return out
}

func connectionsOf(g *global.State, zone string) map[string]berthv1.Connection {
	all := map[string]berthv1.Connection{}
	for _, to := range g.Connections() {
		if to.Zone == zone {
			all[to.Scheduler] = connection(to)
		}
	}
	return all
}

// syncMember returns whom a connected cluster's sync signs in as.
func syncMember(zone, scheduler string) string {
	return fmt.Sprintf("serviceAccount:%s-sync@%s.berth", strings.ToLower(scheduler), zone)
}

func connect(c *call, in *berthv1.NewConnection) (out berthv1.Adoption, err error) {
	if err := cmp.Or(c.Require("berth.tenants.update"), c.Require("berth.access.update")); err != nil {
		return out, err
	}
	census, skipped, err := c.readCensus(&in.Census)
	if err != nil {
		return out, err
	}
	zone, err := c.zoneFor(in, census)
	if err != nil {
		return out, err
	}
	secret, token := auth.NewToken(iam.Caller{Member: syncMember(zone, census.Scheduler)}, "berth sync "+strings.ToLower(census.Scheduler))
	_, err = c.Write(c.r.Context(), control.Command{Global: true, Zones: []string{zone}, Decide: func(tx *control.Tx) error {
		adopted, err := tx.Global.Connect(tx.Zones[0], census)
		if err != nil {
			return err
		}
		if out = adoption(tx.Zones[0], adopted, skipped); !in.IssueToken || slices.Contains(in.HasTokenFor, zone) {
			return nil
		}
		if !c.DryRun {
			out.Token = secret
		}
		return issueAgentToken(tx.Global, token)
	}})
	return out, err
}

// issueAgentToken gives it the longest life, since bookings go unenforced when a sync's token runs out.
func issueAgentToken(tx *global.Tx, token global.Token) error {
	policy, errPolicy := tx.Policy(global.PolicyOwner{})
	issued, errToken := tx.IssueToken(token, global.MaxTokenLife)
	if err := cmp.Or(errPolicy, errToken); err != nil {
		return err
	}
	bindings := append(slices.Clone(policy.Bindings), iam.Binding{Role: agentRole, Members: []string{issued.Member}})
	_, err := tx.SetPolicy(global.PolicyOwner{}, bindings, "")
	return err
}

// zoneFor returns the zone that a cluster is to be. It guesses none that would sell another zone's hosts a second time.
func (c *call) zoneFor(in *berthv1.NewConnection, census global.Census) (string, error) {
	for _, to := range c.World.Global.Connections() {
		if in.Zone == "" && to.Scheduler == census.Scheduler && to.ClusterID == census.ClusterID {
			return to.Zone, nil
		}
	}
	zone := cmp.Or(in.Zone, catalog.Slug(in.Cluster, 63))
	if zone == "global" || problem.CheckName("", zone) != nil {
		return "", problem.Invalid("zone", zone, "Give the zone a name of lower-case letters, digits and hyphens, other than global.")
	}
	if in.Zone != "" || c.World.Global.Connection(zone, census.Scheduler) != nil {
		return zone, nil
	}
	for _, other := range c.World.StoredZones() {
		for _, nodes := range census.Nodes {
			i := slices.IndexFunc(nodes.Names, func(name string) bool { return other.SubBlockOf(name) != nil })
			if other.Name != zone && i >= 0 {
				const why = "Zone %s already has a host named %s. Name that zone if it is this cluster, and otherwise name a new one, such as %s."
				return "", problem.Invalid("zone", "", why, other.Name, nodes.Names[i], zone)
			}
		}
	}
	return zone, nil
}

// takeCensus decides who is in each project, so no other agent than the cluster's own sync may send one.
func takeCensus(c *call, in *berthv1.Census) (out berthv1.Adoption, err error) {
	isConnected := c.World.Global.Connection(c.Zone, in.Scheduler) != nil
	if isConnected && c.Caller.Member != syncMember(c.Zone, in.Scheduler) && !c.Can("berth.access.update") {
		return out, problem.New(problem.KindDenied, "Only the token that 'berth connect' made for zone %s can say what its cluster has.", c.Zone)
	}
	census, skipped, err := c.readCensus(in)
	if err != nil {
		return out, err
	}
	follow := func(g *global.Tx, z *state.Tx) error {
		adopted, err := g.Follow(z, census)
		if err == nil {
			out = adoption(z, adopted, skipped)
		}
		return err
	}
	// Most passes change nothing, and must not wait for the locks.
	g, z := c.World.Global.Begin(c.Now, 0), c.Scratch(c.State)
	if err := follow(g, z); err != nil {
		return out, err
	}
	if _, changes := g.Finish(); len(changes)+z.Steps() == 0 {
		return out, nil
	}
	_, err = c.Write(c.r.Context(), control.Command{Global: true, Zones: []string{c.Zone}, Decide: func(tx *control.Tx) error {
		return follow(tx.Global, tx.Zones[0])
	}})
	out.Changed = true
	return out, err
}

// readCensus also returns the names of members that no principal can have.
func (c *call) readCensus(in *berthv1.Census) (census global.Census, skipped []string, err error) {
	census = global.Census{
		Scheduler: in.Scheduler, ClusterID: problem.Clip(in.ClusterID), Members: map[string][]string{}, Partitions: in.Partitions, Slices: in.Slices,
	}
	hosts, memberships := 0, 0
	for i, nodes := range in.Nodes {
		names, err := expandHosts(nodes.Hosts)
		hosts += len(names)
		if err := cmp.Or(err, problem.CheckRange("hosts", hosts, 0, hostlist.MaxNames)); err != nil {
			return census, nil, problem.Within(fmt.Sprintf("nodes[%d]", i), err)
		}
		census.Nodes = append(census.Nodes, global.Nodes{
			Names: names, Hardware: nodes.Hardware, Partition: nodes.Partition, Block: nodes.Block, SubBlock: nodes.SubBlock,
		})
	}
	for _, account := range in.Accounts {
		memberships += len(account.Users) + len(account.Groups)
	}
	if err := cmp.Or(problem.CheckRange("accounts", len(in.Accounts), 0, maxAccounts), problem.CheckRange("users", memberships, 0, maxMemberships)); err != nil {
		return census, nil, err
	}
	for _, account := range in.Accounts {
		members := []string{}
		add := func(name, member string, err error) {
			if err != nil {
				skipped = append(skipped, name)
			} else {
				members = append(members, member)
			}
		}
		for _, user := range account.Users {
			member, err := iam.UnixMember(user, c.cfg.UnixDomain)
			add(user, member, err)
			if !strings.Contains(user, "@") {
				census.UnixDomain = c.cfg.UnixDomain
			}
		}
		for _, group := range account.Groups {
			member, err := iam.ParseMember("group:" + group)
			add(group, member, err)
		}
		census.Members[account.Name] = members
	}
	return census, skipped, nil
}

func adoption(z *state.Tx, a global.Adoption, skipped []string) berthv1.Adoption {
	out := berthv1.Adoption{Zone: z.Name, Hosts: map[string]string{}, Projects: a.Projects, Joined: a.Joined, Left: a.Left, Warnings: a.Warnings}
	out.Changed = len(a.Hosts)+len(a.Projects)+a.Joined+a.Left > 0
	for pool, hosts := range a.Hosts {
		out.Hosts[pool.MachineType()] = hostlist.Compress(hosts)
	}
	out.Pools = convert(a.Pools, func(id model.PoolID) berthv1.Pool { return pool(z, id) })
	if skipped != nil {
		names := strings.Join(slices.Compact(slices.Sorted(slices.Values(skipped))), ", ")
		out.Warnings = append(out.Warnings, "nobody can sign in to Berth under these names, so they are left out: "+problem.Clip(names))
	}
	return out
}
