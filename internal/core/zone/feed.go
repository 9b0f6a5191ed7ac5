package zone

import (
	"cmp"
	"slices"
	"time"

	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/base/timeline"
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
func (tx *Tx) Feed(reports []Report) (FeedOutcome, error) {
	var out FeedOutcome
	edits, worse, seen := tx.editSubBlocks(), map[PoolID]bool{}, map[Report]bool{}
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
		if sb := tx.SubBlockOf(r.Host); sb != nil && sb.Host(r.Host).Standing == Retired {
			continue
		}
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
		if worse[pool] && tx.unconfirmed(pool).overCap() {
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

// holdFailures stops the clock on every failure in the pool that has not settled.
func (tx *Tx) holdFailures(pool PoolID) (held int) {
	edits := tx.editSubBlocks()
	settling := func(h *Health) bool { return h.Fault == nil && h.Doubt != nil && !h.Held() }
	for sb := range tx.subBlocks.Under(subBlockKey(pool, "")) {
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

// Reported returns the reason, if a feed's last word was that the part has failed.
func (h *Health) Reported() (note string, ok bool) {
	switch {
	case h.Fault == nil && h.Doubt != nil:
		return h.Doubt.Note, true
	case h.Fault != nil && h.Doubt == nil && h.Fault.Source == ByFeed:
		return h.Fault.Note, true
	}
	return "", false
}
