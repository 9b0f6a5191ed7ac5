package apitest

import (
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/berth/berth/internal/api/console"
	"github.com/berth/berth/internal/server"
)

// names is what a test calls a project and the things in it.
type names struct{ project, number, organization, thing string }

// twoTenants returns an owner of team-a, the names of what rival has, and names of nothing.
func twoTenants(t *testing.T) (tenant berth, theirs, missing names) {
	b := production(t, server.Config{})
	b.reserve("r", 2, dense).ok()
	b.launch("team-a", "vm", into("r")).ok()
	b.post(inZone+"/futureReservations", `{"name":"fr",%s}`, laterRequest).ok()

	const project = "/compute/v1/projects/rival"
	const inTheirZone, inTheirRegion = project + "/zones/" + zone, project + "/regions/us-central1"
	b.post(inTheirZone+"/reservations", `{"name":"secret","specificReservationRequired":true,%s}`, oneHost).ok()
	b.post(inTheirZone+"/futureReservations", `{"name":"secret",%s}`, laterRequest).ok()
	b.post(project+"/global/instanceTemplates", `{"name":"secret","properties":{"machineType":%q}}`, a4x).ok()
	b.post(project+"/global/networks", `{"name":"secret","autoCreateSubnetworks":false}`).ok()
	b.post(inTheirRegion+"/subnetworks", `{"name":"secret","network":"global/networks/secret","ipCidrRange":"10.9.0.0/24"}`).ok()
	b.post(inTheirRegion+"/resourcePolicies", `{"name":"secret","groupPlacementPolicy":{"collocation":"COLLOCATED"}}`).ok()
	b.launch("rival", "secret", "").ok()
	theirs = names{"rival", b.get("/berth/v1/projects/rival").ok().at("projectNumber"), "other", "secret"}
	return b.as("user:t@example.com", "team-a", "roles/owner"), theirs, names{"ghost", "999999999999", "ether", "absent"}
}

const laterRequest = `"timeWindow":{"startTime":"2035-01-01","endTime":"2035-01-02"},` +
	`"specificSkuProperties":{"totalCount":1,"instanceProperties":{"machineType":"` + a4x + `"}}`

// changing matches what differs between any two answers: times, hours so far, random words and ids.
var changing = regexp.MustCompile(strings.Join([]string{
	`\d{4}-\d\d-\d\d[T ]\d\d:\d\d[\d:.]*`, `\d+\.\d+`, `name="(once|seen)" value="\w*"`, `operation-[-\w]+`, `"(id|targetId)":"\d+"`,
}, "|"))

func (n names) spell(text string) string {
	return strings.NewReplacer("TENANT", n.project, "NUMBER", n.number, "ORGANIZATION", n.organization, "THING", n.thing).Replace(text)
}

// answerAbout returns the status, headers and body of a call, without the names that it was made with. It follows no redirect.
func (b berth) answerAbout(n names, verb, path, body string) string {
	b.t.Helper()
	req, err := http.NewRequestWithContext(b.t.Context(), verb, b.server.URL+n.spell(path), strings.NewReader(n.spell(body)))
	if err != nil {
		b.t.Fatal(err)
	}
	req.Header = http.Header{"Authorization": {"Bearer " + b.token}, "Content-Type": {"application/x-www-form-urlencoded"}}
	resp, err := http.DefaultTransport.RoundTrip(req)
	if err != nil {
		b.t.Fatal(err)
	}
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	if err != nil || resp.StatusCode >= 500 {
		b.t.Errorf("%s %s: %d, %v", verb, req.URL, resp.StatusCode, err)
	}
	resp.Header.Del("Date")
	resp.Header.Del("Content-Length")
	answer := fmt.Sprintf("%s\n%v\n%s", resp.Status, resp.Header, text)
	// Only what the caller sent is taken out, so that a number which is answered with an id shows.
	for word, name := range map[string]string{"TENANT": n.project, "NUMBER": n.number, "ORGANIZATION": n.organization, "THING": n.thing} {
		if strings.Contains(path+body, word) {
			answer = regexp.MustCompile(`\b`+name+`\b`).ReplaceAllString(answer, word)
		}
	}
	return changing.ReplaceAllString(answer, "")
}

// wantAlike makes a call about what is another's, and about what does not exist.
func (b berth) wantAlike(theirs, missing names, verb, path, body string) {
	b.t.Helper()
	if theirs.spell(path+body) == path+body {
		return
	}
	differences := func() string {
		return cmp.Diff(b.answerAbout(theirs, verb, path, body), b.answerAbout(missing, verb, path, body))
	}
	// The clock runs, so a rounded figure may step between two calls. A leak shows every time.
	if diff := differences(); diff != "" && differences() != "" {
		b.t.Errorf("%s %s %s tells what exists: %s", verb, path, body, diff)
	}
}

// aboutAnother returns a route's path with the names of another tenant's, in each project that it could be asked of.
func aboutAnother(route string) (paths []string) {
	route = strings.NewReplacer(
		"{$}", "", "{pool}", a4x, "{organization}", "ORGANIZATION", "{reservation}", "THING", "{name}", "THING", "{group}", "THING",
		"{block}", "THING-block-0001", "{subBlock}", "THING-block-0001-subblock-0001",
	).Replace(route)
	if !strings.Contains(route, "{project}") {
		return []string{fill(route, "")}
	}
	return []string{fill(route, "TENANT"), fill(route, "NUMBER"), fill(route, "team-a")}
}

func TestNoPageTellsWhetherAnothersProjectExists(t *testing.T) {
	t.Parallel()
	tenant, theirs, missing := twoTenants(t)
	for _, rt := range console.Routes() {
		for _, path := range aboutAnother(rt.Path) {
			tenant.wantAlike(theirs, missing, "GET", path, "")
			if rt.Form {
				tenant.wantAlike(theirs, missing, "POST", path, "")
			}
		}
		own := fill(strings.NewReplacer("{$}", "", "{pool}", a4x, "future-reservations/{name}", "future-reservations/fr").Replace(rt.Path), "team-a")
		for _, project := range []string{"TENANT", "NUMBER"} {
			tenant.wantAlike(theirs, missing, "GET", own+"?name=THING&filter=THING&project="+project, "")
		}
		if !rt.Form {
			continue
		}
		// Of a form's fields, these can name what is in another project.
		page := tenant.get(own)
		for field, value := range map[string]string{"consumers": "TENANT", "reservation": "projects/TENANT/reservations/THING"} {
			if strings.Contains(page.body, `name="`+field+`"`) {
				tenant.wantAlike(theirs, missing, "POST", own, page.fields("name", "new", field, value).Encode())
			}
		}
	}
}

func TestThePickerStillLeadsToOnesOwnProject(t *testing.T) {
	t.Parallel()
	tenant, _, _ := twoTenants(t)
	for _, project := range []string{"team-a", tenant.get("/berth/v1/projects/team-a").at("projectNumber")} {
		if r := tenant.get("/?project=" + project); r.status != http.StatusOK || !strings.Contains(r.body, "/projects/team-a/reservations") {
			t.Errorf("%s: %d", r.call, r.status)
		}
	}
}

func TestNoRouteTellsWhetherAnothersProjectExists(t *testing.T) {
	t.Parallel()
	tenant, theirs, missing := twoTenants(t)
	for _, rt := range everyRoute() {
		if strings.HasPrefix(rt.path, "/compute/beta") || strings.Contains(rt.path, "/images") {
			continue // beta has the same handlers, and every image is found
		}
		for _, path := range aboutAnother(rt.path) {
			tenant.wantAlike(theirs, missing, rt.verb, path+"?dryRun=true", "")
		}
	}
	for _, project := range []string{"TENANT", "NUMBER"} {
		for _, path := range []string{
			fleetZone + "/windows?count=1&duration=1d&machineType=" + a4x + "&project=",
			"/berth/v1/projects/team-a/usage?from=2020-01-01&to=2020-01-02&project=",
			"/berth/v1/bookings?project=", "/berth/v1/requests?project=", "/berth/v1/audit?project=",
			"/berth/v1/mayRead?path=/berth/v1/projects/",
		} {
			tenant.wantAlike(theirs, missing, "GET", path+project, "")
		}
		tenant.wantAlike(theirs, missing, "GET", "/links/"+project+"/calendar.ics", "")
	}
}

func TestNoReferenceTellsWhetherAnothersProjectExists(t *testing.T) {
	t.Parallel()
	tenant, theirs, missing := twoTenants(t)
	const (
		template = `"projects/OWNER/global/instanceTemplates/THING"`
		network  = `"projects/OWNER/global/networks/THING"`
		subnet   = `"projects/OWNER/regions/us-central1/subnetworks/THING"`
		policy   = `"projects/OWNER/regions/us-central1/resourcePolicies/THING"`
		instance = `"machineType":"` + a4x + `",`
		inRegion = inProject + "/regions/us-central1"
	)
	sharing := func(key, inner string) string {
		return fmt.Sprintf(`"shareSettings":{"projectMap":{%q:{"projectId":%q}}},`, key, inner)
	}
	for _, c := range []struct{ verb, path, fields string }{
		{"POST", inZone + "/reservations?", sharedWith("OWNER") + oneHost + ","},
		{"POST", inZone + "/reservations?", sharing("nobody", "OWNER") + oneHost + ","},
		{"POST", inZone + "/reservations?", sharing("OWNER", "nobody") + oneHost + ","},
		{"POST", inZone + "/reservations?", sharing("team-b", "OWNER") + oneHost + ","},
		{"POST", inZone + "/reservations?", `"resourcePolicies":{"p":` + policy + `},` + oneHost + ","},
		{"POST", inZone + "/reservations?", `"specificReservation":{"count":1,"sourceInstanceTemplate":` + template + `},`},
		{"PATCH", inZone + "/reservations/r?paths=shareSettings.projectMap.OWNER", ""},
		{"PATCH", inZone + "/futureReservations/fr?updateMask=shareSettings.projectMap.OWNER", ""},
		{"POST", inZone + "/futureReservations?", sharing("nobody", "OWNER") + laterRequest + ","},
		{"POST", inZone + "/instances?", instance + into("projects/OWNER/reservations/THING")},
		{"POST", inZone + "/instances?", instance + into("projects/OWNER/reservations/THING/reservationBlocks/THING-block-0001")},
		{"POST", inZone + "/instances?", instance + `"networkInterfaces":[{"network":` + network + `,"subnetwork":` + subnet + `,"networkIP":"10.1.0.5"}],`},
		{"POST", inZone + "/instances?", instance + `"resourcePolicies":[` + policy + `],`},
		{"POST", inZone + "/instances?", instance + `"disks":[{"source":"projects/OWNER/zones/` + zone + `/disks/THING"}],`},
		{"POST", inZone + "/instances?sourceInstanceTemplate=" + strings.Trim(template, `"`), ""},
		{"POST", inZone + "/instanceGroupManagers?", `"targetSize":0,"instanceTemplate":` + template + ","},
		{"POST", inRegion + "/subnetworks?", `"ipCidrRange":"10.9.0.0/24","network":` + network + ","},
		{"POST", inRegion + "/addresses?", `"addressType":"INTERNAL","subnetwork":` + subnet + ","},
	} {
		for _, owner := range []string{"TENANT", "NUMBER"} {
			spell := strings.NewReplacer("OWNER", owner).Replace
			name := `"name":"new"`
			if c.verb == "PATCH" {
				name = `"description":""`
			}
			tenant.wantAlike(theirs, missing, c.verb, spell(c.path)+"&dryRun=true", "{"+spell(c.fields)+name+"}")
		}
	}
}
