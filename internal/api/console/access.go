package console

import (
	"cmp"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/base/shell"
	"github.com/berth/berth/internal/core/iam"
	"github.com/berth/berth/internal/wire/berthv1"
	"github.com/berth/berth/internal/wire/client"
)

func (c *call) showAccessPage(s section, actions ...link) error {
	tabs := c.tabs(link{"Members", "/access"}, link{"Tokens", "/access/tokens"}, link{"Roles", "/access/roles"}, link{"Managed services", "/access/services"})
	return c.show(page{Title: "Access", Tabs: tabs, Actions: offered(actions...), Sections: []section{s}})
}

func showAccess(c *call, roles section) error {
	roles.Text = "A role that is granted here holds in every project. A team's own are in its project's settings."
	return c.showAccessPage(roles)
}

func listTokens(c *call, tokens []berthv1.Token) error {
	t := newTable("Tokens", "No token has been issued.", "Member", "Description", "ID", "Created", "Expires", "State", "Actions")
	for _, token := range slices.Backward(tokens) {
		revoke := c.offerIf(token.State == "ACTIVE", updatesAccess, "Revoke", client.Path("/access/tokens", token.ID, "revoke"))
		t.add(text(token.Member), text(token.Description), text(token.ID), text(c.stamp(token.CreateTime)), text(c.stamp(token.ExpireTime)),
			badge(token.State), choices(revoke))
	}
	return c.showAccessPage(c.browse(t), c.offer(updatesAccess, "Create token", "/access/tokens/new"))
}

func principalField() *field {
	return &field{Name: "member", Label: "Member", Required: true, Flag: "NAME", Off: "MEMBER", Hint: "user:EMAIL or serviceAccount:EMAIL."}
}

func createToken(c *call) error {
	f := &form{
		Title: "Create a token", Submit: "Create", Back: "/access/tokens", Base: "berth tokens create",
		Intro: "Its holder acts as the member, with that one's roles.", Fields: []*field{
			principalField(), descriptionField(""),
			{Name: "lifetime", Label: "Lifetime", Required: true, Flag: "--lifetime", Values: value("90d")},
		},
	}
	return c.run(f, func(s *sender) error {
		var token berthv1.Token
		spec := berthv1.NewToken{Member: asMember(f.text("member")), Description: f.text("description"), Lifetime: f.text("lifetime")}
		err := s.exchange(operator("tokens"), spec, &token)
		s.reveal("The token of "+token.Member, token.Token)
		return err
	})
}

func revokeToken(c *call) error {
	id := c.r.PathValue("name")
	f := &form{Title: "Revoke " + id, Submit: "Revoke", Danger: true, Back: "/access/tokens", Base: "berth tokens revoke " + shell.Join(id)}
	if t := c.World.Global.Token(id); t != nil {
		f.Intro = "This token of " + t.Member + " stops working at once, and every browser that signed in with it is signed out."
	}
	return c.run(f, func(s *sender) error { return s.delete(operator("tokens", id)) })
}

func listRoles(c *call, roles []berthv1.Role) error {
	t := newTable("Roles", "", "Role", "For", "Permissions", "Actions")
	for _, r := range roles {
		which := "?name=" + url.QueryEscape(r.Name)
		purpose, edit := sentence(purposes[r.Name]), "Copy"
		if r.Custom {
			purpose, edit = few(r.Permissions), "Edit"
		}
		t.add(text(r.Name), text(purpose), text(len(r.Permissions)), choices(
			c.offer(updatesAccess, edit, "/access/roles/edit"+which),
			c.offerIf(r.Custom, updatesAccess, "Delete", "/access/roles/delete"+which)))
	}
	return c.showAccessPage(c.browse(t), c.offer(updatesAccess, "Create role", "/access/roles/edit"))
}

func roleID(name string) string { return strings.TrimPrefix(name, "roles/") }

// editRole changes the custom role that the URL names, or creates one, which starts as a predefined role if it names that.
func editRole(c *call) error {
	permissions := &field{Name: "permissions", Label: "Permissions", Kind: "checkboxes", Flag: "--permissions", Options: options(iam.Permissions()...)}
	id := &field{Name: "name", Label: "Role ID", Required: true, Flag: "NAME", Off: "ID", Hint: "Letters, digits, hyphens and underscores."}
	f := &form{Title: "Create a role", Submit: "Save", Back: "/access/roles", Base: "berth roles create", Fields: []*field{id, permissions}}
	edited := ""
	if r := c.World.Global.Role(c.r.URL.Query().Get("name")); r != nil {
		permissions.Values = r.Permissions
		if iam.Predefined()[r.Name] == nil {
			edited, f.Title, f.Base, f.Fields = r.Name, "Edit "+r.Name, f.Base+" "+roleID(r.Name), f.Fields[1:]
			f.guard()
		}
	}
	return c.run(f, func(s *sender) error {
		name := roleID(cmp.Or(edited, f.text("name")))
		if edited == "" && c.World.Global.Role("roles/"+name) != nil {
			return problem.Invalid("name", name, "There is a role of that name.")
		}
		return s.put(operator("roles", name), berthv1.Role{Permissions: permissions.Values})
	})
}

func deleteRole(c *call) error {
	id := roleID(c.r.URL.Query().Get("name"))
	f := &form{Title: "Delete roles/" + id, Submit: "Delete", Danger: true, Back: "/access/roles", Base: "berth roles delete " + shell.Join(id)}
	return c.run(f, func(s *sender) error { return s.delete(operator("roles", id)) })
}

func listServices(c *call, services []berthv1.Service) error {
	t := newTable("Managed services", "There are none. One may run instances only in reservations that are shared with services.", "Name", "Member", "Actions")
	for _, s := range services {
		t.add(text(s.Name), text(s.Member), choices(c.offer(updatesAccess, "Unregister", "/access/services/delete?member="+url.QueryEscape(s.Member))))
	}
	return c.showAccessPage(c.browse(t), c.offer(updatesAccess, "Register service", "/access/services/new"))
}

func registerService(c *call) error {
	f := &form{Title: "Register a managed service", Submit: "Register", Back: "/access/services", Base: "berth services register", Fields: []*field{
		principalField(),
		{Name: "name", Label: "Name", Required: true, Flag: "--name", Hint: "What its use shows as on a reservation."},
	}}
	return c.run(f, func(s *sender) error {
		return s.post(operator("services"), berthv1.Service{Member: asMember(f.text("member")), Name: f.text("name")})
	})
}

func unregisterService(c *call) error {
	member := c.r.URL.Query().Get("member")
	f := &form{
		Title: "Unregister " + member, Submit: "Unregister", Danger: true, Back: "/access/services",
		Intro: "It becomes an ordinary member.", Base: "berth services unregister " + shell.Join(member),
	}
	return c.run(f, func(s *sender) error {
		return s.send(http.MethodDelete, operator("services"), berthv1.Service{Member: member})
	})
}
