package bench

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/berth/berth/internal/base/record"
	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/zone/fleet"
	"github.com/berth/berth/internal/core/zone/instance"
	"github.com/berth/berth/internal/core/zone/model"
	"github.com/berth/berth/internal/core/zone/reservation"
	"github.com/berth/berth/internal/core/zone/state"
	"github.com/berth/berth/internal/core/zone/view"
)

// Half of 50,000 slices run, and half lie ahead. A slice and a whole host are then booked in turns for the same window,
// each on the state that the last slice left. What is timed is all of a write but its commit.
func BenchmarkSliceBooking(b *testing.B) {
	const hosts, booked, timed, most = 10_008, 50_000, 2000, 2
	s, rng := newSimulation(b, hosts, 18, 16, func(p *model.PoolSettings) { p.Slices = true }), rand.New(rand.NewPCG(5, 5))
	draw := func(i int) (model.ReservationSpec, timeline.Window) {
		start := s.env.Now + timeline.Time(i%2)*days(rng, 14)
		return s.spec([]int{1, 1, 1, 2, 2, 4}[rng.IntN(6)], 1), timeline.Window{Start: start, End: start + days(rng, 14)}
	}
	for i := range booked {
		spec, w := draw(i)
		if !s.decide(func(tx *state.Tx) error { return book(tx, fmt.Sprint("slice-", i), spec, w) }) {
			b.Fatalf("only %d slices fit", i)
		}
	}
	s.changed = func(before *state.State, changes []record.Change) {
		view.LedgerSince(s.State, before, changes)
		view.Events(s.State, before, changes)
		for _, c := range changes {
			_, _ = json.Marshal(c.New) // records always encode
		}
	}
	timeOf := func(spec model.ReservationSpec, w timeline.Window, i int) time.Duration {
		start := time.Now()
		if !s.decide(func(tx *state.Tx) error { return book(tx, fmt.Sprint("timed-", i), spec, w) }) {
			b.Fatal("the fleet is sold out")
		}
		return time.Since(start)
	}
	full := s.State
	var ofSlices, ofHosts time.Duration
	for b.Loop() {
		s.State = full
		for i := range timed {
			spec, w := draw(i)
			before := s.State
			ofHosts += timeOf(s.spec(8, 1), w, i)
			s.State = before
			ofSlices += timeOf(spec, w, i)
		}
	}
	s.audit()
	b.ReportMetric(carrierUse(s.State), "%of-carriers-booked")
	ratio := float64(ofSlices) / float64(ofHosts)
	b.ReportMetric(float64(ofHosts.Microseconds())/float64(timed*b.N), "host-µs")
	b.ReportMetric(float64(ofSlices.Microseconds())/float64(timed*b.N), "slice-µs")
	if b.ReportMetric(ratio, "ratio"); ratio > most {
		b.Errorf("a slice costs %.1f times what a whole host does, want at most %d", ratio, most)
	}
}

// carrierUse returns the percentage of the GPU-time that carriers hold which their slices have.
func carrierUse(s *state.State) float64 {
	var held, booked float64
	for _, b := range s.Bookings() {
		if length := float64(b.Window.Milliseconds()); b.IsCarrier() {
			held += 8 * length
		} else {
			booked += float64(b.Count()*b.Slice.GPUs) * length
		}
	}
	return 100 * booked / held
}

// One tenant books a whole pool as one reservation of slices, starts a bulk of instances in it, loses a host and gives half back.
func BenchmarkLargestSliceBooking(b *testing.B) {
	const instances, most = 4000, 15
	spent := map[int]time.Duration{}
	for b.Loop() {
		for _, hosts := range []int{1008, 10_008} {
			s := newSimulation(b, hosts, 18, 16, func(p *model.PoolSettings) { p.Slices = true })
			spec, start := s.spec(1, 8*(hosts-1)), time.Now()
			launch := model.Launch{Spec: spec.Machine, Affinity: model.Affinity{Targets: []model.Target{{Project: "p", Reservation: "r"}}}}
			for _, decision := range []func(*state.Tx) error{
				func(tx *state.Tx) error {
					return book(tx, "r", spec, timeline.Window{Start: tx.Now, End: tx.Now + day})
				},
				func(tx *state.Tx) (err error) {
					for i := 0; i < instances && err == nil; i++ {
						_, err = instance.Create(tx, "p", fmt.Sprint("vm-", i), "", launch)
					}
					return err
				},
				func(tx *state.Tx) error { return fleet.Fail(tx, fleet.Parts{Hosts: []string{hostName(0)}}, "") },
				func(tx *state.Tx) error {
					_, err := reservation.Resize(tx, "p", "r", spec.Count/2)
					return err
				},
			} {
				if !s.decide(decision) {
					b.Fatal("there was no room")
				}
			}
			spent[hosts] += time.Since(start)
			s.audit()
		}
	}
	ratio := float64(spent[10_008]) / float64(spent[1008])
	b.ReportMetric(spent[10_008].Seconds()/float64(b.N), "large-s")
	if b.ReportMetric(ratio, "ratio"); ratio > most {
		b.Errorf("ten times the slices cost %.1f times as much, want at most %d", ratio, most)
	}
}
