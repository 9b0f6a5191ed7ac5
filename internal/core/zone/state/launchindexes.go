package state

import (
	"cmp"

	"github.com/berth/berth/internal/base/record"
	"github.com/berth/berth/internal/core/zone/model"
)

// launchIndexes is what is derived from instance groups, and from instances' policies and addresses.
type launchIndexes struct {
	Members    record.Table[*model.Instance] // group's key, name
	Hostless   record.Table[int]             // project, status: its instances that have yet to run
	Requested  record.Table[*model.Instance] // the key of the resize request that it waits for, name
	Peers      record.Table[*model.Instance] // PeerKey, name, if it has a host
	PeerCounts record.Table[int]             // PeerKey
	Addresses  record.Table[*model.Instance] // SubnetKey, address
	InSubnet   record.Table[int]             // SubnetKey
}

func (s *State) indexLaunch(in *model.Instance, present bool) {
	x := &s.Index.Launches
	if in.Member != nil {
		x.Members.Keep(in.Member.Group+Sep+in.Name, in, present)
	}
	if !in.HasRun() {
		tally(&x.Hostless, in.Project+Sep+string(in.Status), present)
	}
	if in.Wait != nil {
		s.indexWait(in, present)
	} else if in.Status == model.Creating {
		request := model.ResizeRequest{Group: in.Member.Group, Meta: record.Meta{Name: in.Member.ResizeRequest}}
		x.Requested.Keep(request.Key()+Sep+in.Name, in, present)
	}
	if in.Placement != nil && in.Host != "" {
		x.Peers.Keep(PeerKey(in)+Sep+in.Name, in, present)
		tally(&x.PeerCounts, PeerKey(in), present)
	}
	for _, a := range in.Addresses {
		if !a.IP.IsValid() {
			continue
		}
		subnet := SubnetKey(in.Project, a.Subnet)
		tally(&x.InSubnet, subnet, present)
		// Another instance may already be indexed at the address that this one leaves.
		if key := subnet + Sep + a.IP.String(); present || x.Addresses.Get(key) == in {
			x.Addresses.Keep(key, in, present)
		}
	}
}

func (s *State) indexResizeRequest(r *model.ResizeRequest, present bool) { s.indexWait(r, present) }

// SubnetKey names where an address is unique: in its subnetwork or, with none, in its project.
func SubnetKey(project, path string) string { return cmp.Or(path, project) }

// InstanceIn returns an instance that has an address in the subnetwork at a path, or nil.
func (s *State) InstanceIn(subnet string) *model.Instance {
	for in := range s.Index.Launches.Addresses.Under(subnet + Sep) {
		return in
	}
	return nil
}

// PeerKey names the instances that a policy keeps together with this one.
func PeerKey(in *model.Instance) string {
	if in.Placement.PerGroup && in.Member != nil {
		return in.Member.Group
	}
	return in.Project + "/" + in.Placement.Policy
}

// BesidePeers returns a sub-block in which an instance under the same policy runs, or nil.
func (s *State) BesidePeers(in *model.Instance) *model.SubBlock {
	if in.Placement != nil {
		for peer := range s.Index.Launches.Peers.Under(PeerKey(in) + Sep) {
			return s.SubBlockOf(peer.Host)
		}
	}
	return nil
}

// AreaOf returns the test of whether an instance's policy allows it a sub-block, or nil if it allows all.
func (s *State) AreaOf(in *model.Instance) func(*model.SubBlock) bool {
	beside := s.BesidePeers(in)
	if beside == nil || !in.Placement.IsStrict() {
		return nil
	}
	level := in.Placement.Within
	return func(sb *model.SubBlock) bool { return level.Of(sb) == level.Of(beside) }
}

// FitsWithin reports whether so many hosts of an empty pool could keep a distance.
func (p *calendar) FitsWithin(level model.Level, count int) bool {
	shape := p.IdealShape(count)
	return (level != model.OneSubBlock || shape.SubBlocks == 1) && (level != model.OneBlock || shape.Blocks == 1)
}

// UserOfPolicy returns the path of something of a project's that names a policy, or "".
func (s *State) UserOfPolicy(project, policy string) string {
	for r := range s.Reservations(project, "") {
		if r.Machine.Policy == policy {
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
