package zone

import (
	"github.com/berth/berth/internal/base/record"
	"github.com/berth/berth/internal/core/zone/model"
)

// launchIndexes holds instance groups, with what is derived from them and from instances' policies and addresses.
type launchIndexes struct {
	groups         record.Table[*model.Group]
	resizeRequests record.Table[*model.ResizeRequest]

	members    record.Table[*model.Instance] // group's key, name
	hostless   record.Table[int]             // project, status: its instances that have yet to run
	waitingIn  record.Table[int]             // pool: the instances and resize requests in its line
	peers      record.Table[*model.Instance] // peerKey, name, if it has a host
	peerCounts record.Table[int]             // peerKey
	addresses  record.Table[*model.Instance] // subnetKey, address
	inSubnet   record.Table[int]             // subnetKey
}

func (x *launchIndexes) clone() launchIndexes {
	return launchIndexes{
		groups: x.groups.Clone(), resizeRequests: x.resizeRequests.Clone(), members: x.members.Clone(),
		hostless: x.hostless.Clone(), waitingIn: x.waitingIn.Clone(), peers: x.peers.Clone(), peerCounts: x.peerCounts.Clone(),
		addresses: x.addresses.Clone(), inSubnet: x.inSubnet.Clone(),
	}
}

func (s *State) indexLaunch(in *model.Instance, present bool) {
	x := &s.launches
	if in.Member != nil {
		x.members.Keep(in.Member.Group+sep+in.Name, in, present)
	}
	if !in.HasRun() {
		tally(&x.hostless, in.Project+sep+string(in.Status), present)
	}
	if in.Wait != nil {
		s.indexWait(in.Wait, waiter{kind: instanceWaiter, key: in.Key(), approved: in.Member == nil}, present)
	}
	if in.Placement != nil && in.Host != "" {
		x.peers.Keep(peerKey(in)+sep+in.Name, in, present)
		tally(&x.peerCounts, peerKey(in), present)
	}
	for _, a := range in.Addresses {
		if !a.IP.IsValid() {
			continue
		}
		subnet := subnetKey(in.Project, a.Subnet)
		tally(&x.inSubnet, subnet, present)
		// Another instance may already be indexed at the address that this one leaves.
		if key := subnet + sep + a.IP.String(); present || x.addresses.Get(key) == in {
			x.addresses.Keep(key, in, present)
		}
	}
}

func (s *State) indexResizeRequest(r *model.ResizeRequest, present bool) {
	if r.Wait != nil {
		s.indexWait(r.Wait, waiter{kind: resizeWaiter, key: r.Key(), approved: true}, present)
	}
}

func (s *State) indexWait(wait *model.Wait, w waiter, present bool) {
	w.ticket, w.pool = wait.Ticket, wait.Pool
	s.waitlist.Keep(w, present)
	tally(&s.launches.waitingIn, string(wait.Pool), present)
}
