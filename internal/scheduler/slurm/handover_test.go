package slurm

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/berth/berth/internal/base/hostlist"
)

// wantGuarded makes a pass. It wants the listed nodes held after every command, and a guard on no others.
func (s *site) wantGuarded(list string) {
	s.Helper()
	var guarded []string
	s.cluster.standIn = func(program string, args []string) (string, error) {
		answer, err := s.slurm.command(program, args)
		var held []string
		for name, r := range s.slurm.reservations {
			if r.end.After(time.Now()) {
				held = append(held, r.nodes...)
			}
			if strings.HasPrefix(name, guardPrefix) {
				guarded = r.nodes
			}
		}
		for _, node := range s.expand(list) {
			if !slices.Contains(held, node) {
				s.Errorf("%s is open after %q", node, args)
			}
		}
		return answer, err
	}
	if _, err := s.enforce(false); err != nil {
		s.Fatal(err)
	}
	s.cluster.standIn = s.slurm.command
	s.wantText(hostlist.Compress(guarded), list)
	s.wantNoWrites(false)
}

func TestNodesAreHeldWhileTheyChangeHands(t *testing.T) {
	s := newSite(t)
	s.book("a", "n[1-4]", 0, 3)
	s.wantGuarded("")

	s.book("a", "n[1-2]", 0, 3)
	s.book("b", "n[3,5]", 0, 3)
	s.wantGuarded("n3")

	s.book("a", "n[3,5]", 0, 3)
	s.book("b", "n[1-2]", 0, 3)
	s.wantGuarded("n[1-3,5]")

	s.cancel("a")
	s.book("c", "n5", 0, 3)
	s.wantGuarded("n5")

	s.cancel("b")
	s.wantGuarded("")
	s.wantHeld("berth_p_c n5 0..3 ann")
}

func TestAGuardThatIsLeftBehindIsToldOfAndLifted(t *testing.T) {
	s := newSite(t)
	s.book("a", "n1", 0, 3)
	s.sync("create berth_p_a")
	s.cancel("a")
	s.book("b", "n1", 0, 3)
	s.wantNoWrites(true, "delete berth_p_a", "create berth_p_b")
	s.slurm.fail = map[string]string{"scontrol delete ReservationName=" + guardPrefix: "timed out"}
	s.wantText(s.wantChanges(false, "delete berth_p_a", "create berth_p_b").Cause("p/b"), "timed out")
	s.wantText(s.wantChanges(false).Cause("p/b"), "timed out")
	s.slurm.fail = nil
	s.wantText(s.sync().Cause("p/b"), "")
	s.wantHeld("berth_p_b n1 0..3 ann")
}

func TestARefusedGuardHoldsUpNoHandOver(t *testing.T) {
	s := newSite(t)
	s.book("a", "n1", 0, 3)
	s.sync("create berth_p_a")
	s.cancel("a")
	s.book("b", "n1", 0, 3)
	s.slurm.fail = map[string]string{"scontrol create reservation ReservationName=" + guardPrefix: "refused"}
	report := s.sync("delete berth_p_a", "create berth_p_b")
	s.wantText(strings.Join(report.Warnings, ";"), "a waiting job may start")
	s.wantText(report.Cause("p/b"), "")
}
