package conformance

import "testing"

func TestGcloudBooksSlices(t *testing.T) {
	s := sandbox(t)
	const slice = " --machine-type=a4x-highgpu-1g "
	s.refuses("reservations create r --vm-count=2"+slice, "--slices=true")
	s.run("berth pools update " + a4x + " --slices=true")
	s.gcloud("reservations create r --vm-count=2 --require-specific-reservation" + slice)
	s.gcloud("instances create a b" + slice + target + "r")
	s.refuses("instances create c"+slice+target+"r", "does not have available resources")
	s.gcloud("reservations update r --vm-count=5")
	s.gcloud("reservations describe r").says("assuredCount: '5' count: '5' inUseCount: '2'", "machineType: a4x-highgpu-1g")
	s.gcloud("machine-types describe a4x-highgpu-1g").says("guestAcceleratorCount: 1 ", "guestCpus: 35 ")
	s.run("berth pools list --format='value(forSale)'").is("70")
}
