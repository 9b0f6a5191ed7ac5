package apitest

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/berth/berth/internal/api/compute"
	"github.com/berth/berth/internal/api/operator"
	"github.com/berth/berth/internal/wire/client"
)

const (
	taggedReservation = inZone + "/reservations/r"
	taggedRequest     = inZone + "/futureReservations/q"
)

func (b berth) etag(path string) string {
	b.t.Helper()
	tag := b.get(path).ok().header.Get("ETag")
	if !strings.HasPrefix(tag, `"`) {
		b.t.Fatalf("%s has the ETag %q", path, tag)
	}
	return tag
}

func (b berth) ifMatch(tags, method, path, body string) reply {
	b.t.Helper()
	return b.send(method, path, body, http.Header{"If-Match": strings.Split(tags, "\n")})
}

func TestEveryChangeToATaggedResourceHonoursIfMatch(t *testing.T) {
	t.Parallel()
	b := sandbox(t, 1)
	b.reserve("r", 1, "").ok()
	b.request("q", 1, 10, 12, "").ok()
	change := func(resource, method, path, body string) {
		t.Helper()
		tag := b.etag(resource)
		refusal := b.ifMatch(`"stale"`, method, path, body).refused(412, "If-Match")
		if refusal.at("error.errors.0.reason") != "conditionNotMet" || b.etag(resource) != tag {
			t.Errorf("%s: %s, and the ETag went from %s to %s", refusal.call, refusal.body, tag, b.etag(resource))
		}
		b.ifMatch(tag, method, path, body).ok()
		if after := b.get(resource); after.header.Get("ETag") == tag {
			t.Errorf("%s left the ETag as it was", refusal.call)
		}
	}
	r, q := taggedReservation, taggedRequest
	change(r, "POST", r+"/resize", `{"specificSkuCount":2}`)
	change(r, "POST", r, `{"specificSkuCount":3}`)
	change(r, "PATCH", r+"?paths=deleteAtTime", `{"deleteAtTime":"2027-01-03T00:00:00Z"}`)
	change(r, "POST", r+"/setIamPolicy", `{"bindings":[{"role":"roles/compute.viewer","members":["user:v@example.com"]}]}`)
	change(r, "POST", decisions+"/bookings/r/extend", `{"endTime":"2027-01-04T00:00:00Z"}`)
	b.ifMatch(`"stale"`, "POST", r+"/performMaintenance", "").refused(412, "If-Match")
	change(r, "POST", decisions+"/bookings/r/end", "")
	b.reserve("r", 1, "").ok()
	change(r, "DELETE", r, "")

	change(q, "POST", decisions+"/requests/q/decline", `{"reason":"no"}`)
	change(q, "PATCH", q+"?updateMask=description", `{"description":"again"}`)
	change(q, "POST", q+"/cancel", "")
	change(q, "DELETE", q, "")
	b.request("q", 1, 10, 12, `"reservationName":"delivered",`).ok()
	change(q, "POST", decisions+"/requests/q/approve", "")
	b.setClock("2027-01-11T00:00:00Z")
	change(q, "POST", decisions+"/bookings/q/extend", `{"endTime":"2027-01-13T00:00:00Z"}`)
	change(inZone+"/reservations/delivered", "POST", decisions+"/bookings/q/end", "")
}

func TestIfMatchIsReadAsTheRFCSays(t *testing.T) {
	t.Parallel()
	b := sandbox(t, 1)
	b.reserve("r", 1, "").ok()
	tag := b.etag(taggedReservation)
	for header, want := range map[string]int{
		"*": 200, `"a,b", W/"c" ,, ` + tag: 200, `"a"` + "\n" + tag: 200,
		"W/" + tag: 412, `"a", "b"`: 412, `"*"`: 412, "": 412,
		strings.Trim(tag, `"`): 400, "*, " + tag: 400, tag + tag: 400, `"open`: 400,
	} {
		change := b.ifMatch(header, "POST", taggedReservation+"/resize?dryRun=true", `{"specificSkuCount":2}`)
		read := b.ifMatch(header, "GET", taggedReservation, "")
		if change.status != want || read.status != want {
			t.Errorf("If-Match: %s gave %d for a change and %d for a read, want %d", header, change.status, read.status, want)
		}
	}
	b.ifMatch("*", "DELETE", inZone+"/reservations/gone", "").refused(404, "gone")

	b.launch("team-a", "vm", into("r")).ok()
	if b.etag(taggedReservation+"?fields=name") != tag {
		t.Error("an instance has changed its reservation's ETag")
	}
}

func TestIfMatchIsNeverIgnoredOnAChange(t *testing.T) {
	t.Parallel()
	b := sandbox(t, 1)
	refuses := func(verb, path string) {
		b.ifMatch("*", verb, fill(path, "team-a"), "").refused(400, "has an ETag to match")
	}
	for _, rt := range compute.Routes() {
		tagged := strings.Contains(rt.Path, "{reservation}") || strings.Contains(rt.Path, "futureReservations/")
		if rt.Changes() && (!tagged || strings.Contains(rt.Path, "{block}")) {
			refuses(rt.Verb, "/compute/v1/"+rt.Path)
		}
	}
	for _, rt := range operator.Routes() {
		if rt.Verb != "GET" && !rt.TakesIfMatch() {
			refuses(rt.Verb, operator.Prefix+rt.Path)
		}
	}
	refuses("POST", "/batch/compute/v1")
}

func TestOneOfManyWritersWithTheSameETagWins(t *testing.T) {
	t.Parallel()
	b := sandbox(t, 1)
	b.reserve("r", 1, "").ok()
	api := client.Client{URL: b.server.URL, IfMatch: b.etag(taggedReservation)}
	statuses := make([]int, 8)
	var writers sync.WaitGroup
	for i := range statuses {
		writers.Go(func() {
			_, err := api.Operate(t.Context(), "POST", taggedReservation+"/resize", map[string]int{"specificSkuCount": i + 2})
			statuses[i] = client.StatusOf(err)
		})
	}
	writers.Wait()
	slices.Sort(statuses)
	if !slices.Equal(statuses, []int{0, 412, 412, 412, 412, 412, 412, 412}) {
		t.Errorf("statuses = %v", statuses)
	}
}

func TestIfMatchWithARequestIDAndInABatch(t *testing.T) {
	t.Parallel()
	b := sandbox(t, 1)
	b.reserve("r", 1, "").ok()
	const once = taggedReservation + "/resize?requestId=6f1b1c1e-8a54-4a3e-9d55-0c7c1f1d2e3f"
	tag := b.etag(taggedReservation)
	first := b.ifMatch(tag, "POST", once, `{"specificSkuCount":2}`).ok()
	b.ifMatch(tag, "POST", once, `{"specificSkuCount":2}`).has("name", first.at("name"))

	tag = b.etag(taggedReservation)
	resize := func(count int) string {
		return fmt.Sprintf("POST %s/resize HTTP/1.1\nIf-Match: %s\n\n{\"specificSkuCount\":%d}", taggedReservation, tag, count)
	}
	answers := batch(b, "GET "+taggedReservation, resize(3), resize(4)).body
	if !strings.Contains(answers, "Etag: "+tag) || strings.Count(answers, "HTTP/1.1 412 Precondition Failed") != 1 {
		t.Errorf("batch = %s", answers)
	}
	b.get(taggedReservation).has("specificReservation.count", "3")
}

func TestAFormsVersionIsTheETag(t *testing.T) {
	t.Parallel()
	b := sandbox(t, 1)
	b.reserve("r", 1, "").ok()
	post := func(version string) reply {
		return b.postForm(reservationPage+"/resize", url.Values{"count": {"2"}, "version": {version}})
	}
	version := strings.Trim(b.etag(taggedReservation), `"`)
	for _, stale := range []string{"old", "*", "a\nb", `x", "` + version} {
		if page := post(stale); page.status != http.StatusConflict || page.find(shownVersion) != version {
			t.Errorf("the version %q gave %d", stale, page.status)
		}
	}
	post(version)
	b.get(taggedReservation).has("specificReservation.count", "2")
}
