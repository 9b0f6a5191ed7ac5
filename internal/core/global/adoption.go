package global

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/berth/berth/internal/base/bit"
	"github.com/berth/berth/internal/base/hostlist"
	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/base/record"
	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/catalog"
	"github.com/berth/berth/internal/core/iam"
	"github.com/berth/berth/internal/core/zone/fleet"
	"github.com/berth/berth/internal/core/zone/model"
	"github.com/berth/berth/internal/core/zone/state"
)

// MemberRole is what an account's members get in its project.
const MemberRole = "roles/berth.member"

// A connected pool starts safe for the batch queue.
const (
	startingQueuePercent = 50
	startingLongest      = 14 * timeline.Day
	startingHorizon      = 60 * timeline.Day
)

// adoption is one census being followed.
type adoption struct {
	Adoption
	*Tx
	zone       *state.Tx
	census     Census
	connection Connection
}

func (tx *Tx) adopt(z *state.Tx, old *Connection, census Census, byOperator bool) (Adoption, error) {
	if old.ClusterID != census.ClusterID {
		const why = "Zone %s is connected to another %s cluster. Name another zone or, if that cluster is gone, forget its sync first."
		return Adoption{}, problem.New(problem.KindState, why, old.Zone, old.Scheduler)
	}
	a := adoption{Tx: tx, zone: z, census: census, connection: *old}
	a.Adoption = Adoption{Hosts: map[model.PoolID][]string{}, Projects: map[string]string{}}
	a.connection.Projects, a.connection.Private = maps.Collect(maps.All(old.Projects)), maps.Collect(maps.All(old.Private))
	a.connection.UnixDomain = cmp.Or(old.UnixDomain, census.UnixDomain)
	z.Env.HasProject = tx.HasProject
	if err := a.addProjects(byOperator); err != nil {
		return Adoption{}, err
	}
	a.keepRosters()
	if err := cmp.Or(a.addHosts(), a.keepBuyers()); err != nil {
		return Adoption{}, err
	}
	same := func(x, y PrivatePool) bool { return slices.Equal(x.Projects, y.Projects) }
	if c := &a.connection; tx.Connection(c.Zone, c.Scheduler) == nil || c.Hosts != old.Hosts || c.UnixDomain != old.UnixDomain ||
		!maps.Equal(c.Projects, old.Projects) || !maps.EqualFunc(c.Private, old.Private, same) {
		tx.put(c)
	}
	return a.Adoption, nil
}

func (a *adoption) group(account string) string {
	return rosterGroup(a.connection.Zone, a.connection.Scheduler, account)
}

func (a *adoption) warnf(format string, args ...any) {
	a.Warnings = append(a.Warnings, fmt.Sprintf(format, args...))
}

// projectFor returns an account's own name if that is a project's id. Any other gets a hash if it needs one to be told apart.
func projectFor(account string, taken map[string]bool) string {
	id := catalog.Slug(account, 30)
	if CheckProjectID(id) == nil && !taken[id] {
		return id
	}
	return fmt.Sprintf("%s-%06x", cmp.Or(catalog.Slug(account, 23), "account"), record.DerivedID(0, account)%(1<<24))
}

func (a *adoption) addProjects(byOperator bool) error {
	taken := map[string]bool{}
	for _, project := range a.connection.Projects {
		taken[project] = true
	}
	// Those whose names need no change have the first call on them.
	inTurn := func(x, y string) int {
		return cmp.Or(bit.First(CheckProjectID(x) == nil, CheckProjectID(y) == nil), cmp.Compare(x, y))
	}
	for _, account := range slices.SortedFunc(maps.Keys(a.census.Members), inTurn) {
		if _, known := a.connection.Projects[account]; known {
			continue
		}
		id := projectFor(account, taken)
		p := a.Project(id)
		if p != nil && !byOperator {
			a.warnf("project %s was there before %s, and is left alone; 'berth connect' joins the two", id, account)
			continue
		}
		var err error
		if p == nil {
			if p, err = a.CreateProject(id, ""); err != nil {
				return err
			}
		}
		members := iam.Binding{Role: MemberRole, Members: []string{a.group(account)}}
		if _, err = a.SetPolicy(PolicyOwner{Project: id}, append(slices.Clone(p.Policy.Bindings), members), ""); err != nil {
			return err
		}
		a.connection.Projects[account], a.Projects[id], taken[id] = id, account, true
	}
	return nil
}

func (a *adoption) keepRosters() {
	for _, account := range slices.Sorted(maps.Keys(a.connection.Projects)) {
		next := &Roster{Group: a.group(account), Members: slices.Compact(slices.Sorted(slices.Values(a.census.Members[account])))}
		old := cmp.Or(a.rosters.Get(next.Group), &Roster{})
		if slices.Equal(old.Members, next.Members) {
			continue
		}
		stayed := 0
		for _, member := range next.Members {
			_, was := slices.BinarySearch(old.Members, member)
			stayed += bit.Of(was)
		}
		a.Joined, a.Left = a.Joined+len(next.Members)-stayed, a.Left+len(old.Members)-stayed
		a.put(next)
	}
}

func (a *adoption) addHosts() error {
	known, err := hostlist.Expand(a.connection.Hosts)
	if err != nil {
		return err
	}
	had := map[string]bool{}
	for _, host := range known {
		had[host] = true
	}
	var added []model.Location
	racks := newRacks(a.zone.State)
	for _, nodes := range a.census.Nodes {
		var fresh []string
		for _, name := range nodes.Names {
			if meaning := hostlist.Reserved(name); meaning != "" {
				a.warnf("node %s is left out, since scontrol would take its name for %s", name, meaning)
			} else if !had[name] && a.zone.SubBlockOf(name) == nil {
				fresh = append(fresh, name)
			}
			had[name] = true
		}
		if fresh == nil {
			continue
		}
		pool, err := a.poolFor(nodes)
		if err != nil {
			return err
		}
		for _, name := range fresh {
			added = append(added, racks.place(name, pool, nodes))
		}
		a.Hosts[pool] = append(a.Hosts[pool], fresh...)
	}
	if len(had) > len(known) {
		a.connection.Hosts = hostlist.Compress(slices.Collect(maps.Keys(had)))
	}
	if added == nil {
		return nil
	}
	a.zone.Env.Catalog = a.Catalog
	if err := fleet.Add(a.zone, added); err != nil {
		return err
	}
	return a.startPools()
}

// poolFor returns the pool of some new nodes, and adds its machine type if that is new.
func (a *adoption) poolFor(nodes Nodes) (model.PoolID, error) {
	m, isNew := a.Catalog.TypeFor(nodes.Hardware, nodes.Partition)
	if isNew {
		if _, err := a.AddMachineTypes([]catalog.MachineType{*m}, nil); err != nil {
			return "", err
		}
	}
	pool := model.PoolFor(m.Name)
	if state.Settings.In(a.zone).Get(m.Name) == nil && !slices.Contains(a.zone.Pools(), pool) && !slices.Contains(a.Pools, pool) {
		a.Pools = append(a.Pools, pool)
		if nodes.Partition != "" {
			a.connection.Private[pool] = PrivatePool{Partition: nodes.Partition}
		}
	}
	return pool, nil
}

func (a *adoption) startPools() error {
	for _, pool := range a.Pools {
		p := a.zone.Settings(pool)
		p.Longest, p.Horizon = startingLongest, startingHorizon
		// Half of one host would be none.
		if len(a.Hosts[pool]) > 1 {
			p.Spares.QueuePercent = startingQueuePercent
		}
		p.Slices = a.census.Slices && a.Catalog.Slices(a.Catalog.Type(pool.MachineType())) != nil
		if err := fleet.Configure(a.zone, p); err != nil {
			return err
		}
	}
	return nil
}

// keepBuyers has each private pool open to its partition's accounts, until an operator gives it other projects.
// With none, the partition's closure keeps everyone out.
func (a *adoption) keepBuyers() error {
	for _, pool := range a.zone.Pools() {
		private, isPrivate := a.connection.Private[pool]
		accounts, restricted := a.census.Partitions[private.Partition]
		p := a.zone.Settings(pool)
		if !isPrivate || !slices.Equal(p.Projects, private.Projects) {
			continue
		}
		var projects []string
		for _, account := range accounts {
			if project := a.connection.Projects[account]; project != "" {
				projects = append(projects, project)
			}
		}
		if slices.Sort(projects); !restricted || len(projects) > state.MaxConsumers {
			projects = nil
		}
		if slices.Equal(projects, p.Projects) {
			continue
		}
		p.Projects, a.connection.Private[pool] = projects, PrivatePool{Partition: private.Partition, Projects: projects}
		if err := fleet.Configure(a.zone, p); err != nil {
			return err
		}
	}
	return nil
}

// racks places new hosts. One with no place in a topology goes into a sub-block that is named after its pool.
type racks struct {
	state *state.State
	// sizes counts the hosts of each sub-block that has been given any.
	sizes map[string]int
}

func newRacks(s *state.State) racks { return racks{state: s, sizes: map[string]int{}} }

func (r racks) place(host string, pool model.PoolID, nodes Nodes) model.Location {
	at := model.Location{Host: host, MachineType: pool.MachineType(), Block: nodes.Block}
	stem := cmp.Or(nodes.SubBlock, at.StandInSubBlock())
	for n := 1; ; n++ {
		if at.SubBlock = stem; n > 1 {
			at.SubBlock = fmt.Sprint(stem, "-", n)
		}
		key := model.SubBlockKey(pool, at.SubBlock)
		// A sub-block that the zone has stays in its block.
		if sb := state.SubBlocks.In(r.state).Get(key); sb != nil {
			r.sizes[key], at.Block = max(r.sizes[key], len(sb.Hosts)), sb.Block
		}
		if r.sizes[key] < state.MaxSubBlockHosts {
			r.sizes[key]++
			return at
		}
	}
}
