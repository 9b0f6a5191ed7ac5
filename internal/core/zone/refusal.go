package zone

import (
	"context"
	"errors"
	"fmt"
	"time"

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

// laterBooking returns the booking for which a refusal will offer a start, for the caller to adjust, or nil.
func laterBooking(refusal error) *startQuery {
	if u, ok := errors.AsType[*unexplained](refusal); ok {
		return u.later
	}
	return nil
}

// refuse turns down a request for more hosts for b: for lack of room, or with the given refusal for quota.
func (tx *Tx) refuse(b *model.Booking, req planner.Request, overQuota error) error {
	p, w := tx.pools[b.Pool], b.Window.From(tx.Now)
	project := b.Holder.Project
	fragmented := overQuota == nil && p.ForSale(req.Window) >= req.Count
	u := &unexplained{summary: problem.As(overQuota), fragmented: fragmented}
	u.later = tx.newStartQuery(project, b.Pool, req.Count, w)
	u.later.tenants, u.later.gpus = tx.TenantsOf(b), tx.gpusOf(b)
	u.later.dense = req.Shape != planner.Shape{}
	lead := reasonFor(fragmented) + ":"
	if overQuota == nil {
		u.summary = tx.noRoom(reasonFor(fragmented) + ".")
	} else {
		lead = u.summary.Detail
	}
	u.explain = func(ctx context.Context) (string, problem.Shortfall) {
		facts := problem.Shortfall{Fragmented: fragmented, Requested: req.Count}
		movable, avoid := tx.cachedMovable(b.Pool), tx.avoid(b, tx.tolerated(b.Pool))
		if fragmented && avoid.most < timedWork && tx.lastWorkEnd() > w.Start {
			_, facts.Occupied = p.Admit(req, movable)
		}
		if facts.Occupied {
			facts.Fragmented, lead = false, "Enough hosts are unbooked but they are occupied by other work:"
		}
		facts.Fits = p.Most(ctx, avoid.limit(req), tx.allowed(tx.quotaFor(project, b.Pool, b.Slice), tx.gpusOf(b), w), movable)
		facts.Earliest = u.later.earliest(ctx)
		return fmt.Sprintf("%s %s %s", lead, fitSentence(facts, b, w), offerSentence(facts, len(req.Held) > 0)), facts
	}
	return u
}

// refuseExtension turns down a later end for b, and offers the latest that it could have.
func (tx *Tx) refuseExtension(b *model.Booking, end timeline.Time) error {
	p, extra := tx.pools[b.Pool], b.ExtensionWindow(end)
	u := &unexplained{summary: tx.noRoom("The booking cannot be extended that far.")}
	u.explain = func(ctx context.Context) (string, problem.Shortfall) {
		movable := tx.cachedMovable(b.Pool)
		facts := problem.Shortfall{
			Fragmented: p.ForSale(extra) >= b.Count(),
			Requested:  b.Count(),
			Fits:       min(tx.keepableHosts(b, extra, true), p.ForSale(extra), b.Count()-1),
		}
		facts.LatestEnd = latestEnd(ctx, b.Window.End, min(end-1, timeline.Last), func(end timeline.Time) bool {
			return tx.canExtend(b, end, movable)
		})
		lead := fmt.Sprintf("The booking cannot be extended beyond %s, when its hosts are promised to another.", facts.LatestEnd)
		return fmt.Sprintf("%s %s: %s", lead, reasonFor(facts.Fragmented), fitSentence(facts, b, extra)), facts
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

func roughly(t timeline.Time) string { return t.Std().Format(time.RFC3339) }

func reasonFor(fragmented bool) string {
	if fragmented {
		return "Enough hosts are free but they are fragmented"
	}
	return "The pool is sold out"
}

func fitSentence(facts problem.Shortfall, b *model.Booking, w timeline.Window) string {
	until := "with no end"
	if w.End != timeline.Forever {
		until = "to " + roughly(w.End)
	}
	requested := fmt.Sprintf("%d %s %ss", facts.Requested, b.MachineType(), b.Unit())
	return fmt.Sprintf("%d of the %s requested would fit from %s %s.", facts.Fits, requested, roughly(w.Start), until)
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
