package kube

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth/berth/internal/scheduler"
)

// The ConfigMap that deploy/admission-policy.yaml makes and reads.
const accessNamespace, accessName = "berth", "berth-access"

var configMapResource = schema.GroupVersionResource{Version: "v1", Resource: "configmaps"}

// accessList has a text for each zone. Its lines are words that the policy looks for, since that can parse no JSON:
//
//	reservation=team-a/train namespace=team-a node=n1 node=n2
//	slices=slice.berth/0123456789abcdef namespace=team-b
//	held node=n3
type accessList struct {
	Data map[string]string `json:"data"`
}

func words(kind string, values []string) string {
	if len(values) == 0 {
		return ""
	}
	return " " + kind + "=" + strings.Join(values, " "+kind+"=")
}

// accessLine says who may use a reservation and, once it has started, on which nodes.
func (c *Cluster) accessLine(r *scheduler.Reservation) string {
	if r.Sliced() {
		return "slices=" + shareKey(r) + words("namespace", namespacesOf(r, c.Namespaces)) + "\n"
	}
	line := "reservation=" + r.Key() + words("namespace", namespacesOf(r, c.Namespaces))
	if r.Started {
		line += words("node", slices.Sorted(maps.Keys(r.Hosts)))
	}
	return line + "\n"
}

// heldLine names the nodes that nobody's pods may name. On a shared one, only the scheduler keeps to the shares.
func heldLine(wanted map[string]marks) string {
	var held []string
	for host, want := range wanted {
		for key := range want.taints {
			if key != nameKey && key != projectKey {
				held = append(held, host)
				break
			}
		}
	}
	if held == nil {
		return ""
	}
	slices.Sort(held)
	return "held" + words("node", held) + "\n"
}

// listAccess does nothing where the admission policy is not installed.
func (c *Cluster) listAccess(ctx context.Context, schedule *scheduler.Schedule, wanted map[string]marks, report *scheduler.Report) {
	const object = "configmap/" + accessName
	configMaps := c.client.Resource(configMapResource).Namespace(accessNamespace)
	stored, err := configMaps.Get(ctx, accessName, metav1.GetOptions{})
	var old accessList
	if err == nil {
		old, err = typed[accessList](stored)
	}
	if err != nil {
		sliced := func(r scheduler.Reservation) bool { return r.Sliced() }
		switch missing := apierrors.IsNotFound(err); {
		case missing && slices.ContainsFunc(schedule.Reservations, sliced):
			report.Warnf("nothing makes a pod on a shared node keep to its slices, so it can take a neighbour's GPUs; apply deploy/admission-policy.yaml")
		case !missing:
			report.Warnf("the admission policy, if it is installed, is not kept up to date: %v", err)
		}
		return
	}
	lines := make([]string, len(schedule.Reservations))
	for i := range lines {
		lines[i] = c.accessLine(&schedule.Reservations[i])
	}
	text := strings.Join(lines, "") + heldLine(wanted)
	if text == old.Data[schedule.Zone] {
		return
	}
	err = report.Make(scheduler.Change{Action: "update", Object: object}, func() error {
		body, _ := json.Marshal(accessList{map[string]string{schedule.Zone: text}}) // strings always encode
		_, err := configMaps.Patch(ctx, accessName, types.MergePatchType, body, metav1.PatchOptions{FieldManager: manager})
		return err
	})
	for i, line := range lines {
		if err != nil && !strings.Contains(old.Data[schedule.Zone], line) {
			report.Unenforced(schedule.Reservations[i].Key(), err.Error())
		}
	}
}
