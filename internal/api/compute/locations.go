package compute

import (
	"cmp"
	"fmt"
	"iter"
	"maps"
	"math"
	"slices"
	"strconv"

	"github.com/berth/berth/internal/base/record"
	"github.com/berth/berth/internal/core/catalog"
	"github.com/berth/berth/internal/wire/gce"
)

// fixedTimestamp is the creation time that Google gives to what it has always had.
const fixedTimestamp = "1969-12-31T16:00:00.000-08:00"

// named returns the entries of a collection whose items follow from their names.
func named[T any](after string, names []string, render func(name string) *T) iter.Seq2[entry[T], error] {
	entries := make([]entry[T], len(names))
	for i, name := range names {
		entries[i] = entry[T]{position{Name: name}, func() *T { return render(name) }}
	}
	return laterThan(after, entries, nil)
}

func fixedID(name string) *gce.Uint64 { return id(record.DerivedID(0, name)) }

var zones = collection[gce.Zone]{
	kind: "zoneList",
	entries: func(c *call, _, after string) iter.Seq2[entry[gce.Zone], error] {
		return named(after, c.World.ZoneNames(), func(name string) *gce.Zone {
			return &gce.Zone{
				Kind: "compute#zone", Id: fixedID(name), Name: name, Description: name, Status: "UP", CreationTimestamp: fixedTimestamp,
				Region: c.projectLink("regions/" + catalog.RegionOf(name)), SelfLink: c.projectLink("zones/" + name),
			}
		})
	},
}

var regions = collection[gce.Region]{
	kind: "regionList",
	entries: func(c *call, _, after string) iter.Seq2[entry[gce.Region], error] {
		return named(after, c.World.Regions(), func(name string) *gce.Region {
			out := &gce.Region{
				Kind: "compute#region", Id: fixedID(name), Name: name, Description: name, Status: "UP", CreationTimestamp: fixedTimestamp,
				SelfLink: c.projectLink("regions/" + name),
			}
			for _, z := range c.World.ZonesIn(name) {
				out.Zones = append(out.Zones, c.projectLink("zones/"+z))
			}
			return out
		})
	},
}

var machineTypes = collection[gce.MachineType]{
	name: "machineTypes", kind: "machineTypeList", aggregateKind: "machineTypeAggregatedList",
	entries: func(c *call, scope, after string) iter.Seq2[entry[gce.MachineType], error] {
		return entriesOf(c.World.Global.Catalog.Types(after), func(m *catalog.MachineType) entry[gce.MachineType] {
			return entry[gce.MachineType]{position{Name: m.Name}, func() *gce.MachineType { return c.machineType(scope, m) }}
		})
	},
}

// getMachineType also finds custom types, which no list has.
func getMachineType(c *call) (*gce.MachineType, error) {
	if m := c.World.Global.Catalog.Type(c.name()); m != nil {
		return c.machineType(c.scope(), m), nil
	}
	return machineTypes.find(c)
}

func (c *call) machineType(scope string, m *catalog.MachineType) *gce.MachineType {
	out := &gce.MachineType{
		Kind: "compute#machineType", Id: fixedID(m.Name), Name: m.Name, Description: fmt.Sprintf("%d vCPUs, %g GB RAM", m.CPUs, m.MemoryGB),
		CreationTimestamp: fixedTimestamp, Zone: gce.NameOf(scope), SelfLink: c.projectLink(scope + "/machineTypes/" + m.Name),
		GuestCpus: &m.CPUs, MemoryMb: new(int(math.Round(m.MemoryGB * 1024))), IsSharedCpu: &m.SharedCPU, Architecture: "X86_64",
	}
	if m.ARM {
		out.Architecture = "ARM64"
	}
	if m.GPU != "" {
		out.Accelerators = []gce.MachineTypeAccelerators{{GuestAcceleratorType: m.GPU, GuestAcceleratorCount: &m.GPUs}}
	}
	if m.LocalSSDs > 0 {
		out.BundledLocalSsds = &gce.BundledLocalSsds{DefaultInterface: "NVME", PartitionCount: &m.LocalSSDs}
	}
	return out
}

var acceleratorTypes = collection[gce.AcceleratorType]{
	name: "acceleratorTypes", kind: "acceleratorTypeList", aggregateKind: "acceleratorTypeAggregatedList",
	entries: func(c *call, scope, after string) iter.Seq2[entry[gce.AcceleratorType], error] {
		most := c.World.Global.Catalog.Accelerators()
		return named(after, slices.Collect(maps.Keys(most)), func(name string) *gce.AcceleratorType {
			return &gce.AcceleratorType{
				Kind: "compute#acceleratorType", Id: fixedID(name), Name: name, Description: name, CreationTimestamp: fixedTimestamp,
				Zone: c.projectLink(scope), SelfLink: c.projectLink(scope + "/acceleratorTypes/" + name), MaximumCardsPerInstance: new(most[name]),
			}
		})
	},
}

// getImage finds every image, since Berth boots none. gcloud will not create a
// template until it has looked one up.
func getImage(c *call) (*gce.Image, error) {
	family := c.r.PathValue("family")
	name := cmp.Or(c.name(), family)
	return &gce.Image{
		Kind: "compute#image", Id: fixedID(name), Name: name, Family: family, Status: "READY", CreationTimestamp: fixedTimestamp,
		SelfLink: c.Link("projects/" + c.r.PathValue("owner") + "/global/images/" + name),
	}, nil
}

func getProject(c *call) (*gce.Project, error) {
	return &gce.Project{
		Kind: "compute#project", Id: id(c.Project.Number), Name: c.Project.ID, CreationTimestamp: gce.Timestamp(c.Project.Created),
		SelfLink: c.Link("projects/" + c.Project.ID), CommonInstanceMetadata: &gce.Metadata{Kind: "compute#metadata"},
		// Without these two, gcloud prints a notice at each create.
		DefaultServiceAccount: fmt.Sprintf("%d-compute@developer.gserviceaccount.com", c.Project.Number), VmDnsSetting: "ZONAL_ONLY",
	}, nil
}

// managedProject is a project as Resource Manager shows it.
type managedProject struct {
	ProjectNumber  string `json:"projectNumber"`
	ProjectID      string `json:"projectId"`
	Name           string `json:"name"`
	LifecycleState string `json:"lifecycleState"`
	CreateTime     string `json:"createTime"`
	Parent         struct {
		Type string `json:"type"`
		ID   string `json:"id"`
	} `json:"parent"`
}

func getManagedProject(c *call) (*managedProject, error) {
	p := c.Project
	out := &managedProject{
		ProjectNumber: strconv.FormatUint(p.Number, 10), ProjectID: p.ID, Name: p.ID,
		LifecycleState: "ACTIVE", CreateTime: gce.UTC(p.Created),
	}
	out.Parent.Type, out.Parent.ID = "organization", strconv.FormatUint(c.World.Global.Organization(p.Organization).Number, 10)
	return out, nil
}
