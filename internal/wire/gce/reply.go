package gce

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"net/http"
)

// Reply is an http.ResponseWriter that keeps the answer in memory, for a call that does not come over a connection.
type Reply struct {
	bytes.Buffer
	header http.Header
	status int
}

// NewReply returns an empty reply whose headers go into header.
func NewReply(header http.Header) *Reply { return &Reply{header: header} }

// Header implements http.ResponseWriter.
func (r *Reply) Header() http.Header { return r.header }

// WriteHeader implements http.ResponseWriter.
func (r *Reply) WriteHeader(status int) { r.status = cmp.Or(r.status, status) }

// Status returns the status that was written, or 200.
func (r *Reply) Status() int { return cmp.Or(r.status, http.StatusOK) }

// Response returns the answer as a client would receive it.
func (r *Reply) Response() *http.Response {
	return &http.Response{
		Status:        fmt.Sprintf("%d %s", r.Status(), http.StatusText(r.Status())),
		StatusCode:    r.Status(),
		ProtoMajor:    1,
		ProtoMinor:    1,
		Header:        r.header,
		ContentLength: int64(r.Len()),
		Body:          io.NopCloser(&r.Buffer),
	}
}
