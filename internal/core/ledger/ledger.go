// Package ledger owns the entries that bills are reckoned from. Each says what an account has from one moment on,
// and holds until the next one about the same subject.
package ledger

import (
	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/zone/model"
)

// Account is a running reservation or, with no name, one run of an instance outside any. Its machine never changes.
type Account struct {
	ID                  uint64
	Zone, Project, Name string
	Pool                model.PoolID
	// GPUs is how many each host or slice has.
	GPUs int
	// SliceType is set, with how many make a host, if the account counts slices.
	SliceType string
	PerHost   int
	// Closed is Forever while it runs.
	Closed timeline.Time
}

// Kind is what an entry is about. The values are stored.
type Kind int

// An entry is about a whole account, one of its hosts, one user's work in it, or one borrower on one of its hosts.
const (
	Total Kind = iota
	Host
	User
	Loan
)

// Kinds lists them all.
var Kinds = []Kind{Total, Host, User, Loan}

// Payer is who pays for the hours of a loan. The values are stored.
type Payer int

// Nobody pays only for hours that were lent under format 3, which refunded the lender and charged no one.
const (
	Lender Payer = iota
	Nobody
	Borrower
)

// Subject is what an entry is about. Project and Payer are set only for a loan.
type Subject struct {
	Account             uint64
	Kind                Kind
	Host, User, Project string
	Payer               Payer
}

// Counts is what a subject has, in hosts or slices. The zero value is nothing.
type Counts struct {
	// Used counts failed hosts too, as inUseCount does. Idle counts only those that work.
	Reserved, Assured, Used, Idle int
	// SpareGPUs counts those that are idle on the assured hosts in use.
	SpareGPUs int
	// GPUs is all that a user or a borrower has. For an account or a host, it is what the holder runs beside foreign work.
	GPUs int
}

// Entry is a subject's counts from one moment on.
type Entry struct {
	Subject
	At timeline.Time
	Counts
}

// Book is some accounts, as they stand after some entries.
type Book struct {
	Accounts []Account
	Entries  []Entry
}

// Balance is the latest counts of each subject that has any.
type Balance map[Subject]Counts

// Enter takes entries, oldest first.
func (b Balance) Enter(entries ...Entry) {
	for _, e := range entries {
		if e.Counts == (Counts{}) {
			delete(b, e.Subject)
		} else {
			b[e.Subject] = e.Counts
		}
	}
}

// EntriesTo returns those that turn one balance into another, in any order.
func (b Balance) EntriesTo(next Balance, at timeline.Time) (entries []Entry) {
	for subject := range b {
		if _, still := next[subject]; !still {
			entries = append(entries, Entry{Subject: subject, At: at})
		}
	}
	for subject, counts := range next {
		if b[subject] != counts {
			entries = append(entries, Entry{subject, at, counts})
		}
	}
	return entries
}

// Restate returns what takes a ledger from one book's open accounts and latest entries to another's. It changes no earlier hour.
func Restate(from, to Book, at timeline.Time) (book Book) {
	closing := map[uint64]Account{}
	for _, a := range from.Accounts {
		closing[a.ID] = a
	}
	for _, a := range to.Accounts {
		if _, open := closing[a.ID]; !open {
			book.Accounts = append(book.Accounts, a)
		}
		delete(closing, a.ID)
	}
	for _, a := range closing {
		a.Closed = at
		book.Accounts = append(book.Accounts, a)
	}
	had, has := Balance{}, Balance{}
	had.Enter(from.Entries...)
	has.Enter(to.Entries...)
	book.Entries = had.EntriesTo(has, at)
	return book
}
