package conformance

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"syscall"
	"testing"

	kueue "sigs.k8s.io/kueue/apis/kueue/v1beta2"
	strict "sigs.k8s.io/yaml"

	"github.com/berth/berth/internal/base/hostlist"
	"github.com/berth/berth/internal/testing/rig"
)

// An API server takes long to start, so these take turns on one. Namespaces outlast a turn, since no controller empties them.
func TestKubernetes(t *testing.T) {
	t.Parallel()
	cluster := startScheduledKubernetes(t)
	t.Run("WalkThrough", func(t *testing.T) { kubernetesWalkThrough(t, cluster.in(t)) })
	t.Run("FollowsBerth", func(t *testing.T) { kubernetesFollowsBerth(t, cluster.api) })
	t.Run("FirstRole", func(t *testing.T) { kubernetesStopsUnderTheFirstRole(t, cluster.in(t)) })
	t.Run("Delivers", func(t *testing.T) { kubernetesDelivers(t, cluster.in(t)) })
	t.Run("Lends", func(t *testing.T) { kubernetesLends(t, cluster.in(t)) })
	t.Run("SharesAHost", func(t *testing.T) { kubernetesSharesAHost(t, cluster.in(t)) })
	t.Run("AsSitesRunIt", func(t *testing.T) { kubernetesAsSitesRunIt(t, cluster.in(t)) })
}

const nodeManifest = `---
apiVersion: v1
kind: Node
metadata:
  name: node%03d
  labels:
    topology.kubernetes.io/zone: ` + zone + `
    node.kubernetes.io/instance-type: ` + a4x + `
    cloud.google.com/gce-topology-block: pod%d
    cloud.google.com/gce-topology-subblock: rack%d
status:
  conditions: [{type: Ready, status: "True"}]
`

// useKubernetes gives the cluster 72 nodes, labelled as GKE labels them. They and Kueue's definitions go when the test ends.
func (s *session) useKubernetes(cluster *rig.Kubernetes) {
	s.t.Helper()
	s.write("kubeconfig", cluster.Kubeconfig)
	s.with("KUBECONFIG=" + s.dir + "/kubeconfig")
	s.t.Cleanup(func() { s.run("kubectl delete --raw /api/v1/nodes && kubectl delete customresourcedefinitions --all") })
	var nodes strings.Builder
	for i := range 72 {
		fmt.Fprintf(&nodes, nodeManifest, i+1, i/36+1, i/18+1)
	}
	s.write("nodes", nodes.String())
	s.run("kubectl create --validate=false -f nodes")
}

// installKueue installs its definitions, from its Go module.
func (s *session) installKueue() {
	s.t.Helper()
	for _, plural := range []string{"topologies", "resourceflavors", "clusterqueues", "localqueues"} {
		s.run(fmt.Sprintf("kubectl create -f %s/config/components/crd/bases/kueue.x-k8s.io_%s.yaml", os.Getenv("KUEUE_MODULE"), plural))
	}
	rig.Eventually(s.t, "Kueue's kinds are served", func() bool {
		return s.try("kubectl get topologies,resourceflavors,clusterqueues,localqueues").err == nil
	})
}

// nodesOf wants the nodes that have both the labels and the taints of a reservation.
func (s *session) nodesOf(project, name, want string) {
	s.t.Helper()
	var got []string
	const key = "cloud.google.com/reservation-"
	for line := range strings.Lines(s.run("kubectl get nodes -l " + key + "project=" + project + "," + key + "name=" + name +
		` -o jsonpath='{range .items[*]}{.metadata.name} {range .spec.taints[*]}{.key}={.value}:{.effect} {end}{"\n"}{end}'`).stdout) {
		got = append(got, strings.Fields(line)[0])
		if !strings.Contains(line, key+"name="+name+":NoSchedule") || !strings.Contains(line, key+"project="+project+":NoSchedule") {
			s.t.Errorf("a taint is missing: %s", line)
		}
	}
	if hostlist.Compress(got) != want {
		s.t.Fatalf("%s/%s has %s, want %s", project, name, hostlist.Compress(got), want)
	}
}

func kubernetesWalkThrough(t *testing.T, k *busyKubernetes) {
	s, _ := production(t)
	s.useKubernetes(k.api)
	s.installKueue()
	for _, host := range []string{"node001", "node020"} {
		defer k.Finish(k.submit(outsiders, 4, "nodeName: "+host))
	}
	s.follow("operators/kubernetes.md").says("create clusterqueue/berth.team-a.train", "DELIVERED", "localqueue.kueue.x-k8s.io/train created")
	s.nodesOf("team-a", "train", "node[037-054]")
}

func kubernetesFollowsBerth(t *testing.T, cluster *rig.Kubernetes) {
	s, server := production(t, "--sandbox", "--clock=2027-01-01", "--fleet=../examples/fleet.csv")
	s.with("CLOUDSDK_COMPUTE_ZONE=" + zone).useKubernetes(cluster)
	s.run(`sed "s/admin-token/$(kubectl -n berth create token berth-sync)/" kubeconfig > narrow &&
		kubectl taint node node001 dedicated=gpu:NoSchedule && kubectl label node node072 cloud.google.com/reservation-name=theirs &&
		kubectl label node node002 cloud.google.com/gce-topology-block-`)
	const (
		kube      = "kubernetes --kubeconfig=narrow --tolerate=dedicated"
		snapshot  = "kubectl get nodes -o custom-columns=:.metadata.labels,:.metadata.annotations,:.spec.taints"
		allQueues = "kubectl get topologies,resourceflavors,clusterqueues -o name"
	)
	untouched := s.run(snapshot).stdout

	t.Log("two projects' reservations of one name stay apart")
	s.reserve("team-a", "r", 4, "--delete-after-duration=2d")
	s.reserve("team-b", "r", 2, "--delete-after-duration=2d --share-setting=projects --share-with=team-c")
	s.run("berth sync " + kube + " --dry-run").says(`update node/node001 .*\+label reservation-name=r`)
	s.run(snapshot).is(untouched)
	s.sync(kube)
	s.nodesOf("team-a", "r", "node[001-004]")
	s.nodesOf("team-b", "r", "node[005-006]")
	labels := s.run("kubectl get node node002 --show-labels")
	labels.says("gce-topology-block=pod1", "reservation-subblocks=r-block-0001-subblock-0001", "reservation-affinity=specific")

	t.Log("a node that is not ready is replaced, and what is removed by hand comes back")
	s.run(`kubectl patch node node003 --subresource=status -p '{"status":{"conditions":[{"type":"Ready","status":"Unknown","message":"Kubelet stopped."}]}}'`)
	s.sync(kube).says("report node003 DEGRADED")
	s.run("berth clock advance 5m")
	s.run("kubectl label node node001 cloud.google.com/reservation-name- && kubectl taint node node004 cloud.google.com/reservation-project-")
	s.sync(kube)
	s.nodesOf("team-a", "r", "node[001-002,004,007]")

	t.Log("Kueue's objects are applied once it is installed, and mended")
	s.installKueue()
	long := strings.Repeat("x", 63)
	s.run(`berth compute future-reservations create ` + long + ` --project=team-b --machine-type=` + a4x + ` --total-count=36 --reservation-mode=CALENDAR \
		--planning-status=SUBMITTED --auto-delete-auto-created-reservations --start-time=+1d --duration=1d
		echo '{"apiVersion":"kueue.x-k8s.io/v1beta2","kind":"ResourceFlavor","metadata":{"name":"theirs"}}' | kubectl create -f -`)
	s.sync(kube)
	const quotas = "kubectl get clusterqueues -o custom-columns=:.spec.stopPolicy,:.spec.resourceGroups[0].flavors[0].resources[0].nominalQuota"
	s.run(quotas).is("None 16 None 8 Hold 144")
	s.run(`kubectl patch clusterqueue berth.team-a.r --type=merge -p '{"spec":{"stopPolicy":"Hold"}}' && kubectl delete topology berth.team-b.r`)
	s.sync(kube).says("update clusterqueue/berth.team-a.r create topology/berth.team-b.r")
	decodeKueue(s, s.run("berth topology export --format=kueue --project=team-b --reservation=r --namespaces=team-c=one,two").stdout)

	t.Log("nothing is removed without Berth; at the end all of Berth's goes, and nothing else")
	server.Stop(syscall.SIGKILL)
	if s.try("berth sync "+kube+" --once").err == nil {
		t.Error("a pass without Berth succeeded")
	}
	s.nodesOf("team-b", "r", "node[005-006]")
	server.Restart()
	server.Ready()
	s.run("berth pools update " + a4x + " --lead-time=2d && berth maintenance schedule --hosts=node001 --start=now --end=+1h")
	s.sync(kube).says(`node/node001 \+taint maintenance`)
	s.run("kubectl get node node037 -o jsonpath='{.spec.taints[*].key}'").says("berth/upcoming")
	s.sync(kube + " --hold-ahead=1h").says(`node/node037 -taint upcoming`)
	s.run("berth clock advance 1d")
	s.sync(kube).says("node072 has cloud.google.com/reservation-name=theirs from someone else")
	s.run(`kubectl patch node node003 --subresource=status -p '{"status":{"conditions":[{"type":"Ready","status":"True"}]}}'`)
	s.sync(kube).says("report node003 HEALTHY")
	s.run("berth clock advance 1d")
	s.sync(kube).says("node/node003 -taint closed")
	s.run(snapshot).is(untouched)
	s.run(allQueues).is("resourceflavor.kueue.x-k8s.io/theirs")
}

// firstRole is all that the first release's deploy/sync-kubernetes.yaml let the sync do.
const firstRole = `rules:
  - {apiGroups: [""], resources: [nodes], verbs: [get, list, patch]}
  - {apiGroups: [kueue.x-k8s.io], resources: [topologies, resourceflavors, clusterqueues], verbs: [list, create, patch, delete]}`

func kubernetesStopsUnderTheFirstRole(t *testing.T, k *busyKubernetes) {
	s, _ := production(t, "--sandbox", "--clock=2027-01-01", "--fleet=../examples/fleet.csv")
	s.with("CLOUDSDK_COMPUTE_ZONE=" + zone).useKubernetes(k.api)
	s.installKueue()
	site := kubeSite{session: s, k: k}
	k.addNamespaces("team-a")
	const rbac = "/apis/rbac.authorization.k8s.io/v1/"
	k.call(http.MethodPatch, rbac+"clusterroles/berth-sync", firstRole, nil)
	intruder := k.submit(outsiders, 4, "nodeName: node001")
	defer k.Finish(intruder)
	s.run("berth pools update " + a4x + " --clear-after=1m")
	s.reserve("team-a", "r", 2, "")
	// With a clear host to go to, the booking would leave the intruder's.
	s.run("berth fleet drain $(berth fleet list --filter='-reservation:*' --format='value(name)')")

	t.Log("the sync names what it lacks, and nothing is marked, vouched for or evicted")
	const lacks = "may not list and watch pods or nodes"
	s.try(site.passCommand()).says(lacks, "apply this version's deploy/sync-kubernetes.yaml")
	s.run("berth clock advance 1h")
	running := rig.Start(t, s.env, append([]string{"berth", "sync", "--interval=100ms"}, k.SyncArgs()...)...)
	logged := func(text string) { running.Await(func() bool { return strings.Contains(running.Log(), text) }) }
	logged(lacks)
	site.wantDelivery("^UNENFORCED .*" + lacks)
	site.wantAlive(intruder, true)
	if log := running.Log(); strings.Count(log, "ERROR") != 1 || strings.Contains(log, "node/") {
		t.Errorf("want one error and no change:\n%s", log)
	}

	t.Log("the wider role counts without a restart")
	k.kubectl("apply", "-f", "../deploy/sync-kubernetes.yaml")
	logged(intruder)
	s.nodesOf("team-a", "r", "node[001-002]")
	running.Await(func() bool { return strings.HasPrefix(site.delivery(), "OCCUPIED") })
	site.wantAlive(intruder, true)
}

func decodeKueue(s *session, export string) {
	var topology kueue.Topology
	var flavor kueue.ResourceFlavor
	var queue kueue.ClusterQueue
	docs := strings.Split(export, "---\n")
	if len(docs) != 3 {
		s.t.Fatalf("the export has %d documents", len(docs))
	}
	for i, into := range []any{&topology, &flavor, &queue} {
		s.must(strict.UnmarshalStrict([]byte(docs[i]), into))
	}
	quotas := queue.Spec.ResourceGroups[0].Flavors[0]
	namesTopology, namesFlavor := string(*flavor.Spec.TopologyName) == topology.Name, string(quotas.Name) == flavor.Name
	gpus, namespaces := quotas.Resources[0], queue.Spec.NamespaceSelector.MatchExpressions[0].Values
	got := fmt.Sprintln(len(topology.Spec.Levels), namesTopology, namesFlavor, len(flavor.Spec.Tolerations),
		gpus.Name, gpus.NominalQuota.Value(), namespaces)
	if want := "3 true true 3 nvidia.com/gpu 8 [one team-b two]\n"; got != want {
		s.t.Errorf("got %swant %s%s", got, want, export)
	}
}
