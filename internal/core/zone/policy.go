package zone

import (
	"maps"
	"strconv"

	"github.com/berth/berth/internal/core/iam"
	"github.com/berth/berth/internal/core/zone/model"
)

// Policy returns the policy on what was located.
func (l Located) Policy() iam.Policy { return l.Reservation.Access[strconv.FormatUint(l.ID(), 10)] }

// Grants reports whether a policy on the target, or on the block or reservation above
// it, gives the caller a permission. What does not exist grants nothing.
func (s *State) Grants(at model.Target, c iam.Caller, permission string, roles iam.Roles) bool {
	if r, _ := s.Reservation(at.Project, at.Reservation); r == nil || len(r.Access) == 0 {
		return false
	}
	found, _ := s.Locate(at)
	for _, id := range found.lineage {
		if found.Reservation.Access[strconv.FormatUint(id, 10)].Grants(c, permission, roles) {
			return true
		}
	}
	return false
}

// SetPolicy replaces the bindings on a reservation, block or sub-block. They go when the reservation does.
func (tx *Tx) SetPolicy(at model.Target, bindings []iam.Binding, etag string, roles iam.Roles) (iam.Policy, error) {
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
	tx.put(&r)
	return policy, nil
}
