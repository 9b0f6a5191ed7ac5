package catalog

import (
	"strings"
	"testing"
)

// namedByLaunchers holds machine types that each tool asks for. Their TPU hosts are left out, as Berth refuses TPUs.
var namedByLaunchers = map[string]string{
	"Cluster Toolkit's examples": `
		a2-highgpu-1g a2-megagpu-16g a2-ultragpu-1g a2-ultragpu-8g
		a3-edgegpu-8g a3-highgpu-8g a3-megagpu-8g a3-ultragpu-8g
		a4-highgpu-8g a4x-highgpu-4g a4x-maxgpu-4g-metal a5x-highgpu-4g-metal
		c2-standard-4 c2-standard-8 c2-standard-16 c2-standard-30 c2-standard-60
		c2d-standard-4 c2d-standard-16 c2d-standard-112
		c3-highcpu-176 c3-highmem-176 c3-standard-4 c3-standard-88 c3-standard-176
		c3d-highmem-180 c3d-standard-4 c4a-highcpu-16 c4a-standard-72
		e2-standard-4 e2-standard-16 g2-standard-4 g2-standard-12 g4-standard-48
		h3-standard-88 h4d-highmem-192-lssd
		n1-standard-2 n1-standard-4 n1-standard-8
		n2-standard-2 n2-standard-4 n2-standard-8 n2-standard-16 n2-standard-64
		n2d-standard-2 n2d-standard-4 n2d-standard-8 n2d-standard-16 t2a-standard-16`,
	"SkyPilot's hosts for GPUs": `
		a2-highgpu-1g a2-highgpu-2g a2-highgpu-4g a2-highgpu-8g a2-megagpu-16g
		a2-ultragpu-1g a2-ultragpu-2g a2-ultragpu-4g a2-ultragpu-8g
		a3-highgpu-1g a3-highgpu-2g a3-highgpu-4g a3-highgpu-8g a3-megagpu-8g a3-ultragpu-8g a4-highgpu-8g
		g2-standard-4 g2-standard-8 g2-standard-12 g2-standard-16
		g2-standard-24 g2-standard-32 g2-standard-48 g2-standard-96`,
	"SkyPilot's default families, at its default of 8 vCPUs": `
		n1-highcpu-8 n1-highmem-8 n1-standard-8
		n2-highcpu-8 n2-highmem-8 n2-standard-8
		n4-highcpu-8 n4-highmem-8 n4-standard-8`,
	"xpk's device types": `
		a2-highgpu-1g a2-highgpu-2g a2-highgpu-4g a2-highgpu-8g
		a3-highgpu-8g a3-megagpu-8g a3-ultragpu-8g a4-highgpu-8g a4x-highgpu-4g a4x-highgpu-4g-nolssd
		g2-standard-12 g2-standard-24 g2-standard-48 g2-standard-96 m1-megamem-96
		n2-highmem-2 n2-highmem-4 n2-highmem-8 n2-highmem-16 n2-highmem-32 n2-highmem-48 n2-highmem-64 n2-highmem-96
		n2-standard-4 n2-standard-8 n2-standard-16 n2-standard-32 n2-standard-48 n2-standard-64 n2-standard-96`,
}

func TestTypesThatLaunchersNameAreListed(t *testing.T) {
	for source, names := range namedByLaunchers {
		for name := range strings.FieldsSeq(names) {
			if BuiltIn().Type(name) == nil || BuiltIn().IsDerivedSlice(name) {
				t.Errorf("the catalog does not list %s, from %s", name, source)
			}
		}
	}
}
