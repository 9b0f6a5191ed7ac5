package control

import (
	"context"
	"sync"
	"time"

	"github.com/berth/berth/internal/global"
	"github.com/berth/berth/internal/problem"
	"github.com/berth/berth/internal/record"
	"github.com/berth/berth/internal/store"
	"github.com/berth/berth/internal/timeline"
	"github.com/berth/berth/internal/webhook"
	"github.com/berth/berth/internal/zone"
)

// post puts a message in the outbox for each webhook that wants to hear what a decision did.
func (w *write) post(ctx context.Context, before, after *zone.State, changes []record.Change) error {
	hooks := w.world.Global.Webhooks()
	if len(hooks) == 0 {
		return nil
	}
	var messages []store.Message
	for _, news := range after.NewsSince(before, changes) {
		for _, hook := range hooks {
			if hook.Wants(news) {
				messages = append(messages, store.Message{Webhook: hook.Name, Created: Wall(), Payload: webhook.Payload(news)})
			}
		}
	}
	w.posted = w.posted || messages != nil
	return w.db.PutMessages(ctx, messages)
}

// Messages returns up to limit of the messages that have not reached a webhook, the next to be sent first.
func (a *Access) Messages(ctx context.Context, hook *global.Webhook, limit int) ([]store.Message, error) {
	return a.control.store.Messages(ctx, hook.Name, timeline.Forever, limit)
}

// RunOutbox sends messages until ctx ends. Each webhook has its own sender, so that a slow one holds up no other.
func (c *Control) RunOutbox(ctx context.Context) {
	var senders sync.WaitGroup
	defer senders.Wait()
	var sending sync.Map
	for ctx.Err() == nil {
		for _, hook := range c.Global().Webhooks() {
			if _, busy := sending.LoadOrStore(hook.Name, true); !busy {
				senders.Go(func() {
					defer sending.Delete(hook.Name)
					if err := c.send(ctx, hook.Name); err != nil && ctx.Err() == nil {
						c.cfg.Log.Error("the outbox could not be read", "webhook", hook.Name, "error", err)
					}
				})
			}
		}
		select {
		case <-ctx.Done():
		case <-c.posted:
		case <-time.After(time.Second):
		}
	}
}

// send tries each of a webhook's messages that is due. Claiming one first keeps other replicas from it.
func (c *Control) send(ctx context.Context, name string) error {
	for {
		messages, err := c.store.Messages(ctx, name, Wall(), 100)
		if len(messages) == 0 {
			return err
		}
		for _, m := range messages {
			hook, gone := c.Global().Webhook(name)
			if gone != nil {
				return nil //nolint:nilerr // its messages went with it
			}
			if mine, err := c.store.Claim(ctx, m, Wall().Add(3*webhook.Timeout)); err != nil {
				return err
			} else if !mine {
				continue
			}
			// An attempt is seen through at shutdown, or a message that had arrived would be sent again.
			ctx := context.WithoutCancel(ctx)
			if failure := webhook.Send(ctx, hook, m.ID, m.Payload); failure != nil {
				c.cfg.Log.Warn("a webhook's message did not arrive", "webhook", name, "id", m.ID, "attempts", m.Attempts+1, "error", failure)
				err = c.store.Postpone(ctx, m.ID, webhook.Retry(m.Attempts+1, Wall()), problem.Clip(failure.Error()))
			} else {
				err = c.store.Delivered(ctx, m.ID)
			}
			if err != nil {
				return err
			}
		}
	}
}
