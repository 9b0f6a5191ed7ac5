package catalog

import "testing"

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
		"c2-standard-60":        {60, 240, 0, 0},
		"c3-standard-176-lssd":  {176, 704, 0, 32},
		"c4-standard-2":         {2, 7, 0, 0},
		"e2-medium":             {2, 4, 0, 0},
		"g4-standard-384":       {384, 1440, 8, 0},
		"h3-standard-88":        {88, 352, 0, 0},
		"h4d-highmem-192-lssd":  {192, 1488, 0, 10},
		"custom-1-1024":         {1, 1, 0, 0},
		"n2-custom-8-33024":     {8, 32.25, 0, 0},
		"n2-custom-2-65536-ext": {2, 64, 0, 0},
		"g2-custom-24-110592":   {24, 108, 2, 0},
	} {
		if m := BuiltIn().Type(name); m == nil || m.Name != name || (size{m.CPUs, m.MemoryGB, m.GPUs, m.LocalSSDs}) != want {
			t.Errorf("%s is %+v, want %+v", name, m, want)
		}
	}
	for name, why := range map[string]string{
		"n2-custom-3-8192":     "an odd count of vCPUs",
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
