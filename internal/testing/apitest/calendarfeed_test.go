package apitest

import (
	"bytes"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"

	ics "github.com/arran4/golang-ical"

	"github.com/berth/berth/internal/server"
)

const calendarFeed = "/berth/v1/projects/team-a/calendarFeed"

// entries reads a feed, and wants each entry's status, start, end and summary.
func (b berth) entries(path string, want ...string) []*ics.VEvent {
	b.t.Helper()
	feed := b.get(path)
	for line := range strings.SplitSeq(feed.body, "\r\n") {
		if len(line) > 75 || strings.ContainsAny(line, "\r\n") {
			b.t.Errorf("the feed has the line %q", line)
		}
	}
	calendar, err := ics.ParseCalendar(strings.NewReader(feed.body))
	if err != nil {
		b.t.Fatalf("%v in %s", err, feed.body)
	}
	var got []string
	for _, e := range calendar.Events() {
		var values []string
		for _, name := range []ics.ComponentProperty{"STATUS", "DTSTART", "DTEND", "SUMMARY"} {
			values = append(values, e.GetProperty(name).Value)
		}
		got = append(got, strings.Join(values, " "))
	}
	if !slices.Equal(got, want) {
		b.t.Fatalf("the feed has %q, want %q", got, want)
	}
	return calendar.Events()
}

func TestACalendarFeedFollowsAProjectsBookings(t *testing.T) {
	t.Parallel()
	b := sandbox(t, 1)
	path := b.post(calendarFeed, "").ok().at("path")
	b.entries(path)
	b.reserve("open", 1, "").ok()
	b.request("f", 2, 5, 6, fmt.Sprintf(`"description":%q,`, awkward)).ok()
	b.request("draft", 1, 7, 8, `"planningStatus":"DRAFT",`).ok()
	const others = `{"name":"theirs","specificReservation":{"count":1,"instanceProperties":{"machineType":%q}}}`
	b.post(strings.Replace(inZone, "team-a", "team-b", 1)+"/reservations", others, a4x).ok()
	const (
		open = "CONFIRMED 20270101T000000Z 20270131T000000Z open: 1 × " + a4x + " (no end)"
		f    = " 20270105T000000Z 20270106T000000Z f: 2 × " + a4x
	)
	asked := b.entries(path, open, "TENTATIVE"+f+" (awaiting approval)")[1]
	b.post(decisions+"/requests/f/approve", "").ok()
	if granted := b.entries(path, open, "CONFIRMED"+f)[1]; granted.Id() != asked.Id() {
		t.Errorf("the entry's UID changed from %s to %s", asked.Id(), granted.Id())
	}
	const escaped = `DESCRIPTION:Zoë's run\; a\, b\\c\nBcc: x@example.com END:VEVENT\n.\n東京` + "\r\n"
	if unfolded := strings.ReplaceAll(b.get(path).body, "\r\n ", ""); !strings.Contains(unfolded, escaped) {
		t.Errorf("the description is not text in %s", unfolded)
	}
	b.advance("10d")
	b.entries(path, strings.Replace(open, "0131", "0210", 1))
}

func TestACalendarFeedIsSecretAndRevocable(t *testing.T) {
	t.Parallel()
	var log bytes.Buffer
	b := production(t, server.Config{Log: slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelDebug}))})
	owner, reader := b.as("user:o@example.com", "team-a", "roles/owner"), berth{t, b.server, ""}
	create := func() string { return owner.post(calendarFeed, "").ok().at("path") }
	first, second := create(), create()
	reader.entries(second)
	owner.get(calendarFeed).has("path", "")
	wrong := reader.get(first).refused(404, "")
	for _, project := range []string{"team-b", "team-x"} {
		if other := reader.get(strings.Replace(second, "team-a", project, 1)); other.body != wrong.body {
			t.Errorf("%s gives %s", other.call, other.body)
		}
	}
	owner.do("DELETE", calendarFeed, "").ok()
	reader.get(second).refused(404, "")

	b.do("PUT", "/berth/v1/roles/blind", `{"permissions":["resourcemanager.projects.update"]}`).ok()
	b.as("user:b@example.com", "team-a", "roles/blind").post(calendarFeed, "").refused(403, "compute.reservations.list")

	third := create()
	b.do("DELETE", "/berth/v1/projects/team-a", "").ok()
	b.post("/berth/v1/projects", `{"projectId":"team-a"}`).ok()
	reader.get(third).refused(404, "")
	audit := b.get("/berth/v1/audit").body
	b.stop()
	if _, secret, _ := strings.Cut(second, "key="); strings.Contains(audit+log.String(), secret) {
		t.Error("the secret is in the log or the audit")
	}
}
