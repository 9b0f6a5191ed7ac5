package apitest

import (
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/berth/berth/internal/server"
	"github.com/berth/berth/internal/testing/testdb"
)

const (
	webhooks   = "/berth/v1/webhooks"
	deliveries = webhooks + "/hook/deliveries"
)

type message struct {
	header http.Header
	body   []byte
}

func (m message) signedWith(secret string) bool {
	verifier, err := standardwebhooks.NewWebhook(secret)
	return err == nil && verifier.Verify(m.body, m.header) == nil
}

// endpoint makes a webhook whose receiver gives its first message a status and an hour's Retry-After, and takes the rest.
func (b berth) endpoint(status int) (secret string, received chan message) {
	received, first := make(chan message, 100), make(chan int, 1)
	first <- status
	s := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		received <- message{r.Header, body}
		select {
		case status := <-first:
			w.Header().Set("Retry-After", "3600")
			w.WriteHeader(status)
		default:
		}
	}))
	b.t.Cleanup(s.Close)
	return b.post(webhooks, `{"name":"hook","url":%q}`, s.URL).ok().at("secret"), received
}

// twoServers returns two replicas where there is PostgreSQL, and otherwise one server twice.
func twoServers(t *testing.T) (berth, berth) {
	cfg := server.Config{Sandbox: true, Clock: newYear, DB: testdb.URL(t, "")}
	first := start(t, cfg)
	if cfg.DB == "" {
		return first, first
	}
	return first, start(t, cfg)
}

func TestAReceiverCanStopItsWebhookUntilItIsEnabled(t *testing.T) {
	t.Parallel()
	for status, want := range map[int]struct {
		state, audit, attempts, gauge string
		inAll                         int
	}{
		http.StatusGone:            {"DISABLED", "berth.webhooks.disable", "[1]", "1", 2},
		http.StatusTooManyRequests: {"THROTTLED", "berth.webhooks.throttle", "[0,1] [1,0]", "0", 3},
	} {
		t.Run(want.state, func(t *testing.T) {
			t.Parallel()
			a, b := twoServers(t)
			_, received := a.endpoint(status)
			a.reserve("first", 1, "").ok()
			eventually(t, "an attempt fails", func() bool { return a.get(deliveries).at("items.0.failure") != "" })
			b.get(webhooks).has("items.0.state", want.state)
			b.get(deliveries).has("items.0.nextTime", b.get(webhooks).at("items.0.throttleEndTime"))

			b.reserve("second", 1, "").ok()
			time.Sleep(100 * time.Millisecond) // for a sender that should not be woken
			if got := b.get(deliveries).at("items.*.attempts"); !slices.Contains(strings.Fields(want.attempts), got) {
				t.Errorf("the waiting messages have had %s attempts, want one of %s", got, want.attempts)
			}
			if !strings.Contains(b.get("/berth/v1/audit").body, want.audit) {
				t.Errorf("the audit lacks %s", want.audit)
			}
			if gauge := `berth_webhook_disabled{webhook="hook"} ` + want.gauge; !strings.Contains(b.get("/metrics").body, gauge) {
				t.Errorf("/metrics lacks %s", gauge)
			}

			b.post(webhooks+"/hook/enable", "").has("state", "ENABLED")
			eventually(t, "the outbox empties", func() bool { return a.get(deliveries).at("items.#") == "0" })
			if len(received) != want.inAll {
				t.Errorf("the receiver was called %d times, want %d", len(received), want.inAll)
			}
		})
	}
}

func TestSecretsOverlapWhenRotated(t *testing.T) {
	t.Parallel()
	a, b := twoServers(t)
	first, received := a.endpoint(http.StatusOK)
	rotate := func(body string) reply { return a.post(webhooks+"/hook/rotate", "%s", body) }
	next := func(name string) message {
		b.reserve(name, 1, "").ok()
		eventually(t, "a message arrives", func() bool { return len(received) > 0 })
		return <-received
	}
	second, third := rotate("").ok().at("secret"), rotate(`{"overlap":"2d"}`).ok().at("secret")
	if m := next("during"); first == second || !m.signedWith(first) || !m.signedWith(second) || !m.signedWith(third) {
		t.Errorf("during the overlap, the signatures are %q", m.header.Get("webhook-signature"))
	}
	if list := b.get(webhooks); list.at("items.0.overlapEndTime") == "" || strings.Contains(list.body+b.get("/berth/v1/audit").body, "whsec_") {
		t.Errorf("the overlap does not show, or a secret does: %s", list.body)
	}
	rotate("").ok()
	rotate("").ok()
	rotate("").refused(400, "4 old secrets")
	rotate(`{"overlap":"31d"}`).refused(400, "30 days")
	a.post(webhooks+"/other/rotate", "").refused(404, "webhooks/other")

	last := rotate(`{"overlap":"0"}`).has("overlapEndTime", "").at("secret")
	if m := next("after"); !m.signedWith(last) || strings.Contains(m.header.Get("webhook-signature"), " ") {
		t.Errorf("with no overlap, the signatures are %q", m.header.Get("webhook-signature"))
	}
}
