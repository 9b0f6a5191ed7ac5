package apitest

import (
	"context"
	"io"
	"log/slog"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/berth/berth/internal/server"
	"github.com/berth/berth/internal/state/control"
	"github.com/berth/berth/internal/testing/testdb"
	"github.com/berth/berth/internal/wire/berthv1"
	"github.com/berth/berth/internal/wire/client"
)

const bugText = "the-planted-bug"

// buggyLog keeps the errors that are logged. It panics at the first message that starts with trigger, if there is one.
type buggyLog struct {
	slog.Handler
	trigger string
	struck  atomic.Bool
	mu      sync.Mutex
	errors  strings.Builder
}

func newBuggyLog(trigger string) *buggyLog {
	l := &buggyLog{trigger: trigger}
	l.Handler = slog.NewTextHandler(&l.errors, &slog.HandlerOptions{Level: slog.LevelWarn})
	return l
}

func (l *buggyLog) Handle(ctx context.Context, r slog.Record) error {
	if l.trigger != "" && strings.HasPrefix(r.Message, l.trigger) && !l.struck.Swap(true) {
		panic(bugText)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.Handler.Handle(ctx, r)
}

func (l *buggyLog) stacks() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return strings.Count(l.errors.String(), "panic: "+bugText+`\ngoroutine`)
}

// plantedHandler takes the place of /metrics, which is the one handler that a configuration supplies.
type plantedHandler func(http.ResponseWriter, *http.Request) error

func (h plantedHandler) Serve(w http.ResponseWriter, r *http.Request) error { return h(w, r) }
func (plantedHandler) Observe(string, int, time.Duration)                   {}

// startBuggy starts a sandbox, and keeps the hooks that start would replace.
func startBuggy(t *testing.T, cfg server.Config) (berth, *buggyLog) {
	log := newBuggyLog("")
	cfg.Listen, cfg.Sandbox, cfg.Clock, cfg.Fleet = "127.0.0.1:0", true, newYear, fleetFile(t, 1)
	cfg.DB, cfg.Log = testdb.URL(t, ""), slog.New(log)
	s, err := server.Start(t.Context(), cfg)
	if err != nil {
		t.Fatal(err)
	}
	b := berth{t, s, ""}
	t.Cleanup(b.stop)
	return b, log
}

func (r reply) hidesTheBug() reply {
	r.t.Helper()
	if strings.Contains(r.body, bugText) || strings.Contains(r.body, "goroutine") {
		r.t.Errorf("%s shows the panic: %s", r.call, r.body)
	}
	return r
}

func TestAPanicUnderTheLocksGivesA500AndLetsThemGo(t *testing.T) {
	t.Parallel()
	b, log := startBuggy(t, server.Config{Metrics: func(c *control.Control) server.Metrics {
		return plantedHandler(func(w http.ResponseWriter, r *http.Request) error {
			w.Header().Set("Content-Encoding", "gzip")
			_, err := c.System("test").Write(r.Context(), control.Command{Global: true, EveryZone: true, Decide: func(tx *control.Tx) error {
				_, _ = tx.Global.CreateProject("half-made", "")
				panic(bugText)
			}})
			return err
		})
	}})
	b.get("/metrics").refused(500, "Internal error").hidesTheBug()
	if log.stacks() != 1 {
		t.Errorf("the log has %d stacks", log.stacks())
	}
	b.reserve("r", 1, "").ok()
	b.get("/berth/v1/projects").has("items.*.projectId", `["team-a"]`)
	b.audit()
}

func TestAPanicAfterTheAnswerHasBegunBreaksTheConnection(t *testing.T) {
	t.Parallel()
	for value, stacks := range map[any]int{bugText: 1, http.ErrAbortHandler: 0} {
		b, log := startBuggy(t, server.Config{Metrics: func(*control.Control) server.Metrics {
			return plantedHandler(func(w http.ResponseWriter, _ *http.Request) error {
				_, _ = io.WriteString(w, "half")
				_ = http.NewResponseController(w).Flush()
				panic(value)
			})
		}})
		req, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, b.server.URL+"/metrics", nil)
		resp, err := http.DefaultClient.Do(req)
		if err != nil {
			t.Fatal(err)
		}
		body, err := io.ReadAll(resp.Body)
		_ = resp.Body.Close()
		if err == nil || string(body) != "half" || log.stacks() != stacks {
			t.Errorf("after a panic with %v the caller read %q and %v, and the log has %d stacks", value, body, err, log.stacks())
		}
	}
}

func TestAPanicInAPartOfABatchOrBehindAFormOrTheProxy(t *testing.T) {
	t.Parallel()
	var armed atomic.Bool
	b, log := startBuggy(t, server.Config{Observe: func(call berthv1.Call) {
		if armed.Load() && strings.Contains(call.Path, "/reservations/r") {
			panic(bugText)
		}
	}})
	b.reserve("r", 1, "").ok()
	form := b.get(reservationPage+"/resize").fields("count", "2")
	armed.Store(true)

	b.get(inZone+"/reservations/r").refused(500, "Internal error").hidesTheBug()

	answer := batch(b, "GET "+inZone+"/instances", "GET "+inZone+"/reservations/r", "GET "+inZone+"/instances").hidesTheBug()
	if strings.Count(answer.body, "HTTP/1.1 200") != 2 || !strings.Contains(answer.body, `{"error":{"code":500`) {
		t.Errorf("the batch answered %s", answer.body)
	}

	page := b.postForm(reservationPage+"/resize", form).hidesTheBug()
	if page.status != 500 || !strings.HasPrefix(page.header.Get("Content-Type"), "text/html") || !strings.Contains(page.body, "Something went wrong") {
		t.Errorf("the form answered %d %s", page.status, page.body)
	}

	ca := b.get("/berth/v1/sandbox/proxy").at("certificate")
	if err := b.viaProxy(ca, "https://compute.googleapis.com"+inZone+"/reservations/r"); client.StatusOf(err) != 500 {
		t.Errorf("through the proxy: %v", err)
	}
	if log.stacks() != 4 {
		t.Errorf("the log has %d stacks, want 4", log.stacks())
	}

	// The same form can be sent again.
	armed.Store(false)
	b.postForm(reservationPage+"/resize", form)
	b.get(inZone+"/reservations/r").has("specificReservation.count", "2")
}

func TestAWebhooksSenderSurvivesAPanic(t *testing.T) {
	t.Parallel()
	log := newBuggyLog("a webhook's message did not arrive")
	b := start(t, server.Config{Sandbox: true, Clock: newYear, Log: slog.New(log)})
	_, received := b.endpoint(http.StatusTeapot)
	b.request("first", 1, 10, 12, "").ok()
	eventually(t, "the panic is logged", func() bool { return log.stacks() == 1 })
	before := len(received)
	b.request("second", 1, 10, 12, "").ok()
	eventually(t, "a later message arrives", func() bool { return len(received) > before })
}

func TestTheSenderOfMailSurvivesAPanic(t *testing.T) {
	t.Parallel()
	log, office := newBuggyLog("a notice was not sent"), newPostOffice(t, "none")
	office.refuse("a@example.com", 451)
	b := start(t, server.Config{Sandbox: true, Clock: newYear, Log: slog.New(log), SMTP: office.config})
	b.do("PUT", "/berth/v1/notices/operators", `{"addresses":["a@example.com"]}`).ok()
	b.request("first", 1, 10, 12, "").ok()
	eventually(t, "the panic is logged", func() bool { return log.stacks() == 1 })
	b.do("PUT", "/berth/v1/notices/operators", `{"addresses":["b@example.com"]}`).ok()
	b.request("second", 1, 10, 12, "").ok()
	eventually(t, "a later notice arrives", func() bool { return len(office.take()) > 0 })
}
