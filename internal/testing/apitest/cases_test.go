package apitest

import (
	"fmt"
	"strings"
	"testing"

	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/server"
)

// Each test here is an input that broke another product in this field.

func TestSharingReadsBackByNumberAndIsRemovedByEither(t *testing.T) {
	t.Parallel()
	b := sandbox(t, 1)
	b.reserve("r", 1, sharedWith("team-b")).ok()
	number := b.get("/v1/projects/team-b").at("projectNumber")
	b.get(inZone+"/reservations/r").has("shareSettings", fmt.Sprintf(`{"projectMap":{%q:{"projectId":%[1]q}},"shareType":"SPECIFIC_PROJECTS"}`, number))
	b.get(beta+"/reservations/r").has("shareSettings.projects.0", number)
	for _, ref := range []string{"team-b", number} {
		b.do("PATCH", inZone+"/reservations/r?paths=shareSettings.projectMap.team-b", `{%s"name":"r"}`, sharedWith("team-b")).ok()
		b.get(inZone+"/reservations/r").has("shareSettings.projectMap.#", "1")
		b.do("PATCH", inZone+"/reservations/r?paths=shareSettings.projectMap."+ref, `{"name":"r"}`).ok()
		b.get(inZone+"/reservations/r").has("shareSettings.projectMap", "")
	}
}

func TestDefaultsAndDurationsReadBackAsGoogleHasThem(t *testing.T) {
	t.Parallel()
	b := sandbox(t, 1)
	b.reserve("r", 1, `"deleteAfterDuration":{"seconds":"3600"},`).ok()
	b.get(inZone+"/reservations/r").has("shareSettings.shareType", "LOCAL", "deleteAtTime", "2027-01-01T01:00:00Z", "deleteAfterDuration", "")
	b.post(inZone+"/futureReservations", `{"name":"fr","timeWindow":{"startTime":"2027-02-01T02:00:00+02:00","duration":{"seconds":86400}},
		"specificSkuProperties":{"totalCount":"1","instanceProperties":{"machineType":"n2-standard-4"}}}`).ok()
	b.get(inZone+"/futureReservations/fr").has("timeWindow", `{"endTime":"2027-02-02T00:00:00Z","startTime":"2027-02-01T00:00:00Z"}`)
}

func TestRequestInThePastAndUneditableMask(t *testing.T) {
	t.Parallel()
	b := sandbox(t, 1)
	b.setClock("2027-01-02T00:00:00Z")
	b.request("old", 1, 1, 5, "").refused(400, "'resource.timeWindow.startTime'")
	b.request("fr", 1, 3, 5, "").ok()
	b.post(decisions+"/requests/fr/approve", "").ok()
	before := b.get(inZone + "/futureReservations/fr").body
	for _, mask := range []string{"name", "description,zone", "status.lockTime", "nonsense", "specificSkuProperties.sourceInstanceTemplate", ""} {
		b.do("PATCH", inZone+"/futureReservations/fr?updateMask="+mask, `{"name":"other","description":"x"}`).refused(400, "'updateMask'")
	}
	if after := b.get(inZone + "/futureReservations/fr").body; after != before {
		t.Errorf("the request changed: %s", after)
	}
}

func TestNineteenHostsOfEighteen(t *testing.T) {
	t.Parallel()
	b := sandbox(t, 1)
	op := b.reserve("r", 19, "").failed("ZONE_RESOURCE_POOL_EXHAUSTED", "18 of the 19")
	b.get(inZone+"/operations/"+op.at("name")).failed("ZONE_RESOURCE_POOL_EXHAUSTED", "sold out")
	b.get(inZone+"/reservations/r").refused(404, "The resource 'projects/team-a/zones/us-central1-a/reservations/r' was not found")
}

func TestTargetingMessagesAreExact(t *testing.T) {
	t.Parallel()
	b := sandbox(t, 1)
	b.reserve("auto", 1, `"specificReservationRequired":false,`).ok()
	b.reserve("two", 2, "").ok()
	b.launch("team-a", "vm", into("auto")).refused(400, "'resource.reservationAffinity'")
	b.launch("team-a", "vm", into("none")).refused(400, "Specified reservations [none] do not exist.")
	b.launch("team-a", "vm", `"minCpuPlatform":"Other",`+into("two")).refused(400, "No available resources in specified reservations [two]")
	b.launch("team-a", "a", into("two")).ok()
	b.launch("team-a", "b", into("two")).ok()
	full := b.launch("team-a", "c", into("two")).failed("CONDITION_NOT_MET", "")
	const message = "Specified reservation 'two' does not have available resources for the request."
	if got := full.at("error.errors.0.message"); got != message {
		t.Errorf("message = %q", got)
	}
	b.launch("team-a", "spot", `"scheduling":{"provisioningModel":"SPOT"},`).ok()
	b.get(inZone+"/reservations/auto").has("specificReservation.inUseCount", "0")
}

func TestConsumerLaunchesIntoWhatItCannotRead(t *testing.T) {
	t.Parallel()
	b := production(t, server.Config{})
	b.reserve("r", 1, sharedWith("team-b")).ok()
	consumer := b.as("user:b@example.com", "team-b", "roles/compute.admin")
	consumer.get("/compute/v1/projects/team-b/zones/"+zone+"/reservations").has("items", "")
	consumer.get(inZone+"/reservations/r").refused(403, "compute.reservations.get")
	consumer.launch("team-b", "vm", into("projects/team-a/reservations/r")).ok()
	b.get(inZone+"/reservations/r").has("specificReservation.inUseCount", "1")
}

func TestApprovedRequestBeforeDuringAndAfter(t *testing.T) {
	t.Parallel()
	b := sandbox(t, 1)
	b.request("fr", 2, 3, 5, "").ok()
	b.post(decisions+"/requests/fr/approve", "").ok()
	b.get(inZone+"/reservations/fr").has("status", "READY", "specificReservation.count", "0", "specificReservation.assuredCount", "0")
	b.get(inZone+"/reservations/fr/reservationBlocks").has("items", "")
	bound := `"scheduling":{"provisioningModel":"RESERVATION_BOUND","instanceTerminationAction":"DELETE"},` + into("fr")
	b.launch("team-a", "vm", bound).failed("CONDITION_NOT_MET", "")
	b.setClock("2027-01-03T00:00:00Z")
	b.launch("team-a", "vm", bound).ok()
	b.setClock("2027-01-05T00:00:00Z")
	b.get(inZone+"/reservations/fr").refused(404, "")
	b.get(inZone+"/instances/vm").refused(404, "")
	b.get(inZone+"/futureReservations/fr").has("status.procurementStatus", "FULFILLED", "status.fulfilledCount", "2")
}

func TestEventsRunInOrderAfterDowntime(t *testing.T) {
	t.Parallel()
	cfg := server.Config{Sandbox: true, Clock: newYear, Fleet: fleetFile(t, 1), Data: t.TempDir()}
	b := start(t, cfg)
	for i, name := range []string{"first", "second"} {
		b.request(name, 18, 2+2*i, 4+2*i, "").ok()
		b.post(decisions+"/requests/"+name+"/approve", "").ok()
	}
	if err := b.server.Close(); err != nil {
		t.Fatal(err)
	}
	cfg.Clock = newYear.Add(4 * timeline.Day)
	b = start(t, cfg)
	b.get(inZone+"/reservations").has("items.*.name", `["second"]`, "items.0.specificReservation.assuredCount", "18")
	b.get("/berth/v1/requests").has("items.0.status", "FULFILLED", "items.0.history.*.time",
		`["2027-01-01T00:00:00Z","2027-01-01T00:00:00Z","2027-01-01T23:55:00Z","2027-01-01T23:59:00Z","2027-01-02T00:00:00Z"]`)
	b.get("/berth/v1/audit?method=import").has("items.#", "1") // the same fleet again changed nothing
	b.audit()
}

func TestFragmentedRefusal(t *testing.T) {
	t.Parallel()
	b := sandbox(t, 2)
	b.reserve("a", 18, `"deleteAtTime":"2027-01-09T00:00:00Z",`).ok()
	b.reserve("b", 9, "").ok()
	b.post(inZone+"/reservations/a/resize", `{"specificSkuCount":"9"}`).ok()
	op := b.reserve("c", 18, dense).failed("ZONE_RESOURCE_POOL_EXHAUSTED", "fragmented: 9 of the 18")
	const facts = `{"earliestStartTime":"2027-01-09T00:00:00Z","fits":"9","requested":"18"}`
	got := op.at("error.errors.0.errorDetails.0.errorInfo.metadatas")
	if got != facts || !strings.Contains(op.body, "is 2027-01-09T00:00:00Z") {
		t.Errorf("refusal = %s", op.body)
	}
}

func TestExtensionIntoAnotherWindowChangesNothing(t *testing.T) {
	t.Parallel()
	b := sandbox(t, 1)
	for i, name := range []string{"first", "second"} {
		b.request(name, 18, 1+2*i, 3+2*i, "").ok()
		b.post(decisions+"/requests/"+name+"/approve", "").ok()
	}
	b.post(decisions+"/bookings/first/extend", `{"endTime":"2027-01-04"}`).refused(409, "cannot be extended beyond 2027-01-03T00:00:00Z")
	b.get(inZone+"/reservations/first").has("deleteAtTime", "2027-01-03T00:00:00Z")
}

func TestFeedThatFailsHalfTheFleetIsHeldAndWritesOnlyOnChange(t *testing.T) {
	t.Parallel()
	b := sandbox(t, 2)
	b.reserve("r", 18, "").ok()
	var reports []string
	for i := range 18 {
		reports = append(reports, fmt.Sprintf(`{"host":"gpu%03d","health":"DEGRADED"}`, i+1))
	}
	batch := strings.Join(reports, ",")
	b.post(fleetZone+"/health", `{"reports":[%s,{"host":"nope","health":"HEALTHY"}]}`, batch).refused(400, "nope")
	b.post(fleetZone+"/health", `{"reports":[%s]}`, batch).has("changed", "18", "held", "18")
	b.post(fleetZone+"/health", `{"reports":[%s]}`, batch).has("changed", "0")
	b.setClock("2027-01-02T00:00:00Z")
	b.get("/berth/v1/bookings").has("items.0.plan.0.hosts", "gpu[001-018]")
	b.get("/berth/v1/alerts").has("items.#", "18", "items.0.state", "HELD")
	b.get("/berth/v1/audit?method=health.report").has("items.*.outcome", `["DONE","REFUSED"]`)
}
