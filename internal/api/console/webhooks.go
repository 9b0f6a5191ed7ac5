package console

import (
	"cmp"
	"strings"

	"github.com/berth/berth/internal/base/shell"
	"github.com/berth/berth/internal/core/zone/view"
	"github.com/berth/berth/internal/wire/berthv1"
	"github.com/berth/berth/internal/wire/client"
)

const updatesWebhooks = "berth.webhooks.update"

func webhookURL(name string) string { return client.Path("/webhooks", name) }

func allOr(chosen []string) string { return cmp.Or(strings.Join(chosen, ", "), "All") }

func listWebhooks(c *call, hooks []berthv1.Webhook) error {
	t := newTable("Webhooks", "There are none. One posts each event, signed, to an address of yours.", "Name", "URL", "Events", "Projects", "State")
	for _, w := range hooks {
		t.add(linked(w.Name, webhookURL(w.Name)), text(w.URL), text(allOr(w.Events)), text(allOr(w.Projects)), badge(w.State))
	}
	return c.show(page{Title: "Webhooks", Actions: offered(c.offer(updatesWebhooks, "Create webhook", "/new-webhook")), Sections: []section{c.browse(t)}})
}

func showWebhook(c *call, w berthv1.Webhook) error {
	waiting, err := fetchList[berthv1.Delivery](c, operator("webhooks", w.Name, "deliveries"), nil)
	if err != nil {
		return err
	}
	t := newTable("Messages that have not arrived", "Every message has arrived.", "Event", "About", "Created", "Attempts", "Next attempt", "Failure")
	for _, d := range waiting {
		about := strings.Trim(d.Event.Data.Project+"/"+d.Event.Data.Name, "/")
		t.add(text(d.Event.Type), text(about), text(c.stamp(d.CreateTime)), text(d.Attempts), text(cmp.Or(c.stamp(d.NextTime), "None")), text(d.Failure))
	}
	here := webhookURL(w.Name)
	facts := given([]fact{
		textFact("URL", w.URL),
		textFact("Events", allOr(w.Events)),
		textFact("Projects", allOr(w.Projects)),
		textFact("Created", c.stamp(w.CreateTime)),
		textFact("Disabled since", c.stamp(w.DisableTime)),
		textFact("Throttled until", c.stamp(w.ThrottleEndTime)),
		textFact("Old secret signs until", c.stamp(w.OverlapEndTime)),
	})
	return c.show(page{
		Title: w.Name, Badge: badge(w.State), Trail: []link{{"Webhooks", "/webhooks"}},
		Actions: offered(
			c.offerIf(w.State != "ENABLED", updatesWebhooks, "Enable", here+"/enable"),
			c.offer(updatesWebhooks, "Rotate secret", here+"/rotate"),
			c.offer(updatesWebhooks, "Delete", here+"/delete")),
		Sections: []section{{Facts: facts}, c.pagedTable(t.Label, "page", t)},
	})
}

// sendForSecret makes a call that answers with a webhook's new secret.
func (s *sender) sendForSecret(path string, body any) error {
	var w berthv1.Webhook
	err := s.exchange(path, body, &w)
	s.To = webhookURL(w.Name)
	s.reveal("The secret that signs its messages", w.Secret)
	return err
}

func createWebhook(c *call) error {
	f := &form{Title: "Create a webhook", Submit: "Create", Back: "/webhooks", Base: "berth webhooks create", Fields: []*field{
		nameField(""),
		{Name: "url", Label: "URL", Kind: "url", Required: true, Flag: "--url", Hint: "Where its messages are posted."},
		{Name: "events", Label: "Events", Kind: "checkboxes", Flag: "--events", Options: options(view.EventTypes...), Hint: "With none chosen, it is told of all."},
		{Name: "projects", Label: "Projects", Flag: "--projects", Hint: "With commas between. With none, it is told of all."},
	}}
	return c.run(f, func(s *sender) error {
		return s.sendForSecret(operator("webhooks"), berthv1.Webhook{
			Name: f.text("name"), URL: f.text("url"), Events: f.field("events").Values, Projects: wordsOf(f.text("projects")),
		})
	})
}

// webhookForm starts a form about the call's webhook, and returns its path in the API.
func (c *call) webhookForm(verb string) (*form, string) {
	name := c.r.PathValue("name")
	f := &form{Title: sentence(verb) + " " + name, Submit: sentence(verb), Back: webhookURL(name), Base: "berth webhooks " + verb + " " + shell.Join(name)}
	return f, operator("webhooks", name)
}

func rotateSecret(c *call, _ berthv1.Webhook) error {
	f, path := c.webhookForm("rotate")
	f.Fields = []*field{{
		Name: "overlap", Label: "Overlap", Required: true, Flag: "--overlap", Values: value("1d"),
		Hint: "How long the old secret signs beside the new one, from 0 to 30d.",
	}}
	return c.run(f, func(s *sender) error {
		return s.sendForSecret(path+"/rotate", berthv1.SecretRotation{Overlap: f.text("overlap")})
	})
}

func enableWebhook(c *call, _ berthv1.Webhook) error {
	f, path := c.webhookForm("enable")
	f.Intro = "The messages that wait for it are sent again."
	return c.run(f, func(s *sender) error { return s.post(path+"/enable", nil) })
}

func deleteWebhook(c *call, _ berthv1.Webhook) error {
	f, path := c.webhookForm("delete")
	f.Intro, f.Danger = "The messages that wait for it go with it.", true
	return c.run(f, func(s *sender) error {
		s.To = "/webhooks"
		return s.delete(path)
	})
}

func findWebhook(c *call) (berthv1.Webhook, error) {
	return findIn(c, "webhooks", func(w berthv1.Webhook) bool { return w.Name == c.r.PathValue("name") })
}
