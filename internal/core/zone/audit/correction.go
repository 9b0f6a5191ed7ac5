package audit

import (
	"maps"
	"slices"

	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/zone/view"
)

// Correction is what settles a discrepancy.
type Correction struct {
	// Account is as it is afterwards.
	Account view.Account
	// From is the earliest moment whose charges change, or the closing time of an account that is closed.
	From timeline.Time
	// Entries take the place of those with the same times.
	Entries view.Ledger
}

// Correct takes the account's whole history, oldest first, and the time of the last operation on its holder, if any.
//
// Every real change writes an entry. So a latest entry that is wrong came from a change that was never made,
// and the truth has held since. A change that failed again and again left the same entry each time.
func (d Discrepancy) Correct(history view.Ledger, lastOperation timeline.Time) Correction {
	if d.want.account.ID == 0 {
		return d.close(history, lastOperation)
	}
	c := Correction{Account: d.want.account, From: d.now}
	c.Entries.Accounts = []view.Account{c.Account}
	for _, at := range wrongTimes(history.Levels, d.want.level, d.now) {
		c.From = min(c.From, at)
		c.Entries.Levels = append(c.Entries.Levels, d.want.level.WithTime(at))
	}
	byHost := map[string][]view.HostLevel{}
	for host := range d.want.hosts {
		byHost[host] = nil
	}
	for _, h := range history.Hosts {
		byHost[h.Host] = append(byHost[h.Host], h)
	}
	for host, entries := range byHost {
		want := d.want.hosts[host]
		want.Account, want.Host = d.Account, host
		for _, at := range wrongTimes(entries, want, d.now) {
			c.From = min(c.From, at)
			c.Entries.Hosts = append(c.Entries.Hosts, want.WithTime(at))
		}
	}
	return c
}

// close ends an account at the last moment that its holder is known to have run. For one that never did, that is the opening.
func (d Discrepancy) close(history view.Ledger, lastOperation timeline.Time) Correction {
	c := Correction{Account: history.Accounts[0]}
	if run := lastRun(history.Levels); len(run) > 0 {
		c.From = run[0].At
		// An instance can be acted on while it is stopped, so there an operation proves nothing.
		if c.Account.Name != "" && run[0].Reserved > 0 && c.Account.Closed == timeline.Forever {
			c.From = max(c.From, lastOperation)
		}
	}
	c.Account.Closed = c.From
	c.Entries = view.Ledger{Accounts: []view.Account{c.Account}, Levels: []view.Level{{Account: d.Account, At: c.From}}}
	for _, l := range history.Levels {
		if l.At > c.From {
			c.Entries.Levels = append(c.Entries.Levels, view.Level{Account: d.Account, At: l.At})
		}
	}
	// PostgreSQL refuses a statement that writes one row twice.
	ended := map[view.HostLevel]bool{}
	for _, h := range history.Hosts {
		ended[view.HostLevel{Account: d.Account, Host: h.Host, At: max(h.At, c.From)}] = true
	}
	c.Entries.Hosts = slices.Collect(maps.Keys(ended))
	return c
}

// ledgerEntry is a Level or a HostLevel.
type ledgerEntry[E any] interface {
	comparable
	WithTime(timeline.Time) E
	Time() timeline.Time
}

// lastRun returns the entries at the end that all say the same.
func lastRun[E ledgerEntry[E]](entries []E) []E {
	first := len(entries)
	for first > 0 && entries[first-1].WithTime(0) == entries[len(entries)-1].WithTime(0) {
		first--
	}
	return entries[first:]
}

// wrongTimes returns the times at which want must be written for the entries to end in it.
func wrongTimes[E ledgerEntry[E]](entries []E, want E, now timeline.Time) (times []timeline.Time) {
	if len(entries) == 0 {
		return []timeline.Time{now}
	}
	for _, e := range lastRun(entries) {
		if e.WithTime(0) != want {
			times = append(times, e.Time())
		}
	}
	return times
}
