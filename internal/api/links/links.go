// Package links serves what a secret URL opens with no token: a project's calendar, and an address's choice of notices.
// Each secret is in the query, which is never logged.
package links

import (
	"log/slog"
	"net/http"

	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/core/iam"
	"github.com/berth/berth/internal/state/control"
	"github.com/berth/berth/internal/wire/gce"
)

// Prefix is where links are served.
const Prefix = "/links/"

// errBadLink is the same whatever is wrong, so that it tells nothing of what exists.
var errBadLink = problem.NotFound("this link")

type server struct{ control *control.Control }

// New returns the handler.
func New(c *control.Control, log *slog.Logger) http.Handler {
	s, mux := server{c}, http.NewServeMux()
	for pattern, serve := range map[string]func(http.ResponseWriter, *http.Request) error{
		"GET " + Prefix + "{project}/calendar.ics": s.calendar,
		"GET " + preferencesPath:                   s.preferences,
		"POST " + preferencesPath:                  s.preferences,
	} {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Cache-Control", "no-store")
			w.Header().Set("Referrer-Policy", "same-origin")
			w.Header().Set("X-Content-Type-Options", "nosniff")
			if err := serve(w, r); err != nil {
				gce.WriteError(w, r, log, err)
			}
		})
	}
	return mux
}

// admit gives the holder of a good link a rate limit, and a name in the audit log. No policy can name such a member.
func (s server) admit(r *http.Request, holder, method string) (*control.Access, error) {
	call := control.Call{Caller: iam.Caller{Member: "link:" + holder}, Method: method, Permission: control.SignedIn, Path: r.URL.Path[1:]}
	return s.control.Authorize(r.Context(), call)
}
