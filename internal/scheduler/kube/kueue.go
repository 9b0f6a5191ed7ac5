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
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"github.com/berth/berth/internal/scheduler"
	"github.com/berth/berth/internal/wire/inventory"
)

const (
	zoneKey = "berth/zone"
	// gpuKey names both the resource, and the taint that GPU nodes often carry.
	gpuKey = "nvidia.com/gpu"
)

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
	Value    string `json:"value,omitempty"`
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

// kueueName is that of each of a reservation's objects. No project or reservation has '.' in its name.
func kueueName(r *scheduler.Reservation) string {
	return labelValue("berth." + r.Project + "." + r.Name)
}

// objectsOf returns a reservation's objects, in the order of kueueKinds.
func objectsOf(zone string, r *scheduler.Reservation, namespaces map[string][]string, further []quota) (all [3]object) {
	name := kueueName(r)
	group := resourceGroup{Flavors: []flavor{{Name: name}}}
	nodeLabels := map[string]string{nameKey: r.Name, projectKey: r.Project}
	tolerations := []toleration{{nameKey, "Equal", r.Name, noSchedule}, {projectKey, "Equal", r.Project, noSchedule}}
	if r.Sliced() {
		nodeLabels, tolerations = map[string]string{shareKey(r): "true"}, []toleration{{sharedKey, "Exists", "", noSchedule}}
		further = append([]quota{{shareKey(r), *resource.NewQuantity(int64(r.Count*r.GPUs), resource.DecimalSI)}}, further...)
	}
	for _, q := range append([]quota{
		{gpuKey, *resource.NewQuantity(int64(r.Count*r.GPUs), resource.DecimalSI)},
		{"cpu", *resource.NewQuantity(int64(r.Count*r.CPUs), resource.DecimalSI)},
		{"memory", *resource.NewQuantity(int64(r.Count)*int64(r.MemoryMB)<<20, resource.BinarySI)},
	}, further...) {
		if !q.NominalQuota.IsZero() {
			group.CoveredResources = append(group.CoveredResources, q.Name)
			group.Flavors[0].Resources = append(group.Flavors[0].Resources, q)
		}
	}
	for i, s := range []spec{
		{Levels: []level{{inventory.BlockLabel}, {inventory.SubBlockLabel}, {"kubernetes.io/hostname"}}},
		{TopologyName: name, NodeLabels: nodeLabels, Tolerations: append(tolerations, toleration{gpuKey, "Exists", "", noSchedule})},
		{
			NamespaceSelector: &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{
				{Key: "kubernetes.io/metadata.name", Operator: metav1.LabelSelectorOpIn, Values: namespacesOf(r, namespaces)},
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
		for _, o := range objectsOf(schedule.Zone, &r, namespaces, nil) {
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

// furtherQuotas sums what a reservation's nodes offer besides GPUs, CPUs and memory.
// Kueue admits no pod that asks for something which its queue does not cover.
func (c *Cluster) furtherQuotas(r *scheduler.Reservation) (all []quota) {
	sums := map[string]resource.Quantity{}
	// A sum is written in the units of its first part, so the order is fixed.
	for _, host := range slices.Sorted(maps.Keys(r.Hosts)) {
		n := c.node(host)
		if n == nil {
			continue
		}
		for name, amount := range n.Status.Allocatable {
			if r.Sliced() {
				// It is rounded up, so that every slice can have a device.
				part := (amount.Value()*int64(r.SlicesOn(host)) + int64(r.SlicesPerHost) - 1) / int64(r.SlicesPerHost)
				amount = *resource.NewQuantity(part, amount.Format)
			}
			sum := sums[name]
			sum.Add(amount)
			sums[name] = sum
		}
	}
	for _, name := range slices.Sorted(maps.Keys(sums)) {
		if !slices.Contains([]string{gpuKey, "cpu", "memory", "pods"}, name) && !isShare(name) {
			all = append(all, quota{name, sums[name]})
		}
	}
	return all
}

// readKueue returns its objects by name, in the order of kueueKinds.
func (c *Cluster) readKueue(ctx context.Context) (has [3]map[string]object, err error) {
	for i, k := range kueueKinds {
		has[i] = map[string]object{}
		_, err := eachListed(ctx, c.client.Resource(kueueVersion.WithResource(k.resource)), "", func(u *unstructured.Unstructured) (err error) {
			has[i][u.GetName()], err = typed[object](u)
			return err
		})
		if err != nil {
			return has, fmt.Errorf("list Kueue's %s: %w", k.resource, err)
		}
	}
	return has, nil
}

// checkOldKueue tells a Kueue that is too old from none.
func (c *Cluster) checkOldKueue(ctx context.Context, report *scheduler.Report) {
	old := schema.GroupVersionResource{Group: kueueVersion.Group, Version: "v1beta1", Resource: "clusterqueues"}
	if _, err := c.client.Resource(old).List(ctx, metav1.ListOptions{Limit: 1}); err == nil {
		report.Warnf("Kueue is too old to serve %s, so reservations get no queues; upgrade it to 0.15 or later", kueueVersion)
	}
}

// keepTolerations leaves a flavor those that it was made with: Kueue refuses a change, and keeps a flavor that a queue uses.
func (c *Cluster) keepTolerations(r *scheduler.Reservation, old object, want *object, report *scheduler.Report) {
	if old.Spec.TopologyName == "" || slices.Equal(old.Spec.Tolerations, want.Spec.Tolerations) {
		return
	}
	want.Spec.Tolerations = old.Spec.Tolerations
	for host := range r.Hosts {
		if n := c.node(host); n != nil && slices.ContainsFunc(n.Spec.Taints, func(t taint) bool { return t.Key == gpuKey }) {
			report.Warnf("Kueue does not let %s gain a toleration of %s, so its jobs must bring their own", want.ref(), gpuKey)
			return
		}
	}
}

// applyKueue does nothing where Kueue is not installed.
func (c *Cluster) applyKueue(ctx context.Context, schedule *scheduler.Schedule, report *scheduler.Report) error {
	has, err := c.readKueue(ctx)
	if apierrors.IsNotFound(err) {
		c.checkOldKueue(ctx, report)
		return nil
	} else if err != nil {
		return err
	}
	for _, r := range schedule.Reservations {
		for i, want := range objectsOf(schedule.Zone, &r, c.Namespaces, c.furtherQuotas(&r)) {
			old, exists := has[i][want.Metadata.Name]
			delete(has[i], want.Metadata.Name)
			c.keepTolerations(&r, old, &want, report)
			change := scheduler.Change{Action: map[bool]string{true: "update", false: "create"}[exists], Object: want.ref()}
			switch {
			case exists && old.Metadata.Labels[zoneKey] != schedule.Zone:
				report.Warnf("%s was not made for zone %s, and is left alone", want.ref(), schedule.Zone)
			case old.Metadata.DeletionTimestamp != "":
				report.Unenforced(r.Key(), want.ref()+" is being deleted, and is made again once it has gone")
			case !exists || !apiequality.Semantic.DeepEqual(old.Spec, want.Spec):
				if err := report.Make(change, func() error { return c.apply(ctx, kueueKinds[i].resource, want) }); err != nil {
					report.Unenforced(r.Key(), err.Error())
				}
			}
		}
	}
	for i := range slices.Backward(has[:]) {
		for _, name := range slices.Sorted(maps.Keys(has[i])) {
			if old := has[i][name]; old.Metadata.Labels[zoneKey] == schedule.Zone && old.Metadata.DeletionTimestamp == "" {
				change := scheduler.Change{Action: "delete", Object: old.ref()}
				_ = report.Make(change, func() error { return c.remove(ctx, kueueKinds[i].resource, old) })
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
