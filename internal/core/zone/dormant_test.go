package zone_test

import (
	"cmp"
	"fmt"
	"testing"

	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/core/zone"
	"github.com/berth/berth/internal/core/zone/instance"
	"github.com/berth/berth/internal/core/zone/state"
)

func TestWhatHoldsNoHostsIsLimitedInNumber(t *testing.T) {
	unsent := draft(1, day, 2*day)
	unsent.Submit = false
	for words, c := range map[string]struct {
		create func(tx *state.Tx, project, name string) error
		delete func(*state.Tx) error
	}{
		"25000 future reservations": {
			func(tx *state.Tx, project, name string) error { return submitAs(project, name, unsent)(tx) },
			discard("n0"),
		},
		"25000 stopped": {
			func(tx *state.Tx, project, name string) error {
				return cmp.Or(runInstance(project, name, into("r"))(tx), only(instance.Stop(tx, project, name)))
			},
			deleteInstanceNamed("n0"),
		},
	} {
		z := newZone(t, racks(1))
		z.must(reserve("r", 1, 0, sharedWith("team-b")))
		tx := zone.Begin(z.State, z.env)
		for i := range 25_000 {
			want(z, "the refusal", c.create(tx, owner, fmt.Sprint("n", i)), nil)
		}
		z.State, _ = tx.Finish()
		z.refused(problem.KindQuota, words, func(tx *state.Tx) error { return c.create(tx, owner, "more") })
		tx = zone.Begin(z.State, z.env)
		want(z, "the refusal of another, or after a deletion", cmp.Or(c.create(tx, "team-b", "more"), c.delete(tx), c.create(tx, owner, "more")), nil)
	}
}
