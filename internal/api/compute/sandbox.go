package compute

import (
	"bytes"
	"cmp"
	"encoding/json"
	"io"
	"net/http"
	"time"

	"github.com/berth/berth/internal/state/control"
	"github.com/berth/berth/internal/wire/berthv1"
	"github.com/berth/berth/internal/wire/gce"
)

// serveWithFault serves a call as its injected fault, if it has one, says.
func (c *call) serveWithFault(serve func() (any, error)) (any, error) {
	if c.fault.Delay > 0 {
		// The server notices that a caller has hung up only once the body has been read.
		body, err := gce.ReadBody(c.w, c.r, maxBody)
		if err != nil {
			return nil, err
		}
		c.r.Body = io.NopCloser(bytes.NewReader(body))
		select {
		case <-time.After(c.fault.Delay):
		case <-c.r.Context().Done():
			return nil, c.r.Context().Err()
		}
	}
	if c.fault.Refusal != nil && !c.fault.After {
		return nil, c.fault.Refusal
	}
	response, err := serve()
	return response, cmp.Or(c.fault.Refusal, err)
}

// observed holds back each answer until the observer has been told of it.
func (api *API) observed(method string, next http.HandlerFunc) http.Handler {
	if api.Observe == nil {
		return next
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var body bytes.Buffer
		r.Body = struct {
			io.Reader
			io.Closer
		}{io.TeeReader(r.Body, &body), r.Body}
		reply := gce.NewReply(w.Header())
		now := api.Control.Global().Now(control.Wall())
		next(reply, r)
		call := berthv1.Call{
			Time: gce.UTC(now), Method: method,
			Verb: r.Method, Path: r.URL.Path, Query: r.URL.RawQuery,
			Status: reply.Status(), Response: reply.Bytes(),
		}
		if json.Valid(body.Bytes()) {
			call.Request = body.Bytes()
		}
		api.Observe(call)
		w.WriteHeader(reply.Status())
		_, _ = w.Write(reply.Bytes()) // the caller has gone
	})
}
