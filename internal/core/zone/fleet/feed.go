package fleet

import (
	"cmp"
	"slices"
	"time"

	"github.com/berth/berth/internal/base/bit"
	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/zone/model"
	"github.com/berth/berth/internal/core/zone/state"
)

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
func Feed(tx *state.Tx, reports []Report) (FeedOutcome, error) {
	var out FeedOutcome
	edits, worse, seen := editSubBlocks(tx), map[model.PoolID]bool{}, map[Report]bool{}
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
		if sb := tx.SubBlockOf(r.Host); sb != nil && sb.Host(r.Host).ServiceState == model.Retired {
			continue
		}
		err := cmp.Or(problem.CheckDescription("reason", r.Note), edits.each(parts, func(sb *model.SubBlock, h *model.Health) {
			before := *h
			applyReport(h, r, tx.Now, tx.Settings(sb.Pool).SettleTime)
			out.Changed += bit.Of(*h != before)
			out.Flapping += bit.Of(h.Flapping(tx.Now) && !before.Flapping(tx.Now))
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
		if worse[pool] && countUnconfirmed(tx.State, pool).overCap() {
			out.Held += holdFailures(tx, pool)
		}
	}
	return out, nil
}

func applyReport(h *model.Health, r Report, now timeline.Time, settle time.Duration) {
	switch agrees := r.Healthy == (h.Fault == nil); {
	case agrees && h.Pending != nil:
		flaps := model.Flaps{Count: 1, Last: now}
		if h.Flaps != nil && now.Sub(h.Flaps.Last) < model.FlapMemory {
			flaps.Count += h.Flaps.Count
		}
		h.Pending, h.Flaps = nil, &flaps
	case !agrees && h.Pending == nil && (h.Fault == nil || h.Fault.Source == model.ByFeed):
		h.Pending = &model.PendingReport{Since: now, Due: now.Add(settle), Note: r.Note}
	}
}

// holdFailures stops the clock on every failure in the pool that has not settled.
func holdFailures(tx *state.Tx, pool model.PoolID) (held int) {
	edits := editSubBlocks(tx)
	settling := func(h *model.Health) bool { return h.Fault == nil && h.Pending != nil && !h.Held() }
	for sb := range state.SubBlocks.In(tx).Under(model.SubBlockKey(pool, "")) {
		if !slices.ContainsFunc(sb.Parts(), settling) {
			continue
		}
		for _, h := range edits.of(sb.Key()).Parts() {
			if settling(h) {
				h.Pending = &model.PendingReport{Since: h.Pending.Since, Due: timeline.Forever, Note: h.Pending.Note}
				held++
			}
		}
	}
	edits.save()
	return held
}
