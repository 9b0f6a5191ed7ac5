package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/server"
	"github.com/berth/berth/internal/testing/discovery"
	"github.com/berth/berth/internal/testing/testdb"
	"github.com/berth/berth/internal/wire/berthv1"
)

func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"berth": main}) }

func run(t *testing.T, dir string) {
	examples, err := filepath.Abs("../../examples")
	if err != nil {
		t.Fatal(err)
	}
	testscript.Run(t, testscript.Params{
		Dir: dir,
		Setup: func(env *testscript.Env) error {
			env.Setenv("BERTH_CONFIG", filepath.Join(env.WorkDir, "config.json"))
			env.Setenv("GORACE", "atexit_sleep_ms=0")
			return os.CopyFS(filepath.Join(env.WorkDir, "examples"), os.DirFS(examples))
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"serve": serve, "keep": keep},
	})
}

// serve starts a "demo", a "sandbox" on the example fleet or a "production" server, and points BERTH_URL at it.
func serve(ts *testscript.TestScript, _ bool, args []string) {
	newYear, fleet := timeline.At(time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)), ts.MkAbs("examples/fleet.csv")
	cfg := map[string]server.Config{
		"demo": {Demo: true, Clock: newYear}, "sandbox": {Sandbox: true, Clock: newYear, Fleet: fleet}, "production": {Data: ts.MkAbs("berth-data")},
	}[args[0]]
	cfg.Listen, cfg.DB = "127.0.0.1:0", testdb.URL(script{ts}, cfg.Data)
	ts.Setenv("DB", cfg.DB)
	departures := make(chan error, 1)
	cfg.Observe = func(call berthv1.Call) {
		if err := discovery.Validate(call); err != nil && len(departures) == 0 {
			departures <- err
		}
	}
	s, err := server.Start(context.Background(), cfg)
	ts.Check(err)
	ts.Defer(func() {
		ts.Check(s.Close())
		close(departures)
		ts.Check(<-departures)
	})
	ts.Setenv("BERTH_URL", s.URL)
}

type script struct{ *testscript.TestScript }

func (s script) Fatal(args ...any) { s.Fatalf("%s", fmt.Sprint(args...)) }
func (s script) Cleanup(f func())  { s.Defer(f) }

// keep puts the last command's output in a variable.
func keep(ts *testscript.TestScript, _ bool, args []string) {
	ts.Setenv(args[0], strings.TrimSpace(ts.ReadFile("stdout")))
}

func TestScripts(t *testing.T) { run(t, "testdata") }

var (
	shellBlock = regexp.MustCompile("(?s)```sh\n(.*?)```")
	// notBerth matches lines that run other programs. They are tried in conformance/ and by .ci/run.
	notBerth = regexp.MustCompile(`(?m)^(go|gcloud|terraform|python3?|make|curl|conformance/run|\.ci/run|\.ci/with-postgres|sudo|tar|sha256sum|docker|kubectl)\b.*$`)
	// needsMore matches commands that need a person, an id, a free port or an earlier command. The scripts run them;
	// here only their flags are checked.
	needsMore = regexp.MustCompile(`(?m)^berth (serve|sync|restore|migrate|login|logout|webhooks (delete|deliveries|enable|rotate)|tokens (revoke|reset-operator)|maintenance cancel|compute operations describe|` +
		`(projects|roles|compute reservations) delete|services unregister|compute instances (resume|perform-maintenance)|.*remove-iam-policy-binding)\b[^#\n]*`)
)

// Each page's examples run in order against a demo. Each block of the command reference gets a demo to itself.
func TestExamplesInTheDocs(t *testing.T) {
	pages, _ := filepath.Glob("../../docs/*.md")
	dir, lines := t.TempDir(), 0
	// The schedulers' walk-throughs run in conformance/, against the real things.
	pages = slices.DeleteFunc(pages, func(page string) bool {
		return filepath.Base(page) == "slurm.md" || filepath.Base(page) == "kubernetes.md"
	})
	for _, page := range append(pages, "../../README.md") {
		text, err := os.ReadFile(page)
		if err != nil {
			t.Fatal(err)
		}
		var blocks []string
		for _, m := range shellBlock.FindAllStringSubmatch(string(text), -1) {
			block := notBerth.ReplaceAllString(strings.ReplaceAll(m[1], "\\\n", " "), "")
			blocks, lines = append(blocks, needsMore.ReplaceAllString(block, "$0 --help ")), lines+strings.Count(block, "berth ")
		}
		together, settings := max(1, len(blocks)), ""
		if filepath.Base(page) == "commands.md" {
			together, settings = 1, "env CLOUDSDK_CORE_PROJECT=example-project\n"
		}
		for i, group := range slices.Collect(slices.Chunk(blocks, together)) {
			script := "serve demo\n" + settings + "exec bash -euxo pipefail page.sh\n-- page.sh --\n" + strings.Join(group, "")
			if err := os.WriteFile(filepath.Join(dir, fmt.Sprintf("%s-%d.txtar", filepath.Base(page), i)), []byte(script), 0o600); err != nil {
				t.Fatal(err)
			}
		}
	}
	if lines < 100 {
		t.Fatalf("only %d examples were found", lines)
	}
	run(t, dir)
}
