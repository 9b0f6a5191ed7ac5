package berthtest_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/berth/berth/berthtest"
)

const (
	zone, a4x = "us-central1-a", "a4x-highgpu-4g"
	inZone    = "https://compute.googleapis.com/compute/v1/projects/team-a/zones/" + zone
	machines  = `"instanceProperties":{"machineType":"` + a4x + `"}`
)

var newYear = time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)

// want sends a POST if there is a body, and wants the words in the answer.
func want(t *testing.T, c *http.Client, path, body string, words ...string) {
	t.Helper()
	req, _ := http.NewRequestWithContext(t.Context(), map[bool]string{true: "GET", false: "POST"}[body == ""], inZone+path, strings.NewReader(body))
	resp, err := c.Do(req)
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	answer, _ := io.ReadAll(resp.Body)
	for _, w := range words {
		if !strings.Contains(string(answer), w) {
			t.Errorf("%s lacks %s: %s", path, w, answer)
		}
	}
}

func TestFleetClockAndFailures(t *testing.T) {
	fleet := berthtest.Fleet{Zone: zone, MachineType: a4x, Racks: 3, HostsPerRack: 4, RacksPerBlock: 2}
	s := berthtest.Start(t, berthtest.WithClock(newYear), berthtest.WithFleet(fleet))
	c := s.Client()
	if last := s.Hosts(zone)[11]; last != (berthtest.Host{Name: "host-0012", Block: "block-2", SubBlock: "rack-3", MachineType: a4x, Health: "HEALTHY"}) {
		t.Errorf("the last host is %+v", last)
	}
	for _, name := range []string{"yes", "no"} {
		want(t, c, "/futureReservations", `{"name":"`+name+`","planningStatus":"SUBMITTED","deploymentType":"DENSE","autoDeleteAutoCreatedReservations":true,
			"timeWindow":{"startTime":"2027-01-02","endTime":"2027-01-09"},"specificSkuProperties":{"totalCount":4,`+machines+`}}`, "DONE")
	}
	s.Approve("team-a", zone, "yes")
	s.Decline("team-a", zone, "no", "Full.")
	want(t, c, "/futureReservations/no", "", "DECLINED")
	s.Advance(24 * time.Hour)
	hosts := s.HostsOf("team-a", zone, "yes")
	s.FailHosts(zone, hosts[0].Name)
	s.FailInterconnect(zone, hosts[0].SubBlock)
	s.ScheduleMaintenance(zone, s.Now().Add(time.Hour), s.Now().Add(2*time.Hour), hosts[1].Name)
	want(t, c, "/reservations/yes", "", `"assuredCount":"3"`, `"maintenancePendingCount":1`)
	s.RepairHosts(zone, hosts[0].Name)
	want(t, c, "/reservations/yes", "", `"assuredCount":"4"`, "DEGRADED")
	s.RepairInterconnect(zone, hosts[0].SubBlock)
	want(t, s.ClientAs("user:dev@example.com", "team-a", "roles/compute.viewer"), "/reservations/yes", "", `"healthStatus":"HEALTHY"`)
	want(t, s.ClientAs("user:other@example.com", "team-a"), "/reservations/yes", "", "forbidden")
	s.SetClock(newYear.AddDate(0, 0, 8))
	want(t, c, "/reservations/yes", "", "notFound")
	if s.Reset(); !s.Now().Equal(newYear) || len(s.Hosts(zone)) != 12 || len(s.Requests()) != 0 {
		t.Errorf("after a reset it is %s, with %d hosts and %d requests", s.Now(), len(s.Hosts(zone)), len(s.Requests()))
	}
}

func TestFaultsLogRulesAndLoad(t *testing.T) {
	s := berthtest.Start(t, berthtest.WithGoogleRules(), berthtest.WithSeed(7), berthtest.WithFleetFile("../examples/fleet.csv"))
	const body = `{"name":"r","specificReservation":{"count":1,` + machines + `}}`
	s.Inject(berthtest.Fault{Method: "reservations.insert", Status: 503, Delay: time.Millisecond})
	want(t, s.Client(), "/reservations", body, "backendError")
	want(t, s.Client(), "/reservations", body, "cannot be reserved on demand")
	if log := s.Requests(); len(log) != 2 || log[0].Status != 503 || log[1].Method != "compute.reservations.insert" || string(log[1].Body) != body {
		t.Errorf("the log is %+v", log)
	}
	if s.Load("../examples/saved.yaml"); len(s.HostsOf("acme-ml", zone, "train")) != 36 {
		t.Error("the saved reservation was not loaded")
	}
}

func TestClientReachesNoOtherServer(t *testing.T) {
	other := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("it was reached") }))
	defer other.Close()
	req, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, other.URL, nil)
	if resp, err := berthtest.Start(t).Client().Do(req); err == nil {
		t.Errorf("it answered, and closing gave %v", resp.Body.Close())
	}
}

func TestItPullsInNoneOfGooglesLibrariesNorKubernetes(t *testing.T) {
	deps, err := exec.CommandContext(t.Context(), "go", "list", "-deps", ".").Output()
	if err != nil || !strings.Contains(string(deps), "internal/server") {
		t.Fatalf("%v: %s", err, deps)
	}
	if found := regexp.MustCompile(`(?m)^(cloud\.google\.com|google\.golang\.org|github\.com/googleapis|k8s\.io)/.*`).FindAll(deps, -1); found != nil {
		t.Errorf("it imports %s", found)
	}
}
