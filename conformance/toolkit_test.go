package conformance

import (
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"testing"

	beta "google.golang.org/api/compute/v0.beta"
	"google.golang.org/api/googleapi"
)

// toolkit makes the calls of Cluster Toolkit's Slurm resume and suspend, and the checks that those make on the replies.
type toolkit struct {
	*session
	api *beta.Service
}

const (
	region       = "us-central1"
	nodeTemplate = "projects/" + project + "/global/instanceTemplates/node"
)

func newToolkit(t *testing.T) toolkit {
	s := sandbox(t)
	api, err := beta.NewService(t.Context(), s.endpoint("/compute/beta/")...)
	s.must(err)
	s.rest("POST", betaProject+"/global/instanceTemplates", `{"name":"node","properties":{"machineType":"`+a4x+`","labels":{"slurm_cluster_name":"c"},
		"disks":[{"boot":true,"initializeParams":{"diskType":"hyperdisk-balanced"}}],"networkInterfaces":[{"subnetwork":"nodes"}]}}`)
	return toolkit{s, api}
}

// done waits for an operation in whichever scope it has.
func (k toolkit) done(op *beta.Operation, err error) *beta.Operation {
	k.t.Helper()
	k.must(err)
	if op.Zone != "" {
		op, err = k.api.ZoneOperations.Wait(project, path.Base(op.Zone), op.Name).Do()
	} else {
		op, err = k.api.RegionOperations.Wait(project, path.Base(op.Region), op.Name).Do()
	}
	k.must(err)
	if op.Status != "DONE" {
		k.t.Fatalf("operation %s is %s", op.OperationType, op.Status)
	}
	return op
}

func (k toolkit) succeeds(op *beta.Operation, err error) {
	k.t.Helper()
	if op = k.done(op, err); op.Error != nil {
		k.t.Fatalf("operation %s failed: %s", op.OperationType, op.Error.Errors[0].Message)
	}
}

func nodeNames(first, count int) (names []string) {
	for i := range count {
		names = append(names, fmt.Sprint("c-n-", first+i))
	}
	return names
}

// resume creates nodes under a placement of their own, and returns those that it would mark down, by the codes of their errors.
func (k toolkit) resume(placement string, nodes []string, least int) map[string][]string {
	k.t.Helper()
	terms := &beta.ResourcePolicyGroupPlacementPolicy{Collocation: "COLLOCATED", GpuTopology: "1x72", NullFields: []string{"MaxDistance"}}
	op, err := k.api.ResourcePolicies.Insert(project, region, &beta.ResourcePolicy{Name: placement, Region: region, GroupPlacementPolicy: terms}).Do()
	if refusal, _ := errors.AsType[*googleapi.Error](err); refusal == nil || refusal.Errors[0].Reason != "alreadyExists" {
		k.succeeds(op, err)
	}
	body := &beta.BulkInsertInstanceResource{
		Count: int64(len(nodes)), MinCount: int64(least), SourceInstanceTemplate: nodeTemplate,
		PerInstanceProperties: map[string]beta.BulkInsertInstanceResourcePerInstanceProperties{},
		LocationPolicy:        &beta.LocationPolicy{TargetShape: "ANY_SINGLE_ZONE", Zones: []*beta.LocationPolicyZoneConfiguration{{Zone: "zones/" + zone}}},
		InstanceProperties: &beta.InstanceProperties{
			ResourcePolicies: []string{placement}, Scheduling: &beta.Scheduling{OnHostMaintenance: "TERMINATE", ProvisioningModel: "RESERVATION_BOUND"},
			ReservationAffinity: &beta.ReservationAffinity{
				ConsumeReservationType: "SPECIFIC_RESERVATION", Key: "compute.googleapis.com/reservation-name", Values: []string{"projects/" + project + "/reservations/r"},
			},
		},
	}
	for _, node := range nodes {
		body.PerInstanceProperties[node] = beta.BulkInsertInstanceResourcePerInstanceProperties{}
	}
	op = k.done(k.api.RegionInstances.BulkInsert(project, region, body).Do())
	if op.OperationType != "bulkInsert" || op.OperationGroupId == "" || op.InstancesBulkInsertOperationMetadata == nil {
		k.t.Fatalf("resume would crash on %+v", op)
	}
	down := map[string][]string{}
	for location, status := range op.InstancesBulkInsertOperationMetadata.PerLocationStatus {
		if status.TargetVmCount == status.CreatedVmCount {
			continue
		}
		const during = `(user eq "%s") AND (operationType eq "insert") AND (creationTimestamp > "%s") AND (creationTimestamp < "%s")`
		inserts, err := k.api.ZoneOperations.List(project, strings.TrimPrefix(location, "zones/")).Filter(fmt.Sprintf(during, op.User, op.StartTime, op.EndTime)).Do()
		k.must(err)
		for _, insert := range inserts.Items {
			if insert.OperationGroupId == op.OperationGroupId && insert.Error != nil {
				down[insert.Error.Errors[0].Code] = append(down[insert.Error.Errors[0].Code], path.Base(insert.TargetLink))
			}
		}
	}
	return down
}

// nodes returns the cluster's instances by name.
func (k toolkit) nodes() map[string]*beta.Instance {
	k.t.Helper()
	const fields = "items.zones.instances(name,zone,status,metadata,resourceStatus,networkInterfaces),nextPageToken"
	list, err := k.api.Instances.AggregatedList(project).Filter("labels.slurm_cluster_name=c AND name:c-*").Fields(fields).Do()
	k.must(err)
	found := map[string]*beta.Instance{}
	for _, scope := range list.Items {
		for _, in := range scope.Instances {
			found[in.Name] = in
		}
	}
	return found
}

func TestClusterToolkitResumesAndSuspendsJobsRackByRack(t *testing.T) {
	k := newToolkit(t)
	k.run("berth compute " + create + "r --vm-count=28 --require-specific-reservation --deployment-type=DENSE")
	if down := k.resume("c-managed-0", nodeNames(0, 8), 0); len(down) > 0 {
		t.Errorf("the first job lost %v", down)
	}
	if down := k.resume("c-managed-1", nodeNames(18, 18), 0); len(down) > 0 {
		t.Errorf("a job of a whole rack lost %v", down)
	}
	racks := map[string]int{}
	for _, node := range k.nodes() {
		racks[path.Dir(node.ResourceStatus.PhysicalHost)]++
	}
	if sizes := slices.Sorted(maps.Values(racks)); !slices.Equal(sizes, []int{8, 18}) {
		t.Errorf("the jobs lie %v to a rack", sizes)
	}
	// A job's nodes are all or nothing, and static ones are as many as fit.
	for least, want := range [][]string{nodeNames(10, 4), nodeNames(12, 2)} {
		if down := k.resume("c-managed-0", nodeNames(10, 4), least); len(down) != 1 || !slices.Equal(down["CONDITION_NOT_MET"], want) {
			t.Errorf("with minCount %d, resume marks down %v, want %v", least, down, want)
		}
	}
	for _, node := range k.nodes() {
		k.succeeds(k.api.Instances.Delete(project, path.Base(node.Zone), node.Name).Do())
	}
	k.succeeds(k.api.ResourcePolicies.Delete(project, region, "c-managed-0").Do())
	k.get(betaZone+"/reservations/r", "fields", "specificReservation.inUseCount").says(`"0"`)
}

func TestClusterToolkitResumesAndSuspendsFlexNodes(t *testing.T) {
	k := newToolkit(t)
	k.run("berth compute " + create + "all --vm-count=72 --require-specific-reservation --delete-after-duration=1h")
	terms := &beta.ResourcePolicyWorkloadPolicy{Type: "HIGH_THROUGHPUT", MaxTopologyDistance: "BLOCK"}
	k.succeeds(k.api.ResourcePolicies.Insert(project, region, &beta.ResourcePolicy{Name: "near", WorkloadPolicy: terms}).Do())
	zones := []*beta.DistributionPolicyZoneConfiguration{{Zone: "zones/" + zone}}
	k.succeeds(k.api.RegionInstanceGroupManagers.Insert(project, region, &beta.InstanceGroupManager{
		Name: "c-n-job-7", Versions: []*beta.InstanceGroupManagerVersion{{InstanceTemplate: nodeTemplate}}, ForceSendFields: []string{"TargetSize"},
		DistributionPolicy:      &beta.DistributionPolicy{TargetShape: "ANY_SINGLE_ZONE", Zones: zones},
		UpdatePolicy:            &beta.InstanceGroupManagerUpdatePolicy{InstanceRedistributionType: "NONE"},
		InstanceLifecyclePolicy: &beta.InstanceGroupManagerInstanceLifecyclePolicy{DefaultActionOnFailure: "DO_NOTHING"},
		ResourcePolicies:        &beta.InstanceGroupManagerResourcePolicies{WorkloadPolicy: "regions/" + region + "/resourcePolicies/near"},
	}).Do())
	k.rest("POST", betaProject+"/regions/"+region+"/instanceGroupManagers/c-n-job-7/resizeRequests",
		`{"name":"initial-resize","instances":[{"name":"c-n-0"},{"name":"c-n-1"}],"requested_run_duration":{"seconds":86400}}`)
	waiting, err := k.api.RegionInstanceGroupManagers.ListManagedInstances(project, region, "c-n-job-7").Do()
	k.must(err)
	if len(k.nodes()) > 0 || len(waiting.ManagedInstances) != 2 || waiting.ManagedInstances[1].CurrentAction != "CREATING" {
		t.Fatalf("before there is room, the nodes are %v and the group has %d", k.nodes(), len(waiting.ManagedInstances))
	}

	k.run("berth clock advance 1h")
	node := k.nodes()["c-n-1"]
	group := node.Metadata.Items[slices.IndexFunc(node.Metadata.Items, func(item *beta.MetadataItems) bool { return item.Key == "created-by" })].Value
	links := []string{"zones/" + path.Base(node.Zone) + "/instances/c-n-1", "zones/" + zone + "/instances/c-n-9"}
	suspend := &beta.RegionInstanceGroupManagersDeleteInstancesRequest{Instances: links, SkipInstancesOnValidationError: true}
	k.succeeds(k.api.RegionInstanceGroupManagers.DeleteInstances(project, region, path.Base(*group), suspend).Do())
	if left := k.nodes(); len(left) != 1 || left["c-n-0"].Status != "RUNNING" {
		t.Errorf("after suspending one node of two, there are %v", left)
	}
}

func TestTheAutoscalerLearnsFromAGroupWhyItCannotGrow(t *testing.T) {
	k := newToolkit(t)
	managers := k.api.InstanceGroupManagers
	k.succeeds(managers.Insert(project, zone, &beta.InstanceGroupManager{Name: "pool", InstanceTemplate: nodeTemplate, TargetSize: 70}).Do())
	k.succeeds(managers.CreateInstances(project, zone, "pool", &beta.InstanceGroupManagersCreateInstancesRequest{
		Instances: []*beta.PerInstanceConfig{{Name: "pool-a"}, {Name: "pool-b"}, {Name: "pool-c"}},
	}).Do())
	list, err := managers.ListManagedInstances(project, zone, "pool").Do()
	k.must(err)
	stuck := slices.DeleteFunc(list.ManagedInstances, func(m *beta.ManagedInstance) bool { return m.CurrentAction != "CREATING" })
	if len(stuck) != 1 || stuck[0].LastAttempt.Errors.Errors[0].Code != "ZONE_RESOURCE_POOL_EXHAUSTED" {
		t.Fatalf("73 nodes on 72 hosts leave %d being created", len(stuck))
	}
	giveUp := &beta.InstanceGroupManagersDeleteInstancesRequest{Instances: []string{stuck[0].Instance}, SkipInstancesOnValidationError: true}
	k.succeeds(managers.DeleteInstances(project, zone, "pool", giveUp).Do())
	k.get(betaZone+"/instanceGroupManagers/pool", "fields", "targetSize,status.isStable").is(`{"status":{"isStable":true},"targetSize":72}`)
}
