package global

import (
	"slices"
	"strings"

	"github.com/berth/berth/internal/problem"
	"github.com/berth/berth/internal/record"
	"github.com/berth/berth/internal/timeline"
	"github.com/berth/berth/internal/zone"
)

const (
	kindWebhook = "webhook"
	maxWebhooks = 100
)

// Webhook is an address that is told of news.
type Webhook struct {
	Name string `json:"name"`
	URL  string `json:"url"`
	// Secret signs each message, so it is stored as it is.
	Secret string `json:"secret"`
	// Events and Projects narrow what it is told. Empty is everything.
	Events   []string      `json:"events,omitempty"`
	Projects []string      `json:"projects,omitempty"`
	Created  timeline.Time `json:"created"`
}

// Identity implements record.Record.
func (w *Webhook) Identity() (kind, key string) { return kindWebhook, w.Name }

// Redacted implements record.Redactor: a URL often holds a secret too.
func (w Webhook) Redacted() record.Record {
	w.URL, w.Secret = "", ""
	return &w
}

// Wants reports whether the webhook is told of some news.
func (w *Webhook) Wants(n zone.News) bool {
	return (w.Events == nil || slices.Contains(w.Events, n.Type)) && (w.Projects == nil || slices.Contains(w.Projects, n.Project))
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
		if !slices.Contains(zone.NewsTypes, event) {
			return nil, problem.Invalid("events", event, "It must be one of %s.", strings.Join(zone.NewsTypes, ", "))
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
