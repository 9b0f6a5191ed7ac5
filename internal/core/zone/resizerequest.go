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
	return record.Find(ResizeRequests.In(s), (&model.ResizeRequest{Group: g.Key()}).Key(), name)
}

// ResizeRequests yields those of a group's resize requests that are in this zone.
func (s *State) ResizeRequests(g *model.Group) iter.Seq[*model.ResizeRequest] {
	return ResizeRequests.In(s).Under((&model.ResizeRequest{Group: g.Key()}).Key())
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
	if countOf(ResizeRequests.In(tx).Under(g.Project+"/")) >= MaxResizeRequests {
		const why = "Project %s has reached the limit of %d resize requests in zone %s. Delete some that have ended."
		return nil, problem.New(problem.KindQuota, why, g.Project, MaxResizeRequests, tx.Name)
	}
	placed, err := r.enrol(g, specs, zones, member)
	if err != nil {
		return nil, err
	}
	request.Meta, request.Wait = tx.newMeta(g.Project, request.Name, request.Description), tx.newWait(placed[0].Instance)
	tx.put(new(*request))
	tx.settle()
	return placed, tx.checkHostless(g.Project, model.Creating, MaxCreating)
}

// requested yields the members that wait for a resize request.
func (s *State) requested(r *model.ResizeRequest) iter.Seq[*model.Instance] {
	return s.index.Launches.Requested.Under(r.Key() + sep)
}

// startingNow returns an instance as it would be if it started now, but for its host.
func (tx *Tx) startingNow(like *model.Instance) *model.Instance {
	in := *like
	in.Slice, in.EndsAt = tx.SliceFor(in.Spec.MachineType), in.Window(tx.Now).End
	return &in
}

// mostThatCouldRun returns a cheap bound on how many instances like this one could start now, up to enough.
func (tx *Tx) mostThatCouldRun(like *model.Instance, enough int) (hosts int) {
	in := tx.startingNow(like)
	p := tx.pools[in.Pool()]
	switch {
	case p == nil && tx.env.InventPools:
		return enough
	case p == nil:
		return 0
	case in.Slice.IsSet():
		return enough // only a trial tells what the carriers have left
	case in.Model == model.Spot:
		return min(enough, tx.hostsForSpots(in.Pool()))
	case in.Affinity.OnDemand && in.EndsAt > tx.Now:
		hosts = p.ForSale(tx.instanceBooking(in).Occupied())
	}
	return min(enough, hosts+tx.reservedRoom(in))
}

// hostsForSpots returns at least as many as spot instances could have now, unbooked or lent.
func (s *State) hostsForSpots(pool model.PoolID) (hosts int) {
	for _, r := range s.spotRooms(pool) {
		hosts += max(0, r.hosts)
	}
	for r := range s.index.Lending.Lenders.Under(string(pool) + sep) {
		for _, share := range s.BookingOf(r).NumberedShares() {
			hosts += len(share.Hosts) - s.InUseIn(r, share.SubBlock) - s.index.Lending.Borrowed.Get(lentShare(r.Key(), share.SubBlock))
		}
	}
	return hosts
}

// reservedRoom returns at least as many instances like this one as reservations have room for.
func (s *State) reservedRoom(in *model.Instance) (count int) {
	var found []*model.Reservation
	for _, t := range in.Affinity.Targets {
		if r := Reservations.In(s).Get(t.Project + "/" + t.Reservation); r != nil && r.UsableBy(in.Project) {
			found = append(found, r)
		}
	}
	for _, machineType := range slices.Compact([]string{in.Spec.MachineType, in.Pool().MachineType()}) {
		if in.TakesAny() {
			found = slices.AppendSeq(found, s.index.Automatic.Under(machineType+sep+in.Project+sep))
		}
	}
	for _, r := range found {
		if r.Admits(in) && s.BookingOf(r).Stage == model.Started {
			count += r.Count*max(1, r.Full.GPUs/max(1, in.Spec.GPUs)) - s.InUse(r)
		}
	}
	return count
}

// CancelResize withdraws a request that waits, with the members that it asked for.
func (tx *Tx) CancelResize(old *model.ResizeRequest) error {
	if old.State != model.ResizeAccepted {
		return problem.New(problem.KindState, "Resize request '%s' cannot be cancelled: it is %s, not %s.", old.Name, old.State, model.ResizeAccepted)
	}
	for _, in := range slices.Collect(tx.requested(old)) {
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
