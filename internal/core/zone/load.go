package zone

import (
	"github.com/berth/berth/internal/base/record"
	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/zone/model"
)

// Loader builds a zone from all of its stored records, while they are still being read.
type Loader struct {
	state *State
	pools map[model.PoolID]bool
}

// NewLoader returns a loader with no records yet.
func NewLoader(name string, now timeline.Time) *Loader {
	return &Loader{New(name).Apply(now, nil), map[model.PoolID]bool{}}
}

// Add takes some of the records, in any order.
func (l *Loader) Add(changes []record.Change) { l.state.store(changes, l.pools) }

// Finish returns the zone.
func (l *Loader) Finish() *State {
	for name := range l.pools {
		l.state.buildPool(name)
	}
	return l.state
}
