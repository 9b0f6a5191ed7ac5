package kube

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
)

// fakeAPI is an API server in memory. Unlike client-go's fake, it pages its lists and checks a patch's resourceVersion.
type fakeAPI struct {
	// objects is keyed as in nodes/n1 and pods/NAMESPACE/NAME.
	objects map[string]*unstructured.Unstructured
	version int
	// writes holds each attempt at a change, such as "delete topologies/t".
	writes []string
	// refuses is the key of an object that cannot be patched.
	refuses string
	// kueue is the version of its API that is served, if any.
	kueue string
	// down is the error of every list, and noWatch that of every new watch.
	down, noWatch error
	// lagging keeps changes from the watches.
	lagging bool
	// fullLists counts those that ask for more than one object, by resource.
	fullLists map[string]int

	// mu guards watches, which informers add to.
	mu      sync.Mutex
	watches map[string]*watch.RaceFreeFakeWatcher
}

func (f *fakeAPI) watchOf(resource string) *watch.RaceFreeFakeWatcher {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.watches[resource]
}

// merge changes or creates an object by a JSON merge patch.
func (f *fakeAPI) merge(key string, patch []byte) error {
	var changes map[string]any
	if err := json.Unmarshal(patch, &changes); err != nil {
		return err
	}
	if f.objects[key] == nil {
		f.objects[key] = &unstructured.Unstructured{}
	}
	o := f.objects[key]
	o.Object = merged(o.Object, changes)
	f.version++
	o.SetResourceVersion(strconv.Itoa(f.version))
	parts := strings.Split(key, "/")
	o.SetName(path.Base(key))
	if len(parts) == 3 {
		o.SetNamespace(parts[1])
	}
	if w := f.watchOf(parts[0]); w != nil && !f.lagging {
		w.Modify(o.DeepCopy())
	}
	return nil
}

func merged(old any, changes map[string]any) map[string]any {
	all, ok := old.(map[string]any)
	if !ok || all == nil {
		all = map[string]any{}
	}
	for key, value := range changes {
		switch value := value.(type) {
		case nil:
			delete(all, key)
		case map[string]any:
			all[key] = merged(all[key], value)
		default:
			all[key] = value
		}
	}
	return all
}

func (f *fakeAPI) Resource(resource schema.GroupVersionResource) dynamic.NamespaceableResourceInterface {
	return fakeResource{api: f, resource: resource.GroupResource(), version: resource.Version}
}

// fakeResource has only the calls that the sync makes. Any other panics.
type fakeResource struct {
	dynamic.NamespaceableResourceInterface
	api                *fakeAPI
	resource           schema.GroupResource
	version, namespace string
}

func (r fakeResource) Namespace(name string) dynamic.ResourceInterface {
	r.namespace = name
	return r
}

func (r fakeResource) Watch(ctx context.Context, _ metav1.ListOptions) (watch.Interface, error) {
	if r.api.noWatch != nil {
		return nil, r.api.noWatch
	}
	r.api.mu.Lock()
	defer r.api.mu.Unlock()
	w := watch.NewRaceFreeFake()
	context.AfterFunc(ctx, w.Stop)
	r.api.watches[r.resource.Resource] = w
	return w, nil
}

func (r fakeResource) Create(
	_ context.Context, o *unstructured.Unstructured, _ metav1.CreateOptions, _ ...string,
) (*unstructured.Unstructured, error) {
	key := r.key(o.GetName())
	r.api.writes = append(r.api.writes, "create "+key)
	if r.api.objects[key] != nil {
		return nil, apierrors.NewAlreadyExists(r.resource, o.GetName())
	}
	r.api.objects[key] = o
	return o, nil
}

func (r fakeResource) key(name string) string {
	return path.Join(r.resource.Resource, r.namespace) + "/" + name
}

func (r fakeResource) List(_ context.Context, options metav1.ListOptions) (*unstructured.UnstructuredList, error) {
	const pageSize = 2
	if r.api.down != nil {
		return nil, r.api.down
	}
	if options.Limit > 1 && options.Continue == "" {
		r.api.fullLists[r.resource.Resource]++
	}
	if r.resource.Group == kueueVersion.Group && r.version != r.api.kueue {
		return nil, apierrors.NewNotFound(r.resource, "")
	}
	page := &unstructured.UnstructuredList{}
	for _, key := range slices.Sorted(maps.Keys(r.api.objects)) {
		if !strings.HasPrefix(key, r.key("")) || key < options.Continue {
			continue
		}
		if len(page.Items) == pageSize {
			page.SetContinue(key)
			break
		}
		page.Items = append(page.Items, *r.api.objects[key].DeepCopy())
	}
	return page, nil
}

func (r fakeResource) Get(_ context.Context, name string, _ metav1.GetOptions, _ ...string) (*unstructured.Unstructured, error) {
	if o := r.api.objects[r.key(name)]; o != nil {
		return o.DeepCopy(), nil
	}
	return nil, apierrors.NewNotFound(r.resource, name)
}

func (r fakeResource) Patch(
	_ context.Context, name string, kind types.PatchType, body []byte, _ metav1.PatchOptions, _ ...string,
) (*unstructured.Unstructured, error) {
	key := r.key(name)
	r.api.writes = append(r.api.writes, "patch "+key)
	var patch struct{ Metadata metadata }
	if err := json.Unmarshal(body, &patch); err != nil {
		return nil, err
	}
	switch old, version := r.api.objects[key], patch.Metadata.ResourceVersion; {
	case key == r.api.refuses:
		return nil, apierrors.NewForbidden(r.resource, name, errors.New("refused"))
	case old == nil && kind != types.ApplyPatchType:
		return nil, apierrors.NewNotFound(r.resource, name)
	case version != "" && version != old.GetResourceVersion():
		return nil, apierrors.NewConflict(r.resource, name, errors.New("it has changed"))
	}
	err := r.api.merge(key, body)
	return r.api.objects[key].DeepCopy(), err
}

func (r fakeResource) Delete(_ context.Context, name string, _ metav1.DeleteOptions, _ ...string) error {
	key := r.key(name)
	r.api.writes = append(r.api.writes, "delete "+key)
	// Kueue keeps a queue that has admitted work, which each one here has until it is drained.
	policy, _, _ := unstructured.NestedString(r.api.objects[key].Object, "spec", "stopPolicy")
	if policy == "None" {
		return r.api.merge(key, []byte(`{"metadata":{"deletionTimestamp":"2027-01-01T00:00:00Z"}}`))
	}
	delete(r.api.objects, key)
	return nil
}
