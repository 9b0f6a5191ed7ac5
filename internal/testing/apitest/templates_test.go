package apitest

import (
	"fmt"
	"strings"
	"testing"
)

// spotTemplate is what gcloud sends for --provisioning-model=SPOT --labels=team=a --metadata=k=v --tags=ssh.
const spotTemplate = `"scheduling":{"automaticRestart":false,"preemptible":true,"provisioningModel":"SPOT"},` +
	`"labels":{"team":"a"},"metadata":{"items":[{"key":"k","value":"v"}]},"tags":{"items":["ssh"]},`

func (b berth) makeTemplate(name, properties string) {
	b.t.Helper()
	b.post(inProject+"/global/instanceTemplates", `{"name":%q,"properties":{%s"machineType":%q}}`, name, properties, a4x).ok()
}

func TestAnInstancesFieldsMergeWithItsTemplates(t *testing.T) {
	t.Parallel()
	b := sandbox(t, 2)
	b.reserve("r", 8, "").ok()
	b.makeTemplate("spot", spotTemplate)
	b.makeTemplate("reserved", into("r"))
	const (
		model    = "scheduling.provisioningModel"
		runFor   = "scheduling.maxRunDuration.seconds"
		consumed = "resourceStatus.reservationConsumptionInfo.consumedReservation"
	)
	for i, c := range []struct {
		what, template, fields string
		want                   []string
	}{
		{
			"objects merge", "spot", `"labels":{"job":"b"},"scheduling":{"maxRunDuration":{"seconds":"3600"}}`,
			[]string{model, "SPOT", runFor, "3600", "labels", `{"job":"b","team":"a"}`},
		},
		{
			"lists are replaced", "spot", `"metadata":{"items":[{"key":"x","value":"y"}]},"tags":{"items":[]}`,
			[]string{"metadata.items.*.key", `["x"]`, "tags.items", ""},
		},
		{
			"a null clears", "spot", `"labels":{"team":null,"job":"b"},"scheduling":null`,
			[]string{model, "STANDARD", "labels", `{"job":"b"}`},
		},
		{
			"names may be in snake case", "spot", `"scheduling":{"max_run_duration":{"seconds":60}}`,
			[]string{model, "SPOT", runFor, "60"},
		},
		{
			"what Terraform sends for settings that are not made clears nothing", "spot",
			`"metadata":{},"tags":{},"scheduling":{"automaticRestart":false,"instanceTerminationAction":"","maxRunDuration":{"seconds":"3600"},
			"nodeAffinities":[null],"onHostMaintenance":"","preemptible":false,"provisioningModel":""}`,
			[]string{model, "SPOT", runFor, "3600", "metadata.items.*.key", `["k"]`, "tags.items", `["ssh"]`},
		},
		{
			"STANDARD overrules preemptible", "spot", `"scheduling":{"provisioningModel":"STANDARD"}`,
			[]string{model, "STANDARD", "scheduling.preemptible", "false"},
		},
		{
			"NO_RESERVATION overrules a name", "reserved", `"reservationAffinity":{"consumeReservationType":"NO_RESERVATION"}`,
			[]string{"reservationAffinity", `{"consumeReservationType":"NO_RESERVATION"}`, consumed, ""},
		},
		{
			"an empty affinity keeps the reservation", "reserved", `"reservationAffinity":{}`,
			[]string{consumed, "https://www.googleapis.com" + inZone + "/reservations/r"},
		},
	} {
		t.Run(c.what, func(t *testing.T) {
			b := berth{t, b.server, b.token}
			alone, inBulk := fmt.Sprint("alone", i), fmt.Sprint("bulk", i)
			b.post(inZone+"/instances?sourceInstanceTemplate="+c.template, `{"name":%q,%s}`, alone, c.fields).ok()
			const bulk = `{"perInstanceProperties":{%q:{}},"sourceInstanceTemplate":%q,"instanceProperties":{%s}}`
			b.post(inZone+"/instances/bulkInsert", bulk, inBulk, c.template, c.fields).ok()
			b.get(inZone + "/instances/" + alone).has(c.want...)
			b.get(inZone + "/instances/" + inBulk).has(c.want...)
		})
	}
	b.post(inZone+"/instances/bulkInsert", `{"perInstanceProperties":{"plain":{}},"sourceInstanceTemplate":"spot","instanceProperties":null}`).ok()
	b.get(inZone+"/instances/plain").has(model, "SPOT", "labels", `{"team":"a"}`)
}

func TestMergedLabelsKeepToTheLimit(t *testing.T) {
	t.Parallel()
	b := sandbox(t, 1)
	labels := make([]string, 1024)
	for i := range labels {
		labels[i] = fmt.Sprintf(`"k%d":"v"`, i)
	}
	b.makeTemplate("full", `"labels":{`+strings.Join(labels, ",")+`},`)
	const create = inZone + "/instances?sourceInstanceTemplate=full"
	b.post(create, `{"name":"vm","labels":{"more":"v"}}`).refused(400, "at most 1024 entries")
	b.post(create, `{"name":"vm","labels":{"k0":"other"}}`).ok()
}

func TestAGroupsLabelsMergeWithItsTemplates(t *testing.T) {
	t.Parallel()
	b := sandbox(t, 1)
	b.makeTemplate("spot", spotTemplate)
	const group = `{"name":"g","baseInstanceName":"g","instanceTemplate":"global/instanceTemplates/spot","targetSize":1,
		"allInstancesConfig":{"properties":{"labels":{"job":"b"}}}}`
	b.post(inZone+"/instanceGroupManagers", group).ok()
	b.get(inZone+"/instances").has("items.0.scheduling.provisioningModel", "SPOT", "items.0.labels", `{"job":"b","team":"a"}`)
}

func TestAReservationFromATemplateDropsNoPropertyInSilence(t *testing.T) {
	t.Parallel()
	b := sandbox(t, 1)
	b.makeTemplate("t", "")
	const (
		reservation = `{"name":"r","specificReservation":{"count":1,"sourceInstanceTemplate":"t","instanceProperties":{%s}}}`
		request     = `{"name":"fr","timeWindow":{"startTime":"2027-02-01","endTime":"2027-02-02"},
			"specificSkuProperties":{"totalCount":1,"sourceInstanceTemplate":"t","instanceProperties":{%s}}}`
	)
	for path, body := range map[string]string{"/reservations": reservation, "/futureReservations": request} {
		b.post(inZone+path, body, `"minCpuPlatform":"NVIDIA Grace"`).refused(400, "not both")
		b.post(inZone+path, body, `"localSsds":[{"interface":"NVME"}]`).refused(400, "not both")
		b.post(inZone+path, body, `"localSsds":[]`).ok()
	}
}
