package apitest

import (
	"testing"

	"github.com/berth/berth/internal/server"
)

// Release 47059b1 panicked on these databases, and again at every start. Each has 18 hosts with slices on. At one instant
// team-a's automatic reservation "ending" ends, with the instance "notebook" in it, and team-b's request "next" starts.
//
// That instant is 10:39:12 UTC on 31 December 2026 in production, and the sandbox's clock stands at its own. Neither "next"
// nor "notebook" has an end, so the outcome is the same on every later day.
func TestADatabaseLeftByACrashAtAHandoverOfSlicesOpens(t *testing.T) {
	t.Parallel()
	for fixture, cfg := range map[string]server.Config{
		"crash-47059b1":         {OperatorToken: operatorToken},
		"crash-47059b1-sandbox": {Sandbox: true},
	} {
		t.Run(fixture, func(t *testing.T) {
			t.Parallel()
			const teamB = "/compute/v1/projects/team-b/zones/" + zone
			b := serveFixture(t, fixture, cfg)
			b.get("/berth/v1/alerts").has("items", "[]")
			b.get(inZone+"/reservations/ending").refused(404, "ending")
			b.get(teamB+"/futureReservations/next").has("status.procurementStatus", "FULFILLED", "status.fulfilledCount", "2")
			b.get(teamB+"/reservations/next").has("specificReservation.assuredCount", "2", "specificReservation.inUseCount", "0")

			held := b.get("/berth/v1/projects/team-a/bookings")
			switch notebook := b.get(inZone + "/instances/notebook").ok(); notebook.at("status") {
			case "RUNNING":
				held.has("items.*.name", `["notebook"]`, "items.0.kind", "instance", "items.0.stage", "started",
					"items.0.machineType", "a4x-highgpu-1g", "items.0.count", "1")
				if notebook.at("resourceStatus.physicalHostTopology.host") == "" {
					t.Errorf("it runs on no host: %s", notebook.body)
				}
			case "TERMINATED":
				held.has("items", "[]")
			default:
				t.Errorf("it neither runs nor was stopped: %s", notebook.body)
			}

			// Both of team-b's slices can be used, and their host is all that is taken once the instance has gone.
			for _, name := range []string{"first", "second"} {
				b.post(teamB+"/instances", `{%s"name":%q,"machineType":"zones/%s/machineTypes/a4x-highgpu-1g"}`, into("next"), name, zone).ok()
			}
			b.audit()
			b.do("DELETE", inZone+"/instances/notebook", "").ok()
			b.reserve("rest", 17, "").ok()
			b.get("/berth/v1/alerts").has("items", "[]")
			b.audit()
		})
	}
}
