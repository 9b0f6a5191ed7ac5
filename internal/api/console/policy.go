package console

import (
	"net/url"
	"slices"
	"strings"

	"github.com/berth/berth/internal/base/shell"
	"github.com/berth/berth/internal/core/iam"
	"github.com/berth/berth/internal/wire/berthv1"
	"github.com/berth/berth/internal/wire/client"
)

// policyHolder is what roles are granted on: a reservation or a part of one, a project, an organization or the installation.
type policyHolder struct {
	name, page string
	// path is the policy's in Berth's API, or the reservation's in Google's.
	path string
	// command has a %s for add or remove.
	command, permission       string
	reservation, installation bool
}

const bindingVerb = " %s-iam-policy-binding"

// reservedPart returns the reservation, block or sub-block that the URL names.
func (c *call) reservedPart() policyHolder {
	at := c.Target
	h := policyHolder{name: at.Reservation, page: reservationURL(c.Project.ID, c.Zone, url.PathEscape(at.Reservation)), reservation: true}
	h.path = c.compute(c.Zone, "reservations", at.Reservation)
	collection, group, flags := "reservations", "", ""
	if at.Block != "" {
		collection, group, flags = "reservationBlocks", " blocks", " --block-name="+shell.Join(at.Block)
		h.name, h.page, h.path = at.Block, client.Path(h.page, "blocks", at.Block), client.Path(h.path, collection, at.Block)
	}
	if at.SubBlock != "" {
		collection, group, flags = "reservationSubBlocks", " sub-blocks", flags+" --sub-block-name="+shell.Join(at.SubBlock)
		h.name, h.page, h.path = at.SubBlock, client.Path(h.page, "sub-blocks", at.SubBlock), client.Path(h.path, collection, at.SubBlock)
	}
	h.command = c.command("compute reservations"+group+bindingVerb, at.Reservation) + flags
	h.permission = "compute." + collection + ".setIamPolicy"
	return h
}

// showWithRoles ends the page of a reservation, block or sub-block with its roles, if the caller may read them.
func (c *call) showWithRoles(p page) error {
	if h := c.reservedPart(); c.Can(strings.Replace(h.permission, ".set", ".get", 1)) {
		roles, err := c.policySection(h)
		if err != nil {
			return err
		}
		p.Sections = append(p.Sections, roles)
	}
	return c.show(p)
}

// policyHolder returns the one that the URL names.
func (c *call) policyHolder() policyHolder {
	switch organization := c.r.PathValue("organization"); {
	case c.Target.Reservation != "":
		return c.reservedPart()
	case c.Project != nil:
		return policyHolder{
			name: c.Project.ID, page: c.projectURL("settings"), path: operator("projects", c.Project.ID, "policy"),
			command: "berth projects" + bindingVerb + " " + c.Project.ID, permission: "resourcemanager.projects.setIamPolicy",
		}
	case organization != "":
		return policyHolder{
			name: organization, page: client.Path("/organizations", organization), path: operator("organizations", organization, "policy"),
			command: "berth organizations" + bindingVerb + " " + shell.Join(organization), permission: updatesAccess,
		}
	}
	return policyHolder{
		name: "the installation", page: "/access", path: operator("policy"),
		command: "berth iam" + bindingVerb, permission: updatesAccess, installation: true,
	}
}

func (h policyHolder) commandTo(verb string) string { return strings.Replace(h.command, "%s", verb, 1) }

func (c *call) policyOf(h policyHolder) (berthv1.Policy, error) {
	return fetch[berthv1.Policy](c, h.path+either(h.reservation, "/getIamPolicy", ""), nil)
}

// changePolicy writes back what it has read. The etag has that refused if another has written between.
func (c *call) changePolicy(s *sender, h policyHolder, change func([]berthv1.Binding) []berthv1.Binding) error {
	p, err := c.policyOf(h)
	if err != nil {
		return err
	}
	if p.Bindings = change(p.Bindings); h.reservation {
		return s.exchange(h.path+"/setIamPolicy", map[string]berthv1.Policy{"policy": p}, nil)
	}
	return s.put(h.path, p)
}

func (c *call) policySection(h policyHolder) (section, error) {
	p, err := c.policyOf(h)
	t := newTable("Roles", "Nobody holds a role on "+h.name+" itself.", "Member", "Role", "Actions")
	for _, b := range p.Bindings {
		for _, member := range b.Members {
			revoke := h.page + "/revoke?" + url.Values{"member": {member}, "role": {b.Role}}.Encode()
			t.add(text(member), text(b.Role), choices(c.offer(h.permission, "Revoke", revoke)))
		}
	}
	s := c.pagedTable("Roles", "roles", t)
	s.Actions = offered(c.offer(h.permission, "Grant a role", h.page+"/grant"))
	return s, err
}

// findRoles returns who holds which role on what the URL names.
func findRoles(c *call) (section, error) { return c.policySection(c.policyHolder()) }

// purposes says what the predefined roles are for.
var purposes = map[string]string{
	"roles/owner":                           "books, and manages the project's members",
	"roles/viewer":                          "reads everything",
	"roles/compute.admin":                   "books, and runs instances",
	"roles/compute.viewer":                  "reads bookings and instances",
	"roles/compute.instanceAdmin.v1":        "runs instances on what is booked",
	"roles/compute.futureReservationAdmin":  "makes and cancels requests",
	"roles/compute.futureReservationUser":   "makes requests",
	"roles/compute.futureReservationViewer": "reads requests",
	"roles/berth.operator":                  "does everything",
	"roles/berth.agent":                     "for syncs and monitoring",
}

func grantRole(c *call) error {
	h := c.policyHolder()
	role := &field{Name: "role", Label: "Role", Kind: "select", Required: true, Flag: "--role"}
	role.Values = value(either(h.installation, "roles/viewer", "roles/compute.admin"))
	for _, r := range c.World.Global.Roles() {
		if h.installation || !slices.ContainsFunc(r.Permissions, iam.IsGlobal) {
			label := r.Name
			if purpose := purposes[r.Name]; purpose != "" {
				label += ": " + purpose
			}
			role.Options = append(role.Options, option{r.Name, label})
		}
	}
	f := &form{Title: "Grant a role on " + h.name, Submit: "Grant", Back: h.page, Base: h.commandTo("add"), Fields: []*field{
		{Name: "member", Label: "Member", Required: true, Flag: "--member", Hint: "user:EMAIL, group:NAME or serviceAccount:EMAIL."},
		role,
	}}
	return c.run(f, func(s *sender) error {
		granted := berthv1.Binding{Role: f.text("role"), Members: value(asMember(f.text("member")))}
		return c.changePolicy(s, h, func(old []berthv1.Binding) []berthv1.Binding { return append(old, granted) })
	})
}

func revokeRole(c *call) error {
	h, member, role := c.policyHolder(), c.r.URL.Query().Get("member"), c.r.URL.Query().Get("role")
	f := &form{
		Title: "Revoke a role on " + h.name, Submit: "Revoke", Danger: true, Back: h.page,
		Intro: member + " loses " + role + " at once.", Base: h.commandTo("remove") + " --member=" + shell.Join(member) + " --role=" + shell.Join(role),
	}
	return c.run(f, func(s *sender) error {
		return c.changePolicy(s, h, func(bindings []berthv1.Binding) []berthv1.Binding {
			for i, b := range bindings {
				bindings[i].Members = slices.DeleteFunc(b.Members, func(m string) bool { return b.Role == role && m == member })
			}
			return slices.DeleteFunc(bindings, func(b berthv1.Binding) bool { return len(b.Members) == 0 })
		})
	})
}

func showOrganization(c *call, roles section) error {
	roles.Text = "A role that is granted here holds in every project of the organization."
	return c.show(page{Title: c.r.PathValue("organization"), Trail: []link{{"Projects", "/projects"}}, Sections: []section{roles}})
}
