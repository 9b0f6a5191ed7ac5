package console

import (
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/berth/berth/internal/api/auth"
	"github.com/berth/berth/internal/api/etag"
	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/wire/client"
)

// change makes one call to the API, as the caller.
type change func(method, path string, body any) error

// errChecked means that a form was only tried, and is to be shown again.
var errChecked = errors.New("console: checked")

// run shows a form or, when it is posted, carries it out. A form that fails keeps what was typed.
func (c *call) run(f *form, do func(change) error) error {
	if c.r.Method != http.MethodPost {
		return c.showForm(http.StatusOK, f)
	}
	present, opened := f.Version, c.r.PostFormValue("version")
	f.Version = opened
	if !f.load(c.r) {
		return c.showForm(http.StatusBadRequest, f)
	}
	api := client.InProcess(c.api)
	api.Token = auth.Credential(c.r)
	if present != "" {
		// Escaping leaves a real version as it is, and makes anything else one tag that matches nothing.
		api.IfMatch = etag.Of(url.QueryEscape(opened))
	}
	err := do(c.changeThrough(api))
	switch refusal := client.AsError(err); {
	case err == nil:
		return c.redirect(f.Back, nil)
	case errors.Is(err, errChecked):
		return c.showForm(http.StatusOK, f)
	case refusal == nil:
		return err
	case refusal.Kind == problem.KindStale:
		// Only a conflict that has been shown moves the form on to the newer version.
		f.Version = present
		f.Error = "Someone else has changed this since you opened it. Cancel to see their change, or save again to replace it."
		return c.showForm(http.StatusConflict, f)
	default:
		f.showRefusal(refusal)
		return c.showForm(either(refusal.Status >= http.StatusInternalServerError, http.StatusConflict, refusal.Status), f)
	}
}

func (c *call) showForm(status int, f *form) error {
	c.render(status, page{Title: f.Title, Narrow: true, Sections: []section{{Text: f.Intro, Form: f}}})
	return nil
}

func (c *call) changeThrough(api *client.Client) change {
	return func(method, path string, body any) error {
		if strings.HasPrefix(path, "/compute/") {
			_, err := api.Operate(c.r.Context(), method, path, body)
			return err
		}
		return api.Do(c.r.Context(), method, path, body, nil)
	}
}

// noRoom is the kinds of refusal that a smaller or shorter booking would avoid.
var noRoom = []problem.Kind{problem.KindCapacity, problem.KindQuota}

// showRefusal puts a refusal at the field that caused it, or else above them all.
func (f *form) showRefusal(refusal *client.Error) {
	name := refusal.Field[strings.LastIndexByte(refusal.Field, '.')+1:]
	for _, field := range f.Fields {
		if slices.Contains(field.apiNames, name) || slices.Contains(field.kinds, refusal.Kind) {
			field.Error = refusal.Cause
			return
		}
	}
	f.Error = refusal.Message
}

// compute returns a path in the API under the call's project and a zone.
func (c *call) compute(zone string, parts ...string) string {
	return client.Path("/compute/v1/projects", append([]string{c.Project.ID, "zones", zone}, parts...)...)
}

// command returns a command that acts on a resource of the call's project and zone.
func (c *call) command(words, name string) string {
	return "berth " + words + " " + quote(name) + " --project=" + c.Project.ID + " --zone=" + c.Zone
}
