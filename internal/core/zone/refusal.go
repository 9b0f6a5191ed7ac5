package zone

import (
	"context"
	"errors"
	"fmt"

	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/planner"
	"github.com/berth/berth/internal/core/zone/model"
)

// unexplained is a refusal for capacity or quota that does not yet say what would be granted instead.
// Working that out searches the calendar, so it waits until the zone's lock is free, and is
// skipped where nobody will read it. The Tx that refused must not change meanwhile.
type unexplained struct {
	summary *problem.Error
	explain func(context.Context) (detail string, facts problem.Shortfall)
	// fragmented means that enough hosts are free, but not where the booking needs them.
	fragmented bool
	// later, if set, is the booking that explain finds a start for.
	later *startQuery
}

func (u *unexplained) Error() string { return u.summary.Error() }
func (u *unexplained) Unwrap() error { return u.summary }

// NeedsExplaining reports whether Explain has anything to add to err.
func NeedsExplaining(err error) bool {
	_, ok := errors.AsType[*unexplained](err)
	return ok
}

// Explain completes a decision's refusal with how many hosts would fit, and when all would.
// Any other error comes back as it is, and so does this one if ctx ends first.
func Explain(ctx context.Context, err error) error {
	u, ok := errors.AsType[*unexplained](err)
	if !ok {
		return err
	}
	detail, facts := u.explain(ctx)
	if ctx.Err() != nil {
		return u.summary
	}
	whole := *u.summary
	whole.Detail, whole.Shortfall = detail, &facts
	return &whole
}

// isFragmented reports whether a refusal is for where the free hosts are, and not for how many.
func isFragmented(refusal error) bool {
	u, ok := errors.AsType[*unexplained](refusal)
	return ok && u.fragmented
}

// offerAsOf has a refusal look for its later start in the zone as it was at an earlier step.
func offerAsOf(refusal error, earlier *Tx) {
	if u, ok := errors.AsType[*unexplained](refusal); ok && u.later != nil {
		u.later.tx = earlier
	}
}

// refuse turns down an ask for more hosts or slices: for lack of room, or with the gate's refusal.
func (tx *Tx) refuse(ask Ask, wish Wish, overLimit error) error {
	b, w := ask.Booking, ask.Booking.Window.From(tx.Now)
	ask.Approval = Approved // the offer is of what an operator could approve
	u := &unexplained{summary: problem.As(overLimit), later: tx.newStartQuery(b.Holder.Project, b.Pool, ask.Count, w).of(b.Slice)}
	u.later.tenants, u.later.attachedGPUs, u.later.dense = tx.TenantsOf(b), b.AttachedGPUs, wish.Dense || b.Shape != planner.Shape{}
	if ask.Request != nil {
		u.later.asRequest(ask.Request)
	}
	if overLimit == nil {
		u.fragmented = !b.Slice.IsSet() && tx.pools[b.Pool].ForSale(b.Occupied().From(tx.Now)) >= ask.Count
		u.summary = tx.noRoom(reasonFor(u.fragmented) + ".")
	}
	u.explain = func(ctx context.Context) (string, problem.Shortfall) {
		facts, measure := problem.Shortfall{Fragmented: u.fragmented, Requested: ask.Count}, measureHosts
		if b.Slice.IsSet() {
			measure = measureSlices
		}
		lead := measure(ctx, tx, ask, wish, &facts)
		if overLimit != nil {
			facts.Fragmented, lead = false, u.summary.Detail
		}
		facts.Earliest = u.later.earliest(ctx)
		return fmt.Sprintf("%s %s %s", lead, fitSentence(facts, b, w), offerSentence(facts, b.Count() > 0)), facts
	}
	return u
}

// measureHosts fills in how many of the hosts would be granted, and returns what is in the way of the rest.
func measureHosts(ctx context.Context, tx *Tx, ask Ask, wish Wish, facts *problem.Shortfall) string {
	b := ask.Booking
	p, req := tx.pools[b.Pool], tx.requestWith(b, ask.Count, wish)
	movable, avoid := tx.cachedMovable(b.Pool), tx.avoid(b, tx.tolerated(b.Pool))
	facts.Fits = p.Most(ctx, avoid.limit(req), tx.mostAllowed(ask), movable)
	if facts.Fragmented && avoid.most < timedWork && tx.lastWorkEnd() > req.Window.Start {
		_, facts.Occupied = p.Admit(req, movable)
	}
	if facts.Occupied {
		facts.Fragmented = false
		return "Enough hosts are unbooked but they are occupied by other work:"
	}
	return reasonFor(facts.Fragmented) + ":"
}

func measureSlices(ctx context.Context, tx *Tx, ask Ask, wish Wish, facts *problem.Shortfall) string {
	room := tx.SlicesForSale(ask.Booking.Slice, ask.Booking.Window.From(tx.Now))[0]
	facts.Fits = mostThatFit(ctx, min(room, tx.mostAllowed(ask)), func(count int) bool {
		return tx.fork().addSlices(ask.Booking.Clone(), count, wish)
	})
	if facts.Fragmented = room >= ask.Count; facts.Fragmented {
		return "Enough GPUs are free but they are fragmented, or occupied by other work."
	}
	return reasonFor(false) + "."
}

// refuseExtension turns down a later end for b, and offers the latest that it could have.
func (tx *Tx) refuseExtension(b *model.Booking, end timeline.Time) error {
	u := &unexplained{summary: tx.noRoom("The booking cannot be extended that far.")}
	u.explain = func(ctx context.Context) (string, problem.Shortfall) {
		const lead = "The booking cannot be extended beyond %s, when its %s are promised to another."
		facts := problem.Shortfall{Requested: b.Count()}
		facts.LatestEnd = latestEnd(ctx, b.Window.End, min(end-1, timeline.Last), func(end timeline.Time) bool { return tx.fork().extend(b, end) })
		if b.Slice.IsSet() {
			return fmt.Sprintf(lead, facts.LatestEnd, "GPUs"), facts
		}
		extra := b.ExtensionWindow(end)
		forSale := tx.ForSale(b.Pool, extra)
		facts.Fragmented, facts.Fits = forSale >= b.Count(), min(tx.keepableHosts(b, extra, true), forSale, b.Count()-1)
		return fmt.Sprintf(lead+" %s: %s", facts.LatestEnd, "hosts", reasonFor(facts.Fragmented), fitSentence(facts, b, extra)), facts
	}
	return u
}

// refuseSpot turns down a spot instance, which needs a host that no booking and no other spot instance has.
func (tx *Tx) refuseSpot(b *model.Booking) error {
	if tx.pools[b.Pool] == nil {
		return tx.noSuchPool(b, 1)
	}
	u := &unexplained{summary: tx.noRoom(reasonFor(false) + ".")}
	u.explain = func(ctx context.Context) (string, problem.Shortfall) {
		facts := problem.Shortfall{Requested: 1, Earliest: tx.earliestSpot(ctx, b.Pool, 1)}
		return soldOut(facts, b), facts
	}
	return u
}

func (tx *Tx) noSuchPool(b *model.Booking, count int) error {
	facts := problem.Shortfall{Requested: count}
	refusal := tx.noRoom("The zone has no hosts of this type. " + soldOut(facts, b) + tx.sliceHint(b.MachineType()))
	refusal.Shortfall = &facts
	return refusal
}

func (s *State) noRoom(detail string) *problem.Error {
	return &problem.Error{Kind: problem.KindCapacity, Subject: s.Name, Detail: detail}
}

func soldOut(facts problem.Shortfall, b *model.Booking) string {
	return fmt.Sprintf("%s: %s %s", reasonFor(false), fitSentence(facts, b, b.Window), offerSentence(facts, false))
}

func reasonFor(fragmented bool) string {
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

// offerSentence gives the earliest start, for a new booking or for what was to be added to one.
func offerSentence(facts problem.Shortfall, growing bool) string {
	if facts.Earliest == 0 {
		return "There is no later start at which all would fit."
	}
	offer := fmt.Sprintf("The earliest start at which all would fit is %s.", facts.Earliest)
	if growing {
		offer += " That is for a booking of their own."
	}
	return offer
}

// withLatestEnd has a refusal of a later end offer the latest, after the one that is granted, that fits.
func withLatestEnd(refusal error, granted, asked timeline.Time, fits func(end timeline.Time) bool) error {
	if u, ok := errors.AsType[*unexplained](refusal); ok {
		explain := u.explain
		u.explain = func(ctx context.Context) (string, problem.Shortfall) {
			detail, facts := explain(ctx)
			facts.LatestEnd = latestEnd(ctx, granted, asked-1, fits)
			return fmt.Sprintf("The booking cannot be extended beyond %s. %s", facts.LatestEnd, detail), facts
		}
	}
	return refusal
}
