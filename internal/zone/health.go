package zone

import (
	"cmp"
	"slices"
	"time"

	"github.com/berth/berth/internal/problem"
	"github.com/berth/berth/internal/timeline"
)

// Source is who said that hardware failed.
type Source string

// The sources of a fault. A feed can clear only the faults that a feed reported.
const (
	ByOperator Source = "operator"
	ByFeed     Source = "feed"
	ByTenant   Source = "tenant"
)

const (
	// A part is flapping once its feed has taken back flapLimit reports, none more than flapMemory after the last.
	flapLimit  = 3
	flapMemory = time.Hour
	// leastCap keeps the failure cap of a small pool above everyday failures.
	leastCap = 4
)

// Health is the condition of a host or an interconnect. The zero value is healthy.
type Health struct {
	Fault *Fault `json:"fault,omitempty"`
	// Doubt is a report to the contrary that has not been acted on.
	Doubt *Doubt `json:"doubt,omitempty"`
	Flaps *Flaps `json:"flaps,omitempty"`
}

// Fault is a failure that Berth has accepted.
type Fault struct {
	Since  timeline.Time `json:"since"`
	Source Source        `json:"source"`
	Note   string        `json:"note,omitempty"`
	// Repair is the reason that tenants see for the unscheduled maintenance that a report starts.
	Repair string `json:"repair,omitempty"`
}

// Doubt is a feed's report that is waiting out the settle time.
type Doubt struct {
	Since timeline.Time `json:"since"`
	// Due is Forever for a failure that the cap holds for an operator.
	Due  timeline.Time `json:"due"`
	Note string        `json:"note,omitempty"`
}

// Flaps counts reports that were taken back before they settled.
type Flaps struct {
	Count int           `json:"count"`
	Last  timeline.Time `json:"last"`
}

// Held reports whether a reported failure waits for an operator.
func (h *Health) Held() bool { return h.Doubt != nil && h.Doubt.Due == timeline.Forever }

// Flapping reports whether the feed keeps changing its mind.
func (h *Health) Flapping(now timeline.Time) bool {
	return h.Flaps != nil && h.Flaps.Count >= flapLimit && now.Sub(h.Flaps.Last) < flapMemory
}

// Parts names hosts, and sub-blocks whose interconnect is meant.
type Parts struct {
	Hosts, SubBlocks []string
}

// each calls change on the health of every part.
func (e subBlockEdits) each(parts Parts, change func(*SubBlock, *Health)) error {
	for _, host := range parts.Hosts {
		sb, err := e.ofHost(host)
		if err != nil {
			return err
		}
		change(sb, &sb.Host(host).Health)
	}
	for _, name := range parts.SubBlocks {
		records, err := e.tx.subBlocksNamed(name)
		if err != nil {
			return err
		}
		for _, old := range records {
			sb := e.of(old.key())
			change(sb, &sb.Interconnect)
		}
	}
	return nil
}

func (tx *Tx) setHealth(parts Parts, change func(*SubBlock, *Health)) error {
	if len(parts.Hosts)+len(parts.SubBlocks) == 0 {
		return problem.Invalid("hosts", "", "Name at least one host or sub-block.")
	}
	edits := tx.editSubBlocks()
	if err := edits.each(parts, change); err != nil {
		return err
	}
	edits.save()
	return nil
}

// Fail marks parts as failed on an operator's word, which needs no settling and has no cap.
func (tx *Tx) Fail(parts Parts, note string) error {
	return cmp.Or(problem.CheckDescription("reason", note), tx.setHealth(parts, func(_ *SubBlock, h *Health) {
		fault := *cmp.Or(h.Fault, &Fault{Since: tx.Now})
		fault.Source, fault.Note = ByOperator, cmp.Or(note, fault.Note)
		if h.Fault == nil && h.Doubt != nil {
			fault.Note = cmp.Or(note, h.Doubt.Note)
		}
		*h = Health{Fault: &fault}
	}))
}

// Repair marks parts as healthy, and dismisses what feeds have said of them.
func (tx *Tx) Repair(parts Parts) error {
	return tx.setHealth(parts, func(_ *SubBlock, h *Health) { *h = Health{} })
}

// Report is what monitoring says of a host, or of a sub-block's interconnect.
type Report struct {
	Host, SubBlock string
	Healthy        bool
	Note           string
}

// FeedOutcome counts what became of a batch of reports.
type FeedOutcome struct {
	// Changed is the reports that said something new.
	Changed int
	// Held is the hosts that newly wait for an operator because of the failure cap.
	Held int
	// Flapping is the parts that have just begun to flap.
	Flapping int
}

// Feed takes reports from monitoring. A report must stand for the pool's settle time
// before it counts, and one that says nothing new changes nothing.
func (tx *Tx) Feed(reports []Report) (FeedOutcome, error) {
	var out FeedOutcome
	edits, worse, seen := tx.editSubBlocks(), map[string]bool{}, map[Report]bool{}
	for _, r := range reports {
		parts := Parts{Hosts: []string{r.Host}}
		if r.Host == "" {
			parts = Parts{SubBlocks: []string{r.SubBlock}}
		}
		switch {
		case (r.Host == "") == (r.SubBlock == ""):
			return out, problem.Invalid("reports", r.Host, "Each report names either a host or a subBlock.")
		case seen[Report{Host: r.Host, SubBlock: r.SubBlock, Healthy: !r.Healthy}]:
			return out, problem.Invalid("reports", r.Host+r.SubBlock, "It is reported as both healthy and failed.")
		}
		seen[Report{Host: r.Host, SubBlock: r.SubBlock, Healthy: r.Healthy}] = true
		err := cmp.Or(problem.CheckDescription("reason", r.Note), edits.each(parts, func(sb *SubBlock, h *Health) {
			before := *h
			h.hear(r, tx.Now, tx.Settings(sb.Pool).SettleTime)
			out.Changed += btoi(*h != before)
			out.Flapping += btoi(h.Flapping(tx.Now) && !before.Flapping(tx.Now))
			worse[sb.Pool] = worse[sb.Pool] || *h != before && !r.Healthy
		}))
		if err != nil {
			return out, err
		}
	}
	if out.Changed == 0 {
		return out, nil
	}
	edits.save()
	for _, pool := range tx.Pools() {
		if worse[pool] && tx.overCap(pool, 0) {
			out.Held += tx.holdFailures(pool)
		}
	}
	return out, nil
}

func (h *Health) hear(r Report, now timeline.Time, settle time.Duration) {
	switch agrees := r.Healthy == (h.Fault == nil); {
	case agrees && h.Doubt != nil:
		flaps := Flaps{Count: 1, Last: now}
		if h.Flaps != nil && now.Sub(h.Flaps.Last) < flapMemory {
			flaps.Count += h.Flaps.Count
		}
		h.Doubt, h.Flaps = nil, &flaps
	case !agrees && h.Doubt == nil && (h.Fault == nil || h.Fault.Source == ByFeed):
		h.Doubt = &Doubt{Since: now, Due: now.Add(settle), Note: r.Note}
	}
}

// overCap reports whether more hosts than the cap allows would be out on a word
// other than an operator's, were extra more to fail. An interconnect counts as one.
func (tx *Tx) overCap(pool string, extra int) bool {
	unconfirmed := func(h *Health) bool {
		return h.Fault == nil && h.Doubt != nil || h.Fault != nil && h.Fault.Source != ByOperator
	}
	total, out := 0, extra
	for sb := range tx.subBlocks.Under(pool + "/") {
		total, out = total+len(sb.Hosts), out+btoi(unconfirmed(&sb.Interconnect))
		for i := range sb.Hosts {
			out += btoi(unconfirmed(&sb.Hosts[i].Health))
		}
	}
	return out > max(total*tx.Settings(pool).FailureCap/100, leastCap)
}

// holdFailures stops the clock on every failure in the pool that has not settled.
func (tx *Tx) holdFailures(pool string) (held int) {
	edits := tx.editSubBlocks()
	settling := func(h *Health) bool { return h.Fault == nil && h.Doubt != nil && !h.Held() }
	for sb := range tx.subBlocks.Under(pool + "/") {
		if !slices.ContainsFunc(sb.healths(), settling) {
			continue
		}
		for _, h := range edits.of(sb.key()).healths() {
			if settling(h) {
				h.Doubt = &Doubt{Since: h.Doubt.Since, Due: timeline.Forever, Note: h.Doubt.Note}
				held++
			}
		}
	}
	edits.save()
	return held
}

// healths returns the health of the interconnect and of each host.
func (sb *SubBlock) healths() []*Health {
	all := append(make([]*Health, 0, 1+len(sb.Hosts)), &sb.Interconnect)
	for i := range sb.Hosts {
		all = append(all, &sb.Hosts[i].Health)
	}
	return all
}

func (sb *SubBlock) next() event {
	at := timeline.Forever
	for _, h := range sb.healths() {
		if h.Doubt != nil {
			at = min(at, h.Doubt.Due)
		}
	}
	for _, w := range sb.Work {
		at = min(at, w.due())
	}
	return event{at, tendSubBlock, sb.key()}
}

// tend acts on reports that have settled, and moves maintenance on.
func (tx *Tx) tend(old *SubBlock) {
	edits := tx.editSubBlocks()
	sb := edits.of(old.key())
	for _, h := range sb.healths() {
		switch {
		case h.Doubt == nil || h.Doubt.Due > tx.Now:
		case h.Fault == nil:
			h.Fault, h.Doubt = &Fault{Since: tx.Now, Source: ByFeed, Note: h.Doubt.Note}, nil
		default:
			h.Fault, h.Doubt = nil, nil
		}
	}
	sb.advanceWork(tx.Now)
	edits.save()
}

// Alert is a host, or with no host an interconnect, that needs or may soon need an operator.
type Alert struct {
	Host, SubBlock string
	// State is HELD, FLAPPING, SETTLING, RECOVERING or FAILED.
	State  string
	Since  timeline.Time
	Source Source
	Note   string
}

// Alerts returns every part that is not plainly healthy.
func (s *State) Alerts(now timeline.Time) (alerts []Alert) {
	for _, sb := range s.SubBlocks() {
		for i, h := range sb.healths() {
			a := Alert{SubBlock: sb.Name, Source: ByFeed}
			if i > 0 {
				a.Host = sb.Hosts[i-1].Name
			}
			switch {
			case h.Held():
				a.State, a.Since, a.Note = "HELD", h.Doubt.Since, h.Doubt.Note
			case h.Flapping(now):
				a.State, a.Since = "FLAPPING", h.Flaps.Last
			case h.Doubt != nil && h.Fault == nil:
				a.State, a.Since, a.Note = "SETTLING", h.Doubt.Since, h.Doubt.Note
			case h.Doubt != nil:
				a.State, a.Since, a.Note = "RECOVERING", h.Doubt.Since, h.Fault.Note
			case h.Fault != nil:
				a.State, a.Since, a.Source, a.Note = "FAILED", h.Fault.Since, h.Fault.Source, h.Fault.Note
			default:
				continue
			}
			alerts = append(alerts, a)
		}
	}
	return alerts
}

// ReportHost fails the host of a running instance on its tenant's word.
func (tx *Tx) ReportHost(project, name, note string) (*Instance, error) {
	in, err := tx.instanceIn(project, name, "reported", Running)
	if err != nil {
		return nil, err
	}
	sb := tx.SubBlockOf(in.Host)
	if sb.Host(in.Host).Fault != nil {
		return nil, problem.New(problem.KindState, "The host of instance '%s' is already known to be faulty.", in.Name)
	}
	// Where hosts are swapped, each report earns a fresh one, so one tenant could fail the whole pool.
	if b := tx.Holders(sb)[in.Host]; (b == nil || !b.KeepsFailed) && tx.overCap(sb.Pool, 1) {
		return nil, errTooManyReports
	}
	if in.NoRestart {
		tx.halt(in, Stopped)
	}
	return in, tx.reportFaulty(Parts{Hosts: []string{in.Host}}, note, "")
}

var errTooManyReports = problem.New(problem.KindRateLimited, "Too many hosts of this pool have been reported as faulty. An operator must confirm or repair them first.")

// ReportSubBlock fails a reservation's sub-block on its tenant's word: its
// interconnect, or else every host that the reservation has in it.
func (tx *Tx) ReportSubBlock(at Target, interconnect bool, note string) (Located, error) {
	found, err := tx.Locate(at)
	if err != nil {
		return found, err
	}
	view := found.SubBlock
	switch {
	case interconnect && view.SubBlock.Interconnect.Fault != nil, !interconnect && view.Health.Healthy == 0:
		return found, problem.New(problem.KindState, "Sub-block '%s' is already known to be faulty.", view.Name())
	case !found.View.Booking.KeepsFailed && tx.overCap(view.SubBlock.Pool, 1):
		return found, errTooManyReports
	case interconnect:
		return found, tx.reportFaulty(Parts{SubBlocks: []string{view.SubBlock.Name}}, note, "FAILURE_GPU_NVLINK_SWITCH_CUSTOMER_REPORTED")
	}
	return found, tx.reportFaulty(Parts{Hosts: view.Share.Hosts}, note, "FAILURE_GPU_MULTIPLE_FAULTY_HOSTS_CUSTOMER_REPORTED")
}

func (tx *Tx) reportFaulty(parts Parts, note, repair string) error {
	fault := &Fault{Since: tx.Now, Source: ByTenant, Note: problem.Clip(note), Repair: repair}
	return tx.setHealth(parts, func(_ *SubBlock, h *Health) { *h = Health{Fault: cmp.Or(h.Fault, fault)} })
}
