package fleet

import (
	"slices"

	"github.com/berth/berth/internal/base/bit"
	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/zone/model"
	"github.com/berth/berth/internal/core/zone/state"
)

// LeastCap keeps the failure cap of a small pool above everyday failures.
const LeastCap = 4

// unconfirmed counts a pool's hosts that are out, or about to be, on a word other than an operator's.
type unconfirmed struct {
	// kept counts those that are still with the tenant who reported them, and out the rest.
	out, kept int
	limit     int
}

func (u unconfirmed) overCap() bool { return u.out > u.limit }

func (u unconfirmed) atCap() bool { return u.out >= u.limit }

func countUnconfirmed(s *state.State, pool model.PoolID) (u unconfirmed) {
	count := func(h *model.Health, hosts int) {
		switch {
		case h.Fault != nil && h.Fault.WithReporter:
			u.kept += hosts
		case h.Fault != nil && h.Fault.Source != model.ByOperator, h.Fault == nil && h.Pending != nil:
			u.out += hosts
		}
	}
	for sb := range s.Index.Unhealthy.Under(model.SubBlockKey(pool, "")) {
		// Monitoring may fail an interconnect as it may one host. A tenant's word weighs all that it takes off sale.
		if fault := sb.Interconnect.Fault; fault != nil && fault.Source == model.ByTenant {
			count(&sb.Interconnect, sb.Size())
		} else {
			count(&sb.Interconnect, 1)
		}
		for i := range sb.Hosts {
			count(&sb.Hosts[i].Health, bit.Of(sb.Hosts[i].ServiceState != model.Retired))
		}
	}
	u.limit = max(s.Calendars[pool].Size()*s.Settings(pool).FailureCap/100, LeastCap)
	return u
}

// capReturned applies the failure cap to reported hardware that its tenant has now given up.
// Sub-block by sub-block it stays failed until the cap is reached. The rest is on sale, and held for an operator.
func capReturned(tx *state.Tx, pool model.PoolID) {
	isKept := func(h *model.Health) bool { return h.Fault != nil && h.Fault.WithReporter }
	for _, old := range slices.Collect(tx.Index.Impaired.Under(model.SubBlockKey(pool, ""))) {
		if !slices.ContainsFunc(old.Parts(), isKept) {
			continue
		}
		sb := old.Clone()
		returned := slices.DeleteFunc(withoutKeeper(tx.State, sb), func(h *model.Health) bool { return !isKept(h) })
		if len(returned) == 0 {
			continue
		}
		atCap := countUnconfirmed(tx.State, pool).atCap()
		for _, h := range returned {
			fault := *h.Fault
			fault.WithReporter = false
			*h = model.Health{Fault: &fault}
			if atCap {
				*h = model.Health{Pending: &model.PendingReport{Since: fault.Since, Due: timeline.Forever, Note: fault.Note}}
			}
		}
		tx.Put(sb)
	}
}

// withoutKeeper returns the health of each of the sub-block's parts that no running booking would keep if it failed.
func withoutKeeper(s *state.State, sb *model.SubBlock) (parts []*model.Health) {
	holders, anyKept := s.Holders(sb), false
	for i := range sb.Hosts {
		if b := holders[sb.Hosts[i].Name]; b != nil && b.KeepsFailed && s.ReservationOf(b) != nil {
			anyKept = true
		} else {
			parts = append(parts, &sb.Hosts[i].Health)
		}
	}
	if !anyKept {
		parts = append(parts, &sb.Interconnect)
	}
	return parts
}
