package cli

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	"github.com/berth/berth/internal/scheduler"
	"github.com/berth/berth/internal/scheduler/kube"
)

const namespacesHelp = "PROJECT=LIST: the namespaces that may use a project's queues (default the one named as the project)"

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
