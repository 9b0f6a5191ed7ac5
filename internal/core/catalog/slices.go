package catalog

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"

	"github.com/berth/berth/internal/base/problem"
)

// SliceSizes lists how many GPUs a slice can have.
var SliceSizes = []int{1, 2, 4}

// gpusInName finds the part of a name, such as -8g, that counts its GPUs.
var gpusInName = regexp.MustCompile(`^(.+)-(\d+)g((?:-[a-z]+)?)$`)

// sliceName returns the name for a part of m, or "" if its GPUs do not divide that way.
func (m *MachineType) sliceName(gpus int) string {
	if gpus >= m.GPUs || m.GPUs%gpus != 0 {
		return ""
	}
	name := fmt.Sprintf("%s-%dg", m.Name, gpus)
	if parts := gpusInName.FindStringSubmatch(m.Name); parts != nil && parts[2] == strconv.Itoa(m.GPUs) {
		name = fmt.Sprintf("%s-%dg%s", parts[1], gpus, parts[3])
	}
	if problem.CheckName("", name) != nil {
		return ""
	}
	return name
}

// Slices returns the types that are parts of a host's, smallest first.
func (c Catalog) Slices(host *MachineType) (parts []*MachineType) {
	for _, gpus := range SliceSizes {
		if m := c.Type(host.sliceName(gpus)); m != nil && m.IsSliceOf(host) {
			parts = append(parts, m)
		}
	}
	return parts
}

// IsSliceOf reports whether m is a part of a host's type.
func (m *MachineType) IsSliceOf(host *MachineType) bool {
	return slices.Contains(SliceSizes, m.GPUs) && m.GPU == host.GPU && m.Name == host.sliceName(m.GPUs)
}

// IsDerivedSlice reports whether a type exists only as a part of another, and is listed nowhere.
func (c Catalog) IsDerivedSlice(name string) bool {
	return c.types.Get(name) == nil && c.deriveSlice(name) != nil
}

// deriveSlice returns the type that a name stands for as a part of the largest listed type that it fits, or nil.
func (c Catalog) deriveSlice(name string) *MachineType {
	parts := gpusInName.FindStringSubmatch(name)
	if parts == nil {
		return nil
	}
	var slice *MachineType
	largest := 0
	for host := range c.types.Under(parts[1]) {
		for _, gpus := range SliceSizes {
			if host.GPUs > largest && host.sliceName(gpus) == name {
				slice, largest = host.part(name, gpus), host.GPUs
			}
		}
	}
	return slice
}

// part returns a type with some of m's GPUs, and that share of all else.
func (m *MachineType) part(name string, gpus int) *MachineType {
	perHost := m.GPUs / gpus
	slice := &MachineType{
		Name: name, CPUs: max(1, m.CPUs/perHost), MemoryGB: m.MemoryGB / float64(perHost), ARM: m.ARM,
		GPU: m.GPU, GPUs: gpus, AttachableSSDs: m.AttachableSSDs / perHost,
	}
	if m.LocalSSDs > 0 {
		slice.LocalSSDs = max(1, m.LocalSSDs/perHost)
		slice.LocalSSDGB = m.LocalSSDs * m.LocalSSDGB / perHost / slice.LocalSSDs
	}
	return slice
}
