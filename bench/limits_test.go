package bench

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/berth/berth/internal/server"
	"github.com/berth/berth/internal/wire/client"
)

const tenantZone = "/compute/v1/projects/team-a/zones/z-a"

// tenant is a durable server with one project, and 5,004 hosts.
type tenant struct {
	b      *testing.B
	server *server.Server
	client *client.Client
	data   string
}

func newTenant(b *testing.B) *tenant {
	t := &tenant{b: b, data: b.TempDir()}
	t.start()
	groups := make([]string, 278)
	for i := range groups {
		groups[i] = fmt.Sprintf(`{"hosts":"r%d-[1-18]","zone":"z-a","block":"b%d","subBlock":"r%[1]d","machineType":%[3]q}`, i, i/16, machineType)
	}
	t.post("/berth/v1/projects", `{"projectId":"team-a"}`)
	t.post("/berth/v1/hosts", `{"groups":[%s]}`, strings.Join(groups, ","))
	return t
}

func (t *tenant) start() {
	s, err := server.Start(t.b.Context(), server.Config{Listen: "127.0.0.1:0", Data: t.data, OperatorToken: "operator"})
	if err != nil {
		t.b.Fatal(err)
	}
	t.server, t.client = s, &client.Client{URL: s.URL, Token: "operator"}
}

func (t *tenant) stop() {
	if err := t.server.Close(); err != nil {
		t.b.Fatal(err)
	}
	t.server = nil
}

func (t *tenant) post(path, format string, args ...any) {
	if _, err := t.client.Operate(t.b.Context(), http.MethodPost, path, json.RawMessage(fmt.Sprintf(format, args...))); err != nil {
		t.b.Fatal(err)
	}
}

// reserve makes 500 reservations. Their description and other free texts have the given lengths.
func (t *tenant) reserve(description, others int) {
	for i := range 500 {
		text := func(n int) string { return (strings.Repeat("a", n) + fmt.Sprintf("%03d", i))[3:] }
		const another = "projects/b/" // a policy of the project's own would have to exist
		policy := another + text(max(3, others-len(another)))
		t.post(tenantZone+"/reservations", `{"name":"r%d","description":%q,"resourcePolicies":{%[3]q:%[5]q},
			"specificReservation":{"count":1,"instanceProperties":{"locationHint":%[3]q,"minCpuPlatform":%[3]q,"machineType":%[4]q}}}`,
			i, text(description), text(others), machineType, policy)
	}
}

func (t *tenant) bytesOnDisk() (total float64) {
	files, err := os.ReadDir(t.data)
	if err != nil {
		t.b.Fatal(err)
	}
	for _, file := range files {
		if info, err := file.Info(); err == nil {
			total += float64(info.Size())
		}
	}
	return total
}

func liveHeap() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // the first only moves what pools hold aside
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}

// wantRatio reports a costly case beside a plain one, and fails if it is more than most times as much.
func wantRatio(b *testing.B, unit string, plain, costly, most float64) {
	b.Helper()
	b.ReportMetric(plain/float64(b.N), "plain-"+unit)
	b.ReportMetric(costly/float64(b.N), "costly-"+unit)
	if b.ReportMetric(costly/plain, "ratio-"+unit); costly > most*plain {
		b.Errorf("the costly case takes %.1f times the %s of the plain one, want at most %v", costly/plain, unit, most)
	}
}

// Each filter is one call on 500 reservations with the longest descriptions. The plain one serves them all.
func BenchmarkLimitsFilter(b *testing.B) {
	t := newTenant(b)
	defer t.stop()
	t.reserve(2048, 8)
	list := func(b *testing.B, filter string, status int) (ms, megabytes float64) {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		start := time.Now()
		err := t.client.Do(b.Context(), http.MethodGet, tenantZone+"/reservations?filter="+url.QueryEscape(filter), nil, io.Discard)
		if client.StatusOf(err) != status || err != nil && status == 0 {
			b.Fatalf("error %v, want status %d", err, status)
		}
		ms = time.Since(start).Seconds() * 1000
		runtime.ReadMemStats(&after)
		return ms, float64(after.TotalAlloc-before.TotalAlloc) / 1e6
	}
	var distinct strings.Builder
	for r := range rune(490) {
		distinct.WriteString(string(0x100+2*r) + "?")
	}
	for _, c := range []struct {
		name, filter string
		status       int
		most         float64
	}{
		{"slowest", "description eq (?:.*a?){999}b", 0, 50},
		{"largest", "name eq " + strings.Repeat("a{1000}", 19), 0, 5},
		{"most-groups", "description eq " + strings.Repeat("(.*)", 240) + "b", 0, 50},
		{"one-pass", strings.Repeat(`name eq "`+distinct.String()+`" OR `, 10) + "name = x", 0, 50},
		{"most-terms", strings.Repeat("description:B OR ", 900) + "name = x", 0, 50},
		{"refused-large", "name eq " + strings.Repeat("a{1000}", 2300), http.StatusBadRequest, 1},
		{"refused-slow", "name eq " + strings.Repeat("(?:.*a?){999}", 50), http.StatusBadRequest, 1},
	} {
		b.Run(c.name, func(b *testing.B) {
			var ms, megabytes [2]float64
			for b.Loop() {
				spent, allocated := list(b, "name eq r.*", 0)
				ms[0], megabytes[0] = ms[0]+spent, megabytes[0]+allocated
				spent, allocated = list(b, c.filter, c.status)
				ms[1], megabytes[1] = ms[1]+spent, megabytes[1]+allocated
			}
			wantRatio(b, "ms", ms[0], ms[1], c.most)
			wantRatio(b, "MB", megabytes[0], megabytes[1], 10)
		})
	}
}

// 5,000 spot instances with their own hostnames are created with no start-up script, and with one of 50 kB.
func BenchmarkLimitsBulkCreate(b *testing.B) {
	names := make([]string, 5000)
	for i := range names {
		names[i] = fmt.Sprintf(`"vm-%d":{"hostname":"vm-%[1]d.example.com"}`, i)
	}
	var ms, written, held [2]float64
	for b.Loop() {
		for i, script := range []string{"", strings.Repeat("echo hello", 5000)} {
			t := newTenant(b)
			disk, heap, start := t.bytesOnDisk(), liveHeap(), time.Now()
			t.post(tenantZone+"/instances/bulkInsert", `{"perInstanceProperties":{%s},"instanceProperties":{"machineType":%q,
				"scheduling":{"provisioningModel":"SPOT"},"metadata":{"items":[{"key":"startup-script","value":%q}]}}}`,
				strings.Join(names, ","), machineType, script)
			ms[i] += time.Since(start).Seconds() * 1000
			written[i] += (t.bytesOnDisk() - disk) / 1e6
			t.stop()
			t.start()
			held[i] += (liveHeap() - heap) / 1e6
			t.stop()
		}
	}
	wantRatio(b, "ms", ms[0], ms[1], 2)
	wantRatio(b, "MB-written", written[0], written[1], 1.1)
	wantRatio(b, "MB-restarted", held[0], held[1], 1.2)
}

// 500 reservations have every free text at its limit, or 8 bytes long. What the long texts add to memory after
// a restart is set against their own bytes. Against the plain case's memory, smaller records would count as a loss.
func BenchmarkLimitsLargestFields(b *testing.B) {
	const description, other, others, short = 2048, 1024, 4, 8
	var held [2]float64
	for b.Loop() {
		for i, lengths := range [][2]int{{short, short}, {description, other}} {
			t := newTenant(b)
			heap := liveHeap()
			t.reserve(lengths[0], lengths[1])
			t.stop()
			t.start()
			held[i] += (liveHeap() - heap) / 1e6
			t.stop()
		}
	}
	text := float64(b.N*500*(description-short+others*(other-short))) / 1e6
	wantRatio(b, "MB", text, held[1]-held[0], 1.6)
}
