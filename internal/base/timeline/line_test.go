package timeline

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

func TestLineAgreesWithAnArray(t *testing.T) {
	const span = 6000
	type load struct {
		w Window
		n int
	}
	rng := rand.New(rand.NewPCG(1, 2))
	window := func() Window {
		start := Time(rng.IntN(span - 1))
		if rng.IntN(20) == 0 {
			return Window{start, Forever}
		}
		return Window{start, min(span-1, start+1+Time(rng.IntN(1<<rng.IntN(12))))}
	}
	var (
		line  Line
		loads []load
		want  = make([]int, span)
		// old is the line as its last owner left it.
		old     Line
		oldWant = make([]int, span)
		owner   = new(Owner)
	)
	add := func(w Window, n int) {
		if rng.IntN(10) == 0 {
			old, oldWant, owner = line, slices.Clone(want), new(Owner)
		}
		probe := window()
		line = line.Add(owner, w, n)
		for i := w.Start; i < min(w.End, span); i++ {
			want[i] += n
		}
		if old.Peak(probe) != slices.Max(oldWant[probe.Start:min(probe.End, span)]) {
			t.Fatal("Add changed another owner's line")
		}
		if got, want := line.Peak(probe), slices.Max(want[probe.Start:min(probe.End, span)]); got != want {
			t.Fatalf("Peak(%d) = %d, want %d", probe, got, want)
		}
		for _, above := range []int{-3, 0, 1, 5} {
			if got := line.Room(probe, line.Peak(probe)+above); got != max(0, above) {
				t.Fatalf("the room in %d below a ceiling %d above the peak is %d", probe, above, got)
			}
		}
		next, fall := Forever, Forever
		for i := probe.Start + 1; i < span && fall == Forever; i++ {
			if want[i] != want[i-1] {
				next = min(next, i)
			}
			if want[i] < want[i-1] {
				fall = i
			}
		}
		if got := line.NextFall(probe.Start); got != fall {
			t.Fatalf("NextFall(%d) = %d, want %d", probe.Start, got, fall)
		}
		if got := line.Next(probe.Start); got != next {
			t.Fatalf("Next(%d) = %d, want %d", probe.Start, got, next)
		}
	}
	for i := range 4000 {
		l := load{window(), 1 + rng.IntN(5)}
		loads = append(loads, l)
		// The test goes on with the same line made at once, at each depth of tree.
		if add(l.w, l.n); slices.Contains([]int{10, 32, 500, 3000}, i) {
			var sum Sum
			for _, l := range loads {
				sum.Add(l.w, l.n)
			}
			line = sum.Line()
		}
	}
	for _, i := range rng.Perm(len(loads)) {
		add(loads[i].w, -loads[i].n)
	}
	if len(line.steps) != 0 || line.parts != nil {
		t.Errorf("an emptied line still holds steps: %+v", line)
	}
}

func TestTimesOutOfRangeStayOutOfRange(t *testing.T) {
	if got := At(time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC)); got <= Last || got == Forever {
		t.Errorf("year 9999 = %v, want a finite time after Last", got)
	}
	if got := At(time.Time{}); got != 1 {
		t.Errorf("year 1 = %d, want the first instant", got)
	}
	if got := Last.Add(200 * 365 * 24 * time.Hour); got != Forever {
		t.Errorf("overflowing sum = %v, want Forever", got)
	}
}
