package gce

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"github.com/berth/berth/internal/base/problem"
)

// ErrorBody is Google's error envelope.
type ErrorBody struct {
	Error struct {
		Code    int         `json:"code"`
		Message string      `json:"message"`
		Errors  []ErrorItem `json:"errors"`
	} `json:"error"`
}

// ErrorItem is one cause in an ErrorBody.
type ErrorItem struct {
	Message string `json:"message"`
	Domain  string `json:"domain"`
	Reason  string `json:"reason"`
}

// StatusError is an HTTP error that is spelled out already.
type StatusError struct {
	Status          int
	Reason, Message string
}

func (e *StatusError) Error() string { return e.Message }

// wording is how Google reports each kind of refusal: the HTTP status, the reason in
// an HTTP error, and the code in an operation.
var wording = map[problem.Kind]struct {
	status       int
	reason, code string
}{
	problem.KindInvalid:         {http.StatusBadRequest, "invalid", ""},
	problem.KindMalformed:       {http.StatusBadRequest, "parseError", ""},
	problem.KindState:           {http.StatusBadRequest, "invalid", ""},
	problem.KindInUse:           {http.StatusBadRequest, "resourceInUseByAnotherResource", ""},
	problem.KindUnauthenticated: {http.StatusUnauthorized, "authError", ""},
	problem.KindDenied:          {http.StatusForbidden, "forbidden", ""},
	problem.KindNotFound:        {http.StatusNotFound, "notFound", ""},
	problem.KindExists:          {http.StatusConflict, "alreadyExists", ""},
	problem.KindConflict:        {http.StatusConflict, "aborted", ""},
	problem.KindTooLarge:        {http.StatusRequestEntityTooLarge, "requestTooLarge", ""},
	problem.KindRateLimited:     {http.StatusTooManyRequests, "rateLimitExceeded", ""},
	problem.KindUnavailable:     {http.StatusServiceUnavailable, "backendError", ""},
	problem.KindCapacity:        {http.StatusServiceUnavailable, "resourcePoolExhausted", "ZONE_RESOURCE_POOL_EXHAUSTED"},
	problem.KindTargetFull:      {http.StatusPreconditionFailed, "conditionNotMet", "CONDITION_NOT_MET"},
	problem.KindQuota:           {http.StatusForbidden, "quotaExceeded", "QUOTA_EXCEEDED"},
}

// HTTPStatus returns the HTTP status of a refusal that is not inside an operation.
func HTTPStatus(e *problem.Error) int {
	if e.Kind == problem.KindCapacity {
		return http.StatusConflict // a 503 would be retried
	}
	return wording[e.Kind].status
}

// Message returns a refusal in Google's words.
func Message(e *problem.Error) string {
	switch {
	case e.Kind == problem.KindInvalid && e.Field != "":
		return fmt.Sprintf("Invalid value for field '%s': '%s'. %s", e.Field, e.Value, e.Detail)
	case e.Detail != "":
		return e.Detail
	case e.Kind == problem.KindExists:
		return fmt.Sprintf("The resource '%s' already exists", e.Subject)
	case e.Kind == problem.KindInUse:
		return fmt.Sprintf("The resource '%s' is already being used by '%s'", e.Subject, e.Value)
	}
	return fmt.Sprintf("The resource '%s' was not found", e.Subject)
}

// Fail puts a refusal into an operation of the project.
func (op *Operation) Fail(project string, e *problem.Error) {
	w := wording[e.Kind]
	item := OperationErrorErrors{Code: w.code, Message: Message(e)}
	if e.Kind == problem.KindCapacity {
		item.Message = fmt.Sprintf("The zone 'projects/%s/zones/%s' does not have enough resources available to fulfill the request. %s", project, e.Subject, e.Detail)
	}
	if s := e.Shortfall; s != nil {
		info := &ErrorInfo{Domain: "berth", Reason: "SOLD_OUT", Metadatas: map[string]string{"requested": strconv.Itoa(s.Requested), "fits": strconv.Itoa(s.Fits)}}
		if s.Fragmented {
			info.Reason = "FRAGMENTED"
		}
		if e.Kind == problem.KindQuota {
			info.Reason = "QUOTA_EXCEEDED"
		}
		if s.LatestEnd != 0 {
			info.Metadatas["latestEndTime"] = UTC(s.LatestEnd)
		}
		if s.Earliest != 0 {
			info.Metadatas["earliestStartTime"] = UTC(s.Earliest)
		}
		item.ErrorDetails = []OperationErrorErrorsErrorDetails{{ErrorInfo: info}}
	}
	op.Error = &OperationError{Errors: []OperationErrorErrors{item}}
	op.HttpErrorStatusCode, op.HttpErrorMessage = &w.status, strings.ToUpper(http.StatusText(w.status))
}
