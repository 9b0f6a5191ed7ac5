package zone

import (
	"cmp"
	"slices"
	"time"

	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/base/timeline"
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
	// Kept means that the tenant who reported it still has the hardware, so the failure cap does not count it yet.
	Kept bool `json:"kept,omitempty"`
	// SwapAt, while set, puts healing off until that time.
	SwapAt timeline.Time `json:"swapAt,omitempty"`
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
		fault.Source, fault.Note, fault.SwapAt, fault.Kept = ByOperator, cmp.Or(note, fault.Note), 0, false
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

// healths returns the health of the interconnect and of each host.
func (sb *SubBlock) healths() []*Health {
	all := append(make([]*Health, 0, 1+len(sb.Hosts)), &sb.Interconnect)
	for i := range sb.Hosts {
		all = append(all, &sb.Hosts[i].Health)
	}
	return all
}

// tend acts on reports that have settled, and moves maintenance on.
func (tx *Tx) tend(old *SubBlock) {
	edits := tx.editSubBlocks()
	sb := edits.of(old.key())
	for _, h := range sb.healths() {
		switch {
		case h.Fault != nil && h.Fault.SwapAt != 0 && h.Fault.SwapAt <= tx.Now:
			fault := *h.Fault
			fault.SwapAt, h.Fault = 0, &fault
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
	Pool           PoolID
	// State is HELD, FLAPPING, SETTLING, RECOVERING or FAILED.
	State  string
	Since  timeline.Time
	Source Source
	Note   string
}

// Alerts returns every part that is not plainly healthy, but for retired hosts.
func (s *State) Alerts(now timeline.Time) (alerts []Alert) {
	for _, sb := range slices.SortedFunc(s.watched.Under(""), compareSubBlocks) {
		for i, h := range sb.healths() {
			a := Alert{SubBlock: sb.Name, Pool: sb.Pool, Source: ByFeed}
			if i > 0 {
				a.Host = sb.Hosts[i-1].Name
			}
			switch {
			case i > 0 && sb.Hosts[i-1].Standing == Retired:
				continue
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
