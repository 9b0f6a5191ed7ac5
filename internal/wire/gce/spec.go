package gce

import (
	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/core/catalog"
)

// Spec returns the machine that the properties describe.
func (p *ReservedProperties) Spec() (catalog.Spec, error) {
	spec := catalog.Spec{MachineType: NameOf(p.MachineType), MinCPUPlatform: p.MinCpuPlatform, LocationHint: p.LocationHint}
	switch len(p.GuestAccelerators) {
	case 0:
	case 1:
		spec.GPU, spec.GPUs = NameOf(p.GuestAccelerators[0].AcceleratorType), Value(p.GuestAccelerators[0].AcceleratorCount)
	default:
		return spec, problem.Invalid("guestAccelerators", len(p.GuestAccelerators), "A machine has one type of accelerator.")
	}
	for i, d := range p.LocalSsds {
		size := int(Value(d.DiskSizeGb))
		if i > 0 && (size != spec.SSDGB || d.Interface != spec.SSDInterface) {
			return spec, problem.Invalid("localSsds", d.Interface, "A machine's local SSDs all have one size and one interface.")
		}
		spec.SSDs, spec.SSDGB, spec.SSDInterface = i+1, size, d.Interface
	}
	return spec, nil
}
