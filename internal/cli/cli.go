// Package cli owns the berth command: its commands, flags and messages. Apart from
// 'serve' and the commands that rescue or move an installation, it reaches Berth only by the HTTP API.
package cli

//go:generate go run ./gen ../../docs/reference/commands.md

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/signal"
	"runtime/debug"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/cli/output"
	"github.com/berth/berth/internal/wire/client"
)

// Main runs the command line, and returns the exit status: 1 for a failure, 2 for a mistake in usage.
func Main() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal kills
	return Run(ctx, os.Args[1:], os.Stdin, os.Stdout, os.Stderr)
}

// Run is Main with its surroundings given.
func Run(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	a := &app{}
	root := a.root().Command
	root.SetArgs(args)
	root.SetIn(stdin)
	root.SetOut(stdout)
	root.SetErr(stderr)
	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	fmt.Fprintln(stderr, output.Safe("ERROR: "+err.Error(), "\n"))
	if _, mistake := errors.AsType[usageError](err); mistake || !a.running {
		fmt.Fprintf(stderr, "For help, run '%s --help'.\n", cmd.CommandPath())
		return 2
	}
	if advice := adviceFor(err); advice != "" {
		fmt.Fprintln(stderr, advice)
	}
	if job, ok := errors.AsType[jobError](err); ok {
		return job.status
	}
	return 1
}

// Root returns the tree of commands, for generating their reference.
func Root() *cobra.Command { return new(app).root().Command }

func (a *app) root() *command {
	root := group("berth", "Guaranteed, topology-aware capacity on a GPU fleet")
	root.Long = "Berth hands out guaranteed, topology-aware capacity on a GPU fleet, and speaks Compute Engine's reservation API.\n\n" +
		"Commands find the server at BERTH_URL (default " + defaultURL + "), and send BERTH_TOKEN."
	root.Example = "  berth serve --demo\n  berth compute reservations list --project=example-project"
	root.SilenceErrors, root.SilenceUsage = true, true
	for _, section := range []struct {
		title    string
		commands []*command
	}{
		{"Book and run:", []*command{a.bookCommand(), a.runCommand(), a.statusCommand(), a.extendCommand(), a.endCommand()}},
		{"Use capacity:", append(a.computeCommands(),
			a.capacityCommand(), a.bookingsCommand(), a.seriesCommand(), a.topCommand(), a.pickCommand(), a.usageCommand(), a.budgetCommand(),
		)},
		{"Run a fleet:", []*command{
			a.fleetCommand(), a.poolsCommand(), a.maintenanceCommand(), a.requestsCommand(), a.demandCommand(),
			a.topologyCommand(), a.connectCommand(), a.syncCommand(), a.webhooksCommand(), a.noticesCommand(),
		}},
		{"Run a server:", []*command{a.serveCommand(), a.checkCommand(), a.backupCommand(), a.restoreCommand(), a.migrateCommand()}},
		{"Test against a sandbox:", []*command{a.sandboxCommand(), a.clockCommand()}},
		{"Manage tenants and access:", append(a.accessCommands(), a.projectsCommand(), a.organizationsCommand(), a.auditCommand())},
		{"Set up this terminal:", append(a.signInCommands(), a.initCommand(), a.configCommand(), a.profileCommand(), a.envCommand(), a.versionCommand())},
	} {
		root.AddGroup(&cobra.Group{ID: section.title, Title: section.title})
		for _, cmd := range section.commands {
			cmd.GroupID = section.title
			root.AddCommand(cmd.Command)
		}
	}
	flags := root.PersistentFlags()
	flags.StringVar(&a.projectFlag, "project", "", "the project's id or number (default $CLOUDSDK_CORE_PROJECT)")
	flags.StringVar(&a.output.Format, "format", "", "json, yaml, table(KEYS), value(KEYS), csv(KEYS) or none")
	flags.BoolVarP(&a.quiet, "quiet", "q", false, "ask no questions")
	_ = root.RegisterFlagCompletionFunc("project", a.completeFrom("projectId", projectNames))
	return root
}

// usageError is a mistake in how a command was called.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// adviceFor says what to do next about a failure.
func adviceFor(err error) string {
	refusal, _ := errors.AsType[*client.Error](err)
	switch {
	case errors.Is(err, client.ErrUnreachable):
		return "Is the server running? Point BERTH_URL at it or, on a cluster, tell the administrators.\n" +
			"To try Berth by yourself, run 'berth serve --demo'."
	case refusal == nil:
		return ""
	case refusal.Status == http.StatusUnauthorized:
		return "Set BERTH_TOKEN to a token, or run 'berth login'. The operator's token is in operator.token in the server's data folder."
	case refusal.Reason == "forbidden":
		return "Check the project, or ask an operator for a role with that permission: 'berth projects add-iam-policy-binding'.\n" +
			"If you run the server, set BERTH_TOKEN to what is in operator.token in its data folder."
	case refusal.Reason == "ZONE_RESOURCE_POOL_EXHAUSTED" || refusal.Reason == "resourcePoolExhausted":
		return "Ask for fewer hosts or a later start. 'berth capacity find' lists the windows that can be booked,\n" +
			"and a future reservation takes --latest-start-time and --waitlist."
	case refusal.Kind == problem.KindNotFound && strings.HasPrefix(refusal.Resource, "projects/") && strings.Count(refusal.Resource, "/") == 1:
		return "'berth projects list' shows your projects, and an operator adds one with 'berth projects create'."
	}
	return ""
}

// group returns a command that only holds others.
func group(use, short string, commands ...*command) *command {
	cmd := &cobra.Command{Use: use, Short: short, SuggestionsMinimumDistance: 2, Args: cobra.ArbitraryArgs}
	cmd.FParseErrWhitelist.UnknownFlags = true // so that a mistyped command is reported, and not its flags
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 {
			return cmd.Help()
		}
		guess := ""
		if near := cmd.SuggestionsFor(args[0]); len(near) > 0 {
			guess = fmt.Sprintf("; did you mean %q?", near[0])
		}
		return fmt.Errorf("'%s' has no command %q%s", cmd.CommandPath(), args[0], guess)
	}
	for _, c := range commands {
		cmd.AddCommand(c.Command)
	}
	return &command{Command: cmd}
}

// version is set by the linker in a release.
var version string

func (a *app) versionCommand() *command {
	about := help{Use: "version", Short: "Print the version", Example: "version"}
	run := func([]string) error {
		v := version
		if info, ok := debug.ReadBuildInfo(); ok && v == "" {
			v = info.Main.Version
		}
		if a.output.Format != "" {
			return a.printOne(map[string]string{"version": v})
		}
		return a.printLine("berth " + v)
	}
	return a.command(about, run).standalone()
}
