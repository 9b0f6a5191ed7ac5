package console

import (
	"cmp"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/base/timeline"
)

// form is a change, with the command that would make the same.
type form struct {
	Title, Intro, Action, Submit string
	Danger                       bool
	// Back is where cancelling, and success, lead.
	Back   string
	Fields []*field
	// Base is the command without what the fields add to it.
	Base  string
	Error string
	// Version is that of the resource that the form edits, if it edits one, when the form was opened.
	Version string
	// Check, if set, is the label of a button that tries the form without keeping anything.
	Check string
	Fit   *fit
}

type field struct {
	Name, Label, Hint, Error string
	// Kind is an input's type, "select", or "checkboxes".
	Kind     string
	Values   []string
	Options  []option
	Required bool
	// Flag is how the command spells the value, or "NAME" for its argument. Off is what it has when the value is empty.
	Flag, Off string
	// A refusal shows beside the field if its own field's name ends in one of apiNames, or it is of one of the kinds.
	apiNames []string
	kinds    []problem.Kind
}

type option struct{ Value, Label string }

func options(values ...string) (all []option) {
	for _, v := range values {
		all = append(all, option{v, v})
	}
	return all
}

func value(v string) []string  { return []string{v} }
func checked(on bool) []string { return either(on, value("on"), nil) }

// Value returns the field's one value.
func (f *field) Value() string { return cmp.Or(f.Values...) }

// Has reports whether an option is chosen.
func (f *field) Has(value string) bool { return slices.Contains(f.Values, value) }

// Command returns the equivalent command. console.js keeps it current as the fields change.
func (f *form) Command() string {
	words := []string{f.Base}
	for _, field := range f.Fields {
		switch v := strings.Join(field.Values, ","); {
		case v == "":
			words = append(words, field.Off)
		case field.Flag == "NAME":
			words = append(words, quote(v))
		case field.Kind == "checkbox":
			words = append(words, field.Flag)
		case field.Flag != "":
			words = append(words, field.Flag+"="+quote(v))
		}
	}
	return strings.Join(slices.DeleteFunc(words, func(w string) bool { return w == "" }), " ")
}

var shellSafe = regexp.MustCompile(`^[\w.,:/@+=-]+$`)

func quote(word string) string {
	return either(shellSafe.MatchString(word), word, "'"+strings.ReplaceAll(word, "'", `'\''`)+"'")
}

func (f *form) field(name string) *field {
	for _, field := range f.Fields {
		if field.Name == name {
			return field
		}
	}
	return &field{}
}

func (f *form) text(name string) string { return strings.TrimSpace(f.field(name).Value()) }
func (f *form) on(name string) bool     { return f.text(name) != "" }

// count and time return what load has checked.
func (f *form) count() int {
	n, _ := strconv.Atoi(f.text("count"))
	return n
}

func (f *form) time(name string) timeline.Time {
	for _, layout := range []string{inputTime, inputTime + ":05"} {
		if t, err := time.Parse(layout, f.text(name)); err == nil {
			return timeline.At(t)
		}
	}
	return 0
}

const inputTime = "2006-01-02T15:04"

func timeValue(t timeline.Time) []string {
	return either(t == timeline.Forever, nil, value(strings.TrimSuffix(t.Std().Format(inputTime+":05"), ":00")))
}

// load takes what was typed, and reports whether all of it can be read.
func (f *form) load(r *http.Request) bool {
	for _, field := range f.Fields {
		field.Values = r.PostForm[field.Name]
		_, notNumber := strconv.Atoi(f.text(field.Name))
		switch {
		case !f.on(field.Name):
			field.Error = either(field.Required, "This is required.", "")
		case field.Kind == "number" && notNumber != nil:
			field.Error = "This must be a whole number."
		case field.Kind == "datetime-local" && f.time(field.Name) == 0:
			field.Error = "This must be a date and a time, such as 2027-02-01T09:30."
		}
	}
	return !slices.ContainsFunc(f.Fields, func(field *field) bool { return field.Error != "" })
}
