package fleet

import (
	"maps"
	"slices"

	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/base/record"
	"github.com/berth/berth/internal/core/zone/calendar"
	"github.com/berth/berth/internal/core/zone/instance"
	"github.com/berth/berth/internal/core/zone/model"
	"github.com/berth/berth/internal/core/zone/state"
)

// subBlocksNamed returns the records of one rack.
func subBlocksNamed(s *state.State, name string) ([]*model.SubBlock, error) {
	var found []*model.SubBlock
	for pool := range s.Calendars {
		if sb := s.SubBlock(pool, name); sb != nil {
			found = append(found, sb)
		}
	}
	if found == nil {
		return nil, problem.Invalid("subBlock", name, "Zone %s has no sub-block of that name.", s.Name)
	}
	slices.SortFunc(found, state.CompareSubBlocks)
	return found, nil
}

// subBlockEdits gathers changes to many hosts, so that each record is copied and stored once.
type subBlockEdits struct {
	tx      *state.Tx
	changed map[string]*model.SubBlock
}

func editSubBlocks(tx *state.Tx) subBlockEdits {
	return subBlockEdits{tx, map[string]*model.SubBlock{}}
}

func (e subBlockEdits) of(key string) *model.SubBlock {
	if e.changed[key] == nil {
		e.changed[key] = state.SubBlocks.In(e.tx).Get(key).Clone()
	}
	return e.changed[key]
}

func (e subBlockEdits) ofHost(host string) (*model.SubBlock, error) {
	key := e.tx.Index.HostIn.Get(host)
	if key == "" {
		return nil, e.tx.UnknownHost(host)
	}
	return e.of(key), nil
}

// save stores the records, and stops spot instances on hosts that have failed.
func (e subBlockEdits) save() {
	var changes []record.Change
	for _, key := range slices.Sorted(maps.Keys(e.changed)) {
		changes = append(changes, record.Put(e.changed[key]))
	}
	e.tx.Change(changes...)
	for _, c := range changes {
		for _, h := range e.changed[c.Key].Hosts {
			if h.Fault != nil {
				instance.Preempt(e.tx, h.Name)
			}
		}
	}
}

// React is the reactor that follows hardware which has changed, or which bookings have given up.
func React(tx *state.Tx) {
	changes := tx.Unread("fleet")
	if tx.Index.Impaired.Len() > 0 {
		for _, pool := range calendar.ShakenPools(tx.State, changes) {
			capReturned(tx, pool)
			closeVacancies(tx, pool)
		}
	}
	if slices.ContainsFunc(changes, func(c record.Change) bool { return c.Kind == model.SubBlockKind }) {
		recordFailures(tx)
	}
}
