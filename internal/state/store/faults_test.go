package store_test

import (
	"encoding/json"
	"errors"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/berth/berth/internal/api/compute"
	"github.com/berth/berth/internal/api/operator"
	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/global"
	"github.com/berth/berth/internal/core/iam"
	"github.com/berth/berth/internal/core/ledger"
	"github.com/berth/berth/internal/state/control"
	"github.com/berth/berth/internal/state/store"
	"github.com/berth/berth/internal/testing/testdb"
	"github.com/berth/berth/internal/wire/client"
)

func openFaulty(t *testing.T) (*store.Store, *store.Fault) {
	t.Helper()
	at := store.Place{Data: t.TempDir(), URL: testdb.URL(t, "")}
	db, err := store.Open(t.Context(), at, false)
	must(t, err)
	t.Cleanup(func() { must(t, db.Close()) })
	return db, db.InjectFaults(t, at)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// failEveryStep fails each step of a write in turn, in both ways, and then lets it through. It returns the steps.
func failEveryStep(t *testing.T, db *store.Store, fault *store.Fault, write func() error, afterFailure func()) (steps string) {
	t.Helper()
	before := db.Dump(t)
	for step := 1; ; step++ {
		for _, rollsBack := range []bool{true, false} {
			*fault = store.Fault{Countdown: step, RollsBack: rollsBack}
			err := write()
			struck := fault.Struck
			if *fault = (store.Fault{}); struck == "" {
				must(t, err)
				if slices.Equal(before, db.Dump(t)) {
					t.Fatal("the retry changed nothing")
				}
				return steps
			}
			if err == nil {
				t.Fatalf("it succeeded, though step %d failed: %s", step, struck)
			}
			if diff := cmp.Diff(before, db.Dump(t)); diff != "" {
				t.Fatalf("step %d failed (%s, rolled back: %v), and left:\n%s", step, struck, rollsBack, diff)
			}
			afterFailure()
			steps += struck + "\n"
		}
	}
}

func TestATransactionsFirstErrorSticks(t *testing.T) {
	db, fault := openFaulty(t)
	ctx := t.Context()
	heedless := func() error {
		return db.Update(ctx, func(tx *store.Tx) error {
			_, errRaise := tx.Raise(ctx, "z", 0)
			_, errScopes := tx.Scopes(ctx)
			errLedger := tx.PutLedger(ctx, ledger.Book{Accounts: []ledger.Account{{ID: 1}}, Entries: []ledger.Entry{{At: 1}}})
			_, errRepeated := tx.Repeated(ctx, &store.Operation{RequestID: "r"})
			all := []error{errRaise, errScopes, errLedger, errRepeated, tx.PutAudit(ctx, store.AuditEvent{})}
			for i, err := range all[1:] {
				if all[i] != nil && !errors.Is(err, store.ErrInjected) {
					t.Errorf("after %s failed, a later call gave %v", fault.Struck, err)
				}
			}
			return nil
		})
	}
	failEveryStep(t, db, fault, heedless, func() {})
}

func TestAWriteThatFailsAtAnyStepLeavesNothing(t *testing.T) {
	const (
		inZone  = "/compute/v1/projects/team-a/zones/z-a"
		machine = `"instanceProperties":{"machineType":"a4x-highgpu-4g"}`
		once    = "?requestId=6f1b0c9e-3a51-4d7c-9a55-0e0f6a7b8c9d"
	)
	ctx, log := t.Context(), slog.New(slog.DiscardHandler)
	db, fault := openFaulty(t)
	newYear := timeline.At(time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC))
	c, err := control.Open(ctx, db, control.Config{Sandbox: true, StopClockAt: newYear, Log: log})
	must(t, err)
	system := func(*http.Request) (iam.Caller, error) { return iam.System, nil }
	mux := http.NewServeMux()
	mux.Handle("/", compute.New(compute.Config{Control: c, Identify: system, Log: log}))
	mux.Handle(operator.Prefix, operator.New(operator.Config{Control: c, Identify: system, Log: log}))
	call := func(method, path, body string) func() error {
		return func() error { return client.InProcess(mux).Do(ctx, method, path, json.RawMessage(body), nil) }
	}
	audit := func() {
		if breaches, err := c.System("check").Check(ctx); len(breaches) > 0 || err != nil {
			t.Fatal(breaches, err)
		}
	}
	survives := func(name string, write func() error, mustReach ...string) {
		t.Helper()
		memory := c.System("").World
		steps := failEveryStep(t, db, fault, write, func() {
			if c.System("").World != memory {
				t.Fatalf("%s failed, but changed what is in memory", name)
			}
		})
		audit()
		for _, words := range append(mustReach, "BEGIN", "COMMIT") {
			if !strings.Contains(steps, words) {
				t.Errorf("%s never came to %q:\n%s", name, words, steps)
			}
		}
		t.Logf("%s: %d steps", name, strings.Count(steps, "\n")/2)
	}

	survives("import", call("POST", "/berth/v1/hosts",
		`{"groups":[{"hosts":"gpu[1-9]","zone":"z-a","block":"b","subBlock":"r","machineType":"a4x-highgpu-4g"}]}`), "INTO records")
	must(t, call("POST", "/berth/v1/projects", `{"projectId":"team-a"}`)())
	must(t, call("POST", "/berth/v1/webhooks", `{"name":"hook","url":"http://127.0.0.1:0/"}`)())
	survives("reserve", call("POST", inZone+"/reservations"+once, `{"name":"r","specificReservation":{"count":2,`+machine+`}}`),
		"a row of SELECT doc FROM operations", "INTO accounts", "INTO entries", "INTO outbox", "INTO operations", "INTO audit")
	survives("delete", call("DELETE", inZone+"/reservations/r", `{}`), "INTO accounts", "UPDATE entries")
	must(t, call("POST", inZone+"/futureReservations", `{"name":"f","planningStatus":"SUBMITTED","autoDeleteAutoCreatedReservations":true,
		"timeWindow":{"startTime":"2027-01-02T00:00:00Z","endTime":"2027-01-03T00:00:00Z"},"specificSkuProperties":{"totalCount":2,`+machine+`}}`)())
	survives("approve", call("POST", "/berth/v1/projects/team-a/zones/z-a/requests/f/approve", `{}`), "INTO outbox")
	survives("bulk create", call("POST", inZone+"/instances/bulkInsert", `{"count":3,"namePattern":"vm-#",`+machine+`}`), "INTO accounts")

	must(t, c.System("").ChangeGlobal(ctx, func(tx *global.Tx) error { return tx.SetClock(newYear.Add(3 * timeline.Day)) }))
	tick := func() error {
		fault.UntilCommit = true // a second transaction looks for more events
		return c.RunDue(ctx)
	}
	survives("tick", tick, "INTO accounts", "INTO outbox", "INTO audit")

	must(t, call("POST", "/compute/v1/projects/team-b/global/instanceTemplates", `{"name":"t","properties":{"machineType":"a4x-highgpu-4g"}}`)())
	survives("delete a project", call("DELETE", "/berth/v1/projects/team-b", `{}`), "DELETE FROM operations")
	survives("delete a webhook", call("DELETE", "/berth/v1/webhooks/hook", `{}`), "DELETE FROM outbox")

	phantom := ledger.Account{ID: 7, Zone: "z-a", Project: "team-a", Name: "phantom", Closed: timeline.Forever}
	must(t, db.Update(ctx, func(tx *store.Tx) error { return tx.PutLedger(ctx, ledger.Book{Accounts: []ledger.Account{phantom}}) }))
	survives("repair", call("POST", "/berth/v1/check/repair", `{}`), "INTO accounts", "INTO audit")
	survives("reset", func() error { return c.System("").Reset(ctx) }, "DELETE FROM audit")
}
