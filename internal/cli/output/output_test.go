package output

import (
	"encoding/json"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
)

func render(t *testing.T, format string, items ...map[string]any) string {
	t.Helper()
	p, err := New(Options{Format: format}, "table(name)")
	if err != nil {
		t.Fatal(err)
	}
	var out strings.Builder
	if _, err := p.List(&out, items); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestUsersTextCannotCommandATerminal(t *testing.T) {
	const text = "a\x1b[2Jb\u009b\x7f\r\u202e"
	item := map[string]any{"name": text, "labels": map[string]any{text: []any{text}}}
	for _, format := range []string{"json", "yaml", "table(name,labels)", "value(name,labels)", "csv(name,labels)"} {
		if got := render(t, format, item); strings.ContainsAny(got, "\x1b\u009b\x7f\r\u202e") {
			t.Errorf("%s printed %q", format, got)
		}
	}
	var fromJSON []struct{ Name string }
	var fromYAML struct{ Name string }
	errJSON := json.Unmarshal([]byte(render(t, "json", item)), &fromJSON)
	errYAML := yaml.Unmarshal([]byte(render(t, "yaml", item)), &fromYAML)
	if errJSON != nil || errYAML != nil || fromJSON[0].Name != text || fromYAML.Name != text {
		t.Errorf("the text reads back as %q and %q", fromJSON, fromYAML)
	}
}

func TestCSVCellsCannotBecomeFormulas(t *testing.T) {
	for cell, want := range map[string]string{
		"=1+1":     "'=1+1",
		"+x":       "'+x",
		"-2+3":     "'-2+3",
		"@SUM(A1)": "'@SUM(A1)",
		"  =1":     "'  =1",
		"\t=1":     `\u0009=1`,
		"-5":       "-5",
		"a,b":      `"a,b"`,
	} {
		if got := render(t, "csv[no-heading](name)", map[string]any{"name": cell}); got != want+"\n" {
			t.Errorf("%q is written as %q, want %q", cell, got, want)
		}
	}
}

func TestEmptyListsAndHeadings(t *testing.T) {
	if got := render(t, "json"); got != "[]\n" {
		t.Errorf("an empty list is %q", got)
	}
	if got := render(t, "table(a.count, b.count, inUse:label=Busy)", map[string]any{"inUse": true}); got != "COUNT  B_COUNT  Busy\n                True\n" {
		t.Errorf("table = %q", got)
	}
}

func TestBadFormatsSayWhatIsWrong(t *testing.T) {
	for format, words := range map[string]string{
		"xml":             "no format",
		"table(name":      "write NAME",
		"value(a.nope())": "no transform",
		"table[box](a)":   "no attribute",
		"value(a:wide)":   "no key attribute",
	} {
		if _, err := New(Options{Format: format}, "yaml"); err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("%s: got %v, want %q", format, err, words)
		}
	}
}

// No format, filter or order lets a resource's control characters through, or makes JSON that is not.
func FuzzOptions(f *testing.F) {
	f.Add(`table[no-heading](name:label=N:sort=1, zone.segment(-1), disks[].size.gibibytes())`, "name:a OR disks.size>1", "~name")
	f.Add(`json(disks[0].size, labels."a.b", name.upper())`, "", "disks[-1].size")
	f.Add(`csv[separator=";"](labels.list(), name.yesno(a,b), zone.scope(), disks.len(), x.default(y), disks.join("/"))`, "-zone~b", "zone")
	items := []map[string]any{
		{"name": "a\x1b[2J", "zone": "https://h/zones/z", "labels": map[string]any{"a.b": "\x1b"}, "disks": []any{map[string]any{"size": 2048}, nil}},
		{},
	}
	f.Fuzz(func(t *testing.T, format, filter, key string) {
		p, err := New(Options{Format: format, Filter: filter, SortBy: []string{key}}, "table(name)")
		if err != nil || strings.Contains(format, "\x1b") {
			return
		}
		var out strings.Builder
		if _, err := p.List(&out, items); err == nil && (strings.Contains(out.String(), "\x1b") || p.format.name == "json" && !json.Valid([]byte(out.String()))) {
			t.Errorf("%s printed %q", format, out.String())
		}
	})
}
