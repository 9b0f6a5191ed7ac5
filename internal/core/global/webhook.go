package global

import (
	"slices"
	"strings"
	"time"

	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/base/record"
	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/zone/view"
)

const (
	kindWebhook = "webhook"
	maxWebhooks = 100

	maxOverlap    = 30 * timeline.Day
	maxOldSecrets = 4
)

// Webhook is an address that is told of events.
type Webhook struct {
	Name string `json:"name"`
	URL  string `json:"url"`
	// Secret signs each message, so it is stored as it is.
	Secret string `json:"secret"`
	// Events and Projects narrow what it is told. Empty is everything.
	Events   []string      `json:"events,omitempty"`
	Projects []string      `json:"projects,omitempty"`
	Created  timeline.Time `json:"created"`

	// The times from here on are on the real clock, as its messages' are.

	// OldSecrets also sign each message, until they expire.
	OldSecrets []OldSecret `json:"oldSecrets,omitempty"`
	// Disabled is when the receiver said that it wants no more, or zero.
	Disabled timeline.Time `json:"disabled,omitempty"`
	// ThrottledUntil holds all of its messages back.
	ThrottledUntil timeline.Time `json:"throttledUntil,omitempty"`
}

// OldSecret is a secret that has been replaced.
type OldSecret struct {
	Secret  string        `json:"secret"`
	Expires timeline.Time `json:"expires"`
}

// Identity implements record.Record.
func (w *Webhook) Identity() (kind, key string) { return kindWebhook, w.Name }

// Redacted implements record.Redactor: a URL often holds a secret too.
func (w Webhook) Redacted() record.Record {
	w.URL, w.Secret, w.OldSecrets = "", "", slices.Clone(w.OldSecrets)
	for i := range w.OldSecrets {
		w.OldSecrets[i].Secret = ""
	}
	return &w
}

// Wants reports whether the webhook is told of an event.
func (w *Webhook) Wants(n view.Event) bool {
	return w.Disabled == 0 &&
		(w.Events == nil || slices.Contains(w.Events, n.Type)) &&
		(w.Projects == nil || slices.Contains(w.Projects, n.Project))
}

// NextAttempt returns when a message that is due at a time may be sent, or Forever while the webhook is disabled.
func (w *Webhook) NextAttempt(due timeline.Time) timeline.Time {
	if w.Disabled != 0 {
		return timeline.Forever
	}
	return max(due, w.ThrottledUntil)
}

// Overlapping returns the old secrets that still sign, oldest first.
func (w *Webhook) Overlapping(wall timeline.Time) []OldSecret {
	return slices.DeleteFunc(slices.Clone(w.OldSecrets), func(old OldSecret) bool { return old.Expires <= wall })
}

// Webhooks returns every webhook, in name order.
func (s *State) Webhooks() []*Webhook { return slices.Collect(s.webhooks.Under("")) }

// Webhook finds a webhook.
func (s *State) Webhook(name string) (*Webhook, error) {
	if w := s.webhooks.Get(name); w != nil {
		return w, nil
	}
	return nil, problem.NotFound("webhooks/" + name)
}

// CreateWebhook stores w. Its projects may be given by id or number.
func (tx *Tx) CreateWebhook(w Webhook) (*Webhook, error) {
	switch err := problem.CheckName("name", w.Name); {
	case err != nil:
		return nil, err
	case tx.webhooks.Get(w.Name) != nil:
		return nil, problem.Exists("webhooks/" + w.Name)
	case tx.webhooks.Len() == maxWebhooks:
		return nil, problem.New(problem.KindState, "There are already %d webhooks, which is the limit.", maxWebhooks)
	}
	for _, event := range w.Events {
		if !slices.Contains(view.EventTypes, event) {
			return nil, problem.Invalid("events", event, "It must be one of %s.", strings.Join(view.EventTypes, ", "))
		}
	}
	w.Projects, w.Created = slices.Clone(w.Projects), tx.now
	for i, ref := range w.Projects {
		if tx.Project(ref) == nil {
			return nil, problem.NotFound("projects/" + ref)
		}
		w.Projects[i] = tx.Project(ref).ID
	}
	tx.put(&w)
	return &w, nil
}

// DeleteWebhook removes a webhook.
func (tx *Tx) DeleteWebhook(name string) error {
	w, err := tx.Webhook(name)
	if err == nil {
		tx.delete(w)
	}
	return err
}

// RotateWebhookSecret replaces a webhook's secret. No earlier one signs for longer than the overlap.
func (tx *Tx) RotateWebhookSecret(name, secret string, overlap time.Duration, wall timeline.Time) (*Webhook, error) {
	old, err := tx.Webhook(name)
	if err != nil {
		return nil, err
	}
	if overlap < 0 || overlap > maxOverlap {
		return nil, problem.Invalid("overlap", overlap, "It must be from zero to 30 days.")
	}
	w, end := *old, wall.Add(overlap)
	w.Secret, w.OldSecrets = secret, nil
	if overlap > 0 {
		for _, earlier := range old.Overlapping(wall) {
			w.OldSecrets = append(w.OldSecrets, OldSecret{earlier.Secret, min(earlier.Expires, end)})
		}
		w.OldSecrets = append(w.OldSecrets, OldSecret{old.Secret, end})
	}
	if len(w.OldSecrets) > maxOldSecrets {
		return nil, problem.New(problem.KindState,
			"Webhook %s still signs with %d old secrets, which is the limit. Wait for one to expire, or rotate with no overlap.", name, maxOldSecrets)
	}
	tx.put(&w)
	return &w, nil
}

// EnableWebhook has a webhook that was disabled or throttled sent its messages again.
func (tx *Tx) EnableWebhook(name string) (*Webhook, error) {
	old, err := tx.Webhook(name)
	if err != nil {
		return nil, err
	}
	w := *old
	w.Disabled, w.ThrottledUntil = 0, 0
	tx.put(&w)
	return &w, nil
}

// DisableWebhook stops a webhook's messages until it is enabled.
func (tx *Tx) DisableWebhook(answered *Webhook, wall timeline.Time) {
	if w, ok := tx.currentWebhook(answered); ok && w.Disabled == 0 {
		w.Disabled = wall
		tx.put(&w)
	}
}

// ThrottleWebhook holds a webhook's messages back until a time, unless they already are for longer.
func (tx *Tx) ThrottleWebhook(answered *Webhook, until timeline.Time) {
	if w, ok := tx.currentWebhook(answered); ok && w.ThrottledUntil < until {
		w.ThrottledUntil = until
		tx.put(&w)
	}
}

// currentWebhook returns a copy of a webhook as it now is, unless it has been deleted or another has taken its name.
func (tx *Tx) currentWebhook(earlier *Webhook) (Webhook, bool) {
	w := tx.webhooks.Get(earlier.Name)
	if w == nil || w.URL != earlier.URL || w.Created != earlier.Created {
		return Webhook{}, false
	}
	return *w, true
}
