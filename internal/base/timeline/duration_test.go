package timeline

import "testing"

func FuzzDurationReadsBack(f *testing.F) {
	for _, seed := range []string{"0", "30m", "1d2h3m4s", "2W", "1.5d", "1ns", "36500d", "1h-1m"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		d, err := ParseDuration(text)
		if err != nil {
			return
		}
		if back, err := ParseDuration(FormatDuration(d)); d < 0 || back != d || err != nil {
			t.Errorf("%q is %v, written as %s, which reads as %v, %v", text, d, FormatDuration(d), back, err)
		}
	})
}
