package timeline

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

// Instants returns when a place's clocks show the date and time that wall shows in UTC, earliest first.
// There is none in the hour that the clocks skip, and there are two in the hour that they repeat.
func Instants(wall time.Time, place *time.Location) (instants []time.Time) {
	for _, near := range []time.Duration{-Day, 0, Day} {
		_, offset := wall.Add(near).In(place).Zone()
		t := wall.Add(-time.Duration(offset) * time.Second).In(place)
		if _, actual := t.Zone(); actual == offset && !slices.ContainsFunc(instants, t.Equal) {
			instants = append(instants, t)
		}
	}
	return instants
}

// ErrRepeated refuses a local time that comes twice.
var ErrRepeated = errors.New("is ambiguous: the clocks go back, so it comes twice")

// FromWall is Instants for a time that someone typed, which must name exactly one.
func FromWall(wall time.Time, place *time.Location) (time.Time, error) {
	clock, day := wall.Format("15:04"), wall.Format("Mon 2 Jan 2006")
	switch instants := Instants(wall, place); len(instants) {
	case 0:
		return time.Time{}, fmt.Errorf("%s does not exist on %s, when the clocks go forward from %s to %s; choose another time",
			clock, day, wall.Add(-Day).In(place).Format("MST"), wall.Add(Day).In(place).Format("MST"))
	case 1:
		return instants[0], nil
	default:
		first, second := instants[0], instants[1]
		return time.Time{}, fmt.Errorf("%s on %s %w, in %s and then in %s; write %s or %s", clock, day, ErrRepeated,
			first.Format("MST"), second.Format("MST"), first.Format(time.RFC3339), second.Format(time.RFC3339))
	}
}

// StartOfDay returns when the date that wall shows begins in a place. Some places skip or repeat midnight.
func StartOfDay(wall time.Time, place *time.Location) time.Time {
	midnight := wall.Truncate(Day)
	if instants := Instants(midnight, place); len(instants) > 0 {
		return instants[0]
	}
	_, change := midnight.Add(-Day).In(place).ZoneBounds()
	return change
}

// Wall returns the time in UTC that shows what t shows on a place's clocks.
func Wall(t time.Time, place *time.Location) time.Time {
	_, offset := t.In(place).Zone()
	return t.UTC().Add(time.Duration(offset) * time.Second)
}

// Typed returns a time as someone in a place would type it. In an hour that the clocks repeat, it needs its offset.
func Typed(t time.Time, place *time.Location) string {
	if t = t.In(place); len(Instants(Wall(t, place), place)) > 1 {
		return t.Format(time.RFC3339)
	}
	return strings.TrimSuffix(t.Format("2006-01-02T15:04:05"), ":00")
}
