package zone

import (
	"cmp"
	"reflect"
	"slices"
	"time"

	"github.com/berth/berth/internal/base/bit"
	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/base/record"
	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/zone/model"
)

const (
	// Horizon is how far ahead a request may end.
	Horizon       = 10 * 365 * 24 * time.Hour
	maxNamePrefix = 20
	maxHistory    = 100
	// keepEnded is how long a request is kept after its end, and again while its reservation lives.
	keepEnded = 90 * timeline.Day
)

// setStage stores the request at a stage, and notes that in its history.
func (tx *Tx) setStage(r model.Request, stage model.Stage, note string) *model.Request {
	if r.Stage = stage; stage != model.PendingApproval {
		r.Ticket, r.Waitlisted, r.OverLimit = 0, false, false
	}
	r.History = slices.Concat(r.History[max(0, len(r.History)-maxHistory+1):], []model.Step{tx.newStep(&r, note)})
	tx.put(&r)
	return &r
}

// checkDraft validates d. A start that has passed is allowed only if it is not new.
func (tx *Tx) checkDraft(project string, d *model.Draft, old *model.Request) error {
	const window = "resource.timeWindow."
	d.Sent = nil // a request shows the built-in accelerators and disks
	d.AutoDelete = d.AutoDelete || d.Calendar && !tx.env.Rules.Calendar.Strict
	w, horizon := d.Window, tx.horizon()
	newStart := old == nil || w.Start != old.Latest().Window.Start || d.Submit && old.InStage(model.Drafting, model.Declined)
	switch {
	case w.Start == 0:
		return problem.Invalid(window+"startTime", "", "A start time is required.")
	case newStart && w.Start < tx.Now:
		return problem.Invalid(window+"startTime", w.Start, "The start time is in the past or too early. It is now %s.", tx.Now.Roughly())
	case w.Start > horizon:
		return problem.Invalid(window+"startTime", w.Start, "It is beyond the booking horizon of 10 years, %s.", horizon.Roughly())
	case w.End == 0:
		return problem.Invalid(window+"endTime", "", "An end time or a duration is required.")
	case w.End <= w.Start:
		return problem.Invalid(window+"endTime", w.End, "The end time must be after the start time, %s.", w.Start)
	case w.End > horizon:
		return problem.Invalid(window+"endTime", w.End, "It is beyond the booking horizon of 10 years, %s.", horizon.Roughly())
	case d.DeleteAt != 0 && (old == nil || d.DeleteAt != old.LatestOptions().DeleteAt) && (d.DeleteAt < w.End || d.DeleteAt > timeline.Last):
		return problem.Invalid("resource.autoCreatedReservationsDeleteTime", d.DeleteAt, "It must be between the end time, %s, and %s.", w.End, timeline.Last)
	case len(d.NamePrefix) > maxNamePrefix:
		return problem.Invalid("resource.namePrefix", d.NamePrefix, "It must be at most %d characters long.", maxNamePrefix)
	case d.NamePrefix != "" && problem.CheckName("", d.NamePrefix+"-0") != nil:
		return problem.CheckName("resource.namePrefix", d.NamePrefix)
	case d.ReservationName != "" && problem.CheckName("", d.ReservationName) != nil:
		return problem.CheckName("resource.reservationName", d.ReservationName)
	}
	if d.Slice = tx.SliceFor(d.Full.MachineType); old != nil && old.HoldsBooking() && old.Full.MachineType == d.Full.MachineType {
		d.Slice = old.Slice
	}
	return cmp.Or(
		problem.CheckDescription("resource.description", d.Description), checkSpec(&d.ReservationSpec, project, "resource.specificSkuProperties.totalCount"),
		tx.checkConsumers(project, d.Sharing, cmp.Or(old, &model.Request{}).Latest().Sharing),
		tx.env.Rules.forRequest(d.Calendar, &d.ReservationSpec).checkDemands(d),
		tx.checkRuleSet(requestOf(project, cmp.Or(old, &model.Request{}).Name, d), newStart), tx.checkFlexibility(d), checkSliceSpec(&d.ReservationSpec),
	)
}

// requestOf returns a draft as a request that has yet to be filed.
func requestOf(project, name string, d *model.Draft) *model.Request {
	return &model.Request{
		Meta: record.Meta{Project: project, Name: name}, RequestSpec: d.RequestSpec,
		Options: d.Options, Flexibility: d.Flexibility, Calendar: d.Calendar, Submitted: d.Submit,
	}
}

// CreateRequest files a request, as a draft or for approval.
func (tx *Tx) CreateRequest(project, name string, d model.Draft) (*model.Request, error) {
	if err := cmp.Or(problem.CheckName("resource.name", name), tx.checkDraft(project, &d, nil)); err != nil {
		return nil, err
	}
	if Requests.In(tx).Get(project+"/"+name) != nil {
		return nil, problem.Exists(tx.Path(project, "futureReservations", name))
	}
	if err := tx.checkDormant(project, dormantRequests); err != nil {
		return nil, err
	}
	r := *requestOf(project, name, &d)
	r.Meta = tx.newMeta(project, name, d.Description)
	if d.Submit {
		return tx.submit(r)
	}
	return tx.setStage(r, model.Drafting, ""), nil
}

func (tx *Tx) submit(r model.Request) (*model.Request, error) {
	if _, err := tx.reservationName(&r); err != nil {
		return nil, err
	}
	if err := tx.usePool(r.Pool()); err != nil {
		return nil, err
	}
	r.Submitted, r.Asker = true, cmp.Or(tx.env.Caller, r.Asker)
	if r.Waitlist {
		r.Ticket = tx.nextTicket()
	}
	return tx.decideAtOnce(tx.setStage(r, model.PendingApproval, ""))
}

// UpdateRequest replaces what the author wrote. After approval, a change to the spec, or one that keeps the
// hosts longer, is an amendment, and the old promise stands until it is approved.
func (tx *Tx) UpdateRequest(project, name string, edit func(*model.Draft) error) (*model.Request, error) {
	old, err := tx.requestThat((*model.Request).Editable, project, name, "updated")
	if err != nil {
		return nil, err
	}
	if tx.env.Rules.forRequest(old.Calendar, &old.ReservationSpec).Strict {
		return nil, problem.New(problem.KindState, "Future reservation '%s' is in calendar mode, and cannot be updated.", old.Name)
	}
	d := old.Draft()
	if err := edit(&d); err != nil {
		return nil, err
	}
	if err := tx.checkDraft(project, &d, old); err != nil {
		return nil, err
	}
	switch {
	case old.Submitted && !d.Submit:
		return nil, problem.Invalid("resource.planningStatus", "DRAFT", "A submitted request cannot go back to being a draft.")
	case old.HoldsBooking() && d.Flexibility != (model.Flexibility{}):
		return nil, problem.New(problem.KindState, "Future reservation '%s' has its start. An amendment cannot be flexible, or wait for room.", old.Name)
	case old.Template != nil && d.Full != old.Full:
		const why = "Properties that an instance template supplied cannot be changed."
		return nil, problem.Invalid("updateMask", "specificSkuProperties.instanceProperties", why)
	}
	// Only beta can say FLEXIBLE, and v1 says the same by saying nothing. Neither is a change to review.
	if was := old.Latest().Deployment; old.HoldsBooking() && was != model.Dense && d.Deployment != model.Dense {
		d.Deployment = was
	}
	r := *old
	r.Description, r.Options, r.Flexibility = d.Description, d.Options, d.Flexibility
	if r.HoldsBooking() {
		return tx.amend(r, old, d.RequestSpec)
	}
	r.RequestSpec = d.RequestSpec
	if d.Submit {
		return tx.submit(r)
	}
	tx.put(&r)
	return &r, nil
}

func (tx *Tx) amend(r model.Request, old *model.Request, spec model.RequestSpec) (*model.Request, error) {
	r.AmendedDeletion = nil
	lengthened := r.DeleteTime(old.Window) > old.DeleteTime(old.Window)
	amended := !reflect.DeepEqual(spec, old.Latest()) || lengthened && r.Deletion() != old.LatestOptions().Deletion()
	if amended && old.Amendment != nil {
		const why = "Future reservation '%s' is in state %s, and can have only one amendment in review at a time."
		return nil, problem.New(problem.KindState, why, r.Name, model.InReview)
	}
	if lengthened {
		r.AmendedDeletion, r.Options = new(r.Deletion()), r.With(old.Deletion())
	}
	if !reflect.DeepEqual(r.Options, old.Options) {
		if r.NamePrefix != old.NamePrefix || r.ReservationName != old.ReservationName {
			r.Reservation = ""
		}
		if err := tx.bookRequest(&r, old, Approved); err != nil {
			return nil, err
		}
	}
	if !amended && old.AmendedDeletion != nil && !lengthened && reflect.DeepEqual(spec, old.RequestSpec) {
		return tx.withdrawAmendment(r), nil
	}
	if !amended {
		tx.put(&r)
		return &r, nil
	}
	r.Amendment, r.AmendmentOutcome, r.Asker = &spec, model.AmendmentInReview, tx.env.Caller
	return tx.decideAtOnce(tx.setStage(r, r.Stage, ""))
}

// CancelRequest withdraws a request that is not yet locked.
func (tx *Tx) CancelRequest(project, name string) (*model.Request, error) {
	old, err := tx.requestThat(func(r *model.Request) bool {
		return r.Cancellable() || tx.env.Rules.forRequest(r.Calendar, &r.ReservationSpec).allowsLateCancel(r, tx.Now)
	}, project, name, "cancelled")
	if err != nil {
		return nil, err
	}
	return tx.cancel(old, ""), nil
}

func (tx *Tx) cancel(old *model.Request, note string) *model.Request {
	tx.withdraw(old)
	tx.proposeNext(old)
	r := *old
	r.Amendment, r.AmendedDeletion, r.AmendmentOutcome, r.Reservation = nil, nil, "", ""
	return tx.setStage(r, model.Cancelled, note)
}

// DeleteRequest removes a request before its lock or after its end. After the end,
// its reservation stays.
func (tx *Tx) DeleteRequest(project, name string) (*model.Request, error) {
	r, err := tx.Request(project, name)
	if err != nil {
		return nil, err
	}
	if !r.InStage(model.Drafting, model.PendingApproval, model.Declined, model.Cancelled, model.Approved) && tx.Now < r.Window.End {
		const why = "Future reservation '%s' is in state %s. It has been locked since %s, " +
			"and cannot be deleted until its end time, %s."
		return nil, problem.New(problem.KindState, why, r.Name, r.Status(), r.LockTime(), r.Window.End)
	}
	if r.Stage == model.Approved && tx.env.Rules.forRequest(r.Calendar, &r.ReservationSpec).Strict {
		return nil, problem.New(problem.KindState, "Future reservation '%s' is in calendar mode. Cancel it before deleting it.", r.Name)
	}
	tx.withdraw(r)
	tx.proposeNext(r)
	tx.delete(r)
	return r, nil
}

// forget removes a request that ended long ago, unless its reservation is still there.
func (tx *Tx) forget(r model.Request) {
	r.Kept = tx.Now
	if tx.ReservationFor(&r) != nil {
		tx.put(&r)
	} else {
		tx.delete(&r)
	}
}

// withdraw removes the empty reservation of a request that has not started.
func (tx *Tx) withdraw(r *model.Request) {
	if r.HoldsBooking() {
		tx.rememberDate(r)
		tx.endReservation(tx.ReservationFor(r))
	}
}

// ReservationFor returns the reservation that a request created, if it still exists.
func (s *State) ReservationFor(r *model.Request) *model.Reservation {
	res := Reservations.In(s).Get(r.Project + "/" + r.Reservation)
	if res == nil || res.Origin == nil || res.Origin.ID != r.ID {
		return nil
	}
	return res
}

func (s *State) requestFor(res *model.Reservation) *model.Request {
	if res == nil || res.Origin == nil {
		return nil
	}
	r := Requests.In(s).Get(res.Project + "/" + res.Origin.Request)
	if r == nil || r.ID != res.Origin.ID {
		return nil
	}
	return r
}

func (tx *Tx) requestThat(may func(*model.Request) bool, project, name, verb string) (*model.Request, error) {
	r, err := tx.Request(project, name)
	if err == nil && !may(r) {
		return nil, stageError(r, verb)
	}
	return r, err
}

func stageError(r *model.Request, verb string) error {
	why := ""
	if r.InStage(model.Locked, model.Provisioning) {
		why = " It has been locked since " + r.LockTime().String() + "."
	}
	return problem.New(problem.KindState, "Future reservation '%s' is in state %s, and cannot be %s.%s", r.Name, r.Status(), verb, why)
}

// MatchingUsage returns how much of a request the project's other reservations and
// unreserved instances already cover. It is information only: all of a request is delivered.
func (s *State) MatchingUsage(r *model.Request) int {
	spec, n := r.Latest(), 0
	if spec.SpecificOnly {
		return 0
	}
	prefix := spec.Full.MachineType + sep + r.Project + sep
	for res := range s.index.Automatic.Under(prefix + r.Project + "/") {
		if res.Full == spec.Full && s.requestFor(res) != r && s.BookingOf(res).Stage == model.Started {
			if n += res.Count; n >= spec.Count {
				return spec.Count
			}
		}
	}
	for in := range s.index.Unreserved.Under(prefix) {
		if n += bit.Of(spec.Full.Accepts(in.Spec)); n == spec.Count {
			break
		}
	}
	return n
}

// advance takes a request to the stage that the clock has reached.
func (tx *Tx) advance(r *model.Request) {
	switch {
	case r.Waitlisted:
		tx.decline(*r, "Its latest start passed before there was room.")
	case r.Stage == model.PendingApproval && r.Flexibility != (model.Flexibility{}):
		tx.decline(*r, "Its latest start passed before an operator decided.")
	case r.Stage == model.PendingApproval:
		tx.decline(*r, "The window ended before an operator decided.")
	case r.Stage == model.Approved:
		tx.setStage(*r, model.Locked, "")
	case r.Amendment != nil:
		tx.decline(*r, "Provisioning began before an operator decided on the amendment.")
	default:
		tx.setStage(*r, model.Provisioning, "")
	}
}
