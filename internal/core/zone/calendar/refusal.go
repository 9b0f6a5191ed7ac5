package calendar

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/planner"
	"github.com/berth/berth/internal/core/zone/limits"
	"github.com/berth/berth/internal/core/zone/model"
	"github.com/berth/berth/internal/core/zone/state"
)

// PendingRefusal is a refusal for capacity or quota that does not yet say what would be granted instead.
// Working that out searches the calendar, so it waits until the zone's lock is free, and is
// skipped where nobody will read it. The Tx that refused must not change meanwhile.
type PendingRefusal struct {
	Summary *problem.Error
	Explain func(context.Context) (detail string, facts problem.Shortfall)
	// Fragmented means that enough hosts are free, but not where the booking needs them.
	Fragmented bool
	// Unmet is what was asked for, with the pool and the project. It has no count if that is not known.
	Unmet Unmet
	// later, if set, is the booking that explain finds a start for.
	later *StartQuery
}

// Unmet is hosts or slices that were refused.
type Unmet struct {
	Zone   string
	Holder model.Holder
	Pool   model.PoolID
	Slice  model.Slice
	Count  int
	Window timeline.Window
	Dense  bool
}

func unmet(tx *state.Tx, b *model.Booking, count int, w timeline.Window, dense bool) Unmet {
	return Unmet{tx.Name, b.Holder, b.Pool, b.Slice, count, w, dense}
}

// UnmetIn returns what a refusal was of, if it says.
func UnmetIn(refusal error) Unmet {
	if u, ok := errors.AsType[*PendingRefusal](refusal); ok {
		return u.Unmet
	}
	return Unmet{}
}

// QueryOf returns the booking that was refused for lack of room, with the decision that refused it, or nil.
func QueryOf(refusal error) (*StartQuery, *state.Tx) {
	if u, ok := errors.AsType[*PendingRefusal](refusal); ok && u.later != nil && u.Summary.Kind == problem.KindCapacity {
		return u.later, u.later.tx
	}
	return nil, nil
}

// Reworded returns a refusal that says only what the summary does. It is still of what the first was of, which may be nil.
func Reworded(refusal error, summary *problem.Error, asked Unmet) error {
	u := *cmp.Or(asPending(refusal), &PendingRefusal{})
	u.Summary, u.Unmet = summary, asked
	u.Explain = func(context.Context) (string, problem.Shortfall) {
		return summary.Detail, problem.Shortfall{Requested: asked.Count}
	}
	return &u
}

func asPending(err error) *PendingRefusal {
	u, _ := errors.AsType[*PendingRefusal](err)
	return u
}

func (u *PendingRefusal) Error() string { return u.Summary.Error() }

func (u *PendingRefusal) Unwrap() error { return u.Summary }

// NeedsExplaining reports whether Explain has anything to add to err.
func NeedsExplaining(err error) bool {
	_, ok := errors.AsType[*PendingRefusal](err)
	return ok
}

// Explain completes a decision's refusal with how many hosts would fit, and when all would.
// Any other error comes back as it is, and so does this one if ctx ends first.
func Explain(ctx context.Context, err error) error {
	u, ok := errors.AsType[*PendingRefusal](err)
	if !ok {
		return err
	}
	detail, facts := u.Explain(ctx)
	if ctx.Err() != nil {
		return u.Summary
	}
	whole := *u.Summary
	whole.Detail, whole.Shortfall = detail, &facts
	return &whole
}

// IsFragmented reports whether a refusal is for where the free hosts are, and not for how many.
func IsFragmented(refusal error) bool {
	u, ok := errors.AsType[*PendingRefusal](refusal)
	return ok && u.Fragmented
}

// OfferAsOf has a refusal look for its later start in the zone as it was at an earlier step.
func OfferAsOf(refusal error, earlier *state.Tx) {
	if u, ok := errors.AsType[*PendingRefusal](refusal); ok && u.later != nil {
		u.later.tx = earlier
	}
}

// refuse turns down an ask for more hosts or slices: for lack of room, or with the gate's refusal.
func refuse(tx *state.Tx, ask limits.Ask, wish Wish, overLimit error) error {
	b, w := ask.Booking, ask.Booking.Window.From(tx.Now)
	ask.Approval = limits.Approved // the offer is of what an operator could approve
	u := &PendingRefusal{Summary: problem.As(overLimit), later: NewStartQuery(tx, b.Holder.Project, b.Pool, ask.Count, w).Of(b.Slice)}
	u.later.Tenants, u.later.attachedGPUs, u.later.Dense = tx.TenantsOf(b), b.AttachedGPUs, wish.Dense || b.Shape != planner.Shape{}
	u.later.booker, u.Unmet = b.Booker, unmet(tx, b, ask.Count, w, u.later.Dense)
	u.later.drafts = wish.drafts
	if ask.Request != nil {
		u.later.AsRequest(ask.Request)
	}
	if overLimit == nil {
		u.Fragmented = !b.Slice.IsSet() && openForSale(tx, b) >= ask.Count
		u.Summary = NoRoom(tx.State, ReasonFor(u.Fragmented)+".")
	}
	u.Explain = func(ctx context.Context) (string, problem.Shortfall) {
		facts, lead := problem.Shortfall{Fragmented: u.Fragmented, Requested: ask.Count}, ""
		if b.Slice.IsSet() {
			lead = measureSlices(ctx, tx, ask, wish, &facts)
		} else {
			lead = measureHosts(ctx, tx, ask, wish, &facts)
		}
		if overLimit != nil {
			facts.Fragmented, lead = false, u.Summary.Detail
		}
		facts.Earliest = u.later.Earliest(ctx)
		closed := ""
		if overLimit == nil {
			closed = closedSentence(tx.State, b.Pool, model.Stay{Projects: b.Stay().Projects, Window: w}) + shareSentence(tx.State, b.Pool)
		}
		return fmt.Sprintf("%s %s%s %s", lead, fitSentence(facts, b, w), closed, OfferSentence(facts, b.Count() > 0)), facts
	}
	return u
}

// measureHosts fills in how many of the hosts would be granted, and returns what is in the way of the rest.
func measureHosts(ctx context.Context, tx *state.Tx, ask limits.Ask, wish Wish, facts *problem.Shortfall) string {
	b := ask.Booking
	p, req := tx.Calendars[b.Pool], requestWith(tx, b, ask.Count, wish)
	movable, avoid := cachedMovable(tx.State, b.Pool), avoiding(tx.State, b, tolerated(tx.State, b.Pool))
	facts.Fits = p.Most(ctx, avoid.limit(req), limits.MostAllowed(tx, ask), movable)
	if facts.Fragmented && tx.LastWorkEnd() > req.Window.Start {
		_, facts.Occupied = p.Admit(req, movable)
	}
	if facts.Occupied {
		facts.Fragmented = false
		return "Enough hosts are unbooked but they are occupied by other work:"
	}
	return ReasonFor(facts.Fragmented) + ":"
}

func measureSlices(ctx context.Context, tx *state.Tx, ask limits.Ask, wish Wish, facts *problem.Shortfall) string {
	room := tx.SlicesForSale(ask.Booking.Slice, ask.Booking.Window.From(tx.Now))[0]
	facts.Fits = planner.MostThatFit(ctx, 0, min(room, limits.MostAllowed(tx, ask)), func(count int) bool {
		return addSlices(tx.Fork(), ask.Booking.Clone(), count, wish)
	})
	if facts.Fragmented = room >= ask.Count; facts.Fragmented {
		return "Enough GPUs are free but they are fragmented, or occupied by other work."
	}
	return ReasonFor(false) + "."
}

// refuseExtension turns down a later end for b, and offers the latest that it could have.
func refuseExtension(tx *state.Tx, b *model.Booking, end timeline.Time) error {
	u := &PendingRefusal{Summary: NoRoom(tx.State, "The booking cannot be extended that far.")}
	u.Unmet = unmet(tx, b, b.Count(), timeline.Window{Start: b.Window.End, End: end}, false)
	u.Explain = func(ctx context.Context) (string, problem.Shortfall) {
		const lead = "The booking cannot be extended beyond %s, when its %s are promised to another."
		facts := problem.Shortfall{Requested: b.Count()}
		facts.LatestEnd = latestEnd(ctx, b.Window.End, min(end-1, timeline.Last), func(end timeline.Time) bool { return extend(tx.Fork(), b, end) })
		if c := closesDuring(tx.State, b, timeline.Window{Start: b.Window.End, End: facts.LatestEnd.Add(time.Second)}); c != nil {
			return fmt.Sprintf("The booking cannot be extended beyond %s, when some of its hosts are %s.", facts.LatestEnd, c.Kind.ForHolder()), facts
		}
		if b.Slice.IsSet() {
			return fmt.Sprintf(lead, facts.LatestEnd, "GPUs"), facts
		}
		extra := b.ExtensionWindow(end)
		forSale := tx.ForSale(b.Pool, extra)
		facts.Fragmented, facts.Fits = forSale >= b.Count(), min(keepableHosts(tx.State, b, extra, true), forSale, b.Count()-1)
		return fmt.Sprintf(lead+" %s: %s", facts.LatestEnd, "hosts", ReasonFor(facts.Fragmented), fitSentence(facts, b, extra)), facts
	}
	return u
}

// RefuseSpot turns down a spot instance, which needs a host that no booking and no other spot instance has.
func RefuseSpot(tx *state.Tx, b *model.Booking) error {
	if tx.Calendars[b.Pool] == nil {
		return noSuchPool(tx, b, 1)
	}
	u := &PendingRefusal{Summary: NoRoom(tx.State, ReasonFor(false)+".")}
	u.Explain = func(ctx context.Context) (string, problem.Shortfall) {
		facts := problem.Shortfall{Requested: 1, Earliest: EarliestSpot(ctx, tx, b.Pool, 1)}
		return soldOut(facts, b), facts
	}
	return u
}

func noSuchPool(tx *state.Tx, b *model.Booking, count int) error {
	facts := problem.Shortfall{Requested: count}
	refusal := NoRoom(tx.State, "The zone has no hosts of this type. "+soldOut(facts, b)+sliceHint(tx, b.MachineType()))
	refusal.Shortfall = &facts
	return refusal
}

// NoRoom is a refusal for capacity that offers nothing instead.
func NoRoom(s *state.State, detail string) *problem.Error {
	return &problem.Error{Kind: problem.KindCapacity, Subject: s.Name, Detail: detail}
}

func soldOut(facts problem.Shortfall, b *model.Booking) string {
	return fmt.Sprintf("%s: %s %s", ReasonFor(false), fitSentence(facts, b, b.Window), OfferSentence(facts, false))
}

// ReasonFor says why there is no room.
func ReasonFor(fragmented bool) string {
	if fragmented {
		return "Enough hosts are free but they are fragmented"
	}
	return "The pool is sold out"
}

func fitSentence(facts problem.Shortfall, b *model.Booking, w timeline.Window) string {
	until := "with no end"
	if w.End != timeline.Forever {
		until = "to " + w.End.Roughly()
	}
	requested := fmt.Sprintf("%d %s %ss", facts.Requested, b.MachineType(), b.Unit())
	return fmt.Sprintf("%d of the %s requested would fit from %s %s.", facts.Fits, requested, w.Start.Roughly(), until)
}

// OfferSentence gives the earliest start, for a new booking or for what was to be added to one.
func OfferSentence(facts problem.Shortfall, growing bool) string {
	if facts.Earliest == 0 {
		return "There is no later start at which all would fit."
	}
	offer := fmt.Sprintf("The earliest start at which all would fit is %s.", facts.Earliest)
	if growing {
		offer += " That is for a booking of their own."
	}
	return offer
}

// WithLatestEnd has a refusal of a later end offer the latest, after the one that is granted, that fits.
func WithLatestEnd(refusal error, granted, asked timeline.Time, fits func(end timeline.Time) bool) error {
	if u, ok := errors.AsType[*PendingRefusal](refusal); ok {
		explain := u.Explain
		u.Explain = func(ctx context.Context) (string, problem.Shortfall) {
			detail, facts := explain(ctx)
			facts.LatestEnd = latestEnd(ctx, granted, asked-1, fits)
			return fmt.Sprintf("The booking cannot be extended beyond %s. %s", facts.LatestEnd, detail), facts
		}
	}
	return refusal
}

// shareSentence tells of the part of a pool that is left to the batch queue, if there is one.
func shareSentence(s *state.State, pool model.PoolID) string {
	if queue := s.Settings(pool).Spares.QueuePercent; queue > 0 {
		return fmt.Sprintf(" At most %d%% of the pool can be booked at a time.", 100-queue)
	}
	return ""
}
