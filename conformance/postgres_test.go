package conformance

import (
	"bytes"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/berth/berth/internal/testing/rig"
	"github.com/berth/berth/internal/testing/testdb"
	"github.com/berth/berth/internal/wire/client"
)

const listReservations = "berth check && berth compute reservations list --format='value(name)' | xargs"

func runSQL(t *testing.T, url string, statements ...string) {
	t.Helper()
	for _, statement := range statements {
		if err := testdb.Exec(url, statement); err != nil {
			t.Fatal(err)
		}
	}
}

// setReadOnly demotes or promotes a server under its open connections, which a restart would close.
func setReadOnly(t *testing.T, db *rig.Postgres, readOnly bool) {
	t.Helper()
	runSQL(t, db.URL, fmt.Sprint("ALTER SYSTEM SET default_transaction_read_only = ", readOnly), "SELECT pg_reload_conf()")
	rig.Eventually(t, "PostgreSQL takes the setting", func() bool {
		return (testdb.Exec(db.URL, "CREATE TEMPORARY TABLE probe ()") != nil) == readOnly
	})
}

func replicaOn(t *testing.T, url string) *rig.Berth {
	return rig.StartBerth(t, "--data="+t.TempDir(), "--db="+url, "--fleet=../examples/fleet.csv")
}

func refusesToStart(t *testing.T, url, words string) {
	t.Helper()
	server := replicaOn(t, url)
	rig.Eventually(t, "the server ends or answers", func() bool { return server.Exited() || health(t, server) == nil })
	if !server.Exited() || !strings.Contains(server.Log(), words) {
		t.Errorf("want a refusal with %q, got:\n%s", words, server.Log())
	}
}

func health(t *testing.T, server *rig.Berth) error {
	return server.Client().Do(t.Context(), http.MethodGet, "/healthz", nil, nil)
}

func wantUnavailable(t *testing.T, err error, words string) {
	t.Helper()
	if client.StatusOf(err) != http.StatusServiceUnavailable || !strings.Contains(err.Error(), words) {
		t.Errorf("got %v, want a 503 with %q", err, words)
	}
}

func TestPostgreSQLFailoverLeavesNoConnectionOnTheOldPrimary(t *testing.T) {
	t.Parallel()
	old := rig.StartPostgres(t)
	next := old.StartStandby()
	// The standby is named first, so it has to be passed over.
	both := fmt.Sprintf("postgres://berth@127.0.0.1:%s,127.0.0.1:%s/postgres", next.Port, old.Port)
	server := replicaOn(t, both)
	s := asOperator(t, server)
	s.run("berth projects create team-a")
	s.reserve("team-a", "before", 1, "")
	rig.Eventually(t, "the standby catches up", func() bool {
		return testdb.Exec(next.URL, "SELECT 1 / count(*) FROM records WHERE key = 'team-a/before'") == nil
	})
	refusesToStart(t, next.URL, "it is read-only")
	s.run("berth backup " + t.TempDir() + "/from-standby --db=" + next.URL)

	setReadOnly(t, old, true)
	wantUnavailable(t, health(t, server), "read-only")
	setReadOnly(t, old, false)
	s.reserve("team-a", "between", 1, "")
	rig.Eventually(t, "the standby catches up", func() bool {
		return testdb.Exec(next.URL, "SELECT 1 / count(*) FROM records WHERE key = 'team-a/between'") == nil
	})

	runSQL(t, next.URL, "SELECT pg_promote()")
	setReadOnly(t, old, true)
	asOperator(t, replicaOn(t, both)).reserve("team-a", "elsewhere", 1, "")
	// The first server has not written since, so no refused write has told it.
	s.run(listReservations).is("before between elsewhere")
	s.reserve("team-a", "later", 1, "")
	s.run(listReservations).is("before between elsewhere later")
}

// Every write's audit event passes this trigger, so it sees the settings that the write commits under.
const demandSettings = `CREATE FUNCTION demand() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
		ASSERT current_setting('synchronous_commit') = 'on' AND current_setting('idle_in_transaction_session_timeout') = '1min';
		RETURN NULL;
	END $$;
	CREATE TRIGGER demand AFTER INSERT ON audit EXECUTE FUNCTION demand()`

func TestPostgreSQLBehindPgBouncer(t *testing.T) {
	t.Parallel()
	db := rig.StartPostgres(t)
	runSQL(t, db.URL, "ALTER ROLE berth SET synchronous_commit = off")
	refusesToStart(t, db.StartPgBouncer("pool_mode = statement"), "set pool_mode to session or transaction")
	refusesToStart(t, db.StartPgBouncer("ignore_startup_parameters = search_path")+"?search_path=mine", "drops search_path")

	// All three find an empty database. Resetting after each transaction shows up any reliance on a session.
	forgetful := db.StartPgBouncer("pool_mode = transaction", "server_reset_query_always = 1")
	shared := db.StartPgBouncer("pool_mode = transaction", "server_round_robin = 1")
	servers := []*rig.Berth{replicaOn(t, forgetful), replicaOn(t, shared), replicaOn(t, db.StartPgBouncer("pool_mode = session"))}
	for _, server := range servers {
		server.Ready()
	}
	runSQL(t, db.URL, demandSettings)
	asOperator(t, servers[0]).run("berth projects create team-a")
	var writing sync.WaitGroup
	for i := range 30 {
		writing.Go(func() {
			if _, err := servers[i%3].Client().Operate(t.Context(), http.MethodPost, reservations, reservation(fmt.Sprint("r", i), 1)); err != nil {
				t.Error(err)
			}
		})
	}
	writing.Wait()
	for _, server := range servers {
		asOperator(t, server).run(listReservations + " | wc -w").is("30")
	}
	asOperator(t, servers[0]).run("cd " + t.TempDir() + " && berth backup saved --db=" + shared + " && berth restore saved --force --db=" + shared)

	setReadOnly(t, db, true)
	for _, server := range servers {
		wantUnavailable(t, health(t, server), "read-only")
	}
	setReadOnly(t, db, false)
	for i, server := range servers {
		asOperator(t, server).reserve("team-a", fmt.Sprint("after", i), 1, "")
	}
}

func TestPostgreSQLWithADamagedPageFailsTheCheckAndHealthz(t *testing.T) {
	t.Parallel()
	db := rig.StartPostgres(t)
	server := replicaOn(t, db.URL)
	s := asOperator(t, server)
	s.run("berth projects create team-a && berth check")
	runSQL(t, db.URL, fmt.Sprintf("COPY (SELECT pg_relation_filepath('audit')) TO '%s/audit-path'", db.Data))
	db.Stop(syscall.SIGINT)
	name, err := os.ReadFile(db.Data + "/audit-path")
	s.must(err)
	path := filepath.Join(db.Data, strings.TrimSpace(string(name)))
	pages, err := os.ReadFile(path)
	s.must(err)
	s.must(os.WriteFile(path, bytes.ReplaceAll(pages, []byte("berth.install"), []byte("berth.instill")), 0o600))
	db.Ready()
	server.Ready()
	s.run("! berth check").says("invalid page")
	wantUnavailable(t, health(t, server), "damaged")
}
