package server

import (
	"io"
	"log/slog"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/berth/berth/internal/computeapi"
	"github.com/berth/berth/internal/console"
	"github.com/berth/berth/internal/control"
	"github.com/berth/berth/internal/gce"
	"github.com/berth/berth/internal/iam"
	"github.com/berth/berth/internal/operatorapi"
	"github.com/berth/berth/internal/problem"
	"github.com/berth/berth/internal/signin"
)

func apis(c *control.Control, identify func(*http.Request) (iam.Caller, error), log *slog.Logger) http.Handler {
	compute, operator := computeapi.New(c, identify, log), operatorapi.New(c, identify, log)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasPrefix(r.URL.Path, operatorapi.Prefix) {
			operator.ServeHTTP(w, r)
		} else {
			compute.ServeHTTP(w, r)
		}
	})
}

func handler(c *control.Control, gate *signin.Gate, cfg Config) http.Handler {
	api, auth, origins := apis(c, gate.Identify, cfg.Log), gate.Handler(), http.NewCrossOriginProtection()
	pages := console.New(c, gate, api, cfg.Log)
	return logged(cfg.Log, func(w http.ResponseWriter, r *http.Request) {
		switch {
		case cfg.Sandbox && !answersTo(cfg, r.Host):
			gce.WriteError(w, r, cfg.Log, problem.New(problem.KindDenied, "This sandbox does not answer to the Host %q. Use 127.0.0.1, or start it with --allowed-host.", problem.Clip(r.Host)))
		case origins.Check(r) != nil:
			gce.WriteError(w, r, cfg.Log, problem.New(problem.KindDenied, "A page from another origin may not make changes."))
		case r.URL.Path == "/healthz":
			_, _ = io.WriteString(w, "ok\n")
		case strings.HasPrefix(r.URL.Path, "/auth/"):
			auth.ServeHTTP(w, r)
		case console.Serves(r.URL.Path):
			pages.ServeHTTP(w, r)
		default:
			api.ServeHTTP(w, r)
		}
	})
}

// answersTo keeps a web page from reaching a sandbox through a name of its own that
// resolves to this machine. An address cannot be used that way.
func answersTo(cfg Config, hostPort string) bool {
	host := strings.ToLower((&url.URL{Host: hostPort}).Hostname())
	if isLoopback(host) || slices.Contains(cfg.AllowedHosts, host) {
		return true
	}
	_, err := netip.ParseAddr(host)
	return cfg.OpenSandbox && err == nil
}

// logged logs changes and refusals, and reads too at debug level. It leaves out the
// query and the headers, where secrets could be.
func logged(log *slog.Logger, next http.HandlerFunc) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		start, reply := time.Now(), &statusWriter{w, http.StatusOK}
		next(reply, r)
		level := slog.LevelInfo
		if r.Method == http.MethodGet && reply.status < http.StatusBadRequest {
			level = slog.LevelDebug
		}
		if log.Enabled(r.Context(), level) {
			log.Log(r.Context(), level, "request", "method", r.Method, "path", problem.Clip(r.URL.Path), "status", reply.status, "duration", time.Since(start), "remote", r.RemoteAddr)
		}
	})
}

type statusWriter struct {
	http.ResponseWriter
	status int
}

func (w *statusWriter) WriteHeader(status int) {
	w.status = status
	w.ResponseWriter.WriteHeader(status)
}

func (w *statusWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }
