package conformance

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"

	apiv1 "cloud.google.com/go/compute/apiv1"
	"cloud.google.com/go/compute/apiv1/computepb"
	"golang.org/x/oauth2"
	beta "google.golang.org/api/compute/v0.beta"
	v1 "google.golang.org/api/compute/v1"
	"google.golang.org/api/googleapi"
	"google.golang.org/api/iterator"
	"google.golang.org/api/option"
)

// endpoint points one of Google's Go libraries at the server, with a token as a real program would have.
func (s *session) endpoint(path string) []option.ClientOption {
	token := oauth2.StaticTokenSource(&oauth2.Token{AccessToken: "sandbox"})
	return []option.ClientOption{option.WithEndpoint(s.url + path), option.WithHTTPClient(oauth2.NewClient(s.t.Context(), token))}
}

// calls counts the sandbox's calls to one of Google's methods.
func (s *session) calls(method string) int {
	s.t.Helper()
	return len(strings.Fields(s.run("berth sandbox requests --filter=method=compute." + method + " --format='value(verb)'").stdout))
}

func all[T any](s *session, next func() (T, error)) (items []T) {
	s.t.Helper()
	for {
		item, err := next()
		if errors.Is(err, iterator.Done) {
			return items
		}
		s.must(err)
		items = append(items, item)
	}
}

func TestGoCloudLibrary(t *testing.T) {
	s, ctx := sandbox(t), t.Context()
	reservations, err := apiv1.NewReservationsRESTClient(ctx, s.endpoint("")...)
	s.must(err)
	reserve := func(name string, count int64) error {
		op, err := reservations.Insert(ctx, &computepb.InsertReservationRequest{Project: project, Zone: zone, ReservationResource: &computepb.Reservation{
			Name: &name, SpecificReservation: &computepb.AllocationSpecificSKUReservation{
				Count: &count, InstanceProperties: &computepb.AllocationSpecificSKUAllocationReservedInstanceProperties{MachineType: new(a4x)},
			},
		}})
		s.must(err)
		return op.Wait(ctx)
	}
	s.run("berth sandbox inject --method=reservations.insert --polls=1")
	for i, count := range []int64{36, 1, 1, 1, 1} {
		s.must(reserve(fmt.Sprint("r", i), count))
	}
	if err := reserve("big", 33); err == nil || !strings.Contains(err.Error(), "32 of the 33") {
		t.Errorf("a reservation that cannot fit gave %v", err)
	}
	resize, err := reservations.Resize(ctx, &computepb.ResizeReservationRequest{Project: project, Zone: zone, Reservation: "r4",
		ReservationsResizeRequestResource: &computepb.ReservationsResizeRequest{SpecificSkuCount: new(int64(3))}})
	s.must(err)
	s.must(resize.Wait(ctx))

	listed := all(s, reservations.List(ctx, &computepb.ListReservationsRequest{Project: project, Zone: zone, MaxResults: new(uint32(2))}).Next)
	if len(listed) != 5 || listed[4].GetSpecificReservation().GetAssuredCount() != 3 || s.calls("reservations.list") != 3 {
		t.Errorf("listed %v", listed)
	}
	found := 0
	everywhere := &computepb.AggregatedListReservationsRequest{Project: project, MaxResults: new(uint32(2))}
	for _, scope := range all(s, reservations.AggregatedList(ctx, everywhere).Next) {
		found += len(scope.Value.GetReservations())
	}
	subBlocks, err := apiv1.NewReservationSubBlocksRESTClient(ctx, s.endpoint("")...)
	s.must(err)
	racks := all(s, subBlocks.List(ctx, &computepb.ListReservationSubBlocksRequest{
		Project: project, Zone: zone, ParentName: "reservations/r0/reservationBlocks/r0-block-0001", MaxResults: new(uint32(1)),
	}).Next)
	if found != 5 || len(racks) != 2 || racks[1].GetHealthInfo().GetHealthyHostCount() != 18 {
		t.Errorf("the aggregated list has %d, and the sub-blocks are %v", found, racks)
	}
	_, err = reservations.Get(ctx, &computepb.GetReservationRequest{Project: project, Zone: zone, Reservation: "big"})
	if refusal, ok := errors.AsType[*googleapi.Error](err); !ok || refusal.Code != http.StatusNotFound {
		t.Errorf("reading what was refused gave %v", err)
	}
}

func TestGoAPILibraryV1(t *testing.T) {
	s := sandbox(t)
	service, err := v1.NewService(t.Context(), s.endpoint("/compute/v1/")...)
	s.must(err)
	s.run("berth compute " + create + "r --vm-count=5 && berth sandbox inject --method=instances.bulkInsert --polls=2")
	five := &v1.BulkInsertInstanceResource{Count: 5, NamePattern: "vm-#", InstanceProperties: &v1.InstanceProperties{MachineType: a4x}}
	op, err := service.Instances.BulkInsert(project, zone, five).Do()
	for ; err == nil && op.Status != "DONE"; op, err = service.ZoneOperations.Wait(project, zone, op.Name).Do() {
		t.Log(op.Status)
	}
	s.must(err)
	var names []string
	s.must(service.Instances.List(project, zone).MaxResults(2).Pages(t.Context(), func(page *v1.InstanceList) error {
		for _, vm := range page.Items {
			names = append(names, vm.Name)
		}
		return nil
	}))
	r, err := service.Reservations.Get(project, zone, "r").Do()
	s.must(err)
	waits, pages := s.calls("zoneOperations.wait"), s.calls("instances.list")
	if got := fmt.Sprint(names, r.SpecificReservation.InUseCount, waits, pages); got != "[vm-1 vm-2 vm-3 vm-4 vm-5] 5 3 3" {
		t.Errorf("instances, use, waits and pages are %s", got)
	}
}

func TestGoAPILibraryBeta(t *testing.T) {
	s := sandbox(t)
	service, err := beta.NewService(t.Context(), s.endpoint("/compute/beta/")...)
	s.must(err)
	wait := func(op *beta.Operation, err error) {
		t.Helper()
		s.must(err)
		op, err = service.ZoneOperations.Wait(project, zone, op.Name).Do()
		if s.must(err); op.Status != "DONE" || op.Error != nil {
			t.Fatalf("%+v", op)
		}
	}
	for _, name := range []string{"a", "b", "c"} {
		wait(service.FutureReservations.Insert(project, zone, &beta.FutureReservation{
			Name: name, ReservationMode: "CALENDAR", PlanningStatus: "SUBMITTED",
			TimeWindow: &beta.FutureReservationTimeWindow{StartTime: "2027-02-01T00:00:00Z", Duration: &beta.Duration{Seconds: 86400}},
			SpecificSkuProperties: &beta.FutureReservationSpecificSKUProperties{
				TotalCount: 18, InstanceProperties: &beta.AllocationSpecificSKUAllocationReservedInstanceProperties{MachineType: a4x},
			},
		}).Do())
	}
	wait(service.FutureReservations.Cancel(project, zone, "b").Do())
	s.run("berth clock set 2027-02-01")
	wait(service.Reservations.Update(project, zone, "a", &beta.Reservation{
		ReservationSharingPolicy: &beta.AllocationReservationSharingPolicy{ServiceShareType: "ALLOW_ALL"},
	}).Paths("reservationSharingPolicy.serviceShareType").Do())
	var statuses []string
	s.must(service.FutureReservations.AggregatedList(project).MaxResults(1).Pages(t.Context(), func(page *beta.FutureReservationsAggregatedListResponse) error {
		for _, r := range page.Items["zones/"+zone].FutureReservations {
			statuses = append(statuses, r.Status.ProcurementStatus)
		}
		return nil
	}))
	block, err := service.ReservationBlocks.Get(project, zone, "a", "a-block-0001").Do()
	s.must(err)
	if got := fmt.Sprint(statuses, block.Resource.Count, s.calls("futureReservations.aggregatedList")); got != "[FULFILLED CANCELLED FULFILLED] 18 3" {
		t.Errorf("statuses, hosts and pages are %s", got)
	}
}

func TestPythonLibrary(t *testing.T) {
	s := sandbox(t)
	s.run("berth sandbox inject --method=reservations.insert --polls=2")
	s.run(`eval "$(berth env --proxy)" && python testdata/client.py`).is(`
		v1 waits: 3 pages: [['r0', 'r1'], ['r2']] long filter: ['r1'] missing: 404 batch: [1, 2, 3]
		beta waits: 0 pages: [['r0', 'r1'], ['r2']] long filter: ['r1'] missing: 404 batch: [1, 2, 3]`)
}
