package filter

import (
	"strings"
	"testing"
)

func sample(path []string) []Value {
	return map[string][]Value{
		"name": {{"train-10", true}}, "count": {{"18", false}}, "id": {{"9007199254740993", false}}, "status": {{"READY", false}},
		"created": {{"2027-01-01T16:00:00.000-08:00", true}}, "tags": {{"a", true}, {"b c", true}}, "": {{"train-10", true}},
	}[strings.Join(path, ".")]
}

func anyField([]string) bool { return true }

func TestGrammars(t *testing.T) {
	api := func(text string) (Filter, error) { return NewMeter(t.Context()).Parse(text, anyField) }
	for _, grammar := range []struct {
		parse   func(string) (Filter, error)
		yes, no []string
	}{
		{api, []string{
			``, `name = train-10`, `name:RAIN`, `name = "train-.*"`, `name:train-*`, `count > 9`,
			`count = 18.0`, `tags = "b c"`, `name != x`, `missing != x`, `missing = false`,
			`created = "2027-01-02T00:00:00Z"`, `created >= 2027-01-02`, `name eq train-(1|2)0`,
			`(name ne 'x')(tags eq b c)`, `name eq t.* AND count<=18`, `count = 1 OR NOT count = 2`,
		}, []string{
			`name = train-1`, `name eq train`, `id = 9007199254740992`, `status:READ`, `missing:*`, `count = 1 count = 2 OR count = 18`, `-name:train`, `tags != a`,
		}},
		{ParseGcloud, []string{
			`train`, `name=TRAIN-10`, `name:(x, rain)`, `status=(A READY)`, `name~^t.*(0|1)$ count>2`, `name!~x`, `-missing:*`, `(name:x OR count:8) AND tags="b c"`,
		}, []string{
			`serve`, `name=train`, `name:rain*`, `name~TRAIN`, `status!=(READY,X)`, `missing<1`,
		}},
	} {
		for want, texts := range map[bool][]string{true: grammar.yes, false: grammar.no} {
			for _, text := range texts {
				if f, err := grammar.parse(text); err != nil || f(sample) != want {
					t.Errorf("%s: error %v, want a match of %t", text, err, want)
				}
			}
		}
	}
}

func TestRefusals(t *testing.T) {
	malformed := []string{
		`name`, `name =`, `(name = a`, `name = a)`, `name = "a`, `name eq "a)(b"`,
		`name = a AND`, `= a`, `()`, strings.Repeat("-", 40) + "name=a",
	}
	for _, text := range malformed {
		if _, err := NewMeter(t.Context()).Parse(text, anyField); err == nil {
			t.Errorf("%s was accepted", text)
		}
	}
}

// A filter that parses gives the opposite answer under NOT.
func FuzzNegation(f *testing.F) {
	for _, seed := range []string{`name = a OR count > 2`, `(name eq ".*\bx\b.*")(status ne READY)`, `name:(a,b) -tags~x`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		api := func(s string) (Filter, error) { return unlimited().Parse(s, anyField) }
		for _, parse := range []func(string) (Filter, error){ParseGcloud, api} {
			plain, err := parse(text)
			if err != nil {
				continue
			}
			if negated, err := parse("NOT (" + text + " )"); err == nil && negated(sample) == plain(sample) && !strings.ContainsAny(text, `\()`) {
				t.Errorf("%q and its negation agree", text)
			}
		}
	})
}
