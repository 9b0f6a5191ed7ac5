package client

import (
	"cmp"
	"errors"

	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/wire/gce"
)

// Error is a refusal from the server, in an HTTP error or inside an operation.
type Error struct {
	Status int
	// Reason is the reason of an HTTP error, or the code of an operation's.
	Reason, Message string
	// Facts is what a program should read in place of Message. Its Cause is Message if the server gave none apart.
	gce.Facts
}

func (e *Error) Error() string { return e.Message }

func newError(status int, reason, message string, facts gce.Facts) *Error {
	facts.Cause = cmp.Or(facts.Cause, message)
	return &Error{Status: status, Reason: reason, Message: message, Facts: facts}
}

// httpError reads an envelope that has at least one item.
func httpError(status int, body *gce.ErrorBody) *Error {
	return newError(status, body.Error.Errors[0].Reason, body.Error.Message, body.Facts())
}

// AsError returns the refusal in err, or nil. One that was made in this process reads as if a server had sent it.
func AsError(err error) *Error {
	if e := problem.As(err); e != nil {
		body := gce.Refusal(e)
		return httpError(body.Error.Code, body)
	}
	e, _ := errors.AsType[*Error](err)
	return e
}

// StatusOf returns the status of the server's refusal in err, or zero.
func StatusOf(err error) int {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Status
	}
	return 0
}

// ErrUnreachable is wrapped by the error of a request that found no server.
var ErrUnreachable = errors.New("cannot reach a Berth server")
