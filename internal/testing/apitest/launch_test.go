package apitest

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/server"
	"github.com/berth/berth/internal/wire/client"
)

const (
	inRegion   = inProject + "/regions/us-central1"
	betaRegion = "/compute/beta/projects/team-a/regions/us-central1"
	soldOut    = "ZONE_RESOURCE_POOL_EXHAUSTED"
	statuses   = "instancesBulkInsertOperationMetadata.perLocationStatus.zones/"
)

// twoZones starts a sandbox with a rack of 18 in us-central1-a and another in us-central1-b.
func twoZones(t *testing.T) berth {
	const fleet = "host,zone,block,sub_block,machine_type\na[01-18],us-central1-a,pod,rack," + a4x + "\nb[01-18],us-central1-b,pod,rack," + a4x + "\n"
	b := start(t, server.Config{Sandbox: true, Clock: newYear, Fleet: writeFile(t, "fleet.csv", fleet)})
	t.Cleanup(b.audit)
	return b
}

// create makes all of so many instances, named after a prefix, or none.
func (b berth) create(prefix string, count int, properties string) reply {
	b.t.Helper()
	return b.bulk(fmt.Sprintf(`"count":%d,"namePattern":"%s-##",`, count, prefix), properties)
}

// wantRacks wants the running instances that are named after a prefix to be so many to each rack, from the most.
func (b berth) wantRacks(prefix string, want ...int) {
	b.t.Helper()
	if got := b.spread(prefix, "subblock"); !slices.Equal(got, want) {
		b.t.Errorf("instances %s* lie %v to a rack, want %v", prefix, got, want)
	}
}

func (b berth) spread(prefix, level string) []int {
	b.t.Helper()
	var places []string
	listed := b.get(inZone + "/instances?filter=" + url.QueryEscape("name:"+prefix+"* AND status=RUNNING"))
	if err := json.Unmarshal([]byte(listed.at("items.*.resourceStatus.physicalHostTopology."+level)), &places); err != nil {
		b.t.Fatal(err)
	}
	counts := map[string]int{}
	for _, place := range places {
		counts[place]++
	}
	return slices.SortedFunc(maps.Values(counts), func(a, b int) int { return b - a })
}

// insertsOf lists a bulk operation's children in a zone, with Cluster Toolkit's filter.
func (b berth) insertsOf(op reply, zone string) reply {
	b.t.Helper()
	const form = `(user eq "%s") AND (operationType eq "insert") AND (creationTimestamp > "%s") AND (creationTimestamp < "%s") AND (operationGroupId = "%s")`
	filter := fmt.Sprintf(form, op.at("user"), op.at("startTime"), op.at("endTime"), op.at("operationGroupId"))
	return b.get(inProject + "/zones/" + zone + "/operations?filter=" + url.QueryEscape(filter))
}

// bulkFailed wants the summary first, and then the cause.
func (r reply) bulkFailed(code, words string) reply {
	r.t.Helper()
	r.failed("VM_MIN_COUNT_NOT_REACHED", "Requested minimum count")
	if r.at("error.errors.1.code") != code || !strings.Contains(r.at("error.errors.1.message"), words) {
		r.t.Errorf("%s: %s, want the cause %s with %q", r.call, r.body, code, words)
	}
	return r
}

func TestBulkCreateThatFailsSaysSoAsGoogleDoes(t *testing.T) {
	t.Parallel()
	b := sandbox(t, 1)
	b.reserve("two", 2, "").ok()
	b.reserve("rest", 16, "").ok()
	for code, properties := range map[string]string{"CONDITION_NOT_MET": into("two"), soldOut: ""} {
		op := b.create("vm", 4, properties).bulkFailed(code, "")
		const none = `{"createdVmCount":0,"failedToCreateVmCount":4,"status":"DONE","targetVmCount":4}`
		if op.at(statuses+zone) != none {
			t.Errorf("the operation is %s", op.body)
		}
		b.insertsOf(op, zone).has("items.#", "4", "items.3.error.errors.*.code", `["`+code+`"]`,
			"items.3.targetLink", "https://www.googleapis.com"+inZone+"/instances/vm-04", "items.3.error.errors.0.message", op.at("error.errors.1.message"))
		b.get(inZone+"/instances").has("items", "")
	}
	some := b.bulk(`"count":3,"minCount":1,"namePattern":"vm-#",`, into("two")).has(statuses+zone+".failedToCreateVmCount", "1")
	b.insertsOf(some, zone).has("items.*.error.errors.0.code", `[null,null,"CONDITION_NOT_MET"]`)

	b.post("/berth/v1/sandbox/faults", `{"method":"instances.bulkInsert","operationError":%q}`, soldOut).ok()
	b.insertsOf(b.create("hit", 2, "").bulkFailed(soldOut, ""), zone).has("items.1.targetLink", "https://www.googleapis.com"+inZone+"/instances/hit-02")
}

func TestBerthsClientPassesOverABulkCreatesSummary(t *testing.T) {
	t.Parallel()
	b := sandbox(t, 1)
	b.create("vm", 19, "").failed("VM_MIN_COUNT_NOT_REACHED", "Requested minimum count of 19 VMs could not be created")
	_, err := (&client.Client{URL: b.server.URL, HTTP: http.DefaultClient}).Operate(t.Context(), "POST", inZone+"/instances/bulkInsert",
		json.RawMessage(`{"count":19,"namePattern":"vm-##","instanceProperties":{"machineType":"`+a4x+`"}}`))
	if refusal := client.AsError(err); refusal == nil || refusal.Reason != soldOut {
		t.Errorf("Berth's own client reports %v", err)
	}
}

func TestRegionalBulkCreateKeepsToItsZones(t *testing.T) {
	t.Parallel()
	b := twoZones(t)
	bulk := func(count int, zones string) reply {
		const body = `{"count":%d,"namePattern":"vm-##","locationPolicy":{"targetShape":"ANY","zones":[{"zone":%q}]},"instanceProperties":{"machineType":%q}}`
		return b.post(inRegion+"/instances/bulkInsert", body, count, zones, a4x)
	}
	bulk(1, "zones/europe-west4-a").refused(400, "locationPolicy.zones")
	b.insertsOf(bulk(19, "zones/us-central1-b").bulkFailed(soldOut, "18 of the 19"), "us-central1-b").has("items.#", "19")
	bulk(18, "zones/us-central1-b").has(statuses+"us-central1-b.createdVmCount", "18")
	b.get(inZone+"/instances").has("items", "")
}

func TestBulkCreateOfARackGoesIntoTheWholeRack(t *testing.T) {
	t.Parallel()
	const spot = `"scheduling":{"provisioningModel":"SPOT"},`
	for name, properties := range map[string]string{"on demand": "", "reserved": into("r"), "spot": spot} {
		t.Run(name, func(t *testing.T) {
			b := sandbox(t, 2)
			if name == "reserved" {
				b.reserve("r", 36, "").ok()
			}
			b.launch("team-a", "first", properties).ok()
			b.create("job", 18, properties).ok()
			b.wantRacks("job", 18)
		})
	}
}

func TestBulkCreateLargerThanARackStaysInOneBlock(t *testing.T) {
	t.Parallel()
	b := sandbox(t, 4)
	b.reserve("r", 72, "").ok()
	b.create("first", 10, into("r")).ok()
	b.create("job", 30, into("r")).ok()
	b.wantRacks("job", 18, 12)
	if blocks := b.spread("job", "block"); len(blocks) != 1 {
		t.Errorf("the job lies %v to a block", blocks)
	}
}

// flex creates a flex-start instance that runs for two hours, and may wait for one.
func (b berth) flex(name string) reply {
	b.t.Helper()
	return b.launch("team-a", name, `"params":{"requestValidForDuration":{"seconds":3600}},
		"scheduling":{"provisioningModel":"FLEX_START","maxRunDuration":{"seconds":7200},"instanceTerminationAction":"DELETE"},`)
}

func (b berth) poll(op reply) reply {
	b.t.Helper()
	return b.get(inZone + "/operations/" + op.at("name"))
}

func TestFlexStartWaitsStartsAndEnds(t *testing.T) {
	t.Parallel()
	b := sandbox(t, 1)
	b.reserve("all", 18, `"deleteAtTime":"2027-01-01T00:10:00Z",`).ok()
	op := b.flex("vm").has("status", "RUNNING", "endTime", "")
	b.get(inZone+"/instances/vm").has("status", "PENDING", "id", op.at("targetId"))
	b.post(inZone+"/instances/vm/stop", "").refused(400, "it is PENDING")
	b.flex("vm").refused(409, "already exists")

	b.setClock("2027-01-01T02:09:59Z")
	const started = "2026-12-31T16:10:00.000-08:00"
	b.poll(op).has("status", "DONE", "endTime", started)
	b.get(inZone+"/instances/vm").has("status", "RUNNING", "lastStartTimestamp", started)
	b.setClock("2027-01-01T02:10:00Z")
	b.get(inZone+"/instances/vm").refused(404, "")
	b.flex("next").has("status", "DONE")
}

func TestFlexStartFailsWithNoRoomInTime(t *testing.T) {
	t.Parallel()
	cfg := server.Config{Sandbox: true, Clock: newYear, Fleet: fleetFile(t, 1), Data: t.TempDir()}
	b := start(t, cfg)
	b.reserve("all", 18, `"deleteAtTime":"2027-01-01T01:00:01Z",`).ok()
	late, withdrawn := b.flex("late"), b.flex("withdrawn")
	b.do("DELETE", inZone+"/instances/withdrawn", "").ok()
	b.poll(withdrawn).failed("CONDITION_NOT_MET", "deleted while it waited")
	b.launch("team-a", "vm", `"params":{"requestValidForDuration":{"seconds":999999}},`).refused(400, "requestValidForDuration")

	b.stop()
	cfg.Clock = newYear.Add(timeline.Day)
	b = start(t, cfg)
	b.poll(late).failed(soldOut, "No room came free")
	b.get(inZone+"/instances").has("items", "")
	b.audit()
}

func TestInstancesAndRequestsWaitInOneLine(t *testing.T) {
	t.Parallel()
	b := sandbox(t, 1)
	b.reserve("all", 18, "").ok()
	b.flex("first").ok()
	const request = `{"name":"second","planningStatus":"SUBMITTED","reservationMode":"CALENDAR","autoDeleteAutoCreatedReservations":true,
		"timeWindow":{"startTime":"2027-01-01T00:30:00Z","endTime":"2027-01-02T00:00:00Z"},
		"specificSkuProperties":{"totalCount":1,"instanceProperties":{"machineType":%q}}}`
	b.post(inZone+"/futureReservations?waitlist=true", request, a4x).ok()
	b.flex("third").ok()
	for i, want := range [][2]string{
		{`["RUNNING","PENDING"]`, "PENDING_APPROVAL"}, {`["RUNNING","PENDING"]`, "APPROVED"}, {`["RUNNING","RUNNING"]`, "APPROVED"},
	} {
		b.post(inZone+"/reservations/all/resize", `{"specificSkuCount":%d}`, 17-i).ok()
		b.get(inZone+"/instances").has("items.*.status", want[0])
		b.get(inZone+"/futureReservations/second").has("status.procurementStatus", want[1])
	}
}

func (b berth) policy(name, terms string) reply {
	b.t.Helper()
	return b.post(betaRegion+"/resourcePolicies", `{"name":%q,%s}`, name, terms)
}

func under(policy string) string { return `"resourcePolicies":["` + policy + `"],` }

const (
	oneRack  = `"groupPlacementPolicy":{"collocation":"COLLOCATED","maxDistance":1}`
	oneBlock = `"groupPlacementPolicy":{"collocation":"COLLOCATED","maxDistance":2}`
)

func TestPolicyKeepsInstancesWithinItsDistance(t *testing.T) {
	t.Parallel()
	for name, properties := range map[string]string{"on demand": "", "reserved": into("r"), "spot": `"scheduling":{"provisioningModel":"SPOT"},`} {
		t.Run(name, func(t *testing.T) {
			b := sandbox(t, 4)
			if name == "reserved" {
				b.reserve("r", 72, "").ok()
			}
			b.policy("rack", oneRack).ok()
			b.policy("block", oneBlock).ok()
			if b.create("x", 19, under("rack")+properties).at("error") == "" {
				t.Error("19 instances were promised one rack of 18")
			}
			b.create("near", 10, under("rack")+properties).ok()
			b.create("other", 5, properties).ok() // the tightest fit is beside them
			b.bulk(`"count":8,"minCount":1,"namePattern":"near-##",`, under("rack")+properties).ok()
			b.wantRacks("near", 13)
			if b.launch("team-a", "near-x", under("rack")+properties).at("error") == "" {
				t.Error("an instance left its policy's rack")
			}
			b.create("wide", 20, under("block")+properties).ok()
			b.bulk(`"count":20,"minCount":1,"namePattern":"wide-##",`, under("block")+properties).ok()
			if blocks := b.spread("wide", "block"); !slices.Equal(blocks, []int{36}) {
				t.Errorf("the instances lie %v to a block", blocks)
			}
		})
	}
}

func TestPolicyRefusalOffersAStartThatWorks(t *testing.T) {
	t.Parallel()
	b := sandbox(t, 2)
	b.policy("rack", oneRack).ok()
	b.reserve("a", 18, `"deleteAtTime":"2027-01-09T00:00:00Z",`).ok()
	b.reserve("b", 9, "").ok()
	b.post(inZone+"/reservations/a/resize", `{"specificSkuCount":"9"}`).ok()
	const reason = "Policy rack keeps its hosts in one sub-block, which has no room for more. 9 of the 18 a4x-highgpu-4g instances requested would fit. " +
		"The earliest start at which all would fit is 2027-01-09T00:00:00Z."
	b.create("vm", 18, under("rack")).bulkFailed(soldOut, reason)
	b.reserve("r", 18, `"resourcePolicies":{"p":"rack"},`).failed(soldOut, "fragmented: 9 of the 18")
	b.setClock("2027-01-09T00:00:00Z")
	b.create("vm", 18, under("rack")).ok()
}

func TestPolicyShapesAReservationAndStaysWhileNamed(t *testing.T) {
	t.Parallel()
	b := sandbox(t, 4)
	b.policy("nvl72", `"groupPlacementPolicy":{"collocation":"COLLOCATED","gpuTopology":"1x72"}`).ok()
	b.policy("block", oneBlock).ok()
	b.get(inProject+"/aggregated/resourcePolicies").has("items.regions/us-central1.resourcePolicies.*.name", `["block","nvl72"]`)
	b.get(betaRegion+"/resourcePolicies/block").has("status", "READY", "groupPlacementPolicy.maxDistance", "2")
	b.reserve("r", 19, `"resourcePolicies":{"p":"nvl72"},`).refused(400, "72 GPUs, which is 18 of these")
	b.reserve("r", 37, `"resourcePolicies":{"p":"block"},`).refused(400, "one block, and none in this zone has 37")

	b.reserve("r", 20, `"resourcePolicies":{"p":"projects/team-a/regions/us-central1/resourcePolicies/block"},`).ok()
	b.reserve("beside", 10, "").ok()
	b.post(inZone+"/reservations/r/resize", `{"specificSkuCount":27}`).failed(soldOut, "6 of the 7")
	b.post(inZone+"/reservations/r/resize", `{"specificSkuCount":26}`).ok()
	b.launch("team-a", "vm", into("r")).refused(400, "placement must match")
	b.launch("team-a", "vm", under("block")+into("r")).ok()

	b.do("PATCH", betaRegion+"/resourcePolicies/block", `{"groupPlacementPolicy":{"maxDistance":3}}`).refused(400, "cannot be changed")
	b.do("DELETE", inRegion+"/resourcePolicies/block", "").refused(400, "used by 'projects/team-a/zones/us-central1-a/reservations/r'")
	b.post(inZone+"/instances/vm/stop", "").ok()
	b.do("DELETE", inZone+"/reservations/r", "").ok()
	b.do("DELETE", inRegion+"/resourcePolicies/block", "").refused(400, "instances/vm")
	b.do("DELETE", inZone+"/instances/vm", "").ok()
	b.do("DELETE", inRegion+"/resourcePolicies/block", "").ok()
	b.launch("team-a", "vm", under("block")).refused(404, "resourcePolicies/block")
}

func TestPolicyThatCannotBeKeptIsRefused(t *testing.T) {
	t.Parallel()
	b := twoZones(t)
	for terms, words := range map[string]string{
		`"groupPlacementPolicy":{"collocation":"COLLOCATED","maxDistance":4}`:             "maxDistance",
		`"groupPlacementPolicy":{"collocation":"COLLOCATED","gpuTopology":"big"}`:         "such as 1x72",
		`"groupPlacementPolicy":{"maxDistance":1}`:                                        "needs the collocation",
		`"groupPlacementPolicy":{"collocation":"COLLOCATED","availabilityDomainCount":2}`: "cannot also spread",
		oneRack + `,"workloadPolicy":{"type":"HIGH_THROUGHPUT"}`:                          "not both",
	} {
		b.policy("p", terms).refused(400, words)
	}
	b.policy("spread", `"groupPlacementPolicy":{"availabilityDomainCount":2}`).ok()
	b.launch("team-a", "vm", under("spread")).refused(400, "does not spread")

	b.policy("pair", `"groupPlacementPolicy":{"collocation":"COLLOCATED","vmCount":2}`).ok()
	b.create("vm", 3, under("pair")).refused(400, "at most 2 instances")
	b.launch("team-a", "vm", under("pair")).ok()
	b.post(inProject+"/zones/us-central1-b/instances", `{%s"name":"far","machineType":%q}`, under("pair"), a4x).refused(400, "they run in zone "+zone)
}

func TestHealingKeepsAnInstanceInItsPolicysRack(t *testing.T) {
	t.Parallel()
	b := sandbox(t, 2)
	b.policy("rack", oneRack).ok()
	b.create("vm", 18, under("rack")).ok()
	b.post(fleetZone+"/fail", `{"hosts":["gpu001"]}`).ok()
	b.get(inZone+"/instances/vm-01").has("status", "REPAIRING")
	b.do("DELETE", inZone+"/instances/vm-18", "").ok()
	b.wantRacks("vm", 17)
}

func TestGooglesRulesOnInstances(t *testing.T) {
	t.Parallel()
	b := start(t, server.Config{Sandbox: true, Clock: newYear, Rules: "google"})
	const a4 = "a4-highgpu-8g"
	b.post(inZone+"/futureReservations", `{"name":"fr","reservationName":"r","reservationMode":"CALENDAR","planningStatus":"SUBMITTED","deploymentType":"DENSE",
		"specificReservationRequired":true,"autoDeleteAutoCreatedReservations":true,"timeWindow":{"startTime":"2027-01-06","endTime":"2027-01-09"},
		"specificSkuProperties":{"totalCount":2,"instanceProperties":{"machineType":%q}}}`, a4).ok()
	b.setClock("2027-01-06T00:00:00Z")
	launch := func(more string) reply {
		return b.post(inZone+"/instances", `{%s"name":"vm","machineType":%q}`, more, a4)
	}
	launch(into("r")).refused(400, "must be RESERVATION_BOUND")
	launch(under("missing")).refused(404, "resourcePolicies/missing")
	launch(into("r") + `"scheduling":{"provisioningModel":"RESERVATION_BOUND"},`).ok()
}

func TestAlphaIsServedUnderItsOwnLinks(t *testing.T) {
	t.Parallel()
	b := sandbox(t, 1)
	const alpha = "/compute/alpha/projects/team-a/zones/" + zone
	b.reserve("r", 1, sharedWith("team-b")).ok()
	b.get(alpha+"/reservations").has("items.0.selfLink", "https://www.googleapis.com"+alpha+"/reservations/r", "items.0.shareSettings.projects.#", "1")
	b.post(alpha+"/instances", `{"name":"vm","machineType":%q}`, a4x).ok()
	b.get(alpha+"/instances/vm").has("status", "RUNNING")
}

func TestCurrentAndCustomMachineTypesCanBeReserved(t *testing.T) {
	t.Parallel()
	b := start(t, server.Config{Sandbox: true})
	for name, cpus := range map[string]string{"c3-standard-176-lssd": "176", "e2-medium": "2", "h4d-highmem-192": "192", "n2-custom-6-12288": "6"} {
		b.get(inZone+"/machineTypes/"+name).has("guestCpus", cpus)
		b.post(inZone+"/reservations", `{"name":%q,"specificReservation":{"count":1,"instanceProperties":{"machineType":%[1]q}}}`, name).ok()
		b.post(inZone+"/instances", `{"name":%q,"machineType":%[1]q}`, name).ok()
		b.get(inZone+"/reservations/"+name).has("specificReservation.inUseCount", "1")
	}
	b.audit()
}
