package kube

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth/berth/internal/scheduler"
)

// The admission policy's list is kept on its binding, which is also its parameter, so that the one cannot be lost without the other.
// Each zone has an annotation. Its lines are words that the policy looks for, since that can parse no JSON:
//
//	gpus resource=nvidia.com/gpu resource=amd.com/gpu
//	reservation=team-a/train namespace=team-a node=n1 node=n2
//	slices=slice.berth/0123456789abcdef namespace=team-b
//	claims namespace=team-b template=two-gpus:2 claim=network:0
//	held node=n3
const bindingName, accessPrefix = "berth", "access.berth/"

var (
	admissionAPI    = schema.GroupVersion{Group: "admissionregistration.k8s.io", Version: "v1"}
	policyResource  = admissionAPI.WithResource("validatingadmissionpolicies")
	bindingResource = admissionAPI.WithResource("validatingadmissionpolicybindings")
)

type binding struct {
	Metadata metadata `json:"metadata"`
	Spec     struct {
		Parameter metadata `json:"paramRef,omitzero"`
	} `json:"spec,omitzero"`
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
		return "slices=" + shareKey(r) + words("namespace", namespacesOf(r, c.tenants)) + "\n"
	}
	line := "reservation=" + r.Key() + words("namespace", namespacesOf(r, c.tenants))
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

// claimsRoom is how many bytes the lines of claims may take in all. An object's annotations may have 256 kB.
const claimsRoom = 64 << 10

// claimLines says how many GPUs each claim and template has, in the namespaces that may use slices. The policy cannot read them itself.
func (c *Cluster) claimLines(schedule *scheduler.Schedule, report *scheduler.Report) string {
	var namespaces []string
	for i := range schedule.Reservations {
		if r := &schedule.Reservations[i]; r.Sliced() {
			namespaces = append(namespaces, namespacesOf(r, c.tenants)...)
		}
	}
	namespaces = slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(namespaces))), func(name string) bool { return c.asked[name] == nil })
	var lines strings.Builder
	for _, name := range namespaces {
		var all []string
		for ref, gpus := range c.asked[name] {
			if ref.Template != "" {
				all = append(all, fmt.Sprintf("template=%s:%d", ref.Template, gpus))
			} else {
				all = append(all, fmt.Sprintf("claim=%s:%d", ref.Claim, gpus))
			}
		}
		slices.Sort(all)
		line := strings.Join(all, " ")
		if room := claimsRoom / len(namespaces); len(line) > room {
			line = line[:max(0, strings.LastIndexByte(line[:room], ' '))]
			report.Warnf("namespace %s has too many claims and templates to list, so pods on its slices cannot use them all", name)
		}
		fmt.Fprintf(&lines, "claims namespace=%s %s\n", name, line)
	}
	return lines.String()
}

// strayLines returns those of an earlier list that are for lost reservations.
func (c *Cluster) strayLines(old string) string {
	var kept strings.Builder
	for line := range strings.Lines(old) {
		first, _, _ := strings.Cut(line, " ")
		if _, key, _ := strings.Cut(first, "="); c.strays[key].lost {
			kept.WriteString(line)
		}
	}
	return kept.String()
}

// policyBinding returns the admission policy's binding. It is not found if the policy has gone, since it then binds nothing.
func (c *Cluster) policyBinding(ctx context.Context) (*unstructured.Unstructured, error) {
	if _, err := c.client.Resource(policyResource).Get(ctx, bindingName, metav1.GetOptions{}); apierrors.IsNotFound(err) {
		return nil, err
	}
	return c.client.Resource(bindingResource).Get(ctx, bindingName, metav1.GetOptions{})
}

// listAccess keeps the admission policy's list, and reports whether the policy is installed.
func (c *Cluster) listAccess(ctx context.Context, schedule *scheduler.Schedule, wanted map[string]marks, report *scheduler.Report) bool {
	bindings, key := c.client.Resource(bindingResource), accessPrefix+schedule.Zone
	stored, err := c.policyBinding(ctx)
	if apierrors.IsNotFound(err) {
		if slices.ContainsFunc(schedule.Reservations, func(r scheduler.Reservation) bool { return r.Sliced() }) {
			report.Warnf("nothing makes a pod on a shared node keep to its slices, so it can take a neighbour's GPUs; apply deploy/admission-policy.yaml")
		}
		if _, connected := schedule.Connected[c.Name()]; connected && len(schedule.Reservations) > 0 {
			report.Warnf("any pod that tolerates their taints can take booked nodes; apply deploy/admission-policy.yaml")
		}
		return false
	}
	var old binding
	if err == nil {
		old, err = typed[binding](stored)
	}
	if err == nil && (old.Spec.Parameter.Name != bindingName || old.Spec.Parameter.Namespace != "") {
		err = errors.New("it reads another list; apply this version's deploy/admission-policy.yaml")
	}
	listed, lines := old.Metadata.Annotations[key], map[string]string{}
	parts := []string{"gpus" + words("resource", c.gpuLikeResources()) + "\n"}
	for i := range schedule.Reservations {
		if r := &schedule.Reservations[i]; !c.strays[holdKey(r)].lost {
			lines[r.Key()] = c.accessLine(r)
			parts = append(parts, lines[r.Key()])
		}
	}
	text := strings.Join(append(parts, c.strayLines(listed), c.claimLines(schedule, report), heldLine(wanted)), "")
	if err != nil {
		report.Warnf("the admission policy is not kept up to date: %v", err)
	} else if text != listed {
		err = report.Make(scheduler.Change{Action: "update", Object: "validatingadmissionpolicybinding/" + bindingName}, func() error {
			body, _ := json.Marshal(binding{Metadata: metadata{Name: bindingName, Annotations: map[string]string{key: text}}}) // strings always encode
			_, err := bindings.Patch(ctx, bindingName, types.MergePatchType, body, metav1.PatchOptions{FieldManager: manager})
			return err
		})
	}
	for reservation, line := range lines {
		if err != nil && !strings.Contains(listed, line) {
			report.Unenforced(reservation, "the admission policy may refuse its pods: "+err.Error())
		}
	}
	return true
}
