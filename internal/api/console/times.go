package console

import (
	"cmp"
	"errors"
	"regexp"
	"strings"
	"time"

	"github.com/berth/berth/internal/base/recurrence"
	"github.com/berth/berth/internal/base/timeline"
)

// place returns the time zone in which the caller reads every time.
func (c *call) place() *time.Location {
	if c.Access == nil {
		return time.UTC
	}
	if c.chosenPlace == nil {
		c.chosenPlace = c.World.Global.PlaceOf(c.Person())
	}
	return c.chosenPlace
}

// when spells a time with its zone, so that it also sorts as text.
func (c *call) when(t timeline.Time) string { return spellTime(t, c.place()) }

func spellTime(t timeline.Time, place *time.Location) string {
	if t == timeline.Forever {
		return "Never"
	}
	// A start that is offered must work as it is printed.
	if t.Std().Second() != 0 {
		return t.Std().In(place).Format("2006-01-02 15:04:05 MST")
	}
	return t.Std().In(place).Format("2006-01-02 15:04 MST")
}

// span spells a window, which may have no end.
func (c *call) span(w timeline.Window) string {
	return "from " + c.when(w.Start) + either(w.End == timeline.Forever, "", " to "+c.when(w.End))
}

// spanOfAPI is span for times that the API has written. The end may be left out.
func (c *call) spanOfAPI(start, end string) string {
	return c.span(timeline.Window{Start: fromAPI(start).WholeSecond(), End: cmp.Or(fromAPI(end).WholeSecond(), timeline.Forever)})
}

// fromAPI reads a time that the API has written. It is zero if there is none.
func fromAPI(text string) timeline.Time {
	t, err := time.Parse(time.RFC3339, text)
	return either(err == nil, timeline.At(t), 0)
}

// stamp is when for a time that the API has written, or left out.
func (c *call) stamp(text string) string { return either(text == "", "", c.when(fromAPI(text))) }

// ahead spells a time to come, with roughly how far off it is.
func (c *call) ahead(t timeline.Time) string {
	left := t.Sub(c.Now)
	switch {
	case t == timeline.Forever || left < time.Minute:
		return c.when(t)
	case left < 2*time.Hour:
		return c.when(t) + ", in " + plural(int(left/time.Minute), "minute")
	case left < 2*timeline.Day:
		return c.when(t) + ", in " + plural(int(left/time.Hour), "hour")
	}
	return c.when(t) + ", in " + plural(int(left/timeline.Day), "day")
}

// quotedOrWord matches what a sentence quotes as a whole, and otherwise each word.
var quotedOrWord = regexp.MustCompile(`'[^']*'|"[^"]*"|\S+`)

// local puts one of Berth's own sentences, such as a refusal or a cause, in the console's words and the caller's zone.
// What it quotes is someone's own text or a command to copy, and stays, as does a flag's value.
func (c *call) local(sentence string) string {
	return quotedOrWord.ReplaceAllStringFunc(reworded(sentence), func(part string) string {
		if strings.ContainsAny(part[:1], `'"-`) {
			return part
		}
		return timeline.Respell(part, func(t time.Time) string { return c.when(timeline.At(t)) })
	})
}

func (c *call) allLocal(sentences []string) (local []string) {
	for _, sentence := range sentences {
		local = append(local, c.local(sentence))
	}
	return local
}

// inDays returns the start of a day to come, by the caller's clocks.
func (c *call) inDays(days int) timeline.Time {
	return timeline.At(timeline.StartOfDay(timeline.Wall(c.Now.Std(), c.place()).AddDate(0, 0, days), c.place()))
}

const (
	inputTime = "2006-01-02T15:04"
	// placeField holds the zone that a form was labelled with, in case the caller has since chosen another.
	placeField = "timesIn"
)

func (c *call) formPlace() *time.Location {
	if place, err := recurrence.Location(c.r.PostFormValue(placeField)); err == nil {
		return place
	}
	return c.place()
}

// timeField asks for a time in the caller's zone, and says so. apiNames is what else the API calls it.
func (c *call) timeField(name, label, flag string, t timeline.Time, apiNames ...string) *field {
	return timeFieldIn(c.formPlace(), name, label, flag, t, apiNames...)
}

func timeFieldIn(place *time.Location, name, label, flag string, t timeline.Time, apiNames ...string) *field {
	return &field{
		Name: name, Label: label + " (" + place.String() + ")", Kind: "datetime-local", Required: true,
		Flag: flag, Values: timeValue(t, place), apiNames: apiNames, place: place,
	}
}

func (f *field) optional(hint string) *field {
	f.Required, f.Hint = false, hint
	return f
}

// timeValue writes a time for an input.
func timeValue(t timeline.Time, place *time.Location) []string {
	if t == 0 || t == timeline.Forever {
		return nil
	}
	return value(timeline.Typed(t.Std(), place))
}

// parseInput reads a browser's time or date as if in UTC, and returns zero if it is neither.
func parseInput(text string) timeline.Time {
	for _, layout := range []string{inputTime, inputTime + ":05", time.DateOnly} {
		if t, err := time.Parse(layout, text); err == nil {
			return timeline.At(t)
		}
	}
	return 0
}

var errNoTime = errors.New("this must be a date and a time, such as 2027-02-01T09:30")

// readInput reads a time by a place's clocks, unless it has an offset.
func readInput(text string, place *time.Location) (timeline.Time, error) {
	if t := fromAPI(text); t != 0 {
		return t, nil
	}
	wall := parseInput(text)
	if wall == 0 {
		return 0, errNoTime
	}
	t, err := timeline.FromWall(wall.Std(), place)
	if err != nil {
		return 0, err
	}
	return timeline.At(t), nil
}

// time reads the field. With no place of its own, another field names the zone, and only the spelling is checked.
func (f *field) time() (timeline.Time, error) {
	return readInput(strings.TrimSpace(f.Value()), cmp.Or(f.place, time.UTC))
}

// NeedsOffset reports whether a time must be edited as text, since a browser's input for times has no offset.
func (f *field) NeedsOffset() bool {
	if f.Kind != "datetime-local" {
		return false
	}
	_, err := f.time()
	return fromAPI(f.Value()) != 0 || errors.Is(err, timeline.ErrRepeated)
}

// Zone returns what follows a time in a command, which would otherwise read it by the clocks of its own machine.
func (f *field) Zone() string {
	switch f.place {
	case nil:
		return ""
	case time.UTC:
		return "Z"
	}
	return " " + f.place.String()
}
