package zone

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/base/record"
	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/catalog"
)

const (
	machine = "a4x-highgpu-4g"
	owner   = "team-a"
	day     = timeline.Day
)

var (
	epoch       = timeline.At(time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC))
	fullSpec, _ = catalog.BuiltIn().Full(catalog.Spec{MachineType: machine})
)

func at(d time.Duration) timeline.Time { return epoch.Add(d) }

// story is a zone that a test acts on. It is audited after every step.
type story struct {
	*State
	t      testing.TB
	env    Env
	limits Limits
	// news holds what webhooks would have told, and books the ledger so far.
	news   []string
	books  map[HostLevel]bool
	levels map[uint64]Level
	// unreplicated holds, by kind and key, what has changed since a replica last caught up.
	unreplicated map[[2]string]record.Record
}

// newZone builds blocks of racks. Rack r2's third host is r2-3.
func newZone(t testing.TB, blocks ...[]int) *story {
	z := &story{State: New("z"), t: t, books: map[HostLevel]bool{}, levels: map[uint64]Level{}}
	z.unreplicated = map[[2]string]record.Record{}
	z.env = Env{Now: epoch, Catalog: catalog.BuiltIn(), Limits: func(string) Limits { return z.limits }}
	z.must(func(tx *Tx) error { return tx.Add(layout(blocks)) })
	return z
}

func layout(blocks [][]int) (hosts []Location) {
	rack := 0
	for b, sizes := range blocks {
		for _, size := range sizes {
			rack++
			for i := range size {
				hosts = append(hosts, place(fmt.Sprintf("r%d-%d", rack, i+1), fmt.Sprint("b", b+1), fmt.Sprint("r", rack)))
			}
		}
	}
	return hosts
}

func place(host, block, subBlock string) Location {
	return Location{Host: host, Cluster: "c", Block: block, SubBlock: subBlock, MachineType: machine}
}

func racks(sizes ...int) []int { return sizes }

func only[T any](_ T, err error) error { return err }

func (z *story) try(decide func(*Tx) error) error {
	z.t.Helper()
	z.env.Seed += 1 << 32
	tx := z.Begin(z.env)
	if err := decide(tx); err != nil {
		return Explain(z.t.Context(), err)
	}
	before := z.State
	var changes []record.Change
	z.State, changes = tx.Finish()
	for _, n := range z.NewsSince(before, changes) {
		z.news = append(z.news, n.Type+" "+n.Name)
	}
	z.keepBooks(z.LedgerSince(before, changes))
	for _, c := range changes {
		z.unreplicated[[2]string{c.Kind, c.Key}] = c.New
	}
	if breaches := z.Check(); len(breaches) > 0 {
		z.t.Fatal(strings.Join(breaches, "\n"))
	}
	return nil
}

// keepBooks wants the entries so far to add up to what the zone now shows.
func (z *story) keepBooks(l Ledger) {
	z.t.Helper()
	enter := func(l Ledger, books map[HostLevel]bool, levels map[uint64]Level) {
		for _, h := range l.Hosts {
			if key := (HostLevel{Account: h.Account, Host: h.Host}); h.Delivered {
				books[key] = h.Used
			} else {
				delete(books, key)
			}
		}
		for _, level := range l.Levels {
			if level.At = 0; level.Reserved > 0 {
				levels[level.Account] = level
			} else {
				delete(levels, level.Account)
			}
		}
	}
	books, levels := map[HostLevel]bool{}, map[uint64]Level{}
	enter(l, z.books, z.levels)
	if enter(z.OpeningLedger(), books, levels); !maps.Equal(books, z.books) || !maps.Equal(levels, z.levels) {
		z.t.Fatal("the ledger has ", z.levels, z.books, " but the zone ", levels, books)
	}
}

func (z *story) must(decide func(*Tx) error) {
	z.t.Helper()
	if err := z.try(decide); err != nil {
		z.t.Fatal(err)
	}
}

func (z *story) refused(kind problem.Kind, words string, decide func(*Tx) error) *problem.Shortfall {
	z.t.Helper()
	err := z.try(decide)
	if !problem.Is(err, kind) || !strings.Contains(err.Error(), words) {
		z.t.Fatalf("got %v, want a refusal of kind %s that says %q", err, kind, words)
	}
	return problem.As(err).Shortfall
}

func (z *story) goTo(t timeline.Time) {
	z.t.Helper()
	for z.env.Now < t {
		z.env.Now = min(t, z.NextDue())
		z.must(func(*Tx) error { return nil })
	}
}

// option changes the usual terms: specific, with no promise of shape.
type option func(*Terms)

func dense(t *Terms)     { t.Deployment = Dense }
func swapping(t *Terms)  { t.Mode = HighlyAvailable }
func automatic(t *Terms) { t.SpecificOnly = false }

func sharedWith(projects ...string) option {
	return func(t *Terms) { t.Sharing = Sharing{true, projects} }
}

func terms(count int, options ...option) Terms {
	t := Terms{Count: count, Full: fullSpec, SpecificOnly: true}
	for _, o := range options {
		o(&t)
	}
	return t
}

func reserve(name string, count int, end timeline.Time, options ...option) func(*Tx) error {
	return func(tx *Tx) error {
		return only(tx.Reserve(Reservation{Meta: record.Meta{Project: owner, Name: name}, Terms: terms(count, options...)}, Expiry{At: end}))
	}
}

func draft(count int, start, end time.Duration, options ...option) Draft {
	return Draft{Ask: Ask{terms(count, options...), timeline.Window{Start: at(start), End: at(end)}}, Options: Options{AutoDelete: true}, Submit: true}
}

func submit(name string, d Draft) func(*Tx) error {
	return func(tx *Tx) error { return only(tx.CreateRequest(owner, name, d)) }
}

func approve(name string) func(*Tx) error {
	return func(tx *Tx) error { return only(tx.Approve(owner, name, false)) }
}

func amend(name string, edit func(*Draft)) func(*Tx) error {
	return func(tx *Tx) error {
		return only(tx.UpdateRequest(owner, name, func(d *Draft) error { edit(d); return nil }))
	}
}

func resize(name string, count int) func(*Tx) error {
	return func(tx *Tx) error { return only(tx.Resize(owner, name, count)) }
}

func edit(name string, e ReservationEdit) func(*Tx) error {
	return func(tx *Tx) error { return only(tx.UpdateReservation(owner, name, e)) }
}

func remove(name string) func(*Tx) error {
	return func(tx *Tx) error { return only(tx.DeleteReservation(owner, name)) }
}

func fail(hosts ...string) func(*Tx) error {
	return func(tx *Tx) error { return tx.Fail(Parts{Hosts: hosts}, "") }
}

func repair(hosts ...string) func(*Tx) error {
	return func(tx *Tx) error { return tx.Repair(Parts{Hosts: hosts}) }
}

func configure(change func(*PoolSettings)) func(*Tx) error {
	return func(tx *Tx) error {
		s := tx.Settings(machine)
		change(&s)
		return tx.Configure(s)
	}
}

func anywhere() Launch {
	return Launch{Spec: fullSpec, Affinity: Affinity{Automatic: true, OnDemand: true}}
}

func into(reservation string) Launch {
	return Launch{Spec: fullSpec, Affinity: Affinity{Targets: []Target{{Project: owner, Reservation: reservation}}}}
}

func launch(project, name string, l Launch) func(*Tx) error {
	return func(tx *Tx) error { return only(tx.CreateInstance(project, name, "", l)) }
}

func (z *story) book(name string, d Draft) {
	z.t.Helper()
	z.must(submit(name, d))
	z.must(approve(name))
}

func (z *story) res(name string) *Reservation { return z.reservations.Get(owner + "/" + name) }
func (z *story) req(name string) *Request     { return z.requests.Get(owner + "/" + name) }

func want[T comparable](z *story, what string, got, want T) {
	z.t.Helper()
	if got != want {
		z.t.Fatalf("%s = %v, want %v", what, got, want)
	}
}

func (z *story) wantFreePerRack(counts ...int) {
	z.t.Helper()
	var free []int
	for _, sb := range z.SubBlocks() {
		free = append(free, len(z.freeHosts(sb, timeline.Window{Start: z.Now, End: z.Now + 1})))
	}
	want(z, "free per rack", fmt.Sprint(free), fmt.Sprint(counts))
}

// wantPlan takes a plan such as "r1:18 r2:2".
func (z *story) wantPlan(name, plan string) {
	z.t.Helper()
	var shares []string
	for _, s := range z.BookingOf(z.res(name)).Plan {
		shares = append(shares, fmt.Sprintf("%s:%d", s.SubBlock, s.Count))
	}
	slices.Sort(shares)
	want(z, name+"'s plan", strings.Join(shares, " "), plan)
}

// wantInstance takes "gone", or a status followed by any host and reservation.
func (z *story) wantInstance(key, state string) {
	z.t.Helper()
	got := "gone"
	if in := z.instances.Get(key); in != nil {
		got = strings.TrimSpace(fmt.Sprint(in.Status, " ", in.Host, " ", in.Reservation))
	}
	want(z, key, got, state)
}
