package catalog

import (
	"cmp"
	"maps"
	"slices"

	"github.com/berth/berth/internal/base/problem"
)

// attachedSSDGB is the only size in which local SSDs can be added.
const attachedSSDGB = 375

// Spec is the machine that a reservation holds or an instance needs.
type Spec struct {
	MachineType    string `json:"machineType"`
	MinCPUPlatform string `json:"minCpuPlatform,omitempty"`
	GPU            string `json:"gpu,omitempty"`
	GPUs           int    `json:"gpus,omitempty"`
	SSDs           int    `json:"ssds,omitempty"`
	SSDGB          int    `json:"ssdGb,omitempty"`
	SSDInterface   string `json:"ssdInterface,omitempty"`
	LocationHint   string `json:"locationHint,omitempty"`
	// Policy is the name of a placement policy.
	Policy string `json:"policy,omitempty"`
}

// Accepts reports whether an instance of spec i may consume a reservation of spec s.
// Both must be full.
func (s Spec) Accepts(i Spec) bool {
	if s.LocationHint == "" {
		i.LocationHint = ""
	}
	if s.Policy == "" {
		i.Policy = ""
	}
	return s == i
}

// Full checks a spec against its machine type, and fills in the built-in
// accelerators and disks.
func (c Catalog) Full(s Spec) (Spec, error) {
	m := c.Type(s.MachineType)
	if m == nil {
		return s, problem.Invalid("machineType", s.MachineType, "Machine type with name '%s' does not exist.", problem.Clip(s.MachineType))
	}
	if err := cmp.Or(m.checkGPUs(s), m.checkSSDs(s)); err != nil {
		return s, err
	}
	if m.GPU != "" {
		s.GPU, s.GPUs = m.GPU, m.GPUs
	}
	switch {
	case m.LocalSSDs > 0:
		s.SSDs, s.SSDGB, s.SSDInterface = m.LocalSSDs, m.LocalSSDGB, "NVME"
	case s.SSDs > 0:
		s.SSDGB, s.SSDInterface = attachedSSDGB, cmp.Or(s.SSDInterface, "SCSI")
	}
	return s, nil
}

// Added undoes Full: it returns the spec without what its machine type has built in.
func (c Catalog) Added(s Spec) Spec {
	m := c.Type(s.MachineType)
	if m.GPU != "" {
		s.GPU, s.GPUs = "", 0
	}
	if m.LocalSSDs > 0 {
		s.SSDs, s.SSDGB, s.SSDInterface = 0, 0, ""
	}
	return s
}

func (m *MachineType) checkGPUs(s Spec) error {
	const field = "guestAccelerators"
	counts := m.AttachableGPUs[s.GPU]
	switch {
	case s.GPU == "" && s.GPUs == 0, s.GPU == m.GPU && s.GPUs == m.GPUs, m.GPU == "" && slices.Contains(counts, s.GPUs):
		return nil
	case m.GPU != "":
		return problem.Invalid(field, s.GPU, "Machine type %s has %d %s accelerators, and no others.", m.Name, m.GPUs, m.GPU)
	case counts != nil:
		return problem.Invalid(field, s.GPUs, "The count of %s accelerators must be one of %v.", s.GPU, counts)
	case len(m.AttachableGPUs) > 0:
		return problem.Invalid(field, s.GPU, "Machine type %s takes one of %v.", m.Name, slices.Sorted(maps.Keys(m.AttachableGPUs)))
	}
	return problem.Invalid(field, s.GPU, "Machine type %s takes no accelerators.", m.Name)
}

func (m *MachineType) checkSSDs(s Spec) error {
	const field = "localSsds"
	switch {
	case s.SSDs == 0:
	case m.LocalSSDs > 0:
		if s.SSDs != m.LocalSSDs || s.SSDGB != 0 && s.SSDGB != m.LocalSSDGB {
			return problem.Invalid(field, s.SSDs, "Machine type %s has %d local SSDs of %d GB, and no others.", m.Name, m.LocalSSDs, m.LocalSSDGB)
		}
	case s.SSDs > m.AttachableSSDs:
		return problem.Invalid(field, s.SSDs, "Machine type %s takes at most %d local SSDs.", m.Name, m.AttachableSSDs)
	case s.SSDGB != 0 && s.SSDGB != attachedSSDGB:
		return problem.Invalid(field, s.SSDGB, "A local SSD is %d GB.", attachedSSDGB)
	}
	return nil
}
