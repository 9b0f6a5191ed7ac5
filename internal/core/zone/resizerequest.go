package zone

import (
	"iter"
	"slices"

	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/base/record"
	"github.com/berth/berth/internal/core/zone/model"
)

// ResizeRequest finds one of a group's resize requests by name or id, or returns nil if it is not in this zone.
func (s *State) ResizeRequest(g *model.Group, name string) *model.ResizeRequest {
	return record.Find(s.launches.resizeRequests, (&model.ResizeRequest{Group: g.Key()}).Key(), name)
}

// ResizeRequests yields those of a group's resize requests that are in this zone.
func (s *State) ResizeRequests(g *model.Group) iter.Seq[*model.ResizeRequest] {
	return s.launches.resizeRequests.Under((&model.ResizeRequest{Group: g.Key()}).Key())
}

// RequestResize adds members to a group, in one zone, that are created once there is room for them all. It fills in the request's id and time.
func (r Region) RequestResize(g *model.Group, request *model.ResizeRequest, specs []BulkInstance) ([]Placed, error) {
	request.Group, request.Count, request.State = g.Key(), len(specs), model.ResizeAccepted
	if err := problem.CheckName("resource.name", request.Name); err != nil {
		return nil, err
	}
	if slices.ContainsFunc(r, func(tx *Tx) bool { return tx.ResizeRequest(g, request.Name) != nil }) {
		return nil, problem.Exists(request.Path())
	}
	member := &model.Membership{Group: g.Key(), Template: g.Template, ResizeRequest: request.Name}
	zones, err := r.deal(g, model.SingleZone, specs, member)
	if err != nil {
		return nil, err
	}
	tx := zones[0]
	if countOf(tx.launches.resizeRequests.Under(g.Project+"/")) >= MaxResizeRequests {
		const why = "Project %s has reached the limit of %d resize requests in zone %s. Delete some that have ended."
		return nil, problem.New(problem.KindQuota, why, g.Project, MaxResizeRequests, tx.Name)
	}
	placed, err := r.enrol(g, specs, zones, member)
	if err != nil {
		return nil, err
	}
	request.Meta, request.Wait = tx.newMeta(g.Project, request.Name, request.Description), tx.newWait(placed[0].Instance)
	tx.put(new(*request))
	tx.fulfil(request)
	return placed, tx.checkHostless(g.Project, model.Creating, MaxCreating)
}

// requested returns the members that wait for a resize request.
func (s *State) requested(r *model.ResizeRequest) (members []*model.Instance) {
	for in := range s.launches.members.Under(r.Group + sep) {
		if in.Status == model.Creating && in.Member.ResizeRequest == r.Name {
			members = append(members, in)
		}
	}
	return members
}

// fulfil creates all the members that a request asks for, or none, and reports which.
func (tx *Tx) fulfil(old *model.ResizeRequest) bool {
	r, members := *old, tx.requested(old)
	if r.Wait.Refusal != nil && tx.mostThatCouldRun(members[0], r.Count) < r.Count {
		return false
	}
	var refusal error
	fits := tx.ifPossible(func(tx *Tx) bool {
		_, refusal = tx.runAll(members)
		return refusal == nil
	})
	if fits {
		r.State, r.Wait = model.ResizeSucceeded, nil
	} else {
		r.Wait = refusedAgain(r.Wait, refusal)
	}
	tx.put(&r)
	return fits
}

// mostThatCouldRun returns a cheap bound on how many instances like this one could start now, up to enough.
func (tx *Tx) mostThatCouldRun(like *model.Instance, enough int) (hosts int) {
	in := *like
	in.Slice, in.EndsAt = tx.SliceFor(in.Spec.MachineType), in.Window(tx.Now).End
	p := tx.pools[in.Pool()]
	switch {
	case p == nil:
		return enough * btoi(tx.env.InventPools)
	case in.Slice.IsSet():
		return enough // only a trial tells what the carriers have left
	case in.Model == model.Spot:
		for _, r := range tx.roomsOf(in.Pool(), tx.spotRoom) {
			hosts += max(0, r.hosts)
		}
	case in.Affinity.OnDemand && in.EndsAt > tx.Now:
		hosts = p.ForSale(tx.instanceBooking(&in).Occupied())
	}
	for _, r := range tx.reservationsFor(&in) {
		hosts += btoi(tx.BookingOf(r).Stage == model.Started) * (r.Count - tx.InUse(r))
	}
	return min(hosts, enough)
}

// reservationsFor returns those in which an instance of a whole host might run.
func (s *State) reservationsFor(in *model.Instance) (found []*model.Reservation) {
	if in.Model == model.Spot {
		return slices.Collect(s.lending.lenders.Under(string(in.Pool()) + sep))
	}
	for _, t := range in.Affinity.Targets {
		if r := s.reservations.Get(t.Project + "/" + t.Reservation); r != nil && r.UsableBy(in.Project) {
			found = append(found, r)
		}
	}
	if in.TakesAny() {
		found = slices.AppendSeq(found, s.automatic.Under(in.Spec.MachineType+sep+in.Project+sep))
	}
	return slices.DeleteFunc(found, func(r *model.Reservation) bool { return !r.Admits(in) })
}

// CancelResize withdraws a request that waits, with the members that it asked for.
func (tx *Tx) CancelResize(old *model.ResizeRequest) error {
	if old.State != model.ResizeAccepted {
		return problem.New(problem.KindState, "Resize request '%s' cannot be cancelled: it is %s, not %s.", old.Name, old.State, model.ResizeAccepted)
	}
	for _, in := range tx.requested(old) {
		tx.discard(in)
	}
	r := *old
	r.State, r.Wait = model.ResizeCancelled, nil
	tx.put(&r)
	return nil
}

// DeleteResize forgets a request that has ended. Any instances that it created run on.
func (tx *Tx) DeleteResize(r *model.ResizeRequest) error {
	if r.State == model.ResizeAccepted {
		return problem.New(problem.KindState, "Resize request '%s' cannot be deleted while it is %s. Cancel it first.", r.Name, r.State)
	}
	tx.delete(r)
	return nil
}

// checkNotRequested refuses to take one member out of a request that waits.
func checkNotRequested(in *model.Instance) error {
	if in.Status == model.Creating && in.Member.ResizeRequest != "" {
		return problem.New(problem.KindState, "Instance '%s' belongs to resize request '%s', which still waits. Cancel that first.", in.Name, in.Member.ResizeRequest)
	}
	return nil
}
