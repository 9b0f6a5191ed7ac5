package console

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/berth/berth/internal/core/catalog"
	"github.com/berth/berth/internal/core/zone/model"
	"github.com/berth/berth/internal/core/zone/view"
)

func reservationURL(project, zone, name string) string {
	return "/projects/" + project + "/zones/" + zone + "/reservations/" + name
}

func (c *call) projectURL(page string) string { return "/projects/" + c.Project.ID + "/" + page }

func (c *call) listTabs() (tabs []tab) {
	for _, l := range offered(
		c.offer("compute.reservations.list", "On-demand reservations", c.projectURL("reservations")),
		c.offer("compute.futureReservations.list", "Future reservations", c.projectURL("future-reservations")),
	) {
		tabs = append(tabs, tab{l, l.URL == c.r.URL.Path})
	}
	return tabs
}

const askAdministrator = "Ask one of its administrators, or pick another project above."

func listReservations(c *call) error {
	t := newTable("Reservations", "This project has no reservations. "+either(c.Can("compute.reservations.create"), "Create one to hold hosts now, or ask for a window under Future reservations.", askAdministrator),
		"Name", "Zone", "Machine type", "Count", "Assured", "In use", "Health", "Sharing", "Auto-delete")
	for _, name := range c.World.ZoneNames() {
		z := c.World.Zone(name)
		for r := range z.Reservations(c.Project.ID, "") {
			v := view.Of(z, r)
			t.add(linked(r.Name, reservationURL(r.Project, name, r.Name)), text(name), text(r.Full.MachineType), text(reserved(r, v)), text(v.Assured), outOf(v.InUse, reserved(r, v)),
				condition(v), text(either(r.Sharing.Shared, "Shared", "Local")), text(when(v.Booking.Window.End)))
		}
	}
	return c.show(page{
		Title: "Reservations", Tabs: c.listTabs(), Sections: []section{c.browse(t)},
		Actions: offered(c.offer("compute.reservations.create", "Create reservation", c.projectURL("reservations/new"))),
	})
}

func reserved(r *model.Reservation, v view.Reservation) int {
	return either(v.Booking.Stage == model.Started, r.Count, 0)
}

func condition(v view.Reservation) cell {
	return either(v.Booking.Stage == model.Started, health(v.Degraded), badge("NOT_STARTED"))
}

func upkeep(u view.MaintenanceSummary) cell {
	if u.Next == nil {
		return text("None planned")
	}
	return text(fmt.Sprintf("%d ongoing, %d pending; %s from %s", u.Hosts.Ongoing, u.Hosts.Pending, strings.ToLower(u.Next.Type), when(u.Next.Window.Start)))
}

func machineFacts(s catalog.Spec) []fact {
	return []fact{
		{Name: "Machine type", cell: text(s.MachineType)},
		{Name: "Accelerators", cell: text(either(s.GPUs > 0, fmt.Sprintf("%d × %s", s.GPUs, s.GPU), "None"))},
		{Name: "Local SSDs", cell: text(either(s.SSDs > 0, fmt.Sprintf("%d × %d GB, %s", s.SSDs, s.SSDGB, s.SSDInterface), "None"))},
		{Name: "Minimum CPU platform", cell: text(s.MinCPUPlatform)}, {Name: "Location hint", cell: text(s.LocationHint)}, {Name: "Placement policy", cell: text(s.Policy)},
	}
}

func termFacts(t model.ReservationSpec) []fact {
	return append(machineFacts(t.Full),
		fact{Name: "Instance template", cell: text(cmp.Or(t.Template, &model.Template{}).Path)},
		fact{Name: "Deployment", cell: text(either(t.Deployment == model.Dense, "DENSE: the fewest sub-blocks and blocks", "No promise of shape"))},
		fact{Name: "Consumed by", cell: text(either(t.SpecificOnly, "Instances that name it", "Any matching instance"))})
}

func consumers(s model.Sharing) cell {
	return text(cmp.Or(strings.Join(s.Consumers, ", "), "Only this project"))
}

// given leaves out the facts that have no value.
func given(facts ...[]fact) []fact {
	return slices.DeleteFunc(slices.Concat(facts...), func(f fact) bool { return f.Text == "" })
}

func showReservation(c *call) error {
	found, err := view.Find(c.State, c.Target)
	if err != nil {
		return err
	}
	r, v := found.Reservation, found.View
	here, started := reservationURL(r.Project, c.Zone, r.Name), v.Booking.Stage == model.Started
	// While a request's window runs, its reservation allows little.
	free := r.Origin == nil || c.Now >= r.Origin.Window.End
	offer := func(allowed bool, verb, text, page string) link {
		return either(allowed, c.offer("compute.reservations."+verb, text, here+"/"+page), link{})
	}
	origin := fact{Name: "Created for"}
	if r.Origin != nil {
		origin.cell = linked(r.Origin.Request+", from "+when(r.Origin.Window.Start), c.offer("compute.futureReservations.get", "", requestURL(r.Project, c.Zone, r.Origin.Request)).URL)
	}
	var use []string
	for _, service := range slices.Sorted(maps.Keys(c.State.Utilizations(r))) {
		use = append(use, fmt.Sprintf(" (%s uses %d)", service, c.State.Utilizations(r)[service]))
	}
	p := page{
		Title: r.Name, Badge: condition(v), Trail: []link{{"Reservations", c.projectURL("reservations")}},
		Actions: offered(offer(v.Maintenance.Hosts.Pending > 0, "performMaintenance", "Start maintenance", "maintain"), offer(free, "delete", "Delete", "delete")),
		Sections: []section{
			{Tiles: []fact{{Name: "Reserved", cell: text(reserved(r, v))}, {Name: "Assured", cell: text(v.Assured)}, {Name: "In use", cell: text(v.InUse)}, {Name: "Available", cell: text(max(0, v.Assured-v.InUse))}}},
			{Title: "Properties", Facts: given([]fact{
				{Name: "Description", cell: text(r.Description)}, {Name: "Zone", cell: text(c.Zone)}, origin,
				{"Number of instances", text(r.Count), offer(free, "resize", "Edit", "resize")},
				{"Auto-delete time", text(when(v.Booking.Window.End)), offer(free, "update", "Edit", "auto-delete")},
				{"Consumer projects", consumers(r.Sharing), offer(free, "update", "Edit", "consumers")},
				{"Managed services", text(either(r.ServiceSharing, "ALLOW_ALL", "DISALLOW_ALL") + strings.Join(use, "")), offer(started && r.Full.GPUs > 0, "update", "Edit", "services")},
			}, termFacts(r.ReservationSpec), []fact{
				{Name: "Failed hosts", cell: text(either(v.Booking.KeepsFailed, "ALL_CAPACITY: kept", "HIGHLY_AVAILABLE_CAPACITY: swapped"))},
				{Name: "Maintenance", cell: upkeep(v.Maintenance)},
				{Name: "Scheduling", cell: text(cmp.Or(r.Maintenance.Scheduling, model.Grouped) + either(r.Maintenance.IsEmergent(), ", with a week's notice of unscheduled work", ""))},
				{Name: "Early access", cell: text(r.Maintenance.EarlyAccess)}, {Name: "Protection tier", cell: text(r.Protection)},
				{Name: "Created", cell: text(when(r.Created))}, {Name: "ID", cell: text(r.ID)},
			})},
		},
	}
	if c.Can("compute.reservationBlocks.list") {
		p.Sections = append(p.Sections, c.topology(here, v)...)
	}
	levels, err := c.Levels(c.r.Context(), r, maxLevels)
	if err != nil {
		return err
	}
	if started && len(levels) > 0 {
		p.Sections = append(p.Sections, section{Title: "Hosts over time", Chart: levelChart(levels, c.Now)})
	}
	return c.show(p)
}

// topology lists a reservation's blocks, and draws them if they are few enough.
func (c *call) topology(here string, v view.Reservation) []section {
	t := newTable("Blocks", "It gets its blocks when it starts, at "+when(v.Booking.Window.Start)+".", "Block ID", "Count", "In use", "Sub-blocks", "Health", "Maintenance")
	from, to, pages := c.paged("page", len(v.Blocks), rowsPerPage)
	var drawn []mapBlock
	for _, b := range v.Blocks[from:to] {
		url := c.offer("compute.reservationSubBlocks.list", "", here+"/blocks/"+b.Name()).URL
		t.add(linked(b.Name(), url), text(b.Count), outOf(b.InUse, b.Count), text(len(b.SubBlocks)), health(b.Degraded), upkeep(b.Maintenance))
		if url != "" && v.Count <= maxDrawn {
			drawn = append(drawn, c.reservedBlock(url, b.Name(), b.SubBlocks, v.Booking))
		}
	}
	sections := []section{{Title: "Resource topology", Table: t, Pager: pages}}
	if drawn != nil {
		sections = append(sections, section{Title: "Rack map", Map: drawn})
	}
	return sections
}

func showBlock(c *call) error {
	found, err := view.Find(c.State, c.Target)
	if err != nil {
		return err
	}
	b, up := found.Block, reservationURL(c.Project.ID, c.Zone, found.Reservation.Name)
	from, to, pages := c.paged("page", len(b.SubBlocks), racksPerPage)
	return c.show(page{Title: b.Name(), Badge: health(b.Degraded), Trail: []link{{found.Reservation.Name, up}}, Sections: []section{
		{Map: []mapBlock{c.reservedBlock(up+"/blocks/"+b.Name(), b.Name(), b.SubBlocks[from:to], found.View.Booking)}, Pager: pages},
	}})
}

func showSubBlock(c *call) error {
	found, err := view.Find(c.State, c.Target)
	if err != nil {
		return err
	}
	v, up := found.SubBlock, reservationURL(c.Project.ID, c.Zone, found.Reservation.Name)
	topologyID := func(level, name string) cell {
		return text(c.World.Global.TopologyID(c.Project.Organization, c.Zone, level, name))
	}
	t := newTable("Hosts", "", "Host ID", "Health", "Maintenance", "Instance", "Action")
	for _, name := range v.Share.Hosts {
		h, instance, action := v.SubBlock.Host(name), text("Idle"), cell{}
		switch in := c.State.InstanceOn(name); {
		case in == nil && found.View.Booking.HasJobs(v.SubBlock, name):
			instance = text("A scheduler's jobs")
		case in == nil:
		case in.Project != c.Project.ID || !c.Can("compute.instances.list"):
			instance = text(in.ID) // as much as the API shows of another project's
		default:
			if instance = text(in.Name); h.Fault == nil && c.World.Global.Allows(c.Caller, "compute.instances.update", c.Project) {
				action = linked("Report as faulty", c.projectURL("zones/"+c.Zone+"/instances/"+in.Name+"/report"))
			}
		}
		t.add(topologyID("host", name), health(h.Fault != nil), upcoming(view.UpcomingOn(v.SubBlock, h, found.View.Booking.Window.End)), instance, action)
	}
	return c.show(page{
		Title: v.Name(), Badge: health(v.Degraded), Trail: []link{{found.Reservation.Name, up}, {found.Block.Name(), up + "/blocks/" + found.Block.Name()}},
		Actions: offered(
			either(v.Maintenance.Hosts.Pending > 0, c.offer("compute.reservationSubBlocks.performMaintenance", "Start maintenance", c.r.URL.Path+"/maintain"), link{}),
			c.offer("compute.reservationSubBlocks.reportFaulty", "Report a fault", c.r.URL.Path+"/report")),
		Sections: []section{
			{Facts: []fact{{Name: "Sub-block ID", cell: topologyID("subBlock", v.SubBlock.Name)}, {Name: "Interconnect", cell: health(v.SubBlock.Interconnect.Fault != nil)}, {Name: "Maintenance", cell: upkeep(v.Maintenance)}}},
			{Title: "Hosts", Table: t},
		},
	})
}

func upcoming(u *view.Upcoming) cell {
	if u == nil {
		return cell{}
	}
	return cell{Text: either(u.Ongoing, "Ongoing since ", "Pending, from ") + when(u.Window.Start), Tone: either(u.Ongoing, "warn", "")}
}
