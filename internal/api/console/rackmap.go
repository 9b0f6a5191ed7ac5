package console

import (
	"fmt"
	"strings"

	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/zone/model"
	"github.com/berth/berth/internal/core/zone/state"
	"github.com/berth/berth/internal/core/zone/view"
)

// A map of more hosts than maxDrawn becomes a table of blocks, and a block is drawn
// a page of racks at a time. That keeps every page under a megabyte.
const (
	maxDrawn     = 2304
	racksPerPage = 24
)

type mapBlock struct {
	Name  string
	Racks []mapRack
}

type mapRack struct {
	link
	// Hosts holds the classes that draw each host.
	Hosts []string
	Down  bool
	tally
}

// tally counts hosts.
type tally struct {
	size, reserved, used, foreign, lent, failed, doubted, ongoing, pending int
}

// tenantsOf is TenantsOf for a booking that may be nil.
func tenantsOf(z *state.State, b *model.Booking) (tenants model.Tenants) {
	if b != nil && z.AnyWork() {
		return z.TenantsOf(b)
	}
	return tenants
}

// useOf returns the class for what a host is to its holder, which may be nil. For a reservation, a neighbour's work is none.
func useOf(z *state.State, h *model.Host, holder *model.Booking, tenants model.Tenants) string {
	if holder == nil {
		if z.InstanceOn(h.Name) != nil || view.HasJobs(z, h.Name) {
			return "used"
		}
		return either(h.ServiceState == model.InService, "free", "withdrawn")
	}
	instances, work := z.InstancesOn(h.Name), z.UseOf(h.Name, tenants)
	if r := z.ReservationOf(holder); r != nil && instances != nil {
		instances = z.ConsumersOn(r, h.Name)
	}
	switch {
	case len(instances) > 0 || work.Own && !work.Foreign:
		return "used"
	case work.Foreign:
		return "foreign"
	case z.IsBorrowed(holder, h.Name):
		return "lent"
	}
	return "idle"
}

// add counts a host of a class, and returns all the classes that draw it. Only maintenance that starts before the given time shows.
func (u *tally) add(sb *model.SubBlock, h *model.Host, class string, before timeline.Time) string {
	u.size++
	u.used += either(class == "used", 1, 0)
	u.foreign += either(class == "foreign", 1, 0)
	u.lent += either(class == "lent", 1, 0)
	switch next := view.UpcomingOn(sb, h, before); {
	case next != nil && next.Ongoing:
		u.ongoing, class = u.ongoing+1, "ongoing"
	case next != nil:
		u.pending, class = u.pending+1, class+" due"
	}
	switch {
	case h.Fault != nil:
		u.failed, class = u.failed+1, "failed"
	case h.Pending != nil:
		u.doubted, class = u.doubted+1, "doubted"
	}
	return class
}

// Summary says in words all that the rack's drawing shows.
func (r mapRack) Summary() string {
	parts := []string{fmt.Sprintf("%d/%d in use", r.used, r.size)}
	for _, part := range []struct {
		n    int
		what string
	}{{r.lent, "lent"}, {r.foreign, "occupied"}, {r.failed, "failed"}, {r.doubted, "reported"}, {r.ongoing, "in maintenance"}, {r.pending, "due"}} {
		if part.n > 0 {
			parts = append(parts, fmt.Sprint(part.n, " ", part.what))
		}
	}
	return strings.Join(parts, ", ") + either(r.Down, ", interconnect down", "")
}

func (c *call) reservedBlock(url, name string, subBlocks []view.SubBlock, b *model.Booking) mapBlock {
	block, tenants := mapBlock{Name: name}, tenantsOf(c.State, b)
	for _, v := range subBlocks {
		rack := mapRack{link: link{strings.TrimPrefix(v.Name(), name+"-"), url + "/sub-blocks/" + v.Name()}, Down: v.SubBlock.Interconnect.Fault != nil}
		for host := range v.Share.EachHost {
			h := v.SubBlock.Host(host)
			rack.Hosts = append(rack.Hosts, rack.add(v.SubBlock, h, useOf(c.State, h, b, tenants), b.Window.End))
		}
		rack.size, rack.used = v.Count, v.InUse
		block.Racks = append(block.Racks, rack)
	}
	return block
}

func (c *call) fleetBlock(subBlocks []*model.SubBlock) mapBlock {
	block := mapBlock{Name: subBlocks[0].Block}
	for _, sb := range subBlocks {
		rack, holders := mapRack{link: link{sb.Name, rackURL(c.Zone, sb.Pool, "", sb.Name)}, Down: sb.Interconnect.Fault != nil}, c.State.Holders(sb)
		for i := range sb.Hosts {
			h, b := &sb.Hosts[i], holders[sb.Hosts[i].Name]
			rack.Hosts = append(rack.Hosts, rack.add(sb, h, useOf(c.State, h, b, tenantsOf(c.State, b)), timeline.Forever))
		}
		rack.reserved = len(holders)
		block.Racks = append(block.Racks, rack)
	}
	return block
}
