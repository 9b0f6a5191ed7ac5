package conformance

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/berth/berth/internal/testing/rig"
)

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

// offlineEnv sends whatever a client tries besides the server to a closed local port.
func offlineEnv(home string) []string {
	const closed = "127.0.0.1:9"
	return []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + home, "CLOUDSDK_CONFIG=" + filepath.Join(home, "gcloud"), "TZ=UTC",
		"CLOUDSDK_CORE_CHECK_GCE_METADATA=false", "CLOUDSDK_CORE_DISABLE_USAGE_REPORTING=1", "CLOUDSDK_CORE_DISABLE_PROMPTS=1",
		"CLOUDSDK_COMPONENT_MANAGER_DISABLE_UPDATE_CHECK=1", "CHECKPOINT_DISABLE=1", "NO_GCE_CHECK=true",
		"GCE_METADATA_HOST=" + closed, "GCE_METADATA_ROOT=" + closed, "GCE_METADATA_IP=" + closed,
		"HTTP_PROXY=http://" + closed, "HTTPS_PROXY=http://" + closed, "http_proxy=http://" + closed, "https_proxy=http://" + closed,
		"NO_PROXY=127.0.0.1,localhost", "no_proxy=127.0.0.1,localhost",
	}
}

var preload = flag.Bool("preload", true, "run gcloud's commands in forks of a process that has already imported it")

// preloadedGcloud is a setting that sends gcloud's launcher to that process. plainGcloud undoes it.
var preloadedGcloud = plainGcloud

const plainGcloud = "CLOUDSDK_PYTHON_ARGS="

// preloadGcloud starts the process, and sets preloadedGcloud.
func preloadGcloud(t rig.T) {
	script, err := filepath.Abs("testdata/prefork.py")
	if err != nil {
		t.Fatal(err)
	}
	dir := rig.Folder(t)
	// The launcher splits the setting at spaces, which the checkout's path may have.
	if err := os.Symlink(script, dir+"/prefork.py"); err != nil {
		t.Fatal(err)
	}
	setting := func(verb string) string {
		return fmt.Sprintf("CLOUDSDK_PYTHON_ARGS=-S %s/prefork.py %s %[1]s/socket", dir, verb)
	}
	parent := rig.Start(t, append(offlineEnv(dir), setting("serve")), "gcloud")
	parent.Await(func() bool { return strings.Contains(parent.Log(), "listening") })
	preloadedGcloud = setting("call")
}

// If the setting were lost, every other test would still pass, only slowly.
func TestSessionsKeepThePreloadedGcloud(t *testing.T) {
	sandbox(t).run("env | grep CLOUDSDK_PYTHON_ARGS").is(preloadedGcloud)
}
