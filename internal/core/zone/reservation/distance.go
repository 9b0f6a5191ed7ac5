package reservation

import (
	"cmp"

	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/core/planner"
	"github.com/berth/berth/internal/core/zone/calendar"
	"github.com/berth/berth/internal/core/zone/instance"
	"github.com/berth/berth/internal/core/zone/model"
	"github.com/berth/berth/internal/core/zone/state"
)

// underPolicy returns a reservation's booking with the shape that its policy promises, which healing then keeps.
func underPolicy(tx *state.Tx, r *model.Reservation, b *model.Booking) (*model.Booking, error) {
	terms := r.Placement
	if terms == nil {
		return b, nil
	}
	if err := cmp.Or(instance.CheckSize(terms, r.Machine, r.Count), calendar.UsePool(tx, b.Pool)); err != nil {
		return nil, err
	}
	switch p := tx.Calendars[b.Pool]; {
	case !terms.IsStrict() || p == nil:
		return b, nil
	case r.Slice.IsSet():
		return nil, instance.RefuseSliceDistance(terms)
	case !p.FitsWithin(terms.Within, r.Count):
		const why = "The policy keeps its hosts in one %s, and none in this zone has %d."
		return nil, problem.Invalid("resource.resourcePolicies", terms.Policy, why, terms.Within.Noun(), r.Count)
	case r.Deployment == model.Dense:
		return b, nil // its own shape is the ideal one
	}
	b = b.Clone()
	switch terms.Within {
	case model.OneSubBlock:
		b.Shape = planner.Shape{SubBlocks: 1, Blocks: 1}
	case model.OneBlock:
		b.Shape = planner.Shape{SubBlocks: r.Count, Blocks: 1}
	}
	return b, nil
}

// checkDistance refuses a reservation whose hosts have come to lie further apart than its policy allows. The planner knows no clusters.
func checkDistance(s *state.State, r *model.Reservation) error {
	if !r.Placement.IsStrict() {
		return nil
	}
	plan, level := s.BookingOf(r).Plan, r.Placement.Within
	for _, share := range plan {
		if level.Of(s.SubBlock(r.Pool(), share.SubBlock)) != level.Of(s.SubBlock(r.Pool(), plan[0].SubBlock)) {
			return instance.RefuseDistance(s, r.Placement, r.Count)
		}
	}
	return nil
}
