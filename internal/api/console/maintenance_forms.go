package console

import (
	"strings"

	"github.com/berth/berth/internal/base/shell"
	"github.com/berth/berth/internal/core/zone/model"
	"github.com/berth/berth/internal/core/zone/view"
	"github.com/berth/berth/internal/wire/berthv1"
	"github.com/berth/berth/internal/wire/gce"
)

// partForm starts a form about a reservation or a sub-block, and returns that one's path in the API.
func (c *call) partForm(found view.Part, title, verb string) (*form, string) {
	name := found.Reservation.Name
	parentPage := c.r.URL.Path[:strings.LastIndexByte(c.r.URL.Path, '/')]
	f := &form{Title: title + " " + name, Submit: title, Back: parentPage, Base: c.command("compute reservations "+verb, name)}
	if found.SubBlock == nil {
		return f, c.compute(c.Zone, "reservations", name)
	}
	f.Title = title + " " + found.SubBlock.Name()
	f.Base = c.command("compute reservations sub-blocks "+verb, name)
	f.Base += " --block-name=" + found.Block.Name() + " --sub-block-name=" + found.SubBlock.Name()
	return f, c.compute(c.Zone, "reservations", name, "reservationBlocks", found.Block.Name(), "reservationSubBlocks", found.SubBlock.Name())
}

func performMaintenance(c *call, found view.Part) error {
	f, path := c.partForm(found, "Maintain", "perform-maintenance")
	f.Intro = "Pending maintenance starts now, and takes as long as was planned."
	f.Submit, f.Danger = "Start maintenance", true
	if c.Target.SubBlock == "" {
		f.Fields = []*field{{
			Name: "scope", Label: "Hosts", Kind: "select",
			Flag: "--scope", Values: value("ALL"),
			Options: []option{{"ALL", "All"}, {"RUNNING_VMS", "Those with an instance"}, {"UNUSED_CAPACITY", "Idle ones"}},
		}}
	}
	return c.run(f, func(s *sender) error {
		return s.post(path+"/performMaintenance", gce.ReservationsPerformMaintenanceRequest{MaintenanceScope: f.text("scope")})
	})
}

const faultIntro = "The hardware counts as failed until an operator repairs it."

func behaviorField(behaviors ...string) *field {
	return &field{
		Name: "behavior", Label: "What you saw", Kind: "select",
		Flag: "--fault-reasons=behavior", Values: value(behaviors[0]),
		Options: options(behaviors...), incidental: true,
	}
}

func reportSubBlock(c *call, found view.Part) error {
	f, path := c.partForm(found, "Report", "report-subblock-as-faulty")
	f.Intro = faultIntro
	f.Danger = true
	f.Fields = []*field{
		{
			Name: "component", Label: "What has failed", Kind: "select",
			Flag: "--failure-component", Values: value("NVLINK_SWITCH"),
			Options: []option{{"NVLINK_SWITCH", "The interconnect"}, {"MULTIPLE_FAULTY_HOSTS", "Its hosts"}},
		},
		behaviorField("PERFORMANCE", "SWITCH_FAILURE", "GPU_ERROR", "SILENT_DATA_CORRUPTION"),
	}
	return c.run(f, func(s *sender) error {
		s.To = reservationURL(c.Project.ID, c.Zone, c.Target.Reservation) // the sub-block may be swapped for another
		return s.post(path+"/reportFaulty", gce.ReservationSubBlocksReportFaultyRequest{
			FailureComponent: f.text("component"), FaultReasons: []gce.ReservationSubBlocksReportFaultyRequestFaultReason{{Behavior: f.text("behavior")}},
		})
	})
}

func reportHost(c *call, in *model.Instance) error {
	f := &form{
		Title: "Report the host of " + in.Name, Intro: faultIntro, Submit: "Report", Danger: true, Back: c.projectURL("reservations"),
		Base:   c.command("compute instances report-host-as-faulty", in.Name),
		Fields: []*field{behaviorField("PERFORMANCE", "UNRECOVERABLE_GPU_ERROR", "SILENT_DATA_CORRUPTION", "CHIP_ERROR")},
	}
	if r, _ := c.State.Consumed(in); r != nil && r.Project == in.Project {
		f.Back = reservationURL(r.Project, c.Zone, r.Name)
	}
	return c.run(f, func(s *sender) error {
		return s.post(c.instancePath(in)+"/reportHostAsFaulty", gce.InstancesReportHostAsFaultyRequest{
			FaultReasons: []gce.InstancesReportHostAsFaultyRequestFaultReason{{Behavior: f.text("behavior")}},
		})
	})
}

func reportReservedHost(c *call, r *model.Reservation) error {
	host := c.r.URL.Query().Get("host")
	f, _ := c.bookingForm(r, "report-host")
	f.Title, f.Intro, f.Submit, f.Danger = "Report a host of "+r.Name, faultIntro, "Report", true
	f.Base, f.Version, f.Fields = f.Base+" --host="+shell.Join(host), "", []*field{reasonField("What you saw.")}
	return c.run(f, func(s *sender) error {
		return s.post(c.ownPath(c.Zone, "bookings", r.Name, "reportHost"), berthv1.HostReport{Host: host, Reason: f.text("reason")})
	})
}
