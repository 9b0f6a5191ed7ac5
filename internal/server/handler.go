package server

import (
	"cmp"
	"io"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/berth/berth/internal/api/auth"
	"github.com/berth/berth/internal/api/compute"
	"github.com/berth/berth/internal/api/console"
	"github.com/berth/berth/internal/api/links"
	"github.com/berth/berth/internal/api/operator"
	"github.com/berth/berth/internal/base/loopback"
	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/core/global"
	"github.com/berth/berth/internal/sandbox"
	"github.com/berth/berth/internal/state/control"
	"github.com/berth/berth/internal/wire/berthv1"
	"github.com/berth/berth/internal/wire/gce"
)

// tenancy is what the operator's API is told of those who sign in.
type tenancy struct {
	revoked    func(*global.Token) bool
	unixDomain string
}

// apis serves both. The server's calls to itself need no tenancy.
func apis(cfg compute.Config, data string, tenants *tenancy) http.Handler {
	tenants = cmp.Or(tenants, &tenancy{})
	computeAPI := compute.New(cfg)
	operatorAPI := operator.New(operator.Config{
		Control: cfg.Control, Identify: cfg.Identify, Tools: cfg.Tools, Data: data, Log: cfg.Log,
		Revoked: tenants.revoked, UnixDomain: tenants.unixDomain,
	})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasPrefix(r.URL.Path, operator.Prefix) {
			operatorAPI.ServeHTTP(w, r)
		} else {
			computeAPI.ServeHTTP(w, r)
		}
	})
}

// handlers returns the handler for the server's own address, and that for what comes through a sandbox's proxy.
func handlers(c *control.Control, gate *auth.Gate, tools *sandbox.Tools, cfg Config) (direct, tunnelled http.Handler) {
	config := compute.Config{Control: c, Identify: gate.Identify, Tools: tools, Observe: cfg.Observe, Log: cfg.Log}
	if tools != nil {
		config.Observe = func(call berthv1.Call) {
			tools.Log.Add(call)
			if cfg.Observe != nil {
				cfg.Observe(call)
			}
		}
	}
	api := apis(config, cfg.Data, &tenancy{revoked: gate.Revoked, unixDomain: cfg.UnixDomain})
	signIn, origins := gate.Handler(), http.NewCrossOriginProtection()
	pages := console.New(c, gate, api, cfg.Log)
	linked := links.New(c, cfg.Log)
	var metrics Metrics
	if cfg.Metrics != nil {
		metrics = cfg.Metrics(c)
	}
	// A request sees all that any replica has acknowledged, before even its token is looked at.
	wrap := func(next func(http.ResponseWriter, *http.Request) error) http.Handler {
		return logged(cfg.Log, metrics, func(w http.ResponseWriter, r *http.Request) {
			err := c.Refresh(r.Context())
			if err == nil && cfg.Demo {
				tools.Sync(r.Context())
			}
			if err == nil {
				err = next(w, r)
			}
			if err != nil {
				gce.WriteError(w, r, cfg.Log, err)
			}
		})
	}
	tunnelled = wrap(func(w http.ResponseWriter, r *http.Request) error {
		// A page that a browser fetches through the proxy gets no further than one that it fetches directly.
		if strings.HasPrefix(r.URL.Path, operator.Prefix) || origins.Check(r) != nil {
			return gce.NoRoute(r)
		}
		api.ServeHTTP(w, r)
		return nil
	})
	return wrap(func(w http.ResponseWriter, r *http.Request) error {
		switch {
		case r.Method == http.MethodConnect && tools == nil:
			return problem.New(problem.KindDenied, "Only a sandbox acts as a proxy.")
		case r.Method == http.MethodConnect:
			return tools.Proxy.Connect(w, r)
		case cfg.Sandbox && !answersTo(cfg, r.Host):
			const wrongHost = "This sandbox does not answer to the Host %q. Use 127.0.0.1, or start it with --allowed-host."
			return problem.New(problem.KindDenied, wrongHost, problem.Clip(r.Host))
		case origins.Check(r) != nil:
			return problem.New(problem.KindDenied, "A page from another origin may not make changes.")
		case r.URL.Path == "/healthz":
			if err := c.Health(); err != nil {
				return err
			}
			_, _ = io.WriteString(w, "ok\n")
		case r.URL.Path == "/metrics" && metrics != nil:
			caller, err := gate.Identify(r)
			if err == nil {
				_, err = c.Authorize(r.Context(), control.Call{Caller: caller, Method: "berth.metrics.get", Permission: "berth.metrics.get", Path: "metrics"})
			}
			if err != nil {
				return err
			}
			return metrics.Serve(w, r)
		case strings.HasPrefix(r.URL.Path, "/auth/"):
			signIn.ServeHTTP(w, r)
		case strings.HasPrefix(r.URL.Path, links.Prefix):
			linked.ServeHTTP(w, r)
		case console.Serves(r.URL.Path):
			pages.ServeHTTP(w, r)
		default:
			api.ServeHTTP(w, r)
		}
		return nil
	}), tunnelled
}

// answersTo keeps a web page from reaching a sandbox through a name of its own that
// resolves to this machine. An address cannot be used that way.
func answersTo(cfg Config, hostPort string) bool {
	host := strings.ToLower((&url.URL{Host: hostPort}).Hostname())
	if loopback.Is(host) || slices.Contains(cfg.AllowedHosts, host) {
		return true
	}
	_, err := netip.ParseAddr(host)
	return cfg.OpenSandbox && err == nil
}
