package cli

import (
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/berth/berth/internal/cli/output"
	"github.com/berth/berth/internal/wire/berthv1"
	"github.com/berth/berth/internal/wire/client"
)

// app is one run of the command line.
type app struct {
	cmd *cobra.Command
	// running is true once the arguments have been accepted.
	running bool
	config  config
	printer *output.Printer

	projectFlag, zoneFlag string
	output                output.Options
	quiet, dryRun         bool
}

// command is a cobra command under construction.
type command struct {
	*cobra.Command
	app *app
	// usual is the format for when --format is not given.
	usual string
	// alone means that it reads none of the client's settings.
	alone bool
}

// command returns a command. Its usage line says how many arguments it takes: NAME,
// [NAME], NAME... or [NAME...]. Each line of the example lacks the word berth.
func (a *app) command(use, short, example string, run func(args []string) error) *command {
	c := &command{Command: &cobra.Command{Use: use, Short: short, ValidArgsFunction: cobra.NoFileCompletions}, app: a, usual: "yaml"}
	if strings.HasSuffix(use, "FILE") {
		c.ValidArgsFunction = nil
	}
	if example != "" {
		c.Example = "  berth " + strings.ReplaceAll(example, "\n", "\n  berth ")
	}
	names := strings.Fields(use)[1:]
	c.Args = func(_ *cobra.Command, args []string) error {
		switch {
		case len(args) < len(names) && names[len(args)][0] != '[':
			return usagef("%s is missing", strings.TrimSuffix(names[len(args)], "..."))
		case len(args) > len(names) && !strings.Contains(use, "..."):
			return usagef("%q is one argument too many", args[len(names)])
		}
		return nil
	}
	c.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if a.printer, err = output.New(a.output, c.usual); err != nil {
			return err
		}
		a.cmd, a.running = cmd, true
		if !c.alone {
			if a.config, err = loadConfig(); err != nil {
				return err
			}
		}
		if err = run(args); err == nil && a.dryRun {
			a.notef("This was a dry run: nothing has changed.")
		}
		return err
	}
	return c
}

// standalone marks a command that calls no server. It may run as the server's user with another's HOME, whose settings it cannot read.
func (c *command) standalone() *command {
	c.alone = true
	return c
}

// zonal adds --zone.
func (c *command) zonal() *command {
	c.Flags().StringVar(&c.app.zoneFlag, "zone", "", "the zone (default $CLOUDSDK_COMPUTE_ZONE)")
	_ = c.RegisterFlagCompletionFunc("zone", c.app.completeFrom("zone", fixed(zoneNames)))
	return c
}

// changes adds --dry-run.
func (c *command) changes() *command {
	c.Flags().BoolVar(&c.app.dryRun, "dry-run", false, "have the server decide, and change nothing")
	return c
}

// shows sets the default format.
func (c *command) shows(usual string) *command {
	c.usual = usual
	return c
}

// lists sets the default format, and adds the flags that every list has.
func (c *command) lists(usual string) *command {
	c.Flags().StringVar(&c.app.output.Filter, "filter", "", "keep what matches, in gcloud's syntax: 'name:train AND count>8'")
	c.Flags().StringSliceVar(&c.app.output.SortBy, "sort-by", nil, "keys to sort by; ~KEY sorts descending")
	c.Flags().IntVar(&c.app.output.Limit, "limit", 0, "print at most this many")
	return c.shows(usual)
}

// requires marks flags that must be given.
func (c *command) requires(names ...string) *command {
	for _, name := range names {
		if err := c.MarkFlagRequired(name); err != nil {
			panic("cli: " + err.Error())
		}
	}
	return c
}

// completes offers live names for the arguments.
func (c *command) completes(key string, path func() (string, error)) *command {
	c.ValidArgsFunction = c.app.completeFrom(key, path)
	return c
}

func fixed(path string) func() (string, error) { return func() (string, error) { return path, nil } }

// completeFrom offers one field of each item in a list. A server that is slow or away offers nothing.
func (a *app) completeFrom(key string, path func() (string, error)) cobra.CompletionFunc {
	return func(cmd *cobra.Command, _ []string, typed string) (names []string, _ cobra.ShellCompDirective) {
		ctx, cancel := context.WithTimeout(cmd.Context(), 2*time.Second)
		defer cancel()
		a.cmd = cmd
		a.config, _ = loadConfig()
		if p, err := path(); err == nil {
			names = slices.DeleteFunc(a.liveNames(ctx, key, p), func(name string) bool { return !strings.HasPrefix(name, typed) })
		}
		return names, cobra.ShellCompDirectiveNoFileComp
	}
}

// zoneNames is a list that names every zone with hosts, and needs no project.
const zoneNames = "/berth/v1/outlook?days=1"

// liveNames returns one field of each item in a list, or nothing if the list cannot be had.
func (a *app) liveNames(ctx context.Context, key, path string) (names []string) {
	var list berthv1.List[map[string]json.RawMessage]
	_ = a.client().Do(ctx, http.MethodGet, path, nil, &list)
	for _, item := range list.Items {
		var name string
		if json.Unmarshal(item[key], &name) == nil {
			names = append(names, output.Safe(name, ""))
		}
	}
	return slices.Compact(names)
}

func (a *app) changed(flag string) bool { return a.cmd.Flags().Changed(flag) }

// ifChanged returns v if its flag was given, and otherwise nil.
func ifChanged[T any](a *app, flag string, v *T) *T {
	if a.changed(flag) {
		return v
	}
	return nil
}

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

func cobras(commands ...*command) []*cobra.Command {
	all := make([]*cobra.Command, len(commands))
	for i, c := range commands {
		all[i] = c.Command
	}
	return all
}
