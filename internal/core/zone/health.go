package zone

import (
	"cmp"
	"slices"

	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/zone/model"
)

// Parts names hosts, and sub-blocks whose interconnect is meant.
type Parts struct {
	Hosts, SubBlocks []string
}

// each calls change on the health of every part.
func (e subBlockEdits) each(parts Parts, change func(*model.SubBlock, *model.Health)) error {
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
			sb := e.of(old.Key())
			change(sb, &sb.Interconnect)
		}
	}
	return nil
}

func (tx *Tx) setHealth(parts Parts, change func(*model.SubBlock, *model.Health)) error {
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
	return cmp.Or(problem.CheckDescription("reason", note), tx.setHealth(parts, func(_ *model.SubBlock, h *model.Health) {
		fault := *cmp.Or(h.Fault, &model.Fault{Since: tx.Now})
		fault.Source, fault.Note, fault.SwapAt, fault.Kept = model.ByOperator, cmp.Or(note, fault.Note), 0, false
		if h.Fault == nil && h.Pending != nil {
			fault.Note = cmp.Or(note, h.Pending.Note)
		}
		*h = model.Health{Fault: &fault}
	}))
}

// Repair marks parts as healthy, and dismisses what feeds have said of them.
func (tx *Tx) Repair(parts Parts) error {
	return tx.setHealth(parts, func(_ *model.SubBlock, h *model.Health) { *h = model.Health{} })
}

// advanceSubBlock acts on reports that have settled, and moves maintenance on.
func (tx *Tx) advanceSubBlock(old *model.SubBlock) {
	edits := tx.editSubBlocks()
	sb := edits.of(old.Key())
	for _, h := range sb.Parts() {
		switch {
		case h.Fault != nil && h.Fault.SwapAt != 0 && h.Fault.SwapAt <= tx.Now:
			fault := *h.Fault
			fault.SwapAt, h.Fault = 0, &fault
		case h.Pending == nil || h.Pending.Due > tx.Now:
		case h.Fault == nil:
			h.Fault, h.Pending = &model.Fault{Since: tx.Now, Source: model.ByFeed, Note: h.Pending.Note}, nil
		default:
			h.Fault, h.Pending = nil, nil
		}
	}
	sb.AdvanceMaintenance(tx.Now)
	edits.save()
}

// Alert is a host, or with no host an interconnect, that needs or may soon need an operator.
type Alert struct {
	Host, SubBlock string
	Pool           model.PoolID
	// State is HELD, FLAPPING, SETTLING, RECOVERING or FAILED.
	State  string
	Since  timeline.Time
	Source model.Source
	Note   string
}

// Alerts returns every part that is not plainly healthy, but for retired hosts.
func (s *State) Alerts(now timeline.Time) (alerts []Alert) {
	for _, sb := range slices.SortedFunc(s.index.Unhealthy.Under(""), compareSubBlocks) {
		for i, h := range sb.Parts() {
			a := Alert{SubBlock: sb.Name, Pool: sb.Pool, Source: model.ByFeed}
			if i > 0 {
				a.Host = sb.Hosts[i-1].Name
			}
			switch {
			case i > 0 && sb.Hosts[i-1].ServiceState == model.Retired:
				continue
			case h.Held():
				a.State, a.Since, a.Note = "HELD", h.Pending.Since, h.Pending.Note
			case h.Flapping(now):
				a.State, a.Since = "FLAPPING", h.Flaps.Last
			case h.Pending != nil && h.Fault == nil:
				a.State, a.Since, a.Note = "SETTLING", h.Pending.Since, h.Pending.Note
			case h.Pending != nil:
				a.State, a.Since, a.Note = "RECOVERING", h.Pending.Since, h.Fault.Note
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
