// Package filter owns list filters: Google's two grammars, which may be mixed.
package filter

import (
	"cmp"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Value is one value of a field.
type Value struct {
	Text string
	// Free marks free text, as opposed to a number, a boolean, an enum or a map's key.
	Free bool
}

// Lookup returns a resource's values at a path: none if it is absent, several if it lies in a list.
type Lookup func(path []string) []Value

// Filter reports whether a resource is wanted.
type Filter func(Lookup) bool

func all(filters []Filter) Filter {
	return func(l Lookup) bool { return !slices.ContainsFunc(filters, func(f Filter) bool { return !f(l) }) }
}

func oneOf(filters []Filter) Filter {
	return func(l Lookup) bool { return slices.ContainsFunc(filters, func(f Filter) bool { return f(l) }) }
}

func not(f Filter) Filter { return func(l Lookup) bool { return !f(l) } }

// What a plain comparison costs, in steps.
const (
	stepsPerValue = 8
	bytesPerStep  = 8
)

// some holds if any value at the path passes a test against the operand.
func (p *parser) some(path []string, operand string, test func(Value) bool) Filter {
	return func(l Lookup) bool {
		if !p.meter.Spend(stepsPerValue) {
			return false
		}
		values := l(path)
		steps := 0
		for _, v := range values {
			steps += stepsPerValue + (len(v.Text)+len(operand))/bytesPerStep
		}
		return p.meter.Spend(int64(steps)) && slices.ContainsFunc(values, test)
	}
}

// comparison returns the filter for one term of Google's grammars.
func (p *parser) comparison(path []string, op, operand string) (Filter, error) {
	switch op {
	case "ne", "!=":
		f, err := p.comparison(path, map[string]string{"ne": "eq", "!=": "="}[op], operand)
		return not(f), err
	case "eq":
		return p.matching(path, operand, wholeValue)
	case "=", ":":
		switch {
		case op == ":" && operand == "*":
			return p.some(path, "", func(Value) bool { return true }), nil
		case strings.Contains(operand, ".*"):
			return p.matching(path, operand, wholeValue)
		case strings.Contains(operand, "*"):
			return p.matching(path, glob(operand), wholeValue)
		}
		equal := p.some(path, operand, func(v Value) bool {
			if v.Free && op == ":" {
				return strings.Contains(strings.ToLower(v.Text), strings.ToLower(operand))
			}
			return v.Text == operand || !v.Free && strings.EqualFold(v.Text, operand) || (!v.Free || isTime(operand)) && Compare(v.Text, operand) == 0
		})
		// A field that is absent has its type's zero value.
		zero := op == "=" && (operand == "" || operand == "false")
		return func(l Lookup) bool { return equal(l) || zero && p.meter.Err() == nil && len(l(path)) == 0 }, nil
	}
	return p.ordering(path, op, operand), nil
}

func (p *parser) ordering(path []string, op, operand string) Filter {
	return p.some(path, operand, func(v Value) bool {
		c := Compare(v.Text, operand)
		return c < 0 && op[0] == '<' || c > 0 && op[0] == '>' || c == 0 && len(op) == 2
	})
}

// Compare orders two values as numbers or as times if both are, and as text otherwise.
func Compare(a, b string) int {
	if x, ok := parseNumber(a); ok {
		if y, ok := parseNumber(b); ok {
			return x.Cmp(y)
		}
	}
	if x, ok := parseTime(a); ok {
		if y, ok := parseTime(b); ok {
			return x.Compare(y)
		}
	}
	return cmp.Compare(a, b)
}

// parseNumber keeps all 64 bits of an id, which a float64 would not.
func parseNumber(s string) (*big.Float, bool) {
	if n, err := strconv.ParseUint(s, 10, 64); err == nil {
		return new(big.Float).SetUint64(n), true
	}
	n, err := strconv.ParseFloat(s, 64)
	if err != nil || n-n != 0 {
		return nil, false
	}
	return big.NewFloat(n), true
}

func isTime(s string) bool {
	_, ok := parseTime(s)
	return ok
}

func parseTime(s string) (time.Time, bool) {
	if len(s) >= len(time.DateOnly) && s[4] == '-' {
		for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05", time.DateOnly} {
			if t, err := time.Parse(layout, s); err == nil {
				return t, true
			}
		}
	}
	return time.Time{}, false
}
