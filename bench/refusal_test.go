package bench

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/berth/berth/internal/client"
	"github.com/berth/berth/internal/timeline"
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

// Enough hosts are free in these weeks, but not in whole blocks.
var crowdedWeeks = timeline.Window{Start: 30 * day, End: 44 * day}

func refuse(b *testing.B, url string, hosts int) {
	if err := askFor(b.Context(), url, "huge", "CALENDAR", hosts*2/5, crowdedWeeks); client.StatusOf(err) != http.StatusServiceUnavailable {
		b.Errorf("got %v, want a refusal for capacity", err)
	}
}

// The refused request is DENSE, for two fifths of the fleet.
func BenchmarkRefusalAtScale(b *testing.B) {
	urls := map[size]string{small: bookedServer(b, small.hosts), large: bookedServer(b, large.hosts)}
	b.Run("meanwhile", func(b *testing.B) { bookBesideRefusals(b, urls[large], large.hosts) })
	// The queue is in order of creation and then of name, and the clock stands still, so these fill its first page.
	for s, url := range urls {
		for i := range 20 {
			if err := askFor(b.Context(), url, fmt.Sprint("huge", i), "DEFAULT", s.hosts*2/5, crowdedWeeks); err != nil {
				b.Fatal(err)
			}
		}
	}
	for _, c := range []struct {
		name string
		call func(b *testing.B, url string, hosts int)
	}{
		{"refusal", refuse},
		{"find", func(b *testing.B, url string, hosts int) {
			fetch(b, fmt.Sprintf("%s/berth/v1/zones/z-a/windows?machineType=%s&count=%d&duration=14d&dense=true", url, machineType, hosts*2/5))
		}},
		{"approvals", func(b *testing.B, url string, _ int) { fetch(b, url+"/approvals") }},
	} {
		b.Run(c.name, func(b *testing.B) {
			spent := map[size]time.Duration{}
			for b.Loop() {
				for s, url := range urls {
					start := time.Now()
					c.call(b, url, s.hosts)
					spent[s] += time.Since(start)
				}
			}
			report(b, "ms", spent, float64(b.N)*1e6, 15)
		})
	}
}

// bookBesideRefusals times small bookings alone, and while four callers are refused over and over.
func bookBesideRefusals(b *testing.B, url string, hosts int) {
	rng, made := rand.New(rand.NewPCG(5, 5)), 0
	book := func() (took []time.Duration) {
		for range 20 {
			_, w, _ := small.draw(rng)
			made++
			start := time.Now()
			if err := askFor(b.Context(), url, fmt.Sprint("small", made), "CALENDAR", 1, w); err != nil {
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
					refuse(b, url, hosts)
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
