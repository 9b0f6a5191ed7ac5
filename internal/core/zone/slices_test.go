package zone_test

import (
	"fmt"

	"github.com/berth/berth/internal/core/catalog"
	"github.com/berth/berth/internal/core/zone/model"
)

func specOf(gpus int) catalog.Spec {
	spec, _ := catalog.BuiltIn().Full(catalog.Spec{MachineType: fmt.Sprintf("a4x-highgpu-%dg", gpus)})
	return spec
}

func slicesOf(gpus int) option { return func(s *model.ReservationSpec) { s.Full = specOf(gpus) } }
