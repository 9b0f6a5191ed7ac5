package view

import (
	"slices"

	"github.com/berth/berth/internal/core/zone/state"
)

// References returns the path of everything that a project has in a zone, or that another shares with it.
func References(s *state.State, project string) (paths []string) {
	for in := range s.Instances(project, "") {
		paths = append(paths, s.Path(project, "instances", in.Name))
	}
	for g := range state.Groups.In(s).Under(project + "/") {
		paths = append(paths, g.Path())
	}
	for r := range s.Requests("", "") {
		if r.Project == project || slices.Contains(slices.Concat(r.Sharing.Consumers, r.Latest().Sharing.Consumers), project) {
			paths = append(paths, s.Path(r.Project, "futureReservations", r.Name))
		}
	}
	for series := range state.Series.In(s).Under("") {
		if series.Project == project || series.IsSharedWith(project) {
			paths = append(paths, s.Path(series.Project, "series", series.Name))
		}
	}
	for r := range s.Reservations("", "") {
		if r.UsableBy(project) {
			paths = append(paths, s.Path(r.Project, "reservations", r.Name))
		}
	}
	return paths
}

// Booker returns who made what a project has under a name in one of the API's collections. It is empty for what is the whole project's.
func Booker(s *state.State, project, collection, name string) (booker string, found bool) {
	switch collection {
	case "series":
		if series, err := s.Series(project, name); err == nil {
			return series.Asker, true
		}
	case "reservations", "bookings":
		if r, err := s.BookedReservation(project, name); err == nil {
			return s.BookingOf(r).Booker, true
		}
		fallthrough
	case "futureReservations", "future-reservations", "requests":
		if r, err := s.Request(project, name); err == nil {
			return r.Booker, true
		}
	}
	return "", false
}
