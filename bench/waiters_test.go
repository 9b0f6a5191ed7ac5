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
// They wait for their quota in an empty pool, or for room in one that has only that host free, and only today.
func BenchmarkWaiters(b *testing.B) {
	const waiters, steps, most = 1000, 200, 3
	for _, lacks := range []string{"quota", "room"} {
		for _, kind := range []string{"requests", "resize-requests", "members", "pending-instances", "spot-resize-requests", "slices"} {
			if lacks == "quota" && kind == "spot-resize-requests" {
				continue // no quota counts them
			}
			b.Run(kind+"-on-"+lacks, func(b *testing.B) {
				servers := [2]*tenant{newTenant(b), newTenant(b)}
				var spent [2]float64
				for i, t := range servers {
					defer t.stop()
					t.crowd(kind, lacks, i*waiters)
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
	}
}

const otherZone = "/compute/v1/projects/team-b/zones/z-a"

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

// crowd has team-a wait so many times over. No two of its waiters ask for the same length of time, but for a group's members.
func (t *tenant) crowd(kind, lacks string, waiters int) {
	const poolSize, twoDays = 278 * 18, 2 * 86400
	tomorrow := timeline.At(time.Now().Truncate(time.Hour)).Add(timeline.Day)
	t.post("/berth/v1/projects", `{"projectId":"team-b"}`)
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
	const template = `{"name":"t","properties":{"machineType":%q,"scheduling":{%s"instanceTerminationAction":"DELETE","maxRunDuration":{"seconds":%d}}}}`
	t.post("/compute/v1/projects/team-a/global/instanceTemplates", template, machine, scheduling, twoDays)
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
			const resize = `{"name":"x%d","resizeBy":%d,"requestedRunDuration":{"seconds":%d}}`
			t.post(tenantZone+"/instanceGroupManagers/g/resizeRequests", resize, i, together, twoDays+i)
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
