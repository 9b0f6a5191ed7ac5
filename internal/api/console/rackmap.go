package console

import (
	"fmt"
	"strings"

	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/zone"
	"github.com/berth/berth/internal/core/zone/model"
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
	size, reserved, used, foreign, failed, doubted, ongoing, pending int
}

// add counts a host, and returns the classes that draw it. Only maintenance that starts before the given time shows.
func (u *tally) add(z *zone.State, sb *model.SubBlock, h *model.Host, holder *model.Booking, before timeline.Time) (class string) {
	u.size++
	u.reserved += either(holder != nil, 1, 0)
	switch instance := z.InstanceOn(h.Name) != nil; {
	case !instance && holder != nil && z.AnyWork() && z.UseOf(h.Name, z.TenantsOf(holder)).Foreign:
		u.foreign, class = u.foreign+1, "foreign"
	case instance || view.HasJobs(z, holder, sb, h.Name):
		u.used, class = u.used+1, "used"
	case holder != nil:
		class = "idle"
	default:
		class = either(h.ServiceState == model.InService, "free", "withdrawn")
	}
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
	}{{r.foreign, "occupied"}, {r.failed, "failed"}, {r.doubted, "reported"}, {r.ongoing, "in maintenance"}, {r.pending, "due"}} {
		if part.n > 0 {
			parts = append(parts, fmt.Sprint(part.n, " ", part.what))
		}
	}
	return strings.Join(parts, ", ") + either(r.Down, ", interconnect down", "")
}

func (c *call) reservedBlock(url, name string, subBlocks []view.SubBlock, b *model.Booking) mapBlock {
	block := mapBlock{Name: name}
	for _, v := range subBlocks {
		rack := mapRack{link: link{strings.TrimPrefix(v.Name(), name+"-"), url + "/sub-blocks/" + v.Name()}, Down: v.SubBlock.Interconnect.Fault != nil}
		for _, host := range v.Share.Hosts {
			rack.Hosts = append(rack.Hosts, rack.add(c.State, v.SubBlock, v.SubBlock.Host(host), b, b.Window.End))
		}
		rack.used = v.InUse
		block.Racks = append(block.Racks, rack)
	}
	return block
}

func (c *call) fleetBlock(subBlocks []*model.SubBlock) mapBlock {
	block := mapBlock{Name: subBlocks[0].Block}
	for _, sb := range subBlocks {
		rack, holders := mapRack{link: link{sb.Name, rackURL(c.Zone, sb.Pool, "", sb.Name)}, Down: sb.Interconnect.Fault != nil}, c.State.Holders(sb)
		for i := range sb.Hosts {
			rack.Hosts = append(rack.Hosts, rack.add(c.State, sb, &sb.Hosts[i], holders[sb.Hosts[i].Name], timeline.Forever))
		}
		block.Racks = append(block.Racks, rack)
	}
	return block
}
