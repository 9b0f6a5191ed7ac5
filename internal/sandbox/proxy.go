package sandbox

import (
	"bytes"
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/berth/berth/internal/base/problem"
)

// Hosts are the names of Compute Engine and Resource Manager. Resources' links name the last.
var Hosts = []string{"compute.googleapis.com", "cloudresourcemanager.googleapis.com", "www.googleapis.com"}

// Proxy answers CONNECT for Google's hosts as if it were they. It has no way to dial.
// It is the listener of the connections that come through its tunnels.
type Proxy struct {
	// Authority returns the data folder's CA, which it makes on first use.
	Authority func() (*Authority, error)

	tunnels chan net.Conn
	closed  chan struct{}
	close   func()
}

// NewProxy returns a proxy whose CA is kept in dir.
func NewProxy(dir string) *Proxy {
	p := &Proxy{tunnels: make(chan net.Conn), closed: make(chan struct{})}
	p.Authority, p.close = sync.OnceValues(func() (*Authority, error) { return openAuthority(dir) }), sync.OnceFunc(func() { close(p.closed) })
	return p
}

// Connect takes over the connection of a CONNECT request, unless it returns an error.
func (p *Proxy) Connect(w http.ResponseWriter, r *http.Request) error {
	if host, ok := strings.CutSuffix(strings.ToLower(r.Host), ":443"); !ok || !slices.Contains(Hosts, host) {
		const refusal = "This sandbox stands in only for %s, on port 443. It does not connect to %q."
		return problem.New(problem.KindDenied, refusal, strings.Join(Hosts, ", "), problem.Clip(r.Host))
	}
	authority, err := p.Authority()
	if err != nil {
		return err
	}
	conn, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return problem.New(problem.KindInvalid, "CONNECT needs HTTP/1.1.")
	}
	// The client may have sent the start of its handshake already.
	early, _ := buffered.Peek(buffered.Reader.Buffered())
	config := &tls.Config{Certificates: []tls.Certificate{authority.leaf}, MinVersion: tls.VersionTLS12}
	tunnel := tls.Server(&prefixed{conn, io.MultiReader(bytes.NewReader(early), conn)}, config)
	_, _ = io.WriteString(conn, "HTTP/1.1 200 Connection established\r\n\r\n") // a failure shows in the handshake
	select {
	case p.tunnels <- tunnel:
	case <-p.closed:
		_ = conn.Close()
	}
	return nil
}

type prefixed struct {
	net.Conn
	in io.Reader
}

func (c *prefixed) Read(b []byte) (int, error) { return c.in.Read(b) }

// Accept implements net.Listener.
func (p *Proxy) Accept() (net.Conn, error) {
	select {
	case conn := <-p.tunnels:
		return conn, nil
	case <-p.closed:
		return nil, net.ErrClosed
	}
}

// Close implements net.Listener.
func (p *Proxy) Close() error {
	p.close()
	return nil
}

// Addr implements net.Listener.
func (*Proxy) Addr() net.Addr { return &net.UnixAddr{Name: "proxy"} }
