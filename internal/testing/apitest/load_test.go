package apitest

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/berth/berth/internal/server"
	"github.com/berth/berth/internal/wire/berthv1"
)

func (b berth) load(texts ...string) reply {
	b.t.Helper()
	var saved berthv1.SavedFiles
	for i, text := range texts {
		saved.Files = append(saved.Files, berthv1.SavedFile{Name: fmt.Sprint("file", i+1), Text: text})
	}
	body, _ := json.Marshal(saved)
	return b.post("/berth/v1/sandbox/load", "%s", body)
}

// livedIn returns a reservation of five racks in three blocks, with failures, maintenance and use.
func livedIn(t *testing.T) berth {
	b := sandbox(t, 6)
	b.reserve("r", 80, dense+sharedWith("team-b")+`"deleteAtTime":"2027-06-01T00:00:00+02:00",`).ok()
	b.post(inZone+"/instances/bulkInsert", `{"count":25,"namePattern":"vm-##","instanceProperties":{%s"machineType":%q}}`, into("r"), a4x).ok()
	hosts := strings.Split(strings.Trim(b.get("/berth/v1/bookings").at("items.0.plan.*.hosts"), `["]`), `","`)
	b.post(fleetZone+"/fail", `{"hosts":["gpu001","gpu002","gpu040"],"subBlocks":["rack2"]}`).ok()
	b.post(fleetZone+"/maintenance", `{"hosts":[%q],"startTime":"2027-02-01","endTime":"2027-02-02"}`, hosts[1]).ok()
	return b
}

func TestLoadShowsWhatWasSaved(t *testing.T) {
	t.Parallel()
	const r = inZone + "/reservations/r"
	from := livedIn(t)
	paths := []string{inProject + "/aggregated/reservations?fields=items.*.reservations", r + "/reservationBlocks"}
	for _, block := range regexp.MustCompile(`r-block-\d+`).FindAllString(from.get(paths[1]).at("items.*.name"), -1) {
		paths = append(paths, r+"/reservationBlocks/"+block+"/reservationSubBlocks")
	}
	saved := func(b berth) (texts []string) {
		for _, path := range paths {
			texts = append(texts, b.get(path).ok().body)
		}
		return texts
	}
	// Blocks and sub-blocks get new numeric ids.
	ids := regexp.MustCompile(`Blocks/\d+"|"id":"\d+"`)
	to := sandbox(t, 1)
	to.load(saved(from)...).has("reservations", `["projects/team-a/zones/us-central1-a/reservations/r"]`, "notices", "")
	withoutIDs := func(files []string) string { return ids.ReplaceAllString(strings.Join(files, "\n"), "") }
	if diff := cmp.Diff(withoutIDs(saved(from)), withoutIDs(saved(to))); diff != "" || len(paths) != 5 {
		t.Errorf("%d files (-saved +loaded):\n%s", len(paths), diff)
	}
	to.get(r).has("id", from.get(r).at("id"))
	to.launch("team-a", "more", into("r")).ok()
	to.load(saved(from)...).refused(400, "already exists")

	// With fewer files, the rest is made up to give the same figures.
	for files := 1; files < len(paths); files++ {
		to.reset()
		to.load(saved(from)[:files]...).has("notices", "")
		for _, figure := range []string{"specificReservation", "resourceStatus.healthInfo", "resourceStatus.reservationMaintenance.maintenancePendingCount"} {
			to.get(r).has(figure, from.get(r).at(figure))
		}
		if files > 1 {
			to.get(paths[1]).has("items.*.healthInfo", from.get(paths[1]).at("items.*.healthInfo"), "items.*.inUseCount", from.get(paths[1]).at("items.*.inUseCount"))
		}
		to.audit()
	}
}

func TestLoadKeepsFailuresThatHealingWouldUndoAndSaysWhatItChanged(t *testing.T) {
	t.Parallel()
	b := start(t, server.Config{Sandbox: true, Clock: newYear})
	notices := b.load(`
selfLink: projects/team-a/zones/us-central1-a/reservations/r
creationTimestamp: 2025-09-01T10:00:00.000-07:00
deleteAtTime: '2025-12-01T00:00:00Z'
aFieldFromNextYear: true
specificReservation: {count: 8, assuredCount: 7, instanceProperties: {machineType: a3-highgpu-8g}}
resourceStatus:
  reservationMaintenance:
    maintenanceOngoingCount: 2
    maintenancePendingCount: 3
    upcomingGroupMaintenance: {windowStartTime: '2025-09-08T13:00:00Z', windowEndTime: '2025-09-08T17:00:00Z'}
`).ok().at("notices")
	if !strings.Contains(notices, "delete time") || !strings.Contains(notices, "maintenance") {
		t.Errorf("notices = %s", notices)
	}
	b.get(inZone+"/reservations/r").has("specificReservation.assuredCount", "7", "creationTimestamp", "2025-09-01T10:00:00.000-07:00", "deleteAtTime", "",
		"resourceStatus.reservationMaintenance.maintenanceOngoingCount", "2", "resourceStatus.reservationMaintenance.maintenancePendingCount", "3")
	b.post(inZone+"/reservations/r/resize", `{"specificSkuCount":40}`).ok()
	b.audit()
}

func TestLoadIsWholeOrRefusedWithTheCause(t *testing.T) {
	t.Parallel()
	const link = `{"selfLink":"projects/other/zones/us-central1-a/reservations/`
	machines := func(name, figures, machineType string) string {
		return link + name + `","specificReservation":{` + figures + `,"instanceProperties":{"machineType":"` + machineType + `"}}}`
	}
	b := sandbox(t, 1)
	b.reserve("taken", 1, "").ok()
	for text, words := range map[string]string{
		"":                     "file2: the file is empty",
		"[\n{,":                "file2: line 2",
		"a: b\n c: d":          "line 2",
		"NAME  COUNT\nr     2": "not gcloud's output",
		`[{"name":"x"}]`:       "no selfLink",
		`{"selfLink":"projects/p/zones/z/instances/i"}`: "not a reservation",
		link + `x/reservationBlocks/b"}`:                "in none of the files",
		link + `good/reservationBlocks/b","count":3}`:   "its parts have 3",
		machines("x", `"count":"many"`, a4x):            "specificReservation.count",
		machines("x", `"count":1,"inUseCount":2`, a4x):  "do not fit",
		machines("x", `"count":999999999999`, a4x):      "limit of 200000",
		machines("x", `"count":1`, "z9"):                "'z9' does not exist",
		link + `tpu","aggregateReservation":{}}`:        "TPUs",
		b.get(inZone+"/reservations/taken").body + " ":  "file2: projects/team-a/zones/us-central1-a/reservations/taken: The resource",
	} {
		b.load(machines("good", `"count":2`, a4x), text).refused(400, words)
	}
	b.get("/berth/v1/hosts").has("items.#", "18")
	b.get("/berth/v1/projects").has("items.*.projectId", `["team-a"]`)
}
