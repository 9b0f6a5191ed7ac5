package console

import (
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/core/zone/model"
	"github.com/berth/berth/internal/core/zone/view"
	"github.com/berth/berth/internal/wire/gce"
)

// placeFields asks for a name, a zone and a machine type. Pools that exist come first.
func (c *call) placeFields() []*field {
	zones, types := c.World.ZoneNames(), []string{}
	first := &field{Name: "zone", Label: "Zone", Kind: "select", Flag: "--zone", Required: true, apiNames: []string{"zone"}, Options: options(zones...)}
	for _, name := range zones {
		for _, pool := range slices.Backward(c.World.Zone(name).Pools()) {
			first.Values, types = value(name), slices.Insert(types, 0, pool.MachineType())
		}
	}
	if c.control.Sandbox() || len(types) == 0 {
		for m := range c.World.Global.Catalog.Types("") {
			types = append(types, m.Name)
		}
	}
	seen := map[string]bool{}
	machine := &field{Name: "type", Label: "Machine type", Kind: "select", Flag: "--machine-type", Required: true, apiNames: []string{"machineType"}, Values: value(types[0])}
	for _, name := range types {
		if !seen[name] {
			seen[name], machine.Options = true, append(machine.Options, option{name, name})
		}
	}
	return []*field{
		{Name: "name", Label: "Name", Kind: "text", Flag: "NAME", Off: "NAME", Required: true, apiNames: []string{"name"}, kinds: []problem.Kind{problem.KindExists}, Hint: "Lower-case letters, digits and hyphens."},
		first, machine,
	}
}

func descriptionField(v string) *field {
	return &field{Name: "description", Label: "Description", Kind: "text", Flag: "--description", apiNames: []string{"description"}, Values: value(v)}
}

func denseField(on bool) *field {
	return &field{Name: "dense", Label: "Dense placement", Kind: "checkbox", Flag: "--deployment-type=DENSE", Values: checked(on), Hint: "A promise of the fewest sub-blocks and blocks."}
}

func specificField(on bool) *field {
	return &field{Name: "specific", Label: "Only for instances that name it", Kind: "checkbox", Flag: "--require-specific-reservation", Values: checked(on)}
}

func (c *call) consumersField(chosen []string) *field {
	f := &field{Name: "consumers", Label: "Consumer projects", Kind: "checkboxes", Flag: "--share-with", apiNames: []string{"projectMap"}, Values: chosen}
	for p := range c.World.Global.Projects() {
		if p.Organization == c.Project.Organization && p != c.Project {
			f.Options = append(f.Options, option{p.ID, p.ID})
		}
	}
	f.Hint = either(f.Options == nil, "The organization has no other projects.", "Projects of this organization that may launch instances into it.")
	return f
}

func (f *form) sharing() *gce.ShareSettings {
	return either(f.on("consumers"), gce.SharedWith(f.field("consumers").Values), nil)
}

func createReservation(c *call) error {
	f := &form{
		Title: "Create a reservation", Submit: "Create", Back: c.projectURL("reservations"), Base: "berth compute reservations create --project=" + c.Project.ID,
		Fields: append(c.placeFields(),
			&field{Name: "count", Label: "Number of instances", Kind: "number", Flag: "--vm-count", Required: true, Values: value("1"), apiNames: []string{"count"}, kinds: noRoom},
			&field{Name: "delete", Label: "Auto-delete time (UTC)", Kind: "datetime-local", Flag: "--delete-at-time", apiNames: []string{"deleteAtTime"}, Hint: "Without one it needs its hosts for ever, which a booked calendar may refuse."},
			descriptionField(""), denseField(false), specificField(false), c.consumersField(nil)),
	}
	return c.run(f, func(do change) error {
		err := do(http.MethodPost, c.compute(f.text("zone"), "reservations"), gce.Reservation{
			Name: f.text("name"), Description: f.text("description"), DeleteAtTime: gce.UTC(f.time("delete")), ShareSettings: f.sharing(),
			DeploymentType: either(f.on("dense"), model.Dense, ""), SpecificReservationRequired: new(f.on("specific")),
			SpecificReservation: &gce.AllocationSpecificSKUReservation{Count: new(gce.Int64(f.count())), InstanceProperties: &gce.ReservedProperties{MachineType: f.text("type")}},
		})
		if err == nil {
			f.Back = reservationURL(c.Project.ID, f.text("zone"), f.text("name"))
		}
		return err
	})
}

// editReservation runs a form about the call's reservation. build fills the form in, and returns the call that it stands for.
func (c *call) editReservation(title, verb string, build func(*form, *model.Reservation) func() (method, suffix string, body any)) error {
	r, err := c.State.Reservation(c.Project.ID, c.Target.Reservation)
	if err != nil {
		return err
	}
	f := &form{
		Title: title + " " + r.Name, Submit: "Save", Back: reservationURL(r.Project, c.Zone, r.Name),
		Base: c.command("compute reservations "+verb, r.Name), Version: view.ReservationVersion(c.State, r),
	}
	request := build(f, r)
	return c.run(f, func(do change) error {
		method, suffix, body := request()
		err := do(method, c.compute(c.Zone, "reservations", r.Name)+suffix, body)
		if err == nil && method == http.MethodDelete {
			f.Back = c.projectURL("reservations")
		}
		return err
	})
}

func resizeReservation(c *call) error {
	return c.editReservation("Resize", "update", func(f *form, r *model.Reservation) func() (string, string, any) {
		f.Fields = []*field{{Name: "count", Label: "Number of instances", Kind: "number", Flag: "--vm-count", Required: true, Values: value(strconv.Itoa(r.Count)), apiNames: []string{"specificSkuCount"}, kinds: noRoom}}
		return func() (string, string, any) {
			return http.MethodPost, "/resize", gce.ReservationsResizeRequest{SpecificSkuCount: new(gce.Int64(f.count()))}
		}
	})
}

func editAutoDelete(c *call) error {
	return c.editReservation("Auto-delete of", "update", func(f *form, r *model.Reservation) func() (string, string, any) {
		f.Fields = []*field{{
			Name: "delete", Label: "Auto-delete time (UTC)", Kind: "datetime-local", Flag: "--delete-at-time", Off: "--disable-auto-delete",
			Values: timeValue(c.State.BookingOf(r).Window.End), apiNames: []string{"deleteAtTime"}, kinds: noRoom, Hint: "Clear it to turn auto-delete off.",
		}}
		return func() (string, string, any) {
			return http.MethodPatch, "?paths=deleteAtTime", gce.Reservation{DeleteAtTime: gce.UTC(f.time("delete"))}
		}
	})
}

func editConsumers(c *call) error {
	return c.editReservation("Consumer projects of", "update", func(f *form, r *model.Reservation) func() (string, string, any) {
		f.Intro, f.Fields = "The instances of a project that you remove stop consuming the reservation, and may be stopped.", []*field{c.consumersField(r.Sharing.Consumers)}
		f.Fields[0].Off = "--share-setting=local"
		return func() (string, string, any) {
			return http.MethodPatch, "?paths=shareSettings", gce.Reservation{ShareSettings: f.sharing()}
		}
	})
}

func editServices(c *call) error {
	return c.editReservation("Service sharing of", "update", func(f *form, r *model.Reservation) func() (string, string, any) {
		f.Fields = []*field{{
			Name: "policy", Label: "Managed services", Kind: "select", Flag: "--reservation-sharing-policy", Required: true, apiNames: []string{"serviceShareType"},
			Values: value(either(r.ServiceSharing, "ALLOW_ALL", "DISALLOW_ALL")), Options: []option{{"ALLOW_ALL", "Share the reservation"}, {"DISALLOW_ALL", "Do not share the reservation"}},
		}}
		return func() (string, string, any) {
			return http.MethodPatch, "?paths=reservationSharingPolicy", gce.Reservation{ReservationSharingPolicy: &gce.AllocationReservationSharingPolicy{ServiceShareType: f.text("policy")}}
		}
	})
}

func deleteReservation(c *call) error {
	return c.editReservation("Delete", "delete", func(f *form, _ *model.Reservation) func() (string, string, any) {
		f.Intro, f.Submit, f.Danger = "Its hosts go back on sale at once, and may not be there to reserve again.", "Delete", true
		return func() (string, string, any) { return http.MethodDelete, "", nil }
	})
}

// partForm starts a form about the call's reservation or sub-block, and returns that one's path in the API.
func (c *call) partForm(title, verb string) (*form, string, error) {
	found, err := view.Find(c.State, c.Target)
	if err != nil {
		return nil, "", err
	}
	name := found.Reservation.Name
	f := &form{Title: title + " " + name, Submit: title, Back: c.r.URL.Path[:strings.LastIndexByte(c.r.URL.Path, '/')], Base: c.command("compute reservations "+verb, name)}
	if found.SubBlock == nil {
		return f, c.compute(c.Zone, "reservations", name), nil
	}
	f.Title = title + " " + found.SubBlock.Name()
	f.Base = c.command("compute reservations sub-blocks "+verb, name) + " --block-name=" + found.Block.Name() + " --sub-block-name=" + found.SubBlock.Name()
	return f, c.compute(c.Zone, "reservations", name, "reservationBlocks", found.Block.Name(), "reservationSubBlocks", found.SubBlock.Name()), nil
}

func performMaintenance(c *call) error {
	f, path, err := c.partForm("Maintain", "perform-maintenance")
	if err != nil {
		return err
	}
	if f.Intro, f.Submit = "Pending maintenance starts now, and takes as long as was planned.", "Start maintenance"; c.Target.SubBlock == "" {
		f.Fields = []*field{{Name: "scope", Label: "Hosts", Kind: "select", Flag: "--scope", Values: value("ALL"), Options: []option{{"ALL", "All"}, {"RUNNING_VMS", "Those with an instance"}, {"UNUSED_CAPACITY", "Idle ones"}}}}
	}
	return c.run(f, func(do change) error {
		return do(http.MethodPost, path+"/performMaintenance", gce.ReservationsPerformMaintenanceRequest{MaintenanceScope: f.text("scope")})
	})
}

const faultIntro = "The hardware counts as failed until an operator repairs it."

func behaviorField(behaviors ...string) *field {
	return &field{Name: "behavior", Label: "What you saw", Kind: "select", Flag: "--fault-reasons=behavior", Values: value(behaviors[0]), Options: options(behaviors...), apiNames: []string{"behavior"}}
}

func reportSubBlock(c *call) error {
	f, path, err := c.partForm("Report", "report-subblock-as-faulty")
	if err != nil {
		return err
	}
	f.Intro, f.Danger, f.Fields = faultIntro, true, []*field{
		{Name: "component", Label: "What has failed", Kind: "select", Flag: "--failure-component", Values: value("NVLINK_SWITCH"), Options: []option{{"NVLINK_SWITCH", "The interconnect"}, {"MULTIPLE_FAULTY_HOSTS", "Its hosts"}}},
		behaviorField("PERFORMANCE", "SWITCH_FAILURE", "GPU_ERROR", "SILENT_DATA_CORRUPTION"),
	}
	return c.run(f, func(do change) error {
		return do(http.MethodPost, path+"/reportFaulty", gce.ReservationSubBlocksReportFaultyRequest{
			FailureComponent: f.text("component"), FaultReasons: []gce.ReservationSubBlocksReportFaultyRequestFaultReason{{Behavior: f.text("behavior")}},
		})
	})
}

func reportHost(c *call) error {
	in, err := c.State.Instance(c.Project.ID, c.r.PathValue("name"))
	if err != nil {
		return err
	}
	f := &form{
		Title: "Report the host of " + in.Name, Intro: faultIntro, Submit: "Report", Danger: true, Back: c.projectURL("reservations"),
		Base: c.command("compute instances report-host-as-faulty", in.Name), Fields: []*field{behaviorField("PERFORMANCE", "UNRECOVERABLE_GPU_ERROR", "SILENT_DATA_CORRUPTION", "CHIP_ERROR")},
	}
	if r, _ := c.State.Consumed(in); r != nil && r.Project == in.Project {
		f.Back = reservationURL(r.Project, c.Zone, r.Name)
	}
	return c.run(f, func(do change) error {
		return do(http.MethodPost, c.compute(c.Zone, "instances", in.Name, "reportHostAsFaulty"), gce.InstancesReportHostAsFaultyRequest{
			FaultReasons: []gce.InstancesReportHostAsFaultyRequestFaultReason{{Behavior: f.text("behavior")}},
		})
	})
}
