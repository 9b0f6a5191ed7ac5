package apitest

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/berth/berth/internal/cli"
	"github.com/berth/berth/internal/testing/discovery"
)

// busySandbox has a reservation r with an instance vm and maintenance ahead, a draft fr, and a submitted request waiting.
// It aims the command line at itself.
func busySandbox(t *testing.T) berth {
	b := sandbox(t, 4)
	b.reserve("r", 18, dense+`"deleteAtTime":"2027-03-01T00:00:00Z",`).ok()
	b.launch("team-a", "vm", into("r")).ok()
	b.post(fleetZone+"/maintenance", `{"subBlock":"rack1","startTime":"2027-02-01T00:00:00Z","endTime":"2027-02-02T00:00:00Z"}`).ok()
	b.request("waiting", 1, 10, 12, dense).ok()
	for name, value := range map[string]string{
		"BERTH_URL": b.server.URL, "BERTH_TOKEN": "", "BERTH_CONFIG": filepath.Join(t.TempDir(), "config.json"),
		"CLOUDSDK_CORE_PROJECT": "team-a", "CLOUDSDK_COMPUTE_ZONE": zone,
	} {
		t.Setenv(name, value)
	}
	mustRun(t, "berth compute future-reservations create fr --deployment-type=DENSE"+smallRequest)
	return b
}

const (
	machine      = " --machine-type=" + a4x
	smallRequest = machine + " --total-count=1 --start-time=2027-01-10 --duration=2d" +
		" --auto-delete-auto-created-reservations --require-specific-reservation"
)

func runCommand(t *testing.T, command string) (status int, output string) {
	var out strings.Builder
	status = cli.Run(t.Context(), strings.Fields(command)[1:], strings.NewReader(""), &out, &out)
	return status, out.String()
}

func mustRun(t *testing.T, command string) {
	t.Helper()
	if status, output := runCommand(t, command); status != 0 {
		t.Errorf("%s: status %d: %s", command, status, output)
	}
}

// Every value that either version of Google's API has for a field works as that field's flag, in both trees of commands.
func TestEnumFlagsTakeEveryValueOfTheAPI(t *testing.T) {
	b := busySandbox(t)
	b.post("/berth/v1/hosts", `{"groups":[
		{"hosts":"b1","zone":"us-central1-b","block":"p","subBlock":"r","machineType":%q},
		{"hosts":"cpu1","zone":%q,"block":"p","subBlock":"r","machineType":"n2-standard-2"}]}`, a4x, zone).ok()
	docs, err := discovery.Load()
	if err != nil {
		t.Fatal(err)
	}
	const (
		reserve  = "reservations create new --vm-count=1" + machine
		request  = "future-reservations create new --planning-status=SUBMITTED" + smallRequest
		advice   = "advice calendar-mode --vm-count=1" + machine
		launch   = "instances create new" + machine
		bulk     = "instances bulk create --region=us-central1 --name-pattern=job-# --count=1" + machine
		report   = "instances report-host-as-faulty vm"
		subBlock = "reservations sub-blocks report-subblock-as-faulty r --block-name=r-block-0001 --sub-block-name=r-block-0001-subblock-0001" +
			" --failure-component=NVLINK_SWITCH --fault-reasons=behavior=PERFORMANCE"
	)
	for _, c := range []struct{ command, field string }{
		{reserve + " --deployment-type=", "Reservation.deploymentType"},
		{reserve + " --scheduling-type=", "Reservation.schedulingType"},
		{reserve + " --early-access-maintenance=", "Reservation.earlyAccessMaintenance"},
		{reserve + " --reservation-sharing-policy=", "AllocationReservationSharingPolicy.serviceShareType"},
		{reserve + " --deployment-type=DENSE --operational-mode=", "ReservationAdvancedDeploymentControl.reservationOperationalMode"},
		{
			"reservations create new --vm-count=1 --machine-type=n2-standard-2 --local-ssd=interface=",
			"AllocationSpecificSKUAllocationAllocatedInstancePropertiesReservedDisk.interface",
		},
		{"reservations update r --scheduling-type=", "Reservation.schedulingType"},
		{"reservations update r --early-access-maintenance=", "Reservation.earlyAccessMaintenance"},
		{"reservations update r --reservation-sharing-policy=", "AllocationReservationSharingPolicy.serviceShareType"},
		{"reservations perform-maintenance r --scope=", "ReservationsPerformMaintenanceRequest.maintenanceScope"},
		{request + " --deployment-type=", "FutureReservation.deploymentType"},
		{request + " --scheduling-type=", "FutureReservation.schedulingType"},
		{request + " --planning-status=", "FutureReservation.planningStatus"},
		{request + " --reservation-mode=", "FutureReservation.reservationMode"},
		{"future-reservations update fr --deployment-type=", "FutureReservation.deploymentType"},
		{"future-reservations update fr --scheduling-type=", "FutureReservation.schedulingType"},
		{"future-reservations update fr --planning-status=", "FutureReservation.planningStatus"},
		{advice + " --deployment-type=", "FutureResourcesSpec.deploymentType"},
		{advice + " --location-policy=us-central1-b=", "FutureResourcesSpecLocationPolicyLocation.preference"},
		{launch + " --maintenance-policy=", "Scheduling.onHostMaintenance"},
		{launch + " --max-run-duration=1h --instance-termination-action=", "Scheduling.instanceTerminationAction"},
		{launch + " --max-run-duration=1h --instance-termination-action=DELETE --provisioning-model=", "Scheduling.provisioningModel"},
		{bulk + " --target-distribution-shape=", "LocationPolicy.targetShape"},
		{bulk + " --location-policy=us-central1-b=", "LocationPolicyLocation.preference"},
		{report + " --fault-reasons=behavior=", "InstancesReportHostAsFaultyRequestFaultReason.behavior"},
		{report + " --fault-reasons=behavior=PERFORMANCE --disruption-schedule=", "InstancesReportHostAsFaultyRequest.disruptionSchedule"},
		{subBlock + " --failure-component=", "ReservationSubBlocksReportFaultyRequest.failureComponent"},
		{subBlock + " --disruption-schedule=", "ReservationSubBlocksReportFaultyRequest.disruptionSchedule"},
		{subBlock + " --fault-reasons=behavior=", "ReservationSubBlocksReportFaultyRequestFaultReason.behavior"},
	} {
		schema, property, _ := strings.Cut(c.field, ".")
		values := slices.Concat(docs.V1.Schemas[schema].Properties[property].Enum, docs.Beta.Schemas[schema].Properties[property].Enum)
		slices.Sort(values)
		for _, value := range slices.Compact(values) {
			if strings.HasSuffix(value, "UNSPECIFIED") {
				continue
			}
			future := value == "FUTURE"
			if value == "RESERVATION_BOUND" {
				value += " --reservation=r"
			}
			if !strings.HasPrefix(c.command, "advice") {
				value += " --dry-run"
			}
			for _, tree := range []string{"berth compute ", "berth beta compute "} {
				status, output := runCommand(t, tree+c.command+value)
				refusedByName := future && strings.Contains(output, "Only IMMEDIATE is supported")
				if status != 0 && !refusedByName {
					t.Errorf("%s: %s", tree+c.command+value, output)
				}
			}
		}
	}
}

func TestAffinitiesThatFallBackNeedBeta(t *testing.T) {
	b := busySandbox(t)
	for name, more := range map[string]string{
		"any-reservation-then-fail": "", "specific-then-any-reservation": " --reservation=r", "specific-then-no-reservation": " --reservation=r",
	} {
		mustRun(t, "berth compute reservations create "+name+" --vm-count=1"+machine)
		command := " compute instances create " + name + machine + " --reservation-affinity=" + name + more
		if status, output := runCommand(t, "berth"+command); status != 2 || !strings.Contains(output, "berth beta compute") {
			t.Errorf("%s in v1: status %d: %s", name, status, output)
		}
		mustRun(t, "berth beta"+command)
		b.get(beta+"/instances/"+name).has("reservationAffinity.consumeReservationType", strings.ToUpper(strings.ReplaceAll(name, "-", "_")))
	}
}
