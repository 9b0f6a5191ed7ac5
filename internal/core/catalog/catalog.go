// Package catalog owns machine types: the built-in data file, an operator's
// additions, and the full shape that a request for one stands for.
package catalog

import (
	"bytes"
	"cmp"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"iter"
	"maps"
	"slices"
	"strings"
	"sync"

	"go.yaml.in/yaml/v3"

	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/base/record"
)

var (
	//go:embed machine-types.yaml
	builtInTypes []byte
	//go:embed zones.txt
	googleZones string
)

// Kind is the kind under which a machine type is stored.
const Kind = "machineType"

// MachineType describes one kind of host.
type MachineType struct {
	Name     string  `yaml:"name" json:"name"`
	CPUs     int     `yaml:"cpus" json:"cpus"`
	MemoryGB float64 `yaml:"memoryGb" json:"memoryGb"`
	ARM      bool    `yaml:"arm" json:"arm,omitempty"`
	// GPU and GPUs are the built-in accelerator and how many there are.
	GPU  string `yaml:"gpu" json:"gpu,omitempty"`
	GPUs int    `yaml:"gpus" json:"gpus,omitempty"`
	// LocalSSDs and LocalSSDGB are the built-in disks and the size of each.
	LocalSSDs  int `yaml:"localSsds" json:"localSsds,omitempty"`
	LocalSSDGB int `yaml:"localSsdGb" json:"localSsdGb,omitempty"`
	// AttachableGPUs lists the counts in which each accelerator can be added.
	AttachableGPUs map[string][]int `yaml:"attachableGpus" json:"attachableGpus,omitempty"`
	// AttachableSSDs is the most local SSDs that can be added.
	AttachableSSDs int `yaml:"attachableSsds" json:"attachableSsds,omitempty"`
	// KeepsFailedHosts makes ALL_CAPACITY the default mode of dense reservations.
	KeepsFailedHosts bool `yaml:"keepsFailedHosts" json:"keepsFailedHosts,omitempty"`
	// SharedCPU means that it has only a part of its vCPUs' time.
	SharedCPU bool `yaml:"-" json:"-"`
	// Generic marks a built-in type that follows from its series. An operator's own type may take its name.
	Generic bool `yaml:"-" json:"-"`
}

// Identity implements record.Record.
func (m *MachineType) Identity() (kind, key string) { return Kind, m.Name }

// Check refuses a type that could not describe a host.
func (m *MachineType) Check() error {
	errs := []error{
		problem.CheckName("name", m.Name),
		problem.CheckRange("cpus", m.CPUs, 1, 100_000),
		problem.CheckRange("gpus", m.GPUs, 0, 1024),
		problem.CheckRange("localSsds", m.LocalSSDs, 0, 256),
		problem.CheckRange("attachableSsds", m.AttachableSSDs, 0, 256),
	}
	if !(m.MemoryGB > 0 && m.MemoryGB <= 1e6) {
		errs = append(errs, problem.Invalid("memoryGb", m.MemoryGB, "Must be above 0 and at most 1000000."))
	}
	if m.GPUs > 0 || m.GPU != "" {
		errs = append(errs, problem.CheckName("gpu", m.GPU), problem.CheckRange("gpus", m.GPUs, 1, 1024))
	}
	if m.LocalSSDs > 0 {
		errs = append(errs, problem.CheckRange("localSsdGb", m.LocalSSDGB, 1, 1_000_000))
	}
	for _, gpu := range slices.Sorted(maps.Keys(m.AttachableGPUs)) {
		errs = append(errs, problem.CheckName("attachableGpus", gpu))
		for _, n := range m.AttachableGPUs[gpu] {
			errs = append(errs, problem.CheckRange("attachableGpus."+gpu, n, 1, 1024))
		}
	}
	return problem.Within("machineTypes["+m.Name+"]", cmp.Or(errs...))
}

// Parse reads a catalog file, in YAML or JSON.
func Parse(data []byte) ([]MachineType, error) {
	var file struct {
		MachineTypes []MachineType `yaml:"machineTypes"`
	}
	dec := yaml.NewDecoder(bytes.NewReader(data))
	dec.KnownFields(true)
	if err := dec.Decode(&file); err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	if len(file.MachineTypes) == 0 {
		return nil, errors.New("the file lists nothing under machineTypes")
	}
	seen := map[string]bool{}
	for _, m := range file.MachineTypes {
		if err := m.Check(); err != nil {
			return nil, err
		}
		if seen[m.Name] {
			return nil, fmt.Errorf("machine type %q is listed twice", m.Name)
		}
		seen[m.Name] = true
	}
	return file.MachineTypes, nil
}

// Catalog is an immutable set of machine types.
type Catalog struct {
	types record.Table[*MachineType]
}

// BuiltIn returns the catalog of Google's machine types.
var BuiltIn = sync.OnceValue(func() Catalog {
	types, err := Parse(builtInTypes)
	if err != nil {
		panic("catalog: the embedded file is broken: " + err.Error())
	}
	types = append(types, seriesTypes()...)
	var c Catalog
	for i := range types {
		c.types.Set(types[i].Name, &types[i])
	}
	return c
})

// With returns the catalog with m added.
func (c Catalog) With(m *MachineType) Catalog {
	c.types = c.types.Clone()
	c.types.Set(m.Name, m)
	return c
}

// Type returns the named machine type, or nil.
func (c Catalog) Type(name string) *MachineType {
	if m := c.types.Get(name); m != nil {
		return m
	}
	return cmp.Or(c.customType(name), c.deriveSlice(name))
}

// Types yields the machine types named later than after, in name order.
func (c Catalog) Types(after string) iter.Seq[*MachineType] { return c.types.After("", after) }

// Accelerators returns each accelerator with the most that one host can have.
func (c Catalog) Accelerators() map[string]int {
	most := map[string]int{}
	for m := range c.Types("") {
		if m.GPU != "" {
			most[m.GPU] = max(most[m.GPU], m.GPUs)
		}
		for gpu, counts := range m.AttachableGPUs {
			for _, n := range counts {
				most[gpu] = max(most[gpu], n)
			}
		}
	}
	return most
}

// GoogleZones returns the zones that a sandbox without a fleet offers, sorted.
var GoogleZones = sync.OnceValue(func() []string {
	return slices.Sorted(strings.FieldsSeq(googleZones))
})

// RegionOf returns a zone's region: its name up to the last hyphen.
func RegionOf(zone string) string {
	if i := strings.LastIndexByte(zone, '-'); i > 0 {
		return zone[:i]
	}
	return zone
}
