package zone

import (
	"cmp"
	"reflect"
	"slices"
	"time"

	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/base/record"
	"github.com/berth/berth/internal/base/timeline"
)

// kindRequest is the kind under which a request is stored.
const kindRequest = "request"

const (
	// Horizon is how far ahead a request may end.
	Horizon       = 10 * 365 * 24 * time.Hour
	maxNamePrefix = 20
	maxHistory    = 100
	// keepEnded is how long a request is kept after its end, and again while its reservation lives.
	keepEnded = 90 * timeline.Day
)

// Stage is where a request is in its life, spelled as the API spells it.
type Stage string

// The stages of a request. InReview is never stored: see Request.Status.
const (
	Drafting        Stage = "DRAFTING"
	PendingApproval Stage = "PENDING_APPROVAL"
	Declined        Stage = "DECLINED"
	Cancelled       Stage = "CANCELLED"
	Approved        Stage = "APPROVED"
	InReview        Stage = "PENDING_AMENDMENT_APPROVAL"
	Locked          Stage = "PROCURING"
	Provisioning    Stage = "PROVISIONING"
	Fulfilled       Stage = "FULFILLED"
	PartlyFulfilled Stage = "FAILED_PARTIALLY_FULFILLED"
	Failed          Stage = "FAILED"
)

// The outcomes of an amendment.
const (
	AmendmentInReview = "AMENDMENT_IN_REVIEW"
	AmendmentApproved = "AMENDMENT_APPROVED"
	AmendmentDeclined = "AMENDMENT_DECLINED"
)

// Ask is the part of a request that an operator reviews.
type Ask struct {
	Terms
	Window timeline.Window `json:"window"`
}

// Options is the part of a request that its owner may change without review, unless that would keep the hosts longer.
type Options struct {
	NamePrefix      string `json:"namePrefix,omitempty"`
	ReservationName string `json:"reservationName,omitempty"`
	AutoDelete      bool   `json:"autoDelete,omitempty"`
	// DeleteAt puts off auto-delete beyond the end of the window.
	DeleteAt   timeline.Time `json:"deleteAt,omitempty"`
	Care       Care          `json:"care,omitzero"`
	Protection string        `json:"protection,omitempty"`
}

// Deletion is the options that say when a request's reservation is deleted.
type Deletion struct {
	Auto bool          `json:"auto,omitempty"`
	At   timeline.Time `json:"at,omitempty"`
}

func (o Options) deletion() Deletion { return Deletion{o.AutoDelete, o.DeleteAt} }

func (o Options) with(d Deletion) Options {
	o.AutoDelete, o.DeleteAt = d.Auto, d.At
	return o
}

// Draft is all that the author of a request writes.
type Draft struct {
	Description string
	Ask
	Options
	Submit bool
	// Calendar has the request decided at once, with no operator.
	Calendar bool
}

// Request asks for a reservation in a future window. Google calls it a future reservation.
type Request struct {
	record.Meta
	// Ask is what was approved, once the request has been.
	Ask
	Options
	Calendar  bool `json:"calendar,omitempty"`
	Submitted bool `json:"submitted,omitempty"`
	// Loosened means that the approver waived the dense shape.
	Loosened bool  `json:"loosened,omitempty"`
	Stage    Stage `json:"stage"`
	// Amendment waits for review. Meanwhile Ask stays booked.
	Amendment *Ask `json:"amendment,omitempty"`
	// AmendedDeletion is set if the amendment also puts off the reservation's deletion.
	AmendedDeletion  *Deletion `json:"amendedDeletion,omitempty"`
	AmendmentOutcome string    `json:"amendmentOutcome,omitempty"`
	// Notice is nil unless the rules gave it another than the usual.
	Notice *Notice `json:"notice,omitempty"`
	// Reservation is the name of the one that approval created.
	Reservation string `json:"reservation,omitempty"`
	// Delivered is the most hosts that the reservation has been given. It outlives the booking.
	Delivered int    `json:"delivered,omitempty"`
	History   []Step `json:"history"`
	// Kept is when it was last kept beyond its time, for its reservation's sake.
	Kept timeline.Time `json:"kept,omitempty"`
}

// Step is one entry in a request's life cycle.
type Step struct {
	At    timeline.Time `json:"at"`
	Stage Stage         `json:"stage"`
	Note  string        `json:"note,omitempty"`
}

// Identity implements record.Record.
func (r *Request) Identity() (kind, key string) { return kindRequest, r.Key() }

// Upgrade implements record.Upgrader. Format 1 stored the machine twice, which would make every edit an amendment.
func (r *Request) Upgrade() {
	if r.Sent = nil; r.Amendment != nil {
		r.Amendment.Sent = nil
	}
}

// Status returns the stage that callers see.
func (r *Request) Status() Stage {
	if r.Amendment != nil {
		return InReview
	}
	return r.Stage
}

// Latest returns what the request asks for now: the amendment, if one is in review.
func (r *Request) Latest() Ask { return *cmp.Or(r.Amendment, &r.Ask) }

// LatestOptions is Latest for the options.
func (r *Request) LatestOptions() Options {
	if r.AmendedDeletion != nil {
		return r.with(*r.AmendedDeletion)
	}
	return r.Options
}

// LockTime returns when the request can no longer be cancelled.
func (r *Request) LockTime() timeline.Time {
	return r.Window.Start.Add(-cmp.Or(r.Notice, &usualNotice).Lock)
}

// Waiting reports whether the request needs an operator's decision.
func (r *Request) Waiting() bool { return r.Stage == PendingApproval || r.Amendment != nil }

// Editable reports whether the request's author may change it.
func (r *Request) Editable() bool { return r.in(Drafting, Declined, Approved, Locked) }

// Cancellable reports whether the request may be withdrawn.
func (r *Request) Cancellable() bool { return r.in(Drafting, PendingApproval, Declined, Approved) }

// HasStarted reports whether the request's start has come, with its promise standing.
func (r *Request) HasStarted() bool { return r.in(Fulfilled, PartlyFulfilled, Failed) }

// Note returns the reason given for the latest decision, if any.
func (r *Request) Note() string { return r.History[len(r.History)-1].Note }

// DeleteTime returns when the reservation for a window would be deleted, or Forever.
func (o Options) DeleteTime(w timeline.Window) timeline.Time {
	if !o.AutoDelete {
		return timeline.Forever
	}
	return max(o.DeleteAt, w.End)
}

// Draft returns the request as its author last left it.
func (r *Request) Draft() Draft {
	return Draft{Description: r.Description, Ask: r.Latest(), Options: r.LatestOptions(), Submit: r.Submitted, Calendar: r.Calendar}
}

func (r *Request) in(stages ...Stage) bool { return slices.Contains(stages, r.Stage) }

// promised reports whether the request holds a booking that has not started.
func (r *Request) promised() bool { return r.in(Approved, Locked, Provisioning) }

// reach stores the request at a stage, and notes that in its history.
func (tx *Tx) reach(r Request, stage Stage, note string) *Request {
	r.Stage = stage
	r.History = slices.Concat(r.History[max(0, len(r.History)-maxHistory+1):], []Step{{tx.Now, r.Status(), note}})
	tx.put(&r)
	return &r
}

// checkDraft validates d. A start that has passed is allowed only if it is not new.
func (tx *Tx) checkDraft(project string, d *Draft, old *Request) error {
	const window = "resource.timeWindow."
	d.Sent = nil // a request shows the built-in accelerators and disks
	d.AutoDelete = d.AutoDelete || d.Calendar && !tx.env.Rules.Calendar.Strict
	w, horizon := d.Window, tx.horizon()
	newStart := old == nil || w.Start != old.Latest().Window.Start || d.Submit && old.in(Drafting, Declined)
	switch {
	case w.Start == 0:
		return problem.Invalid(window+"startTime", "", "A start time is required.")
	case newStart && w.Start < tx.Now:
		return problem.Invalid(window+"startTime", w.Start, "The start time is in the past or too early. It is now %s.", roughly(tx.Now))
	case w.Start > horizon:
		return problem.Invalid(window+"startTime", w.Start, "It is beyond the booking horizon of 10 years, %s.", roughly(horizon))
	case w.End == 0:
		return problem.Invalid(window+"endTime", "", "An end time or a duration is required.")
	case w.End <= w.Start:
		return problem.Invalid(window+"endTime", w.End, "The end time must be after the start time, %s.", w.Start)
	case w.End > horizon:
		return problem.Invalid(window+"endTime", w.End, "It is beyond the booking horizon of 10 years, %s.", roughly(horizon))
	case d.DeleteAt != 0 && (old == nil || d.DeleteAt != old.LatestOptions().DeleteAt) && (d.DeleteAt < w.End || d.DeleteAt > timeline.Last):
		return problem.Invalid("resource.autoCreatedReservationsDeleteTime", d.DeleteAt, "It must be between the end time, %s, and %s.", w.End, timeline.Last)
	case len(d.NamePrefix) > maxNamePrefix:
		return problem.Invalid("resource.namePrefix", d.NamePrefix, "It must be at most %d characters long.", maxNamePrefix)
	case d.NamePrefix != "" && problem.CheckName("", d.NamePrefix+"-0") != nil:
		return problem.CheckName("resource.namePrefix", d.NamePrefix)
	case d.ReservationName != "" && problem.CheckName("", d.ReservationName) != nil:
		return problem.CheckName("resource.reservationName", d.ReservationName)
	}
	return cmp.Or(
		problem.CheckDescription("resource.description", d.Description), d.check(project, "resource.specificSkuProperties.totalCount"),
		tx.checkConsumers(project, d.Sharing, cmp.Or(old, &Request{}).Latest().Sharing),
		tx.env.Rules.checkDraft(d, tx.Now, newStart), tx.checkExclusive(project, d, old),
	)
}

// CreateRequest files a request, as a draft or for approval.
func (tx *Tx) CreateRequest(project, name string, d Draft) (*Request, error) {
	if err := cmp.Or(problem.CheckName("resource.name", name), tx.checkDraft(project, &d, nil)); err != nil {
		return nil, err
	}
	if tx.requests.Get(project+"/"+name) != nil {
		return nil, problem.Exists(tx.Path(project, "futureReservations", name))
	}
	r := Request{Meta: tx.newMeta(project, name, d.Description), Ask: d.Ask, Options: d.Options, Calendar: d.Calendar}
	if d.Submit {
		return tx.submit(r)
	}
	return tx.reach(r, Drafting, ""), nil
}

func (tx *Tx) submit(r Request) (*Request, error) {
	if _, err := tx.reservationName(&r); err != nil {
		return nil, err
	}
	if err := tx.usePool(r.Pool()); err != nil {
		return nil, err
	}
	r.Submitted = true
	return tx.decideAtOnce(tx.reach(r, PendingApproval, ""))
}

// decideAtOnce approves a request that needs no operator, and refuses one that is over quota.
func (tx *Tx) decideAtOnce(r *Request) (*Request, error) {
	if r.Calendar {
		return tx.approve(*r, false)
	}
	if reflect.ValueOf(tx.limits(r.Project)).IsZero() {
		return r, nil
	}
	// One that is small enough but does not fit waits for an operator, who may find a way.
	_, err := tx.Begin(tx.env).approve(*r, false)
	switch {
	case problem.Is(err, problem.KindQuota):
		return nil, err
	case err == nil && r.Latest().Count <= tx.limits(r.Project).AutoApprove:
		return tx.approve(*r, false)
	}
	return r, nil
}

// UpdateRequest replaces what the author wrote. After approval, a change to the ask, or one that keeps the
// hosts longer, is an amendment, and the old promise stands until it is approved.
func (tx *Tx) UpdateRequest(project, name string, edit func(*Draft) error) (*Request, error) {
	old, err := tx.requestThat((*Request).Editable, project, name, "updated")
	if err != nil {
		return nil, err
	}
	if tx.env.Rules.forRequest(old.Calendar, &old.Terms).Strict {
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
	case old.Template != nil && d.Full != old.Full:
		return nil, problem.Invalid("updateMask", "specificSkuProperties.instanceProperties", "Properties that an instance template supplied cannot be changed.")
	}
	// Only beta can say FLEXIBLE, and v1 says the same by saying nothing. Neither is a change to review.
	if was := old.Latest().Deployment; old.promised() && was != Dense && d.Deployment != Dense {
		d.Deployment = was
	}
	r := *old
	r.Description, r.Options = d.Description, d.Options
	if r.promised() {
		return tx.amend(r, old, d.Ask)
	}
	r.Ask = d.Ask
	if d.Submit {
		return tx.submit(r)
	}
	tx.put(&r)
	return &r, nil
}

func (tx *Tx) amend(r Request, old *Request, ask Ask) (*Request, error) {
	r.AmendedDeletion = nil
	lengthened := r.DeleteTime(old.Window) > old.DeleteTime(old.Window)
	amended := !reflect.DeepEqual(ask, old.Latest()) || lengthened && r.deletion() != old.LatestOptions().deletion()
	if amended && old.Amendment != nil {
		return nil, problem.New(problem.KindState, "Future reservation '%s' is in state %s, and can have only one amendment in review at a time.", r.Name, InReview)
	}
	if lengthened {
		r.AmendedDeletion, r.Options = new(r.deletion()), r.with(old.deletion())
	}
	if !reflect.DeepEqual(r.Options, old.Options) {
		if r.NamePrefix != old.NamePrefix || r.ReservationName != old.ReservationName {
			r.Reservation = ""
		}
		if err := tx.promise(&r, old); err != nil {
			return nil, err
		}
	}
	if !amended && old.AmendedDeletion != nil && !lengthened && reflect.DeepEqual(ask, old.Ask) {
		r.Amendment, r.AmendmentOutcome = nil, ""
		return tx.reach(r, r.Stage, "The amendment was withdrawn."), nil
	}
	if !amended {
		tx.put(&r)
		return &r, nil
	}
	r.Amendment, r.AmendmentOutcome = &ask, AmendmentInReview
	return tx.decideAtOnce(tx.reach(r, r.Stage, ""))
}

// CancelRequest withdraws a request that is not yet locked.
func (tx *Tx) CancelRequest(project, name string) (*Request, error) {
	old, err := tx.requestThat(func(r *Request) bool {
		return r.Cancellable() || tx.env.Rules.forRequest(r.Calendar, &r.Terms).forgives(r, tx.Now)
	}, project, name, "cancelled")
	if err != nil {
		return nil, err
	}
	tx.withdraw(old)
	r := *old
	r.Amendment, r.AmendedDeletion, r.AmendmentOutcome, r.Reservation = nil, nil, "", ""
	return tx.reach(r, Cancelled, ""), nil
}

// DeleteRequest removes a request before its lock or after its end. After the end,
// its reservation stays.
func (tx *Tx) DeleteRequest(project, name string) (*Request, error) {
	r, err := tx.Request(project, name)
	if err != nil {
		return nil, err
	}
	if !r.in(Drafting, PendingApproval, Declined, Cancelled, Approved) && tx.Now < r.Window.End {
		return nil, problem.New(problem.KindState, "Future reservation '%s' is in state %s. It has been locked since %s, and cannot be deleted until its end time, %s.",
			r.Name, r.Status(), r.LockTime(), r.Window.End)
	}
	if r.Stage == Approved && tx.env.Rules.forRequest(r.Calendar, &r.Terms).Strict {
		return nil, problem.New(problem.KindState, "Future reservation '%s' is in calendar mode. Cancel it before deleting it.", r.Name)
	}
	tx.withdraw(r)
	tx.delete(r)
	return r, nil
}

// forget removes a request that ended long ago, unless its reservation is still there.
func (tx *Tx) forget(r Request) {
	if r.Kept = tx.Now; tx.ReservationFor(&r) != nil {
		tx.put(&r)
	} else {
		tx.delete(&r)
	}
}

// withdraw removes the empty reservation of a request that has not started.
func (tx *Tx) withdraw(r *Request) {
	if r.promised() {
		tx.removeReservation(tx.ReservationFor(r))
	}
}

// ReservationFor returns the reservation that a request created, if it still exists.
func (s *State) ReservationFor(r *Request) *Reservation {
	res := s.reservations.Get(r.Project + "/" + r.Reservation)
	if res == nil || res.Origin == nil || res.Origin.ID != r.ID {
		return nil
	}
	return res
}

func (s *State) requestFor(res *Reservation) *Request {
	if res == nil || res.Origin == nil {
		return nil
	}
	r := s.requests.Get(res.Project + "/" + res.Origin.Request)
	if r == nil || r.ID != res.Origin.ID {
		return nil
	}
	return r
}

func (tx *Tx) requestThat(may func(*Request) bool, project, name, verb string) (*Request, error) {
	r, err := tx.Request(project, name)
	if err == nil && !may(r) {
		return nil, stageError(r, verb)
	}
	return r, err
}

func stageError(r *Request, verb string) error {
	why := ""
	if r.in(Locked, Provisioning) {
		why = " It has been locked since " + r.LockTime().String() + "."
	}
	return problem.New(problem.KindState, "Future reservation '%s' is in state %s, and cannot be %s.%s", r.Name, r.Status(), verb, why)
}

// MatchingUsage returns how much of a request the project's other reservations and
// unreserved instances already cover. It is information only: all of a request is delivered.
func (s *State) MatchingUsage(r *Request) int {
	ask, n := r.Latest(), 0
	if ask.SpecificOnly {
		return 0
	}
	prefix := ask.Full.MachineType + sep + r.Project + sep
	for res := range s.automatic.Under(prefix + r.Project + "/") {
		if res.Full == ask.Full && s.requestFor(res) != r && s.BookingOf(res).Stage == Started {
			if n += res.Count; n >= ask.Count {
				return ask.Count
			}
		}
	}
	for in := range s.unreserved.Under(prefix) {
		if n += btoi(ask.Full.Accepts(in.Spec)); n == ask.Count {
			break
		}
	}
	return n
}
