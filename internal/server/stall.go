package server

import (
	"net/http"
	"slices"
	"time"
)

// A caller must take each piece of an answer within longestStall. One deadline for all of it would cut a long list on a slow link.
const (
	longestStall = time.Minute
	pieceBytes   = 32 << 10
)

// droppingStalled hangs up on a caller that has stopped reading, which would otherwise keep its answer in memory for ever.
func droppingStalled(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { next.ServeHTTP(deadlineWriter{w}, r) })
}

type deadlineWriter struct{ http.ResponseWriter }

func (w deadlineWriter) Write(data []byte) (written int, err error) {
	connection := http.NewResponseController(w.ResponseWriter)
	// HTTP/2 enforces a deadline even between writes, where the time is the server's own.
	defer func() { _ = connection.SetWriteDeadline(time.Time{}) }()
	for piece := range slices.Chunk(data, pieceBytes) {
		_ = connection.SetWriteDeadline(time.Now().Add(longestStall)) // if the connection has closed, the write says so
		n, err := w.ResponseWriter.Write(piece)
		if written += n; err != nil {
			return written, err
		}
	}
	return written, nil
}

func (w deadlineWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }
