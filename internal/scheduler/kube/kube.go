// Package kube owns keeping a Kubernetes cluster in step with a zone's bookings: the labels and
// taints of its nodes, and Kueue's objects.
package kube

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/berth/berth/internal/scheduler"
	"github.com/berth/berth/internal/wire/berthv1"
)

const manager = "berth"

// Cluster is a Kubernetes cluster.
type Cluster struct {
	client dynamic.Interface
	// Namespaces holds each project's. One that is not listed has the namespace of its own name.
	Namespaces map[string][]string
	// Conditions holds the node conditions that mean a failed host when they are true.
	Conditions []string

	nodes []node
}

// Connect finds the cluster as kubectl does, or as a pod inside it does.
func Connect(kubeconfig, kubecontext string) (*Cluster, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = kubeconfig
	cfg, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{CurrentContext: kubecontext}).ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, errors.New("no Kubernetes cluster is configured; give --kubeconfig, or set KUBECONFIG")
	} else if err != nil {
		return nil, err
	}
	cfg.QPS, cfg.Burst, cfg.Timeout, cfg.UserAgent = 100, 200, time.Minute, manager
	client, err := dynamic.NewForConfig(cfg)
	return &Cluster{client: client}, err
}

// Name implements scheduler.Scheduler.
func (*Cluster) Name() string { return "Kubernetes" }

// Observe implements scheduler.Scheduler.
func (c *Cluster) Observe(ctx context.Context, _ *scheduler.Schedule) (_ *scheduler.Observation, err error) {
	if c.nodes, err = list[node](ctx, c, nodeResource); err != nil {
		return nil, fmt.Errorf("list the nodes: %w", err)
	}
	seen := map[string]scheduler.Node{}
	for _, n := range c.nodes {
		seen[n.Metadata.Name] = scheduler.Node{Trouble: n.trouble(c.Conditions)}
	}
	return &scheduler.Observation{Nodes: seen}, nil
}

// Enforce implements scheduler.Scheduler.
func (c *Cluster) Enforce(ctx context.Context, schedule *scheduler.Schedule, report *scheduler.Report) error {
	c.markNodes(ctx, schedule, report)
	return c.applyKueue(ctx, schedule, report)
}

// metadata is what is read and written of any object's.
type metadata struct {
	Name              string            `json:"name"`
	ResourceVersion   string            `json:"resourceVersion,omitempty"`
	DeletionTimestamp string            `json:"deletionTimestamp,omitempty"`
	Labels            map[string]string `json:"labels,omitempty"`
	Annotations       map[string]string `json:"annotations,omitempty"`
}

func list[T any](ctx context.Context, c *Cluster, resource schema.GroupVersionResource) (all []T, err error) {
	for options := (metav1.ListOptions{Limit: 500}); ; {
		page, err := c.client.Resource(resource).List(ctx, options)
		if err != nil {
			return nil, err
		}
		for i := range page.Items {
			item, err := typed[T](&page.Items[i])
			if err != nil {
				return nil, err
			}
			all = append(all, item)
		}
		if options.Continue = page.GetContinue(); options.Continue == "" {
			return all, nil
		}
	}
}

func typed[T any](u *unstructured.Unstructured) (v T, err error) {
	err = runtime.DefaultUnstructuredConverter.FromUnstructured(u.Object, &v)
	return v, err
}

var notInLabel = regexp.MustCompile(`[^-\w.]+|^[-_.]+|[-_.]+$`)

// labelValue returns text as it is if a label can hold it, and otherwise what it can of it, with a hash of the whole.
func labelValue(text string) string {
	clean := notInLabel.ReplaceAllString(text, "")
	if clean == text && len(text) <= 63 {
		return text
	}
	sum := sha256.Sum256([]byte(text))
	return strings.TrimLeft(fmt.Sprintf("%s-%x", strings.TrimRight(clean[:min(len(clean), 52)], "-_."), sum[:5]), "-_.")
}

// Warn implements scheduler.Scheduler.
func (*Cluster) Warn(context.Context, berthv1.Order) error { return errors.ErrUnsupported }

// Remove implements scheduler.Scheduler.
func (*Cluster) Remove(context.Context, berthv1.Order) error { return errors.ErrUnsupported }
