package launch

import (
	"cmp"
	"iter"
	"slices"
	"strconv"
	"strings"

	"github.com/berth/berth/internal/base/bit"
	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/base/record"
	"github.com/berth/berth/internal/core/zone/instance"
	"github.com/berth/berth/internal/core/zone/model"
	"github.com/berth/berth/internal/core/zone/state"
)

// Limits on groups. All but the first are for one project in one zone.
const (
	MaxGroupSize      = 5000
	MaxGroups         = 1000
	MaxResizeRequests = 1000
)

// suffixLength is how many characters a member's name has after its group's base name and a hyphen.
const suffixLength = 4

// of returns the zones that a group is in.
func (r Region) of(g *model.Group) Region {
	return slices.DeleteFunc(slices.Clone(r), func(tx *state.Tx) bool { return !slices.Contains(g.Zones, tx.Name) })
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
		if countOf(state.Groups.In(tx).Under(g.Project+"/")) >= MaxGroups {
			return nil, problem.New(problem.KindQuota, "Project %s has reached the limit of %d instance groups in zone %s.", g.Project, MaxGroups, tx.Name)
		}
	}
	g.Meta = r[0].NewMeta(g.Project, g.Name, g.Description)
	return &g, r.UpdateGroup(&g)
}

// UpdateGroup stores a changed copy of a group. Its members stay as they are.
func (r Region) UpdateGroup(g *model.Group) error {
	if problem.CheckName("", g.BaseName+"-"+strings.Repeat("a", suffixLength)) != nil {
		return problem.Invalid("resource.baseInstanceName", g.BaseName, "Must be 1 to 58 lower-case letters, digits and hyphens, and start with a letter.")
	}
	for _, tx := range r.of(g) {
		tx.Put(g)
	}
	return nil
}

// DeleteGroup removes a group with its instances and resize requests.
func (r Region) DeleteGroup(g *model.Group) {
	for _, tx := range r.of(g) {
		for _, in := range slices.Collect(tx.Members(g)) {
			instance.Discard(tx, in)
		}
		for _, request := range slices.Collect(tx.ResizeRequests(g)) {
			tx.Delete(request)
		}
		tx.Delete(g)
	}
}

// ResizeGroup adds members like the given one, or removes some, until the group has size of them. It returns those that it added.
func (r Region) ResizeGroup(g *model.Group, size int, like instance.Spec) ([]Placed, error) {
	if err := problem.CheckRange("size", size, 0, MaxGroupSize); err != nil {
		return nil, err
	}
	members := r.members(g)
	if size >= len(members) {
		return r.AddMembers(g, slices.Repeat([]instance.Spec{like}, size-len(members)))
	}
	for _, m := range members {
		if err := checkNotRequested(m.Instance); err != nil {
			return nil, err
		}
	}
	for _, m := range leavingOrder(members)[:len(members)-size] {
		instance.Discard(r.Zone(m.Zone), m.Instance)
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
			instance.Discard(r.Zone(m.Zone), m.Instance)
		} else if !skipInvalid {
			return err
		}
	}
	return nil
}

// AddMembers grows a group. It names the instances that have no name. Those for which there is no room wait in line.
func (r Region) AddMembers(g *model.Group, specs []instance.Spec) ([]Placed, error) {
	if len(specs) == 0 {
		return nil, nil
	}
	member := &model.Membership{Group: g.Key(), Template: g.Template}
	zones, err := r.chooseZones(g, g.Distribution, specs, member)
	if err != nil {
		return nil, err
	}
	placed, err := r.enrol(g, specs, zones, member)
	if err != nil {
		return nil, err
	}
	for _, tx := range r.of(g) {
		tx.Settle()
		err = cmp.Or(err, checkHostless(tx.State, g.Project, model.Creating, MaxCreating))
	}
	return placed, err
}

// chooseZones returns a zone for each new member.
func (r Region) chooseZones(g *model.Group, how model.Distribution, specs []instance.Spec, member *model.Membership) (dealt []*state.Tx, err error) {
	like := specs[0].Instance(g.Project)
	like.Member = member
	zones, err := r.zonesFor(like, g.Zones)
	if err != nil {
		return nil, err
	}
	if len(zones) == 0 {
		return nil, problem.New(problem.KindState, "None of the zones of group %s has any hosts left.", g.Name)
	}
	members, room := map[*state.Tx]int{}, map[*state.Tx]int{}
	for _, tx := range zones {
		members[tx], room[tx] = countOf(tx.Members(g)), instance.MostThatCouldRun(tx, like, len(specs))
	}
	if how == model.SingleZone || like.Placement != nil {
		inUse := func(tx *state.Tx) int { return bit.Of(g.Distribution == model.SingleZone && members[tx] > 0) }
		offers := func(tx *state.Tx) int { return bit.Of(tx.Calendars[tx.PoolFor(like)] != nil) }
		best := slices.MaxFunc(zones, func(a, b *state.Tx) int { return cmp.Or(inUse(a)-inUse(b), room[a]-room[b], offers(a)-offers(b)) })
		return slices.Repeat([]*state.Tx{best}, len(specs)), nil
	}
	hasRoom := func(tx *state.Tx) int { return bit.Of(how != model.Even && room[tx] > 0) }
	for range specs {
		next := slices.MaxFunc(zones, func(a, b *state.Tx) int {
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
func (r Region) enrol(g *model.Group, specs []instance.Spec, zones []*state.Tx, member *model.Membership) (placed []Placed, err error) {
	size := len(r.members(g)) + len(specs)
	if size > MaxGroupSize {
		return nil, problem.Invalid("size", size, "A group has at most %d instances.", MaxGroupSize)
	}
	own := r.of(g)
	holder := func(name string) int {
		return slices.IndexFunc(own, func(tx *state.Tx) bool { return state.Instances.In(tx).Get(g.Project+"/"+name) != nil })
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
		in, err := instance.CreateWith(tx, g.Project, spec, func(in model.Instance) (*model.Instance, error) {
			if in.Status, in.Member = model.Creating, member; member.ResizeRequest == "" {
				in.Wait = tx.NewWait(&in)
			}
			tx.Put(&in)
			return &in, nil
		})
		if err != nil {
			return nil, err
		}
		placed = append(placed, Placed{tx.Name, in})
	}
	return placed, nil
}

func countOf[T any](items iter.Seq[T]) (n int) {
	for range items {
		n++
	}
	return n
}
