package store

import (
	"cmp"
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"
)

// poolSize is the most connections for reads, and again for writes.
const poolSize = 8

// A replica that freezes must not keep a zone's lock, and an acknowledged change must be on disk.
// Behind a pooler each transaction may get another session, so there they are set for each.
const (
	sessionSettings = `SET idle_in_transaction_session_timeout = '60s';
		SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'`
	transactionSettings = `SET LOCAL idle_in_transaction_session_timeout = '60s';
		SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'off'`
)

// serverIsReadOnly is an expression that holds on a standby or a demoted primary, and not merely in a transaction that only reads.
const serverIsReadOnly = `pg_is_in_recovery() OR current_setting('default_transaction_read_only') = 'on'`

func openPostgres(ctx context.Context, url string) (*Store, error) {
	s := &Store{shared: true, needsPrimary: true}
	where, err := s.connectPostgres(ctx, url)
	if err != nil {
		return nil, err
	}
	if err := s.migrateOnce(ctx); err != nil {
		return nil, errors.Join(fmt.Errorf("open the database %s: %w", where, err), s.Close())
	}
	return s, nil
}

// connectPostgres returns a name for the database that has no password in it.
func (s *Store) connectPostgres(ctx context.Context, url string) (where string, err error) {
	cfg, err := parseURL(url)
	if err != nil {
		return "", err
	}
	if s.needsPrimary {
		requirePrimary(cfg)
	}
	where = cfg.Database + " on " + cfg.Host
	if s.pooled, err = probe(ctx, cfg); err != nil {
		return "", fmt.Errorf("open the database %s: %w", where, err)
	}
	if s.pooled && cfg.DefaultQueryExecMode == pgx.QueryExecModeCacheStatement {
		// A named statement belongs to a session.
		cfg.DefaultQueryExecMode = pgx.QueryExecModeCacheDescribe
	}
	s.writer, s.reader = s.newPool(cfg), s.newPool(cfg)
	return where, nil
}

func parseURL(url string) (*pgx.ConnConfig, error) {
	if !strings.HasPrefix(url, "postgres://") && !strings.HasPrefix(url, "postgresql://") {
		return nil, errors.New("--db takes a URL such as postgres://berth@db.example.com/berth; for SQLite, give only --data")
	}
	cfg, err := pgx.ParseConfig(url)
	if err != nil {
		return nil, fmt.Errorf("--db: %w", err)
	}
	cfg.ConnectTimeout = cmp.Or(cfg.ConnectTimeout, 5*time.Second)
	cfg.RuntimeParams["application_name"] = cmp.Or(cfg.RuntimeParams["application_name"], "berth")
	keepAlive := net.KeepAliveConfig{Enable: true, Idle: 5 * time.Second, Interval: 2 * time.Second, Count: 3}
	cfg.DialFunc = (&net.Dialer{KeepAliveConfig: keepAlive}).DialContext
	return cfg, nil
}

// requirePrimary adds target_session_attrs=read-write to what the URL asks for. Of several hosts, the first that passes is used.
func requirePrimary(cfg *pgx.ConnConfig) {
	asked := cfg.ValidateConnect
	cfg.ValidateConnect = func(ctx context.Context, conn *pgconn.PgConn) error {
		if err := pgconn.ValidateConnectTargetSessionAttrsReadWrite(ctx, conn); err != nil || asked == nil {
			return err
		}
		return asked(ctx, conn)
	}
}

// probe reports whether a pooler such as PgBouncer is in the way, and refuses one that Berth cannot work behind.
func probe(ctx context.Context, cfg *pgx.ConnConfig) (pooled bool, err error) {
	conn, err := pgconn.ConnectConfig(ctx, &cfg.Config)
	if errors.Is(err, pgconn.ErrReadOnlyConnection) {
		return false, fmt.Errorf("it is read-only; name the primary in --db, or every server that may become it: %w", err)
	} else if err != nil {
		return false, err
	}
	defer conn.Close(ctx)
	if pooled, err = isPooled(ctx, conn); err != nil || !pooled {
		return false, err
	}
	if err := conn.Exec(ctx, `BEGIN`).Close(); err != nil {
		return true, fmt.Errorf("its pooler allows no transactions; set pool_mode to session or transaction: %w", err)
	}
	if err := conn.Exec(ctx, `ROLLBACK`).Close(); err != nil {
		return true, err
	}
	// In another schema, Berth would make a new installation.
	path, err := selectOne(ctx, conn, `SHOW search_path`)
	if want := cfg.RuntimeParams["search_path"]; err == nil && want != "" && path != want {
		err = fmt.Errorf("its pooler drops search_path=%s; set that with ALTER ROLE instead", want)
	}
	return true, err
}

// isPooled goes by the process id that a connection is greeted with, which a pooler makes up.
func isPooled(ctx context.Context, conn *pgconn.PgConn) (bool, error) {
	pid, err := selectOne(ctx, conn, `SELECT pg_backend_pid()`)
	return pid != strconv.FormatUint(uint64(conn.PID()), 10), err
}

func selectOne(ctx context.Context, conn *pgconn.PgConn, query string) (string, error) {
	results, err := conn.Exec(ctx, query).ReadAll()
	if err != nil {
		return "", err
	}
	return string(results[0].Rows[0][0]), nil
}

func (s *Store) newPool(cfg *pgx.ConnConfig) *sql.DB {
	const generation = "generation"
	prepare := func(ctx context.Context, conn *pgx.Conn) error {
		conn.PgConn().CustomData()[generation] = s.generation.Load()
		if s.pooled {
			return nil
		}
		err := setUpSession(ctx, conn.PgConn())
		if err != nil {
			_ = conn.Close(ctx) // the driver would leak it
		}
		return err
	}
	dropIfOld := func(_ context.Context, conn *pgx.Conn) error {
		if conn.PgConn().CustomData()[generation] != s.generation.Load() {
			return driver.ErrBadConn
		}
		return nil
	}
	db := stdlib.OpenDB(*cfg, stdlib.OptionAfterConnect(prepare), stdlib.OptionResetSession(dropIfOld))
	db.SetMaxOpenConns(poolSize)
	db.SetMaxIdleConns(poolSize)
	db.SetConnMaxIdleTime(time.Minute)
	return db
}

func setUpSession(ctx context.Context, conn *pgconn.PgConn) error {
	switch pooled, err := isPooled(ctx, conn); {
	case err != nil:
		return err
	case pooled:
		return errors.New("a pooler has been put in front of the database; restart this server")
	}
	return conn.Exec(ctx, sessionSettings).Close()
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
