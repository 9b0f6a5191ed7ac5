package apitest

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/berth/berth/internal/base/record"
	"github.com/berth/berth/internal/core/zone/state"
	"github.com/berth/berth/internal/server"
	"github.com/berth/berth/internal/state/store"
)

func letters(n int) string { return strings.Repeat("a", n) }

// listOf joins n copies of a text, each with its number in place of #.
func listOf(n int, format string) string {
	items := make([]string, n)
	for i := range items {
		items[i] = strings.ReplaceAll(format, "#", fmt.Sprint(i))
	}
	return strings.Join(items, ",")
}

func metadata(values ...string) string {
	var items []string
	for i, value := range values {
		items = append(items, fmt.Sprintf(`{"key":"k%d","value":%q}`, i, value))
	}
	return `"metadata":{"items":[` + strings.Join(items, ",") + `]},`
}

func (b berth) template(name, more string) reply {
	b.t.Helper()
	return b.post(inProject+"/global/instanceTemplates", `{"name":%q,"properties":{%s"machineType":%q}}`, name, more, a4x)
}

func (b berth) bulk(more, properties string) reply {
	b.t.Helper()
	return b.post(inZone+"/instances/bulkInsert", `{%s"instanceProperties":{%s"machineType":%q}}`, more, properties, a4x)
}

func TestEveryStoredFieldHasALimit(t *testing.T) {
	t.Parallel()
	b := sandbox(t, 1)
	long := letters(1025)
	for fields, words := range map[string]string{
		`"scheduling":{"locationHint":"` + long + `"},`:                "scheduling.locationHint'",
		`"minCpuPlatform":` + strings.Repeat("1", 1025) + `,`:          "at most 1024 bytes",
		`"labels":{"` + long + `":"v"},`:                               "A key must be at most 1024",
		`"labels":{"k":"` + long + `"},`:                               "labels.k'",
		`"labels":{` + listOf(1025, `"k#":"v"`) + `},`:                 "at most 1024 entries",
		`"tags":{"items":["` + long + `"]},`:                           "tags.items[0]'",
		`"disks":[` + listOf(1025, `{}`) + `],`:                        "at most 1024 entries",
		`"networkInterfaces":[{"network":"` + long + `"}],`:            "networkInterfaces[0].network'",
		`"description":"` + letters(2049) + `",`:                       "2048 characters",
		`"metadata":{"items":[{"key":"` + letters(129) + `"}]},`:       "at most 128 bytes",
		`"disks":[` + listOf(1024, `{"source":"`+long[1:]+`"}`) + `],`: "limit of 1048576 bytes",
		into(letters(513)):                                             "at most 512 bytes",
		metadata(letters(256<<10 + 1)):                                 "at most 262144 bytes",
		metadata(letters(256<<10), letters(256<<10)):                   "limit of 524288 bytes",
	} {
		b.launch("team-a", "vm", fields).refused(400, words)
		b.template("t", fields).refused(400, words)
		b.bulk(`"count":1,"namePattern":"vm-#",`, fields).refused(400, words)
	}
	machine := `"instanceProperties":{"locationHint":"` + long + `","machineType":"` + a4x + `"}`
	b.post(inZone+"/reservations", `{"name":"r","specificReservation":{"count":1,%s}}`, machine).refused(400, "locationHint'")
	b.post(inZone+"/futureReservations", `{"name":"r","specificSkuProperties":{%s}}`, machine).refused(400, "locationHint'")
	b.load(`{"selfLink":"projects/p/zones/z-a/reservations/r","specificReservation":{"count":1,`+machine+`}}`).refused(400, "locationHint")
	b.reserve("r", 1, `"resourcePolicies":{"`+long+`":"p"},`).refused(400, "resourcePolicies'")
	b.reserve("r", 1, `"resourcePolicies":{"p":"`+long+`"},`).refused(400, "resourcePolicies.p'")
	b.bulk(`"perInstanceProperties":{"a":{"hostname":"`+letters(254)+`"}},`, "").refused(400, "hostname'")
	b.bulk(`"count":5000,"namePattern":"vm-####",`, into(strings.Repeat(letters(500)+`","`, 99)+"r")).refused(400, "limit of 64 MiB")
	b.post("/berth/v1/sandbox/faults", `{"status":500,"path":%q}`, long).refused(400, "'path'")
	b.get("/berth/v1/bookings").has("items", "[]")

	endless := `"deleteAtTime":"2027-06-01T00:00:00.` + strings.Repeat("0", 50) + `Z"`
	b.reserve("r", 1, endless+",").refused(400, "'resource.deleteAtTime'")
	b.reserve("r", 1, "").ok()
	b.do("PATCH", inZone+"/reservations/r?paths=deleteAtTime", "{%s}", endless).refused(400, "'resource.deleteAtTime'")
	b.request("fr", 1, 5, 6, `"planningStatus":"DRAFT",`).ok()
	for _, mask := range []string{"specificSkuProperties", "specificSkuProperties.instance_properties.location_hint"} {
		b.do("PATCH", inZone+"/futureReservations/fr?updateMask="+mask, `{"specificSkuProperties":{"totalCount":1,%s}}`, machine).
			refused(400, "locationHint'")
	}
}

func TestLargestThatGoogleTakesIsTaken(t *testing.T) {
	t.Parallel()
	b := sandbox(t, 1)
	script := strings.Repeat("<", 256<<10) // each is stored as six bytes
	fields := metadata(script, script[8:]) + `"description":"` + strings.Repeat("é", 2048) + `",` +
		`"labels":{` + listOf(64, `"k#":"`+strings.Repeat("語", 63)+`"`) + `},` +
		`"disks":[{"shieldedInstanceInitialState":{"dbxs":[{"content":"` + letters(50_000) + `"}]}},` + listOf(127, `{"deviceName":"d#"}`) + `],`
	b.template("t", fields).ok()
	b.post(inZone+"/instances?sourceInstanceTemplate=t", `{"name":"vm"}`).ok()
	if b.get(inZone+"/instances").has("items.0.disks.#", "128").at("items.0.metadata.items.0.value") != script {
		t.Error("the script does not read back")
	}
	b.post(inZone+"/instances/vm/reportHostAsFaulty", `{"faultReasons":[{"description":%q}]}`, letters(100_000)).ok()
	b.bulk(`"minCount":1,"perInstanceProperties":{`+listOf(5000, `"vm-#":{}`)+`},`, "").ok()
}

func TestReservationsPoliciesAreBoundedTogether(t *testing.T) {
	t.Parallel()
	b := sandbox(t, 4)
	b.reserve("r", 72, dense).ok()
	set := func(path string, members int) reply {
		return b.post(inZone+"/reservations/r"+path+"/setIamPolicy",
			`{"policy":{"bindings":[{"role":"roles/viewer","members":[%s]}]}}`, listOf(members, `"group:#"`))
	}
	for block := 1; block <= 2; block++ {
		path := fmt.Sprintf("/reservationBlocks/r-block-%04d", block)
		set(path, 1500).ok()
		for subBlock := 1; subBlock <= 2; subBlock++ {
			set(fmt.Sprintf("%s/reservationSubBlocks/r-block-%04d-subblock-%04d", path, block, subBlock), 1500).ok()
		}
	}
	set("", 1001).refused(400, "10000 members in all")
	set("", 1000).ok()
}

// The fixture has a reservation, a draft request, a template and an instance, all named "big",
// which were stored before fields had limits.
func TestValuesOverTheLimitsStillOpen(t *testing.T) {
	t.Parallel()
	b, hint := openFixture(t, "format-2-oversize"), letters(5000)
	const r, fr, vm = inZone + "/reservations/big", inZone + "/futureReservations/big", inZone + "/instances/big"
	const template = inProject + "/global/instanceTemplates/big"

	// Some clients send back the whole resource.
	whole := strings.Replace(b.get(r).ok().body, "DISALLOW_ALL", "ALLOW_ALL", 1)
	b.send("PATCH", r+"?paths=reservationSharingPolicy", whole, nil).ok()
	b.post(r+"/resize", `{"specificSkuCount":2}`).ok()
	b.get(r).has("specificReservation.instanceProperties.locationHint", hint, "reservationSharingPolicy.serviceShareType", "ALLOW_ALL")
	whole = strings.Replace(b.get(fr).ok().body, `"totalCount":"1"`, `"totalCount":"2"`, 1)
	b.send("PATCH", fr+"?updateMask=specificSkuProperties.totalCount", whole, nil).ok()
	b.get(fr).has("specificSkuProperties.instanceProperties.locationHint", hint, "specificSkuProperties.totalCount", "2")

	b.post(vm+"/stop", "").ok()
	b.post(vm+"/start", "").ok()
	b.get(vm).has("hostname", "big.example.com", "metadata.items.0.value", letters(300_000))
	b.get(template).has("properties.scheduling.locationHint", hint)
	b.post(inZone+"/reservations", `{"name":"r","specificReservation":{"count":1,"sourceInstanceTemplate":"big"}}`).refused(400, "locationHint'")
	for _, path := range []string{vm, r, fr, template} {
		b.do("DELETE", path, "").ok()
	}
	b.audit()
}

// pages follows a list to its end, and returns the names like vm-01 on each page.
func (b berth) pages(list string) (pages [][]string) {
	b.t.Helper()
	name := regexp.MustCompile(`"name":"(vm-\d+)"`)
	for token := ""; pages == nil || token != ""; {
		r := b.get(list + "&pageToken=" + token)
		if r.status != http.StatusOK || len(r.body) > 4<<20+4096 {
			b.t.Fatalf("%.100s: status %d, %d bytes", list, r.status, len(r.body))
		}
		var names []string
		for _, m := range name.FindAllStringSubmatch(r.body, -1) {
			names = append(names, m[1])
		}
		pages, token = append(pages, names), r.at("nextPageToken")
	}
	return pages
}

func TestPageIsBoundedInBytes(t *testing.T) {
	t.Parallel()
	b := sandbox(t, 1)
	b.bulk(`"count":18,"namePattern":"vm-##",`, metadata(letters(250_000))).ok()
	for _, list := range []string{
		inZone + "/instances?", inZone + "/instances?orderBy=creationTimestamp+desc&", inProject + "/aggregated/instances?",
	} {
		pages := b.pages(list)
		if len(pages) != 2 || len(pages[0]) != 16 || !slices.Equal(pages[1], []string{"vm-17", "vm-18"}) {
			t.Errorf("%s gave %v", list, pages)
		}
	}
}

func TestCostlyFilterEndsThePageOrIsRefused(t *testing.T) {
	t.Parallel()
	b := sandbox(t, 1)
	b.bulk(`"count":6,"namePattern":"vm-#",`, metadata(letters(10_000))).ok()
	list := func(filter string) string { return inZone + "/instances?filter=" + url.QueryEscape(filter) }
	b.get(list("name eq "+strings.Repeat("a{1000}", 2300))).refused(400, "limit of 20000 instructions")
	b.get(list("name eq "+strings.Repeat("(?:.*a?){999}", 50))).refused(400, "limit of 20000 instructions")
	b.get(list("metadata.items.value eq (?:.*a?){999}")).refused(400, "against 'vm-1' takes more than the limit")
	// Three instances use up a page's steps.
	if pages := b.pages(list(`metadata.items.value eq "b{1000}" OR name = vm-4 OR name = vm-6`)); fmt.Sprint(pages) != "[[] [vm-4 vm-6]]" {
		t.Errorf("pages = %v", pages)
	}
}

func TestInstancesShareOneStoredCopy(t *testing.T) {
	t.Parallel()
	cfg := server.Config{Sandbox: true, Data: t.TempDir(), Clock: newYear, Fleet: fleetFile(t, 1)}
	b, secret := start(t, cfg), "secret-"+letters(1000)
	b.template("t", metadata(secret)+`"disks":[{}],`).ok()
	b.post(inZone+"/instances/bulkInsert",
		`{"sourceInstanceTemplate":"t","perInstanceProperties":{"a":{"hostname":"a.lab"},"b":{"hostname":"b.lab"}}}`).ok()
	b.post(inZone+"/instances?sourceInstanceTemplate=t", `{"name":"c","hostname":"c.lab","description":"alone"}`).ok()
	log := b.get("/berth/v1/audit").ok().body
	if strings.Contains(log, "secret-") || strings.Contains(log, "guest") || !strings.Contains(log, "team-a/c") {
		t.Errorf("the audit log is %s", log)
	}
	b.stop()
	if n := storedCopies(t, cfg.Data, secret); n != 1 {
		t.Errorf("the zone stores %d copies", n)
	}

	b = start(t, cfg)
	list := b.get(inZone+"/instances").has("items.*.hostname", `["a.lab","b.lab","c.lab"]`, "items.2.metadata.items.0.value", secret)
	if source := list.at("items.0.disks.0.source"); !strings.HasSuffix(source, "/disks/a") || source == list.at("items.1.disks.0.source") {
		t.Errorf("a's disk is %s", source)
	}
	for _, name := range []string{"a", "b", "c"} {
		b.do("DELETE", inZone+"/instances/"+name, "").ok()
		b.audit()
	}
	b.stop()
	if n := storedCopies(t, cfg.Data, secret); n != 0 {
		t.Errorf("%d copies outlive the instances", n)
	}
}

// storedCopies counts a text in the zone's records.
func storedCopies(t *testing.T, data, text string) (n int) {
	t.Helper()
	db, err := store.Open(t.Context(), place(t, data), false)
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	tx, err := db.BeginRead(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	defer tx.Rollback()
	if err := tx.ChangesSince(t.Context(), zone, 0, state.Kinds(), func(changes []record.Change) {
		documents, _ := json.Marshal(changes)
		n += strings.Count(string(documents), text)
	}); err != nil {
		t.Fatal(err)
	}
	return n
}

func TestBatchShrinksItsPagesOnceItIsLarge(t *testing.T) {
	t.Parallel()
	b := start(t, server.Config{Sandbox: true, Clock: newYear, Fleet: fleetFile(t, 1)})
	b.bulk(`"count":3,"namePattern":"vm-#",`, metadata(letters(250_000), letters(250_000))).ok()
	list := "GET " + inZone + "/instances?fields=items.name,nextPageToken"
	parts := slices.Concat([]string{list}, slices.Repeat([]string{"GET " + inZone + "/instances"}, 23), []string{list})
	body := batch(b, parts...).body
	first, last := body[:500], body[len(body)-500:]
	if !strings.Contains(first, "vm-3") || !strings.Contains(last, `[{"name":"vm-1"}],"nextPageToken"`) {
		t.Errorf("the batch starts with %s and ends with %s", first, last)
	}
}
