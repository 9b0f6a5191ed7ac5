package scheduler

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/berth/berth/internal/wire/berthv1"
	"github.com/berth/berth/internal/wire/client"
)

// fakeBerth serves one zone's schedule, and keeps what it is told.
type fakeBerth struct {
	schedule berthv1.Schedule
	// healed becomes the reservations once health has been reported, and healedAt the time.
	healed   []berthv1.Assignment
	healedAt string
	// refuses is the last part of a path that fails.
	refuses string

	// orders is its answer to a report of work.
	orders []berthv1.Order

	health      []berthv1.HealthReport
	work        []berthv1.WorkReport
	enforcement []berthv1.EnforcementReport
}

func newBerth(hosts string) *fakeBerth {
	return &fakeBerth{schedule: berthv1.Schedule{SubBlocks: []berthv1.Rack{{Name: "rack", Hosts: hosts}}}}
}

func (b *fakeBerth) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var err error
	switch path.Base(r.URL.Path) {
	case b.refuses:
		err = errors.New("refused")
	case "roster":
		err = json.NewEncoder(w).Encode(b.schedule)
	case "health":
		var feed berthv1.HealthFeed
		err = json.NewDecoder(r.Body).Decode(&feed)
		b.health = append(b.health, feed.Reports...)
		b.schedule.Reservations, b.schedule.Time = b.healed, b.healedAt
	case "work":
		var work berthv1.WorkReport
		err = errors.Join(json.NewDecoder(r.Body).Decode(&work), json.NewEncoder(w).Encode(berthv1.WorkOutcome{Orders: b.orders}))
		if !r.URL.Query().Has("dryRun") {
			b.work = append(b.work, work)
		}
	case "enforcement":
		var enforcement berthv1.EnforcementReport
		err = json.NewDecoder(r.Body).Decode(&enforcement)
		b.enforcement = append(b.enforcement, enforcement)
	default:
		err = errors.New("no such route")
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
	}
}

func (b *fakeBerth) pass(t *testing.T, s Scheduler, dryRun bool) (*Report, error) {
	server := httptest.NewServer(b)
	defer server.Close()
	return Pass(t.Context(), &client.Client{URL: server.URL}, s, Options{Query: Query{Zone: "z-a"}, Interval: time.Second, DryRun: dryRun})
}

func (b *fakeBerth) mustPass(t *testing.T, s Scheduler, dryRun bool) *Report {
	t.Helper()
	report, err := b.pass(t, s, dryRun)
	if err != nil {
		t.Fatal(err)
	}
	return report
}

// fakeScheduler has nodes, and keeps the schedule that it was given to enforce.
type fakeScheduler struct {
	nodes                  map[string]Node
	errObserve, errEnforce error
	enforced               *Schedule
	work                   []Work
	// unenforced is the key of a reservation that it cannot apply.
	unenforced string
	// done holds the orders that it has carried out.
	done []string
}

func (*fakeScheduler) Name() string { return "Fake" }

func (s *fakeScheduler) Observe(context.Context, *Schedule) (*Observation, error) {
	return &Observation{Nodes: s.nodes, Work: s.work}, s.errObserve
}

func (*fakeScheduler) Census(context.Context, *Schedule) (*Census, error) {
	return nil, errors.ErrUnsupported
}

func (s *fakeScheduler) Warn(_ context.Context, order berthv1.Order) error {
	s.done = append(s.done, "warn "+order.ID)
	return nil
}

func (s *fakeScheduler) Remove(_ context.Context, order berthv1.Order) error {
	if order.ID == "guarded" {
		return errors.New("a budget forbids it")
	}
	s.done = append(s.done, "remove "+order.ID)
	return nil
}

func (s *fakeScheduler) Enforce(_ context.Context, schedule *Schedule, report *Report) error {
	s.enforced = schedule
	report.Unenforced(s.unenforced, "no such user")
	return s.errEnforce
}

const january, february = "2027-01-01T00:00:00Z", "2027-02-01T00:00:00Z"

var down = Node{Trouble: "DOWN"}

func reservationOn(hosts string) []berthv1.Assignment {
	return []berthv1.Assignment{{Project: "p", Name: "r", StartTime: january, Parts: []berthv1.AssignmentPart{{Hosts: hosts}}}}
}

func wantEqual[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

func TestOnlyWhatIsNewOfHealthIsReported(t *testing.T) {
	berth := newBerth("new,known,back,others,retired,serviced,due,well,absent")
	berth.schedule.Out = "retired"
	berth.schedule.Reported = map[string]string{
		"known": "Fake: DOWN", "back": "Fake: DOWN", "absent": "Fake: DOWN", "others": "DCGM: Xid 79",
	}
	berth.schedule.Maintenance = []berthv1.Outage{
		{Hosts: "serviced", Ongoing: true, StartTime: january, EndTime: february},
		{Hosts: "serviced,due", StartTime: february},
	}
	report := berth.mustPass(t, &fakeScheduler{nodes: map[string]Node{
		"new": down, "known": down, "retired": down, "serviced": down, "due": down, "elsewhere": down,
		"back": {}, "others": {}, "well": {},
	}}, false)
	wantEqual(t, berth.health, []berthv1.HealthReport{
		{Host: "back", Health: "HEALTHY"},
		{Host: "due", Health: "DEGRADED", Reason: "Fake: DOWN"},
		{Host: "new", Health: "DEGRADED", Reason: "Fake: DOWN"},
	})
	wantEqual(t, report.Changes, []Change{{"report", "due,new", "DEGRADED"}, {"report", "back", "HEALTHY"}})
	wantEqual(t, report.Warnings, []string{"Fake has no nodes named absent, so bookings are not enforced on them"})
}

func TestWorkIsReportedOnTheZonesHostsAlone(t *testing.T) {
	berth := newBerth("n[1-4]")
	berth.mustPass(t, &fakeScheduler{
		nodes: map[string]Node{"n1": {}, "n2": {}, "n3": {Closed: "cordoned"}, "x": {Closed: "cordoned"}},
		work:  []Work{{Work: berthv1.Work{ID: "wide"}, Nodes: []string{"n1", "n2", "x"}}, {Work: berthv1.Work{ID: "away"}, Nodes: []string{"x"}}},
	}, false)
	wantEqual(t, berth.work, []berthv1.WorkReport{{
		Scheduler: "Fake", Interval: "1s", Hosts: "n[1-3]",
		Closed: map[string]string{"n3": "cordoned"}, Work: []berthv1.Work{{ID: "wide", Hosts: "n[1-2]", Nodes: 3}},
		Closures: []berthv1.ReportedClosure{{Kind: berthv1.ClosedUnfit, Reason: "it has no node of that name", Hosts: "n4"}},
	}})
}

func TestOrdersAreCarriedOutOnlyWhenNothingIsInDoubt(t *testing.T) {
	for name, c := range map[string]struct {
		scheduler     fakeScheduler
		hosts, refuse string
		dryRun        bool
		want          []string
	}{
		"all is well":                  {hosts: "n1", want: []string{"warn new", "remove old"}},
		"a dry run":                    {hosts: "n1", dryRun: true},
		"the booking has moved":        {hosts: "n2"},
		"the report was refused":       {hosts: "n1", refuse: "work"},
		"nothing could be enforced":    {hosts: "n1", scheduler: fakeScheduler{errEnforce: errors.New("stuck")}},
		"its holder could not run":     {hosts: "n1", scheduler: fakeScheduler{unenforced: "p/r"}, want: []string{"warn new"}},
		"the scheduler cannot be read": {hosts: "n1", scheduler: fakeScheduler{errObserve: errors.New("away")}},
	} {
		berth := newBerth("n[1-2]")
		berth.schedule.Reservations, berth.refuses = reservationOn(c.hosts), c.refuse
		berth.orders = []berthv1.Order{
			{Action: berthv1.Warn, ID: "new", Hosts: "n1", Reservation: "p/r"},
			{Action: berthv1.Remove, ID: "old", Hosts: "n1", Reservation: "p/r"},
		}
		c.scheduler.nodes = map[string]Node{"n1": {}, "n2": {}}
		_, _ = berth.pass(t, &c.scheduler, c.dryRun)
		if !slices.Equal(c.scheduler.done, c.want) {
			t.Errorf("%s: did %q, want %q", name, c.scheduler.done, c.want)
		}
	}
}

func TestBerthHearsWhatCouldNotBeDone(t *testing.T) {
	berth := newBerth("n[1-3]")
	berth.schedule.Reservations = slices.Concat(reservationOn("n1"), reservationOn("n[2-3]"))
	berth.schedule.Reservations[1].Name = "partial"
	berth.orders = []berthv1.Order{{Action: berthv1.Remove, ID: "guarded", Hosts: "n1", Reservation: "p/r"}}
	if _, err := berth.pass(t, &fakeScheduler{nodes: map[string]Node{"n1": {}, "n2": {}}}, false); err == nil {
		t.Error("a removal that failed is no error")
	}
	wantEqual(t, berth.enforcement[0].Orders, []berthv1.OrderOutcome{{ID: "guarded", Failure: "a budget forbids it"}})
	wantEqual(t, berth.enforcement[0].Reservations, []berthv1.Enforcement{
		{Reservation: "p/r"}, {Reservation: "p/partial", Failure: "Fake has no nodes named n3"},
	})
}

func TestWorkThatIsLeavingIsNotRemovedAgain(t *testing.T) {
	berth := newBerth("n1")
	berth.schedule.Reservations = reservationOn("n1")
	berth.orders = []berthv1.Order{{Action: berthv1.Remove, ID: "old", Hosts: "n1", Reservation: "p/r"}}
	s := &fakeScheduler{nodes: map[string]Node{"n1": {}}, work: []Work{{Work: berthv1.Work{ID: "old"}, Nodes: []string{"n1"}}}}
	wantEqual(t, len(berth.mustPass(t, s, false).Changes), 1)
	s.work[0].Leaving = true
	wantEqual(t, berth.mustPass(t, s, true).Changes, nil)
	wantEqual(t, berth.mustPass(t, s, false).Changes, nil)
	wantEqual(t, s.done, []string{"remove old"})
	wantEqual(t, berth.enforcement[1].Orders, []berthv1.OrderOutcome{{ID: "old"}})
}

func TestThePassThatReportsAFailureEnforcesItsReplacement(t *testing.T) {
	berth := newBerth("n[1-2]")
	berth.schedule.Reservations = reservationOn("n1")
	berth.healed = reservationOn("n2")
	s := &fakeScheduler{nodes: map[string]Node{"n1": down, "n2": {}}}
	berth.mustPass(t, s, false)
	wantEqual(t, s.enforced.Reservations[0].Hosts, map[string]berthv1.AssignmentPart{"n2": {Hosts: "n2"}})
	wantEqual(t, s.enforced.Reservations[0].Window, Window{Start: time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)})
}

func TestADryRunTellsBerthNothing(t *testing.T) {
	berth := newBerth("n1")
	report := berth.mustPass(t, &fakeScheduler{nodes: map[string]Node{"n1": down}}, true)
	wantEqual(t, report.Changes, []Change{{"report", "n1", "DEGRADED"}})
	if berth.health != nil || berth.work != nil || berth.enforcement != nil {
		t.Errorf("Berth was told %v, %v and %v", berth.health, berth.work, berth.enforcement)
	}
}

func TestNothingIsEnforcedWithoutBothSides(t *testing.T) {
	nodes := map[string]Node{"n1": down}
	away, garbled := newBerth("n1"), newBerth("n1")
	away.refuses = "roster"
	garbled.schedule.Reservations = reservationOn("n[1-")
	for name, c := range map[string]struct {
		berth     *fakeBerth
		scheduler fakeScheduler
	}{
		"Berth refuses":          {away, fakeScheduler{nodes: nodes}},
		"a list cannot be read":  {garbled, fakeScheduler{nodes: nodes}},
		"the scheduler is away":  {newBerth("n1"), fakeScheduler{nodes: nodes, errObserve: errors.New("away")}},
		"no host is known to it": {newBerth("gpu1"), fakeScheduler{nodes: nodes}},
	} {
		_, err := c.berth.pass(t, &c.scheduler, false)
		if err == nil || c.scheduler.enforced != nil || c.berth.health != nil {
			t.Errorf("%s: got %v, enforced %v and reported %v", name, err, c.scheduler.enforced, c.berth.health)
		}
	}
}

func TestARefusedReportDoesNotStopTheRest(t *testing.T) {
	for refused, words := range map[string]string{"health": "report n1: ", "work": "report work: "} {
		berth := newBerth("n1")
		berth.refuses = refused
		s := &fakeScheduler{nodes: map[string]Node{"n1": down}, errEnforce: errors.New("stuck")}
		report, err := berth.pass(t, s, false)
		if !errors.Is(err, s.errEnforce) || !strings.Contains(err.Error(), words) {
			t.Errorf("with %s refused: got %v, want both failures", refused, err)
		}
		wantEqual(t, len(berth.health)+len(berth.work), 1)
		wantEqual(t, slices.Contains(report.Changes, Change{"report", "n1", "DEGRADED"}), refused != "health")
	}
}

func TestHostsThatAnotherSchedulerMayHaveAreNotClosed(t *testing.T) {
	berth := newBerth("n[1-2]")
	berth.schedule.Syncs = []string{"Fake", "Other"}
	berth.mustPass(t, &fakeScheduler{nodes: map[string]Node{"n1": {}}}, false)
	wantEqual(t, berth.work[0].Closures, nil)
}

func TestANodeInTroubleIsClosedAtOnce(t *testing.T) {
	berth := newBerth("n[1-2]")
	berth.mustPass(t, &fakeScheduler{nodes: map[string]Node{"n1": {}, "n2": down}}, false)
	wantEqual(t, berth.work[0].Closed, map[string]string{"n2": "DOWN"})
}
