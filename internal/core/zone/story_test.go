package zone_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/base/record"
	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/catalog"
	"github.com/berth/berth/internal/core/zone"
	"github.com/berth/berth/internal/core/zone/audit"
	"github.com/berth/berth/internal/core/zone/calendar"
	"github.com/berth/berth/internal/core/zone/fleet"
	"github.com/berth/berth/internal/core/zone/instance"
	"github.com/berth/berth/internal/core/zone/model"
	"github.com/berth/berth/internal/core/zone/request"
	"github.com/berth/berth/internal/core/zone/reservation"
	"github.com/berth/berth/internal/core/zone/state"
	"github.com/berth/berth/internal/core/zone/view"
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
	*state.State
	t      testing.TB
	env    state.Env
	limits state.Limits
	// events holds what webhooks would have told, and books the ledger so far.
	events []string
	books  *books
	// unreplicated holds, by kind and key, what has changed since a replica last caught up.
	unreplicated map[[2]string]record.Record
}

// newZone builds blocks of racks. Rack r2's third host is r2-3.
func newZone(t testing.TB, blocks ...[]int) *story {
	z := &story{State: state.New("z"), t: t, books: newBooks()}
	z.unreplicated = map[[2]string]record.Record{}
	z.env = state.Env{Now: epoch, Catalog: catalog.BuiltIn(), Limits: func(string) state.Limits { return z.limits }}
	z.must(func(tx *state.Tx) error { return fleet.Add(tx, layout(blocks)) })
	return z
}

func layout(blocks [][]int) (hosts []model.Location) {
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

func place(host, block, subBlock string) model.Location {
	return model.Location{Host: host, Cluster: "c", Block: block, SubBlock: subBlock, MachineType: machine}
}

func racks(sizes ...int) []int { return sizes }

func only[T any](_ T, err error) error { return err }

func (z *story) try(decide func(*state.Tx) error) error {
	z.t.Helper()
	z.env.Seed += 1 << 32
	tx := zone.Begin(z.State, z.env)
	if err := decide(tx); err != nil {
		return calendar.Explain(z.t.Context(), err)
	}
	before := z.State
	var changes []record.Change
	z.State, changes = tx.Finish()
	for _, n := range view.Events(z.State, before, changes) {
		z.events = append(z.events, n.Type+" "+n.Name)
	}
	z.keepBooks(view.LedgerSince(z.State, before, changes))
	for _, c := range changes {
		z.unreplicated[[2]string{c.Kind, c.Key}] = c.New
	}
	if breaches := audit.Check(z.State); len(breaches) > 0 {
		z.t.Fatal(strings.Join(breaches, "\n"))
	}
	return nil
}

func (z *story) must(decide func(*state.Tx) error) {
	z.t.Helper()
	if err := z.try(decide); err != nil {
		z.t.Fatal(err)
	}
}

func (z *story) refused(kind problem.Kind, words string, decide func(*state.Tx) error) *problem.Shortfall {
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
		z.must(func(*state.Tx) error { return nil })
	}
}

// option changes the usual spec: specific, with no promise of shape.
type option func(*model.ReservationSpec)

func dense(t *model.ReservationSpec)     { t.Deployment = model.Dense }
func swapping(t *model.ReservationSpec)  { t.Mode = model.HighlyAvailable }
func automatic(t *model.ReservationSpec) { t.SpecificOnly = false }

func sharedWith(projects ...string) option {
	return func(t *model.ReservationSpec) { t.Sharing = model.Sharing{Shared: true, Consumers: projects} }
}

func reservationSpec(count int, options ...option) model.ReservationSpec {
	t := model.ReservationSpec{Count: count, Machine: fullSpec, SpecificOnly: true}
	for _, o := range options {
		o(&t)
	}
	return t
}

func reserve(name string, count int, end timeline.Time, options ...option) func(*state.Tx) error {
	return func(tx *state.Tx) error {
		r := model.Reservation{Meta: record.Meta{Project: owner, Name: name}, ReservationSpec: reservationSpec(count, options...)}
		return only(reservation.Reserve(tx, r, reservation.Expiry{At: end}))
	}
}

func draft(count int, start, end time.Duration, options ...option) model.Draft {
	return model.Draft{
		RequestSpec: model.RequestSpec{
			ReservationSpec: reservationSpec(count, options...),
			Window:          timeline.Window{Start: at(start), End: at(end)},
		},
		Options: model.Options{AutoDelete: true},
		Submit:  true,
	}
}

func submit(name string, d model.Draft) func(*state.Tx) error {
	return func(tx *state.Tx) error { return only(request.Create(tx, owner, name, d)) }
}

func approve(name string) func(*state.Tx) error {
	return func(tx *state.Tx) error { return only(request.Approve(tx, owner, name, false)) }
}

func amend(name string, edit func(*model.Draft)) func(*state.Tx) error {
	return func(tx *state.Tx) error {
		return only(request.Update(tx, owner, name, func(d *model.Draft) error { edit(d); return nil }))
	}
}

func resize(name string, count int) func(*state.Tx) error {
	return func(tx *state.Tx) error { return only(reservation.Resize(tx, owner, name, count)) }
}

func edit(name string, e reservation.Edit) func(*state.Tx) error {
	return func(tx *state.Tx) error { return only(reservation.Update(tx, owner, name, e)) }
}

func remove(name string) func(*state.Tx) error {
	return func(tx *state.Tx) error { return only(request.DeleteReservation(tx, owner, name)) }
}

func fail(hosts ...string) func(*state.Tx) error {
	return func(tx *state.Tx) error { return fleet.Fail(tx, fleet.Parts{Hosts: hosts}, "") }
}

func repair(hosts ...string) func(*state.Tx) error {
	return func(tx *state.Tx) error { return fleet.Repair(tx, fleet.Parts{Hosts: hosts}) }
}

func configure(change func(*model.PoolSettings)) func(*state.Tx) error {
	return func(tx *state.Tx) error {
		s := tx.Settings(machine)
		change(&s)
		return fleet.Configure(tx, s)
	}
}

func anywhere() model.Launch {
	return model.Launch{Spec: fullSpec, Affinity: model.Affinity{Automatic: true, OnDemand: true}}
}

func into(reservation string) model.Launch {
	return model.Launch{Spec: fullSpec, Affinity: model.Affinity{Targets: []model.Target{{Project: owner, Reservation: reservation}}}}
}

func runInstance(project, name string, l model.Launch) func(*state.Tx) error {
	return func(tx *state.Tx) error { return only(instance.Create(tx, project, name, "", l)) }
}

func (z *story) book(name string, d model.Draft) {
	z.t.Helper()
	z.must(submit(name, d))
	z.must(approve(name))
}

func (z *story) res(name string) *model.Reservation { return z.ReservationByKey(owner + "/" + name) }
func (z *story) req(name string) *model.Request     { return z.RequestByKey(owner + "/" + name) }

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
		free = append(free, len(z.FreeHosts(sb, timeline.Window{Start: z.Now, End: z.Now + 1})))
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
	if in := z.InstanceByKey(key); in != nil {
		got = strings.TrimSpace(fmt.Sprint(in.Status, " ", in.Host, " ", in.Reservation))
	}
	want(z, key, got, state)
}
