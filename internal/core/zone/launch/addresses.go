package launch

import (
	"encoding/binary"
	"net/netip"
	"slices"

	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/base/record"
	"github.com/berth/berth/internal/core/zone/model"
	"github.com/berth/berth/internal/core/zone/state"
)

// maxAddresses is how many of an instance's interfaces get an address.
const maxAddresses = 16

// unknownRange has the addresses of interfaces whose subnetwork was never created.
var unknownRange = netip.MustParsePrefix("10.0.0.0/8")

// Subnet is a range that addresses are drawn from. The zero value stands for a subnetwork that was never created.
type Subnet struct {
	Path  string
	Range netip.Prefix
	// Reserved holds the addresses that an interface gets only by asking for them.
	Reserved map[netip.Addr]bool
}

// Interface is where one of an instance's network interfaces gets its address.
type Interface struct {
	Subnet Subnet
	// Wanted is valid if the caller chose the address.
	Wanted netip.Addr
}

// Connect gives each of some new instances an address for each interface. It keeps them until it is deleted.
func (r Region) Connect(placed []Placed, interfaces []Interface) (err error) {
	interfaces = interfaces[:min(len(interfaces), maxAddresses)]
	for i := 0; i < len(placed) && len(interfaces) > 0; i++ {
		tx := r.Zone(placed[i].Zone)
		in := *state.Instances.In(tx).Get(placed[i].Instance.Key())
		in.Addresses = make([]model.Address, len(interfaces))
		for j, nic := range interfaces {
			if in.Addresses[j], err = r.addressFor(tx, &in, nic); err != nil {
				return err
			}
		}
		tx.Put(&in)
	}
	return nil
}

func (r Region) addressFor(tx *state.Tx, in *model.Instance, nic Interface) (a model.Address, err error) {
	const field = "resource.networkInterfaces.networkIP"
	subnet, key := nic.Subnet, state.SubnetKey(in.Project, nic.Subnet.Path)
	isOwn := func(ip netip.Addr) bool {
		return slices.Contains(in.Addresses, model.Address{Subnet: subnet.Path, IP: ip})
	}
	switch known := subnet.Range.IsValid(); {
	case !known && (nic.Wanted.IsValid() || subnet.Path != ""):
	case !known:
		// Each zone starts somewhere else in the range, so it need not ask the others.
		a.IP, err = Region{tx}.draw(key, Subnet{Range: unknownRange}, int(record.DerivedID(0, tx.Name)%256<<16), isOwn)
	case !nic.Wanted.IsValid():
		a.Subnet = subnet.Path
		a.IP, err = r.draw(key, subnet, 0, isOwn)
	case !subnet.Range.Contains(nic.Wanted):
		err = problem.Invalid(field, nic.Wanted, "Requested internal IP is outside the subnetwork CIDR range, %s.", subnet.Range)
	case r.isTaken(key, nic.Wanted) || isOwn(nic.Wanted):
		err = problem.Invalid(field, nic.Wanted, "IP '%s' is already being used by another resource.", nic.Wanted)
	default:
		a = model.Address{Subnet: subnet.Path, IP: nic.Wanted}
	}
	return a, err
}

// FreeAddress returns an address of the subnetwork that is neither reserved nor an instance's.
func (r Region) FreeAddress(subnet Subnet) (netip.Addr, error) {
	return r.draw(subnet.Path, subnet, 0, func(netip.Addr) bool { return false })
}

// draw leaves out the first two and the last two addresses, as Google does. It starts after as many as are taken, where the next is usually free.
func (r Region) draw(key string, subnet Subnet, skip int, isOwn func(netip.Addr) bool) (netip.Addr, error) {
	const kept = 2
	for _, tx := range r {
		skip += tx.Index.Launches.InSubnet.Get(key)
	}
	first, size := binary.BigEndian.Uint32(subnet.Range.Addr().AsSlice())+kept, 1<<(32-subnet.Range.Bits())-2*kept
	for i := range size {
		ip := netip.AddrFrom4([4]byte(binary.BigEndian.AppendUint32(nil, first+uint32((skip+i)%size))))
		if !subnet.Reserved[ip] && !isOwn(ip) && !r.isTaken(key, ip) {
			return ip, nil
		}
	}
	return netip.Addr{}, problem.New(problem.KindState, "IP space of '%s' is exhausted.", key)
}

func (r Region) isTaken(key string, ip netip.Addr) bool {
	key += state.Sep + ip.String()
	return slices.ContainsFunc(r, func(tx *state.Tx) bool { return tx.Index.Launches.Addresses.Get(key) != nil })
}
