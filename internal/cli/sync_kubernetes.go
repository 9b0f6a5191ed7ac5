package cli

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/scheduler"
	"github.com/berth/berth/internal/scheduler/kube"
)

const namespacesHelp = "PROJECT=LIST: the namespaces that stand for a project (default the one named as the project)"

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
	var kubeconfig, kubecontext, holdAhead string
	var namespaces []string
	var cluster kube.Cluster
	about := help{
		Use:   "kubernetes",
		Short: "Report pods, label and taint each reservation's nodes, and keep its Kueue objects",
		Example: "sync kubernetes --zone=us-central1-a --dry-run\n" +
			"sync kubernetes --zone=us-central1-a --namespaces=research=training,evals --conditions=GpuUnhealthy",
	}
	connect := func() (_ scheduler.Scheduler, err error) {
		if cluster.Namespaces, err = readNamespaces(namespaces); err != nil {
			return nil, err
		}
		if cluster.HoldAhead, err = timeline.ParseDuration(holdAhead); err != nil || cluster.HoldAhead < 0 {
			return nil, usagef("--hold-ahead: write a duration such as 30m or 1d, not %q", holdAhead)
		}
		return &cluster, cluster.Connect(kubeconfig, kubecontext)
	}
	cmd := a.syncer(about, true, connect)
	f := cmd.Flags()
	f.StringVar(&kubeconfig, "kubeconfig", "", "the kubeconfig file (default $KUBECONFIG, ~/.kube/config, or the pod's own account)")
	f.StringVar(&kubecontext, "context", "", "the kubeconfig's context")
	f.StringArrayVar(&namespaces, "namespaces", nil, namespacesHelp)
	f.StringSliceVar(&cluster.Conditions, "conditions", []string{"NetworkUnavailable"},
		"node conditions that mean a failed host when true; not being Ready always does")
	f.StringVar(&holdAhead, "hold-ahead", "1h",
		"how long before its start a booking's nodes take no new pods; at least the pool's --clear-after")
	return cmd
}
