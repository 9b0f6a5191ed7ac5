// Package webhook owns what a webhook is sent, how it is signed, and when it is sent again.
// It follows the Standard Webhooks specification.
package webhook

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/global"
	"github.com/berth/berth/internal/core/zone/view"
	"github.com/berth/berth/internal/wire/berthv1"
	"github.com/berth/berth/internal/wire/gce"
)

// Timeout is how long a receiver has to answer. The specification asks for 15 to 30 seconds.
const Timeout = 15 * time.Second

// NewSecret returns a key to sign with.
func NewSecret() string {
	key := make([]byte, 32)
	_, _ = rand.Read(key) // it never fails
	return "whsec_" + base64.StdEncoding.EncodeToString(key)
}

// CheckURL refuses what is no address on the web.
func CheckURL(text string) error {
	if u, err := url.Parse(text); err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https" || len(text) > 2048 {
		// The refusal is audited, so it does not quote what may hold a secret.
		return problem.Invalid("url", "", "It must start with http:// or https://, name a host, and be at most 2048 bytes long.")
	}
	return nil
}

// Payload returns the body that tells of an event.
func Payload(n view.Event) string {
	data := berthv1.EventData{
		Project: n.Project, Zone: n.Zone, Name: n.Name, MachineType: n.MachineType(), Count: n.Count,
		StartTime: gce.UTC(n.Window.Start), EndTime: gce.UTC(n.Window.End),
		Short: n.Short, IdleSince: gce.UTC(n.IdleSince), Reason: n.Reason, Delivery: n.Delivery,
		Series: n.Series, Extends: n.Extends, FromWaitlist: n.FromWaitlist,
		User: n.User, RemoveTime: gce.UTC(n.RemoveAt), Alert: n.Alert,
	}
	if n.ID != 0 {
		data.ID = strconv.FormatUint(n.ID, 10)
	}
	if n.Month != 0 {
		data.Month, data.BudgetGPUHours, data.LeftGPUHours = n.Month.Std().Format("2006-01"), &n.BudgetHours, &n.LeftHours
	}
	event := berthv1.Event{Type: n.Type, Timestamp: gce.UTC(n.At), Data: data}
	body, _ := json.Marshal(event) // strings and numbers always encode
	return string(body)
}

// A redirect would take the message to an address that no operator chose.
var sender = &http.Client{Timeout: Timeout, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}

// sign returns a signature for each secret in force, the newest first.
func sign(to *global.Webhook, id, payload string, now time.Time) (string, error) {
	secrets := []string{to.Secret}
	for _, old := range slices.Backward(to.Overlapping(timeline.At(now))) {
		secrets = append(secrets, old.Secret)
	}
	signatures := make([]string, len(secrets))
	for i, secret := range secrets {
		signer, err := standardwebhooks.NewWebhook(secret)
		if err != nil {
			return "", err
		}
		if signatures[i], err = signer.Sign(id, now, []byte(payload)); err != nil {
			return "", err
		}
	}
	return strings.Join(signatures, " "), nil
}

// Send makes one attempt. Its error does not hold the URL.
func Send(ctx context.Context, to *global.Webhook, id, payload string) error {
	now := time.Now()
	signature, err := sign(to, id, payload, now)
	if err != nil {
		return err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, to.URL, strings.NewReader(payload))
	if err != nil {
		return errors.Unwrap(err)
	}
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set(standardwebhooks.HeaderWebhookID, id)
	req.Header.Set(standardwebhooks.HeaderWebhookTimestamp, strconv.FormatInt(now.Unix(), 10))
	req.Header.Set(standardwebhooks.HeaderWebhookSignature, signature)
	resp, err := sender.Do(req)
	if err != nil {
		return errors.Unwrap(err)
	}
	defer resp.Body.Close()
	if resp.StatusCode/100 != 2 {
		return &refusal{resp.StatusCode, resp.Header.Get("Retry-After")}
	}
	return nil
}
