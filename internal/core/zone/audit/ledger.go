package audit

import (
	"fmt"
	"maps"
	"slices"

	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/zone"
	"github.com/berth/berth/internal/core/zone/view"
)

// balance is what one account says of the present. Its entries have no times, and it is zero if nothing runs.
type balance struct {
	account view.Account
	level   view.Level
	hosts   map[string]view.HostLevel
}

func balances(l view.Ledger) map[uint64]balance {
	all := map[uint64]balance{}
	for _, a := range l.Accounts {
		all[a.ID] = balance{account: a}
	}
	for _, level := range l.Levels {
		b := all[level.Account]
		b.level = level.WithTime(0)
		all[level.Account] = b
	}
	for _, h := range l.Hosts {
		b := all[h.Account]
		if b.hosts == nil {
			b.hosts = map[string]view.HostLevel{}
		}
		b.hosts[h.Host] = h.WithTime(0)
		all[h.Account] = b
	}
	return all
}

func counts(l view.Level) string {
	return fmt.Sprintf("%d reserved, %d assured, %d used and %d idle", l.Reserved, l.Assured, l.Used, l.Idle)
}

// Discrepancy is an account that disagrees with the zone's records.
type Discrepancy struct {
	Account uint64
	// Problem is a sentence.
	Problem string

	want balance
	now  timeline.Time
}

// CheckLedger holds the open accounts, and the latest entries that charge for something, against what runs.
func CheckLedger(s *zone.State, latest view.Ledger) (found []Discrepancy) {
	wanted, stored := balances(view.OpeningLedger(s)), balances(latest)
	either := maps.Clone(stored)
	maps.Copy(either, wanted)
	for _, id := range slices.Sorted(maps.Keys(either)) {
		if how := stored[id].differs(wanted[id]); how != "" {
			sentence := fmt.Sprintf("zone %s: account %d%s %s", s.Name, id, holder(either[id].account), how)
			found = append(found, Discrepancy{Account: id, Problem: sentence, want: wanted[id], now: s.Now})
		}
	}
	return found
}

func holder(a view.Account) string {
	switch {
	case a.ID == 0:
		return ""
	case a.Name == "":
		return " (an instance of " + a.Project + ")"
	}
	return " (reservation " + a.Project + "/" + a.Name + ")"
}

func (b balance) differs(want balance) string {
	switch {
	case want.account.ID == 0:
		return "charges for something that is not running"
	case b.account.ID == 0:
		return "is closed or missing, but its holder is running"
	case b.account != want.account:
		return "has the wrong project, name or machine"
	case b.level != want.level:
		return "has " + counts(b.level) + ", but the records have " + counts(want.level)
	case !maps.Equal(b.hosts, want.hosts):
		return "has other hosts delivered or used than the records have"
	}
	return ""
}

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
