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
)

// app is one run of the command line.
type app struct {
	cmd *cobra.Command
	// running is true once the arguments have been accepted.
	running bool
	config  config
	renewal renewal
	printer *output.Printer

	projectFlag, zoneFlag string
	output                output.Options
	quiet, dryRun         bool
	// hits is what a dry run has been told that it would hit.
	hits []berthv1.Hit
	// only holds what a command has taken for lack of any other choice.
	only struct{ project, zone string }
}

// command is a cobra command under construction.
type command struct {
	*cobra.Command
	app *app
	// usual is the format for when --format is not given.
	usual string
	// alone means that it reads none of the client's settings.
	alone bool
	// checks come before the command's own work, in the order in which they were added.
	checks []func() error
}

// help is what --help and the command reference say of a command.
type help struct {
	// Use is its name, and then the arguments that it takes: NAME, [NAME], NAME... or [NAME...].
	Use   string
	Short string
	// Example has one call to a line, each without the word berth.
	Example string
}

// command returns a command that checks how many arguments it has, reads the settings, and calls run.
func (a *app) command(about help, run func(args []string) error) *command {
	c := &command{app: a, usual: "yaml"}
	c.Command = &cobra.Command{Use: about.Use, Short: about.Short, ValidArgsFunction: cobra.NoFileCompletions}
	if strings.HasSuffix(about.Use, "FILE") {
		c.ValidArgsFunction = nil
	}
	if about.Example != "" {
		c.Example = "  berth " + strings.ReplaceAll(about.Example, "\n", "\n  berth ")
	}
	names := strings.Fields(about.Use)[1:]
	c.Args = func(_ *cobra.Command, args []string) error {
		switch {
		case len(args) < len(names) && names[len(args)][0] != '[':
			return usagef("%s is missing", strings.TrimSuffix(names[len(args)], "..."))
		case len(args) > len(names) && !strings.Contains(about.Use, "..."):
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
		for _, check := range c.checks {
			if err := check(); err != nil {
				return err
			}
		}
		if err = run(args); err == nil && a.dryRun {
			for _, hit := range a.hits {
				a.notef("Hits %s %s: %s", hit.Kind, hit.Label(), hit.Effect)
			}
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

func (c *command) checking(check func() error) *command {
	c.checks = append(c.checks, check)
	return c
}

// needs refuses to run without a setting, such as the project.
func (c *command) needs(setting func() (string, error)) *command {
	return c.checking(func() error {
		_, err := setting()
		return err
	})
}

// needsZone is zonal for a command that calls inZone.
func (c *command) needsZone() *command { return c.zonal().needs(c.app.zone) }

// needsProjectZone is zonal for a command that calls inProjectZone.
func (c *command) needsProjectZone() *command { return c.needs(c.app.project).needsZone() }

// times has the values of flags in RFC 3339 by the time that the command runs.
func (c *command) times(flags ...string) *command {
	return c.checking(func() error { return c.app.readTimes(flags...) })
}

// durations has the values of flags as the API spells durations by the time that the command runs.
func (c *command) durations(flags ...string) *command {
	return c.checking(func() error { return c.app.readDurations(flags...) })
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
	if answer, err := a.mayRead(ctx, path); err != nil || !answer.Allowed {
		return nil
	}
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
