package compute

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"

	"github.com/google/uuid"

	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/core/zone"
	"github.com/berth/berth/internal/state/control"
	"github.com/berth/berth/internal/state/store"
	"github.com/berth/berth/internal/wire/gce"
)

// maxBulkBytes bounds what the instances of a bulk request each keep a copy of, times their count.
const maxBulkBytes = 64 << 20

// bulkInsert serves zones and regions. Each instance gets an operation of its own in
// the request's group, which is how gcloud counts them.
func bulkInsert(c *call) (*gce.Operation, error) {
	body, err := readBody[gce.BulkInsertInstanceResource](c, "resource")
	if err != nil {
		return nil, err
	}
	bulk, zones, err := c.readBulk(body)
	if err != nil {
		return nil, err
	}
	return c.operate("bulkInsert", "projects/"+c.Project.ID, control.Command{Zones: zones, Decide: func(tx *control.Tx) error {
		op := tx.Operation
		op.Group, op.TargetID, op.Wanted = uuid.NewSHA1(uuid.Nil, []byte(op.Name)).String(), c.Project.Number, len(bulk.Instances)
		if body.NamePattern != "" {
			names, err := zone.NamesFrom(tx.Zones, c.Project.ID, body.NamePattern, len(bulk.Instances))
			if err != nil {
				return err
			}
			for i, name := range names {
				bulk.Instances[i].Name = name
			}
		}
		placed, err := zone.CreateInstances(tx.Zones, bulk)
		op.Created = map[string]int{}
		for _, p := range placed {
			op.Created[p.Zone]++
			tx.Children = append(tx.Children, &store.Operation{
				Scope: "zones/" + p.Zone, Type: "insert", TargetID: p.Instance.ID, Target: c.World.Zone(p.Zone).Path(c.Project.ID, "instances", p.Instance.Name),
			})
		}
		return err
	}})
}

func (c *call) readBulk(body *gce.BulkInsertInstanceResource) (bulk zone.Bulk, zones []string, err error) {
	names := slices.Sorted(maps.Keys(body.PerInstanceProperties))
	wanted := whole(cmp.Or(body.Count, count(len(names))))
	bulk = zone.Bulk{Project: c.Project.ID, Least: cmp.Or(whole(body.MinCount), wanted)}
	switch err := cmp.Or(
		refuseUnsupported("resource", body, "instanceFlexibilityPolicy", "locationPolicy.zones"),
		problem.CheckRange("resource.count", wanted, 1, zone.MaxBulk), problem.CheckRange("resource.minCount", bulk.Least, 1, wanted),
	); {
	case err != nil:
		return bulk, nil, err
	case (body.NamePattern == "") == (len(names) == 0):
		return bulk, nil, problem.Invalid("resource.namePattern", body.NamePattern, "Give either namePattern or perInstanceProperties.")
	case len(names) > 0 && len(names) != wanted:
		return bulk, nil, problem.Invalid("resource.count", wanted, "perInstanceProperties names %d instances.", len(names))
	}
	machine, err := instanceFrom(cmp.Or(body.InstanceProperties, &gce.InstanceProperties{}))
	if err != nil {
		return bulk, nil, err
	}
	if machine, err = c.overTemplate("resource.sourceInstanceTemplate", body.SourceInstanceTemplate, machine); err != nil {
		return bulk, nil, err
	}
	launch, err := c.readLaunch("resource.instanceProperties", *machine)
	if err != nil {
		return bulk, nil, err
	}
	each := zone.BulkInstance{Description: machine.Description, Launch: launch}
	if err := checkBulkBytes(each, wanted); err != nil {
		return bulk, nil, err
	}
	bulk.Instances = slices.Repeat([]zone.BulkInstance{each}, wanted)
	for i, name := range names {
		if err := problem.CheckName("resource.perInstanceProperties", name); err != nil {
			return bulk, nil, err
		}
		bulk.Instances[i].Name = name
		bulk.Instances[i].Launch.Hostname = cmp.Or(body.PerInstanceProperties[name].Hostname, launch.Hostname)
	}
	zones, err = c.readLocations(&bulk, body.LocationPolicy)
	return bulk, zones, err
}

func checkBulkBytes(each zone.BulkInstance, count int) error {
	each.Launch.Guest = nil // it is stored once
	own, err := json.Marshal(each)
	if err == nil && len(own)*count > maxBulkBytes {
		return problem.Invalid("resource.count", count,
			"The instances' descriptions and reservation affinities come to more than the limit of %d MiB. Create fewer at a time.", maxBulkBytes>>20)
	}
	return err
}

func (c *call) readLocations(bulk *zone.Bulk, given *gce.LocationPolicy) ([]string, error) {
	policy := gce.Value(given)
	if c.Zone != "" {
		if len(policy.Locations) > 0 {
			return nil, problem.Invalid("resource.locationPolicy", "", "It applies only to a regional request.")
		}
		return []string{c.Zone}, nil
	}
	bulk.Balance = policy.TargetShape == "BALANCED"
	bulk.Spread, bulk.MostIn = bulk.Balance || policy.TargetShape == "ANY", map[string]int{}
	preferences := map[string]string{}
	for location, p := range policy.Locations {
		preferences[location] = p.Preference
		if most := gce.Value(p.Constraints).MaxCount; most != nil {
			bulk.MostIn[gce.NameOf(location)] = *most
		}
	}
	return c.allowedZones("resource.locationPolicy.locations", preferences)
}

// instanceFrom converts by field name, since an instance has every field of a template's that matters here.
func instanceFrom(properties *gce.InstanceProperties) (*gce.Instance, error) {
	data, err := json.Marshal(properties)
	if err != nil {
		return nil, err
	}
	in := new(gce.Instance)
	return in, json.Unmarshal(data, in)
}

func bulkMetadata(op *store.Operation) *gce.InstancesBulkInsertOperationMetadata {
	out := &gce.InstancesBulkInsertOperationMetadata{PerLocationStatus: map[string]gce.BulkInsertOperationStatus{}}
	failed := op.Wanted
	for _, n := range op.Created {
		failed -= n
	}
	for _, name := range slices.Sorted(maps.Keys(op.Created)) {
		out.PerLocationStatus["zones/"+name] = gce.BulkInsertOperationStatus{
			Status: "DONE", CreatedVmCount: new(op.Created[name]), FailedToCreateVmCount: new(failed), TargetVmCount: new(op.Created[name] + failed),
		}
		failed = 0
	}
	return out
}
