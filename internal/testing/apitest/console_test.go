package apitest

import (
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/berth/berth/internal/api/console"
	"github.com/berth/berth/internal/core/iam"
	"github.com/berth/berth/internal/server"
	"github.com/berth/berth/internal/state/control"
)

const reservationPage = "/projects/team-a/zones/" + zone + "/reservations/r"

func TestEveryPageNeedsItsPermissionWhetherReadOrPosted(t *testing.T) {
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
