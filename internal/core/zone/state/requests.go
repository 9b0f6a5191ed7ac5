package state

import (
	"cmp"
	"iter"
	"slices"

	"github.com/berth/berth/internal/base/bit"
	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/base/record"
	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/zone/model"
)

// EndOf returns the end of a reservation's request while that runs, and otherwise its own.
func (s *State) EndOf(res *model.Reservation) timeline.Time {
	if res.Origin != nil && res.Origin.Window.End > s.Now {
		return res.Origin.Window.End
	}
	return s.BookingOf(res).Window.End
}

// ReservationOfRequest returns the reservation that a request has created or asks to extend, if it still exists.
func (s *State) ReservationOfRequest(r *model.Request) *model.Reservation {
	if r.Extends == nil {
		return s.ReservationFor(r)
	}
	if res := Reservations.In(s).Get(r.Project + "/" + r.Extends.Name); res != nil && res.ID == r.Extends.ID {
		return res
	}
	return nil
}

// BookedReservation finds a reservation by its own name or by its request's.
func (s *State) BookedReservation(project, name string) (*model.Reservation, error) {
	res, err := s.Reservation(project, name)
	r := record.Find(Requests.In(s), project+"/", name)
	switch {
	case err == nil || r == nil:
		return res, err
	case s.ReservationFor(r) != nil:
		return s.ReservationFor(r), nil
	case r.InStage(model.Drafting, model.PendingApproval):
		return nil, problem.New(problem.KindState, "Future reservation '%s' is in state %s, and has no hosts yet.", r.Name, r.Stage)
	}
	return nil, err
}

// RequestedReservation returns the reservation that a request has created, and never another of the same name.
func (s *State) RequestedReservation(project, name string) (*model.Reservation, error) {
	r, err := s.Request(project, name)
	switch {
	case err != nil:
		return nil, err
	case r.Extends != nil:
		const why = "Request '%s' only asks to extend a reservation. To ask for another end, use 'berth bookings extend %s'."
		return nil, problem.New(problem.KindState, why, r.Name, r.Extends.Name)
	case s.ReservationFor(r) == nil:
		return nil, problem.New(problem.KindState, "Future reservation '%s' is in state %s, and has no hosts.", r.Name, r.Stage)
	}
	return s.ReservationFor(r), nil
}

// ReservationFor returns the reservation that a request created, if it still exists.
func (s *State) ReservationFor(r *model.Request) *model.Reservation {
	res := Reservations.In(s).Get(r.Project + "/" + r.Reservation)
	if res == nil || res.Origin == nil || res.Origin.ID != r.ID {
		return nil
	}
	return res
}

// RequestFor returns the request that created a reservation, if that still exists. The reservation may be nil.
func (s *State) RequestFor(res *model.Reservation) *model.Request {
	if res == nil || res.Origin == nil {
		return nil
	}
	r := Requests.In(s).Get(res.Project + "/" + res.Origin.Request)
	if r == nil || r.ID != res.Origin.ID {
		return nil
	}
	return r
}

// MatchingUsage returns how much of a request the project's other reservations and
// unreserved instances already cover. It is information only: all of a request is delivered.
func (s *State) MatchingUsage(r *model.Request) int {
	spec, n := r.Latest(), 0
	if spec.SpecificOnly {
		return 0
	}
	prefix := spec.Machine.MachineType + Sep + r.Project + Sep
	for res := range s.Index.Automatic.Under(prefix + r.Project + "/") {
		if res.Machine == spec.Machine && s.RequestFor(res) != r && s.BookingOf(res).Stage == model.Started {
			if n += res.Count; n >= spec.Count {
				return spec.Count
			}
		}
	}
	for in := range s.Index.Unreserved.Under(prefix) {
		if n += bit.Of(spec.Machine.Accepts(in.Spec)); n == spec.Count {
			break
		}
	}
	return n
}

// Series finds a series by name or id.
func (s *State) Series(project, name string) (*model.Series, error) {
	return find(s, Series.In(s), project, "series", name)
}

// AllSeries yields a project's series in name order. With no project, it yields every project's.
func (s *State) AllSeries(project string) iter.Seq[*model.Series] {
	return Series.In(s).Under(projectPrefix(project))
}

// RequestsOf returns the requests that a series has made and that still exist, in the order of their dates.
func (s *State) RequestsOf(series *model.Series) []*model.Request {
	requests := slices.DeleteFunc(slices.Collect(Requests.In(s).Under(series.Key()+"-")), func(r *model.Request) bool { return r.Series != series.Name })
	slices.SortStableFunc(requests, func(a, b *model.Request) int { return cmp.Compare(a.SeriesDate, b.SeriesDate) })
	return requests
}

// SeriesProposedBy returns the series that is decided together with a request, or nil.
func (s *State) SeriesProposedBy(r *model.Request) *model.Series {
	if series := Series.In(s).Get(r.Project + "/" + r.Series); series != nil && series.Proposal == r.Name {
		return series
	}
	return nil
}
