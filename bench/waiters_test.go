package bench

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/berth/berth/internal/base/timeline"
)

// A team books a host for an hour and deletes it, beside 1,000 of another's waiters of one kind, and beside none.
func BenchmarkWaiters(b *testing.B) {
	const waiters, steps, most = 1000, 200, 3
	run := func(name string, crowd func(t *tenant, waiters int)) {
		b.Run(name, func(b *testing.B) {
			servers := [2]*tenant{newTenant(b), newTenant(b)}
			var spent [2]float64
			for i, t := range servers {
				defer t.stop()
				t.post("/berth/v1/projects", `{"projectId":"team-b"}`)
				crowd(t, i*waiters)
			}
			for b.Loop() {
				for range steps {
					for i, t := range servers {
						spent[i] += t.timeADelete() / steps
					}
				}
			}
			wantRatio(b, "ms-to-delete", spent[0], spent[1], most)
		})
	}
	for _, lacks := range []string{"quota", "room"} {
		for _, kind := range []string{"requests", "resize-requests", "members", "pending-instances", "spot-resize-requests", "slices"} {
			if lacks == "quota" && kind == "spot-resize-requests" {
				continue // no quota counts them
			}
			run(kind+"-on-"+lacks, func(t *tenant, waiters int) { t.crowd(kind, lacks, waiters) })
		}
	}
	run("flexible-requests-on-quota", (*tenant).crowdBehindOwnBookings)
	run("resize-requests-on-a-rack", (*tenant).crowdForARack)
}

// crowdBehindOwnBookings has team-a's requests wait for a quota that its 1,000 short bookings use, and after those for room.
func (t *tenant) crowdBehindOwnBookings(waiters int) {
	const own = 1000
	soon := timeline.At(time.Now().Truncate(time.Minute)).Add(30 * time.Minute)
	hours := func(from, length time.Duration) timeline.Window {
		return timeline.Window{Start: soon.Add(from), End: soon.Add(from + length)}
	}
	const hog = `{"name":"hog","planningStatus":"SUBMITTED","reservationMode":"CALENDAR","timeWindow":{"startTime":%q,"endTime":%q},
		"specificSkuProperties":{"totalCount":%d,"instanceProperties":{"machineType":%q}}}`
	taken := hours(own*time.Hour, 300*timeline.Day)
	t.post(otherZone+"/futureReservations", hog, taken.Start, taken.End, poolSize, machineType)
	t.change(http.MethodPatch, "/berth/v1/projects/team-a/limits", `{"hosts":{"*":1}}`)
	for i := range time.Duration(own) {
		t.submit(ask{name: fmt.Sprint("own", int(i)), count: 1, window: hours(i*time.Hour, time.Minute)})
	}
	for i := range time.Duration(waiters) {
		t.submit(ask{name: fmt.Sprint("r", int(i)), count: 1, window: hours(0, 2*time.Hour+i*time.Second), slack: 100 * timeline.Day})
	}
}

// crowdForARack has team-a's resize requests wait for two hosts in one rack, where every rack has one free.
func (t *tenant) crowdForARack(waiters int) {
	for rack := range poolSize / 18 {
		t.post(otherZone+"/reservations", "%s", reservationOf(fmt.Sprint("rack", rack), 17, 30*86400))
	}
	const policy = "projects/team-a/regions/z/resourcePolicies/rack"
	t.post("/compute/v1/projects/team-a/regions/z/resourcePolicies",
		`{"name":"rack","workloadPolicy":{"type":"HIGH_THROUGHPUT","maxTopologyDistance":"SUBBLOCK"}}`)
	t.post("/compute/v1/projects/team-a/global/instanceTemplates", runLimited, machineType, "", twoDays)
	t.post(tenantZone+"/instanceGroupManagers", `{"name":"g","targetSize":0,"instanceTemplate":"global/instanceTemplates/t",
		"instanceLifecyclePolicy":{"defaultActionOnFailure":"DO_NOTHING"},"resourcePolicies":{"workloadPolicy":%q}}`, policy)
	for i := range waiters {
		t.post(tenantZone+"/instanceGroupManagers/g/resizeRequests", resizeRequest, i, 2, twoDays+i)
	}
	var first struct{ State string }
	err := t.client.Do(t.b.Context(), http.MethodGet, tenantZone+"/instanceGroupManagers/g/resizeRequests/x0", nil, &first)
	if waiters > 0 && first.State != "ACCEPTED" {
		t.b.Fatalf("the first request does not wait: %q, %v", first.State, err)
	}
}

const (
	otherZone         = "/compute/v1/projects/team-b/zones/z-a"
	poolSize, twoDays = 278 * 18, 2 * 86400
	runLimited        = `{"name":"t","properties":{"machineType":%q,"scheduling":{%s"instanceTerminationAction":"DELETE","maxRunDuration":{"seconds":%d}}}}`
	resizeRequest     = `{"name":"x%d","resizeBy":%d,"requestedRunDuration":{"seconds":%d}}`
)

func reservationOf(name string, count, seconds int) string {
	const format = `{"name":%q,"specificReservationRequired":true,"deleteAfterDuration":{"seconds":%d},
		"specificReservation":{"count":%d,"instanceProperties":{"machineType":%q}}}`
	return fmt.Sprintf(format, name, seconds, count, machineType)
}

func (t *tenant) timeADelete() (milliseconds float64) {
	t.post(otherZone+"/reservations", "%s", reservationOf("hour", 1, 3600))
	start := time.Now()
	if _, err := t.client.Operate(t.b.Context(), http.MethodDelete, otherZone+"/reservations/hour", nil); err != nil {
		t.b.Fatal(err)
	}
	return time.Since(start).Seconds() * 1000
}

// crowd has team-a wait for its quota in an empty pool, or for room in one that has only one host free, and only today.
// No two of its waiters ask for the same length of time, but for a group's members.
func (t *tenant) crowd(kind, lacks string, waiters int) {
	tomorrow := timeline.At(time.Now().Truncate(time.Hour)).Add(timeline.Day)
	t.change(http.MethodPatch, "/berth/v1/zones/z-a/pools/"+machineType, `{"slices":true}`)
	t.post(otherZone+"/reservations", "%s", reservationOf("hog", poolSize-1, 30*86400))
	t.submit(ask{name: "tomorrow", count: 1, window: timeline.Window{Start: tomorrow, End: tomorrow.Add(timeline.Day)}})

	machine, scheduling, together := machineType, "", 1
	switch kind {
	case "slices":
		machine = strings.Replace(machineType, "4g", "1g", 1)
	case "spot-resize-requests":
		scheduling, together = `"provisioningModel":"SPOT",`, 2
	}
	t.post("/compute/v1/projects/team-a/global/instanceTemplates", runLimited, machine, scheduling, twoDays)
	t.post(tenantZone+"/instanceGroupManagers", `{"name":"g","targetSize":%d,"instanceTemplate":"global/instanceTemplates/t",
		"instanceLifecyclePolicy":{"defaultActionOnFailure":"DO_NOTHING"}}`, map[string]int{"members": waiters}[kind])
	for i := range waiters {
		switch kind {
		case "requests":
			t.submit(ask{name: fmt.Sprint("r", i), count: 1, window: timeline.Window{Start: tomorrow - day/2, End: tomorrow.Add(time.Duration(i+1) * time.Minute)}})
		case "pending-instances":
			const pending = `{"name":"vm%d","machineType":"zones/z-a/machineTypes/%s","params":{"requestValidForDuration":{"seconds":7200}},
				"scheduling":{"provisioningModel":"FLEX_START","instanceTerminationAction":"DELETE","maxRunDuration":{"seconds":%d}}}`
			t.change(http.MethodPost, tenantZone+"/instances", fmt.Sprintf(pending, i, machine, twoDays+i))
		case "resize-requests", "slices", "spot-resize-requests":
			t.post(tenantZone+"/instanceGroupManagers/g/resizeRequests", resizeRequest, i, together, twoDays+i)
		}
	}
	if lacks == "quota" {
		t.change(http.MethodPatch, "/berth/v1/projects/team-a/limits", `{"hosts":{"*":0}}`)
		t.change(http.MethodDelete, otherZone+"/reservations/hog", "{}")
	}
}

// change makes a call, and does not wait for its operation.
func (t *tenant) change(method, path, body string) {
	if err := t.client.Do(t.b.Context(), method, path, json.RawMessage(body), nil); err != nil {
		t.b.Fatal(err)
	}
}
