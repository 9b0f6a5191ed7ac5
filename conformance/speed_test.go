package conformance

import (
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/berth/berth/internal/base/hostlist"
	"github.com/berth/berth/internal/testing/rig"
)

// booker makes the same bookings, in the same order, whichever server it makes them on.
type booker struct {
	b        *testing.B
	rng      *rand.Rand
	days, at int
	today    time.Time
}

func newBooker(b *testing.B, days int) *booker {
	return &booker{b: b, rng: rand.New(rand.NewPCG(1, 1)), days: days, today: time.Now().UTC().Truncate(time.Hour)}
}

func (k *booker) next() (name string, count int, start, end time.Time, dense bool) {
	span := func(days int) time.Duration { return time.Duration(24+k.rng.IntN(24*(days-1))) * time.Hour }
	k.at++
	start = k.today.Add(span(k.days))
	return fmt.Sprint("b", k.at), []int{1, 2, 4, 8, 18, 36, 72}[k.rng.IntN(7)], start, start.Add(span(14)), k.rng.IntN(2) == 0
}

const requests = "/compute/v1/projects/team-a/zones/" + zone + "/futureReservations"

// ask sends the next booking as a request in calendar mode, and returns its name, or "" if there was no room.
func (k *booker) ask(server *rig.Berth) (name string, took time.Duration) {
	name, count, start, end, dense := k.next()
	body := fmt.Appendf(nil, `{"name":%q,"reservationMode":"CALENDAR","planningStatus":"SUBMITTED","specificReservationRequired":true,"deploymentType":%q,
		"timeWindow":{"startTime":%q,"endTime":%q},"specificSkuProperties":{"totalCount":%d,"instanceProperties":{"machineType":%q}}}`,
		name, map[bool]string{true: "DENSE"}[dense], start.Format(time.RFC3339), end.Format(time.RFC3339), count, a4x)
	took = timed(func() {
		if op, err := server.Client().Operate(k.b.Context(), http.MethodPost, requests, json.RawMessage(body)); op == nil {
			k.b.Fatal(err)
		} else if err != nil {
			name = ""
		}
	})
	return name, took
}

// onBerth makes n bookings, and returns how long each attempt took, refusals included.
func (k *booker) onBerth(server *rig.Berth, n int) (all []time.Duration) {
	for n > 0 {
		name, took := k.ask(server)
		if all = append(all, took); name != "" {
			n--
		}
	}
	return all
}

// steadily makes 100 writes in a second. Each booking is deleted by the next write, so that the calendar stays as full as it is.
func (k *booker) steadily(server *rig.Berth) {
	made, tick := "", time.Tick(10*time.Millisecond)
	for n := 0; n < 100 || made != ""; n++ {
		if <-tick; made == "" {
			made, _ = k.ask(server)
			continue
		}
		if err := server.Client().Do(k.b.Context(), http.MethodDelete, requests+"/"+made, nil, nil); err != nil {
			k.b.Fatal(err)
		}
		made = ""
	}
}

// startBaseline starts the slurmctld that Berth's speed is held against. It has no accounting, which is in its favour.
func startBaseline(b *testing.B, nodes []string, topology string) *rig.Slurm {
	if rig.SlurmRelease() != "22.05" {
		b.Fatal("The baseline is Slurm 22.05. Set SLURM=22.05.")
	}
	setup := rig.ControllerOnly(nodes, topology)
	setup.Conf += "SelectType=select/linear\n"
	return rig.StartSlurm(b, setup)
}

// onSlurm feeds bookings to scontrol until n are made, and returns how long that took beyond starting it, refusals included.
func (k *booker) onSlurm(cluster *rig.Slurm, n int) (took time.Duration) {
	for n > 0 {
		var commands strings.Builder
		for range n {
			name, count, start, end, _ := k.next()
			const layout = "2006-01-02T15:04:05"
			window := "StartTime=" + start.Format(layout) + " EndTime=" + end.Format(layout)
			fmt.Fprintf(&commands, "create reservation ReservationName=%s %s NodeCnt=%d Users=root\n", name, window, count)
		}
		var said string
		took += timed(func() { said = cluster.Scontrol(commands.String()) }) - timed(func() { cluster.Scontrol("") })
		made := strings.Count(said, "Reservation created")
		if refused := strings.Count(said, "Requested nodes are busy"); made+refused != n {
			k.b.Fatalf("of %d, Slurm made %d and found no room for %d: %s", n, made, refused, said)
		}
		n -= made
	}
	return took
}

func timed(do func()) time.Duration {
	start := time.Now()
	do()
	return time.Since(start)
}

func percentile(took []time.Duration, p int) float64 {
	return slices.Sorted(slices.Values(took))[len(took)*p/100].Seconds() * 1000
}

// fleetOf starts a production server with racks of 18, 16 to a block, and one running reservation of 72 hosts. An empty db is SQLite.
func fleetOf(b *testing.B, hosts int, db string) (*rig.Berth, *session) {
	return fleetIn(b, b.TempDir(), hosts, db)
}

func fleetIn(b *testing.B, data string, hosts int, db string) (*rig.Berth, *session) {
	text := "host,zone,block,sub_block,machine_type\n"
	for rack := range hosts / 18 {
		text += fmt.Sprintf("n[%06d-%06d],%s,b%d,r%d,%s\n", 18*rack, 18*rack+17, zone, rack/16, rack, a4x)
	}
	server := rig.StartBerth(b, "--data="+data, "--db="+db)
	s := asOperator(b, server)
	s.dir = b.TempDir()
	s.write("fleet.csv", text)
	s.run("berth fleet import fleet.csv && berth projects create team-a")
	s.reserve("team-a", "running", 72, "")
	return server, s
}

// readsBeside times reads of a reservation, one after another, until work returns.
func readsBeside(b *testing.B, server *rig.Berth, work func()) (took []time.Duration) {
	var done atomic.Bool
	var reading sync.WaitGroup
	reading.Go(func() {
		c := server.Client()
		for c.HTTP = (&http.Client{Transport: new(http.Transport)}); !done.Load(); time.Sleep(200 * time.Microsecond) {
			took = append(took, timed(func() {
				if err := c.Do(b.Context(), http.MethodGet, reservations+"/running", nil, nil); err != nil {
					b.Error(err)
				}
			}))
		}
	})
	work()
	done.Store(true)
	reading.Wait()
	return took
}

// A comparison takes turns, so that both sides meet the same noise.
const rounds, each = 10, 50

func compare(b *testing.B, name string, ours, theirs, most float64) {
	b.Helper()
	b.Logf("%-44s %8.2f against %8.2f: %.2f", name, ours, theirs, ours/theirs)
	if ours/theirs > most {
		b.Errorf("%s: the ratio must be at most %v", name, most)
	}
}

// What replicas cost: the small fleet on each database, both with durable commits.
func BenchmarkPostgreSQLAgainstSQLite(b *testing.B) {
	type side struct {
		server               *rig.Berth
		booker               *booker
		bookings, idle, busy []time.Duration
	}
	var sides []*side
	for _, db := range []string{rig.StartPostgres(b).URL, ""} {
		s := &side{booker: newBooker(b, 100)}
		s.server, _ = fleetOf(b, 10_008, db)
		s.booker.onBerth(s.server, 5000-rounds*each/2)
		sides = append(sides, s)
	}
	for range rounds {
		for _, s := range sides {
			s.bookings = append(s.bookings, s.booker.onBerth(s.server, each)...)
			s.idle = append(s.idle, readsBeside(b, s.server, func() { time.Sleep(time.Second) })...)
			s.busy = append(s.busy, readsBeside(b, s.server, func() { s.booker.steadily(s.server) })...)
		}
	}
	pg, lite := sides[0], sides[1]
	compare(b, "median booking, ms", percentile(pg.bookings, 50), percentile(lite.bookings, 50), math.Inf(1))
	compare(b, "median read, ms", percentile(pg.idle, 50), percentile(lite.idle, 50), math.Inf(1))
	compare(b, "read p99 on PostgreSQL, ms, busy against idle", percentile(pg.busy, 99), percentile(pg.idle, 99), math.Inf(1))
	asOperator(b, pg.server).run("berth check")
}

// Whole processes, side by side: Berth at both sizes, and slurmctld at the smaller.
func BenchmarkAgainstSlurm(b *testing.B) {
	small, shell := fleetOf(b, 10_008, "")
	large, _ := fleetOf(b, 100_008, "")
	nodes, _ := hostlist.Expand("n[000000-010007]")
	cluster := startBaseline(b, nodes, shell.run("berth topology export --format=slurm-tree").stdout)
	onSmall, onLarge, onSlurm := newBooker(b, 100), newBooker(b, 200), newBooker(b, 100)
	// The large server takes minutes to fill. If it came last, the others would start their turns from cold caches.
	onLarge.onBerth(large, 100_000-rounds*each/2)
	onSmall.onBerth(small, 5000-rounds*each/2)
	onSlurm.onSlurm(cluster, 5000-rounds*each/2)

	var smallTook, largeTook, idle, busy, beside []time.Duration
	var slurmTook, total time.Duration
	for range rounds {
		smallTook, largeTook = append(smallTook, onSmall.onBerth(small, each)...), append(largeTook, onLarge.onBerth(large, each)...)
		slurmTook += onSlurm.onSlurm(cluster, each)
	}
	for _, took := range smallTook {
		total += took
	}
	compare(b, "median booking, ms, against Slurm's mean", percentile(smallTook, 50), slurmTook.Seconds()*1000/(rounds*each), math.Inf(1))
	compare(b, "mean booking, ms, against Slurm's", total.Seconds()*1000/(rounds*each), slurmTook.Seconds()*1000/(rounds*each), 1.0/6)
	compare(b, "median booking, ms, large against small", percentile(largeTook, 50), percentile(smallTook, 50), 3)

	smallNow, _ := small.Resident()
	slurmNow, _ := cluster.Resident()
	largeNow, largePeak := large.Resident()
	compare(b, "memory, MB, against Slurm's", smallNow/1e6, slurmNow/1e6, 1)
	compare(b, "memory when large, MB, against 1 GB", largeNow/1e6, 1000, 1)
	compare(b, "the most that it has been", largePeak/1e6, 1000, 1)

	// On few cores a read waits for one behind any busy process. So the baseline is the same writes, sent to a twin.
	twin, _ := fleetOf(b, 10_008, "")
	onTwin := newBooker(b, 100)
	onTwin.onBerth(twin, 5000+rounds*each/2)
	for range rounds {
		idle = append(idle, readsBeside(b, small, func() { time.Sleep(time.Second) })...)
		busy = append(busy, readsBeside(b, small, func() { onSmall.steadily(small) })...)
		beside = append(beside, readsBeside(b, small, func() { onTwin.steadily(twin) })...)
	}
	compare(b, "read p99, ms, written to against beside it", percentile(busy, 99), percentile(beside, 99), 1.5)
	compare(b, "the same, against idle", percentile(busy, 99), percentile(idle, 99), math.Inf(1))

	var ours, theirs []time.Duration
	for range 5 {
		large.Stop(syscall.SIGTERM)
		cluster.Stop(syscall.SIGTERM)
		theirs = append(theirs, timed(func() { cluster.Restart(); cluster.Ready() }))
		if strings.Count(cluster.Scontrol("show reservation"), "NodeCnt") < 5000 {
			b.Fatal("Slurm came back without its reservations")
		}
		ours = append(ours, timed(func() { large.Restart(); large.Ready() }))
	}
	compare(b, "restart when large, ms, against Slurm's", percentile(ours, 50), percentile(theirs, 50), 3)
	asOperator(b, large).run("berth check")
}
