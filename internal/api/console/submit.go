package console

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"

	"github.com/berth/berth/internal/api/etag"
	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/base/shell"
	"github.com/berth/berth/internal/wire/client"
)

// action is what a form does. It is run as a dry run first.
type action func(*sender) error

// errShown means that nothing has been done, and that the form is to be shown again with what it has gained.
var errShown = errors.New("console: show the form again")

// run shows a form or, when it is posted, carries it out. A form that fails keeps what was typed.
func (c *call) run(f *form, act action) error {
	if f.Subject = c.subject; c.r.Method != http.MethodPost {
		return c.open(f, act)
	}
	if f.Subject = cmp.Or(c.r.PostFormValue("subject"), c.subject); f.Subject != c.subject {
		const why = "What you opened this form for has been deleted, and another now has its name. Nothing has been changed."
		return problem.New(problem.KindConflict, why)
	}
	present := f.Version
	f.Version = c.r.PostFormValue("version")
	switch complete := f.load(c.r); {
	case c.r.PostFormValue(resumeField) != "":
		return c.showForm(http.StatusOK, f)
	case !complete:
		return c.showForm(http.StatusBadRequest, f)
	}
	err := errStale
	if f.Version == present {
		err = c.carryOut(f, act)
	}
	switch refusal := client.AsError(err); {
	case errors.Is(err, errShown):
		return c.showForm(http.StatusOK, f)
	case refusal == nil:
		return err
	case refusal.Kind == problem.KindStale:
		// Only a conflict that has been shown moves the form on to the newer version.
		f.Version = present
		f.Error = "Someone else has changed this since you opened it. Go back to see their change, or send it again to replace it."
		return c.showForm(http.StatusConflict, f)
	default:
		c.showRefusal(f, refusal)
		return c.showForm(statusOfRefusal(refusal), f)
	}
}

// statusOfRefusal keeps a lack of room, which Google's API calls a 503, from looking like the server's fault.
func statusOfRefusal(refusal *client.Error) int {
	return either(refusal.Status >= http.StatusInternalServerError, http.StatusConflict, refusal.Status)
}

var errStale = problem.New(problem.KindStale, "It has changed.")

// open shows a form for the first time. One that asks, and needs nothing typed, comes with its dry run.
func (c *call) open(f *form, act action) (err error) {
	faulty := slices.IndexFunc(f.Fields, func(field *field) bool { return field.fault() != "" })
	switch {
	case f.asks() && faulty < 0:
		f.Preview, err = c.preview(f, act)
	case f.Answers():
		f.Error = f.Fields[faulty].Label + ": " + f.Fields[faulty].fault()
	}
	switch refusal := client.AsError(err); {
	case refusal != nil:
		f.Error = c.refusalIn(f, refusal)
	case err != nil && !errors.Is(err, errShown):
		return err
	}
	return c.showForm(http.StatusOK, f)
}

// carryOut acts unless its dry run does something of which the caller has yet to be told.
func (c *call) carryOut(f *form, act action) error {
	p, err := c.preview(f, act)
	if err != nil {
		return err
	}
	if seen := c.r.PostFormValue("seen"); (f.asks() || p.weighty) && seen != p.Digest {
		f.Preview, p.Differs, p.Focus = p, seen != "", true
		return errShown
	}
	s := c.newSender(c.r.Context(), f)
	s.quote = &p.quote
	if err := act(s); err != nil {
		return err
	}
	c.done = &outcome{To: cmp.Or(s.To, f.Back), Notes: c.allLocal(slices.Concat(s.Notes, s.warnings)), Secret: s.Secret}
	return nil
}

func (c *call) newSender(ctx context.Context, f *form) *sender {
	s := &sender{api: c.client(), ctx: ctx}
	if f.Version != "" && !f.ownVersion {
		s.api.IfMatch = etag.Of(f.Version)
	}
	return s
}

func (c *call) showForm(status int, f *form) error {
	sections := slices.Concat([]section{{Text: f.Intro}}, f.Context, []section{{Form: f}})
	c.render(status, page{Title: f.Title, Narrow: !f.Answers(), Actions: f.Related, Sections: sections[either(f.Intro == "", 1, 0):]})
	return nil
}

// noRoom is the kinds of refusal that a smaller or shorter booking would avoid.
var noRoom = []problem.Kind{problem.KindCapacity, problem.KindQuota}

// command returns a command that acts on a resource of the call's project and zone.
func (c *call) command(words, name string) string {
	return "berth " + words + " " + shell.Join(name) + " --project=" + c.Project.ID + " --zone=" + c.Zone
}

// refuseSearch shows a page that has only its search, with what was wrong in that.
func (c *call) refuseSearch(p page, search *form, err error) error {
	refusal := client.AsError(err)
	if refusal == nil || refusal.Kind == problem.KindUnauthenticated || refusal.Kind == problem.KindDenied {
		return err
	}
	c.showRefusal(search, refusal)
	c.render(statusOfRefusal(refusal), p)
	return nil
}
