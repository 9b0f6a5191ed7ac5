package operator

import (
	"cmp"
	"encoding/json"
	"iter"

	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/global"
	"github.com/berth/berth/internal/state/control"
	"github.com/berth/berth/internal/state/store"
	"github.com/berth/berth/internal/state/webhook"
	"github.com/berth/berth/internal/wire/berthv1"
	"github.com/berth/berth/internal/wire/gce"
)

func webhookRoutes() []Route {
	return []Route{
		{get, "webhooks", "webhooks.list", "berth.webhooks.list", "List webhooks, without their secrets.", serveList(listWebhooks)},
		{post, "webhooks", "webhooks.create", "berth.webhooks.update", "Create a webhook, and show its secret this once.", serve(createWebhook)},
		{del, "webhooks/{name}", "webhooks.delete", "berth.webhooks.update", "Delete a webhook, with the messages that wait for it.", serve(deleteWebhook)},
		{post, "webhooks/{name}/rotate", "webhooks.rotate", "berth.webhooks.update", "Replace the secret, and show it once.", serve(rotateSecret)},
		{post, "webhooks/{name}/enable", "webhooks.enable", "berth.webhooks.update", "Resume a disabled or throttled webhook.", serve(enableWebhook)},
		{
			get, "webhooks/{name}/deliveries", "webhooks.deliveries", "berth.webhooks.list",
			"List up to 1,000 messages that have not arrived.", serveList(listDeliveries),
		},
	}
}

func listWebhooks(c *call, _ *berthv1.Empty) (iter.Seq[berthv1.Webhook], error) {
	return listOf(c.World.Global.Webhooks(), hook), nil
}

func createWebhook(c *call, in *berthv1.Webhook) (berthv1.Webhook, error) {
	if in.Secret != "" {
		return berthv1.Webhook{}, problem.Invalid("secret", "", "Berth makes the secret.")
	}
	if in.State != "" && in.State != "ENABLED" {
		return berthv1.Webhook{}, problem.Invalid("state", in.State, "A new webhook is ENABLED.")
	}
	if err := cmp.Or(webhook.CheckURL(in.URL), c.EnsureProjects(c.r.Context(), in.Projects...)); err != nil {
		return berthv1.Webhook{}, err
	}
	w := global.Webhook{Name: in.Name, URL: in.URL, Secret: webhook.NewSecret(), Events: in.Events, Projects: in.Projects}
	out, err := changeGlobal(c, hook, func(tx *global.Tx) (*global.Webhook, error) { return tx.CreateWebhook(w) })
	out.Secret = w.Secret
	return out, err
}

func deleteWebhook(c *call, _ *berthv1.Empty) (berthv1.Empty, error) {
	// A zone's write that is under way could otherwise leave a message for a later webhook of this name.
	return c.changeEverywhere(func(tx *control.Tx) error { return tx.Global.DeleteWebhook(c.r.PathValue("name")) })
}

func rotateSecret(c *call, in *berthv1.SecretRotation) (berthv1.Webhook, error) {
	overlap := timeline.Day
	if err := readDuration(&overlap, "overlap", in.Overlap); err != nil {
		return berthv1.Webhook{}, err
	}
	secret, wall := webhook.NewSecret(), control.Wall()
	out, err := changeGlobal(c, hook, func(tx *global.Tx) (*global.Webhook, error) {
		return tx.RotateWebhookSecret(c.r.PathValue("name"), secret, overlap, wall)
	})
	out.Secret = secret
	return out, err
}

func enableWebhook(c *call, _ *berthv1.Empty) (berthv1.Webhook, error) {
	return changeGlobal(c, hook, func(tx *global.Tx) (*global.Webhook, error) { return tx.EnableWebhook(c.r.PathValue("name")) })
}

func hook(w *global.Webhook) berthv1.Webhook {
	out := berthv1.Webhook{Name: w.Name, URL: w.URL, Events: w.Events, Projects: w.Projects, CreateTime: gce.UTC(w.Created), State: "ENABLED"}
	wall := control.Wall()
	switch {
	case w.Disabled != 0:
		out.State, out.DisableTime = "DISABLED", gce.UTC(w.Disabled)
	case w.ThrottledUntil > wall:
		out.State, out.ThrottleEndTime = "THROTTLED", gce.UTC(w.ThrottledUntil)
	}
	if old := w.Overlapping(wall); len(old) > 0 {
		out.OverlapEndTime = gce.UTC(old[len(old)-1].Expires)
	}
	return out
}

func listDeliveries(c *call, _ *berthv1.Empty) (out iter.Seq[berthv1.Delivery], err error) {
	w, err := c.World.Global.Webhook(c.r.PathValue("name"))
	if err != nil {
		return out, err
	}
	messages, err := c.Messages(c.r.Context(), w, 1000)
	return listOf(messages, func(m store.Message) berthv1.Delivery {
		d := berthv1.Delivery{ID: m.ID, CreateTime: gce.UTC(m.Created), Attempts: m.Attempts, Failure: m.Failure}
		d.NextTime = gce.UTC(w.NextAttempt(m.Due))
		_ = json.Unmarshal([]byte(m.Payload), &d.Event) // it was made from one
		return d
	}), err
}
