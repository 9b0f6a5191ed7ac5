package calendar

import (
	"cmp"
	"reflect"

	"github.com/berth/berth/internal/base/bit"
	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/planner"
	"github.com/berth/berth/internal/core/zone/limits"
	"github.com/berth/berth/internal/core/zone/model"
	"github.com/berth/berth/internal/core/zone/state"
)

// MaxPlacements bounds the re-packing that one decision may start, however many
// bookings it makes.
const MaxPlacements = 4 * planner.MaxPlacements

// NewBooking returns a booking with no hosts yet, under the pool's settings.
func NewBooking(tx *state.Tx, holder model.Holder, pool model.PoolID, w timeline.Window) *model.Booking {
	settings := tx.Settings(pool)
	return &model.Booking{
		ID: tx.NewBookingID(holder), Holder: holder, Pool: pool, Window: w,
		Turnaround: settings.Turnaround, PaidTurnaround: settings.Turnaround,
		Stage: model.Planned, NameAt: w.Start.Add(-settings.NameAhead()),
	}
}

// Wish is where a booking's added hosts should lie.
type Wish struct {
	Dense bool
	// Prefer holds hosts, or only sub-blocks, to take if it can.
	Prefer []model.Slot
	// Within, if set, chooses the only sub-blocks that will do.
	Within func(*model.SubBlock) bool
	// drafts, if set, keeps the work of a failed re-pack for the searches that explain the refusal.
	drafts planner.Drafts
}

// Book adds hosts, or slices, to a booking, which may be new, and stores it. If it fails, it has booked nothing.
func Book(tx *state.Tx, ask limits.Ask, wish Wish) (*model.Booking, error) {
	b := ask.Booking
	if b.Slice.IsSet() && (tx.Calendars[b.Pool] == nil || !tx.Settings(b.Pool).Slices) {
		return nil, problem.New(problem.KindState, "Zone %s no longer sells slices of %s.", tx.Name, b.Pool)
	}
	if err := UsePool(tx, b.Pool); err != nil {
		return nil, err
	}
	add := addSlices
	if !b.Slice.IsSet() {
		add, wish.drafts = addHosts, planner.Drafts{}
	}
	switch verdict := limits.Decide(tx, ask); {
	case verdict.Negotiable && tx.Calendars[b.Pool] != nil:
		return nil, refuse(tx, ask, wish, verdict.Refusal)
	case verdict.Refusal != nil:
		return nil, verdict.Refusal
	case tx.Calendars[b.Pool] == nil:
		return nil, noSuchPool(tx, b, ask.Count)
	}
	if !add(tx, Allowed(ask), ask.Count, wish) {
		return nil, refuse(tx, ask, wish, nil)
	}
	b = state.Bookings.In(tx).Get(b.Key())
	warnIfObstructed(tx, b)
	warnOfMaintenance(tx, b)
	return b, nil
}

// Allowed returns the booking of an ask that has passed the gate, with a note of what no operator has seen.
func Allowed(ask limits.Ask) *model.Booking {
	b := ask.Booking.Clone()
	switch {
	case ask.Approval != limits.Unapproved:
	case ask.Way == limits.ForExtension:
		b.Unreviewed.From = cmp.Or(b.Unreviewed.From, b.Window.End)
	default:
		b.Unreviewed.Count += ask.Count
	}
	return b
}

func addHosts(tx *state.Tx, b *model.Booking, count int, wish Wish) bool {
	req := requestWith(tx, b, count, wish)
	grant, ok := admit(tx, b, tx.TenantsOf(b), req)
	if ok {
		b.Shape = req.Shape
		applyGrant(tx, b, grant, wish.Prefer)
	}
	return ok
}

// requestWith is PlannerRequest with a wish.
func requestWith(tx *state.Tx, b *model.Booking, count int, wish Wish) planner.Request {
	req := Confine(tx.State, b.Pool, PlannerRequest(tx, b, count, wish.Prefer), wish.Within)
	req.Drafts = wish.drafts
	if wish.Dense {
		req.Shape, req.Prefer = tx.Calendars[b.Pool].GrownShape(req.Held, count), nil
	}
	return req
}

// BookHost is Book for one very host, which nothing else may need.
func BookHost(tx *state.Tx, ask limits.Ask, at model.Slot) (*model.Booking, error) {
	b, p := ask.Booking, tx.Calendars[ask.Booking.Pool]
	if err := limits.Decide(tx, ask).Refusal; err != nil {
		return nil, err
	}
	grant, ok := p.Pin(planner.Plan{{SubBlock: p.IndexOf[at.SubBlock], Count: 1}}, b.Occupied(), nil)
	if !ok || !isFreeFor(tx, b, at) {
		return nil, NoRoom(tx.State, "The host is promised to another.")
	}
	return applyGrant(tx, Allowed(ask), grant, []model.Slot{at}), nil
}

// admit finds room for a request on b's behalf, and changes nothing but the count of placements.
func admit(tx *state.Tx, b *model.Booking, tenants model.Tenants, req planner.Request) (planner.Grant, bool) {
	p := tx.Calendars[b.Pool]
	grant, ok := placeClear(tx, avoidance{state: tx.State, booking: b, tenants: tenants}, req, func(req planner.Request, repack bool) (planner.Grant, bool) {
		if !repack {
			return p.Admit(req, nil)
		}
		return p.Admit(req, Movable(tx, b.Pool))
	})
	tx.Effort.Placements += grant.Placements
	return grant, ok
}

// PlannerRequest returns the planner's request for count more hosts for b.
func PlannerRequest(tx *state.Tx, b *model.Booking, count int, prefer []model.Slot) planner.Request {
	return keepOpen(tx.State, b, false, requestFor(tx, b, count, prefer))
}

// requestFor is PlannerRequest with no regard to closures and maintenance.
func requestFor(tx *state.Tx, b *model.Booking, count int, prefer []model.Slot) planner.Request {
	p := tx.Calendars[b.Pool]
	req := planner.Request{Count: count, Window: b.Occupied().From(tx.Now), Shape: b.Shape, Held: tx.PlanOf(b.Pool, b.Prune().Plan)}
	for _, s := range prefer {
		req.Prefer = append(req.Prefer, planner.Share{SubBlock: p.IndexOf[s.SubBlock], Count: 1})
	}
	// With a lead time, hosts have names in the future, and counts alone could
	// promise a booking one host for its first half and another for its second.
	if lead := tx.Settings(b.Pool).NameAhead(); lead > 0 {
		req.Limit = func(index int, w timeline.Window) int {
			if w.Start > tx.Now.Add(lead) {
				return state.MaxSubBlockHosts
			}
			return len(tx.FreeHosts(tx.SubBlock(b.Pool, p.Names[index]), w))
		}
	}
	if in := state.Instances.In(tx).Get(b.Holder.Key()); in != nil && b.Holder.Kind == model.InstanceHolder {
		return Confine(tx.State, b.Pool, req, tx.AreaOf(in))
	}
	return req
}

// Confine keeps a request to the chosen sub-blocks. Nil chooses all.
func Confine(s *state.State, pool model.PoolID, req planner.Request, chosen func(*model.SubBlock) bool) planner.Request {
	if chosen == nil {
		return req
	}
	names := s.Calendars[pool].Names
	return limited(req, func(index int, _ timeline.Window) int {
		return state.MaxSubBlockHosts * bit.Of(chosen(s.SubBlock(pool, names[index])))
	})
}

// limited returns a request with one more limit, which is asked once for each sub-block and window. The zone must not change while it is used.
func limited(req planner.Request, limit func(index int, w timeline.Window) int) planner.Request {
	earlier, window, known := req.Limit, req.Window, map[int]int{}
	req.Limit = func(index int, w timeline.Window) int {
		if w != window {
			window = w
			clear(known)
		}
		most, asked := known[index]
		if !asked {
			if most = limit(index, w); earlier != nil && most > 0 {
				most = min(most, earlier(index, w))
			}
			known[index] = most
		}
		return most
	}
	return req
}

// Movable lists the planned bookings of a block, or is nil once this decision has re-packed enough.
func Movable(tx *state.Tx, pool model.PoolID) planner.Movable {
	if tx.Effort.Placements >= MaxPlacements {
		return nil
	}
	return func(block int, after timeline.Time) []planner.Booking { return plannedIn(tx.State, pool, block, after) }
}

// plannedIn returns a block's planned bookings that end after a time.
func plannedIn(s *state.State, pool model.PoolID, block int, after timeline.Time) []planner.Booking {
	const usual = 128
	p, bookings, seen := s.Calendars[pool], make([]planner.Booking, 0, usual), make(map[*model.Booking]bool, usual)
	first, end := p.SubBlocksOf(block)
	interrupted, lastWorkEnd := s.IsInterrupted(pool), s.LastWorkEnd()
	for _, name := range p.Names[first:end] {
		for b := range s.Index.BookingsOn.Under(model.SubBlockKey(pool, name) + state.Sep) {
			if b.Stage == model.Planned && b.Occupied().End > after && !seen[b] {
				seen[b] = true
				movable := planner.Booking{ID: b.Key(), Window: b.Occupied(), Shape: b.Shape, Plan: s.PlanOf(pool, b.Plan)}
				if interrupted || b.Window.Start < lastWorkEnd {
					movable.Limit = limitWhenMoved(s, b)
				}
				bookings = append(bookings, movable)
			}
		}
	}
	return bookings
}

// applyGrant makes the moves, adds the plan to b, and takes b as far as the clock has come.
func applyGrant(tx *state.Tx, b *model.Booking, grant planner.Grant, prefer []model.Slot) *model.Booking {
	applyMoves(tx, grant.Moves)
	b = withPlan(tx, b, grant.Plan).Prune()
	if b.NameAt <= tx.Now {
		b = withNames(tx, b, prefer)
	}
	if b.Window.Start <= tx.Now {
		b = Started(tx, b)
	}
	tx.Put(b)
	return b
}

func applyMoves(tx *state.Tx, moves []planner.Booking) {
	for _, m := range moves {
		b := state.Bookings.In(tx).Get(m.ID).Clone()
		b.Plan = nil
		tx.Put(withPlan(tx, b, m.Plan))
	}
}

func withPlan(tx *state.Tx, b *model.Booking, plan planner.Plan) *model.Booking {
	b = b.Clone()
	p, held := tx.Calendars[b.Pool], make(map[string]int, len(b.Plan))
	for i, share := range b.Plan {
		held[share.SubBlock] = i
	}
	for _, add := range plan {
		if i, ok := held[p.Names[add.SubBlock]]; ok {
			b.Plan[i].Count += add.Count
		} else {
			b.Plan = append(b.Plan, model.Share{SubBlock: p.Names[add.SubBlock], Count: add.Count})
		}
	}
	return b
}

// Move is a booking that a decision has given another plan, or other hosts.
type Move struct {
	From, To *model.Booking
}

// Moves runs what the decision has set off, and returns the bookings that it has
// moved, other than that of res, which may be nil.
func Moves(tx *state.Tx, res *model.Reservation) []Move {
	tx.Settle()
	var moves []Move
	for _, c := range tx.Changes() {
		from, _ := c.Old.(*model.Booking)
		to, _ := c.New.(*model.Booking)
		if from == nil || to == nil || to.IsCarrier() || res != nil && to.Holder == res.Holder() {
			continue
		}
		if from.Stage == to.Stage && !reflect.DeepEqual(from.Plan, to.Plan) {
			moves = append(moves, Move{from, to})
		}
	}
	return moves
}
