package kube

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"maps"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/dynamic"

	"github.com/berth/berth/internal/wire/berthv1"
)

// Place reads manifests, and has each pod in them run in a reservation. If none asks for a GPU, each gets all of a node's, or a slice's.
func Place(manifests io.Reader, in *berthv1.Pod) (objects []*unstructured.Unstructured, err error) {
	var pods []map[string]any
	for decoder := yaml.NewYAMLOrJSONDecoder(manifests, 4096); ; {
		var raw json.RawMessage
		if err := decoder.Decode(&raw); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		if len(raw) == 0 || string(raw) == "null" {
			continue
		}
		object := new(unstructured.Unstructured)
		if err := object.UnmarshalJSON(raw); err != nil {
			return nil, fmt.Errorf("document %d is not a Kubernetes object with a kind", len(objects)+1)
		}
		objects, pods = append(objects, object), slices.AppendSeq(pods, podSpecs(object.Object))
	}
	if pods == nil {
		return nil, errors.New("it has no pod, and nothing that makes one")
	}
	anyAsks := slices.ContainsFunc(pods, func(spec map[string]any) bool { return asksForGPUs(spec, in) })
	for _, spec := range pods {
		if limits := limitsOf(spec); !anyAsks && in.GPUResource != "" && limits != nil {
			limits[0][in.GPUResource] = int64(in.GPUs)
		}
		// A launcher or a head that needs no GPU has no business on a shared node.
		if in.ShareResource == "" || asksForGPUs(spec, in) {
			placePod(spec, in)
		}
	}
	return objects, nil
}

// podSpecs yields those at any depth, so that every kind of job will do.
func podSpecs(root any) iter.Seq[map[string]any] {
	var walk func(value any, yield func(map[string]any) bool) bool
	walk = func(value any, yield func(map[string]any) bool) bool {
		within, _ := value.([]any)
		if object, isObject := value.(map[string]any); isObject {
			if containers, _ := object["containers"].([]any); len(containers) > 0 {
				return yield(object)
			}
			within = slices.Collect(maps.Values(object))
		}
		return !slices.ContainsFunc(within, func(inner any) bool { return !walk(inner, yield) })
	}
	return func(yield func(map[string]any) bool) { walk(root, yield) }
}

// child returns the object under a key, and puts one there if there is none.
func child(parent map[string]any, key string) map[string]any {
	object, _ := parent[key].(map[string]any)
	if object == nil {
		object = map[string]any{}
		parent[key] = object
	}
	return object
}

func placePod(spec map[string]any, in *berthv1.Pod) {
	for label, value := range in.NodeSelector {
		child(spec, "nodeSelector")[label] = value
	}
	tolerations, _ := spec["tolerations"].([]any)
	for _, t := range in.Tolerations {
		toleration, _ := runtime.DefaultUnstructuredConverter.ToUnstructured(&t) // it has only strings
		tolerations = append(tolerations, toleration)
	}
	if spec["tolerations"] = tolerations; in.GPUResource != "" {
		spec["tolerations"] = append(tolerations, map[string]any{"key": in.GPUResource, "operator": "Exists", "effect": noSchedule})
	}
	if in.ShareResource != "" {
		askForShares(spec, in)
	}
}

// limitsOf returns those of each of a pod's containers.
func limitsOf(spec map[string]any) (limits []map[string]any) {
	containers, _ := spec["containers"].([]any)
	for _, c := range containers {
		if c, isObject := c.(map[string]any); isObject {
			limits = append(limits, child(child(c, "resources"), "limits"))
		}
	}
	return limits
}

func asksForGPUs(spec map[string]any, in *berthv1.Pod) bool {
	return spec["resourceClaims"] != nil || slices.ContainsFunc(limitsOf(spec), func(of map[string]any) bool { return of[in.GPUResource] != nil })
}

// askForShares adds a share for each GPU. A pod that claims its GPUs gets the whole of a slice, unless it says how much.
func askForShares(spec map[string]any, in *berthv1.Pod) {
	limits, says := limitsOf(spec), false
	for _, of := range limits {
		if of[in.GPUResource] != nil {
			of[in.ShareResource] = of[in.GPUResource]
		}
		says = says || of[in.ShareResource] != nil
	}
	if !says && limits != nil {
		limits[0][in.ShareResource] = int64(in.GPUs)
	}
}

// IsRefusedByPolicy reports whether it was Berth's admission policy that kept an object out.
func IsRefusedByPolicy(err error) bool {
	return err != nil && strings.Contains(err.Error(), "with binding '"+bindingName+"'")
}

// Submit creates objects, in a namespace unless they name another. It creates none unless the API server would take them all,
// and gives the admission policy some time to hear of a booking that is new. It returns the KIND/NAME of each.
func (c *Cluster) Submit(ctx context.Context, objects []*unstructured.Unstructured, namespace string, patience time.Duration) (created []string, err error) {
	homes := make([]dynamic.ResourceInterface, len(objects))
	for i, object := range objects {
		if homes[i], err = c.homeOf(ctx, object, namespace); err != nil {
			return nil, err
		}
		for deadline := time.Now().Add(patience); ; time.Sleep(500 * time.Millisecond) {
			_, err = homes[i].Create(ctx, object, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
			if !IsRefusedByPolicy(err) || time.Now().After(deadline) {
				break
			}
		}
		// What it lacks, such as its service account, may be among the objects before it.
		if err != nil && (i == 0 || !strings.Contains(err.Error(), "not found")) {
			return nil, err
		}
	}
	for i, object := range objects {
		stored, err := homes[i].Create(ctx, object, metav1.CreateOptions{})
		if err != nil {
			return created, err
		}
		created = append(created, strings.ToLower(stored.GetKind())+"/"+stored.GetName())
	}
	return created, nil
}

func (c *Cluster) homeOf(ctx context.Context, object *unstructured.Unstructured, namespace string) (dynamic.ResourceInterface, error) {
	kind, root := object.GroupVersionKind(), "/apis"
	if kind.Group == "" {
		root = "/api"
	}
	var served metav1.APIResourceList
	list, err := c.evictor.Get().AbsPath(root, kind.GroupVersion().String()).DoRaw(ctx)
	if err == nil {
		err = json.Unmarshal(list, &served)
	}
	if err != nil && !apierrors.IsNotFound(err) {
		return nil, err
	}
	i := slices.IndexFunc(served.APIResources, func(r metav1.APIResource) bool { return r.Kind == kind.Kind && !strings.Contains(r.Name, "/") })
	if i < 0 {
		return nil, fmt.Errorf("the cluster has no kind %s in %q", kind.Kind, kind.GroupVersion())
	}
	all := c.client.Resource(kind.GroupVersion().WithResource(served.APIResources[i].Name))
	if !served.APIResources[i].Namespaced {
		return all, nil
	}
	return all.Namespace(cmp.Or(object.GetNamespace(), namespace)), nil
}
