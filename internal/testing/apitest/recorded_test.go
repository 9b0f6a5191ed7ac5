package apitest

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/server"
)

var (
	recordedCall = regexp.MustCompile(`(?s)^\s*([A-Z]+) https://compute\.googleapis\.com` +
		`(/compute/v1/projects/[^/]+/zones/[^/]+/(?:reservations|futureReservations)\S*)\n` +
		`(.*?)\n(\d{3}) [A-Z][^\n]*\n(.*)$`)
	projectNumbers = regexp.MustCompile(`"\d{12}"`)
)

// Traffic that was recorded against Google gets the same statuses and resources from Berth.
func TestRecordedTraffic(t *testing.T) {
	t.Parallel()
	logs, _ := filepath.Glob(filepath.Join(shared(t, "recorded"), "*", "*.log"))
	if len(logs) == 0 {
		t.Fatal("there are no recordings")
	}
	for _, path := range logs {
		// The recorder gave every project one number, which leaves these two ambiguous.
		if name := filepath.Base(path); name != "sharereservation-remove-project.log" && name != "sharedreservation.log" {
			for _, rules := range []string{"default", "google"} {
				t.Run(name+"/"+rules, func(t *testing.T) { replay(t, path, rules) })
			}
		}
	}
}

func replay(t *testing.T, path, rules string) {
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	placeholders := strings.NewReplacer(
		"${projectId}", "owner", "${reservationID}", "r", "${futureReservationID}", "fr",
		"${uniqueId}", "x", "${projectNumber}", "123456789012",
	)
	text := placeholders.Replace(string(data))
	b := start(t, server.Config{Sandbox: true, Rules: rules, Clock: timeline.At(time.Date(2026, 4, 1, 0, 0, 0, 0, time.UTC))})
	body := func(message string) string {
		_, rest, _ := strings.Cut("\n"+message, "\n{")
		return strings.TrimSuffix("{"+rest, "{")
	}
	compared := 0
	for exchange := range strings.SplitSeq(text, "\n---\n") {
		m := recordedCall.FindStringSubmatch(exchange)
		if m == nil {
			continue
		}
		got := b.send(m[1], m[2], body(m[3]), nil)
		if strconv.Itoa(got.status) != m[4] {
			t.Fatalf("%s: %d %s, want %s", got.call, got.status, got.body, m[4])
		}
		if want := (reply{t: t, body: body(m[5])}); m[1] != "GET" {
			got.has("operationType", want.at("operationType"), "targetLink", want.at("targetLink"))
		} else if diff := cmp.Diff(essentials(t, want.body), essentials(t, got.body)); diff != "" {
			t.Errorf("%s (-Google +Berth):\n%s", got.call, diff)
		}
		compared++
	}
	if compared < 3 {
		t.Errorf("only %d exchanges were compared", compared)
	}
}

// essentials leaves out what the recorder scrambled, and what Berth adds.
func essentials(t *testing.T, body string) (doc map[string]any) {
	if err := json.Unmarshal([]byte(projectNumbers.ReplaceAllString(body, `"NUMBER"`)), &doc); err != nil {
		t.Fatal(err)
	}
	for _, key := range strings.Fields("id creationTimestamp selfLinkWithId resourceStatus resourceMetadata advancedDeploymentControl") {
		delete(doc, key)
	}
	if status, ok := doc["status"].(map[string]any); ok {
		delete(status, "existingMatchingUsageInfo")
	}
	if doc["description"] == "" {
		delete(doc, "description")
	}
	return doc
}
