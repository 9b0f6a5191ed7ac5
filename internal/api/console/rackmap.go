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
	usage
}

// usage counts hosts.
type usage struct {
	size, reserved, used, failed, ongoing, pending int
}

// add counts a host, and returns the classes that draw it. Only maintenance that starts before the given time shows.
func (u *usage) add(z *zone.State, sb *model.SubBlock, h *model.Host, holder *model.Booking, before timeline.Time) string {
	held, next := holder != nil, view.UpcomingOn(sb, h, before)
	used := z.InstanceOn(h.Name) != nil || view.HasJobs(z, holder, sb, h.Name)
	class := either(used, "used", either(held, "idle", either(h.ServiceState == model.InService, "free", "withdrawn")))
	u.size, u.reserved, u.used = u.size+1, u.reserved+either(held, 1, 0), u.used+either(used, 1, 0)
	switch {
	case next != nil && next.Ongoing:
		u.ongoing, class = u.ongoing+1, "ongoing"
	case next != nil:
		u.pending, class = u.pending+1, class+" due"
	}
	if h.Fault != nil {
		u.failed, class = u.failed+1, "failed"
	}
	return class
}

// Summary says in words all that the rack's drawing shows.
func (r mapRack) Summary() string {
	parts := []string{fmt.Sprintf("%d/%d in use", r.used, r.size)}
	for _, part := range []struct {
		n    int
		what string
	}{{r.failed, "failed"}, {r.ongoing, "in maintenance"}, {r.pending, "due"}} {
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
