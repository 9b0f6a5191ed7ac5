package limits

import (
	"errors"
	"fmt"

	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/zone/state"
)

// review is the refusal of an ask that an operator's approval would allow.
type review struct{ error }

func (r review) Unwrap() error { return r.error }

// NeedsReview reports whether all that a refused ask lacks is an operator's approval.
func NeedsReview(refusal error) bool {
	_, ok := errors.AsType[review](refusal)
	return ok
}

// reviewRule has an operator see a booking that is above the project's review size, and one that would take
// all that it holds unreviewed in a pool above that. Outside calendar mode, a request must also be small enough to be approved by itself.
func reviewRule(tx *state.Tx, ask Ask) *objection {
	if ask.Approval != Unapproved {
		return nil
	}
	b, project := ask.Booking, ask.project()
	limits, hosts := tx.LimitsOf(project), b.Slice.Hosts(ask.size())
	object := func(limit int, why string, args ...any) *objection {
		advice := "Ask with a future reservation, which can wait for one."
		if ask.Way == ForExtension {
			advice = "Ask with 'berth bookings extend', which can wait for one."
		}
		why = fmt.Sprintf("More than %d hosts need an operator's review, and %s. %s", limit, fmt.Sprintf(why, args...), advice)
		return flatly(review{quotaError(tx, "HOSTS_WITHOUT_REVIEW", float64(limit), why)})
	}
	switch {
	case ask.Request != nil && !ask.Request.Calendar && hosts > limits.AutoApprove:
		return object(limits.AutoApprove, "this is for %d", hosts)
	case limits.ReviewAbove == nil:
		return nil
	case hosts > *limits.ReviewAbove:
		return object(*limits.ReviewAbove, "this is for %d", hosts)
	}
	host, unit := unitGPUs(tx, b)
	w := timeline.Window{Start: max(tx.Now, b.Window.Start), End: ask.whole().End}
	if ask.Way == ForExtension {
		w.Start = b.Window.End
	}
	held := usage{{tx.Held(state.UnreviewedGPUs, project, b.Pool), 1}, {tx.Held(state.UnreviewedHosts, project, b.Pool), host}}
	if together := (held.peak(w) + ask.Count*unit + host - 1) / host; together > *limits.ReviewAbove {
		return object(*limits.ReviewAbove, "with this the project would hold %d at once that have had none", together)
	}
	return nil
}

// CheckReview is the gate for an ask that takes nothing new off sale.
func CheckReview(tx *state.Tx, ask Ask) error {
	if o := reviewRule(tx, ask); o != nil {
		return o.refusal()
	}
	return nil
}
