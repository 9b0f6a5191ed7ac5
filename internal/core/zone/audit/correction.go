package audit

import (
	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/ledger"
)

// Correction is what settles a discrepancy.
type Correction struct {
	// Account is as it is afterwards.
	Account ledger.Account
	// From is the earliest moment whose charges change, or the closing time of an account that is closed.
	From timeline.Time
	// Entries take the place of those with the same subjects and times.
	Entries []ledger.Entry
}

// Correct takes the account's whole history, oldest first, and the time of the last operation on its holder, if any.
//
// Every real change writes an entry. So a latest entry that is wrong came from a change that was never made,
// and the truth has held since. A change that failed again and again left the same entry each time.
func (d Discrepancy) Correct(history []ledger.Entry, lastOperation timeline.Time) Correction {
	bySubject := map[ledger.Subject][]ledger.Entry{}
	for subject := range d.want.balance {
		bySubject[subject] = nil
	}
	for _, e := range history {
		bySubject[e.Subject] = append(bySubject[e.Subject], e)
	}
	if d.want.account.ID == 0 {
		return d.close(bySubject, lastOperation)
	}
	c := Correction{Account: d.Account, From: d.now}
	for subject, entries := range bySubject {
		want := d.want.balance[subject]
		for _, at := range wrongTimes(entries, want, d.now) {
			c.From = min(c.From, at)
			c.Entries = append(c.Entries, ledger.Entry{Subject: subject, At: at, Counts: want})
		}
	}
	return c
}

// close ends an account at the last moment that its holder is known to have run. For one that never did, that is the opening.
func (d Discrepancy) close(history map[ledger.Subject][]ledger.Entry, lastOperation timeline.Time) Correction {
	c := Correction{Account: d.Account}
	if run := lastRun(history[ledger.Subject{Account: d.Account.ID}]); len(run) > 0 {
		c.From = run[0].At
		// An instance can be acted on while it is stopped, so there an operation proves nothing.
		if c.Account.Name != "" && run[0].Reserved > 0 && c.Account.Closed == timeline.Forever {
			c.From = max(c.From, lastOperation)
		}
	}
	c.Account.Closed = c.From
	for subject, entries := range history {
		c.Entries = append(c.Entries, ledger.Entry{Subject: subject, At: c.From})
		for _, e := range entries {
			if e.At > c.From {
				c.Entries = append(c.Entries, ledger.Entry{Subject: subject, At: e.At})
			}
		}
	}
	return c
}

// lastRun returns the entries at the end that all say the same.
func lastRun(entries []ledger.Entry) []ledger.Entry {
	first := len(entries)
	for first > 0 && entries[first-1].Counts == entries[len(entries)-1].Counts {
		first--
	}
	return entries[first:]
}

// wrongTimes returns the times at which want must be written for the entries to end in it.
func wrongTimes(entries []ledger.Entry, want ledger.Counts, now timeline.Time) (times []timeline.Time) {
	if len(entries) == 0 {
		return []timeline.Time{now}
	}
	for _, e := range lastRun(entries) {
		if e.Counts != want {
			times = append(times, e.At)
		}
	}
	return times
}
