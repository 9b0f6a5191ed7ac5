package audit

import (
	"fmt"
	"maps"
	"slices"

	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/ledger"
	"github.com/berth/berth/internal/core/zone/state"
	"github.com/berth/berth/internal/core/zone/view"
)

// Discrepancy is an account that disagrees with the zone's records.
type Discrepancy struct {
	// Account is as the records have it or, if nothing runs, as the ledger does.
	Account ledger.Account
	// Problem is a sentence.
	Problem string

	want standing
	now  timeline.Time
}

// CheckLedger holds the latest entries that count something, and their accounts with all that are open, against what runs.
func CheckLedger(s *state.State, latest ledger.Book) (found []Discrepancy) {
	wanted, stored := standings(view.OpeningLedger(s)), standings(latest)
	either := maps.Clone(stored)
	maps.Copy(either, wanted)
	for _, id := range slices.Sorted(maps.Keys(either)) {
		if how := stored[id].differs(wanted[id]); how != "" {
			account := either[id].account
			sentence := fmt.Sprintf("zone %s: account %d (%s) %s", s.Name, id, holder(account), how)
			found = append(found, Discrepancy{Account: account, Problem: sentence, want: wanted[id], now: s.Now})
		}
	}
	return found
}

func holder(a ledger.Account) string {
	if a.Name == "" {
		return "an instance of " + a.Project
	}
	return "reservation " + a.Project + "/" + a.Name
}

// standing is what one account says of the present. It is zero if nothing runs.
type standing struct {
	account ledger.Account
	balance ledger.Balance
}

func standings(book ledger.Book) map[uint64]standing {
	all := map[uint64]standing{}
	for _, a := range book.Accounts {
		all[a.ID] = standing{a, ledger.Balance{}}
	}
	for _, e := range book.Entries {
		all[e.Account].balance.Enter(e)
	}
	return all
}

func (s standing) differs(want standing) string {
	wrong := map[ledger.Kind]bool{}
	for _, e := range s.balance.EntriesTo(want.balance, 0) {
		wrong[e.Kind] = true
	}
	switch total := (ledger.Subject{Account: want.account.ID}); {
	case want.account.ID == 0:
		return "charges for something that is not running"
	case s.account.Closed != timeline.Forever:
		return "is closed or missing, but its holder is running"
	case s.account != want.account:
		return "has the wrong project, name or machine"
	case wrong[ledger.Total]:
		return "has " + counts(s.balance[total]) + ", but the records have " + counts(want.balance[total])
	case wrong[ledger.Host]:
		return "has other hosts delivered or used than the records have"
	case wrong[ledger.User]:
		return "has other users at work than the records have"
	case wrong[ledger.Loan]:
		return "has other borrowers, or other payers for them, than the records have"
	}
	return ""
}

func counts(c ledger.Counts) string {
	return fmt.Sprintf("%d reserved, %d assured, %d used and %d idle", c.Reserved, c.Assured, c.Used, c.Idle)
}
