package zone

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/core/catalog"
	"github.com/berth/berth/internal/core/planner"
	"github.com/berth/berth/internal/core/zone/model"
)

// peerKey names the instances that a policy keeps together with this one.
func peerKey(in *model.Instance) string {
	if in.Placement.PerGroup && in.Member != nil {
		return in.Member.Group
	}
	return in.Project + "/" + in.Placement.Policy
}

// besidePeers returns a sub-block in which an instance under the same policy runs, or nil.
func (s *State) besidePeers(in *model.Instance) *model.SubBlock {
	if in.Placement != nil {
		for peer := range s.index.Launches.Peers.Under(peerKey(in) + sep) {
			return s.SubBlockOf(peer.Host)
		}
	}
	return nil
}

// areaOf returns the test of whether an instance's policy allows it a sub-block, or nil if it allows all.
func (s *State) areaOf(in *model.Instance) func(*model.SubBlock) bool {
	beside := s.besidePeers(in)
	if beside == nil || !in.Placement.IsStrict() {
		return nil
	}
	level := in.Placement.Within
	return func(sb *model.SubBlock) bool { return level.Of(sb) == level.Of(beside) }
}

// checkPolicySize refuses one more instance than its policy is for.
func (s *State) checkPolicySize(in *model.Instance) error {
	if in.Placement == nil {
		return nil
	}
	return checkSize(in.Placement, in.Spec, s.index.Launches.PeerCounts.Get(peerKey(in))+1)
}

func checkSize(p *model.Placement, spec catalog.Spec, count int) error {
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

func refuseSliceDistance(p *model.Placement) error {
	const why = "Slices go wherever a host has room, so they cannot be promised one %s. Run them in a reservation of whole hosts."
	return problem.Invalid("resource.resourcePolicies", p.Policy, why, p.Within.Noun())
}

// refuseDistance turns down hosts for lack of room where a policy needs them.
func (s *State) refuseDistance(p *model.Placement, count int) error {
	refusal := s.noRoom(distanceSentence(p))
	refusal.Shortfall = &problem.Shortfall{Requested: count}
	return refusal
}

func distanceSentence(p *model.Placement) string {
	return fmt.Sprintf("Policy %s keeps its hosts in one %s, which has no room for more.", p.Policy, p.Within.Noun())
}

// fitsWithin reports whether so many hosts of an empty pool could keep a distance.
func (p *pool) fitsWithin(level model.Level, count int) bool {
	shape := p.IdealShape(count)
	return (level != model.OneSubBlock || shape.SubBlocks == 1) && (level != model.OneBlock || shape.Blocks == 1)
}

// underPolicy returns a reservation's booking with the shape that its policy promises, which healing then keeps.
func (tx *Tx) underPolicy(r *model.Reservation, b *model.Booking) (*model.Booking, error) {
	terms := r.Placement
	if terms == nil {
		return b, nil
	}
	if err := cmp.Or(checkSize(terms, r.Full, r.Count), tx.usePool(b.Pool)); err != nil {
		return nil, err
	}
	switch p := tx.pools[b.Pool]; {
	case !terms.IsStrict() || p == nil:
		return b, nil
	case r.Slice.IsSet():
		return nil, refuseSliceDistance(terms)
	case !p.fitsWithin(terms.Within, r.Count):
		const why = "The policy keeps its hosts in one %s, and none in this zone has %d."
		return nil, problem.Invalid("resource.resourcePolicies", terms.Policy, why, terms.Within.Noun(), r.Count)
	case r.Deployment == model.Dense:
		return b, nil // its own shape is the ideal one
	}
	b = b.Clone()
	switch terms.Within {
	case model.OneSubBlock:
		b.Shape = planner.Shape{SubBlocks: 1, Blocks: 1}
	case model.OneBlock:
		b.Shape = planner.Shape{SubBlocks: r.Count, Blocks: 1}
	}
	return b, nil
}

// checkDistance refuses a reservation whose hosts have come to lie further apart than its policy allows. The planner knows no clusters.
func (s *State) checkDistance(r *model.Reservation) error {
	if !r.Placement.IsStrict() {
		return nil
	}
	plan, level := s.BookingOf(r).Plan, r.Placement.Within
	for _, share := range plan {
		if level.Of(s.SubBlock(r.Pool(), share.SubBlock)) != level.Of(s.SubBlock(r.Pool(), plan[0].SubBlock)) {
			return s.refuseDistance(r.Placement, r.Count)
		}
	}
	return nil
}

// zonesFor returns those of the named zones, or of all, in which an instance's policy allows it: the one where others under it run, if any do.
func (r Region) zonesFor(in *model.Instance, names []string) (Region, error) {
	zones := slices.DeleteFunc(slices.Clone(r), func(tx *Tx) bool { return names != nil && !slices.Contains(names, tx.Name) })
	for _, tx := range r {
		switch {
		case tx.besidePeers(in) == nil:
		case zones.Zone(tx.Name) == nil:
			const why = "The policy keeps its instances together, and they run in zone %s."
			return nil, problem.Invalid("resource.resourcePolicies", in.Placement.Policy, why, tx.Name)
		default:
			return Region{tx}, nil
		}
	}
	return zones, nil
}

// UserOfPolicy returns the path of something of a project's that names a policy, or "".
func (s *State) UserOfPolicy(project, policy string) string {
	for r := range s.Reservations(project, "") {
		if r.Full.Policy == policy {
			return s.Path(project, "reservations", r.Name)
		}
	}
	for g := range Groups.In(s).Under(project + "/") {
		if g.Policy == policy {
			return g.Path()
		}
	}
	for in := range Instances.In(s).Under(project + "/") {
		if in.Spec.Policy == policy {
			return s.Path(project, "instances", in.Name)
		}
	}
	return ""
}
