package apitest

import (
	"bytes"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/berth/berth/internal/server"
	"github.com/berth/berth/internal/state/store"
	"github.com/berth/berth/internal/testing/testdb"
)

// folder is a data folder for SQLite.
type folder struct {
	t   *testing.T
	dir string
}

func newFolder(t *testing.T) folder {
	if testdb.URL(t, "") != "" {
		t.Skip("this is about SQLite's files")
	}
	return folder{t, t.TempDir()}
}

func (f folder) must(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

func (f folder) path(name string) string { return filepath.Join(f.dir, name) }

func (f folder) write(name, text string) { f.must(os.WriteFile(f.path(name), []byte(text), 0o600)) }

func (f folder) start() berth {
	f.t.Helper()
	return start(f.t, server.Config{Data: f.dir, OperatorToken: operatorToken})
}

// refuses returns the refusal.
func (f folder) refuses(cfg server.Config, words ...string) string {
	f.t.Helper()
	cfg.Data, cfg.Listen = f.dir, "127.0.0.1:0"
	s, err := server.Start(f.t.Context(), cfg)
	if err == nil {
		f.must(s.Close())
		f.t.Fatal("it started")
	}
	for _, each := range words {
		if !strings.Contains(err.Error(), each) {
			f.t.Errorf("got %v, want %q", err, each)
		}
	}
	return err.Error()
}

func (b berth) healthy() {
	b.t.Helper()
	if r := b.get("/healthz"); r.status != http.StatusOK {
		b.t.Errorf("/healthz: %d %s", r.status, r.body)
	}
}

func TestAUsedFolderWithoutItsDatabaseIsRefused(t *testing.T) {
	t.Parallel()
	for name, lose := range map[string]func(folder){
		"gone":  func(f folder) { f.must(os.Remove(f.path("berth.db"))) },
		"empty": func(f folder) { f.write("berth.db", "") },
		"empty of records": func(f folder) {
			exec(f.t, f.dir, `DELETE FROM scopes; DELETE FROM records`)
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFolder(t)
			b := production(t, server.Config{Data: f.dir})
			b.reserve("kept", 1, "").ok()
			backup := writeFile(t, "backup", b.get("/berth/v1/backup").body)
			b.stop()
			lose(f)
			f.refuses(server.Config{})
			refusal := f.refuses(server.Config{}, "berth.db is "+strings.Fields(name)[0], "berth restore FILE --data="+f.dir)
			f.must(store.Restore(t.Context(), backup, store.Place{Data: f.dir}, strings.Contains(refusal, "--force")))
			b = f.start()
			b.get(inZone + "/reservations/kept").ok()
			b.stop()

			lose(f)
			_, leftovers, _ := strings.Cut(f.refuses(server.Config{}), "remove these from it:")
			for name := range strings.FieldsSeq(leftovers) {
				f.must(os.Remove(f.path(name)))
			}
			f.start().get("/berth/v1/projects").has("items.#", "0")
		})
	}
}

func TestAnyTraceOfAnEarlierReleaseMarksAFolderAsUsed(t *testing.T) {
	t.Parallel()
	for _, trace := range []string{"berth.lock", "operator.token", "berth.db-wal"} {
		f := newFolder(t)
		f.write(trace, "precious")
		f.refuses(server.Config{}, "has been used", "give --db again", trace)
		if text, err := os.ReadFile(f.path(trace)); string(text) != "precious" {
			t.Errorf("%s now holds %q: %v", trace, text, err)
		}
	}
}

func TestAFolderThatNeverServedIsNotRefused(t *testing.T) {
	t.Parallel()
	f := newFolder(t)
	f.write("fleet.csv", "an operator's own file")
	if err := store.Restore(t.Context(), f.path("fleet.csv"), store.Place{Data: f.dir}, false); err == nil {
		t.Fatal("that is no backup")
	}
	f.refuses(server.Config{Fleet: f.path("missing.csv")}, "missing.csv")
	f.write("berth.db", "") // as when the disk was full
	f.start().healthy()
}

func TestAFolderWithOnlyATokenStillServesPostgreSQL(t *testing.T) {
	t.Parallel()
	cfg := server.Config{Data: t.TempDir()}
	start(t, cfg).stop()
	start(t, cfg).stop()
	if place(t, cfg.Data).URL != "" {
		folder{t, cfg.Data}.refuses(server.Config{}, "give --db again")
		start(t, cfg).healthy()
	}
}

func TestAServerWhoseFileIsTakenAwayAcknowledgesNothing(t *testing.T) {
	t.Parallel()
	for name, take := range map[string]func(folder){
		"removed": func(f folder) { f.must(os.Remove(f.path("berth.db"))) },
		"replaced": func(f folder) {
			f.write("other", "another file")
			f.must(os.Rename(f.path("other"), f.path("berth.db")))
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFolder(t)
			b := production(t, server.Config{Data: f.dir})
			b.reserve("kept", 1, "").ok()
			take(f)
			b.get("/healthz").refused(503, "removed, emptied or replaced")
			b.reserve("lost", 1, "").refused(503, "berth backup")
			b.breached("removed, emptied or replaced")
			backup := writeFile(t, "backup", b.get("/berth/v1/backup").body)
			b.stop()
			f.must(store.Restore(t.Context(), backup, store.Place{Data: f.dir}, true))
			f.start().get(inZone+"/reservations").has("items.*.name", `["kept"]`)
		})
	}
}

func TestHealthzFailsOnceDamageIsKnown(t *testing.T) {
	t.Parallel()
	const pageSize = 4096
	for name, notice := range map[string]func(berth){
		"by the check": func(b berth) {
			if got := b.get("/berth/v1/check").ok().at("breaches.0"); !strings.HasPrefix(got, "database: ") {
				b.t.Errorf("the first breach is %q", got)
			}
		},
		"by a query": func(b berth) { b.get("/berth/v1/audit").refused(503, "damaged") },
	} {
		t.Run(name, func(t *testing.T) {
			f := newFolder(t)
			b := production(t, server.Config{Data: f.dir})
			for i := range 20 {
				b.reserve(fmt.Sprint("r", i), 1, "").ok()
			}
			backup := writeFile(t, "backup", b.get("/berth/v1/backup").body)
			b.stop()
			// A page in the middle of the audit log is one that no start reads.
			db, err := os.ReadFile(f.path("berth.db"))
			f.must(err)
			page := bytes.Index(db, []byte(`"kind":"reservation","key":"team-a/r9"`)) / pageSize * pageSize
			clear(db[page : page+pageSize])
			f.write("berth.db", string(db))

			b = f.start()
			b.healthy()
			notice(b)
			b.get("/healthz").refused(503, "damaged")
			b.stop()
			b = f.start()
			b.get("/healthz").refused(503, "damaged")
			b.stop()
			f.must(store.Restore(t.Context(), backup, store.Place{Data: f.dir}, true))
			f.start().healthy()
		})
	}
}
