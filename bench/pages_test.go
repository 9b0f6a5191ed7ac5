package bench

import (
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"testing"
	"time"

	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/server"
	"github.com/berth/berth/internal/wire/berthv1"
	"github.com/berth/berth/internal/wire/client"
	"github.com/berth/berth/internal/wire/inventory"
)

var newYear = timeline.At(time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC))

// bookedServer has a request for every four hosts, spread over twenty projects, of which
// the first are running and enough still wait to fill a page of the queue. One host in 500 has failed,
// and one block in eight has maintenance ahead.
func bookedServer(b *testing.B, hosts int) string {
	s, err := server.Start(b.Context(), server.Config{Listen: "127.0.0.1:0", Sandbox: true, Clock: newYear})
	if err != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() { _ = s.Close() })
	api := &client.Client{URL: s.URL}
	post := func(path string, body any) {
		if _, err := api.Operate(b.Context(), http.MethodPost, path, body); err != nil {
			b.Fatal(err)
		}
	}
	var fleet berthv1.Import
	var failed berthv1.HealthChange
	for i := range hosts {
		fleet.Groups = append(fleet.Groups, inventory.Group{
			Hosts:       hostName(i),
			Zone:        "z-a",
			Block:       fmt.Sprint("b", i/288),
			SubBlock:    fmt.Sprint("r", i/18),
			MachineType: machineType,
		})
		if i%500 == 0 {
			failed.Hosts = append(failed.Hosts, hostName(i))
		}
	}
	post("/berth/v1/hosts", fleet)
	rng := rand.New(rand.NewPCG(4, 4))
	for i := range hosts / 4 {
		count, w, _ := small.draw(rng)
		mode := "CALENDAR"
		if i < hosts/50 {
			w = w.MoveTo(0)
		} else if i%100 == 99 {
			mode = "DEFAULT"
		}
		const request = `{"name":"r%d","planningStatus":"SUBMITTED","reservationMode":%q,` +
			`"timeWindow":{"startTime":"%s","endTime":"%s"},` +
			`"specificSkuProperties":{"totalCount":%d,"instanceProperties":{"machineType":%q}}}`
		body := fmt.Sprintf(request, i, mode, newYear+w.Start, newYear+w.End, count, machineType)
		post(fmt.Sprintf("/compute/v1/projects/p%d/zones/z-a/futureReservations", i%20), json.RawMessage(body))
	}
	post("/berth/v1/zones/z-a/fail", failed)
	for block := 0; block < hosts/288; block += 8 {
		start := newYear.Add(7 * timeline.Day)
		plan := berthv1.MaintenancePlan{Block: fmt.Sprint("b", block), StartTime: start.String(), EndTime: start.Add(time.Hour).String()}
		if err := api.Do(b.Context(), http.MethodPost, "/berth/v1/zones/z-a/maintenance", plan, nil); err != nil {
			b.Fatal(err)
		}
	}
	post("/berth/v1/clock", berthv1.ClockMove{Advance: "1m"})
	return s.URL
}

func BenchmarkPagesAtScale(b *testing.B) {
	urls := map[size]string{small: bookedServer(b, small.hosts), large: bookedServer(b, large.hosts)}
	const pool = "/fleet/z-a/" + machineType
	for _, page := range [][2]string{
		{"map", pool}, {"block", pool + "?block=1"}, {"rack", pool + "/rack?name=r0"}, {"fleet", "/fleet"},
		{"calendar", "/projects/p0/calendar"}, {"block-calendar", "/projects/p0/calendar?block=1"}, {"approvals", "/approvals"}, {"audit", "/audit"},
		{"reservations", "/projects/p0/reservations"}, {"requests", "/projects/p0/future-reservations"}, {"reservation", "/projects/p0/zones/z-a/reservations/r0"},
		{"overview", "/projects/p0"}, {"settings", "/projects/p0/settings"}, {"projects", "/projects"}, {"maintenance", "/maintenance"},
		{"usage", "/usage"}, {"project-usage", "/projects/p0/usage"}, {"preview", "/projects/p0/zones/z-a/reservations/r0/end"},
	} {
		b.Run(page[0], func(b *testing.B) {
			const loads = 10
			spent, largest := map[size]time.Duration{}, 0
			for b.Loop() {
				for s, url := range urls {
					start := time.Now()
					for range loads {
						largest = max(largest, len(fetch(b, url+page[1])))
					}
					spent[s] += time.Since(start)
				}
			}
			report(b, "ms", spent, float64(b.N*loads)*1e6, 10)
			if b.ReportMetric(float64(largest)/1000, "kB"); largest > 1_000_000 {
				b.Errorf("the page is %d bytes", largest)
			}
		})
	}
}

func fetch(b *testing.B, url string) []byte {
	req, _ := http.NewRequestWithContext(b.Context(), http.MethodGet, url, nil)
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		b.Fatal(err)
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	if err != nil || resp.StatusCode != http.StatusOK {
		b.Fatalf("%s: %s, %v", url, resp.Status, err)
	}
	return body
}
