package conformance

import "testing"

func TestInstancesConsumeAndRelease(t *testing.T) {
	s := sandbox(t)
	const inUse = "reservations list --format='value(name,specificReservation.inUseCount)'"
	s.gcloud(create + "auto --vm-count=2")
	s.gcloud(create + "r --vm-count=1 --require-specific-reservation --share-setting=projects --share-with=team-b")
	s.gcloud(launch + "any")
	s.gcloud(launch + "none --reservation-affinity=none")
	s.gcloud(launch + "spot --provisioning-model=SPOT")
	s.gcloud(launch + "guest --project=team-b" + target + "projects/" + project + "/reservations/r")
	s.refuses(launch+"late"+target+"r", "Specified reservation 'r' does not have available resources for the request.")
	s.gcloud(inUse).is("auto 1 r 1")
	s.gcloud("instances stop any none")
	s.gcloud("instances suspend guest --project=team-b")
	s.gcloud(inUse).is("auto 0 r 0")
	s.gcloud("instances start any")
	s.gcloud("instances resume guest --project=team-b")
	s.gcloud(inUse).is("auto 1 r 1")
	s.gcloud("instances list --zones=" + zone + " --filter='name~^[an] AND status=RUNNING' --format='value(name)'").is("any")
}

func TestTemplatesAndBulkCreate(t *testing.T) {
	s := sandbox(t)
	s.gcloud("instance-templates create t --machine-type=" + a4x).says("t a4x-highgpu-4g")
	s.gcloud("reservations create r --source-instance-template=t --vm-count=6")
	s.gcloud("instances create one --source-instance-template=t")
	zonal := s.gcloud("instances bulk create --name-pattern='z-#' --count=3 --zone=" + zone + " --machine-type=" + a4x)
	zonal.says("z-1 us-central1-a", "z-3 us-central1-a", "created: 3, failed: 0")
	s.gcloud("instances bulk create --predefined-names=p,q --region=us-central1 --source-instance-template=t").says("created: 2, failed: 0")
	s.gcloud("reservations list --format='value(specificReservation.inUseCount,specificReservation.sourceInstanceTemplate.basename())'").is("6 t")
	s.refuses("instances bulk create --name-pattern='n-##' --count=67 --zone="+zone+" --machine-type="+a4x, "66 of the 67")
	s.gcloud("instance-templates list --format='value(name)'").is("t")
	s.gcloud("instance-templates delete t").says("Deleted")
}
