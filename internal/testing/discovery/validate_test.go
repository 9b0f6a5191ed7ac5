package discovery

import (
	"strings"
	"testing"

	"github.com/berth/berth/internal/wire/berthv1"
)

func TestValidateNoticesEachKindOfDeparture(t *testing.T) {
	for answer, words := range map[string]string{
		`{"name":"r","id":"7","specificReservation":{"count":"2"}}`: "",
		`{"selfLinkWithId":"x"}`:                                    "selfLinkWithId is not in the schema",
		`{"reservationMode":"CALENDAR"}`:                            "reservationMode is not in the schema", // only beta has it
		`{"specificReservation":{"count":2}}`:                       "count is 2",
		`{"id":"r"}`:                                                "uint64",
		`{"status":"DEGRADED"}`:                                     "READY",
		`{"linkedCommitments":[null]}`:                              "linkedCommitments[0]",
		`{"resourceStatus":{"reservationBlockCount":"1"}}`:          "integer",
	} {
		err := Validate(berthv1.Call{Method: "compute.reservations.get", Path: "/compute/v1/r", Status: 200, Response: []byte(answer)})
		if (err == nil) != (words == "") || err != nil && !strings.Contains(err.Error(), words) {
			t.Errorf("%s: %v, want %q", answer, err, words)
		}
	}
}
