package bench

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/berth/berth/internal/base/record"
	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/catalog"
	"github.com/berth/berth/internal/core/zone"
	"github.com/berth/berth/internal/core/zone/fleet"
	"github.com/berth/berth/internal/core/zone/model"
	"github.com/berth/berth/internal/core/zone/request"
	"github.com/berth/berth/internal/core/zone/reservation"
	"github.com/berth/berth/internal/core/zone/state"
)

const machineType = "a4x-highgpu-4g"

var env = state.Env{Now: 1, Catalog: catalog.BuiltIn()}

func hostName(i int) string { return fmt.Sprintf("n%06d", i) }

// bookedZone has half its hosts in running reservations, and an approved request for every four hosts.
func bookedZone(b *testing.B, hosts int) *state.State {
	locations := make([]model.Location, hosts)
	for i := range locations {
		locations[i] = model.Location{Host: hostName(i), Cluster: "c", Block: fmt.Sprint("b", i/288), SubBlock: fmt.Sprint("r", i/18), MachineType: machineType}
	}
	tx := zone.Begin(state.New("z"), env)
	if err := fleet.Add(tx, locations); err != nil {
		b.Fatal(err)
	}
	spec, _ := env.Catalog.Full(catalog.Spec{MachineType: machineType})
	rng := rand.New(rand.NewPCG(3, 3))
	for i, running := 0, 0; i < hosts/4; i++ {
		count, w, dense := small.draw(rng)
		asked := model.ReservationSpec{Count: count, Machine: spec, SpecificOnly: true, Mode: model.HighlyAvailable}
		if dense {
			asked.Deployment = model.Dense
		}
		var err error
		if name := fmt.Sprint("r", i); running < hosts/2 {
			r := model.Reservation{Meta: record.Meta{Project: "p", Name: name}, ReservationSpec: asked}
			_, err = reservation.Reserve(tx, r, reservation.Expiry{At: w.End - w.Start})
			running += count
		} else {
			draft := model.Draft{RequestSpec: model.RequestSpec{ReservationSpec: asked, Window: w}, Submit: true, Calendar: true}
			_, err = request.Create(tx, "p", name, draft)
		}
		if err != nil {
			b.Fatal(err)
		}
	}
	state, _ := tx.Finish()
	return state
}

// Each of eight blocks, spread over the busy half of the fleet, fails whole. That heals
// the running bookings and re-plans the others.
func BenchmarkBlockFailure(b *testing.B) {
	const blocks = 8
	zones := map[size]*state.State{small: bookedZone(b, small.hosts), large: bookedZone(b, large.hosts)}
	spent, changed := map[size]time.Duration{}, map[size]int{}
	for b.Loop() {
		for s, z := range zones {
			for block := range blocks {
				var parts fleet.Parts
				for i := range 288 {
					parts.Hosts = append(parts.Hosts, hostName(s.hosts/288*block/(2*blocks)*288+i))
				}
				start, tx := time.Now(), zone.Begin(z, env)
				err := fleet.Fail(tx, parts, "")
				after, changes := tx.Finish()
				spent[s], changed[s] = spent[s]+time.Since(start), changed[s]+len(changes)
				now := timeline.Window{Start: 1, End: 2}
				fewerForSale := after.ForSale(machineType, now) < z.ForSale(machineType, now)
				if err != nil || !fewerForSale || len(after.Risks()) > 0 {
					b.Fatalf("the failure was not healed: %v, %d at risk", err, len(after.Risks()))
				}
			}
		}
	}
	report(b, "ms", spent, float64(b.N*blocks)*1e6, 3)
	b.ReportMetric(float64(changed[small])/float64(b.N*blocks), "small-records")
	b.ReportMetric(float64(changed[large])/float64(b.N*blocks), "large-records")
}
