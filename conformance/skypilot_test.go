package conformance

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	v1 "google.golang.org/api/compute/v1"
)

// skyPilot makes the calls of SkyPilot's launch, and the checks that it makes on the replies.
type skyPilot struct {
	*session
	api *v1.Service
}

func (s skyPilot) succeeds(op *v1.Operation, err error) {
	s.t.Helper()
	if s.must(err); op.Status != "DONE" || op.Error != nil {
		s.t.Fatalf("operation %s is %s with %+v", op.OperationType, op.Status, op.Error)
	}
}

// usableSubnetwork returns one in the region whose network lets SSH in, or "".
func (s skyPilot) usableSubnetwork() string {
	s.t.Helper()
	subnetworks, err := s.api.Subnetworks.List(project, region).Do()
	s.must(err)
	for _, subnetwork := range subnetworks.Items {
		effective, err := s.api.Networks.GetEffectiveFirewalls(project, path.Base(subnetwork.Network)).Do()
		s.must(err)
		for _, rule := range effective.Firewalls {
			if rule.Direction == "INGRESS" && slices.Contains(rule.SourceRanges, "0.0.0.0/0") && slices.Contains(rule.Allowed[0].Ports, "22") {
				return subnetwork.SelfLink
			}
		}
	}
	return ""
}

// bootstrap makes a network of its own, unless one will do.
func (s skyPilot) bootstrap() string {
	s.t.Helper()
	if found := s.usableSubnetwork(); found != "" {
		return found
	}
	const network = "projects/" + project + "/global/networks/skypilot-vpc"
	s.succeeds(s.api.Networks.Insert(project, &v1.Network{
		Name: "skypilot-vpc", SelfLink: network, AutoCreateSubnetworks: true, Mtu: 1460, RoutingConfig: &v1.NetworkRoutingConfig{RoutingMode: "GLOBAL"},
	}).Do())
	s.succeeds(s.api.Firewalls.Insert(project, &v1.Firewall{
		Name: "skypilot-vpc-allow-ssh", Network: network, SelfLink: "projects/" + project + "/global/firewalls/skypilot-vpc-allow-ssh",
		Direction: "INGRESS", Priority: 65534, SourceRanges: []string{"0.0.0.0/0"}, Allowed: []*v1.FirewallAllowed{{IPProtocol: "tcp", Ports: []string{"22"}}},
	}).Do())
	return s.usableSubnetwork()
}

// launch creates a cluster of two in a zone, and returns the codes by which SkyPilot decides to try the next.
func (s skyPilot) launch(zone string) (codes []string) {
	s.t.Helper()
	disk := &v1.AttachedDiskInitializeParams{SourceImage: "projects/sky-dev/global/images/skypilot-gpu", DiskSizeGb: 256, DiskType: "pd-balanced"}
	op, err := s.api.Instances.BulkInsert(project, zone, &v1.BulkInsertInstanceResource{
		Count: 2, PerInstanceProperties: map[string]v1.BulkInsertInstanceResourcePerInstanceProperties{"sky-head": {}, "sky-worker": {}},
		InstanceProperties: &v1.InstanceProperties{
			MachineType: a4x, Labels: map[string]string{"ray-cluster-name": "sky"}, Scheduling: &v1.Scheduling{OnHostMaintenance: "TERMINATE"},
			Disks:             []*v1.AttachedDisk{{Boot: true, AutoDelete: true, Type: "PERSISTENT", InitializeParams: disk}},
			NetworkInterfaces: []*v1.NetworkInterface{{Subnetwork: s.bootstrap(), AccessConfigs: []*v1.AccessConfig{{Name: "External NAT", Type: "ONE_TO_ONE_NAT"}}}},
		},
	}).Do()
	s.must(err)
	op, err = s.api.ZoneOperations.Wait(project, zone, op.Name).Do()
	s.must(err)
	for _, e := range cmp.Or(op.Error, &v1.OperationError{}).Errors {
		codes = append(codes, e.Code)
	}
	return codes
}

func (s skyPilot) find(zone, labels string) []*v1.Instance {
	s.t.Helper()
	list, err := s.api.Instances.List(project, zone).Filter("(" + labels + ") AND ((status = PROVISIONING) OR (status = RUNNING))").Do()
	s.must(err)
	return list.Items
}

func TestSkyPilotLaunchesWithFailover(t *testing.T) {
	t.Parallel()
	const second, inCluster = "us-central1-b", "(labels.ray-cluster-name = sky)"
	s := skyPilot{session: serve(t, "--sandbox", "--rules=google")}
	var err error
	s.api, err = v1.NewService(t.Context(), s.endpoint("/compute/v1/")...)
	s.must(err)
	s.run("berth compute instances bulk create --project=team-b --name-pattern='n-####' --count=1151 --zone=" + zone + " --machine-type=" + a4x)

	if codes := s.launch(zone); !slices.Equal(codes, []string{"VM_MIN_COUNT_NOT_REACHED", "ZONE_RESOURCE_POOL_EXHAUSTED"}) || len(s.find(zone, inCluster)) > 0 {
		t.Fatalf("a zone with one host free gives %v, and keeps %d instances", codes, len(s.find(zone, inCluster)))
	}
	if codes := s.launch(second); codes != nil {
		t.Fatalf("the next zone gives %v", codes)
	}
	for _, node := range s.find(second, inCluster) {
		node.Labels["ray-node-type"], node.Tags.Items = strings.TrimPrefix(node.Name, "sky-"), append(node.Tags.Items, "sky")
		labels := &v1.InstancesSetLabelsRequest{Labels: node.Labels, LabelFingerprint: node.LabelFingerprint}
		s.succeeds(s.api.Instances.SetLabels(project, second, node.Name, labels).Do())
		s.succeeds(s.api.Instances.SetTags(project, second, node.Name, node.Tags).Do())
		s.succeeds(s.api.Disks.Resize(project, second, path.Base(node.Disks[0].Source), &v1.DisksResizeRequest{SizeGb: 512}).Do())
	}
	heads := s.find(second, inCluster+" AND (labels.ray-node-type = head)")
	if len(heads) != 1 {
		t.Fatalf("the cluster has %d heads", len(heads))
	}
	if nic := heads[0].NetworkInterfaces[0]; nic.NetworkIP == "" || nic.AccessConfigs[0].NatIP == "" || path.Base(nic.Network) != "skypilot-vpc" {
		t.Errorf("the head cannot be reached at %+v", nic)
	}
	// It opens a port by updating a rule, and knows by these words that it must create one.
	_, err = s.api.Firewalls.Get(project, "sky-ports").Do()
	if !regexp.MustCompile(`The resource 'projects/.*/global/firewalls/.*' was not found`).MatchString(fmt.Sprint(err)) {
		t.Errorf("a missing rule gives %v", err)
	}
	for _, node := range s.find(second, inCluster) {
		s.succeeds(s.api.Instances.Delete(project, second, node.Name).Do())
	}
	s.wantNone("instances", "disks")
}
