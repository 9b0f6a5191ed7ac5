package zone_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/berth/berth/internal/core/zone"
	"github.com/berth/berth/internal/core/zone/audit"
	"github.com/berth/berth/internal/core/zone/model"
	"github.com/berth/berth/internal/core/zone/state"
)

// tickUntil runs the clock under a fault that strikes, after all the timers have run, whenever one of some reservations has ended.
func (z *story) tickUntil(end time.Duration, cursed ...string) {
	z.t.Helper()
	for z.NextDue() <= at(end) {
		z.env.Now = z.NextDue()
		next, err := zone.Tick(z.State, z.env, func(tx *state.Tx) (*state.State, error) {
			after, _ := tx.Finish()
			if slices.ContainsFunc(cursed, func(name string) bool { return after.ReservationByKey(owner+"/"+name) == nil }) {
				return nil, errors.New("panic: cursed\nand a stack")
			}
			return after, nil
		})
		want(z, "the tick", err, nil)
		z.State = next
	}
}

func TestATimerThatFailsIsSetAsideWhileTheRestRun(t *testing.T) {
	z := newZone(t, racks(8))
	for _, name := range []string{"a", "b", "c", "d", "e"} {
		z.must(reserve(name, 1, at(time.Hour)))
	}
	z.book("next", draft(1, time.Hour, 9*day))
	state := func() (names []string) {
		for r := range z.Reservations(owner, "") {
			names = append(names, r.Name)
		}
		for _, s := range z.Stalls() {
			names = append(names, fmt.Sprint(s.Key, " ", s.Cause, " ", s.RetryAt.Sub(epoch)))
		}
		return names
	}
	z.tickUntil(time.Hour, "b", "d")
	want(z, "what is left", fmt.Sprint(state()),
		"[b d next reservations/team-a/b panic: cursed 1h1m0s reservations/team-a/d panic: cursed 1h1m0s]")
	want(z, "the request that starts then", z.req("next").Stage, model.Fulfilled)

	z.tickUntil(2*time.Hour, "d")
	want(z, "what is left once one is mended", fmt.Sprint(state()), "[d next reservations/team-a/d panic: cursed 2h4m0s]")

	tx := zone.Begin(z.State, z.env)
	zone.RetryStalls(tx)
	z.State, _ = tx.Finish()
	z.tickUntil(2 * time.Hour)
	want(z, "what is left after a restart", fmt.Sprint(state()), "[next]")
	want(z, "the breaches", fmt.Sprint(audit.Check(z.State)), "[]")
}
