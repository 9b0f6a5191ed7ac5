package kube

import (
	"context"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/berth/berth/internal/scheduler"
)

var daemonSetSource = source[daemonSet]{
	resource: schema.GroupVersionResource{Group: "apps", Version: "v1", Resource: "daemonsets"},
	convert:  readDaemonSet,
}

// daemonSet is where one would run.
type daemonSet struct {
	id string
	nodeChoice
}

type daemonSetManifest struct {
	Spec struct {
		Template struct {
			Spec placement `json:"spec"`
		} `json:"template"`
	} `json:"spec"`
}

func readDaemonSet(u *unstructured.Unstructured) (*daemonSet, error) {
	m, err := typed[daemonSetManifest](u)
	return &daemonSet{id: u.GetNamespace() + "/" + u.GetName(), nodeChoice: m.Spec.Template.Spec.choice()}, err
}

// belongsOn reports whether it would run on a node but for Berth. Kubernetes's own taints pass, or are tolerated for it.
func (d *daemonSet) belongsOn(n *node) bool {
	repels := func(t taint) bool {
		passing := strings.HasPrefix(t.Key, "node.kubernetes.io/") || t.Effect == "PreferNoSchedule"
		return !passing && !slices.Contains(taintKeys, t.Key) && !d.tolerates(t)
	}
	return d.selects(n) && !slices.ContainsFunc(n.Spec.Taints, repels)
}

// checkDaemonSets warns of each that Berth's taints keep off a node.
func (c *Cluster) checkDaemonSets(ctx context.Context, wanted map[string]marks, report *scheduler.Report) {
	all, err := c.daemonSetMirror.read(ctx, c, daemonSetSource)
	if err != nil {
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
