package kube

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	apiequality "k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"github.com/berth/berth/internal/scheduler"
	"github.com/berth/berth/internal/wire/inventory"
)

const zoneKey = "berth/zone"

var (
	kueueVersion = schema.GroupVersion{Group: "kueue.x-k8s.io", Version: "v1beta2"}
	// kueueKinds is in the order of creation: each names the one before.
	kueueKinds = [3]struct{ kind, resource string }{{"Topology", "topologies"}, {"ResourceFlavor", "resourceflavors"}, {"ClusterQueue", "clusterqueues"}}
)

// object is any of Kueue's three, with the fields that Berth sets.
type object struct {
	APIVersion string   `json:"apiVersion"`
	Kind       string   `json:"kind"`
	Metadata   metadata `json:"metadata"`
	Spec       spec     `json:"spec"`
}

type spec struct {
	Levels []level `json:"levels,omitempty"`

	TopologyName string            `json:"topologyName,omitempty"`
	NodeLabels   map[string]string `json:"nodeLabels,omitempty"`
	Tolerations  []toleration      `json:"tolerations,omitempty"`

	NamespaceSelector *metav1.LabelSelector `json:"namespaceSelector,omitempty"`
	StopPolicy        string                `json:"stopPolicy,omitempty"`
	ResourceGroups    []resourceGroup       `json:"resourceGroups,omitempty"`
}

type level struct {
	NodeLabel string `json:"nodeLabel"`
}

type toleration struct {
	Key      string `json:"key"`
	Operator string `json:"operator"`
	Value    string `json:"value"`
	Effect   string `json:"effect"`
}

type resourceGroup struct {
	CoveredResources []string `json:"coveredResources"`
	Flavors          []flavor `json:"flavors"`
}

type flavor struct {
	Name      string  `json:"name"`
	Resources []quota `json:"resources"`
}

type quota struct {
	Name         string            `json:"name"`
	NominalQuota resource.Quantity `json:"nominalQuota"`
}

// objectsOf returns a reservation's objects, in the order of kueueKinds. No project or reservation has '.' in its name.
func objectsOf(zone string, r *scheduler.Reservation, namespaces map[string][]string) (all [3]object) {
	name := labelValue("berth." + r.Project + "." + r.Name)
	var allowed []string
	for _, project := range r.Projects() {
		allowed = append(allowed, namespaces[project]...)
		if namespaces[project] == nil {
			allowed = append(allowed, project)
		}
	}
	group := resourceGroup{Flavors: []flavor{{Name: name}}}
	for _, q := range []quota{
		{"nvidia.com/gpu", *resource.NewQuantity(int64(r.Count*r.GPUs), resource.DecimalSI)},
		{"cpu", *resource.NewQuantity(int64(r.Count*r.CPUs), resource.DecimalSI)},
		{"memory", *resource.NewQuantity(int64(r.Count)*int64(r.MemoryMB)<<20, resource.BinarySI)},
	} {
		if !q.NominalQuota.IsZero() {
			group.CoveredResources = append(group.CoveredResources, q.Name)
			group.Flavors[0].Resources = append(group.Flavors[0].Resources, q)
		}
	}
	for i, s := range []spec{
		{Levels: []level{{inventory.BlockLabel}, {inventory.SubBlockLabel}, {"kubernetes.io/hostname"}}},
		{
			TopologyName: name, NodeLabels: map[string]string{nameKey: r.Name, projectKey: r.Project},
			Tolerations: []toleration{{nameKey, "Equal", r.Name, noSchedule}, {projectKey, "Equal", r.Project, noSchedule}},
		},
		{
			NamespaceSelector: &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{
				{Key: "kubernetes.io/metadata.name", Operator: metav1.LabelSelectorOpIn, Values: slices.Compact(slices.Sorted(slices.Values(allowed)))},
			}},
			StopPolicy: map[bool]string{true: "None", false: "Hold"}[r.Started], ResourceGroups: []resourceGroup{group},
		},
	} {
		labels := map[string]string{"app.kubernetes.io/managed-by": manager, zoneKey: zone}
		all[i] = object{kueueVersion.String(), kueueKinds[i].kind, metadata{Name: name, Labels: labels}, s}
	}
	return all
}

// Export returns Kueue's objects for the schedule's reservations, as YAML.
func Export(schedule *scheduler.Schedule, namespaces map[string][]string) (text []byte, err error) {
	for _, r := range schedule.Reservations {
		for _, o := range objectsOf(schedule.Zone, &r, namespaces) {
			doc, err := yaml.Marshal(o)
			if err != nil {
				return nil, err
			}
			if text != nil {
				text = append(text, "---\n"...)
			}
			text = append(text, doc...)
		}
	}
	return text, nil
}

// applyKueue does nothing where Kueue is not installed.
func (c *Cluster) applyKueue(ctx context.Context, schedule *scheduler.Schedule, report *scheduler.Report) error {
	var has [3]map[string]object
	for i, k := range kueueKinds {
		objects, err := list[object](ctx, c, kueueVersion.WithResource(k.resource))
		if apierrors.IsNotFound(err) {
			return nil
		} else if err != nil {
			return fmt.Errorf("list Kueue's %s: %w", k.resource, err)
		}
		has[i] = map[string]object{}
		for _, o := range objects {
			has[i][o.Metadata.Name] = o
		}
	}
	for _, r := range schedule.Reservations {
		for i, want := range objectsOf(schedule.Zone, &r, c.Namespaces) {
			old, exists := has[i][want.Metadata.Name]
			delete(has[i], want.Metadata.Name)
			change := scheduler.Change{Action: map[bool]string{true: "update", false: "create"}[exists], Object: want.ref()}
			switch {
			case exists && old.Metadata.Labels[zoneKey] != schedule.Zone:
				report.Warnf("%s was not made for zone %s, and is left alone", want.ref(), schedule.Zone)
			case old.Metadata.DeletionTimestamp != "": // it is made again once it has gone
			case !exists || !apiequality.Semantic.DeepEqual(old.Spec, want.Spec):
				report.Make(change, func() error { return c.apply(ctx, kueueKinds[i].resource, want) })
			}
		}
	}
	for i := range slices.Backward(has[:]) {
		for _, name := range slices.Sorted(maps.Keys(has[i])) {
			if old := has[i][name]; old.Metadata.Labels[zoneKey] == schedule.Zone && old.Metadata.DeletionTimestamp == "" {
				report.Make(scheduler.Change{Action: "delete", Object: old.ref()}, func() error { return c.remove(ctx, kueueKinds[i].resource, old) })
			}
		}
	}
	return nil
}

func (o object) ref() string { return strings.ToLower(o.Kind) + "/" + o.Metadata.Name }

func (c *Cluster) apply(ctx context.Context, plural string, o object) error {
	body, _ := json.Marshal(o) // strings always encode
	options := metav1.PatchOptions{FieldManager: manager, Force: new(true)}
	_, err := c.client.Resource(kueueVersion.WithResource(plural)).Patch(ctx, o.Metadata.Name, types.ApplyPatchType, body, options)
	return err
}

// remove drains a queue first, since Kueue keeps one for as long as it has admitted work.
func (c *Cluster) remove(ctx context.Context, plural string, o object) error {
	objects := c.client.Resource(kueueVersion.WithResource(plural))
	if o.Kind == "ClusterQueue" {
		drain := []byte(`{"spec":{"stopPolicy":"HoldAndDrain"}}`)
		if _, err := objects.Patch(ctx, o.Metadata.Name, types.MergePatchType, drain, metav1.PatchOptions{FieldManager: manager}); err != nil {
			return err
		}
	}
	return objects.Delete(ctx, o.Metadata.Name, metav1.DeleteOptions{})
}
