package conformance

import (
	"bufio"
	"encoding/json"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/berth/berth/internal/testing/discovery"
	"github.com/berth/berth/internal/testing/rig"
	"github.com/berth/berth/internal/testing/testdb"
	"github.com/berth/berth/internal/wire/berthv1"
)

const (
	zone    = "us-central1-a"
	project = "example-project"
	a4x     = "a4x-highgpu-4g"
)

// serve starts 'berth serve' with the arguments, and stops it with SIGTERM when the test ends.
func serve(t testing.TB, args ...string) *session {
	t.Helper()
	s := &session{t: t, env: append(offlineEnv(t.TempDir()), "CLOUDSDK_CORE_PROJECT="+project)}
	// A benchmark times gcloud as its users meet it.
	if _, isTest := t.(*testing.T); isTest {
		s.with(preloadedGcloud)
	}
	command := append([]string{"serve", "--listen=127.0.0.1:0", "--db=" + testdb.URL(t, "")}, args...)
	server := exec.Command("berth", command...) //nolint:noctx // it outlives the test's context
	server.Env = s.env
	log, err := server.StderrPipe()
	if err == nil {
		err = server.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	lines, drained := bufio.NewScanner(log), make(chan struct{})
	for s.url == "" && lines.Scan() {
		var entry struct{ URL string }
		if err := json.Unmarshal(lines.Bytes(), &entry); err != nil {
			t.Fatalf("the server said: %s", lines.Text())
		}
		s.url = entry.URL
	}
	go func() {
		_, _ = io.Copy(io.Discard, log)
		close(drained)
	}()
	t.Cleanup(func() {
		defer func() {
			_ = server.Process.Signal(syscall.SIGTERM)
			<-drained
			if err := server.Wait(); err != nil {
				t.Errorf("the server did not stop cleanly: %v", err)
			}
		}()
		s.run("berth check")
		if slices.Contains(args, "--sandbox") || slices.Contains(args, "--demo") {
			s.validateAnswers()
		}
	})
	return s.with("BERTH_URL=" + s.url).asBerthEnvSays()
}

// validateAnswers holds all that a sandbox has answered against Google's schemas.
func (s *session) validateAnswers() {
	var calls []berthv1.Call
	s.must(json.Unmarshal([]byte(s.run("berth sandbox requests --format=json").stdout), &calls))
	for _, call := range calls {
		if err := discovery.Validate(call); err != nil {
			s.t.Error(err)
		}
	}
}

func (s *session) asBerthEnvSays() *session {
	settings := s.run(`eval "$(berth env)" && env | grep -E '^(CLOUDSDK|GOOGLE)_'`).stdout
	return s.with(strings.Split(strings.TrimSpace(settings), "\n")...)
}

// sandbox serves 72 hosts, in two blocks of two racks, with the clock at the start of 2027.
func sandbox(t *testing.T) *session {
	t.Helper()
	t.Parallel()
	return serve(t, "--sandbox", "--clock=2027-01-01", "--fleet=../examples/fleet.csv").with("CLOUDSDK_COMPUTE_ZONE=" + zone)
}

// production serves an empty installation, and acts as its operator.
func production(t *testing.T, args ...string) (*session, *rig.Berth) {
	t.Helper()
	server := rig.StartBerth(t, append([]string{"--data=" + t.TempDir(), "--db=" + testdb.URL(t, "")}, args...)...).Ready()
	s := &session{t: t, url: server.URL, env: []string{"PATH=" + os.Getenv("PATH"), "HOME=" + t.TempDir()}}
	s.with("BERTH_URL="+server.URL, "BERTH_TOKEN="+rig.OperatorToken)
	return s.scratch(), server
}

// asOperator is a shell for a server that is ready.
func asOperator(t testing.TB, server *rig.Berth) *session {
	s := &session{t: t, env: []string{"PATH=" + os.Getenv("PATH")}}
	s.with("BERTH_URL="+server.Ready().URL, "BERTH_TOKEN="+rig.OperatorToken)
	return s.with("CLOUDSDK_CORE_PROJECT=team-a", "CLOUDSDK_COMPUTE_ZONE="+zone)
}
