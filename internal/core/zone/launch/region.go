package launch

import (
	"slices"

	"github.com/berth/berth/internal/core/zone/state"
)

// Region is the zones that one decision has locked. To draw from a subnetwork, they must be all of its region's.
type Region []*state.Tx

// Zone returns one of the zones, or nil.
func (r Region) Zone(name string) *state.Tx {
	if i := slices.IndexFunc(r, func(tx *state.Tx) bool { return tx.Name == name }); i >= 0 {
		return r[i]
	}
	return nil
}
