package state

import (
	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/zone/model"
)

// ReleasedNote says why a no-show has ended.
const ReleasedNote = "Released, since it stayed idle after a warning."

// ReleaseTime returns when a reservation whose owner has been warned is released if it stays idle, or zero.
func (s *State) ReleaseTime(r *model.Reservation) timeline.Time {
	if w := s.Index.NoShows.Get(r.Key()); w != nil && w.NoShow.Warned {
		return w.RunsOutIfResumed(s.Now)
	}
	return 0
}

// WasReleased reports whether a reservation that has ended since this state did so as a no-show.
func (s *State) WasReleased(r *model.Reservation, now timeline.Time) bool {
	w := s.Index.NoShows.Get(r.Key())
	return w != nil && w.NoShow.Warned && w.RunsOut() <= now
}
