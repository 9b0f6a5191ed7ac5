package kube

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"reflect"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth/berth/internal/scheduler"
	"github.com/berth/berth/internal/wire/inventory"
)

// GKE's names for a reservation's labels, and Berth's own for the rest.
const (
	gke          = "cloud.google.com/reservation-"
	nameKey      = gke + "name"
	projectKey   = gke + "project"
	upcomingKey  = "berth/upcoming"
	maintainKey  = "berth/maintenance"
	ownershipKey = "berth/marks"
	noSchedule   = "NoSchedule"
)

var nodeResource = schema.GroupVersionResource{Version: "v1", Resource: "nodes"}

type node struct {
	Metadata metadata `json:"metadata"`
	Spec     struct {
		Taints []taint `json:"taints"`
	} `json:"spec"`
	Status struct {
		Conditions []condition `json:"conditions"`
	} `json:"status"`
}

type taint struct {
	Key       string `json:"key"`
	Value     string `json:"value,omitempty"`
	Effect    string `json:"effect"`
	TimeAdded string `json:"timeAdded,omitempty"`
}

type condition struct {
	Type    string `json:"type"`
	Status  string `json:"status"`
	Reason  string `json:"reason"`
	Message string `json:"message"`
}

func (n *node) trouble(fatal []string) string {
	for _, c := range n.Status.Conditions {
		if c.Type == "Ready" && c.Status != "True" || c.Status == "True" && slices.Contains(fatal, c.Type) {
			return strings.TrimSuffix(fmt.Sprintf("%s is %s, %s", c.Type, c.Status, cmp.Or(c.Message, c.Reason)), ", ")
		}
	}
	return ""
}

// marks is the labels, and the taints with the effect NoSchedule, that a node should have.
type marks struct{ labels, taints map[string]string }

// ownership is kept in an annotation, and says which of a node's labels and taints Berth put there.
type ownership struct {
	Zone   string   `json:"zone"`
	Labels []string `json:"labels,omitempty"`
	Taints []string `json:"taints,omitempty"`
}

func wantedMarks(schedule *scheduler.Schedule) map[string]marks {
	all := map[string]marks{}
	// A host that is still another's is left to them until the start.
	for _, r := range schedule.Reservations {
		for host, part := range r.Hosts {
			if r.Started {
				all[host] = marks{
					labels: map[string]string{
						nameKey: r.Name, projectKey: r.Project, gke + "zone": schedule.Zone, gke + "affinity": "specific",
						gke + "blocks": labelValue(part.Block), gke + "subblocks": labelValue(part.SubBlock),
						inventory.BlockLabel: labelValue(schedule.Racks[host].Block), inventory.SubBlockLabel: labelValue(schedule.Racks[host].Name),
					},
					taints: map[string]string{nameKey: r.Name, projectKey: r.Project},
				}
			} else if all[host].taints == nil {
				all[host] = marks{taints: map[string]string{upcomingKey: ""}}
			}
		}
	}
	for host, ongoing := range schedule.Maintained() {
		if ongoing && all[host].taints == nil {
			all[host] = marks{taints: map[string]string{}}
		}
		if ongoing {
			all[host].taints[maintainKey] = ""
		}
	}
	return all
}

// nodePatch is a JSON merge patch. Its resourceVersion keeps it from undoing a change to the taints, which it replaces whole.
type nodePatch struct {
	Metadata struct {
		ResourceVersion string             `json:"resourceVersion"`
		Labels          map[string]*string `json:"labels"`
		Annotations     map[string]*string `json:"annotations"`
	} `json:"metadata"`
	Spec struct {
		Taints []taint `json:"taints"`
	} `json:"spec"`
}

// patch returns what gives the node its marks, with a word on each difference. It touches nothing that someone else put there.
func (n *node) patch(zone string, want marks, report *scheduler.Report) (p nodePatch, differences []string) {
	old, owned := ownership{Zone: zone}, ownership{Zone: zone}
	_ = json.Unmarshal([]byte(n.Metadata.Annotations[ownershipKey]), &old) // without it, nothing is Berth's
	if old.Zone != zone {
		if want.taints != nil {
			report.Warnf("node %s is marked for zone %s, and is left alone", n.Metadata.Name, old.Zone)
		}
		return p, nil
	}
	foreign := func(key, has, wants string) {
		if has != wants && strings.HasPrefix(key, gke) {
			report.Warnf("node %s has %s=%s from someone else, which is left alone", n.Metadata.Name, key, has)
		}
	}
	p.Metadata.ResourceVersion, p.Metadata.Labels = n.Metadata.ResourceVersion, map[string]*string{}
	for _, key := range old.Labels {
		if _, has := n.Metadata.Labels[key]; has && want.labels[key] == "" {
			p.Metadata.Labels[key] = nil
			differences = append(differences, "-label "+path.Base(key))
		}
	}
	for _, key := range slices.Sorted(maps.Keys(want.labels)) {
		value, has := n.Metadata.Labels[key]
		if has && !slices.Contains(old.Labels, key) {
			foreign(key, value, want.labels[key])
			continue
		}
		owned.Labels = append(owned.Labels, key)
		if value != want.labels[key] {
			p.Metadata.Labels[key] = new(want.labels[key])
			differences = append(differences, "+label "+path.Base(key)+"="+want.labels[key])
		}
	}
	missing := maps.Clone(want.taints)
	for _, t := range n.Spec.Taints {
		switch value, wanted := want.taints[t.Key]; {
		case t.Effect != noSchedule:
		case !slices.Contains(old.Taints, t.Key):
			delete(missing, t.Key)
			if wanted {
				foreign(t.Key, t.Value, value)
			}
		case wanted && t.Value == value:
			delete(missing, t.Key)
			owned.Taints = append(owned.Taints, t.Key)
		default:
			differences = append(differences, "-taint "+path.Base(t.Key))
			continue
		}
		p.Spec.Taints = append(p.Spec.Taints, t)
	}
	for _, key := range slices.Sorted(maps.Keys(missing)) {
		p.Spec.Taints = append(p.Spec.Taints, taint{Key: key, Value: missing[key], Effect: noSchedule})
		owned.Taints = append(owned.Taints, key)
		differences = append(differences, "+taint "+path.Base(key))
	}
	slices.Sort(owned.Taints)
	p.Metadata.Annotations = map[string]*string{ownershipKey: nil}
	if text, _ := json.Marshal(owned); owned.Labels != nil || owned.Taints != nil {
		p.Metadata.Annotations[ownershipKey] = new(string(text))
	}
	if differences == nil && !reflect.DeepEqual(old, owned) {
		differences = []string{"annotation " + ownershipKey}
	}
	return p, differences
}

func (c *Cluster) markNodes(ctx context.Context, schedule *scheduler.Schedule, report *scheduler.Report) {
	wanted, nodes := wantedMarks(schedule), c.client.Resource(nodeResource)
	for _, n := range c.nodes {
		name := n.Metadata.Name
		p, differences := n.patch(schedule.Zone, wanted[name], report)
		if differences == nil {
			continue
		}
		report.Make(scheduler.Change{Action: "update", Object: "node/" + name, Detail: strings.Join(differences, ", ")}, func() error {
			// A kubelet's heartbeat can come between reading a node and patching it.
			for tries := 5; ; tries-- {
				body, _ := json.Marshal(p) // strings always encode
				_, err := nodes.Patch(ctx, name, types.MergePatchType, body, metav1.PatchOptions{FieldManager: manager})
				if !apierrors.IsConflict(err) || tries == 0 {
					return err
				}
				latest, err := nodes.Get(ctx, name, metav1.GetOptions{})
				if err == nil {
					n, err = typed[node](latest)
				}
				if p, differences = n.patch(schedule.Zone, wanted[name], report); err != nil || differences == nil {
					return err
				}
			}
		})
	}
}
