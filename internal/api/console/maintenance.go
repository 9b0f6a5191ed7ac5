package console

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/base/shell"
	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/zone/model"
	"github.com/berth/berth/internal/wire/berthv1"
	"github.com/berth/berth/internal/wire/client"
	"github.com/berth/berth/internal/wire/gce"
)

func maintenanceURL(m berthv1.Maintenance) string { return client.Path("/maintenance", m.Zone, m.ID) }

func listMaintenance(c *call, all []berthv1.Maintenance) error {
	t := newTable("Maintenance", "None is pending or ongoing.", "ID", "Zone", "Status", "Start", "End", "Hosts", "Bookings hit", "Actions")
	for _, m := range all {
		var hit []string
		for _, b := range m.Touches {
			hit = append(hit, b.Project+"/"+b.Name)
		}
		t.add(linked(m.ID, maintenanceURL(m)), text(m.Zone), badge(m.Status), text(c.stamp(m.StartTime)), text(c.stamp(m.EndTime)),
			text(problem.Clip(m.Hosts)), text(cmp.Or(few(hit), "None")), choices(c.offerCancel(m)))
	}
	return c.show(page{
		Title: "Maintenance", Sections: []section{c.browse(t)},
		Actions: offered(c.offer("berth.maintenance.update", "Schedule maintenance", "/maintenance/new")),
	})
}

func (c *call) offerCancel(m berthv1.Maintenance) link {
	return c.offer("berth.maintenance.update", either(m.OngoingHosts > 0, "End now", "Cancel"), maintenanceURL(m)+"/cancel")
}

func findMaintenance(c *call) (berthv1.Maintenance, error) {
	all, err := fetchList[berthv1.Maintenance](c, operator("maintenance"), berthv1.InZone{Zone: c.Zone})
	if i := slices.IndexFunc(all, func(m berthv1.Maintenance) bool { return m.ID == c.r.PathValue("name") }); i >= 0 {
		return all[i], nil
	}
	return berthv1.Maintenance{}, cmp.Or(err, problem.New(problem.KindNotFound, "There is no such maintenance. It may be over, or cancelled."))
}

func showMaintenance(c *call, m berthv1.Maintenance) error {
	t := newTable("Bookings hit", "No booking has these hosts then.", "Booking", "Hosts hit", "Of", "Start", "End")
	for _, b := range m.Touches {
		url := either(b.Kind == string(model.ReservationHolder), reservationURL(b.Project, b.Zone, b.Name), "")
		t.add(linked(b.Project+"/"+b.Name, url), text(b.Touched), text(b.Count), text(c.stamp(b.StartTime)), text(cmp.Or(c.stamp(b.EndTime), "Never")))
	}
	facts := given([]fact{
		textFact("Zone", m.Zone),
		textFact("Start", c.stamp(m.StartTime)),
		textFact("End", c.stamp(m.EndTime)),
		textFact("Type", badge(m.Type).Text),
		textFact("Reasons", strings.Join(m.Reasons, ", ")),
		textFact("Hosts", problem.Clip(m.Hosts)),
		textFact("Progress", fmt.Sprintf("%d ongoing, %d pending", m.OngoingHosts, m.PendingHosts)),
		textFact("Interconnects", few(m.Interconnects)),
	})
	return c.show(page{
		Title: m.ID, Badge: badge(m.Status), Trail: []link{{"Maintenance", "/maintenance"}}, Actions: offered(c.offerCancel(m)),
		Sections: []section{{Facts: facts}, c.pagedTable("Bookings hit", "page", t)},
	})
}

func cancelMaintenance(c *call) error {
	id := c.r.PathValue("name")
	f := &form{
		Title: "Cancel maintenance " + id, Submit: "Cancel maintenance", Danger: true, Back: "/maintenance",
		Intro: "What is pending is dropped, and what is ongoing ends now.",
		Base:  "berth maintenance cancel " + shell.Join(id) + " --zone=" + c.Zone,
	}
	return c.run(f, func(s *sender) error { return s.delete(operator("zones", c.Zone, "maintenance", id)) })
}

func (c *call) maintenanceFields() []*field {
	start := c.inDays(7)
	reasons, _ := gce.CheckEnum[gce.UpcomingMaintenance]("maintenanceReasons", "")
	return []*field{
		c.timeField("startTime", "Start", "--start", start),
		c.timeField("endTime", "End", "--end", start.Add(timeline.Day/6)),
		{Name: "type", Label: "Type", Kind: "select", Flag: "--type", Values: value(model.Scheduled), Options: options(model.Scheduled, model.Unscheduled)},
		{Name: "reasons", Label: "Reason", Kind: "select", Flag: "--reasons", Values: value("PLANNED_UPDATE"), Options: options(reasons...)},
	}
}

// scheduleMaintenance is about the rack that the URL names or, with none, asks what to maintain.
func scheduleMaintenance(c *call) error {
	f := &form{
		Title: "Schedule maintenance", Submit: "Schedule", Asks: true, Back: "/maintenance", Base: "berth maintenance schedule",
		Intro: "Hosts stay with their holders. Maintenance of a sub-block or a block covers its interconnects too.", Fields: c.maintenanceFields(),
	}
	rack := ""
	if c.Zone == "" {
		f.Fields = slices.Insert(f.Fields, 0,
			zoneField(c.zonesWithHosts()),
			&field{Name: "hosts", Label: "Hosts", Flag: "--hosts", apiNames: []string{"host"}, Hint: hostsHint},
			&field{Name: "subBlock", Label: "Or a sub-block", Flag: "--sub-block"},
			&field{Name: "block", Label: "Or a block", Flag: "--block"})
	} else if sb, err := findRack(c); err != nil {
		return err
	} else {
		rack, f.Title, f.Back = sb.Name, f.Title+" of "+sb.Name, rackURL(c.Zone, sb.Pool, "", sb.Name)
		f.Base += " --zone=" + c.Zone + " --sub-block=" + shell.Join(sb.Name)
	}
	return c.run(f, func(s *sender) error {
		var m berthv1.Maintenance
		err := s.exchange(operator("zones", cmp.Or(c.Zone, f.text("zone")), "maintenance"), berthv1.MaintenancePlan{
			Hosts: strings.Fields(f.text("hosts")), SubBlock: cmp.Or(rack, f.text("subBlock")), Block: f.text("block"),
			Type: f.text("type"), Reasons: strings.Fields(f.text("reasons")),
			StartTime: gce.UTC(f.time("startTime")), EndTime: gce.UTC(f.time("endTime")),
		}, &m)
		s.To = c.ifReadable("berth.maintenance.list", maintenanceURL(m))
		return err
	})
}

func (c *call) zonesWithHosts() []string {
	return slices.DeleteFunc(c.World.ZoneNames(), func(name string) bool { return !c.World.Zone(name).HasHosts() })
}
