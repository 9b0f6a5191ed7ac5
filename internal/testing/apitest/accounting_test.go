package apitest

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/berth/berth/internal/server"
	"github.com/berth/berth/internal/wire/berthv1"
)

const january = "/berth/v1/usage?from=2027-01-01&to=2027-02-01"

func (b berth) advance(duration string) {
	b.t.Helper()
	b.post("/berth/v1/clock", `{"advance":%q}`, duration).ok()
}

func TestAHostSwappedAtHourFiveOfTenIsFiveHoursOnEach(t *testing.T) {
	t.Parallel()
	b := sandbox(t, 1)
	b.reserve("r", 1, `"deleteAfterDuration":{"seconds":36000},`).ok()
	b.advance("5h")
	b.post(fleetZone+"/fail", `{"hosts":["gpu001"]}`).ok()
	b.advance("2d")
	b.get(january).has("items.#", "1", "items.0.deliveredHostHours", "10", "items.0.reservedGpuHours", "40", "items.0.day", "2027-01-01")
	b.get(january+"&by=host").has("items.*.host", `["gpu001","gpu002"]`, "items.*.deliveredHostHours", "[5,5]")
}

func TestUsageIsExactAcrossResizesFailuresAndARestart(t *testing.T) {
	t.Parallel()
	cfg := server.Config{Sandbox: true, Data: t.TempDir(), Clock: newYear, Fleet: fleetFile(t, 2)}
	b := start(t, cfg)
	b.reserve("r", 4, dense+`"deleteAtTime":"2027-01-03T06:00:00Z",`).ok()
	b.launch("team-a", "vm", into("r")+`"scheduling":{"provisioningModel":"RESERVATION_BOUND","instanceTerminationAction":"STOP"},`).ok()
	b.launch("team-b", "alone", `"scheduling":{"maxRunDuration":{"seconds":5400},"instanceTerminationAction":"STOP"},`).ok()
	b.advance("12h")
	b.post(inZone+"/reservations/r/resize", `{"specificSkuCount":2}`).ok()
	b.advance("18h")
	b.post(fleetZone+"/use", `{"busy":"gpu[001-002],gpu030"}`).has("changed", "2")
	b.post(fleetZone+"/use", `{"busy":"gpu[001-002]"}`).has("changed", "0")
	b.advance("6h")
	b.post(fleetZone+"/fail", `{"hosts":["gpu002"]}`).ok()
	b.stop()

	cfg.Clock = newYear.Add(10 * 24 * time.Hour)
	b = start(t, cfg)
	b.get(january+"&project=team-a").has("items.*.day", `["2027-01-01","2027-01-02","2027-01-03"]`,
		"items.*.reservedHostHours", "[72,48,12]", "items.*.deliveredHostHours", "[72,36,6]",
		"items.*.usedHostHours", "[24,30,6]", "items.*.idleHostHours", "[48,6,0]")
	b.get(january+"&by=project").has("items.*.project", `["team-a","team-b"]`, "items.*.usedGpuHours", "[240,6]")
	b.get("/berth/v1/usage?from=2027-01-01T11:00:00Z&to=2027-01-01T12:30:00Z&by=project").has("items.*.reservedHostHours", "[5]")
	tenant := b.as("user:dev@example.com", "team-b", "roles/compute.viewer")
	tenant.get(strings.Replace(january, "usage", "projects/team-b/usage", 1)+"&project=team-a").has("items.*.project", `["team-b"]`)
	tenant.get(january).refused(403, "berth.usage.list")
	b.get(january+"&by=week").refused(400, "must be one of")
	b.get(january+"&project=nobody").refused(404, "nobody")
	b.get("/berth/v1/usage?from=2027-01-02&to=2027-01-01").refused(400, "must be after")
}

func TestTheConsoleKeepsADeletedProjectsBillApart(t *testing.T) {
	t.Parallel()
	b := sandbox(t, 1)
	useAHostFor := func(duration string) {
		const work = `{"scheduler":"Slurm","interval":"1d","hosts":"gpu[001-018]","work":[%s]}`
		b.reserve("r", 1, "").ok()
		b.post(fleetZone+"/work", work, `{"id":"7","hosts":"gpu001","gpus":4,"user":"ada","projects":["team-a"],"reservation":"team-a/r"}`).ok()
		b.advance(duration)
		b.post(fleetZone+"/work", work, "").ok()
		b.do("DELETE", inZone+"/reservations/r", "").ok()
	}
	useAHostFor("10h")
	b.do("DELETE", "/berth/v1/projects/team-a", "").ok()
	b.get(january+"&project=team-a").has("items.*.reservedGpuHours", "[40]")
	b.post("/berth/v1/projects", `{"projectId":"team-a"}`).ok()
	useAHostFor("3h")

	const hours = "reservedGpuHours,deliveredGpuHours,usedGpuHours,lentGpuHours,idleGpuHours,borrowedGpuHours,cost"
	const earlier, later = "40,40,40,0,0,0,0,2027-01-01T10:00:00Z\n", "12,12,12,0,0,0,0,\n"
	for path, want := range map[string]string{
		"/usage.csv?by=project":                 "project," + hours + ",projectDeleteTime\nteam-a," + earlier + "team-a," + later,
		"/usage.csv?by=day&project=team-a":      "day," + hours + ",projectDeleteTime\n2027-01-01," + earlier + "2027-01-01," + later,
		"/projects/team-a/usage.csv?by=project": "project," + hours + "\nteam-a,12,12,12,0,0,0,0\n",
	} {
		if got := b.get(path).body; got != want {
			t.Errorf("%s is\n%swant\n%s", path, got, want)
		}
	}

	const deleted = "team-a (deleted 2027-01-01 10:00 UTC)"
	for _, path := range []string{"/usage", "/usage?project=team-a"} {
		page := b.get(path).body
		words := strings.Join(strings.Fields(regexp.MustCompile(`<[^>]*>`).ReplaceAllString(page, " ")), " ")
		for _, row := range []string{deleted + " 40 40 40", "team-a 12 12 12", "ada " + deleted + " 40", "ada team-a 12", "2027-01-01 52 52 52"} {
			if !strings.Contains(words, row) {
				t.Errorf("%s lacks the row %q: %s", path, row, words)
			}
		}
		if strings.Contains(page, deleted+"</a>") || !strings.Contains(page, `<a href="/projects/team-a/usage">team-a</a>`) {
			t.Errorf("%s should link only the later project to its page", path)
		}
	}
}

func TestMetrics(t *testing.T) {
	t.Parallel()
	b := production(t, server.Config{})
	b.reserve("r", 18, dense).ok()
	b.launch("team-a", "vm", into("r")).ok()
	b.post(fleetZone+"/fail", `{"hosts":["gpu018"]}`).ok()
	b.post(inZone+"/futureReservations", `{"name":"f","planningStatus":"SUBMITTED","timeWindow":{"startTime":%q,"duration":{"seconds":60}},
		"specificSkuProperties":{"totalCount":1,"instanceProperties":{"machineType":%q}}}`, time.Now().Add(time.Hour).Format(time.RFC3339), a4x).ok()
	b.grant("/berth/v1/policy", "serviceAccount:prometheus@example.com", "roles/berth.agent")
	got := b.as("serviceAccount:prometheus@example.com", "").get("/metrics").body
	const labels = `{machine_type="a4x-highgpu-4g",project="team-a",reservation="r",zone="us-central1-a"} `
	for _, line := range []string{
		"berth_reservation_reserved_hosts" + labels + "18", "berth_reservation_assured_hosts" + labels + "17", "berth_reservation_used_hosts" + labels + "1",
		`berth_pool_hosts{health="DEGRADED",machine_type="a4x-highgpu-4g",zone="us-central1-a"} 1`, `berth_pending_requests{zone="us-central1-a"} 1`,
		`berth_http_request_duration_seconds_count{code="200",route="POST /compute/v1/projects/{project}/zones/{zone}/reservations"} 1`,
	} {
		if !strings.Contains(got, line+"\n") {
			t.Errorf("/metrics lacks %s", line)
		}
	}
	b.as("user:dev@example.com", "team-a", "roles/owner").get("/metrics").refused(403, "berth.metrics.get")
	b.token = ""
	b.get("/metrics").refused(401, "")
}

// receiver is a webhook's other end. It checks each signature with the specification's own library.
type receiver struct {
	mu     sync.Mutex
	status int
	events []string
	ids    []string
}

func (b berth) receiver(more string) *receiver {
	r, secret := &receiver{status: http.StatusNoContent}, ""
	s := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		r.mu.Lock()
		defer r.mu.Unlock()
		var event berthv1.Event
		body, _ := io.ReadAll(req.Body)
		verifier, _ := standardwebhooks.NewWebhook(secret)
		if err := errors.Join(verifier.Verify(body, req.Header), json.Unmarshal(body, &event)); err != nil {
			b.t.Error(err)
		}
		r.ids = append(r.ids, req.Header.Get("webhook-id"))
		if r.status == http.StatusNoContent {
			r.events = append(r.events, event.Timestamp[5:13]+" "+event.Type+" "+event.Data.Name)
		}
		w.Header().Set("Location", "/elsewhere")
		w.WriteHeader(r.status)
	}))
	b.t.Cleanup(s.Close)
	r.mu.Lock()
	defer r.mu.Unlock()
	secret = b.post("/berth/v1/webhooks", `{%s"name":"hook","url":"%s/s3cret"}`, more, s.URL).ok().at("secret")
	return r
}

// heard waits until the outbox is empty, and wants exactly these events to have arrived.
func (r *receiver) heard(b berth, want ...string) {
	b.t.Helper()
	eventually(b.t, "the outbox empties", func() bool { return b.get("/berth/v1/webhooks/hook/deliveries").at("items.#") == "0" })
	r.mu.Lock()
	defer r.mu.Unlock()
	if slices.Sort(r.events); !slices.Equal(r.events, want) {
		b.t.Errorf("the webhook heard %q, want %q", r.events, want)
	}
}

func TestWebhooksTellOfAReservationsLife(t *testing.T) {
	t.Parallel()
	b := sandbox(t, 1)
	r := b.receiver(`"projects":["team-a"],`)
	b.request("f", 18, 2, 6, dense).ok()
	b.post(decisions+"/requests/f/approve?dryRun=true", "").ok()
	b.post(decisions+"/requests/f/approve", "").ok()
	b.advance("1h")
	b.post(fleetZone+"/fail", `{"hosts":["gpu001"]}`).ok()
	b.post(fleetZone+"/repair", `{"hosts":["gpu001"]}`).ok()
	b.advance("3d")
	b.post(fleetZone+"/fail", `{"hosts":["gpu002"]}`).ok()
	b.advance("3d")
	inTeamB := strings.Replace(inZone, "team-a", "team-b", 1)
	const other = `{"name":"other","specificReservation":{"count":1,"instanceProperties":{"machineType":%q}}}`
	b.post(inTeamB+"/reservations", other, a4x).ok()
	r.heard(b, "01-01T00 request.approved f", "01-01T00 request.waiting f",
		"01-01T01 reservation.at_risk f", "01-02T00 reservation.started f", "01-03T00 reservation.idle f",
		"01-04T01 reservation.degraded f", "01-05T00 reservation.ending f", "01-06T00 reservation.ended f")
	all := b.get("/berth/v1/audit").body + b.get("/berth/v1/webhooks").at("items.0.secret")
	if strings.Contains(all, "s3cret") || strings.Contains(all, "whsec_") {
		t.Error("a webhook's secret or URL shows where it should not")
	}
	b.post("/berth/v1/webhooks", `{"name":"b","url":"file:///etc/passwd"}`).refused(400, "http://")
	b.post("/berth/v1/webhooks", `{"name":"b","url":"http://127.0.0.1:9","events":["lunch"]}`).refused(400, "reservation.idle")
}

func TestAMessageIsRetriedAcrossARestartUnderOneID(t *testing.T) {
	t.Parallel()
	cfg := server.Config{Sandbox: true, Data: t.TempDir(), Clock: newYear}
	b := start(t, cfg)
	r := b.receiver("")
	answer := func(status int) {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.status = status
	}
	answer(http.StatusTemporaryRedirect)
	b.reserve("r", 1, "").ok()
	eventually(t, "an attempt fails", func() bool {
		return strings.Contains(b.get("/berth/v1/webhooks/hook/deliveries").at("items.0.failure"), "307")
	})
	b.stop()
	answer(http.StatusNoContent)
	r.heard(start(t, cfg), "01-01T00 reservation.started r")
	if len(r.ids) < 2 || len(slices.Compact(r.ids)) != 1 {
		t.Errorf("the attempts had the ids %q", r.ids)
	}
}
