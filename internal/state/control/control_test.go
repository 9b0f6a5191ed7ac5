package control

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"testing"
	"time"

	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/base/record"
	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/catalog"
	"github.com/berth/berth/internal/core/global"
	"github.com/berth/berth/internal/core/iam"
	"github.com/berth/berth/internal/core/zone/fleet"
	"github.com/berth/berth/internal/core/zone/model"
	"github.com/berth/berth/internal/core/zone/reservation"
	"github.com/berth/berth/internal/core/zone/state"
	"github.com/berth/berth/internal/state/store"
	"github.com/berth/berth/internal/testing/testdb"
)

const (
	east, west = "east-a", "west-a"
	machine    = "a4x-highgpu-4g"
)

var newYear = timeline.At(time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC))

// site is a sandbox with a stopped clock, the project team-a, and two hosts in each of two zones.
type site struct {
	*Control
	t     *testing.T
	place store.Place
}

func newSite(t *testing.T) site {
	t.Parallel()
	data := t.TempDir()
	s := site{t: t, place: store.Place{Data: data, URL: testdb.URL(t, data)}}.open()
	s.addZone(t.Context(), east)
	s.addZone(t.Context(), west)
	return s
}

// open starts a server on the site's database.
func (s site) open() site {
	s.t.Helper()
	db, err := store.Open(s.t.Context(), s.place, false)
	s.must(err)
	s.t.Cleanup(func() { _ = db.Close() })
	s.Control, err = Open(s.t.Context(), db, Config{Sandbox: true, StopClockAt: newYear, Log: slog.New(slog.DiscardHandler)})
	s.must(err)
	return s
}

func (s site) addZone(ctx context.Context, name string) {
	s.t.Helper()
	s.must(s.tryAddZone(ctx, name))
}

func (s site) tryAddZone(ctx context.Context, name string) error {
	hosts := []model.Location{{Host: "h1", SubBlock: "r1", MachineType: machine}, {Host: "h2", SubBlock: "r1", MachineType: machine}}
	_, err := s.System("import").Write(ctx, Command{Zones: []string{name}, Decide: func(tx *Tx) error { return fleet.Add(tx.Zones[0], hosts) }})
	return err
}

func (s site) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s site) inEast() *Access {
	s.t.Helper()
	call := Call{Caller: iam.System, Method: "test", Permission: SignedIn, Zone: east, Target: model.Target{Project: "team-a"}}
	a, err := s.Authorize(s.t.Context(), call)
	s.must(err)
	return a
}

func reserve(name string, count int, end timeline.Time) func(*state.Tx) error {
	full, _ := catalog.BuiltIn().Full(catalog.Spec{MachineType: machine})
	r := model.Reservation{Meta: record.Meta{Project: "team-a", Name: name}, ReservationSpec: model.ReservationSpec{Count: count, Machine: full}}
	return func(tx *state.Tx) error {
		_, err := reservation.Reserve(tx, r, reservation.Expiry{At: end})
		return err
	}
}

// operation is a command in the east that is recorded under a request id.
func operation(requestID string, decide func(*state.Tx) error) Command {
	return Command{
		Zones:     []string{east},
		Operation: &store.Operation{Scope: "zones/" + east, Type: "insert", RequestID: requestID},
		Decide:    func(tx *Tx) error { return decide(tx.Zones[0]) },
	}
}

// wantReserved audits the site, and wants these reservations in the east.
func (s site) wantReserved(names ...string) {
	s.t.Helper()
	s.must(s.Refresh(s.t.Context()))
	a, got := s.inEast(), []string{}
	for r := range a.State.Reservations("", "") {
		got = append(got, r.Name)
	}
	breaches, err := a.Check(s.t.Context())
	if fmt.Sprint(got) != fmt.Sprint(names) || len(breaches) > 0 || err != nil {
		s.t.Errorf("reserved %v, want %v; the audit says %v, %v", got, names, breaches, err)
	}
}

// hold keeps a command's locks until the returned function is called.
func (s site) hold(cmd Command) (release func()) {
	held, released := make(chan struct{}), make(chan struct{})
	cmd.Decide = func(*Tx) error {
		close(held)
		<-released
		return nil
	}
	var writing sync.WaitGroup
	writing.Go(func() {
		if _, err := s.System("hold").Write(s.t.Context(), cmd); err != nil {
			s.t.Error(err)
		}
	})
	<-held
	return func() {
		close(released)
		writing.Wait()
	}
}

// impatient is a caller that soon hangs up. A test whose wait does not end with it hangs.
func impatient(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	t.Cleanup(cancel)
	return ctx
}

func TestWriteIsThereAfterARestart(t *testing.T) {
	s := newSite(t)
	s.must(s.inEast().Change(t.Context(), reserve("r", 1, 0)))
	s.must(s.store.Close())
	s.open().wantReserved("r")
}

func TestFailedDecisionAndDryRunKeepNothing(t *testing.T) {
	s := newSite(t)
	broken := errors.New("broken")
	err := s.inEast().Change(t.Context(), func(tx *state.Tx) error {
		s.must(reserve("half-made", 1, 0)(tx))
		return broken
	})
	if !errors.Is(err, broken) {
		t.Errorf("got %v", err)
	}
	dry := s.inEast()
	dry.DryRun = true
	s.must(dry.Change(t.Context(), reserve("tried", 1, 0)))
	s.wantReserved()
}

func TestRepeatedRequestGetsItsFirstOperation(t *testing.T) {
	s := newSite(t)
	first, err := s.inEast().Write(t.Context(), operation("once", reserve("first", 1, 0)))
	s.must(err)
	second, err := s.inEast().Write(t.Context(), operation("once", reserve("second", 1, 0)))
	if err != nil || second.Name != first.Name {
		t.Errorf("got %v, %v; want %s again", second, err, first.Name)
	}
	s.wantReserved("first")
}

func TestEventsRunAtTheirOwnTimesBeforeALaterDecision(t *testing.T) {
	s := newSite(t)
	end := newYear.Add(time.Hour)
	s.must(s.inEast().Change(t.Context(), reserve("early", 2, end)))
	s.must(s.System("clock").ChangeGlobal(t.Context(), func(tx *global.Tx) error { return tx.SetClock(end.Add(time.Hour)) }))
	s.must(s.inEast().Change(t.Context(), reserve("late", 2, 0)))
	s.wantReserved("late")
	ticks, err := s.inEast().Audit(t.Context(), store.AuditQuery{Actor: "clock", Limit: 1})
	if err != nil || len(ticks) != 1 || ticks[0].At != end {
		t.Errorf("the clock's last event is %v, %v; want it at %s", ticks, err, end)
	}
}

func TestRefusalIsExplainedWhileOthersWrite(t *testing.T) {
	s := newSite(t)
	s.must(s.inEast().Change(t.Context(), reserve("r", 1, newYear.Add(time.Hour))))
	// While the caller's place in the queue of searches is taken, its refusal cannot be explained.
	leave, err := s.searches.join(t.Context(), iam.System.Member)
	s.must(err)
	refused, answer := make(chan struct{}), make(chan *store.Operation)
	go func() {
		op, _ := s.inEast().Write(t.Context(), operation("", func(tx *state.Tx) error {
			defer close(refused)
			return reserve("too-large", 2, 0)(tx)
		}))
		answer <- op
	}()
	<-refused
	s.must(s.inEast().Change(t.Context(), reserve("small", 1, newYear.Add(time.Hour))))
	leave()
	op := <-answer
	stored, err := s.inEast().Operation(t.Context(), op.Scope, op.Name)
	if want := (problem.Shortfall{Requested: 2, Fits: 1, Earliest: newYear.Add(time.Hour)}); err != nil || *stored.Failure.Shortfall != want {
		t.Errorf("the stored refusal is %+v, %v; want %+v", stored.Failure.Shortfall, err, want)
	}
}

func TestWaitForALockEndsWithItsRequest(t *testing.T) {
	s := newSite(t)
	// On PostgreSQL the lock is held by another replica. On SQLite another zone's writer holds the whole database.
	other, zoneName := s, west
	if s.store.Shared() {
		other, zoneName = s.open(), east
	}
	for holder, held := range map[*site]string{&s: east, &other: zoneName} {
		waiter := s.inEast()
		release := holder.hold(Command{Zones: []string{held}})
		if err := waiter.Change(impatient(t), reserve("late", 1, 0)); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("got %v, want the caller's own error", err)
		}
		release()
	}
	s.must(s.inEast().Change(t.Context(), reserve("next", 1, 0)))
	s.wantReserved("next")
}

func TestHangingUpDoesNotInterruptADecidedWrite(t *testing.T) {
	s := newSite(t)
	ctx, hangUp := context.WithCancel(t.Context())
	s.must(s.inEast().Change(ctx, func(tx *state.Tx) error {
		hangUp()
		return reserve("r", 1, 0)(tx)
	}))
	s.wantReserved("r")
}

func TestNoZoneAppearsWhileEveryZoneIsHeld(t *testing.T) {
	s := newSite(t)
	release := s.hold(Command{Global: true, EveryZone: true})
	if err := s.tryAddZone(impatient(t), "north-a"); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("a new zone's first write got %v, want it to wait", err)
	}
	release()
	s.addZone(t.Context(), "north-a")
	_, err := s.System("count").Write(t.Context(), Command{Global: true, EveryZone: true, Decide: func(tx *Tx) error {
		if len(tx.Zones) != 3 {
			t.Errorf("every zone is %d zones, want 3", len(tx.Zones))
		}
		return nil
	}})
	s.must(err)
}

func TestDeniedCallerIsAuditedAndLearnsNothing(t *testing.T) {
	s := newSite(t)
	for _, zoneName := range []string{east, "no-such-zone"} {
		call := Call{Caller: iam.Caller{Member: "user:stranger@example.com"}, Permission: "berth.fleet.update", Zone: zoneName}
		if _, err := s.Authorize(t.Context(), call); !problem.Is(err, problem.KindDenied) {
			t.Errorf("in %s: got %v, want a denial", zoneName, err)
		}
	}
	if refusals, err := s.inEast().Audit(t.Context(), store.AuditQuery{RefusedOnly: true, Limit: 9}); err != nil || len(refusals) != 2 {
		t.Errorf("the audit log has %v, %v", refusals, err)
	}
}
