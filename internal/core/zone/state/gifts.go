package state

import (
	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/zone/model"
)

// OfferWindow returns when the receiver of a reservation's offer would have the hosts, if it accepted now.
func (s *State) OfferWindow(res *model.Reservation, now timeline.Time) timeline.Window {
	b := s.BookingOf(res)
	return res.Offer.Window(b, now, s.Settings(b.Pool).Turnaround)
}
