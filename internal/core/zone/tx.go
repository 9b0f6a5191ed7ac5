package zone

import (
	"errors"
	"fmt"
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
	effort effort

	ids      record.IDs
	journal  record.Journal
	warnings []string
	react    func(*Tx)
}

// effort counts the work that one decision may not do without end: placements to re-pack, and to search for a start.
type effort struct{ placements, search int }

// newTx starts a decision. React must bring all that follows from its changes up to date.
func (s *State) newTx(env Env, react func(*Tx)) *Tx {
	tx := &Tx{State: s.clone(), before: s, env: env, ids: record.IDs(env.Seed), react: react}
	tx.Now = max(s.Now, env.Now)
	return tx
}

// fork returns a copy of the decision so far, with none of its effort spent. Neither's later steps change the other.
func (tx *Tx) fork() *Tx {
	copied := *tx
	copied.State, copied.effort, copied.journal, copied.warnings = tx.clone(), effort{}, tx.journal.Fork(), slices.Clone(tx.warnings)
	tx.owner = new(timeline.Owner)
	return &copied
}

// try takes a step that can fail half way. If it fails, only its effort is spent.
func (tx *Tx) try(step func(*Tx) error) error {
	trial := tx.fork()
	trial.effort = tx.effort
	err := step(trial)
	if tx.effort = trial.effort; err == nil {
		tx.State, tx.ids, tx.warnings = trial.State, trial.ids, trial.warnings
		tx.journal.Adopt(trial.journal)
	}
	return err
}

var errFailed = errors.New("the step has failed")

// succeeds is try for a step that has no reason to give.
func (tx *Tx) succeeds(step func(*Tx) bool) bool {
	return nil == tx.try(func(trial *Tx) error {
		if !step(trial) {
			return errFailed
		}
		return nil
	})
}

// settle runs what the decision has set off so far.
func (tx *Tx) settle() { tx.react(tx) }

// Finish settles the decision, and returns the new state with the changes that lead to it. The Tx must not be used for further decisions.
func (tx *Tx) Finish() (*State, []record.Change) {
	tx.settle()
	return tx.State, record.Differing(tx.changes())
}

// changes returns each record that the decision has touched, as it first was and as it now is.
func (tx *Tx) changes() []record.Change { return tx.journal.Since(0) }

// unread is changes for those since a reactor last asked.
func (tx *Tx) unread(reactor string) []record.Change { return tx.journal.Unread(reactor) }

// steps returns how many changes have been made. It only ever grows.
func (tx *Tx) steps() int { return tx.journal.Len() }

func (tx *Tx) put(r record.Record)    { tx.change(record.Put(r)) }
func (tx *Tx) delete(r record.Record) { tx.change(record.Delete(r)) }

func (tx *Tx) change(changes ...record.Change) {
	tx.apply(changes)
	tx.journal.Add(changes)
	for _, c := range changes {
		if c.Kind == model.BookingKind {
			tx.keepSpending(c)
		}
	}
}

// quietly takes a step that is made for others. The caller is not told what it means to them, nor kept waiting for their searches.
func (tx *Tx) quietly(step func()) {
	warnings, starts := tx.warnings, tx.env.Starts
	tx.warnings, tx.env.Starts = nil, nil
	step()
	tx.warnings, tx.env.Starts = warnings, starts
}

// newID returns the id of a new resource. It is random, so nothing may be ordered by it.
func (tx *Tx) newID() uint64 { return tx.ids.Next() }

// newBookingID draws nothing from the stream of ids, so a sandbox's resources get the same ones however many bookings are tried.
func (tx *Tx) newBookingID(holder model.Holder) model.BookingID {
	return model.BookingID(record.DerivedID(uint64(tx.ids), holder.String()))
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
	for _, c := range tx.changes() {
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
