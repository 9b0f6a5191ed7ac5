package operator

import (
	"github.com/berth/berth/internal/core/zone/request"
	"github.com/berth/berth/internal/core/zone/state"
	"github.com/berth/berth/internal/wire/berthv1"
)

func withdrawAmendment(c *call, _ *berthv1.Empty) (out berthv1.Request, err error) {
	err = c.changeIfMatch(func(tx *state.Tx) error {
		r, err := request.WithdrawAmendment(tx, c.Project.ID, c.r.PathValue("name"))
		if err == nil && r.Extends == nil && !r.HasStarted() {
			// Whoever may ask for an extension may take it back, but not a request's other amendments.
			err = c.Require(updatesRequests)
		}
		if err == nil {
			out = wireRequest(tx.State, r)
		}
		return err
	})
	return out, err
}
