package conformance

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"
	"github.com/google/go-cmp/cmp"
	"github.com/google/uuid"

	"github.com/berth/berth/internal/testing/rig"
	"github.com/berth/berth/internal/testing/testdb"
	"github.com/berth/berth/internal/wire/client"
	"github.com/berth/berth/internal/wire/gce"
)

var kills = flag.Int("kills", 5, "how often the durability tests kill a server")

const reservations = "/compute/v1/projects/team-a/zones/" + zone + "/reservations"

func reservation(name string, count int) json.RawMessage {
	return fmt.Appendf(nil, `{"name":%q,"specificReservation":{"count":%d,"instanceProperties":{"machineType":%q}}}`, name, count, a4x)
}

// asOperator is a shell for a server that is ready.
func asOperator(t testing.TB, server *rig.Berth) *session {
	return &session{t: t, env: []string{"PATH=" + os.Getenv("PATH"), "BERTH_URL=" + server.Ready().URL, "BERTH_TOKEN=" + rig.OperatorToken, "CLOUDSDK_CORE_PROJECT=team-a", "CLOUDSDK_COMPUTE_ZONE=" + zone}}
}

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

// call is what a client asks of one of a few reservations that cannot all fit.
type call struct {
	verb        string
	name, count int
}

// scarce is the model: each reservation's count, on 72 hosts.
var scarce = porcupine.Model{
	Init: func() any { return [5]int{} },
	Step: func(state, input, output any) (bool, any) {
		counts, c, free := state.([5]int), input.(call), 72
		for _, n := range counts {
			free -= n
		}
		switch exists := counts[c.name] > 0; {
		case c.verb == "list":
			return output == fmt.Sprint(counts), counts
		case c.verb == "create" && exists:
			return output == "alreadyExists", counts
		case c.verb != "create" && !exists:
			return output == "notFound", counts
		case c.count > free+counts[c.name]:
			return output == "ZONE_RESOURCE_POOL_EXHAUSTED", counts
		}
		counts[c.name] = c.count
		return output == "done", counts
	},
}

// try makes one attempt, and returns "" if its outcome is unknown.
func (c call) try(ctx context.Context, to *client.Client, requestID string) string {
	path, query := fmt.Sprintf("%s/r%d", reservations, c.name), "?requestId="+requestID
	var op gce.Operation
	var list struct{ Items []gce.Reservation }
	var err error
	switch c.verb {
	case "list":
		err = to.Do(ctx, http.MethodGet, reservations, nil, &list)
	case "create":
		err = to.Do(ctx, http.MethodPost, reservations+query, reservation(path[len(reservations)+1:], c.count), &op)
	case "resize":
		err = to.Do(ctx, http.MethodPost, path+"/resize"+query, json.RawMessage(fmt.Sprintf(`{"specificSkuCount":%d}`, c.count)), &op)
	default:
		err = to.Do(ctx, http.MethodDelete, path+query, nil, &op)
	}
	switch refusal, refused := errors.AsType[*client.Error](err); {
	case refused && refusal.Status != http.StatusServiceUnavailable:
		return refusal.Reason
	case err != nil:
		return ""
	case op.Error != nil:
		return op.Error.Errors[0].Code
	case c.verb != "list":
		return "done"
	}
	var counts [5]int
	for _, r := range list.Items {
		counts[r.Name[1]-'0'] = int(*r.SpecificReservation.Count)
	}
	return fmt.Sprint(counts)
}

// A client repeats a call, with one requestId and on any replica, until it has an answer. It also drops some
// answers on purpose. A call that acted twice would leave a history that the model cannot explain.
func TestReplicasStayLinearizableWhileTheyAndPostgreSQLAreKilled(t *testing.T) {
	t.Parallel()
	db := rig.StartPostgres(t)
	var servers [3]*rig.Berth
	for i := range servers {
		servers[i] = rig.StartBerth(t, "--data="+t.TempDir(), "--db="+db.URL, "--fleet=../examples/fleet.csv")
	}
	asOperator(t, servers[0]).run("berth projects create team-a")
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	var (
		mu       sync.Mutex
		history  []porcupine.Operation
		outcomes = map[string]int{}
		clients  sync.WaitGroup
		began    = time.Now()
	)
	for id := range 6 {
		clients.Go(func() {
			for rng := rand.New(rand.NewPCG(uint64(id), 2)); ctx.Err() == nil; {
				c := call{[]string{"create", "create", "resize", "delete", "list"}[rng.IntN(5)], rng.IntN(5), 10 + rng.IntN(25)}
				if c.verb == "delete" {
					c.count = 0
				}
				start, requestID, outcome := time.Since(began), uuid.NewString(), ""
				for ; outcome == "" && t.Context().Err() == nil; time.Sleep(2 * time.Millisecond) {
					if outcome = c.try(t.Context(), servers[rng.IntN(3)].Client(), requestID); outcome == "done" && rng.IntN(4) == 0 {
						outcome = ""
					}
				}
				mu.Lock()
				history = append(history, porcupine.Operation{ClientId: id, Input: c, Output: outcome, Call: int64(start), Return: int64(time.Since(began))})
				outcomes[outcome]++
				mu.Unlock()
			}
		})
	}
	progress := func() {
		goal := -1
		rig.Eventually(t, "the clients make progress", func() bool {
			mu.Lock()
			defer mu.Unlock()
			if goal < 0 {
				goal = len(history) + 100
			}
			return len(history) > goal
		})
	}
	for round := range *kills {
		progress()
		victim := servers[round%3].Ready()
		victim.Stop(syscall.SIGKILL)
		progress()
		victim.Restart()
		if victim.Ready(); round%2 == 0 {
			db.Stop(syscall.SIGKILL)
			rig.Eventually(t, "a replica says that the database is away", func() bool {
				err := victim.Client().Do(ctx, http.MethodGet, reservations, nil, nil)
				return client.StatusOf(err) == http.StatusServiceUnavailable && strings.Contains(err.Error(), "database cannot be reached")
			})
			db.Ready()
		}
	}
	progress()
	stop()
	clients.Wait()
	if outcomes["done"] < 50 || outcomes["ZONE_RESOURCE_POOL_EXHAUSTED"] < 20 {
		t.Errorf("there was no race: %d done, and %d refused", outcomes["done"], outcomes["ZONE_RESOURCE_POOL_EXHAUSTED"])
	}
	if result := porcupine.CheckOperationsTimeout(scarce, history, 2*time.Minute); result != porcupine.Ok {
		t.Errorf("the history of %d calls is %s", len(history), result)
	}
	for _, server := range servers {
		asOperator(t, server).run("berth check")
	}
	t.Logf("%d calls, of which %d changed something", len(history), outcomes["done"])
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

func TestMovingToPostgreSQLKeepsEverything(t *testing.T) {
	t.Parallel()
	const everything = `berth check; for list in 'fleet list' 'bookings list' 'requests list' 'tokens list' 'audit --limit=0' 'usage --from=2027-01-01 --by=host,day' \
		'compute operations list --project=example-project' 'compute reservations list --project=example-project'; do berth $list --format=json || exit; done`
	db, data := rig.StartPostgres(t), t.TempDir()
	migrate := "berth migrate --data=" + data + " --db=" + db.URL
	old := rig.StartBerth(t, "--demo", "--clock=2027-01-01", "--data="+data)
	s := asOperator(t, old)
	s.run("berth clock advance 5d && berth tokens create user:dev@example.com && ! " + migrate).says("already in use")
	before := s.run(everything).stdout
	old.Stop(syscall.SIGTERM)
	s.run(migrate+" && ! "+migrate).says("Moved", "--force")
	if diff := cmp.Diff(before, asOperator(t, rig.StartBerth(t, "--demo", "--db="+db.URL)).run(everything).stdout); diff != "" {
		t.Errorf("on PostgreSQL:\n%s", diff)
	}
	back := t.TempDir()
	s.run("cd " + back + " && berth backup saved --db=" + db.URL + " && berth restore saved --data=.")
	if diff := cmp.Diff(before, asOperator(t, rig.StartBerth(t, "--demo", "--data="+back)).run(everything).stdout); diff != "" {
		t.Errorf("back on SQLite:\n%s", diff)
	}
}
