package slurm

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func TestAMapIsReadWhole(t *testing.T) {
	for text, want := range map[string]string{
		"p: {users: Ann, accounts: Physics}":             "map[p:{Ann physics}]",
		"p: {users: ann}\n---\nq: {users: bob}\n---\n":   "map[p:{ann } q:{bob }]",
		"p: {users: ann}\n---\nq: {people: bob}":         "field people not found",
		`{"p": {"users": ["ann"]}} {"q": {"users": []}}`: "write each project as",
		"# nobody yet\n": "it is empty",
	} {
		access := Access{}
		err := access.Read([]byte(text))
		got := fmt.Sprint(access)
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, want) {
			t.Errorf("%q gave %s, want %s", text, got, want)
		}
	}
}

func TestAUserMayBeMappedByNumber(t *testing.T) {
	s := newSite(t)
	s.cluster.Access = Access{"p": {Users: names{"1001"}}}
	s.run(running("1")).userID = "1001"
	if got := s.observe().Work[0].Projects; !slices.Equal(got, []string{"p"}) {
		t.Errorf("the job stands for %q", got)
	}
}
