package store

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"
)

// poolSize is the most connections for reads, and again for writes.
const poolSize = 8

// A replica that freezes must not keep a zone's lock, and an acknowledged change must be on disk.
const sessionSettings = `SET idle_in_transaction_session_timeout = '60s';
	SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'`

func openPostgres(ctx context.Context, url string) (*Store, error) {
	s, where, err := connectPostgres(url)
	if err != nil {
		return nil, err
	}
	if err := s.migrateOnce(ctx); err != nil {
		return nil, errors.Join(fmt.Errorf("open the database %s: %w", where, err), s.Close())
	}
	return s, nil
}

// connectPostgres also returns a name for the database that has no password in it.
func connectPostgres(url string) (s *Store, where string, err error) {
	if !strings.HasPrefix(url, "postgres://") && !strings.HasPrefix(url, "postgresql://") {
		return nil, "", errors.New("--db takes a URL such as postgres://berth@db.example.com/berth; for SQLite, give only --data")
	}
	cfg, err := pgx.ParseConfig(url)
	if err != nil {
		return nil, "", fmt.Errorf("--db: %w", err)
	}
	cfg.ConnectTimeout = cmp.Or(cfg.ConnectTimeout, 5*time.Second)
	cfg.RuntimeParams["application_name"] = cmp.Or(cfg.RuntimeParams["application_name"], "berth")
	cfg.DialFunc = (&net.Dialer{KeepAliveConfig: net.KeepAliveConfig{Enable: true, Idle: 5 * time.Second, Interval: 2 * time.Second, Count: 3}}).DialContext
	pool := func() *sql.DB {
		db := stdlib.OpenDB(*cfg, stdlib.OptionAfterConnect(func(ctx context.Context, conn *pgx.Conn) error {
			_, err := conn.Exec(ctx, sessionSettings)
			return err
		}))
		db.SetMaxOpenConns(poolSize)
		db.SetMaxIdleConns(poolSize)
		db.SetConnMaxIdleTime(time.Minute)
		return db
	}
	return &Store{writer: pool(), reader: pool(), shared: true}, cfg.Database + " on " + cfg.Host, nil
}

// migrateOnce has replicas that start together take turns, so that only the first finds anything to do.
func (s *Store) migrateOnce(ctx context.Context) error {
	turn, err := s.reader.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer turn.Rollback() //nolint:errcheck // it holds only the lock
	const wait = `SET LOCAL idle_in_transaction_session_timeout = 0; SELECT pg_advisory_xact_lock(hashtext('berth ' || current_schema()))`
	if _, err := turn.ExecContext(ctx, wait); err != nil {
		return err
	}
	return migrate(ctx, goose.DialectPostgres, s.writer)
}
