package compute

import (
	"net/http"
	"strings"
	"sync"

	"github.com/berth/berth/internal/wire/gce"
)

// endpoint is a route under one version.
type endpoint struct {
	Route
	version gce.Version
	// prefix and verb are what stands before and after the resource's own path, such as /resize.
	prefix, verb string
}

// ServeHTTP hands the request to the API that received it.
func (e endpoint) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	from, _ := w.(received)
	from.api.observed(e.Method, func(w http.ResponseWriter, r *http.Request) { from.api.serve(e, w, r) }).ServeHTTP(from.ResponseWriter, r)
}

// received carries an API through the router, which all of a process's APIs share.
type received struct {
	http.ResponseWriter
	api *API
}

// muxes holds a router for each version. Building one takes a good part of a sandbox's start, so it waits for its first use.
var muxes = map[gce.Version]func() *http.ServeMux{}

// A batch is routed again, so the map cannot be filled where it is declared.
func init() {
	for _, v := range gce.Versions {
		muxes[v] = sync.OnceValue(func() *http.ServeMux { return newRouter(v) })
	}
}

func newRouter(v gce.Version) *http.ServeMux {
	mux := http.NewServeMux()
	add := func(rt Route, prefix string) {
		mux.Handle(rt.Verb+" "+prefix+rt.Path, endpoint{rt, v, prefix, rt.customVerb()})
	}
	for _, rt := range Routes() {
		add(rt, "/compute/"+string(v)+"/")
	}
	add(ResourceManager, "/v1/")
	mux.HandleFunc("POST /batch/compute/"+string(v), func(w http.ResponseWriter, r *http.Request) {
		from, _ := w.(received)
		from.api.serveBatch(from.ResponseWriter, r)
	})
	mux.Handle("/", endpoint{})
	return mux
}

// routerFor returns the router of the version that a path names. v1's answers all other paths.
func routerFor(path string) *http.ServeMux {
	version, _, _ := strings.Cut(strings.TrimPrefix(strings.TrimPrefix(path, "/batch"), "/compute/"), "/")
	if router := muxes[gce.Version(version)]; router != nil {
		return router()
	}
	return muxes[gce.V1]()
}
