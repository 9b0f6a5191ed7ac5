package cli

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/berth/berth/internal/api/auth"
	"github.com/berth/berth/internal/base/loopback"
	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/scheduler"
	"github.com/berth/berth/internal/scheduler/kube"
	"github.com/berth/berth/internal/scheduler/slurm"
	"github.com/berth/berth/internal/wire/berthv1"
	"github.com/berth/berth/internal/wire/client"
	"github.com/berth/berth/internal/wire/gce"
)

func (a *app) syncKey(s scheduler.Scheduler) string {
	return a.serverURL() + " " + strings.ToLower(s.Name())
}

// syncTokens returns, by zone, those that 'berth connect' has left for a scheduler's sync, and that still work.
func (a *app) syncTokens(s scheduler.Scheduler) map[string]string {
	tokens := maps.Collect(maps.All(a.config.Syncs[a.syncKey(s)]))
	maps.DeleteFunc(tokens, func(_, token string) bool { return !a.works(token) })
	return tokens
}

func (a *app) connectCommand() *command {
	slurmCluster := &slurm.Cluster{}
	toSlurm := a.connector(
		help{Use: "slurm", Short: "Take over a Slurm cluster's GPU nodes, partitions and accounts", Example: "connect slurm --dry-run"},
		func() (scheduler.Scheduler, keeper, error) { return slurmCluster, a.slurmService(), nil },
	)
	slurmFlags(toSlurm, slurmCluster)

	var reach kubeFlags
	var kubeCluster kube.Cluster
	toKubernetes := a.connector(
		help{Use: "kubernetes", Short: "Take over a Kubernetes cluster's GPU nodes and namespaces", Example: "connect kubernetes --dry-run"},
		func() (scheduler.Scheduler, keeper, error) {
			if err := kubeCluster.Connect(reach.kubeconfig, reach.context); err != nil {
				return nil, keeper{}, err
			}
			return &kubeCluster, a.kubernetesService(&kubeCluster), nil
		},
	)
	reach.add(toKubernetes, &kubeCluster)
	return group("connect", "Set Berth up to match a cluster, whose nodes and members its sync then follows", toSlurm, toKubernetes)
}

func (a *app) connector(about help, reach func() (scheduler.Scheduler, keeper, error)) *command {
	run := func([]string) error {
		cluster, service, err := reach()
		if err != nil {
			return err
		}
		berth, tokenFile := a.asOperator()
		tokens := a.syncTokens(cluster)
		in := berthv1.NewConnection{Zone: a.givenZone(), IssueToken: true, HasTokenFor: slices.Collect(maps.Keys(tokens))}
		adopted, err := scheduler.Connect(a.cmd.Context(), berth, cluster, in)
		if err != nil {
			return err
		}
		tokens[adopted.Zone], adopted.Token = cmp.Or(adopted.Token, tokens[adopted.Zone]), ""
		if err := a.showAdoption(adopted, tokenFile); err != nil || a.dryRun {
			return err
		}
		a.config.Syncs[a.syncKey(cluster)] = tokens
		if err := a.config.save(); err != nil {
			return fmt.Errorf("the cluster is connected, but the sync's token cannot be kept: %w", err)
		}
		if service.keep != nil && a.memberOf(service.token) != a.memberOf(tokens[adopted.Zone]) {
			if err := service.keep(tokens[adopted.Zone]); err != nil {
				return fmt.Errorf("the cluster is connected, but the sync's service has no token: %w", err)
			}
			if service.token != "" {
				service.advice = "The service has that token in place of its old one. Restart it:\n  " + service.restart
			}
		}
		a.notef("\nBookings are enforced while the sync runs. It has a token of its own. To start it here, unless it runs already:")
		a.notef("  berth sync %s\n%s", about.Use, service.advice)
		return nil
	}
	cmd := a.command(about, run).zonal().changes()
	cmd.Flags().Lookup("zone").Usage = "the zone (default $CLOUDSDK_COMPUTE_ZONE, or the cluster's own name)"
	return cmd
}

// works reports whether the server takes a token.
func (a *app) works(token string) bool {
	c := a.anonymous()
	c.Token = token
	return token != "" && client.StatusOf(c.Do(a.cmd.Context(), http.MethodGet, operator("whoami"), nil, nil)) != http.StatusUnauthorized
}

// memberOf returns whom a token stands for, or "".
func (a *app) memberOf(token string) string {
	var me berthv1.Identity
	c := a.anonymous()
	c.Token = token
	_ = c.Do(a.cmd.Context(), http.MethodGet, operator("whoami"), nil, &me) // one that is refused stands for nobody
	return me.Member
}

// asOperator returns a client that has the operator's token, if none is given and the server is this machine's, with the file that has it.
func (a *app) asOperator() (c *client.Client, file string) {
	c = a.client()
	server, err := url.Parse(c.URL)
	if err != nil || !loopback.Is(server.Hostname()) {
		return c, ""
	}
	// It may have been started a moment ago.
	for deadline := time.Now().Add(3 * time.Second); time.Now().Before(deadline); time.Sleep(100 * time.Millisecond) {
		if !errors.Is(a.anonymous().Do(a.cmd.Context(), http.MethodGet, berthv1.SignInMethodsPath, nil, nil), client.ErrUnreachable) {
			break
		}
	}
	for _, folder := range []string{defaultData, "/var/lib/berth"} {
		file = filepath.Join(folder, auth.OperatorFile)
		if token, err := os.ReadFile(file); err == nil && c.Token == "" && a.works(strings.TrimSpace(string(token))) {
			c.Token = strings.TrimSpace(string(token))
			return c, file
		}
	}
	return c, ""
}

func (a *app) showAdoption(adopted berthv1.Adoption, tokenFile string) error {
	for _, warning := range adopted.Warnings {
		a.warn(warning + ".")
	}
	if a.output.Format != "" {
		return a.printOne(adopted)
	}
	lines := []string{fmt.Sprintf("Zone %s has all that the cluster has already.", adopted.Zone)}
	if adopted.Changed {
		lines = []string{fmt.Sprintf("Zone %s gains:", adopted.Zone)}
	}
	for _, pool := range slices.Sorted(maps.Keys(adopted.Hosts)) {
		lines = append(lines, fmt.Sprintf("  nodes %s, in pool %s", problem.Clip(adopted.Hosts[pool]), pool))
	}
	var projects []string
	for _, id := range slices.Sorted(maps.Keys(adopted.Projects)) {
		if account := adopted.Projects[id]; account != id {
			id += " (" + account + ")"
		}
		projects = append(projects, id)
	}
	if projects != nil {
		lines = append(lines, fmt.Sprintf("  %s: %s", plural(len(projects), "project"), problem.Clip(strings.Join(projects, ", "))))
	}
	if adopted.Joined+adopted.Left > 0 {
		lines = append(lines, fmt.Sprintf("  %s, and loses %d", plural(adopted.Joined, "member"), adopted.Left))
		lines[len(lines)-1] = strings.TrimSuffix(lines[len(lines)-1], ", and loses 0")
	}
	if adopted.Pools != nil {
		lines = append(lines, "", "Berth removes no work, and ends no idle booking. Each pool starts as follows, and its command changes that.")
	}
	for _, p := range adopted.Pools {
		lines = append(lines, startingSettings(p)...)
	}
	if adopted.Pools != nil && tokenFile != "" {
		lines = append(lines, "Those commands need the operator's token:", "  export BERTH_TOKEN=$(cat "+tokenFile+")")
	}
	return a.printLine(strings.Join(lines, "\n"))
}

// startingSettings tells what a new pool allows, with the command that changes it.
func startingSettings(p berthv1.Pool) []string {
	s := p.Settings
	buyers, parts, sliced := "every project", "whole nodes", gce.Value(s.Slices)
	if projects := gce.Value(s.Projects); len(projects) > 0 {
		buyers = "only " + problem.Clip(strings.Join(projects, ", "))
	}
	if sliced {
		parts = "whole nodes or single GPUs"
	}
	bookable := cmp.Or(gce.Value(s.BookablePercent), 100)
	return []string{
		fmt.Sprintf("%s: %s can book %d%% of it at a time, as %s, for at most %s and up to %s ahead.",
			p.MachineType, buyers, bookable, parts, s.LongestBooking, s.Horizon),
		fmt.Sprintf("  berth pools update %s --zone=%s --bookable=%d --slices=%t --longest-booking=%s --horizon=%s --clear-after=off --release-idle=off",
			p.MachineType, p.Zone, bookable, sliced, s.LongestBooking, s.Horizon),
	}
}
