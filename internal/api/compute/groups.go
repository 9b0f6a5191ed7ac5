package compute

import (
	"cmp"
	"encoding/json"
	"fmt"
	"iter"
	"maps"
	"net/http"
	"reflect"
	"slices"
	"strings"

	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/base/record"
	"github.com/berth/berth/internal/core/catalog"
	"github.com/berth/berth/internal/core/zone"
	"github.com/berth/berth/internal/core/zone/model"
	"github.com/berth/berth/internal/state/control"
	"github.com/berth/berth/internal/wire/gce"
)

// maxGroupBytes bounds a group's own description, which each of its zones stores.
const maxGroupBytes = 64 << 10

// regionalZones is how many zones a regional group gets if it names none.
const regionalZones = 3

// groupRoutes returns the methods of managed instance groups, zonal and regional.
func groupRoutes() []Route {
	const (
		get, post, patch, del = http.MethodGet, http.MethodPost, http.MethodPatch, http.MethodDelete

		read, list, update = "instanceGroupManagers.get", "instanceGroupManagers.list", "instanceGroupManagers.update"
		managers, manager  = "/instanceGroupManagers", "/instanceGroupManagers/{name}"
		resizes            = "/instanceGroupManagers/{group}/resizeRequests"
	)
	routes := []Route{
		{get, "projects/{project}/aggregated" + managers, "instanceGroupManagers.aggregatedList", list, aggregateOf(groups)},
		{get, "projects/{project}/aggregated/instanceGroups", "instanceGroups.aggregatedList", "instanceGroups.list", aggregateOf(instanceGroups)},
		{get, "projects/{project}/aggregated/autoscalers", "autoscalers.aggregatedList", "autoscalers.list", aggregateOf(autoscalers)},
	}
	for _, zonal := range []Route{
		{post, managers, "instanceGroupManagers.insert", "instanceGroupManagers.create", serve(insertGroup)},
		{get, managers, "instanceGroupManagers.list", list, listOf(groups)},
		{get, manager, "instanceGroupManagers.get", read, serve(getGroup)},
		{patch, manager, "instanceGroupManagers.patch", update, serve(patchGroup)},
		{del, manager, "instanceGroupManagers.delete", "instanceGroupManagers.delete", serve(deleteGroup)},
		{post, manager + "/setInstanceTemplate", "instanceGroupManagers.setInstanceTemplate", update, serve(setGroupTemplate)},
		{post, manager + "/resize", "instanceGroupManagers.resize", update, serve(resizeGroup)},
		{post, manager + "/createInstances", "instanceGroupManagers.createInstances", update, serve(createMembers)},
		{post, manager + "/deleteInstances", "instanceGroupManagers.deleteInstances", update, serve(deleteMembers)},
		{post, manager + "/listManagedInstances", "instanceGroupManagers.listManagedInstances", list, serve(listManagedInstances)},
		{get, manager + "/listErrors", "instanceGroupManagers.listErrors", list, serve(listErrors)},

		{post, resizes, "instanceGroupManagerResizeRequests.insert", update, serve(insertResizeRequest)},
		{get, resizes, "instanceGroupManagerResizeRequests.list", read, listOf(resizeRequests)},
		{get, resizes + "/{name}", "instanceGroupManagerResizeRequests.get", read, serve(resizeRequests.find)},
		{post, resizes + "/{name}/cancel", "instanceGroupManagerResizeRequests.cancel", update, serve(cancelResizeRequest)},
		{del, resizes + "/{name}", "instanceGroupManagerResizeRequests.delete", update, serve(deleteResizeRequest)},

		{get, "/instanceGroups", "instanceGroups.list", "instanceGroups.list", listOf(instanceGroups)},
		{get, "/instanceGroups/{name}", "instanceGroups.get", "instanceGroups.get", serve(instanceGroups.find)},
		{post, "/instanceGroups/{name}/listInstances", "instanceGroups.listInstances", "instanceGroups.list", serve(listGroupInstances)},
		{post, "/instanceGroups/{name}/setNamedPorts", "instanceGroups.setNamedPorts", "instanceGroups.update", serve(setNamedPorts)},
		{get, "/autoscalers", "autoscalers.list", "autoscalers.list", listOf(autoscalers)},
	} {
		regional := zonal
		regional.Path, regional.Method = "projects/{project}/regions/{region}"+zonal.Path, regionalName(zonal.Method)
		zonal.Path = "projects/{project}/zones/{zone}" + zonal.Path
		routes = append(routes, zonal, regional)
	}
	return routes
}

// regionalName returns Google's name for the regional form of a method or kind.
func regionalName(zonal string) string { return "region" + strings.ToUpper(zonal[:1]) + zonal[1:] }

var groups = collection[gce.InstanceGroupManager]{
	name: "instanceGroupManagers", kind: "instanceGroupManagerList", aggregateKind: "instanceGroupManagerAggregatedList",
	regionalKind: true, everywhere: true, entries: groupEntries((*call).group),
}

var instanceGroups = collection[gce.InstanceGroup]{
	name: "instanceGroups", kind: "instanceGroupList", aggregateKind: "instanceGroupAggregatedList",
	regionalKind: true, everywhere: true, entries: groupEntries((*call).instanceGroup),
}

// autoscalers is always empty. gcloud will not show or delete a group until it has listed them.
var autoscalers = collection[gce.Autoscaler]{
	name: "autoscalers", kind: "autoscalerList", aggregateKind: "autoscalerAggregatedList", regionalKind: true, everywhere: true,
	entries: func(*call, string, string) iter.Seq2[entry[gce.Autoscaler], error] {
		return laterThan[gce.Autoscaler]("", nil, nil)
	},
}

func groupEntries[T any](render func(*call, *model.Group) *T) func(*call, string, string) iter.Seq2[entry[T], error] {
	return func(c *call, scope, after string) iter.Seq2[entry[T], error] {
		byName := map[string]entry[T]{}
		for _, z := range c.zonesOf(scope) {
			for g := range z.Groups(c.Project.ID, scope, after) {
				byName[g.Name] = entry[T]{position{Name: g.Name, Created: g.Created}, func() *T { return render(c, g) }}
			}
		}
		return laterThan(after, slices.Collect(maps.Values(byName)), nil)
	}
}

// findGroup returns the group that the call names.
func (c *call) findGroup() (*model.Group, error) {
	name := cmp.Or(c.r.PathValue("group"), c.name())
	for _, z := range c.zonesOf(c.scope()) {
		if g := z.Group(c.Project.ID, c.scope(), name); g != nil {
			return g, nil
		}
	}
	return nil, problem.NotFound("projects/" + c.Project.ID + "/" + c.scope() + "/instanceGroupManagers/" + name)
}

func getGroup(c *call) (*gce.InstanceGroupManager, error) {
	g, err := c.findGroup()
	if err != nil {
		return nil, err
	}
	return c.group(g), nil
}

// groupCommand locks the whole region, where a group's instances get their addresses, and the global scope, which has its template.
func (c *call) groupCommand(decide func(tx *control.Tx) error) control.Command {
	zones := c.World.ZonesIn(c.region())
	for _, z := range c.World.StoredZones() {
		// A zone that has lost all its hosts may still have a group's record.
		if catalog.RegionOf(z.Name) == c.region() {
			zones = append(zones, z.Name)
		}
	}
	return control.Command{Global: true, Zones: zones, Decide: decide}
}

// changeGroup is operate for a decision about the group that the call names.
func (c *call) changeGroup(opType string, decide func(*control.Tx, *model.Group) error) (*gce.Operation, error) {
	return c.operate(opType, c.Path, c.groupCommand(func(tx *control.Tx) error {
		g, err := c.findGroup()
		if err != nil {
			return err
		}
		tx.Operation.Target, tx.Operation.TargetID = g.Path(), g.ID
		return decide(tx, g)
	}))
}

func insertGroup(c *call) (*gce.Operation, error) {
	body, err := readBody[gce.InstanceGroupManager](c, "resource")
	if err := cmp.Or(c.Require("compute.instances.create"), err); err != nil {
		return nil, err
	}
	fresh := model.Group{Meta: record.Meta{Project: c.Project.ID, Name: body.Name}, Scope: c.scope()}
	return c.operate("compute.instanceGroupManagers.insert", fresh.Path(), c.groupCommand(func(tx *control.Tx) error {
		g := fresh
		p, err := c.readGroup(&g, *body)
		if err != nil {
			return err
		}
		if g.Zones, err = c.readGroupZones(body, p.launch.Pool()); err != nil {
			return err
		}
		created, err := zone.Region(tx.Zones).CreateGroup(g)
		if err != nil {
			return err
		}
		tx.Operation.TargetID = created.ID
		return problem.Within("resource", p.resize(tx, created, "targetSize", gce.Value(body.TargetSize)))
	}))
}

// readGroup makes g what a description says, but for its zones and size. It returns what its members would be made from.
func (c *call) readGroup(g *model.Group, in gce.InstanceGroupManager) (*prepared, error) {
	if err := checkGroup(&in); err != nil {
		return nil, err
	}
	ref := in.InstanceTemplate
	if len(in.Versions) > 0 {
		ref = cmp.Or(in.Versions[0].InstanceTemplate, ref)
	}
	if path := c.pathTo("global/instanceTemplates", ref); path != g.Template {
		t, _, err := c.useTemplate("resource.instanceTemplate", ref)
		if err != nil {
			return nil, err
		}
		if g.Template = t.Path(); t.Project != g.Project {
			return nil, problem.Invalid("resource.instanceTemplate", ref, "A group's template must be in its own project.")
		}
	}
	g.Description, g.BaseName = in.Description, cmp.Or(in.BaseInstanceName, fmt.Sprintf("%.58s", g.Name))
	g.Policy = gce.NameOf(gce.Value(in.ResourcePolicies).WorkloadPolicy)
	g.NoRepair = gce.Value(in.InstanceLifecyclePolicy).DefaultActionOnFailure == "DO_NOTHING"
	g.Distribution = cmp.Or(model.Distribution(gce.Value(in.DistributionPolicy).TargetShape), model.Even)
	gce.ClearOutput(&in)
	in.TargetSize, in.InstanceTemplate, in.DistributionPolicy, in.Params = nil, "", nil, nil
	// Terraform sends these empty, and plans to remove them if they read back.
	if in.InstanceFlexibilityPolicy, in.StatefulPolicy = nil, nil; g.Policy == "" {
		in.ResourcePolicies = nil
	}
	var err error
	if g.Document, err = json.Marshal(&in); err != nil || len(g.Document) > maxGroupBytes {
		return nil, cmp.Or(err, problem.Invalid("resource", g.Name, "Its fields come to more than the limit of %d bytes.", maxGroupBytes))
	}
	return c.prepareMembers(g, 0)
}

// checkGroup refuses, by name, what a group cannot do.
func checkGroup(in *gce.InstanceGroupManager) error {
	const unsupported = "Berth does not support this."
	switch {
	case len(in.Versions) > 1:
		return problem.Invalid("resource.versions", len(in.Versions), "Berth supports one version.")
	case gce.Value(in.TargetStoppedSize) > 0:
		return problem.Invalid("resource.targetStoppedSize", *in.TargetStoppedSize, unsupported)
	case gce.Value(in.TargetSuspendedSize) > 0:
		return problem.Invalid("resource.targetSuspendedSize", *in.TargetSuspendedSize, unsupported)
	case gce.Value(in.TargetSizePolicy).Mode == "BULK":
		return problem.Invalid("resource.targetSizePolicy.mode", "BULK", unsupported+" For all or nothing, use a resize request.")
	case gce.Value(in.InstanceLifecyclePolicy).DefaultActionOnFailure == "DELETE":
		return problem.Invalid("resource.instanceLifecyclePolicy.defaultActionOnFailure", "DELETE", unsupported)
	}
	return refuseUnsupported("resource", in, "instanceFlexibilityPolicy.instanceSelections", "instanceFlexibilityPolicy.provisioningModelMix",
		"statefulPolicy.preservedState.disks", "statefulPolicy.preservedState.internalIPs", "statefulPolicy.preservedState.externalIPs",
		"distributionPolicy.zones.maxSize", "multiMig", "params.resourceManagerTags")
}

// readGroupZones returns a new group's zones. A regional one that names none gets those that have its pool first.
func (c *call) readGroupZones(in *gce.InstanceGroupManager, pool model.PoolID) (names []string, err error) {
	const field = "resource.distributionPolicy.zones"
	inRegion := c.World.ZonesIn(c.region())
	for _, z := range gce.Value(in.DistributionPolicy).Zones {
		if names = append(names, gce.NameOf(z.Zone)); c.Zone != "" || !slices.Contains(inRegion, gce.NameOf(z.Zone)) {
			return nil, problem.Invalid(field, z.Zone, "Only a regional group names zones, and they must be in its region.")
		}
	}
	switch {
	case c.Zone != "":
		return []string{c.Zone}, nil
	case len(names) > 0:
		return slices.Compact(slices.Sorted(slices.Values(names))), nil
	}
	names = slices.DeleteFunc(slices.Clone(inRegion), func(name string) bool { return !slices.Contains(c.World.Zone(name).Pools(), pool) })
	if len(names) == 0 || c.World.InventsPools() {
		names = inRegion
	}
	return names[:min(len(names), regionalZones)], nil
}

func patchGroup(c *call) (*gce.Operation, error) {
	body, err := gce.ReadBody(c.w, c.r, maxBody)
	if err != nil {
		return nil, err
	}
	return c.editGroup("patch", func(old *gce.InstanceGroupManager) (*gce.InstanceGroupManager, error) {
		next, err := gce.Patched(c.Version, old, body)
		if err != nil {
			return nil, err
		}
		if next.InstanceTemplate != old.InstanceTemplate && next.InstanceTemplate != "" && reflect.DeepEqual(next.Versions, old.Versions) {
			next.Versions = nil
		}
		return next, gce.CheckFingerprint("fingerprint", cmp.Or(next.Fingerprint, old.Fingerprint), old.Fingerprint)
	})
}

func setGroupTemplate(c *call) (*gce.Operation, error) {
	const opType = "compute.instanceGroupManagers.setInstanceTemplate"
	return editWith(c, (*call).editGroup, opType, func(g *gce.InstanceGroupManager, body *gce.InstanceGroupManagersSetInstanceTemplateRequest) error {
		g.InstanceTemplate, g.Versions = body.InstanceTemplate, nil
		return nil
	})
}

func setNamedPorts(c *call) (*gce.Operation, error) {
	return editWith(c, (*call).editGroup, "setNamedPorts", func(g *gce.InstanceGroupManager, body *gce.InstanceGroupsSetNamedPortsRequest) error {
		present := gce.Fingerprint(g.NamedPorts)
		g.NamedPorts = body.NamedPorts
		return gce.CheckFingerprint("fingerprint", cmp.Or(body.Fingerprint, present), present)
	})
}

// editGroup is the editor of a group.
func (c *call) editGroup(opType string, change func(*gce.InstanceGroupManager) (*gce.InstanceGroupManager, error)) (*gce.Operation, error) {
	return c.changeGroup(opType, func(tx *control.Tx, old *model.Group) error {
		next, err := change(c.describeGroup(old))
		if err != nil {
			return err
		}
		g, size := *old, len(c.members(old))
		p, err := c.readGroup(&g, *next)
		if err != nil {
			return err
		}
		zones, err := c.readGroupZones(next, p.launch.Pool())
		switch {
		case err != nil:
			return err
		case next.Name != old.Name || !slices.Equal(zones, old.Zones):
			return problem.Invalid("resource", old.Name, "A group's name and zones cannot be changed.")
		case size > 0 && g.Policy != old.Policy:
			return problem.Invalid("resource.resourcePolicies.workloadPolicy", g.Policy, "It can be changed only while the group is empty.")
		case size > 0 && g.Template != old.Template && gce.Value(next.UpdatePolicy).Type == "PROACTIVE":
			return problem.Invalid("resource.updatePolicy.type", "PROACTIVE", "Berth has no rolling updates. With OPPORTUNISTIC, new instances get the new template.")
		}
		if err := zone.Region(tx.Zones).UpdateGroup(&g); err != nil {
			return err
		}
		return problem.Within("resource", p.resize(tx, &g, "targetSize", *cmp.Or(next.TargetSize, &size)))
	})
}

func deleteGroup(c *call) (*gce.Operation, error) {
	return c.changeGroup("compute.instanceGroupManagers.delete", func(tx *control.Tx, g *model.Group) error {
		zone.Region(tx.Zones).DeleteGroup(g)
		return nil
	})
}

// describeGroup returns a group's settings, with the fields of every version, and none that is only derived.
func (c *call) describeGroup(g *model.Group) *gce.InstanceGroupManager {
	out := new(gce.InstanceGroupManager)
	_ = json.Unmarshal(g.Document, out) // it was written from the same type
	out.Name, out.BaseInstanceName, out.InstanceTemplate = g.Name, g.BaseName, c.Link(g.Template)
	if len(out.Versions) == 0 {
		out.Versions = make([]gce.InstanceGroupManagerVersion, 1)
	}
	out.Versions[0].InstanceTemplate = out.InstanceTemplate
	out.Fingerprint = gce.Fingerprint([]any{g.ID, g.Template, g.Distribution, g.Document})
	if strings.HasPrefix(g.Scope, "regions/") {
		out.DistributionPolicy = &gce.DistributionPolicy{TargetShape: string(g.Distribution)}
		for _, name := range g.Zones {
			out.DistributionPolicy.Zones = append(out.DistributionPolicy.Zones, gce.DistributionPolicyZoneConfiguration{Zone: c.projectLink("zones/" + name)})
		}
	}
	return out
}

// locate sets the zone or region of something that is in a scope.
func (c *call) locate(resource any, scope string) {
	if level, _, located := strings.Cut(scope, "s/"); located {
		gce.Set(resource, level, c.projectLink(scope))
	}
}

func (c *call) group(g *model.Group) *gce.InstanceGroupManager {
	out, members := c.describeGroup(g), c.members(g)
	creating, current := 0, true
	for _, m := range members {
		if m.Instance.Status == model.Creating {
			creating++
		}
		current = current && m.Instance.Member.Template == g.Template
	}
	out.Kind, out.Id, out.CreationTimestamp, out.SelfLink = "compute#instanceGroupManager", id(g.ID), gce.Timestamp(g.Created), c.Link(g.Path())
	out.InstanceGroup, out.TargetSize = c.projectLink(g.Scope+"/instanceGroups/"+g.Name), new(len(members))
	out.TargetStoppedSize, out.TargetSuspendedSize, out.ListManagedInstancesResults = new(0), new(0), cmp.Or(out.ListManagedInstancesResults, "PAGELESS")
	none := new(0)
	out.CurrentActions = &gce.InstanceGroupManagerActionsSummary{
		None: new(len(members) - creating), Creating: &creating, CreatingWithoutRetries: none, Abandoning: none, Deleting: none, Recreating: none,
		Refreshing: none, Restarting: none, Resuming: none, Starting: none, Stopping: none, Suspending: none, Verifying: none,
	}
	out.Status = &gce.InstanceGroupManagerStatus{
		IsStable: new(creating == 0), VersionTarget: &gce.InstanceGroupManagerStatusVersionTarget{IsReached: &current},
		AllInstancesConfig: &gce.InstanceGroupManagerStatusAllInstancesConfig{Effective: new(true)},
		Stateful: &gce.InstanceGroupManagerStatusStateful{
			HasStatefulConfig: new(false), PerInstanceConfigs: &gce.InstanceGroupManagerStatusStatefulPerInstanceConfigs{AllEffective: new(true)},
		},
	}
	c.completeGroup(out, g)
	c.locate(out, g.Scope)
	c.Restrict(out)
	return out
}

// completeGroup fills in the policies that the caller left out.
func (c *call) completeGroup(out *gce.InstanceGroupManager, g *model.Group) {
	lifecycle, update := gce.Value(out.InstanceLifecyclePolicy), gce.Value(out.UpdatePolicy)
	lifecycle.DefaultActionOnFailure, lifecycle.ForceUpdateOnRepair = cmp.Or(lifecycle.DefaultActionOnFailure, "REPAIR"), cmp.Or(lifecycle.ForceUpdateOnRepair, "NO")
	update.Type, update.MinimalAction = cmp.Or(update.Type, "OPPORTUNISTIC"), cmp.Or(update.MinimalAction, "REPLACE")
	out.InstanceLifecyclePolicy, out.UpdatePolicy = &lifecycle, &update
	if policies := out.ResourcePolicies; g.Policy != "" {
		policies.WorkloadPolicy = c.Link(c.pathTo("regions/"+catalog.RegionOf(g.Zones[0])+"/resourcePolicies", policies.WorkloadPolicy))
	}
}

// instanceGroup shows a group as the plain list of instances that Google keeps beside it.
func (c *call) instanceGroup(g *model.Group) *gce.InstanceGroup {
	existing := slices.DeleteFunc(c.members(g), func(m zone.Placed) bool { return m.Instance.Status == model.Creating })
	ports := c.describeGroup(g).NamedPorts
	out := &gce.InstanceGroup{
		Kind: "compute#instanceGroup", Id: id(record.DerivedID(g.ID, "instanceGroup")), Name: g.Name, CreationTimestamp: gce.Timestamp(g.Created),
		SelfLink: c.projectLink(g.Scope + "/instanceGroups/" + g.Name), Size: new(len(existing)), NamedPorts: ports, Fingerprint: gce.Fingerprint(ports),
	}
	c.locate(out, g.Scope)
	return out
}
