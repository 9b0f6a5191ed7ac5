package apitest

import (
	"bytes"
	"fmt"
	"io"
	"log/slog"
	"math"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/berth/berth/internal/api/operator"
	"github.com/berth/berth/internal/server"
	"github.com/berth/berth/internal/state/control"
)

func isList(t reflect.Type) bool {
	switch t.Kind() {
	case reflect.Pointer:
		return isList(t.Elem())
	case reflect.Struct:
		_, hasItems := t.FieldByName("Items")
		return hasItems
	}
	return t.Kind() == reflect.Slice || t.Kind() == reflect.Func
}

func TestEveryListIsStreamed(t *testing.T) {
	for _, rt := range operator.Routes() {
		if (isList(rt.Output) || strings.Contains(rt.Method, ".list")) != rt.Streams() {
			t.Errorf("%s answers with %s, and streams: %t", rt.Method, rt.Output, rt.Streams())
		}
	}
}

func TestListsAndPagesGiveTheirTurnsBack(t *testing.T) {
	t.Parallel()
	b := sandbox(t, 1)
	b.reserve("r", 1, "").ok()
	b.setClock("2027-01-03T00:00:00Z")
	var readers sync.WaitGroup
	for path, status := range map[string]int{
		"/berth/v1/bookings":               200,
		"/berth/v1/bookings?zone=nowhere":  400,
		inZone + "/reservations":           200,
		inZone + "/reservations?filter=((": 400,
		"/projects/team-a/usage":           200,
		"/usage.csv":                       200,
		"/usage.csv?by=colour":             400,
	} {
		for range 2 * control.LongReadsAtOnce {
			readers.Go(func() {
				if r := b.get(path); r.status != status {
					t.Errorf("%s: %d, want %d", r.call, r.status, status)
				}
			})
		}
	}
	readers.Wait()
}

func TestHangingUpOnAListIsNoErrorOfTheServers(t *testing.T) {
	t.Parallel()
	var log bytes.Buffer
	onlyErrors := slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelError})
	b := start(t, server.Config{Sandbox: true, Log: slog.New(onlyErrors)})
	// The log of calls becomes a list that is longer than a connection's buffers.
	for range 12 {
		b.send("POST", inZone+"/reservations", fmt.Sprintf(`{"name":%q}`, strings.Repeat("a", 1<<20)), nil)
	}
	req, err := http.NewRequestWithContext(t.Context(), http.MethodGet, b.server.URL+"/berth/v1/sandbox/requests", nil)
	if err != nil {
		t.Fatal(err)
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		t.Fatal(err)
	}
	resp.Body.Close()
	b.stop()
	if log.Len() > 0 {
		t.Errorf("the server logged %s", &log)
	}
}

func TestTheCommandLinePrintsNothingOfACutList(t *testing.T) {
	cut := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/berth/v1/mayRead" {
			_, _ = io.WriteString(w, `{"allowed":true}`)
			return
		}
		_, _ = io.WriteString(w, `{"items":[{"name":"first","project":"first"}`)
	}))
	defer cut.Close()
	t.Setenv("BERTH_URL", cut.URL)
	t.Setenv("BERTH_CONFIG", filepath.Join(t.TempDir(), "config.json"))
	for _, command := range []string{"berth usage --from=2027-01-01", "berth requests list", "berth pools list", "berth tokens list"} {
		status, output := runCommand(t, command+" --format=json")
		if status != 1 || strings.Contains(output, "first") || !strings.Contains(output, "read the answer") {
			t.Errorf("%s: status %d: %s", command, status, output)
		}
	}
}

func TestTheConsoleReachesEveryRowOfLongTables(t *testing.T) {
	t.Parallel()
	const count = 110
	b := sandbox(t, 7)
	// Each is made an hour before the next, so the last by name has the most hours.
	var names []string
	for i := range count {
		names = append(names, fmt.Sprintf("job-%03d", count-i))
		b.reserve(names[i], 1, "").ok()
		b.post("/berth/v1/clock", `{"advance":"1h"}`).ok()
	}
	shown := func(path string, pages ...int) (all []string) {
		for _, page := range pages {
			for _, cell := range regexp.MustCompile(`>\s*(job-\d+)\s*<`).FindAllStringSubmatch(b.get(fmt.Sprint(path, page)).body, -1) {
				all = append(all, cell[1])
			}
		}
		return all
	}
	for _, path := range []string{"/projects/team-a/usage?owners=", "/projects/team-a/reservations?filter=job&sort=-name&page="} {
		if got := shown(path, 1, 2, 3); !slices.Equal(got, names) {
			t.Errorf("%s shows %v, want %v", path, got, names)
		}
		if got := shown(path, math.MaxInt); !slices.Equal(got, names[100:]) {
			t.Errorf("%s past the end shows %v, want the last page", path, got)
		}
	}
	if rows := strings.Count(b.get("/projects/team-a/usage.csv?by=reservation").body, ",job-"); rows != count {
		t.Errorf("the download has %d rows, want %d", rows, count)
	}
}
