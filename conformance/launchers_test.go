package conformance

import (
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
)

func TestGcloudRunsAWholeCluster(t *testing.T) {
	s := sandbox(t).with("CLOUDSDK_COMPUTE_REGION=us-central1")
	const managed, inZone = "instance-groups managed ", " --zone=" + zone
	s.gcloud("networks create net --subnet-mode=custom").says("net CUSTOM REGIONAL")
	s.gcloud("networks subnets create nodes --network=net --range=10.1.0.0/24").says("nodes us-central1 net 10.1.0.0/24")
	s.gcloud("firewall-rules create ssh --network=net --allow=tcp:22").says("ssh net INGRESS 1000 tcp:22")
	s.gcloud("resource-policies create group-placement rack --collocation=collocated --gpu-topology=1x72")
	s.gcloud("instance-templates create node --subnet=nodes --region=us-central1 --resource-policies=rack --machine-type=" + a4x + target + "r")
	s.gcloud(create + "r --vm-count=4 --require-specific-reservation --resource-policies=policy=rack")
	s.gcloud(managed + "create g --template=node --size=2" + inZone).says(`g us-central1-a zone g \d 2 node no`)
	s.gcloud(managed + "create-instance g --instance=named" + inZone)
	s.gcloud("instances create login --source-instance-template=node").says(`login us-central1-a a4x-highgpu-4g 10\.1\.0\.5 2\d\d\.\S+ RUNNING`)
	s.gcloud(managed + "resize g --size=4" + inZone)
	s.gcloud(managed + "list-errors g" + inZone).says("CONDITION_NOT_MET Specified reservation 'r' does not have available resources")

	s.gcloud("instances add-labels login --labels=role=login")
	s.gcloud("instances add-metadata login --metadata=k=v")
	s.gcloud("instances add-tags login --tags=ssh")
	s.gcloud("instances describe login --format='value(labels.role,metadata.items[0].value,tags.items[0])'").is("login v ssh")
	s.gcloud("disks list --format='value(name)' --filter=name=login").is("login")
	s.gcloud("instances delete login")
	s.gcloud(managed + "wait-until g --stable" + inZone)
	s.gcloud(managed + "delete-instances g --instances=named" + inZone).says("SUCCESS")
	s.gcloud(managed + "list-instances g --format='value(instanceStatus)'" + inZone).is("RUNNING RUNNING RUNNING")

	s.refuses("resource-policies delete rack", "is already being used by")
	for _, args := range []string{
		managed + "delete g" + inZone, "reservations delete r", "resource-policies delete rack",
		"firewall-rules delete ssh", "networks subnets delete nodes", "networks delete net",
	} {
		s.gcloud(args)
	}
	s.wantNothingLeft()
}

func (s *session) wantNothingLeft() {
	s.t.Helper()
	s.run("berth bookings list --format=json").is("[]")
	s.wantNone("instances", "instanceGroupManagers", "reservations", "resourcePolicies", "subnetworks", "routers", "addresses", "disks")
	for _, kind := range []string{"networks", "firewalls", "addresses"} {
		s.get(betaProject+"/global/"+kind, "fields", "items").is("{}")
	}
}

func (s *session) wantNone(kinds ...string) {
	s.t.Helper()
	for _, kind := range kinds {
		if listed := s.get(betaProject + "/aggregated/" + kind).stdout; strings.Contains(listed, `"`+kind+`":[`) {
			s.t.Errorf("%s are left: %s", kind, listed)
		}
	}
}

func TestTheLaunchersPageAndARegionalGroupWithGcloud(t *testing.T) {
	s := sandbox(t)
	if running := strings.Count(s.follow("sandbox/launchers.md").stdout, "RUNNING"); running != 18 {
		t.Errorf("the page's group has %d instances running", running)
	}
	const managed, inRegion = "instance-groups managed ", " --region=us-central1"
	s.gcloud(managed + "create wide --template=node --size=0 --target-distribution-shape=any-single-zone --instance-redistribution-type=none" + inRegion)
	s.gcloud(managed + "resize-requests create wide --resize-request=more --resize-by=55" + inRegion)
	s.gcloud(managed + "list --format='value(name,size,targetSize)' --sort-by=name").is("rack 18 18 wide 0 55")
	s.gcloud(managed + "resize-requests cancel wide --resize-requests=more" + inRegion)
	s.gcloud(managed + "resize-requests list wide --format='value(name,resizeBy,state)'" + inRegion).is("more 55 CANCELLED")
	s.run("CLOUDSDK_API_CLIENT_OVERRIDES_COMPUTE=alpha gcloud compute instance-templates list --format='value(name,selfLink)'").says("node .*/compute/alpha/")
}

func TestGcloudWaitsForAFlexStartInstanceAndChangesIt(t *testing.T) {
	s := sandbox(t)
	s.run("berth compute " + create + "all --vm-count=72 --require-specific-reservation --delete-after-duration=10m")
	const flex = " --provisioning-model=FLEX_START --request-valid-for-duration=1h --max-run-duration=2h --instance-termination-action=STOP" +
		" --reservation-affinity=none"
	// The clock moves once gcloud has begun to wait.
	const meanwhile = `until berth sandbox requests --format='value(method)' | grep -q Operations.wait || ! kill -0 $!; do sleep 0.1; done`
	s.run("gcloud compute " + launch + "vm" + flex + " & " + meanwhile + "; berth clock advance 10m; wait $!").says("vm us-central1-a .* RUNNING")
	s.gcloud("instances reset vm")
	s.gcloud("instances simulate-maintenance-event vm")
	s.refuses("instances set-machine-type vm --machine-type=c3-standard-4", "only while it is stopped")
	s.run("berth clock advance 2h")
	s.gcloud("instances set-machine-type vm --machine-type=c3-standard-4")
	s.gcloud("instances set-scheduling vm --provisioning-model=STANDARD --clear-max-run-duration --clear-instance-termination-action")
	s.gcloud("instances describe vm --format='value(status,machineType.basename(),scheduling.provisioningModel)'").is("TERMINATED c3-standard-4 STANDARD")
}

// resourcePattern finds the type and name of each resource of a module.
var resourcePattern = regexp.MustCompile(`(?m)^resource "(\w+)" "(\w+)"`)

func TestTerraformRunsAWholeCluster(t *testing.T) {
	module, err := os.ReadFile("testdata/cluster.tf")
	if err != nil {
		t.Fatal(err)
	}
	resources := resourcePattern.FindAllStringSubmatch(string(module), -1)
	s := sandbox(t).terraform("7.33.0")
	run := func(args string) result {
		t.Helper()
		return s.run(`unset ${!GOOGLE_*} && eval "$(berth env --proxy)" && terraform ` + args)
	}
	s.write("main.tf", string(module))
	run("init")
	run("apply -auto-approve -parallelism=20").says(fmt.Sprintf("%d added", len(resources)))
	s.get(betaZone+"/reservations/train", "fields", "specificReservation.inUseCount").says(`"3"`)
	run("plan -detailed-exitcode").says("No changes")

	s.write("terraform.tfvars", "round = 2\n")
	run("apply -auto-approve -parallelism=20").says("0 added, 5 changed, 0 destroyed")
	s.get(betaZone+"/reservations/train", "fields", "specificReservation.inUseCount").says(`"4"`)

	// With no state, importing everything must leave nothing to replace.
	var state struct {
		Resources []struct {
			Type, Name string
			Instances  []struct{ Attributes struct{ ID string } }
		}
	}
	s.must(json.Unmarshal([]byte(s.run("cat terraform.tfstate && rm terraform.tfstate").stdout), &state))
	imports := ""
	for _, r := range state.Resources {
		imports += fmt.Sprintf("import {\n to = %s.%s\n id = %q\n}\n", r.Type, r.Name, r.Instances[0].Attributes.ID)
	}
	s.write("imports.tf", imports)
	run("apply -auto-approve -parallelism=20").says(fmt.Sprintf(`%d imported, 0 added, \d changed, 0 destroyed`, len(resources)))
	run("plan -detailed-exitcode").says("No changes")

	run("destroy -auto-approve -parallelism=20").says(fmt.Sprintf("%d destroyed", len(resources)))
	s.wantNothingLeft()
	s.wantNone("instanceTemplates")
}
