package main

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const (
	programs   = `go|gcloud|terraform|python3?|make|curl|sudo|tar|sha256sum|docker|kubectl`
	ownScripts = `conformance/run|\.ci/run|\.ci/with-postgres`
)

var (
	shellBlock = regexp.MustCompile("(?s)```sh\n(.*?)```")
	// notBerth matches lines that run other programs. They are tried in conformance/ and by .ci/run.
	notBerth = regexp.MustCompile(`(?m)^(` + programs + "|" + ownScripts + `)\b.*$`)
	// needsMore matches commands that need a person, an id, a free port or an earlier command. The scripts run them;
	// here only their flags are checked.
	needsMore = regexp.MustCompile(`(?m)^berth (` + strings.Join([]string{
		"serve", "sync", "restore", "migrate", "login", "logout",
		"webhooks (delete|deliveries|enable|rotate)",
		"notices test",
		"tokens (revoke|reset-operator)",
		"maintenance cancel",
		"compute operations describe",
		"(projects|roles|compute reservations) delete",
		"services unregister",
		"compute instances (resume|perform-maintenance)",
		".*remove-iam-policy-binding",
	}, "|") + `)\b[^#\n]*`)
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
