package kube

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/berth/berth/internal/scheduler"
	"github.com/berth/berth/internal/scheduler/kube/dra"
	"github.com/berth/berth/internal/wire/inventory"
)

// nvidiaGPU names both the resource, and the taint that GPU nodes often carry.
const nvidiaGPU = "nvidia.com/gpu"

var (
	// vendorDrivers are the common vendors' drivers of dynamic resource allocation.
	vendorDrivers = []string{"gpu.nvidia.com", "gpu.amd.com", "gpu.intel.com", "gaudi.intel.com"}
	// gpuParts matches MIG's slices, time shares and AMD's partitions.
	gpuParts = regexp.MustCompile(`^(nvidia\.com/(mig-.*|gpu\.shared)|amd\.com/[a-z]px_nps\d)$`)
)

// classResource starts the name by which a container asks for a device of any class.
const classResource = "deviceclass.resource.kubernetes.io/"

var draVersion = schema.GroupVersion{Group: "resource.k8s.io", Version: "v1"}

var (
	classSource    = source[dra.Class]{resource: draVersion.WithResource("deviceclasses"), convert: always[dra.Class], optional: true}
	sliceSource    = source[dra.Slice]{resource: draVersion.WithResource("resourceslices"), convert: always[dra.Slice], optional: true}
	claimSource    = source[dra.Claim]{resource: draVersion.WithResource("resourceclaims"), convert: always[dra.Claim], optional: true}
	templateSource = source[dra.Template]{resource: draVersion.WithResource("resourceclaimtemplates"), convert: always[dra.Template], optional: true}
)

// GPUNames holds what a site counts as GPUs, beside the common vendors'.
type GPUNames struct{ Resources, Drivers []string }

func (g GPUNames) resources() []string { return slices.Concat(inventory.GPUResources, g.Resources) }

func (g GPUNames) drivers() []string { return slices.Concat(vendorDrivers, g.Drivers) }

func (g GPUNames) isWhole(resource string) bool {
	if class, isClass := strings.CutPrefix(resource, classResource); isClass {
		return slices.Contains(g.drivers(), class)
	}
	return slices.Contains(inventory.GPUResources, resource) || slices.Contains(g.Resources, resource)
}

// inContainer counts any number of parts as one GPU.
func (g GPUNames) inContainer(c container) int {
	whole, parts := 0, 0
	for name, amount := range c.Resources.Limits {
		switch {
		case g.isWhole(name):
			whole += int(min(amount.Value(), dra.AllGPUs))
		case !amount.IsZero() && gpuParts.MatchString(name):
			parts = 1
		}
	}
	return whole + parts
}

// inLimits counts as the scheduler does: init containers run one at a time, beside the sidecars that came before them.
func (g GPUNames) inLimits(m *podManifest) int {
	running, peak := 0, 0
	for _, c := range m.Spec.InitContainers {
		peak = max(peak, running+g.inContainer(c))
		if c.RestartPolicy == "Always" {
			running += g.inContainer(c)
		}
	}
	for _, c := range m.Spec.Containers {
		running += g.inContainer(c)
	}
	return max(peak, running)
}

// askedBy returns how many GPUs the claims of a pod that has no node ask for. All of a node's count as one, which any node has.
func (c *Cluster) askedBy(namespace string, claims []dra.Ref) (gpus int) {
	for _, ref := range claims {
		if asked := c.asked[namespace][ref]; asked == dra.AllGPUs {
			gpus++
		} else {
			gpus += asked
		}
	}
	return gpus
}

// offer is a node's whole GPUs. Its resource is empty if they can only be claimed from a driver.
type offer struct {
	resource string
	dra.Offer
}

// findOffers returns those of the nodes that have, or have had, any GPU. What agents hold is not on offer.
func (c *Cluster) findOffers(agents []pod) map[string]offer {
	all := map[string]offer{}
	for name, claimed := range c.devices.Offers() {
		all[name] = offer{Offer: claimed}
	}
	resources := c.GPUs.resources()
	for _, n := range c.nodes {
		for _, resource := range resources {
			amount, listed := n.Status.Allocatable[resource]
			if old, has := all[n.Metadata.Name]; listed && (!has || amount.Value() > int64(old.GPUs)) {
				all[n.Metadata.Name] = offer{resource: resource, Offer: dra.Offer{GPUs: int(amount.Value())}}
			}
		}
	}
	for _, p := range agents {
		if o, has := all[p.node]; has {
			o.GPUs = max(0, o.GPUs-p.gpus)
			all[p.node] = o
		}
	}
	return all
}

// gpuResourcesIn returns the resources by which a zone's nodes offer whole GPUs, in order.
func (c *Cluster) gpuResourcesIn(schedule *scheduler.Schedule) []string {
	offered := map[string]bool{}
	for host := range schedule.Racks {
		if resource := c.offers[host].resource; resource != "" {
			offered[resource] = true
		}
	}
	if len(offered) == 0 {
		return []string{nvidiaGPU}
	}
	return slices.Sorted(maps.Keys(offered))
}

// gpuLikeResources returns all by which a container can get a GPU, or a part of one.
func (c *Cluster) gpuLikeResources() []string {
	all := c.GPUs.resources()
	for class := range c.devices.GPUClasses() {
		all = append(all, classResource+class)
	}
	for _, n := range c.nodes {
		for name := range n.Status.Allocatable {
			if gpuParts.MatchString(name) {
				all = append(all, name)
			}
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(all)))
}

// knowsGPUs reports whether the cluster's GPUs have names that the sync knows, though none may be on offer just now.
func (c *Cluster) knowsGPUs() bool { return len(c.offers) > 0 || len(c.devices.GPUClasses()) > 0 }

func (c *Cluster) adviseOnGPUs(report *scheduler.Report) {
	if !c.knowsGPUs() {
		report.Warnf("no node offers a GPU that the sync knows, so it sees no work; name yours with --gpu-resources or --gpu-drivers")
	}
	if c.claimMirror.unserved && slices.ContainsFunc(c.pods, func(p pod) bool { return p.claims != nil }) {
		report.Warnf("the cluster does not serve %s, so each pod with a claim is taken to hold a GPU; that needs Kubernetes 1.34", draVersion)
	}
}
