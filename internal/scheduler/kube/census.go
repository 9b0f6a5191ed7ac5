package kube

import (
	"cmp"
	"context"
	"maps"
	"regexp"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"

	"github.com/berth/berth/internal/scheduler"
	"github.com/berth/berth/internal/wire/berthv1"
	"github.com/berth/berth/internal/wire/inventory"
)

var roleBindingSource = source[roleBinding]{
	resource: schema.GroupVersionResource{Group: "rbac.authorization.k8s.io", Version: "v1", Resource: "rolebindings"},
	convert:  always[roleBinding],
}

type roleBinding struct {
	Metadata metadata  `json:"metadata"`
	Role     subject   `json:"roleRef"`
	Subjects []subject `json:"subjects"`
}

type subject struct {
	Kind string `json:"kind"`
	Name string `json:"name"`
}

// memberRoles are the cluster roles whose holders can run pods in a namespace: Kubernetes' own, and Kubeflow's.
var memberRoles = []string{"admin", "edit", "cluster-admin", "kubeflow-admin", "kubeflow-edit"}

var (
	// googleType matches the machine types that have GPUs built in. Other clusters give one instance type to unlike nodes.
	googleType = regexp.MustCompile(`^(a\d\w*-\w+gpu-\d+g|g\d-standard-\d+)`)
	// systemNamespace matches those that hold no team's work.
	systemNamespace = regexp.MustCompile(`^(berth|default|(kube|gke|gmp|openshift|cattle)-.*|.*-(system|operator))$`)
)

// Census implements scheduler.Scheduler.
func (c *Cluster) Census(ctx context.Context, _ *scheduler.Schedule) (*scheduler.Census, error) {
	r := &reading{cluster: c}
	bindings := read(ctx, r, &c.roleBindingMirror, roleBindingSource)
	if err := r.err(); err != nil {
		return nil, err
	}
	census := &scheduler.Census{Cluster: cmp.Or(c.name, "kubernetes"), Nodes: map[string]berthv1.CensusNodes{}, Accounts: c.accounts(bindings)}
	for i := range c.nodes {
		if n := &c.nodes[i]; c.offers[n.Metadata.Name].GPUs > 0 {
			labels := n.Metadata.Labels
			census.Nodes[n.Metadata.Name] = berthv1.CensusNodes{
				Hardware: c.hardware(n), Block: labels[inventory.BlockLabel], SubBlock: labels[inventory.SubBlockLabel],
			}
		}
	}
	switch _, err := c.policyBinding(ctx); {
	case err == nil:
		census.Slices = true
	case apierrors.IsNotFound(err):
		census.Notes = append(census.Notes, "any pod can tolerate its way onto booked nodes, so a new pool sells only whole ones; "+
			"apply deploy/admission-policy.yaml, and then 'berth pools update POOL --slices'")
	default:
		return nil, err
	}
	return census, nil
}

// hardware counts the GPUs that have failed too, so that such a node is closed, and not taken for another type.
func (c *Cluster) hardware(n *node) berthv1.Hardware {
	offered := c.offers[n.Metadata.Name]
	gpus, cpus, memory := n.Status.Capacity[offered.resource], n.Status.Capacity["cpu"], n.Status.Capacity["memory"]
	h := berthv1.Hardware{GPUs: max(offered.GPUs, int(gpus.Value())), CPUs: int(cpus.Value()), MemoryMB: int(memory.Value() >> 20)}
	h.GPU = inventory.GPUModel(n.Metadata.Labels)
	if name := n.Metadata.Labels["node.kubernetes.io/instance-type"]; googleType.MatchString(name) {
		h.Name = name
	}
	return h
}

// accounts returns the teams' namespaces, each with the people and groups who may run pods in it.
func (c *Cluster) accounts(bindings []roleBinding) (all []berthv1.Account) {
	subjects := map[string][]subject{}
	for _, b := range bindings {
		if b.Role.Kind == "ClusterRole" && slices.Contains(memberRoles, b.Role.Name) {
			subjects[b.Metadata.Namespace] = append(subjects[b.Metadata.Namespace], b.Subjects...)
		}
	}
	for _, n := range c.namespaces {
		account := berthv1.Account{Name: n.Metadata.Name}
		if systemNamespace.MatchString(account.Name) || n.Metadata.DeletionTimestamp != "" {
			continue
		}
		for _, s := range subjects[account.Name] {
			// The API server puts this before the names that an issuer gives.
			switch name := strings.TrimPrefix(s.Name, "oidc:"); {
			case strings.HasPrefix(name, "system:"):
			case s.Kind == "User":
				account.Users = append(account.Users, name)
			case s.Kind == "Group":
				account.Groups = append(account.Groups, name)
			}
		}
		all = append(all, account)
	}
	return all
}

// ways says by which resource a pod asks for each pool's GPUs.
func (c *Cluster) ways(schedule *scheduler.Schedule) (all []berthv1.Queue) {
	resources := map[string]string{}
	for _, n := range c.nodes {
		if rack := schedule.Racks[n.Metadata.Name]; rack != nil {
			resources[rack.MachineType] = cmp.Or(resources[rack.MachineType], c.offers[n.Metadata.Name].resource)
		}
	}
	for _, pool := range slices.Sorted(maps.Keys(resources)) {
		all = append(all, berthv1.Queue{Pool: pool, GPUResource: resources[pool]})
	}
	return all
}

// deploy/sync-kubernetes.yaml reads the sync's token from this Secret.
const syncNamespace, syncSecret = "berth", "berth-sync"

func (c *Cluster) secrets() dynamic.ResourceInterface {
	return c.client.Resource(schema.GroupVersionResource{Version: "v1", Resource: "secrets"}).Namespace(syncNamespace)
}

// DeployedSync reports whether the sync is deployed in the cluster, and returns the token that it has there, or "".
func (c *Cluster) DeployedSync(ctx context.Context) (token string, deployed bool) {
	deployments := c.client.Resource(schema.GroupVersionResource{Group: "apps", Version: "v1", Resource: "deployments"})
	_, errSync := deployments.Namespace(syncNamespace).Get(ctx, syncSecret, metav1.GetOptions{})
	if stored, err := c.secrets().Get(ctx, syncSecret, metav1.GetOptions{}); err == nil {
		secret, _ := typed[struct {
			Data map[string][]byte `json:"data"`
		}](stored) // one that cannot be read has no token
		token = string(secret.Data["token"])
	}
	return token, errSync == nil
}

// KeepToken gives the sync that is deployed in the cluster its token.
func (c *Cluster) KeepToken(ctx context.Context, token string) error {
	secret := new(unstructured.Unstructured)
	secret.SetAPIVersion("v1")
	secret.SetKind("Secret")
	secret.SetName(syncSecret)
	if err := unstructured.SetNestedField(secret.Object, token, "stringData", "token"); err != nil {
		return err
	}
	_, err := c.secrets().Apply(ctx, syncSecret, secret, metav1.ApplyOptions{FieldManager: manager, Force: true})
	return err
}
