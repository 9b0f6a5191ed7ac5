package conformance

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"
	"github.com/google/uuid"

	"github.com/berth/berth/internal/testing/rig"
	"github.com/berth/berth/internal/wire/client"
	"github.com/berth/berth/internal/wire/gce"
)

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
