package apitest

import (
	"maps"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/berth/berth/internal/api/console"
	"github.com/berth/berth/internal/cli"
	"github.com/berth/berth/internal/core/iam"
	"github.com/berth/berth/internal/server"
)

// aimCommands has the command line call the server as b, in a project if one is given.
func (b berth) aimCommands(project string) {
	for name, value := range map[string]string{
		"BERTH_URL": b.server.URL, "BERTH_TOKEN": b.token, "BERTH_CONFIG": filepath.Join(b.t.TempDir(), "config.json"),
		"CLOUDSDK_CORE_PROJECT": project, "CLOUDSDK_COMPUTE_ZONE": zone,
		"XDG_CACHE_HOME": b.t.TempDir(), // 'berth env --proxy' writes a certificate there
	} {
		b.t.Setenv(name, value)
	}
}

// lastRefusal returns the id, method and target of the newest in the audit log.
func (b berth) lastRefusal() string {
	b.t.Helper()
	event := b.get("/berth/v1/audit?refused=true&limit=1").ok()
	return event.at("items.0.id") + " " + event.at("items.0.method") + " " + event.at("items.0.target")
}

// examples returns the examples of every command that only calls a server, as dry runs where they change something.
func examples(cmd *cobra.Command) (lines []string) {
	skipped := strings.Fields("beta serve sync backup restore migrate login logout reset-operator config completion")
	for _, child := range cmd.Commands() {
		if slices.Contains(skipped, child.Name()) {
			continue
		}
		lines = append(lines, examples(child)...)
		for line := range strings.Lines(child.Example) {
			line = strings.ReplaceAll(strings.TrimSpace(line), "'", "")
			if child.Flags().Lookup("dry-run") != nil {
				line += " --dry-run"
			}
			lines = append(lines, line+" --quiet")
		}
	}
	return lines
}

// inEveryRole returns a member of each predefined role, which is held in the project unless it is the installation's.
func (b berth) inEveryRole(project string) map[string]berth {
	callers := map[string]berth{}
	for name, role := range iam.Predefined() {
		member, policy := "user:"+strings.TrimPrefix(name, "roles/")+"@example.com", "/berth/v1/projects/"+project+"/policy"
		if slices.ContainsFunc(role.Permissions, iam.IsGlobal) {
			policy = "/berth/v1/policy"
		}
		b.grant(policy, member, name)
		callers[name] = b.as(member, "")
	}
	return callers
}

func TestNoCommandThatSucceedsLeavesARefusal(t *testing.T) {
	b := start(t, server.Config{Demo: true, Clock: newYear})
	callers := b.inEveryRole("example-project")
	commands := append(examples(cli.Root()),
		"berth bookings list", "berth requests list", "berth series list", "berth usage --from=-1d", "berth init",
		"berth __complete projects add-iam-policy-binding example-project --role=", "berth __complete bookings list --zone=",
		"berth __complete compute reservations describe e", "berth __complete pools update a",
	)
	for _, role := range []string{"roles/owner", "roles/compute.viewer", "roles/compute.futureReservationViewer", "roles/berth.agent"} {
		callers[role].aimCommands("example-project")
		before := b.lastRefusal()
		for _, command := range commands {
			status, _ := runCommand(t, command)
			after := b.lastRefusal()
			if status == 0 && after != before {
				t.Errorf("%s as %s left the refusal %s", command, role, after)
			}
			before = after
		}
	}
}

func TestCommandsAskWhatTheyMayReadAndRealRefusalsAreAudited(t *testing.T) {
	b := production(t, server.Config{})
	b.reserve("own", 1, "").ok()
	b.post("/compute/v1/projects/rival/zones/"+zone+"/reservations", `{"name":"secret",%s}`, oneHost).ok()
	says := func(command string, wantStatus int, words string) string {
		t.Helper()
		status, output := runCommand(t, command)
		if status != wantStatus || !strings.Contains(output, words) {
			t.Errorf("%s: status %d: %s", command, status, output)
		}
		return output
	}
	b.aimCommands("team-a")
	says("berth bookings list", 0, "secret")

	b.as("user:creator@example.com", "team-a", "roles/compute.futureReservationAdmin").aimCommands("team-a")
	says("berth compute reservations create new --vm-count=1 --format=json"+machine, 1, "it is done")

	tenant := b.as("user:t@example.com", "team-a", "roles/compute.admin")
	tenant.aimCommands("")
	if strings.Contains(says("berth bookings list", 0, "own"), "secret") {
		t.Error("a tenant that names no project is shown another's booking")
	}
	tenant.aimCommands("team-a")
	says("berth __complete compute reservations describe o", 0, "own")
	if strings.Contains(says("berth bookings list", 0, "own"), "secret") {
		t.Error("a tenant is shown another's booking")
	}
	says("berth capacity find --project=rival --count=1 --duration=1d"+machine, 0, "leave out the quota")
	const refused = "/berth/v1/audit?refused=true"
	b.get(refused).has("items.#", "0")

	says("berth bookings list --project=rival", 1, "compute.reservations.list")
	says("berth requests list --waiting", 1, "berth.requests.list")
	tenant.get("/berth/v1/bookings").refused(403, "")
	b.get(refused).has("items.*.method", `["berth.bookings.list","berth.requests.list","berth.bookings.listOwn"]`)
}

func TestMayReadAgreesWithEveryGet(t *testing.T) {
	t.Parallel()
	b := production(t, server.Config{})
	b.reserve("r", 1, "").ok()
	guest := b.as("user:guest@example.com", "")
	b.post(inZone+"/reservations/r/setIamPolicy", `{"bindings":[{"role":"roles/compute.viewer","members":["user:guest@example.com"]}]}`).ok()
	for _, caller := range []berth{guest, b.as("user:v@example.com", "team-a", "roles/compute.futureReservationViewer")} {
		for _, rt := range everyRoute() {
			if rt.verb != "GET" || strings.HasPrefix(rt.path, "/v1/") {
				continue
			}
			path := fill(rt.path, "team-a")
			allowed := caller.get("/berth/v1/mayRead?path=" + path).ok().at("allowed")
			if r := caller.get(path); (allowed == "true") == (r.status == http.StatusForbidden) {
				t.Errorf("%s: %d, but allowed is %s", r.call, r.status, allowed)
			}
		}
	}
	guest.get("/berth/v1/mayRead?path=/berth/v1/nothing").refused(400, "no GET")
}

func TestNoPageThatIsShownLeavesARefusal(t *testing.T) {
	t.Parallel()
	b := production(t, server.Config{})
	b.reserve("r", 2, dense).ok()
	b.launch("team-a", "vm", into("r")).ok()
	b.post(inZone+"/futureReservations", `{"name":"x",%s}`, laterRequest).ok()
	callers := b.inEveryRole("team-a")
	for _, role := range slices.Sorted(maps.Keys(callers)) {
		before := b.lastRefusal()
		for _, rt := range console.Routes() {
			path := fill(strings.NewReplacer("{$}", "", "{pool}", a4x).Replace(rt.Path), "team-a") + "?name=rack1"
			page := callers[role].get(path)
			after := b.lastRefusal()
			if page.status == http.StatusOK && after != before {
				t.Errorf("%s as %s left the refusal %s", page.call, role, after)
			}
			before = after
		}
	}
}
