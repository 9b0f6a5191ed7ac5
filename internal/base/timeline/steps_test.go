package timeline

import (
	"math/rand/v2"
	"testing"
	"time"
)

func TestStepsAndAreaAgreeWithAnArray(t *testing.T) {
	const span, tick = 6000, Time(time.Millisecond)
	rng := rand.New(rand.NewPCG(3, 4))
	draw := func() (from, to int) {
		from = rng.IntN(span)
		return from, min(span, from+rng.IntN(1<<rng.IntN(13)))
	}
	var line Line
	owner, levels := new(Owner), make([]int, span)
	for range 2000 {
		if from, to := draw(); from < to {
			line = line.Add(owner, Window{Time(from) * tick, Time(to) * tick}, 3)
			for i := from; i < to; i++ {
				levels[i] += 3
			}
		}

		from, to := draw()
		w := Window{Time(from) * tick, Time(to) * tick}
		area, changes := 0, 0
		for i := from; i < to; i++ {
			if area += levels[i]; i == from || levels[i] != levels[i-1] {
				changes++
			}
		}
		if got := line.Area(w); got != int64(area) {
			t.Fatalf("Area(%d, %d) = %d, want %d", from, to, got, area)
		}
		for at, level := range line.Steps(w) {
			if changes--; at < w.Start || at >= w.End || level != levels[at/tick] {
				t.Fatalf("Steps(%d, %d) yields %d at %d", from, to, level, at/tick)
			}
		}
		if changes != 0 {
			t.Fatalf("Steps(%d, %d) leaves out %d changes", from, to, changes)
		}
		for at := range line.Steps(w) {
			if at > w.Start {
				break // the runtime panics if an iterator goes on
			}
		}
	}
}

func TestAMonthRunsFromMidnightUTC(t *testing.T) {
	for day, want := range map[string]string{
		"2028-02-29T23:59:59Z":      "2028-02-01T00:00:00Z 2028-03-01T00:00:00Z",
		"2027-12-01T00:00:00Z":      "2027-12-01T00:00:00Z 2028-01-01T00:00:00Z",
		"2027-03-01T00:30:00+01:00": "2027-02-01T00:00:00Z 2027-03-01T00:00:00Z",
	} {
		at, err := time.Parse(time.RFC3339, day)
		if w := At(at).Month(); err != nil || w.Start.String()+" "+w.End.String() != want {
			t.Errorf("the month of %s is %v (%v), want %s", day, w, err, want)
		}
	}
}
