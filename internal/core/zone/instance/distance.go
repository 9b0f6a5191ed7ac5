package instance

import (
	"fmt"

	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/core/catalog"
	"github.com/berth/berth/internal/core/zone/calendar"
	"github.com/berth/berth/internal/core/zone/model"
	"github.com/berth/berth/internal/core/zone/state"
)

// checkPolicySize refuses one more instance than its policy is for.
func checkPolicySize(s *state.State, in *model.Instance) error {
	if in.Placement == nil {
		return nil
	}
	return CheckSize(in.Placement, in.Spec, s.Index.Launches.PeerCounts.Get(state.PeerKey(in))+1)
}

// CheckSize refuses more instances than a policy is for.
func CheckSize(p *model.Placement, spec catalog.Spec, count int) error {
	const field = "resource.resourcePolicies"
	switch {
	case p.MostInstances > 0 && count > p.MostInstances:
		return problem.Invalid(field, p.Policy, "The policy is for at most %d instances.", p.MostInstances)
	case p.MostGPUs > 0 && spec.GPUs == 0:
		return problem.Invalid(field, p.Policy, "The policy has a GPU topology, and machine type %s has no GPUs.", spec.MachineType)
	case p.MostGPUs > 0 && count*spec.GPUs > p.MostGPUs:
		return problem.Invalid(field, p.Policy, "The policy's topology has %d GPUs, which is %d of these instances.", p.MostGPUs, p.MostGPUs/spec.GPUs)
	}
	return nil
}

// RefuseSliceDistance turns down a policy that would keep slices together.
func RefuseSliceDistance(p *model.Placement) error {
	const why = "Slices go wherever a host has room, so they cannot be promised one %s. Run them in a reservation of whole hosts."
	return problem.Invalid("resource.resourcePolicies", p.Policy, why, p.Within.Noun())
}

// RefuseDistance turns down hosts for lack of room where a policy needs them.
func RefuseDistance(s *state.State, p *model.Placement, count int) error {
	refusal := calendar.NoRoom(s, DistanceSentence(p))
	refusal.Shortfall = &problem.Shortfall{Requested: count}
	return refusal
}

// DistanceSentence says that a policy's area is full.
func DistanceSentence(p *model.Placement) string {
	return fmt.Sprintf("Policy %s keeps its hosts in one %s, which has no room for more.", p.Policy, p.Within.Noun())
}
