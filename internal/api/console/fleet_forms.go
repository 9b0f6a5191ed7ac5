package console

import (
	"fmt"
	"net/http"
	"strings"

	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/zone/model"
	"github.com/berth/berth/internal/wire/berthv1"
	"github.com/berth/berth/internal/wire/client"
	"github.com/berth/berth/internal/wire/gce"
)

// changeHealth fails or repairs the host that the URL names or, with none, the rack's interconnect.
func changeHealth(c *call) error {
	sb, err := c.rack()
	if err != nil {
		return err
	}
	verb, host := gce.NameOf(c.r.URL.Path), c.r.URL.Query().Get("host")
	state := either(verb == "fail", "failed", "repaired")
	body, what, argument := berthv1.HealthChange{Hosts: []string{host}}, host, quote(host)
	if host == "" {
		body = berthv1.HealthChange{SubBlocks: []string{sb.Name}}
		what = "the interconnect of " + sb.Name
		argument = "--sub-block=" + quote(sb.Name)
	} else if sb.Host(host) == nil {
		return problem.New(problem.KindNotFound, "The sub-block has no such host.")
	}
	f := &form{
		Title:  "Mark " + what + " as " + state,
		Submit: "Mark as " + state,
		Back:   rackURL(c.Zone, sb.Pool, "", sb.Name),
		Base:   fmt.Sprintf("berth fleet %s %s --zone=%s", verb, argument, c.Zone),
	}
	if verb == "fail" {
		f.Danger, f.Intro = true, "It stops being sold at once, and bookings are healed or planned anew."
		f.Fields = []*field{{Name: "reason", Label: "Reason", Kind: "text", Flag: "--reason", apiNames: []string{"reason"}}}
	}
	return c.run(f, func(do change) error {
		body.Reason = f.text("reason")
		return do(http.MethodPost, client.Path("/berth/v1/zones", c.Zone, verb), body)
	})
}

func scheduleMaintenance(c *call) error {
	sb, err := c.rack()
	if err != nil {
		return err
	}
	start := timeline.At(c.Now.Std().Truncate(timeline.Day).Add(7 * timeline.Day))
	reasons, _ := gce.CheckEnum[gce.UpcomingMaintenance]("maintenanceReasons", "")
	f := &form{
		Title: "Schedule maintenance of " + sb.Name, Intro: "It covers every host and the interconnect. Hosts stay with their holders.", Submit: "Schedule",
		Back: rackURL(c.Zone, sb.Pool, "", sb.Name), Base: "berth maintenance schedule --zone=" + c.Zone + " --sub-block=" + quote(sb.Name),
		Fields: []*field{
			{
				Name: "start", Label: "Start (UTC)", Kind: "datetime-local", Required: true,
				Flag: "--start", Values: timeValue(start),
				apiNames: []string{"startTime"},
			},
			{
				Name: "end", Label: "End (UTC)", Kind: "datetime-local", Required: true,
				Flag: "--end", Values: timeValue(start.Add(timeline.Day / 6)),
				apiNames: []string{"endTime"},
			},
			{
				Name: "type", Label: "Type", Kind: "select",
				Flag: "--type", Values: value(model.Scheduled),
				Options:  options(model.Scheduled, model.Unscheduled),
				apiNames: []string{"type"},
			},
			{
				Name: "reason", Label: "Reason", Kind: "select",
				Flag: "--reasons", Values: value("PLANNED_UPDATE"),
				Options:  options(reasons...),
				apiNames: []string{"reasons"},
			},
		},
	}
	return c.run(f, func(do change) error {
		return do(http.MethodPost, client.Path("/berth/v1/zones", c.Zone, "maintenance"), berthv1.MaintenancePlan{
			SubBlock: sb.Name, Type: f.text("type"), Reasons: strings.Fields(f.text("reason")),
			StartTime: gce.UTC(f.time("start")), EndTime: gce.UTC(f.time("end")),
		})
	})
}
