package state

import (
	"cmp"
	"iter"
	"slices"

	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/zone/model"
)

// Bookings returns the zone's bookings in start order.
func (s *State) Bookings() []*model.Booking {
	return slices.SortedStableFunc(Bookings.In(s).Under(""), ByStart)
}

// BookingsOf returns one project's bookings in start order.
func (s *State) BookingsOf(project string) (bookings []*model.Booking) {
	for _, kind := range []model.HolderKind{model.ReservationHolder, model.InstanceHolder} {
		bookings = slices.AppendSeq(bookings, Bookings.In(s).Under(model.Holder{Kind: kind, Project: project}.String()))
	}
	slices.SortStableFunc(bookings, ByStart)
	return bookings
}

// ByStart orders bookings by the start of their windows.
func ByStart(a, b *model.Booking) int { return cmp.Compare(a.Window.Start, b.Window.Start) }

// BookingOf returns a reservation's booking.
func (s *State) BookingOf(r *model.Reservation) *model.Booking { return s.Booking(r.Holder()) }

// Booking returns a holder's booking, or nil.
func (s *State) Booking(h model.Holder) *model.Booking { return Bookings.In(s).Get(h.String()) }

// BookingsOn yields the bookings that have a share of a sub-block, at any time.
func (s *State) BookingsOn(sb *model.SubBlock) iter.Seq[*model.Booking] {
	return s.Index.BookingsOn.Under(sb.Key() + Sep)
}

// Holders returns the booking that has each of a sub-block's hosts now.
func (s *State) Holders(sb *model.SubBlock) map[string]*model.Booking {
	holders := map[string]*model.Booking{}
	for b := range s.BookingsOn(sb) {
		if b.Stage == model.Started {
			for _, host := range b.Share(sb.Name).Hosts {
				holders[host] = b
			}
		}
	}
	return holders
}

// HoldersDuring yields a sub-block's hosts, each with every booking that has it by name during w.
func (s *State) HoldersDuring(sb *model.SubBlock, w timeline.Window) iter.Seq2[string, *model.Booking] {
	return func(yield func(string, *model.Booking) bool) {
		for b := range s.BookingsOn(sb) {
			if b.Stage == model.Planned || !b.Occupied().Overlaps(w) {
				continue
			}
			for _, host := range b.Share(sb.Name).Hosts {
				if !yield(host, b) {
					return
				}
			}
		}
	}
}

// NamedDuring returns the sub-block's hosts that some booking has by name during w.
func (s *State) NamedDuring(sb *model.SubBlock, w timeline.Window) map[string]bool {
	named := map[string]bool{}
	for host := range s.HoldersDuring(sb, w) {
		named[host] = true
	}
	return named
}

// FreeHosts returns the working hosts that nobody has by name during w.
func (s *State) FreeHosts(sb *model.SubBlock, w timeline.Window) []string {
	named := s.NamedDuring(sb, w)
	var free []string
	for i := range sb.Hosts {
		if h := &sb.Hosts[i]; sb.Allocatable(h) && !named[h.Name] {
			free = append(free, h.Name)
		}
	}
	return free
}

// ReservationOf returns the reservation that holds a booking, or nil if something else does.
func (s *State) ReservationOf(b *model.Booking) *model.Reservation {
	if b.Holder.Kind != model.ReservationHolder {
		return nil
	}
	return Reservations.In(s).Get(b.Holder.Key())
}
