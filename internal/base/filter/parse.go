package filter

import (
	"errors"
	"fmt"
	"strings"
)

// Limits on a filter, far above real use.
const (
	MaxLength = 16384
	MaxDepth  = 32
)

// Parse reads a filter as the API takes it. Terms are "field OP value", with OP one of
// = != < <= > >= and ':', or "field eq|ne REGEXP". They join by AND, by OR, which binds
// tighter, or by nothing, which means AND. known says which fields exist.
func (m *Meter) Parse(text string, known func(path []string) bool) (Filter, error) {
	return m.parse(text, func(p *parser) (Filter, error) {
		path, op, err := p.fieldAndOperator("<=", ">=", "!=", "=", "<", ">", ":", "eq ", "ne ")
		if err != nil {
			return nil, err
		}
		if !known(path) {
			return nil, fmt.Errorf("there is no field %.80q", strings.Join(path, "."))
		}
		operand, err := p.operand(op == "eq" || op == "ne")
		if err != nil {
			return nil, err
		}
		return p.comparison(path, op, operand)
	})
}

// parser reads the logic between terms, and leaves each term to its grammar.
type parser struct {
	rest  string
	depth int
	term  func(*parser) (Filter, error)
	meter *Meter
	// size is that of the patterns so far.
	size int
}

func (m *Meter) parse(text string, term func(*parser) (Filter, error)) (Filter, error) {
	if len(text) > MaxLength {
		return nil, fmt.Errorf("it is longer than the limit of %d characters", MaxLength)
	}
	p := &parser{rest: text, term: term, meter: m}
	if p.atEnd() && p.rest == "" {
		return all(nil), nil
	}
	f, err := p.conjunction()
	if err == nil && p.rest != "" {
		return nil, errors.New("a ')' has no '('")
	}
	return f, err
}

const spaces = " \t\r\n"

func (p *parser) take(token string) (ok bool) {
	p.rest, ok = strings.CutPrefix(strings.TrimLeft(p.rest, spaces), token)
	return ok
}

func (p *parser) keyword(word string) bool {
	rest, ok := strings.CutPrefix(strings.TrimLeft(p.rest, spaces), word)
	if ok = ok && (rest == "" || strings.ContainsRune(spaces+"(", rune(rest[0]))); ok {
		p.rest = rest
	}
	return ok
}

func (p *parser) atEnd() bool {
	p.rest = strings.TrimLeft(p.rest, spaces)
	return p.rest == "" || p.rest[0] == ')'
}

func (p *parser) conjunction() (Filter, error) {
	var terms []Filter
	for more := true; more; more = p.keyword("AND") || !p.atEnd() {
		var choices []Filter
		for more := true; more; more = p.keyword("OR") {
			f, err := p.unary()
			if err != nil {
				return nil, err
			}
			choices = append(choices, f)
		}
		terms = append(terms, oneOf(choices))
	}
	return all(terms), nil
}

func (p *parser) unary() (Filter, error) {
	if p.depth++; p.depth > MaxDepth+1 {
		return nil, fmt.Errorf("it is nested more deeply than the limit of %d", MaxDepth)
	}
	defer func() { p.depth-- }()
	switch {
	case p.keyword("NOT") || p.take("-"):
		f, err := p.unary()
		return not(f), err
	case p.take("("):
		f, err := p.conjunction()
		if err == nil && !p.take(")") {
			err = errors.New("a '(' has no ')'")
		}
		return f, err
	}
	return p.term(p)
}

func (p *parser) fieldAndOperator(operators ...string) (path []string, op string, err error) {
	n := strings.IndexAny(p.rest+" ", spaces+`()=!<>:~"'`)
	name := p.rest[:n]
	p.rest = p.rest[n:]
	if name == "" {
		return nil, "", fmt.Errorf("a field's name is missing before %.20q", p.rest)
	}
	for _, op := range operators {
		if p.take(op) {
			return strings.Split(name, "."), strings.TrimSpace(op), nil
		}
	}
	return nil, "", fmt.Errorf("an operator is missing after %.80q", name)
}

// operand reads a quoted or bare value. A bare pattern may hold spaces and balanced
// parentheses, and any pattern keeps its backslashes.
func (p *parser) operand(pattern bool) (string, error) {
	if p.atEnd() {
		return "", errors.New("a value is missing")
	}
	if quote := p.rest[0]; quote == '"' || quote == '\'' {
		return p.quoted(quote, pattern)
	}
	n := strings.IndexAny(p.rest+" ", spaces+"()")
	if pattern {
		n = patternEnd(p.rest)
	}
	value := strings.TrimRight(p.rest[:n], spaces)
	p.rest = p.rest[n:]
	if value == "" {
		return "", errors.New("a value is missing")
	}
	return value, nil
}

func patternEnd(s string) int {
	for i, open := 0, 0; i < len(s); i++ {
		switch {
		case s[i] == '\\':
			i++
		case s[i] == '(':
			open++
		case s[i] == ')' && open > 0:
			open--
		case s[i] == ')', open == 0 && (strings.HasPrefix(s[i:], " AND ") || strings.HasPrefix(s[i:], " OR ")):
			return i
		}
	}
	return len(s)
}

func (p *parser) quoted(quote byte, pattern bool) (string, error) {
	var value strings.Builder
	for i := 1; i < len(p.rest); i++ {
		switch c := p.rest[i]; {
		case c == quote:
			p.rest = p.rest[i+1:]
			return value.String(), nil
		case c == '\\' && i+1 < len(p.rest):
			if i++; p.rest[i] != quote && (pattern || p.rest[i] != '\\') {
				value.WriteByte(c)
			}
			value.WriteByte(p.rest[i])
		default:
			value.WriteByte(c)
		}
	}
	return "", errors.New("a quote is not closed")
}
