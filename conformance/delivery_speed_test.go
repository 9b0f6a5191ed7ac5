package conformance

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"testing"
	"time"

	"github.com/berth/berth/internal/base/hostlist"
	"github.com/berth/berth/internal/scheduler"
	"github.com/berth/berth/internal/testing/rig"
	"github.com/berth/berth/internal/wire/berthv1"
)

// standingWork is a scheduler whose jobs never change. No real one runs 50,000 jobs on one machine.
type standingWork struct{ seen scheduler.Observation }

// newStandingWork spreads jobs over four hosts in five. One in a hundred has no end, and the rest end within two days.
func newStandingWork(hosts, jobs int) *standingWork {
	rng, now := rand.New(rand.NewPCG(2, 2)), time.Now().UTC()
	s := &standingWork{scheduler.Observation{Nodes: map[string]scheduler.Node{}}}
	for i := range hosts {
		s.seen.Nodes[fmt.Sprintf("n%06d", i)] = scheduler.Node{}
	}
	for i := range jobs {
		work := berthv1.Work{ID: fmt.Sprint(i), User: fmt.Sprint("user", rng.IntN(300)), GPUs: 1}
		if i%100 > 0 {
			work.EndTime = now.Add(time.Duration(60+rng.IntN(47*60)) * time.Minute).Format(time.RFC3339)
		}
		s.seen.Work = append(s.seen.Work, scheduler.Work{Work: work, Nodes: []string{fmt.Sprintf("n%06d", rng.IntN(hosts*4/5))}})
	}
	return s
}

func (*standingWork) Name() string { return "Standing" }

func (s *standingWork) Observe(context.Context, *scheduler.Schedule) (*scheduler.Observation, error) {
	return &s.seen, nil
}

func (*standingWork) Enforce(context.Context, *scheduler.Schedule, *scheduler.Report) error {
	return nil
}

func (*standingWork) Census(context.Context, *scheduler.Schedule) (*scheduler.Census, error) {
	return nil, errors.ErrUnsupported
}

func (*standingWork) Warn(context.Context, berthv1.Order) error   { return errors.ErrUnsupported }
func (*standingWork) Remove(context.Context, berthv1.Order) error { return errors.ErrUnsupported }

// busyFleet is a server with a calendar and a sync.
type busyFleet struct {
	b      *testing.B
	data   string
	server *rig.Berth
	shell  *session
	work   *standingWork
	booker *booker
}

func newBusyFleet(b *testing.B, hosts, jobs, bookings int) *busyFleet {
	f := &busyFleet{b: b, data: b.TempDir(), work: newStandingWork(hosts, jobs), booker: newBooker(b, 100)}
	f.server, f.shell = fleetIn(b, f.data, hosts, "")
	f.pass()
	f.booker.onBerth(f.server, bookings)
	f.pass()
	return f
}

// pass gives an interval so long that the sync's lease needs no renewal.
func (f *busyFleet) pass() {
	options := scheduler.Options{Query: scheduler.Query{Zone: zone}, Interval: time.Hour}
	if _, err := scheduler.Pass(f.b.Context(), f.server.Client(), f.work, options); err != nil {
		f.b.Fatal(err)
	}
}

// files returns the size and the time of change of all that the server stores.
func (f *busyFleet) files() (text string) {
	entries, err := os.ReadDir(f.data)
	f.shell.must(err)
	for _, entry := range entries {
		info, err := entry.Info()
		f.shell.must(err)
		text += fmt.Sprintln(entry.Name(), info.Size(), info.ModTime())
	}
	return text
}

func BenchmarkBusyFleet(b *testing.B) {
	small, large := newBusyFleet(b, 1_008, 5_000, 300), newBusyFleet(b, 10_008, 50_000, 5000-rounds*each/2)
	var smallTook, largeTook []time.Duration
	before := large.files()
	for range rounds {
		smallTook, largeTook = append(smallTook, timed(small.pass)), append(largeTook, timed(large.pass))
	}
	if after := large.files(); after != before {
		b.Errorf("passes that changed nothing turned\n%s into\n%s", before, after)
	}
	compare(b, "median pass, ms, against a tenth", percentile(largeTook, 50), percentile(smallTook, 50), 12)

	// Slurm has no jobs here, which is in its favour.
	nodes, _ := hostlist.Expand("n[000000-010007]")
	cluster := startBaseline(b, nodes, large.shell.run("berth topology export --format=slurm-tree").stdout)
	onSlurm := newBooker(b, 100)
	onSlurm.onSlurm(cluster, 5000-rounds*each/2)
	var bookings []time.Duration
	var ours, theirs time.Duration
	for range rounds {
		ours += timed(func() { bookings = append(bookings, large.booker.onBerth(large.server, each)...) })
		theirs += onSlurm.onSlurm(cluster, each)
	}
	const perBooking = 1000.0 / (rounds * each)
	compare(b, "median booking, ms, against Slurm's mean", percentile(bookings, 50), theirs.Seconds()*perBooking, math.Inf(1))
	compare(b, "mean booking, ms, against Slurm's", ours.Seconds()*perBooking, theirs.Seconds()*perBooking, 1.0/6)
	large.shell.run("berth check")
}
