package conformance

import "testing"

func TestLoadWhatGcloudSavedAndReadItThroughTheProxy(t *testing.T) {
	t.Parallel()
	from, to := serve(t, "--demo", "--clock=2027-01-01"), serve(t, "--sandbox", "--clock=2027-01-01")
	from.dir = t.TempDir()
	to.dir = from.dir
	from.gcloud("reservations list --format=json > reservations.json")
	from.gcloud("reservations blocks list example-res2" + here + " > blocks.yaml")
	from.gcloud("reservations sub-blocks list" + degraded + " --format=json > sub-blocks.json")
	to.run("berth sandbox load sub-blocks.json blocks.yaml reservations.json").says("Loaded .*example-res1", "Loaded .*example-res2")
	for _, read := range []string{
		"reservations describe example-res2 --format='yaml(id,specificReservation,resourceStatus.healthInfo)'" + here,
		"reservations sub-blocks list" + degraded + " --format='yaml(name,count,inUseCount,healthInfo,physicalTopology)'",
	} {
		to.run(`unset CLOUDSDK_API_ENDPOINT_OVERRIDES_COMPUTE && eval "$(berth env --proxy)" && gcloud compute ` + read).is(from.gcloud(read).stdout)
	}
}
