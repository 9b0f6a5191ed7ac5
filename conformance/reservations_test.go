package conformance

import "testing"

const (
	create  = "reservations create --machine-type=" + a4x + " "
	inBlock = " r --block-name=r-block-0001"
	inRack  = inBlock + " --sub-block-name=r-block-0001-subblock-0002"
	launch  = "instances create --machine-type=" + a4x + " "
	target  = " --reservation-affinity=specific --reservation="
)

func TestViewAReservationAndItsTopology(t *testing.T) {
	s := sandbox(t)
	s.gcloud(create + "r --vm-count=36 --require-specific-reservation --description='Two racks'").says(`Created \[\S+/reservations/r\]`)
	const secondRack = "r/reservationBlocks/r-block-0001/reservationSubBlocks/r-block-0001-subblock-0002"
	s.gcloud(launch + "a b" + target + secondRack).says(`a us-central1-a a4x-highgpu-4g [\d. ]+RUNNING b `)
	s.gcloud("reservations list").is("NAME IN_USE_COUNT COUNT ZONE SHARE_TYPE r 2 36 us-central1-a LOCAL")
	s.gcloud("reservations describe r").says("description: Two racks", "assuredCount: '36' count: '36' inUseCount: '2'", "serviceShareType: DISALLOW_ALL",
		"degradedBlockCount: 0 healthStatus: HEALTHY healthyBlockCount: 1 reservationBlockCount: 1", "status: READY")
	blocks := s.gcloud("reservations blocks list r")
	blocks.says("count: 36 ", "inUseCount: 2 ", "name: r-block-0001 ", "reservationSubBlockCount: 2 reservationSubBlockInUseCount: 1")
	const instance = `- instanceId: '\d+' physicalHostTopology: host: \S{32,34} subBlock: \S{32,34} projectId: '\d{12}' `
	fullView := s.gcloud("reservations blocks describe" + inBlock + " --full-view=BLOCK_VIEW_FULL")
	fullView.says(`block: '?[0-9a-f]{32}'? cluster: hall-1 instances: (` + instance + `){2}res`)
	racks := s.gcloud("reservations sub-blocks list" + inBlock + " --format='value(name,count,inUseCount)'")
	racks.is("r-block-0001-subblock-0001 18 0 r-block-0001-subblock-0002 18 2")
	rack := s.gcloud("instances describe a --format='value(resourceStatus.physicalHostTopology.subblock)'").stdout
	const healthy = "degradedHostCount: 0 degradedInfraCount: 0 healthStatus: HEALTHY healthyHostCount: 18 healthyInfraCount: 1"
	s.gcloud("reservations sub-blocks describe"+inRack).says("subBlock: '?"+squeeze(rack), healthy)
	s.refuses(create+"big --vm-count=37", "36 of the 37")
	s.refuses("reservations delete r", "is already being used by")
	s.gcloud("instances delete a b")
	s.gcloud("reservations delete r").says("Deleted")
	s.refuses("reservations describe r", "was not found")
}

func TestModifyAReservation(t *testing.T) {
	s := sandbox(t)
	number := func(id string) string {
		return squeeze(s.run("berth projects describe " + id + " --format='value(projectNumber)'").stdout)
	}
	const describe = "reservations describe r --format="
	s.gcloud(create + "r --vm-count=2 --share-setting=projects --share-with=team-b")
	s.gcloud("reservations update r --add-share-with=team-c,team-d --vm-count=20 --reservation-sharing-policy=ALLOW_ALL")
	s.gcloud("reservations update r --remove-share-with=" + number("team-b") + "," + number("team-d"))
	const sharing = "'value(specificReservation.count,reservationSharingPolicy.serviceShareType,shareSettings.projectMap.list())'"
	s.gcloud(describe + sharing).says(`^20 ALLOW_ALL ` + number("team-c") + `=\S+ \S+$`)
	s.gcloud("reservations update r --vm-count=1 --scheduling-type=INDEPENDENT --enable-emergent-maintenance --early-access-maintenance=WAVE1")
	s.gcloud(describe + "'value(specificReservation.count,schedulingType,enableEmergentMaintenance,earlyAccessMaintenance)'").is("1 INDEPENDENT True WAVE1")

	const beta = "/compute/beta/projects/" + project + "/zones/" + zone + "/reservations/r?paths="
	s.rest("PATCH", beta+"deleteAtTime", `{"name": "r", "deleteAtTime": "2027-03-01T00:00:00Z"}`)
	s.gcloud(describe + "'value(deleteAtTime)'").is("2027-03-01T00:00:00Z")
	s.rest("PATCH", beta+"deleteAtTime&paths=deleteAfterDuration", "")
	s.rest("PATCH", beta+"shareSettings.projectMap.team-e", `{"name": "r", "shareSetting": {"projectMap": {"team-e": {"projectId": "team-e"}}}}`)
	s.run("berth clock set 2027-04-01")
	s.gcloud(describe + "'value(deleteAtTime,shareSettings.projectMap.len())'").is("2")
	s.rest("PATCH", beta+"deleteAfterDuration.seconds", `{"name": "r", "deleteAfterDuration": {"seconds": "86400"}}`)
	const betaList = "CLOUDSDK_API_CLIENT_OVERRIDES_COMPUTE=beta gcloud compute reservations list"
	s.run(betaList + " --format='value(deleteAtTime,selfLink)'").says(`2027-04-02T00:00:00Z \S+/compute/beta/`)
	s.run("berth clock advance 1d")
	s.gcloud("reservations list").says("Listed 0 items")
}

func TestPoolsAppearInASandboxAndListsAreBatched(t *testing.T) {
	t.Parallel()
	s := serve(t, "--sandbox")
	const twoT4s = " --zone=us-west4-b --machine-type=n1-standard-8 --accelerator=type=nvidia-tesla-t4,count=2"
	s.gcloud("reservations create a" + twoT4s + " --vm-count=5 --local-ssd=size=375,interface=nvme")
	s.gcloud("reservations create b --zone=europe-west4-b --machine-type=n2-standard-4 --vm-count=1152")
	s.gcloud("instances create vm" + twoT4s + " --local-ssd=interface=nvme --maintenance-policy=TERMINATE")
	const use = " --format='value(name,specificReservation.inUseCount,specificReservation.count)'"
	s.gcloud("reservations list --zones=us-west4-b,europe-west4-b --sort-by=name" + use).is("a 1 5 b 0 1152")
	offered := s.gcloud("machine-types list --filter='name=a3-ultragpu-8g AND zone:us-west4' --format='value(zone,guestCpus)'")
	offered.is("us-west4-a 224 us-west4-b 224 us-west4-c 224")
	s.gcloud("accelerator-types describe nvidia-tesla-v100 --zone=us-west4-b").says("maximumCardsPerInstance: 8")
	s.gcloud("regions describe us-west4").says("zones: - .*us-west4-a")
}
