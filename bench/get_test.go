package bench

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/berth/berth/internal/server"
	"github.com/berth/berth/internal/wire/client"
)

const reservationPath = "/compute/v1/projects/team-a/zones/us-central1-a/reservations"

// A production server answers for a reservation of 72 hosts and 36 instances, to a token
// whose role is checked. The bare handler serves the same bytes.
func BenchmarkReservationGet(b *testing.B) {
	cfg := server.Config{
		Listen:        "127.0.0.1:0",
		Data:          b.TempDir(),
		Fleet:         "../examples/fleet.csv",
		OperatorToken: "operator",
		RateLimit:     10_000_000,
	}
	s, err := server.Start(b.Context(), cfg)
	if err != nil {
		b.Fatal(err)
	}
	defer s.Close()
	c := &client.Client{URL: s.URL, Token: "operator"}
	var issued struct{ Token string }
	var body json.RawMessage
	const properties = `"instanceProperties":{"machineType":"` + machineType + `"}`
	bulkPath := strings.Replace(reservationPath, "reservations", "instances/bulkInsert", 1)
	for _, call := range []struct {
		method, path, body string
		out                any
	}{
		{"POST", "/berth/v1/projects", `{"projectId":"team-a"}`, nil},
		{"PUT", "/berth/v1/projects/team-a/policy", `{"bindings":[{"role":"roles/compute.viewer","members":["user:dev@example.com"]}]}`, nil},
		{"POST", "/berth/v1/tokens", `{"member":"user:dev@example.com"}`, &issued},
		{"POST", reservationPath, `{"name":"r","deploymentType":"DENSE","specificReservation":{"count":72,` + properties + `}}`, nil},
		{"POST", bulkPath, `{"count":36,"namePattern":"vm-##",` + properties + `}`, nil},
		{"GET", reservationPath + "/r", `{}`, &body},
	} {
		if err := c.Do(b.Context(), call.method, call.path, json.RawMessage(call.body), call.out); err != nil {
			b.Fatal(err)
		}
	}
	bare := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json; charset=UTF-8")
		_, _ = w.Write(body)
	}))
	defer bare.Close()
	var ours, theirs time.Duration
	for b.Loop() {
		ours, theirs = ours+load(b, s.URL, issued.Token, len(body)), theirs+load(b, bare.URL, issued.Token, len(body))
	}
	b.ReportMetric(float64(b.N*connections*requestsEach)/ours.Seconds(), "berth-req/s")
	b.ReportMetric(float64(b.N*connections*requestsEach)/theirs.Seconds(), "bare-req/s")
	share := 100 * float64(theirs) / float64(ours)
	if b.ReportMetric(share, "%of-bare"); share < 40 {
		b.Errorf("the rate is %.0f%% of the bare handler's, want at least 40%%", share)
	}
}

const connections, requestsEach = 16, 1000

// load writes to sockets directly: net/http's client costs as much as a server does,
// and would hide the difference between the two.
func load(b *testing.B, url, token string, size int) time.Duration {
	request := fmt.Sprintf("GET %s/r?alt=json HTTP/1.1\r\nHost: 127.0.0.1\r\nAuthorization: Bearer %s\r\n\r\n", reservationPath, token)
	var clients sync.WaitGroup
	start := time.Now()
	for range connections {
		clients.Go(func() {
			conn, err := new(net.Dialer).DialContext(b.Context(), "tcp", strings.TrimPrefix(url, "http://"))
			if err != nil {
				b.Error(err)
				return
			}
			defer conn.Close()
			in := bufio.NewReader(conn)
			for range requestsEach {
				_, _ = io.WriteString(conn, request) // a failure shows in the reply
				line, err := in.ReadSlice('\n')
				if string(line) != "HTTP/1.1 200 OK\r\n" {
					b.Errorf("got %q, %v", line, err)
					return
				}
				for len(line) > 2 {
					line, _ = in.ReadSlice('\n')
				}
				_, _ = in.Discard(size)
			}
		})
	}
	clients.Wait()
	return time.Since(start)
}
