package console

import (
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/zone"
	"github.com/berth/berth/internal/core/zone/model"
	"github.com/berth/berth/internal/core/zone/view"
	"github.com/berth/berth/internal/wire/berthv1"
	"github.com/berth/berth/internal/wire/client"
	"github.com/berth/berth/internal/wire/gce"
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
	pools := newTable("Pools", "There are no hosts yet. Add them with 'berth fleet import'.", "Zone", "Machine type", "Hosts", "For sale now", "Failed", "Blocks")
	var alerts, risks []func(*table)
	for _, name := range c.World.ZoneNames() {
		z := c.World.Zone(name)
		for _, pool := range z.Pools() {
			hosts, failed := z.PoolSize(pool)
			pools.add(text(name), linked(pool.MachineType(), poolURL(name, pool)), text(hosts), outOf(z.ForSale(pool, timeline.Window{Start: c.Now, End: c.Now + 1}), hosts), text(failed), text(z.BlockCount(pool)))
		}
		for _, a := range z.Alerts(c.Now) {
			alerts = append(alerts, func(t *table) {
				t.add(text(either(a.Host == "", "Interconnect", a.Host)), linked(a.SubBlock, rackURL(name, a.Pool, "", a.SubBlock)), text(name), badge(a.State), text(when(a.Since)), text(a.Source), text(a.Note))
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
	p := page{Title: "Fleet", Sections: []section{
		{Title: "Pools", Table: pools},
		part("Failed and doubtful hardware", "alerts", newTable("Alerts", "Everything is healthy.", "Host", "Sub-block", "Zone", "State", "Since", "Reported by", "Reason"), alerts),
	}}
	if c.Can("berth.bookings.list") {
		p.Sections = append(p.Sections, part("Bookings at risk", "risks", newTable("Bookings at risk", "No booking is short, or will be.", "Booking", "Zone", "Hosts", "Short by", "Start"), risks))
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
	p, s := page{Title: c.Zone + " · " + pool.MachineType(), Trail: []link{{"Fleet", "/fleet"}}}, section{}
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
		from, to, pages := c.paged("page", c.State.BlockCount(pool), blocksPerPage)
		s.Table, s.Pager = newTable("Blocks", "", "Block", "Sub-blocks", "Hosts", "Booked", "In use", "Failed", "In maintenance", "Due"), pages
		for i := from; i < to; i++ {
			b := c.fleetBlock(c.State.Block(pool, i))
			var u usage
			for _, r := range b.Racks {
				u = usage{u.size + r.size, u.reserved + r.reserved, u.used + r.used, u.failed + r.failed, u.ongoing + r.ongoing, u.pending + r.pending}
			}
			s.Table.add(linked(b.Name, c.with("block", strconv.Itoa(i+1), "page", "")), text(len(b.Racks)), text(u.size), outOf(u.reserved, u.size), outOf(u.used, u.size), text(u.failed), text(u.ongoing), text(u.pending))
		}
	}
	p.Sections = []section{s}
	return c.show(p)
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
		return c.offer("berth.health.update", "Mark "+what+either(h.Fault != nil, "as repaired", "as failed"), rackURL(c.Zone, sb.Pool, "/"+verb, sb.Name)+"&host="+host)
	}
	t, holders := newTable("Hosts", "", "Host", "Health", "Maintenance", "Held by", "Instance", "Action"), c.State.Holders(sb)
	for i := range sb.Hosts {
		h, held, instance := &sb.Hosts[i], text("Free"), cell{}
		if b := holders[h.Name]; b != nil {
			held = holder(c.Zone, b)
		}
		if h.ServiceState != model.InService {
			held.Text = either(held.Text == "Free", "", held.Text+", ") + either(h.ServiceState == model.Drained, "Drained", "Retired")
		}
		if holders[h.Name].HasJobs(sb, h.Name) {
			instance = text("A scheduler's jobs")
		}
		if in := c.State.InstanceOn(h.Name); in != nil {
			instance = text(in.Key())
		}
		action := toggle(h.Health, h.Name, "")
		t.add(text(h.Name), health(h.Fault != nil), upcoming(view.UpcomingOn(sb, h, timeline.Forever)), held, instance, linked(action.Text, action.URL))
	}
	return c.show(page{
		Title: sb.Name, Trail: []link{{"Fleet", "/fleet"}, {c.Zone + " · " + sb.Pool.MachineType(), poolURL(c.Zone, sb.Pool)}},
		Actions: offered(c.offer("berth.maintenance.update", "Schedule maintenance", rackURL(c.Zone, sb.Pool, "/maintain", sb.Name)), toggle(sb.Interconnect, "", "interconnect ")),
		Sections: []section{
			{Facts: []fact{{Name: "Cluster", cell: text(sb.Cluster)}, {Name: "Block", cell: text(sb.Block)}, {Name: "Interconnect", cell: health(sb.Interconnect.Fault != nil)}}},
			{Title: "Hosts", Table: t},
		},
	})
}

// changeHealth fails or repairs the host that the URL names or, with none, the rack's interconnect.
func changeHealth(c *call) error {
	sb, err := c.rack()
	if err != nil {
		return err
	}
	verb, host := gce.NameOf(c.r.URL.Path), c.r.URL.Query().Get("host")
	state := either(verb == "fail", "failed", "repaired")
	body, what, argument := berthv1.HealthChange{Hosts: []string{host}}, host, quote(host)
	if host == "" {
		body, what, argument = berthv1.HealthChange{SubBlocks: []string{sb.Name}}, "the interconnect of "+sb.Name, "--sub-block="+quote(sb.Name)
	} else if sb.Host(host) == nil {
		return problem.New(problem.KindNotFound, "The sub-block has no such host.")
	}
	f := &form{Title: "Mark " + what + " as " + state, Submit: "Mark as " + state, Back: rackURL(c.Zone, sb.Pool, "", sb.Name), Base: fmt.Sprintf("berth fleet %s %s --zone=%s", verb, argument, c.Zone)}
	if verb == "fail" {
		f.Danger, f.Intro = true, "It stops being sold at once, and bookings are healed or planned anew."
		f.Fields = []*field{{Name: "reason", Label: "Reason", Kind: "text", Flag: "--reason", apiNames: []string{"reason"}}}
	}
	return c.run(f, func(do change) error {
		body.Reason = f.text("reason")
		return do(http.MethodPost, client.Path("/berth/v1/zones", c.Zone, verb), body)
	})
}

func scheduleMaintenance(c *call) error {
	sb, err := c.rack()
	if err != nil {
		return err
	}
	start := timeline.At(c.Now.Std().Truncate(timeline.Day).Add(7 * timeline.Day))
	reasons, _ := gce.CheckEnum[gce.UpcomingMaintenance]("maintenanceReasons", "")
	f := &form{
		Title: "Schedule maintenance of " + sb.Name, Intro: "It covers every host and the interconnect. Hosts stay with their holders.", Submit: "Schedule",
		Back: rackURL(c.Zone, sb.Pool, "", sb.Name), Base: "berth maintenance schedule --zone=" + c.Zone + " --sub-block=" + quote(sb.Name),
		Fields: []*field{
			{Name: "start", Label: "Start (UTC)", Kind: "datetime-local", Flag: "--start", Required: true, Values: timeValue(start), apiNames: []string{"startTime"}},
			{Name: "end", Label: "End (UTC)", Kind: "datetime-local", Flag: "--end", Required: true, Values: timeValue(start.Add(timeline.Day / 6)), apiNames: []string{"endTime"}},
			{Name: "type", Label: "Type", Kind: "select", Flag: "--type", Values: value(model.Scheduled), Options: options(model.Scheduled, model.Unscheduled), apiNames: []string{"type"}},
			{Name: "reason", Label: "Reason", Kind: "select", Flag: "--reasons", Values: value("PLANNED_UPDATE"), Options: options(reasons...), apiNames: []string{"reasons"}},
		},
	}
	return c.run(f, func(do change) error {
		return do(http.MethodPost, client.Path("/berth/v1/zones", c.Zone, "maintenance"), berthv1.MaintenancePlan{
			SubBlock: sb.Name, Type: f.text("type"), Reasons: strings.Fields(f.text("reason")), StartTime: gce.UTC(f.time("start")), EndTime: gce.UTC(f.time("end")),
		})
	})
}
