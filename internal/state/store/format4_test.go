package store

import (
	"database/sql"
	"io/fs"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/pressly/goose/v3"

	"github.com/berth/berth/internal/testing/testdb"
)

// format3 returns an empty database of that format.
func format3(t *testing.T) (*sql.DB, goose.Dialect) {
	t.Helper()
	dir, dialect := t.TempDir(), goose.DialectSQLite3
	driver, name := "sqlite", filepath.Join(dir, fileName)
	if url := testdb.URL(t, dir); url != "" {
		driver, name, dialect = "pgx", url, goose.DialectPostgres
	}
	db, err := sql.Open(driver, name)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = db.Close() })
	files, _ := fs.Sub(migrations, "migrations")
	provider, err := goose.NewProvider(dialect, db, files, goose.WithExcludeNames([]string{format4Script}))
	if err == nil {
		_, err = provider.UpTo(t.Context(), 3)
	}
	if err != nil {
		t.Fatal(err)
	}
	return db, dialect
}

func TestFormat4RewritesOldDocuments(t *testing.T) {
	const digest = "RBNvo1WzZ4oRRq0W9-hknpT7T8If536DEMBg9hyq_4o" // of {}
	// An empty document is a tombstone, or no row.
	docs := []struct{ scope, kind, key, before, after string }{
		{"z", "booking", "old", `{"window":{"start":1798761600000000001}}`, `{"id":"BOOKINGID","window":{"start":1798761600000000001}}`},
		{"z", "booking", "new", `{"id":"7","window":{"start":1}}`, `{"id":"7","window":{"start":1}}`},
		{"z", "request", "p/r", `{"project":"p","spec":{},"amendment":{"count":2,"spec":{}}}`, `{"amendment":{"count":2},"project":"p"}`},
		{"z", "instance", "p/a", `{"project":"p","guest":{}}`, `{"guestDigest":"` + digest + `","project":"p"}`},
		{"z", "instance", "p/b", `{"project":"p","guest":{}}`, `{"guestDigest":"` + digest + `","project":"p"}`},
		{"z", "guestConfig", "p/" + digest, "", `{"digest":"` + digest + `","document":{},"project":"p"}`},
		{"global", "project", "p", `{"id":"p"}`, `{"id":"p"}`},
		{"global", "webhook", "w", `{"projects":["p","gone"]}`, `{"projects":["p","gone"]}`},
		{"global", "project", "gone", "", `{"id":"gone","organization":"deleted-projects","number":"NUM1"}`},
		{"global", "project", "forgotten", "", ""},
		{"global", "organization", "deleted-projects", "", `{"name":"deleted-projects","number":"NUM2"}`},
	}
	db, dialect := format3(t)
	want := map[string]string{}
	for _, d := range docs {
		const insert = `INSERT INTO records (scope, kind, key, revision, doc) VALUES ($1, $2, $3, 1, $4)`
		if _, err := db.ExecContext(t.Context(), insert, d.scope, d.kind, d.key, orNull(d.before)); err != nil {
			t.Fatal(err)
		}
		want[d.kind+" "+d.key] = d.after
	}
	if err := migrate(t.Context(), dialect, db); err != nil {
		t.Fatal(err)
	}
	got := map[string]string{}
	err := each(t.Context(), &Store{reader: db}, func(rows *sql.Rows) error {
		var name, doc string
		err := rows.Scan(&name, &doc)
		got[name] = doc
		return err
	}, `SELECT kind || ' ' || key, COALESCE(doc, '') FROM records`)
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Error(err, diff)
	}
}
