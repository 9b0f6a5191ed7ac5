package kube

import (
	"maps"
	"path"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/watch"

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
	s := &site{T: t, api: &fakeAPI{objects: map[string]*unstructured.Unstructured{}}}
	s.api.watches, s.api.fullLists = map[string]*watch.RaceFreeFakeWatcher{}, map[string]int{}
	s.cluster = Cluster{client: s.api, watcher: s.api, KueueConfig: "kueue-system/config"}
	s.schedule = scheduler.Schedule{Zone: "z-a", Time: time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC), Racks: map[string]*berthv1.Rack{}}
	for _, host := range []string{"n1", "n2", "n3"} {
		s.schedule.Racks[host] = &berthv1.Rack{Name: "rack 1", Block: "pod"}
		s.edit("nodes/"+host, `{}`)
	}
	s.edit("nodes/other", `{"status":{"allocatable":{"nvidia.com/gpu":"4"}}}`)
	s.edit("namespaces/p", `{}`)
	s.edit("namespaces/q", `{}`)
	return s
}

// atSite runs a story in which the informers can be waited for.
func atSite(t *testing.T, story func(s *site)) {
	synctest.Test(t, func(t *testing.T) { story(newSite(t)) })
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

// hold gives up those that the schedule had before, as Berth does.
func (s *site) hold(reservations ...scheduler.Reservation) {
	s.schedule.Releases = map[string]scheduler.Window{}
	for _, old := range s.schedule.Reservations {
		s.schedule.Releases[old.Key()] = old.Window
	}
	s.schedule.Reservations = reservations
}

// observe first lets the informers take in what the watches have been sent.
func (s *site) observe() *scheduler.Observation {
	s.Helper()
	synctest.Wait()
	seen, err := s.cluster.Observe(s.Context(), &s.schedule)
	if err != nil {
		s.Fatal(err)
	}
	return seen
}

// conditions returns only what is wrong with each of the zone's nodes.
func (s *site) conditions() map[string]scheduler.Node {
	all := map[string]scheduler.Node{}
	for name, n := range s.observe().Nodes {
		if s.schedule.Racks[name] != nil {
			all[name] = scheduler.Node{Trouble: n.Trouble, Closed: n.Closed}
		}
	}
	return all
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
	atSite(t, func(s *site) {
		s.hold(booked("a", "n1"), booked("b", "n3"))
		s.sync("update node/n1", "update node/n3")
		s.wantTaints("n1", forA, forP)
		wantEqual(s, s.labels("n1"), map[string]string{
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
		wantEqual(s, s.labels("n1")[nameKey], "b")

		s.hold()
		s.sync("update node/n1", "update node/n3")
		s.wantTaints("n1")
		if m := stored[node](s, "nodes/n1").Metadata; len(m.Labels)+len(m.Annotations) > 0 {
			s.Errorf("a freed node keeps %v and %v", m.Labels, m.Annotations)
		}
	})
}

func TestUpcomingHostsAndOngoingMaintenanceAreTainted(t *testing.T) {
	atSite(t, func(s *site) {
		next := booked("b", "n1", "n2")
		next.Started = false
		s.hold(booked("a", "n1"), next)
		s.schedule.Maintenance = []scheduler.Outage{{Ongoing: true, Hosts: []string{"n1", "n3"}}, {Hosts: []string{"n2"}}}
		s.sync("update node/n1", "update node/n2", "update node/n3")
		s.wantTaints("n1", "maintenance=:NoSchedule", forA, forP)
		s.wantTaints("n2", "upcoming=:NoSchedule")
		s.wantTaints("n3", "maintenance=:NoSchedule")
	})
}

func TestOthersLabelsAndTaintsAreLeftAlone(t *testing.T) {
	atSite(t, func(s *site) {
		s.edit("nodes/n1", `{"metadata":{"labels":{"team":"x","cloud.google.com/reservation-name":"theirs"}},
		"spec":{"taints":[{"key":"gpu","effect":"NoSchedule"},{"key":"cloud.google.com/reservation-name","effect":"NoExecute"}]}}`)
		s.edit("nodes/n2", `{"metadata":{"labels":{"k":"v"},"annotations":{"berth/marks":"{\"zone\":\"z-b\",\"labels\":[\"k\"]}"}}}`)
		s.hold(booked("a", "n1", "n2"))
		wantEqual(s, s.sync("update node/n1").Warnings, []string{
			"node n1 has cloud.google.com/reservation-name=theirs from someone else, which is left alone",
			"node n2 is marked for zone z-b, and is left alone",
		})
		s.hold()
		s.sync("update node/n1")
		wantEqual(s, s.labels("n1"), map[string]string{"team": "x", nameKey: "theirs"})
		wantEqual(s, s.labels("n2"), map[string]string{"k": "v"})
		s.wantTaints("n1", "gpu=:NoSchedule", "reservation-name=:NoExecute")
	})
}

func TestATaintAddedDuringAPassIsKept(t *testing.T) {
	atSite(t, func(s *site) {
		s.hold(booked("a", "n1"))
		s.observe()
		s.edit("nodes/n1", `{"spec":{"taints":[{"key":"late","effect":"NoSchedule"}]}}`)
		s.enforce(false, "update node/n1")
		s.wantTaints("n1", "late=:NoSchedule", forA, forP)
	})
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
	atSite(t, func(s *site) {
		s.api.kueue = kueueVersion.Version
		s.cluster.Namespaces = map[string][]string{"q": {"evals"}}
		queue := func() spec { return stored[object](s, "clusterqueues/berth.p.a").Spec }
		planned := booked("a")
		planned.Started, planned.Count = false, 1
		s.hold(planned)
		s.sync(createsOfA...)
		wantEqual(s, queue().StopPolicy, "Hold")
		wantEqual(s, stored[object](s, "resourceflavors/berth.p.a").Spec, spec{
			TopologyName: "berth.p.a",
			NodeLabels:   map[string]string{nameKey: "a", projectKey: "p"},
			Tolerations: []toleration{
				{nameKey, "Equal", "a", "NoSchedule"}, {projectKey, "Equal", "p", "NoSchedule"}, {"nvidia.com/gpu", "Exists", "", "NoSchedule"},
			},
		})

		started := booked("a", "n1", "n2")
		started.Consumers = []string{"q"}
		s.hold(started)
		s.sync("update node/n1", "update node/n2", "update clusterqueue/berth.p.a")
		wantEqual(s, queue().StopPolicy, "None")
		wantEqual(s, quotas(queue()), []string{"nvidia.com/gpu=8", "memory=2Gi"})
		wantEqual(s, queue().NamespaceSelector.MatchExpressions[0].Values, []string{"evals", "p"})

		s.hold()
		s.sync("update node/n1", "update node/n2",
			"delete clusterqueue/berth.p.a", "delete resourceflavor/berth.p.a", "delete topology/berth.p.a")
		wantEqual(s, slices.Sorted(maps.Keys(s.api.objects)), []string{"namespaces/p", "namespaces/q", "nodes/n1", "nodes/n2", "nodes/n3", "nodes/other"})
	})
}

func TestOthersKueueObjectsAreLeftAlone(t *testing.T) {
	atSite(t, func(s *site) {
		s.api.kueue = kueueVersion.Version
		s.edit("clusterqueues/theirs", `{"kind":"ClusterQueue"}`)
		s.edit("clusterqueues/berth.p.far", `{"kind":"ClusterQueue","metadata":{"labels":{"berth/zone":"z-b"}}}`)
		s.edit("clusterqueues/berth.p.a", `{"kind":"ClusterQueue"}`)
		s.hold(booked("a"))
		warnings := s.sync(createsOfA[:2]...).Warnings
		wantEqual(s, warnings, []string{"clusterqueue/berth.p.a was not made for zone z-a, and is left alone"})
	})
}

func TestADryRunNamesTheChangesAndMakesNone(t *testing.T) {
	atSite(t, func(s *site) {
		s.api.kueue = kueueVersion.Version
		s.hold(booked("a", "n1"))
		changes := append([]string{"update node/n1"}, createsOfA...)
		s.observe()
		s.enforce(true, changes...)
		wantEqual(s, s.api.writes, nil)
		s.sync(changes...)
	})
}

func TestOneRefusalDoesNotStopTheRest(t *testing.T) {
	atSite(t, func(s *site) {
		s.api.kueue = kueueVersion.Version
		s.api.refuses = "nodes/n1"
		s.hold(booked("a", "n1", "n2"))
		s.observe()
		report := s.enforce(false, append([]string{"update node/n2"}, createsOfA...)...)
		wantEqual(s, report.Cause("p/a"), `update node/n1: nodes "n1" is forbidden: refused`)
		s.api.refuses = ""
		s.sync("update node/n1")
	})
}

func TestConditionsBecomeHealth(t *testing.T) {
	atSite(t, func(s *site) {
		s.cluster.Conditions = []string{"GpuUnhealthy"}
		for name, conditions := range map[string][]string{
			"n1": {`{"type":"Ready","status":"True"}`, `{"type":"DiskPressure","status":"True"}`, `{"type":"GpuUnhealthy","status":"False"}`},
			"n2": {`{"type":"Ready","status":"Unknown","reason":"NodeStatusUnknown"}`},
			"n3": {`{"type":"GpuUnhealthy","status":"True","reason":"Xid","message":"Xid 79"}`},
		} {
			s.edit("nodes/"+name, `{"status":{"conditions":[`+strings.Join(conditions, ",")+`]}}`)
		}
		wantEqual(s, s.conditions(), map[string]scheduler.Node{
			"n1": {},
			"n2": {Trouble: "Ready is Unknown, NodeStatusUnknown"},
			"n3": {Trouble: "GpuUnhealthy is True, Xid 79"},
		})
	})
}

func TestNodesAreHeldOnlyAsFarAheadAsNeeded(t *testing.T) {
	atSite(t, func(s *site) {
		s.cluster.HoldAhead = new(time.Hour)
		next := booked("a", "n1")
		next.Started, next.Start = false, s.schedule.Time.Add(40*time.Hour)
		s.hold(next)
		wantEqual(s, s.sync().Cause("p/a"), "")
		s.schedule.Time = next.Start.Add(-2 * time.Hour)
		s.sync()
		next.ClearAfter = new(2 * time.Hour)
		s.hold(next)
		s.sync("update node/n1")
		s.wantTaints("n1", "upcoming=:NoSchedule")
	})
}

func TestAClosedHostReopensAndOnlyACordonIsReadBack(t *testing.T) {
	atSite(t, func(s *site) {
		s.edit("nodes/n2", `{"spec":{"unschedulable":true}}`)
		s.schedule.Closed = map[string]bool{"n1": true, "n2": true}
		s.sync("update node/n1", "update node/n2")
		s.wantTaints("n1", "closed=:NoSchedule")
		s.schedule.Closed = nil
		want := map[string]scheduler.Node{"n1": {}, "n2": {Closed: "it is cordoned"}, "n3": {}}
		wantEqual(s, s.conditions(), want)
		s.sync("update node/n1", "update node/n2")
		s.wantTaints("n1")
		wantEqual(s, s.conditions(), want)
	})
}

func TestOthersMarksLeaveOnlyTheirBookingUnenforced(t *testing.T) {
	atSite(t, func(s *site) {
		s.edit("nodes/n1", `{"metadata":{"labels":{"cloud.google.com/reservation-name":"theirs"}}}`)
		s.edit("nodes/n2", `{"metadata":{"annotations":{"berth/marks":"{\"zone\":\"z-b\"}"}}}`)
		s.hold(booked("a", "n1"), booked("b", "n2"), booked("c", "n3"))
		report := s.sync("update node/n1", "update node/n3")
		wantEqual(s, []string{report.Cause("p/a"), report.Cause("p/b"), report.Cause("p/c")}, []string{
			"node n1 has cloud.google.com/reservation-name=theirs from someone else", "node n2 is marked for zone z-b", "",
		})
	})
}

func TestAQueueCoversAllThatItsNodesOffer(t *testing.T) {
	atSite(t, func(s *site) {
		s.api.kueue = kueueVersion.Version
		for _, host := range []string{"n1", "n2", "n3"} {
			s.edit("nodes/"+host, `{"status":{"allocatable":{"pods":"110","rdma/ib":"4","hugepages-2Mi":"1Gi","hugepages-1Gi":"0"}}}`)
		}
		s.hold(booked("a", "n1", "n2"))
		s.sync(append([]string{"update node/n1", "update node/n2"}, createsOfA...)...)
		queue := stored[object](s, "clusterqueues/berth.p.a").Spec
		wantEqual(s, quotas(queue), []string{"nvidia.com/gpu=8", "memory=2Gi", "hugepages-2Mi=2Gi", "rdma/ib=8"})
	})
}

func TestAFlavorKeepsTheTolerationsThatItWasMadeWith(t *testing.T) {
	atSite(t, func(s *site) {
		s.api.kueue = kueueVersion.Version
		s.hold(booked("a", "n1"))
		s.sync(append([]string{"update node/n1"}, createsOfA...)...)
		s.edit("resourceflavors/berth.p.a", `{"spec":{"tolerations":[{"key":"cloud.google.com/reservation-name","value":"a"}]}}`)
		wantEqual(s, s.sync().Warnings, nil)
		s.edit("nodes/n1", `{"spec":{"taints":[{"key":"nvidia.com/gpu","effect":"NoSchedule"}]}}`)
		wantEqual(s, s.sync("update node/n1").Warnings, []string{
			"Kueue does not let resourceflavor/berth.p.a gain a toleration of nvidia.com/gpu, so its jobs must bring their own",
		})
	})
}

func TestAnOldKueueIsReported(t *testing.T) {
	atSite(t, func(s *site) {
		wantEqual(s, s.sync().Warnings, nil)
		s.api.kueue = "v1beta1"
		wantEqual(s, s.sync().Warnings, []string{
			"Kueue is too old to serve kueue.x-k8s.io/v1beta2, so reservations get no queues; upgrade it to 0.15 or later",
		})
	})
}

func TestDaemonSetsThatAreShutOutAreNamed(t *testing.T) {
	atSite(t, func(s *site) {
		for name, spec := range map[string]string{
			"plain":     `{}`,
			"half":      `{"tolerations":[{"key":"cloud.google.com/reservation-name","operator":"Exists"}]}`,
			"tolerant":  `{"tolerations":[{"operator":"Exists"}]}`,
			"elsewhere": `{"nodeSelector":{"role":"storage"}}`,
			"averse": `{"affinity":{"nodeAffinity":{"requiredDuringSchedulingIgnoredDuringExecution":
			{"nodeSelectorTerms":[{"matchExpressions":[{"key":"role","operator":"Exists"}]}]}}}}`,
		} {
			s.edit("daemonsets/ops/"+name, `{"spec":{"template":{"spec":`+spec+`}}}`)
		}
		wantEqual(s, s.sync().Warnings, nil)
		s.hold(booked("a", "n1"))
		const shutOut = " can start no pod on some of its nodes until it tolerates "
		wantEqual(s, s.sync("update node/n1").Warnings, []string{
			"DaemonSet ops/half" + shutOut + projectKey, "DaemonSet ops/plain" + shutOut + nameKey + ", " + projectKey,
		})
	})
}

func TestAnAccessListThatCannotBeWrittenFailsOnlyWhatItLacks(t *testing.T) {
	atSite(t, func(s *site) {
		const key = "validatingadmissionpolicybindings/berth"
		s.edit("validatingadmissionpolicies/berth", `{}`)
		s.edit(key, `{"metadata":{"annotations":{"access.berth/z-b":"theirs"}},"spec":{"paramRef":{"name":"berth"}}}`)
		s.schedule.Closed = map[string]bool{"n3": true}
		s.hold(booked("a", "n1"))
		s.sync("update node/n1", "update node/n3", "update validatingadmissionpolicybinding/berth")
		lists := stored[binding](s, key).Metadata.Annotations
		_, afterGPUs, _ := strings.Cut(lists["access.berth/z-a"], "\n")
		wantEqual(s, []string{afterGPUs, lists["access.berth/z-b"]}, []string{"reservation=p/a namespace=p node=n1\nheld node=n3\n", "theirs"})
		s.api.refuses = key
		s.hold(booked("a", "n1"), booked("b", "n2"))
		report := s.enforce(false, "update node/n2")
		wantEqual(s, []bool{report.Cause("p/a") != "", report.Cause("p/b") != ""}, []bool{false, true})
	})
}
