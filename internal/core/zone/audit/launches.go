package audit

import (
	"maps"
	"slices"

	"github.com/berth/berth/internal/base/bit"
	"github.com/berth/berth/internal/base/record"
	"github.com/berth/berth/internal/core/zone/model"
)

// launches checks groups, what waits for a host, and addresses.
func (c *checker) launches() {
	requested, addresses := map[string]int{}, map[model.Address]bool{}
	for in := range recordsOf[*model.Instance](c.s) {
		held := in.Status == model.Creating && in.Member != nil && in.Member.ResizeRequest != ""
		c.want((in.Wait != nil) == (!in.HasRun() && !held), "instance %s is %s, which its place in line does not match", in.Key(), in.Status)
		c.want(in.Status != model.Creating || in.Member != nil, "instance %s is to be created, but by no group", in.Key())
		c.want(in.Status != model.Pending || in.EndsAt > c.s.Now, "instance %s has waited past its time", in.Key())
		if in.Member != nil {
			g := c.s.GroupByKey(in.Member.Group)
			c.want(g != nil && g.Project == in.Project, "instance %s has lost its group", in.Key())
		}
		if held {
			requested[(&model.ResizeRequest{Group: in.Member.Group, Meta: record.Meta{Name: in.Member.ResizeRequest}}).Key()]++
		}
		for _, a := range in.Addresses {
			c.want(a.Subnet == "" || !addresses[a], "address %s of %s is given twice", a.IP, a.Subnet)
			addresses[a] = true
		}
	}
	for g := range recordsOf[*model.Group](c.s) {
		c.want(slices.Contains(g.Zones, c.s.Name), "group %s is in a zone that is not one of its own", g.Key())
	}
	for r := range recordsOf[*model.ResizeRequest](c.s) {
		waits := r.State == model.ResizeAccepted
		c.want(c.s.GroupByKey(r.Group) != nil, "resize request %s has lost its group", r.Key())
		c.want(waits == (r.Wait != nil), "resize request %s is %s, which its place in line does not match", r.Key(), r.State)
		members := requested[r.Key()]
		c.want(members == r.Count*bit.Of(waits), "resize request %s is %s for %d, but %d wait for it", r.Key(), r.State, r.Count, members)
		delete(requested, r.Key())
	}
	for _, key := range slices.Sorted(maps.Keys(requested)) {
		c.want(false, "instances wait for resize request %s, which does not exist", key)
	}
}
