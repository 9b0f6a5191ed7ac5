package cli

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/berth/berth/internal/scheduler"
	"github.com/berth/berth/internal/scheduler/kube"
	"github.com/berth/berth/internal/scheduler/slurm"
	"github.com/berth/berth/internal/wire/inventory"
)

const namespacesHelp = "PROJECT=LIST: the namespaces that may use a project's queues (default the one named as the project)"

func (a *app) syncCommand() *command {
	return group("sync", "Have a scheduler enforce a zone's bookings, and feed its view of the hosts back",
		a.syncSlurm(),
		a.syncKubernetes(),
	)
}

// syncer returns a command that makes passes. connect is called before each, so that a changed file needs no restart.
func (a *app) syncer(about help, planned bool, connect func() (scheduler.Scheduler, error)) *command {
	var once bool
	var interval time.Duration
	run := func([]string) error {
		zone, err := a.zone()
		if err != nil {
			return err
		}
		if interval < 100*time.Millisecond {
			return usagef("--interval must be at least 100ms")
		}
		cluster, err := connect()
		if err != nil {
			return err
		}
		pass := func(s scheduler.Scheduler) (*scheduler.Report, error) {
			berth := a.client()
			berth.HTTP = &http.Client{Timeout: time.Minute}
			return scheduler.Pass(a.cmd.Context(), berth, scheduler.Query{Zone: zone, Planned: planned}, s, a.dryRun)
		}
		if once || a.dryRun {
			return a.showPass(pass(cluster))
		}
		return a.keepPassing(interval, func() (*scheduler.Report, error) {
			cluster, err := connect()
			if err != nil {
				return new(scheduler.Report), err
			}
			return pass(cluster)
		})
	}
	cmd := a.command(about, run).zonal().shows("table(action, object, detail)")
	cmd.Flags().BoolVar(&once, "once", false, "make one pass, and exit")
	cmd.Flags().BoolVar(&a.dryRun, "dry-run", false, "show what one pass would change, on either side")
	cmd.Flags().DurationVar(&interval, "interval", 10*time.Second, "the pause between passes")
	return cmd
}

func (a *app) showPass(report *scheduler.Report, err error) error {
	for _, warning := range report.Warnings {
		a.notef("WARNING: %s.", warning)
	}
	if err != nil && report.Changes == nil {
		return err
	}
	if report.Changes == nil {
		a.notef("They are in step: there is nothing to change.")
	}
	_, errPrint := a.printer.List(a.cmd.OutOrStdout(), report.Changes)
	return errors.Join(err, errPrint)
}

// keepPassing goes on until it is interrupted. It logs a warning or an error when it first appears, and not at each pass.
func (a *app) keepPassing(interval time.Duration, pass func() (*scheduler.Report, error)) error {
	log, err := a.logger("", "info")
	if err != nil {
		return err
	}
	var warned []string
	for ctx, failure := a.cmd.Context(), "starting"; ; {
		report, err := pass()
		for _, c := range report.Changes {
			log.Info(c.Action, "object", c.Object, "detail", c.Detail)
		}
		for _, warning := range report.Warnings {
			if !slices.Contains(warned, warning) {
				log.Warn(warning)
			}
		}
		warned = report.Warnings
		switch {
		case ctx.Err() != nil:
		case err != nil && err.Error() != failure:
			failure = err.Error()
			log.Error("the pass failed, and will be made again", "error", err)
		case err == nil && failure != "":
			failure = ""
			log.Info("in step")
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(interval):
		}
	}
}

// eachMapping reads a flag's values of the form PROJECT=LIST.
func eachMapping(flag string, values []string, take func(project, list string) error) error {
	for _, value := range values {
		project, list, _ := strings.Cut(value, "=")
		if project == "" || list == "" {
			return usagef("--%s: write PROJECT=LIST, such as team-a=one,two, not %q", flag, value)
		}
		if err := take(project, list); err != nil {
			return usagef("--%s: %w", flag, err)
		}
	}
	return nil
}

func (a *app) syncSlurm() *command {
	var users, accounts []string
	var file, scontrol string
	about := help{
		Use:   "slurm",
		Short: "Keep one Slurm reservation for each of Berth's",
		Example: "sync slurm --zone=us-central1-a --accounts=research=physics,biology --dry-run\n" +
			"sync slurm --zone=us-central1-a --map=examples/slurm-map.yaml",
	}
	connect := func() (scheduler.Scheduler, error) {
		access := slurm.Access{}
		if file != "" {
			data, err := inventory.ReadText(file)
			if err == nil {
				err = access.Read(data)
			}
			if err != nil {
				return nil, fmt.Errorf("%s: %w", file, err)
			}
		}
		return &slurm.Cluster{Scontrol: scontrol, Access: access}, cmp.Or(
			eachMapping("users", users, func(project, list string) error { return access.Add(project, slurm.Members{Users: []string{list}}) }),
			eachMapping("accounts", accounts, func(project, list string) error { return access.Add(project, slurm.Members{Accounts: []string{list}}) }),
		)
	}
	cmd := a.syncer(about, false, connect)
	f := cmd.Flags()
	f.StringArrayVar(&users, "users", nil, "PROJECT=LIST: the Slurm users of a project; give it once for each")
	f.StringArrayVar(&accounts, "accounts", nil, "PROJECT=LIST: the Slurm accounts of a project")
	f.StringVar(&file, "map", "", "a YAML file of each project's users and accounts, read at each pass")
	f.StringVar(&scontrol, "scontrol", "scontrol", "the program")
	return cmd
}

var namespaceName = regexp.MustCompile(`^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$`)

func readNamespaces(values []string) (map[string][]string, error) {
	all := map[string][]string{}
	return all, eachMapping("namespaces", values, func(project, list string) error {
		for name := range strings.SplitSeq(list, ",") {
			all[project] = append(all[project], name)
			if !namespaceName.MatchString(name) {
				return fmt.Errorf("%q is not a name of a namespace", name)
			}
		}
		return nil
	})
}

func (a *app) syncKubernetes() *command {
	var kubeconfig, kubecontext string
	var namespaces, conditions []string
	about := help{
		Use:   "kubernetes",
		Short: "Label and taint each reservation's nodes, and keep its Kueue objects",
		Example: "sync kubernetes --zone=us-central1-a --dry-run\n" +
			"sync kubernetes --zone=us-central1-a --namespaces=research=training,evals --conditions=GpuUnhealthy",
	}
	connect := func() (scheduler.Scheduler, error) {
		byProject, errFlag := readNamespaces(namespaces)
		cluster, err := kube.Connect(kubeconfig, kubecontext)
		if err := cmp.Or(errFlag, err); err != nil {
			return nil, err
		}
		cluster.Namespaces, cluster.Conditions = byProject, conditions
		return cluster, nil
	}
	cmd := a.syncer(about, true, connect)
	f := cmd.Flags()
	f.StringVar(&kubeconfig, "kubeconfig", "", "the kubeconfig file (default $KUBECONFIG, ~/.kube/config, or the pod's own account)")
	f.StringVar(&kubecontext, "context", "", "the kubeconfig's context")
	f.StringArrayVar(&namespaces, "namespaces", nil, namespacesHelp)
	f.StringSliceVar(&conditions, "conditions", []string{"NetworkUnavailable"},
		"node conditions that mean a failed host when true; not being Ready always does")
	return cmd
}
