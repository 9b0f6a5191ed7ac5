package apitest

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/berth/berth/internal/server"
)

func TestAutoDeleteAsTheGuideSendsIt(t *testing.T) {
	t.Parallel()
	b := sandbox(t, 1)
	const r = beta + "/reservations/r"
	b.reserve("r", 1, "").ok()
	b.do("PATCH", r+"?paths=deleteAtTime", `{"name":"r","deleteAtTime":"2027-03-01T10:00:00.000-08:00"}`).has("operationType", "compute.allocations.update")
	b.get(r).has("deleteAtTime", "2027-03-01T10:00:00.000-08:00")
	b.do("PATCH", r+"?paths=deleteAtTime&paths=deleteAfterDuration", "").ok()
	b.get(r).has("deleteAtTime", "")
	b.setClock("2027-04-01T00:00:00Z")
	b.do("PATCH", r+"?paths=deleteAfterDuration.seconds", `{"name":"r","deleteAfterDuration":{"seconds":"86400"}}`).ok()
	b.get(inZone+"/reservations/r").has("deleteAtTime", "2027-04-02T00:00:00Z")
	b.setClock("2027-04-02T00:00:00Z")
	b.get(r).refused(404, "")
}

func TestOtherModifications(t *testing.T) {
	t.Parallel()
	b := sandbox(t, 1)
	const r = inZone + "/reservations/r"
	b.reserve("r", 1, sharedWith("p1")).ok()
	const twoMore = `{"shareSetting":{"projectMap":{"p2":{"projectId":"p2"},"p3":{}}}}`
	b.do("PATCH", r+"?paths=shareSettings.projectMap.p2&paths=shareSettings.projectMap.p3", twoMore).ok()
	b.get(r).has("shareSettings.projectMap.#", "3")
	// Terraform's two malformed requests.
	b.do("PATCH", r+"?paths=shareSettings.projectMap.p4%3Fpaths%3DshareSettings.projectMap.p1", `{%s"name":"r"}`, sharedWith("p4")).ok()
	b.post(r+"?paths=shareSettings.projectMap.p4", `{%s"specificSkuCount":3,"zone":"projects/team-a/global/zones/us-central1-a"}`, sharedWith("p4")).ok()
	b.get(r).has("shareSettings.projectMap.#", "3", "specificReservation.count", "3")
	b.do("PATCH", r+"?updateMask=share_settings.share_type,scheduling_type,enableEmergentMaintenance,earlyAccessMaintenance",
		`{"shareSettings":{"shareType":"LOCAL"},"schedulingType":"INDEPENDENT","enableEmergentMaintenance":true,"earlyAccessMaintenance":"WAVE1"}`).ok()
	b.get(r).has("shareSettings", `{"shareType":"LOCAL"}`, "schedulingType", "INDEPENDENT", "enableEmergentMaintenance", "true", "earlyAccessMaintenance", "WAVE1")
	for _, path := range []string{"description", "specificReservationRequired", "specificReservation.instanceProperties.machineType"} {
		b.do("PATCH", r+"?paths=schedulingType&paths="+path, `{"schedulingType":"GROUPED"}`).refused(400, "create a replacement")
	}
	b.do("PATCH", r+"?paths=shareSettings.projectMap.team-a", `{%s"name":"r"}`, sharedWith("team-a")).refused(400, "owner")
	b.get(r).has("schedulingType", "INDEPENDENT")
}

func TestReservationReadsBackAsSentAndARequestShowsWhatIsBuiltIn(t *testing.T) {
	t.Parallel()
	b := start(t, server.Config{Sandbox: true, Clock: newYear})
	const body = `{"name":"r","zone":"projects/team-a/global/zones/us-central1-a","params":{},"deploymentType":"",` +
		`"specificReservation":{"count":2,"instanceProperties":{"machineType":"a3-ultragpu-8g"}}}`
	b.post(inZone+"/reservations", body).ok()
	b.get(inZone+"/reservations/r").has("specificReservation.instanceProperties", `{"machineType":"a3-ultragpu-8g"}`, "specificReservationRequired", "false")
	b.post(inZone+"/instances", `{"name":"vm","machineType":"a3-ultragpu-8g","scheduling":{"nodeAffinities":[null]},
		"guestAccelerators":[{"acceleratorType":"http://127.0.0.1:1/projects/p/zones/z/acceleratorTypes/nvidia-h200-141gb","acceleratorCount":8}]}`).ok()
	b.get(inZone+"/instances/vm").has("scheduling.nodeAffinities", "", "metadata.kind", "compute#metadata",
		"resourceStatus.reservationConsumptionInfo.consumedReservation", "https://www.googleapis.com"+inZone+"/reservations/r")
	b.get("/berth/v1/pools").has("items.*.hosts", "[1152]")
}

func TestTopologyIsStableAndSpecificToAnOrganization(t *testing.T) {
	t.Parallel()
	b := production(t, server.Config{})
	ids := map[string]string{}
	for _, project := range []string{"team-a", "team-b", "rival"} {
		b.launch(project, "vm", "").ok()
		ids[project] = b.get("/compute/v1/projects/" + project + "/zones/" + zone + "/instances/vm").at("resourceStatus.physicalHostTopology.subblock")
	}
	if !regexp.MustCompile(`^[0-9a-f]{32}$`).MatchString(ids["rival"]) || ids["team-a"] != ids["team-b"] || ids["team-a"] == ids["rival"] {
		t.Errorf("one rack's ids = %v", ids)
	}
}

func TestCountersFollowAtEveryLevel(t *testing.T) {
	t.Parallel()
	b := sandbox(t, 4)
	const r, block = inZone + "/reservations/r", "/reservationBlocks/r-block-0002"
	const subBlock = block + "/reservationSubBlocks/r-block-0002-subblock-0002"
	b.reserve("r", 72, dense).ok()
	b.launch("team-a", "a", into("r"+subBlock)).ok()
	b.launch("team-a", "b", into("projects/team-a/reservations/r"+block)).ok()
	b.launch("team-a", "c", into("r/reservationBlocks/r-block-0003")).refused(400, "no such block")
	counts := func(n string) {
		t.Helper()
		b.get(r).has("specificReservation.inUseCount", n, "resourceStatus.reservationBlockCount", "2")
		b.get(r+"/reservationBlocks").has("items.*.inUseCount", "[0,"+n+"]", "items.1.reservationSubBlockInUseCount", "1")
		b.get(r+block+"?view=FULL").has("resource.physicalTopology.instances.#", n)
		b.get(r+subBlock).has("resource.inUseCount", n, "resource.count", "18")
	}
	counts("2")
	for _, verb := range []string{"stop", "start", "suspend", "resume"} {
		b.post(inZone+"/instances/a/"+verb, "").has("operationType", verb)
		counts(map[string]string{"stop": "1", "start": "2", "suspend": "1", "resume": "2"}[verb])
	}
	vm := b.get(inZone + "/instances/a")
	b.get(r+subBlock).has("resource.physicalTopology.subBlock", vm.at("resourceStatus.physicalHostTopology.subblock"),
		"resource.selfLink", vm.at("resourceStatus.reservationConsumptionInfo.consumedReservationSubBlock"))
	b.get(strings.TrimPrefix(b.get(r+subBlock).at("resource.selfLinkWithId"), "https://www.googleapis.com")).has("resource.name", "r-block-0002-subblock-0002")
	b.get(inZone+"/reservations%2Fr%2FreservationBlocks%2Fr-block-0002/reservationSubBlocks").has("items.#", "2")
	b.do("DELETE", r, "").refused(400, "is already being used by")
}

func TestBulkInsertIsAllOrAtLeastTheMinimum(t *testing.T) {
	t.Parallel()
	b := sandbox(t, 1)
	b.post(inProject+"/global/instanceTemplates", `{"name":"t","properties":{"machineType":%q,"labels":{"job":"x"}}}`, a4x).ok()
	bulk := func(scope, more string) reply {
		return b.post(inProject+scope+"/instances/bulkInsert", `{%s"sourceInstanceTemplate":"projects/team-a/global/instanceTemplates/t"}`, more)
	}
	bulk("/zones/"+zone, `"count":19,"namePattern":"n-##",`).bulkFailed("ZONE_RESOURCE_POOL_EXHAUSTED", "18 of the 19")
	b.get(inZone+"/instances").has("items", "")
	bulk("/regions/us-central1", `"perInstanceProperties":{"x":{},"n-07":{}},`).ok()
	partial := bulk("/zones/"+zone, `"count":19,"minCount":1,"namePattern":"n-##",`)
	partial.has("instancesBulkInsertOperationMetadata.perLocationStatus.zones/"+zone+".createdVmCount", "16")
	group := partial.at("operationGroupId")
	b.get(inZone+"/operations?filter=(operationGroupId+eq+"+group+")(operationType+eq+insert)").
		has("items.#", "19", "items.15.error", "", "items.16.error.errors.0.code", "ZONE_RESOURCE_POOL_EXHAUSTED")
	b.get(inZone+"/instances?filter=labels.job=x+AND+name:n-*").has("items.#", "17", "items.1.name", "n-08")
}

func TestRegionalBulkInsertChoosesAZoneWithRoom(t *testing.T) {
	t.Parallel()
	b := sandbox(t, 1)
	b.post("/berth/v1/hosts", `{"groups":[{"hosts":"x[1-30]","zone":"us-central1-b","block":"p","subBlock":"r","machineType":%q}]}`, a4x).ok()
	bulk := func(pattern string, count int, shape string) reply {
		const body = `{"namePattern":%q,"count":%d,"locationPolicy":{"targetShape":%q},"instanceProperties":{"machineType":%q}}`
		return b.post(inProject+"/regions/us-central1/instances/bulkInsert", body, pattern, count, shape, a4x)
	}
	bulk("one-##", 20, "ANY_SINGLE_ZONE").has("instancesBulkInsertOperationMetadata.perLocationStatus.zones/us-central1-b.createdVmCount", "20")
	bulk("two-##", 20, "ANY_SINGLE_ZONE").bulkFailed("ZONE_RESOURCE_POOL_EXHAUSTED", "18 of the 20")
	bulk("two-##", 20, "BALANCED").has("instancesBulkInsertOperationMetadata.perLocationStatus.zones/us-central1-a.createdVmCount", "10")
}

func TestOperatorsOwnMachineType(t *testing.T) {
	t.Parallel()
	types := writeFile(t, "types.yaml", "machineTypes:\n- {name: dgx-b200, cpus: 224, memoryGb: 2048, gpu: nvidia-b200, gpus: 8}\n")
	b := start(t, server.Config{Sandbox: true, MachineTypes: types})
	b.get(inZone+"/machineTypes/dgx-b200").has("accelerators.0.guestAcceleratorCount", "8", "memoryMb", "2097152")
	b.get(inZone+"/acceleratorTypes/nvidia-tesla-t4").has("maximumCardsPerInstance", "4")
	b.post(inZone+"/instances", `{"name":"vm","machineType":"dgx-b200"}`).ok()
	b.post("/berth/v1/machineTypes", `{"machineTypes":[{"name":"dgx-b200","cpus":1,"memoryGb":1}]}`).refused(400, "cannot change")
}

func TestImportAppliesWholeOrNotAtAllAcrossZones(t *testing.T) {
	t.Parallel()
	b := sandbox(t, 1)
	group := func(hosts, zone, rack string) string {
		return fmt.Sprintf(`{"hosts":%q,"zone":%q,"cluster":"hall","block":"pod1","subBlock":%q,"machineType":%q}`, hosts, zone, rack, a4x)
	}
	retyped := strings.Replace(group("gpu001", zone, "rack1"), a4x, "a4-highgpu-8g", 1)
	b.post("/berth/v1/hosts", `{"groups":[%s,%s]}`, group("x1", "europe-west1-b", "r"), retyped).refused(400, "needs --remove")
	b.post("/berth/v1/hosts?dryRun=true", `{"groups":[%s]}`, group("gpu[018-019]", zone, "rack1")).has("added", "1", "unchanged", "1")
	b.get("/berth/v1/hosts").has("items.#", "18")
	b.get(inProject+"/zones").has("items.*.name", `["us-central1-a"]`)
}

// The guide's degraded reservation, made with public calls alone, and as the demo has it.
func TestTheGuidesDegradedReservation(t *testing.T) {
	t.Parallel()
	b := sandbox(t, 2)
	b.reserve("example-res2", 36, dense).ok()
	b.post(inZone+"/instances/bulkInsert", `{"count":35,"namePattern":"vm-##","instanceProperties":{%s"machineType":%q}}`, into("example-res2"), a4x).ok()
	b.post(fleetZone+"/fail", `{"hosts":["gpu[001-002]"]}`).has("atRisk.0.short", "2")
	b.post(inZone+"/instances/vm-19/reportHostAsFaulty", `{"disruptionSchedule":"IMMEDIATE","faultReasons":[{"behavior":"PERFORMANCE"}]}`).ok()
	const overnight = `{"hosts":["gpu[001-036]"],"startTime":"2027-01-08T20:00:00Z","endTime":"2027-01-09T00:00:00Z"}`
	b.post(fleetZone+"/maintenance", overnight).has("touches.0.touched", "36")
	b.post(inZone+"/instances/vm-01/performMaintenance", "").ok()
	b.post(inZone+"/instances/vm-02/performMaintenance", "").ok()
	b.get(inZone+"/instances/vm-03").has("resourceStatus.upcomingMaintenance.windowStartTime", "2027-01-08T12:00:00.000-08:00",
		"resourceStatus.upcomingMaintenance.canReschedule", "true")
	b.get(inZone+"/instances/vm-19").has("status", "REPAIRING")

	demo := start(t, server.Config{Demo: true})
	example := demo.get("/compute/v1/projects/example-project/zones/" + zone + "/reservations/example-res1")
	example.has("specificReservation.assuredCount", "18", "specificReservation.inUseCount", "2",
		"resourceStatus.reservationMaintenance", `{"schedulingType":"GROUPED"}`, "resourceStatus.healthInfo.healthStatus", "HEALTHY")
	for project, b := range map[string]berth{"team-a": b, "example-project": demo} {
		r := "/compute/v1/projects/" + project + "/zones/" + zone + "/reservations/example-res2"
		const m = "resourceStatus.reservationMaintenance."
		b.get(r).has("specificReservation.count", "36", "specificReservation.inUseCount", "35", "specificReservation.assuredCount", "33", "status", "READY",
			"advancedDeploymentControl.reservationOperationalMode", "ALL_CAPACITY",
			"resourceStatus.healthInfo", `{"degradedBlockCount":1,"healthStatus":"DEGRADED","healthyBlockCount":0}`,
			m+"maintenanceOngoingCount", "2", m+"maintenancePendingCount", "34", m+"instanceMaintenanceOngoingCount", "2", m+"instanceMaintenancePendingCount", "33",
			m+"subblockInfraMaintenanceOngoingCount", "0", m+"subblockInfraMaintenancePendingCount", "0",
			m+"upcomingGroupMaintenance.maintenanceStatus", "ONGOING", m+"upcomingGroupMaintenance.canReschedule", "false",
			m+"upcomingGroupMaintenance.maintenanceReasons", "")
		b.get(r+"/reservationBlocks").has("items.0.healthInfo", `{"degradedSubBlockCount":2,"healthStatus":"DEGRADED","healthySubBlockCount":0}`,
			"items.0.reservationMaintenance.upcomingGroupMaintenance.maintenanceReasons", `["PLANNED_UPDATE"]`)
		b.get(r+"/reservationBlocks/example-res2-block-0001/reservationSubBlocks").has("items.0.inUseCount", "18",
			"items.0.healthInfo", `{"degradedHostCount":2,"degradedInfraCount":0,"healthStatus":"DEGRADED","healthyHostCount":16,"healthyInfraCount":1}`,
			"items.0.reservationSubBlockMaintenance.maintenanceOngoingCount", "2", "items.0.reservationSubBlockMaintenance.maintenancePendingCount", "16")
	}
	b.do("PATCH", inZone+"/reservations/example-res2?paths=schedulingType", `{"schedulingType":"INDEPENDENT"}`).ok()
	const ongoing = `{"canReschedule":false,"maintenanceStatus":"ONGOING","type":"SCHEDULED"}`
	b.get(inZone+"/reservations/example-res2").has("resourceStatus.reservationMaintenance.upcomingGroupMaintenance", ongoing)
}

func TestAmendmentOnTheWire(t *testing.T) {
	t.Parallel()
	b := sandbox(t, 2)
	const fr = inZone + "/futureReservations/fr"
	b.request("fr", 18, 10, 20, dense+sharedWith("team-b")).ok()
	b.get("/compute/v1/projects/team-b/zones/"+zone+"/futureReservations").has("items", "")
	b.post(decisions+"/requests/fr/approve?dryRun=true", "").has("effect.booking.plan.0.subBlock", "rack1")
	b.get("/berth/v1/requests?waiting=true").has("items.0.fits", "true")
	b.post(decisions+"/requests/fr/approve", "").ok()
	b.do("PATCH", fr+"?updateMask=description,name_prefix", `{"description":"now","namePrefix":"job","timeWindow":{"duration":{}}}`).ok()
	const created = "https://www.googleapis.com" + inZone + "/reservations/job-20270110-0001"
	b.get(fr).has("status.procurementStatus", "APPROVED", "status.autoCreatedReservations.0", created)
	const endAndDuration = `{"timeWindow":{"endTime":"2027-01-25T00:00:00Z","duration":{"seconds":5}}}`
	b.do("PATCH", fr+"?updateMask=timeWindow.endTime,timeWindow.duration", endAndDuration).refused(400, "not both")
	const moreForADay = `{"specificSkuProperties":{"totalCount":"54"},"timeWindow":{"duration":{"seconds":"86400"}}}`
	b.do("PATCH", fr+"?updateMask=specific_sku_properties.total_count,time_window.duration", moreForADay).ok()
	b.get(fr).has("status.procurementStatus", "PENDING_AMENDMENT_APPROVAL", "status.amendmentStatus", "AMENDMENT_IN_REVIEW",
		"specificSkuProperties.totalCount", "54",
		"timeWindow.endTime", "2027-01-11T00:00:00Z", "status.lastKnownGoodState.procurementStatus", "APPROVED",
		"status.lastKnownGoodState.futureReservationSpecs.specificSkuProperties.totalCount", "18", "shareSettings.projectMap.#", "1")
	b.get("/berth/v1/requests").has("items.0.fits", "false")
	b.post(decisions+"/requests/fr/decline", `{"reason":"Too many."}`).has("reason", "Too many.")
	b.get(fr).has("status.procurementStatus", "APPROVED", "status.amendmentStatus", "AMENDMENT_DECLINED",
		"specificSkuProperties.totalCount", "18", "autoCreatedReservationsDeleteTime", "2027-01-20T00:00:00Z")
	b.request("big", 36, 12, 13, `"reservationMode":"CALENDAR",`).failed("ZONE_RESOURCE_POOL_EXHAUSTED", "2027-01-20T00:00:00Z")
	b.get(inZone+"/futureReservations/big").refused(404, "")
}
