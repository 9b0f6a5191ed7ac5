package global

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/core/catalog"
	"github.com/berth/berth/internal/core/zone/model"
	"github.com/berth/berth/internal/core/zone/state"
)

const kindConnection = "connection"

// Connection is a cluster that a zone follows. It remembers all that has been taken over once, so that what an operator
// has since removed or changed stays so.
type Connection struct {
	Zone      string `json:"zone"`
	Scheduler string `json:"scheduler"`
	// ClusterID tells the cluster from another whose nodes have the same names.
	ClusterID string `json:"clusterId"`
	// UnixDomain is that which its users' members were given, if any needed one.
	UnixDomain string `json:"unixDomain,omitempty"`
	// Hosts is a list with ranges of those that the zone has had.
	Hosts string `json:"hosts,omitempty"`
	// Projects holds that of each account or namespace. It is empty for one whose project has been deleted.
	Projects map[string]string `json:"projects,omitempty"`
	// Private holds the pools that were made for a restricted partition.
	Private map[model.PoolID]PrivatePool `json:"private,omitempty"`
}

// PrivatePool is a pool's partition, with the projects that it was last given for that.
type PrivatePool struct {
	Partition string   `json:"partition"`
	Projects  []string `json:"projects"`
}

// Identity implements record.Record.
func (c *Connection) Identity() (kind, key string) { return kindConnection, c.Zone + "/" + c.Scheduler }

// Connection returns a zone's with a scheduler, or nil.
func (s *State) Connection(zone, scheduler string) *Connection {
	return s.connections.Get(zone + "/" + scheduler)
}

// Connections returns them all, by zone.
func (s *State) Connections() []*Connection { return slices.Collect(s.connections.Under("")) }

// CheckUnixDomain refuses one that would give a connected cluster's users other names. They would lose their roles and bookings.
func (s *State) CheckUnixDomain(domain string) error {
	for _, c := range s.Connections() {
		if c.UnixDomain != "" && !strings.EqualFold(c.UnixDomain, domain) {
			const why = "The users of zone %s are known as NAME@%s, and as NAME@%s they would lose their roles and bookings. " +
				"Start with --munge-domain=%[2]s. To change it all the same, first run 'berth sync forget %[4]s' there."
			return problem.New(problem.KindState, why, c.Zone, c.UnixDomain, domain, strings.ToLower(c.Scheduler))
		}
	}
	return nil
}

// Disconnect has a zone follow a scheduler no more. Its hosts and projects stay, and the cluster's members lose their roles.
// It reports whether the zone was connected.
func (tx *Tx) Disconnect(zone, scheduler string) (was bool) {
	for _, c := range tx.Connections() {
		if c.Zone == zone && strings.EqualFold(c.Scheduler, scheduler) {
			tx.delete(c)
			for r := range tx.rosters.Clone().Under(rosterGroup(zone, scheduler, "")) {
				tx.delete(r)
			}
			was = true
		}
	}
	return was
}

// forgetConnected keeps a deleted project from being made again, and a later one of its id from standing for its account.
func (tx *Tx) forgetConnected(project string) {
	for _, old := range tx.Connections() {
		c := *old
		c.Projects = maps.Clone(old.Projects)
		for account := range c.Projects {
			if c.Projects[account] == project {
				c.Projects[account] = ""
			}
		}
		// A private pool loses the buyer too, which must not look like an operator's change.
		c.Private = maps.Clone(old.Private)
		for pool, private := range c.Private {
			private.Projects = model.WithoutBuyer(private.Projects, project)
			c.Private[pool] = private
		}
		tx.put(&c)
	}
}

// Census is what a cluster has.
type Census struct {
	Scheduler, ClusterID string
	// UnixDomain is set if any member was named with it.
	UnixDomain string
	// Nodes need not hold those that the zone has already.
	Nodes []Nodes
	// Members holds those of each account or namespace.
	Members map[string][]string
	// Partitions holds the accounts that may use each restricted one.
	Partitions map[string][]string
	// Slices means that the scheduler holds a node's GPUs apart.
	Slices bool
}

// Nodes is some with GPUs that are alike, and stand in one place.
type Nodes struct {
	Names    []string
	Hardware catalog.Hardware
	// Partition is set if they are in none that is open to all.
	Partition string
	// Block and SubBlock are empty where the cluster has no topology.
	Block, SubBlock string
}

// Adoption is what following a census has changed.
type Adoption struct {
	// Hosts holds the new ones by pool, and Pools those of the pools that are new too.
	Hosts map[model.PoolID][]string
	Pools []model.PoolID
	// Projects holds the account of each that is newly connected, and Joined and Left count memberships.
	Projects     map[string]string
	Joined, Left int
	Warnings     []string
}

// Connect has a zone follow a cluster from now on. An account takes over a project that has its name.
func (tx *Tx) Connect(z *state.Tx, census Census) (Adoption, error) {
	if err := problem.CheckName("scheduler", strings.ToLower(census.Scheduler)); err != nil {
		return Adoption{}, err
	}
	old := cmp.Or(tx.Connection(z.Name, census.Scheduler), &Connection{Zone: z.Name, Scheduler: census.Scheduler, ClusterID: census.ClusterID})
	return tx.adopt(z, old, census, true)
}

// Follow takes over what has joined a connected cluster. It removes no host, and gives no account a project that was there before.
func (tx *Tx) Follow(z *state.Tx, census Census) (Adoption, error) {
	old := tx.Connection(z.Name, census.Scheduler)
	if old == nil {
		return Adoption{}, problem.New(problem.KindState, "Zone %s is not connected to %s.", z.Name, problem.Clip(census.Scheduler))
	}
	return tx.adopt(z, old, census, false)
}
