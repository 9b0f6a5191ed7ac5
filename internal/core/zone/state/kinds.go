package state

import (
	"iter"

	"github.com/berth/berth/internal/base/record"
	"github.com/berth/berth/internal/core/zone/model"
)

// The kinds of record that a zone stores. Each is registered with what indexes it and what says when it is due, where it has those.
var (
	SubBlocks        = register((*State).indexSubBlock, subBlockTimer)
	Settings         = register((*State).indexSettings, nil)
	Bookings         = register((*State).reindexBooking, BookingTimer)
	Reservations     = register(each((*State).indexReservation), nil)
	Requests         = register(each((*State).indexRequest), requestTimer)
	Instances        = register(each((*State).indexInstance), instanceTimer)
	Reminders        = register(each((*State).indexReminders), reminderTimer)
	GuestConfigs     = register(each((*State).indexGuestConfig), nil)
	HostWork         = register(each((*State).indexHostWork), nil)
	Syncs            = register(nil, syncTimer)
	Enforcements     = register(nil, enforcementTimer)
	Releases         = register[model.Release](nil, nil)
	Clearances       = register[model.Clearance](nil, nil)
	Demands          = register[model.Demand](nil, nil)
	Queues           = register[model.Queues](nil, nil)
	Refunds          = register(each((*State).indexRefund), refundTimer)
	FailureHistories = register[model.FailureHistory](nil, nil)
	Groups           = register[model.Group](nil, nil)
	ResizeRequests   = register(each((*State).indexResizeRequest), resizeTimer)
	Series           = register(nil, seriesTimer)
	Spending         = register[model.Spending](nil, nil)
	Forfeits         = register(each((*State).indexForfeit), forfeitTimer)
	Stalls           = register(nil, stallTimer)
)

// Kind is one kind of record. Its value is its place among a state's tables.
type Kind[P record.Record] int

// Reader is a State, or a Tx.
type Reader interface{ state() *State }

func (s *State) state() *State { return s }

// In returns the records of the kind, by key. They can be changed only through a Tx.
func (k Kind[P]) In(r Reader) record.Table[P] { return *k.table(r.state()) }

func (k Kind[P]) table(s *State) *record.Table[P] {
	table, _ := s.tables[k].(*record.Table[P])
	return table
}

// kind is what a state does with a kind of record, whatever its type.
type kind struct {
	empty    record.Record
	newTable func() any
	clone    func(*State) any
	store    func(*State, *record.Change)
	each     func(s *State, yield func(record.Record) bool) bool
}

var (
	kinds     []*kind
	kindNamed = map[string]*kind{}
)

// register adds a kind. Index is given a record before and after each change, either of which may be nil.
func register[R any, P interface {
	*R
	record.Record
}](index func(s *State, before, after P), due func(P) Timer) Kind[P] {
	k := Kind[P](len(kinds))
	timerOf := func(r P) Timer {
		if r == nil || due == nil {
			return Timer{}
		}
		return due(r)
	}
	added := &kind{
		empty:    P(new(R)),
		newTable: func() any { return new(record.Table[P]) },
		clone:    func(s *State) any { return new(k.In(s).Clone()) },
		each:     func(s *State, yield func(record.Record) bool) bool { return record.Each(k.In(s), yield) },
		store: func(s *State, c *record.Change) {
			before, after := record.Store(k.table(s), c)
			if was, is := timerOf(before), timerOf(after); was != is {
				s.schedule(was, false)
				s.schedule(is, true)
			}
			if index != nil && (before != nil || after != nil) {
				index(s, before, after)
			}
		},
	}
	name, _ := added.empty.Identity()
	kinds, kindNamed[name] = append(kinds, added), added
	return k
}

// each makes an index of a function that takes one record out, or puts it in.
func each[R any, P ~*R](keep func(s *State, r P, present bool)) func(s *State, before, after P) {
	return func(s *State, before, after P) {
		if before != nil {
			keep(s, before, false)
		}
		if after != nil {
			keep(s, after, true)
		}
	}
}

// Kinds returns an empty record of each kind.
func Kinds() (empty []record.Record) {
	for _, k := range kinds {
		empty = append(empty, k.empty)
	}
	return empty
}

// Records yields everything that the zone stores, in a fixed order.
func (s *State) Records() iter.Seq[record.Record] {
	return func(yield func(record.Record) bool) {
		for _, k := range kinds {
			if !k.each(s, yield) {
				return
			}
		}
	}
}
