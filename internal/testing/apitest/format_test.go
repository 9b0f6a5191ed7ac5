package apitest

import (
	"compress/gzip"
	"database/sql"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/berth/berth/internal/server"
	"github.com/berth/berth/internal/state/store"
)

func unzip(t *testing.T, name string) []byte {
	t.Helper()
	file, err := os.Open("testdata/" + name + ".gz")
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	unzipped, err := gzip.NewReader(file)
	if err != nil {
		t.Fatal(err)
	}
	content, err := io.ReadAll(unzipped)
	if err != nil {
		t.Fatal(err)
	}
	return content
}

// A fixture is a lived-in demo in an earlier format. It is never made again: every later version must open it as it is.
func openFixture(t *testing.T, name string) berth {
	t.Helper()
	return serveFixture(t, name, server.Config{Demo: true})
}

// serveFixture starts a server on a copy of a fixture, and audits it.
func serveFixture(t *testing.T, name string, cfg server.Config) berth {
	t.Helper()
	db := unzip(t, name+".db")
	at := place(t, filepath.Dir(writeFile(t, "berth.db", string(db))))
	if at.URL != "" {
		if err := store.Move(t.Context(), at, false); err != nil {
			t.Fatal(err)
		}
	}
	cfg.Data = at.Data
	b := start(t, cfg)
	b.audit()
	return b
}

func TestFormat1OpensWhole(t *testing.T) {
	t.Parallel()
	b := openFixture(t, "format-1")
	const project = "/compute/v1/projects/example-project"
	const here = project + "/zones/" + zone
	b.get(here+"/reservations").has("items.*.name", `["example-res1","example-res2","fine-tune"]`, "items.*.specificReservation.inUseCount", `["1","35","0"]`,
		"items.1.specificReservation.assuredCount", "33", "items.1.resourceStatus.reservationMaintenance.maintenancePendingCount", "34")
	b.get(here+"/reservations/example-res1/getIamPolicy").has("bindings.0.role", "roles/compute.viewer")
	b.get(here+"/futureReservations/fine-tune").has("status.procurementStatus", "PENDING_AMENDMENT_APPROVAL", "specificSkuProperties.totalCount", "36")
	b.get(here+"/instances/spot").has("labels.a", "b", "status", "RUNNING")
	b.get(here+"/operations?filter=operationType=stop").has("items.#", "1")
	b.get(project+"/global/instanceTemplates/t").has("properties.machineType", "dgx-b200")
	b.get(here + "/machineTypes/dgx-b200").ok()
	b.get("/berth/v1/clock").has("time", "2027-01-01T01:00:00Z")
	b.get("/berth/v1/pools?zone="+zone).has("items.0.settings.turnaround", "30m", "items.0.settings.leadTime", "1d", "items.0.settings.sparesPerPool", "1")
	b.get("/berth/v1/alerts?zone="+zone).has("items.*.state", `["FAILED","FAILED","FAILED","SETTLING"]`)
	b.get("/berth/v1/projects/research").has("limits", `{"autoApproveHosts":2,"hosts":{"*":300},"longestBooking":"90d"}`)
	b.get("/berth/v1/projects/example-project/policy").has("bindings.0.role", "roles/resizer")
	b.get("/berth/v1/organizations/default/policy").has("bindings.0.members", `["group:research"]`)
	b.get("/berth/v1/policy").has("bindings.0.members", `["group:infra"]`)
	b.get("/berth/v1/tokens").has("items.0.member", "user:dev@example.com")
	b.get("/berth/v1/services").has("items.0.name", "TRAINING")
	b.get("/berth/v1/audit?method=roles").has("items.0.changes.0.after.permissions", `["compute.reservations.resize"]`)
	page := b.get("/projects/example-project/zones/" + zone + "/reservations/example-res1").body
	if !strings.Contains(page, "Since 2027-01-01 00:00 UTC. Now 18 hosts are reserved, 18 assured and 1 in use") {
		t.Error("the history of counts is lost")
	}
	const run = "/compute/v1/projects/research/zones/" + zone + "/futureReservations/scaling-run"
	b.do("PATCH", run+"?updateMask=description", `{"description":"no amendment"}`).ok()
	b.get(run).has("status.procurementStatus", "APPROVED", "status.amendmentStatus", "")
	b.setClock("2027-01-16T00:00:00Z")
	usage := b.get("/berth/v1/usage?from=2027-01-01&to=2027-01-02&project=example-project&by=reservation&zone=" + zone)
	usage.has("items.0.reservation", "example-res1", "items.0.reservedHostHours", "432")
	// The report on gb288 has settled by now, so the booking starts one host short and is topped up on repair.
	b.get(run).has("status.fulfilledCount", "143", "status.procurementStatus", "FAILED_PARTIALLY_FULFILLED")
	b.post(fleetZone+"/repair", `{"hosts":["gb288"]}`).ok()
	b.get(run).has("status.fulfilledCount", "144")
	b.audit()
}

func TestAProjectThatWasDeletedWhileNamedIsNotInherited(t *testing.T) {
	t.Parallel()
	backup := writeFile(t, "backup.db", string(unzip(t, "format-2.db")))
	db, err := sql.Open("sqlite", backup)
	if err != nil {
		t.Fatal(err)
	}
	_, err = db.ExecContext(t.Context(), `UPDATE records SET doc = json_set(doc, '$.projects', json('["gone"]')) WHERE kind = 'webhook'`)
	if err := errors.Join(err, db.Close()); err != nil {
		t.Fatal(err)
	}
	at := place(t, t.TempDir())
	if err := store.Restore(t.Context(), backup, at, false); err != nil {
		t.Fatal(err)
	}
	b := start(t, server.Config{Demo: true, Data: at.Data})
	b.audit()
	b.get("/berth/v1/projects/gone").has("organization", "deleted-projects")
	b.post("/berth/v1/projects", `{"projectId":"gone"}`).refused(409, "already exists")
	b.do("DELETE", "/berth/v1/projects/gone", "").refused(400, "webhooks/on-call")
	b.do("DELETE", "/berth/v1/webhooks/on-call", "").ok()
	b.do("DELETE", "/berth/v1/projects/gone", "").ok()
	b.post("/berth/v1/projects", `{"projectId":"gone"}`).has("organization", "default")
	b.audit()
}

func TestFormat2OpensWhole(t *testing.T) {
	t.Parallel()
	b := openFixture(t, "format-2")
	b.get("/compute/v1/projects/example-project/zones/"+zone+"/reservations").has("items.*.name", `["example-res1","example-res2","fine-tune","quiet"]`,
		"items.*.specificReservation.inUseCount", `["4","35","0","0"]`)
	b.get("/berth/v1/hosts?zone="+zone).has("items.54.standing", "DRAINED", "items.55.standing", "RETIRED")
	b.get("/berth/v1/pools?zone="+zone).has("items.0.settings.endNotice", "3d", "items.0.settings.idleNotice", "2h")
	usage := b.get("/berth/v1/usage?from=2027-01-01&to=2027-01-02&project=example-project&by=reservation")
	usage.has("items.*.deliveredHostHours", "[54,99,6]", "items.*.usedHostHours", "[12,96,0]")
	// The webhook's port is 0, so its messages stay. The reminder that was given is not given again.
	b.setClock("2027-01-02T01:00:00Z")
	types := b.get("/berth/v1/webhooks/on-call/deliveries").has("items.#", "2").at("items.*.event.type")
	if !strings.Contains(types, ".idle") || !strings.Contains(types, ".ending") {
		t.Errorf("the messages are %s", types)
	}
	b.audit()
}
