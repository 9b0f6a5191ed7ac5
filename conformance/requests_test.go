package conformance

import (
	"encoding/json"
	"strings"
	"testing"
)

func TestFutureReservationLifeCycle(t *testing.T) {
	s := sandbox(t)
	const status = "future-reservations describe fr --format='value(status.procurementStatus,specificSkuProperties.totalCount)'"
	const week = " --total-count=18 --start-time=2027-02-01 --duration=604800 --auto-delete-auto-created-reservations"
	const shared = " --share-setting=projects --share-with=team-b"
	s.gcloud("future-reservations create fr --machine-type=" + a4x + week + " --name-prefix=old" + shared)
	const heading = "NAME TOTAL_COUNT START_TIME END_TIME PROCUREMENT_STATUS ZONE "
	s.gcloud("future-reservations list").is(heading + "fr 18 2027-02-01T00:00:00Z 2027-02-08T00:00:00Z DRAFTING us-central1-a")
	const cleared = " --clear-name-prefix --clear-share-settings"
	s.gcloud("future-reservations update fr" + cleared + " --description=Training --end-time=2027-02-10T00:00:00Z --planning-status=SUBMITTED")
	s.run("berth requests approve fr")
	approved := s.gcloud("future-reservations describe fr")
	approved.says("autoCreatedReservationsDeleteTime: '2027-02-10T00:00:00Z'", "description: Training")
	approved.says("lockTime: '2027-01-31T23:55:00Z' procurementStatus: APPROVED")
	s.refuses("future-reservations update fr --total-count=36", "only together with --machine-type")
	s.gcloud("future-reservations update fr --total-count=36 --machine-type=" + a4x)
	s.gcloud(status).is("PENDING_AMENDMENT_APPROVAL 36")
	s.run("berth requests approve fr")
	s.gcloud("reservations list").says(" fr 0 0 us-central1-a LOCAL")
	s.run("berth clock set 2027-02-01")
	s.gcloud(status).is("FULFILLED 36")
	s.gcloud("reservations list").says(" fr 0 36 us-central1-a LOCAL")
	s.refuses("future-reservations cancel fr", "is in state FULFILLED")
	s.run("berth clock set 2027-02-10")
	s.gcloud("future-reservations delete fr").says("Deleted")
}

func TestCalendarModeAndAdvice(t *testing.T) {
	s := sandbox(t)
	calendar := func(name, start, end string) string {
		const mode = " --reservation-mode=CALENDAR --planning-status=SUBMITTED --auto-delete-auto-created-reservations"
		const hosts = " --machine-type=" + a4x + " --total-count=54 --deployment-type=DENSE --require-specific-reservation"
		window := " --start-time=" + start + " --end-time=" + end
		return "future-reservations create " + name + " --reservation-name=" + name + hosts + window + mode
	}
	s.gcloud(calendar("first", "2027-01-05T00:00:00Z", "2027-01-20T00:00:00Z"))
	s.refuses(calendar("second", "2027-01-10T00:00:00Z", "2027-01-17T00:00:00Z"), "The earliest start at which all would fit is 2027-01-20T00:00:00Z")
	const (
		advise = "advice calendar-mode --region=us-central1 --location-policy=us-central1-a=allow --machine-type=" + a4x + " --vm-count=54"
		ranges = " --duration-range=min=7d,max=10d --start-time-range=from=2027-01-02,to=2027-03-01"
		best   = "recommendations[0].recommendationsPerSpec.spec."
		format = " --format='value(" + best + "startTime," + best + "endTime," + best + "location)'"
	)
	window := strings.Fields(s.gcloud(advise + ranges + format).stdout)
	if got := strings.Join(window, " "); got != "2027-01-20T00:00:00Z 2027-01-30T00:00:00Z zones/us-central1-a" {
		t.Fatalf("the advice is %q", got)
	}
	s.gcloud(calendar("second", window[0], window[1]))
	s.gcloud("future-reservations cancel first")
	s.gcloud("future-reservations list --format='value(name,status.procurementStatus)'").is("first CANCELLED second APPROVED")
}

func TestTheGuidesRequestReadsBackWithEveryField(t *testing.T) {
	t.Parallel()
	s := serve(t, "--sandbox", "--clock=2025-11-27T19:14:58.305Z")
	const (
		hosts   = " --zone=europe-west1-b --machine-type=a3-ultragpu-8g --total-count=2 --deployment-type=DENSE --scheduling-type=INDEPENDENT"
		window  = " --start-time=2026-01-27T19:20:00Z --end-time=2026-02-10T19:20:00Z"
		outcome = " --reservation-name=example-reservation --require-specific-reservation --auto-delete-auto-created-reservations"
	)
	s.gcloud("future-reservations create example-draft-request" + hosts + window + outcome)
	const inZone = "/compute/v1/projects/" + project + "/zones/europe-west1-b"
	var got map[string]json.RawMessage
	if err := json.Unmarshal([]byte(s.rest("GET", inZone+"/futureReservations/example-draft-request", "")), &got); err != nil {
		t.Fatal(err)
	}
	const link = `"https://www.googleapis.com` + inZone
	ssds := strings.Repeat(`,{"diskSizeGb":"375","interface":"NVME"}`, 32)[1:]
	const gpus = `[{"acceleratorCount":8,"acceleratorType":"nvidia-h200-141gb"}]`
	properties := `{"guestAccelerators":` + gpus + `,"localSsds":[` + ssds + `],"machineType":"a3-ultragpu-8g"}`
	want := map[string]string{
		"specificSkuProperties":             `{"instanceProperties":` + properties + `,"totalCount":"2"}`,
		"kind":                              `"compute#futureReservation"`,
		"name":                              `"example-draft-request"`,
		"creationTimestamp":                 `"2025-11-27T11:14:58.305-08:00"`,
		"zone":                              link + `"`,
		"selfLink":                          link + `/futureReservations/example-draft-request"`,
		"selfLinkWithId":                    link + "/futureReservations/" + strings.TrimPrefix(string(got["id"]), `"`),
		"timeWindow":                        `{"endTime":"2026-02-10T19:20:00Z","startTime":"2026-01-27T19:20:00Z"}`,
		"status":                            `{"lockTime":"2026-01-27T19:15:00Z","procurementStatus":"DRAFTING"}`,
		"planningStatus":                    `"DRAFT"`,
		"specificReservationRequired":       "true",
		"reservationName":                   `"example-reservation"`,
		"deploymentType":                    `"DENSE"`,
		"schedulingType":                    `"INDEPENDENT"`,
		"autoCreatedReservationsDeleteTime": `"2026-02-10T19:20:00Z"`,
	}
	for field, value := range want {
		if string(got[field]) != value {
			t.Errorf("%s = %s, want %s", field, got[field], value)
		}
	}
	if len(got) != len(want)+1 {
		t.Errorf("there are %d fields, want the guide's %d", len(got), len(want)+1)
	}
}
