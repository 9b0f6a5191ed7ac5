package cli

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/berth/berth/internal/wire/gce"
)

func (c *compute) futureReservationsCommand() *cobra.Command {
	const name, collection = "future-reservations", "futureReservations"
	return group(name, "Ask for capacity in a future window", cobras(
		c.requestCreate(), c.requestUpdate(), c.describeCommand(name, collection, "fine-tune"),
		c.listCommand(name, collection, "table(name, specificSkuProperties.totalCount, timeWindow.startTime, timeWindow.endTime, status.procurementStatus, zone.basename())"),
		c.verbCommand("cancel NAME", "Withdraw a request that is not yet locked", name+" cancel fine-tune", collection, "cancel", nil),
		c.verbCommand("delete NAME...", "Delete requests, before their lock or after their end", name+" delete fine-tune", collection, "", nil),
	)...)
}

// requestFlags are those that create and update share.
type requestFlags struct {
	body                           gce.FutureReservation
	window                         gce.FutureReservationTimeWindow
	machine                        machineFlags
	share                          shareFlags
	count                          int64
	duration, lifetime             string
	autoDelete, specific, emergent func() (value, given bool)
}

func (r *requestFlags) add(cmd *command, withTemplate bool) {
	r.machine.add(cmd, withTemplate)
	r.share.add(cmd, "the projects that may consume it")
	f := cmd.Flags()
	f.Int64Var(&r.count, "total-count", 0, "how many hosts")
	f.StringVar(&r.window.StartTime, "start-time", "", "the start: "+timeHelp)
	f.StringVar(&r.window.EndTime, "end-time", "", "the end")
	f.StringVar(&r.duration, "duration", "", "how long it lasts: seconds, or a duration such as 14d")
	f.StringVar(&r.body.Description, "description", "", "a description")
	f.StringVar(&r.body.PlanningStatus, "planning-status", "", "DRAFT, or SUBMITTED to ask for approval")
	f.StringVar(&r.body.NamePrefix, "name-prefix", "", "the start of its reservation's name")
	f.StringVar(&r.body.ReservationName, "reservation-name", "", "its reservation's name")
	f.StringVar(&r.body.DeploymentType, "deployment-type", "", deploymentHelp)
	f.StringVar(&r.body.SchedulingType, "scheduling-type", "", "GROUPED or INDEPENDENT maintenance")
	f.StringVar(&r.body.AutoCreatedReservationsDeleteTime, "auto-created-reservations-delete-time", "", "delete its reservation at this time, later than the end")
	f.StringVar(&r.lifetime, "auto-created-reservations-duration", "", "delete its reservation this long after the start")
	r.autoDelete = cmd.toggle("auto-delete-auto-created-reservations", "delete its reservation at the end; otherwise the booking is open-ended")
	r.specific = cmd.toggle("require-specific-reservation", "let in only instances that name its reservation")
	r.emergent = cmd.toggle("enable-emergent-maintenance", "ask for a week's notice of unscheduled maintenance")
	cmd.MarkFlagsMutuallyExclusive("end-time", "duration")
}

func (r *requestFlags) read(c *compute, name string) (*gce.FutureReservation, error) {
	var errs [6]error
	errs[0] = c.readTimes("start-time", "end-time", "auto-created-reservations-delete-time")
	body, sku := &r.body, &gce.FutureReservationSpecificSKUProperties{TotalCount: new(gce.Int64(r.count)), SourceInstanceTemplate: r.machine.template}
	body.Name, body.TimeWindow, body.SpecificSkuProperties = name, &r.window, sku
	body.PlanningStatus, body.SchedulingType = enum(body.PlanningStatus), enum(body.SchedulingType)
	body.DeploymentType, body.ReservationMode = c.deploymentType(body.DeploymentType), enum(body.ReservationMode)
	sku.InstanceProperties, errs[1] = r.machine.properties()
	body.ShareSettings, errs[2] = r.share.settings()
	r.window.Duration, errs[3] = seconds("duration", r.duration)
	body.AutoCreatedReservationsDuration, errs[4] = seconds("auto-created-reservations-duration", r.lifetime)
	errs[5] = checkScheduling(body.SchedulingType)
	for field, toggle := range map[**bool]func() (bool, bool){
		&body.AutoDeleteAutoCreatedReservations: r.autoDelete, &body.SpecificReservationRequired: r.specific, &body.EnableEmergentMaintenance: r.emergent,
	} {
		if on, given := toggle(); on || given {
			*field = &on
		}
	}
	return body, cmp.Or(errs[:]...)
}

func (c *compute) requestCreate() *command {
	var flags requestFlags
	example := "compute future-reservations create spring --zone=us-central1-a --machine-type=a4x-highgpu-4g --total-count=36 --start-time=+60d --duration=14d " +
		"--deployment-type=DENSE --auto-delete-auto-created-reservations --planning-status=SUBMITTED"
	cmd := c.command("create NAME", "Draft or submit a request", example, func(args []string) error {
		path, errPath := c.zonalPath("futureReservations")
		body, err := flags.read(c, args[0])
		if err := cmp.Or(errPath, err); err != nil {
			return err
		}
		return c.apply("Created", step{http.MethodPost, path, body})
	}).zonal().changes().shows("none")
	flags.add(cmd, true)
	cmd.Flags().StringVar(&flags.body.ReservationMode, "reservation-mode", "", "CALENDAR has it decided at once, with no operator")
	cmd.MarkFlagsOneRequired("machine-type", "source-instance-template")
	cmd.MarkFlagsOneRequired("end-time", "duration")
	return cmd.requires("total-count", "start-time")
}

func (c *compute) requestUpdate() *command {
	const properties = "specificSkuProperties.instanceProperties."
	var flags requestFlags
	cmd := c.command("update NAME", "Edit or submit a request, or amend an approved one", "compute future-reservations update fine-tune --zone=us-central1-a --total-count=72", func(args []string) error {
		path, errPath := c.resource("futureReservations", args[0])
		body, err := flags.read(c, args[0])
		if err := cmp.Or(errPath, err); err != nil {
			return err
		}
		mask := c.masked([][2]string{
			{"total-count", "specificSkuProperties.totalCount"}, {"machine-type", properties + "machineType"}, {"min-cpu-platform", properties + "minCpuPlatform"},
			{"accelerator", properties + "guestAccelerators"}, {"local-ssd", properties + "localSsds"},
			{"start-time", "timeWindow.startTime"}, {"end-time", "timeWindow.endTime"}, {"duration", "timeWindow.duration"},
			{"description", "description"}, {"planning-status", "planningStatus"}, {"name-prefix", "namePrefix"}, {"reservation-name", "reservationName"},
			{"deployment-type", "deploymentType"}, {"scheduling-type", "schedulingType"}, {"enable-emergent-maintenance", "enableEmergentMaintenance"},
			{"share-setting", "shareSettings"}, {"share-with", "shareSettings"}, {"share-settings", "shareSettings"},
			{"require-specific-reservation", "specificReservationRequired"}, {"auto-delete-auto-created-reservations", "autoDeleteAutoCreatedReservations"},
			{"auto-created-reservations-delete-time", "autoCreatedReservationsDeleteTime"}, {"auto-created-reservations-duration", "autoCreatedReservationsDuration"},
		})
		if len(mask) == 0 {
			return usagef("give a flag that says what to change")
		}
		return c.apply("Updated", step{http.MethodPatch, withQuery(path, "updateMask", strings.Join(mask, ",")), body})
	}).zonal().changes().shows("none").completes("name", c.namesIn("futureReservations"))
	flags.add(cmd, false)
	for _, what := range []string{"accelerator", "local-ssd", "name-prefix", "share-settings"} {
		cmd.Flags().Bool("clear-"+what, false, "remove the "+strings.ReplaceAll(what, "-", " "))
	}
	return cmd
}

func (c *compute) adviceCommand() *cobra.Command {
	var region, machineType, durations, starts, locations, deployment string
	var count int64
	example := "compute advice calendar-mode --region=us-central1 --machine-type=a4x-highgpu-4g --vm-count=144 --duration-range=min=7d,max=14d --start-time-range=from=+1d,to=+90d"
	cmd := c.command("calendar-mode", "Recommend the zone and window for a request", example, func([]string) error {
		region, errRegion := c.region(region)
		path, errPath := c.path("regions", region, "advice", "calendarMode")
		span, errSpan := c.readTimeRange(durations, starts)
		preferences, errLocations := pairs("location-policy", locations)
		if err := cmp.Or(errRegion, errPath, errSpan, errLocations); err != nil {
			return err
		}
		spec := gce.FutureResourcesSpec{
			DeploymentType: c.deploymentType(deployment), TimeRangeSpec: span,
			TargetResources: &gce.FutureResourcesSpecTargetResources{SpecificSkuResources: &gce.FutureResourcesSpecSpecificSKUResources{MachineType: machineType, InstanceCount: new(gce.Int64(count))}},
			LocationPolicy:  &gce.FutureResourcesSpecLocationPolicy{Locations: map[string]gce.FutureResourcesSpecLocationPolicyLocation{}},
		}
		for zone, preference := range preferences {
			spec.LocationPolicy.Locations["zones/"+zone] = gce.FutureResourcesSpecLocationPolicyLocation{Preference: enum(preference)}
		}
		var advice json.RawMessage
		if err := c.do(http.MethodPost, path, gce.CalendarModeAdviceRequest{FutureResourcesSpecs: map[string]gce.FutureResourcesSpec{"spec": spec}}, &advice); err != nil {
			return err
		}
		return c.printList([]json.RawMessage{advice}) // as gcloud prints it
	})
	f := cmd.Flags()
	f.StringVar(&region, "region", "", "the region (default the zone's)")
	f.StringVar(&machineType, "machine-type", "", "the machine type")
	f.Int64Var(&count, "vm-count", 0, "how many hosts")
	f.StringVar(&durations, "duration-range", "", "min=DURATION,max=DURATION (default one day)")
	f.StringVar(&starts, "start-time-range", "", "from=TIME,to=TIME")
	f.StringVar(&locations, "location-policy", "", "ZONE=allow or ZONE=deny, for each zone")
	f.StringVar(&deployment, "deployment-type", "DENSE", "DENSE or FLEXIBLE")
	return group("advice", "Ask where and when capacity can be had", cmd.requires("machine-type", "vm-count").Command)
}

func (c *compute) readTimeRange(durations, starts string) (*gce.FlexibleTimeRange, error) {
	lengths, errLengths := pairs("duration-range", cmp.Or(durations, "min=1d"), "min", "max")
	times, errTimes := pairs("start-time-range", starts, "from", "to")
	if err := cmp.Or(errLengths, errTimes); err != nil {
		return nil, err
	}
	for key, text := range lengths {
		d, err := parseDuration(text)
		if err != nil {
			return nil, usagef("--duration-range: %w", err)
		}
		lengths[key] = fmt.Sprintf("%.0fs", d.Seconds())
	}
	for key, text := range times {
		t, err := parseTime(text, c.serverNow)
		if err != nil {
			return nil, fmt.Errorf("--start-time-range: %w", err)
		}
		times[key] = t.Format(time.RFC3339)
	}
	return &gce.FlexibleTimeRange{MinDuration: lengths["min"], MaxDuration: lengths["max"], StartTimeNotEarlierThan: times["from"], StartTimeNotLaterThan: times["to"]}, nil
}
