package bench

import (
	"encoding/json"
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/server"
	"github.com/berth/berth/internal/wire/berthv1"
	"github.com/berth/berth/internal/wire/client"
)

// replay is a sandbox in which each step books a job, and moves the clock past its end.
type replay struct {
	b    *testing.B
	api  *client.Client
	gap  time.Duration
	jobs int
}

func newReplay(b *testing.B, gap time.Duration) *replay {
	newYear := timeline.At(time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC))
	running, err := server.Start(b.Context(), server.Config{Listen: "127.0.0.1:0", Sandbox: true, Clock: newYear})
	if err != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() { _ = running.Close() })
	return &replay{b: b, api: &client.Client{URL: running.URL}, gap: gap}
}

// step returns how long the move took.
func (r *replay) step() time.Duration {
	const job = `{"name":"job-%d","deleteAfterDuration":{"seconds":30},"specificReservation":{"count":1,"instanceProperties":{"machineType":%q}}}`
	r.jobs++
	body := json.RawMessage(fmt.Sprintf(job, r.jobs, machineType))
	if _, err := r.api.Operate(r.b.Context(), http.MethodPost, "/compute/v1/projects/team-a/zones/us-central1-a/reservations", body); err != nil {
		r.b.Fatal(err)
	}
	move, start := berthv1.ClockMove{Advance: timeline.FormatDuration(r.gap)}, time.Now()
	if err := r.api.Do(r.b.Context(), http.MethodPost, "/berth/v1/clock", move, nil); err != nil {
		r.b.Fatal(err)
	}
	return time.Since(start)
}

// A new sandbox and one with a long history take turns, so that both meet the same machine. With a job a minute all
// history is kept. With one an hour, each late move also has operations and audit events to remove.
func BenchmarkClockMove(b *testing.B) {
	const history, moves, most = 12_000, 500, 1.5
	for _, gap := range []time.Duration{time.Minute, time.Hour} {
		b.Run("every-"+timeline.FormatDuration(gap), func(b *testing.B) {
			old := newReplay(b, gap)
			for range history {
				old.step()
			}
			var early, late time.Duration
			for b.Loop() {
				young := newReplay(b, gap)
				for range moves {
					early += young.step()
					late += old.step()
				}
			}
			ratio := float64(late) / float64(early)
			b.ReportMetric(float64(early.Microseconds())/float64(moves*b.N), "early-µs")
			b.ReportMetric(float64(late.Microseconds())/float64(moves*b.N), "late-µs")
			if b.ReportMetric(ratio, "ratio"); ratio > most {
				b.Errorf("a move after %d jobs costs %.1f times an early one, want at most %v", history, ratio, most)
			}
		})
	}
}
