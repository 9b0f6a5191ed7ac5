package reservation

import (
	"maps"
	"strconv"

	"github.com/berth/berth/internal/core/iam"
	"github.com/berth/berth/internal/core/zone/model"
	"github.com/berth/berth/internal/core/zone/state"
)

// SetPolicy replaces the bindings on a reservation, block or sub-block. They go when the reservation does.
func SetPolicy(tx *state.Tx, at model.Target, bindings []iam.Binding, etag string, roles iam.Roles) (iam.Policy, error) {
	found, err := tx.Locate(at)
	if err != nil {
		return iam.Policy{}, err
	}
	policy, err := found.Policy().Replace(bindings, etag, roles, false)
	if err != nil {
		return policy, err
	}
	r := *found.Reservation
	r.Access = map[string]iam.Policy{}
	maps.Copy(r.Access, found.Reservation.Access)
	r.Access[strconv.FormatUint(found.ID(), 10)] = policy
	tx.Put(&r)
	return policy, nil
}
