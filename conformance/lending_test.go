package conformance

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/berth/berth/internal/testing/rig"
)

// lendingCluster is a scheduler on which work can borrow. Each piece of that work wants a whole host.
type lendingCluster interface {
	workCluster
	// Borrow submits endless preemptible work for someone who is in no project. An empty host means any that is lent.
	Borrow(host string) (id string)
	// Claim submits a holder's work that waits for Berth to clear a host. An empty host means any of the reservation's.
	Claim(project, reservation, host string) (id string)
	// HostOf returns where some work runs, or "" if it waits or has gone.
	HostOf(id string) string
	// Settle returns once the scheduler has looked at all waiting work since it was called.
	Settle()
}

// site is a Berth on the real clock with the projects team-a and team-b, and a cluster on its hosts.
type site struct {
	*session
	cluster lendingCluster
}

func newSite(t testing.TB, cluster lendingCluster, hosts []string) site {
	s := asOperator(t, rig.StartBerth(t, "--data="+t.TempDir())).with(cluster.SyncEnv()...)
	s.dir = t.TempDir()
	fleet := "host,zone,block,sub_block,machine_type\n"
	for _, host := range hosts {
		fleet += fmt.Sprintf("%s,%s,b,r,%s\n", host, zone, eightGPUs)
	}
	s.write("fleet.csv", fleet)
	s.run("berth fleet import fleet.csv && berth projects create team-a && berth projects create team-b")
	t.Cleanup(func() { s.run("berth check") })
	return site{s, cluster}
}

func (s site) syncArgs() string { return strings.Join(s.cluster.SyncArgs(), " ") }

func (s site) pass() result {
	s.t.Helper()
	return s.run("berth sync " + s.syncArgs() + " --once")
}

func (s site) deliveries() result {
	s.t.Helper()
	return s.run("berth bookings list --format='value(delivery,deliveryCause)'")
}

// started waits until the work runs, and returns its host.
func (s site) started(id string) (host string) {
	s.t.Helper()
	s.pollUntil(id+" runs", func() bool {
		host = s.cluster.HostOf(id)
		return host != ""
	})
	return host
}

func (s site) wantOn(host string, ids ...string) {
	s.t.Helper()
	for _, id := range ids {
		if got := s.cluster.HostOf(id); got != host {
			s.t.Fatalf("%s runs on %q, want %q", id, got, host)
		}
	}
}

// wantWaiting gives the scheduler its chance to start the work.
func (s site) wantWaiting(ids ...string) {
	s.t.Helper()
	s.cluster.Settle()
	s.wantOn("", ids...)
}

// passUntil makes passes until one makes a change.
func (s site) passUntil(change string) {
	s.t.Helper()
	s.pollUntil("a pass says "+change, func() bool { return strings.Contains(squeeze(s.pass().stdout), change) })
}

// lendsAndTakesBack needs three hosts.
func lendsAndTakesBack(s site, hosts []string) {
	const notice = 3 * time.Second
	t, c := s.t, s.cluster
	outsider := c.Intrude(hosts[0])
	s.started(outsider)
	s.pass()
	s.run("berth compute reservations create r --vm-count=2 --machine-type=" + eightGPUs)
	s.pass()
	first, second, ordinary := c.Borrow(hosts[1]), c.Borrow(hosts[2]), c.Intrude(hosts[2])
	s.wantWaiting(first, second, ordinary)

	t.Log("lent hosts take preemptible work and no other, and stay delivered")
	s.run("berth bookings lend r --notice=" + notice.String())
	s.pass()
	s.started(first)
	s.started(second)
	s.pass()
	s.deliveries().is("DELIVERED")

	t.Log("the holder's work takes back the host that it names, after the notice, and no new borrower goes before it")
	rival, own := c.Borrow(hosts[2]), c.Claim("team-a", "r", hosts[2])
	c.Settle()
	warned := time.Now()
	s.pass().says("warn " + second + " team-a/r needs " + hosts[2])
	s.passUntil("remove " + second)
	if took := time.Since(warned); took < notice {
		t.Errorf("the borrower had only %v", took)
	}
	s.started(own)
	s.wantOn(hosts[1], first)
	s.wantOn("", second, rival, ordinary)
	c.Finish(second)
	c.Finish(rival)

	t.Log("when lending stops, the last borrower has the notice too, and none follows it")
	s.pass()
	s.run("berth bookings lend r --stop")
	warned = time.Now()
	s.pass().says("warn " + first)
	late := c.Borrow(hosts[1])
	s.passUntil("remove " + first)
	if took := time.Since(warned); took < notice {
		t.Errorf("the last borrower had only %v", took)
	}
	c.Finish(first)
	s.wantWaiting(late, ordinary)
	s.pass()
	s.deliveries().is("DELIVERED")
	s.wantOn(hosts[0], outsider)
	for _, id := range []string{late, ordinary, own, outsider} {
		c.Finish(id)
	}
}

// BenchmarkOwnersWait times a holder's work from its submission to its start, beside a sync that keeps running.
func BenchmarkOwnersWait(b *testing.B) {
	const notice, interval, trials = 15 * time.Second, 10 * time.Second, 5
	hosts := []string{"n1", "n2", "n3"}
	for name, start := range soakClusters {
		b.Run(name, func(b *testing.B) {
			c := start(b, hosts, soakProjects).(lendingCluster) //nolint:forcetypeassert // both are
			s := newSite(b, c, hosts)
			s.started(c.Intrude(hosts[0]))
			s.pass()
			s.run("berth compute reservations create r --vm-count=2 --machine-type=" + eightGPUs)
			s.run("berth bookings lend r --notice=" + notice.String())
			rig.Start(b, s.env, slices.Concat([]string{"berth", "sync", "--interval=" + interval.String()}, c.SyncArgs())...)
			var waits []time.Duration
			for trial := range trials {
				borrowers := []string{c.Borrow(hosts[1]), c.Borrow(hosts[2])}
				s.started(borrowers[0])
				s.started(borrowers[1])
				// One that may have any host would take theirs if it came with them.
				borrowers = append(borrowers, c.Borrow(""))
				// A pass has just let them in, so the trials spread over the interval, and the first is the worst.
				time.Sleep(interval * time.Duration(trial) / trials)
				var own string
				waits = append(waits, timed(func() {
					own = c.Claim("team-a", "r", "")
					s.started(own)
				}))
				for _, id := range append(borrowers, own) {
					c.Finish(id)
				}
				time.Sleep(time.Second)
			}
			b.Logf("the waits: %v", waits)
			compare(b, "longest wait, s, against notice and 2 passes", slices.Max(waits).Seconds(), (notice + 2*interval).Seconds(), 1)
		})
	}
}
