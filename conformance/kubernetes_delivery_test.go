package conformance

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/berth/berth/internal/testing/rig"
	"github.com/berth/berth/internal/wire/berthv1"
)

const kubeMachine = "a3-highgpu-8g"

var kubeHosts = []string{"gpu1", "gpu2", "gpu3", "gpu4", "gpu5", "gpu6"}

// kubeSite is a sandbox of kubeHosts, and a cluster that has them and the admission policy. The sync has the role in deploy/.
type kubeSite struct {
	*session
	k      *busyKubernetes
	server *rig.Berth
}

func newKubeSite(t *testing.T, k *busyKubernetes) kubeSite {
	s, server := production(t, "--sandbox", "--clock=2027-01-01")
	s.with("CLOUDSDK_COMPUTE_ZONE="+zone).write("fleet.csv", "host,zone,cluster,block,sub_block,machine_type\ngpu[1-6],"+zone+",c,b,r,"+kubeMachine)
	s.run("berth fleet import fleet.csv")
	k.addNodes(kubeHosts...)
	k.addNamespaces("team-x", "team-y", "team-z", "agents")
	k.kubectl("apply", "-f", "../deploy/admission-policy.yaml")
	return kubeSite{s, k, server}
}

func (s kubeSite) passCommand() string {
	return "berth sync " + strings.Join(s.k.SyncArgs(), " ") + " --once"
}

func (s kubeSite) pass() result {
	s.t.Helper()
	return s.run(s.passCommand())
}

func (s kubeSite) passAfter(wait string) result {
	s.t.Helper()
	s.run("berth clock advance " + wait)
	return s.pass()
}

func (s kubeSite) hostsOf(reservation string) (hosts []string) {
	var nodes struct{ Items []kubePod }
	s.k.call(http.MethodGet, "/api/v1/nodes?labelSelector=cloud.google.com/reservation-name="+reservation, "", &nodes)
	for _, n := range nodes.Items {
		hosts = append(hosts, n.Metadata.Name)
	}
	return hosts
}

// delivery returns the state and the cause of the one booking that has started.
func (s kubeSite) delivery() (all string) {
	var bookings []berthv1.Booking
	s.must(json.Unmarshal([]byte(s.run("berth bookings list --format=json").stdout), &bookings))
	for _, b := range bookings {
		all += b.Delivery + " " + b.DeliveryCause
	}
	return strings.TrimSpace(all)
}

func (s kubeSite) wantDelivery(pattern string) {
	s.t.Helper()
	result{t: s.t, command: "the delivery", stdout: s.delivery()}.says(pattern)
}

// wantDelivered returns the hosts, on each of which the holder's pod has been bound.
func (s kubeSite) wantDelivered(project, reservation string, count int) []string {
	s.t.Helper()
	hosts := s.hostsOf(reservation)
	if usable := s.k.Usable(project, reservation, hosts); len(usable) != count {
		s.t.Fatalf("%s can use %v of %v, want %d", reservation, usable, hosts, count)
	}
	s.wantDelivery("^DELIVERED$")
	return hosts
}

func (s kubeSite) wantAlive(id string, want bool) {
	s.t.Helper()
	if alive := slices.ContainsFunc(s.k.live(), func(p kubePod) bool { return p.id() == id }); alive != want {
		s.t.Fatalf("%s is alive: %t, want %t", id, alive, want)
	}
}

func kubernetesDelivers(t *testing.T, k *busyKubernetes) {
	s := newKubeSite(t, k)
	intruders := []string{k.Intrude("gpu1"), k.Intrude("gpu2"), k.Intrude("gpu4")}
	s.pass()

	t.Log("a booking gets idle nodes")
	s.run(`berth compute reservations create first --project=team-x --machine-type=` + kubeMachine + ` --vm-count=2 \
		--require-specific-reservation --delete-after-duration=3d --share-setting=projects --share-with=team-z`)
	s.pass()
	s.admitsOnlyTenants(s.hostsOf("first")[0])
	hosts := s.wantDelivered("team-x", "first", 2)

	t.Log("use is counted in GPUs, by namespace")
	small := k.submitAsHolder("team-x", "first", hosts[0], 3)
	k.placed(small)
	s.pass()
	s.passAfter("1h")
	s.run("berth usage --from=2027-01-01 --by=user --format='csv[no-heading](user,usedGpuHours)'").says(`team-x,3\b`)
	k.Finish(small)

	t.Log("a cordoned node is not delivered")
	k.call(http.MethodPatch, "/api/v1/nodes/"+hosts[0], "spec: {unschedulable: true}", nil)
	s.pass()
	s.wantDelivery("^UNENFORCED .*" + hosts[0] + ": it is cordoned")
	k.call(http.MethodPatch, "/api/v1/nodes/"+hosts[0], "spec: {unschedulable: false}", nil)

	t.Log("healing takes the last idle node")
	k.Break(hosts[1])
	s.pass()
	s.passAfter("5m")
	s.wantDelivered("team-x", "first", 2)
	if running := k.Running(); len(running) != len(intruders) {
		t.Fatalf("of %v, only %v run", intruders, running)
	}

	t.Log("a host that Berth has as failed takes no pod until it is repaired")
	k.Mend(hosts[1])
	intruders = append(intruders, k.Intrude(hosts[1]))
	last := intruders[len(intruders)-1]
	if k.Running()[last] != "" {
		t.Fatalf("%s was bound to a closed host", last)
	}
	s.pass()
	s.passAfter("1h").says(hosts[1] + " -taint closed")
	rig.Eventually(t, "the pod is bound to the reopened host", func() bool { return k.Running()[last] == hosts[1] })
	for _, id := range intruders {
		k.Finish(id)
	}
	s.handsOver()
}

// admitsOnlyTenants takes a node of team-x/first, which is shared with team-z.
func (s kubeSite) admitsOnlyTenants(reserved string) {
	const blanket = "tolerations: [{operator: Exists}]"
	try := func(namespace, spec string) (int, string) {
		return s.k.trial(namespace, podManifest("trial", 1, spec))
	}
	s.k.call(http.MethodPatch, "/api/v1/namespaces/agents", `metadata: {labels: {berth/exempt: "true"}}`, nil)
	rig.Eventually(s.t, "the policy knows of the reservation", func() bool {
		status, _ := try(outsiders, "nodeName: "+reserved)
		return status == http.StatusForbidden
	})
	for _, c := range []struct{ namespace, spec, refusal string }{
		{"team-x", tolerating("team-x", "first"), ""},
		{"team-z", tolerating("team-x", "first"), ""},
		{"team-z", "nodeName: " + reserved, ""},
		{"agents", blanket, ""},
		{"agents", "nodeName: " + reserved, ""},
		{outsiders, "nodeName: gpu1", ""},
		{outsiders, "tolerations: [{operator: Exists, effect: NoExecute}, {key: nvidia.com/gpu, operator: Exists}]", ""},
		{outsiders, tolerating("team-x", "first"), "may tolerate only"},
		{"team-z", tolerating("team-x", "other"), "may tolerate only"},
		{outsiders, "tolerations: [{key: cloud.google.com/reservation-project, operator: Exists}]", "may tolerate only"},
		{outsiders, blanket, "berth/exempt"},
		{"team-x", "tolerations: [{key: berth/closed, operator: Exists}]", "berth/exempt"},
		{"team-y", "nodeName: " + reserved, "may not name it"},
	} {
		status, answer := try(c.namespace, c.spec)
		if admitted := status == http.StatusCreated; admitted != (c.refusal == "") || !strings.Contains(answer, c.refusal) {
			s.t.Errorf("in %s, %s got %d, want the refusal %q: %s", c.namespace, c.spec, status, c.refusal, answer)
		}
	}
	waiting := s.k.submit(outsiders, 9)
	defer s.k.Finish(waiting)
	// A pod can only gain tolerations, so the two that it was given stay.
	const gain = `spec: {tolerations: [{operator: Exists},
  {key: node.kubernetes.io/not-ready, operator: Exists, effect: NoExecute, tolerationSeconds: 300},
  {key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: 300}]}`
	if _, answer := s.k.try(http.MethodPatch, podPath(waiting), gain); !strings.Contains(answer, "berth/exempt") {
		s.t.Errorf("a pod gained a blanket toleration: %s", answer)
	}
}

// protect has a pod run under a disruption budget, and does what the kubelet and the budget's controller would.
func (s kubeSite) protect(id string) (budgetPath string) {
	namespace, name, _ := strings.Cut(id, "/")
	budgets := "/apis/policy/v1/namespaces/" + namespace + "/poddisruptionbudgets"
	s.k.call(http.MethodPatch, podPath(id)+"/status", `status: {phase: Running, conditions: [{type: Ready, status: "True"}]}`, nil)
	s.k.call(http.MethodPost, budgets, fmt.Sprintf("{metadata: {name: keep}, spec: {minAvailable: 1, selector: {matchLabels: {app: %s}}}}", name), nil)
	s.k.call(http.MethodPatch, budgets+"/keep/status", "status: {observedGeneration: 1, currentHealthy: 1, desiredHealthy: 1, expectedPods: 1}", nil)
	return budgets + "/keep"
}

// handsOver has team-y take every host when team-x's reservation ends.
func (s kubeSite) handsOver() {
	t, k := s.t, s.k
	stays := k.submitAsHolder("team-x", "first", s.hostsOf("first")[0], 8)
	k.placed(stays)
	s.pass()
	s.run(`berth compute future-reservations create second --project=team-y --machine-type=` + kubeMachine + ` --total-count=6 \
		--reservation-mode=CALENDAR --planning-status=SUBMITTED --auto-delete-auto-created-reservations --reservation-name=second \
		--start-time=2027-01-04 --duration=7d`)

	t.Log("the last holder is warned of its end, and by default its pod stays")
	s.passAfter("2d").says("warn " + stays + " team-x/first ends at 2027-01-04T00:00:00Z")
	s.passAfter("1d")
	s.passAfter("1h")
	s.wantAlive(stays, true)
	s.wantDelivery("^OCCUPIED .*" + stays)

	t.Log("with --clear-after it is warned, and has its time")
	s.run("berth pools update " + kubeMachine + " --clear-after=10m")
	s.pass().says("warn " + stays)
	s.passAfter("9m")
	s.wantAlive(stays, true)
	k.kubectl("describe pod -n", strings.Replace(stays, "/", " ", 1)).says(
		"Warning ReservationEnding .* team-x/first ends at", "Warning NodeBooked .* booked for team-y/second. This pod will be evicted at")
	s.run("berth clock advance 2m")

	t.Log("its time is up, but nothing is evicted without Berth, or without sight of the pods")
	s.server.Stop(syscall.SIGKILL)
	s.try(s.passCommand()).says("refused")
	s.server.Restart()
	s.server.Ready()
	k.kubectl(`patch clusterrole berth-sync --type=json -p '[{"op":"replace","path":"/rules/1/verbs","value":["list"]}]'`)
	s.try(s.passCommand()).says("may not list and watch pods;")
	s.wantDelivery("^UNENFORCED .*cannot read")
	s.wantAlive(stays, true)
	k.kubectl("apply", "-f", "../deploy/sync-kubernetes.yaml")

	t.Log("a disruption budget keeps it")
	budget := s.protect(stays)
	s.try(s.passCommand()).says("a disruption budget forbids")
	s.wantAlive(stays, true)
	s.wantDelivery("^OCCUPIED .*could not be removed: a disruption budget forbids")
	s.run("berth fleet alerts").says("team-y/second .*OCCUPIED")

	t.Log("a sync that keeps running outlasts the API server, evicts the pod, and sees it go")
	running := rig.Start(t, s.env, append([]string{"berth", "sync", "--interval=200ms"}, k.SyncArgs()...)...)
	running.Await(func() bool { return strings.Contains(running.Log(), "disruption budget") })
	k.Restart()
	k.call(http.MethodDelete, budget, "", nil)
	running.Await(func() bool {
		k.live()
		return s.delivery() == "DELIVERED"
	})
	s.wantAlive(stays, false)
	s.wantDelivered("team-y", "second", 6)
}
