package cli

import (
	"encoding/json"
	"net/http"

	"github.com/berth/berth/internal/wire/berthv1"
	"github.com/berth/berth/internal/wire/client"
)

// do makes one call, and shows progress if it is slow.
func (a *app) do(method, path string, in, out any) error {
	defer a.progress()()
	return a.client().Do(a.cmd.Context(), method, path, in, out)
}

// operator returns a path under /berth/v1.
func operator(parts ...string) string { return client.Path("/berth/v1", parts...) }

// inZone returns a path under the zone's part of /berth/v1.
func (a *app) inZone(parts ...string) (string, error) {
	zone, err := a.zone()
	return client.Path(operator("zones", zone), parts...), err
}

// inProjectZone returns a path under the project's and zone's part of /berth/v1.
func (a *app) inProjectZone(parts ...string) (string, error) {
	project, err := a.project()
	if err != nil {
		return "", err
	}
	zone, err := a.zone()
	return client.Path(operator("projects", project, "zones", zone), parts...), err
}

// listFrom fetches a list from /berth/v1 and prints it.
func (a *app) listFrom(path string, query any) error {
	var list berthv1.List[json.RawMessage]
	if err := a.do(http.MethodGet, path, query, &list); err != nil {
		return err
	}
	return a.printList(list.Items)
}

// show makes a call and prints the answer.
func (a *app) show(method, path string, in any) error {
	var out json.RawMessage
	if err := a.do(method, path, in, &out); err != nil {
		return err
	}
	return a.printOne(out)
}

// tell makes a call and says that it is done.
func (a *app) tell(method, path string, in any, format string, args ...any) error {
	err := a.do(method, path, in, nil)
	if err == nil {
		a.notef(format, args...)
	}
	return err
}

// warn passes on what a change means for running work.
func (a *app) warn(warnings ...string) {
	for _, warning := range warnings {
		a.notef("WARNING: %s", warning)
	}
}
