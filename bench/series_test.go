package bench

import (
	"testing"
	"time"

	"github.com/berth/berth/internal/base/record"
	"github.com/berth/berth/internal/base/recurrence"
	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/zone"
	"github.com/berth/berth/internal/core/zone/model"
	"github.com/berth/berth/internal/core/zone/request"
	"github.com/berth/berth/internal/core/zone/state"
)

func sixHourly(b *testing.B, s *simulation, spec model.ReservationSpec) func(*state.Tx) error {
	rule, err := recurrence.New("FREQ=HOURLY;INTERVAL=6", "Europe/Berlin", s.env.Now.Add(time.Hour))
	if err != nil {
		b.Fatal(err)
	}
	series := model.Series{Meta: record.Meta{Project: "team", Name: "s"}, ReservationSpec: spec, Rule: rule, Duration: time.Second, Calendar: true}
	return func(tx *state.Tx) error {
		_, err := request.CreateSeries(tx, series)
		return err
	}
}

// timeUnderLock returns how long a decision takes, and whether it is granted. It keeps nothing.
func timeUnderLock(s *simulation, decide func(*state.Tx) error) (time.Duration, bool) {
	start, tx := time.Now(), zone.Begin(s.State, s.env)
	if decide(tx) != nil {
		return time.Since(start), false
	}
	tx.Finish()
	return time.Since(start), true
}

// BenchmarkSeries holds the dearest things that can be asked of a series against one of 500 whole hosts with 240 dates.
func BenchmarkSeries(b *testing.B) {
	s := newSimulation(b, 1008, 18, 16, func(p *model.PoolSettings) { p.Slices = true })
	withSeries := newSimulation(b, 1008, 18, 16, func(*model.PoolSettings) {})
	withSeries.decide(sixHourly(b, s, s.spec(8, 1)))
	skip := func(date string) func(*state.Tx) error {
		return func(tx *state.Tx) error {
			_, err := request.SkipDate(tx, "team", "s", date)
			return err
		}
	}
	ofHosts := sixHourly(b, s, s.spec(8, 500))
	for _, c := range []struct {
		name    string
		in      *simulation
		decide  func(*state.Tx) error
		granted bool
		most    float64
	}{
		{"4000-slices", s, sixHourly(b, s, s.spec(1, 4000)), false, 1},
		{"slices-at-the-limit", s, sixHourly(b, s, s.spec(1, 88)), true, 10},
		{"skip-in-9999", withSeries, skip("9999-12-30"), false, 0.01},
		{"skip-at-the-horizon", withSeries, skip(s.env.Now.Add(state.Horizon - timeline.Day).Std().Format(time.DateOnly)), false, 1},
	} {
		b.Run(c.name, func(b *testing.B) {
			var base, took time.Duration
			for b.Loop() {
				whole, _ := timeUnderLock(s, ofHosts)
				this, granted := timeUnderLock(c.in, c.decide)
				if base, took = base+whole, took+this; granted != c.granted {
					b.Fatalf("granted = %v, want %v", granted, c.granted)
				}
			}
			ratio := float64(took) / float64(base)
			b.ReportMetric(float64(took.Microseconds())/float64(b.N), "µs")
			if b.ReportMetric(ratio, "ratio"); ratio > c.most {
				b.Errorf("it takes %.2f times as long as a series of whole hosts, want at most %g", ratio, c.most)
			}
		})
	}
}
