package server

import (
	"bufio"
	"io"
	"log/slog"
	"net"
	"net/http"
	"testing"
	"testing/synctest"
	"time"
)

// pipes is a listener without a network, so that its deadlines follow a test's clock.
type pipes chan net.Conn

func (p pipes) Accept() (net.Conn, error) {
	if conn, open := <-p; open {
		return conn, nil
	}
	return nil, net.ErrClosed
}

func (p pipes) Close() error {
	close(p)
	return nil
}

func (pipes) Addr() net.Addr { return &net.UnixAddr{Name: "pipes"} }

// readWithPauses reads an answer of ten pieces that is written at once, and returns the errors of both sides.
func readWithPauses(t *testing.T, pause time.Duration) (errWrite, errRead error) {
	synctest.Test(t, func(t *testing.T) {
		s, listener, written := new(Server), make(pipes), make(chan error, 1)
		s.serve(t.Context(), listener, slog.New(slog.DiscardHandler), http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			_, err := w.Write(make([]byte, 10*pieceBytes))
			written <- err
		}))
		defer s.Close()
		near, far := net.Pipe()
		defer near.Close()
		listener <- far
		if _, err := io.WriteString(near, "GET / HTTP/1.1\r\nHost: berth\r\n\r\n"); err != nil {
			t.Fatal(err)
		}
		resp, err := http.ReadResponse(bufio.NewReader(near), nil)
		if err != nil {
			t.Fatal(err)
		}
		defer resp.Body.Close()
		for range 10 {
			time.Sleep(pause)
			if _, errRead = io.CopyN(io.Discard, resp.Body, pieceBytes); errRead != nil {
				break
			}
		}
		errWrite = <-written
	})
	return errWrite, errRead
}

func TestASlowReaderGetsAllOfItsAnswer(t *testing.T) {
	if errWrite, errRead := readWithPauses(t, longestStall/3); errWrite != nil || errRead != nil {
		t.Errorf("writing: %v; reading: %v", errWrite, errRead)
	}
}

func TestAReaderThatStallsIsDropped(t *testing.T) {
	if errWrite, errRead := readWithPauses(t, 2*longestStall); errWrite == nil || errRead == nil {
		t.Errorf("writing: %v; reading: %v; want both to fail", errWrite, errRead)
	}
}
