package limits

import (
	"cmp"

	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/zone/model"
	"github.com/berth/berth/internal/core/zone/state"
)

// rules is every limit on what a project may have. Whatever adds hosts or time passes them all, and so does every search.
// Review comes last, so that nobody is asked to approve what cannot be had.
var rules = []rule{
	buyersRule, ruleSetRule, lengthRule, horizonRule, slicesAheadRule,
	personQuotaRule, hostQuotaRule, sliceQuotaRule, organizationQuotaRule, budgetRule, organizationBudgetRule,
	reviewRule,
}

// rule is one limit. It returns nil if the ask is within it.
type rule func(tx *state.Tx, ask Ask) *objection

// objection is what a rule has against an ask. Searches raise many, so its words are made only when they are wanted.
type objection struct {
	refusal func() error
	// most is how many the rule would allow.
	most int
	// later is a later start before which the rule would allow none, or Forever.
	later timeline.Time
	// always means that no start would do, whatever else the project gives back.
	always bool
	// flat means that there is nothing to offer instead.
	flat bool
}

// flatly objects to the ask itself.
func flatly(refusal error) *objection {
	if refusal == nil {
		return nil
	}
	return &objection{refusal: func() error { return refusal }, later: timeline.Forever, always: true, flat: true}
}

// Way is how something is asked for.
type Way byte

// The ways in.
const (
	// ForReservation makes or grows a reservation directly.
	ForReservation Way = iota
	// ForInstance gives an instance a booking of its own.
	ForInstance
	// ForRequest books a request, its amendment, or a date of a series.
	ForRequest
	// ForExtension keeps a running booking longer.
	ForExtension
)

// Approval is what an operator has said of an ask.
type Approval byte

// The approvals.
const (
	Unapproved Approval = iota
	// Approved lifts the need for a review.
	Approved
	// Overridden lifts every limit. It is for an operator's own extension of what runs.
	Overridden
)

// Ask is more hosts, or more time, for a booking.
type Ask struct {
	Way Way
	// Booking says whose it is, in which pool, and when. Its plan is what it has already.
	Booking *model.Booking
	// Count is how many hosts or slices it is to gain or, for an extension, to keep until End.
	Count int
	End   timeline.Time

	Approval Approval
	// Spec is set for a reservation.
	Spec *model.ReservationSpec
	// Request is the one that the booking is for, as it would then be, if there is one. NewStart means that its start is being chosen.
	Request  *model.Request
	NewStart bool
	// Repeats is how many more like it a series would hold at once.
	Repeats int
}

func (a Ask) project() string { return a.Booking.Holder.Project }

// whole returns the booking's window once it has what it asks for.
func (a Ask) whole() timeline.Window {
	return timeline.Window{Start: a.Booking.Window.Start, End: cmp.Or(a.End, a.Booking.Window.End)}
}

// added returns the time for which the hosts are taken off sale, their turnaround included.
func (a Ask) added(now timeline.Time) timeline.Window {
	switch b := a.Booking; {
	case a.Way != ForExtension:
		return b.Occupied().From(now)
	case b.PaidTurnaround > 0:
		return b.ExtensionWindow(a.End)
	default:
		// Its turnaround is in no count yet, so the time that takes its place is new.
		return timeline.Window{Start: b.Window.End, End: a.End}
	}
}

// size returns how many hosts or slices the booking would have.
func (a Ask) size() int {
	if a.Way == ForExtension {
		return a.Count
	}
	return a.Booking.Count() + a.Count
}

// StartingAt returns the same ask for a new booking at another start.
func (a Ask) StartingAt(start timeline.Time) Ask {
	return a.movedInto(new(model.Booking), new(model.Request), start)
}

// movedInto is StartingAt that puts its copies in the places given.
func (a Ask) movedInto(b *model.Booking, r *model.Request, start timeline.Time) Ask {
	*b = *a.Booking
	b.Window = b.Window.MoveTo(start)
	if a.Booking = b; a.Request != nil {
		*r = *a.Request
		r.MoveTo(start)
		a.Request = r
	}
	return a
}

// Verdict is the gate's answer. The zero value allows.
type Verdict struct {
	// Refusal is set unless it is allowed. If all that it lacks is an operator's approval, NeedsReview says so.
	Refusal error
	// Negotiable means that fewer hosts, or another start, may be allowed.
	Negotiable bool
	// Always means that no start would be.
	Always bool
	// Later is a later start before which none would be, or Forever.
	Later timeline.Time
}

// Decide holds an ask against every limit.
func Decide(tx *state.Tx, ask Ask) Verdict {
	o := firstObjection(tx, ask)
	if o == nil {
		return Verdict{}
	}
	return Verdict{Refusal: o.refusal(), Negotiable: !o.flat, Always: o.always, Later: o.later}
}

// Allows is Decide with no reason given.
func Allows(tx *state.Tx, ask Ask) bool { return firstObjection(tx, ask) == nil }

func firstObjection(tx *state.Tx, ask Ask) *objection {
	for i := 0; i < len(rules) && ask.Approval != Overridden; i++ {
		if o := rules[i](tx, ask); o != nil {
			return o
		}
	}
	return nil
}

// MostAllowed returns how many of the hosts or slices that are asked for would be allowed.
func MostAllowed(tx *state.Tx, ask Ask) int {
	most := ask.Count
	for _, rule := range rules {
		if o := rule(tx, ask); o != nil {
			most = min(most, o.most)
		}
	}
	return most
}

// NextAllowed returns a function for a search, which tries thousands of starts. That returns a start if the ask is allowed
// at it. Otherwise it returns a later one before which it is not, or Forever.
func NextAllowed(tx *state.Tx, ask Ask) func(start timeline.Time) timeline.Time {
	b, r := new(model.Booking), new(model.Request)
	return func(start timeline.Time) timeline.Time {
		if o := firstObjection(tx, ask.movedInto(b, r, start)); o != nil {
			return o.later
		}
		return start
	}
}
