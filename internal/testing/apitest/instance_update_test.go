package apitest

import (
	"encoding/json"
	"testing"

	"github.com/berth/berth/internal/server"
	"github.com/berth/berth/internal/wire/gce"
)

const theVM = inZone + "/instances/vm"

func TestLabelsMetadataAndTagsEachHaveAFingerprint(t *testing.T) {
	t.Parallel()
	b := sandbox(t, 1)
	b.create("vm", 2, `"labels":{"a":"1"},`).ok()
	const vm = theVM + "-01"
	first := b.get(vm)
	for _, c := range []struct{ method, fingerprint, body, field, want string }{
		{"setLabels", "labelFingerprint", `{"labelFingerprint":%q,"labels":{"b":"2"}}`, "labels", `{"b":"2"}`},
		{"setMetadata", "metadata.fingerprint", `{"fingerprint":%q,"items":[{"key":"k","value":"v"}]}`, "metadata.items.0.value", "v"},
		{"setTags", "tags.fingerprint", `{"fingerprint":%q,"items":["ssh"]}`, "tags.items", `["ssh"]`},
	} {
		b.post(vm+"/"+c.method, c.body, "").refused(412, "ingerprint")
		// The other changes have not outdated this one's fingerprint.
		b.post(vm+"/"+c.method, c.body, first.at(c.fingerprint)).has("operationType", c.method)
		b.post(vm+"/"+c.method, c.body, first.at(c.fingerprint)).refused(412, "has changed since it was read")
		b.get(vm).has(c.field, c.want, "resourceStatus", first.at("resourceStatus"))
	}
	b.send("PUT", vm, first.body, nil).refused(412, "fingerprint")
	b.get(theVM+"-02").has("labels", `{"a":"1"}`, "tags.items", "")
}

func TestMachineChangesOnlyWhileStoppedAndDecidesWhatItConsumes(t *testing.T) {
	t.Parallel()
	b := start(t, server.Config{Sandbox: true})
	t.Cleanup(b.audit)
	const inUse = "items.*.specificReservation.inUseCount"
	for _, name := range []string{"a2-highgpu-1g", "a2-highgpu-2g"} {
		b.post(inZone+"/reservations", `{"name":%q,"specificReservation":{"count":1,"instanceProperties":{"machineType":%[1]q}}}`, name).ok()
	}
	b.post(inZone+"/instances", `{"name":"vm","machineType":"a2-highgpu-1g",
		"guestAccelerators":[{"acceleratorType":"nvidia-tesla-a100","acceleratorCount":1}]}`).ok()
	b.policy("p", `"groupPlacementPolicy":{"collocation":"COLLOCATED"}`).ok()
	for _, c := range []struct{ method, body, inUse string }{
		{"setMachineType", `{"machineType":"zones/us-central1-a/machineTypes/a2-highgpu-2g"}`, `["0","1"]`},
		{"setScheduling", `{"provisioningModel":"SPOT"}`, `["0","0"]`},
		{"setScheduling", `{}`, `["0","1"]`},
		{"setMinCpuPlatform", `{"minCpuPlatform":"Intel Cascade Lake"}`, `["0","0"]`},
		{"setMinCpuPlatform", `{"minCpuPlatform":"AUTOMATIC"}`, `["0","1"]`},
		{"addResourcePolicies", `{"resourcePolicies":["p"]}`, `["0","1"]`},
		{"removeResourcePolicies", `{"resourcePolicies":["regions/us-central1/resourcePolicies/p"]}`, `["0","1"]`},
	} {
		b.send("POST", theVM+"/"+c.method, c.body, nil).refused(400, "only while it is stopped")
		b.post(theVM+"/stop", "").ok()
		b.send("POST", theVM+"/"+c.method, c.body, nil).ok()
		b.post(theVM+"/start", "").ok()
		b.get(inZone+"/reservations").has(inUse, c.inUse)
	}
	b.post(theVM+"/setScheduling", `{"automaticRestart":false}`).ok()
	b.post(theVM+"/setMachineType", `{"machineType":"nonsense"}`).refused(400, "does not exist")
	b.post(theVM+"/setMachineResources", `{"guestAccelerators":[{"acceleratorType":"nvidia-l4","acceleratorCount":1}]}`).refused(400, "and no others")
	b.post(theVM+"/setServiceAccount", `{"email":"robot@example.com"}`).ok()
	b.get(theVM).has("serviceAccounts.0.email", "robot@example.com", "scheduling.automaticRestart", "false")
}

func TestUpdateRestartsOnlyIfAllowedAndWholeOrNotAtAll(t *testing.T) {
	t.Parallel()
	b := sandbox(t, 1)
	b.reserve("r", 1, "").ok()
	b.reserve("rest", 17, "").ok()
	b.launch("team-a", "vm", into("r")+`"disks":[{"boot":true}],"networkInterfaces":[{}],`).ok()
	put := func(query string, change func(*gce.Instance)) reply {
		in := new(gce.Instance)
		if err := json.Unmarshal([]byte(b.get(theVM).body), in); err != nil {
			t.Fatal(err)
		}
		change(in)
		body, _ := json.Marshal(in)
		return b.send("PUT", theVM+query, string(body), nil)
	}
	put("", func(in *gce.Instance) { in.Description, in.Labels = "d", map[string]string{"a": "b"} }).ok()
	before := b.get(theVM).has("description", "d", "labels.a", "b")
	put("", func(in *gce.Instance) { in.Disks = nil }).refused(400, "disks.source")
	put("?minimalAction=RESTART&mostDisruptiveAllowedAction=REFRESH", func(*gce.Instance) {}).refused(400, "minimalAction")

	const restart = "?mostDisruptiveAllowedAction=RESTART"
	leave := func(in *gce.Instance) {
		in.ReservationAffinity = &gce.ReservationAffinity{ConsumeReservationType: "NO_RESERVATION"}
	}
	put("", leave).refused(400, "only while it is stopped")
	put(restart, leave).failed(soldOut, "")
	if after := b.get(theVM); after.body != before.body {
		t.Errorf("a refused update has left %s", after.body)
	}
	b.do("DELETE", inZone+"/reservations/rest", "").ok()
	put(restart, leave).ok()
	b.get(theVM).has("status", "RUNNING", "networkInterfaces", before.at("networkInterfaces"))
	b.get(inZone+"/reservations/r").has("specificReservation.inUseCount", "0")
}

func TestResetAndSimulatedMaintenance(t *testing.T) {
	t.Parallel()
	b := sandbox(t, 1)
	b.reserve("r", 4, "").ok()
	for scheduling, want := range map[string][2]string{
		`"onHostMaintenance":"MIGRATE"`: {"RUNNING", ""},
		`"automaticRestart":true`:       {"RUNNING", "2026-12-31T16:00:00.000-08:00"},
		`"automaticRestart":false`:      {"TERMINATED", "2026-12-31T16:00:00.000-08:00"},
	} {
		b.launch("team-a", "vm", into("r")+`"scheduling":{`+scheduling+`},`).ok()
		b.post(theVM+"/reset", "").ok()
		b.post(theVM+"/simulateMaintenanceEvent?withExtendedNotifications=True", "").refused(400, "berth maintenance schedule")
		b.post(theVM+"/simulateMaintenanceEvent", "").ok()
		b.get(theVM).has("status", want[0], "lastStopTimestamp", want[1])
		if want[0] == "TERMINATED" {
			b.get(inZone+"/reservations/r").has("specificReservation.inUseCount", "0")
			b.post(theVM+"/reset", "").refused(400, "it is TERMINATED")
		}
		b.do("DELETE", theVM, "").ok()
	}
	b.get(inZone+"/reservations/r").has("specificReservation.assuredCount", "4")
}
