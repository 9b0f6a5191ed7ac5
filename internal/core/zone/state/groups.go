package state

import (
	"iter"

	"github.com/berth/berth/internal/base/record"
	"github.com/berth/berth/internal/core/zone/model"
)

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
	return s.Index.Launches.Members.Under(g.Key() + Sep)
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

// ResizeRequest finds one of a group's resize requests by name or id, or returns nil if it is not in this zone.
func (s *State) ResizeRequest(g *model.Group, name string) *model.ResizeRequest {
	return record.Find(ResizeRequests.In(s), (&model.ResizeRequest{Group: g.Key()}).Key(), name)
}

// ResizeRequests yields those of a group's resize requests that are in this zone.
func (s *State) ResizeRequests(g *model.Group) iter.Seq[*model.ResizeRequest] {
	return ResizeRequests.In(s).Under((&model.ResizeRequest{Group: g.Key()}).Key())
}
