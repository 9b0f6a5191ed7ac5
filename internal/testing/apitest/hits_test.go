package apitest

import (
	"strings"
	"testing"

	"github.com/berth/berth/internal/server"
)

func TestADryRunSaysWhatItHits(t *testing.T) {
	b := production(t, server.Config{})
	b.reserve("r", 4, "").ok()
	const shrunk = `[{"effects":["It goes from 4 hosts to 3."],"kind":"booking","name":"team-a/r","zone":"` + zone + `"}]`
	b.post(inZone+"/reservations/r/resize?dryRun=true", `{"specificSkuCount":3}`).has("status", "DONE", "hits", shrunk)
	b.post(decisions+"/bookings/r/shrink?dryRun=true", `{"count":3}`).has("booking.count", "3", "hits", shrunk)

	b.aimCommands("team-a")
	for _, command := range []string{"berth bookings shrink r --count=3", "berth compute reservations update r --vm-count=3"} {
		if _, output := runCommand(t, command+" --dry-run"); !strings.Contains(output, "Hits booking team-a/r: It goes from 4 hosts to 3.") {
			t.Errorf("%s says %q", command, output)
		}
	}
	b.post(inZone+"/reservations/r/resize", `{"specificSkuCount":3}`).ok().has("hits", "")
}

func TestADryRunNamesNoOtherTenant(t *testing.T) {
	t.Parallel()
	b := production(t, server.Config{})
	tenant := b.as("user:t@example.com", "team-a", "roles/compute.admin")
	b.reserve("shared", 71, sharedWith("rival")).ok()
	consumer := b.launch("rival", "consumer", "").ok().at("targetId")
	b.launch("rival", "spot", `"scheduling":{"provisioningModel":"SPOT"},`).ok()

	const grow = inZone + "/reservations/shared/resize?dryRun=true"
	b.post(grow, `{"specificSkuCount":72}`).has("hits.*.name", `["rival/spot"]`)
	tenant.post(grow, `{"specificSkuCount":72}`).ok().has("hits", "")

	const end = inZone + "/reservations/shared?dryRun=true"
	b.do("DELETE", end, "").has("hits.*.name", `["rival/consumer","team-a/shared"]`)
	tenant.do("DELETE", end, "").has("hits.*.name", `["`+consumer+`","team-a/shared"]`)
}
