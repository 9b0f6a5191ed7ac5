// Package usage owns accounting: it adds the ledger's counts up into hours.
package usage

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/berth/berth/internal/base/hostlist"
	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/zone/model"
	"github.com/berth/berth/internal/core/zone/view"
)

// MaxRows is the most rows in a report.
const MaxRows = 500_000

// Keys lists what a report can be broken down by.
var Keys = []string{"project", "reservation", "day", "host", "user"}

// Key says what a row is about. What the report is not broken down by is empty.
type Key struct {
	Project, Zone, Reservation, Pool, Host, User string
	Day                                          timeline.Time
}

// Amounts counts hosts or GPUs times milliseconds, so that sums are exact. Used and Idle add up to Delivered.
// A slice counts as its part of a host.
type Amounts struct{ Reserved, Delivered, Used, Idle int64 }

func (a *Amounts) add(l view.Level, times int64) {
	a.Reserved, a.Delivered = a.Reserved+int64(l.Reserved)*times, a.Delivered+int64(l.Assured)*times
	a.Used, a.Idle = a.Used+int64(l.Assured-l.Idle)*times, a.Idle+int64(l.Idle)*times
}

// Row is one line of a report.
type Row struct {
	Key
	Hosts, GPUs Amounts
	// LentGPUs is the part of the idle GPUs that borrowers had, and BorrowedGPUs what the row's own work had of others'.
	LentGPUs, BorrowedGPUs int64
	// Cost is that of the GPU-hours delivered and not lent to others, each at the price of its time.
	Cost float64
}

func (row *Row) add(e Entry, milliseconds int64) {
	ofHost := milliseconds / int64(max(1, e.PerHost))
	if e.ByUser {
		row.Hosts.Used += int64(e.Level.Used) * ofHost
		row.GPUs.Used += int64(e.UserGPUs) * milliseconds
		return
	}
	row.Hosts.add(e.Level, ofHost)
	row.GPUs.add(e.Level, milliseconds*int64(e.GPUs))
	spare := int64(e.Level.SpareGPUs) * milliseconds
	row.GPUs.Used, row.GPUs.Idle = row.GPUs.Used-spare, row.GPUs.Idle+spare
}

// Entry is an account's counts from one moment on, on one host or, with no Host, on all.
type Entry struct {
	view.Account
	Host string
	// With ByUser, the entry is of one User's work: the hosts in Level.Used, and UserGPUs on them.
	User     string
	ByUser   bool
	UserGPUs int
	Level    view.Level
}

// Report gathers entries.
type Report struct {
	window   timeline.Window
	by       []string
	prices   Prices
	rows     map[Key]*Row
	last     Entry
	lastLoan Loan
}

// Prices returns all that a pool's GPUs have ever cost.
type Prices func(zone string, pool model.PoolID) model.Prices

// New returns an empty report on a window, broken down by some of Keys.
func New(w timeline.Window, by []string, prices Prices) (*Report, error) {
	for _, key := range by {
		if !slices.Contains(Keys, key) {
			return nil, problem.Invalid("by", key, "It must be one of %s.", strings.Join(Keys, ", "))
		}
	}
	if slices.Contains(by, "host") && slices.Contains(by, "user") {
		return nil, problem.Invalid("by", "host,user", "A report can be broken down by one of these two.")
	}
	return &Report{window: w, by: by, prices: prices, rows: map[Key]*Row{}}, nil
}

// Add takes the next entry. Those of one account and host must come together, oldest first.
func (r *Report) Add(e Entry) error {
	until := timeline.Forever
	if e.ID == r.last.ID && e.Host == r.last.Host && e.User == r.last.User {
		until = e.Level.At
	}
	r.charge(r.last, until)
	r.last = e
	return r.checkSize()
}

func (r *Report) checkSize() error {
	if len(r.rows) > MaxRows {
		return problem.New(problem.KindInvalid, "The report would have more than %d rows. Ask for a shorter time, or a coarser breakdown.", MaxRows)
	}
	return nil
}

func (r *Report) charge(e Entry, until timeline.Time) {
	if e.Level.Reserved == 0 && e.Level.Used == 0 {
		return
	}
	prices := r.prices(e.Zone, e.Pool)
	for row, w := range r.rowsOver(r.key(e.Account, e.Host, e.User), timeline.Window{Start: e.Level.At, End: until}) {
		row.add(e, w.Milliseconds())
		row.Cost += float64(e.Level.Assured*e.GPUs) * prices.Cost(w)
	}
}

// key leaves out what the report is not broken down by.
func (r *Report) key(a view.Account, host, user string) (key Key) {
	if slices.Contains(r.by, "reservation") {
		key = Key{Project: a.Project, Zone: a.Zone, Reservation: a.Name, Pool: cmp.Or(a.SliceType, a.Pool.MachineType())}
	} else if slices.Contains(r.by, "project") {
		key.Project = a.Project
	}
	if slices.Contains(r.by, "host") {
		key.Zone, key.Host = a.Zone, host
	}
	if slices.Contains(r.by, "user") {
		key.User = user
	}
	return key
}

// rowsOver yields the rows that some time is charged to, each with its part of that time.
func (r *Report) rowsOver(key Key, w timeline.Window) iter.Seq2[*Row, timeline.Window] {
	return func(yield func(*Row, timeline.Window) bool) {
		for from, end := max(w.Start, r.window.Start), min(w.End, r.window.End); from < end; {
			to := end
			if slices.Contains(r.by, "day") {
				key.Day = from - from%timeline.Time(timeline.Day)
				to = min(end, key.Day.Add(timeline.Day))
			}
			if r.rows[key] == nil {
				r.rows[key] = &Row{Key: key}
			}
			if !yield(r.rows[key], timeline.Window{Start: from, End: to}) {
				return
			}
			from = to
		}
	}
}

// Rows closes the report, and returns it in order.
func (r *Report) Rows() []*Row {
	r.charge(r.last, timeline.Forever)
	r.chargeLoan(r.lastLoan, timeline.Forever)
	r.last, r.lastLoan = Entry{}, Loan{}
	return slices.SortedFunc(maps.Values(r.rows), func(a, b *Row) int {
		return cmp.Or(cmp.Compare(a.Project, b.Project), cmp.Compare(a.Zone, b.Zone), cmp.Compare(a.Reservation, b.Reservation), cmp.Compare(a.Pool, b.Pool),
			cmp.Compare(a.Day, b.Day), hostlist.Compare(a.Host, b.Host), cmp.Compare(a.User, b.User))
	})
}
