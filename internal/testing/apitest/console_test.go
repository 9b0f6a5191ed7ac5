package apitest

import (
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/berth/berth/internal/api/console"
	"github.com/berth/berth/internal/core/iam"
	"github.com/berth/berth/internal/server"
	"github.com/berth/berth/internal/state/control"
)

const reservationPage = "/projects/team-a/zones/" + zone + "/reservations/r"

func TestEveryPageNeedsItsPermissionWhetherReadOrPosted(t *testing.T) {
	t.Parallel()
	b := production(t, server.Config{})
	b.reserve("r", 1, "").ok()
	b.launch("team-a", "x", into("r")).ok()
	viewer, nobody := b.as("user:v@example.com", "team-a", "roles/compute.viewer"), berth{t, b.server, ""}
	for _, rt := range console.Routes() {
		allowed := false
		for _, permission := range rt.Permissions {
			if permission != control.SignedIn && !slices.Contains(iam.Permissions(), permission) {
				t.Errorf("%s needs %s, which is no permission", rt.Path, permission)
			}
			allowed = allowed || permission == control.SignedIn || iam.Predefined()["roles/compute.viewer"].Has(permission)
		}
		path := fill(strings.NewReplacer("{$}", "", "{pool}", a4x).Replace(rt.Path), "team-a") + "?name=rack1"
		verbs := []string{"GET"}
		if rt.Form {
			verbs = append(verbs, "POST")
		}
		for _, verb := range verbs {
			if r := viewer.do(verb, path, ""); allowed == (r.status == http.StatusForbidden) || r.status >= 500 {
				t.Errorf("%s as a viewer: %d", r.call, r.status)
			}
			if r := nobody.do(verb, path, ""); r.status != http.StatusUnauthorized || strings.Contains(r.body, a4x+"<") {
				t.Errorf("%s with no token: %d", r.call, r.status)
			}
		}
		r := b.get(path)
		answered := r.status == http.StatusOK || r.status == http.StatusNotFound
		if !answered || !strings.HasPrefix(r.header.Get("Content-Security-Policy"), "default-src 'none'") {
			t.Errorf("%s as the operator: %d, %v", r.call, r.status, r.header)
		}
	}
}

func TestAFormFromAnotherSiteOrWithoutItsVersionChangesNothing(t *testing.T) {
	t.Parallel()
	b := sandbox(t, 1)
	b.reserve("r", 1, "").ok()
	_, version, _ := strings.Cut(b.get(reservationPage+"/resize").body, `name="version" value="`)
	version, _, _ = strings.Cut(version, `"`)
	post := func(site, version string) int {
		header := http.Header{"Content-Type": {"application/x-www-form-urlencoded"}, "Sec-Fetch-Site": {site}}
		return b.send("POST", reservationPage+"/resize", url.Values{"count": {"2"}, "version": {version}}.Encode(), header).status
	}
	if crossSite, stale := post("cross-site", version), post("same-origin", ""); crossSite != http.StatusForbidden || stale != http.StatusConflict {
		t.Errorf("statuses = %d and %d", crossSite, stale)
	}
	b.get(inZone+"/reservations/r").has("specificReservation.count", "1")
	post("same-origin", version)
	b.get(inZone+"/reservations/r").has("specificReservation.count", "2")
}

func TestTenantsSeeOnlyTheirOwnNamesInTheConsole(t *testing.T) {
	t.Parallel()
	b := production(t, server.Config{})
	b.reserve("r", 2, sharedWith("team-b")).ok()
	b.launch("team-b", "their-job", into("projects/team-a/reservations/r")).ok()
	b.launch("rival", "secret", "").ok()
	tenant := b.as("user:t@example.com", "team-a", "roles/compute.admin")
	const subBlockPage = reservationPage + "/blocks/r-block-0001/sub-blocks/r-block-0001-subblock-0001"
	pages := tenant.get("/projects/team-a/calendar").body + tenant.get(reservationPage).body + tenant.get(subBlockPage).body
	operatorCalendar := b.get("/projects/team-a/calendar").body
	if !strings.Contains(pages, "69 of 72 hosts free") || !strings.Contains(pages, "team-a/r") || !strings.Contains(operatorCalendar, "rival/secret") {
		t.Error("the calendar lacks what it should show")
	}
	for _, name := range []string{"secret", "rival", "their-job", "gpu001", "rack1"} {
		if strings.Contains(pages, name) {
			t.Errorf("a tenant is shown %q", name)
		}
	}
}

func TestTheChartFollowsEveryCount(t *testing.T) {
	t.Parallel()
	b := sandbox(t, 1)
	b.reserve("r", 2, dense).ok()
	for i, change := range []func() reply{
		func() reply { return b.launch("team-a", "vm", into("r")) },
		func() reply { return b.post(fleetZone+"/fail", `{"hosts":["gpu002"]}`) },
		func() reply { return b.post(inZone+"/reservations/r/resize", `{"specificSkuCount":4}`) },
	} {
		b.post("/berth/v1/clock", `{"advance":"1h"}`).ok()
		change().ok()
		want := []string{
			"2 hosts are reserved, 2 assured and 1 in use",
			"2 hosts are reserved, 1 assured and 1 in use",
			"4 hosts are reserved, 3 assured and 1 in use",
		}[i]
		if !strings.Contains(b.get(reservationPage).body, "Since 2027-01-01 00:00 UTC. Now "+want) {
			t.Errorf("the chart does not say %q", want)
		}
	}
}

func TestPagesOfAPoolWithNoHostsLeft(t *testing.T) {
	t.Parallel()
	b := sandbox(t, 2)
	b.reserve("r", 4, "").ok()
	b.post(fleetZone+"/retire", `{"hosts":["gpu[001-036]"]}`).ok()
	for _, rt := range console.Routes() {
		path := fill(strings.NewReplacer("{$}", "", "{pool}", a4x).Replace(rt.Path), "team-a") + "?name=rack1"
		if r := b.get(path); r.status >= 500 || strings.Contains(r.body, "NaN") {
			t.Errorf("%s: %d, with %d figures that are no numbers", r.call, r.status, strings.Count(r.body, "NaN"))
		}
	}
}

func TestAFormThatIsSentManyTimesAtOnceActsOnce(t *testing.T) {
	t.Parallel()
	b := sandbox(t, 2)
	const schedule = "/fleet/" + zone + "/" + a4x + "/rack/maintain?name=rack1"
	form := b.get(schedule).fields()
	var senders sync.WaitGroup
	for range 8 {
		senders.Go(func() {
			if r := b.postForm(schedule, form); !strings.Contains(r.body, "Bookings hit") {
				t.Errorf("%s: %d, and not the page of the maintenance", r.call, r.status)
			}
		})
	}
	senders.Wait()
	b.get("/berth/v1/maintenance").has("items.#", "1")
	b.submit(schedule)
	b.get("/berth/v1/maintenance").has("items.#", "2")
}

func TestADestructiveFormActsOnlyOnThePreviewThatWasSeen(t *testing.T) {
	t.Parallel()
	b := sandbox(t, 1)
	b.reserve("r", 2, "").ok()
	work := func(id, user string) {
		b.post(fleetZone+"/work", `{"scheduler":"Slurm","hosts":"gpu001","work":[{"id":%q,"user":%q,"hosts":"gpu001","reservation":"team-a/r"}]}`, id, user).ok()
	}
	work("1", "first")
	page := b.get(reservationPage + "/end")
	b.postForm(reservationPage+"/end", page.fields("seen", ""))
	work("2", "second")
	b.postForm(reservationPage+"/end", page.fields())
	b.get(inZone + "/reservations/r").ok()
	// Another job of the same user's is no reason to ask again.
	work("3", "first")
	b.postForm(reservationPage+"/end", page.fields())
	b.get(inZone+"/reservations/r").refused(404, "")
}

func TestATenantIsShownNoOtherTenantsWork(t *testing.T) {
	t.Parallel()
	b := production(t, server.Config{})
	b.reserve("r", 18, dense).ok()
	b.post(fleetZone+"/work", `{"scheduler":"Slurm","hosts":"gpu001","work":[{"id":"secret-job","user":"secret-user","hosts":"gpu001"}]}`).ok()
	const subBlockPage = reservationPage + "/blocks/r-block-0001/sub-blocks/r-block-0001-subblock-0001"
	tenant := b.as("user:t@example.com", "team-a", "roles/compute.admin")
	for _, path := range []string{"/projects/team-a", reservationPage, subBlockPage + "/report"} {
		if !strings.Contains(b.get(path).body, "secret-job") {
			t.Errorf("%s keeps the job from the operator", path)
		}
		if r := tenant.get(path); r.status != http.StatusOK || strings.Contains(r.body, "secret") || strings.Contains(r.body, "gpu001") {
			t.Errorf("%s: %d, and a tenant may be shown the job", path, r.status)
		}
	}
	if body := tenant.get(subBlockPage).body; strings.Contains(body, "secret") || !strings.Contains(body, "Occupied by others") {
		t.Error("the sub-block names the job, or hides that there is one")
	}
}

func TestAUsersNameStaysTextInTheUsageDownload(t *testing.T) {
	t.Parallel()
	b := sandbox(t, 1)
	b.reserve("r", 1, "").ok()
	b.post(fleetZone+"/work", `{"scheduler":"Slurm","interval":"1d","hosts":"gpu001",
		"work":[{"id":"1","user":"=1+1,\"x\"","hosts":"gpu001","gpus":4,"reservation":"team-a/r"}]}`).ok()
	b.setClock("2027-01-01T02:00:00Z")
	if got, want := b.get("/usage.csv?by=user").body, "user,usedGpuHours,borrowedGpuHours\n\"'=1+1,\"\"x\"\"\",8,0\n"; got != want {
		t.Errorf("the download is %q, want %q", got, want)
	}
}

func TestAnEditOfLimitsDoesNotUndoAnother(t *testing.T) {
	t.Parallel()
	b := sandbox(t, 1)
	const limits = "/projects/team-a/settings/limits"
	form := b.get(limits).fields("hosts", "4")
	b.do("PATCH", "/berth/v1/projects/team-a/limits", `{"monthlyGpuHours":100}`).ok()
	if r := b.postForm(limits, form); r.status != http.StatusConflict {
		t.Errorf("%s: %d", r.call, r.status)
	}
	b.get("/berth/v1/projects/team-a").has("limits.monthlyGpuHours", "100", "limits.hosts", "")
}

func TestASessionEndsWithTheOperatorTokenThatBeganIt(t *testing.T) {
	t.Parallel()
	data := t.TempDir()
	b := start(t, server.Config{Data: data})
	file := filepath.Join(data, "operator.token")
	token, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	br := newBrowser(b)
	br.open("/sign-in", url.Values{"token": {string(token)}})
	br.open("/berth/v1/whoami", nil).has("member", "operator")
	mustRun(t, "berth tokens reset-operator --data="+data)
	eventually(t, "the session ends", func() bool { return br.open("/fleet", nil).status == http.StatusUnauthorized })
}

func TestATenantIsShownNoNeighbourAndNoBorrower(t *testing.T) {
	t.Parallel()
	const slice = "a4x-highgpu-1g"
	b := production(t, server.Config{})
	b.do("PATCH", fleetZone+"/pools/"+a4x, `{"slices":true}`).ok()
	for project, name := range map[string]string{"team-a": "r", "rival": "secret"} {
		path := "/compute/v1/projects/" + project + "/zones/" + zone
		b.post(path+"/reservations", `{"name":%q,"specificReservation":{"count":2,"instanceProperties":{"machineType":%q}}}`, name, slice).ok()
	}
	neighbour := b.post("/compute/v1/projects/rival/zones/"+zone+"/instances", `{"name":"secret","machineType":%q}`, slice).ok().at("targetId")
	b.reserve("lender", 71, "").ok()
	b.post(decisions+"/bookings/lender/lend", "").ok()
	borrower := b.launch("rival", "secret-spot", `"scheduling":{"provisioningModel":"SPOT"},`).ok().at("targetId")

	tenant, pages := b.as("user:t@example.com", "team-a", "roles/compute.admin"), ""
	lender := strings.TrimSuffix(reservationPage, "r") + "lender"
	for _, path := range []string{"/projects/team-a", "/projects/team-a/calendar", reservationPage, reservationPage + "/end", lender, lender + "/stop-lending"} {
		page := tenant.get(path).body
		for _, m := range regexp.MustCompile(`href="([^"]*/sub-blocks/[^"]*)"`).FindAllStringSubmatch(page, -1) {
			page += tenant.get(m[1]).body
		}
		pages += page
	}
	for _, hidden := range []string{"secret", "rival", "carrier", neighbour, borrower, "1/2 in use"} {
		if strings.Contains(pages, hidden) {
			t.Errorf("a tenant is shown %q", hidden)
		}
	}
	for _, shown := range []string{"(2 slices)", "0/2 in use", "Lent to a borrower", "Borrowers have 4 GPUs", "preempted now: 1"} {
		if !strings.Contains(pages, shown) {
			t.Errorf("a tenant is not shown %q", shown)
		}
	}
	if !strings.Contains(b.get(lender+"/stop-lending").body, "rival/secret-spot") {
		t.Error("the operator is not shown the borrower that is hit")
	}
}

func TestAFormsRefusalIsAuditedAndOpeningItIsNot(t *testing.T) {
	t.Parallel()
	b := sandbox(t, 1)
	b.reserve("r", 18, "").ok()
	b.request("late", 1, 10, 12, "").ok()
	const refused = "/berth/v1/audit?refused=true"
	if page := b.get("/projects/team-a/zones/" + zone + "/future-reservations/late/approve"); !strings.Contains(page.body, "sold out") {
		t.Error("the form does not say that approving would be refused")
	}
	b.get(refused).has("items.#", "0")
	b.postForm(reservationPage+"/resize", b.get(reservationPage+"/resize").fields("count", "19"))
	b.get(refused).has("items.*.method", `["compute.reservations.resize"]`)
}
