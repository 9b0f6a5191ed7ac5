package zone_test

import (
	"maps"
	"slices"

	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/ledger"
	"github.com/berth/berth/internal/core/usage"
	"github.com/berth/berth/internal/core/zone/audit"
	"github.com/berth/berth/internal/core/zone/model"
)

// books is a story's ledger.
type books struct {
	accounts map[uint64]ledger.Account
	latest   map[ledger.Subject]ledger.Entry
	ended    []usage.Entry
}

func newBooks() *books {
	return &books{accounts: map[uint64]ledger.Account{}, latest: map[ledger.Subject]ledger.Entry{}}
}

func (b *books) until(e ledger.Entry, end timeline.Time) usage.Entry {
	return usage.Entry{Account: b.accounts[e.Account], Subject: e.Subject, Counts: e.Counts, Window: timeline.Window{Start: e.At, End: end}}
}

// keepBooks wants the entries so far to end in what the zone now shows.
func (z *story) keepBooks(step ledger.Book) {
	z.t.Helper()
	b := z.books
	for _, a := range step.Accounts {
		b.accounts[a.ID] = a
	}
	for _, e := range step.Entries {
		if last, has := b.latest[e.Subject]; has {
			b.ended = append(b.ended, b.until(last, e.At))
		}
		if b.latest[e.Subject] = e; e.Counts == (ledger.Counts{}) {
			delete(b.latest, e.Subject)
		}
	}
	present := ledger.Book{Entries: slices.Collect(maps.Values(b.latest))}
	for _, e := range present.Entries {
		present.Accounts = append(present.Accounts, b.accounts[e.Account])
	}
	for _, d := range audit.CheckLedger(z.State, present) {
		z.t.Fatal(d.Problem)
	}
}

func (z *story) site() usage.Site {
	return usage.Site{
		Prices:      func(_ string, pool model.PoolID) model.Prices { return z.Settings(pool).Prices },
		ProjectEnds: func(string) []timeline.Time { return nil },
	}
}

func (z *story) replayBooks(kinds []ledger.Kind, take func(usage.Entry) error) {
	entries := slices.Clone(z.books.ended)
	for _, e := range z.books.latest {
		entries = append(entries, z.books.until(e, timeline.Forever))
	}
	for _, e := range entries {
		if slices.Contains(kinds, e.Kind) {
			want(z, "adding an entry", take(e), nil)
		}
	}
}

// wantBooksToBalance holds the ledger against the budgets, as a check does.
func (z *story) wantBooksToBalance() {
	z.t.Helper()
	month := audit.NewMonth(z.State, z.site())
	z.replayBooks(ledger.Kinds, month.Add)
	found, err := month.Imbalances([]string{owner, "team-b", "team-c"}, z.env.Catalog)
	want(z, "adding up the month", err, nil)
	for _, i := range found {
		z.t.Fatal(i.Problem())
	}
}

// bill returns a project's figures for the whole story.
func (z *story) bill(project string) usage.Totals {
	z.t.Helper()
	z.wantBooksToBalance()
	q := usage.Query{Window: timeline.Window{End: z.Now}, Project: project}
	report, _ := usage.New(q, z.site())
	z.replayBooks(q.Kinds(), report.Add)
	rows, _ := report.Rows()
	for row := range rows {
		return row.Totals
	}
	return usage.Totals{}
}
