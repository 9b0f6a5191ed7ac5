package apitest

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/berth/berth/internal/server"
	"github.com/berth/berth/internal/wire/client"
)

func (b berth) reset() {
	b.t.Helper()
	b.post("/berth/v1/sandbox/reset", "").ok()
}

func (b berth) inject(fault string) reply {
	b.t.Helper()
	return b.post("/berth/v1/sandbox/faults", "%s", fault)
}

func TestTheSameCallsGetTheSameAnswersAfterAResetAndInAnotherSandbox(t *testing.T) {
	t.Parallel()
	story := func(b berth) string {
		b.reserve("r", 2, `"deleteAfterDuration":{"seconds":60},`).ok()
		b.post(inZone+"/instances/bulkInsert", `{"count":2,"namePattern":"vm-#","instanceProperties":{"machineType":%q}}`, a4x).ok()
		first := b.get(inZone + "/reservations/r").at("id")
		b.setClock("2027-03-01T00:00:00Z")
		b.reserve("r", 1, "").ok()
		if b.get(inZone+"/reservations/r").at("id") == first {
			t.Error("a new reservation has the id of an old one")
		}
		b.audit()
		return b.get(inZone+"/reservations").body + b.get(inZone+"/instances").body + b.get(inZone+"/operations").body
	}
	cfg := server.Config{Sandbox: true, Clock: newYear, Fleet: fleetFile(t, 1), Data: t.TempDir()}
	b := start(t, cfg)
	want := story(b)
	for range 2 {
		b.reset()
		b.get(inZone+"/operations").has("items", "")
		if got := story(b); got != want {
			t.Errorf("after a reset:\n%s\nwant\n%s", got, want)
		}
	}
	if story(sandbox(t, 1)) != want {
		t.Error("another sandbox answered otherwise")
	}
	if story(start(t, server.Config{Sandbox: true, Clock: newYear, Fleet: cfg.Fleet, Seed: 1})) == want {
		t.Error("another seed gave the same ids")
	}
	demo := start(t, server.Config{Demo: true, Clock: newYear})
	want = demo.get("/berth/v1/bookings").body
	demo.setClock("2028-01-01T00:00:00Z")
	if demo.reset(); demo.get("/berth/v1/bookings").body != want {
		t.Error("the demo did not come back")
	}
}

func TestFaults(t *testing.T) {
	t.Parallel()
	b := sandbox(t, 1)
	b.inject(`{"method":"compute.reservations.*","path":"/reservations/r","count":2,"status":429}`).has("id", "f-1")
	b.reserve("r", 1, "").ok()
	b.get(inZone+"/reservations/r").refused(429, "injected")
	b.get("/berth/v1/sandbox/faults").has("items.*.count", "[1]")
	if body := batch(b, "GET "+inZone+"/reservations/r HTTP/1.1").body; !strings.Contains(body, "rateLimitExceeded") {
		t.Errorf("a batch's part was not struck: %s", body)
	}
	b.get(inZone + "/reservations/r").ok()

	b.inject(`{"status":503}`).ok()
	b.inject(`{"status":502,"after":true,"message":"Lost."}`).ok()
	b.reserve("before", 1, "").refused(503, "")
	b.reserve("after", 1, "").refused(502, "Lost.")
	b.get(inZone+"/reservations").has("items.*.name", `["after","r"]`)

	b.inject(`{"operationError":"ZONE_RESOURCE_POOL_EXHAUSTED","polls":2}`).ok()
	b.get(inZone + "/reservations/r").ok() // a read has no operation, and leaves the fault armed
	op := inZone + "/operations/" + b.reserve("slow", 1, "").has("status", "RUNNING", "progress", "0", "endTime", "").at("name")
	b.get(op).has("status", "RUNNING")
	b.get(inZone+"/operations?filter=status=RUNNING").has("items.#", "1")
	b.post(op+"/wait", "").has("status", "RUNNING")
	b.get(op).failed("ZONE_RESOURCE_POOL_EXHAUSTED", "zones/us-central1-a' does not have enough resources")
	b.get(inZone+"/reservations/slow").refused(404, "")

	for fault, words := range map[string]string{
		`{}`: "Give a status", `{"method":"reservation.insert","status":500}`: "matches no method", `{"status":200}`: "400 to 599", `{"delay":"1h"}`: "at most 10m",
		`{"method":"zoneOperations.get","polls":1}`: "starts no operation", `{"status":500,"polls":1}`: "no operation to fail", `{"status":500,"count":-1}`: "count",
	} {
		b.inject(fault).refused(400, words)
	}
	b.inject(`{"status":500}`).ok()
	b.do("DELETE", "/berth/v1/sandbox/faults", "").ok()
	b.get(inZone + "/reservations/r").ok()
}

// The delay outlasts the caller, which would get its answer if there were none.
func TestADelayedCallThatIsGivenUpChangesNothing(t *testing.T) {
	t.Parallel()
	b := sandbox(t, 1)
	b.reserve("r", 1, "").ok()
	b.inject(`{"delay":"10m"}`).ok()
	ctx, giveUp := context.WithCancel(t.Context())
	result := make(chan error)
	go func() {
		result <- (&client.Client{URL: b.server.URL}).Do(ctx, http.MethodPost, inZone+"/reservations/r/resize", json.RawMessage(`{"specificSkuCount":2}`), nil)
	}()
	for b.get("/berth/v1/sandbox/faults").at("items.#") != "0" {
		continue
	}
	if giveUp(); !errors.Is(<-result, context.Canceled) {
		t.Error("the call was not held up")
	}
	for b.get("/berth/v1/sandbox/requests").at("items.#") != "2" {
		continue
	}
	b.get(inZone+"/reservations/r").has("specificReservation.count", "1")
}

func TestRequestLog(t *testing.T) {
	t.Parallel()
	b := sandbox(t, 1)
	b.reserve("r", 1, "").ok()
	batch(b, "GET "+inZone+"/reservations/r?alt=json HTTP/1.1")
	b.get(inZone + "/nodeGroups/d")
	b.get("/berth/v1/sandbox/requests").has("items.*.method", `["compute.reservations.insert","compute.reservations.get",null]`, "items.*.status", "[200,200,404]",
		"items.0.request.name", "r", "items.0.time", "2027-01-01T00:00:00Z", "items.1.query", "alt=json", "items.1.response.status", "READY")
	b.do("DELETE", "/berth/v1/sandbox/requests", "").ok()
	b.get("/berth/v1/sandbox/requests").has("items", "[]")
}

func TestProductionHasNoTestTools(t *testing.T) {
	t.Parallel()
	b := production(t, server.Config{})
	for _, rt := range everyRoute() {
		if strings.Contains(rt.path, "/sandbox/") {
			b.do(rt.verb, rt.path, "").refused(400, "only in a sandbox")
		}
	}
	if err := b.viaProxy("", "https://compute.googleapis.com/"); err == nil || !strings.Contains(err.Error(), "Forbidden") {
		t.Errorf("CONNECT gave %v", err)
	}
}

// viaProxy fetches a URL through the server, which is all that it dials.
func (b berth) viaProxy(ca, target string) error {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(ca))
	proxy, _ := url.Parse(b.server.URL)
	transport := &http.Transport{Proxy: http.ProxyURL(proxy), TLSClientConfig: &tls.Config{RootCAs: roots}}
	defer transport.CloseIdleConnections()
	return (&client.Client{URL: target, HTTP: &http.Client{Transport: transport}}).Do(b.t.Context(), http.MethodGet, "", nil, nil)
}

func TestProxyStandsInForGoogleAndNoOneElse(t *testing.T) {
	t.Parallel()
	cfg := server.Config{Sandbox: true, Data: t.TempDir()}
	b := start(t, cfg)
	ca := b.get("/berth/v1/sandbox/proxy").at("certificate")
	b.reserve("r", 1, "").ok()
	for _, target := range []string{
		"https://compute.googleapis.com" + inZone + "/reservations/r",
		"https://cloudresourcemanager.googleapis.com/v1/projects/team-a",
	} {
		if err := b.viaProxy(ca, target); err != nil {
			t.Error(err)
		}
	}
	other := httptest.NewUnstartedServer(nil)
	other.Config.ConnState = func(net.Conn, http.ConnState) { t.Error("the proxy dialled out") }
	other.StartTLS()
	defer other.Close()
	for target, words := range map[string]string{
		other.URL: "Forbidden", "https://compute.googleapis.com.invalid/": "Forbidden", "https://compute.googleapis.com:444/": "Forbidden",
		"http://other.invalid/": "does not answer", "https://compute.googleapis.com/berth/v1/hosts": "does not serve",
	} {
		if err := b.viaProxy(ca, target); err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("%s gave %v, want %q", target, err, words)
		}
	}
	if err := b.server.Close(); err != nil {
		t.Fatal(err)
	}
	if start(t, cfg).get("/berth/v1/sandbox/proxy").at("certificate") != ca || sandbox(t, 1).get("/berth/v1/sandbox/proxy").at("certificate") == ca {
		t.Error("the CA does not belong to its data folder")
	}
}

func TestTheProxysKeyCannotVouchForAnotherName(t *testing.T) {
	t.Parallel()
	data := t.TempDir()
	start(t, server.Config{Sandbox: true, Data: data}).get("/berth/v1/sandbox/proxy").ok()
	path := filepath.Join(data, "proxy-ca.key")
	ca, err := tls.LoadX509KeyPair(path, path)
	if info, _ := os.Stat(path); err != nil || info.Mode().Perm() != 0o600 {
		t.Fatalf("the key: %v, %v", info, err)
	}
	roots := x509.NewCertPool()
	roots.AddCert(ca.Leaf)
	for name, trusted := range map[string]bool{"compute.googleapis.com": true, "accounts.invalid": false, "127.0.0.1": false} {
		leaf := &x509.Certificate{NotAfter: ca.Leaf.NotAfter, DNSNames: []string{name}}
		if ip := net.ParseIP(name); ip != nil {
			leaf.DNSNames, leaf.IPAddresses = nil, []net.IP{ip}
		}
		der, _ := x509.CreateCertificate(rand.Reader, leaf, ca.Leaf, ca.Leaf.PublicKey, ca.PrivateKey)
		if leaf, err = x509.ParseCertificate(der); err != nil {
			t.Fatal(err)
		}
		if _, err := leaf.Verify(x509.VerifyOptions{Roots: roots, DNSName: name}); (err == nil) != trusted {
			t.Errorf("%s: %v", name, err)
		}
	}
}
