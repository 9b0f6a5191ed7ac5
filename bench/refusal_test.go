package bench

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/wire/berthv1"
	"github.com/berth/berth/internal/wire/client"
)

// askFor sends a DENSE request, in calendar mode or for an operator to decide, and returns its refusal.
func askFor(ctx context.Context, url, name, mode string, count int, w timeline.Window) error {
	body := fmt.Sprintf(`{"name":%q,"planningStatus":"SUBMITTED","reservationMode":%q,"deploymentType":"DENSE",
		"autoDeleteAutoCreatedReservations":true,"timeWindow":{"startTime":"%s","endTime":"%s"},
		"specificSkuProperties":{"totalCount":%d,"instanceProperties":{"machineType":%q}}}`,
		name, mode, newYear+w.Start, newYear+w.End, count, machineType)
	_, err := (&client.Client{URL: url}).Operate(ctx, http.MethodPost, "/compute/v1/projects/p0/zones/z-a/futureReservations", json.RawMessage(body))
	return err
}

const firstDay, lastDay = 30, 44

var crowdedWeeks = timeline.Window{Start: firstDay * day, End: lastDay * day}

// crowded is a server, with how many of its hosts are for sale in the crowded weeks.
type crowded struct {
	url     string
	forSale int
}

func crowdedServer(b *testing.B, hosts int) crowded {
	url := bookedServer(b, hosts)
	var outlook berthv1.List[berthv1.Outlook]
	if err := (&client.Client{URL: url}).Do(b.Context(), http.MethodGet, "/berth/v1/outlook", nil, &outlook); err != nil {
		b.Fatal(err)
	}
	return crowded{url, slices.Min(outlook.Items[0].Free[firstDay:lastDay])}
}

// refuse asks for all that is for sale, as DENSE. The count fits, so only a search can tell that the shape does not.
func (s crowded) refuse(b *testing.B) {
	err := askFor(b.Context(), s.url, "huge", "CALENDAR", s.forSale, crowdedWeeks)
	if err == nil || !strings.Contains(err.Error(), "fragmented") {
		b.Errorf("got %v, want a refusal as fragmented", err)
	}
}

func (s crowded) find(b *testing.B) {
	fetch(b, fmt.Sprintf("%s/berth/v1/zones/z-a/windows?machineType=%s&count=%d&duration=14d&dense=true&limit=1", s.url, machineType, s.forSale))
}

// aPage is how many requests the console's approvals show at once.
const aPage = 20

// fillApprovals leaves a page of requests to decide, and none that fits.
func (s crowded) fillApprovals(b *testing.B) {
	api := &client.Client{URL: s.url}
	var waiting berthv1.List[berthv1.Request]
	if err := api.Do(b.Context(), http.MethodGet, "/berth/v1/requests", berthv1.RequestQuery{Waiting: true}, &waiting); err != nil {
		b.Fatal(err)
	}
	for _, r := range waiting.Items {
		path := client.Path("/berth/v1/projects", r.Project, "zones", r.Zone, "requests", r.Name, "decline")
		if err := api.Do(b.Context(), http.MethodPost, path, json.RawMessage(`{"reason":"no"}`), nil); err != nil {
			b.Fatal(err)
		}
	}
	for i := range aPage {
		if err := askFor(b.Context(), s.url, fmt.Sprint("huge", i), "DEFAULT", s.forSale, crowdedWeeks); err != nil {
			b.Fatal(err)
		}
	}
}

func (s crowded) showApprovals(b *testing.B) {
	if refused := bytes.Count(fetch(b, s.url+"/approvals"), []byte("fragmented")); refused != aPage {
		b.Errorf("the page has %d refusals, want %d", refused, aPage)
	}
}

func BenchmarkRefusalAtScale(b *testing.B) {
	servers := map[size]crowded{small: crowdedServer(b, small.hosts), large: crowdedServer(b, large.hosts)}
	for _, s := range servers {
		s.fillApprovals(b)
	}
	for _, c := range []struct {
		name string
		call func(crowded, *testing.B)
	}{{"refusal", crowded.refuse}, {"find", crowded.find}, {"approvals", crowded.showApprovals}} {
		b.Run(c.name, func(b *testing.B) {
			spent := map[size]time.Duration{}
			for b.Loop() {
				for s, server := range servers {
					start := time.Now()
					c.call(server, b)
					spent[s] += time.Since(start)
				}
			}
			report(b, "ms", spent, float64(b.N)*1e6, 15)
		})
	}
	// The small bookings lie after the crowded weeks, and so leave those as they are.
	b.Run("meanwhile", servers[large].bookBesideRefusals)
}

// bookBesideRefusals times small bookings alone, and while four callers are refused over and over.
func (s crowded) bookBesideRefusals(b *testing.B) {
	rng, made := rand.New(rand.NewPCG(5, 5)), 0
	book := func() (took []time.Duration) {
		for range 20 {
			_, w, _ := small.draw(rng)
			made++
			start := time.Now()
			if err := askFor(b.Context(), s.url, fmt.Sprint("small", made), "CALENDAR", 1, w.MoveTo(w.Start+crowdedWeeks.End)); err != nil {
				b.Fatal(err)
			}
			took = append(took, time.Since(start))
			time.Sleep(10 * time.Millisecond)
		}
		return took
	}
	var alone, beside []time.Duration
	for b.Loop() {
		alone = append(alone, book()...)
		var refusing sync.WaitGroup
		refusals, stop := context.WithCancel(b.Context())
		for range 4 {
			refusing.Go(func() {
				for refusals.Err() == nil {
					s.refuse(b)
				}
			})
		}
		beside = append(beside, book()...)
		stop()
		refusing.Wait()
	}
	ratio := mean(beside) / mean(alone)
	b.ReportMetric(mean(alone), "alone-ms")
	b.ReportMetric(mean(beside), "beside-ms")
	b.ReportMetric(slices.Max(beside).Seconds()*1000, "worst-ms")
	if b.ReportMetric(ratio, "ratio"); ratio > 10 {
		b.Errorf("beside refusals a small booking takes %.1f times as long, want at most 10", ratio)
	}
}

// mean is in milliseconds.
func mean(took []time.Duration) float64 {
	var sum time.Duration
	for _, d := range took {
		sum += d
	}
	return sum.Seconds() * 1000 / float64(len(took))
}
