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
	// healed becomes the reservations once health has been reported.
	healed []berthv1.Assignment
	// refuses is the last part of a path that fails.
	refuses string

	health []berthv1.HealthReport
	use    []berthv1.UseReport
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
		b.schedule.Reservations = b.healed
	case "use":
		var use berthv1.UseReport
		err = json.NewDecoder(r.Body).Decode(&use)
		b.use = append(b.use, use)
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
	return Pass(t.Context(), &client.Client{URL: server.URL}, Query{Zone: "z-a"}, s, dryRun)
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
}

func (*fakeScheduler) Name() string { return "Fake" }

func (s *fakeScheduler) Observe(context.Context) (map[string]Node, error) {
	return s.nodes, s.errObserve
}

func (s *fakeScheduler) Enforce(_ context.Context, schedule *Schedule, _ *Report) error {
	s.enforced = schedule
	return s.errEnforce
}

const january, february = "2027-01-01T00:00:00Z", "2027-02-01T00:00:00Z"

var down = Node{Trouble: "DOWN"}

func reservationOn(hosts string) []berthv1.Assignment {
	return []berthv1.Assignment{{Name: "r", StartTime: january, Parts: []berthv1.AssignmentPart{{Hosts: hosts}}}}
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

func TestUseIsReportedWhereTheSchedulerCanTell(t *testing.T) {
	berth := newBerth("n[1-4]")
	busy, idle := Node{Busy: new(true)}, Node{Busy: new(false)}
	berth.mustPass(t, &fakeScheduler{nodes: map[string]Node{"n1": busy, "n2": busy, "n3": idle, "n4": {}, "x": busy}}, false)
	berth.mustPass(t, &fakeScheduler{nodes: map[string]Node{"n1": {}}}, false)
	wantEqual(t, berth.use, []berthv1.UseReport{{Busy: "n[1-2]", Idle: "n3"}})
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
	report := berth.mustPass(t, &fakeScheduler{nodes: map[string]Node{"n1": {Trouble: "DOWN", Busy: new(true)}}}, true)
	wantEqual(t, report.Changes, []Change{{"report", "n1", "DEGRADED"}})
	if berth.health != nil || berth.use != nil {
		t.Errorf("Berth was told %v and %v", berth.health, berth.use)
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
	for refused, words := range map[string]string{"health": "report n1: ", "use": "report use: "} {
		berth := newBerth("n1")
		berth.refuses = refused
		s := &fakeScheduler{nodes: map[string]Node{"n1": {Trouble: "DOWN", Busy: new(true)}}, errEnforce: errors.New("stuck")}
		report, err := berth.pass(t, s, false)
		if !errors.Is(err, s.errEnforce) || !strings.Contains(err.Error(), words) {
			t.Errorf("with %s refused: got %v, want both failures", refused, err)
		}
		wantEqual(t, len(berth.health)+len(berth.use), 1)
		wantEqual(t, slices.Contains(report.Changes, Change{"report", "n1", "DEGRADED"}), refused != "health")
	}
}
