package audit

import (
	"fmt"
	"maps"
	"slices"

	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/zone"
	"github.com/berth/berth/internal/core/zone/view"
)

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

// balance is what one account says of the present. Its entries have no times, and it is zero if nothing runs.
type balance struct {
	account view.Account
	level   view.Level
	hosts   map[string]view.HostLevel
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
