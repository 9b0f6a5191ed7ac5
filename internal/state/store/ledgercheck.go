package store

import (
	"context"
	"database/sql"
	"fmt"

	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/zone/view"
)

const (
	selectAccounts = `SELECT a.id, a.zone, a.project, a.name, a.pool, a.gpus, a.slice_type, a.per_host, a.closed FROM accounts a`
	selectLevels   = `SELECT l.reservation, l.at, l.reserved, l.assured, l.used, l.idle, l.spare_gpus FROM levels l`
	selectHosts    = `SELECT l.account, l.at, l.host, l.delivered, l.used, l.spare_gpus FROM host_levels l`
)

// LatestLedger returns what a zone's ledger says of the present: the accounts that are open, and
// each latest entry that still charges for something, even in a closed account.
func (t *Tx) LatestLedger(ctx context.Context, name string) (view.Ledger, error) {
	return t.readLedger(ctx, name,
		fmt.Sprintf(`%s WHERE a.zone = $1 AND a.closed = %d`, selectAccounts, int64(timeline.Forever)),
		selectLevels+` JOIN accounts a ON a.id = l.reservation WHERE a.zone = $1 AND l.reserved > 0
			AND NOT EXISTS (SELECT 1 FROM levels later WHERE later.reservation = l.reservation AND later.at > l.at)`,
		selectHosts+` JOIN accounts a ON a.id = l.account WHERE a.zone = $1 AND l.delivered > 0
			AND NOT EXISTS (SELECT 1 FROM host_levels later WHERE later.account = l.account AND later.host = l.host AND later.at > l.at)`)
}

// AccountHistory returns an account, if there is one, and all its entries, oldest first.
func (t *Tx) AccountHistory(ctx context.Context, id uint64) (view.Ledger, error) {
	return t.readLedger(ctx, int64(id),
		selectAccounts+` WHERE a.id = $1`,
		selectLevels+` WHERE l.reservation = $1 ORDER BY l.at`,
		selectHosts+` WHERE l.account = $1 ORDER BY l.at`)
}

// LastOperationOn returns when a resource was last acted on, or 0 if no operation that is still kept names it.
func (t *Tx) LastOperationOn(ctx context.Context, project string, id uint64) (at timeline.Time, err error) {
	const query = `SELECT COALESCE(MAX(at), 0) FROM operations WHERE project = $1 AND doc LIKE $2`
	err = each(ctx, t, func(rows *sql.Rows) error { return rows.Scan(&at) }, query, project, fmt.Sprintf(`%%"targetId":"%d"%%`, id))
	return at, err
}

func (t *Tx) readLedger(ctx context.Context, arg any, accountsQuery, levelsQuery, hostsQuery string) (l view.Ledger, err error) {
	if l.Accounts, err = collect(ctx, t, scanAccount, accountsQuery, arg); err != nil {
		return l, err
	}
	if l.Levels, err = collect(ctx, t, scanLevel, levelsQuery, arg); err != nil {
		return l, err
	}
	l.Hosts, err = collect(ctx, t, scanHostLevel, hostsQuery, arg)
	return l, err
}

func scanAccount(rows *sql.Rows) (a view.Account, err error) {
	var id int64
	err = rows.Scan(&id, &a.Zone, &a.Project, &a.Name, &a.Pool, &a.GPUs, &a.SliceType, &a.PerHost, &a.Closed)
	a.ID = uint64(id)
	return a, err
}

func scanLevel(rows *sql.Rows) (l view.Level, err error) {
	var id int64
	err = rows.Scan(&id, &l.At, &l.Reserved, &l.Assured, &l.Used, &l.Idle, &l.SpareGPUs)
	l.Account = uint64(id)
	return l, err
}

func scanHostLevel(rows *sql.Rows) (h view.HostLevel, err error) {
	var id int64
	err = rows.Scan(&id, &h.At, &h.Host, &h.Delivered, &h.Used, &h.SpareGPUs)
	h.Account = uint64(id)
	return h, err
}
