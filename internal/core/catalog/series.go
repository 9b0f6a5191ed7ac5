package catalog

import (
	"bytes"
	"cmp"
	_ "embed"
	"regexp"
	"strconv"
	"strings"
	"sync"

	"go.yaml.in/yaml/v3"
)

//go:embed series.yaml
var seriesData []byte

// series is machine types that differ only in size. Its lists run in step with CPUs.
type series struct {
	Name             string    `yaml:"name"`
	CPUs             []int     `yaml:"cpus"`
	GBPerCPU         float64   `yaml:"gbPerCpu"`
	MemoryGB         []float64 `yaml:"memoryGb"`
	ARM              bool      `yaml:"arm"`
	SharedCPU        bool      `yaml:"sharedCpu"`
	GPU              string    `yaml:"gpu"`
	GPUs             []int     `yaml:"gpus"`
	LocalSSDs        []int     `yaml:"localSsds"`
	LocalSSDGB       int       `yaml:"localSsdGb"`
	AttachableSSDs   int       `yaml:"attachableSsds"`
	KeepsFailedHosts bool      `yaml:"keepsFailedHosts"`
}

// customSeries is the machine types whose names give their size. Its pairs are the least and the most.
type customSeries struct {
	Prefix     string     `yaml:"prefix"`
	Like       string     `yaml:"like"`
	CPUs       [2]int     `yaml:"cpus"`
	CPUStep    int        `yaml:"cpuStep"`
	GBPerCPU   [2]float64 `yaml:"gbPerCpu"`
	MostGB     float64    `yaml:"mostGb"`
	ExtendedGB float64    `yaml:"extendedGb"`
}

type seriesFile struct {
	Series []series       `yaml:"series"`
	Custom []customSeries `yaml:"custom"`
}

var allSeries = sync.OnceValue(func() (file seriesFile) {
	dec := yaml.NewDecoder(bytes.NewReader(seriesData))
	dec.KnownFields(true)
	if err := dec.Decode(&file); err != nil {
		panic("catalog: the embedded series are broken: " + err.Error())
	}
	return file
})

func seriesTypes() (types []MachineType) {
	for _, s := range allSeries().Series {
		for i := range s.CPUs {
			types = append(types, s.size(i))
		}
	}
	return types
}

func (s series) size(i int) MachineType {
	m := MachineType{
		Name: withCPUs(s.Name, s.CPUs[i]), CPUs: s.CPUs[i], MemoryGB: s.GBPerCPU * float64(s.CPUs[i]),
		ARM: s.ARM, SharedCPU: s.SharedCPU, AttachableSSDs: s.AttachableSSDs,
		KeepsFailedHosts: s.KeepsFailedHosts, Generic: true,
	}
	if s.MemoryGB != nil {
		m.MemoryGB = s.MemoryGB[i]
	}
	if s.GPUs != nil {
		m.GPU, m.GPUs = s.GPU, s.GPUs[i]
	}
	if s.LocalSSDs != nil {
		m.LocalSSDs, m.LocalSSDGB = s.LocalSSDs[i], cmp.Or(s.LocalSSDGB, attachedSSDGB)
	}
	return m
}

func withCPUs(pattern string, cpus int) string {
	return strings.Replace(pattern, "#", strconv.Itoa(cpus), 1)
}

var customName = regexp.MustCompile(`^(.*custom)-([1-9]\d{0,2})-([1-9]\d{0,6})(-ext)?$`)

// customType returns the type that a name such as n2-custom-8-32768 describes, or nil.
func (c Catalog) customType(name string) *MachineType {
	const stepMB = 256
	parts := customName.FindStringSubmatch(name)
	if parts == nil {
		return nil
	}
	cpus, _ := strconv.Atoi(parts[2]) // the pattern has checked both
	megabytes, _ := strconv.Atoi(parts[3])
	memory, extended := float64(megabytes)/1024, parts[4] != ""
	for _, s := range allSeries().Custom {
		like := c.types.Get(withCPUs(s.Like, cpus))
		if s.Prefix == parts[1] && like != nil && megabytes%stepMB == 0 && s.allows(cpus, memory, extended) {
			m := *like
			m.Name, m.CPUs, m.MemoryGB, m.Generic = name, cpus, memory, true
			return &m
		}
	}
	return nil
}

func (s customSeries) allows(cpus int, memoryGB float64, extended bool) bool {
	least, most := s.GBPerCPU[0]*float64(cpus), s.GBPerCPU[1]*float64(cpus)
	if s.MostGB > 0 {
		most = min(most, s.MostGB)
	}
	if extended {
		most = s.ExtendedGB
	}
	inStep := cpus == 1 || cpus%cmp.Or(s.CPUStep, 2) == 0
	return inStep && s.CPUs[0] <= cpus && cpus <= s.CPUs[1] && least <= memoryGB && memoryGB <= most
}
