package zone

import (
	"fmt"

	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/core/zone/model"
)

// What to do instead of something that is too large to be had without review, and cannot wait for it.
const (
	adviseRequest   = "Ask with a future reservation, which can wait for one."
	adviseExtension = "Ask with 'berth bookings extend', which can wait for one."
)

// needsReview reports whether an operator must see whatever gives a project more of a booking of this size.
func (tx *Tx) needsReview(project string, hosts int) bool {
	above := tx.limits(project).ReviewAbove
	return above != nil && hosts > *above
}

// checkReview refuses what needs a review and cannot wait for it.
func (tx *Tx) checkReview(project string, hosts int, advice string) error {
	if !tx.needsReview(project, hosts) {
		return nil
	}
	above := *tx.limits(project).ReviewAbove
	why := fmt.Sprintf("More than %d hosts need an operator's review, and this is for %d. %s", above, hosts, advice)
	return tx.quotaError("HOSTS_WITHOUT_REVIEW", float64(above), why)
}

// needsOperator reports whether a project needs an operator's approval for a request of this size and mode.
func (tx *Tx) needsOperator(project string, hosts int, calendar bool) bool {
	return tx.needsReview(project, hosts) || !calendar && hosts > tx.limits(project).AutoApprove
}

// decideAtOnce approves a request that needs no operator, and refuses one that is over quota.
func (tx *Tx) decideAtOnce(r *model.Request) (*model.Request, error) {
	spec := r.Latest()
	automatic := !tx.needsOperator(r.Project, spec.Hosts(), r.Calendar)
	if r.Calendar && (automatic || asksForNoMore(r)) {
		return tx.approve(*r, false)
	}
	if tx.limits(r.Project).IsZero() {
		return r, nil
	}
	trial := tx.snapshot()
	if !automatic {
		trial.env.Starts = nil // its start is for the operator's approval to find
	}
	// One that is small enough but does not fit waits for an operator, who may find a way.
	_, err := trial.approve(*r, false)
	switch {
	case problem.Is(err, problem.KindQuota), NeedsSearch(err):
		return nil, err
	case err == nil && automatic:
		return tx.approve(*r, false)
	}
	return r, nil
}

// asksForNoMore reports whether an amendment only gives back hosts or time.
func asksForNoMore(r *model.Request) bool {
	next := r.Amendment
	if next == nil || next.Pool() != r.Pool() || next.Full.GPUs > r.Full.GPUs || next.Count > r.Count {
		return false
	}
	return next.Window.Start >= r.Window.Start && r.LatestOptions().DeleteTime(next.Window) <= r.DeleteTime(r.Window)
}
