package kube

import (
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/berth/berth/internal/scheduler"
	"github.com/berth/berth/internal/wire/berthv1"
)

var podSource = source[pod]{
	resource: schema.GroupVersionResource{Version: "v1", Resource: "pods"},
	fields:   "spec.nodeName!=,status.phase!=Succeeded,status.phase!=Failed",
	convert:  readPod,
}

// pod is one that counts as work.
type pod struct {
	namespace, name, uid, node string
	gpus                       int
	// endTime is empty if it has no deadline.
	endTime     string
	terminating bool
}

func (p pod) id() string { return p.namespace + "/" + p.name }

// podManifest is what is read of a pod's spec and status.
type podManifest struct {
	Spec struct {
		NodeName       string      `json:"nodeName"`
		Containers     []container `json:"containers"`
		InitContainers []container `json:"initContainers"`
		Deadline       int64       `json:"activeDeadlineSeconds"`
		GracePeriod    int64       `json:"terminationGracePeriodSeconds"`
	} `json:"spec"`
	Status struct {
		Phase     string      `json:"phase"`
		StartTime metav1.Time `json:"startTime"`
	} `json:"status"`
}

type container struct {
	RestartPolicy string `json:"restartPolicy"`
	Resources     struct {
		// A device must have a limit, and any request must equal it.
		Limits map[string]resource.Quantity `json:"limits"`
	} `json:"resources"`
}

// gpus counts any number of MIG slices or time shares as one GPU.
func (c container) gpus() int {
	whole, shared := 0, 0
	for name, amount := range c.Resources.Limits {
		switch {
		case name == gpuKey:
			whole = int(amount.Value())
		case !amount.IsZero() && (strings.HasPrefix(name, "nvidia.com/mig-") || name == gpuKey+".shared"):
			shared = 1
		}
	}
	return whole + shared
}

// gpus counts as the scheduler does: init containers run one at a time, beside the sidecars that came before them.
func (m *podManifest) gpus() int {
	running, peak := 0, 0
	for _, c := range m.Spec.InitContainers {
		peak = max(peak, running+c.gpus())
		if c.RestartPolicy == "Always" {
			running += c.gpus()
		}
	}
	for _, c := range m.Spec.Containers {
		running += c.gpus()
	}
	return max(peak, running)
}

// endTime is when the deadline and then the grace period have run out.
func (m *podManifest) endTime() string {
	const century = 100 * 365 * 24 * 60 * 60
	if m.Spec.Deadline == 0 || m.Status.StartTime.IsZero() || max(m.Spec.Deadline, m.Spec.GracePeriod) > century {
		return ""
	}
	return m.Status.StartTime.Add(time.Duration(m.Spec.Deadline+m.Spec.GracePeriod) * time.Second).UTC().Format(time.RFC3339)
}

func readPod(u *unstructured.Unstructured) (*pod, error) {
	m, err := typed[podManifest](u)
	_, static := u.GetAnnotations()["kubernetes.io/config.mirror"]
	owner := metav1.GetControllerOf(u)
	daemon := owner != nil && owner.Kind == "DaemonSet"
	finished := m.Status.Phase == "Succeeded" || m.Status.Phase == "Failed"
	if err != nil || static || daemon || finished || m.Spec.NodeName == "" || m.gpus() == 0 {
		return nil, err
	}
	return &pod{
		namespace: u.GetNamespace(), name: u.GetName(), uid: string(u.GetUID()), node: m.Spec.NodeName,
		gpus: m.gpus(), endTime: m.endTime(), terminating: u.GetDeletionTimestamp() != nil,
	}, nil
}

// keepPods forgets what was done to those that have gone.
func (c *Cluster) keepPods(watched []pod) {
	done := map[string]podRecord{}
	for _, p := range watched {
		if record, has := c.done[p.uid]; has {
			done[p.uid] = record
		}
	}
	c.pods, c.done = watched, done
}

// leaving counts an eviction that the watch has yet to show.
func (c *Cluster) leaving(p pod) bool { return p.terminating || c.done[p.uid].evicted }

// work names no reservation, since any pod can claim one. Only its namespace says whose it is.
func (c *Cluster) work() []scheduler.Work {
	all, projects := make([]scheduler.Work, len(c.pods)), map[string][]string{}
	for i, p := range c.pods {
		if _, known := projects[p.namespace]; !known {
			projects[p.namespace] = c.projectsOf(p.namespace)
		}
		all[i].Nodes, all[i].Leaving = []string{p.node}, c.leaving(p)
		all[i].Work = berthv1.Work{
			ID: p.id(), Run: p.uid, GPUs: p.gpus, User: p.namespace, Projects: projects[p.namespace], EndTime: p.endTime,
		}
	}
	return all
}

func (c *Cluster) projectsOf(namespace string) (projects []string) {
	if c.Namespaces[namespace] == nil {
		projects = append(projects, namespace)
	}
	for project, namespaces := range c.Namespaces {
		if slices.Contains(namespaces, namespace) {
			projects = append(projects, project)
		}
	}
	slices.Sort(projects)
	return projects
}
