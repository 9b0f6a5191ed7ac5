package catalog

import (
	"fmt"
	"reflect"
	"strings"
	"testing"
)

func TestEveryBuiltInTypeDescribesAHostAndIsListedOnce(t *testing.T) {
	listed, _ := Parse(builtInTypes)
	seen := map[string]bool{}
	for _, m := range append(listed, seriesTypes()...) {
		if err := m.Check(); err != nil || seen[m.Name] {
			t.Errorf("%s: error %v, listed before: %t", m.Name, err, seen[m.Name])
		}
		seen[m.Name] = true
	}
	for _, s := range allSeries().Series {
		for _, n := range []int{len(s.MemoryGB), len(s.GPUs), len(s.LocalSSDs)} {
			if n != 0 && n != len(s.CPUs) {
				t.Errorf("%s has a list of %d for %d sizes", s.Name, n, len(s.CPUs))
			}
		}
	}
}

func TestSizesOfSeriesAndCustomTypes(t *testing.T) {
	type size struct {
		cpus       int
		memoryGB   float64
		gpus, ssds int
	}
	for name, want := range map[string]size{
		"a5x-highgpu-4g-metal":  {176, 1440, 4, 4},
		"c2-standard-60":        {60, 240, 0, 0},
		"c3-standard-176-lssd":  {176, 704, 0, 32},
		"c4-standard-2":         {2, 7, 0, 0},
		"c4n-highmem-48-lssd":   {48, 372, 0, 8},
		"e2-medium":             {2, 4, 0, 0},
		"g4-standard-384":       {384, 1440, 8, 0},
		"h3-standard-88":        {88, 352, 0, 0},
		"h4d-highmem-192-lssd":  {192, 1488, 0, 10},
		"h4d-megamem-192-lssd":  {192, 3024, 0, 32},
		"g2-custom-24-110592":   {24, 108, 2, 0},
		"custom-1-1024":         {1, 1, 0, 0},
		"n2-custom-8-33024":     {8, 32.25, 0, 0},
		"n2-custom-2-65536-ext": {2, 64, 0, 0},
		"n2-custom-36-36864":    {36, 36, 0, 0},
		"n2-custom-128-884736":  {128, 864, 0, 0},
		"n2d-custom-48-49152":   {48, 48, 0, 0},
		"n4a-custom-3-6144":     {3, 6, 0, 0},
		"e2-custom-32-131072":   {32, 128, 0, 0},
	} {
		if m := BuiltIn().Type(name); m == nil || m.Name != name || (size{m.CPUs, m.MemoryGB, m.GPUs, m.LocalSSDs}) != want {
			t.Errorf("%s is %+v, want %+v", name, m, want)
		}
	}
	for name, why := range map[string]string{
		"n2-custom-3-8192":     "an odd count of vCPUs",
		"n2-custom-34-34816":   "over 32 vCPUs that are no multiple of 4",
		"n2d-custom-24-24576":  "a count of vCPUs that N2D does not come in",
		"e2-custom-32-131328":  "more memory than any E2 has",
		"n2-custom-128-884992": "more memory than any N2 has",
		"n2-custom-02-8192":    "a second spelling",
		"n2-custom-2-8000":     "memory that is no multiple of 256 MB",
		"n2-custom-2-65536":    "too much memory without -ext",
		"n2-custom-8-1024":     "too little memory",
		"e2-custom-2-4096-ext": "a series with no extended memory",
		"g2-custom-6-24576":    "a size that no GPU count goes with",
		"c3-custom-4-16384":    "a series with no custom types",
	} {
		if BuiltIn().Type(name) != nil {
			t.Errorf("%s exists, with %s", name, why)
		}
	}
}

func TestCustomG2TypesKeepToGooglesMemoryRanges(t *testing.T) {
	gbByCPUs := map[int][2]int{
		4: {16, 32}, 8: {32, 54}, 12: {48, 54}, 16: {54, 64}, 24: {96, 108}, 32: {96, 128}, 48: {192, 216}, 96: {384, 432},
	}
	for cpus := 1; cpus <= 100; cpus++ {
		limits := gbByCPUs[cpus]
		for gb := 1; gb <= 500; gb++ {
			name := fmt.Sprintf("g2-custom-%d-%d", cpus, gb*1024)
			if exists := BuiltIn().Type(name) != nil; exists != (limits[0] <= gb && gb <= limits[1]) {
				t.Fatalf("%s exists: %t, but the range is %v GB", name, exists, limits)
			}
		}
	}
}

func TestG4TakesAsManyLocalSSDsAsItsSizeAllows(t *testing.T) {
	for cpus, most := range map[int]int{6: 0, 12: 1, 24: 2, 48: 4, 96: 8, 192: 16, 384: 32} {
		name := withCPUs("g4-standard-#", cpus)
		if _, err := BuiltIn().Full(Spec{MachineType: name, SSDs: most}); err != nil {
			t.Errorf("%s with %d: %v", name, most, err)
		}
		if _, err := BuiltIn().Full(Spec{MachineType: name, SSDs: most + 1}); err == nil {
			t.Errorf("%s takes %d", name, most+1)
		}
	}
}

func TestVariantWithoutLocalSSDsDiffersInNothingElse(t *testing.T) {
	variants := 0
	for m := range BuiltIn().Types("") {
		name, isVariant := strings.CutSuffix(m.Name, "-nolssd")
		if !isVariant {
			continue
		}
		variants++
		want := *BuiltIn().Type(name)
		want.Name, want.LocalSSDs, want.LocalSSDGB, want.Generic = m.Name, 0, 0, true
		if !reflect.DeepEqual(*m, want) {
			t.Errorf("%s is %+v, want %+v", m.Name, *m, want)
		}
	}
	if variants == 0 {
		t.Error("the catalog has no such variant")
	}
}
