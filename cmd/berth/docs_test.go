package main

import (
	"cmp"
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
	codeBlock = regexp.MustCompile("(?s)```(sh|console)\n(.*?)```")
	prompt    = regexp.MustCompile(`(?m)^\$ `)
	link      = regexp.MustCompile(`\]\(([^):# ]*)(?:#([^)]*))?\)`)
	heading   = regexp.MustCompile(`(?m)^#+ (.*)$`)
	// notBerth matches lines that run other programs. They are tried in conformance/ and by .ci/run.
	notBerth = regexp.MustCompile(`(?m)^(` + programs + "|" + ownScripts + `)\b.*$`)
	// needsMore matches commands that need a person, an id, a free port or an earlier command. The scripts run them;
	// here only their flags are checked.
	needsMore = regexp.MustCompile(`(?m)^berth (` + strings.Join([]string{
		"serve", "connect", "sync", "restore", "migrate", "login", "logout",
		"webhooks (delete|deliveries|enable|rotate)",
		"notices test", "book try --gpus=2 --type=h100", "bookings (accept|decline|withdraw)",
		"projects channel",
		"tokens (revoke|reset-operator)",
		"maintenance cancel",
		"compute operations describe",
		"(projects|roles|compute reservations) delete",
		"services unregister",
		"fleet closures (drop|lift)",
		"compute instances (resume|perform-maintenance)",
		".*remove-iam-policy-binding",
	}, "|") + `)\b[^#\n]*`)
	// submits matches a command that needs a scheduler, up to the job's own arguments.
	submits = regexp.MustCompile(`(?m)^berth run \S+`)
)

// asResearcher has a page followed by a member of one project of the demo's site, with no other right.
const asResearcher = `berth tokens create user:user9@unix
keep BERTH_TOKEN
env CLOUDSDK_CORE_PROJECT=nlp CLOUDSDK_COMPUTE_ZONE=campus
`

var setUpFor = map[string]string{
	"researchers/book.md":   asResearcher,
	"researchers/plan.md":   asResearcher,
	"researchers/share.md":  asResearcher,
	"reference/commands.md": "env CLOUDSDK_CORE_PROJECT=example-project\n",
	"../README.md":          "env CLOUDSDK_COMPUTE_ZONE=\n",
}

// manual returns the text of each page, by its path from docs.
func manual(t *testing.T) map[string]string {
	nested, _ := filepath.Glob("../../docs/*/*.md")
	pages := map[string]string{}
	for _, path := range append(nested, "../../docs/README.md", "../../docs/../README.md", "../../docs/../CHANGELOG.md", "../../docs/../SECURITY.md") {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		pages[strings.TrimPrefix(path, "../../docs/")] = string(text)
	}
	return pages
}

// Each page's examples run in order against a demo. Each block of the command reference gets a demo to itself.
func TestExamplesInTheDocs(t *testing.T) {
	dir, commands, outputs := t.TempDir(), 0, 0
	for page, text := range manual(t) {
		if page == "operators/slurm.md" || page == "operators/kubernetes.md" {
			continue // conformance/ follows these on the real things
		}
		blocks := codeBlock.FindAllStringSubmatch(strings.ReplaceAll(text, "\\\n", " "), -1)
		together := max(1, len(blocks))
		if page == "reference/commands.md" {
			together = 1
		}
		for i, group := range slices.Collect(slices.Chunk(blocks, together)) {
			var w walk
			for _, block := range group {
				w.add(block[1], block[2])
			}
			commands, outputs = commands+strings.Count(w.shell, "berth "), outputs+len(w.checks)
			script := "serve demo\n" + setUpFor[page] + "exec bash -euxo pipefail page.sh\n" + strings.Join(w.checks, "") + "-- page.sh --\n" + w.shell
			name := fmt.Sprintf("%s-%d.txtar", strings.NewReplacer("../", "", "/", "-").Replace(page), i)
			if err := os.WriteFile(filepath.Join(dir, name), []byte(script), 0o600); err != nil {
				t.Fatal(err)
			}
		}
	}
	if commands < 100 || outputs < 50 {
		t.Fatalf("only %d commands were found, and the output of %d", commands, outputs)
	}
	run(t, dir)
}

// walk is a shell script of a page's examples, and the lines of a test script that then check what they printed.
type walk struct {
	shell  string
	checks []string
}

func (w *walk) add(language, block string) {
	if language == "sh" {
		block = submits.ReplaceAllString(notBerth.ReplaceAllString(block, ""), "$0 --help")
		w.shell += needsMore.ReplaceAllString(block, "$0 --help ")
		return
	}
	for _, step := range prompt.Split(block, -1)[1:] {
		command, shown, _ := strings.Cut(step, "\n")
		file, wantFailure := fmt.Sprint("printed-", len(w.checks)), ""
		if strings.HasPrefix(shown, "ERROR") {
			wantFailure = "! "
		}
		w.shell += fmt.Sprintf("set +x\n%s{ %s; } >%s 2>&1 || { cat %[3]s; exit 1; }\nset -x\n", wantFailure, command, file)
		pattern := strings.NewReplacer(`\.\.\.`+"\n", `(?s:.*)`, "\n", `\n`, "'", "''").Replace(regexp.QuoteMeta(shown))
		w.checks = append(w.checks, fmt.Sprintf("grep '\\A%s\\z' %s\n", pattern, file))
	}
}

func TestLinksInTheDocsLeadSomewhere(t *testing.T) {
	notInAnchor := regexp.MustCompile(`[^\w -]`)
	for page, text := range manual(t) {
		for _, m := range link.FindAllStringSubmatch(text, -1) {
			path := filepath.Join("../../docs", filepath.Dir(page), cmp.Or(m[1], filepath.Base(page)))
			target, _ := os.ReadFile(path) // a folder has no headings
			isAnchor := func(title []string) bool {
				return strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(title[1]), ""), " ", "-") == m[2]
			}
			if _, err := os.Stat(path); err != nil || m[2] != "" && !slices.ContainsFunc(heading.FindAllStringSubmatch(string(target), -1), isAnchor) {
				t.Errorf("%s: the link %s leads nowhere", page, m[0])
			}
		}
	}
}
