package conformance

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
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

func TestMain(m *testing.M) {
	interfaces, err := net.Interfaces()
	if err != nil || slices.ContainsFunc(interfaces, func(i net.Interface) bool { return i.Flags&net.FlagUp != 0 && i.Flags&net.FlagLoopback == 0 }) {
		fmt.Fprintln(os.Stderr, "These tests need a network with only loopback. Run them with conformance/run.")
		os.Exit(1)
	}
	m.Run()
}

// session is a running server, and a shell in which gcloud and berth point at it.
type session struct {
	t   testing.TB
	url string
	env []string
	// dir is where commands run. Empty is this folder.
	dir string
}

func (s *session) write(name, text string) {
	s.t.Helper()
	s.must(os.WriteFile(filepath.Join(s.dir, name), []byte(text), 0o600))
}

// serve starts 'berth serve' with the arguments, and stops it with SIGTERM when the test ends.
func serve(t testing.TB, args ...string) *session {
	t.Helper()
	// Whatever gcloud tries besides the server goes to a closed local port.
	const closed = "127.0.0.1:9"
	home := t.TempDir()
	s := &session{t: t, env: []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + home, "CLOUDSDK_CONFIG=" + filepath.Join(home, "gcloud"), "TZ=UTC",
		"CLOUDSDK_CORE_CHECK_GCE_METADATA=false", "CLOUDSDK_CORE_DISABLE_USAGE_REPORTING=1", "CLOUDSDK_CORE_DISABLE_PROMPTS=1",
		"CLOUDSDK_COMPONENT_MANAGER_DISABLE_UPDATE_CHECK=1", "CHECKPOINT_DISABLE=1", "NO_GCE_CHECK=true",
		"GCE_METADATA_HOST=" + closed, "GCE_METADATA_ROOT=" + closed, "GCE_METADATA_IP=" + closed,
		"HTTP_PROXY=http://" + closed, "HTTPS_PROXY=http://" + closed, "http_proxy=http://" + closed, "https_proxy=http://" + closed,
		"NO_PROXY=127.0.0.1,localhost", "no_proxy=127.0.0.1,localhost", "CLOUDSDK_CORE_PROJECT=" + project,
	}}
	server := exec.Command("berth", append([]string{"serve", "--listen=127.0.0.1:0", "--db=" + testdb.URL(t, "")}, args...)...) //nolint:noctx // it outlives the test's context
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

func (s *session) with(settings ...string) *session {
	s.env = append(s.env, settings...)
	return s
}

func (s *session) asBerthEnvSays() *session {
	return s.with(strings.Fields(s.run(`eval "$(berth env)" && env | grep -E '^(CLOUDSDK|GOOGLE)_'`).stdout)...)
}

// sandbox serves 72 hosts, in two blocks of two racks, with the clock at the start of 2027.
func sandbox(t *testing.T) *session {
	t.Helper()
	t.Parallel()
	return serve(t, "--sandbox", "--clock=2027-01-01", "--fleet=../examples/fleet.csv").with("CLOUDSDK_COMPUTE_ZONE=" + zone)
}

// scratch gives the session a folder of its own, with the examples in it.
func (s *session) scratch() *session {
	s.dir = s.t.TempDir()
	s.must(os.CopyFS(filepath.Join(s.dir, "examples"), os.DirFS("../examples")))
	return s
}

// production serves an empty installation, and acts as its operator.
func production(t *testing.T, args ...string) (*session, *rig.Berth) {
	t.Helper()
	server := rig.StartBerth(t, append([]string{"--data=" + t.TempDir(), "--db=" + testdb.URL(t, "")}, args...)...).Ready()
	s := &session{t: t, url: server.URL, env: []string{"PATH=" + os.Getenv("PATH"), "HOME=" + t.TempDir(), "BERTH_URL=" + server.URL, "BERTH_TOKEN=" + rig.OperatorToken}}
	return s.scratch(), server
}

// follow runs a page's examples in one shell.
func (s *session) follow(page string) result {
	s.t.Helper()
	text, err := os.ReadFile("../docs/" + page)
	s.must(err)
	script := "set -euo pipefail\n"
	for _, m := range regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(string(text), -1) {
		script += m[1]
	}
	return s.run(script)
}

type result struct {
	t                       testing.TB
	command, stdout, stderr string
	err                     error
}

func (s *session) try(command string) result {
	cmd := exec.Command("bash", "-c", command) //nolint:noctx // it also runs in cleanups
	var stdout, stderr bytes.Buffer
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = s.dir, s.env, &stdout, &stderr
	err := cmd.Run()
	return result{s.t, command, stdout.String(), stderr.String(), err}
}

func (s *session) run(command string) result {
	s.t.Helper()
	r := s.try(command)
	if r.err != nil {
		s.t.Fatalf("%s: %v\n%s%s", command, r.err, r.stdout, r.stderr)
	}
	return r
}

func (s *session) gcloud(args string) result {
	s.t.Helper()
	return s.run("gcloud compute " + args)
}

// refuses wants gcloud to fail, without crashing, and to say the words.
func (s *session) refuses(args, words string) {
	s.t.Helper()
	if r := s.try("gcloud compute " + args); r.err == nil || strings.Contains(r.stderr, "crashed") || !strings.Contains(squeeze(r.stderr), words) {
		s.t.Errorf("gcloud compute %s: %v, want a failure with %q\n%s", args, r.err, words, r.stderr)
	}
}

func squeeze(text string) string { return strings.Join(strings.Fields(text), " ") }

// says wants each pattern in the output or the messages, with all white space as one space.
func (r result) says(patterns ...string) {
	r.t.Helper()
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).MatchString(squeeze(r.stdout + " " + r.stderr)) {
			r.t.Errorf("%s does not say %q:\n%s%s", r.command, pattern, r.stdout, r.stderr)
		}
	}
}

// is wants exactly this output, but for white space.
func (r result) is(want string) {
	r.t.Helper()
	if got := squeeze(r.stdout); got != squeeze(want) {
		r.t.Errorf("%s printed %q, want %q", r.command, got, squeeze(want))
	}
}

// rest makes a call that must succeed.
func (s *session) rest(method, path, body string) string {
	s.t.Helper()
	status, answer := s.send(method, path, body, "")
	if status != http.StatusOK || strings.Contains(answer, `"error"`) {
		s.t.Fatalf("%s %s: %d %s", method, path, status, answer)
	}
	return answer
}

func (s *session) send(method, path, body, token string) (status int, answer string) {
	s.t.Helper()
	req, err := http.NewRequestWithContext(s.t.Context(), method, s.url+path, strings.NewReader(body))
	s.must(err)
	req.Header.Set("Authorization", "Bearer "+token)
	resp, err := http.DefaultClient.Do(req)
	s.must(err)
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	s.must(err)
	return resp.StatusCode, string(text)
}
