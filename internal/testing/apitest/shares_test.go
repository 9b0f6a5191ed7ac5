package apitest

import (
	"regexp"
	"strings"
	"testing"

	"github.com/berth/berth/internal/server"
)

const (
	ofTeamA = "/berth/v1/projects/team-a/zones/" + zone
	ofTeamB = "/berth/v1/projects/team-b/zones/" + zone
)

func (b berth) bookNodes(in, name string, nodes int, more string) reply {
	b.t.Helper()
	return b.post(in+"/bookings", `{%s"name":%q,"nodes":%d,"duration":"4d"}`, more, name, nodes)
}

func TestMembersChangeOnlyTheirOwnBookings(t *testing.T) {
	t.Parallel()
	b := production(t, server.Config{})
	one, two := b.as("user:one@example.com", "team-a", "roles/berth.member"), b.as("user:two@example.com", "team-a", "roles/berth.member")
	head := b.as("user:head@example.com", "team-a", "roles/owner")
	one.bookNodes(ofTeamA, "later", 2, `"startTime":"2035-01-01",`).ok()
	one.reserve("now", 2, `"deleteAfterDuration":{"seconds":3600},`).ok()
	one.post(ofTeamA+"/series", `{"name":"weekly","machineType":%q,"count":1,"startTime":"2035-02-01","duration":"1h","rrule":"FREQ=WEEKLY;COUNT=2"}`, a4x).ok()
	for _, change := range [][3]string{
		{"POST", ofTeamA + "/bookings/later/end", ""},
		{"POST", ofTeamA + "/bookings/now/end", ""},
		{"POST", ofTeamA + "/bookings/later/extend", `{"by":"1h"}`},
		{"POST", ofTeamA + "/bookings/now/shrink", `{"count":1}`},
		{"POST", ofTeamA + "/bookings/now/lend", `{}`},
		{"POST", ofTeamA + "/bookings/now/give", `{"to":"team-b"}`},
		{"POST", ofTeamA + "/requests/later/end", ""},
		{"DELETE", ofTeamA + "/series/weekly", ""},
		{"DELETE", inZone + "/reservations/now", ""},
		{"POST", inZone + "/reservations/now/resize", `{"specificSkuCount":1}`},
		{"POST", inZone + "/futureReservations/later/cancel", ""},
		{"DELETE", inZone + "/futureReservations/later", ""},
	} {
		try := func(as berth) reply { return as.do(change[0], change[1]+"?dryRun=true", "%s", change[2]) }
		try(two).refused(403, "")
		try(one).ok()
		try(head).ok()
	}
	head.post(ofTeamA+"/bookings/later/extend", `{"by":"1h"}`).ok()
	two.get("/berth/v1/projects/team-a/bookings").has("items.*.bookedBy", `["user:one@example.com","user:one@example.com"]`)
	head.post(ofTeamA+"/bookings/later/end", `{"reason":"We need the budget."}`).ok()
	one.get("/berth/v1/status?name=later").has("items.0.notes.0", "Ended early by head@example.com. We need the budget.")
	b.get("/berth/v1/audit?method=bookings.end&limit=1").has("items.0.reason", "We need the budget.")
}

func TestAGiftWaitsForItsReceiver(t *testing.T) {
	t.Parallel()
	b := production(t, server.Config{})
	giver, receiver := b.as("user:g@example.com", "team-a", "roles/berth.member"), b.as("user:r@example.com", "team-b", "roles/berth.member")
	rival := b.as("user:x@example.com", "rival", "roles/owner")
	giver.bookNodes(ofTeamA, "train", 72, `"startTime":"2035-01-01",`).ok()
	const give, accept = ofTeamA + "/bookings/train/give", "/offers/team-a/train/accept"
	giver.post(give, `{"to":"rival"}`).refused(400, "no such project in the organization")
	giver.post(give, `{"to":"nobody"}`).refused(400, "no such project in the organization")
	receiver.post(ofTeamB+accept, "").refused(404, "")

	giver.post(give, `{"to":"team-b","count":8,"until":"2035-01-02","reason":"For the deadline."}`).ok().has("offer.count", "8", "received", "")
	receiver.get("/berth/v1/status").has("items.*.state", `["OFFERED"]`)
	rival.post("/berth/v1/projects/rival/zones/"+zone+accept, "").refused(404, "")
	b.do("PATCH", "/berth/v1/projects/team-b/limits", `{"hostsPerPerson":4}`).ok()
	receiver.post(ofTeamB+accept, "").refused(403, "One person, r@example.com,")
	b.get("/berth/v1/bookings").has("items.*.count", "[72]")

	b.do("PATCH", "/berth/v1/projects/team-b/limits", `{"hostsPerPerson":-1}`).ok()
	receiver.post(ofTeamB+accept, "").ok().has("received.bookedBy", "user:r@example.com", "received.endTime", "2035-01-02T00:00:00Z", "back", "")
	receiver.post(ofTeamB+accept, "").refused(404, "")
	giver.get("/berth/v1/status").has("items.*.name", `["train","train-back"]`, "items.*.gpus", "[256,32]")
	receiver.get("/berth/v1/projects/team-b/budget?months=120").has("items.96.chargedGpuHours", "768")

	b.post(give, `{"to":"rival","count":1}`).refused(400, "An operator must give a reason")
	b.post(give, `{"to":"rival","count":1,"reason":"Agreed by phone."}`).ok().has("received.project", "rival")
	giver.get("/berth/v1/status?name=train").has("items.0.notes.0", "Partly given to project rival by an operator. Agreed by phone.")
	b.audit()
}

func TestOnlyAnOperatorLearnsWhoseHostsWouldMakeRoom(t *testing.T) {
	b := production(t, server.Config{})
	const untilJune = `"deleteAtTime":"2035-06-01T00:00:00Z",`
	dev := b.as("user:dev@example.com", "team-b", "roles/compute.admin")
	b.as("user:boss@example.com", "team-a", "roles/compute.admin").reserve("secret", 70, untilJune).ok()
	const ask = "berth compute reservations create urgent --vm-count=5 --machine-type=" + a4x + " --delete-at-time=2035-01-01T00:00:00Z"
	dev.aimCommands("team-b")
	if _, output := runCommand(t, ask); !strings.Contains(output, "sold out") || strings.Contains(output, "secret") {
		t.Errorf("a tenant is told: %s", output)
	}
	b.aimCommands("team-b")
	_, output := runCommand(t, ask)
	give := regexp.MustCompile(`(berth bookings give secret .* --count=3 .*)  # booked by boss@example.com`).FindStringSubmatch(output)
	if give == nil {
		t.Fatalf("an operator is told: %s", output)
	}
	if stored := dev.get("/compute/v1/projects/team-b/zones/" + zone + "/operations").ok().body; strings.Contains(stored, "secret") {
		t.Errorf("the project's operations name another tenant: %s", stored)
	}
	mustRun(t, give[1])
	mustRun(t, strings.Replace(ask, "=5", "=2", 1))
}

func TestClosingAProjectEndsWhatWasShownAndNoMore(t *testing.T) {
	t.Parallel()
	b := production(t, server.Config{})
	b.reserve("r", 2, "").ok()
	b.launch("team-a", "vm", into("r")).ok()
	b.bookNodes(ofTeamA, "later", 2, `"startTime":"2035-01-01",`).ok()
	b.post("/compute/v1/projects/team-b/zones/"+zone+"/reservations",
		`{%s"name":"theirs","specificReservation":{"count":1,"instanceProperties":{"machineType":%q}}}`, sharedWith("team-a"), a4x).ok()
	b.post("/berth/v1/webhooks", `{"name":"own","url":"https://127.0.0.1:1/","projects":["team-a"]}`).ok()
	b.do("DELETE", "/berth/v1/projects/team-a", "").refused(400, "instances/vm").refused(400, "reservations/theirs").refused(400, "webhooks/own")

	const closing = "/berth/v1/projects/team-a/close"
	shown := b.post(closing+"?dryRun=true", "").ok().has("resources.5", "webhooks/own").at("digest")
	b.reserve("new", 1, "").ok()
	b.post(closing, `{"digest":%q}`, shown).refused(409, "holds now")
	b.post(closing, `{"digest":%q}`, b.post(closing+"?dryRun=true", "").at("digest")).ok()
	b.get("/berth/v1/bookings").has("items.*.name", `["theirs"]`)
	b.get("/berth/v1/webhooks").has("items", "[]")
	b.get("/berth/v1/projects/team-a").refused(404, "")
	b.audit()
}

func TestAStatementIsByOrganizationMonthAndType(t *testing.T) {
	t.Parallel()
	b := sandbox(t, 1)
	b.do("PATCH", "/berth/v1/zones/"+zone+"/pools/"+a4x, `{"slices":true,"pricePerGpuHour":2}`).ok()
	b.post(ofTeamA+"/bookings", `{"nodes":2,"duration":"2d","startTime":"2027-01-31"}`).ok()
	b.post(ofTeamB+"/bookings", `{"gpus":1,"duration":"40d"}`).ok()
	b.reserve("shared", 1, sharedWith("team-b")+`"deleteAfterDuration":{"seconds":3600},`).ok()
	b.post("/berth/v1/projects/team-b/move", `{"organization":"biology"}`).refused(400, "Stop sharing that first")
	b.setClock("2027-03-01")
	b.post("/berth/v1/projects/team-b/move", `{"organization":"biology"}`).ok()
	b.post("/berth/v1/projects/team-b/close", `{"digest":%q}`, b.post("/berth/v1/projects/team-b/close?dryRun=true", "").at("digest")).ok()
	b.get("/berth/v1/usage?from=2027-01-01&to=2027-03-01&by=organization,month,machine-type").has(
		"items.*.organization", `["biology","biology","default","default"]`, "items.*.month", `["2027-01","2027-02","2027-01","2027-02"]`,
		"items.1.machineType", "a4x-highgpu-1g", "items.*.deliveredGpuHours", "[744,216,196,192]", "items.3.cost", "384", "items.0.day", "",
	)
}

func TestADepartmentGoesOnPayingForAProjectThatLeaves(t *testing.T) {
	t.Parallel()
	for _, leave := range []func(berth){
		func(b berth) { b.post("/berth/v1/projects/team-a/move", `{"organization":"other"}`).ok() },
		func(b berth) {
			digest := b.post("/berth/v1/projects/team-a/close?dryRun=true", `{}`).at("digest")
			b.post("/berth/v1/projects/team-a/close", `{"digest":%q}`, digest).ok()
		},
	} {
		b := sandbox(t, 1)
		book := func(project, length string) reply {
			return b.post("/berth/v1/projects/"+project+"/zones/"+zone+"/bookings", `{"nodes":10,"duration":%q}`, length)
		}
		book("team-a", "1d").ok()
		b.do("PATCH", "/berth/v1/organizations/default/limits", `{"monthlyGpuHours":1000}`).ok()
		b.post("/berth/v1/clock", `{"advance":"25h"}`).ok()
		leave(b)
		book("team-b", "2h").refused(403, "has 40 GPU-hours left")
		b.get("/berth/v1/check").has("breaches.0", "")
	}
}
