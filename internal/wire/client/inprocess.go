package client

import (
	"cmp"
	"io"
	"iter"
	"net/http"
)

// InProcess returns a client that calls a handler directly.
func InProcess(h http.Handler) *Client {
	return &Client{URL: "http://127.0.0.1", HTTP: &http.Client{Transport: direct{h}}}
}

type direct struct{ http.Handler }

// RoundTrip runs the handler only as far as its answer is read, so that a long one is never in memory whole.
// It does so in a coroutine, whose panic is the reader's. That of a goroutine would end the process.
func (d direct) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Body = cmp.Or(r.Body, io.ReadCloser(http.NoBody))
	p := &pipe{header: http.Header{}, end: io.EOF}
	p.next, p.stop = iter.Pull(func(yield func([]byte) bool) {
		defer p.noteAbort()
		p.yield = yield
		d.ServeHTTP(p, r)
	})
	p.unread, _ = p.next() // the status is known by the first write
	status := cmp.Or(p.status, http.StatusOK)
	return &http.Response{Status: http.StatusText(status), StatusCode: status, Header: p.header, ContentLength: -1, Body: p}, nil
}

// pipe is a handler's ResponseWriter, and the body of its caller's response.
type pipe struct {
	header http.Header
	status int
	yield  func([]byte) bool
	next   func() ([]byte, bool)
	stop   func()
	unread []byte
	// end is what Read returns once the handler has ended.
	end error
}

func (p *pipe) Header() http.Header { return p.header }

func (p *pipe) WriteHeader(status int) { p.status = cmp.Or(p.status, status) }

func (p *pipe) Write(data []byte) (int, error) {
	if !p.yield(data) {
		return 0, io.ErrClosedPipe
	}
	return len(data), nil
}

func (p *pipe) noteAbort() {
	switch cause := recover(); cause {
	case nil:
	case http.ErrAbortHandler:
		p.end = io.ErrUnexpectedEOF
	default:
		panic(cause)
	}
}

func (p *pipe) Read(into []byte) (int, error) {
	for len(p.unread) == 0 {
		var more bool
		if p.unread, more = p.next(); !more {
			return 0, p.end
		}
	}
	n := copy(into, p.unread)
	p.unread = p.unread[n:]
	return n, nil
}

func (p *pipe) Close() error {
	p.stop()
	return nil
}
