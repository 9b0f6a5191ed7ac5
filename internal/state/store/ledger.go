package store

import (
	"context"
	"database/sql"
	"slices"

	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/usage"
	"github.com/berth/berth/internal/core/zone/view"
)

// PutLedger stores entries. Of several about the same at one instant, the last stands.
func (t *Tx) PutLedger(ctx context.Context, l view.Ledger) error {
	var opened, counts, hosts, users, loans []any
	for _, a := range l.Accounts {
		opened = append(opened, int64(a.ID), a.Zone, a.Project, a.Name, string(a.Pool), a.GPUs, a.SliceType, a.PerHost, int64(a.Closed))
	}
	for _, l := range l.Levels {
		counts = append(counts, int64(l.Account), int64(l.At), l.Reserved, l.Assured, l.Used, l.Idle, l.SpareGPUs)
	}
	for _, h := range l.Hosts {
		hosts = append(hosts, int64(h.Account), h.Host, int64(h.At), h.Delivered, h.Used, h.SpareGPUs)
	}
	for _, u := range l.Users {
		users = append(users, int64(u.Account), u.User, int64(u.At), u.Hosts, u.GPUs)
	}
	bit := map[bool]int{true: 1}
	for _, l := range l.Loans {
		loans = append(loans, int64(l.Account), l.Host, l.Project, l.User, bit[l.Refunded], int64(l.At), l.GPUs)
	}
	if err := t.insert(ctx, loanLevels, loans...); err != nil {
		return err
	}
	if err := t.insert(ctx, userLevels, users...); err != nil {
		return err
	}
	if err := t.insert(ctx, accounts, opened...); err != nil {
		return err
	}
	if err := t.insert(ctx, levels, counts...); err != nil {
		return err
	}
	return t.insert(ctx, hostLevels, hosts...)
}

// HasAccounts reports whether a zone has ever had an account.
func (s *Store) HasAccounts(ctx context.Context, zone string) (bool, error) {
	found, err := collect(ctx, s, scanOne[int], `SELECT 1 FROM accounts WHERE zone = $1 LIMIT 1`, zone)
	return len(found) > 0, err
}

// Levels returns up to limit of a reservation's latest counts, oldest first.
func (s *Store) Levels(ctx context.Context, reservation uint64, limit int) ([]view.Level, error) {
	found, err := collect(ctx, s, func(rows *sql.Rows) (l view.Level, err error) {
		err = rows.Scan(&l.At, &l.Reserved, &l.Assured, &l.Used)
		return l, err
	}, `SELECT at, reserved, assured, used FROM levels WHERE reservation = $1 ORDER BY at DESC LIMIT $2`, int64(reservation), limit)
	slices.Reverse(found)
	return found, err
}

// LedgerQuery chooses entries. An empty project or zone is any.
type LedgerQuery struct {
	Window         timeline.Window
	Project, Zone  string
	ByHost, ByUser bool
}

// The queries of Ledger. Each selects the account, a time, a host or a user, and five counts.
const (
	ledgerAccount = `SELECT a.id, a.zone, a.project, a.name, a.pool, a.gpus, a.slice_type, a.per_host, l.at, `
	ledgerChosen  = ` WHERE a.closed > $1 AND l.at < $2 AND $3 IN ('', a.project) AND $4 IN ('', a.zone)`

	ledgerByAccount = ledgerAccount + `'', l.reserved, l.assured, l.used, l.idle, l.spare_gpus
		FROM accounts a JOIN levels l ON l.reservation = a.id` + ledgerChosen + `
		AND l.at >= COALESCE((SELECT MAX(at) FROM levels WHERE reservation = a.id AND at <= $1), 0)
		ORDER BY a.id, l.at`
	ledgerByHost = ledgerAccount + `l.host, l.delivered, l.delivered, l.used, l.delivered - l.used, l.spare_gpus
		FROM accounts a JOIN host_levels l ON l.account = a.id` + ledgerChosen + `
		AND l.at >= COALESCE((SELECT MAX(at) FROM host_levels WHERE account = a.id AND host = l.host AND at <= $1), 0)
		ORDER BY a.id, l.host, l.at`
	ledgerByUser = ledgerAccount + `l.name, 0, 0, l.hosts, 0, l.gpus
		FROM accounts a JOIN user_levels l ON l.account = a.id` + ledgerChosen + `
		AND l.at >= COALESCE((SELECT MAX(at) FROM user_levels WHERE account = a.id AND name = l.name AND at <= $1), 0)
		ORDER BY a.id, l.name, l.at`
)

// Ledger gives take the entries that hold during the window, by account and then by host or user, oldest first.
func (s *Store) Ledger(ctx context.Context, q LedgerQuery, take func(usage.Entry) error) error {
	e := usage.Entry{ByUser: q.ByUser}
	query, who, gpus := ledgerByAccount, &e.Host, &e.Level.SpareGPUs
	switch {
	case q.ByHost:
		query = ledgerByHost
	case q.ByUser:
		query, who, gpus = ledgerByUser, &e.User, &e.UserGPUs
	}
	return each(ctx, s, func(rows *sql.Rows) error {
		var id int64
		l := &e.Level
		err := rows.Scan(&id, &e.Zone, &e.Project, &e.Name, &e.Pool, &e.GPUs, &e.SliceType, &e.PerHost,
			&l.At, who, &l.Reserved, &l.Assured, &l.Used, &l.Idle, gpus)
		if err != nil {
			return err
		}
		e.ID = uint64(id)
		return take(e)
	}, query, int64(q.Window.Start), int64(q.Window.End), q.Project, q.Zone)
}

// Loans gives take the loans that hold during the window, by account and borrowing, oldest first.
// The query's project may be the lender or the borrower.
func (s *Store) Loans(ctx context.Context, q LedgerQuery, take func(usage.Loan) error) error {
	const query = `SELECT a.id, a.zone, a.project, a.name, a.pool, l.host, l.project, l.name, l.refunded, l.at, l.gpus
		FROM accounts a JOIN loan_levels l ON l.account = a.id
		WHERE a.closed > $1 AND l.at < $2 AND $3 IN ('', a.project, l.project) AND $4 IN ('', a.zone)
		AND l.at >= COALESCE((SELECT MAX(at) FROM loan_levels
			WHERE account = a.id AND host = l.host AND project = l.project AND name = l.name AND refunded = l.refunded AND at <= $1), 0)
		ORDER BY a.id, l.host, l.project, l.name, l.refunded, l.at`
	return each(ctx, s, func(rows *sql.Rows) error {
		var id int64
		var l usage.Loan
		a := &l.Lender
		if err := rows.Scan(&id, &a.Zone, &a.Project, &a.Name, &a.Pool, &l.Host, &l.Project, &l.User, &l.Refunded, &l.At, &l.GPUs); err != nil {
			return err
		}
		l.Account = uint64(id)
		l.ForLender, l.ForBorrower = q.Project == "" || q.Project == a.Project, q.Project == "" || q.Project == l.Project
		return take(l)
	}, query, int64(q.Window.Start), int64(q.Window.End), q.Project, q.Zone)
}
