package request

import (
	"cmp"
	"reflect"
	"slices"

	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/base/record"
	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/zone/calendar"
	"github.com/berth/berth/internal/core/zone/limits"
	"github.com/berth/berth/internal/core/zone/model"
	"github.com/berth/berth/internal/core/zone/reservation"
	"github.com/berth/berth/internal/core/zone/state"
)

const maxNamePrefix, maxHistory = 20, 100

// SetStage stores the request at a stage, and notes that in its history.
func SetStage(tx *state.Tx, r model.Request, stage model.Stage, note string) *model.Request {
	if r.Stage = stage; stage != model.PendingApproval {
		r.Ticket, r.Waitlisted, r.AllowedFrom, r.RetryAt = 0, false, 0, 0
	}
	r.History = slices.Concat(r.History[max(0, len(r.History)-maxHistory+1):], []model.Step{newStep(tx, &r, note)})
	tx.Put(&r)
	return &r
}

// checkDraft validates d. A start that has passed is allowed only if it is not new.
func checkDraft(tx *state.Tx, project string, d *model.Draft, old *model.Request) error {
	const window = "resource.timeWindow."
	d.AsWritten = nil // a request shows the built-in accelerators and disks
	d.AutoDelete = d.AutoDelete || d.Calendar && !tx.Env.Rules.Calendar.Strict
	w, horizon := d.Window, tx.Horizon()
	newDeleteTime := d.DeleteAt != 0 && (old == nil || d.DeleteAt != old.LatestOptions().DeleteAt)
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
	case newDeleteTime && (d.DeleteAt < w.End || d.DeleteAt > timeline.Last):
		return problem.Invalid("resource.autoCreatedReservationsDeleteTime", d.DeleteAt, "It must be between the end time, %s, and %s.", w.End, timeline.Last)
	case len(d.NamePrefix) > maxNamePrefix:
		return problem.Invalid("resource.namePrefix", d.NamePrefix, "It must be at most %d characters long.", maxNamePrefix)
	case d.NamePrefix != "" && problem.CheckName("", d.NamePrefix+"-0") != nil:
		return problem.CheckName("resource.namePrefix", d.NamePrefix)
	case d.ReservationName != "" && problem.CheckName("", d.ReservationName) != nil:
		return problem.CheckName("resource.reservationName", d.ReservationName)
	}
	if d.Slice = tx.SliceFor(d.Machine.MachineType); old != nil && old.HoldsBooking() && old.Machine.MachineType == d.Machine.MachineType {
		d.Slice = old.Slice
	}
	if newStart && d.Submit {
		if err := limits.CheckHorizon(tx, d.Pool(), window+"startTime", w.Start); err != nil {
			return err
		}
	}
	return cmp.Or(
		problem.CheckDescription("resource.description", d.Description), reservation.CheckSpec(&d.ReservationSpec, project,
			"resource.specificSkuProperties.totalCount"),
		reservation.CheckConsumers(tx, project, d.Sharing, cmp.Or(old, &model.Request{}).Latest().Sharing),
		limits.CheckDemands(limits.RulesFor(&tx.Env.Rules, d.Calendar, &d.ReservationSpec), d),
		limits.CheckRuleSet(tx, requestOf(project, cmp.Or(old, &model.Request{}).Name, d), newStart), checkFlexibility(tx, d),
		calendar.CheckSliceSpec(&d.ReservationSpec),
	)
}

// requestOf returns a draft as a request that has yet to be filed.
func requestOf(project, name string, d *model.Draft) *model.Request {
	return &model.Request{
		Meta: record.Meta{Project: project, Name: name}, RequestSpec: d.RequestSpec,
		Options: d.Options, Flexibility: d.Flexibility, Calendar: d.Calendar, Submitted: d.Submit,
	}
}

// Create files a request, as a draft or for approval.
func Create(tx *state.Tx, project, name string, d model.Draft) (*model.Request, error) {
	if err := cmp.Or(problem.CheckName("resource.name", name), checkDraft(tx, project, &d, nil)); err != nil {
		return nil, err
	}
	if state.Requests.In(tx).Get(project+"/"+name) != nil {
		return nil, problem.Exists(tx.Path(project, "futureReservations", name))
	}
	if err := tx.CheckDormant(project, state.DormantRequests); err != nil {
		return nil, err
	}
	r := *requestOf(project, name, &d)
	r.Meta, r.Booker = tx.NewMeta(project, name, d.Description), tx.Env.Caller
	if d.Submit {
		return submit(tx, r)
	}
	return SetStage(tx, r, model.Drafting, ""), nil
}

func submit(tx *state.Tx, r model.Request) (*model.Request, error) {
	if _, err := reservationName(tx, &r); err != nil {
		return nil, err
	}
	if err := calendar.UsePool(tx, r.Pool()); err != nil {
		return nil, err
	}
	r.Submitted, r.Asker = true, cmp.Or(tx.Env.Caller, r.Asker)
	if r.Waitlist {
		r.Ticket = tx.NextTicket()
	}
	return decideAtOnce(tx, SetStage(tx, r, model.PendingApproval, ""))
}

// Update replaces what the author wrote. After approval, a change to the spec, or one that keeps the
// hosts longer, is an amendment, and the old promise stands until it is approved.
func Update(tx *state.Tx, project, name string, edit func(*model.Draft) error) (*model.Request, error) {
	old, err := requestThat(tx, (*model.Request).Editable, project, name, "updated")
	if err != nil {
		return nil, err
	}
	if limits.RulesFor(&tx.Env.Rules, old.Calendar, &old.ReservationSpec).Strict {
		return nil, problem.New(problem.KindState, "Future reservation '%s' is in calendar mode, and cannot be updated.", old.Name)
	}
	if s := state.Series.In(tx).Get(project + "/" + old.Series); s != nil && s.Stage == model.Declined {
		const why = "Future reservation '%s' is one date of series '%s', which was declined. Create the series again, under the same name if you like."
		return nil, problem.New(problem.KindState, why, old.Name, s.Name)
	}
	d := old.Draft()
	if err := edit(&d); err != nil {
		return nil, err
	}
	if err := checkDraft(tx, project, &d, old); err != nil {
		return nil, err
	}
	switch {
	case old.Submitted && !d.Submit:
		return nil, problem.Invalid("resource.planningStatus", "DRAFT", "A submitted request cannot go back to being a draft.")
	case old.HoldsBooking() && d.Flexibility != (model.Flexibility{}):
		return nil, problem.New(problem.KindState, "Future reservation '%s' has its start. An amendment cannot be flexible, or wait for room.", old.Name)
	case old.Template != nil && d.Machine != old.Machine:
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
		return amend(tx, r, old, d.RequestSpec)
	}
	r.RequestSpec = d.RequestSpec
	if d.Submit {
		return submit(tx, r)
	}
	tx.Put(&r)
	return &r, nil
}

func amend(tx *state.Tx, r model.Request, old *model.Request, spec model.RequestSpec) (*model.Request, error) {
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
		if err := bookRequest(tx, &r, old, limits.Approved, nil); err != nil {
			return nil, err
		}
	}
	if !amended && old.AmendedDeletion != nil && !lengthened && reflect.DeepEqual(spec, old.RequestSpec) {
		return withdrawAmendment(tx, r), nil
	}
	if !amended {
		tx.Put(&r)
		return &r, nil
	}
	r.Amendment, r.AmendmentOutcome, r.Asker = &spec, model.AmendmentInReview, tx.Env.Caller
	return decideAtOnce(tx, SetStage(tx, r, r.Stage, ""))
}

// Cancel withdraws a request that is not yet locked.
func Cancel(tx *state.Tx, project, name string) (*model.Request, error) {
	old, err := requestThat(tx, func(r *model.Request) bool {
		return r.Cancellable() || limits.AllowsLateCancel(limits.RulesFor(&tx.Env.Rules, r.Calendar, &r.ReservationSpec), r, tx.Now)
	}, project, name, "cancelled")
	if err != nil {
		return nil, err
	}
	cancelReturnsOf(tx, old, ByOwner)
	return cancel(tx, old, ""), nil
}

func cancel(tx *state.Tx, old *model.Request, note string) *model.Request {
	withdraw(tx, old)
	proposeNext(tx, old)
	r := *old
	r.Amendment, r.AmendedDeletion, r.AmendmentOutcome, r.Reservation = nil, nil, "", ""
	return SetStage(tx, r, model.Cancelled, note)
}

// Delete removes a request before its lock or after its end. After the end,
// its reservation stays.
func Delete(tx *state.Tx, project, name string) (*model.Request, error) {
	r, err := tx.Request(project, name)
	if err != nil {
		return nil, err
	}
	if !r.InStage(model.Drafting, model.PendingApproval, model.Declined, model.Cancelled, model.Approved) && tx.Now < r.Window.End {
		const why = "Future reservation '%s' is in state %s. It has been locked since %s, " +
			"and cannot be deleted until its end time, %s."
		return nil, problem.New(problem.KindState, why, r.Name, r.Status(), r.LockTime(), r.Window.End)
	}
	if r.Stage == model.Approved && limits.RulesFor(&tx.Env.Rules, r.Calendar, &r.ReservationSpec).Strict {
		return nil, problem.New(problem.KindState, "Future reservation '%s' is in calendar mode. Cancel it before deleting it.", r.Name)
	}
	cancelReturnsOf(tx, r, ByOwner)
	withdraw(tx, r)
	proposeNext(tx, r)
	tx.Delete(r)
	return r, nil
}

// Forget removes a request that ended long ago, unless its reservation is still there.
func Forget(tx *state.Tx, r model.Request) {
	r.RetainedAt = tx.Now
	if tx.ReservationFor(&r) != nil {
		tx.Put(&r)
	} else {
		tx.Delete(&r)
	}
}

// withdraw removes the empty reservation of a request that has not started.
func withdraw(tx *state.Tx, r *model.Request) {
	if r.HoldsBooking() {
		rememberDate(tx, r)
		reservation.End(tx, tx.ReservationFor(r))
	}
}

func requestThat(tx *state.Tx, may func(*model.Request) bool, project, name, verb string) (*model.Request, error) {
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

// Advance takes a request to the stage that the clock has reached.
func Advance(tx *state.Tx, r *model.Request) {
	switch {
	case r.Waitlisted:
		DeclineWith(tx, *r, "Its latest start passed before there was room.")
	case r.Stage == model.PendingApproval && r.Flexibility != (model.Flexibility{}):
		DeclineWith(tx, *r, "Its latest start passed before an operator decided.")
	case r.Stage == model.PendingApproval:
		DeclineWith(tx, *r, "The window ended before an operator decided.")
	case r.Stage == model.Approved:
		SetStage(tx, *r, model.Locked, "")
	case r.Amendment != nil:
		DeclineWith(tx, *r, "Provisioning began before an operator decided on the amendment.")
	default:
		SetStage(tx, *r, model.Provisioning, "")
	}
}
