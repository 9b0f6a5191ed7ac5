package server

import (
	"cmp"
	"log/slog"
	"net/http"
	"strings"
	"time"

	"github.com/berth/berth/internal/api/console"
	"github.com/berth/berth/internal/api/links"
	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/state/panics"
	"github.com/berth/berth/internal/wire/gce"
)

// logged logs changes and refusals, and reads too at debug level. It leaves out the
// query and the headers, where secrets could be. It answers for a handler that panics.
func logged(log *slog.Logger, metrics Metrics, next http.HandlerFunc) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		start, reply := time.Now(), &statusWriter{ResponseWriter: w, status: http.StatusOK}
		if bug := panics.In(func() { next(reply, r) }); bug != nil {
			answerPanic(reply, r, log, bug)
		}
		if metrics != nil {
			metrics.Observe(r.Pattern, reply.status, time.Since(start))
		}
		level := slog.LevelInfo
		if r.Method == http.MethodGet && reply.status < http.StatusBadRequest {
			level = slog.LevelDebug
		}
		if log.Enabled(r.Context(), level) {
			path := problem.Clip(cmp.Or(r.URL.Path, r.Host))
			log.Log(r.Context(), level, "request",
				"method", r.Method, "path", path, "status", reply.status, "duration", time.Since(start), "remote", r.RemoteAddr)
		}
	})
}

func answerPanic(w *statusWriter, r *http.Request, log *slog.Logger, bug error) {
	log.Error("request panicked", "method", r.Method, "path", problem.Clip(r.URL.Path), "error", bug)
	if w.begun {
		// Only a broken connection tells the caller that what it has is not the whole answer.
		panic(http.ErrAbortHandler)
	}
	clear(w.Header())
	if wantsPage(r) {
		console.ShowInternalError(w, r, log)
	} else {
		gce.WriteError(w, r, log, gce.ErrInternal)
	}
}

// wantsPage reports whether a person reads the answer to a request.
func wantsPage(r *http.Request) bool {
	path := r.URL.Path
	if strings.HasPrefix(path, "/auth/") || strings.HasPrefix(path, links.Prefix) {
		return strings.Contains(r.Header.Get("Accept"), "text/html")
	}
	return r.Method != http.MethodConnect && console.Serves(path)
}

type statusWriter struct {
	http.ResponseWriter
	status int
	// begun means that the status can no longer be changed.
	begun bool
}

func (w *statusWriter) WriteHeader(status int) {
	w.status, w.begun = status, true
	w.ResponseWriter.WriteHeader(status)
}

func (w *statusWriter) Write(data []byte) (int, error) {
	w.begun = true
	return w.ResponseWriter.Write(data)
}

// FlushError is what http.ResponseController flushes with.
func (w *statusWriter) FlushError() error {
	w.begun = true
	return http.NewResponseController(w.ResponseWriter).Flush()
}

func (w *statusWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }
