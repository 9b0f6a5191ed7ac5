package gce

import (
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"math"
	"net/http"
	"strconv"
	"strings"

	"github.com/berth/berth/internal/base/problem"
)

// ErrInternal is all that a caller is told of a failure that is no refusal.
var ErrInternal = &StatusError{http.StatusInternalServerError, "backendError", "Internal error. The server's log has the cause."}

// WriteError answers with Google's error envelope. The cause of an error that is no
// refusal goes to the log, and not to the caller.
func WriteError(w http.ResponseWriter, r *http.Request, log *slog.Logger, err error) {
	var body *ErrorBody
	spelled, _ := errors.AsType[*StatusError](err)
	switch e := problem.As(err); {
	case spelled != nil:
		body = envelope(spelled.Status, spelled.Reason, spelled.Message)
	case e != nil:
		body = Refusal(e)
		if !wantsDetails(r) {
			body.Error.Details = nil
		}
		status := body.Error.Code
		if status == http.StatusServiceUnavailable {
			log.Error("the database is unavailable", "method", r.Method, "path", problem.Clip(r.URL.Path), "error", err)
		}
		if status == http.StatusTooManyRequests || status == http.StatusServiceUnavailable {
			w.Header().Set("Retry-After", strconv.Itoa(max(1, int(math.Ceil(e.RetryAfter.Seconds())))))
		}
		if status == http.StatusUnauthorized {
			w.Header().Set("WWW-Authenticate", `Bearer realm="berth"`)
		}
	case r.Context().Err() != nil:
		body = envelope(http.StatusServiceUnavailable, "backendError", "The request was cancelled.")
	default:
		log.Error("request failed", "method", r.Method, "path", r.URL.Path, "error", err)
		body = envelope(ErrInternal.Status, ErrInternal.Reason, ErrInternal.Message)
	}
	WriteJSON(w, body.Error.Code, body)
}

// NoRoute is the refusal of a request that no route serves.
func NoRoute(r *http.Request) error {
	return problem.New(problem.KindNotFound, "Berth does not serve %s %s.", problem.Clip(r.Method), problem.Clip(r.URL.Path))
}

// DryRun reads the dryRun parameter, which Berth adds to every method that changes something.
func DryRun(r *http.Request) (bool, error) {
	if !strings.Contains(r.URL.RawQuery, "dryRun") {
		return false, nil
	}
	text := r.URL.Query().Get("dryRun")
	dryRun, err := strconv.ParseBool(text)
	if err != nil && r.URL.Query().Has("dryRun") {
		return false, problem.Invalid("dryRun", text, "Must be true or false.")
	}
	return dryRun, nil
}

// ReadBody returns a request's body, or refuses one longer than limit bytes.
func ReadBody(w http.ResponseWriter, r *http.Request, limit int64) ([]byte, error) {
	tooLarge := problem.New(problem.KindTooLarge, "The request body is larger than the limit of %d MiB.", limit>>20)
	if r.ContentLength > limit {
		return nil, tooLarge
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, limit))
	if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return nil, tooLarge
	}
	if err != nil {
		return nil, problem.New(problem.KindMalformed, "The request body could not be read: %v.", err)
	}
	return body, nil
}

// WriteJSON answers with v, which must be a value that always encodes.
func WriteJSON(w http.ResponseWriter, status int, v any) {
	body, err := json.Marshal(v)
	if err != nil {
		panic("gce: a response does not encode: " + err.Error())
	}
	h := w.Header()
	h["Content-Type"], h["X-Content-Type-Options"] = jsonType, noSniff
	h["Content-Length"] = []string{strconv.Itoa(len(body))}
	w.WriteHeader(status)
	_, _ = w.Write(body) // the caller has gone
}

var (
	jsonType = []string{"application/json; charset=UTF-8"}
	noSniff  = []string{"nosniff"}
)
