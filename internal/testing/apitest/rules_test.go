package apitest

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/berth/berth/internal/server"
)

const a3 = "a3-highgpu-8g"

func underGoogleRules(t *testing.T) berth {
	b := start(t, server.Config{Sandbox: true, Clock: newYear, Rules: "google"})
	t.Cleanup(b.audit)
	return b
}

// requestAfter submits a request that starts some hours after the start of 2027. Later fields override earlier ones.
func (b berth) requestAfter(name string, count, leadHours, hours int, more string) reply {
	b.t.Helper()
	from := newYear.Add(time.Duration(leadHours) * time.Hour)
	return b.post(inZone+"/futureReservations", `{"name":%q,"planningStatus":"SUBMITTED","timeWindow":{"startTime":%q,"duration":{"seconds":%d}},
		"specificSkuProperties":{"totalCount":%d,"instanceProperties":{"machineType":%q}},%s"description":""}`, name, from, 3600*hours, count, a3, more)
}

func calendar(reservation string) string {
	return `"reservationMode":"CALENDAR","specificReservationRequired":true,"autoDeleteAutoCreatedReservations":true,` +
		dense + `"reservationName":"` + reservation + `",`
}

func TestGoogleLimitsApplyOnlyUnderItsRules(t *testing.T) {
	t.Parallel()
	onDemand := func(b berth, count int, machineType, more string) reply {
		return b.post(inZone+"/reservations", `{%s"name":"r","specificReservation":{"count":%d,"instanceProperties":{"machineType":%q}}}`, more, count, machineType)
	}
	var crowd []string
	for i := range 101 {
		crowd = append(crowd, fmt.Sprintf(`"p%d":{}`, i))
	}
	google, ours := underGoogleRules(t), start(t, server.Config{Sandbox: true, Clock: newYear})
	for words, call := range map[string]func(berth) reply{
		"Must be less than or equal to 1000": func(b berth) reply { return onDemand(b, 1001, a3, "") },
		"cannot be reserved on demand":       func(b berth) reply { return onDemand(b, 1, "a3-highgpu-4g", "") },
		"at most 100 projects": func(b berth) reply {
			return onDemand(b, 1, a3, `"shareSettings":{"projectMap":{`+strings.Join(crowd, ",")+`}},`)
		},
		"at most 365d ahead":               func(b berth) reply { return b.requestAfter("fr", 1, 365*24+1, 24, "") },
		"at least 1d":                      func(b berth) reply { return b.requestAfter("fr", 1, 100, 23, "") },
		"multiple of 2":                    func(b berth) reply { return b.requestAfter("fr", 3, 100, 24, dense) },
		"in the past or too early":         func(b berth) reply { return b.requestAfter("fr", 1, 86, 24, calendar("c")) },
		"at most 60d ahead":                func(b berth) reply { return b.requestAfter("fr", 1, 60*24+1, 24, calendar("c")) },
		"at most 90d":                      func(b berth) reply { return b.requestAfter("fr", 1, 87, 90*24+1, calendar("c")) },
		"Must be less than or equal to 80": func(b berth) reply { return b.requestAfter("fr", 81, 87, 24, calendar("c")) },
		"covers only":                      func(b berth) reply { return b.request("fr", 1, 9, 10, calendar("c")) },
		"resource.reservationName":         func(b berth) reply { return b.requestAfter("fr", 1, 87, 24, calendar("")) },
		"resource.deploymentType":          func(b berth) reply { return b.requestAfter("fr", 1, 87, 24, calendar("c")+`"deploymentType":"",`) },
		"resource.autoDelete": func(b berth) reply {
			return b.requestAfter("fr", 1, 87, 24, calendar("c")+`"autoDeleteAutoCreatedReservations":false,`)
		},
		"overlaps future reservation 'one'": func(b berth) reply {
			b.requestAfter("one", 1, 100, 24, "").ok()
			b.post(inZone+"/futureReservations/one/cancel", "").ok()
			b.requestAfter("next", 1, 124, 24, "").ok()
			return b.requestAfter("fr", 1, 90, 24, "")
		},
		"calendar mode, and cannot be updated": func(b berth) reply {
			b.requestAfter("fr", 80, 87, 90*24, calendar("c")).ok()
			return b.do("PATCH", inZone+"/futureReservations/fr?updateMask=description", `{"description":"x"}`)
		},
		"at least one consumer": func(b berth) reply {
			onDemand(b, 1000, a3, sharedWith("team-b")).ok()
			return b.do("PATCH", inZone+"/reservations/r?paths=shareSettings.projectMap.team-b", `{}`)
		},
		"is consuming": func(b berth) reply {
			onDemand(b, 1, a3, `"shareSettings":{"projectMap":{"team-b":{},"team-c":{}}},`).ok()
			b.post("/compute/v1/projects/team-b/zones/"+zone+"/instances", `{"name":"vm","machineType":%q}`, a3).ok()
			return b.do("PATCH", inZone+"/reservations/r?paths=shareSettings.projectMap.team-b", `{}`)
		},
		"must be reservation-bound": func(b berth) reply {
			b.launch("team-a", "vm", "").ok()
			return b.post(inZone+"/instances/vm/reportHostAsFaulty", `{"disruptionSchedule":"IMMEDIATE","faultReasons":[{"behavior":"PERFORMANCE"}]}`)
		},
	} {
		call(google).refused(400, words)
		call(ours).ok()
		google.reset()
		ours.reset()
	}
}

func TestGoogleLocksEarly(t *testing.T) {
	t.Parallel()
	b := underGoogleRules(t)
	const requests, specific = inZone + "/futureReservations/", `"specificReservationRequired":true,`
	b.requestAfter("far", 1, 100*24, 24, specific).ok()
	b.requestAfter("near", 1, 10*24, 24, specific).ok()
	for name, lock := range map[string]string{"far": "2027-02-14T00:00:00Z", "near": "2027-01-01T00:05:00Z"} {
		b.post(decisions+"/requests/"+name+"/approve", "").ok()
		b.get(requests+name).has("status.lockTime", lock, "status.procurementStatus", "APPROVED")
	}
	for name, days := range map[string]int{"regret": 5, "late": 5, "distant": 40} {
		b.requestAfter(name, 1, days*24, 24, calendar(name)).ok()
	}
	b.do("DELETE", requests+"regret", "").refused(400, "Cancel it")
	b.setClock("2027-01-01T12:00:00Z")
	b.post(requests+"near/cancel", "").refused(400, "locked since 2027-01-01T00:05:00Z")
	b.get(requests+"regret").has("status.procurementStatus", "PROCURING")
	b.post(requests+"regret/cancel", "").ok()
	b.setClock("2027-01-05T00:00:00Z")
	b.get(requests+"late").has("status.procurementStatus", "PROVISIONING")
	b.post(requests+"late/cancel", "").refused(400, "locked")
	b.post(requests+"distant/cancel", "").ok()
	b.post(requests+"far/cancel", "").ok()
	const aDay = `{"futureResourcesSpecs":{"s":{"targetResources":{"specificSkuResources":{"instanceCount":2,"machineType":%q}},
		"timeRangeSpec":{"minDuration":"86400s"}}}}`
	advice := b.post(inProject+"/regions/us-central1/advice/calendarMode", aDay, a3)
	advice.has("recommendations.0.recommendationsPerSpec.s.startTime", "2027-01-08T16:00:00Z")
}
