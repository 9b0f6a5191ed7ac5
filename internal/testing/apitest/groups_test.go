package apitest

import (
	"path"
	"strconv"
	"strings"
	"testing"

	"github.com/berth/berth/internal/server"
)

const (
	zonalGroup    = inZone + "/instanceGroupManagers/g"
	regionalGroup = inRegion + "/instanceGroupManagers/g"
)

// group creates the group at a path, from the template t.
func (b berth) group(at string, size int, more string) reply {
	b.t.Helper()
	return b.post(path.Dir(at), `{%s"name":%q,"instanceTemplate":"global/instanceTemplates/t","targetSize":%d}`, more, path.Base(at), size)
}

// wantGroup wants a group to have so many instances, and to be waiting for so many more.
func (b berth) wantGroup(at string, created, creating int) {
	b.t.Helper()
	b.get(at).has("targetSize", strconv.Itoa(created+creating), "currentActions.none", strconv.Itoa(created),
		"currentActions.creating", strconv.Itoa(creating), "status.isStable", strconv.FormatBool(creating == 0))
	b.get(strings.Replace(at, "instanceGroupManagers", "instanceGroups", 1)).has("size", strconv.Itoa(created))
}

func TestGroupConsumesAReservationAndWaitsForMore(t *testing.T) {
	t.Parallel()
	b := sandbox(t, 1)
	b.template("t", into("r")).ok()
	b.group(zonalGroup, 3, `"baseInstanceName":"node",`).ok()
	b.get(zonalGroup+"/listErrors").has("items.#", "3", "items.0.error.code", "CONDITION_NOT_MET")

	b.reserve("r", 2, "").ok()
	b.wantGroup(zonalGroup, 2, 1)
	b.get(inZone+"/instances").has("items.#", "2", "items.0.metadata.items.0.key", "created-by")
	b.post(zonalGroup+"/listManagedInstances?filter=currentAction=CREATING", "").has("managedInstances.*.lastAttempt.errors.errors.0.message",
		`["Specified reservation 'r' does not have available resources for the request."]`)

	b.post(inZone+"/reservations/r/resize", `{"specificSkuCount":3}`).ok()
	b.wantGroup(zonalGroup, 3, 0)
	b.get(zonalGroup+"/listErrors").has("items", "")
	b.post(zonalGroup+"/resize?size=5", "").ok()
	b.post(zonalGroup+"/resize?size=2", "").ok()
	b.wantGroup(zonalGroup, 2, 0)

	b.do("DELETE", inProject+"/global/instanceTemplates/t", "").refused(400, "instanceGroupManagers/g")
	b.do("DELETE", zonalGroup, "").ok()
	b.get(inZone+"/reservations/r").has("specificReservation.inUseCount", "0")
	b.do("DELETE", inProject+"/global/instanceTemplates/t", "").ok()
}

func TestGroupCreatesAndDeletesNamedInstances(t *testing.T) {
	t.Parallel()
	b := sandbox(t, 1)
	b.template("t", "").ok()
	b.group(zonalGroup, 0, `"allInstancesConfig":{"properties":{"labels":{"team":"a"}}},`).ok()
	b.launch("team-a", "own", "").ok()
	b.post(zonalGroup+"/createInstances", `{"instances":[{"name":"a"},{"name":"own"}]}`).refused(409, "instances/own")
	b.post(zonalGroup+"/createInstances", `{"instances":[{"name":"a"},{"name":"a"}]}`).refused(409, "instances/a")
	b.post(zonalGroup+"/createInstances", `{"instances":[{"name":"a"},{"name":"b","preservedState":{"metadata":{"job":"7"}}}]}`).ok()
	b.get(inZone+"/instances/b").has("metadata.items.*.key", `["created-by","instance-template","job"]`, "labels.team", "a")

	const names = `"instances":["zones/us-central1-a/instances/a","zones/us-central1-a/instances/own"]`
	b.post(zonalGroup+"/deleteInstances", `{%s}`, names).refused(400, "not a member")
	b.wantGroup(zonalGroup, 2, 0)
	b.post(zonalGroup+"/deleteInstances", `{%s,"skipInstancesOnValidationError":true}`, names).ok()
	b.wantGroup(zonalGroup, 1, 0)
	b.get(inZone+"/instances").has("items.*.name", `["b","own"]`)
}

func TestGroupReplacesWhatIsLost(t *testing.T) {
	t.Parallel()
	b := sandbox(t, 1)
	b.template("t", `"scheduling":{"provisioningModel":"SPOT","instanceTerminationAction":"DELETE"},"networkInterfaces":[{}],`).ok()
	b.group(zonalGroup, 0, "").ok()
	b.post(zonalGroup+"/createInstances", `{"instances":[{"name":"a"}]}`).ok()
	for _, lose := range [][2]string{{"DELETE", ""}, {"POST", "/stop"}, {"POST", "/simulateMaintenanceEvent"}} {
		before := b.get(inZone + "/instances/a")
		b.do(lose[0], inZone+"/instances/a"+lose[1], "").ok()
		after := b.get(inZone+"/instances/a").has("status", "RUNNING", "networkInterfaces", before.at("networkInterfaces"))
		if after.at("id") == before.at("id") {
			t.Errorf("after %v the instance is the same one", lose)
		}
	}
	b.reserve("all", 18, `"deleteAtTime":"2027-01-02T00:00:00Z",`).ok()
	b.get(inZone+"/instances/a").refused(404, "")
	b.get(zonalGroup+"/listErrors").has("items.0.error.code", soldOut)
	b.setClock("2027-01-03T00:00:00Z")
	b.get(inZone+"/instances/a").has("lastStartTimestamp", "2027-01-01T16:00:00.000-08:00")

	b.do("PATCH", zonalGroup, `{"instanceLifecyclePolicy":{"defaultActionOnFailure":"DO_NOTHING"}}`).ok()
	b.post(inZone+"/instances/a/stop", "").ok()
	b.post(zonalGroup+"/listManagedInstances", "").has("managedInstances.0.instanceStatus", "TERMINATED")
	b.do("DELETE", inZone+"/instances/a", "").ok()
	b.wantGroup(zonalGroup, 0, 0)
}

func TestResizeRequestCreatesAllOrNone(t *testing.T) {
	t.Parallel()
	b := sandbox(t, 1)
	b.template("t", "").ok()
	b.reserve("r", 10, "").ok()
	b.group(zonalGroup, 0, "").ok()
	const requests = zonalGroup + "/resizeRequests"
	b.post(requests, `{"name":"big","resizeBy":12,"requestedRunDuration":{"seconds":3600}}`).ok()
	b.post(requests, `{"name":"big","resizeBy":1}`).refused(409, "resizeRequests/big")
	b.post(inZone+"/reservations/r/resize", `{"specificSkuCount":7}`).ok()
	b.get(requests+"/big").has("state", "ACCEPTED", "status.lastAttempt.error.errors.0.code", soldOut)
	b.wantGroup(zonalGroup, 0, 12)
	b.get("/berth/v1/bookings").has("items.#", "1")
	b.post(zonalGroup+"/resize?size=3", "").refused(400, "Cancel that first")
	b.do("DELETE", requests+"/big", "").refused(400, "Cancel it first")

	b.setClock("2027-01-02T00:00:00Z")
	b.post(inZone+"/reservations/r/resize", `{"specificSkuCount":6}`).ok()
	b.get(requests).has("items.*.state", `["SUCCEEDED"]`)
	b.wantGroup(zonalGroup, 12, 0)
	b.post(requests+"/big/cancel", "").refused(400, "it is SUCCEEDED")

	b.post(requests, `{"name":"next","instances":[{"name":"x"},{"name":"y"}]}`).ok()
	b.setClock("2027-01-02T01:00:00Z")
	b.get(inZone+"/instances").has("items.*.name", `["x","y"]`)
	b.wantGroup(zonalGroup, 2, 0)
}

func TestCancellingOrDeletingGivesEverythingBack(t *testing.T) {
	t.Parallel()
	b := sandbox(t, 1)
	b.template("t", "").ok()
	b.reserve("r", 10, "").ok()
	b.group(zonalGroup, 1, "").ok()
	for _, name := range []string{"cancelled", "left"} {
		b.post(zonalGroup+"/resizeRequests", `{"name":%q,"resizeBy":9}`, name).ok()
	}
	b.post(zonalGroup+"/resizeRequests/cancelled/cancel", "").ok()
	b.get(zonalGroup+"/resizeRequests").has("items.*.state", `["CANCELLED","ACCEPTED"]`)
	b.wantGroup(zonalGroup, 1, 9)
	b.do("DELETE", zonalGroup+"/resizeRequests/cancelled", "").ok()
	b.do("DELETE", zonalGroup, "").ok()
	b.do("DELETE", inZone+"/reservations/r", "").ok()
	b.get("/berth/v1/bookings").has("items", "[]")
	b.get(zonalGroup+"/resizeRequests").refused(404, "instanceGroupManagers/g")
}

func TestRegionalGroupDealsItsInstances(t *testing.T) {
	t.Parallel()
	for shape, want := range map[string][2]string{"EVEN": {"4", "8"}, "BALANCED": {"4", "12"}, "ANY": {"4", "12"}, "ANY_SINGLE_ZONE": {"0", "16"}} {
		t.Run(shape, func(t *testing.T) {
			b := twoZones(t)
			b.template("t", "").ok()
			b.reserve("r", 14, "").ok()
			b.group(regionalGroup, 16, `"distributionPolicy":{"targetShape":"`+shape+`"},`).ok()
			b.get(inZone+"/instances").has("items.#", want[0])
			b.get(inProject+"/zones/us-central1-b/instances").has("items.#", want[1])
			b.post(regionalGroup+"/listManagedInstances", "").has("managedInstances.#", "16")
			b.get(inRegion+"/instanceGroupManagers").has("items.*.name", `["g"]`, "items.0.distributionPolicy.zones.#", "2")
			b.get(zonalGroup).refused(404, "")

			b.post(regionalGroup+"/resize?size=4", "").ok()
			b.wantGroup(regionalGroup, 4, 0)
			if shape == "EVEN" {
				b.get(inZone+"/instances").has("items.#", "2")
			}
			b.do("DELETE", regionalGroup, "").ok()
			b.get("/berth/v1/bookings").has("items.#", "1")
		})
	}
}

func TestWorkloadPolicyGivesEachGroupARack(t *testing.T) {
	t.Parallel()
	b := sandbox(t, 3)
	b.template("t", "").ok()
	b.policy("nvl72", `"workloadPolicy":{"type":"HIGH_THROUGHPUT","acceleratorTopology":"1x72"}`).ok()
	b.launch("team-a", "vm", "").ok()
	for _, suffix := range []string{"a", "b", "c"} {
		b.group(zonalGroup+suffix, 0, `"resourcePolicies":{"workloadPolicy":"regions/us-central1/resourcePolicies/nvl72"},`).ok()
		b.post(zonalGroup+suffix+"/resizeRequests", `{"name":"rack","resizeBy":18}`).ok()
	}
	b.wantRacks("ga", 18)
	b.wantRacks("gb", 18)
	b.wantGroup(zonalGroup+"c", 0, 18)
	b.do("DELETE", inZone+"/instances/vm", "").ok()
	b.wantRacks("gc", 18)
	b.do("DELETE", inRegion+"/resourcePolicies/nvl72", "").refused(400, "instanceGroupManagers/ga")
}

func TestGroupTakesANewTemplateOnlyForNewInstances(t *testing.T) {
	t.Parallel()
	b := sandbox(t, 1)
	b.template("t", `"labels":{"v":"1"},`).ok()
	b.template("u", `"labels":{"v":"2"},`).ok()
	b.group(zonalGroup, 1, "").ok()
	stale := b.get(zonalGroup).at("fingerprint")
	b.do("PATCH", zonalGroup, `{"instanceTemplate":"global/instanceTemplates/u","updatePolicy":{"type":"PROACTIVE"}}`).refused(400, "no rolling updates")
	b.post(zonalGroup+"/setInstanceTemplate", `{"instanceTemplate":"global/instanceTemplates/u"}`).ok()
	b.do("PATCH", zonalGroup, `{"fingerprint":%q,"targetSize":2}`, stale).refused(412, "fingerprint")
	b.do("PATCH", zonalGroup, `{"fingerprint":%q,"targetSize":2}`, b.get(zonalGroup).at("fingerprint")).ok()
	b.get(inZone+"/instances?filter=labels.v=2").has("items.#", "1")
	b.get(zonalGroup).has("status.versionTarget.isReached", "false")
}

func TestGroupRefusesByNameWhatItCannotDo(t *testing.T) {
	t.Parallel()
	b := sandbox(t, 1)
	b.template("t", "").ok()
	for fields, words := range map[string]string{
		`"versions":[{},{}],`:                                          "versions",
		`"targetStoppedSize":1,`:                                       "targetStoppedSize",
		`"targetSizePolicy":{"mode":"BULK"},`:                          "targetSizePolicy",
		`"baseInstanceName":"Node",`:                                   "baseInstanceName",
		`"statefulPolicy":{"preservedState":{"disks":{"d":{}}}},`:      "statefulPolicy",
		`"instanceFlexibilityPolicy":{"instanceSelections":{"s":{}}},`: "instanceFlexibilityPolicy",
		`"distributionPolicy":{"zones":[{"zone":"zones/elsewhere"}]},`: "distributionPolicy.zones",
	} {
		b.group(regionalGroup, 1, fields).refused(400, words)
	}
	b.group(zonalGroup, 5001, "").refused(400, "'resource.targetSize'")
	b.get(inProject+"/aggregated/instanceGroupManagers").has("items.regions/us-central1.instanceGroupManagers", "")
}

func TestGroupCannotGrowPastReviewByWaiting(t *testing.T) {
	t.Parallel()
	b := sandbox(t, 1)
	b.template("t", "").ok()
	b.reserve("r", 4, "").ok()
	b.do("PATCH", "/berth/v1/projects/team-a/limits", `{"reviewAboveHosts":2}`).ok()
	b.group(zonalGroup, 5, "").ok()
	b.do("DELETE", inZone+"/reservations/r", "").ok()
	b.wantGroup(zonalGroup, 2, 3)
	b.get(zonalGroup+"/listErrors").has("items.0.error.code", "QUOTA_EXCEEDED")
}

func TestGroupsOutliveARestartAndKeepTheirProject(t *testing.T) {
	t.Parallel()
	data := t.TempDir()
	b := production(t, server.Config{Data: data})
	b.template("t", "").ok()
	b.reserve("all", 72, "").ok()
	b.network("10.0.0.0/24")
	b.group(regionalGroup, 1, "").ok()
	b.post(regionalGroup+"/resizeRequests", `{"name":"more","resizeBy":2}`).ok()
	b.stop()

	b = start(t, server.Config{Data: data, OperatorToken: operatorToken})
	b.do("DELETE", inZone+"/reservations/all", "").ok()
	b.wantGroup(regionalGroup, 3, 0)
	b.post(regionalGroup+"/resize?size=0", "").ok()
	b.do("DELETE", "/berth/v1/projects/team-a", "").refused(400, "instanceGroupManagers/g")
	b.do("DELETE", regionalGroup, "").ok()
	b.recreate("team-a", "lab")
	b.get(inProject+"/global/networks").has("items", "")
	b.get(inRegion+"/subnetworks").has("items", "")
	b.audit()
}
