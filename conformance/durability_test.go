package conformance

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/berth/berth/internal/testing/rig"
	"github.com/berth/berth/internal/testing/testdb"
	"github.com/berth/berth/internal/wire/client"
)

var kills = flag.Int("kills", 5, "how often the durability tests kill a server")

// Each writer makes reservations with rising numbers, and deletes all but its latest few. After a kill the server
// must have all that was acknowledged, and at most the one change more that was under way.
func TestNoAcknowledgedChangeIsLostToAKill(t *testing.T) {
	t.Parallel()
	const writers, kept = 4, 7
	server := rig.StartBerth(t, "--data="+t.TempDir(), "--db="+testdb.URL(t, ""), "--fleet=../examples/fleet.csv")
	s := asOperator(t, server)
	s.run("berth projects create team-a")
	name := func(writer, n int) string { return fmt.Sprintf("w%d-%07d", writer, n) }
	// Step 2n makes reservation n, and the next deletes an older one.
	after := func(writer, steps int) (names []string) {
		for n := max(0, steps/2-kept); n < (steps+1)/2; n++ {
			names = append(names, name(writer, n))
		}
		return names
	}
	var steps [writers]int
	rng := rand.New(rand.NewPCG(1, 1))
	for range *kills {
		var writing sync.WaitGroup
		var acknowledged atomic.Int32
		for w := range writers {
			writing.Go(func() {
				for c := server.Client(); ; steps[w]++ {
					var err error
					if n := steps[w] / 2; steps[w]%2 == 0 {
						_, err = c.Operate(t.Context(), http.MethodPost, reservations, reservation(name(w, n), 2))
					} else if n >= kept {
						_, err = c.Operate(t.Context(), http.MethodDelete, reservations+"/"+name(w, n-kept), nil)
					}
					if client.StatusOf(err) != 0 {
						t.Error(err)
					}
					if acknowledged.Add(1); err != nil {
						return
					}
				}
			})
		}
		goal := 20 + rng.Int32N(200)
		rig.Eventually(t, "the writers get going", func() bool { return acknowledged.Load() > goal || t.Failed() })
		server.Stop(syscall.SIGKILL)
		writing.Wait()
		server.Restart()
		server.Ready()
		all := strings.Fields(s.run("berth check && berth compute reservations list --format='value(name)'").stdout)
		for w := range writers {
			got := slices.DeleteFunc(slices.Clone(all), func(n string) bool { return n[:2] != name(w, 0)[:2] })
			if slices.Equal(got, after(w, steps[w]+1)) {
				steps[w]++
			} else if !slices.Equal(got, after(w, steps[w])) {
				t.Fatalf("writer %d was told of %q, and the server has %q", w, after(w, steps[w]), got)
			}
		}
	}
	t.Logf("%d kills, and about %d acknowledged changes", *kills, steps[0]+steps[1]+steps[2]+steps[3])
}

func TestAFullDiskGivesAnErrorAndNoDamage(t *testing.T) {
	t.Parallel()
	disk := t.TempDir()
	if err := syscall.Mount("disk", disk, "tmpfs", 0, "size=8m"); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = syscall.Unmount(disk, syscall.MNT_DETACH) })
	server := rig.StartBerth(t, "--data="+disk+"/data", "--fleet=../examples/fleet.csv")
	s := asOperator(t, server)
	s.run("berth projects create team-a && berth backup " + disk + "/backup && ! cat /dev/zero > " + disk + "/ballast")
	made := 0
	for ; ; made++ {
		_, err := server.Client().Operate(t.Context(), http.MethodPost, reservations, reservation(fmt.Sprint("r", made), 1))
		if client.StatusOf(err) == http.StatusServiceUnavailable && strings.Contains(err.Error(), "disk is full") {
			break
		}
		s.must(err)
	}
	const count = "berth check && berth compute reservations list --format='value(name)' | wc -l"
	s.run(count).is(strconv.Itoa(made))
	s.run("! berth backup " + disk + "/backup --force").says("full|no space")
	s.run("rm " + disk + "/ballast && berth restore " + disk + "/backup --data=" + t.TempDir())
	s.reserve("team-a", "after", 1, "")
	server.Stop(syscall.SIGKILL)
	server.Restart()
	server.Ready()
	s.run(count).is(strconv.Itoa(made + 1))
}
