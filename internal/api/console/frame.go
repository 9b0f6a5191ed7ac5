package console

import (
	"cmp"
	"net/url"
	"slices"
	"strings"

	"github.com/berth/berth/internal/api/auth"
)

// frame is what surrounds every page.
type frame struct {
	User, Project, Clock, Here string
	Projects                   []string
	Nav                        []tab
	CanSignOut, CanMoveClock   bool
}

type framed struct {
	page
	Frame frame
}

func (c *call) frame() (f frame) {
	if c.Access == nil {
		return f
	}
	g := c.World.Global
	f.User = c.Caller.Name()
	f.Here = c.r.URL.RequestURI()
	f.CanSignOut = auth.Credential(c.r) != ""
	if c.control.Sandbox() {
		f.Clock, f.CanMoveClock = when(c.Now), c.Can("berth.system.setClock")
	}
	for _, p := range g.VisibleProjects(c.Caller) {
		f.Projects = append(f.Projects, p.ID)
	}
	if cookie, err := c.r.Cookie(projectCookie); c.Project != nil {
		f.Project = c.Project.ID
	} else if err == nil && slices.Contains(f.Projects, cookie.Value) {
		f.Project = cookie.Value
	} else {
		f.Project = cmp.Or(f.Projects...)
	}
	for _, item := range [][3]string{
		{"Reservations", "/projects/" + f.Project + "/reservations", "compute.reservations.list"},
		{"Calendar", "/projects/" + f.Project + "/calendar", "compute.advice.calendarMode"},
		{"Approvals", "/approvals", "berth.requests.list"}, {"Fleet", "/fleet", "berth.fleet.get"}, {"Audit", "/audit", "berth.audit.list"},
	} {
		if g.Allows(c.Caller, item[2], g.Project(f.Project)) && !strings.Contains(item[1], "//") {
			current := strings.HasPrefix(c.r.URL.Path, item[1]) || item[0] == "Reservations" && strings.Contains(c.r.URL.Path, "reservations")
			f.Nav = append(f.Nav, tab{link{item[0], item[1]}, current})
		}
	}
	return f
}

// home goes to the picked project's reservations, or to whatever else the caller may see.
func home(c *call) error {
	f, g := c.frame(), c.World.Global
	if project := cmp.Or(c.r.FormValue("project"), f.Project); project != "" {
		tab := "/reservations"
		if p := g.Project(project); !g.Allows(c.Caller, "compute.reservations.list", p) && g.Allows(c.Caller, "compute.futureReservations.list", p) {
			tab = "/future-reservations"
		}
		return c.redirect("/projects/"+url.PathEscape(project)+tab, nil)
	}
	if c.Can("berth.tenants.update") {
		return c.show(page{Title: "Welcome to Berth", Sections: []section{{
			Text:    "There are no projects yet. Import your hosts, and create one:",
			Command: "berth fleet import fleet.csv\nberth projects create team-a",
		}}})
	}
	return c.show(page{Title: "Welcome to Berth", Sections: []section{{Text: "You hold no role in any project. Ask an operator to give you one."}}})
}
