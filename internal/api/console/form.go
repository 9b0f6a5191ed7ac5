package console

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/berth/berth/internal/api/auth"
	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/zone"
	"github.com/berth/berth/internal/state/control"
	"github.com/berth/berth/internal/wire/client"
	"github.com/berth/berth/internal/wire/gce"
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
	// Version is that of the resource when the form was opened.
	Version string
	// Check, if set, is the label of a button that tries the form without keeping anything.
	Check string
	Fit   *fit

	// guards is the collection and name of the resource that the form edits, if it edits one.
	guards [2]string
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
	// blame matches the API's names for the field, so that a refusal shows beside it.
	blame string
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

var invalidField = regexp.MustCompile(`(?s)^Invalid value for field '([^']*)': '.*?'\. (.*)$`)

// blame shows a refusal at the field that caused it, or else above them all.
func (f *form) blame(refusal *client.Error) {
	name, cause := refusal.Reason, refusal.Message
	if m := invalidField.FindStringSubmatch(refusal.Message); m != nil {
		name, cause = m[1], m[2]
	}
	for _, field := range f.Fields {
		if field.blame != "" && regexp.MustCompile(`(^|\.)(`+field.blame+`)$`).MatchString(name) {
			field.Error = cause
			return
		}
	}
	f.Error = refusal.Message
}

// noRoom matches the reasons of refusals that a smaller or shorter booking would avoid.
const noRoom = "ZONE_RESOURCE_POOL_EXHAUSTED|QUOTA_EXCEEDED"

// change makes one call to the API, as the caller.
type change func(method, path string, body any) error

// run shows a form or, when it is posted, carries it out. A form that fails keeps what was typed.
func (c *call) run(f *form, do func(change) error) error {
	status, ctx, opened := http.StatusOK, c.r.Context(), c.r.PostFormValue("version")
	version := func(z *zone.State) string { return z.Version(f.guards[0], c.Project.ID, f.guards[1]) }
	if f.guards[0] != "" {
		f.Version = version(c.State)
		ctx = control.Expect(ctx, func(z *zone.State) bool { return version(z) == opened })
	}
	if c.r.Method == http.MethodPost {
		var err error
		if status = http.StatusBadRequest; f.load(c.r) {
			if err = do(c.changer(ctx)); err == nil {
				return c.redirect(f.Back, nil)
			}
		}
		refusal, _ := errors.AsType[*client.Error](err)
		if e := problem.As(err); e != nil {
			refusal = &client.Error{Status: gce.HTTPStatus(e), Message: gce.Message(e)}
		}
		// Only a conflict that has been shown moves the form on to the newer version.
		newer := f.Version
		switch f.Version = opened; {
		case errors.Is(err, errChecked):
			status = http.StatusOK
		case refusal != nil && refusal.Reason == "aborted":
			status, f.Version, f.Error = refusal.Status, newer, refusal.Message+" Cancel to see their change, or save again to replace it."
		case refusal != nil:
			status = either(refusal.Status >= http.StatusInternalServerError, http.StatusConflict, refusal.Status)
			f.blame(refusal)
		case err != nil:
			return err
		}
	}
	c.render(status, page{Title: f.Title, Narrow: true, Sections: []section{{Text: f.Intro, Form: f}}})
	return nil
}

// errChecked means that a form was only tried, and is to be shown again.
var errChecked = errors.New("console: checked")

func (c *call) changer(ctx context.Context) change {
	api := client.InProcess(c.api)
	api.Token = auth.Credential(c.r)
	return func(method, path string, body any) (err error) {
		if strings.HasPrefix(path, "/compute/") {
			_, err = api.Operate(ctx, method, path, body)
			return err
		}
		return api.Do(ctx, method, path, body, nil)
	}
}

// compute returns a path in the API under the call's project and a zone.
func (c *call) compute(zone string, parts ...string) string {
	return client.Path("/compute/v1/projects", append([]string{c.Project.ID, "zones", zone}, parts...)...)
}

// command returns a command that acts on a resource of the call's project and zone.
func (c *call) command(words, name string) string {
	return "berth " + words + " " + quote(name) + " --project=" + c.Project.ID + " --zone=" + c.Zone
}
