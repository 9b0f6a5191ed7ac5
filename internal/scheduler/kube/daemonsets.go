package kube

import (
	"context"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/selection"

	"github.com/berth/berth/internal/scheduler"
)

var daemonSetSource = source[daemonSet]{
	resource: schema.GroupVersionResource{Group: "apps", Version: "v1", Resource: "daemonsets"},
	convert:  readDaemonSet,
}

// daemonSet is where one would run.
type daemonSet struct {
	id           string
	tolerations  []toleration
	nodeSelector labels.Selector
	// affinity, if it has any terms, wants one of them to match.
	affinity []labels.Selector
}

type daemonSetManifest struct {
	Spec struct {
		Template struct {
			Spec placement `json:"spec"`
		} `json:"template"`
	} `json:"spec"`
}

type placement struct {
	Tolerations  []toleration      `json:"tolerations"`
	NodeSelector map[string]string `json:"nodeSelector"`
	Affinity     struct {
		Node struct {
			Required struct {
				Terms []nodeTerm `json:"nodeSelectorTerms"`
			} `json:"requiredDuringSchedulingIgnoredDuringExecution"`
		} `json:"nodeAffinity"`
	} `json:"affinity"`
}

type nodeTerm struct {
	Expressions []struct {
		Key      string   `json:"key"`
		Operator string   `json:"operator"`
		Values   []string `json:"values"`
	} `json:"matchExpressions"`
}

var nodeOperators = map[string]selection.Operator{
	"In": selection.In, "NotIn": selection.NotIn, "Exists": selection.Exists, "DoesNotExist": selection.DoesNotExist,
	"Gt": selection.GreaterThan, "Lt": selection.LessThan,
}

func (t nodeTerm) selector() labels.Selector {
	all := labels.NewSelector()
	for _, e := range t.Expressions {
		requirement, err := labels.NewRequirement(e.Key, nodeOperators[e.Operator], e.Values)
		if err != nil {
			return labels.Nothing()
		}
		all = all.Add(*requirement)
	}
	return all
}

func readDaemonSet(u *unstructured.Unstructured) (*daemonSet, error) {
	m, err := typed[daemonSetManifest](u)
	spec := m.Spec.Template.Spec
	d := &daemonSet{id: u.GetNamespace() + "/" + u.GetName(), tolerations: spec.Tolerations, nodeSelector: labels.SelectorFromSet(spec.NodeSelector)}
	for _, term := range spec.Affinity.Node.Required.Terms {
		d.affinity = append(d.affinity, term.selector())
	}
	return d, err
}

func (d *daemonSet) tolerates(t taint) bool {
	return slices.ContainsFunc(d.tolerations, func(has toleration) bool {
		return (has.Effect == "" || has.Effect == t.Effect) &&
			(has.Key == "" || has.Key == t.Key) &&
			(has.Operator == "Exists" || has.Value == t.Value)
	})
}

// belongsOn reports whether it would run on a node but for Berth. Kubernetes's own taints pass, or are tolerated for it.
func (d *daemonSet) belongsOn(n *node) bool {
	matches := func(s labels.Selector) bool { return s.Matches(labels.Set(n.Metadata.Labels)) }
	repels := func(t taint) bool {
		passing := strings.HasPrefix(t.Key, "node.kubernetes.io/") || t.Effect == "PreferNoSchedule"
		return !passing && !slices.Contains(taintKeys, t.Key) && !d.tolerates(t)
	}
	return matches(d.nodeSelector) &&
		(d.affinity == nil || slices.ContainsFunc(d.affinity, matches)) &&
		!slices.ContainsFunc(n.Spec.Taints, repels)
}

// checkDaemonSets warns of each that Berth's taints keep off a node.
func (c *Cluster) checkDaemonSets(ctx context.Context, wanted map[string]marks, report *scheduler.Report) {
	all, err := c.daemonSetMirror.read(ctx, c, daemonSetSource)
	if err != nil && !c.explained(err) {
		report.Warnf("it is not known whether Berth's taints shut out a DaemonSet: %v", err)
	}
	for _, d := range all {
		barring := map[string]bool{}
		for i := range c.nodes {
			for key, value := range wanted[c.nodes[i].Metadata.Name].taints {
				if !barring[key] && !d.tolerates(taint{Key: key, Value: value, Effect: noSchedule}) && d.belongsOn(&c.nodes[i]) {
					barring[key] = true
				}
			}
		}
		if len(barring) > 0 {
			keys := strings.Join(slices.Sorted(maps.Keys(barring)), ", ")
			report.Warnf("DaemonSet %s can start no pod on some of its nodes until it tolerates %s", d.id, keys)
		}
	}
}
