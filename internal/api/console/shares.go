package console

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/berth/berth/internal/base/shell"
	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/zone/model"
	"github.com/berth/berth/internal/wire/berthv1"
	"github.com/berth/berth/internal/wire/client"
)

func (c *call) projectTabs() []tab {
	return either(c.Can("berth.tenants.get"), c.tabs(link{"Projects", "/projects"}, link{"Fair shares", "/shares"}), nil)
}

func limitInWords(n *int) cell {
	if n == nil {
		return text("No limit")
	}
	return text(amount(float64(*n), 0))
}

// showShares puts on one page all that bounds who gets how much.
func showShares(c *call, organizations []berthv1.Organization) error {
	p := page{Title: "Projects", Tabs: c.projectTabs()}
	if c.Can(readsFleet) {
		pools, err := fetchList[berthv1.Pool](c, operator("pools"), nil)
		if err != nil {
			return err
		}
		p.Sections = append(p.Sections, c.pagedTable("Pools", "pools", c.poolShares(pools)))
	}
	p.Sections = append(p.Sections,
		c.pagedTable("Organizations", "organizations", c.organizationShares(organizations)),
		c.pagedTable("Projects", "projects", c.projectShares()))
	if c.Can("berth.bookings.list") {
		p.Sections = append(p.Sections, c.pagedTable("Who has booked the most", "people", c.personShares()))
	}
	return c.show(p)
}

func (c *call) poolShares(pools []berthv1.Pool) *table {
	t := newTable("Pools", "There are no hosts yet.", "Pool", "Zone", "Bookable", "Horizon", "Longest booking", "Late cancelling", "Actions")
	for _, p := range pools {
		s, edit := p.Settings, c.offer(updatesFleet, "Edit", poolURL(p.Zone, model.PoolFor(p.MachineType))+"/settings")
		bookable := text(fmt.Sprint(*s.BookablePercent, "%"))
		t.add(text(p.MachineType), text(p.Zone), bookable, text(s.Horizon), text(s.LongestBooking), text(s.LateCancel), choices(edit))
	}
	return t
}

func (c *call) organizationShares(all []berthv1.Organization) *table {
	t := newTable("Organizations", "There are no projects yet.", "Organization", "Quota", "Monthly GPU-hours", "Actions")
	for _, o := range all {
		l, edit := cmp.Or(o.Limits, &berthv1.SharedLimits{}), c.offer(updatesTenants, "Edit", client.Path("/organizations", o.Name, "limits"))
		t.add(text(o.Name), text(quotaInWords(l.Hosts)), limitInWords(l.MonthlyGPUHours), choices(edit))
	}
	return t
}

func (c *call) projectShares() *table {
	t := newTable("Projects", "There are no projects yet.", "Project", "Organization", "Quota", "Hosts for one person", "Monthly GPU-hours", "Actions")
	for p := range c.World.Global.Projects() {
		l, edit := p.Limits, c.offer(updatesTenants, "Edit", "/projects/"+p.ID+"/settings/limits")
		t.add(text(p.ID), text(p.Organization), text(quotaInWords(l.Hosts)), limitInWords(l.HostsPerPerson), limitInWords(l.MonthlyGPUHours), choices(edit))
	}
	return t
}

// personShares ranks people by what they have booked of the next 30 days.
func (c *call) personShares() *table {
	type holder struct{ person, project string }
	month := timeline.Window{Start: c.Now, End: c.Now.Add(30 * timeline.Day)}
	bookings, gpuHours := map[holder]int{}, map[holder]float64{}
	for _, z := range c.zones() {
		for r := range z.Reservations("", "") {
			if b := z.BookingOf(r); personOf(b.Booker) != "" && b.Window.Overlaps(month) {
				h := holder{personOf(b.Booker), r.Project}
				bookings[h]++
				gpuHours[h] += float64(r.Count*r.Machine.GPUs) * timeline.Hours(b.Window.Within(month).Milliseconds())
			}
		}
	}
	most := func(a, b holder) int {
		return cmp.Or(cmp.Compare(gpuHours[b], gpuHours[a]), cmp.Compare(a.person, b.person), cmp.Compare(a.project, b.project))
	}
	t := newTable("People", "No person has a booking in the next 30 days.", "Person", "Project", "Bookings", "GPU-hours in the next 30 days")
	for _, h := range slices.SortedFunc(maps.Keys(bookings), most) {
		t.add(text(h.person), text(h.project), text(bookings[h]), text(hours(gpuHours[h])))
	}
	return t
}

func findOrganization(c *call) (berthv1.Organization, error) {
	return findIn(c, "organizations", func(o berthv1.Organization) bool { return o.Name == c.r.PathValue("organization") })
}

func editSharedLimits(c *call, o berthv1.Organization) error {
	f := &form{
		Title: "Limits of " + o.Name, Submit: "Save", Back: "/shares", Base: "berth organizations set-quota " + shell.Join(o.Name),
		Intro: "They hold over all of its projects together. What is already booked stays.", Fields: c.quotaFields(*cmp.Or(o.Limits, &berthv1.SharedLimits{})),
	}
	f.guard()
	return c.run(f, func(s *sender) error { return s.patch(operator("organizations", o.Name, "limits"), f.quotas()) })
}
