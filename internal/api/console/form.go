package console

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"hash/fnv"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/base/shell"
	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/wire/inventory"
)

// form is a change, with the command that would make the same.
type form struct {
	Title, Intro, Action, Submit string
	// Every form asks before it hits anything. With Asks it always does, and with Danger also in red.
	Asks, Danger bool
	// Back is where cancelling leads, and success unless the action says otherwise.
	Back string
	// Related leads to other ways to do the same.
	Related []link
	// Context is what the form is about.
	Context []section
	Fields  []*field
	// Kept is sent along unseen.
	Kept    url.Values
	Preview *preview
	// Elsewhere, if set, signs in through the issuer in another tab, so that this one keeps what it holds.
	Elsewhere string
	// Base is the command without what the fields add to it.
	Base  string
	Error string
	// Version is that of the resource that the form edits, if it edits one, when the form was opened.
	Version string
	// ownVersion means that the version is the form's, since the API has no ETag for the resource.
	ownVersion bool
	// Check, if set, is the label of a button that tries the form without keeping anything.
	Check string
	Fit   *fit
	// Verdict is the answer of a form that gives one while it is filled in.
	Verdict *verdict
	// Offers leads to what would work in place of what was refused.
	Offers      []link
	OffersTitle string
	// Subject tells the thing that the form was opened for from a later one of the same name.
	Subject string
	// Multipart is for a form that carries a file's text unseen.
	Multipart bool
	// drawHours is set for a form that answers while it is filled in, beside the hours that can be picked.
	drawHours func() *hourGrid
}

type field struct {
	Name, Label, Hint, Error string
	// Kind is an input's type, "select", "checkboxes", "decimal" or "document": text that is pasted or uploaded. Empty is "text".
	Kind   string
	Values []string
	// Options, for text, is only suggestions.
	Options  []option
	Required bool
	// Flag is how the command spells the value, "NAME" for its argument, or "WORDS" for several. With "--a/--b", the value has two such parts.
	// Off is what it has when the value is empty.
	Flag, Off string
	// A refusal shows beside the field if its own field's name ends in Name or one of apiNames, or it is of one of the kinds.
	apiNames []string
	kinds    []problem.Kind
	// incidental means that it has no bearing on what a preview shows, so that changing it needs no new one.
	incidental bool
	// mayWait lets a required field stay empty while the form is only tried.
	mayWait bool
	// ifEmpty is what a page says in place of no value, where that is not "No limit".
	ifEmpty string
	// place is the zone of a time.
	place *time.Location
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

// IsLong reports whether a document is more than a browser edits with ease.
func (f *field) IsLong() bool { return len(f.Value()) > 100<<10 }

// Once returns the word that tells this drawing of the form from any other.
func (*form) Once() string { return rand.Text() }

// TakesFile reports whether the form can upload one.
func (f *form) TakesFile() bool {
	return f.Multipart || slices.ContainsFunc(f.Fields, func(field *field) bool { return field.Kind == "document" })
}

// Answers reports whether the form answers while it is filled in.
func (f *form) Answers() bool { return f.drawHours != nil }

// Hours returns what is free, hour by hour.
func (f *form) Hours() *hourGrid { return f.drawHours() }

// TimesIn returns the name of the zone that the form's times are in, if it has any.
func (f *form) TimesIn() string {
	for _, field := range f.Fields {
		if field.place != nil {
			return field.place.String()
		}
	}
	return ""
}

// Button returns the label of the button that sends the form. It does not promise to act while it would only ask.
func (f *form) Button() string {
	if f.asks() && f.Preview == nil && !f.Answers() {
		return either(f.Fields == nil, "Try again", "Preview")
	}
	return f.Submit
}

func (f *form) asks() bool { return f.Asks || f.Danger }

// guard gives the form a version that changes with what its fields start out with.
func (f *form) guard() {
	sum := fnv.New64a()
	for _, field := range f.Fields {
		fmt.Fprintf(sum, "%q", field.Values)
	}
	f.Version, f.ownVersion = strconv.FormatUint(sum.Sum64(), 36), true
}

// Command returns the equivalent command. console.js keeps it current as the fields change.
func (f *form) Command() string {
	words := []string{f.Base}
	for _, field := range f.Fields {
		switch v := strings.Join(field.Values, ","); {
		case v == "":
			words = append(words, field.Off)
		case field.Flag == "NAME":
			words = append(words, shell.Join(v))
		case field.Flag == "WORDS":
			for _, word := range wordsOf(v) {
				words = append(words, shell.Join(word))
			}
		case strings.Contains(field.Flag, "/"):
			flagA, flagB, _ := strings.Cut(field.Flag, "/")
			a, b, _ := strings.Cut(v, "/")
			words = append(words, flagA+"="+shell.Join(a), flagB+"="+shell.Join(b))
		case field.Kind == "checkbox":
			words = append(words, field.Flag)
		case field.place != nil && fromAPI(v) == 0:
			words = append(words, field.Flag+"="+shell.Join(v+field.Zone()))
		case field.Flag != "":
			words = append(words, field.Flag+"="+shell.Join(v))
		}
	}
	return strings.Join(slices.DeleteFunc(words, func(w string) bool { return w == "" }), " ")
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

// wordsOf splits a list that has commas or white space between its items.
func wordsOf(list string) []string { return strings.Fields(strings.ReplaceAll(list, ",", " ")) }

// count, number, decimal and time return what load has checked.
func (f *form) count() int { return f.number("count", 0) }

func (f *form) number(name string, ifEmpty int) int {
	n, err := strconv.Atoi(f.text(name))
	return either(err == nil, n, ifEmpty)
}

func (f *form) decimal(name string) float64 {
	n, _ := strconv.ParseFloat(f.text(name), 64)
	return n
}

func (f *form) time(name string) timeline.Time {
	t, _ := f.field(name).time()
	return t
}

func numberValue(n *int) []string {
	if n == nil {
		return nil
	}
	return value(strconv.Itoa(*n))
}

// prefill starts a form out with what a link's query says of its fields.
func (f *form) prefill(query url.Values) {
	for _, field := range f.Fields {
		if !query.Has(field.Name) {
			continue
		}
		field.Values = query[field.Name]
		if t := fromAPI(field.Value()); t != 0 && field.place != nil {
			field.Values = timeValue(t, field.place)
		}
	}
}

// load takes what was typed, and reports whether all of it can be read.
func (f *form) load(r *http.Request) bool {
	for _, field := range f.Fields {
		field.Values = r.PostForm[field.Name]
		if field.Kind == "document" {
			field.upload(r)
		}
		field.Error = cmp.Or(field.Error, field.fault())
	}
	return !slices.ContainsFunc(f.Fields, func(field *field) bool { return field.Error != "" })
}

var decimalPattern = regexp.MustCompile(`^(\d{1,15}\.?\d*|\.\d+)$`)

// fault says what is wrong with the field's value, if anything.
func (f *field) fault() string {
	typed := strings.TrimSpace(f.Value())
	n, notNumber := strconv.Atoi(typed)
	switch {
	case typed == "":
		return either(f.Required && !f.mayWait, "This is required.", "")
	case f.Kind == "select" && f.Flag == "NAME" && !slices.ContainsFunc(f.Options, func(o option) bool { return o.Value == typed }):
		return "Choose one of these."
	case f.Kind == "number" && (notNumber != nil || n < 0):
		return "This must be a whole number, and not below zero."
	case f.Kind == "decimal" && !decimalPattern.MatchString(typed):
		return "This must be a number, such as 2.50."
	case f.Kind == "datetime-local":
		if _, err := f.time(); err != nil {
			return sentence(err.Error()) + "."
		}
	}
	return ""
}

// upload puts a chosen file's text in place of what was pasted. It stays there while the form goes back and forth.
func (f *field) upload(r *http.Request) {
	file, _, err := r.FormFile(f.Name + "-file")
	if err != nil {
		return
	}
	defer file.Close()
	data, err := inventory.Text(file)
	if err != nil {
		f.Error = sentence(err.Error()) + "."
	}
	f.Values = value(string(data))
}
