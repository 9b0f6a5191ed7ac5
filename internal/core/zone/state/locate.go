package state

import (
	"slices"
	"strconv"

	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/core/iam"
	"github.com/berth/berth/internal/core/zone/model"
)

// Located is what a Target names: a reservation, or one of its blocks or sub-blocks.
type Located struct {
	Reservation *model.Reservation
	Booking     *model.Booking
	// Shares holds every sub-block under it, by their numbers.
	Shares []*model.Share
	// lineage holds the numeric ids from the reservation down.
	lineage []uint64
}

// ID returns the numeric id of what was located.
func (l Located) ID() uint64 { return l.lineage[len(l.lineage)-1] }

// Locate finds a reservation, block or sub-block by names or numeric ids. With an error, it returns as far as it got.
func (s *State) Locate(at model.Target) (Located, error) {
	r, err := s.Reservation(at.Project, at.Reservation)
	if err != nil {
		return Located{}, err
	}
	b := s.BookingOf(r)
	found := Located{Reservation: r, Booking: b, Shares: b.NumberedShares(), lineage: []uint64{r.ID}}
	narrow := func(ref string, nameOf func(*model.Share, string) string, idOf func(*model.SubBlock) uint64) bool {
		shares := slices.DeleteFunc(slices.Clone(found.Shares), func(share *model.Share) bool {
			return nameOf(share, r.Name) != ref && strconv.FormatUint(idOf(s.SubBlock(b.Pool, share.SubBlock)), 10) != ref
		})
		if len(shares) > 0 {
			found.Shares = shares
			found.lineage = append(found.lineage, idOf(s.SubBlock(b.Pool, shares[0].SubBlock)))
		}
		return len(shares) > 0
	}
	path := s.Path(r.Project, "reservations", r.Name) + "/reservationBlocks/" + at.Block
	switch {
	case at.Block != "" && !narrow(at.Block, (*model.Share).BlockName, r.BlockID):
		return found, problem.NotFound(path)
	case at.SubBlock != "" && !narrow(at.SubBlock, (*model.Share).SubBlockName, r.SubBlockID):
		return found, problem.NotFound(path + "/reservationSubBlocks/" + at.SubBlock)
	}
	return found, nil
}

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
