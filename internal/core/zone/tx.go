package zone

import (
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/berth/berth/internal/base/record"
	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/catalog"
	"github.com/berth/berth/internal/core/zone/model"
)

// Env is all that a decision may know of the world outside its zone.
type Env struct {
	Now timeline.Time
	// Caller is the member who asks. It is empty for the clock.
	Caller string
	// Seed starts the stream of ids for new resources.
	Seed    uint64
	Catalog catalog.Catalog
	// Limits returns a project's quota and policy. Nil limits nothing.
	Limits func(project string) Limits
	// HasProject reports whether a project exists. With nil, all do.
	HasProject func(project string) bool
	// CheckConsumer refuses a project that the owner may not share with. Nil refuses none.
	CheckConsumer func(owner, consumer string) error
	// InventPools makes a pool appear when it is first used.
	InventPools bool
	Rules       Rules
	// Starts, unless it is nil, lets a decision stop for a search. See NeedsSearch.
	Starts Starts
}

// Tx is a zone in the middle of a decision. It reads as the state so far.
type Tx struct {
	*State
	// before is the state that the decision began with.
	before *State
	env    Env
	ids    record.IDs
	log    record.Log
	clock  timerCount
	// poolsToHeal holds the pools where capacity failed or came back.
	poolsToHeal map[model.PoolID]bool
	// placements counts the work of re-packing, which one decision may not do without end.
	placements int
	// searchEffort does the same for searches for a start.
	searchEffort int
	// onDemand counts the instances that have been given bookings of their own.
	onDemand int
	// batch and placing are the instances that are being given hosts, and the one whose booking is being made.
	batch   batch
	placing *model.Instance
	// unbooked is the reservation of the last request that was refused.
	unbooked *model.Reservation
	// freed holds the room that the waitlist has yet to be offered.
	freed map[model.PoolID]freedRoom
	// fullOfSpots counts, by pool, the sub-blocks at its far end that have no room for a spot instance.
	fullOfSpots map[model.PoolID]int
	// staleReservations holds the keys of those whose reminders, loan or idle timer may be out of date.
	staleReservations []string
	stale             staleCarriers
	// staleBorrowers holds the projects whose budgets have changed under what they borrow.
	staleBorrowers map[string]bool
	// fleetChanged means that a sub-block has been stored.
	fleetChanged bool
	warnings     []string
}

// Begin starts a decision. Timers that are due by env.Now must have been run.
func (s *State) Begin(env Env) *Tx {
	tx := &Tx{
		State: s.clone(), before: s, env: env, ids: record.IDs(env.Seed),
		poolsToHeal: map[model.PoolID]bool{}, fullOfSpots: map[model.PoolID]int{},
	}
	tx.Now = max(s.Now, env.Now)
	return tx
}

// snapshot returns a copy of the decision so far, which its later steps do not change.
func (tx *Tx) snapshot() *Tx {
	frozen := tx.Begin(tx.env)
	tx.owner = new(timeline.Owner)
	return frozen
}

// scratch returns a copy of the decision so far, to try its next step on. The decision must not go on meanwhile.
func (tx *Tx) scratch() *Tx {
	trial := tx.Begin(tx.env)
	trial.ids, trial.placements, trial.searchEffort = tx.ids, tx.placements, tx.searchEffort
	return trial
}

// ifPossible takes a step that can fail half way, if a trial shows that it will not.
func (tx *Tx) ifPossible(step func(*Tx) bool) bool {
	if trial := tx.scratch(); !step(trial) {
		tx.placements = trial.placements
		return false
	}
	return step(tx)
}

// Finish runs what the decision has set off, and returns the new state with the
// changes that lead to it. The Tx must not be used for further decisions.
func (tx *Tx) Finish() (*State, []record.Change) {
	tx.settle()
	if tx.fleetChanged {
		tx.recordFailures()
	}
	return tx.State, tx.log.Changes()
}

func (tx *Tx) settle() {
	for tx.runDue(); len(tx.poolsToHeal)+len(tx.freed)+len(tx.staleReservations)+len(tx.staleBorrowers) > 0 || tx.stale.any(); tx.runDue() {
		tx.tendCarriers()
		for _, pool := range slices.Sorted(maps.Keys(tx.poolsToHeal)) {
			tx.healPool(pool)
			delete(tx.poolsToHeal, pool)
		}
		if tx.tendCarriers(); len(tx.poolsToHeal) > 0 {
			continue // a promise comes before anyone who waits
		}
		tx.serveWaitlist()
		tx.updateReservations()
		tx.reviewStaleBorrowers()
	}
}

// updateReservations brings what follows from a running reservation's use up to date.
func (tx *Tx) updateReservations() {
	keys := tx.staleReservations
	tx.staleReservations = nil
	slices.Sort(keys)
	for _, key := range slices.Compact(keys) {
		tx.updateLoan(key)
		tx.updateReminders(key)
		tx.updateIdleTimer(key)
		if r := tx.reservations.Get(key); r != nil && tx.BookingOf(r).Loosened && tx.tighten(r.Pool()) {
			tx.poolsToHeal[r.Pool()] = true
		}
	}
}

func (tx *Tx) put(r record.Record)    { tx.change(record.Put(r)) }
func (tx *Tx) delete(r record.Record) { tx.change(record.Delete(r)) }

func (tx *Tx) change(changes ...record.Change) {
	tx.apply(changes)
	for _, c := range changes {
		tx.log.Add(c)
		tx.staleReservations = appendReservationKey(appendReservationKey(tx.staleReservations, c.Old), c.New)
		tx.fleetChanged = tx.fleetChanged || c.Kind == model.SubBlockKind
		if !tx.waitlist.Empty() {
			tx.noteFreed(c)
			tx.noteRoomToLaunch(c)
		}
		tx.noteBudgets(c)
		if c.Kind == model.BookingKind {
			tx.keepSpending(c)
		}
		tx.noteCarriers(c)
		if tx.idleTimers.Len() > 0 {
			tx.noteIdleTimers(c)
		}
	}
}

// Warnings returns what the decision means for running work and for a project's budget, in sentences for whoever asked for it.
func (tx *Tx) Warnings(project string) []string {
	tx.warnOfLowBudget(project)
	return tx.warnings
}

func (tx *Tx) warnf(format string, args ...any) {
	const most = 10
	if warning := fmt.Sprintf(format, args...); len(tx.warnings) < most && !slices.Contains(tx.warnings, warning) {
		tx.warnings = append(tx.warnings, warning)
	}
}

func (tx *Tx) newMeta(project, name, description string) record.Meta {
	return record.Meta{Project: project, Name: name, ID: tx.ids.Next(), Created: tx.Now, Description: description}
}

// Move is a booking that a decision has given another plan, or other hosts.
type Move struct {
	From, To *model.Booking
}

// Moves runs what the decision has set off, and returns the bookings that it has
// moved, other than that of res, which may be nil.
func (tx *Tx) Moves(res *model.Reservation) []Move {
	tx.settle()
	var moves []Move
	for _, c := range tx.log.Changes() {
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
