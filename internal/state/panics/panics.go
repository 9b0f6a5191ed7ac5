// Package panics turns a panic into an error, so that a bug fails one piece of work and not the server.
package panics

import (
	"fmt"
	"net/http"
	"runtime/debug"
)

// Catch runs do, and returns its error or its panic. The error of a panic holds the stack, so it is only for the log.
// A handler's http.ErrAbortHandler is no bug, and passes through.
func Catch(do func() error) (err error) {
	defer func() {
		switch value := recover(); value {
		case nil:
		case http.ErrAbortHandler:
			panic(value)
		default:
			err = fmt.Errorf("panic: %v\n%s", value, debug.Stack())
		}
	}()
	return do()
}

// In is Catch for work that has no error of its own.
func In(do func()) error {
	return Catch(func() error {
		do()
		return nil
	})
}
