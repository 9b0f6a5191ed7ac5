package apitest

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/berth/berth/internal/api/console"
	"github.com/berth/berth/internal/cli"
	"github.com/berth/berth/internal/server"
)

func TestAMistypedPoolIsRefusedWithThoseThatExist(t *testing.T) {
	b := busySandbox(t)
	for _, pool := range []string{"a4x-hihgpu-4g", "a3-highgpu-8g", "a4x-highgpu-1g"} {
		b.do("PATCH", fleetZone+"/pools/"+pool, `{"turnaround":"1m"}`).refused(400, "no such pool. Its pools are: "+a4x+".")
	}
	if status, output := runCommand(t, "berth pools update a4x --turnaround=1m"); status != 1 || !strings.Contains(output, "Its pools are: "+a4x) {
		t.Errorf("status %d: %s", status, output)
	}

	invents := start(t, server.Config{Sandbox: true})
	invents.do("PATCH", fleetZone+"/pools/a4x", `{}`).refused(400, "no pools yet")
	invents.do("PATCH", fleetZone+"/pools/"+a4x, `{"turnaround":"1m"}`).ok()
}

const (
	noSuchName     = "nosuch"
	typeWithNoPool = "a2-highgpu-1g"
	unsoldSlice    = "a4x-highgpu-1g"
	emptyZone      = "europe-west4-b"
)

var mistypings = []string{noSuchName, typeWithNoPool, unsoldSlice, emptyZone}

// mistypedWords returns wrong forms of an argument, or of a flag's value.
func mistypedWords(word string) []string {
	split := strings.Index(word, "=") + 1
	flag, value := word[:split], word[split:]
	switch {
	case strings.HasPrefix(value, "--"):
		return nil
	case strings.Contains(value, "gpu-"):
		return []string{flag + noSuchName, flag + typeWithNoPool, flag + unsoldSlice}
	case value == zone:
		return []string{flag + emptyZone}
	}
	return []string{flag + noSuchName}
}

func TestNoMistypedWordOfAnyCommandGivesAnInternalError(t *testing.T) {
	for _, cfg := range []server.Config{{Demo: true, Clock: newYear}, {Sandbox: true, Clock: newYear}} {
		b := start(t, cfg)
		b.aimCommands("example-project")
		root := cli.Root()
		for _, example := range examples(root) {
			words := strings.Fields(example)
			cmd, _, _ := root.Find(words[1:])
			for i := len(strings.Fields(cmd.CommandPath())); i < len(words); i++ {
				for _, wrong := range mistypedWords(words[i]) {
					command := strings.Join(slices.Replace(slices.Clone(words), i, i+1, wrong), " ")
					if _, output := runCommand(t, command); strings.Contains(output, "Internal error") {
						t.Errorf("%s: %s", command, output)
					}
				}
			}
		}
		b.audit()
	}
}

var wildcard = regexp.MustCompile(`\{\w+\}`)

// mistypedPaths returns a route's path as it is right, and then with each of its names wrong in turn.
func mistypedPaths(route string) []string {
	right := func(path string) string {
		return fill(strings.NewReplacer("{$}", "", "{pool}", a4x).Replace(path), "team-a")
	}
	paths := []string{right(route)}
	for _, name := range wildcard.FindAllString(route, -1) {
		wrongs := []string{noSuchName}
		if name == "{pool}" || name == "{name}" {
			wrongs = append(wrongs, typeWithNoPool, unsoldSlice)
		}
		for _, wrong := range wrongs {
			paths = append(paths, right(strings.Replace(route, name, wrong, 1)))
		}
	}
	return paths
}

func TestNoMistypedNameOnAnyRouteOrPageGivesAnInternalError(t *testing.T) {
	b := busySandbox(t)
	try := func(r reply) {
		t.Helper()
		if r.status >= 500 || strings.Contains(r.body, "Internal error") {
			t.Errorf("%s: %d", r.call, r.status)
		}
	}
	for _, rt := range everyRoute() {
		if strings.HasPrefix(rt.path, "/compute/beta") {
			continue
		}
		for _, path := range mistypedPaths(rt.path) {
			try(b.do(rt.verb, path+"?dryRun=true", "{}"))
		}
	}
	for _, rt := range console.Routes() {
		for i, path := range mistypedPaths(rt.Path) {
			try(b.get(path + "?name=rack1&host=gpu001"))
			if i > 0 && rt.Form {
				try(b.postForm(path+"?name=rack1&host=gpu001", nil))
			}
		}
		path := mistypedPaths(rt.Path)[0]
		for _, wrong := range mistypings {
			for _, query := range []string{
				"?name=X&pool=X&block=X&date=X&member=X&role=X&project=X&sort=X&by=X", "?name=rack1&host=X", "?zone=X&type=X",
				"?zone=" + zone + "&type=X&pool=" + zone + "/X",
			} {
				try(b.get(path + strings.ReplaceAll(query, "X", wrong)))
			}
		}
	}
}

func TestNoMistypedFieldOfAnyFormGivesAnInternalError(t *testing.T) {
	b := busySandbox(t)
	for _, rt := range slices.DeleteFunc(console.Routes(), func(rt console.Route) bool { return !rt.Form }) {
		c := caseOf(rt)
		path := mistypedPaths(strings.Replace(rt.Path, "future-reservations/{name}", "future-reservations/fr", 1))[0] + "?" + c.query
		page := b.get(path)
		for _, field := range strings.Fields("zone type machineType hosts subBlock block reservation role") {
			if !page.fields(c.typed...).Has(field) {
				continue
			}
			for _, wrong := range mistypings {
				// With check, a form says what is free and does not act.
				for _, check := range []string{"1", ""} {
					r := b.postForm(path, page.fields(slices.Concat(c.typed, []string{field, wrong, "check", check})...))
					if r.status >= 500 || strings.Contains(r.body, "Internal error") {
						t.Errorf("%s with %s=%s: %d", r.call, field, wrong, r.status)
					}
				}
			}
		}
	}
}
