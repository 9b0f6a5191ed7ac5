package console

import (
	"net/url"
	"strconv"

	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/zone"
	"github.com/berth/berth/internal/core/zone/model"
	"github.com/berth/berth/internal/core/zone/view"
)

const blocksPerPage = 32

// rackURL has the rack's name in the query, since a fleet file may put any character in it.
func rackURL(zoneName string, pool model.PoolID, action, rack string) string {
	return poolURL(zoneName, pool) + "/rack" + action + "?name=" + url.QueryEscape(rack)
}

func poolURL(zoneName string, pool model.PoolID) string {
	return "/fleet/" + zoneName + "/" + string(pool)
}

// pool returns the one that the URL names.
func (c *call) pool() model.PoolID { return model.PoolID(c.r.PathValue("pool")) }

func holder(zoneName string, b *model.Booking) cell {
	h := b.Holder
	if !h.IsTenant() {
		return text("Resting")
	}
	return linked(h.Key(), either(h.Kind == model.ReservationHolder, reservationURL(h.Project, zoneName, h.Name), ""))
}

func showFleet(c *call) error {
	pools := newTable("Pools", "There are no hosts yet. Add them with 'berth fleet import'.",
		"Zone", "Machine type", "Hosts", "For sale now", "Failed", "Blocks")
	var alerts, risks, undelivered []func(*table)
	for _, name := range c.World.ZoneNames() {
		z := c.World.Zone(name)
		for _, pool := range z.Pools() {
			hosts, failed := z.PoolSize(pool)
			forSale := z.ForSale(pool, timeline.Window{Start: c.Now, End: c.Now + 1})
			machineType := linked(pool.MachineType(), poolURL(name, pool))
			pools.add(text(name), machineType, text(hosts), outOf(forSale, hosts), text(failed), text(z.BlockCount(pool)))
		}
		for _, a := range z.Alerts(c.Now) {
			alerts = append(alerts, func(t *table) {
				part := text(either(a.Host == "", "Interconnect", a.Host))
				rack := linked(a.SubBlock, rackURL(name, a.Pool, "", a.SubBlock))
				t.add(part, rack, text(name), badge(a.State), text(when(a.Since)), text(a.Source), text(a.Note))
			})
		}
		for _, a := range view.DeliveryAlerts(z) {
			undelivered = append(undelivered, func(t *table) {
				subject := text("Every reservation")
				if r := z.ReservationByKey(a.Reservation); r != nil {
					subject = holder(name, z.BookingOf(r))
				}
				t.add(subject, text(name), badge(a.State), text(when(a.Since)), text(a.Cause))
			})
		}
		for _, b := range z.Risks() {
			risks = append(risks, func(t *table) {
				t.add(holder(name, b), text(name), text(b.Count()), text(z.Shortfall(b)), text(when(b.Window.Start)))
			})
		}
	}
	part := func(title, parameter string, t *table, rows []func(*table)) section {
		from, to, pages := c.paged(parameter, len(rows), rowsPerPage)
		for _, add := range rows[from:to] {
			add(t)
		}
		return section{Title: title, Table: t, Pager: pages}
	}
	alertTable := newTable("Alerts", "Everything is healthy.", "Host", "Sub-block", "Zone", "State", "Since", "Reported by", "Reason")
	p := page{Title: "Fleet", Sections: []section{
		{Title: "Pools", Table: pools},
		part("Failed and doubtful hardware", "alerts", alertTable, alerts),
	}}
	if undelivered != nil {
		t := newTable("Not delivered", "", "Reservation", "Zone", "Delivery", "Since", "Cause")
		p.Sections = append(p.Sections, part("Not delivered", "undelivered", t, undelivered))
	}
	if c.Can("berth.bookings.list") {
		riskTable := newTable("Bookings at risk", "No booking is short, or will be.", "Booking", "Zone", "Hosts", "Short by", "Start")
		p.Sections = append(p.Sections, part("Bookings at risk", "risks", riskTable, risks))
	}
	return c.show(p)
}

// chosenBlock returns the block that the URL drills down to, or -1.
func (c *call) chosenBlock(z *zone.State, pool model.PoolID) int {
	if n, err := strconv.Atoi(c.r.FormValue("block")); err == nil && n >= 1 && n <= z.BlockCount(pool) {
		return n - 1
	}
	return -1
}

func showPool(c *call) error {
	pool := c.pool()
	hosts, _ := c.State.PoolSize(pool)
	if hosts == 0 {
		return problem.NotFound(c.Path)
	}
	var s section
	p := page{Title: c.Zone + " · " + pool.MachineType(), Trail: []link{{"Fleet", "/fleet"}}}
	switch block := c.chosenBlock(c.State, pool); {
	case block >= 0:
		racks := c.State.Block(pool, block)
		from, to, pages := c.paged("page", len(racks), racksPerPage)
		p.Trail, p.Title = append(p.Trail, link{p.Title, c.r.URL.Path}), racks[0].Block
		s.Map, s.Pager = []mapBlock{c.fleetBlock(racks[from:to])}, pages
	case hosts <= maxDrawn:
		for i := range c.State.BlockCount(pool) {
			s.Map = append(s.Map, c.fleetBlock(c.State.Block(pool, i)))
		}
	default:
		s = c.blockTable(pool)
	}
	p.Sections = []section{s}
	return c.show(p)
}

// blockTable stands in for the map of a pool that is too large to draw.
func (c *call) blockTable(pool model.PoolID) section {
	t := newTable("Blocks", "", "Block", "Sub-blocks", "Hosts", "Booked", "In use", "Failed", "In maintenance", "Due")
	from, to, pages := c.paged("page", c.State.BlockCount(pool), blocksPerPage)
	for i := from; i < to; i++ {
		b := c.fleetBlock(c.State.Block(pool, i))
		var u usage
		for _, r := range b.Racks {
			u.size += r.size
			u.reserved += r.reserved
			u.used += r.used
			u.failed += r.failed
			u.ongoing += r.ongoing
			u.pending += r.pending
		}
		name := linked(b.Name, c.with("block", strconv.Itoa(i+1), "page", ""))
		booked, used := outOf(u.reserved, u.size), outOf(u.used, u.size)
		t.add(name, text(len(b.Racks)), text(u.size), booked, used, text(u.failed), text(u.ongoing), text(u.pending))
	}
	return section{Table: t, Pager: pages}
}

func (c *call) rack() (*model.SubBlock, error) {
	if sb := c.State.SubBlock(c.pool(), c.r.URL.Query().Get("name")); sb != nil {
		return sb, nil
	}
	return nil, problem.New(problem.KindNotFound, "The pool has no such sub-block.")
}

func showRack(c *call) error {
	sb, err := c.rack()
	if err != nil {
		return err
	}
	toggle := func(h model.Health, host, what string) link {
		verb := either(h.Fault != nil, "repair", "fail")
		label := "Mark " + what + either(h.Fault != nil, "as repaired", "as failed")
		return c.offer("berth.health.update", label, rackURL(c.Zone, sb.Pool, "/"+verb, sb.Name)+"&host="+host)
	}
	t := newTable("Hosts", "", "Host", "Health", "Maintenance", "Held by", "Instance", "Action")
	holders := c.State.Holders(sb)
	for i := range sb.Hosts {
		h, held, instance := &sb.Hosts[i], text("Free"), cell{}
		if b := holders[h.Name]; b != nil {
			held = holder(c.Zone, b)
		}
		if h.ServiceState != model.InService {
			held.Text = either(held.Text == "Free", "", held.Text+", ") + either(h.ServiceState == model.Drained, "Drained", "Retired")
		}
		if view.HasJobs(c.State, holders[h.Name], sb, h.Name) {
			instance = text("A scheduler's jobs")
		}
		if in := c.State.InstanceOn(h.Name); in != nil {
			instance = text(in.Key())
		}
		action := toggle(h.Health, h.Name, "")
		t.add(text(h.Name), health(h.Fault != nil), upcoming(view.UpcomingOn(sb, h, timeline.Forever)), held, instance, action.cell())
	}
	maintain := c.offer("berth.maintenance.update", "Schedule maintenance", rackURL(c.Zone, sb.Pool, "/maintain", sb.Name))
	facts := []fact{
		textFact("Cluster", sb.Cluster),
		textFact("Block", sb.Block),
		{Name: "Interconnect", cell: health(sb.Interconnect.Fault != nil)},
	}
	return c.show(page{
		Title:    sb.Name,
		Trail:    []link{{"Fleet", "/fleet"}, {c.Zone + " · " + sb.Pool.MachineType(), poolURL(c.Zone, sb.Pool)}},
		Actions:  offered(maintain, toggle(sb.Interconnect, "", "interconnect ")),
		Sections: []section{{Facts: facts}, {Title: "Hosts", Table: t}},
	})
}
