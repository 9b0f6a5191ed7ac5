package server

import (
	"cmp"
	"log/slog"
	"net/http"
	"time"

	"github.com/berth/berth/internal/base/problem"
)

// logged logs changes and refusals, and reads too at debug level. It leaves out the
// query and the headers, where secrets could be.
func logged(log *slog.Logger, metrics Metrics, next http.HandlerFunc) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		start, reply := time.Now(), &statusWriter{w, http.StatusOK}
		next(reply, r)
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

type statusWriter struct {
	http.ResponseWriter
	status int
}

func (w *statusWriter) WriteHeader(status int) {
	w.status = status
	w.ResponseWriter.WriteHeader(status)
}

func (w *statusWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }
