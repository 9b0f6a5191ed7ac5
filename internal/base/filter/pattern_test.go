package filter

import (
	"context"
	"errors"
	"fmt"
	"regexp/syntax"
	"strings"
	"testing"
)

func TestCostlyPatternsAreRefusedInBothGrammars(t *testing.T) {
	for name, patterns := range map[string][]string{
		"long repeats":    {strings.Repeat("a{1000}", 2300)},
		"nested repeats":  {strings.Repeat("(?:.*a?){999}", 50)},
		"many patterns":   strings.Fields(strings.Repeat("a{1000} ", 21)),
		"many groups":     {strings.Repeat("(a?)", 1000)},
		"Unicode classes": {"[" + strings.Repeat(`\pL`, 1000) + "]"},
		"folded ranges":   {"(?i)" + strings.Repeat(`[B-\x{1e942}]`, 10)},
	} {
		terms := func(op string) string { return "name" + op + `"` + strings.Join(patterns, `" OR name`+op+`"`) + `"` }
		_, errAPI := NewMeter(t.Context()).Parse(terms(" eq "), anyField)
		_, errGcloud := ParseGcloud(terms("~"))
		if !errors.Is(errAPI, errTooLarge) || !errors.Is(errGcloud, errTooLarge) {
			t.Errorf("%s: %v and %v", name, errAPI, errGcloud)
		}
	}
	for _, wildcard := range []string{`name = "` + strings.Repeat("*a", 8000) + `"`, `name = ".*` + strings.Repeat("a{1000}", 21) + `"`} {
		if _, err := NewMeter(t.Context()).Parse(wildcard, anyField); !errors.Is(err, errTooLarge) {
			t.Errorf("%.30s: %v", wildcard, err)
		}
	}
}

func TestLongestListOfNamesIsAccepted(t *testing.T) {
	names := "train-10"
	for i := 0; len(names) < MaxLength-50; i++ {
		names += fmt.Sprintf("|%d-worker-node", i*7919)
	}
	if f, err := NewMeter(t.Context()).Parse(`name eq ".*\b(`+names+`)\b.*"`, anyField); err != nil || !f(sample) {
		t.Errorf("error %v, or no match", err)
	}
}

func holding(text string) Lookup { return func([]string) []Value { return []Value{{text, true}} } }

// endsAfter is a context that ends once it has been asked some times.
type endsAfter struct {
	context.Context
	looks int
}

func (c *endsAfter) Err() error {
	if c.looks--; c.looks < 0 {
		return context.Canceled
	}
	return nil
}

func TestMatchStopsWithinOneValue(t *testing.T) {
	long := holding(strings.Repeat("a", 100_000) + "z")
	for looks, want := range map[int]bool{1000: false, 200_000: true} {
		meter := NewMeter(&endsAfter{t.Context(), looks})
		f, err := meter.Parse("name eq a*z", anyField)
		if err != nil {
			t.Fatal(err)
		}
		if got := f(long); got != want || (meter.Err() == nil) != want {
			t.Errorf("with a context that lasts %d looks: match %t, error %v", looks, got, meter.Err())
		}
	}
}

func TestMeterRunsOut(t *testing.T) {
	long := holding(strings.Repeat("a", 256<<10))
	for _, text := range []string{"name eq (?:.*a?){999}", strings.Repeat("name<a OR ", 1500) + "name<a"} {
		meter := NewMeter(t.Context())
		f, err := meter.Parse(text, anyField)
		if err != nil {
			t.Fatal(err)
		}
		if f(long); !errors.Is(meter.Err(), ErrTooMuchWork) {
			t.Errorf("%.30s: %v", text, meter.Err())
		}
	}
}

// The size that is worked out beforehand is never below the real one.
func FuzzSize(f *testing.F) {
	for _, seed := range []string{
		``, `abc`, `a{2,9}`, `(a|bc|){3,}`, `(?:a*)*`, `(?:.*a?){30}`, `((a{4}){0,5}b+){2}`, `(?:){9}`, `(?:a?){0,}`, `^\b[a-z]$`,
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, pattern string) {
		size, err := new(parser).admit(pattern)
		if err != nil {
			return
		}
		tree, _ := syntax.Parse(pattern, syntax.Perl)
		if program, err := syntax.Compile(tree.Simplify()); err != nil || len(program.Inst) > size {
			t.Errorf("%q is priced at %d, but compiles to %d: %v", pattern, size, len(program.Inst), err)
		}
	})
}
