package console

import (
	"net/url"

	"github.com/berth/berth/internal/base/hostlist"
	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/base/shell"
	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/zone/model"
	"github.com/berth/berth/internal/core/zone/state"
	"github.com/berth/berth/internal/core/zone/view"
	"github.com/berth/berth/internal/wire/berthv1"
	"github.com/berth/berth/internal/wire/gce"
)

func (c *call) fleetTabs() []tab {
	return c.tabs(link{"Hardware", "/fleet"}, link{"Closures", "/fleet/closures"})
}

func closureTable(empty string) *table {
	return newTable("Closed hosts", empty, "Hosts", "Zone", "Kind", "From", "Until", "Reason", "Actions")
}

func listClosures(c *call) error {
	s := fromEveryZone(c, "", "page", closureTable("No host is closed, now or later."), view.Closures, c.closureRow)
	s.Text = "Closed hosts are not sold for those times, and bookings are planned round them. A scheduler's closure goes when its cause does."
	actions := offered(c.offer(updatesFleet, "Close hosts for a time", "/fleet/close"))
	return c.show(page{Title: "Fleet", Tabs: c.fleetTabs(), Actions: actions, Sections: []section{s}})
}

func (c *call) closureRow(z *state.State, closure model.Closure) []cell {
	hosts, until := hostlist.Compress(closure.Hosts), "While it lasts"
	if end := closure.Windows[0].End; end != timeline.Forever && closure.Kind != model.Paused {
		until = c.when(end)
	}
	if later := len(closure.Windows) - 1; later > 0 {
		until += ", and " + plural(later, "later time")
	}
	var action link
	switch string(closure.Kind) {
	case string(model.DatedDrain):
		drain := url.Values{"hosts": {hosts}, "from": {gce.UTC(closure.Windows[0].Start)}}
		action = c.offer(updatesFleet, "Lift", "/fleet/"+z.Name+"/closures/lift?"+drain.Encode())
	case berthv1.ClosedUnknown:
		action = c.offer(updatesFleet, "End it", "/fleet/"+z.Name+"/closures/drop?name="+url.QueryEscape(closure.Name))
	}
	return []cell{
		text(hosts), text(z.Name), text(badge(string(closure.Kind)).Text),
		text(c.when(closure.Windows[0].Start)), text(until), text(c.local(view.ClosureAdvice(&closure))), choices(action),
	}
}

func closeHosts(c *call) error {
	f := &form{
		Title: "Close hosts for a time", Submit: "Close", Asks: true, Back: "/fleet/closures", Base: "berth fleet drain",
		Intro: "They are sold before and after. This keeps only bookings off them; maintenance keeps the batch queue off too.",
		Fields: []*field{
			zoneField(c.zonesWithHosts()),
			{Name: "hosts", Label: "Hosts", Required: true, Flag: "NAME", apiNames: []string{"host"}, Hint: hostsHint},
			c.timeField("from", "From", "--from", c.inDays(7), "startTime"),
			c.timeField("until", "Until", "--until", c.inDays(14), "endTime"),
			reasonField("Only operators read it."),
		},
	}
	return c.run(f, func(s *sender) error {
		s.sayf("%s is closed %s.", f.text("hosts"), c.span(timeline.Window{Start: f.time("from"), End: f.time("until")}))
		return s.post(operator("zones", f.text("zone"), "drain"), berthv1.Drain{
			Hosts: value(f.text("hosts")), StartTime: gce.UTC(f.time("from")), EndTime: gce.UTC(f.time("until")), Reason: f.text("reason"),
		})
	})
}

func liftDrain(c *call) error {
	hosts, from := c.r.URL.Query().Get("hosts"), c.r.URL.Query().Get("from")
	f := &form{
		Title: "Lift the drain of " + problem.Clip(hosts), Submit: "Lift", Back: "/fleet/closures",
		Intro: "They are sold again for the dates that begin at " + c.stamp(from) + ". Their other drains stay.",
		Base:  "berth fleet closures lift " + shell.Join(hosts) + " --from=" + shell.Join(from) + " --zone=" + c.Zone,
	}
	return c.run(f, func(s *sender) error {
		return s.post(operator("zones", c.Zone, "closures", "lift"), berthv1.DrainLift{Hosts: value(hosts), StartTime: from})
	})
}

func dropClosure(c *call) error {
	name := c.r.URL.Query().Get("name")
	f := &form{
		Title: "End the scheduler's reservation for " + name, Submit: "End it", Danger: true, Back: "/fleet/closures",
		Intro: "Berth has no such booking. The scheduler ends the reservation at the sync's next pass, and stops its jobs.",
		Base:  "berth fleet closures drop " + shell.Join(name) + " --zone=" + c.Zone,
	}
	return c.run(f, func(s *sender) error {
		return s.post(operator("zones", c.Zone, "closures", "drop"), berthv1.ClosureDrop{Name: name})
	})
}
