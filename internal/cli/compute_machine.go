package cli

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/berth/berth/internal/wire/gce"
)

// machineFlags describe the machine of a reservation, a request or an instance.
type machineFlags struct {
	machineType, minCPUPlatform, template string
	accelerators, localSSDs               []string
}

func (m *machineFlags) add(cmd *command, withTemplate bool) {
	f := cmd.Flags()
	f.StringVar(&m.machineType, "machine-type", "", "the machine type")
	f.StringVar(&m.minCPUPlatform, "min-cpu-platform", "", "the minimum CPU platform")
	f.StringArrayVar(&m.accelerators, "accelerator", nil, "GPUs to attach: type=TYPE,count=N")
	f.StringArrayVar(&m.localSSDs, "local-ssd", nil, "local SSDs to attach: count=N,size=375,interface=nvme")
	_ = cmd.RegisterFlagCompletionFunc("machine-type", cmd.app.completeFrom("name", cmd.app.namesIn("machineTypes")))
	if withTemplate {
		f.StringVar(&m.template, "source-instance-template", "", "an instance template to take the machine from")
	}
}

// properties returns what the flags say, or nil if they say nothing.
func (m *machineFlags) properties() (*gce.ReservedProperties, error) {
	if m.machineType+m.minCPUPlatform == "" && len(m.accelerators)+len(m.localSSDs) == 0 {
		return nil, nil
	}
	p := &gce.ReservedProperties{MachineType: m.machineType, MinCpuPlatform: m.minCPUPlatform}
	for _, text := range m.accelerators {
		v, err := pairs("accelerator", text, "type", "count")
		n, errCount := smallNumber("accelerator", cmp.Or(v["count"], "1"))
		if err := cmp.Or(err, errCount); err != nil {
			return nil, err
		}
		p.GuestAccelerators = append(p.GuestAccelerators, gce.AcceleratorConfig{AcceleratorType: v["type"], AcceleratorCount: &n})
	}
	for _, text := range m.localSSDs {
		v, err := pairs("local-ssd", text, "count", "size", "interface", "device-name")
		n, errCount := smallNumber("local-ssd", cmp.Or(v["count"], "1"))
		size, errSize := smallNumber("local-ssd", strings.TrimSuffix(strings.ToUpper(cmp.Or(v["size"], "375")), "GB"))
		if err := cmp.Or(err, errCount, errSize); err != nil {
			return nil, err
		}
		p.LocalSsds = append(p.LocalSsds, slices.Repeat([]gce.ReservedDisk{{DiskSizeGb: new(gce.Int64(size)), Interface: enum(v["interface"])}}, n)...)
	}
	return p, nil
}

func smallNumber(flag, text string) (int, error) {
	n, err := strconv.ParseUint(text, 10, 16)
	if err != nil {
		return 0, usagef("--%s: %q is not a whole number from 0 to 65535", flag, text)
	}
	return int(n), nil
}

// shareFlags say which projects may consume a reservation.
type shareFlags struct {
	setting string
	with    []string
}

func (s *shareFlags) add(cmd *command, withUsage string) {
	cmd.Flags().StringVar(&s.setting, "share-setting", "", "local or projects")
	cmd.Flags().StringSliceVar(&s.with, "share-with", nil, withUsage)
}

// settings returns what the flags say, or nil if they say nothing.
func (s *shareFlags) settings() (*gce.ShareSettings, error) {
	switch setting := strings.ToLower(s.setting); {
	case setting == "local" && len(s.with) > 0:
		return nil, usagef("--share-with needs --share-setting=projects")
	case setting == "local":
		return &gce.ShareSettings{ShareType: "LOCAL"}, nil
	case setting == "projects" || setting == "" && len(s.with) > 0:
		return gce.SharedWith(s.with), nil
	case setting != "":
		return nil, usagef("--share-setting must be local or projects")
	}
	return nil, nil
}

// faultReasons reads --fault-reasons. Each becomes a behavior and a description.
func faultReasons[T any](texts []string, reason func(behavior, description string) T) (reasons []T, err error) {
	for _, text := range texts {
		v, err := pairs("fault-reasons", text, "behavior", "description")
		if err != nil {
			return nil, err
		}
		reasons = append(reasons, reason(enum(v["behavior"]), v["description"]))
	}
	return reasons, nil
}
