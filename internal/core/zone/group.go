package zone

import (
	"cmp"
	"iter"
	"slices"
	"strconv"
	"strings"

	"github.com/berth/berth/internal/base/bit"
	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/base/record"
	"github.com/berth/berth/internal/core/zone/model"
)

// Limits on groups. All but the first are for one project in one zone.
const (
	MaxGroupSize      = 5000
	MaxGroups         = 1000
	MaxResizeRequests = 1000
)

// suffixLength is how many characters a member's name has after its group's base name and a hyphen.
const suffixLength = 4

// Group finds the zone's record of a group by name or id, or returns nil.
func (s *State) Group(project, scope, name string) *model.Group {
	return record.Find(Groups.In(s), groupPrefix(project, scope), name)
}

// GroupByKey returns the zone's record of a group, or nil.
func (s *State) GroupByKey(key string) *model.Group { return Groups.In(s).Get(key) }

// Groups yields a project's groups in one scope that are named later than after.
func (s *State) Groups(project, scope, after string) iter.Seq[*model.Group] {
	return Groups.In(s).After(groupPrefix(project, scope), after)
}

func groupPrefix(project, scope string) string {
	return (&model.Group{Meta: record.Meta{Project: project}, Scope: scope}).Key()
}

// Members yields a group's instances in the zone, even those that have yet to be created.
func (s *State) Members(g *model.Group) iter.Seq[*model.Instance] {
	return s.index.Launches.Members.Under(g.Key() + sep)
}

// GroupUsing returns one of a project's groups that makes its instances from the template at a path or, with no path, any. It may be nil.
func (s *State) GroupUsing(project, template string) *model.Group {
	for g := range Groups.In(s).Under(project + "/") {
		if template == "" || g.Template == template {
			return g
		}
	}
	return nil
}

// of returns the zones that a group is in.
func (r Region) of(g *model.Group) Region {
	return slices.DeleteFunc(slices.Clone(r), func(tx *Tx) bool { return !slices.Contains(g.Zones, tx.Name) })
}

// members returns a group's instances in every zone.
func (r Region) members(g *model.Group) (all []Placed) {
	for _, tx := range r {
		for in := range tx.Members(g) {
			all = append(all, Placed{tx.Name, in})
		}
	}
	return all
}

// CreateGroup stores a group with no members, filling in its id and creation time.
func (r Region) CreateGroup(g model.Group) (*model.Group, error) {
	if err := problem.CheckName("resource.name", g.Name); err != nil {
		return nil, err
	}
	for _, tx := range r {
		if tx.GroupByKey(g.Key()) != nil {
			return nil, problem.Exists(g.Path())
		}
	}
	for _, tx := range r.of(&g) {
		if countOf(Groups.In(tx).Under(g.Project+"/")) >= MaxGroups {
			return nil, problem.New(problem.KindQuota, "Project %s has reached the limit of %d instance groups in zone %s.", g.Project, MaxGroups, tx.Name)
		}
	}
	g.Meta = r[0].newMeta(g.Project, g.Name, g.Description)
	return &g, r.UpdateGroup(&g)
}

// UpdateGroup stores a changed copy of a group. Its members stay as they are.
func (r Region) UpdateGroup(g *model.Group) error {
	if problem.CheckName("", g.BaseName+"-"+strings.Repeat("a", suffixLength)) != nil {
		return problem.Invalid("resource.baseInstanceName", g.BaseName, "Must be 1 to 58 lower-case letters, digits and hyphens, and start with a letter.")
	}
	for _, tx := range r.of(g) {
		tx.put(g)
	}
	return nil
}

// DeleteGroup removes a group with its instances and resize requests.
func (r Region) DeleteGroup(g *model.Group) {
	for _, tx := range r.of(g) {
		for _, in := range slices.Collect(tx.Members(g)) {
			tx.discard(in)
		}
		for _, request := range slices.Collect(tx.ResizeRequests(g)) {
			tx.delete(request)
		}
		tx.delete(g)
	}
}

// ResizeGroup adds members like the given one, or removes some, until the group has size of them. It returns those that it added.
func (r Region) ResizeGroup(g *model.Group, size int, like BulkInstance) ([]Placed, error) {
	if err := problem.CheckRange("size", size, 0, MaxGroupSize); err != nil {
		return nil, err
	}
	members := r.members(g)
	if size >= len(members) {
		return r.AddMembers(g, slices.Repeat([]BulkInstance{like}, size-len(members)))
	}
	for _, m := range members {
		if err := checkNotRequested(m.Instance); err != nil {
			return nil, err
		}
	}
	for _, m := range leavingOrder(members)[:len(members)-size] {
		r.Zone(m.Zone).discard(m.Instance)
	}
	return nil, nil
}

// leavingOrder puts first the members that do not run, and then the newest of whichever zone has the most left.
func leavingOrder(members []Placed) []Placed {
	runs := func(m Placed) int { return bit.Of(m.Instance.Status == model.Running) }
	slices.SortStableFunc(members, func(a, b Placed) int {
		return cmp.Or(runs(b)-runs(a), cmp.Compare(a.Instance.Created, b.Instance.Created))
	})
	rank, inZone := map[*model.Instance]int{}, map[string]int{}
	for _, m := range members {
		inZone[m.Zone]++
		rank[m.Instance] = inZone[m.Zone]
	}
	slices.SortStableFunc(members, func(a, b Placed) int { return cmp.Or(runs(a)-runs(b), rank[b.Instance]-rank[a.Instance]) })
	return members
}

// DeleteMembers removes the named instances, and so shrinks the group. With skipInvalid, it passes over those that it cannot.
func (r Region) DeleteMembers(g *model.Group, names []string, skipInvalid bool) error {
	byName := map[string]Placed{}
	for _, m := range r.members(g) {
		byName[m.Instance.Name] = m
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		m, isMember := byName[name]
		err := problem.Invalid("instances", name, "The instance is not a member of group %s.", g.Name)
		if isMember {
			err = checkNotRequested(m.Instance)
		}
		if err == nil {
			r.Zone(m.Zone).discard(m.Instance)
		} else if !skipInvalid {
			return err
		}
	}
	return nil
}

// AddMembers grows a group. It names the instances that have no name. Those for which there is no room wait in line.
func (r Region) AddMembers(g *model.Group, specs []BulkInstance) ([]Placed, error) {
	if len(specs) == 0 {
		return nil, nil
	}
	member := &model.Membership{Group: g.Key(), Template: g.Template}
	zones, err := r.deal(g, g.Distribution, specs, member)
	if err != nil {
		return nil, err
	}
	placed, err := r.enrol(g, specs, zones, member)
	if err != nil {
		return nil, err
	}
	for _, tx := range r.of(g) {
		tx.settle()
		err = cmp.Or(err, tx.checkHostless(g.Project, model.Creating, MaxCreating))
	}
	return placed, err
}

// deal returns a zone for each new member.
func (r Region) deal(g *model.Group, how model.Distribution, specs []BulkInstance, member *model.Membership) (dealt []*Tx, err error) {
	like := specs[0].instance(g.Project)
	like.Member = member
	zones, err := r.zonesFor(like, g.Zones)
	if err != nil {
		return nil, err
	}
	if len(zones) == 0 {
		return nil, problem.New(problem.KindState, "None of the zones of group %s has any hosts left.", g.Name)
	}
	members, room := map[*Tx]int{}, map[*Tx]int{}
	for _, tx := range zones {
		members[tx], room[tx] = countOf(tx.Members(g)), tx.mostThatCouldRun(like, len(specs))
	}
	if how == model.SingleZone || like.Placement != nil {
		inUse := func(tx *Tx) int { return bit.Of(g.Distribution == model.SingleZone && members[tx] > 0) }
		offers := func(tx *Tx) int { return bit.Of(tx.pools[tx.poolFor(like)] != nil) }
		best := slices.MaxFunc(zones, func(a, b *Tx) int { return cmp.Or(inUse(a)-inUse(b), room[a]-room[b], offers(a)-offers(b)) })
		return slices.Repeat([]*Tx{best}, len(specs)), nil
	}
	hasRoom := func(tx *Tx) int { return bit.Of(how != model.Even && room[tx] > 0) }
	for range specs {
		next := slices.MaxFunc(zones, func(a, b *Tx) int {
			if how == model.AnyZones && hasRoom(a)+hasRoom(b) == 2 {
				return 0 // the first with room is filled first
			}
			return cmp.Or(hasRoom(a)-hasRoom(b), members[b]-members[a])
		})
		members[next]++
		room[next]--
		dealt = append(dealt, next)
	}
	return dealt, nil
}

// enrol stores new members in their zones, as yet with no hosts. Unless a resize request waits for them, each is in line.
func (r Region) enrol(g *model.Group, specs []BulkInstance, zones []*Tx, member *model.Membership) (placed []Placed, err error) {
	size := len(r.members(g)) + len(specs)
	if size > MaxGroupSize {
		return nil, problem.Invalid("size", size, "A group has at most %d instances.", MaxGroupSize)
	}
	own := r.of(g)
	holder := func(name string) int {
		return slices.IndexFunc(own, func(tx *Tx) bool { return Instances.In(tx).Get(g.Project+"/"+name) != nil })
	}
	for i, spec := range specs {
		tx := zones[i]
		if at := holder(spec.Name); at >= 0 {
			return nil, problem.Exists(own[at].Path(g.Project, "instances", spec.Name))
		}
		// A name decides ties, so it comes from no random id.
		for n := size + i; spec.Name == "" || holder(spec.Name) >= 0; n += len(specs) {
			digits := strconv.FormatUint(record.DerivedID(uint64(n), g.Key()), 36)
			spec.Name = g.BaseName + "-" + digits[len(digits)-suffixLength:]
		}
		in, err := tx.create(g.Project, spec, func(in model.Instance) (*model.Instance, error) {
			if in.Status, in.Member = model.Creating, member; member.ResizeRequest == "" {
				in.Wait = tx.newWait(&in)
			}
			tx.put(&in)
			return &in, nil
		})
		if err != nil {
			return nil, err
		}
		placed = append(placed, Placed{tx.Name, in})
	}
	return placed, nil
}

// isRepaired reports whether an instance that stops or is deleted is to be replaced.
func (s *State) isRepaired(in *model.Instance) bool {
	return in.Member != nil && in.Member.ResizeRequest == "" && !s.GroupByKey(in.Member.Group).NoRepair
}

func countOf[T any](items iter.Seq[T]) (n int) {
	for range items {
		n++
	}
	return n
}
