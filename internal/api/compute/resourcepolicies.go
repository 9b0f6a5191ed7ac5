package compute

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"

	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/core/global"
	"github.com/berth/berth/internal/core/zone/model"
	"github.com/berth/berth/internal/core/zone/state"
	"github.com/berth/berth/internal/state/control"
	"github.com/berth/berth/internal/wire/gce"
)

var resourcePolicies = &stored[gce.ResourcePolicy]{
	Collection: gce.ResourcePolicies,
	// What has been placed under a policy keeps its terms.
	fixed: []string{"groupPlacementPolicy", "workloadPolicy"},
	complete: func(_ *call, _ *control.Tx, p *gce.ResourcePolicy) error {
		p.Status = "READY"
		_, err := termsOf(p)
		return problem.Within("resource", err)
	},
	userOf: func(c *call, r *global.Resource) (path string) {
		for _, z := range c.zonesOf(r.Scope) {
			path = cmp.Or(path, z.UserOfPolicy(r.Project, r.Name))
		}
		return path
	},
}

var topologyPattern = regexp.MustCompile(`^([1-9]\d{0,2})x([1-9]\d{0,3})$`)

// termsOf returns what a policy asks of placement, or nil if it is not one that keeps hosts together.
func termsOf(p *gce.ResourcePolicy) (*model.Placement, error) {
	group, workload := gce.Value(p.GroupPlacementPolicy), gce.Value(p.WorkloadPolicy)
	terms := &model.Placement{Policy: p.Name, MostInstances: gce.Value(group.VmCount)}
	compact := group.Collocation == "COLLOCATED" || workload.Type == "HIGH_THROUGHPUT"
	field, topology := "groupPlacementPolicy.gpuTopology", group.GpuTopology
	if p.WorkloadPolicy != nil {
		field, topology = "workloadPolicy.acceleratorTopology", workload.AcceleratorTopology
	}
	distances := []model.Level{model.Anywhere, model.OneSubBlock, model.OneBlock, model.OneCluster}
	if err := cmp.Or(
		problem.CheckRange("groupPlacementPolicy.maxDistance", gce.Value(group.MaxDistance), 0, len(distances)-1),
		problem.CheckRange("groupPlacementPolicy.vmCount", terms.MostInstances, 0, state.MaxCount),
	); err != nil {
		return nil, err
	}
	terms.Within = cmp.Or(distances[gce.Value(group.MaxDistance)], model.Level(workload.MaxTopologyDistance))
	switch shape := topologyPattern.FindStringSubmatch(topology); {
	case p.GroupPlacementPolicy != nil && p.WorkloadPolicy != nil:
		return nil, problem.Invalid("workloadPolicy", workload.Type, "A policy is a placement policy or a workload policy, not both.")
	case compact && gce.Value(group.AvailabilityDomainCount) > 0:
		return nil, problem.Invalid("groupPlacementPolicy.availabilityDomainCount", *group.AvailabilityDomainCount, "A collocated policy cannot also spread.")
	case !compact && (terms.Within != model.Anywhere || topology != ""):
		return nil, problem.Invalid("name", p.Name, "A distance or a topology needs the collocation COLLOCATED, or the type HIGH_THROUGHPUT.")
	case !compact, group.TpuTopology != "", strings.Count(topology, "x") > 1: // three dimensions are a TPU's
		return nil, nil
	case shape != nil:
		domains, _ := strconv.Atoi(shape[1]) // the pattern has checked both
		gpus, _ := strconv.Atoi(shape[2])
		terms.Within, terms.MostGPUs = model.OneSubBlock, domains*gpus
	case topology != "":
		return nil, problem.Invalid(field, topology, "Must be a shape such as 1x72.")
	}
	return terms, nil
}

// readPolicy returns the terms of the policy that a field names. Another project's has none, and is only matched by name.
func (c *call) readPolicy(field, ref string) (*model.Placement, error) {
	if ref == "" {
		return nil, nil
	}
	scope := "regions/" + c.region()
	path := c.pathTo(scope+"/resourcePolicies", ref)
	r := c.World.Global.ResourceAt(c.Project.ID, path)
	switch own := strings.HasPrefix(path, "projects/"+c.Project.ID+"/"); {
	case r == nil && own:
		return nil, problem.NotFound(path)
	case r == nil:
		return nil, nil
	case r.Scope != scope || r.Collection != resourcePolicies.Name():
		return nil, problem.Invalid(field, ref, "It must be a resource policy in region %s.", c.region())
	}
	terms, err := termsOf(resourcePolicies.read(r))
	if err == nil && terms == nil {
		return nil, problem.Invalid(field, ref, "Berth applies only policies that keep hosts together. It does not spread, schedule, or place TPUs.")
	}
	return terms, err
}
