package kube

import (
	"maps"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/berth/berth/internal/scheduler"
	"github.com/berth/berth/internal/wire/berthv1"
)

// site is a zone of the hosts n1 to n3, and a cluster that has them.
type site struct {
	*testing.T
	api      *fakeAPI
	cluster  Cluster
	schedule scheduler.Schedule
}

func newSite(t *testing.T) *site {
	s := &site{T: t, api: &fakeAPI{objects: map[string]*unstructured.Unstructured{}, noKueue: true}}
	s.cluster = Cluster{client: s.api}
	s.schedule = scheduler.Schedule{Zone: "z-a", Racks: map[string]*berthv1.Rack{}}
	for _, host := range []string{"n1", "n2", "n3"} {
		s.schedule.Racks[host] = &berthv1.Rack{Name: "rack 1", Block: "pod"}
		s.edit("nodes/"+host, `{}`)
	}
	return s
}

func newKueueSite(t *testing.T) *site {
	s := newSite(t)
	s.api.noKueue = false
	return s
}

// edit changes an object as someone else would.
func (s *site) edit(key, patch string) {
	if err := s.api.merge(key, []byte(patch)); err != nil {
		s.Fatal(err)
	}
}

// booked returns a started reservation of project p.
func booked(name string, hosts ...string) scheduler.Reservation {
	r := scheduler.Reservation{
		Assignment: berthv1.Assignment{Project: "p", Name: name, Started: true, Count: len(hosts), GPUs: 4, MemoryMB: 1024},
		Hosts:      map[string]berthv1.AssignmentPart{},
	}
	for _, host := range hosts {
		r.Hosts[host] = berthv1.AssignmentPart{Block: "b1", SubBlock: "s1"}
	}
	return r
}

func (s *site) hold(reservations ...scheduler.Reservation) { s.schedule.Reservations = reservations }

func (s *site) observe() map[string]scheduler.Node {
	nodes, err := s.cluster.Observe(s.Context())
	if err != nil {
		s.Fatal(err)
	}
	return nodes
}

func (s *site) enforce(dryRun bool, want ...string) *scheduler.Report {
	s.Helper()
	s.api.writes = nil
	report := &scheduler.Report{DryRun: dryRun}
	err := s.cluster.Enforce(s.Context(), &s.schedule, report)
	var got []string
	for _, c := range report.Changes {
		got = append(got, c.Action+" "+c.Object)
	}
	if err != nil || !slices.Equal(got, want) {
		s.Fatalf("the changes are %q, %v; want %q", got, err, want)
	}
	return report
}

// sync wants one pass to make these changes, and the next to try none.
func (s *site) sync(want ...string) *scheduler.Report {
	s.Helper()
	s.observe()
	report := s.enforce(false, want...)
	s.observe()
	s.enforce(false)
	wantEqual(s, s.api.writes, nil)
	return report
}

func stored[T any](s *site, key string) T {
	s.Helper()
	if s.api.objects[key] == nil {
		s.Fatalf("there is no %s", key)
	}
	v, err := typed[T](s.api.objects[key])
	if err != nil {
		s.Fatal(err)
	}
	return v
}

func (s *site) labels(name string) map[string]string {
	return stored[node](s, "nodes/"+name).Metadata.Labels
}

// wantTaints takes each as KEY=VALUE:EFFECT, in order, with only the last part of the key.
func (s *site) wantTaints(name string, want ...string) {
	s.Helper()
	var got []string
	for _, t := range stored[node](s, "nodes/"+name).Spec.Taints {
		got = append(got, path.Base(t.Key)+"="+t.Value+":"+t.Effect)
	}
	slices.Sort(got)
	wantEqual(s, got, want)
}

func wantEqual[T any](t testing.TB, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

const forA, forB, forP = "reservation-name=a:NoSchedule", "reservation-name=b:NoSchedule", "reservation-project=p:NoSchedule"

func TestNodesAreMarkedTradedAndFreed(t *testing.T) {
	s := newSite(t)
	s.hold(booked("a", "n1"), booked("b", "n3"))
	s.sync("update node/n1", "update node/n3")
	s.wantTaints("n1", forA, forP)
	wantEqual(t, s.labels("n1"), map[string]string{
		"cloud.google.com/reservation-name":      "a",
		"cloud.google.com/reservation-project":   "p",
		"cloud.google.com/reservation-zone":      "z-a",
		"cloud.google.com/reservation-affinity":  "specific",
		"cloud.google.com/reservation-blocks":    "b1",
		"cloud.google.com/reservation-subblocks": "s1",
		"cloud.google.com/gce-topology-block":    "pod",
		"cloud.google.com/gce-topology-subblock": "rack1-de73700080",
	})

	s.hold(booked("a", "n3"), booked("b", "n1"))
	s.sync("update node/n1", "update node/n3")
	s.wantTaints("n1", forB, forP)
	s.wantTaints("n3", forA, forP)
	wantEqual(t, s.labels("n1")[nameKey], "b")

	s.hold()
	s.sync("update node/n1", "update node/n3")
	s.wantTaints("n1")
	if m := stored[node](s, "nodes/n1").Metadata; len(m.Labels)+len(m.Annotations) > 0 {
		t.Errorf("a freed node keeps %v and %v", m.Labels, m.Annotations)
	}
}

func TestUpcomingHostsAndOngoingMaintenanceAreTainted(t *testing.T) {
	s := newSite(t)
	next := booked("b", "n1", "n2")
	next.Started = false
	s.hold(booked("a", "n1"), next)
	s.schedule.Maintenance = []scheduler.Outage{{Ongoing: true, Hosts: []string{"n1", "n3"}}, {Hosts: []string{"n2"}}}
	s.sync("update node/n1", "update node/n2", "update node/n3")
	s.wantTaints("n1", "maintenance=:NoSchedule", forA, forP)
	s.wantTaints("n2", "upcoming=:NoSchedule")
	s.wantTaints("n3", "maintenance=:NoSchedule")
}

func TestOthersLabelsAndTaintsAreLeftAlone(t *testing.T) {
	s := newSite(t)
	s.edit("nodes/n1", `{"metadata":{"labels":{"team":"x","cloud.google.com/reservation-name":"theirs"}},
		"spec":{"taints":[{"key":"gpu","effect":"NoSchedule"},{"key":"cloud.google.com/reservation-name","effect":"NoExecute"}]}}`)
	s.edit("nodes/n2", `{"metadata":{"labels":{"k":"v"},"annotations":{"berth/marks":"{\"zone\":\"z-b\",\"labels\":[\"k\"]}"}}}`)
	s.hold(booked("a", "n1", "n2"))
	wantEqual(t, s.sync("update node/n1").Warnings, []string{
		"node n1 has cloud.google.com/reservation-name=theirs from someone else, which is left alone",
		"node n2 is marked for zone z-b, and is left alone",
	})
	s.hold()
	s.sync("update node/n1")
	wantEqual(t, s.labels("n1"), map[string]string{"team": "x", nameKey: "theirs"})
	wantEqual(t, s.labels("n2"), map[string]string{"k": "v"})
	s.wantTaints("n1", "gpu=:NoSchedule", "reservation-name=:NoExecute")
}

func TestATaintAddedDuringAPassIsKept(t *testing.T) {
	s := newSite(t)
	s.hold(booked("a", "n1"))
	s.observe()
	s.edit("nodes/n1", `{"spec":{"taints":[{"key":"late","effect":"NoSchedule"}]}}`)
	s.enforce(false, "update node/n1")
	s.wantTaints("n1", "late=:NoSchedule", forA, forP)
}

var createsOfA = []string{"create topology/berth.p.a", "create resourceflavor/berth.p.a", "create clusterqueue/berth.p.a"}

// quotas returns a queue's, as NAME=QUANTITY.
func quotas(queue spec) (all []string) {
	for _, q := range queue.ResourceGroups[0].Flavors[0].Resources {
		all = append(all, q.Name+"="+q.NominalQuota.String())
	}
	return all
}

func TestAQueueIsHeldOpenedResizedAndDrained(t *testing.T) {
	s := newKueueSite(t)
	s.cluster.Namespaces = map[string][]string{"q": {"evals"}}
	queue := func() spec { return stored[object](s, "clusterqueues/berth.p.a").Spec }
	planned := booked("a")
	planned.Started, planned.Count = false, 1
	s.hold(planned)
	s.sync(createsOfA...)
	wantEqual(t, queue().StopPolicy, "Hold")
	wantEqual(t, stored[object](s, "resourceflavors/berth.p.a").Spec, spec{
		TopologyName: "berth.p.a",
		NodeLabels:   map[string]string{nameKey: "a", projectKey: "p"},
		Tolerations:  []toleration{{nameKey, "Equal", "a", "NoSchedule"}, {projectKey, "Equal", "p", "NoSchedule"}},
	})

	started := booked("a", "n1", "n2")
	started.Consumers = []string{"q"}
	s.hold(started)
	s.sync("update node/n1", "update node/n2", "update clusterqueue/berth.p.a")
	wantEqual(t, queue().StopPolicy, "None")
	wantEqual(t, quotas(queue()), []string{"nvidia.com/gpu=8", "memory=2Gi"})
	wantEqual(t, queue().NamespaceSelector.MatchExpressions[0].Values, []string{"evals", "p"})

	s.hold()
	s.sync("update node/n1", "update node/n2",
		"delete clusterqueue/berth.p.a", "delete resourceflavor/berth.p.a", "delete topology/berth.p.a")
	wantEqual(t, slices.Sorted(maps.Keys(s.api.objects)), []string{"nodes/n1", "nodes/n2", "nodes/n3"})
}

func TestOthersKueueObjectsAreLeftAlone(t *testing.T) {
	s := newKueueSite(t)
	s.edit("clusterqueues/theirs", `{"kind":"ClusterQueue"}`)
	s.edit("clusterqueues/berth.p.far", `{"kind":"ClusterQueue","metadata":{"labels":{"berth/zone":"z-b"}}}`)
	s.edit("clusterqueues/berth.p.a", `{"kind":"ClusterQueue"}`)
	s.hold(booked("a"))
	warnings := s.sync(createsOfA[:2]...).Warnings
	wantEqual(t, warnings, []string{"clusterqueue/berth.p.a was not made for zone z-a, and is left alone"})
}

func TestADryRunNamesTheChangesAndMakesNone(t *testing.T) {
	s := newKueueSite(t)
	s.hold(booked("a", "n1"))
	changes := append([]string{"update node/n1"}, createsOfA...)
	s.observe()
	s.enforce(true, changes...)
	wantEqual(t, s.api.writes, nil)
	s.sync(changes...)
}

func TestOneRefusalDoesNotStopTheRest(t *testing.T) {
	s := newKueueSite(t)
	s.api.refuses = "nodes/n1"
	s.hold(booked("a", "n1", "n2"))
	s.observe()
	s.enforce(false, append([]string{"update node/n2"}, createsOfA...)...)
	s.api.refuses = ""
	s.sync("update node/n1")
}

func TestConditionsBecomeHealth(t *testing.T) {
	s := newSite(t)
	s.cluster.Conditions = []string{"GpuUnhealthy"}
	for name, conditions := range map[string][]string{
		"n1": {`{"type":"Ready","status":"True"}`, `{"type":"DiskPressure","status":"True"}`, `{"type":"GpuUnhealthy","status":"False"}`},
		"n2": {`{"type":"Ready","status":"Unknown","reason":"NodeStatusUnknown"}`},
		"n3": {`{"type":"GpuUnhealthy","status":"True","reason":"Xid","message":"Xid 79"}`},
	} {
		s.edit("nodes/"+name, `{"status":{"conditions":[`+strings.Join(conditions, ",")+`]}}`)
	}
	wantEqual(t, s.observe(), map[string]scheduler.Node{
		"n1": {},
		"n2": {Trouble: "Ready is Unknown, NodeStatusUnknown"},
		"n3": {Trouble: "GpuUnhealthy is True, Xid 79"},
	})
}
