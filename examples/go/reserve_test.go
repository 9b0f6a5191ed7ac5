// This example tests code that uses Google's library against Berth. Run it with 'go test'.
package example

import (
	"testing"
	"time"

	"google.golang.org/api/compute/v1"
	"google.golang.org/api/option"

	"github.com/berth/berth/berthtest"
)

func TestAFailedHostLowersTheAssuredCountUntilTheReservationExpires(t *testing.T) {
	const project, zone = "example-project", "us-central1-a"
	s := berthtest.Start(t)
	service, err := compute.NewService(t.Context(), option.WithHTTPClient(s.Client()))
	if err != nil {
		t.Fatal(err)
	}
	_, err = service.Reservations.Insert(project, zone, &compute.Reservation{
		Name: "train", DeploymentType: "DENSE", DeleteAfterDuration: &compute.Duration{Seconds: 3600},
		SpecificReservation: &compute.AllocationSpecificSKUReservation{
			Count: 18, InstanceProperties: &compute.AllocationSpecificSKUAllocationReservedInstanceProperties{MachineType: "a4x-highgpu-4g"},
		},
	}).Do()
	if err != nil {
		t.Fatal(err)
	}

	s.FailHosts(zone, s.HostsOf(project, zone, "train")[0].Name)
	if r, err := service.Reservations.Get(project, zone, "train").Do(); err != nil || r.SpecificReservation.AssuredCount != 17 {
		t.Errorf("after a failure: %+v, %v", r, err)
	}

	s.Advance(time.Hour)
	if _, err := service.Reservations.Get(project, zone, "train").Do(); err == nil {
		t.Error("the reservation outlived its delete time")
	}
}
