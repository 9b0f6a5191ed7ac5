package conformance

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	v1 "google.golang.org/api/compute/v1"
)

// These tests make the requests that other tools make, and want what those tools rely on.

const (
	betaProject = "/compute/beta/projects/" + project
	betaZone    = betaProject + "/zones/" + zone
)

func affinityTo(reservation string) string {
	const key = "compute.googleapis.com/reservation-name"
	return fmt.Sprintf(`{"consumeReservationType":"SPECIFIC_RESERVATION","key":%q,"values":[%q]}`, key, reservation)
}

func TestXPKCountsHealthySlices(t *testing.T) {
	s := sandbox(t)
	const policy = "projects/" + project + "/regions/us-central1/resourcePolicies/p"
	const machine = `{"machineType":"` + a4x + `","guestAccelerators":[{"acceleratorType":"nvidia-gb200","acceleratorCount":4}]}`
	s.rest("POST", betaProject+"/regions/us-central1/resourcePolicies", `{"name":"p","groupPlacementPolicy":{"collocation":"COLLOCATED"}}`)
	s.rest("POST", betaZone+"/reservations", `{"name":"r","deploymentType":"DENSE","resourcePolicies":{"policy":"`+policy+`"},
		"specificReservation":{"count":36,"instanceProperties":`+machine+`}}`)
	s.run("berth fleet fail node001")
	s.get(betaZone+"/reservations/r").says(`"status":"READY"`, `"acceleratorType":"nvidia-gb200"`, `"resourcePolicies":{"policy":"[^"]*/resourcePolicies/p"}`)
	const subBlocks = betaZone + "/reservations/r/reservationBlocks/r-block-0001/reservationSubBlocks"
	s.get(subBlocks, "filter", "healthInfo.healthStatus=HEALTHY", "fields", "items(name,count,inUseCount)").
		is(`{"items":[{"count":18,"inUseCount":0,"name":"r-block-0001-subblock-0002"}]}`)
}

// xpk asks gcloud's beta track, and counts a slice for each whole multiple of its hosts that a healthy sub-block has idle.
func TestXPKChecksCapacityThroughGcloud(t *testing.T) {
	s := sandbox(t).with("CLOUDSDK_API_CLIENT_OVERRIDES_COMPUTE=beta")
	s.rest("POST", betaProject+"/regions/us-central1/resourcePolicies", `{"name":"p","groupPlacementPolicy":{"collocation":"COLLOCATED"}}`)
	s.rest("POST", betaZone+"/reservations", `{"name":"r","deploymentType":"DENSE","specificReservationRequired":true,"resourcePolicies":{"policy":"p"},
		"specificReservation":{"count":72,"instanceProperties":{"machineType":"`+a4x+`"}}}`)
	s.rest("POST", betaZone+"/instances/bulkInsert", `{"count":10,"namePattern":"vm-##","instanceProperties":{"machineType":"`+a4x+`",
		"resourcePolicies":["p"],"reservationAffinity":`+affinityTo("r")+`}}`)
	s.run("berth fleet fail node072")
	s.gcloud("reservations describe r --format='json(specificReservation,aggregateReservation,status,deploymentType,resourcePolicies)'").
		says(`"status": "READY"`, `"deploymentType": "DENSE"`, `"policy": "p"`, `"count": "72"`, `"inUseCount": "10"`)
	const hostsPerSlice = 9
	available := 0
	for block := range strings.FieldsSeq(s.gcloud("reservations blocks list r --format='value(name)'").stdout) {
		const healthy = " --filter=healthInfo.healthStatus=HEALTHY --format='json(name,count,inUseCount)'"
		var subBlocks []struct{ Count, InUseCount int }
		s.must(json.Unmarshal([]byte(s.gcloud("reservations sub-blocks list r --block-name="+block+healthy).stdout), &subBlocks))
		for _, sb := range subBlocks {
			available += (sb.Count - sb.InUseCount) / hostsPerSlice
		}
	}
	if available != 4 {
		t.Errorf("with one rack in use and one degraded, xpk finds %d slices, want 4", available)
	}
}

func TestSkyPilotFindsZerosAndFalse(t *testing.T) {
	s := sandbox(t)
	s.run("berth compute " + create + "r --vm-count=1")
	ready := s.get("/compute/v1/projects/"+project+"/zones/"+zone+"/reservations", "filter", "status=READY")
	ready.says(`"inUseCount":"0"`, `"specificReservationRequired":false`)
}

func TestClusterToolkitResumesNodes(t *testing.T) {
	s := sandbox(t)
	const week = " --total-count=4 --start-time=2027-01-02 --duration=7d --planning-status=SUBMITTED"
	const outcome = " --require-specific-reservation --auto-delete-auto-created-reservations"
	s.run("berth compute future-reservations create fr --machine-type=" + a4x + week + outcome)
	status := s.get(betaZone+"/futureReservations/fr", "fields", "status(autoCreatedReservations,procurementStatus)")
	status.is(`{"status":{"procurementStatus":"PENDING_APPROVAL"}}`)
	s.run("berth requests approve fr && berth clock advance 1d")
	s.get(betaZone + "/futureReservations/fr").says(`"autoCreatedReservations":\["[^"]*/reservations/fr"\]`)

	s.rest("POST", betaProject+"/global/instanceTemplates", `{"name":"t","properties":{"machineType":"`+a4x+`","labels":{"slurm_cluster_name":"c"}}}`)
	bulk := func(names ...string) string {
		const body = `{"count":%d,"sourceInstanceTemplate":%q,"perInstanceProperties":{"%s":{}},"instanceProperties":{"reservationAffinity":%s}}`
		const template = "projects/" + project + "/global/instanceTemplates/t"
		return fmt.Sprintf(body, len(names), template, strings.Join(names, `":{},"`), affinityTo("fr"))
	}
	s.rest("POST", betaZone+"/instances/bulkInsert", bulk("c-1", "c-2"))
	s.rest("POST", betaProject+"/regions/us-central1/instances/bulkInsert", bulk("c-3"))
	if _, answer := s.send("POST", betaZone+"/instances/bulkInsert", bulk("c-4", "c-5"), ""); !strings.Contains(answer, "does not have available resources") {
		t.Errorf("with no minCount, two instances in one free host gave %s", answer)
	}
	const running = `[{"name":"c-1","status":"RUNNING"},{"name":"c-2","status":"RUNNING"},{"name":"c-3","status":"RUNNING"}]`
	const inCluster = "labels.slurm_cluster_name=c AND name:c-*"
	s.get(betaProject+"/aggregated/instances", "filter", inCluster, "fields", "items.zones.instances(name,status),nextPageToken").
		is(`{"items":{"zones/us-central1-a":{"instances":` + running + `}}}`)
	for user, want := range map[string]string{"operator": `"operationType":"bulkInsert"`, "nobody": `^{}$`} {
		recent := `(user eq "` + user + `") AND (creationTimestamp > "2027-01-01T12:00:00Z")`
		s.get(betaZone+"/operations", "filter", recent, "fields", "items.operationType").says(want)
	}
	s.run("berth maintenance schedule --block=pod1 --start=+1d --end=+2d")
	s.get(betaZone+"/instances/c-1", "fields", "resourceStatus").says(`"physicalHost":"/`, `"upcomingMaintenance":{`)

	stranger := squeeze(s.run("berth tokens create user:stranger@example.com").stdout)
	for token, want := range map[string]int{"": http.StatusNotFound, stranger: http.StatusForbidden} {
		if status, _ := s.send("GET", betaZone+"/instances/c-9", "", token); status != want {
			t.Errorf("a missing instance gave %d, want %d", status, want)
		}
	}
}

func TestDstackTrustsTheFilterOnAnAggregatedList(t *testing.T) {
	s := sandbox(t)
	s.run("for name in train train-2 pre-train; do berth compute " + create + "$name --vm-count=1 --require-specific-reservation; done")
	const usable = `(name = "train") AND (status = "READY") AND (specificReservationRequired = true)`
	s.get(betaProject+"/aggregated/reservations", "filter", usable, "fields", "items.*.reservations.name").
		is(`{"items":{"zones/us-central1-a":{"reservations":[{"name":"train"}]}}}`)
}

func TestTheAutoscalerKnowsEachRefusalByItsText(t *testing.T) {
	s := sandbox(t)
	s.run("berth compute " + create + "auto --vm-count=1")
	s.reserve(project, "r", 1, "")
	s.run("berth compute " + launch + "first" + target + "r")
	for _, c := range [][3]string{
		{a4x, "missing", "Specified reservations [missing] do not exist."},
		{a4x, "auto", "Specified reservation auto can not be targeted as specificReservationRequired is not set."},
		{"a4-highgpu-8g", "r", "No available resources in specified reservations"},
		{a4x, "r", "Specified reservation 'r' does not have available resources for the request."},
	} {
		body := fmt.Sprintf(`{"name":"vm","machineType":"zones/%s/machineTypes/%s","reservationAffinity":%s}`, zone, c[0], affinityTo(c[1]))
		if _, answer := s.send("POST", betaZone+"/instances", body, ""); !strings.Contains(answer, c[2]) {
			t.Errorf("got %s, want %q", answer, c[2])
		}
	}
}

func TestTopographPagesThroughPhysicalTopology(t *testing.T) {
	s := sandbox(t)
	s.run("berth compute instances bulk create --name-pattern='vm-##' --count=40 --machine-type=" + a4x)
	ids, blocks, subBlocks := map[uint64]bool{}, map[string]bool{}, map[string]bool{}
	service, err := v1.NewService(t.Context(), s.endpoint("/compute/v1/")...)
	s.must(err)
	s.must(service.Instances.List(project, zone).MaxResults(7).Pages(t.Context(), func(page *v1.InstanceList) error {
		for _, vm := range page.Items {
			at := vm.ResourceStatus.PhysicalHostTopology
			ids[vm.Id], blocks[at.Block], subBlocks[at.Subblock] = true, true, true
		}
		return nil
	}))
	if len(ids) != 40 || len(blocks) != 2 || len(subBlocks) != 3 {
		t.Errorf("found %d instances in %d sub-blocks of %d blocks", len(ids), len(subBlocks), len(blocks))
	}
}
