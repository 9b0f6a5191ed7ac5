package apitest

import (
	"net/http"
	"net/url"
	"os"
	"strings"
	"testing"
)

// FuzzCalls reaches the parsers that only a request can: batches, masks, name patterns, page tokens, references and saved files.
// Whatever is sent, the fault is never the server's, and the guarantees hold.
func FuzzCalls(f *testing.F) {
	const machine = `"instanceProperties":{"machineType":"` + a4x + `"}`
	saved, err := os.ReadFile("../../../examples/saved.yaml")
	if err != nil {
		f.Fatal(err)
	}
	const batch = "--b\r\nContent-ID: <1>\r\n\r\nGET " + inZone + "/reservations/r HTTP/1.1\r\n\r\n" +
		"--b\r\n\r\nPOST " + inZone + "/reservations/r/resize\r\n\r\n{\"specificSkuCount\":9}\r\n--b--"
	calls := []struct{ method, path, query, body string }{
		{"POST", "/batch/compute/v1", "", batch},
		{"GET", inProject + "/aggregated/reservations", "filter=name%3Dr&maxResults=1&orderBy=name&pageToken=&fields=items", ""},
		{"POST", beta + "/reservations", "requestId=0f8fad5b-d9cb-469f-a165-70867728950e",
			`{"name":"s",` + dense + sharedWith("team-b") +
				`"deleteAfterDuration":{"seconds":60},"specificReservation":{"count":2,` + machine + `}}`},
		{"PATCH", beta + "/reservations/r", "paths=deleteAtTime&updateMask=shareSettings.projectMap.team-b",
			`{` + sharedWith("team-b") + `"deleteAtTime":"2027-03-01"}`},
		{"PATCH", beta + "/futureReservations/f", "updateMask=timeWindow.endTime,specificSkuProperties.totalCount",
			`{"timeWindow":{"endTime":"2027-01-09"},"specificSkuProperties":{"totalCount":3}}`},
		{"POST", beta + "/instances", "", `{"name":"vm",` + into("projects/team-a/reservations/r/reservationBlocks/r-block-0001") +
			`"machineType":"` + a4x + `","scheduling":{"maxRunDuration":{"seconds":60}}}`},
		{"POST", beta + "/instances/bulkInsert", "", `{"count":3,"minCount":1,"namePattern":"vm-##",` + machine + `}`},
		{"POST", "/compute/beta/projects/team-a/regions/us-central1/advice/calendarMode", "", `{"futureResourcesSpecs":{"a":{"deploymentType":"DENSE",
			"targetResources":{"specificSkuResources":{"machineType":"` + a4x + `","instanceCount":2}},` +
			`"timeRangeSpec":{"minDuration":"86400s","maxDuration":"86400s"}}}}`},
		{"POST", fleetZone + "/maintenance", "", `{"hosts":["gpu[001-004]"],"startTime":"2027-02-01","endTime":"2027-02-02"}`},
		{"POST", "/berth/v1/sandbox/load", "", string(saved)},
	}
	for i, c := range calls {
		f.Add(uint8(i), c.query, c.body)
	}
	b := sandbox(f, 2)
	f.Fuzz(func(t *testing.T, which uint8, query, body string) {
		b, c := berth{t, b.server, ""}, calls[int(which)%len(calls)]
		if _, err := url.Parse("/?" + query); err != nil || strings.Contains(query, " ") {
			t.Skip("no client could send this query")
		}
		b.reset()
		b.reserve("r", 8, sharedWith("team-c")).ok()
		b.request("f", 18, 2, 5, "").ok()
		b.post(decisions+"/requests/f/approve", "{}").ok()
		var r reply
		if strings.HasSuffix(c.path, "/load") {
			r = b.load(body)
		} else {
			r = b.send(c.method, c.path+"?"+query, body, http.Header{"Content-Type": {"multipart/mixed; boundary=b"}})
		}
		if r.status >= 500 || strings.Contains(r.body, "HTTP/1.1 500") || query == c.query && body == c.body && r.status != http.StatusOK {
			t.Errorf("%s: %d %s", r.call, r.status, r.body)
		}
		b.audit()
	})
}
