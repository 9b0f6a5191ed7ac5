package state

import (
	"slices"

	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/zone/model"
)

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
	for _, sb := range slices.SortedFunc(s.Index.Unhealthy.Under(""), CompareSubBlocks) {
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
