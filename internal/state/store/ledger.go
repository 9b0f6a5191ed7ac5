package store

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"time"

	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/ledger"
	"github.com/berth/berth/internal/core/usage"
)

// openSpan is the span of an entry that counts something, and still holds.
const openSpan = int64(timeline.Forever)

// endedSpans holds what the length of an entry that has ended is rounded up to: an hour, eight, 64 and so on. The values are stored.
var endedSpans = []int64{hour, 8 * hour, 64 * hour, 512 * hour, 4096 * hour, 32768 * hour, openSpan - 1}

const hour = int64(time.Hour)

// spanUntil returns the SQL for the span of an entry, given that for its end.
func spanUntil(end string) string {
	text := fmt.Sprintf("CASE WHEN span = 0 THEN 0 WHEN %s = %d THEN %[2]d", end, openSpan)
	for _, span := range endedSpans {
		text += fmt.Sprintf(" WHEN %s - entries.at <= %d THEN %[2]d", end, span)
	}
	return text + " END"
}

const (
	subjectColumns = `account, kind, host, name, project, payer`
	accountColumns = `a.id, a.zone, a.project, a.name, a.pool, a.gpus, a.slice_type, a.per_host, a.closed`
	entryColumns   = `e.account, e.kind, e.host, e.name, e.project, e.payer, e.at, e.reserved, e.assured, e.used, e.idle, e.spare_gpus, e.gpus`
	everyKind      = `(0, 1, 2, 3)`
)

// endEarlier ends the entries of account $1 that those written at time $2 take the place of.
var endEarlier = frequent(fmt.Sprintf(`UPDATE entries SET ends = $2, span = %s WHERE (%s, at) IN (
	SELECT %[2]s, (SELECT MAX(p.at) FROM entries p WHERE p.account = n.account AND p.kind = n.kind AND p.host = n.host
		AND p.name = n.name AND p.project = n.project AND p.payer = n.payer AND p.at < n.at)
	FROM entries n WHERE account = $1 AND kind IN %s AND span IN (0, %d) AND at = $2)`,
	spanUntil("CAST($2 AS BIGINT)"), subjectColumns, everyKind, openSpan))

// PutLedger stores what one change calls for: entries of one time, which is no earlier than any other of their accounts'.
// Of several about the same subject at one instant, the last stands.
func (t *Tx) PutLedger(ctx context.Context, book ledger.Book) error {
	if err := t.putBook(ctx, book); err != nil {
		return err
	}
	done := map[uint64]bool{}
	for _, a := range book.Accounts {
		done[a.ID] = a.Closed == timeline.Forever // one that has just opened has nothing to end
	}
	for _, e := range book.Entries {
		if done[e.Account] {
			continue
		}
		done[e.Account] = true
		if err := t.exec(ctx, endEarlier, int64(e.Account), int64(e.At)); err != nil {
			return err
		}
	}
	return nil
}

func (t *Tx) putBook(ctx context.Context, book ledger.Book) error {
	var accountValues, entryValues []any
	for _, a := range book.Accounts {
		accountValues = append(accountValues, int64(a.ID), a.Zone, a.Project, a.Name, string(a.Pool), a.GPUs, a.SliceType, a.PerHost, int64(a.Closed))
	}
	for _, e := range book.Entries {
		span := openSpan
		if e.Counts == (ledger.Counts{}) {
			span = 0
		}
		entryValues = append(entryValues, int64(e.Account), int(e.Kind), e.Host, e.User, e.Project, int(e.Payer), int64(e.At),
			int64(timeline.Forever), span, e.Reserved, e.Assured, e.Used, e.Idle, e.SpareGPUs, e.GPUs)
	}
	if err := t.insert(ctx, accounts, accountValues...); err != nil {
		return err
	}
	return t.insert(ctx, entries, entryValues...)
}

// accountFields and entryFields are where accountColumns and entryColumns are scanned to. An id is always positive as an int64.
func accountFields(a *ledger.Account) []any {
	return []any{&a.ID, &a.Zone, &a.Project, &a.Name, &a.Pool, &a.GPUs, &a.SliceType, &a.PerHost, &a.Closed}
}

func entryFields(s *ledger.Subject, at *timeline.Time, c *ledger.Counts) []any {
	return []any{&s.Account, &s.Kind, &s.Host, &s.User, &s.Project, &s.Payer, at, &c.Reserved, &c.Assured, &c.Used, &c.Idle, &c.SpareGPUs, &c.GPUs}
}

func scanEntry(rows *sql.Rows) (e ledger.Entry, err error) {
	err = rows.Scan(entryFields(&e.Subject, &e.At, &e.Counts)...)
	return e, err
}

// Totals returns up to limit of an account's latest counts, oldest first.
func (s *Store) Totals(ctx context.Context, account uint64, limit int) ([]ledger.Entry, error) {
	const query = `SELECT ` + entryColumns + ` FROM entries e
		WHERE account = $1 AND kind = 0 AND host = '' AND name = '' AND project = '' AND payer = 0 ORDER BY at DESC LIMIT $2`
	found, err := collect(ctx, s, scanEntry, query, int64(account), limit)
	slices.Reverse(found)
	return found, err
}

// entriesDuring chooses those of kind $1 that hold between $2 and $3, for project $4 in zone $5. A borrower's loans are in
// others' accounts. It reads one short stretch of the index for each span, and CROSS JOIN keeps SQLite to that order.
var entriesDuring = func() string {
	spans := fmt.Sprintf("SELECT %d AS span", openSpan)
	for _, span := range endedSpans {
		spans += fmt.Sprintf(" UNION ALL SELECT %d", span)
	}
	return fmt.Sprintf(`SELECT %s, %s, e.ends FROM accounts a CROSS JOIN (%s) s CROSS JOIN entries e
		WHERE a.closed > $2 AND ($4 IN ('', a.project) OR $1 = %d) AND $5 IN ('', a.zone)
		AND e.account = a.id AND e.kind = $1 AND e.span = s.span AND e.at >= $2 - s.span AND e.at < $3
		AND e.ends > $2 AND $4 IN ('', a.project, e.project)`, accountColumns, entryColumns, spans, ledger.Loan)
}()

// Entries gives take those of some kinds that count something during a report's window, in any order.
func (t *Tx) Entries(ctx context.Context, q usage.Query, kinds []ledger.Kind, take func(usage.Entry) error) error {
	var e usage.Entry
	fields := slices.Concat(accountFields(&e.Account), entryFields(&e.Subject, &e.Window.Start, &e.Counts), []any{&e.Window.End})
	scan := func(rows *sql.Rows) error {
		if err := rows.Scan(fields...); err != nil {
			return err
		}
		return take(e)
	}
	for _, kind := range kinds {
		if err := each(ctx, t, scan, entriesDuring, int(kind), int64(q.Window.Start), int64(q.Window.End), q.Project, q.Zone); err != nil {
			return err
		}
	}
	return nil
}
