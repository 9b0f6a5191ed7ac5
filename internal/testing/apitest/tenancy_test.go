package apitest

import (
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/berth/berth/internal/server"
)

// stalled sends a call whose body arrives only after meanwhile has run, and so after the call has been authorized.
func (b berth) stalled(method, path, body string, meanwhile func()) reply {
	b.t.Helper()
	// The server asks for the body only once its handler reads it.
	lateBody := io.MultiReader(readHook(sync.OnceFunc(meanwhile)), strings.NewReader(body))
	req, err := http.NewRequestWithContext(b.t.Context(), method, b.server.URL+path, lateBody)
	if err != nil {
		b.t.Fatal(err)
	}
	req.ContentLength = int64(len(body))
	req.Header = http.Header{"Authorization": {"Bearer " + b.token}, "Expect": {"100-continue"}}
	return b.answer(req)
}

type readHook func()

func (h readHook) Read([]byte) (int, error) {
	h()
	return 0, io.EOF
}

func (b berth) recreate(project, organization string) {
	b.do("DELETE", "/berth/v1/projects/"+project, "").ok()
	b.post("/berth/v1/projects", `{"projectId":%q,"organization":%q}`, project, organization).ok()
}

const oneHost = `"specificReservation":{"count":1,"instanceProperties":{"machineType":"` + a4x + `"}}`

func TestSharingWithAProjectThatIsDeletedMeanwhileIsRefused(t *testing.T) {
	t.Parallel()
	b := production(t, server.Config{})
	b.reserve("old", 1, "").ok()
	window := `"timeWindow":{"startTime":"2030-01-01T00:00:00Z","endTime":"2030-01-02T00:00:00Z"},`
	machines := `"specificSkuProperties":{"totalCount":1,"instanceProperties":{"machineType":"` + a4x + `"}}`
	b.post(inZone+"/futureReservations", `{"name":"old",%s%s}`, window, machines).ok()
	for _, call := range []struct{ method, path, rest string }{
		{"POST", "/reservations", `"name":"new",` + oneHost},
		{"PATCH", "/reservations/old?paths=shareSettings.projectMap.team-b", `"name":"old"`},
		{"POST", "/futureReservations", `"name":"new",` + window + machines},
		{"PATCH", "/futureReservations/old?updateMask=shareSettings", `"name":"old"`},
	} {
		body := "{" + sharedWith("team-b") + call.rest + "}"
		b.stalled(call.method, inZone+call.path, body, func() { b.recreate("team-b", "other") }).refused(400, "no such project")
		b.recreate("team-b", "lab")
	}
	b.audit()
}

func TestCallIsAuthorizedAgainUnderTheLock(t *testing.T) {
	t.Parallel()
	b := production(t, server.Config{})
	body := `{"name":"r",` + oneHost + `}`
	alice := b.as("user:alice@example.com", "team-a", "roles/compute.admin")
	alice.stalled("POST", inZone+"/reservations", body, func() { b.recreate("team-a", "other") }).refused(404, "projects/team-a")

	alice = b.as("user:alice@example.com", "team-a", "roles/compute.admin")
	revoke := func() { b.do("PUT", "/berth/v1/projects/team-a/policy", `{"bindings":[]}`).ok() }
	alice.stalled("POST", inZone+"/reservations", body, revoke).refused(403, "compute.reservations.create")
	b.get(inZone+"/reservations").has("items", "")
}

func TestRoleThatIsDeletedMeanwhileIsNotBound(t *testing.T) {
	t.Parallel()
	b := production(t, server.Config{})
	b.reserve("r", 1, "").ok()
	b.do("PUT", "/berth/v1/roles/looker", `{"permissions":["compute.reservations.get"]}`).ok()
	policy := `{"policy":{"bindings":[{"role":"roles/looker","members":["user:alice@example.com"]}]}}`
	deleteRole := func() { b.do("DELETE", "/berth/v1/roles/looker", "").ok() }
	b.stalled("POST", inZone+"/reservations/r/setIamPolicy", policy, deleteRole).refused(400, "roles/looker")
}

func TestProjectIsKeptWhileAnythingNamesIt(t *testing.T) {
	t.Parallel()
	b := production(t, server.Config{})
	b.post("/berth/v1/webhooks", `{"name":"chat","url":"http://127.0.0.1:9/","projects":["team-b"]}`).ok()
	b.do("DELETE", "/berth/v1/projects/team-b", "").refused(400, "webhooks/chat")
	b.do("DELETE", "/berth/v1/webhooks/chat", "").ok()
	b.do("DELETE", "/berth/v1/projects/team-b", "").ok()
}

func TestOfferedStartsKeepToTheCallersQuota(t *testing.T) {
	t.Parallel()
	b := sandbox(t, 2)
	b.request("own", 10, 1, 20, `"reservationMode":"CALENDAR",`).ok()
	b.do("PATCH", "/berth/v1/projects/team-a/limits", `{"hosts":{"*":12}}`).ok()
	const free, facts = "2027-01-20T00:00:00Z", "error.errors.0.errorDetails.0.errorInfo.metadatas."
	refusal := b.request("more", 4, 2, 3, `"reservationMode":"CALENDAR",`).failed("QUOTA_EXCEEDED", "2 of the 4")
	if got := refusal.at(facts + "earliestStartTime"); got != free {
		t.Errorf("the refusal offers %q", got)
	}
	find := fleetZone + "/windows?machineType=" + a4x + "&count=4&duration=1d"
	b.get(find).has("items.0.startTime", "2027-01-01T00:00:00Z")
	b.get(find+"&project=team-a").has("items.0.startTime", free)
	b.post(inProject+"/regions/us-central1/advice/calendarMode", `{"futureResourcesSpecs":{"s":{"timeRangeSpec":{"minDuration":"86400s"},
		"targetResources":{"specificSkuResources":{"machineType":%q,"instanceCount":4}}}}}`, a4x).
		has("recommendations.0.recommendationsPerSpec.s.startTime", free)
	b.request("more", 4, 20, 21, `"reservationMode":"CALENDAR",`).ok()
}

func TestDroppingAutoDeleteWaitsForAnOperator(t *testing.T) {
	t.Parallel()
	b := sandbox(t, 2)
	b.request("week", 4, 2, 9, "").ok()
	b.post(decisions+"/requests/week/approve", "{}").ok()
	b.do("PATCH", inZone+"/futureReservations/week?updateMask=autoDeleteAutoCreatedReservations", `{"autoDeleteAutoCreatedReservations":false}`).ok()
	b.get(inZone+"/futureReservations/week").has("status.procurementStatus", "PENDING_AMENDMENT_APPROVAL")
	b.get("/berth/v1/requests?waiting=true").has("items.0.openEnded", "true")
	b.get(inZone+"/reservations/week").has("deleteAtTime", "2027-01-09T00:00:00Z")
	b.post(decisions+"/requests/week/approve", "{}").ok()
	b.get(inZone+"/reservations/week").has("deleteAtTime", "")
}
