// Package berthtest runs a real Berth sandbox inside a Go test, for code that uses
// Compute Engine's reservation API. It imports none of Google's libraries.
//
//	s := berthtest.Start(t)
//	service, err := compute.NewService(ctx, option.WithHTTPClient(s.Client()))
//
// Every method fails the test if the server refuses it, so call them from the test's own goroutine.
package berthtest

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/sandbox"
	"github.com/berth/berth/internal/server"
	"github.com/berth/berth/internal/wire/berthv1"
	"github.com/berth/berth/internal/wire/client"
	"github.com/berth/berth/internal/wire/inventory"
)

// Server is a running sandbox.
type Server struct {
	// URL is where it listens, such as http://127.0.0.1:40000. Google's API is under /compute/v1/ and /compute/beta/.
	URL string

	t         testing.TB
	api       *client.Client
	transport *http.Transport
}

// Option changes how a server starts.
type Option struct{ apply func(*server.Config) }

// Fleet is racks of one size and machine type, in one zone. Numbered from 1 across all of a
// server's fleets, the hosts are host-0001 and on, the sub-blocks rack-1, and the blocks block-1.
type Fleet struct {
	Zone, MachineType string
	Racks             int
	// HostsPerRack is 18 and RacksPerBlock is 16, unless given.
	HostsPerRack, RacksPerBlock int
}

// WithFleet gives the server these hosts and no others. Without a fleet, Google's zones
// exist, and a pool of 1,152 hosts appears on the first use of each machine type.
func WithFleet(fleets ...Fleet) Option {
	return Option{func(c *server.Config) {
		c.Groups = []inventory.Group{}
		hosts, blocks := 0, 0
		for _, f := range fleets {
			for rack := range f.Racks {
				if rack%cmp.Or(f.RacksPerBlock, 16) == 0 {
					blocks++
				}
				last := hosts + cmp.Or(f.HostsPerRack, 18)
				c.Groups = append(c.Groups, inventory.Group{
					Hosts: fmt.Sprintf("host-[%04d-%04d]", hosts+1, last), Zone: f.Zone, MachineType: f.MachineType,
					Block: fmt.Sprint("block-", blocks), SubBlock: fmt.Sprint("rack-", len(c.Groups)+1),
				})
				hosts = last
			}
		}
	}}
}

// WithFleetFile is WithFleet for a file that 'berth serve --fleet' reads.
func WithFleetFile(path string) Option { return Option{func(c *server.Config) { c.Fleet = path }} }

// WithClock starts the clock at t, and has it move only when told. Without it, the clock is the real one, which Advance puts ahead.
func WithClock(t time.Time) Option {
	return Option{func(c *server.Config) { c.Clock = timeline.At(t) }}
}

// WithGoogleRules enforces Google's own limits on lead times, counts and machine types.
func WithGoogleRules() Option { return Option{func(c *server.Config) { c.Rules = "google" }} }

// WithSeed chooses other ids. With one seed, the same calls always get the same ids.
func WithSeed(seed uint64) Option { return Option{func(c *server.Config) { c.Seed = seed }} }

// Start starts a sandbox on loopback. When the test ends, it audits the guarantees and stops.
func Start(t testing.TB, options ...Option) *Server {
	t.Helper()
	cfg := server.Config{Listen: "127.0.0.1:0", Sandbox: true}
	for _, o := range options {
		o.apply(&cfg)
	}
	running, err := server.Start(t.Context(), cfg)
	if err != nil {
		t.Fatalf("berthtest: %v", err)
	}
	s := &Server{URL: running.URL, t: t, transport: &http.Transport{MaxIdleConnsPerHost: 64}}
	s.api = &client.Client{URL: s.URL, HTTP: s.Client()}
	t.Cleanup(func() {
		s.transport.CloseIdleConnections()
		if err := running.Close(); err != nil {
			t.Errorf("berthtest: %v", err)
		}
	})
	t.Cleanup(func() {
		var result berthv1.CheckResult
		s.call(http.MethodGet, "check", nil, &result)
		if len(result.Breaches) > 0 {
			t.Errorf("berthtest: Berth broke its own guarantees: %q", result.Breaches)
		}
	})
	return s
}

// Client returns a client that reaches the server both at its URL and at Google's own
// hosts, so that a library needs no endpoint. It refuses every other host.
func (s *Server) Client() *http.Client { return &http.Client{Transport: redirect{s, ""}} }

// ClientAs is Client for a member such as user:dev@example.com, after giving it roles on a project.
func (s *Server) ClientAs(member, project string, roles ...string) *http.Client {
	s.t.Helper()
	var policy berthv1.Policy
	var token berthv1.Token
	path := client.Path("projects", project, "policy")
	s.call(http.MethodGet, path, nil, &policy)
	for _, role := range roles {
		policy.Bindings = append(policy.Bindings, berthv1.Binding{Role: role, Members: []string{member}})
	}
	s.call(http.MethodPut, path, policy, nil)
	s.call(http.MethodPost, "tokens", berthv1.NewToken{Member: member}, &token)
	return &http.Client{Transport: redirect{s, token.Token}}
}

type redirect struct {
	server *Server
	token  string
}

func (r redirect) RoundTrip(req *http.Request) (*http.Response, error) {
	own := strings.TrimPrefix(r.server.URL, "http://")
	if req.URL.Host != own && !slices.Contains(sandbox.Hosts, req.URL.Hostname()) {
		if req.Body != nil {
			_ = req.Body.Close()
		}
		return nil, fmt.Errorf("berthtest: the client does not reach %s", req.URL.Host)
	}
	req = req.Clone(req.Context())
	req.URL.Scheme, req.URL.Host, req.Host = "http", own, own
	if r.token != "" {
		req.Header.Set("Authorization", "Bearer "+r.token)
	}
	return r.server.transport.RoundTrip(req)
}

// call has a context of its own, since it also runs after the test's has ended.
func (s *Server) call(method, path string, in, out any) {
	s.t.Helper()
	if err := s.api.Do(context.Background(), method, "/berth/v1/"+path, in, out); err != nil {
		s.t.Fatalf("berthtest: %v", err)
	}
}

// Reset puts the server back as it started: its state, clock, ids, faults and log.
func (s *Server) Reset() {
	s.t.Helper()
	s.call(http.MethodPost, "sandbox/reset", nil, nil)
}

// Load recreates reservations, with their blocks, health and use, from files of gcloud's JSON or YAML output.
func (s *Server) Load(paths ...string) {
	s.t.Helper()
	files, err := berthv1.ReadSaved(paths)
	if err != nil {
		s.t.Fatalf("berthtest: %v", err)
	}
	var loaded berthv1.Loaded
	s.call(http.MethodPost, "sandbox/load", files, &loaded)
	for _, notice := range loaded.Notices {
		s.t.Logf("berthtest: %s", notice)
	}
}
