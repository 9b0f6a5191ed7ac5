package bench

import (
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"io/fs"
	"math/bits"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/base/record"
	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/catalog"
	"github.com/berth/berth/internal/core/ledger"
	"github.com/berth/berth/internal/core/usage"
	"github.com/berth/berth/internal/core/zone"
	"github.com/berth/berth/internal/core/zone/audit"
	"github.com/berth/berth/internal/core/zone/fleet"
	"github.com/berth/berth/internal/core/zone/model"
	"github.com/berth/berth/internal/core/zone/request"
	"github.com/berth/berth/internal/core/zone/reservation"
	"github.com/berth/berth/internal/core/zone/state"
	"github.com/berth/berth/internal/core/zone/view"
)

const eightGPUs = "a3-highgpu-8g"

// trace returns the rows of a public trace, without its header.
func trace(b *testing.B, name string) [][]string {
	file, err := os.Open(filepath.Join("..", "..", "shared", "traces", name))
	if errors.Is(err, fs.ErrNotExist) {
		b.Skip("the traces are not beside the checkout")
	}
	if err != nil {
		b.Fatal(err)
	}
	defer file.Close()
	rows, err := csv.NewReader(file).ReadAll()
	if err != nil {
		b.Fatal(err)
	}
	return rows[1:]
}

func number(b *testing.B, text string) float64 {
	n, err := strconv.ParseFloat(text, 64)
	if err != nil {
		b.Fatal(err)
	}
	return n
}

// simulation is a zone of hosts with 8 GPUs, whose clock moves when it is told to.
type simulation struct {
	*state.State
	b   *testing.B
	env state.Env
	// changed, if set, is told of every decision.
	changed func(before *state.State, changes []record.Change)
}

func newSimulation(b *testing.B, hosts, perRack, racksPerBlock int, configure func(*model.PoolSettings)) *simulation {
	s := &simulation{State: state.New("z"), b: b, env: state.Env{Now: day, Catalog: catalog.BuiltIn()}}
	locations := make([]model.Location, hosts)
	for i := range locations {
		block, rack := fmt.Sprint("b", i/perRack/racksPerBlock), fmt.Sprint("r", i/perRack)
		locations[i] = model.Location{Host: hostName(i), Cluster: "c", Block: block, SubBlock: rack, MachineType: eightGPUs}
	}
	s.decide(func(tx *state.Tx) error {
		settings := tx.Settings(eightGPUs)
		configure(&settings)
		return cmp.Or(fleet.Add(tx, locations), fleet.Configure(tx, settings))
	})
	return s
}

// decide reports whether there was room.
func (s *simulation) decide(decision func(*state.Tx) error) bool {
	s.env.Seed += 1 << 32
	before, tx := s.State, zone.Begin(s.State, s.env)
	if err := decision(tx); problem.Is(err, problem.KindCapacity) {
		return false
	} else if err != nil {
		s.b.Fatal(err)
	}
	var changes []record.Change
	if s.State, changes = tx.Finish(); s.changed != nil {
		s.changed(before, changes)
	}
	return true
}

func (s *simulation) goTo(t timeline.Time) {
	for s.env.Now < t {
		s.env.Now = min(t, s.NextDue())
		s.decide(func(*state.Tx) error { return nil })
	}
}

func (s *simulation) audit() {
	if breaches := audit.Check(s.State); len(breaches) > 0 {
		s.b.Fatal(breaches)
	}
}

func (s *simulation) spec(gpusEach, count int) model.ReservationSpec {
	full, err := s.env.Catalog.Full(catalog.Spec{MachineType: fmt.Sprintf("a3-highgpu-%dg", gpusEach)})
	if err != nil {
		s.b.Fatal(err)
	}
	return model.ReservationSpec{Count: count, Machine: full, SpecificOnly: true}
}

// book reserves a window that starts now, and asks for any other in calendar mode.
func book(tx *state.Tx, name string, spec model.ReservationSpec, w timeline.Window) (err error) {
	if w.Start == tx.Now {
		_, err = reservation.Reserve(tx, model.Reservation{Meta: record.Meta{Project: "p", Name: name}, ReservationSpec: spec}, reservation.Expiry{At: w.End})
	} else {
		_, err = request.Create(tx, "p", name, model.Draft{RequestSpec: model.RequestSpec{ReservationSpec: spec, Window: w}, Submit: true, Calendar: true})
	}
	return err
}

// shareGranted reserves for each job at its submission, or drops it, and returns the percentage of GPU-hours granted.
func shareGranted(b *testing.B, jobs [][]string, hosts int, sliced bool) float64 {
	s := newSimulation(b, hosts, 8, 16, func(p *model.PoolSettings) { p.Slices = sliced })
	asked, granted := 0.0, 0.0
	for i, job := range jobs {
		submitted, seconds, gpus := number(b, job[0]), max(1, number(b, job[1])), int(number(b, job[2]))
		s.goTo(day.Add(time.Duration(submitted) * time.Second))
		spec := s.spec(8, (gpus+7)/8)
		if sliced && gpus <= 4 {
			spec = s.spec(1<<bits.Len(uint(gpus-1)), 1)
		}
		w := timeline.Window{Start: s.env.Now, End: s.env.Now.Add(time.Duration(seconds) * time.Second)}
		if asked += seconds * float64(gpus); s.decide(func(tx *state.Tx) error { return book(tx, fmt.Sprint("job-", i), spec, w) }) {
			granted += seconds * float64(gpus)
		}
		if i%100 == 0 {
			s.audit()
		}
	}
	return 100 * granted / asked
}

func BenchmarkJobTraces(b *testing.B) {
	for _, c := range []struct {
		file  string
		hosts int
		least float64
	}{{"jobs-02.csv", 16, 71}, {"jobs-07.csv", 48, 94}} {
		b.Run(c.file, func(b *testing.B) {
			jobs := trace(b, c.file)
			var whole, sliced float64
			for b.Loop() {
				whole, sliced = shareGranted(b, jobs, c.hosts, false), shareGranted(b, jobs, c.hosts, true)
			}
			b.ReportMetric(whole, "%as-hosts")
			if b.ReportMetric(sliced, "%as-slices"); sliced < c.least {
				b.Errorf("slices grant %.1f%% of the GPU-hours, want at least %v%%", sliced, c.least)
			}
		})
	}
}

// underFaults returns the percentages of host-time that are sold and, of that, delivered, from day 30 of the trace.
func underFaults(b *testing.B, faults [][]string, seed uint64, configure func(*model.PoolSettings)) (sold, delivered float64) {
	const hosts, requestsPerDay = 23 * 18, 4
	s, rng := newSimulation(b, hosts, 18, 8, configure), rand.New(rand.NewPCG(seed, 4))
	at := func(fault []string) timeline.Time {
		return day + timeline.Time(number(b, fault[0])*float64(day)).WholeSecond()
	}
	counted := timeline.Window{Start: 31 * day, End: at(faults[len(faults)-1])}
	report, _ := usage.New(usage.Query{Window: counted}, usage.Site{
		Prices:      func(string, model.PoolID) model.Prices { return nil },
		ProjectEnds: func(string) []timeline.Time { return nil },
	})
	latest := map[ledger.Subject]ledger.Entry{}
	count := func(e ledger.Entry, end timeline.Time) {
		if err := report.Add(usage.Entry{Counts: e.Counts, Window: timeline.Window{Start: e.At, End: end}}); err != nil {
			b.Fatal(err)
		}
	}
	s.changed = func(before *state.State, changes []record.Change) {
		for _, e := range view.LedgerSince(s.State, before, changes).Entries {
			if e.Kind == ledger.Total {
				count(latest[e.Subject], e.At)
				latest[e.Subject] = e
			}
		}
	}
	hostOf, open := rng.Perm(hosts), map[string]int{}
	for i := 0; len(faults) > 0; i++ {
		now := day + timeline.Time(i)*day/requestsPerDay
		for ; len(faults) > 0 && at(faults[0]) <= now; faults = faults[1:] {
			s.goTo(at(faults[0]))
			host := hostName(hostOf[int(number(b, faults[0][1]))])
			open[host] += map[string]int{"start": 1, "end": -1}[faults[0][2]]
			s.decide(func(tx *state.Tx) error {
				_, err := fleet.Feed(tx, []fleet.Report{{Host: host, Healthy: open[host] == 0}})
				return err
			})
		}
		s.goTo(now)
		start, spec := now+days(rng, 30), s.spec(8, bookingSizes[rng.IntN(len(bookingSizes))])
		w := timeline.Window{Start: start, End: start + days(rng, 14)}
		if rng.IntN(2) == 0 {
			spec.Deployment = model.Dense
		}
		s.decide(func(tx *state.Tx) error { return book(tx, fmt.Sprint("request-", i), spec, w) })
		if i%20 == 0 {
			s.audit()
		}
	}
	for _, e := range latest {
		count(e, timeline.Forever)
	}
	rows, _ := report.Rows()
	total := slices.Collect(rows)[0].Hosts
	return 100 * float64(total.Reserved) / float64(hosts*counted.Milliseconds()), 100 * float64(total.Delivered) / float64(total.Reserved)
}

func BenchmarkFaultTrace(b *testing.B) {
	const seeds = 5
	faults := trace(b, "faults.csv")
	mean := func(configure func(*model.PoolSettings)) (sold, delivered float64) {
		for seed := range uint64(seeds) {
			s, d := underFaults(b, faults, seed, configure)
			sold, delivered = sold+s/seeds, delivered+d/seeds
		}
		return sold, delivered
	}
	var plainSold, plainDelivered, sold, delivered float64
	for b.Loop() {
		plainSold, plainDelivered = mean(func(*model.PoolSettings) {})
		sold, delivered = mean(func(p *model.PoolSettings) { p.HealInBlock, p.Spares.PerBlock = true, 3 })
	}
	b.ReportMetric(plainSold, "%sold-plain")
	b.ReportMetric(plainDelivered, "%delivered-plain")
	b.ReportMetric(sold, "%sold")
	if b.ReportMetric(delivered, "%delivered"); delivered < 99.75 || sold < plainSold-2 {
		b.Errorf("%.2f%% is delivered and %.1f points less sold, want at least 99.75%% and at most 2", delivered, plainSold-sold)
	}
}
