package launch

import (
	"iter"
	"slices"

	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/core/zone/instance"
	"github.com/berth/berth/internal/core/zone/model"
	"github.com/berth/berth/internal/core/zone/state"
)

// RequestResize adds members to a group, in one zone, that are created once there is room for them all. It fills in the request's id and time.
func (r Region) RequestResize(g *model.Group, request *model.ResizeRequest, specs []instance.Spec) ([]Placed, error) {
	request.Group, request.Count, request.State = g.Key(), len(specs), model.ResizeAccepted
	if err := problem.CheckName("resource.name", request.Name); err != nil {
		return nil, err
	}
	if slices.ContainsFunc(r, func(tx *state.Tx) bool { return tx.ResizeRequest(g, request.Name) != nil }) {
		return nil, problem.Exists(request.Path())
	}
	member := &model.Membership{Group: g.Key(), Template: g.Template, ResizeRequest: request.Name}
	zones, err := r.chooseZones(g, model.SingleZone, specs, member)
	if err != nil {
		return nil, err
	}
	tx := zones[0]
	if countOf(state.ResizeRequests.In(tx).Under(g.Project+"/")) >= MaxResizeRequests {
		const why = "Project %s has reached the limit of %d resize requests in zone %s. Delete some that have ended."
		return nil, problem.New(problem.KindQuota, why, g.Project, MaxResizeRequests, tx.Name)
	}
	placed, err := r.enrol(g, specs, zones, member)
	if err != nil {
		return nil, err
	}
	request.Meta, request.Wait = tx.NewMeta(g.Project, request.Name, request.Description), tx.NewWait(placed[0].Instance)
	tx.Put(new(*request))
	tx.Settle()
	return placed, checkHostless(tx.State, g.Project, model.Creating, MaxCreating)
}

// Requested yields the members that wait for a resize request.
func Requested(s *state.State, r *model.ResizeRequest) iter.Seq[*model.Instance] {
	return s.Index.Launches.Requested.Under(r.Key() + state.Sep)
}

// CancelResize withdraws a request that waits, with the members that it asked for.
func CancelResize(tx *state.Tx, old *model.ResizeRequest) error {
	if old.State != model.ResizeAccepted {
		return problem.New(problem.KindState, "Resize request '%s' cannot be cancelled: it is %s, not %s.", old.Name, old.State, model.ResizeAccepted)
	}
	for _, in := range slices.Collect(Requested(tx.State, old)) {
		instance.Discard(tx, in)
	}
	r := *old
	r.State, r.Wait = model.ResizeCancelled, nil
	tx.Put(&r)
	return nil
}

// DeleteResize forgets a request that has ended. Any instances that it created run on.
func DeleteResize(tx *state.Tx, r *model.ResizeRequest) error {
	if r.State == model.ResizeAccepted {
		return problem.New(problem.KindState, "Resize request '%s' cannot be deleted while it is %s. Cancel it first.", r.Name, r.State)
	}
	tx.Delete(r)
	return nil
}

// checkNotRequested refuses to take one member out of a request that waits.
func checkNotRequested(in *model.Instance) error {
	if in.Status == model.Creating && in.Member.ResizeRequest != "" {
		return problem.New(problem.KindState, "Instance '%s' belongs to resize request '%s', which still waits. Cancel that first.", in.Name, in.Member.ResizeRequest)
	}
	return nil
}
