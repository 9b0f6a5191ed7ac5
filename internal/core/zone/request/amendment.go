package request

import (
	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/core/zone/model"
	"github.com/berth/berth/internal/core/zone/state"
)

// WithdrawAmendment takes back an amendment or an extension that is in review. The promise that was approved stands.
// An extension can also be named by its reservation.
func WithdrawAmendment(tx *state.Tx, project, name string) (*model.Request, error) {
	const note = "The extension was withdrawn."
	old, err := tx.Request(project, name)
	if err == nil && old.Amendment != nil {
		return withdrawAmendment(tx, *old), nil
	}
	if err == nil && old.AsksForExtension() {
		return cancel(tx, old, note), nil
	}
	if extension := tx.Index.Extensions.Get(project + "/" + name); extension != nil {
		return cancel(tx, extension, note), nil
	}
	if origin := tx.RequestFor(state.Reservations.In(tx).Get(project + "/" + name)); origin != nil && origin.HasStarted() && origin.Amendment != nil {
		return withdrawAmendment(tx, *origin), nil
	}
	if err != nil {
		return nil, err
	}
	return nil, problem.New(problem.KindState, "Future reservation '%s' is in state %s, and has no amendment in review.", old.Name, old.Status())
}

func withdrawAmendment(tx *state.Tx, r model.Request) *model.Request {
	r.Amendment, r.AmendedDeletion, r.AmendmentOutcome = nil, nil, ""
	return SetStage(tx, r, r.Stage, "The amendment was withdrawn.")
}

// newStep returns the entry in a request's history for the stage that it has just reached.
func newStep(tx *state.Tx, r *model.Request, note string) model.Step {
	step := model.Step{At: tx.Now, Stage: r.Status(), Note: note}
	if n := len(r.History); n > 0 && r.History[n-1].Stage == model.InReview && r.Amendment == nil {
		step.Amendment = r.AmendmentOutcome
	}
	return step
}
