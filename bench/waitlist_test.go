package bench

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/wire/berthv1"
)

// ask is a request in calendar mode.
type ask struct {
	name   string
	count  int
	dense  bool
	window timeline.Window
	// slack is how much later it may start.
	slack time.Duration
}

// submit makes a request that waits if there is no room, and reports whether it was granted.
func (t *tenant) submit(a ask) bool {
	const format = `{"name":%q,"planningStatus":"SUBMITTED","reservationMode":"CALENDAR",%s"timeWindow":{"startTime":%q,"endTime":%q},
		"specificSkuProperties":{"totalCount":%d,"instanceProperties":{"machineType":%q}}}`
	shape := ""
	if a.dense {
		shape = `"deploymentType":"DENSE",`
	}
	path := tenantZone + "/futureReservations?waitlist=true&latestStartTime=" + a.window.Start.Add(a.slack).String()
	body := fmt.Sprintf(format, a.name, shape, a.window.Start, a.window.End, a.count, machineType)
	op, err := t.client.Operate(t.b.Context(), http.MethodPost, path, json.RawMessage(body))
	if err != nil {
		t.b.Fatal(err)
	}
	return strings.Contains(op.StatusMessage, "granted")
}

// withoutLine returns a copy of a server with the same calendar, less the named requests that still wait.
func (t *tenant) withoutLine(waited []string) *tenant {
	twin := &tenant{b: t.b, data: t.b.TempDir()}
	t.stop()
	if err := os.CopyFS(twin.data, os.DirFS(t.data)); err != nil {
		t.b.Fatal(err)
	}
	t.start()
	twin.start()
	var bookings berthv1.List[berthv1.Booking]
	if err := twin.client.Do(t.b.Context(), http.MethodGet, "/berth/v1/bookings", nil, &bookings); err != nil {
		t.b.Fatal(err)
	}
	for _, name := range waited {
		if slices.ContainsFunc(bookings.Items, func(b berthv1.Booking) bool { return b.Name == name }) {
			continue // a later re-pack has let it in
		}
		if _, err := twin.client.Operate(t.b.Context(), http.MethodDelete, tenantZone+"/futureReservations/"+name, nil); err != nil {
			t.b.Fatal(err)
		}
	}
	return twin
}

// Two servers have the same month of bookings, which is sold out, and in one of them 10,000 more wait for it.
// Each step books an hour in a gap, and gives it back. Last, some of the bookings are ended, and go to those who wait.
func BenchmarkWaitlist(b *testing.B) {
	const line, steps, handedOn = 10_000, 300, 30
	queued := newTenant(b)
	defer queued.stop()
	rng, today := rand.New(rand.NewPCG(4, 4)), timeline.At(time.Now().Truncate(time.Hour))
	slacks := []time.Duration{0, 0, 0, timeline.Day}
	var granted, waited []string
	for len(waited) < line {
		count, w, dense := size{days: 30}.draw(rng)
		a := ask{fmt.Sprint("r", len(waited)+len(granted)), count, dense, w.MoveTo(today + w.Start), slacks[rng.IntN(len(slacks))]}
		if queued.submit(a) {
			granted = append(granted, a.name)
		} else {
			waited = append(waited, a.name)
		}
	}
	plain := queued.withoutLine(waited)
	defer plain.stop()
	servers := [2]*tenant{plain, queued}

	var booking, ending, passingOn [2]float64
	end := func(t *tenant, name string) {
		t.post("/berth/v1/projects/team-a/zones/z-a/bookings/"+name+"/end", "{}")
	}
	inTurn := func(spent *[2]float64, change func(*tenant)) {
		for i, t := range servers {
			start := time.Now()
			change(t)
			spent[i] += time.Since(start).Seconds() * 1000 / steps
		}
	}
	for round := 0; b.Loop(); round++ {
		for step := range steps {
			start := today + days(rng, 30)
			a := ask{fmt.Sprint("hour-", round, "-", step), 1, false, timeline.Window{Start: start, End: start.Add(time.Hour)}, 60 * timeline.Day}
			inTurn(&booking, func(t *tenant) {
				if !t.submit(a) {
					b.Fatalf("%s found no room", a.name)
				}
			})
			inTurn(&ending, func(t *tenant) { end(t, a.name) })
		}
	}
	for _, i := range rng.Perm(len(granted))[:handedOn] {
		inTurn(&passingOn, func(t *tenant) { end(t, granted[i]) })
	}
	b.ReportMetric(float64(len(granted)), "bookings")
	wantRatio(b, "ms-to-book", booking[0], booking[1], 2)
	wantRatio(b, "ms-to-end", ending[0], ending[1], 2)
	b.ReportMetric(passingOn[1]*steps/handedOn, "ms-to-pass-on")
	b.ReportMetric(passingOn[1]/passingOn[0], "ratio-to-pass-on")
}
