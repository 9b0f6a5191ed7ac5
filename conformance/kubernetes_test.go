package conformance

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	kueue "sigs.k8s.io/kueue/apis/kueue/v1beta2"
	strict "sigs.k8s.io/yaml"

	"github.com/berth/berth/internal/base/hostlist"
	"github.com/berth/berth/internal/testing/rig"
)

// startKubernetes runs a kube-apiserver with 72 nodes, labelled as GKE labels them.
func startKubernetes(s *session) {
	s.t.Helper()
	dir, etcd, peer, port := rig.Folder(s.t), "http://127.0.0.1:"+rig.Port(s.t), "http://127.0.0.1:"+rig.Port(s.t), rig.Port(s.t)
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	s.must(err)
	der, err := x509.MarshalECPrivateKey(key)
	s.must(err)
	s.write("key.pem", string(pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: der})))
	s.write("tokens.csv", "admin-token,admin,admin,system:masters\n")
	s.write("kubeconfig", fmt.Sprintf(`{"apiVersion": "v1", "kind": "Config", "current-context": "c", "contexts": [{"name": "c", "context": {"cluster": "c", "user": "u"}}],
		"clusters": [{"name": "c", "cluster": {"server": "https://127.0.0.1:%s", "certificate-authority": "%s/apiserver.crt"}}], "users": [{"name": "u", "user": {"token": "admin-token"}}]}`, port, dir))
	rig.Start(s.t, s.env, "etcd", "--data-dir="+dir+"/etcd", "--unsafe-no-fsync", "--listen-client-urls="+etcd, "--advertise-client-urls="+etcd, "--listen-peer-urls="+peer)
	server := rig.Start(s.t, s.env, "kube-apiserver", "--etcd-servers="+etcd, "--cert-dir="+dir, "--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--secure-port="+port,
		"--endpoint-reconciler-type=none", "--authorization-mode=RBAC", "--token-auth-file="+s.dir+"/tokens.csv", "--service-cluster-ip-range=10.0.0.0/24",
		"--service-account-issuer=test", "--service-account-key-file="+s.dir+"/key.pem", "--service-account-signing-key-file="+s.dir+"/key.pem")
	s.with("KUBECONFIG=" + s.dir + "/kubeconfig")
	server.Await(func() bool { return s.try("sleep 0.5; kubectl get --raw /readyz").err == nil })
	var nodes strings.Builder
	for i := range 72 {
		fmt.Fprintf(&nodes, `{"apiVersion": "v1", "kind": "Node", "status": {"conditions": [{"type": "Ready", "status": "True"}]}, "metadata": {"name": "node%03d", "labels": {
			"topology.kubernetes.io/zone": %q, "node.kubernetes.io/instance-type": %q, "cloud.google.com/gce-topology-block": "pod%d", "cloud.google.com/gce-topology-subblock": "rack%d"}}}`,
			i+1, zone, a4x, i/36+1, i/18+1)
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
		if got = append(got, strings.Fields(line)[0]); !strings.Contains(line, key+"name="+name+":NoSchedule") || !strings.Contains(line, key+"project="+project+":NoSchedule") {
			s.t.Errorf("a taint is missing: %s", line)
		}
	}
	if hostlist.Compress(got) != want {
		s.t.Fatalf("%s/%s has %s, want %s", project, name, hostlist.Compress(got), want)
	}
}

func TestKubernetesWalkThrough(t *testing.T) {
	t.Parallel()
	s, _ := production(t)
	startKubernetes(s)
	s.installKueue()
	s.follow("kubernetes.md").says("create clusterqueue/berth.team-a.train", "localqueue.kueue.x-k8s.io/train created")
	s.nodesOf("team-a", "train", "node[001-018]")
}

func TestKubernetesFollowsBerth(t *testing.T) {
	t.Parallel()
	s, server := production(t, "--sandbox", "--clock=2027-01-01", "--fleet=../examples/fleet.csv")
	startKubernetes(s.with("CLOUDSDK_COMPUTE_ZONE=" + zone))
	deploy, err := filepath.Abs("../deploy")
	s.must(err)
	s.run(`kubectl create namespace berth && kubectl label namespace berth pod-security.kubernetes.io/warn=restricted
		kubectl apply --validate=strict --warnings-as-errors -f ` + deploy + `/kubernetes.yaml -f ` + deploy + `/sync-kubernetes.yaml &&
		sed "s/admin-token/$(kubectl -n berth create token berth-sync)/" kubeconfig > narrow &&
		kubectl taint node node001 dedicated=gpu:NoSchedule && kubectl label node node072 cloud.google.com/reservation-name=theirs &&
		kubectl label node node002 cloud.google.com/gce-topology-block-`)
	const (
		kube      = "kubernetes --kubeconfig=narrow"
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
	s.run("kubectl get node node002 --show-labels").says("gce-topology-block=pod1", "reservation-subblocks=r-block-0001-subblock-0001", "reservation-affinity=specific")

	t.Log("a node that is not ready is replaced, and what is removed by hand comes back")
	s.run(`kubectl patch node node003 --subresource=status -p '{"status":{"conditions":[{"type":"Ready","status":"Unknown","message":"Kubelet stopped."}]}}'`)
	s.sync(kube).says("report node003 DEGRADED")
	s.run("berth clock advance 5m && kubectl label node node001 cloud.google.com/reservation-name- && kubectl taint node node004 cloud.google.com/reservation-project-")
	s.sync(kube)
	s.nodesOf("team-a", "r", "node[001-002,004,007]")

	t.Log("Kueue's objects are applied once it is installed, and mended")
	s.installKueue()
	long := strings.Repeat("x", 63)
	s.run(`berth compute future-reservations create ` + long + ` --project=team-b --machine-type=` + a4x + ` --total-count=36 --reservation-mode=CALENDAR \
		--planning-status=SUBMITTED --auto-delete-auto-created-reservations --start-time=+1d --duration=1d
		echo '{"apiVersion":"kueue.x-k8s.io/v1beta2","kind":"ResourceFlavor","metadata":{"name":"theirs"}}' | kubectl create -f -`)
	s.sync(kube)
	s.run("kubectl get clusterqueues -o custom-columns=:.spec.stopPolicy,:.spec.resourceGroups[0].flavors[0].resources[0].nominalQuota").is("None 16 None 8 Hold 144")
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
	s.sync(kube).says(`node/node001 \+taint maintenance`, `node/node037 \+taint upcoming`)
	s.run("berth clock advance 1d")
	s.sync(kube).says("node072 has cloud.google.com/reservation-name=theirs from someone else")
	s.run("berth clock advance 1d")
	s.sync(kube)
	s.run(snapshot).is(untouched)
	s.run(allQueues).is("resourceflavor.kueue.x-k8s.io/theirs")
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
	got := fmt.Sprintln(len(topology.Spec.Levels), string(*flavor.Spec.TopologyName) == topology.Name, string(quotas.Name) == flavor.Name, len(flavor.Spec.Tolerations),
		quotas.Resources[0].Name, quotas.Resources[0].NominalQuota.Value(), queue.Spec.NamespaceSelector.MatchExpressions[0].Values)
	if want := "3 true true 2 nvidia.com/gpu 8 [one team-b two]\n"; got != want {
		s.t.Errorf("got %swant %s%s", got, want, export)
	}
}
