package catalog

import (
	"fmt"
	"testing"
)

func TestSlicesFollowTheirHostsName(t *testing.T) {
	c := BuiltIn().
		With(&MachineType{Name: "dgx-b200", CPUs: 224, MemoryGB: 2048, GPU: "nvidia-b200", GPUs: 8, LocalSSDs: 2, LocalSSDGB: 3840}).
		With(&MachineType{Name: "six", CPUs: 12, MemoryGB: 60, GPU: "g", GPUs: 6}).
		With(&MachineType{Name: "six-2g", CPUs: 4, MemoryGB: 20, GPU: "another", GPUs: 2})
	for host, want := range map[string]string{
		"a3-highgpu-8g":       "[a3-highgpu-1g:26:234:2x375 a3-highgpu-2g:52:468:4x375 a3-highgpu-4g:104:936:8x375]",
		"a4x-highgpu-4g":      "[a4x-highgpu-1g:35:221:1x3000 a4x-highgpu-2g:70:442:2x3000]",
		"a4x-maxgpu-4g-metal": "[a4x-maxgpu-1g-metal:36:240:1x3000 a4x-maxgpu-2g-metal:72:480:2x3000]",
		"dgx-b200":            "[dgx-b200-1g:28:256:1x960 dgx-b200-2g:56:512:1x1920 dgx-b200-4g:112:1024:1x3840]",
		"six":                 "[six-1g:2:10:0x0]",
		"a3-highgpu-1g":       "[]",
		"n2-standard-4":       "[]",
	} {
		var got []string
		for _, m := range c.Slices(c.Type(host)) {
			got = append(got, fmt.Sprintf("%s:%d:%g:%dx%d", m.Name, m.CPUs, m.MemoryGB, m.LocalSSDs, m.LocalSSDGB))
		}
		if fmt.Sprint(got) != want {
			t.Errorf("the slices of %s are %v, want %s", host, got, want)
		}
	}
	for _, name := range []string{"a4x-highgpu-3g", "a4x-highgpu-8g", "a4x-highgpu-0g", "dgx-1g", "dgx-b200-01g", "n2-standard-4-1g", "-1g"} {
		if c.Type(name) != nil {
			t.Errorf("%s is taken for a slice", name)
		}
	}
}
