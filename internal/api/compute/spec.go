package compute

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"strconv"

	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/core/catalog"
	"github.com/berth/berth/internal/core/zone/model"
	"github.com/berth/berth/internal/core/zone/state"
	"github.com/berth/berth/internal/wire/gce"
)

// readMachine fills in the machine of a reservation or request, which the caller gave
// under prefix either as properties or as a template. It returns the policy that the template names.
func (c *call) readMachine(t *model.ReservationSpec, prefix string, props *gce.ReservedProperties, templateRef string) (policy string, err error) {
	t.AsWritten = new(catalog.Spec)
	switch {
	case templateRef != "" && !reflect.ValueOf(gce.Value(props)).IsZero():
		return policy, problem.Invalid(prefix+".sourceInstanceTemplate", templateRef, "Give instanceProperties or sourceInstanceTemplate, not both.")
	case templateRef != "":
		template, in, err := c.useTemplate(prefix+".sourceInstanceTemplate", templateRef)
		if err != nil {
			return policy, err
		}
		t.Template = &model.Template{Path: template.Path(), ID: template.ID}
		if *t.AsWritten, err = specOfInstance(in); err != nil {
			return policy, err
		}
		policy = cmp.Or(in.ResourcePolicies...)
	case props == nil || props.MachineType == "":
		return policy, problem.Invalid(prefix+".instanceProperties.machineType", "", "A machine type or an instance template is required.")
	default:
		if err := refuseUnsupported(prefix+".instanceProperties", props, "maintenanceFreezeDurationHours", "maintenanceInterval"); err != nil {
			return policy, err
		}
		*t.AsWritten, err = props.Spec()
	}
	if err == nil {
		t.Machine, err = c.World.Global.Catalog.Full(*t.AsWritten)
	}
	return policy, problem.Within(prefix+".instanceProperties", err)
}

func propertiesOf(spec catalog.Spec) *gce.ReservedProperties {
	props := &gce.ReservedProperties{MachineType: spec.MachineType, MinCpuPlatform: spec.MinCPUPlatform, LocationHint: spec.LocationHint}
	if spec.GPU != "" {
		props.GuestAccelerators = []gce.AcceleratorConfig{{AcceleratorType: spec.GPU, AcceleratorCount: &spec.GPUs}}
	}
	disk := gce.ReservedDisk{Interface: spec.SSDInterface}
	if spec.SSDGB != 0 {
		disk.DiskSizeGb = count(spec.SSDGB)
	}
	props.LocalSsds = slices.Repeat([]gce.ReservedDisk{disk}, spec.SSDs)
	return props
}

// projectsIn returns the projects that share settings list, by id or number as the caller wrote them.
func projectsIn(s *gce.ShareSettings) []string {
	if s == nil {
		return nil
	}
	return slices.Concat(slices.Sorted(maps.Keys(s.ProjectMap)), s.Projects)
}

// ensureProjects makes the projects exist in a sandbox. It writes, so it comes before any decision.
func (c *call) ensureProjects(projects []string) error {
	if len(projects) > state.MaxConsumers {
		const cause = "A reservation can be shared with at most %d projects."
		return problem.Invalid("resource.shareSettings.projectMap", len(projects), cause, state.MaxConsumers)
	}
	return c.EnsureProjects(c.r.Context(), projects...)
}

func (c *call) consumers(refs []string) (ids []string, err error) {
	for _, ref := range refs {
		consumer, err := c.World.Global.Consumer(c.Project, ref)
		if err != nil {
			return nil, err
		}
		ids = append(ids, consumer)
	}
	return ids, nil
}

func (c *call) readSharing(s *gce.ShareSettings) (model.Sharing, error) {
	if s == nil {
		return model.Sharing{}, nil
	}
	if s.ShareType != "" && s.ShareType != "LOCAL" && s.ShareType != "SPECIFIC_PROJECTS" {
		return model.Sharing{}, problem.Invalid("resource.shareSettings.shareType", s.ShareType, "Berth supports LOCAL and SPECIFIC_PROJECTS.")
	}
	// The keys are checked first. Otherwise a key of no project would match any projectId of no project, and so tell which exist.
	consumers, err := c.consumers(projectsIn(s))
	if err := cmp.Or(refuseUnsupported("resource.shareSettings", s, "folderMap"), err); err != nil {
		return model.Sharing{}, err
	}
	for _, key := range slices.Sorted(maps.Keys(s.ProjectMap)) {
		if inner := s.ProjectMap[key].ProjectId; inner != "" && c.World.Global.Project(inner) != c.World.Global.Project(key) {
			return model.Sharing{}, problem.Invalid("resource.shareSettings.projectMap."+key+".projectId", inner, "It must name the same project as its key.")
		}
	}
	shared := s.ShareType == "SPECIFIC_PROJECTS" || s.ShareType == "" && len(consumers) > 0
	return model.Sharing{Shared: shared, Consumers: consumers}, nil
}

// shareSettings names projects by number, as Google always does.
func (c *call) shareSettings(s model.Sharing) *gce.ShareSettings {
	if !s.Shared {
		return &gce.ShareSettings{ShareType: "LOCAL"}
	}
	var numbers []string
	for _, consumer := range s.Consumers {
		if p := c.World.Global.Project(consumer); p != nil {
			numbers = append(numbers, strconv.FormatUint(p.Number, 10))
		}
	}
	out := gce.SharedWith(numbers)
	if c.Fields() == gce.Beta {
		out.Projects = numbers
	}
	return out
}
