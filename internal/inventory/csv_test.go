package inventory

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/google/go-cmp/cmp"

	"github.com/berth/berth/internal/zone"
)

const (
	header = "host,zone,cluster,block,sub_block,machine_type\n"
	clean  = header + "n1,z-a,hall,pod,rack,m\nn2,z-a,hall,pod,rack,m\n"
)

func read(text string, defaults Defaults) (map[string][]zone.Location, error) {
	groups, err := ReadCSV(strings.NewReader(text), defaults)
	if err != nil {
		return nil, err
	}
	return Expand(groups, nil)
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	wide := []byte{0xff, 0xfe}
	for _, unit := range utf16.Encode([]rune(strings.ReplaceAll(clean, ",", "\t"))) {
		wide = append(wide, byte(unit), byte(unit>>8))
	}
	want := map[string][]zone.Location{"z-a": {{Host: "n1", Cluster: "hall", Block: "pod", SubBlock: "rack", MachineType: "m"}, {Host: "n2", Cluster: "hall", Block: "pod", SubBlock: "rack", MachineType: "m"}}}
	for name, text := range map[string]string{
		"clean":           clean,
		"a range":         header + `"n[1,2]",z-a,hall,pod,rack,m`,
		"UTF-16 and tabs": string(wide),
		"old Mac":         strings.ReplaceAll(clean, "\n", "\r"),
		"two exports":     header + "n1,z-a,hall,pod,rack,m\n" + header + "n2,z-a,hall,pod,rack,m\n",
		"a spreadsheet":   "\ufeffOur hosts, by zone;;\r\n;;\r\nNotes;Machine Type;HOST;Zone;Cluster;Block;Sub-block\r\n\"two\nlines\";M; n1 ;Z-A;hall;pod;rack\r\n;;;;;;\r\ncaf\xe9;m;n2;z-a;hall;pod;rack;;\r\n",
	} {
		if got, err := read(text, Defaults{}); err != nil || !cmp.Equal(got, want) {
			t.Errorf("%s: %v\n%s", name, err, cmp.Diff(want, got))
		}
	}
	if got, err := read("host,cluster,block,sub_block\nn[1-2],hall,pod,rack\n", Defaults{"z-a", "m"}); err != nil || !cmp.Equal(got, want) {
		t.Errorf("with defaults: %v\n%s", err, cmp.Diff(want, got))
	}
}

func TestRefusalsNameTheLineAndTheCause(t *testing.T) {
	for text, words := range map[string]string{
		"":                                       "no header",
		header:                                   "no hosts",
		"host,block,sub_block,zone\n":            "line 1: the header has no machine_type column",
		"host,Host,block,sub_block\n":            "line 1: two columns",
		clean + "n2,z-a,hall,pod,other,m":        "line 4: host n2 is listed twice; it is also on line 3",
		clean + "n3,z-a,hall,other,rack,m":       "line 4: sub-block rack is in other, but line 2 puts it in pod",
		clean + "n 3,z-a,hall,pod,rack,m":        "line 4: host \"n 3\" has a space",
		clean + "n3,z-a,hall,,rack2,m":           "line 4: the block is empty",
		clean + "n[3,4],z-a,hall,pod,rack,m":     "line 4: the row has more cells",
		clean + "n3,Zone A,hall,pod,rack,m":      "line 4: zone",
		clean + "n3,z-a,hall,pod,caf\xe9,m":      "line 4: the sub-block",
		clean + "n[3-9999],z-a,hall,pod,rack2,m": "line 4: host",
		"host,zone,block,sub_block,machine_type,notes\nn1,z-a,p,r,m,\"open\nn2,z-a,p,r,m,\n": "line 2: a quoted cell",
	} {
		if _, err := read(text, Defaults{}); err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("%q: got %v, want %q", text, err, words)
		}
	}
}

func TestOutsideFleets(t *testing.T) {
	dir := filepath.Join("..", "..", "..", "shared", "fleets")
	if _, err := os.Stat(dir); err != nil && os.Getenv("CI") != "true" {
		t.Skip(err)
	}
	var first map[string][]zone.Location
	for _, name := range []string{"fleet.csv", "ranges.csv", "spreadsheet.csv"} {
		groups, err := ReadFile(filepath.Join(dir, name), Defaults{})
		fleet, _ := Expand(groups, nil)
		if first == nil {
			first = fleet
		}
		if err != nil || len(fleet["us-central1-a"]) != 72 || !cmp.Equal(fleet, first) {
			t.Errorf("%s: %v\n%s", name, err, cmp.Diff(first, fleet))
		}
	}
	for name, words := range map[string]string{"host-twice.csv": "line 3: host gpu018", "endless-range.csv": "line 2", "no-host-column.csv": "line 1: the header has no host"} {
		if _, err := ReadFile(filepath.Join(dir, "refused", name), Defaults{}); err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("%s: got %v, want %q", name, err, words)
		}
	}
}
