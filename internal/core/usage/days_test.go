package usage

import (
	"math/rand/v2"
	"reflect"
	"testing"

	"github.com/berth/berth/internal/base/timeline"
)

// addAtRandom adds the same to each figure of both. It finds them by reflection, so that a new one cannot be left unpacked.
func addAtRandom(rng *rand.Rand, a, b reflect.Value) {
	n := rng.Int64N(1<<40) - 1<<39
	switch a.Kind() {
	case reflect.Struct:
		for i := range a.NumField() {
			addAtRandom(rng, a.Field(i), b.Field(i))
		}
	case reflect.Float64:
		a.SetFloat(a.Float() + float64(n)/7)
		b.SetFloat(b.Float() + float64(n)/7)
	default:
		a.SetInt(a.Int() + n)
		b.SetInt(b.Int() + n)
	}
}

func TestPackedDaysAddUpInAnyOrderAndGrowOnlyWithTheDays(t *testing.T) {
	const days = 100
	dayAt := func(i int) timeline.Time { return timeline.Time(20_000+i) * timeline.Time(timeline.Day) }
	rng := rand.New(rand.NewPCG(1, 2))
	var packed packedDays
	var want [days]Totals
	for range 50 * days {
		i := 2 * rng.IntN(days/2)
		part := dayTotals{day: dayAt(i)}
		addAtRandom(rng, reflect.ValueOf(&part.Totals).Elem(), reflect.ValueOf(&want[i]).Elem())
		packed.add(part)
	}
	unmerged := len(packed.data)
	if packed.merge(); unmerged > 2*len(packed.data) || packed.mergedDays != days/2 {
		t.Errorf("%d bytes were held for %d days, which need %d", unmerged, packed.mergedDays, len(packed.data))
	}
	reader := dayReader(packed.data)
	for i := range days {
		if got, found := reader.take(dayAt(i)); got != want[i] || found != (i%2 == 0) {
			t.Errorf("day %d: got %+v, %t, want %+v", i, got, found, want[i])
		}
	}
}
