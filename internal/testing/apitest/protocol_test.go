package apitest

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/berth/berth/internal/api/compute"
	"github.com/berth/berth/internal/api/operator"
	"github.com/berth/berth/internal/server"
)

func TestRepeatedRequestIDActsOnce(t *testing.T) {
	t.Parallel()
	b := sandbox(t, 1)
	const id = "?requestId=6f1c0c9e-2f0b-4a53-9d7e-0d5b1f3c2a11"
	b.reserve("r", 1, "").ok()
	first := b.post(inZone+"/reservations/r/resize"+id, `{"specificSkuCount":2}`).has("clientOperationId", id[11:])
	b.post(inZone+"/reservations/r/resize", `{"specificSkuCount":3}`).ok()
	b.post(inZone+"/reservations/r/resize"+id, `{"specificSkuCount":2}`).has("name", first.at("name"))
	b.get(inZone+"/reservations/r").has("specificReservation.count", "3")
	b.post(inZone+"/operations/"+first.at("id")+"/wait", "").has("name", first.at("name"), "status", "DONE", "zone", "https://www.googleapis.com"+inZone)
	b.get(inProject+"/aggregated/operations").has("items.zones/"+zone+".operations.#", "3", "items.global.warning.code", "NO_RESULTS_ON_PAGE")
}

func TestPagingNeitherSkipsNorRepeatsWhileItemsChange(t *testing.T) {
	t.Parallel()
	for _, list := range [][2]string{
		{inZone + "/reservations?", "items"},
		{inZone + "/reservations?orderBy=creationTimestamp+desc&", "items"},
		{inProject + "/aggregated/reservations?includeAllScopes=True&", "items.zones/" + zone + ".reservations"},
	} {
		b := sandbox(t, 2)
		for i := range 12 {
			b.reserve(fmt.Sprintf("keep-%02d", i), 1, "").ok()
			b.post("/berth/v1/clock", `{"advance":"%ds"}`, i%2).ok()
		}
		var seen []string
		for token, page := "", 0; page == 0 || token != ""; page++ {
			r := b.get(list[0] + "maxResults=3&pageToken=" + token).ok()
			names := regexp.MustCompile(`[a-z]+-\d+`).FindAllString(r.at(list[1]+".*.name"), -1)
			seen, token = append(seen, names...), r.at("nextPageToken")
			b.do("DELETE", inZone+"/reservations/"+names[len(names)-1], "").ok() // the very item that the token names
			b.reserve(fmt.Sprintf("a-%d", page), 1, "").ok()
		}
		if slices.Sort(seen); len(seen) != 12 || len(slices.Compact(seen)) != 12 || seen[0] != "keep-00" {
			t.Errorf("%s gave %v", list[0], seen)
		}
	}
}

func TestFiltersFieldsAndMethodOverride(t *testing.T) {
	t.Parallel()
	b := sandbox(t, 1)
	b.reserve("train-1", 2, `"description":"big model",`).ok()
	b.setClock("2027-01-02T00:00:00Z")
	b.reserve("train-10", 10, "").ok()
	b.reserve("serve", 3, `"specificReservationRequired":false,`).ok()
	for filter, want := range map[string]string{
		`name = train-1`:                               `["train-1"]`,
		`name eq ".*\btrain\b.*"`:                      `["train-1","train-10"]`,
		`(name ne serve)(description eq big model)`:    `["train-1"]`,
		`specificReservation.count > 2`:                `["serve","train-10"]`,
		`specificReservationRequired = false`:          `["serve"]`,
		`description:*`:                                `["train-1"]`,
		`name:train AND name = serve OR name = "*-10"`: `["train-10"]`,
		`(status eq READY) AND (creationTimestamp > "2027-01-01T12:00:00Z") -name:serve`: `["train-10"]`,
	} {
		b.get(inZone+"/reservations?filter="+url.QueryEscape(filter)).has("items.*.name", want)
	}
	override := http.Header{"X-Http-Method-Override": {"GET"}, "Content-Type": {"application/x-www-form-urlencoded"}}
	b.send("POST", inZone+"/reservations", "filter=name%3Dserve&alt=json", override).has("items.*.name", `["serve"]`)
	if got := b.get(inProject + "/aggregated/reservations?maxResults=1&fields=items.zones.reservations(name,specificReservation/count),kind").body; got !=
		`{"items":{"zones/us-central1-a":{"reservations":[{"name":"serve","specificReservation":{"count":"3"}}]}},"kind":"compute#reservationAggregatedList"}` {
		t.Errorf("partial response = %s", got)
	}
	b.get("/compute/v1/projects/"+b.get(inProject).at("id")+"/zones/"+zone+"/reservations/"+b.get(inZone+"/reservations/serve").at("id")).has("name", "serve")
}

func batch(b berth, parts ...string) reply {
	b.t.Helper()
	var body strings.Builder
	for i, part := range parts {
		fmt.Fprintf(&body, "--==b==\nContent-Type: application/http\nContent-ID: <id+%d>\n\n%s\n", i, part)
	}
	return b.send("POST", "/batch/compute/v1", body.String()+"--==b==--\n", http.Header{"Content-Type": {`multipart/mixed; boundary="==b=="`}})
}

func TestBatchAnswersEachPartAndRunsNoneOfABrokenOne(t *testing.T) {
	t.Parallel()
	b := sandbox(t, 1)
	create := "POST " + inZone + "/instances HTTP/1.1\nContent-Type: application/json\n\n" + `{"name":"vm","machineType":"` + a4x + `"}`
	batch(b, create, "nonsense").refused(400, "Part 2")
	batch(b, create, "POST /batch/compute/v1").refused(400, "Part 2")
	batch(b, slices.Repeat([]string{create}, 1001)...).refused(400, "at most 1000")
	body := batch(b, create, create, "GET "+inZone+"/instances/vm").body
	outline := regexp.MustCompile(`<response-id\+\d>|HTTP/1.1 \d+`)
	const want = "[<response-id+0> HTTP/1.1 200 <response-id+1> HTTP/1.1 409 <response-id+2> HTTP/1.1 200]"
	if got := outline.FindAllString(body, -1); fmt.Sprint(got) != want {
		t.Errorf("batch = %s", body)
	}
}

func TestBadInputNamesItsFieldAndChangesNothing(t *testing.T) {
	t.Parallel()
	b := sandbox(t, 1)
	sku := func(count, properties string) string {
		return `{"name":"r","specificReservation":{"count":` + count + `,"instanceProperties":{` + properties + `}}}`
	}
	machine := `"machineType":"` + a4x + `"`
	const threeGPUs = `"machineType":"n1-standard-8","guestAccelerators":[{"acceleratorType":"nvidia-tesla-t4","acceleratorCount":3}]`
	for body, words := range map[string]string{
		`{"name":"Bad_Name"}`:                    "'resource.name'",
		sku("-1", machine):                       "'resource.specificReservation.count'",
		sku("0", machine):                        "'resource.specificReservation.count'",
		sku(`"9223372036854775807"`, machine):    "'resource.specificReservation.count'",
		sku("1e30", machine):                     "'resource.specificReservation.count'",
		sku("1.5", machine):                      "'resource.specificReservation.count'",
		sku("1", `"machineType":"z9"`):           "instanceProperties.machineType'",
		sku("1", machine+`,"localSsds":[{}]`):    "instanceProperties.localSsds'",
		`{"deploymentType":"TIGHT"}`:             "'resource.deploymentType'",
		`{"name":"r","colour":"red"}`:            "'resource.colour'",
		`{"reservationMode":"DEFAULT"}`:          "only in the beta API",
		`{"name":"r","zone":"europe-west1-b"}`:   "'resource.zone'",
		`{"name":"r","aggregateReservation":{}}`: "'resource.aggregateReservation'",
		`{"name":`:                               "Invalid JSON",
		`{} {}`:                                  "Invalid JSON",
		`[]`:                                     "Invalid JSON",
		strings.Repeat("[", 100_000):             "Invalid JSON",
		sku("1", threeGPUs):                      "instanceProperties.guestAccelerators'",
	} {
		b.send("POST", inZone+"/reservations", body, nil).refused(400, words)
	}
	b.reserve("r", 1, `"deleteAtTime":"2020-01-01T00:00:00Z",`).refused(400, "'resource.deleteAtTime'")
	b.reserve("r", 1, `"deleteAtTime":"9999-01-01T00:00:00Z",`).refused(400, "'resource.deleteAtTime'")
	b.reserve("r", 1, `"deleteAfterDuration":{"seconds":"9000000000"},`).refused(400, "'resource.deleteAfterDuration")
	b.reserve("r", 1, `"description":"`+strings.Repeat("x", 3<<20)+`",`).refused(413, "limit")
	b.launch("team-a", "vm", `"scheduling":{"nodeAffinities":[{"key":"k"}]},`).refused(400, "'resource.scheduling.nodeAffinities'")
	b.post(inZone+"/instances?fields=nonsense", `{"name":"vm",%s}`, machine).refused(400, "'fields'")
	b.post(inZone+"/instances?requestId=1", `{"name":"vm",%s}`, machine).refused(400, "'requestId'")
	b.post(fleetZone+"/fail", `{"hosts":["gpu[1-99999999999]"]}`).refused(400, "limit")
	b.get("/berth/v1/bookings").has("items", "[]")

	b.reserve("a", 1, "").ok()
	b.reserve("b", 1, "").ok()
	token := b.get(inZone + "/reservations?maxResults=1").at("nextPageToken")
	for query, field := range map[string]string{
		"pageToken=junk": "pageToken", "filter=name%3Da&pageToken=" + token: "pageToken",
		"maxResults=501": "maxResults", "maxResults=x": "maxResults", "orderBy=zone": "orderBy",
		"filter=name": "filter", "filter=colour%3Dred": "filter", "filter=name+eq+%22(%22": "filter",
		"filter=" + strings.Repeat("(", 100) + "name%3Da" + strings.Repeat(")", 100): "filter",
		"filter=name%3D" + strings.Repeat("a", 20_000):                               "filter", "fields=items(name": "fields",
	} {
		b.get(inZone+"/reservations?"+query).refused(400, "'"+field+"'")
	}
	b.get(inZone+"/instances?pageToken="+token).refused(400, "'pageToken'")
	b.get(inProject+"/zones/mars-1-a/reservations").refused(400, "'zone'")
	b.get(inProject+"/global/backendServices").refused(404, "GET "+inProject+"/global/backendServices")
}

// fill puts names that exist in place of a route's variables.
func fill(path, project string) string {
	for collection, name := range map[string]string{"futureReservations": "fr", "requests": "fr", "instances": "vm", "pools": a4x} {
		path = strings.Replace(path, collection+"/{name}", collection+"/"+name, 1)
	}
	return strings.NewReplacer("{project}", project, "{zone}", zone, "{region}", "us-central1", "{reservation}", "r", "{block}", "r-block-0001", "{group}", "g",
		"{subBlock}", "r-block-0001-subblock-0001", "{organization}", "lab", "{name}", "x", "{owner}", "debian-cloud", "{family}", "debian-12").Replace(path)
}

type route struct {
	verb, path, permission string
	// orElse holds permissions that do in place of its own.
	orElse []string
}

func everyRoute() (all []route) {
	for _, rt := range compute.Routes() {
		all = append(all, route{rt.Verb, "/compute/v1/" + rt.Path, rt.Permission, nil}, route{rt.Verb, "/compute/beta/" + rt.Path, rt.Permission, nil})
	}
	for _, rt := range operator.Routes() {
		all = append(all, route{rt.Verb, operator.Prefix + rt.Path, rt.Permission, rt.OrElse})
	}
	return append(all, route{"GET", "/v1/" + compute.ResourceManager.Path, compute.ResourceManager.Permission, nil})
}

// Good bodies have their values swapped for odd ones, and go to the routes that would take them.
func TestNoInputGivesAServerError(t *testing.T) {
	t.Parallel()
	b := start(t, server.Config{Sandbox: true, Clock: newYear, Fleet: fleetFile(t, 8)})
	b.reserve("r", 18, "").ok()
	b.request("fr", 1, 5, 6, `"planningStatus":"DRAFT",`).ok()
	b.launch("team-a", "vm", "").ok()
	b.policy("q", oneRack).ok()
	machine := `"instanceProperties":{"machineType":"` + a4x + `","minCpuPlatform":"x"}`
	bodies := map[string]string{
		"/reservations": `{"name":"n","deleteAfterDuration":{"seconds":5,"nanos":1},"resourcePolicies":{"p":"q"},` + sharedWith("p2") +
			`"specificReservation":{"count":1,` + machine + `}}`,
		"/futureReservations": `{"name":"n","planningStatus":"SUBMITTED","reservationMode":"CALENDAR","namePrefix":"p",` +
			`"autoCreatedReservationsDuration":{"seconds":900},` + sharedWith("p2") +
			`"timeWindow":{"startTime":"2027-02-01","duration":{"seconds":600}},"specificSkuProperties":{"totalCount":1,` + machine + `}}`,
		"/instances": `{"name":"n","machineType":"` + a4x + `",` + into("r") +
			`"disks":[{"boot":true}],"networkInterfaces":[{"network":"d"}],"scheduling":{"maxRunDuration":{"seconds":9}}}`,
		"/bulkInsert": `{"count":2,"minCount":1,"namePattern":"b-###","locationPolicy":{"targetShape":"ANY"},` + machine + `}`,
		"/calendarMode": `{"futureResourcesSpecs":{"s":{"timeRangeSpec":{"minDuration":"60s","maxDuration":"90s","startTimeNotEarlierThan":"2027-02-01"},` +
			`"targetResources":{"specificSkuResources":{"instanceCount":2,"machineType":"` + a4x + `"}}}}}`,
		"/setIamPolicy": `{"policy":{"bindings":[{"role":"roles/viewer","members":["user:a@b"]}]}}`,
		"/maintenance":  `{"hosts":["gpu001"],"reasons":["FAILURE_GPU"],"startTime":"2027-02-01","endTime":"2027-02-02"}`,
		"/health":       `{"reports":[{"host":"gpu100","health":"DEGRADED","reason":"x"}]}`,
		"/hosts":        `{"groups":[{"hosts":"h[1-2]","zone":"z-a","block":"b","subBlock":"s","machineType":"` + a4x + `"}]}`,
		"/resize":       `{"specificSkuCount":19}`,
	}
	masks := strings.Fields(`shareSettings shareSettings.projectMap shareSettings.projects shareSettings.shareType
		shareSettings.projectMap.p2 shareSettings.folderMap.x timeWindow
		timeWindow.duration.seconds timeWindow.endTime specificSkuProperties
		specificSkuProperties.instanceProperties.localSsd specificSkuProperties.instanceProperties.localSsds.interface
		autoCreatedReservationsDuration.nanos advancedDeploymentControl.reservationOperationalMode deleteAfterDuration description.x namePrefix`)
	odd := []string{
		`null`, `""`, `0`, `-1`, `9223372036854775807`, `9000000000`, `{}`, `[]`, `[null]`, `true`,
		`"\u0000"`, `"/"`, `"0001-01-01T00:00:00Z"`, `"9999-12-31"`, `"2199-12-31"`, `"#"`,
	}
	value := regexp.MustCompile(`:("[^"]*"|\d+|true|\{[^{}]*\})`)
	rng := rand.New(rand.NewPCG(1, 1))
	for _, rt := range everyRoute() {
		path, body := fill(rt.path, "team-a"), "{}"
		for suffix, good := range bodies {
			if strings.HasSuffix(path, suffix) || rt.verb == "PATCH" && strings.Contains(path, suffix+"/") {
				body = good
			}
		}
		for try := 0; try == 0 || body != "{}" && rt.verb != "GET" && try < 80; try++ {
			query := "?dryRun=" + fmt.Sprint(rt.verb == "DELETE" || try%4 > 0)
			if rt.verb == "PATCH" && strings.HasPrefix(path, "/compute") {
				query += "&updateMask=" + masks[rng.IntN(len(masks))] + "," + masks[rng.IntN(len(masks))]
			}
			mutated := value.ReplaceAllStringFunc(strings.Replace(body, `"n"`, fmt.Sprintf(`"n%d"`, rng.Uint32()), 1), func(good string) string {
				if rng.IntN(7) > 0 {
					return good
				}
				return ":" + odd[rng.IntN(len(odd))]
			})
			if r := b.send(rt.verb, path+query, mutated, nil); r.status >= 500 {
				t.Errorf("%s with %s: %d", r.call, mutated, r.status)
			}
		}
	}
	b.audit()
}
