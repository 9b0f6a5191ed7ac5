package apitest

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/berth/berth/internal/server"
	"github.com/berth/berth/internal/testing/testdb"
)

const (
	openNodes = `{"hosts":"h[1-4]","hardware":{"gpu":"h100","gpus":8,"cpus":64,"memoryMb":512000}}`
	labNodes  = `{"hosts":"own[1-2]","hardware":{"gpu":"h100","gpus":8,"cpus":64,"memoryMb":512000},"partition":"lab"}`
	inCampus  = "/berth/v1/zones/campus"
)

func censusOf(nodes, accounts string) string {
	return fmt.Sprintf(`{"scheduler":"Slurm","clusterId":"campus","slices":true,"nodes":[%s],"partitions":{"lab":["Bio_Lab"]},"accounts":[%s]}`, nodes, accounts)
}

const usualAccounts = `{"name":"vision","users":["one","two"]},{"name":"Bio_Lab","users":["three"]}`

// connectedCampus returns the server as its operator and as its sync see it.
func connectedCampus(t *testing.T, cfg server.Config) (operator, sync berth) {
	t.Helper()
	operator = production(t, cfg)
	made := operator.post("/berth/v1/connections", `{"cluster":"Campus","issueToken":true,"census":%s}`, censusOf(openNodes+","+labNodes, usualAccounts))
	made.ok().has("zone", "campus", "projects", `{"bio-lab":"Bio_Lab","vision":"vision"}`, "hosts", `{"h100-8g":"h[1-4]","h100-lab-8g":"own[1-2]"}`)
	sync = operator
	sync.token = made.at("token")
	return operator, sync
}

func (b berth) book(project, need string) reply {
	b.t.Helper()
	return b.post("/berth/v1/projects/"+project+"/zones/campus/bookings", `{"duration":"1h",%s}`, need)
}

func TestAConnectedClusterIsFollowedThroughARestart(t *testing.T) {
	t.Parallel()
	cfg := server.Config{Data: t.TempDir(), OperatorToken: operatorToken}
	cfg.DB = testdb.URL(t, cfg.Data)
	b, sync := connectedCampus(t, cfg)
	one, three := b.as("user:one@unix", ""), b.as("user:three@unix", "")
	one.book("vision", `"gpus":2`).ok().has("name", "one-1", "machineType", "h100-2g", "size", "2 h100 GPUs")
	three.book("bio-lab", `"gpus":8`).ok().has("machineType", "h100-lab-8g")
	three.book("bio-lab", `"gpus":8`).ok().has("machineType", "h100-8g")
	three.book("vision", `"gpus":1`).refused(403, "")
	one.book("vision", `"nodes":1,"type":"h100-lab-8g","startTime":"2099-01-01"`).refused(400, "")
	one.get("/berth/v1/status?all=true").has("items.*.name", `["one-1"]`)
	sync.post(inCampus+"/census", "%s", censusOf(openNodes+","+labNodes, usualAccounts)).ok().has("changed", "false")

	b.stop()
	b.server = start(t, cfg).server
	one.server, sync.server = b.server, b.server
	const moved = `{"name":"vision","users":["two"]},{"name":"Bio_Lab","users":["one","three"]}`
	sync.post(inCampus+"/census", "%s", censusOf(strings.Replace(openNodes, "1-4", "2-5", 1), moved)).ok().
		has("hosts", `{"h100-8g":"h5"}`, "joined", "1", "left", "1")
	b.get("/berth/v1/pools?zone=campus").has("items.*.hosts", "[5,2]")
	one.book("vision", `"gpus":1`).refused(403, "")
	one.get("/berth/v1/status?all=true").has("items.*.project", `["bio-lab","bio-lab"]`)

	b.do("DELETE", inCampus+"/syncs/slurm", "").ok()
	one.get("/berth/v1/projects").has("items", "[]")
	sync.post(inCampus+"/census", "%s", censusOf(openNodes, moved)).refused(400, "not connected")
	b.audit()
}

func TestFollowingUndoesNothingThatAnOperatorDid(t *testing.T) {
	t.Parallel()
	b, sync := connectedCampus(t, server.Config{})
	b.do("DELETE", "/berth/v1/projects/vision", "").ok()
	b.do("PATCH", inCampus+"/pools/h100-lab-8g", `{"projects":["team-a"],"bookablePercent":100}`).ok()
	again := censusOf(openNodes+","+labNodes, usualAccounts+`,{"name":"team-b","users":["four"]}`)
	sync.post(inCampus+"/census", "%s", again).ok().
		has("changed", "false", "warnings.0", "project team-b was there before team-b, and is left alone; 'berth connect' joins the two")
	b.as("user:four@unix", "").get("/berth/v1/projects").has("items", "[]")

	b.post("/berth/v1/connections", `{"cluster":"campus","census":%s}`, again).ok().has("projects", `{"team-b":"team-b"}`, "token", "")
	b.get("/berth/v1/projects/vision").refused(404, "")
	b.get("/berth/v1/pools?zone=campus").has("items.1.settings.projects", `["team-a"]`, "items.*.settings.bookablePercent", "[50,100]")
}

func TestASyncsTokenMakesNoOperator(t *testing.T) {
	t.Parallel()
	b, sync := connectedCampus(t, server.Config{})
	sync.post("/berth/v1/connections", `{"cluster":"other","census":%s}`, censusOf(openNodes, "")).refused(403, "")
	sync.post("/berth/v1/tokens", `{"member":"user:one@unix"}`).refused(403, "")
	sync.book("vision", `"gpus":1`).refused(403, "")
	sync.post("/berth/v1/zones/"+zone+"/census", "%s", censusOf(openNodes, usualAccounts)).refused(400, "not connected")
	b.grant("/berth/v1/policy", "serviceAccount:feed@example.com", "roles/berth.agent")
	b.as("serviceAccount:feed@example.com", "").post(inCampus+"/census", "%s", censusOf(openNodes, "")).refused(403, "Only the token that")

	twin := strings.Replace(censusOf(openNodes, ""), `"clusterId":"campus"`, `"clusterId":"twin"`, 1)
	b.post("/berth/v1/connections", `{"cluster":"twin","census":%s}`, twin).refused(400, "Zone campus already has a host named h1")
	b.post("/berth/v1/connections", `{"zone":"campus","census":%s}`, twin).refused(400, "connected to another Slurm cluster")
	sync.post(inCampus+"/census", "%s", twin).refused(400, "connected to another Slurm cluster")
}

func TestBookSpeaksAResearchersWords(t *testing.T) {
	b, _ := connectedCampus(t, server.Config{})
	b.do("PATCH", "/berth/v1/projects/vision/limits", `{"hosts":{"h100-8g":1}}`).ok()
	b.as("user:one@unix", "").aimCommands("")
	t.Setenv("CLOUDSDK_COMPUTE_ZONE", "campus")
	jargon := regexp.MustCompile(`googleapis|\[a-z\]|[A-Z]+_[A-Z]{2,}|\bhosts?\b|\d:\d\d:\d\dZ|resource\.`)
	for _, c := range [][2]string{
		{"book try --gpus=2 --for=4:00:00", "Booked try: 2 h100 GPUs in project vision"},
		{"book --gpus=2 --for=4", "has no unit"},
		{"book Try! --gpus=2 --for=1h", "NAME: A name starts with a letter"},
		{"book --gpus=2 --for=1h --type=b200", "--type: Project vision can book no such GPU in zone campus. It can book: h100."},
		{"book --nodes=1 --for=1h", "berth book --nodes=1 --for=1h --at="},
		{"book --gpus=2 --for=15d", "berth book --gpus=2 --for=14d"},
		{"book --gpus=2 --for=1h --at=+61d", "--at: These nodes can be booked at most 60d ahead"},
		{"book --gpus=2 --for=1h --project=rival", "you may not do that in project rival"},
		{"extend try --by=1h", "Extended try to "},
		{"extend try --by=15d", "The longest allowed is 14d"},
		{"status", "2 h100 GPUs"},
		{"run try -- job.sh", "no scheduler has the nodes of try"},
		{"end try", "Ended try"},
		{"end try", "over already"},
		{"end other", "no booking named"},
	} {
		if _, output := runCommand(t, "berth "+c[0]); !strings.Contains(output, c[1]) || jargon.MatchString(output) {
			t.Errorf("%s says %q, want %q in plain words", c[0], output, c[1])
		}
	}
	var booked struct{ Name, StartTime, EndTime string }
	_, output := runCommand(t, "berth book --gpus=1 --for=90m --format=json")
	err := json.Unmarshal([]byte(output), &booked)
	from, _ := time.Parse(time.RFC3339, booked.StartTime)
	if until, _ := time.Parse(time.RFC3339, booked.EndTime); err != nil || booked.Name != "one-1" || until.Sub(from) != 90*time.Minute {
		t.Errorf("%s: %v", output, err)
	}
}

func TestAConnectedClustersUsersKeepTheirDomain(t *testing.T) {
	t.Parallel()
	cfg := server.Config{Data: t.TempDir(), OperatorToken: operatorToken}
	cfg.DB = testdb.URL(t, cfg.Data)
	b, _ := connectedCampus(t, cfg)
	b.stop()
	renamed := cfg
	renamed.UnixDomain, renamed.Listen = "example.edu", "127.0.0.1:0"
	if _, err := server.Start(t.Context(), renamed); err == nil || !strings.Contains(err.Error(), "Start with --munge-domain=unix") {
		t.Fatalf("a start with another domain gives %v", err)
	}
	b.server = start(t, cfg).server
	b.do("DELETE", inCampus+"/syncs/slurm", "").ok()
	b.stop()
	b.server = start(t, renamed).server
	b.post("/berth/v1/connections", `{"cluster":"campus","census":%s}`, censusOf(openNodes, usualAccounts)).ok()
	b.as("user:one@example.edu", "").book("vision", `"gpus":1`).ok()
}

func TestAPrivatePoolFollowsItsPartitionAfterABuyerIsDeleted(t *testing.T) {
	t.Parallel()
	b, sync := connectedCampus(t, server.Config{})
	b.do("DELETE", "/berth/v1/projects/bio-lab", "").ok()
	opened := strings.Replace(censusOf(openNodes+","+labNodes, usualAccounts), `"lab":["Bio_Lab"]`, `"lab":["Bio_Lab","vision"]`, 1)
	sync.post(inCampus+"/census", "%s", opened).ok()
	b.get("/berth/v1/pools?zone=campus").has("items.1.settings.projects", `["vision"]`)
}
