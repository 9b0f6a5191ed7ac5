package cli

import (
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"strings"

	"github.com/berth/berth/internal/cli/output"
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
	var items []json.RawMessage
	if err := a.do(http.MethodGet, path, query, client.Into(&items)); err != nil {
		return err
	}
	return a.printList(items)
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

// mayRead asks whether the caller may GET a path. A command asks before each read that it can do
// without, since trying one would leave a refusal in the audit log.
func (a *app) mayRead(ctx context.Context, path string) (answer berthv1.ReadPermission, err error) {
	err = a.client().Do(ctx, http.MethodGet, operator("mayRead"), berthv1.ReadQuery{Path: path}, &answer)
	return answer, err
}

// ownOrAll returns the path and query of every project's list for an operator, and otherwise of the caller's own project's.
// ownQuery is nil if only the former will do.
func (a *app) ownOrAll(collection string, query, ownQuery any) (string, any, error) {
	all := operator(collection)
	if ownQuery == nil {
		return all, query, nil
	}
	if answer, err := a.mayRead(a.cmd.Context(), all); err != nil || answer.Allowed {
		return all, query, err
	}
	project, err := a.project()
	return operator("projects", project, collection), ownQuery, err
}

// fetchOwnOrAll gets the list that ownOrAll chooses.
func fetchOwnOrAll[T any](a *app, collection string, query, ownQuery any) ([]T, error) {
	path, query, err := a.ownOrAll(collection, query, ownQuery)
	if err != nil {
		return nil, err
	}
	var items []T
	err = a.do(http.MethodGet, path, query, client.Into(&items))
	return items, err
}

// column is keys that a table has only if some row has a use for them.
type column[T any] struct {
	keys   string
	wanted func(T) bool
}

// useColumns makes the usual format a table with the further columns that the rows call for.
func useColumns[T any](a *app, rows []T, table string, more ...column[T]) (err error) {
	for _, c := range more {
		if slices.ContainsFunc(rows, c.wanted) {
			table = strings.TrimSuffix(table, ")") + ", " + c.keys + ")"
		}
	}
	a.printer, err = output.New(a.output, table)
	return err
}

func printWithColumns[T any](a *app, rows []T, table string, more ...column[T]) error {
	if err := useColumns(a, rows, table, more...); err != nil {
		return err
	}
	return a.printList(rows)
}
