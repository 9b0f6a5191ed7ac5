package slurm

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/berth/berth/internal/scheduler"
	"github.com/berth/berth/internal/wire/berthv1"
)

const firstRun = "2027-01-01T00:00:00"

// running returns a batch job of ann's on n1, with no time limit.
func running(id string) job {
	return job{
		id: id, number: id, state: "RUNNING", start: firstRun, end: "NONE", limit: "UNLIMITED", user: "ann",
		partition: "all", nodeList: "n1", cpus: "1", tasks: "1", requeue: "1", isBatch: "1",
	}
}

func (s *site) run(j job) *job {
	s.slurm.jobs = append(s.slurm.jobs, j)
	return &s.slurm.jobs[len(s.slurm.jobs)-1]
}

func TestJobsBecomeWork(t *testing.T) {
	s := newSite(t)
	s.slurm.gres = "gpu:8"
	s.cluster.Access["bio"] = Members{Accounts: names{"cells"}}
	s.cluster.Access["both"] = Members{Users: names{"ann"}, Accounts: names{"stars"}}
	s.book("a", "n[1-2]", 0, 3)
	s.sync("create berth_p_a")
	s.slurm.reservations["berth_p_far"] = fakeReservation{nodes: []string{"far1"}, start: day(0), end: never}
	j := s.run(running("7_1"))
	j.account, j.reservation, j.nodeList, j.perNode = "cells", "berth_p_a", "n[1-2]", "gres:gpu:3"
	j = s.run(running("8+1"))
	j.account, j.reservation = "stars", "berth_p_far"
	want := []scheduler.Work{
		{Nodes: []string{"n1", "n2"}, Work: berthv1.Work{
			ID: "7_1", Run: firstRun, User: "ann", Projects: []string{"bio", "p"}, Reservation: "p/a", GPUs: 3, EndTime: day(3).Format(time.RFC3339),
		}},
		{Nodes: []string{"n1"}, Work: berthv1.Work{ID: "8+1", Run: firstRun, User: "ann", Projects: []string{"both", "p"}, Share: 1}},
	}
	if diff := cmp.Diff(want, s.observe().Work); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

func TestAJobsGPUsAreCountedOnEachOfTwoNodes(t *testing.T) {
	for _, c := range []struct {
		gres string
		job  job
		want int
	}{
		{"gpu:8", job{allocated: "cpu=2,gres/gpu=6,gres/gpu:a100=6,gres/gpumem=9", perNode: "gres/gpu:1"}, 3},
		{"gpu:8", job{perNode: "gres/gpu:a100:2,gres/shard:4"}, 2},
		{"gpu:8", job{perNode: "gres:gpu"}, 1},
		{"gpu:8,shard:64", job{allocated: "cpu=2,gres/shard=36"}, 3},
		{"gpu:8,shard:64", job{perNode: "gres/shard:1"}, 1},
		{"gpu:8,mps:800", job{perNode: "gres/mps:50"}, 1},
		{"gpu:8", job{perJob: "gres:gpu:5"}, 3},
		{"gpu:8", job{perTask: "gres/gpu=2", tasks: "4"}, 4},
		{"gpu:8", job{perSocket: "gres/gpu:3"}, 6},
		{"gpu:8", job{perNode: "N/A", cpus: "8"}, 0},
		{"gpu:a100:4(S:0,1),gpu:v100:2(S:1)", job{cpus: "32"}, 6},
		{"", job{cpus: "8"}, 1},
		{"", job{cpus: "32"}, 4},
	} {
		s := newSite(t)
		s.slurm.gres, c.job.id, c.job.nodeList = c.gres, "1", "n[1-2]"
		s.book("a", "n[1-2]", 0, 3).GPUs = 4
		s.run(c.job)
		if got := s.observe().Work[0].GPUs; got != c.want {
			t.Errorf("%+v has %d, want %d", c, got, c.want)
		}
	}
}

func TestAJobsEndIsTheLatestThatSlurmAllows(t *testing.T) {
	for _, c := range []struct {
		state, limit, reservation, config, partition string
		want                                         time.Time
	}{
		{limit: "5-00:00:00", want: day(5).Add(time.Minute)},
		{limit: "365-00:00:00"},
		{limit: "5-00:00:00", state: "SUSPENDED"},
		{limit: "5-00:00:00", config: "OverTimeLimit = 10 min", want: day(5).Add(11 * time.Minute)},
		{limit: "5-00:00:00", config: "OverTimeLimit = 10 min", partition: "OverTimeLimit=UNLIMITED"},
		{limit: "5-00:00:00", reservation: "berth_p_a", want: day(3)},
		{limit: "UNLIMITED", reservation: "berth_p_a", config: "ResvOverRun = 30 min", want: day(3).Add(30 * time.Minute)},
		{limit: "5-00:00:00", reservation: "berth_p_a", config: "ResvOverRun = UNLIMITED", want: day(5).Add(time.Minute)},
	} {
		s := newSite(t)
		s.slurm.config, s.slurm.limits = c.config, c.partition
		s.slurm.reservations["berth_p_a"] = fakeReservation{nodes: []string{"n1"}, start: day(0), end: day(3)}
		j := s.run(running("1"))
		j.state, j.limit, j.reservation, j.end = c.state, c.limit, c.reservation, day(5).Format(timeLayout)
		if got, _ := time.Parse(time.RFC3339, s.observe().Work[0].EndTime); !got.Equal(c.want) {
			t.Errorf("%+v ends at %v", c, got)
		}
	}
}

func TestPartOfTheJobsIsNeverTakenForAll(t *testing.T) {
	text := listJobs([]job{running("1"), running("2")}, "|")
	if _, err := parseJobs(text[:len(text)-20], "|"); err == nil {
		t.Error("output that was cut short was read")
	}
	s := newSite(t)
	s.slurm.fail = map[string]string{"squeue": "timed out"}
	if _, err := s.cluster.Observe(t.Context(), &s.schedule); err == nil {
		t.Error("Slurm was observed without its jobs")
	}
}

func TestTheHolderIsWarnedOnceOfEachEnd(t *testing.T) {
	s := newSite(t)
	s.book("a", "n1", 0, 3).EndNotice = 48 * time.Hour
	s.sync("create berth_p_a")
	s.run(running("1")).reservation = "berth_p_a"
	short := s.run(running("2"))
	short.reservation, short.limit, short.end = "berth_p_a", "10:00", began.Add(time.Minute).Format(timeLayout)
	s.run(running("3"))
	s.slurm.jobs[0].adminComment = "the site's"
	s.sync()

	for _, end := range []int{1, 2} {
		s.book("a", "n1", 0, end).EndNotice = 48 * time.Hour
		s.wantNoWrites(true, "update berth_p_a", "warn 1")
		s.sync("update berth_p_a", "warn 1")
		want := "the site's [Berth end: p/a ends at " + day(end).Format(time.RFC3339) + ", and this job will then lose its hosts]"
		if got := s.slurm.jobs[0].adminComment; got != want {
			t.Errorf("the comment is %q, want %q", got, want)
		}
	}
}

func TestAWarningThatFailsIsNotCountedAsGiven(t *testing.T) {
	s := newSite(t)
	s.run(running("1"))
	s.observe()
	s.slurm.fail = map[string]string{"scontrol notify": "permission denied"}
	if s.cluster.Warn(t.Context(), berthv1.Order{ID: "1", Run: firstRun}) == nil {
		t.Error("it succeeded")
	}
}

func TestRemoveTakesOnlyTheRunThatWasSeen(t *testing.T) {
	for name, c := range map[string]struct {
		id, refusal string
		before      func(*job)
		since       func(*job)
		want        []string
		fails       bool
	}{
		"a task, not its array": {id: "7_2", want: []string{"scontrol requeue 7_2"}},
		"all parts together":    {id: "7+1", want: []string{"scontrol requeue 7"}},
		"interactive":           {id: "7", before: func(j *job) { j.isBatch = "0" }, want: []string{"scancel 7"}},
		"requeue is off":        {id: "7", refusal: "operation is presently disabled", want: []string{"scontrol requeue 7", "scancel 7"}},
		"Slurm is away":         {id: "7", refusal: "Unable to contact", want: []string{"scontrol requeue 7"}, fails: true},
		"not the ordered run":   {id: "7", before: func(j *job) { j.start = "2027-01-02T00:00:00" }, fails: true},
		"started again since":   {id: "7", since: func(j *job) { j.start = "2027-01-02T00:00:00" }},
		"already going":         {id: "7", since: func(j *job) { j.state = "COMPLETING" }},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			j := s.run(running(c.id))
			j.number = "7"
			if c.before != nil {
				c.before(j)
			}
			s.observe()
			if c.since != nil {
				c.since(j)
			}
			if c.refusal != "" {
				s.slurm.fail = map[string]string{"scontrol requeue": c.refusal}
			}
			if err := s.cluster.Remove(t.Context(), berthv1.Order{ID: c.id, Run: firstRun}); (err != nil) != c.fails {
				t.Errorf("the error is %v", err)
			}
			s.wantWrites(c.want...)
		})
	}
}

// observer returns a function that times the reading of a cluster, less the making of Slurm's output.
func observer(b *testing.B, nodes, jobs int) func() time.Duration {
	fake := &fakeSlurm{states: map[string]string{}, gres: "gpu:8", grants: map[string]string{}}
	schedule := &scheduler.Schedule{Racks: map[string]*berthv1.Rack{}}
	for i := range nodes {
		name := fmt.Sprintf("n%05d", i)
		fake.states[name], schedule.Racks[name] = "MIXED "+strings.Repeat("Setting=value ", 40), &berthv1.Rack{}
	}
	for i := range jobs {
		j := running(fmt.Sprint(i))
		j.nodeList, j.perNode, j.limit, j.end = fmt.Sprintf("n%05d", i%nodes), "gres:gpu:1", "1-00:00:00", firstRun
		fake.jobs, fake.grants[j.number] = append(fake.jobs, j), "gpu:1"
	}
	var inSlurm time.Duration
	cluster := Cluster{Access: Access{"p": {Users: names{"ann"}}}, standIn: func(program string, args []string) (string, error) {
		defer func(start time.Time) { inSlurm += time.Since(start) }(time.Now())
		return fake.command(program, args)
	}}
	return func() time.Duration {
		start := time.Now()
		inSlurm = 0
		if seen, err := cluster.Observe(b.Context(), schedule); err != nil || len(seen.Work) != jobs || len(seen.Nodes) != nodes {
			b.Fatalf("the cluster was not read whole: %v", err)
		}
		return time.Since(start) - inSlurm
	}
}

// Ten small readings stand against each large one, so that both meet the collector and other programs as often.
// The ratio is that of the median round.
func BenchmarkObserve(b *testing.B) {
	small, large := observer(b, 1_001, 5_000), observer(b, 10_008, 50_000)
	var tookLarge time.Duration
	var ratios []float64
	for b.Loop() {
		one, ten := large(), time.Duration(0)
		for range 10 {
			ten += small()
		}
		tookLarge, ratios = tookLarge+one, append(ratios, 10*one.Seconds()/ten.Seconds())
	}
	ratio := slices.Sorted(slices.Values(ratios))[len(ratios)/2]
	b.ReportMetric(tookLarge.Seconds()*1000/float64(b.N), "ms/large")
	b.ReportMetric(ratio, "large/small")
	if ratio > 12 {
		b.Errorf("ten times the cluster takes %.1f times as long, and the most is 12", ratio)
	}
}

func TestABannerIsNotReadAsAJobsID(t *testing.T) {
	_, err := parseJobs("Welcome\n"+listJobs([]job{running("1")}, "|"), "|")
	if err == nil || !strings.Contains(err.Error(), `"Welcome\n1" where a job's id should be`) {
		t.Errorf("got %v", err)
	}
}

func TestACompletingJobIsLeaving(t *testing.T) {
	s := newSite(t)
	s.run(running("1"))
	s.run(running("2")).state = "COMPLETING"
	if work := s.observe().Work; work[0].Leaving || !work[1].Leaving {
		t.Errorf("the work is %+v", work)
	}
}

func TestAJobThatCannotBeRequeuedSaysSo(t *testing.T) {
	s := newSite(t)
	s.run(running("1"))
	s.run(running("2")).requeue = "0"
	s.run(running("3")).isBatch = "0"
	if work := s.observe().Work; work[0].NoRequeue || !work[1].NoRequeue || !work[2].NoRequeue {
		t.Errorf("the work is %+v", work)
	}
}

func TestAJobWhoseReservationSlurmHasDroppedIsStillWork(t *testing.T) {
	s := newSite(t)
	s.run(running("1")).state = orphaned
	s.run(job{id: "2", state: orphaned})
	if work := s.observe().Work; len(work) != 1 || len(s.cluster.seen.jobs) != 1 {
		t.Errorf("the work is %+v", work)
	}
}
