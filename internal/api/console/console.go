// Package console owns the web pages. A page reads through control, under the
// permission of the API method that shows the same. A form calls the API itself, so
// the two cannot disagree on what is allowed or valid.
package console

import (
	"bytes"
	"embed"
	"html/template"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/berth/berth/internal/api/auth"
	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/core/zone/model"
	"github.com/berth/berth/internal/state/control"
	"github.com/berth/berth/internal/wire/gce"
)

//go:embed static *.html
var files embed.FS

var templates = sync.OnceValue(func() *template.Template { return template.Must(template.ParseFS(files, "*.html")) })

const (
	policy = "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; " +
		"form-action 'self'; frame-ancestors 'none'; base-uri 'none'"
	maxForm       = 256 << 10
	projectCookie = "berth_project"
)

// Route is a page, or a form that is also posted to its own path.
type Route struct {
	Path, Permission string
	Form             bool
	serve            func(*call) error
}

// Routes returns every page that needs a caller.
func Routes() []Route {
	const (
		page, form = false, true

		project     = "/projects/{project}"
		reservation = project + "/zones/{zone}/reservations/{reservation}"
		block       = reservation + "/blocks/{block}"
		subBlock    = block + "/sub-blocks/{subBlock}"
		request     = project + "/zones/{zone}/future-reservations/{name}"
		pool        = "/fleet/{zone}/{pool}"
	)
	return []Route{
		{"/{$}", control.SignedIn, page, home},
		{project + "/reservations", "compute.reservations.list", page, listReservations},
		{project + "/reservations/new", "compute.reservations.create", form, createReservation},
		{reservation, "compute.reservations.get", page, showReservation},
		{reservation + "/resize", "compute.reservations.resize", form, resizeReservation},
		{reservation + "/auto-delete", "compute.reservations.update", form, editAutoDelete},
		{reservation + "/consumers", "compute.reservations.update", form, editConsumers},
		{reservation + "/services", "compute.reservations.update", form, editServices},
		{reservation + "/delete", "compute.reservations.delete", form, deleteReservation},
		{reservation + "/maintain", "compute.reservations.performMaintenance", form, performMaintenance},
		{block, "compute.reservationSubBlocks.list", page, showBlock},
		{subBlock, "compute.reservationSubBlocks.get", page, showSubBlock},
		{subBlock + "/maintain", "compute.reservationSubBlocks.performMaintenance", form, performMaintenance},
		{subBlock + "/report", "compute.reservationSubBlocks.reportFaulty", form, reportSubBlock},
		{project + "/zones/{zone}/instances/{name}/report", "compute.instances.update", form, reportHost},

		{project + "/future-reservations", "compute.futureReservations.list", page, listRequests},
		{project + "/future-reservations/new", "compute.futureReservations.create", form, createRequest},
		{request, "compute.futureReservations.get", page, showRequest},
		{request + "/edit", "compute.futureReservations.update", form, editRequest},
		{request + "/submit", "compute.futureReservations.update", form, submitRequest},
		{request + "/cancel", "compute.futureReservations.cancel", form, cancelRequest},
		{request + "/approve", "berth.requests.decide", form, approveRequest},
		{request + "/decline", "berth.requests.decide", form, declineRequest},
		{project + "/calendar", "compute.advice.calendarMode", page, showCalendar},

		{"/approvals", "berth.requests.list", page, listApprovals},
		{"/fleet", "berth.fleet.get", page, showFleet},
		{pool, "berth.fleet.get", page, showPool},
		{pool + "/rack", "berth.fleet.get", page, showRack},
		{pool + "/rack/fail", "berth.health.update", form, changeHealth},
		{pool + "/rack/repair", "berth.health.update", form, changeHealth},
		{pool + "/rack/maintain", "berth.maintenance.update", form, scheduleMaintenance},
		{"/audit", "berth.audit.list", page, listAudit},
		{"/clock", "berth.system.setClock", form, moveClock},
	}
}

// Serves reports whether a path is the console's.
func Serves(path string) bool {
	first, _, _ := strings.Cut(strings.TrimPrefix(path, "/"), "/")
	return slices.Contains([]string{"", "projects", "approvals", "fleet", "audit", "clock", "static", "sign-in", "sign-out"}, first)
}

type console struct {
	control *control.Control
	gate    *auth.Gate
	api     http.Handler
	log     *slog.Logger
}

// call is one request for a page. Access is nil until it has been authorized.
type call struct {
	*console
	*control.Access
	w http.ResponseWriter
	r *http.Request
}

// New returns the handler. api is both APIs.
func New(ctl *control.Control, gate *auth.Gate, api http.Handler, log *slog.Logger) http.Handler {
	con, mux := &console{ctl, gate, api, log}, http.NewServeMux()
	handle := func(pattern string, serve func(*call) error) {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			r.Body = http.MaxBytesReader(w, r.Body, maxForm)
			c := &call{console: con, w: w, r: r}
			if err := r.ParseForm(); err != nil {
				c.fail(problem.New(problem.KindMalformed, "The form could not be read: %v.", err))
			} else if err := serve(c); err != nil {
				c.fail(err)
			}
		})
	}
	for _, rt := range Routes() {
		handle("GET "+rt.Path, rt.authorized)
		if rt.Form {
			handle("POST "+rt.Path, rt.authorized)
		}
	}
	handle("/sign-in", signIn)
	handle("POST /sign-out", func(c *call) error { return c.redirect("/sign-in", gate.SignOut(c.w, c.r)) })
	noPage := func(*call) error { return problem.New(problem.KindNotFound, "There is no page at this address.") }
	handle("/", Route{Permission: control.SignedIn, serve: noPage}.authorized)
	mux.Handle("GET /static/{file}", http.FileServerFS(files))
	return mux
}

func (rt Route) authorized(c *call) error {
	caller, err := c.gate.Identify(c.r)
	if err != nil {
		return err
	}
	r := c.r
	target := model.Target{
		Project:     r.PathValue("project"),
		Reservation: r.PathValue("reservation"),
		Block:       r.PathValue("block"),
		SubBlock:    r.PathValue("subBlock"),
	}
	c.Access, err = c.control.Authorize(r.Context(), control.Call{
		Caller: caller, Method: "console", Permission: rt.Permission,
		Path: r.URL.Path[1:], Zone: r.PathValue("zone"), Target: target,
	})
	if err != nil {
		// The refusal is shown in the frame of the caller's own pages.
		c.Access, _ = c.control.Authorize(r.Context(), control.Call{Caller: caller, Permission: control.SignedIn})
		return err
	}
	if c.Project != nil {
		http.SetCookie(c.w, &http.Cookie{Name: projectCookie, Value: c.Project.ID, Path: "/", HttpOnly: true, SameSite: http.SameSiteLaxMode})
	}
	return rt.serve(c)
}

func (c *call) fail(err error) {
	switch e := problem.As(err); {
	case e == nil:
		c.log.Error("page failed", "path", c.r.URL.Path, "error", err)
		c.render(http.StatusInternalServerError, page{Title: "Something went wrong", Sections: []section{{Text: "The server's log has the cause."}}})
	case e.Kind == problem.KindUnauthenticated:
		c.render(http.StatusUnauthorized, c.signInPage(c.r.URL.RequestURI(), ""))
	default:
		status := gce.HTTPStatus(e)
		c.render(status, page{Title: http.StatusText(status), Sections: []section{{Text: gce.Message(e), Actions: []link{{"Back to the start", "/"}}}}})
	}
}

func (c *call) show(p page) error {
	c.render(http.StatusOK, p)
	return nil
}

func (c *call) render(status int, p page) {
	var out bytes.Buffer
	if err := templates().ExecuteTemplate(&out, "page", framed{p, c.frame()}); err != nil {
		c.log.Error("page failed", "path", c.r.URL.Path, "error", err)
		http.Error(c.w, "The page could not be drawn.", http.StatusInternalServerError)
		return
	}
	h := c.w.Header()
	h.Set("Content-Type", "text/html; charset=utf-8")
	h.Set("Content-Security-Policy", policy)
	h.Set("X-Content-Type-Options", "nosniff")
	h.Set("Cache-Control", "no-store")
	c.w.WriteHeader(status)
	_, _ = out.WriteTo(c.w) // the caller has gone
}

func (c *call) redirect(to string, err error) error {
	if err == nil {
		http.Redirect(c.w, c.r, to, http.StatusSeeOther)
	}
	return err
}
