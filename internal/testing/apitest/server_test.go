package apitest

import (
	"crypto/tls"
	"crypto/x509"
	"database/sql"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"pgregory.net/rapid"

	"github.com/berth/berth/internal/api/auth"
	"github.com/berth/berth/internal/server"
	"github.com/berth/berth/internal/testing/testdb"
)

func TestSixtyFourClientsRaceForTheLastEighteenHosts(t *testing.T) {
	t.Parallel()
	b := sandbox(t, 4)
	b.reserve("most", 54, "").ok()
	var granted, refused atomic.Int32
	var clients sync.WaitGroup
	for i := range 64 {
		clients.Go(func() {
			name := fmt.Sprint("c", i)
			var r reply
			if i%2 == 0 {
				r = b.reserve(name, 1, "")
			} else {
				r = b.launch("team-a", name, "")
			}
			switch code := r.at("error.errors.0.code"); {
			case r.status == http.StatusOK && code == "":
				granted.Add(1)
			case code == "ZONE_RESOURCE_POOL_EXHAUSTED":
				refused.Add(1)
			}
		})
	}
	if clients.Wait(); granted.Load() != 18 || refused.Load() != 46 {
		t.Errorf("%d were granted and %d refused, want 18 and 46", granted.Load(), refused.Load())
	}
}

// After each command, the server audits memory and a fresh load of the database, and compares the two.
func TestRandomCommandsLeaveMemoryAndDatabaseEqual(t *testing.T) {
	t.Parallel()
	name, count, day := rapid.SampledFrom([]string{"a", "b", "c"}), rapid.IntRange(1, 24), rapid.IntRange(1, 12)
	host := rapid.Map(rapid.IntRange(1, 50), func(n int) string { return fmt.Sprintf("gpu[%03d-%03d]", n, n+4) })
	more := rapid.SampledFrom([]string{"", dense, sharedWith("team-b"), `"specificReservationRequired":false,`})
	command := rapid.Custom(func(r *rapid.T) func(berth) reply {
		n, c, d, h, m := name.Draw(r, "name"), count.Draw(r, "count"), day.Draw(r, "day"), host.Draw(r, "host"), more.Draw(r, "more")
		return rapid.SampledFrom([]func(berth) reply{
			func(b berth) reply {
				return b.reserve(n, c, m+fmt.Sprintf(`"deleteAfterDuration":{"seconds":%d},`, 86400*d))
			},
			func(b berth) reply { return b.launch("team-a", fmt.Sprint(n, c), "") },
			func(b berth) reply {
				return b.launch("team-b", fmt.Sprint(n, c), into("projects/team-a/reservations/"+n))
			},
			func(b berth) reply { return b.request("fr-"+n, c, d+4, d+8, m) },
			func(b berth) reply { return b.post(decisions+"/requests/fr-"+n+"/approve", "") },
			func(b berth) reply { return b.post("/berth/v1/clock", `{"advance":"%dh"}`, 3*c) },
			func(b berth) reply { return b.post(fleetZone+"/fail", `{"hosts":[%q]}`, h) },
			func(b berth) reply { return b.post(fleetZone+"/repair", `{"hosts":[%q]}`, h) },
			func(b berth) reply { return b.post(inZone+"/reservations/"+n+"/resize", `{"specificSkuCount":%d}`, c) },
			func(b berth) reply {
				return b.do("PATCH", inZone+"/reservations/"+n+"?paths=shareSettings", `{%s"name":"x"}`, m)
			},
			func(b berth) reply { return b.do("DELETE", inZone+"/reservations/"+n, "") },
			func(b berth) reply { return b.do("DELETE", inZone+"/futureReservations/fr-"+n, "") },
			func(b berth) reply { return b.post(inZone+"/reservations/"+n+"/performMaintenance", "") },
			func(b berth) reply {
				return b.post(fleetZone+"/maintenance", `{"hosts":[%q],"startTime":"2027-01-%02d","endTime":"2027-01-%02d"}`, h, d+2, d+4)
			},
		}).Draw(r, "command")
	})
	done := 0
	for run := range 6 {
		b := sandbox(t, 3)
		for step := range 70 {
			r := command.Example(1000*run + step)(b)
			if r.status == http.StatusOK && r.at("error") == "" {
				done++
			}
			if b.audit(); r.status >= 500 || t.Failed() {
				t.Fatalf("run %d, step %d: %s: %d %s", run, step, r.call, r.status, r.body)
			}
		}
	}
	if done < 150 {
		t.Errorf("only %d commands succeeded", done)
	}
}

func exec(t *testing.T, data, statement string) {
	t.Helper()
	if url := testdb.URL(t, data); url != "" {
		if err := testdb.Exec(url, statement); err != nil {
			t.Fatal(err)
		}
		return
	}
	db, err := sql.Open("sqlite", filepath.Join(data, "berth.db")+"?_pragma=busy_timeout(5000)")
	if err == nil {
		defer db.Close()
		_, err = db.ExecContext(t.Context(), statement)
	}
	if err != nil {
		t.Fatal(err)
	}
}

func TestCheckNoticesADatabaseThatWasTamperedWith(t *testing.T) {
	t.Parallel()
	data := t.TempDir()
	b := production(t, server.Config{Data: data})
	b.reserve("a", 1, "").ok()
	b.reserve("b", 1, "").ok()
	exec(t, data, `UPDATE records SET doc = replace(doc, 'gpu002', 'gpu001') WHERE kind = 'booking'`)
	breaches := b.get("/berth/v1/check").at("breaches")
	if !strings.Contains(breaches, "gpu001 is promised to both") || !strings.Contains(breaches, "memory and the database differ") {
		t.Errorf("breaches = %s", breaches)
	}
}

func TestAWriteCatchesUpWithAnotherServersAndAFailedOneLeavesNothing(t *testing.T) {
	t.Parallel()
	data := t.TempDir()
	b := production(t, server.Config{Data: data})
	b.reserve("a", 72, "").ok()
	exec(t, data, `UPDATE scopes SET revision = revision + 1 WHERE name = 'us-central1-a';
		UPDATE records SET doc = NULL, revision = (SELECT revision FROM scopes WHERE name = scope) WHERE kind IN ('booking', 'reservation', 'watch')`)
	b.reserve("b", 71, "").ok()
	exec(t, data, `CREATE UNIQUE INDEX broken ON audit (method) WHERE target LIKE '%/b' OR target LIKE '%/c'`)
	b.reserve("c", 1, "").refused(500, "Internal error")
	b.get(inZone+"/reservations").has("items.*.name", `["b"]`)
	b.post(repair, "").has("repairs.*.reservation", `["a"]`) // the deletion went round the ledger
	b.audit()
}

func TestEventsFireOnTheRealClockUnprompted(t *testing.T) {
	t.Parallel()
	b := production(t, server.Config{})
	b.reserve("r", 1, `"deleteAfterDuration":{"nanos":50000000},`).ok()
	// Reads run no events, so only the timer can end this.
	eventually(t, "the reservation is deleted", func() bool { return b.get(inZone+"/reservations/r").status == http.StatusNotFound })
}

func TestStartUpRefusals(t *testing.T) {
	t.Parallel()
	running, closed, sandboxed, newer := t.TempDir(), t.TempDir(), t.TempDir(), t.TempDir()
	start(t, server.Config{Data: running})
	for _, cfg := range []server.Config{{Data: closed}, {Data: sandboxed, Sandbox: true}, {Data: newer}} {
		if err := start(t, cfg).server.Close(); err != nil {
			t.Fatal(err)
		}
	}
	exec(t, newer, `INSERT INTO goose_db_version (version_id, is_applied) VALUES (999, true)`)
	for words, cfg := range map[string]server.Config{
		"already in use":         {Data: running},
		"made by a sandbox":      {Data: sandboxed},
		"production database":    {Data: closed, Sandbox: true},
		"newer version":          {Data: newer},
		"--sandbox-allow-remote": {Sandbox: true, Listen: ":0"},
		"--allow-plain-http":     {Data: closed, Listen: "0.0.0.0:0"},
		"only with --sandbox":    {Data: closed, Clock: newYear},
		"line 2: machine type":   {Sandbox: true, Fleet: writeFile(t, "f.csv", "host,zone,block,sub_block,machine_type\nh,z-a,b,s,z9\n")},
	} {
		if cfg.Listen == "" {
			cfg.Listen = "127.0.0.1:0"
		}
		if cfg.DB = testdb.URL(t, cfg.Data); cfg.DB != "" && cfg.Data == running {
			continue // replicas may share a folder
		}
		if s, err := server.Start(t.Context(), cfg); err == nil {
			t.Errorf("it started, want %q: %v", words, s.Close())
		} else if !strings.Contains(err.Error(), words) {
			t.Errorf("got %v, want %q", err, words)
		}
	}
}

func TestOperatorTokenIsMadeKeptAndRecovered(t *testing.T) {
	t.Parallel()
	cfg := server.Config{Data: t.TempDir()}
	b, path := start(t, cfg), filepath.Join(cfg.Data, "operator.token")
	if r := b.get("/healthz"); r.status != http.StatusOK {
		t.Errorf("/healthz = %d", r.status)
	}
	b.get("/anything").refused(401, "")
	token, err := os.ReadFile(path)
	if info, _ := os.Stat(path); err != nil || info.Mode().Perm() != 0o600 {
		t.Fatalf("operator.token: %v, %v", info, err)
	}
	if err := b.server.Close(); err != nil {
		t.Fatal(err)
	}
	old := start(t, cfg)
	old.token = strings.TrimSpace(string(token))
	old.get("/berth/v1/hosts").ok()
	old.get(inZone+"/reservations").refused(404, "'projects/team-a'")
	recovered := old
	if recovered.token, err = auth.ResetOperatorToken(cfg.Data); err != nil {
		t.Fatal(err)
	}
	recovered.get("/berth/v1/hosts").ok()
	old.get("/berth/v1/hosts").refused(401, "")
}

func TestTLS(t *testing.T) {
	t.Parallel()
	donor := httptest.NewTLSServer(nil) // for its certificate, and a client that trusts it
	defer donor.Close()
	cert := donor.TLS.Certificates[0]
	key, _ := x509.MarshalPKCS8PrivateKey(cert.PrivateKey)
	b := start(t, server.Config{
		Data:    t.TempDir(),
		TLSCert: writeFile(t, "cert.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert.Certificate[0]}))),
		TLSKey:  writeFile(t, "key.pem", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}))),
	})
	req, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, b.server.URL+"/healthz", nil)
	resp, err := donor.Client().Do(req)
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK || resp.TLS.Version < tls.VersionTLS12 {
		t.Errorf("got %s", resp.Status)
	}
}
