package hostlist

import (
	"slices"
	"strings"
	"testing"
)

func TestExpand(t *testing.T) {
	for list, want := range map[string]string{
		"gpu[008-010,020]":  "gpu008 gpu009 gpu010 gpu020",
		"n[9-11],login":     "n9 n10 n11 login",
		"r[1-2]n[01-02].ib": "r1n01.ib r1n02.ib r2n01.ib r2n02.ib",
		"a  b,\tc,":         "a b c",
		"":                  "",
	} {
		if got, err := Expand(list); err != nil || strings.Join(got, " ") != want {
			t.Errorf("Expand(%q) = %v, %v; want %s", list, got, err, want)
		}
	}
}

func TestRefusals(t *testing.T) {
	for list, words := range map[string]string{
		"gpu[1-99999999999]":             "limit",
		"a[1-2000]b[1-2000]":             "limit",
		"a[1-900000],b[1-900000]":        "limit",
		"gpu[5-1]":                       "backwards",
		"gpu[1-":                         "no ']'",
		"gpu[a-b]":                       "not a number",
		"gpu[]":                          "not a number",
		"gpu1]":                          "cannot hold",
		"gpu;rm":                         "cannot hold",
		strings.Repeat("a[1]", 200):      "longer than",
		"n[0-18446744073709551615]":      "not a number",
		"n[0-999999999999999999,1-2,99]": "limit",
	} {
		if got, err := Expand(list); err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("Expand(%.40q) = %d names, %v; want %q", list, len(got), err, words)
		}
	}
}

func TestCompressAndOrder(t *testing.T) {
	if got := Compress(strings.Fields("n10 gpu002 n9 gpu001 gpu004 login gpu001 x1")); got != "gpu[001-002,004],login,n[9-10],x1" {
		t.Errorf("Compress = %s", got)
	}
}

func FuzzExpandThenCompress(f *testing.F) {
	for _, seed := range []string{"gpu[001-018,020]", "a[1-3]b[08-11],c", "n[1,01,001,2]", "[0-2]", "x9999999999999999999999"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, list string) {
		names, err := ExpandAtMost(list, 2000)
		if err != nil {
			return
		}
		again, err := Expand(Compress(names))
		slices.Sort(names)
		slices.Sort(again)
		if err != nil || !slices.Equal(slices.Compact(names), again) {
			t.Errorf("%q compresses to %q, which expands to %v, %v", list, Compress(names), again, err)
		}
	})
}
