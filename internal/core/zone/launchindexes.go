package zone

import (
	"github.com/berth/berth/internal/base/record"
	"github.com/berth/berth/internal/core/zone/model"
)

// launchIndexes is what is derived from instance groups, and from instances' policies and addresses.
type launchIndexes struct {
	Members    record.Table[*model.Instance] // group's key, name
	Hostless   record.Table[int]             // project, status: its instances that have yet to run
	Requested  record.Table[*model.Instance] // the key of the resize request that it waits for, name
	Peers      record.Table[*model.Instance] // peerKey, name, if it has a host
	PeerCounts record.Table[int]             // peerKey
	Addresses  record.Table[*model.Instance] // subnetKey, address
	InSubnet   record.Table[int]             // subnetKey
}

func (s *State) indexLaunch(in *model.Instance, present bool) {
	x := &s.index.Launches
	if in.Member != nil {
		x.Members.Keep(in.Member.Group+sep+in.Name, in, present)
	}
	if !in.HasRun() {
		tally(&x.Hostless, in.Project+sep+string(in.Status), present)
	}
	if in.Wait != nil {
		s.indexWait(in, present)
	} else if in.Status == model.Creating {
		request := model.ResizeRequest{Group: in.Member.Group, Meta: record.Meta{Name: in.Member.ResizeRequest}}
		x.Requested.Keep(request.Key()+sep+in.Name, in, present)
	}
	if in.Placement != nil && in.Host != "" {
		x.Peers.Keep(peerKey(in)+sep+in.Name, in, present)
		tally(&x.PeerCounts, peerKey(in), present)
	}
	for _, a := range in.Addresses {
		if !a.IP.IsValid() {
			continue
		}
		subnet := subnetKey(in.Project, a.Subnet)
		tally(&x.InSubnet, subnet, present)
		// Another instance may already be indexed at the address that this one leaves.
		if key := subnet + sep + a.IP.String(); present || x.Addresses.Get(key) == in {
			x.Addresses.Keep(key, in, present)
		}
	}
}

func (s *State) indexResizeRequest(r *model.ResizeRequest, present bool) { s.indexWait(r, present) }
