package internal

import (
	"go/build"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/berth/berth/internal/"

// layers runs from the bottom up. A package may import only those that come before it.
var (
	pure   = strings.Fields("timeline hostlist filter problem record planner catalog iam zone global usage")
	layers = slices.Concat(pure, strings.Fields("inventory gce berthv1 output client demo saved sandbox discovery testdb rig reconcile slurm kube webhook store control signin computeapi operatorapi console server metrics cli"))
)

// only narrows who may import a package.
var only = map[string]string{
	module + "store":   "control computeapi operatorapi console server cli",
	module + "control": "signin computeapi operatorapi console server metrics",
	module + "zone":    "global usage inventory saved webhook store control computeapi operatorapi console server metrics",
	module + "testdb":  "rig",
	module + "rig":     "tests",
	"database/sql":     "store",
}

func TestImportsPointOneWay(t *testing.T) {
	impure := regexp.MustCompile(`^(os|net|database|log|math/rand|crypto/rand)(/|$)`)
	entries, err := os.ReadDir(".")
	if err != nil {
		t.Fatal(err)
	}
	for _, entry := range slices.DeleteFunc(entries, func(e os.DirEntry) bool { return !e.IsDir() }) {
		name := entry.Name()
		pkg, err := build.ImportDir(name, 0)
		if err != nil || !slices.Contains(layers, name) {
			t.Fatalf("%s has no layer: %v", name, err)
		}
		for _, path := range pkg.Imports {
			other, ours := strings.CutPrefix(path, module)
			if ours && slices.Index(layers, other) >= slices.Index(layers, name) || slices.Contains(pure, name) && impure.MatchString(path) ||
				only[path] != "" && !slices.Contains(strings.Fields(only[path]), name) {
				t.Errorf("%s may not import %s", name, path)
			}
		}
		for _, file := range pkg.GoFiles {
			if text, _ := os.ReadFile(filepath.Join(name, file)); slices.Contains(pure, name) && regexp.MustCompile(`time\.(Now|Since|Until|Sleep)\(`).Match(text) {
				t.Errorf("%s/%s reads the clock", name, file)
			}
		}
	}
}
