package store

import (
	"context"
	"database/sql"
	"fmt"

	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/ledger"
	zoneaudit "github.com/berth/berth/internal/core/zone/audit"
)

// LatestLedger returns what a zone's ledger says of the present: each latest entry that
// still counts something, even in a closed account, with its account and all that are open.
func (t *Tx) LatestLedger(ctx context.Context, zone string) (book ledger.Book, err error) {
	isOpen := fmt.Sprintf(`e.account = a.id AND e.kind IN %s AND e.span = %d`, everyKind, openSpan)
	accountsQuery := fmt.Sprintf(`SELECT %s FROM accounts a WHERE a.zone = $1 AND (a.closed = %d OR EXISTS (SELECT 1 FROM entries e WHERE %s))`,
		accountColumns, int64(timeline.Forever), isOpen)
	book.Accounts, err = collect(ctx, t, func(rows *sql.Rows) (a ledger.Account, err error) {
		err = rows.Scan(accountFields(&a)...)
		return a, err
	}, accountsQuery, zone)
	if err != nil {
		return book, err
	}
	book.Entries, err = collect(ctx, t, scanEntry, `SELECT `+entryColumns+` FROM accounts a CROSS JOIN entries e WHERE a.zone = $1 AND `+isOpen, zone)
	return book, err
}

// AccountHistory returns all of an account's entries, oldest first.
func (t *Tx) AccountHistory(ctx context.Context, id uint64) ([]ledger.Entry, error) {
	return collect(ctx, t, scanEntry, `SELECT `+entryColumns+` FROM entries e WHERE account = $1 ORDER BY at`, int64(id))
}

// CorrectAccount stores an account, with entries of any times in place of those that it has.
func (t *Tx) CorrectAccount(ctx context.Context, a ledger.Account, corrected []ledger.Entry) error {
	if err := t.putBook(ctx, ledger.Book{Accounts: []ledger.Account{a}, Entries: corrected}); err != nil {
		return err
	}
	return t.exec(ctx, fmt.Sprintf(`UPDATE entries SET ends = n.ends, span = %s
		FROM (SELECT %s, at, COALESCE(LEAD(at) OVER (PARTITION BY %[2]s ORDER BY at), %d) AS ends FROM entries WHERE account = $1) n
		WHERE entries.account = n.account AND entries.kind = n.kind AND entries.host = n.host AND entries.name = n.name
		AND entries.project = n.project AND entries.payer = n.payer AND entries.at = n.at`,
		spanUntil("n.ends"), subjectColumns, int64(timeline.Forever)), int64(a.ID))
}

// LastOperationOn returns when a resource was last acted on, or 0 if no operation that is still kept names it.
func (t *Tx) LastOperationOn(ctx context.Context, project string, id uint64) (at timeline.Time, err error) {
	const query = `SELECT COALESCE(MAX(at), 0) FROM operations WHERE project = $1 AND doc LIKE $2`
	err = each(ctx, t, func(rows *sql.Rows) error { return rows.Scan(&at) }, query, project, fmt.Sprintf(`%%"targetId":"%d"%%`, id))
	return at, err
}

// KnownImbalances returns those of a zone that have been accepted.
func (t *Tx) KnownImbalances(ctx context.Context, zone string) ([]zoneaudit.Imbalance, error) {
	return collect(ctx, t, func(rows *sql.Rows) (i zoneaudit.Imbalance, err error) {
		err = rows.Scan(&i.Zone, &i.Project, &i.Month, &i.Sum, &i.Excess)
		return i, err
	}, `SELECT zone, project, month, name, excess FROM imbalances WHERE zone = $1`, zone)
}

// AcceptImbalances stores some, so that only what comes on top of them is reported.
func (t *Tx) AcceptImbalances(ctx context.Context, all []zoneaudit.Imbalance) error {
	var values []any
	for _, i := range all {
		values = append(values, i.Zone, i.Project, int64(i.Month), string(i.Sum), i.Excess)
	}
	return t.insert(ctx, imbalances, values...)
}
