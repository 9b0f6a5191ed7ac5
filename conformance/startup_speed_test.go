package conformance

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/berth/berth/berthtest"
)

// Starting includes the first answer and, since berthtest does them too, the audit and the shutdown.
func BenchmarkBerthtestStartAgainstGcloud(b *testing.B) {
	s := serve(b, "--demo")
	s.gcloud("reservations list") // its first run writes caches
	var gcloud time.Duration
	for range 5 {
		start := time.Now()
		s.gcloud("reservations list")
		gcloud += time.Since(start) / 5
	}
	b.Run("empty", func(b *testing.B) {
		for b.Loop() {
			t := &cleaning{TB: b}
			berthtest.Start(t).Now()
			for _, cleanup := range slices.Backward(t.cleanups) {
				cleanup()
			}
		}
		ratio := float64(gcloud) * float64(b.N) / float64(b.Elapsed())
		if b.ReportMetric(ratio, "times-faster"); ratio < 10 {
			b.Errorf("berthtest starts %.1f times faster than gcloud lists, want at least 10", ratio)
		}
	})
}

// cleaning lets a benchmark run the clean-ups itself.
type cleaning struct {
	testing.TB
	cleanups []func()
}

func (c *cleaning) Cleanup(f func()) { c.cleanups = append(c.cleanups, f) }

// Both run as whole processes, in turn.
func BenchmarkListAgainstGcloud(b *testing.B) {
	s := serve(b, "--demo")
	list := func(program string, runs int) time.Duration {
		start := time.Now()
		for range runs {
			cmd := exec.CommandContext(b.Context(), program, "compute", "reservations", "list")
			cmd.Env = s.env
			if out, err := cmd.Output(); err != nil || !strings.Contains(string(out), "example-res2") {
				b.Fatalf("%s: %v: %s", program, err, out)
			}
		}
		return time.Since(start) / time.Duration(runs)
	}
	list("gcloud", 1) // its first run writes caches
	var gcloud, berth time.Duration
	for b.Loop() {
		gcloud, berth = gcloud+list("gcloud", 1), berth+list("berth", 10)
	}
	ratio := float64(gcloud) / float64(berth)
	b.ReportMetric(float64(gcloud.Milliseconds())/float64(b.N), "gcloud-ms")
	b.ReportMetric(float64(berth.Microseconds())/1000/float64(b.N), "berth-ms")
	if b.ReportMetric(ratio, "times-faster"); ratio < 30 {
		b.Errorf("berth is %.0f times faster, want at least 30", ratio)
	}
}
