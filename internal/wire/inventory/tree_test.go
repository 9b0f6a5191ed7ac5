package inventory

import (
	"slices"
	"strings"
	"testing"
)

const twoLeaves = "SwitchName=a Nodes=n[1-2]\nSwitchName=b Nodes=n[3-4]\n"

// choices holds files that Slurm takes though they are no plain tree, with each block's racks and how each notice starts.
var choices = map[string]struct{ blocks, notices []string }{
	twoLeaves + "SwitchName=p Switches=a,b\nSwitchName=q Switches=a,b": {
		[]string{"n[1-2] n[3-4]"}, []string{"put a,b in block p,"},
	},
	twoLeaves + "SwitchName=all Switches=a,b\nSwitchName=p Switches=a\nSwitchName=q Switches=b": {
		[]string{"n[1-2]", "n[3-4]"}, []string{"put a in block p,", "put b in block q,"},
	},
	twoLeaves + "SwitchName=c\nSwitchName=d Nodes=\nSwitchName=p Switches=a,b,c,d": {
		[]string{"n[1-2] n[3-4]"}, []string{"skipped c,d,"},
	},
	"SwitchName=ethernet Nodes=n[1-5]\n" + twoLeaves + "SwitchName=rail Nodes=n[1-2]\nSwitchName=p Switches=a,b": {
		[]string{"n5", "n[1-2] n[3-4]"}, []string{"put n[1-2] in sub-block a,", "put n[3-4] in sub-block b,", "skipped rail,"},
	},
	"BlockSizes=2,4\nBlockName=a Nodes=n[1-2]\nBlockName=spare\nBlockName=b Nodes=n[3-4]": {
		[]string{"n[1-2]", "n[3-4]"}, []string{"skipped spare,"},
	},
	"- topology: t\n  tree:\n    switches:\n      - {switch: p, children: 'a,c'}\n      - {switch: q, children: 'a,c'}\n" +
		"      - {switch: a, nodes: 'n[1-2]'}\n      - switch: c\n": {
		[]string{"n[1-2]"}, []string{"put a in block p,", "skipped c,"},
	},
}

func TestWhatSlurmAllowsIsReadWithANoticeOfTheChoice(t *testing.T) {
	for text, want := range choices {
		file, err := Read([]byte(text), inZone)
		if err != nil {
			t.Errorf("%q: %v", text, err)
			continue
		}
		if got := tree(t, file.Groups); !slices.Equal(got, want.blocks) || !slices.EqualFunc(file.Notices, want.notices, strings.HasPrefix) {
			t.Errorf("%q: got %q with the notices %q, want %q", text, got, file.Notices, want)
		}
	}
}

func TestReservedNamesAreRefusedUnlessTheFleetHasThem(t *testing.T) {
	for hosts, reserved := range map[string]bool{
		"ALL": true, "n1,aLl": true, "-x": true, "-[1-2]": true, "all[1-2]": false, "x-": false, "NONE": false,
	} {
		groups := []Group{{Hosts: "n0"}, {Hosts: hosts}}
		err := RefuseReservedNames(groups, func(_, _ string) bool { return false })
		if (err != nil) != reserved || reserved && !strings.Contains(err.Error(), "line 2") {
			t.Errorf("%s as a new host: %v", hosts, err)
		}
		if err := RefuseReservedNames(groups, func(_, _ string) bool { return true }); err != nil {
			t.Errorf("%s as an old host: %v", hosts, err)
		}
	}
}
