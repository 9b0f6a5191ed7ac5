// Package testdb lets the same tests run on either database. With BERTH_TEST_DB set to a
// PostgreSQL URL, each installation that a test makes gets a schema of its own there.
package testdb

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/url"
	"os"
	"strings"
	"sync"

	"github.com/jackc/pgx/v5"
)

// T is the part of a test that this package needs.
type T interface {
	Fatal(args ...any)
	Cleanup(func())
}

var schemas sync.Map // data folder: URL

// URL returns what to give a server as its database, which is "" for SQLite. Servers with the same data folder get the same
// one, and each without a folder gets its own.
func URL(t T, data string) string {
	server := os.Getenv("BERTH_TEST_DB")
	if server == "" {
		return ""
	}
	if known, ok := schemas.Load(data); ok && data != "" {
		return fmt.Sprint(known)
	}
	schema := "berth_" + strings.ToLower(rand.Text())
	address, err := url.Parse(server)
	if err := cmp.Or(err, Exec(server, "CREATE SCHEMA "+schema)); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := Exec(server, "DROP SCHEMA "+schema+" CASCADE"); err != nil {
			t.Fatal(err)
		}
	})
	query := address.Query()
	query.Set("search_path", schema)
	address.RawQuery = query.Encode()
	schemas.Store(data, address.String())
	return address.String()
}

// Exec runs statements on PostgreSQL.
func Exec(url, statements string) error {
	ctx := context.Background()
	conn, err := pgx.Connect(ctx, url)
	if err != nil {
		return err
	}
	_, err = conn.Exec(ctx, statements)
	return errors.Join(err, conn.Close(ctx))
}
