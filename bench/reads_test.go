//go:build linux

package bench

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/testing/rig"
	"github.com/berth/berth/internal/wire/berthv1"
	"github.com/berth/berth/internal/wire/client"
)

const mostMegabytesForReads = 500

// process is the berth on PATH, so that its memory is apart from its readers'. It has one project.
type process struct {
	*rig.Berth
	b *testing.B
}

func newProcess(b *testing.B, racks int, args ...string) process {
	p := process{rig.StartBerth(b, append(args, "--data="+b.TempDir())...).Ready(), b}
	groups := make([]string, racks)
	for i := range groups {
		groups[i] = fmt.Sprintf(`{"hosts":"r%d-[1-18]","zone":"z-a","block":"b%d","subBlock":"r%[1]d","machineType":%[3]q}`, i, i/16, machineType)
	}
	p.post("/berth/v1/projects", `{"projectId":"team-a"}`)
	p.post("/berth/v1/hosts", `{"groups":[%s]}`, strings.Join(groups, ","))
	return p
}

func (p process) post(path, format string, args ...any) {
	if _, err := p.Client().Operate(p.b.Context(), http.MethodPost, path, json.RawMessage(fmt.Sprintf(format, args...))); err != nil {
		p.b.Fatal(err)
	}
}

func (p process) reserve(name string, count int) {
	const body = `{"name":%q,"specificReservation":{"count":%d,"instanceProperties":{"machineType":%q}}}`
	p.post(tenantZone+"/reservations", body, name, count, machineType)
}

// viewers returns a token for each of that many members of the project. One caller's reads would take turns.
func (p process) viewers(count int) (tokens []string) {
	viewers := berthv1.Binding{Role: "roles/compute.viewer"}
	for i := range count {
		member := fmt.Sprintf("user:reader%d@example.com", i)
		var token berthv1.Token
		if err := p.Client().Do(p.b.Context(), http.MethodPost, "/berth/v1/tokens", berthv1.NewToken{Member: member}, &token); err != nil {
			p.b.Fatal(err)
		}
		viewers.Members, tokens = append(viewers.Members, member), append(tokens, token.Token)
	}
	policy := berthv1.Policy{Bindings: []berthv1.Binding{viewers}}
	if err := p.Client().Do(p.b.Context(), http.MethodPut, "/berth/v1/projects/team-a/policy", policy, nil); err != nil {
		p.b.Fatal(err)
	}
	return tokens
}

// read is an address, and how often its answer must have a mark, which shows that it is whole.
type read struct {
	name, path, mark string
	times            int
}

// readAtOnce makes a read once for each token, on a server that has just started, so that its peak is the reads'.
func (p process) readAtOnce(r read, tokens []string) {
	p.b.Run(r.name, func(b *testing.B) {
		p.Stop(syscall.SIGTERM)
		p.Restart()
		p.Ready()
		idle, _ := p.Resident()
		for b.Loop() {
			var readers sync.WaitGroup
			for _, token := range tokens {
				readers.Go(func() {
					api, marks := &client.Client{URL: p.URL, Token: token}, &markCounter{mark: []byte(r.mark)}
					if err := api.Do(b.Context(), http.MethodGet, r.path, nil, marks); err != nil || marks.count != r.times {
						b.Errorf("got %q %d times and the error %v, want it %d times", r.mark, marks.count, err, r.times)
					}
				})
			}
			readers.Wait()
		}
		_, peak := p.Resident()
		b.ReportMetric(idle/1e6, "idle-MB")
		b.ReportMetric(peak/1e6, "peak-MB")
		if peak/1e6 > mostMegabytesForReads {
			b.Errorf("the server took %.0f MB, want at most %d", peak/1e6, mostMegabytesForReads)
		}
	})
}

// markCounter counts a mark in what is written to it, and keeps only enough to find one that spans two writes.
type markCounter struct {
	mark, tail []byte
	count      int
}

func (c *markCounter) Write(data []byte) (int, error) {
	c.tail = append(c.tail, data...)
	c.count += bytes.Count(c.tail, c.mark)
	c.tail = slices.Delete(c.tail, 0, max(0, len(c.tail)-len(c.mark)+1))
	return len(data), nil
}

// Four members at once ask for a year of 1,350 reservations, day by day. Only a sandbox can have a year pass.
// In the first year nothing changes. In the second, every host's use changes daily, so a report must keep every row.
func BenchmarkReadsOfUsage(b *testing.B) {
	const racks, reservations, days = 75, 75 * 18, 365
	p := newProcess(b, racks, "--sandbox", "--clock=2029-01-01T00:00:00Z")
	for i := range reservations {
		p.reserve(fmt.Sprint("r", i), 1)
	}
	tokens := p.viewers(4)
	readYear := func(name string, year int) {
		window, dates := fmt.Sprintf("?from=%d-01-01&to=%d-01-01", year, year+1), fmt.Sprintf("?from=%d-01-01&to=%[1]d-12-31", year)
		for _, r := range []read{
			{name + "-api", "/berth/v1/projects/team-a/usage" + window, `"day":`, reservations * days},
			{name + "-csv", "/projects/team-a/usage.csv" + dates, "\nteam-a,", reservations * days},
			{name + "-page", "/projects/team-a/usage" + dates, "1–50 of 1350", 1},
		} {
			p.readAtOnce(r, tokens)
		}
	}
	p.post("/berth/v1/clock", `{"advance":"%dd"}`, days)
	readYear("steady", 2029)
	for i := range days {
		p.post("/berth/v1/zones/z-a/use", `{%q:"r[0-%d]-[1-18]"}`, []string{"busy", "idle"}[i%2], racks-1)
		p.post("/berth/v1/clock", `{"advance":"1d"}`)
	}
	readYear("changing", 2030)
}

// 64 members of a project at once list its 24,000 requests, which are all on the waitlist.
func BenchmarkReadsOfRequests(b *testing.B) {
	const requests = 24_000
	p := newProcess(b, 1)
	p.reserve("all", 18)
	start := timeline.At(time.Now().Truncate(time.Hour)).Add(30 * timeline.Day)
	for i := range requests {
		const body = `{"name":"r%d","planningStatus":"SUBMITTED","reservationMode":"CALENDAR","timeWindow":{"startTime":%q,"endTime":%q},
			"specificSkuProperties":{"totalCount":1,"instanceProperties":{"machineType":%q}}}`
		p.post(tenantZone+"/futureReservations?waitlist=true", body, i, start, start.Add(timeline.Day), machineType)
	}
	tokens := p.viewers(64)
	const newestFirst = "/compute/v1/projects/team-a/aggregated/futureReservations?orderBy=creationTimestamp+desc&filter=name+eq+r.*"
	for _, r := range []read{
		{"api", "/berth/v1/projects/team-a/requests", `"waitlistPlace":`, requests},
		{"page", "/projects/team-a/future-reservations?sort=-name&filter=status%3Dwaitlisted", "1–50 of 24000", 1},
		{"compute", newestFirst, `"compute#futureReservation"`, 500},
	} {
		p.readAtOnce(r, tokens)
	}
}
