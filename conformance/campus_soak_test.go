package conformance

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/berth/berth/internal/wire/berthv1"
)

var (
	soakGrants = flag.Int("soak-grants", 300, "how many bookings the soak on a Slurm site judges")
	soakSeed   = flag.Uint64("soak-seed", 1, "the seed of the soak on a Slurm site")

	soakOverruns = flag.Int("soak-overruns", 10, "the percentage of the queue's jobs that run into their time limit")
	soakTrace    = flag.Bool("soak-trace", false, "print each pass's changes, and the closures")
)

const (
	soakH100s = 48
	// queueLength is how many jobs wait at each step.
	queueLength = 48
	// queueLimit is the time limit of the queue's jobs, and the shortest that Slurm has.
	queueLimit = time.Minute
	// stay is how long a holder is judged for, which is a few steps.
	stay = 25 * time.Second
	// length leaves room for a job's whole limit even then. Slurm starts none that would run into the next reservation.
	length = stay + queueLimit
	// pause comes between a step's passes. A lender's notice is up by then.
	pause      = 2 * time.Second
	lendNotice = time.Second
	// patience is what Slurm gets after the second pass, to run its schedulers and to see a borrower off.
	patience = 4 * time.Second
)

var campusProjects = []string{"vision", "speech", "biology"}

// siteSoak books on a campus whose queue is always full, while the site does what sites do. Berth is on its default
// settings, but that slices are allowed. In each step the site does one thing, the sync makes two passes, and every
// holder whose booking has started is judged by a job on the whole of it.
type siteSoak struct {
	*campus
	*rand.Rand
	step    int
	holders []*holder
	// upsets are those of the site's doings that it has yet to undo.
	upsets []*upset
	// startedAfresh is when slurmctld last did.
	startedAfresh time.Time
	// resident is a job that must never be stopped, in a booking that is always about to end and always extended.
	resident    string
	residentEnd time.Time

	made, refused, extensions, loans int
	// delivered counts the times that a booking shown as DELIVERED was put to the test, and untrue those at which its job did not start.
	delivered, untrue int
	// busy sums the share of the h100 nodes that the queue has, step by step.
	busy float64
}

type verdict int

const (
	unjudged verdict = iota
	// onTime is a holder whose job started in the first step after its start.
	onTime
	// shutOut is one whom the site has kept from it so far, and who was told so at each step.
	shutOut
	// letIn is one who was shut out, and whose job started in the first step at which that no longer held.
	letIn
	late
)

// holder is what the soak itself remembers of a grant, whatever Berth may lose.
type holder struct {
	project, name, machineType string
	count, step                int
	start                      time.Time
	verdict                    verdict
	// shown is what Berth last said, and is empty once a restore has lost the booking.
	shown berthv1.Booking
	// moves tells which hosts it has had, for the report of a failure.
	moves string
	// robbed is true once the site has taken a host that the booking had.
	robbed bool
	// job is this step's, and size the hosts that it asks for.
	job  string
	size int
}

func soakOnSite(b *testing.B) {
	s := &siteSoak{campus: newCampus(b, startCampusSlurm(b, soakH100s)), Rand: rand.New(rand.NewPCG(*soakSeed, 25))}
	s.run("berth projects create resident && berth pools update " + eightGPUs + " --slices=true")
	s.write("map.yaml", campusMap+"resident: {accounts: [science, interns]}\n")
	s.addSpares()
	s.fillQueue()
	s.slurm.Settle()
	s.pass()
	s.settleResident()

	doings := s.doings()
	for ; len(s.holders) < *soakGrants || s.anyToCome(); s.step++ {
		if s.step%len(doings) == 0 {
			s.Shuffle(len(doings), func(i, j int) { doings[i], doings[j] = doings[j], doings[i] })
		}
		s.undoUpsets()
		s.fillQueue()
		if len(s.holders) < *soakGrants {
			s.bookOne()
			s.bookOne()
		}
		s.upset(doings[s.step%len(doings)]())
		s.judge()
		s.keepResident()
		s.giveBack()
	}
	s.report(b)
}

// fillQueue keeps as many jobs waiting as there are nodes. Some are the projects' own. A few run until Slurm stops them,
// which can be half a minute after their limit.
func (s *siteSoak) fillQueue() {
	sizes := []string{wholeOf[eightGPUs], wholeOf[eightGPUs], "-N2 " + wholeOf[eightGPUs], "-p h100 -c2 --gres=gpu:1", "-p h100 -c8 --gres=gpu:h100:4"}
	accounts := append([]string{"outsiders", "outsiders", "outsiders"}, campusProjects...)
	waiting := strings.Count(s.run("squeue -h -n queue -t PENDING").stdout, "\n")
	for range queueLength - waiting {
		const job = "sbatch -J queue -D / -o /dev/null -t %v --wrap='exec sleep %d' %s %s"
		seconds := 25 + s.IntN(31)
		if s.IntN(100) < *soakOverruns {
			seconds = 3000
		}
		// The site may have shut this account out.
		s.try(fmt.Sprintf(job, queueLimit.Minutes(), seconds, as(accounts[s.IntN(len(accounts))]), sizes[s.IntN(len(sizes))]))
	}
	nodes := s.run("squeue -h -n queue -t RUNNING -o %N | xargs -rn1 scontrol show hostnames | sort -u").stdout
	s.busy += float64(strings.Count(nodes, "\n")) / soakH100s
}

var earliestStart = regexp.MustCompile(`earliest start[^.]* (\d{4}-\S+Z)`)

// bookOne asks for a start that is soon or a little way off, and after a refusal for the earliest start that it gives.
func (s *siteSoak) bookOne() {
	h := &holder{project: campusProjects[s.IntN(len(campusProjects))], name: fmt.Sprint("r", s.made), step: s.step}
	h.machineType, h.count = eightGPUs, 1+s.IntN(4)/3
	if s.IntN(4) == 0 {
		h.machineType, h.count = twoGPUs, 1
	}
	s.made++
	h.start = time.Now().Add(time.Duration(2+s.IntN(75)) * time.Second).Truncate(time.Second)
	r := s.reserveAt(h.project, h.name, h.count, h.machineType, h.start, length)
	if m := earliestStart.FindStringSubmatch(r.stderr); r.err != nil && m != nil {
		var err error
		h.start, err = time.Parse(time.RFC3339, m[1])
		s.must(err)
		// Nobody waits longer, so that the soak ends.
		if time.Until(h.start) < 2*queueLimit+stay {
			r = s.reserveAt(h.project, h.name, h.count, h.machineType, h.start, length)
		}
	}
	if r.err != nil {
		r.says("does not have enough resources")
		s.refused++
		return
	}
	s.holders = append(s.holders, h)
}

// giveBack has most holders end their booking once they have been judged.
func (s *siteSoak) giveBack() {
	for _, h := range s.holders {
		if h.shown.Name != "" && time.Since(h.start) > stay && h.step%4 > 0 {
			s.try("berth bookings end " + h.name + " --quiet --project=" + h.project)
		}
	}
}

func (s *siteSoak) anyToCome() bool {
	return slices.ContainsFunc(s.holders, func(h *holder) bool { return h.verdict == unjudged && time.Since(h.start) < stay })
}

// current returns the holders whose booking has started, and has time left for a step.
func (s *siteSoak) current() (all []*holder) {
	for _, h := range s.holders {
		if age := time.Since(h.start); age >= 0 && age < stay-pause-patience {
			all = append(all, h)
		}
	}
	return all
}

func (s *siteSoak) look() {
	shown := map[string]berthv1.Booking{}
	for _, b := range s.bookings() {
		shown[b.Name] = b
	}
	for _, h := range s.holders {
		h.shown = shown[h.name]
		if hosts := strings.Join(s.namedHosts(h.shown), ","); !strings.HasSuffix(h.moves, " "+hosts) {
			h.moves += fmt.Sprintf(" step %d: %s", s.step, hosts)
		}
	}
}

// submit has a job wait for each holder, on all the hosts that Berth says that it has. Slurm may refuse it until a pass has been made.
func (s *siteSoak) submit(holders []*holder) {
	s.look()
	for _, h := range holders {
		size := h.count - h.shown.Short
		if h.job != "" && (h.size >= size && s.slurm.hasStarted(h.job) || h.size == size) || size == 0 {
			continue
		}
		if h.job != "" {
			s.run("scancel --quiet " + h.job)
		}
		const job = "sbatch --parsable -J judge -D out -o %%j -t 1 --nice=100000 --wrap=true %s -N%d %s %s"
		command := fmt.Sprintf(job, within(h.project, h.name), size, wholeOf[h.machineType], s.partitionFor(h))
		h.job, h.size = squeeze(s.slurm.try(command).stdout), size
	}
}

var partitionFlag = regexp.MustCompile(`--partition=\S+`)

// partitionFor returns the flag that 'berth run' would give, if any. A node that has gone to a private partition is still its owners' to book.
func (s *siteSoak) partitionFor(h *holder) string {
	return partitionFlag.FindString(s.try("berth run " + h.name + " --project=" + h.project + " --dry-run -- --wrap=true").stdout)
}

func (s *siteSoak) started(h *holder) bool { return h.job != "" && s.slurm.hasStarted(h.job) }

func (s *siteSoak) judge() {
	holders := s.current()
	s.submit(holders)
	for i := range 2 {
		time.Sleep(time.Duration(i) * pause)
		// A pass may fail, as just after a restart. What Berth then shows is what is tested.
		r := s.try("berth sync " + s.args + " --once")
		if *soakTrace {
			s.logf("pass %d:\n%s%s", i+1, r.stdout, s.try("berth fleet closures list").stdout)
		}
		if r.err != nil {
			_, said, _ := strings.Cut(r.stderr, "ERROR: ")
			s.logf("a pass failed: %s", squeeze(said))
		}
		s.submit(holders)
	}
	waits := func(h *holder) bool { return h.job != "" && !s.started(h) }
	for deadline := time.Now().Add(patience); slices.ContainsFunc(holders, waits) && time.Now().Before(deadline); {
		time.Sleep(50 * time.Millisecond)
	}
	for _, h := range holders {
		// On a machine that is overloaded, a step can outlast a booking.
		if s.started(h) || time.Since(h.start) < stay {
			s.judgeOne(h)
		}
	}
	for _, h := range holders {
		h.job = ""
	}
	s.run("scancel --quiet --state=PENDING -n judge")
}

func (s *siteSoak) judgeOne(h *holder) {
	started, shown := s.started(h), h.shown
	delivered := shown.Delivery == "DELIVERED" && shown.Short < h.count
	if delivered {
		s.delivered++
		if !started {
			s.untrue++
			s.logf("DELIVERED, and its job does not start: %s", s.describe(h))
		}
	}
	if h.verdict != unjudged && h.verdict != shutOut {
		return
	}
	// Berth can say nothing of a booking that a restore has lost.
	told := shown.Name == "" || shown.Short > 0 || shown.Delivery != "DELIVERED" && shown.DeliveryCause != ""
	switch whole := started && h.size == h.count; {
	case whole && h.verdict == unjudged:
		h.verdict = onTime
	case whole:
		h.verdict = letIn
	case told && (h.robbed || s.shutsOut(h.project)):
		h.verdict = shutOut
	default:
		h.verdict = late
		if started || !delivered {
			s.logf("late: %s", s.describe(h))
		}
	}
}

func (s *siteSoak) describe(h *holder) string {
	job := "Slurm refuses its job"
	if h.job != "" {
		job = "its job is " + s.job(h.job, "State,Reason")
	}
	const around = `for host in %s; do
		scontrol -o show reservations | grep -E "Nodes=$host |berth_%s_%s "
		squeue -h -w $host -t RUNNING,COMPLETING -o %%i | xargs -rn1 scontrol -do show job | grep -oE '\b(JobId|Account|JobState|StartTime|CPU_IDs|GRES)=\S*' | xargs
	done`
	return fmt.Sprintf("%s/%s, %d of %s from %s, on%s, is %q and %d short (%s); %s\n%s", h.project, h.name, h.count, h.machineType,
		h.start.Format(time.TimeOnly), h.moves, h.shown.Delivery, h.shown.Short, h.shown.DeliveryCause, job,
		s.try(fmt.Sprintf(around, strings.Join(s.namedHosts(h.shown), " "), h.project, h.name)).stdout)
}

// logf prints at once, since a benchmark's own log is cut after ten lines.
func (s *siteSoak) logf(format string, args ...any) {
	var doing []string
	for _, u := range s.upsets {
		doing = append(doing, u.name)
	}
	fmt.Printf("%s step %d %q: %s\n", time.Now().Format(time.TimeOnly), s.step, doing, fmt.Sprintf(format, args...))
}

const residentsLead = 45 * time.Second

func (s *siteSoak) settleResident() {
	s.residentEnd = time.Now().Add(2 * residentsLead)
	s.run("berth compute reservations create home --project=resident --vm-count=1 --machine-type=" + fourA100s + " --delete-at-time=" + rfc3339(s.residentEnd))
	s.passes()
	s.resident = s.runs(as("science") + "--reservation=berth_resident_home " + wholeOf[fourA100s])
}

func (s *siteSoak) keepResident() {
	if s.resident == "" {
		return
	}
	if state := s.job(s.resident, "State,RestartCnt"); state != "RUNNING 0" {
		s.t.Errorf("step %d: the resident's job was stopped: %q", s.step, state)
		s.resident = ""
	}
	if time.Until(s.residentEnd) < residentsLead {
		s.extendResident()
	}
}

func (s *siteSoak) extendResident() {
	if s.resident == "" {
		return
	}
	end := time.Now().Add(2*residentsLead + time.Second)
	if rfc3339(end) == rfc3339(s.residentEnd) {
		return // it was extended within this second
	}
	s.residentEnd = end
	if r := s.try("berth bookings extend home --project=resident --wait=0 --end=" + rfc3339(s.residentEnd)); r.err != nil {
		s.t.Errorf("step %d: the resident is refused its extension: %s", s.step, squeeze(r.stderr))
		s.resident = ""
		return
	}
	s.extensions++
}

func (s *siteSoak) report(b *testing.B) {
	counts := map[verdict]int{}
	for _, h := range s.holders {
		counts[h.verdict]++
	}
	started, owed := counts[onTime]+counts[letIn], counts[onTime]+counts[letIn]+counts[late]
	b.Logf("in %d steps, %d bookings were granted and %d refused, while the queue had %.0f%% of the nodes",
		s.step, len(s.holders), s.refused, 100*s.busy/float64(s.step))
	b.Logf("%d of %d holders' jobs started within two passes: %d of the start, and %d of the site's letting them in again",
		started, owed, counts[onTime], counts[letIn])
	b.Logf("left out are %d whom the site shut out to the end and who were told so, and %d whose booking fell between two steps",
		counts[shutOut], counts[unjudged])
	b.Logf("%d of %d deliveries were untrue after two passes; %d had a borrower; one job outlived %d extensions",
		s.untrue, s.delivered, s.loans, s.extensions)
	if 100*started < 99*owed || owed == 0 {
		b.Error("at least 99% must start")
	}
	if s.untrue > 0 {
		b.Error("no delivery may be untrue")
	}
	if stopped := s.run("sacct -aDXn -S now-1days --name=queue -o JobID,State | grep -E 'CANCEL|REQUEUE|PREEMPT' || true").stdout; stopped != "" {
		b.Errorf("these jobs of the queue were stopped without --clear-after:\n%s", stopped)
	}
}
